"""Tells whether a pipeline may be another whose file was renamed. Nothing records a rename."""

from contextlib import suppress

from gatepost.engine.connectors.definition import Source
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.ledger import within_project
from gatepost.engine.history.plan import Plan
from gatepost.engine.history.records import Run
from gatepost.engine.project.crossings import tables_read
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.project.overwrites import place_of
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.workspace import Workspace

_HAS_ITS_WITHDRAWN_DATA = """
select 1 from runs old indexed by runs_by_status where status = 'withdrawn' and pipeline = :old
and (exists (select 1 from runs where pipeline = :new and delivered = old.delivered)
    or exists (select 1 from runs where pipeline = :new and delivered_rows = old.delivered_rows))
"""
"""That is a shared source too, wherever it lies now."""


def is_gone(ws: Workspace, pipeline: str) -> bool:
    return not (ws.folder / f"{pipeline}.yml").exists()


def may_be_former_name(ws: Workspace, old: str, new: str) -> bool:
    """Whether `old` no longer exists, and shared a source, a feed or a destination with `new`."""
    if old == new or not is_gone(ws, old):
        return False
    theirs = _known_places(ws, old)
    if not theirs or theirs & _known_places(ws, new):
        return True
    return bool(ws.store.value(_HAS_ITS_WITHDRAWN_DATA, {"old": old, "new": new}))


def may_replace(ws: Workspace, later: Run, run: Run) -> bool:
    """Whether a run under a name that may be the same pipeline's did this run's work again.

    A shared source alone is too little, since the links of a chain often read the same file.
    """
    ours, theirs = run.plan.pipeline, later.plan.pipeline
    if run.pipeline in theirs.after or later.pipeline in ours.after:
        return False
    if run.differs_only_in_data(later.plan, later.batch):
        return True
    if any(place.startswith("to ") for place in _places(ws, ours) & _places(ws, theirs)):
        return True
    return later.delivered not in (None, run.delivered) and bool(ours.after) == bool(theirs.after)


def note_places(ws: Workspace, file: PipelineFile) -> None:
    """Keeps them for a pipeline that may be renamed before it runs with this definition."""
    for place in _places(ws, file.definition):
        ws.store.put("places", pipeline=file.name, place=place)


def _known_places(ws: Workspace, name: str) -> set[str]:
    found = set(ws.store.values("select place from places where pipeline = ?", [name]))
    sql = "select plan from runs where id = (select max(id) from runs where pipeline = ?)"
    with suppress(GatepostError):
        if plan := ws.store.value(sql, [name]):
            found |= _places(ws, Plan.from_json(plan).pipeline)
        found |= _places(ws, ws.unlimited.project(name).pipeline(name).definition)
    return found


def _places(ws: Workspace, pipeline: Pipeline) -> set[str]:
    """Reading and writing are kept apart, since one that reads another's output is not it."""
    source, feed = pipeline.source, pipeline.feed
    read, written = set[str](), set[str]()
    if feed:
        paths = (f"{feed.folder.rstrip('/')}/{part.path}" for part in feed.all_parts.values())
        read = {place_of(ws.folder, Source(path=path)) for path in paths}
    elif source:
        read = (
            {*tables_read(source), source.query} if source.query else {place_of(ws.folder, source)}
        )
    for step in pipeline.steps:
        written |= {place_of(ws.folder, step.output)} if step.output else set()
        written |= {*step.send.readers} if step.send else set()
    sides = ("from", read), ("to", written)
    return {f"{side} {within_project(ws, place)}" for side, places in sides for place in places}

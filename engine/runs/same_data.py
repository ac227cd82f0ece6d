"""Compares a run's data with what a source holds now."""

from dataclasses import replace
from datetime import timedelta

from gatepost.engine.connectors import filesystem
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.controls.feed import Feed
from gatepost.engine.errors import Absent
from gatepost.engine.history import acceptances
from gatepost.engine.history.plan import Plan, capture_inputs
from gatepost.engine.history.records import Run, RunStatus
from gatepost.engine.store.kept_files import digest_of
from gatepost.engine.tables.session import session
from gatepost.engine.workspace import Workspace


def same_request(ws: Workspace, run: Run, plan: Plan) -> bool:
    """Whether this plan would do just what that run does. A database's rows may have moved."""
    if run.status is RunStatus.PAUSED and bool(plan.resent) != bool(run.plan.resent):
        return False
    if acceptances.any_made_on(ws, run):
        return False
    if run.fingerprint == plan.fingerprint(run.batch):
        return True
    if plan.depends_on_order:
        return False
    same_but_data = run.differs_only_in_data(plan, run.batch)
    return same_but_data and all(_same_rows(ws, run.plan, plan, name) for name in plan.inputs)


def source_has_changed(ws: Workspace, run: Run) -> bool:
    """Whether a gate's source now holds other data than the run checked."""
    plan, pipeline = run.plan, run.plan.pipeline
    if plan.other_source or not pipeline.is_gate:
        return False
    if pipeline.feed:
        return any(
            _is_replaced(ws, pipeline.feed, name, digest) for name, digest in _delivered(plan)
        )
    others = {name: files for name, files in plan.inputs.items() if name != SOURCE}
    return not _same_rows(ws, plan, replace(plan, inputs=capture_inputs(ws, plan, others)), SOURCE)


def _delivered(plan: Plan) -> list[tuple[str, str]]:
    return [(file.name, file.digest) for files in plan.delivered_files.values() for file in files]


def _is_replaced(ws: Workspace, feed: Feed, name: str, digest: str) -> bool:
    """Whether a delivered file has other content now. One that was archived has not."""
    with ws.files.scratch() as scratch:
        try:
            filesystem.fetch(f"{filesystem.locate(ws.folder, feed.folder)}/{name}", scratch / "now")
        except Absent:
            return False
        return digest_of(scratch / "now") != digest


def _same_rows(ws: Workspace, old: Plan, new: Plan, table: str) -> bool:
    before, now = ([file.digest for file in plan.inputs.get(table, ())] for plan in (old, new))
    if before == now:
        return True
    source = new.pipeline.source if table == SOURCE else new.pipeline.inputs.get(table)
    handed_over = table == SOURCE and (old.other_source or new.other_source)
    if not (source and source.database and len(before) == len(now) == 1) or handed_over:
        return False
    return copies_agree(ws, before[0], now[0], new.pipeline.timeout)


def copies_agree(ws: Workspace, before: str, now: str, timeout: timedelta) -> bool:
    """Whether two kept copies of a database's table are known to have the same rows."""
    files = [ws.files.path(digest) for digest in (before, now)]
    if before == now or not files[0].exists():
        return before == now
    with session(files=files, timeout=timeout) as opened:
        ours, theirs = (opened.parquet(file) for file in files)
        shapes = [opened.fetch(f"DESCRIBE FROM {scan}") for scan in (ours, theirs)]
        sizes = [opened.fetch(f"SELECT count(*) FROM {scan}") for scan in (ours, theirs)]
        if shapes[0] != shapes[1] or sizes[0] != sizes[1]:
            return False
        return not opened.fetch(f"FROM (FROM {ours} EXCEPT ALL FROM {theirs}) LIMIT 1")

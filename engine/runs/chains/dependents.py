"""Follows up what was published or withdrawn, for the pipelines that run `after` it."""

from gatepost.engine.controls.calendar import span
from gatepost.engine.english import command
from gatepost.engine.history.permissions import Actor
from gatepost.engine.history.queries import has_run_for, unfinished_runs
from gatepost.engine.history.records import Run, RunStatus, get_run
from gatepost.engine.history.renames import is_gone, may_be_former_name
from gatepost.engine.history.suspensions import suspended_now
from gatepost.engine.history.upstream import (
    chain_of,
    clear_news,
    published_run,
    published_under_former_name,
    replacement,
    run_news,
    runs_of_batch,
)
from gatepost.engine.notices import problems
from gatepost.engine.notices.post import Content, audience_of
from gatepost.engine.notices.problems import Problem
from gatepost.engine.project.access import pipeline_of
from gatepost.engine.project.loader import LoadedProject, PipelineFile
from gatepost.engine.runs.chains.after import (
    await_batch,
    awaited_batches,
    stop_awaiting,
    upstream_wait,
)
from gatepost.engine.runs.chains.basis import how_to_rebuild, outdated
from gatepost.engine.runs.outcomes import supersede_outdated
from gatepost.engine.runs.start import start_run
from gatepost.engine.workspace import Workspace

AFTER = Actor(None, "after")
_OVERDUE = "awaited batches"
_OUTDATED = "outdated "


def follow_upstream(ws: Workspace, project: LoadedProject) -> list[str]:
    """Returns the pipelines with an awaited batch that can start now."""
    if run_news(ws):
        with ws.store.transaction():
            _follow_news(ws, project)
    _follow_renames(ws, project)
    waiting = set(ws.store.values("select distinct pipeline from awaited")) - suspended_now(ws)
    files = [project.pipelines[name] for name in sorted(waiting & project.pipelines.keys())]
    for file in files:
        _report_overdue(ws, file)
    return [file.name for file in files if ready_batch(ws, file)]


def ready_batch(ws: Workspace, file: PipelineFile) -> str | None:
    return next((one.batch for one in awaited_batches(ws, file) if not one.pipelines), None)


def start_awaited(ws: Workspace, pipeline: str) -> Run | None:
    """Commits a run of the oldest batch whose wait is over. `advance` executes it."""
    batch = ready_batch(ws, ws.project(pipeline).pipeline(pipeline))
    return start_run(ws, pipeline, AFTER, batch=batch) if batch else None


def _follow_news(ws: Workspace, project: LoadedProject) -> None:
    dependents = [file for file in project.pipelines.values() if file.definition.after]
    chained = {name for file in dependents for name in (file.name, *file.definition.after)}
    for news in run_news(ws):
        renamed = [n for n in chained if may_be_former_name(ws, news.pipeline, n)]
        for file in _downstream(dependents, [news.pipeline, *renamed]):
            definition = file.definition
            _review_basis(ws, file.name, news.batch)
            _review_withdrawn(ws, file, news.batch)
            former = [news.pipeline] if {*renamed} & {*definition.after} else []
            if news.pipeline not in (file.name, *definition.after, *former):
                continue
            if definition.feed or definition.schedule or has_run_for(ws, file.name, news.batch):
                continue
            if any(published_run(ws, name, news.batch) for name in (*definition.after, *former)):
                await_batch(ws, file.name, news.batch)
            else:
                stop_awaiting(ws, file.name, news.batch)
    # A file that cannot be read may be that of a dependent, which hears once it is mended.
    if not any(_may_be_dependent(project, file) for file in project.mistakes):
        clear_news(ws)


def _follow_renames(ws: Workspace, project: LoadedProject) -> None:
    """Keeps open items under today's names, since a rename makes no news."""
    dependents = [name for name, file in project.pipelines.items() if file.definition.after]
    for old, topic, said, run in problems.open_with_prefix(ws, _OUTDATED):
        batch = topic.removeprefix(_OUTDATED)
        if old in dependents and outdated(ws, run, batch) not in (said, None):
            with ws.store.transaction():
                _review_basis(ws, old, batch)
        for new in dependents if is_gone(ws, old) else ():
            if may_be_former_name(ws, old, new) and _last_built(ws, new, batch) == run:
                with ws.store.transaction():
                    problems.resolve(ws, old, topic, "Its pipeline was renamed.", recovered=False)
                    _review_basis(ws, new, batch)


def _downstream(dependents: list[PipelineFile], pipelines: list[str]) -> list[PipelineFile]:
    """Returns those that are among these pipelines, or come after one at any distance."""
    for name in (names := [*pipelines]):
        names += [f.name for f in dependents if name in f.definition.after and f.name not in names]
    return [file for file in dependents if file.name in names]


def _may_be_dependent(project: LoadedProject, file: str) -> bool:
    path = project.folder / file
    unknown = pipeline_of(file) not in project.pipelines and path.is_file()
    return unknown and b"\nafter" in b"\n" + path.read_bytes()


def _review_basis(ws: Workspace, pipeline: str, batch: str) -> None:
    for found in unfinished_runs(ws, pipeline):
        if found.batch == batch:
            run = get_run(ws, found.id)
            if not run.being_published and (why := outdated(ws, run.id, batch)):
                supersede_outdated(ws, run, why)
    latest = _last_built(ws, pipeline, batch)
    topic = _OUTDATED + batch
    if not (latest and (why := outdated(ws, latest, batch))):
        problems.resolve(ws, pipeline, topic, "It is no longer out of date.", recovered=False)
    elif problems.open_topics(ws, pipeline).get(topic) != why:
        how = how_to_rebuild(ws, get_run(ws, latest), pipeline)
        content = Content("What it published is out of date", [why, how], "bad")
        message = f"{batch}: {why} {how}"
        problem = Problem(
            pipeline, topic, why, "unpublished", content, message, run=latest, period=batch
        )
        problems.report(ws, problem, audience_of(ws), reply_on_repeat=False)


def _last_built(ws: Workspace, pipeline: str, batch: str) -> int | None:
    """A run under another name may be another pipeline's, so it never clears this one's own."""
    if own := published_run(ws, pipeline, batch):
        other = replacement(ws, own, batch)
        return other if other and outdated(ws, other, batch) else own
    former = published_under_former_name(ws, pipeline, batch)
    return max((run for run in former if chain_of(ws, run, batch)), default=None)


def _review_withdrawn(ws: Workspace, file: PipelineFile, batch: str) -> None:
    """Lists a batch that was withdrawn, once there is corrected data to build it from."""
    topic = f"to rebuild {batch}"
    run, status = next(iter(runs_of_batch(ws, file.name, batch)), (0, None))
    if status != RunStatus.WITHDRAWN or published_run(ws, file.name, batch):
        problems.resolve(ws, file.name, topic, "It has been run again.", recovered=False)
    elif upstream_wait(ws, file, batch, ws.now()).pipelines:
        problems.resolve(ws, file.name, topic, "It waits for data again.", recovered=False)
    elif outdated(ws, run, batch) and topic not in problems.open_topics(ws, file.name):
        how = command("run", file.name, "--batch", batch)
        message = f"Run {run} was withdrawn, and its data has been published anew. {how} builds it."
        content = Content("A withdrawn batch can be built again", [message], "warning", batch=batch)
        problem = Problem(
            file.name, topic, "", "unpublished", content, f"{batch}: {message}", period=batch
        )
        problems.report(ws, problem, audience_of(ws), reply_on_repeat=False)


def _report_overdue(ws: Workspace, file: PipelineFile) -> None:
    for one in awaited_batches(ws, file):
        if not one.pipelines or ws.now() < one.overdue_at:
            continue
        key = {"pipeline": file.name, "batch": one.batch}
        if one.batch in problems.periods_of(ws, file.name, _OVERDUE):
            continue
        with ws.store.transaction():
            if ws.store.update("awaited", key | {"reported": False}, reported=True):
                headline = f"A batch has waited for {span(ws.now() - one.since)}"
                content = Content(headline, [one.message], "warning", batch=one.batch)
                problem = Problem(
                    file.name, _OVERDUE, "", "unpublished", content, one.message, period=one.batch
                )
                problems.report(ws, problem, audience_of(ws), reply_on_repeat=False)
            elif one.batch not in problems.periods_of(ws, file.name, _OVERDUE):
                # Its item is gone and it has not run, so somebody has dismissed it.
                stop_awaiting(ws, file.name, one.batch)

"""How a run ends by itself: it succeeds, fails or is superseded. Call each in a transaction."""

import logging
import traceback

from gatepost.engine.connectors.filesystem import printable
from gatepost.engine.english import command, listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import GATEPOST
from gatepost.engine.history.queries import unfinished_runs
from gatepost.engine.history.records import Run, RunStatus, get_run
from gatepost.engine.notices import problems
from gatepost.engine.notices.post import Content, audience_of
from gatepost.engine.notices.problems import Problem
from gatepost.engine.runs import unpublished
from gatepost.engine.runs.chains.basis import how_to_rebuild
from gatepost.engine.runs.transitions import end_run, set_status, set_step, with_what_went_out
from gatepost.engine.tables.doubtful_names import without_doubtful
from gatepost.engine.workspace import Workspace

log = logging.getLogger(__name__)


def check_topic(step: str) -> str:
    return f"check {step}"


def control_topic(control: str) -> str:
    return f"run control {control}"


def order_topic(run: Run) -> str:
    return f"order {run.period}"


def for_batch(run: Run) -> str:
    """Says which batch has recovered, since another may still be paused in the same thread."""
    return f" for batch {run.batch}" if run.batch else ""


def explained(error: Exception, run: Run) -> GatepostError:
    """Turns any error into one whose message quotes no cell."""
    if isinstance(error, GatepostError):
        tables = run.tables_before(len(run.steps) + 1).values()
        return GatepostError(without_doubtful(error.message, tables), detail=error.detail)
    if isinstance(error, OSError) and error.strerror:
        return GatepostError(f"A file could not be read or written: {error.strerror}.")
    if isinstance(error, MemoryError):
        return GatepostError("The machine ran out of memory. Free some, then run it again.")
    # The error's own text may quote cells, so it is kept for members and stays out of the log.
    log.error("Run %s met an unexpected %s.", run.id, type(error).__name__)
    return GatepostError(
        f"Gatepost met an unexpected {type(error).__name__}. "
        f"`gatepost show {run.id} --detail` has more.",
        detail="".join(traceback.format_exception(error)),
    )


def fail_run(ws: Workspace, run: Run, position: int, error: GatepostError) -> None:
    cause, detail = printable(error.message), error.detail and printable(error.detail)
    run, step = get_run(ws, run.id), run.step_name(position)
    if path := run.being_published:
        cause += f" {path} may hold this run's data already."
    cause = with_what_went_out(cause, run)
    message = f"Failed at {run.place(position)}: {cause}"
    if position:
        set_step(ws, run, position, status="failed", settled=False)
    set_status(ws, run, RunStatus.FAILED, message, detail=detail)
    audit.record(ws, GATEPOST, "fail", run, detail=message)
    # Batches that fail for one cause share a thread.
    topic = f"failure {step} {problems.cause_key(error.message)}"
    for case in _failures(ws, run):
        if case.signature == step:
            topic = case.topic
        else:
            resolution = f"Run {run.id} failed at another step, which has its own notice."
            problems.end_case(ws, run.pipeline, run.period, case, resolution, recovered=False)
    problem = Problem(
        run.pipeline,
        topic,
        signature=step,
        kind="failed_run",
        content=Content("The run failed", [cause], "bad"),
        message=message,
        run=run.id,
        position=position,
        period=run.period,
    )
    problems.report(ws, problem, audience_of(ws), reply_on_repeat=False)


def _failures(ws: Workspace, run: Run) -> list[problems.Case]:
    return [c for c in problems.cases_of(ws, run.pipeline, run.period) if c.kind == "failed_run"]


def got_past(ws: Workspace, run: Run, position: int) -> None:
    """Closes the failure of an earlier run of this data, if this is where that one failed."""
    for case in _failures(ws, run):
        if case.signature == run.step_name(position):
            resolution = f"Run {run.id} got past {run.place(position)}."
            about = {"run": run.id, "position": position}
            problems.end_case(
                ws, run.pipeline, run.period, case, resolution, recovered=True, **about
            )


def complete(ws: Workspace, run: Run) -> None:
    """Ends a run whose steps are all done. It succeeds, unless none of its outputs was written."""
    plain = [step for step in run.steps if step.destination and not step.note]
    said = [
        f"{verb} {listing(dict.fromkeys(places))}."
        for kind, verb in (("output", "Published to"), ("send", "Queued for"))
        if (places := [s.destination or "" for s in plain if s.kind == kind])
    ]
    said += [step.note for step in run.steps if step.destination and step.note]
    left = [step for step in run.steps if step.status == "not_written"]
    notes = " ".join(step.note or "" for step in left)
    _close_problems(ws, run)
    if left and not said:
        supersede(ws, run, message := f"Nothing was written: {notes}")
        unpublished.report(ws, run, "Nothing was written", message)
        return
    said += [f"Not written: {notes}"] if left else []
    set_status(ws, run, RunStatus.SUCCEEDED, " ".join(said) or "Every step is done.")
    resolution = f"Run {run.id} succeeded."
    unpublished.settle(ws, run.pipeline, run.period, resolution, recovered=True, run=run.id)
    if left:
        unpublished.report_left(ws, get_run(ws, run.id), [step.position for step in left])


def _close_problems(ws: Workspace, run: Run) -> None:
    problems.resolve(
        ws, run.pipeline, order_topic(run), f"Run {run.id} has ended.", recovered=False, run=run.id
    )
    judged = {check_topic(step.name) for step in run.steps if step.checks}
    judged |= {control_topic(control.id) for control in run.controls if control.message}
    for topic in problems.open_topics(ws, run.pipeline).keys() - judged:
        if topic.startswith((check_topic(""), control_topic(""))):
            gone = "It has been switched off or removed."
            problems.resolve(ws, run.pipeline, topic, gone, recovered=False, run=run.id)


def supersede(ws: Workspace, run: Run, message: str) -> None:
    end_run(ws, run, RunStatus.SUPERSEDED, message)
    audit.record(ws, GATEPOST, "supersede", run, detail=message)


def supersede_outdated(ws: Workspace, run: Run, why: str) -> None:
    """Ends a run that was built on data which has been withdrawn or replaced."""
    supersede(ws, run, message := f"{why} {how_to_rebuild(ws, run)}")
    unpublished.report(ws, run, "Its data is out of date", message)


def supersede_older(ws: Workspace, run: Run, *, only_unloaded: bool = False) -> None:
    for found in unfinished_runs(ws, run.pipeline):
        if found.batch != run.batch or found.id >= run.id:
            continue
        if (older := get_run(ws, found.id)).tables and only_unloaded:
            continue
        supersede(ws, older, f"Superseded by the newer run {run.id}.")
        if older.period not in ("", run.period):
            message = (
                f"Run {run.id}, for another day, took its place before it was done. "
                f"{command('run', run.pipeline, '--batch', older.period)} runs it."
            )
            unpublished.report(ws, older, "It was never published", message)

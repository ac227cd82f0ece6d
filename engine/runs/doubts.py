"""Pauses a run whose data may not be the newest, and flags one that repeats an earlier date's."""

from collections.abc import Sequence
from contextlib import suppress

from gatepost.engine.errors import GatepostError
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import GATEPOST
from gatepost.engine.history.queries import same_content_earlier
from gatepost.engine.history.records import Run, RunStatus, StepRecord, get_run
from gatepost.engine.history.updates import open_hold, update_hold, update_run
from gatepost.engine.notices import problems
from gatepost.engine.notices.post import Content, audience_of
from gatepost.engine.notices.problems import Problem
from gatepost.engine.runs.outcomes import order_topic
from gatepost.engine.runs.outputs.kept_back import kept_back
from gatepost.engine.runs.outputs.order import rule
from gatepost.engine.runs.transitions import (
    require_running,
    set_status,
    set_step,
    with_what_went_out,
)
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace

_REPEAT = "repeated content"


def pause_source(ws: Workspace, run: Run) -> bool:
    """Pauses a batch that came again under other file names, or that a gate must not pass unasked.

    Returns whether it did. Any other pipeline asks about what was kept back at its outputs.
    """
    if run.source_hold:
        return False
    doubts = kept_back(ws, run, set()) if run.plan.pipeline.is_gate else {}
    resent = run.plan.resent
    if lines := [*filter(None, [resent]), *doubts.values()]:
        headline = "The batch came again under other names" if resent else "This data was kept back"
        with ws.store.transaction():
            update_hold(ws, _pause(ws, run, 0, headline, lines), doubts=[*doubts])
    return bool(lines)


def pause_held(ws: Workspace, run: Run, held: Sequence[StepRecord]) -> None:
    """Makes one stop for all the outputs that are in doubt, and for those still to come."""
    lines = list(dict.fromkeys(step.note or "" for step in held))
    with ws.store.transaction():
        for step in run.steps[held[-1].position :]:
            if not step.settled and run.definition(step.position).publishes:
                # The step itself will say what is wrong with its address.
                with suppress(GatepostError):
                    doubts = rule(ws, run, step.position).doubts
                    lines += [text for text in doubts.values() if text not in " ".join(lines)]
                    set_step(ws, run, step.position, doubts=[*step.doubts, *doubts])
        hold = _pause(ws, run, held[0].position, "This data may be out of order", lines)
        for step in held:
            set_step(ws, run, step.position, hold=hold)


def _pause(ws: Workspace, run: Run, position: int, headline: str, lines: list[str]) -> int:
    require_running(ws, run)
    hold = open_hold(ws, run, position, "order")
    message = with_what_went_out(f"Paused at {run.place(position)}: {' '.join(lines)}", run)
    set_status(ws, run, RunStatus.PAUSED, message)
    audit.record(ws, GATEPOST, "pause", run, detail=message)
    problem = Problem(
        run.pipeline,
        order_topic(run),
        signature=headline,
        kind="unpublished",
        content=Content(headline, lines, "warning"),
        message=message,
        listed=False,
        run=run.id,
        position=position,
        hold=hold,
    )
    problems.report(ws, problem, audience_of(ws), reply_on_repeat=True)
    return hold


def flag_repeat(ws: Workspace, run: Run, source: Table) -> None:
    """Flags a delivery that is an earlier date's over again. Call it in a transaction."""
    pipeline = run.plan.pipeline
    if not (pipeline.feed or "{date}" in ((pipeline.source and pipeline.source.path) or "")):
        return
    earlier = same_content_earlier(ws, get_run(ws, run.id)) if source.rows else None
    if earlier is None:
        resolution = f"Run {run.id} has new content."
        problems.resolve(ws, run.pipeline, _REPEAT, resolution, run=run.id)
        return
    update_run(ws, run.id, flagged=True, repeats=earlier)
    line = f"Its content is identical to that of {get_run(ws, earlier).period} (run {earlier})."
    message = f"Flagged at the source: {line}"
    audit.record(ws, GATEPOST, "flag", run, detail=message)
    content = Content("The same content came again", [line], "warning")
    problem = Problem(
        run.pipeline, _REPEAT, "", "control", content, message, run=run.id, position=0
    )
    problems.report(ws, problem, audience_of(ws), reply_on_repeat=True)

"""Executes the runs that are `running`, one committed step at a time."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from gatepost.engine import waits
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import ledger
from gatepost.engine.history.queries import Unfinished, status_of, unfinished_runs
from gatepost.engine.history.records import Run, RunStatus, StepRecord, get_run
from gatepost.engine.history.updates import set_executing
from gatepost.engine.project.step_kinds import Publication, Transform
from gatepost.engine.project.steps import Checkpoint, DataCheck
from gatepost.engine.runs import unpublished
from gatepost.engine.runs.doubts import pause_held, pause_source
from gatepost.engine.runs.outcomes import complete, explained, fail_run, supersede
from gatepost.engine.runs.outputs.withdrawal import undo_withdrawn
from gatepost.engine.runs.review.lapses import end_lapsed
from gatepost.engine.runs.same_data import source_has_changed
from gatepost.engine.runs.start import is_being_captured, resume_captures
from gatepost.engine.runs.steps import checkpoint, data_check, output, source, transform
from gatepost.engine.runs.steps.controls import judge_controls
from gatepost.engine.runs.steps.read_again import hash_as_read_before
from gatepost.engine.runs.transitions import require_running, set_step
from gatepost.engine.workspace import Workspace

MAX_INTERRUPTIONS = 3
Progress = Callable[[Run, int], None]
"""Told of a run and the position that it is about to work on."""

_WORK: dict[type, Callable[[Workspace, Run, int], None]] = {
    Transform: transform.transform,
    DataCheck: data_check.check,
    Checkpoint: checkpoint.reach,
    Publication: output.publish,
}
_GRACE = timedelta(seconds=1)
"""Lets a step's own time-out come first, which can say more."""
_ENDED_BY_OTHERS = (RunStatus.CANCELLED, RunStatus.SUPERSEDED)

log = logging.getLogger(__name__)


def execution_lock(pipeline: str) -> str:
    return f"execute:{pipeline}"


def runnable(ws: Workspace) -> list[str]:
    """Returns the pipelines with data to take back or a run to execute, longest waiting first."""
    queued = [
        run.pipeline
        for run in unfinished_runs(ws, status=RunStatus.RUNNING)
        if run.captured or not is_being_captured(ws, run.pipeline)
    ]
    return list(dict.fromkeys([*(entry.pipeline for entry in ledger.to_undo(ws)), *queued]))


def advance(
    ws: Workspace,
    pipeline: str,
    *,
    wait: bool = True,
    progress: Progress | None = None,
    stopping: Callable[[], bool] = lambda: False,
) -> bool:
    """Takes each of the pipeline's `running` runs, oldest first, as far as it goes.

    Without `wait`, it leaves them to whoever is executing that pipeline, and returns False.
    """
    with ws.lock(execution_lock(pipeline), wait=wait) as taken:
        while taken and not stopping():
            waits.require_wanted()
            undo_withdrawn(ws, pipeline)
            resume_captures(ws, pipeline)
            queued = [r for r in unfinished_runs(ws, pipeline, RunStatus.RUNNING) if r.captured]
            if not queued:
                break
            # One that was interrupted comes first, since it may have half recorded a publish.
            _execute(ws, max(queued, key=lambda run: run.executing), progress, stopping)
    return taken


def _execute(
    ws: Workspace, queued: Unfinished, progress: Progress | None, stopping: Callable[[], bool]
) -> None:
    # We hold the lock, so whoever marked it as executing has died.
    interruptions = queued.interruptions + queued.executing
    set_executing(ws, queued.id, True, interruptions=interruptions)
    try:
        while (run := get_run(ws, queued.id)).status is RunStatus.RUNNING and not stopping():
            waits.require_wanted()
            if run.id not in end_lapsed(ws, run.pipeline):
                _take_step(ws, run, interruptions, progress)
    finally:
        set_executing(ws, queued.id, False)
    facts = {"run": run.id, "pipeline": run.pipeline, "status": run.status}
    log.info("Run %s of %s: %s.", run.id, run.pipeline, run.status, extra=facts)


def _take_step(ws: Workspace, run: Run, interruptions: int, progress: Progress | None) -> None:
    step, held = _next_step(run)
    position = 0 if run.tables is None else step.position if step else len(run.steps)
    work_is_left = run.tables is None or step or not all(c.judged for c in run.controls)
    with suppress(waits.Abandoned):
        try:
            if interruptions >= MAX_INTERRUPTIONS and work_is_left:
                raise GatepostError(
                    f"Gatepost was stopped {MAX_INTERRUPTIONS} times during this run. "
                    "Check whether it runs out of memory, then run the pipeline again."
                )
            if progress and (step or run.tables is None):
                progress(run, position)
            waits.bounded(
                partial(_work, ws, run, step, held),
                run.plan.pipeline.timeout + _GRACE,
                "The step",
                unwanted=lambda: status_of(ws, run.id) in _ENDED_BY_OTHERS,
            )
        except (waits.Abandoned, sqlite3.OperationalError):
            # A state that cannot be written is not the run's fault. It goes on once that is mended.
            raise
        except Exception as error:
            with ws.store.transaction():
                require_running(ws, run)
                fail_run(ws, run, position if step else 0, explained(error, run))


def _next_step(run: Run) -> tuple[StepRecord | None, list[StepRecord]]:
    """Returns the first step that is left to do, and the outputs before it that are in doubt."""
    held = []
    for step in run.steps:
        if step.status == "held" and step.hold is None:
            held.append(step)
        elif not step.settled:
            return step, held
    return None, held


def _work(ws: Workspace, run: Run, step: StepRecord | None, held: list[StepRecord]) -> None:
    if run.tables is None:
        source.load(ws, run)
    elif hash_as_read_before(ws, run):
        return
    elif held and not (step and step.kind == "output"):
        pause_held(ws, run, held)
    elif pause_source(ws, run) or judge_controls(ws, run, step):
        return
    elif step is None:
        _end(ws, run)
    elif (definition := run.definition(step.position)).enabled:
        [work] = (work for kind, work in _WORK.items() if isinstance(definition.work, kind))
        work(ws, run, step.position)
    else:
        with ws.store.transaction():
            table = run.tables_before(step.position)["input"]
            set_step(ws, run, step.position, status="not_run", settled=True, data=table)


def _end(ws: Workspace, run: Run) -> None:
    changed = source_has_changed(ws, run)
    with ws.store.transaction():
        require_running(ws, run)
        if changed:
            message = "The source has changed since it was checked. Run the pipeline again."
            supersede(ws, run, message)
            unpublished.report(ws, run, "The source changed", message)
        else:
            complete(ws, run)

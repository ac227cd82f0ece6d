"""Judges the controls that can stop a run, as soon as their facts are known."""

from collections.abc import Sequence
from functools import partial

from gatepost.engine.controls.base import RunControl
from gatepost.engine.controls.facts import SOURCE, ControlStatus, DeliveredFile, Finding, RunFacts
from gatepost.engine.controls.feed import DATA
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import GATEPOST
from gatepost.engine.history.records import ControlRecord, Run, RunStatus, StepRecord
from gatepost.engine.history.updates import open_hold, update_control, update_run
from gatepost.engine.notices import problems
from gatepost.engine.notices.post import Content, audience_of
from gatepost.engine.notices.problems import Problem
from gatepost.engine.runs.outcomes import control_topic, for_batch, supersede_older
from gatepost.engine.runs.transitions import require_running, set_status
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace

Judged = tuple[ControlRecord, RunControl, Finding]


def judge_controls(ws: Workspace, run: Run, step: StepRecord | None) -> bool:
    """Judges those that are due before `step`. Returns whether there were any."""
    reached = step.position - 1 if step else len(run.steps)
    publishes = step is not None and run.definition(step.position).publishes
    due = [c for c in run.controls if not c.judged and c.position <= reached + publishes]
    if not due:
        return False
    position = min(control.position for control in due)
    tables = run.tables_before(position + 1)
    if position:
        tables[run.steps[position - 1].name] = tables["input"]
    judged = _judge(run, [c for c in due if c.position == position], _facts(run, tables, None))
    with ws.store.transaction():
        _record(ws, run, position, judged, loadable=True)
    return True


def pause_unopened(ws: Workspace, run: Run) -> bool:
    """Pauses the run if a control objects to its files unread. Returns whether one did."""
    facts, controls = _facts(run, {}, None), _controls(run)
    judged = [
        (record, controls[record.id], finding)
        for record in run.controls
        if not record.judged and (finding := controls[record.id].judge_unopened(facts))
    ]
    if judged:
        with ws.store.transaction():
            _record(ws, run, 0, judged, loadable=True)
            supersede_older(ws, run, only_unloaded=True)
    return bool(judged)


def pause_unloadable(ws: Workspace, run: Run, problem: GatepostError) -> bool:
    """Pauses the run if a control reports the problem. Returns whether one did."""
    due = [control for control in run.controls if not control.judged and control.position == 0]
    judged = _judge(run, due, _facts(run, {}, problem))
    if all(finding.status is not ControlStatus.AT_RISK for _, _, finding in judged):
        return False
    with ws.store.transaction():
        _record(ws, run, 0, judged, loadable=False)
        update_run(ws, run.id, detail=problem.detail)
        supersede_older(ws, run, only_unloaded=True)
    return True


def _facts(run: Run, tables: dict[str, Table], problem: GatepostError | None) -> RunFacts:
    pipeline = run.plan.pipeline
    files = tuple(
        DeliveredFile(DATA if table == SOURCE else table, file.name, file.size)
        for table, kept in run.plan.inputs.items()
        if table not in pipeline.inputs
        for file in kept
    )
    quarantined = {step.name: step.quarantine.rows for step in run.steps if step.quarantine}
    return RunFacts(files, pipeline.columns, problem, tables, pipeline.step_names, quarantined)


def _controls(run: Run) -> dict[str, RunControl]:
    return {c.key: c for c in run.plan.pipeline.controls if isinstance(c, RunControl)}


def _judge(run: Run, records: Sequence[ControlRecord], facts: RunFacts) -> list[Judged]:
    controls = _controls(run)
    return [(record, controls[record.id], controls[record.id].judge(facts)) for record in records]


def _record(
    ws: Workspace, run: Run, position: int, judged: list[Judged], *, loadable: bool
) -> None:
    require_running(ws, run)
    hold, reasons = None, []
    for record, control, finding in judged:
        note, topic = partial(update_control, ws, run.id, record.id), control_topic(record.id)
        message = f"{control.id or control.type}: {finding.message}"
        note(status=finding.status, message=finding.message, judged=True)
        if finding.status in (ControlStatus.HEALTHY, ControlStatus.WARNING):
            # With no figure: this also goes on the notice of another run, which cannot mask it.
            resolution = f"{record.id} is no longer at risk{for_batch(run)}."
            problems.resolve(ws, run.pipeline, topic, resolution, run=run.id, position=position)
        if finding.status is not ControlStatus.AT_RISK:
            continue
        stops = control.on_fail == "pause" or not loadable
        if stops:
            hold = hold or open_hold(ws, run, position, "control", releasable=loadable)
            note(hold=hold)
            reasons.append(message)
        else:
            note(flagged=True)
        audit.record(ws, GATEPOST, "pause" if stops else "flag", run, detail=message)
        problem = Problem(
            run.pipeline,
            topic,
            signature=control.type,
            kind="control",
            content=Content(f"{record.id} is at risk", [finding.message], "bad"),
            message=f"Flagged at {run.place(position)}: {message}",
            listed=not stops,
            run=run.id,
            position=position,
            hold=hold if stops else None,
            control=record.id,
        )
        problems.report(ws, problem, audience_of(ws, control), reply_on_repeat=True)
    if reasons:
        set_status(
            ws, run, RunStatus.PAUSED, f"Paused at {run.place(position)}: {' '.join(reasons)}"
        )

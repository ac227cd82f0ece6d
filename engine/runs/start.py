"""Starts runs. Each start commits a `running` run with its own copy of everything."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial

from gatepost.engine import waits
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.controls.file_names import time_key
from gatepost.engine.english import listing
from gatepost.engine.errors import GatepostError, Mistakes, Refused
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import GATEPOST, Actor, require_admin, seen_by
from gatepost.engine.history.plan import KeptFile, Plan, capture_code, capture_inputs
from gatepost.engine.history.producers import with_producers
from gatepost.engine.history.queries import status_of, unfinished_runs
from gatepost.engine.history.records import Run, RunStatus, get_run, latest_of_batch
from gatepost.engine.history.suspensions import require_not_suspended
from gatepost.engine.history.updates import insert_run, set_plan
from gatepost.engine.history.upstream import later_runs, record_basis
from gatepost.engine.project.loader import PipelineFile, bound
from gatepost.engine.runs.chains.after import require_basis, stop_awaiting
from gatepost.engine.runs.chains.basis import require_inputs_of_batch
from gatepost.engine.runs.outcomes import fail_run
from gatepost.engine.runs.outputs.order import rule
from gatepost.engine.runs.same_data import same_request
from gatepost.engine.runs.timers import expire_due
from gatepost.engine.store.locks import is_held
from gatepost.engine.workspace import Workspace

_SHOWN_AFTER_SECONDS = 1.0


def parse_batch(text: str) -> str:
    """Returns a batch in its one spelling: `2027-01-04` or `2027-01-04T10:00`."""
    try:
        if len(text) <= len("2027-01-04"):
            return date.fromisoformat(text).isoformat()
        return time_key(datetime.fromisoformat(text).replace(tzinfo=None))
    except ValueError:
        raise Refused(f'"{text}" is no business date. Write one such as 2027-01-04.') from None


def plan_for(file: PipelineFile, day: date, env: str | None, overrides: Mapping[str, str]) -> Plan:
    """Returns the plan of a new run, before any file is copied."""
    parameters = file.settings.parameter_texts(env, overrides)
    if overrides or env:
        try:
            bound(replace(file.document, raw=file.raw), file.settings, parameters, day)
        except Mistakes as error:
            given = listing(
                [f"{k}={v}" for k, v in overrides.items()] or [f"the environment {env}"]
            )
            raise Mistakes(
                [replace(m, message=f"with {given}, {m.message}") for m in error.mistakes]
            ) from None
    plan = Plan(file.raw, parameters, file.zone.key, day.isoformat(), env, dict(overrides))
    return replace(plan, last_good=file.last_good)


@dataclass(frozen=True)
class DeliveredBatch:
    """A feed's files for one run."""

    tables: Mapping[str, Sequence[KeptFile]]
    """With the `data` part as `source`."""
    in_folder: Mapping[str, str]
    doubt: str | None = None
    landed: float | None = None


def start_run(
    ws: Workspace,
    pipeline: str,
    actor: Actor,
    *,
    overrides: Mapping[str, str] | None = None,
    batch: str | None = None,
    source: KeptFile | None = None,
    delivered: DeliveredBatch | None = None,
    slot: datetime | None = None,
    late: bool = False,
    on_commit: Callable[[Run], None] | None = None,
) -> Run:
    """Returns a new run, or the batch's latest if that is the same request.

    `source` replaces the pipeline's source. `on_commit` is called inside the transaction.
    A source that cannot be copied gives a failed run. A batch that must wait raises `NotReady`.
    """
    file, ws = seen_by(ws, actor).project().pipeline(pipeline), ws.unlimited
    batch = parse_batch(batch) if batch else None
    day = (
        date.fromisoformat(batch[:10]) if batch else (slot or ws.now()).astimezone(file.zone).date()
    )
    require_not_suspended(ws, file)
    if file.definition.after:
        batch = batch or day.isoformat()
    basis = require_basis(ws, file, batch or "")

    def commit(run: Run) -> None:
        stop_awaiting(ws, file.name, batch)
        if basis:
            record_basis(ws, run, basis)
        if on_commit:
            on_commit(run)

    if overrides and (actor.member or not actor.is_local):
        require_admin(ws.settings(), actor, "change the parameters of a run")
    plan = plan_for(file, day, ws.env, overrides or {})
    if source:
        plan = replace(plan, inputs={SOURCE: [source]}, other_source=source.name)
    elif delivered:
        plan = replace(plan, inputs=delivered.tables, delivery=delivered.in_folder)
        plan = replace(plan, resent=delivered.doubt, landed=delivered.landed)
    expire_due(ws)
    # Held from the copy to the commit, so that a higher id always means newer data.
    with ws.lock(capture_lock(file.name)):
        _resume_captures(ws, file.name)
        existing, shown, began = _repeatable(ws, file.name, batch), None, time.monotonic()

        def insert(plan: Plan, *, copied: bool) -> Run:
            run = insert_run(ws, file.name, batch, plan, actor, late=late)
            if copied:
                set_plan(ws, run, batch, plan, run)
            audit.record(
                ws, actor, "run", stored := get_run(ws, run), detail=describe_start(stored)
            )
            return stored

        def is_cancelled() -> bool:
            """A slow copy gets its run at once, so that people can see it and cancel it."""
            nonlocal shown
            slow = time.monotonic() - began > _SHOWN_AFTER_SECONDS
            if slow and not (shown or existing or delivered):
                with ws.store.transaction():
                    shown = insert(plan, copied=False)
                    commit(shown)
            return shown is not None and _has_ended(ws, shown.id)

        copied = _capture(ws, file.name, batch, plan, is_cancelled)
        if shown:
            return _record_capture(ws, shown, copied)
        same = existing and isinstance(copied, Plan) and same_request(ws, existing, copied)
        with ws.store.transaction():
            # It may have been decided while the source was being copied.
            run = _repeatable(ws, file.name, batch) if same else None
            if run is None and isinstance(copied, Plan):
                run = insert(copied, copied=True)
            elif run is None:
                run = _record_capture(ws, insert(plan, copied=False), copied)
            commit(run)
    return run


def capture_lock(pipeline: str) -> str:
    return f"capture:{pipeline}"


def is_being_captured(ws: Workspace, pipeline: str) -> bool:
    return is_held(ws.state, capture_lock(pipeline))


def captured(
    ws: Workspace, pipeline: str, plan: Plan, unwanted: Callable[[], bool] = lambda: False
) -> Plan:
    """Returns the plan with its own copies of the inputs that it lacks, and of its Python files."""

    def copy() -> Plan:
        return replace(
            plan, inputs=capture_inputs(ws, plan, plan.inputs), code=capture_code(ws, plan)
        )

    copied = waits.bounded(copy, plan.pipeline.timeout, "Reading the inputs", unwanted=unwanted)
    return with_producers(ws, pipeline, copied)


def _capture(
    ws: Workspace, pipeline: str, batch: str | None, plan: Plan, is_cancelled: Callable[[], bool]
) -> Plan | GatepostError | None:
    try:
        copied = captured(ws, pipeline, plan, is_cancelled)
        require_inputs_of_batch(ws, copied, batch or plan.day)
        return copied
    except GatepostError as error:
        return error
    except waits.Abandoned:
        waits.require_wanted()
        return None


def _record_capture(ws: Workspace, run: Run, copied: Plan | GatepostError | None) -> Run:
    with ws.store.transaction():
        if copied and not _has_ended(ws, run.id):
            if isinstance(copied, Plan):
                set_plan(ws, run.id, run.batch, copied, run.id)
                # Its start was recorded before anybody knew these.
                if versions := ", ".join(_delta_versions(copied)):
                    audit.record(ws, GATEPOST, "read", get_run(ws, run.id), detail=versions)
            else:
                fail_run(ws, run, 0, copied)
        return get_run(ws, run.id)


def resume_captures(ws: Workspace, pipeline: str) -> None:
    """Copies the inputs of a run whose process died while it was doing so."""
    if any(not run.captured for run in unfinished_runs(ws, pipeline, RunStatus.RUNNING)):
        with ws.lock(capture_lock(pipeline), wait=False) as free:
            if free:
                _resume_captures(ws, pipeline)


def _resume_captures(ws: Workspace, pipeline: str) -> None:
    for found in unfinished_runs(ws, pipeline, RunStatus.RUNNING):
        if not found.captured:
            run = get_run(ws, found.id)
            is_cancelled = partial(_has_ended, ws, run.id)
            _record_capture(ws, run, _capture(ws, pipeline, run.batch, run.plan, is_cancelled))


def _has_ended(ws: Workspace, run: int) -> bool:
    return status_of(ws, run) is not RunStatus.RUNNING


def describe_start(run: Run) -> str | None:
    plan = run.plan
    facts = [f"batch {run.batch}"] if run.batch else []
    facts += ["late"] if run.late else []
    facts += [f"environment {plan.env}"] if plan.env else []
    facts += [f"source {plan.other_source}"] if plan.other_source else []
    facts += ["the last good definition"] if plan.last_good else []
    facts += _delta_versions(plan)
    return ", ".join([*facts, *(f"{k}={v}" for k, v in plan.overrides.items())]) or None


def _delta_versions(plan: Plan) -> list[str]:
    return [f"{table} at Delta version {n}" for table, n in plan.delta_versions.items()]


def _repeatable(ws: Workspace, pipeline: str, batch: str | None) -> Run | None:
    """Returns the run that a repeat of its own request gets, in place of a new one."""
    if batch is None:
        going = [r for r in unfinished_runs(ws, pipeline) if r.batch is None]
        return get_run(ws, going[-1].id) if going and going[-1].status != RunStatus.PAUSED else None
    latest = latest_of_batch(ws, pipeline, batch)
    run = get_run(ws, latest) if latest else None
    if run is None or run.status in (RunStatus.FAILED, RunStatus.CANCELLED):
        return None
    if run.status not in (RunStatus.SUCCEEDED, RunStatus.SUPERSEDED):
        return run
    if any(get_run(ws.unlimited, n).batch for n, _ in later_runs(ws, run.id, batch)):
        # It is the latest only under its present name.
        return None
    # What kept its data from going out may have been withdrawn, or changed back, since.
    left = [step.position for step in run.steps if step.status == "not_written"]
    stands = all(rule(ws, run, position).older for position in left)
    return run if stands and (left or run.status is RunStatus.SUCCEEDED) else None

"""Reruns: a new run on the stored data of a batch's latest run, with today's definition."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.errors import Refused, Repeated
from gatepost.engine.history import acceptances, audit, ledger, quarantines
from gatepost.engine.history.audit import DOUBLE_CLICK
from gatepost.engine.history.permissions import Actor, require_admin, require_member, seen_by
from gatepost.engine.history.plan import Plan
from gatepost.engine.history.records import (
    Hold,
    Run,
    RunStatus,
    StepRecord,
    get_run,
    latest_of_batch,
    latest_run,
    position_in,
)
from gatepost.engine.history.suspensions import require_not_suspended
from gatepost.engine.history.updates import (
    add_vote,
    hold_files,
    insert_run,
    open_hold,
    set_plan,
    update_control,
    update_run,
)
from gatepost.engine.notices.post import move_stop
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.runs.chains.basis import outdated
from gatepost.engine.runs.outcomes import supersede_older
from gatepost.engine.runs.outputs.mailed import SEND_AGAIN
from gatepost.engine.runs.sign_off import review_request
from gatepost.engine.runs.start import capture_lock, captured, parse_batch, plan_for
from gatepost.engine.runs.timers import expire_due
from gatepost.engine.runs.transitions import set_status, set_step, set_tables
from gatepost.engine.workspace import Workspace


def rerun(
    ws: Workspace,
    target: int | str,
    step: str,
    actor: Actor,
    *,
    batch: str | None = None,
    reason: str | None = None,
    overrides: Mapping[str, str] | None = None,
) -> Run:
    """Commits a rerun of a run, or of a pipeline's latest. `advance` executes it.

    It keeps the earlier run's date, environment and overrides.
    """
    member = require_member(ws.settings(), actor)
    if overrides:
        require_admin(ws.settings(), actor, "change the parameters of a run")
    seen, ws = seen_by(ws, actor), ws.unlimited
    file = seen.project().pipeline(
        get_run(seen, target).pipeline if isinstance(target, int) else target
    )
    require_not_suspended(ws, file)
    wanted = position_in(file.definition.step_names, step)
    old = _named(seen, target, file.name, parse_batch(batch) if batch else None)
    with ws.lock(capture_lock(file.name)):
        require_rerunnable(ws, old := get_run(ws, old.id), member)
        plan = captured(ws, file.name, _plan(ws, file, old, overrides or {}))
        with ws.store.transaction():
            expire_due(ws)
            require_rerunnable(ws, old := get_run(ws, old.id), member)
            assert old.captured
            facts = {"rerun_of": old.id, "involved": sorted({*old.involved, member})}
            new_id = insert_run(ws, file.name, old.batch, plan, actor, **facts)
            set_plan(ws, new_id, old.batch, plan, old.captured)
            new = get_run(ws, new_id)
            start = _start(ws, old, new, wanted)
            detail = f"run {old.id}, from {new.place(start)}"
            detail += ", with the last good definition" if plan.last_good else ""
            detail += "".join(f", {name}={value}" for name, value in (overrides or {}).items())
            audit.record(ws, actor, "rerun", new, reason=reason, detail=detail)
            if wanted and new.definition(wanted).send:
                set_step(ws, new, wanted, doubts=[SEND_AGAIN])
            if start:
                _carry_over(ws, old, new, start)
    return get_run(ws, new.id)


def _named(ws: Workspace, target: int | str, pipeline: str, batch: str | None) -> Run:
    if isinstance(target, int):
        run = get_run(ws, target)
        if batch and batch != run.batch:
            raise Refused(f"Run {run.id} is not of batch {batch}. Name the run alone.")
        return run
    if latest := latest_run(ws, pipeline, batch):
        return latest
    raise Refused(f"{pipeline} has no run{f' for {batch}' if batch else ''} yet. Run it first.")


def require_latest(ws: Workspace, run: Run, member: str | None) -> None:
    """Only a batch's latest run may be run again, so nobody acts on data they have not seen."""
    if (latest := latest_of_batch(ws, run.pipeline, run.batch)) and latest != run.id:
        newer = get_run(ws.unlimited, latest)
        message = f"Run {newer.id} has come since run {run.id}. Only the latest can be rerun."
        if (
            member
            and (newer.rerun_of, newer.started_by) == (run.id, member)
            and (ws.now() - newer.created_at < DOUBLE_CLICK)
        ):
            raise Repeated(message, newer.id)
        raise Refused(message)


def require_rerunnable(ws: Workspace, run: Run, member: str | None) -> None:
    require_latest(ws, run, member)
    if not run.has_stored_data:
        why = "is past its retention" if run.pruned else "could not be read"
        raise Refused(f"The data of run {run.id} {why}. Run {run.pipeline} again instead.")
    if stale := outdated(ws, run.id, run.period):
        raise Refused(f"{stale} Run {run.pipeline} again on fresh data instead.")
    if run.status is RunStatus.RUNNING and run.being_published:
        raise Refused(f"Run {run.id} is publishing at this moment. Let it end, then rerun.")


def first_step_to_redo(run: Run) -> str:
    """Returns where a rerun would most likely start: at the step that stopped the run."""
    stopped = (step for step in run.steps if not step.settled or step.status == "not_written")
    return next((step.name for step in stopped), SOURCE) if run.tables else SOURCE


def _plan(ws: Workspace, file: PipelineFile, old: Run, overrides: Mapping[str, str]) -> Plan:
    kept = {k: v for k, v in old.plan.overrides.items() if k in file.settings.parameters}
    plan = plan_for(file, old.plan.today, old.plan.env or ws.env, {**kept, **overrides})
    stored = {
        name: files
        for name, files in old.plan.inputs.items()
        if name not in old.plan.pipeline.inputs or _same_input(old.plan, plan, name)
    }
    released = old.source_hold and old.source_hold.status == "released"
    return replace(
        plan,
        inputs=stored,
        other_source=old.plan.other_source,
        delivery=old.plan.delivery,
        resent=None if released else old.plan.resent,
    )


def _same_input(old: Plan, new: Plan, name: str) -> bool:
    source = new.pipeline.inputs.get(name)
    return source is not None and source.origin == old.pipeline.inputs[name].origin


def _start(ws: Workspace, old: Run, new: Run, wanted: int) -> int:
    """Returns `wanted`, or an earlier step that must be done again.

    That is one that changed, was not reached, did not publish, or relied on an ended acceptance.
    """
    if old.tables is None or old.plan.source_digest() != new.plan.source_digest():
        return 0
    for step in new.steps[: max(wanted - 1, 0)]:
        before = old.steps[step.position - 1] if step.position <= len(old.steps) else None
        if before is None or before.digest != step.digest or not (before.settled or before.hold):
            return step.position
        if acceptances.has_lapsed(ws, old, step.position):
            return step.position
        if new.definition(step.position).publishes:
            made = ledger.entry(ws, before.entry)
            if not (made and made.state == "written"):
                return step.position
        elif not before.settled and before.kind == "data_check":
            other_way = f", or release run {old.id}" if old.hold else ""
            raise Refused(
                f"Run {old.id} stopped at {old.place(step.position)}, "
                "and a rerun lets nothing past "
                f'a failed check. Rerun from "{step.name}"{other_way}.'
            )
    return wanted


def _carry_over(ws: Workspace, old: Run, new: Run, start: int) -> None:
    assert old.tables
    set_tables(ws, new, old.tables, old.row_hashes.get(old.reading or ""))
    if old.repeats:
        update_run(ws, new.id, repeats=old.repeats, flagged=True)
    for step in old.steps[: start - 1]:
        if step.hold and step.hold.kind == "approval":
            set_step(ws, new, step.position, data=step.table)
            if _approvals_still_count(old, new, start):
                _carry_approval(ws, old, new, step, step.hold)
            continue
        gate = step.kind in ("data_check", "checkpoint")
        set_step(
            ws,
            new,
            step.position,
            status="bypassed" if gate and step.status != "not_run" else step.status,
            settled=True,
            data=step.table,
            checks=step.checks,
            flagged=step.flagged,
            quarantine=step.quarantine,
            hold=step.hold.id if step.hold else None,
            destination=step.destination,
            entry=step.entry,
            finished_at=step.finished_at or ws.now(),
        )
        quarantines.carry_over(ws, old, new, step.position)
    _carry_controls(ws, old, new, start)
    supersede_older(ws, new)


def _approvals_still_count(old: Run, new: Run, start: int) -> bool:
    """An approval covers one fingerprint, and lets its data go to each destination once."""
    is_used = old.status is RunStatus.WITHDRAWN or any(s.entry for s in old.steps[start - 1 :])
    return old.fingerprint == new.fingerprint and not is_used


def _carry_approval(ws: Workspace, old: Run, new: Run, step: StepRecord, hold: Hold) -> None:
    assert hold.evidence
    hold_files(ws, new.id, *hold.evidence.files)
    if step.status == "approved":
        set_step(ws, new, step.position, status="approved", settled=True, hold=hold.id)
    elif hold.open:
        # A stop of its own, with a new ticket, so that a form about the old run decides nothing.
        times = {
            name: getattr(hold, name) for name in ("first_asked_at", "expires_at", "remind_at")
        }
        taken = open_hold(
            ws, new, hold.position, "approval", evidence=asdict(hold.evidence), **times
        )
        for vote in hold.votes:
            add_vote(ws, taken, vote)
        move_stop(ws, hold.id, taken, new.id)
        set_step(ws, new, step.position, status="pending", hold=taken)
        set_status(ws, new, RunStatus.WAITING, old.message)
        review_request(ws, get_run(ws, new.id))


def _carry_controls(ws: Workspace, old: Run, new: Run, start: int) -> None:
    """A control that is unchanged and lies behind the start keeps its finding, and its release.

    One that paused the run and was not released is judged again.
    """
    before = {control.key: control for control in old.plan.pipeline.controls}
    unchanged = {c.key for c in new.plan.pipeline.controls if before.get(c.key) == c}
    for control in old.controls:
        unreleased = control.hold and control.hold.status != "released"
        if (
            control.judged
            and control.position < start
            and control.id in unchanged
            and not unreleased
        ):
            finding = {name: getattr(control, name) for name in ("status", "message", "flagged")}
            hold = control.hold.id if control.hold else None
            update_control(ws, new.id, control.id, judged=True, hold=hold, **finding)

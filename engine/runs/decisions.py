"""A person's decisions on a run. Each commits and returns, and `advance` carries the run on.

A target is a run's id, meaning wherever that run is stopped now, or the ticket of one stop.
A promise is that of the `Offer` which the person confirmed, if they were shown one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gatepost.engine.english import full_stop, listing
from gatepost.engine.errors import Refused
from gatepost.engine.history import audit, baselines, ledger
from gatepost.engine.history.permissions import Actor, require_member, require_reason, seen_by
from gatepost.engine.history.records import (
    Hold,
    Run,
    RunStatus,
    Vote,
    get_run,
    hold_by_ticket,
    stored_run,
)
from gatepost.engine.history.updates import add_vote, settle_hold
from gatepost.engine.notices.post import Audience, Content, post_about
from gatepost.engine.runs import unpublished
from gatepost.engine.runs.acts import Act, Target, require_allowed, require_as_promised
from gatepost.engine.runs.outputs.withdrawal import begin_withdrawal
from gatepost.engine.runs.sign_off import cover_of, releasers, review_request, sign_off, signature
from gatepost.engine.runs.timers import expire_due
from gatepost.engine.runs.transitions import end_run, set_status, set_step
from gatepost.engine.workspace import Workspace


@contextmanager
def _deciding(
    ws: Workspace, target: Target, actor: Actor, act: Act, promise: str | None
) -> Iterator[tuple[Run, str]]:
    """Checks that the act is allowed, in the transaction that does it. Two may click at once."""
    member = require_member(ws.settings(), actor)
    refusal = None
    with ws.store.transaction():
        expire_due(ws)
        try:
            with ws.store.transaction():
                run, settled = _find(seen_by(ws, actor), target)
                require_allowed(ws, run, act, member, settled)
                require_as_promised(ws, run, act, promise)
                yield run, member
        except Refused as error:
            refusal = error
    # Raised only now, so that an expiry which it noticed is kept.
    if refusal:
        raise refusal


def _find(ws: Workspace, target: Target) -> tuple[Run, Hold | None]:
    """Returns the run, and the stop that is meant if that has been settled."""
    if isinstance(target, int):
        return get_run(ws, target), None
    hold = hold_by_ticket(ws, target)
    return get_run(ws, hold.run), None if hold.open else hold


def _covering(detail: str, away: str | None) -> str:
    return f"{detail}, for {away}" if away else detail


def approve(
    ws: Workspace,
    target: Target,
    actor: Actor,
    reason: str | None = None,
    promise: str | None = None,
) -> Run:
    with _deciding(ws, target, actor, Act.APPROVE, promise) as (run, member):
        assert run.hold and run.hold.evidence
        hold, place = run.hold, run.place(run.hold.position)
        system_user = actor.system_user if actor.is_local else None
        others = [vote for vote in hold.votes if vote.member != member]
        if system_user and any(vote.system_user == system_user for vote in others):
            raise Refused(
                f"The system user {system_user} has approved run {run.id} already, and counts "
                "once. It needs another person."
            )
        if len(others) == len(hold.votes):
            stands_for = sign_off(ws, run, hold.position).stands_for(member)
            add_vote(ws, hold.id, Vote(member, system_user, ws.now(), stands_for))
        elif member not in sign_off(ws, run, hold.position).approvals:
            raise Refused(f"You have approved run {run.id} already. It needs another person.")
        state = sign_off(ws, voted := get_run(ws, run.id), hold.position)
        detail = place if state.quorum == 1 else f"{place}, {state.tally}"
        detail = _covering(detail, state.given_for.get(member))
        audit.record(ws, actor, "approve", run, reason=reason, detail=detail)
        if state.missing:
            review_request(ws, voted)
        else:
            voters = listing(state.signatures)
            settle_hold(ws, hold, "approved", voters, reason)
            set_step(ws, run, hold.position, status="approved", settled=True)
            step = stored_run(ws, run.id).steps[hold.position - 1]
            assert step.hold and step.hold.evidence
            baselines.remember(ws, run, step.name, step.hold.evidence.summary)
            set_status(ws, run, RunStatus.RUNNING, f"Approved by {voters}.")
    return get_run(ws, run.id)


def reject(
    ws: Workspace, target: Target, actor: Actor, reason: str | None, promise: str | None = None
) -> Run:
    with _deciding(ws, target, actor, Act.REJECT, promise) as (run, member):
        assert run.hold
        reason = require_reason(reason, "reject it")
        away = cover_of(ws, run, sign_off(ws, run, run.hold.position).approvers, member)
        message = f"Rejected by {signature(member, away)}: {reason}"
        end_run(ws, run, RunStatus.REJECTED, message, signature(member, away), reason)
        detail = _covering(run.place(run.hold.position), away)
        audit.record(ws, actor, "reject", run, reason=reason, detail=detail)
        unpublished.settle(
            ws, run.pipeline, run.period, full_stop(message), recovered=False, run=run.id
        )
        if run.started_by not in (None, member) and run.started_by in ws.settings().members:
            content = Content("Your run was rejected", [message], "bad")
            starter = Audience([run.started_by])
            post_about(ws, run, run.hold.position, "announcement", content, starter)
    return get_run(ws, run.id)


def release(
    ws: Workspace, target: Target, actor: Actor, reason: str | None, promise: str | None = None
) -> Run:
    with _deciding(ws, target, actor, Act.RELEASE, promise) as (run, member):
        assert run.hold
        hold, reason = run.hold, require_reason(reason, "release it")
        away = cover_of(ws, run, releasers(ws, run), member)
        settle_hold(ws, hold, "released", by := signature(member, away), reason)
        if hold.kind == "check":
            set_step(ws, run, hold.position, settled=True)
            results = stored_run(ws, run.id).steps[hold.position - 1].checks
            baselines.remember_measures(ws, run, hold.position, results, accepted=True)
        involved = [*run.involved, member]
        set_status(ws, run, RunStatus.RUNNING, f"Released by {by}.", involved=involved)
        detail = _covering(run.place(hold.position), away)
        audit.record(ws, actor, "release", run, reason=reason, detail=detail)
    return get_run(ws, run.id)


def cancel(
    ws: Workspace, target: Target, actor: Actor, reason: str | None, promise: str | None = None
) -> Run:
    with _deciding(ws, target, actor, Act.CANCEL, promise) as (run, member):
        reason = require_reason(reason, "cancel it")
        end_run(ws, run, RunStatus.CANCELLED, f"Cancelled by {member}: {reason}", member, reason)
        audit.record(ws, actor, "cancel", run, reason=reason)
    return get_run(ws, run.id)


def withdraw(
    ws: Workspace, target: Target, actor: Actor, reason: str | None, promise: str | None = None
) -> Run:
    with _deciding(ws, target, actor, Act.WITHDRAW, promise) as (run, member):
        reason = require_reason(reason, "withdraw it")
        asked = [hold.position for hold in run.holds if hold.kind == "approval"]
        approvers = [name for position in asked for name in sign_off(ws, run, position).approvers]
        away = cover_of(ws, run, [*approvers, *ws.settings().admins], member)
        for one in ledger.withdrawn_together(ws, run):
            begin_withdrawal(ws, one, full_stop(f"Withdrawn by {member}: {reason}"))
            audit.record(ws, actor, "withdraw", one, reason=reason, detail=away and f"for {away}")
    return get_run(ws, run.id)


def dismiss(
    ws: Workspace, target: Target, actor: Actor, reason: str | None, promise: str | None = None
) -> Run:
    with _deciding(ws, target, actor, Act.DISMISS, promise) as (run, _):
        unpublished.dismiss_run(ws, run, actor, reason)
    return get_run(ws, run.id)


DECISIONS: dict[Act, Callable[[Workspace, Target, Actor, str | None, str | None], Run]] = {
    Act.APPROVE: approve,
    Act.REJECT: reject,
    Act.RELEASE: release,
    Act.CANCEL: cancel,
    Act.WITHDRAW: withdraw,
    Act.DISMISS: dismiss,
}

"""Says which acts a member may take on a run. Decisions and every surface's buttons ask here."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from gatepost.engine.english import listing
from gatepost.engine.errors import Refused, Repeated
from gatepost.engine.history.audit import did_lately
from gatepost.engine.history.ledger import standing_entries, withdrawn_together
from gatepost.engine.history.records import (
    UNFINISHED,
    Hold,
    Run,
    RunStatus,
    hold_by_ticket,
    latest_of_batch,
)
from gatepost.engine.notices import problems
from gatepost.engine.runs import effects
from gatepost.engine.runs.rerun import require_latest
from gatepost.engine.runs.review.open_rows import open_in
from gatepost.engine.runs.sign_off import SignOff, cover_of, releasers, sign_off, todays_pipeline
from gatepost.engine.workspace import Workspace

LOOK_AGAIN = "Nothing was decided, since things have changed. Look again"
Target = int | str
"""A run's id, or the ticket of one of its stops."""


class Act(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    RELEASE = "release"
    RERUN = "rerun"
    DISMISS = "dismiss"
    WITHDRAW = "withdraw"
    CANCEL = "cancel"

    @property
    def decides_a_stop(self) -> bool:
        return self in (Act.APPROVE, Act.REJECT, Act.RELEASE)

    @property
    def needs_reason(self) -> bool:
        return self not in (Act.APPROVE, Act.RERUN)


@dataclass(frozen=True)
class Offer:
    act: Act
    target: Target
    """What a button or form carries, so that it acts on what it showed and on nothing later."""
    effect: str
    """What the act would do, as things stand."""
    cautions: tuple[str, ...]
    """For an approval: why its checks vouch for less than they seem to."""
    promise: str
    """A hash of what the person is told. Given with the act, it is refused if that has changed."""


class OfferChanged(Refused):
    """The act would no longer do what its confirmation said. `offer` says what it would do now."""

    def __init__(self, run: Run, offer: Offer) -> None:
        super().__init__(" ".join([f"{LOOK_AGAIN}:", *offer.cautions, offer.effect]))
        self.run, self.offer = run, offer


def offers(ws: Workspace, run: Run, member: str | None) -> list[Offer]:
    """Returns what this member may do. With none, as for a channel, it is what some member may."""
    found = []
    for act in Act:
        with suppress(Refused):
            found.append(offer(ws, run, act, member))
    return found


def offer(
    ws: Workspace, run: Run, act: Act, member: str | None, ticket: str | None = None
) -> Offer:
    """Says what an act would do, or refuses it. `ticket` is the stop that was shown."""
    shown = hold_by_ticket(ws, ticket) if ticket else None
    require_allowed(ws, run, act, member, shown if shown and not shown.open else None)
    return _offer(ws.unlimited, run, act)


def _offer(ws: Workspace, run: Run, act: Act) -> Offer:
    effect = outcome = _EFFECTS[act](ws, run)
    cautions: tuple[str, ...] = ()
    if run.hold and act is Act.APPROVE:
        state = sign_off(ws, run, run.hold.position)
        # How many others have approved is no matter until this approval is the last.
        outcome, cautions = effect if state.missing <= 1 else "", state.cautions
    elif act is Act.RERUN:
        # The rest is about the earlier run, which the first click of a double click has changed.
        outcome = effects.of_publishing_unasked(ws, run)
    promise = hashlib.sha256(repr([outcome, cautions]).encode()).hexdigest()[:16]
    target = run.hold.ticket if run.hold and act.decides_a_stop else run.id
    return Offer(act, target, effect, cautions, promise)


def require_as_promised(ws: Workspace, run: Run, act: Act, promise: str | None) -> None:
    """Holds an act that moves data to its confirmation. One that only stops a run is never held."""
    moves_data = act in (Act.APPROVE, Act.RELEASE, Act.RERUN, Act.WITHDRAW)
    if promise and moves_data and (now := _offer(ws.unlimited, run, act)).promise != promise:
        raise OfferChanged(run, now)


def may(ws: Workspace, run: Run, act: Act, member: str | None) -> bool:
    try:
        require_allowed(ws, run, act, member)
    except Refused:
        return False
    return True


def require_allowed(
    ws: Workspace, run: Run, act: Act, member: str | None, settled: Hold | None = None
) -> None:
    """Refuses an act that is not allowed. `settled` is the stop shown, if that has closed since."""
    try:
        if settled:
            raise Refused(_too_late(ws, run, settled))
        _GUARDS[act](ws, run, member)
    except Repeated:
        raise
    except Refused as refusal:
        if (
            member
            and did_lately(ws, run.id, act, member)
            and (not settled or settled.status != "superseded")
        ):
            raise Repeated(refusal.message, run.id) from None
        raise


def _too_late(ws: Workspace, run: Run, hold: Hold) -> str:
    if hold.settled_by:
        return f"Run {run.id} was already {hold.status} by {hold.settled_by}."
    return _standing(ws, run)


def _standing(ws: Workspace, run: Run) -> str:
    if run.hold:
        return f"Run {run.id} is {run.status} at {run.place(run.hold.position)}."
    newer = latest_of_batch(ws, run.pipeline, run.batch)
    if run.status is RunStatus.SUPERSEDED and newer != run.id:
        return f"Run {run.id} is superseded by the newer run {newer}."
    if run.status is RunStatus.SUPERSEDED:
        return f"Run {run.id} is superseded. {run.message}"
    has = run.status in (RunStatus.SUCCEEDED, RunStatus.FAILED, RunStatus.EXPIRED)
    return f"Run {run.id} {'has' if has else 'is'} {run.status}."


def _request(ws: Workspace, run: Run, member: str | None) -> SignOff:
    if run.hold is None:
        asked = [hold for hold in run.holds if hold.kind == "approval"]
        raise Refused(_too_late(ws, run, asked[-1]) if asked else _standing(ws, run))
    if run.hold.kind != "approval":
        raise Refused(f"{_standing(ws, run)} It needs a fix or a release, not an approval.")
    if run.hold.expires_at and run.hold.expires_at <= ws.now():
        raise Refused(f"The request of run {run.id} has expired.")
    state = sign_off(ws, run, run.hold.position)
    if not state.approvers:
        raise Refused(
            f"None of the approvers of run {run.id} is one today. Cancel it, or rerun it."
        )
    if member and member not in state.deciders:
        raise Refused(f"Sorry, only {listing(state.deciders, 'or')} can decide this.")
    return state


def _may_approve(ws: Workspace, run: Run, member: str | None) -> None:
    state = _request(ws, run, member)
    if state.obstacle or not (member or state.can_approve):
        raise Refused(state.impasse or "")
    if member in state.barred:
        raise Refused(f"You started or released run {run.id}, so somebody else must approve it.")
    if cover := next((c for c, away in state.given_for.items() if away == member), None):
        if member not in state.can_approve:
            raise Refused(f"{cover} has approved run {run.id} for you. It needs another person.")
    elif member and member not in (*state.can_approve, *state.approvals):
        away = listing(away for name, away in state.covers if name == member)
        raise Refused(f"You cover for {away}, who has no approval of run {run.id} left to give.")
    elif member and member not in state.can_approve:
        raise Refused(f"You have approved run {run.id} already. It needs another person.")


def _may_release(ws: Workspace, run: Run, member: str | None) -> None:
    if run.hold is None or run.hold.kind == "approval":
        raise Refused(f"{_standing(ws, run)} Only a paused run can be released.")
    if not run.hold.releasable:
        raise Refused(
            f"The data of run {run.id} could not be loaded, so it cannot be released. "
            "Have it delivered again, or mend `read` or `columns` and rerun."
        )
    if (allowed := releasers(ws, run)) == ():
        raise Refused(
            f"None of those who could release run {run.id} may do so today. Cancel it, or rerun it."
        )
    if member and allowed and member not in allowed and not cover_of(ws, run, allowed, member):
        raise Refused(f"Sorry, only {listing(allowed, 'or')} can release this.")


def _may_rerun(ws: Workspace, run: Run, member: str | None) -> None:
    if run.status is RunStatus.RUNNING:
        raise Refused(f"Run {run.id} is still running.")
    require_latest(ws, run, member)
    todays_pipeline(ws, run)


def _may_cancel(ws: Workspace, run: Run, member: str | None) -> None:
    if run.status not in UNFINISHED:
        raise Refused(f"{_standing(ws, run)} There is nothing to cancel.")
    if run.being_published:
        raise Refused(f"Run {run.id} is publishing at this moment. It is too late to stop that.")


def _may_dismiss(ws: Workspace, run: Run, member: str | None) -> None:
    own = open_in(ws, run) or any(
        problem.dismissible
        for problem in problems.open_problems(ws, pipeline=run.pipeline, run=run.id)
    )
    if not (
        own or any(case.run == run.id for case in problems.cases_of(ws, run.pipeline, run.period))
    ):
        raise Refused(f"There is nothing to dismiss for run {run.id}.")


def _may_withdraw(ws: Workspace, run: Run, member: str | None) -> None:
    if run.status in UNFINISHED:
        raise Refused(f"Run {run.id} has not ended. Cancel it first.")
    published = run.status is RunStatus.SUCCEEDED or standing_entries(ws, run)
    if run.status is RunStatus.WITHDRAWN or not published:
        raise Refused(f"{_standing(ws, run)} There is nothing to withdraw.")
    for other in withdrawn_together(ws, run):
        if other.status in UNFINISHED:
            raise Refused(f"Run {other.id} carries on with the same data. Cancel it first.")
    allowed = dict.fromkeys(ws.settings().admins)
    for step in run.steps:
        if step.hold and step.hold.kind == "approval":
            state = sign_off(ws, run, step.position)
            allowed |= dict.fromkeys(state.deciders if state.named else state.approvals)
    if not allowed:
        raise Refused(
            f"Only an admin, or an approver of run {run.id}, can withdraw it. There is none."
        )
    if member and member not in allowed:
        raise Refused(f"Sorry, only {listing(allowed, 'or')} can withdraw run {run.id}.")


_GUARDS: dict[Act, Callable[[Workspace, Run, str | None], object]] = {
    Act.APPROVE: _may_approve,
    Act.REJECT: _request,
    Act.RELEASE: _may_release,
    Act.RERUN: _may_rerun,
    Act.DISMISS: _may_dismiss,
    Act.WITHDRAW: _may_withdraw,
    Act.CANCEL: _may_cancel,
}
_EFFECTS: dict[Act, Callable[[Workspace, Run], str]] = {
    Act.APPROVE: effects.of_approving,
    Act.REJECT: effects.of_ending,
    Act.RELEASE: effects.of_releasing,
    Act.RERUN: effects.of_rerunning,
    Act.DISMISS: effects.of_dismissing,
    Act.WITHDRAW: effects.of_withdrawing,
    Act.CANCEL: effects.of_ending,
}

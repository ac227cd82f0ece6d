"""The one view of a notice, as it reads now. Slack, mail and the pages each draw this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gatepost.bot.views.runs import subject, view_run
from gatepost.bot.views.statuses import label, when
from gatepost.engine.english import count, listing
from gatepost.engine.history.records import Hold, Labelled, RunStatus
from gatepost.engine.notices.notice import Notice
from gatepost.engine.runs.acts import Act, Offer
from gatepost.engine.runs.sign_off import asked_of
from gatepost.engine.runs.transitions import with_what_went_out
from gatepost.engine.workspace import Workspace

ABOUT_A_FAILURE = ("failed_check", "control", "failed_run", "unpublished")


@dataclass(frozen=True)
class NoticeView:
    notice: Notice
    status: str
    """A status or a tone, for its sign and its colour."""
    headline: str
    outcome: tuple[str, ...]
    """What has come of it, and whether the run stopped."""
    facts: tuple[Labelled, ...]
    offers: tuple[Offer, ...]
    dismissible: bool
    snoozable: bool
    acknowledgeable: bool
    asked: tuple[str, ...]
    """The named approvers, and their covers, whose decision the run waits for."""
    member: str | None
    """Whom it is drawn for. None for a channel."""

    @property
    def subject(self) -> str | None:
        return subject(self.notice.run) if self.notice.run else self.notice.pipeline


def view_notice(ws: Workspace, notice: Notice, member: str | None = None) -> NoticeView:
    problem, hold = notice.problem, notice.hold
    live = notice.open and notice.kind in ("request", "reminder", *ABOUT_A_FAILURE)
    run = view_run(ws, notice.run, member) if notice.run and live else None
    offers = offers_beside(run.offers, hold) if run and notice.kind != "reminder" else []
    return NoticeView(
        notice,
        *_title(notice),
        outcome=tuple(_outcome(notice)),
        member=member,
        facts=run.facts if run and hold else (),
        offers=tuple(offers),
        acknowledgeable=_may_escalate(ws, notice),
        asked=asked_of(ws, run.run) if run and hold and hold.open else (),
        dismissible=bool(problem and problem.dismissible and notice.kind == problem.kind),
        snoozable=bool(
            problem and problem.repeating and notice.run and notice.kind == problem.kind
        ),
    )


def _may_escalate(ws: Workspace, notice: Notice) -> bool:
    if not notice.open or notice.owners or notice.kind == "escalation":
        return notice.open and not notice.owners
    listed = notice.problem and notice.problem.listed and notice.problem.notice == notice.id
    late = notice.kind == "feed" and notice.parent is None and notice.tone != "good"
    asks = notice.hold and notice.kind != "reminder"
    name = notice.pipeline
    return bool(name and (listed or late or asks) and ws.project(name).escalation(name))


def offers_beside(offers: Sequence[Offer], stop: Hold | None) -> list[Offer]:
    """Returns the offers that belong with one notice or attention item.

    An approval is offered only beside its evidence, and a release only beside its failure. Dismiss
    is left out, since there it applies to the whole item and not to one run.
    """
    here = stop is not None and stop.open
    return [o for o in offers if (here or not o.act.decides_a_stop) and o.act is not Act.DISMISS]


def _title(notice: Notice) -> tuple[str, str]:
    headline, hold = notice.headline, notice.hold
    if (
        hold
        and notice.run
        and notice.run.status is RunStatus.WITHDRAWN
        and notice.kind == "request"
    ):
        return notice.run.status, label(notice.run.status)
    if hold and notice.kind == "request":
        return ("waiting", headline) if hold.open else (hold.status, label(hold.status))
    if hold and notice.kind == "reminder" and not hold.open:
        return hold.status, f"No longer waiting: {hold.status}"
    if notice.resolution and notice.tone != "good" and not (hold and hold.open):
        return "closed", f"Closed: {headline}"
    if hold and hold.status == "released":
        return hold.status, f"Released: {headline}"
    return notice.tone, headline


def _outcome(notice: Notice) -> Iterator[str]:
    hold, problem = notice.hold, notice.problem
    if notice.resolution and notice.kind != "recovery":
        yield notice.resolution
    if hold and hold.settled_at and hold.settled_by:
        decided = (
            f"{label(hold.status)} by {hold.settled_by} on {when(hold.settled_at, notice.zone)}"
        )
        yield f"{decided}: {hold.reason}" if hold.reason else f"{decided}."
    if notice.owners:
        yield f"Acknowledged by {listing(notice.owners)}."
    if consequence := _consequence(notice):
        yield consequence
    if problem and problem.notice == notice.id and problem.repeats:
        yield f"It has happened {count(problem.repeats, 'more time')} since."
    if problem and problem.notice == notice.id and problem.affected:
        yield problem.affected
    if problem and problem.snoozed_until:
        yield (
            f"Repeats are snoozed until {when(problem.snoozed_until, notice.zone)}. "
            "The check still applies."
        )


def _consequence(notice: Notice) -> str | None:
    run, hold = notice.run, notice.hold
    if run is None:
        return None
    if hold is None:
        if notice.kind == "failed_run":
            return "The run stopped."
        return (
            "The run did not stop here."
            if notice.kind in ("alert", "failed_check", "control")
            else None
        )
    if hold.open and hold.kind == "approval":
        return "The run is stopped until it is approved."
    if hold.open:
        until = (
            "released or cancelled"
            if hold.kind == "order"
            else "fixed or released"
            if hold.releasable
            else "fixed"
        )
        return f"The run is stopped until it is {until}."
    if hold.status in ("rejected", "cancelled"):
        return with_what_went_out("The run ended here.", run)
    return "The run is going on." if run.status is RunStatus.RUNNING else run.message

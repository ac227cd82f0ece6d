"""The one view of a run: its status, how its sign-off stands, and what the viewer may do."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from gatepost.bot.views.statuses import label, when
from gatepost.engine.english import listing
from gatepost.engine.errors import Refused
from gatepost.engine.history.records import Hold, Labelled, Run
from gatepost.engine.runs.acts import Act, Offer, offers, require_allowed
from gatepost.engine.runs.effects import forecasts
from gatepost.engine.runs.sign_off import releasers, sign_off
from gatepost.engine.workspace import Workspace

SNOOZE_HOURS = {1: "1 hour", 4: "4 hours", 24: "1 day", 168: "1 week"}
_HEADLINES = {
    "waiting": "Approval needed",
    "failed": "The run failed",
    "expired": "The request expired",
}
_PAUSED_BY = {
    "check": "A check stopped this run",
    "control": "A control stopped this run",
    "order": "This data may be out of order",
}


@dataclass(frozen=True)
class RunView:
    run: Run
    status: str
    headline: str
    facts: tuple[Labelled, ...]
    """For an open request: where the data goes, the tally, who can approve, and until when.

    For a pause: who can release it, if they are named.
    """
    offers: tuple[Offer, ...]
    why_not_approve: str | None

    @property
    def fell_short(self) -> bool:
        """Whether it ended before its last step, so that its batch may need another run."""
        return self.status in ("failed", "superseded", "rejected", "expired", "cancelled")


def act_label(act: Act) -> str:
    return "Cancel run" if act is Act.CANCEL else act.capitalize()


def subject(run: Run) -> str:
    return f"{run.pipeline} for {run.batch}" if run.batch else run.pipeline


def view_run(ws: Workspace, run: Run, member: str | None) -> RunView:
    """Works out a run's view.

    With no member, as for a channel, it offers what some member may do.
    """
    hold = run.hold
    overdue = hold and hold.expires_at and hold.expires_at <= ws.now()
    status = "expired" if overdue else run.status.value
    headline = _PAUSED_BY.get(hold.kind if hold else "") or _HEADLINES.get(status, label(status))
    if status == "succeeded" and run.flagged:
        headline += ", with a flag"
    facts: tuple[Labelled, ...] = ()
    why_not = None
    if hold and hold.kind == "approval" and not overdue:
        facts = (*_destinations(ws, run), *_sign_off(ws, run, hold))
        try:
            require_allowed(ws, run, Act.APPROVE, member)
        except Refused as refusal:
            why_not = refusal.message
    elif hold and hold.kind != "approval" and hold.releasable:
        with suppress(Refused):
            if allowed := releasers(ws, run):
                facts = (Labelled("Can release", listing(allowed, "or")),)
    # Beside a stop, Dismiss would seem to be about the stop, and not about quarantined rows.
    found = () if overdue else offers(ws, run, member)
    offered = tuple(offer for offer in found if not (hold and offer.act is Act.DISMISS))
    return RunView(run, status, headline, facts, offered, why_not)


def _destinations(ws: Workspace, run: Run) -> Iterator[Labelled]:
    coming = forecasts(ws, run)
    if places := dict.fromkeys(f.place for f in coming if f.outcome == "written"):
        yield Labelled("Goes to", listing(places))
    for forecast in coming:
        if forecast.why:
            yield Labelled(
                "Not written" if forecast.outcome == "left" else "Will pause", forecast.why
            )


def _sign_off(ws: Workspace, run: Run, hold: Hold) -> Iterator[Labelled]:
    state = sign_off(ws, run, hold.position)
    if state.cautions:
        yield Labelled("Take care", " ".join(state.cautions))
    if state.quorum > 1:
        so_far = f" ({listing(state.signatures)})" if state.approvals else ""
        yield Labelled("Approvals", state.tally + so_far)
    if state.impasse:
        yield Labelled("Cannot be approved", state.impasse)
    elif state.named:
        yield Labelled("Can approve", listing(state.can_approve, "or"))
    elif state.barred:
        yield Labelled("Can approve", f"any member but {listing(state.barred)}")
    if hold.expires_at:
        yield Labelled("Expires", when(hold.expires_at, ZoneInfo(run.plan.zone)))

"""What the clock does to requests: reminders and expiry."""

from typing import Literal

from gatepost.engine.controls.calendar import span
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import GATEPOST
from gatepost.engine.history.queries import open_holds
from gatepost.engine.history.records import Run, RunStatus, get_run
from gatepost.engine.history.updates import update_hold
from gatepost.engine.notices.post import Content, notice_of, notices_of, recall, reply
from gatepost.engine.runs import unpublished
from gatepost.engine.runs.review.lapses import end_lapsed
from gatepost.engine.runs.transitions import end_run
from gatepost.engine.workspace import CLOCK_DRIFT, Workspace


def _waiting_past(ws: Workspace, deadline: Literal["expires_at", "remind_at"]) -> list[Run]:
    return [get_run(ws, hold.run) for hold in open_holds(ws, past=deadline)]


def expire_due(ws: Workspace) -> None:
    end_lapsed(ws)
    if not _waiting_past(ws, "expires_at"):
        return
    with ws.store.transaction():
        for run in _waiting_past(ws, "expires_at"):
            message = (
                "Nobody approved it in time, so the request expired and nothing more was done."
            )
            end_run(ws, run, RunStatus.EXPIRED, message)
            audit.record(ws, GATEPOST, "expire", run)
            assert run.hold
            unpublished.report(ws, run, "The request expired", message, notice_of(ws, run.hold.id))


def remind_due(ws: Workspace) -> None:
    if not _waiting_past(ws, "remind_at"):
        return
    with ws.store.transaction():
        for run in _waiting_past(ws, "remind_at"):
            hold = run.hold
            assert hold
            checkpoint = run.definition(hold.position).checkpoint
            assert checkpoint and checkpoint.remind_every
            waited, every = ws.now() - hold.first_asked_at, checkpoint.remind_every
            following = hold.first_asked_at + (waited // every + 1) * every
            update_hold(ws, hold.id, remind_at=following)
            content = Content(f"Still waiting for approval after {span(waited)}", tone="warning")
            # After an outage, only the latest reminder is worth sending.
            recall(ws, notices_of(ws, run.id, hold.position, "reminder"))
            about = {"run": run.id, "position": hold.position, "hold": hold.id}
            reply(ws, notice_of(ws, hold.id) or 0, "reminder", content, **about)


def rewind_timers(ws: Workspace) -> None:
    """Moves back the reminders and expiries that a clock set while it was ahead."""
    now = ws.now()
    for hold in open_holds(ws):
        if not (hold.remind_at or hold.expires_at):
            continue
        checkpoint = get_run(ws, hold.run).definition(hold.position).checkpoint
        assert checkpoint
        for name, length in (
            ("remind_at", checkpoint.remind_every),
            ("expires_at", checkpoint.expires_after),
        ):
            if length and (due := getattr(hold, name)) and due > now + length + CLOCK_DRIFT:
                update_hold(
                    ws,
                    hold.id,
                    first_asked_at=min(hold.first_asked_at, now),
                    **{name: now + length},
                )

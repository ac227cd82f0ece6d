"""The `checkpoint` step: an alert, or a request that stops the run."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from gatepost.engine.config.fields import is_channel
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import GATEPOST
from gatepost.engine.history.queries import earlier_request
from gatepost.engine.history.records import Run, RunStatus, get_run
from gatepost.engine.history.updates import hold_files, open_hold
from gatepost.engine.notices.post import Audience, Content, current_settings, post_about
from gatepost.engine.project.steps import Checkpoint
from gatepost.engine.runs.outcomes import got_past
from gatepost.engine.runs.review.evidence import gather_evidence
from gatepost.engine.runs.sign_off import review_request, sign_off
from gatepost.engine.runs.transitions import require_running, set_status, set_step
from gatepost.engine.workspace import Workspace


def reach(ws: Workspace, run: Run, position: int) -> None:
    checkpoint, table = run.definition(position).checkpoint, run.tables_before(position)["input"]
    assert checkpoint
    audience = _audience(ws, run, position, checkpoint)
    evidence = gather_evidence(ws, run, position) if checkpoint.type == "approval" else None
    with ws.store.transaction():
        require_running(ws, run)
        got_past(ws, run, position)
        if evidence is None:
            set_step(ws, run, position, status="sent", settled=True, data=table)
            content = Content(f"Reached {run.steps[position - 1].name}")
            post_about(ws, run, position, "alert", content, audience)
            return
        times = _times(ws, run, position, checkpoint)
        hold = open_hold(ws, run, position, "approval", evidence=asdict(evidence), **times)
        hold_files(ws, run.id, *evidence.files)
        set_step(ws, run, position, status="pending", data=table, hold=hold)
        set_status(ws, run, RunStatus.WAITING, f"Waiting for approval at {run.place(position)}.")
        audit.record(ws, GATEPOST, "request", run, detail=run.place(position))
        content = Content("Approval needed", tone="warning")
        post_about(ws, run, position, "request", content, audience, hold=hold)
        review_request(ws, get_run(ws, run.id))


def _audience(ws: Workspace, run: Run, position: int, checkpoint: Checkpoint) -> Audience:
    """Returns who is told. A request reaches its named approvers, or else enough for its quorum."""
    settings = current_settings(ws)
    told = checkpoint.recipients(settings.channel if settings else None)
    told = tuple(settings.expanded(told)) if settings else told
    by_access = checkpoint.notify is None and not told and run.access is not None
    told = run.access or () if by_access else told
    if settings and not (told or by_access or checkpoint.webhook) and checkpoint.notify is None:
        told = tuple(settings.responsible)
    stand_ins: Sequence[str] = ()
    if checkpoint.type == "approval":
        state = sign_off(ws, run, position)
        stand_ins = able = state.can_approve
        if settings and not state.named:
            admins = [
                name for name in able if name in settings.admins and settings.members[name].mailbox
            ]
            stand_ins = admins if len(admins) >= state.quorum else able
        too_few = not any(map(is_channel, told)) and len({*told} & {*able}) < state.quorum
        if told and (state.named or too_few):
            told = tuple(dict.fromkeys([*told, *stand_ins]))
    always, hooked = checkpoint.email == "always", checkpoint.webhook is not None
    by_default = by_access or (checkpoint.notify is None and any(map(is_channel, told)))
    return Audience(told, always, stand_ins, webhook=hooked, by_default=by_default)


def _times(
    ws: Workspace, run: Run, position: int, checkpoint: Checkpoint
) -> dict[str, datetime | None]:
    """Returns a request's deadlines. Reminders count from the first one that went unanswered."""
    now = first = ws.now()
    remind_at = None
    before = earlier_request(ws, run, run.step_name(position))
    if before and (before.kind, before.status) == ("approval", "superseded"):
        first, remind_at = before.first_asked_at, before.remind_at
    every, lifetime = checkpoint.remind_every, checkpoint.expires_after
    return {
        "first_asked_at": first,
        "remind_at": (remind_at or now + every) if every else None,
        "expires_at": now + lifetime if lifetime else None,
    }

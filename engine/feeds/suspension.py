"""Suspends and resumes a pipeline: a planned outage, with no runs and no lateness."""

from dataclasses import asdict
from datetime import datetime

from gatepost.engine.controls.named_times import coming_time, wall_clock
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.state import FURTHEST_AHEAD, FeedState
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import Actor, require_member, require_reason, seen_by
from gatepost.engine.history.renames import is_gone, note_places
from gatepost.engine.history.suspensions import Suspension, suspended_now, suspensions_of
from gatepost.engine.notices.post import Content, audience_of, post
from gatepost.engine.project.loader import LoadedProject, PipelineFile
from gatepost.engine.workspace import Workspace

OF_SUSPENDING = (
    "No run starts, nothing is escalated, and no deadline in that time counts. Files that arrive "
    "are run afterwards, and runs that have begun can still be decided."
)
OF_RESUMING = "Runs start again, and deadlines from now on count. A planned suspension is dropped."


def suspend(
    ws: Workspace,
    pipeline: str,
    until: str,
    actor: Actor,
    reason: str | None,
    since: str | None = None,
) -> str:
    """Plans an outage in place of any other, and returns what was done, in words."""
    member, now = require_member(ws.settings(), actor), ws.now()
    file = seen_by(ws, actor).project().pipeline(pipeline)
    # It never reaches back, or it could hide a deadline that has been missed.
    start = max(coming_time(since, now, file.zone), now) if since else now
    end = coming_time(until, now, file.zone)
    if end <= start:
        raise Refused(f"It would end at {wall_clock(end, file.zone)}, before it begins.")
    if end > now + FURTHEST_AHEAD:
        raise Refused(f"{until} is more than {FURTHEST_AHEAD.days} days ahead. Check the year.")
    suspension = Suspension(start, end, member, require_reason(reason, "suspend it"))
    said = f"{file.name} {suspension.describe(now, file.zone)}"
    with ws.store.transaction():
        _end_by(ws, file.name, start)
        ws.store.insert("suspensions", pipeline=file.name, **asdict(suspension))
        note_places(ws, file)
        times = " until ".join(at.isoformat(timespec="minutes") for at in (start, end))
        audit.record(ws, actor, "suspend", file.name, reason=reason, detail=f"from {times}")
        _announce(ws, file, Content(f"{member} suspended it", [said, OF_SUSPENDING], "warning"))
    return said


def resume(ws: Workspace, pipeline: str, actor: Actor, reason: str | None = None) -> str:
    """Ends the suspension that is in force, and drops one that is planned."""
    member = require_member(ws.settings(), actor)
    if member in ws.settings().admins and is_gone(ws, pipeline) and suspensions_of(ws, pipeline):
        # Its `access` went with its file, so nobody else can be shown to have any.
        file, name = None, pipeline
    else:
        file = seen_by(ws, actor).project().pipeline(pipeline)
        name = file.name
    with ws.store.transaction():
        if not any(one.until > ws.now() for one in suspensions_of(ws, name)):
            raise Refused(f"{name} is not suspended.")
        _end_by(ws, name, ws.now())
        audit.record(ws, actor, "resume", name, reason=reason)
        ws.store.update("suspensions", {"pipeline": name}, end_announced=True)
        if file:
            _announce(ws, file, Content(f"{member} resumed it", [OF_RESUMING]))
    return f"Resumed {name}."


def announce_ends(ws: Workspace, project: LoadedProject) -> None:
    """Tells people of each suspension that has run out, unless another has taken over."""
    ended, now = "where until <= ? and not end_announced", ws.now()
    if not ws.store.value(f"select 1 from suspensions {ended}", [now]):
        return
    with ws.store.transaction():
        sql = f"update suspensions set end_announced = 1 {ended} returning pipeline"
        for name in sorted({*ws.store.values(sql, [now])} - suspended_now(ws)):
            if file := project.pipelines.get(name):
                line = "Runs start again, and deadlines from now on count."
                _announce(ws, file, Content("Its suspension has ended", [line]))


def _announce(ws: Workspace, file: PipelineFile, content: Content) -> None:
    """Tells those who would hear of a late delivery, or else the project's channel."""
    arrival = FeedState(ws, file, {}).arrival
    audience = audience_of(ws, arrival if arrival and arrival.notify else None)
    post(ws, "announcement", content, audience, pipeline=file.name)


def _end_by(ws: Workspace, pipeline: str, end: datetime) -> None:
    key = {"pipeline": pipeline, "now": ws.now(), "end": end}
    for sql in (
        "delete from suspensions where pipeline = :pipeline and since > :now",
        "update suspensions set until = :end where pipeline = :pipeline and until > :end",
        "update watches set wake_at = :now where pipeline = :pipeline",
    ):
        ws.store.execute(sql, key)

"""Records that a member is away, so that their cover is told and may decide in their place."""

from collections.abc import Iterator
from datetime import timedelta
from zoneinfo import ZoneInfo

from gatepost.engine.controls.named_times import coming_time, wall_clock
from gatepost.engine.english import suggestion
from gatepost.engine.errors import Refused
from gatepost.engine.history import audit
from gatepost.engine.history.absences import Absence, absences
from gatepost.engine.history.permissions import Actor, require_admin, require_member, seen_by
from gatepost.engine.history.queries import open_holds, unfinished_runs
from gatepost.engine.history.records import get_run, is_in_sight
from gatepost.engine.notices.post import Audience, Content, notice_of, post, refresh_stops, tell_too
from gatepost.engine.runs.sign_off import asked_of, review_requests, sign_off
from gatepost.engine.workspace import Workspace

LONGEST_ABSENCE = timedelta(days=366)
OF_BEING_AWAY = (
    "The cover gets their notices, and may approve, reject, release and withdraw where they are a "
    "named approver. The audit trail names both, and one person still counts once."
)


def describe_absence(absence: Absence, zone: ZoneInfo) -> str:
    until = wall_clock(absence.until, zone)
    return f"{absence.member} is away until {until}, and {absence.cover} covers."


def away(
    ws: Workspace, member: str, until: str, cover: str, actor: Actor, reason: str | None = None
) -> str:
    """Records an absence and says what was done. A day in `until` is their last day away."""
    settings, ws, now = ws.settings(), ws.unlimited, ws.now()
    _require_self_or_admin(ws, member, actor)
    _require_known(ws, cover)
    zone = ZoneInfo(settings.timezone)
    absence = Absence(member, cover, coming_time(until, now, zone, through_day=True))
    if cover == member:
        raise Refused(f"{member} cannot be their own cover. Name another member.")
    if not now < absence.until <= now + LONGEST_ABSENCE:
        raise Refused(f"{until} is not within the coming year. Check the date.")
    message = describe_absence(absence, zone)
    with ws.store.transaction():
        current = absences(ws)
        if own := next((one for one in current if one.member == cover), None):
            raise Refused(f"{describe_absence(own, zone)} Name somebody who is here.")
        uncovered = [one.member for one in current if one.cover == member]
        if absence not in current:
            ws.store.put("absences", member=member, cover=cover, until=absence.until)
            audit.record(ws, actor, "away", None, reason=reason, detail=message)
            content = Content(f"{cover} covers for {member}", [message, OF_BEING_AWAY])
            told = [name for name in (member, cover) if name != actor.member]
            post(ws, "announcement", content, Audience(told))
            _review_stops(ws, cover)
            for name in uncovered:
                content = Content(f"{name} needs another cover", [message], "warning")
                told = list(dict.fromkeys([name, *settings.responsible]))
                post(ws, "announcement", content, Audience(told))
    needs = [f"{name} needs another cover." for name in uncovered]
    return " ".join([message, *needs, *_stranded(seen_by(ws, actor), member)])


def _stranded(ws: Workspace, member: str) -> Iterator[str]:
    """Says which stopped runs wait for this member, and cannot be decided by those who are here."""
    absent = {one.member for one in absences(ws)}
    for found in unfinished_runs(ws.unlimited):
        if is_in_sight(ws, found.pipeline, found.id) and (run := get_run(ws, found.id)).hold:
            asked = asked_of(ws, run)
            if run.hold.kind == "approval":
                state = sign_off(ws, run, run.hold.position)
                stuck = member in state.can_approve and bool(state.stranded)
            else:
                stuck = member in asked and absent.issuperset(asked)
            if stuck:
                yield f"Run {run.id} still waits for {member}: the cover cannot stand in there."


def back(ws: Workspace, member: str, actor: Actor, reason: str | None = None) -> str:
    """Ends an absence early. What the cover has decided stands."""
    ws = ws.unlimited
    _require_self_or_admin(ws, member, actor)
    with ws.store.transaction():
        if member not in [one.member for one in absences(ws)]:
            raise Refused(f"{member} is not away.")
        ws.store.execute("delete from absences where member = ?", [member])
        audit.record(ws, actor, "back", None, reason=reason, detail=member)
        _review_stops(ws, None)
    return f"{member} is back."


def _require_known(ws: Workspace, name: str) -> None:
    if name not in (members := ws.settings().members):
        raise Refused(f'"{name}" is not a member. {suggestion(name, members)}')


def _require_self_or_admin(ws: Workspace, member: str, actor: Actor) -> None:
    if require_member(ws.settings(), actor) != member:
        require_admin(ws.settings(), actor, "say that somebody else is away or back")
    _require_known(ws, member)


def _review_stops(ws: Workspace, cover: str | None) -> None:
    """Has what is waiting say who can decide it now, and sends it to a new cover."""
    review_requests(ws, ws.project())
    for hold in open_holds(ws):
        refresh_stops(ws, [hold.id])
        notice = notice_of(ws, hold.id)
        if notice and cover and cover in asked_of(ws, get_run(ws, hold.run)):
            tell_too(ws, notice, cover)

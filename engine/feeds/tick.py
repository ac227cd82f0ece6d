"""One tick: scan the folders that are due, judge what has fallen due, and say what changed."""

import json
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from gatepost.engine.controls.arrival import Arrival, ArrivalState
from gatepost.engine.controls.milestone import Milestone
from gatepost.engine.controls.timetable import Period
from gatepost.engine.feeds.backlog import Backlog, backlog, has_next
from gatepost.engine.feeds.control_history import record_version
from gatepost.engine.feeds.deadlines import Track, tracks
from gatepost.engine.feeds.messages import FOLDER, OVER, UNREADABLE, describe, troubles
from gatepost.engine.feeds.rereads import due_rereads
from gatepost.engine.feeds.scan import rewind, scan_folders
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.feeds.suspension import announce_ends
from gatepost.engine.feeds.undone import forget_undone, note_undone
from gatepost.engine.history.suspensions import suspended_now
from gatepost.engine.notices import alarms
from gatepost.engine.notices.alarms import AT_ONCE, Alarm, called_off
from gatepost.engine.notices.problems import cause_key
from gatepost.engine.project.loader import LoadedProject
from gatepost.engine.store.database import Row, stamp
from gatepost.engine.workspace import Workspace

MILESTONE_POLL = timedelta(seconds=30)


def tick(ws: Workspace, project: LoadedProject, *, force: bool = False) -> list[str]:
    """Scans and judges what is due, and returns the feeds with a batch to start or reread.

    With `force`, it looks at every folder, and waits for the slow ones.
    """
    rows = {row["pipeline"]: row for row in ws.store.rows("select * from watches")}
    everything = (
        FeedState(ws, file, rows.get(name, {})) for name, file in project.pipelines.items()
    )
    watched = {w.name: w for w in everything if w.feed or w.enabled(Milestone)}
    now = ws.now()
    announce_ends(ws, project)
    due = [w for w in watched.values() if force or _is_due(w, now)]
    slow = scan_folders(ws, [w for w in due if w.feed], polling=not force, leave_slow=not force)
    judge(ws, due, slow={w.name for w in slow})
    # A pipeline whose file is broken is not gone.
    gone = [
        name
        for name in rows.keys() - watched.keys()
        if rows[name]["judged_definition"] and f"{name}.yml" not in project.mistakes
    ]
    for name in gone:
        _forget(ws, name)
    resting = suspended_now(ws)
    return [name for name, w in watched.items() if name not in resting and _has_batch(w)]


def judge(ws: Workspace, pipelines: Sequence[FeedState], slow: Container[str] = ()) -> None:
    """Tells people what has changed. The `slow` ones stay due until their scan is collected."""
    if pipelines:
        with ws.store.transaction():
            news = [alarm for w in pipelines for alarm in _judge(w, w.name in slow)]
            alarms.announce(ws, news)


def _has_batch(feed_state: FeedState) -> bool:
    return bool(
        feed_state.feed
        and feed_state.runs_by_itself
        and not feed_state.error
        and (has_next(feed_state) or due_rereads(feed_state))
    )


def _is_due(feed_state: FeedState, now: datetime) -> bool:
    if not feed_state.is_judged:
        return True
    # A clock that was set back must not put the next scan off.
    return not feed_state.row["judged_at"] <= stamp(now) < feed_state.row["wake_at"]


def _forget(ws: Workspace, pipeline: str) -> None:
    with ws.store.transaction():
        ws.store.update("watches", {"pipeline": pipeline}, judged_definition=None, judged_until={})
        rows = alarms.going_on(ws, pipeline)
        alarms.announce(ws, [called_off(row, "This is no longer watched") for row in rows])


def _judge(feed_state: FeedState, slow: bool) -> list[Alarm]:
    ws, now = feed_state.ws, feed_state.ws.now()
    feed_state.begin(now)
    if feed_state.is_ahead_of_clock:
        rewind(feed_state)
    if not feed_state.is_judged:
        forget_undone(feed_state)
        record_version(feed_state)
        alarms.recheck(ws, feed_state.name)
    to_check = alarms.to_check(ws, feed_state.name)
    poll = timedelta(seconds=feed_state.feed.poll_seconds) if feed_state.feed else MILESTONE_POLL
    wake: list[datetime | str | None] = [now if slow else now + poll]
    if suspension := feed_state.suspension:
        # What fell due before it began is judged afterwards, from where the judging stopped.
        wake_at = min(now if slow else now + poll, suspension.until)
        feed_state.remember(
            judged_definition=feed_state.definition_digest, judged_at=now, wake_at=wake_at
        )
        return []
    before, judged_until = json.loads(feed_state.row["judged_until"]), {}
    new_from = stamp(now) if feed_state.row["judged_at"] else feed_state.row["first_look"]
    found: list[Alarm] = []
    for track in tracks(feed_state):
        topic = track.topic
        known = [row for row in to_check if row["topic"] == topic]
        to_check = [row for row in to_check if row["topic"] != topic]
        start = before.get(topic, new_from)
        judged_until[topic] = start
        # What has not arrived is known only as of the last listing.
        listed_at = None if feed_state.error or slow else feed_state.listed_at
        if at := listed_at if isinstance(track.control, Arrival) else now:
            found += _deadline_alarms(track, topic, known, datetime.fromisoformat(start), at)
            judged_until[topic] = max(start, stamp(at))
            note_undone(track, at)
            wake.append(next((period.due for period in track.after(at)), None))
    if feed_state.feed:
        waiting = backlog(feed_state)
        current = list(_trouble_alarms(feed_state, waiting, to_check))
        standing = {(alarm.topic, alarm.subject) for alarm in current}
        to_check = [row for row in to_check if (row["topic"], row["subject"]) not in standing]
        found += current
        wake.append(None if feed_state.error else waiting.settles_at)
    found += [called_off(row, _ending(row)) for row in to_check]
    if not feed_state.error:
        wake.append(alarms.next_check(ws, feed_state.name))
    wake += [alarm.check_at for alarm in found]
    feed_state.remember(
        judged_definition=feed_state.definition_digest,
        judged_until=judged_until,
        judged_at=now,
        wake_at=min(time for time in wake if isinstance(time, datetime)),
    )
    return found


def _ending(row: Row) -> str:
    return OVER.get(row["topic"], "Its control was switched off or removed").format(row["subject"])


def _trouble_alarms(feed_state: FeedState, waiting: Backlog, known: list[Row]) -> Iterator[Alarm]:
    said = {(row["topic"], row["subject"]): row["state"] or "" for row in known}
    for found in troubles(feed_state, waiting):
        content, control = found.content, found.control
        state: str = content.tone
        if found.topic in (FOLDER, UNREADABLE):
            # Each cause is news once, even if they alternate.
            causes = said.get((found.topic, found.batch), "").split()
            state = " ".join(sorted({*causes, cause_key(content.lines[0])}))
        yield Alarm(
            feed_state.name, found.topic, found.batch, state, content, False, control, AT_ONCE
        )


def _deadline_alarms(
    track: Track, topic: str, known: list[Row], start: datetime, at: datetime
) -> Iterator[Alarm]:
    for row in known:
        if (period := track.period(row["subject"])) and period.due <= at:
            yield _deadline_alarm(track, topic, period, at, said=row["state"])
        else:
            yield called_off(row, "Its deadline has been moved or removed")
    names = {row["subject"] for row in known}
    for period in track.between(start, at):
        if period.batch not in names:
            yield _deadline_alarm(track, topic, period, at, said=None)


def _deadline_alarm(
    track: Track, topic: str, period: Period, at: datetime, said: str | None
) -> Alarm:
    standing = track.standing(period, at)
    control, state, content = standing.track.control, standing.state, describe(standing, at)
    quiet = Alarm(track.feed_state.name, topic, period.batch, None, content, False, track.control)
    many_a_day = isinstance(control, Arrival) and bool(control.every) and "T" in period.batch
    quiet = replace(quiet, covers=period.covers, continues=many_a_day)
    # A milestone speaks when its grace ends.
    tolerated = state is ArrivalState.DELAYED and isinstance(control, Milestone)
    if standing.settles_at:
        # It is too early to say that it has come, but not that it is late.
        late = None if state is ArrivalState.ON_TIME or said == ArrivalState.MISSING else state
        return replace(quiet, state=late, check_at=standing.settles_at)
    if standing.done or standing.skipped_by or standing.suspended:
        news = standing.done and state is not ArrivalState.ON_TIME and not tolerated
        return replace(quiet, state="over" if said or news else None, ended=True)
    waits = (0, control.grace_minutes, getattr(control, "missing_after_minutes", None) or 0)
    turns = (period.due + timedelta(minutes=minutes) for minutes in waits)
    # No scan tells of a finished step, so a late one is asked after at every poll.
    afterwards = AT_ONCE if isinstance(control, Milestone) else None
    check_at = min((turn for turn in turns if turn >= at), default=afterwards)
    silent = tolerated or state is ArrivalState.EXPECTED
    return replace(quiet, state=None if silent else state, check_at=check_at)

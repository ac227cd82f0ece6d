"""Gives up on a batch of a feed, and undoes that."""

from dataclasses import replace
from datetime import date, datetime

from gatepost.engine.controls.feed import Feed
from gatepost.engine.controls.file_names import holds_time
from gatepost.engine.controls.timetable import SECOND, Monthly, Slots
from gatepost.engine.english import listing
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.deadlines import ANY_BATCH, tracks
from gatepost.engine.feeds.messages import IGNORED
from gatepost.engine.feeds.scan import scan_folders
from gatepost.engine.feeds.start import feed_lock, open_feed
from gatepost.engine.feeds.state import FURTHEST_AHEAD, FeedState
from gatepost.engine.feeds.status import late_batches
from gatepost.engine.feeds.tick import judge
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import Actor, require_member, require_reason, seen_by
from gatepost.engine.history.queries import unfinished_runs
from gatepost.engine.history.records import RunStatus, latest_run
from gatepost.engine.history.renames import note_places
from gatepost.engine.notices import alarms
from gatepost.engine.runs import unpublished
from gatepost.engine.runs.chains.after import stop_awaiting
from gatepost.engine.runs.decisions import cancel
from gatepost.engine.runs.start import parse_batch
from gatepost.engine.workspace import Workspace


def skippable(ws: Workspace, pipeline: str) -> list[str]:
    """Returns the batches that the feed is late with, or has not finished, the oldest first."""
    feed_state, _ = open_feed(ws, pipeline)
    sql = "select batch from batches where pipeline = ? and pending and batch >= ?"
    batches = {
        *ws.store.values(sql, [feed_state.name, feed_state.since]),
        *late_batches(feed_state),
    }
    batches |= {run.batch for run in unfinished_runs(ws, feed_state.name)}
    return sorted(batches - {None, *skipped(ws, feed_state.name)})


def skipped(ws: Workspace, pipeline: str) -> list[str]:
    """Returns the batches that have been skipped, the oldest first."""
    name = open_feed(ws, pipeline)[0].name
    return ws.store.values("select batch from skips where pipeline = ? order by batch", [name])


def skip(ws: Workspace, pipeline: str, batch: str, actor: Actor, reason: str | None) -> str:
    """Skips a batch and cancels its unfinished runs. Returns what was done, in words.

    Where a day has several batches, its date stands for those that are outstanding or, before the
    day has begun, for all of them.
    """
    member = require_member(ws.settings(), actor)
    reason, batch = require_reason(reason, "skip it"), parse_batch(batch)
    (feed_state, feed), ws = open_feed(seen_by(ws, actor), pipeline), ws.unlimited
    with ws.lock(feed_lock(feed_state)):
        # Or else files that are there already would count as delivered after the skip.
        scan_folders(ws, [feed_state])
        with ws.store.transaction():
            batches = _meant(feed_state, feed, batch)
            note_places(ws, feed_state.file)
            cancelled = [
                run for one in batches for run in _skip_one(feed_state, one, actor, member, reason)
            ]
            judge(ws, [feed_state])
    what = f"{'batch' if len(batches) == 1 else 'batches'} {listing(batches)}"
    if _has_slots(feed_state, feed) and batches == [batch[:10]]:
        what = f"every batch on {batch}"
    ended = f" Cancelled run {listing(map(str, cancelled))}." if cancelled else ""
    return f"Skipped {what} of {feed_state.name}.{ended}"


def unskip(ws: Workspace, pipeline: str, batch: str, actor: Actor, reason: str | None) -> str:
    """Undoes a skip, so that the batch is expected again. A date means all of its batches."""
    member = require_member(ws.settings(), actor)
    batch = parse_batch(batch)
    (feed_state, _), ws = open_feed(seen_by(ws, actor), pipeline), ws.unlimited
    name = feed_state.name
    with ws.lock(feed_lock(feed_state)):
        scan_folders(ws, [feed_state])
        with ws.store.transaction():
            known = skipped(ws, name)
            if not (batches := [one for one in known if batch in (one, one[:10])]):
                if batch[:10] in known:
                    raise Refused(f"The whole of {batch[:10]} was skipped. Unskip that date.")
                raise Refused(f"Batch {batch} of {name} is not skipped.")
            for one in batches:
                _unskip_one(feed_state, one, member)
                audit.record(ws, actor, "unskip", name, reason=reason, detail=f"batch {one}")
            judge(ws, [feed_state])
    return f"{listing(batches)} of {name} {'are' if batches[1:] else 'is'} no longer skipped."


def _unskip_one(feed_state: FeedState, batch: str, member: str) -> None:
    ws, key = feed_state.ws, [feed_state.name, batch]
    ws.store.execute("delete from skips where pipeline = ? and batch = ?", key)
    for row in alarms.going_on(ws, feed_state.name):
        if row["topic"] == IGNORED and batch in (row["subject"], row["subject"][:10]):
            headline = f"Batch {row['subject']} was unskipped by {member}, and will run"
            alarms.announce(ws, [alarms.called_off(row, headline)])
    these = "pipeline = ? and ? in (batch, substr(batch, 1, 10))"
    ws.store.execute(f"update batches set pending = 1 where {these} and files", key)
    # Its deadline may fall on another day than its date, and is judged only once it has passed.
    eve = datetime.fromisoformat(batch[:10]).replace(tzinfo=feed_state.file.zone) - SECOND
    for track in tracks(feed_state):
        for period in track.between(max(eve, feed_state.first_look or eve), ws.now()):
            if period.covers[0] > f"{batch}~" or period.covers == ANY_BATCH:
                break
            if period.covers[0] <= batch < period.covers[1] or period.batch[:10] == batch:
                alarms.reopen(ws, feed_state.name, track.topic, period.batch)


def _has_slots(feed_state: FeedState, feed: Feed) -> bool:
    timetable = feed_state.timetable
    return holds_time(feed.date_format) or (
        isinstance(timetable, Slots) and timetable.names != "date"
    )


def _meant(feed_state: FeedState, feed: Feed, batch: str) -> list[str]:
    ws, name = feed_state.ws, feed_state.name
    sql = (
        "select batch from batches where pipeline = ? and pending and ? in (batch, "
        "substr(batch, 1, 10))"
    )
    outstanding = {b for b in skippable(ws, name) if batch in (b, b[:10])}
    if found := sorted(outstanding | set(ws.store.values(sql, [name, batch]))):
        return found
    sql = "select member from skips where pipeline = ? and batch = ?"
    if member := ws.store.value(sql, [name, batch]):
        raise Refused(f"Batch {batch} was already skipped by {member}.")
    if run := latest_run(ws, name, batch):
        if run.status is RunStatus.SUCCEEDED:
            raise Refused(f"Batch {batch} succeeded in run {run.id}, so there is nothing to skip.")
        return [batch]
    day, today = date.fromisoformat(batch[:10]), ws.now().astimezone(feed_state.file.zone).date()
    if day > today + FURTHEST_AHEAD:
        raise Refused(f"{batch} is more than {FURTHEST_AHEAD.days} days ahead. Check the year.")
    if batch < feed_state.since[: 7 if isinstance(feed_state.timetable, Monthly) else 10]:
        raise Refused(f"{name} waits for nothing before {feed_state.since}. Check the date.")
    whole_day = _has_slots(feed_state, feed) and batch == batch[:10]
    if whole_day and day <= today:
        raise Refused(
            f"No batch of {batch} is outstanding. To skip one ahead, give its time, "
            f"as in {batch}T18:00."
        )
    if not _is_due(feed_state, batch):
        raise Refused(f"No batch {batch} is due for {name}, so there is nothing to skip.")
    return [batch]


def _is_due(feed_state: FeedState, batch: str) -> bool:
    timetable, arrival = feed_state.timetable, feed_state.arrival
    if isinstance(timetable, Slots) and len(batch) == len("2027-01-04"):
        return date.fromisoformat(batch) in replace(timetable.workdays, schedule=timetable.cron)
    return arrival is None or timetable.period(batch) is not None


def _skip_one(
    feed_state: FeedState, batch: str, actor: Actor, member: str, reason: str
) -> list[int]:
    ws, name = feed_state.ws, feed_state.name
    unfinished = [run.id for run in unfinished_runs(ws, name) if run.batch == batch]
    for run in unfinished:
        cancel(ws, run, actor, reason)
    ws.store.update("batches", {"pipeline": name, "batch": batch}, pending=False)
    stop_awaiting(ws, name, batch)
    unpublished.settle(ws, name, batch, f"Batch {batch} was skipped by {member}.", recovered=False)
    ws.store.execute(
        "insert or ignore into skips (pipeline, batch, at, member) values (?, ?, ?, ?)",
        [name, batch, ws.now(), member],
    )
    audit.record(ws, actor, "skip", name, reason=reason, detail=f"batch {batch}")
    alarms.recheck(ws, name, batch, f"{batch}~")
    return unfinished

"""Finds the deadlines that may still be outstanding, without going through a year of them.

A tick notes which past periods are not done. The others can be left out from then on, since what
is done and has settled stays done. Those that are noted are judged afresh each time.
"""

import json
from datetime import datetime, timedelta

from gatepost.engine.controls.timetable import HOUR, Period
from gatepost.engine.feeds.deadlines import Timetabled, Track
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.store.database import Row, stamp

RATE_WINDOW = timedelta(days=30)
"""How far back the on-time rate goes, and the items of a feed that is due many times a day."""
LONGEST_OUTSTANDING = timedelta(days=366)


def perhaps_undone(track: Track, at: datetime) -> list[Period]:
    """Returns the periods that are due by `at`, without most of those that were done by then."""
    start, noted = _start(track, at), []
    row = _noted(track) if track.feed_state.is_judged else None
    if row and row["since"] <= stamp(start) and row["until"] <= stamp(at):
        noted = [
            Period(batch, due, tuple(covers))
            for batch, text, covers in json.loads(row["periods"])
            if (due := datetime.fromisoformat(text)) > start
        ]
        start = max(start, datetime.fromisoformat(row["until"]))
    return [*noted, *track.sift(start, at)[1]]


def note_undone(track: Track, at: datetime) -> None:
    """Notes the periods that are not done by `at`, at most once an hour."""
    # In `freshness` mode a new arrival can change the periods that went before.
    if not isinstance(track, Timetabled):
        return
    # Until the files of the first look have settled, every period would be noted.
    feed, first_look = track.feed_state.feed, track.feed_state.first_look or at
    if feed and at < first_look + timedelta(seconds=feed.settle_seconds):
        return
    if (row := _noted(track)) and stamp(at - HOUR) < row["until"] <= stamp(at):
        return
    standings = (track.standing(period, at) for period in perhaps_undone(track, at))
    undone = (s.period for s in standings if s.settles_at or not (s.done or s.suspended))
    track.feed_state.ws.store.put(
        "undone",
        pipeline=track.feed_state.name,
        topic=track.topic,
        since=_start(track, at),
        until=at,
        periods=[(period.batch, stamp(period.due), period.covers) for period in undone],
    )


def forget_undone(feed_state: FeedState) -> None:
    """Drops what was noted, since the definition has changed or the clock was wrong."""
    feed_state.ws.store.execute("delete from undone where pipeline = ?", [feed_state.name])


def _noted(track: Track) -> Row | None:
    sql = "select since, until, periods from undone where pipeline = ? and topic = ?"
    return track.feed_state.ws.store.row(sql, [track.feed_state.name, track.topic])


def _start(track: Track, at: datetime) -> datetime:
    return max(track.began(at), at - (RATE_WINDOW if track.is_frequent else LONGEST_OUTSTANDING))

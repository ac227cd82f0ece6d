"""Turns the deadlines that have been missed into attention items."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from gatepost.engine.controls.arrival import Arrival
from gatepost.engine.feeds.deadlines import Standing, Track
from gatepost.engine.feeds.messages import describe, sentences
from gatepost.engine.feeds.undone import RATE_WINDOW
from gatepost.engine.notices.alarms import own_thread
from gatepost.engine.runs.attention import Attention, item_key

MOST_OUTSTANDING = 10


def late_item(standing: Standing, at: datetime, more: str = "") -> Attention:
    content, track, period = describe(standing, at), standing.track, standing.period
    message, since, feed_state = sentences(content) + more, period.due, track.feed_state
    grace_ends = period.due + timedelta(minutes=track.control.grace_minutes)
    return Attention(
        "control",
        track.feed_state.name,
        None,
        message,
        since,
        batch=content.batch,
        control=track.control.key,
        key=item_key(feed_state.name, track.topic, period.batch),
        listed_since=max(grace_ends, feed_state.first_look or at),
        thread=own_thread(feed_state.ws, feed_state.name, track.topic, period.batch),
    )


def _outage(track: Track, late: list[Standing], at: datetime, summary: str) -> Attention:
    """Returns one item for all the slots, which is named after the latest unbroken run of them."""
    first = late[-1]
    for earlier in late[-2::-1]:
        if earlier.period.covers[1] != first.period.covers[0]:
            break
        first = earlier
    began = late_item(first, at)
    # Where the run reaches back out of sight, its first slot changes with each new one.
    endless = first.period == next(track.after(at - RATE_WINDOW), None)
    return replace(
        late_item(late[-1], at, f" {summary}"),
        since=late[0].period.due,
        key=item_key(track.feed_state.name, track.topic) if endless else began.key,
        listed_since=None if endless else began.listed_since,
    )


def outstanding_items(track: Track, late: list[Standing], at: datetime) -> Iterator[Attention]:
    """Yields an item for each of the latest, or just one if it is due many times a day."""
    shown = 1 if track.is_frequent else MOST_OUTSTANDING
    summary = ""
    if earlier := late[:-shown]:
        what = "deliveries" if isinstance(track.control, Arrival) else "deadlines"
        first, last = earlier[0].period, earlier[-1].period
        summary = (
            f"Earlier {what} outstanding: {len(earlier):,}, from {first.batch} to {last.batch}."
        )
        if shown == 1:
            yield _outage(track, late, at, summary)
            return
        yield Attention("control", track.feed_state.name, None, summary, first.due)
    yield from (late_item(standing, at) for standing in late[-shown:])

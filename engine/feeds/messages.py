"""How a deadline stands, and what else is wrong with a feed, in words."""

import json
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from difflib import get_close_matches

from gatepost.engine.connectors.filesystem import printable
from gatepost.engine.controls.arrival import Arrival, ArrivalState
from gatepost.engine.controls.base import Control
from gatepost.engine.controls.calendar import DAY, span
from gatepost.engine.controls.facts import ControlStatus
from gatepost.engine.controls.feed import DATA
from gatepost.engine.controls.milestone import Milestone
from gatepost.engine.controls.ordering import Ordering
from gatepost.engine.english import command, listing
from gatepost.engine.feeds.backlog import Backlog
from gatepost.engine.feeds.batches import lacking
from gatepost.engine.feeds.deadlines import MaxAgeTrack, Milestones, Standing, Track
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.notices.post import Content, Tone
from gatepost.engine.store.database import stamp

FOLDER, UNREADABLE, IGNORED, HELD, AWAITED = "folder", "unreadable", "ignored", "held", "awaited"
STALLED = "stalled"
OVER = {
    FOLDER: "The folder can be listed again",
    UNREADABLE: "Batch {} is no longer stuck",
    IGNORED: "Batch {} has been dealt with",
    HELD: "Batch {} no longer holds back the later ones",
    AWAITED: "Batch {} is no longer waiting",
    STALLED: "Batch {} is no longer incomplete",
}
_TONES: dict[ControlStatus, Tone] = {
    ControlStatus.HEALTHY: "good",
    ControlStatus.WARNING: "warning",
    ControlStatus.AT_RISK: "bad",
    ControlStatus.NOT_RUN: "info",
}
_PREDICATES = {
    None: "cannot be judged",
    ArrivalState.NOT_DUE: "is not due",
    ArrivalState.EXPECTED: "is expected",
    ArrivalState.DELAYED: "is delayed",
    ArrivalState.BREACHED: "has breached its deadline",
    ArrivalState.MISSING: "is missing",
}


def sentences(content: Content) -> str:
    return " ".join([f"{content.headline}.", *content.lines])


def describe(standing: Standing, at: datetime) -> Content:
    track = standing.track
    about_batch = isinstance(track.control, Arrival) and not isinstance(track, MaxAgeTrack)
    return replace(
        _worded(track, standing, at), batch=standing.period.batch if about_batch else None
    )


def _worded(track: Track, standing: Standing, at: datetime) -> Content:
    feed_state, control, period = track.feed_state, track.control, standing.period
    state, done, tone = standing.state, standing.done, _TONES[standing.status]
    due = f"Due by {feed_state.clock(period.due)}"
    subject, did = f"Batch {period.batch}", "arrived"
    if isinstance(control, Milestone):
        subject, did = f"Step {control.step} for {period.batch}", "finished"
    elif isinstance(track, MaxAgeTrack):
        subject = "A fresh batch"
    if standing.suspended:
        return Content(f"{subject} is not due, since it falls in a suspension", tone=tone)
    if standing.skipped_by:
        return Content(f"{subject} was skipped by {standing.skipped_by}", tone=tone)
    if done and state is ArrivalState.ON_TIME:
        if stamp(done) == period.batch:
            next_due = f"The next is due by {feed_state.clock(period.due)}."
            return Content(
                f"The newest batch arrived at {feed_state.clock(done)}", [next_due], tone
            )
        return Content(f"{subject} {did} on time, at {feed_state.clock(done)}", [f"{due}."], tone)
    if standing.settles_at:
        line = f"{due}. Its files are there, and are being written or settling."
        return Content(f"{subject} {_PREDICATES[state]}", [line], tone)
    if done:
        verdict = "within grace" if state is ArrivalState.DELAYED else "which is a breach"
        line = f"{due}, it {did} at {feed_state.clock(done)}, {verdict}."
        return Content(f"{subject} {did} {span(done - period.due)} late", [line], "good")
    if state is None:
        lines = [f"{due}, but the folder cannot be listed."]
    elif state is ArrivalState.DELAYED:
        grace_ends = period.due + timedelta(minutes=control.grace_minutes)
        lines = [f"{due}. Grace ends at {feed_state.clock(grace_ends)}."]
    elif standing.outstanding:
        lines = [f"{due}, and {span(at - period.due)} late."]
    else:
        lines = [f"{due}."]
    if state and at > period.due:
        lines += _awaited(track, standing)
    return Content(f"{subject} {_PREDICATES[state]}", lines, tone)


def _awaited(track: Track, standing: Standing) -> list[str]:
    feed_state, period = track.feed_state, standing.period
    store, feed = feed_state.ws.store, feed_state.feed
    if isinstance(track, Milestones):
        run = track.runs(period).latest(feed_state.ws)
        return [f"Its latest run is {run.id} ({run.status})." if run else "No run has begun."]
    assert feed
    if isinstance(track, MaxAgeTrack):
        return [
            f"Nothing new has come since {feed_state.clock(datetime.fromisoformat(period.batch))}."
        ]
    lacks = store.value(
        "select lacks from batches where pipeline = ? and batch >= ? and batch < ?",
        [feed_state.name, *period.covers],
    )
    if not (names := json.loads(lacks) if lacks else lacking(feed, period.batch, {})):
        return []
    lines = [f"Waiting for {listing(names)} in {feed.folder}."]
    recent = (period.due - DAY).timestamp()
    strays = {
        n.lower(): n for at, n in json.loads(feed_state.row.get("strays", "[]")) if at > recent
    }
    if near := get_close_matches(
        feed.patterns[DATA].name_for(period.batch).lower(), strays, 1, 0.8
    ):
        lines.append(f"{printable(strays[near[0]])} is there, but its name does not fit.")
    return lines


@dataclass(frozen=True)
class Trouble:
    """Something other than a deadline that keeps a feed's batches from running."""

    topic: str
    batch: str
    content: Content
    control: Control | None


def troubles(feed_state: FeedState, backlog: Backlog) -> list[Trouble]:
    def trouble(topic: str, batch: str, headline: str, line: str, tone: Tone = "bad") -> Trouble:
        control = feed_state.enabled(Ordering)[0] if topic == HELD else feed_state.arrival
        return Trouble(topic, batch, Content(headline, [line], tone, batch=batch or None), control)

    found: list[Trouble] = []
    if feed_state.suspension:
        return found
    for one in backlog.awaited:
        if feed_state.ws.now() >= one.overdue_at:
            headline = f"Batch {one.batch} cannot start"
            found.append(trouble(AWAITED, one.batch, headline, f"It {one.why}", "warning"))
    if feed_state.error:
        found.append(trouble(FOLDER, "", "The feed's folder cannot be listed", feed_state.error))
    for stuck in backlog.unreadable:
        headline = f"Batch {stuck.batch} is stuck"
        found.append(trouble(UNREADABLE, stuck.batch, headline, f"It {stuck.why}"))
    for stalled in backlog.stalled:
        how = f"It {stalled.why} {command('skip', feed_state.name, stalled.batch)} gives up on it."
        headline = f"Batch {stalled.batch} has new files that cannot run"
        found.append(trouble(STALLED, stalled.batch, headline, how, "warning"))
    for batch in backlog.ignored:
        run_it = command("run", feed_state.name, "--batch", batch)
        how = f"{run_it} runs it. Skip it again to leave it."
        headline = f"Batch {batch} was skipped, but has been delivered since"
        found.append(trouble(IGNORED, batch, headline, how, "warning"))
    if (blocker := backlog.blocker) and blocker.status is not ControlStatus.HEALTHY:
        headline = f"Batch {blocker.batch} holds back {listing(backlog.ready)}"
        how = f"It {blocker.why} {command('skip', feed_state.name, blocker.batch)} gives up on it."
        found.append(trouble(HELD, blocker.batch, headline, how, _TONES[blocker.status]))
    return found

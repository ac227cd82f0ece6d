"""How feeds and deadlines stand at any moment, from stored facts alone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from gatepost.engine.controls.arrival import ArrivalState
from gatepost.engine.controls.base import Control, RunControl
from gatepost.engine.controls.calendar import DAY, moment
from gatepost.engine.controls.facts import ControlStatus
from gatepost.engine.controls.timetable import SECOND
from gatepost.engine.english import count, percent
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.backlog import Backlog, backlog
from gatepost.engine.feeds.deadlines import ANY_BATCH, MaxAgeTrack, Standing, Track, tracks
from gatepost.engine.feeds.late_items import late_item, outstanding_items
from gatepost.engine.feeds.messages import HELD, describe, sentences, troubles
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.feeds.undone import RATE_WINDOW, perhaps_undone
from gatepost.engine.history.suspensions import Suspension
from gatepost.engine.notices.alarms import own_thread
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.runs.attention import Attention, item_key, with_owners
from gatepost.engine.runs.chains.after import AwaitedBatch
from gatepost.engine.workspace import Workspace

_UNDECIDED = (None, ArrivalState.NOT_DUE, ArrivalState.EXPECTED)


@dataclass(frozen=True)
class Deadline:
    control: str
    batch: str | None
    due: datetime | None
    """None on a day with no deadline."""
    done: datetime | None
    state: ArrivalState | None
    """None where a folder that cannot be listed hides it."""
    status: ControlStatus
    skipped_by: str | None
    message: str
    suspended: bool = False

    @property
    def counts(self) -> bool:
        """Whether it is part of the on-time rate."""
        return self.state not in _UNDECIDED


@dataclass(frozen=True)
class ControlState:
    id: str
    type: str
    status: ControlStatus
    message: str


@dataclass(frozen=True)
class FeedStatus:
    arrival: Deadline | None
    controls: tuple[ControlState, ...]
    """Those that are judged outside runs."""
    next_due: datetime | None
    on_time: int
    judged: int
    """The deliveries that fell due in the last 30 days."""
    notes: tuple[str, ...]
    attention: tuple[Attention, ...]
    warnings: tuple[Attention, ...]
    """What is late, but still within its grace."""
    awaited: tuple[AwaitedBatch, ...]
    suspensions: tuple[Suspension, ...]

    @property
    def rate(self) -> str | None:
        """`90% on time (18 of 20)`."""
        if not self.judged:
            return None
        return f"{percent(self.on_time, self.judged)} on time ({self.on_time:,} of {self.judged:,})"


@dataclass(frozen=True)
class FeedAlerts:
    """What is wrong with a feed or its deadlines, which is all that most lists need of it."""

    feed_state: FeedState
    at: datetime
    waiting: Backlog
    current: list[tuple[Track, Standing | None]]
    attention: tuple[Attention, ...]
    warnings: tuple[Attention, ...]

    def status(self) -> FeedStatus:
        """Works out the rest of the feed's status, which takes as long again."""
        feed_state, at, waiting = self.feed_state, self.at, self.waiting
        with feed_state.ws.store.snapshot():
            today = {track.control.key: _deadline(track, now, at) for track, now in self.current}
            rated = (track for track, _ in self.current if track.control is feed_state.arrival)
            on_time, judged = next((_rate(track, at) for track in rated), (0, 0))
            upcoming = (_next_due(track, at) for track, _ in self.current)
            errors = [feed_state.error] if feed_state.error else []
            return FeedStatus(
                arrival=today[feed_state.arrival.key] if feed_state.arrival else None,
                controls=tuple(
                    _control_state(control, today.get(control.key), waiting)
                    for control in feed_state.file.definition.controls
                    if not isinstance(control, RunControl)
                ),
                next_due=min(filter(None, upcoming), default=None),
                on_time=on_time,
                judged=judged,
                notes=(*errors, *waiting.notes, *older_files(feed_state)),
                attention=self.attention,
                warnings=self.warnings,
                awaited=waiting.awaited,
                suspensions=tuple(feed_state.suspensions),
            )


def feed_alerts(ws: Workspace, file: PipelineFile, at: datetime | None = None) -> FeedAlerts:
    at = at or ws.now()
    if not 1970 < at.year < 2200:
        raise Refused("Deadlines are known for the years 1971 to 2199. Check the time's year.")
    with ws.store.snapshot():
        feed_state = FeedState.read(ws, file)
        waiting = backlog(feed_state)
        current = [(track, track.current(at)) for track in tracks(feed_state)]
        attention = [
            Attention(
                "control" if t.topic == HELD else "feed",
                file.name,
                None,
                sentences(t.content),
                batch=t.content.batch,
                key=item_key(file.name, t.topic, t.batch),
                thread=own_thread(ws, file.name, t.topic, t.batch),
            )
            for t in troubles(feed_state, waiting)
            if t.topic != HELD or t.content.tone == "bad"
        ]
        warnings = []
        for track, now in current:
            past = (track.standing(p, at) for p in perhaps_undone(track, at))
            known = {s.period.batch: s for s in (*past, now) if s}.values()
            attention += outstanding_items(track, [s for s in known if s.outstanding], at)
            warnings += [
                late_item(s, at) for s in known if s.status is ControlStatus.WARNING and not s.done
            ]
        attention, warnings = with_owners(ws, attention), with_owners(ws, warnings)
        return FeedAlerts(feed_state, at, waiting, current, tuple(attention), tuple(warnings))


def _rate(track: Track, at: datetime) -> tuple[int, int]:
    """Returns how many recent deliveries were on time, and how many were judged."""
    on_time, others = track.sift(max(track.began(at), at - RATE_WINDOW), at)
    states = [track.standing(period, at).state for period in others]
    judged = on_time + sum(state not in _UNDECIDED for state in states)
    return on_time + states.count(ArrivalState.ON_TIME), judged


def calendar(
    ws: Workspace, file: PipelineFile, first: date, last: date, *, every_control: bool = False
) -> list[Deadline]:
    """Returns the deliveries due on these days since the feed began, as they stand now.

    With `every_control`, it has the deadlines of milestones too.
    """
    now = ws.now()
    start, end = (moment(day, time.min, file.zone) - SECOND for day in (first, last + DAY))
    with ws.store.snapshot():
        feed_state = FeedState.read(ws, file)
        return [
            _deadline(track, track.standing(period, now), now)
            for track in tracks(feed_state)
            if every_control or track.control is feed_state.arrival
            for period in track.between(max(start, track.began(now)), end)
        ]


def late_batches(feed_state: FeedState) -> list[str]:
    """Returns the batches whose deadline has passed, and that have not come."""
    now = feed_state.ws.now()
    return [
        period.batch
        for track in tracks(feed_state)
        if track.control is feed_state.arrival
        for period in perhaps_undone(track, now)
        if period.covers != ANY_BATCH
        and not ((standing := track.standing(period, now)).done or standing.suspended)
    ]


def older_files(feed_state: FeedState) -> list[str]:
    files = feed_state.feed and feed_state.ws.store.value(
        "select sum(files) from batches where pipeline = ? and batch < ? and pending",
        [feed_state.name, feed_state.since],
    )
    if not files:
        return []
    older = count(files, "file is", "files are")
    return [f"{older} older than {feed_state.since}, and will not run unless `since` is earlier."]


def _deadline(track: Track, standing: Standing | None, at: datetime) -> Deadline:
    key = track.control.key
    if standing is None:
        state = ArrivalState.NOT_DUE
        return Deadline(key, None, None, None, state, state.status, None, "Nothing is due today.")
    return Deadline(
        control=key,
        batch=None if isinstance(standing.track, MaxAgeTrack) else standing.period.batch,
        due=standing.period.due,
        done=standing.done,
        state=standing.state,
        status=standing.status,
        skipped_by=standing.skipped_by,
        suspended=standing.suspended,
        message=sentences(describe(standing, at)),
    )


def _control_state(control: Control, today: Deadline | None, waiting: Backlog) -> ControlState:
    if not control.enabled:
        status, message = ControlStatus.NOT_RUN, "It is switched off."
    elif today:
        status, message = today.status, today.message
    else:
        status = waiting.blocker.status if waiting.blocker else ControlStatus.HEALTHY
        message = waiting.holding or "No batch is held back."
    return ControlState(control.key, control.type, status, message)


def _next_due(track: Track, at: datetime) -> datetime | None:
    for period in track.after(at - timedelta.resolution):
        standing = track.standing(period, at)
        if not (standing.done or standing.skipped_by or standing.suspended):
            return period.due
    return None

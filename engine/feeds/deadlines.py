"""Joins timetables to stored facts: for any moment, what was due and whether it was done."""

import heapq
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import takewhile
from typing import NamedTuple

from gatepost.engine.controls.arrival import Arrival, ArrivalState
from gatepost.engine.controls.calendar import DAY, moment
from gatepost.engine.controls.facts import ControlStatus
from gatepost.engine.controls.milestone import Milestone
from gatepost.engine.controls.timetable import (
    SECOND,
    Daily,
    Period,
    Slots,
    Timetable,
    arrival_timetable,
    fresh_until,
    milestone_timetable,
)
from gatepost.engine.feeds.control_history import earlier_versions
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.history.queries import RunsFor
from gatepost.engine.history.suspensions import covering
from gatepost.engine.store.database import moment as parsed
from gatepost.engine.store.database import stamp

ANY_BATCH = ("", "~")
"""What a period covers if any batch will do."""


class Standing(NamedTuple):
    """One period of one control, as of some moment."""

    track: "Track"
    """The control as it was when this period fell due."""
    period: Period
    state: ArrivalState | None
    """None where a folder that cannot be listed hides it."""
    done: datetime | None = None
    settles_at: datetime | None = None
    """Set while its files may still be growing."""
    skipped_by: str | None = None
    suspended: bool = False
    """It fell due while the pipeline was suspended."""

    @property
    def status(self) -> ControlStatus:
        return self.state.status if self.state and not self.skipped_by else ControlStatus.NOT_RUN

    @property
    def outstanding(self) -> bool:
        return self.status is ControlStatus.AT_RISK and (not self.done or bool(self.settles_at))


Done = tuple[datetime | None, datetime | None]
"""When it was done, and when that becomes certain."""
Sifted = tuple[int, list[Period]]
"""How many periods were plainly on time, and the others, which must each be judged."""


@dataclass(frozen=True)
class Track(ABC):
    """The deadlines of one control."""

    feed_state: FeedState
    control: Arrival | Milestone
    _: KW_ONLY
    edited_at: datetime | None = None
    earlier: "Track | None" = None
    """The same control before that edit. None if there was none, or it was switched off."""

    @property
    def topic(self) -> str:
        """Names its alarms. It holds the mode, since each mode names periods in its own way."""
        kind = self.control.mode if isinstance(self.control, Arrival) else self.control.type
        return f"{kind} {self.control.key}"

    @property
    def is_frequent(self) -> bool:
        """Whether it may be due many times a day."""
        return True

    @property
    def _longest_lag(self) -> timedelta:
        return 62 * DAY

    def _edit_reaches(self, instant: datetime) -> datetime | None:
        """Returns until when periods may keep an older deadline, unless that is past by then."""
        if self.edited_at is None:
            return None
        until = self.edited_at + max(self._longest_lag, (self.earlier or self)._longest_lag)
        return until if instant <= until else None

    @abstractmethod
    def _after(self, instant: datetime) -> Iterator[Period]: ...

    @abstractmethod
    def _period(self, name: str) -> Period | None: ...

    def after(self, instant: datetime) -> Iterator[Period]:
        """Returns the periods that are due later than `instant`, each by the control of its day."""
        if not ((edited_at := self.edited_at) and (until := self._edit_reaches(instant))):
            return self._after(instant)
        own = (p for p in self._after(max(instant, edited_at)) if not self._kept(p.batch))
        old = self.earlier.between(instant, until) if self.earlier else ()
        kept = (p for p in old if p.due <= edited_at or self._kept(p.batch))
        return heapq.merge(kept, own, key=lambda period: period.due)

    def period(self, name: str) -> Period | None:
        own = self._period(name)
        return self._kept(name) or (own if own and self._is_in_force(own) else None)

    def _is_in_force(self, period: Period) -> bool:
        return self.edited_at is None or period.due > self.edited_at

    def _kept(self, name: str) -> Period | None:
        """Returns a period that keeps its old deadline, since that or the new one had passed."""
        if not (self.edited_at and type(self.earlier) is type(self) and self.earlier):
            return None
        old, new = self.earlier.period(name), self._period(name)
        passed = old and (old.due <= self.edited_at or (new and not self._is_in_force(new)))
        return old if passed else None

    @abstractmethod
    def current(self, at: datetime) -> Standing | None:
        """Returns how today's period stands, or None on a day with no deadline."""

    @abstractmethod
    def _done(self, period: Period) -> Done: ...

    def between(self, start: datetime, end: datetime) -> Iterator[Period]:
        return takewhile(lambda period: period.due <= end, self.after(start))

    def sift(self, start: datetime, end: datetime) -> Sifted:
        """Goes through the periods that `between` gives, more quickly than judging each."""
        return 0, list(self.between(start, end))

    def began(self, at: datetime) -> datetime:
        """Returns the time after which its deadlines count.

        That is `since`, or else the first look or the oldest batch that was found.
        """
        feed_state, first_look = self.feed_state, self.feed_state.first_look or at
        oldest = feed_state.stated_since or feed_state.ws.store.value(
            "select min(batch) from arrivals where pipeline = ? and batch >= ?",
            [feed_state.name, feed_state.since],
        )
        if not oldest:
            return first_look
        opened = self._first_due(oldest) - SECOND
        return opened if feed_state.stated_since else min(opened, first_look)

    def _first_due(self, batch: str) -> datetime:
        return datetime.fromisoformat(batch).replace(tzinfo=self.feed_state.file.zone)

    def standing(self, period: Period, at: datetime) -> Standing:
        if (suspensions := self.feed_state.suspensions) and covering(suspensions, period.due):
            return Standing(self, period, ArrivalState.NOT_DUE, suspended=True)
        if self.earlier and (not self._is_in_force(period) or self._kept(period.batch)):
            return self.earlier.standing(period, at)
        feed_state, (done, certain_at) = self.feed_state, self._done(period)
        if done and done <= at:
            unsettled = (
                certain_at and (listed_at := feed_state.listed_at) and certain_at > listed_at
            )
            state = self.control.state(period.due, done, at)
            return Standing(self, period, state, done, certain_at if unsettled else None)
        skipped_at, member = self._skip(period)
        if skipped_at and skipped_at <= period.due:
            return Standing(self, period, ArrivalState.NOT_DUE, skipped_by=member)
        known_at = min(skipped_at or at, at)
        if feed_state.error and isinstance(self.control, Arrival) and at > period.due:
            if not feed_state.listed_at or feed_state.listed_at <= period.due:
                return Standing(self, period, None, skipped_by=member)
            known_at = min(known_at, feed_state.listed_at)
        return Standing(
            self, period, self.control.state(period.due, None, known_at), skipped_by=member
        )

    def _skip(self, period: Period) -> tuple[datetime | None, str | None]:
        row = period.covers != ANY_BATCH and self.feed_state.ws.store.row(
            "select at, member from skips where pipeline = ? "
            "and (batch >= ? and batch < ? or batch = ?) order by at limit 1",
            [self.feed_state.name, *period.covers, period.batch[:10]],
        )
        return (parsed(row["at"]), row["member"]) if row else (None, None)

    def _arrival(self, test: str, *arguments: object) -> Done:
        sql = f"select at, ready_at from arrivals {test} limit 1"
        row = self.feed_state.ws.store.execute(sql, [self.feed_state.name, *arguments]).fetchone()
        return (parsed(row[0]), parsed(row[1])) if row else (None, None)


@dataclass(frozen=True)
class Timetabled(Track):
    """Deadlines that a timetable fixes ahead."""

    timetable: Timetable

    @property
    def is_frequent(self) -> bool:
        return isinstance(self.timetable, Slots)

    @property
    def _longest_lag(self) -> timedelta:
        return self.timetable.longest_lag

    def _first_due(self, batch: str) -> datetime:
        period = self.timetable.period(batch)
        return period.due if period else super()._first_due(batch)

    def _after(self, instant: datetime) -> Iterator[Period]:
        since = self.feed_state.stated_since
        if not since:
            return self.timetable.after(instant)
        instant = max(instant, datetime.fromisoformat(since).replace(tzinfo=UTC) - 33 * DAY)
        return (period for period in self.timetable.after(instant) if period.covers[1] > since)

    def _period(self, name: str) -> Period | None:
        period = self.timetable.period(name)
        fits = period and period.batch == name and period.covers[1] > self.feed_state.stated_since
        return period if fits else None

    def current(self, at: datetime) -> Standing | None:
        zone = self.feed_state.file.zone
        day = at.astimezone(zone).date()
        start, end = moment(day, time.min, zone), moment(day + DAY, time.min, zone)
        today = list(self.between(start - SECOND, end - SECOND))
        passed = [period for period in today if period.due <= at]
        return self.standing(passed[-1] if passed else today[0], at) if today else None


@dataclass(frozen=True)
class Deliveries(Timetabled):
    """The deadlines of an `arrival` control with a cutoff or slots."""

    control: Arrival

    def sift(self, start: datetime, end: datetime) -> Sifted:
        feed_state, periods = self.feed_state, list(self.between(start, end))
        if not periods:
            return 0, []
        rows = feed_state.ws.store.execute(
            "select batch, at from arrivals "
            "where pipeline = ? and batch >= ? and batch < ? and ready_at <= ? order by batch, at",
            [feed_state.name, periods[0].covers[0], periods[-1].covers[1], feed_state.listed_at],
        ).fetchall()
        batches, suspensions = [batch for batch, _ in rows], feed_state.suspensions
        others = [
            period
            for period in periods
            if (index := bisect_left(batches, period.covers[0])) == len(batches)
            or batches[index] >= period.covers[1]
            or datetime.fromisoformat(rows[index][1]) > period.due
            or period.covers == ANY_BATCH
            or (suspensions and covering(suspensions, period.due))
        ]
        return len(periods) - len(others), others

    def _done(self, period: Period) -> Done:
        # The plus keeps SQLite from walking all the feed's arrivals in time order.
        test = "where pipeline = ? and batch >= ? and batch < ? order by +at"
        return self._arrival(test, *period.covers)


@dataclass(frozen=True)
class Milestones(Timetabled):
    """The deadlines of a `milestone` control."""

    control: Milestone

    def began(self, at: datetime) -> datetime:
        return self.feed_state.first_look or at

    def runs(self, period: Period) -> RunsFor:
        """Returns the runs that count: its batch's or, with no cutoff, any since it opened."""
        arrival, table, opens = self.feed_state.arrival, self.timetable, None
        if isinstance(table, Daily) and not (arrival and arrival.mode == "cutoff"):
            midnight = moment(date.fromisoformat(period.batch), time.min, table.zone)
            opens = period.due - DAY if table.overnight else midnight
        return RunsFor(self.feed_state.name, period.covers, opens)

    def _done(self, period: Period) -> Done:
        return self.runs(period).first_finished(self.feed_state.ws, self.control.step), None


@dataclass(frozen=True)
class MaxAgeTrack(Track):
    """The deadlines of an `arrival` control in `freshness` mode.

    The first look and each arrival open a period, which is named after that time.
    """

    control: Arrival

    @property
    def _age(self) -> timedelta:
        return timedelta(minutes=self.control.max_age_minutes or 0)

    def sift(self, start: datetime, end: datetime) -> Sifted:
        if self._edit_reaches(start):
            return super().sift(start, end)
        feed_state, age = self.feed_state, self._age
        first = stamp(self._newest(start) or feed_state.first_look or start)
        sql = "select distinct at from arrivals where pipeline = ? and at > ? order by at"
        names = [first, *feed_state.ws.store.values(sql, [feed_state.name, first])]
        times = [*map(datetime.fromisoformat, names), datetime.max.replace(tzinfo=UTC)]
        due = range(
            *(bisect_right(names, at, key=lambda n: self._period(n).due) for at in (start, end))
        )
        others = [self._period(names[i]) for i in due if times[i + 1] - times[i] > age]
        return len(due) - len(others), others

    def _after(self, instant: datetime) -> Iterator[Period]:
        opened: datetime | None = self._newest(instant) or self.feed_state.first_look or instant
        while opened:
            period = self._period(stamp(opened))
            if period.due > instant:
                yield period
            opened = self._done(period)[0]

    def _period(self, name: str) -> Period:
        opened, age, zone = datetime.fromisoformat(name), self._age, self.feed_state.file.zone
        due = fresh_until(opened, age, self.control.workdays, zone)
        for suspension in self.feed_state.suspensions:
            # The age starts afresh when a suspension ends, or the deadline would never come.
            if suspension.since <= due and suspension.until > opened:
                due = fresh_until(suspension.until, age, self.control.workdays, zone)
        return Period(name, due, ANY_BATCH)

    def current(self, at: datetime) -> Standing | None:
        if at.astimezone(self.feed_state.file.zone).date() not in self.control.workdays:
            return None
        newest = self._newest(at)
        name = stamp(newest or self.feed_state.first_look or at)
        period = self.period(name) or self._period(name)
        if newest and at <= period.due:
            return Standing(self, period, ArrivalState.ON_TIME, newest)
        return self.standing(period, at)

    def _newest(self, at: datetime) -> datetime | None:
        return self._arrival("where pipeline = ? and at <= ? order by at desc", at)[0]

    def _done(self, period: Period) -> Done:
        return self._arrival("where pipeline = ? and at > ? order by at", period.batch)


def tracks(feed_state: FeedState) -> list[Track]:
    """Returns a track for each control that is switched on, with its earlier versions behind it."""
    before: list[Track] = []
    edited_at = None
    for version, until in (*earlier_versions(feed_state), (feed_state, None)):
        before = [
            replace(track, edited_at=edited_at, earlier=_forerunner(track, before))
            if edited_at
            else track
            for track in _tracks_of(version)
        ]
        edited_at = until
    return before


def _forerunner(track: Track, before: list[Track]) -> Track | None:
    """Returns the track's version before an edit, which may have given or changed its id."""
    control = track.control
    alike = [
        t for t in before if (t.control.type, t.control.subject) == (control.type, control.subject)
    ]
    same = [t for t in before if (t.control.type, t.control.key) == (control.type, control.key)]
    return next(iter(same or alike), None)


def _tracks_of(feed_state: FeedState) -> list[Track]:
    file, feed = feed_state.file, feed_state.feed
    found: list[Track] = []
    for arrival in feed_state.enabled(Arrival):
        assert feed
        if arrival.mode == "freshness":
            found.append(MaxAgeTrack(feed_state, arrival))
        else:
            found.append(
                Deliveries(feed_state, arrival, arrival_timetable(arrival, feed, file.zone))
            )
    for milestone in feed_state.enabled(Milestone):
        schedule = file.definition.schedule
        timetable = milestone_timetable(milestone, feed_state.arrival, feed, schedule, file.zone)
        found.append(Milestones(feed_state, milestone, timetable))
    return found

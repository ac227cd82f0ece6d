"""When batches are due. Times are resolved in the pipeline's zone, and then compared in UTC."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import count, pairwise
from operator import attrgetter
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from gatepost.engine.controls.arrival import Arrival
from gatepost.engine.controls.calendar import DAY, Workdays, first_slot, moment, slots
from gatepost.engine.controls.feed import Feed
from gatepost.engine.controls.file_names import holds_day, holds_time, time_key
from gatepost.engine.controls.milestone import Milestone

SECOND = timedelta(seconds=1)
HOUR = timedelta(hours=1)
EVERY_DAY = Workdays()
Names = Literal["time", "date", "nothing"]


class Period(NamedTuple):
    """One delivery that is due."""

    batch: str
    due: datetime
    covers: tuple[str, str]
    """The batches that count for it: from the first name up to, but without, the second."""


class Timetable(ABC):
    @property
    @abstractmethod
    def longest_lag(self) -> timedelta:
        """No period is due later than this after the date in its name."""

    @abstractmethod
    def after(self, instant: datetime) -> Iterator[Period]:
        """Yields the periods that are due later than `instant`, in order."""

    @abstractmethod
    def period(self, batch: str) -> Period | None:
        """Returns the period of this name, if one is due."""

    @abstractmethod
    def landing(self, instant: datetime) -> str:
        """Returns the batch of a file that lands at `instant` and has no date in its name."""


def _whole_day(day: date) -> tuple[str, str]:
    return day.isoformat(), (day + DAY).isoformat()


@lru_cache(maxsize=16_384)
def _day_facts(workdays: Workdays, lag: int, day: date) -> tuple[date, tuple[str, str], bool, date]:
    """Returns a day's due day, its batches, whether it is a working day, and the next one.

    Feeds with the same calendar share these, whatever their times of day.
    """
    return workdays.shift(day, lag), _whole_day(day), day in workdays, workdays.shift(day, 1)


@lru_cache(maxsize=4096)
def _business_date(workdays: Workdays, lag: int, day: date) -> date:
    """Returns the latest date whose batch is due by this day."""
    return workdays.shift(workdays.roll(day, -1), -lag)


@dataclass(frozen=True)
class Daily(Timetable):
    """One period for each working day, which is due `lag` working days later."""

    zone: ZoneInfo
    at: time = time.min
    workdays: Workdays = EVERY_DAY
    lag: int = 0
    overnight: bool = False
    """`at` lies in the morning after."""

    @property
    def longest_lag(self) -> timedelta:
        return timedelta(days=62, weeks=self.lag)

    def after(self, instant: datetime) -> Iterator[Period]:
        day = _business_date(
            self.workdays, self.lag, instant.astimezone(self.zone).date() - 2 * DAY
        )
        while True:
            due_day, covers, is_working, day = _day_facts(self.workdays, self.lag, day)
            if is_working and (due := self._due(due_day)) > instant:
                yield Period(covers[0], due, covers)

    def period(self, batch: str) -> Period | None:
        day = date.fromisoformat(batch[:10])
        return self._period(day) if day in self.workdays else None

    def landing(self, instant: datetime) -> str:
        day = instant.astimezone(self.zone).date()
        return _business_date(self.workdays, self.lag, day).isoformat()

    def _period(self, day: date) -> Period:
        due_day, covers, _, _ = _day_facts(self.workdays, self.lag, day)
        return Period(covers[0], self._due(due_day), covers)

    def _due(self, day: date) -> datetime:
        return moment(day + DAY if self.overnight else day, self.at, self.zone)


def _month(day: date, ahead: int = 0) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + ahead, 12)
    return date(year, month + 1, 1)


@dataclass(frozen=True)
class Monthly(Timetable):
    """One period for each month, which is named after the month's first day."""

    zone: ZoneInfo
    at: time
    workdays: Workdays
    day_of_month: int | None
    business_day: int | None
    lag: int
    named_by_day: bool
    overnight: bool = False

    @property
    def longest_lag(self) -> timedelta:
        return 31 * (2 + self.lag) * DAY

    def after(self, instant: datetime) -> Iterator[Period]:
        months = (_month(instant.date(), ahead) for ahead in count(-2 - self.lag))
        return (period for period in map(self._period, months) if period.due > instant)

    def period(self, batch: str) -> Period:
        return self._period(_month(date.fromisoformat(batch[:10])))

    def landing(self, instant: datetime) -> str:
        day = instant.astimezone(self.zone).date()
        return _month(day, -self.lag - (day < self._opens(_month(day)))).isoformat()

    def _due_day(self, month: date) -> date:
        last = _month(month, 1) - DAY
        if self.business_day:
            nth = self.workdays.shift(month - DAY, self.business_day)
            return min(nth, self.workdays.roll(last, -1))
        return self.workdays.roll(last.replace(day=min(self.day_of_month or 1, last.day)))

    def _opens(self, month: date) -> date:
        """A due day that was rolled into this month still belongs to the month before."""
        return max(month, self._due_day(_month(month, -1)) + DAY)

    def _period(self, month: date) -> Period:
        due_day = self._due_day(_month(month, self.lag)) + self.overnight * DAY
        first, beyond = month, _month(month, 1)
        if self.named_by_day and not self.lag:
            first, beyond = self._opens(first), self._opens(beyond)
        covers = first.isoformat(), beyond.isoformat()
        return Period(month.isoformat(), moment(due_day, self.at, self.zone), covers)


@dataclass(frozen=True)
class Slots(Timetable):
    """One period for each slot of a cron. `names` says what the files' names hold."""

    zone: ZoneInfo
    cron: str
    workdays: Workdays
    grace: timedelta
    names: Names

    @property
    def longest_lag(self) -> timedelta:
        return 2 * DAY

    def after(self, instant: datetime) -> Iterator[Period]:
        due_on, day = _remembered_days(self), instant.astimezone(UTC).date()
        while True:
            periods, day = due_on(day)
            yield from periods[bisect_right(periods, instant, key=attrgetter("due")) :]

    def due_on(self, day: date) -> tuple[list[Period], date]:
        """Returns the periods that are due on a day in UTC, and the next day that has any."""
        periods, later = [], self._periods(datetime.combine(day, time.min, UTC) - SECOND)
        while (period := next(later)).due.date() == day:
            periods.append(period)
        return periods, period.due.date()

    def _periods(self, instant: datetime) -> Iterator[Period]:
        opens = ""
        for slot, following in pairwise(self._slots(instant)):
            clock = self._clock(slot)
            closes = time_key(self._closes(clock, self._clock(following)))
            if slot > instant and clock.date() in self.workdays:
                if self.names == "date":
                    yield Period(clock.date().isoformat(), slot, _whole_day(clock.date()))
                else:
                    yield Period(time_key(clock), slot, (opens, closes))
            opens = closes

    def period(self, batch: str) -> Period | None:
        start = datetime.fromisoformat(batch).replace(tzinfo=self.zone).astimezone(UTC)
        period = next(self.after(start - SECOND))
        return period if period.batch == batch else None

    def landing(self, instant: datetime) -> str:
        stamp = time_key(self._clock(instant))
        periods = self.after(next(self._slots(instant)) - SECOND)
        period = next(period for period in periods if stamp < period.covers[1])
        return period.batch if stamp >= period.covers[0] else stamp

    def _closes(self, slot: datetime, following: datetime) -> datetime:
        """Returns the first time that counts for the following slot."""
        halfway = slot + (following - slot) / 2 + SECOND
        if self.names == "nothing":
            return halfway
        if following.date() > slot.date():
            return min(halfway, datetime.combine(slot.date() + DAY, time.min))
        # A name of 10:02 is the 10:00 slot's late file, but one of 10:00 is not 09:45's.
        return min(halfway, slot + self.grace + SECOND, slot.replace(minute=0) + HOUR)

    def _clock(self, instant: datetime) -> datetime:
        return instant.astimezone(self.zone).replace(tzinfo=None)

    def _slots(self, instant: datetime) -> Iterator[datetime]:
        """Yields slots from one before `instant`. A repeated hour counts once, as its names do."""
        reach = HOUR
        while next(slots(self.cron, instant - reach, self.zone)) > instant:
            reach *= 4
        for slot in slots(self.cron, instant - reach - HOUR, self.zone):
            if not slot.astimezone(self.zone).fold:
                yield slot


@lru_cache(maxsize=1024)
def _remembered_days(table: Slots) -> Callable[[date], tuple[list[Period], date]]:
    """Feeds with the same slots share a month of them, since cron is slow to work out."""
    return lru_cache(maxsize=40)(table.due_on)


def arrival_timetable(control: Arrival | None, feed: Feed, zone: ZoneInfo) -> Timetable:
    """Returns when a feed's batches are due. Without a cutoff or slots, a period is a day."""
    if control and control.every:
        grace = timedelta(minutes=control.grace_minutes)
        names: Names = "time" if holds_time(feed.date_format) else "date"
        return Slots(
            zone, control.every, control.workdays, grace, names if feed.dated else "nothing"
        )
    if control and control.expected is not None:
        return _cutoffs(control, control.expected, feed, zone)
    return Daily(zone)


def _cutoffs(control: Arrival, at: time, feed: Feed, zone: ZoneInfo) -> Daily | Monthly:
    if not control.monthly:
        return Daily(zone, at, control.workdays, control.lag_days)
    by_day = feed.dated and holds_day(feed.date_format)
    day, nth = control.day_of_month, control.business_day
    return Monthly(zone, at, control.workdays, day, nth, control.lag_months, by_day)


def milestone_timetable(
    control: Milestone,
    arrival: Arrival | None,
    feed: Feed | None,
    schedule: str | None,
    zone: ZoneInfo,
) -> Daily | Monthly:
    """Returns when a milestone is due.

    A deadline earlier in the day than the delivery or the schedule means the morning after.
    """
    deadline = control.deadline
    if feed and arrival and arrival.expected is not None:
        cutoffs = _cutoffs(arrival, deadline, feed, zone)
        return replace(cutoffs, overnight=deadline < arrival.expected)
    cron = arrival.every if arrival else schedule
    workdays = replace(arrival.workdays if arrival else EVERY_DAY, schedule=cron)
    overnight = cron is not None and deadline < first_slot(cron, date(2000, 1, 1)).time()
    return Daily(zone, deadline, workdays, overnight=overnight)


def fresh_until(arrived: datetime, age: timedelta, workdays: Workdays, zone: ZoneInfo) -> datetime:
    """Returns when a batch that came at `arrived` is `age` old. It ages on working days alone."""
    while True:
        day = workdays.roll(arrived.astimezone(zone).date())
        start, end = max(arrived, moment(day, time.min, zone)), moment(day + DAY, time.min, zone)
        if start + age < end:
            return start + age
        arrived, age = end, age - (end - start)

"""Working days, times of day and cron slots, as users write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field

from gatepost.engine.config.fields import Count, Names, Text
from gatepost.engine.english import listing

DAY = timedelta(days=1)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SHORTHANDS = {"all": "mon-sun", "daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}
_CLOCK = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?")
_LONGEST_CLOSURE = 400


def _clock_time(value: Any) -> Any:
    if isinstance(value, time):
        return value
    if not (found := _CLOCK.fullmatch(str(value).strip())):
        raise ValueError(f'"{value}" is not a time of day. Write it like "06:00" or "17:30".')
    return time(int(found[1]), int(found[2]))


def _weekday(word: str) -> int:
    for number, name in enumerate(WEEKDAYS):
        if len(word) >= 3 and name.lower().startswith(word):
            return number
    raise ValueError(f'"{word}" is not a weekday. Write days such as mon-fri or [mon, wed, fri].')


@cache
def weekdays(days: tuple[str, ...]) -> frozenset[int]:
    """Reads days such as mon-fri as numbers, with Monday as 0. A range may wrap: sun-thu."""
    chosen: set[int] = set()
    for item in ",".join(days).lower().replace(" ", "").split(","):
        first, _, last = _SHORTHANDS.get(item, item).partition("-")
        start = _weekday(first)
        length = (_weekday(last or first) - start) % 7 + 1
        chosen.update((start + offset) % 7 for offset in range(length))
    return frozenset(chosen)


@cache
def _holidays(entry: str, year: int) -> frozenset[date]:
    """Returns a year's days at once. The library fills years lazily, which threads cannot share."""
    if entry[0].isdigit():
        try:
            return frozenset([date.fromisoformat(entry)])
        except ValueError:
            raise ValueError(f'"{entry}" is not a date. Write it like 2027-12-24.') from None
    import holidays

    code, _, region = entry.upper().partition("-")
    try:
        return frozenset(holidays.country_holidays(code, subdiv=region or None, years=year))
    except NotImplementedError:
        raise ValueError(
            f'there is no holiday calendar "{entry}". Write a country such as US, a region such '
            "as GB-ENG, a market such as NYSE, or a date."
        ) from None


def _check_days(days: tuple[str, ...]) -> tuple[str, ...]:
    weekdays(days)
    return days


def _check_holidays(entries: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(name for entry in entries for name in entry.replace(",", " ").split())
    for name in names:
        _holidays(name, 2000)
    return names


def _check_cron(expression: str) -> str:
    advice = 'Write five fields, such as "0 * * * *".'
    try:
        if len(expression.split()) == 5:
            CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC))
            return expression
    except CronSimError as error:
        advice = f"{error}."
    raise ValueError(f'"{expression}" is not a cron schedule. {advice}')


ClockTime = Annotated[time, BeforeValidator(_clock_time)]
Days = Annotated[Names, AfterValidator(_check_days)]
Holidays = Annotated[Names, AfterValidator(_check_holidays)]
Cron = Annotated[Text, AfterValidator(_check_cron)]
Minutes = Annotated[Count, Field(le=366 * 24 * 60)]


@dataclass(frozen=True)
class Workdays:
    """Days of the week, less holidays. With a `schedule`, only the days on which it fires."""

    days: frozenset[int] = frozenset(range(7))
    holidays: tuple[str, ...] = ()
    schedule: str | None = None

    def __contains__(self, day: date) -> bool:
        if self.schedule and first_slot(self.schedule, day).date() != day:
            return False
        closed = (day in _holidays(entry, day.year) for entry in self.holidays)
        return day.weekday() in self.days and not any(closed)

    def roll(self, day: date, step: int = 1) -> date:
        """Returns `day` if it is a working day, else the next, or with a `step` of -1 the last."""
        candidates = (day + step * offset * DAY for offset in range(_LONGEST_CLOSURE))
        return next((candidate for candidate in candidates if candidate in self), day)

    def shift(self, day: date, by: int) -> date:
        step = 1 if by > 0 else -1
        for _ in range(abs(by)):
            day = self.roll(day + step * DAY, step)
        return day

    def describe(self) -> str:
        if len(self.days) == 7:
            days = "every day"
        elif self.days == frozenset(range(5)):
            days = "Monday to Friday"
        else:
            days = f"on {listing(WEEKDAYS[day] for day in sorted(self.days))}"
        return f"{days} except holidays ({listing(self.holidays)})" if self.holidays else days


def moment(day: date, at: time, zone: ZoneInfo) -> datetime:
    """Returns a local day and time in UTC.

    A time that a clock change repeats means its first occurrence. One that it skips moves later.
    """
    return datetime.combine(day, at, zone).astimezone(UTC)


def slots(cron: str, after: datetime, zone: ZoneInfo) -> Iterator[datetime]:
    """Yields the cron's slots that are later than `after`, in UTC."""
    for slot in CronSim(cron, after.astimezone(zone)):
        # Started within a repeated hour, cronsim begins in the past.
        if (instant := slot.astimezone(UTC)) > after:
            yield instant


def first_slot(cron: str, day: date) -> datetime:
    """Returns the cron's first slot on or after `day`, by the wall clock."""
    return next(CronSim(cron, datetime.combine(day - DAY, time.max)))


def span(length: timedelta) -> str:
    """Returns a length of time as people read it: `35 min`, `4 h 1 min` or `3 d 2 h`."""
    minutes = int(length.total_seconds() // 60)
    parts = ((minutes // 1440, "d"), (minutes // 60 % 24, "h"), (minutes % 60, "min"))
    largest = parts[:2] if minutes >= 1440 else parts
    return " ".join(f"{n} {unit}" for n, unit in largest if n) or "under 1 min"

"""Reads the days and times that people type, such as `yesterday`, `monday 06:00` or `2d`."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from gatepost.engine.config.fields import parse_duration
from gatepost.engine.controls.calendar import DAY, WEEKDAYS
from gatepost.engine.errors import Refused

_OFFSETS = {"yesterday": -1, "today": 0, "tomorrow": 1}


def named_day(word: str, today: date, *, ahead: bool = False) -> date | None:
    """Returns the day that a word such as `today` or `monday` names, if it names one.

    A weekday is the latest such day, which may be today. With `ahead`, it is the next one.
    """
    if word.lower() in _OFFSETS:
        return today + _OFFSETS[word.lower()] * DAY
    if word.capitalize() not in WEEKDAYS:
        return None
    back = (today.weekday() - WEEKDAYS.index(word.capitalize())) % 7
    return today + timedelta(days=7 * ahead - back)


def coming_time(text: str, now: datetime, zone: ZoneInfo, *, through_day: bool = False) -> datetime:
    """Reads a duration from now, or a day with an optional time, and returns it in UTC.

    A day alone means its beginning or, with `through_day`, its end.
    """
    with suppress(ValueError):
        return now + parse_duration(text)
    first, *clock = re.split(r"\s+|(?<=\d)T", text.strip(), maxsplit=1)
    today = now.astimezone(zone).date()
    try:
        if not clock and ":" in first:
            first, clock = "today", [first]
        day = named_day(first, today, ahead=True) or date.fromisoformat(first)
        at = time.fromisoformat(clock[0].zfill(5)) if clock else time.min
        moment = datetime.combine(day + DAY * (through_day and not clock), at, at.tzinfo or zone)
        return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise Refused(
            f'"{text}" is not a time. Write it like 2027-01-04T06:00, monday 06:00 or 2d.'
        ) from None


def wall_clock(instant: datetime, zone: ZoneInfo) -> str:
    """Returns a time as people read it: `06:00 EDT on Mon 3 May`."""
    local = instant.astimezone(zone)
    return local.strftime(f"%H:%M %Z on %a {local.day} %b")

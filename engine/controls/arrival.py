"""The `arrival` control."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from gatepost.engine.config.fields import Count
from gatepost.engine.config.messages import about
from gatepost.engine.controls.base import Control, needs_feed
from gatepost.engine.controls.calendar import (
    DAY,
    ClockTime,
    Cron,
    Days,
    Holidays,
    Minutes,
    Workdays,
    span,
    weekdays,
)
from gatepost.engine.controls.facts import ControlStatus
from gatepost.engine.controls.feed import Feed
from gatepost.engine.controls.file_names import holds_day, holds_time
from gatepost.engine.english import count

_OPTIONS = {
    "cutoff": ("expected", "lag_days", "day_of_month", "business_day", "lag_months"),
    "occurrence": ("every",),
    "freshness": ("max_age_minutes",),
}


class ArrivalState(StrEnum):
    NOT_DUE = "not_due"
    EXPECTED = "expected"
    ON_TIME = "on_time"
    DELAYED = "delayed"
    BREACHED = "breached"
    MISSING = "missing"

    @property
    def status(self) -> ControlStatus:
        if self in (ArrivalState.BREACHED, ArrivalState.MISSING):
            return ControlStatus.AT_RISK
        return ControlStatus.WARNING if self is ArrivalState.DELAYED else ControlStatus.HEALTHY


def timeliness(
    due: datetime,
    done: datetime | None,
    now: datetime,
    grace_minutes: int,
    missing_after_minutes: int | None = None,
) -> ArrivalState:
    """Returns how a deadline stands at `now`. Each limit is inclusive, and late stays late."""
    done = done if done and done <= now else None
    late = (done or now) - due
    if late <= timedelta(0):
        return ArrivalState.ON_TIME if done else ArrivalState.EXPECTED
    if late <= timedelta(minutes=grace_minutes):
        return ArrivalState.DELAYED
    if done or missing_after_minutes is None or late <= timedelta(minutes=missing_after_minutes):
        return ArrivalState.BREACHED
    return ArrivalState.MISSING


class Arrival(Control):
    """Batches arrive when they are due."""

    type = "arrival"
    options_by_mode = _OPTIONS
    mode: Literal["cutoff", "occurrence", "freshness"] = Field(
        "cutoff", description="One batch a period, one for each slot of a cron, or a greatest age."
    )
    expected: ClockTime | None = Field(None, description="Cutoff: the time of day, as `06:00`.")
    days: Days | None = Field(
        None, description="Such as `mon-fri`. Default: all, or `mon-fri` with `business_day`."
    )
    holidays: Holidays | None = Field(
        None, description="Countries (`US`), regions (`GB-ENG`), markets (`NYSE`) and dates."
    )
    lag_days: Count = Field(
        0, le=60, description="Cutoff: delivery days from the business date to the day it is due."
    )
    day_of_month: Count | None = Field(
        None, ge=1, le=31, description="Cutoff: monthly on this day, or the next delivery day."
    )
    business_day: Count | None = Field(
        None, ge=1, le=31, description="Cutoff: monthly, on the month's nth delivery day."
    )
    lag_months: Count = Field(
        0, le=12, description="Monthly: 1 when January's file is due in February."
    )
    every: Cron | None = Field(None, description="Occurrence: a cron, such as `0 * * * *`.")
    max_age_minutes: Minutes | None = Field(
        None, ge=1, description="Freshness: the longest wait after the newest arrival."
    )
    grace_minutes: Minutes = Field(0, description="How long after the cutoff is only `delayed`.")
    missing_after_minutes: Minutes | None = Field(
        None, description="How long after the cutoff an absent batch is `missing`. Default: never."
    )

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for mode, options in _OPTIONS.items():
            for option in options:
                if mode != self.mode and getattr(self, option):
                    raise about(option, f"`{option}` belongs to `mode: {mode}`, not {self.mode}.")
        if getattr(self, needed := _OPTIONS[self.mode][0]) is None:
            raise about(needed, f"`mode: {self.mode}` needs `{needed}`.")
        if self.day_of_month and self.business_day:
            raise about("day_of_month", "give either `day_of_month` or `business_day`.")
        if getattr(self, lag := "lag_days" if self.monthly else "lag_months"):
            raise about(lag, "a monthly delivery takes `lag_months`, and a daily one `lag_days`.")
        if (missing := self.missing_after_minutes) is not None and missing < self.grace_minutes:
            raise about(
                "missing_after_minutes",
                "`missing_after_minutes` cannot be less than `grace_minutes`.",
            )
        if self.every and self.days:
            firing = Workdays(weekdays(self.days), schedule=self.every)
            if not any(date(2000, 1, 1) + offset * DAY in firing for offset in range(28 * 366)):
                raise about("every", "no slot of `every` falls on one of the `days`.")
        return self

    @property
    def monthly(self) -> bool:
        return bool(self.day_of_month or self.business_day)

    @property
    def workdays(self) -> Workdays:
        days = self.days or (("mon-fri",) if self.business_day else ("all",))
        return Workdays(weekdays(days), self.holidays or ())

    def state(self, due: datetime, arrived: datetime | None, now: datetime) -> ArrivalState:
        return timeliness(due, arrived, now, self.grace_minutes, self.missing_after_minutes)

    def describe(self) -> str:
        days = self.workdays.describe()
        only = "" if days == "every day" else f", counting {days.removeprefix('on ')}"
        if self.max_age_minutes:
            when = f"at least every {span(timedelta(minutes=self.max_age_minutes))}{only}"
        elif self.every:
            when = f'at each slot of "{self.every}"{only}'
        elif self.monthly:
            day = (
                f"business day {self.business_day}"
                if self.business_day
                else f"day {self.day_of_month}"
            )
            when = f"by {self.expected:%H:%M} on {day} of each month{only}"
        else:
            when = f"by {self.expected:%H:%M} {days}"
        if lag := self.lag_days or self.lag_months:
            when += f", {count(lag, 'month' if self.monthly else 'such day')} after its date"
        if self.grace_minutes:
            when += f", with {span(timedelta(minutes=self.grace_minutes))} of grace"
        return f"A batch is due {when}."

    def mistakes(
        self, step_names: Sequence[str], feed: Feed | None, has_columns: bool
    ) -> list[str]:
        if not (feed and feed.dated):
            return needs_feed(self, feed)
        if self.mode == "cutoff" and not self.monthly and not holds_day(feed.date_format):
            return ["the files are named by month, so give `day_of_month` or `business_day`."]
        once_a_day = not self.every or all(field.isdigit() for field in self.every.split()[:2])
        if not once_a_day and not holds_time(feed.date_format):
            return [
                "several batches a day need a time in their names. Add %H%M to `date_format`, or "
                "write * for {date} to count files by when they land."
            ]
        return []

"""The range that each figure of a series is expected in, given only the figures before it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median

from gatepost.engine.checks.anomaly.special_days import MonthPattern, holiday_factors
from gatepost.engine.checks.anomaly.trend import Band, Trend

FEWEST_FIGURES = 14
_OPENING = 35
_DAYS_TO_SHIFT = 4
_SENSITIVITIES = {"low": (5.5, 0.2), "medium": (3.8, 0.12), "high": (3.0, 0.03)}
"""The range's reach in deviations, and the share of the forecast that it reaches at least."""
Figure = tuple[date, float]


@dataclass(frozen=True)
class Nature:
    """What is known of a series, apart from its figures."""

    counts: bool = False
    step: float = 0
    """What one more row adds to the figure, where it counts rows or a share of them."""
    sensitivity: str = "medium"
    is_holiday: Callable[[date], bool] = lambda day: False


def expected_ranges(figures: Sequence[Figure], nature: Nature) -> list[Band | None]:
    """A range for each figure, or None where there is too little history."""
    opening = figures[:-1][:_OPENING]
    sizes = [abs(value) for _, value in opening if value]
    follower = _Follower(median(sizes) if sizes else 1, nature)
    strays, bands = set(_early_strays(opening)), []
    for index, (day, value) in enumerate(figures):
        band = follower.take(day, value, young=index < FEWEST_FIGURES, stray=index in strays)
        bands.append(band)
    return bands


def _early_strays(opening: Sequence[Figure]) -> Iterator[int]:
    """Faults among the first figures, which no range could catch, found with hindsight."""
    by_weekday = defaultdict(list)
    for day, value in opening:
        by_weekday[day.weekday()].append(value)
    usual = {weekday: median(values) for weekday, values in by_weekday.items() if len(values) > 2}
    gaps = {
        index: abs(value - usual[day.weekday()]) / (abs(usual[day.weekday()]) or math.inf)
        for index, (day, value) in enumerate(opening)
        if day.weekday() in usual
    }
    if gaps:
        limit = max(0.25, 4 * sorted(gaps.values())[len(gaps) * 3 // 4])
        yield from (index for index, gap in gaps.items() if gap > limit and index < FEWEST_FIGURES)


class _Follower:
    """Gives each figure its range, and then decides what the figure may teach."""

    def __init__(self, usual: float, nature: Nature) -> None:
        self._nature = nature
        self._trend = Trend(usual, counts=nature.counts)
        self._month = MonthPattern()
        self._run: list[tuple[float, Band]] = []
        """The latest figures that all lie on one side of their forecasts."""
        self._last: dict[int, tuple[date, float, int]] = {}
        """By weekday: its last date and figure, and on which side that left its range."""

    def take(self, day: date, value: float, *, young: bool, stray: bool) -> Band | None:
        self._trend.advance(day.weekday())
        plain = None if young else self._plain_band()
        holiday = holiday_factors(day, self._nature.is_holiday)
        factors = holiday or self._month.factors(day)
        if plain is None:
            if not (stray or self._nature.is_holiday(day)):
                self._teach(day, value, value)
            return None
        if not holiday:
            self._month.note(day, value, plain)
        if factors == (1, 1):
            self._judge(day, value, plain)
        elif value in plain and not holiday:
            self._teach(day, value, plain.expected)
        ends = [end * factor for end in (plain.low, plain.high) for factor in factors]
        return Band(plain.expected, min(ends), max(ends))

    def _plain_band(self) -> Band | None:
        deviations, share = _SENSITIVITIES[self._nature.sensitivity]
        if (band := self._trend.band(deviations)) is None:
            return None
        expected, step = band.expected, self._nature.step
        reach = share * abs(expected)
        if self._nature.counts:
            # However steady a small count has been, one or two rows are no news.
            reach += 6 * share * math.sqrt(abs(expected))
        elif step:
            # A share of few rows swings by chance alone.
            reach = max(reach, 0.75 * deviations * math.sqrt(step * abs(expected)))
        low, high = min(band.low, expected - reach), max(band.high, expected + reach)
        if step:
            low, high = (0 if low < step / 20 else low), max(high, max(expected, 0) + 2.5 * step)
        return Band(expected, low, high)

    def _judge(self, day: date, value: float, band: Band) -> None:
        side = (value > band.high) - (value < band.low)
        if self._run and (self._run[-1][0] > self._run[-1][1].expected) != (value > band.expected):
            self._run.clear()
        if self._run or side:
            self._run.append((value, band))
        last_day, _, last_side = self._last.get(day.weekday(), (day, 0, 0))
        # No rows at all is an outage, however long it lasts.
        outage = self._nature.counts and not value
        latest = self._run[-_DAYS_TO_SHIFT - 2 :]
        alarms = sum(figure not in its_band for figure, its_band in latest)
        if side and alarms >= 3 and len(latest) >= _DAYS_TO_SHIFT and not outage:
            self._trend.shift([(figure, its_band.expected) for figure, its_band in latest])
            self._trend.learn(value)
            self._run.clear()
            self._last.clear()
        elif side and side == last_side and day != last_day and len(self._run) <= 2:
            self._trend.score(value, band.expected)
            self._trend.forget_weekday()
            self._trend.learn(value)
            self._last[day.weekday()] = (day, value, 0)
        elif not (side and outage and len(self._run) > 2):
            self._teach(day, value, band.expected, side)

    def _teach(self, day: date, value: float, expected: float, side: int = 0) -> None:
        _, before, _ = self._last.get(day.weekday(), (day, math.nan, 0))
        # A weekday that is always zero says nothing of the others' noise.
        others_differ = any(figure for _, figure, _ in self._last.values())
        if value or before or not others_differ:
            self._trend.score(value, expected)
        if not side:
            self._trend.learn(value)
        self._last[day.weekday()] = (day, value, side)

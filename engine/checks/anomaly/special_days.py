"""The days on which a figure may leave its trend: holidays, and the turns of months."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date
from statistics import median
from typing import NamedTuple

from gatepost.engine.checks.anomaly.trend import Band
from gatepost.engine.controls.calendar import DAY

_BESIDE_HOLIDAY = (0.58, 1.25)
_LAST_DAYS = 5
"""So many days before a month's end are counted back from it, since months differ in length."""


def _working_day(day: date, step: int) -> date:
    """The next day from Monday to Friday, or with a `step` of -1 the last."""
    day += step * DAY
    return day if day.weekday() < 5 else _working_day(day, step)


def holiday_factors(day: date, is_holiday: Callable[[date], bool]) -> tuple[float, float] | None:
    """Returns the lowest and highest multiple of the trend near a holiday, and else None.

    On a holiday any fall is normal, and so on a lone working day between one and a weekend.
    The working days beside a holiday swing less, as do the weekends near it.
    """
    bridged = {0: day + DAY, 4: day - DAY}.get(day.weekday(), day)
    if is_holiday(day) or is_holiday(bridged):
        return 0, _BESIDE_HOLIDAY[1]
    first, last = _working_day(day, -1), _working_day(day, 1)
    if day.weekday() >= 5:
        first, last = first - 2 * DAY, last + 2 * DAY
    near = any(is_holiday(first + n * DAY) for n in range((last - first).days + 1))
    return _BESIDE_HOLIDAY if near else None


class _Turn(NamedTuple):
    """The end or start of a month, which is its last or first day by date, by work, or both."""

    step: int
    """1 for an end, and -1 for a start."""
    by_date: bool
    by_work: bool
    of_quarter: bool


def _kind(day: date) -> _Turn | int:
    for step in (1, -1):
        by_date = (day + step * DAY).month != day.month
        by_work = day.weekday() < 5 and _working_day(day, step).month != day.month
        if by_date or by_work:
            return _Turn(step, by_date, by_work, day.month % 3 == (0 if step == 1 else 1))
    ahead = day + _LAST_DAYS * DAY
    return day.day if ahead.month == day.month else -ahead.day


class MonthPattern:
    """How far each day of the month lay from the trend in earlier months."""

    def __init__(self) -> None:
        self._ratios: dict[_Turn | int, dict[date, float]] = defaultdict(dict)

    def note(self, day: date, value: float, band: Band) -> None:
        if band.expected and (ratio := value / band.expected) > 0:
            is_ordinary = band.expected + 1.4 * (value - band.expected) in band
            self._ratios[_kind(day)][day] = 1 if is_ordinary else ratio

    def _latest(self, day: date, most: int, *kinds: _Turn | int) -> list[float]:
        seen = sorted(pair for kind in kinds for pair in self._ratios[kind].items())
        return [ratio for earlier, ratio in seen if earlier < day - 7 * DAY][-most:]

    def factors(self, day: date) -> tuple[float, float]:
        """The lowest and highest multiple of the trend that this day may be."""
        kind = _kind(day)
        ratios = self._of_turn(day, kind) if isinstance(kind, _Turn) else self._of_day(day, kind)
        return min(ratios), max(ratios)

    def _of_day(self, day: date, number: int) -> list[float]:
        """An ordinary day must have strayed the same way twice."""
        ratios = self._latest(day, 2, number)
        repeats = len(ratios) == 2 and (min(ratios) > 1 or max(ratios) < 1)
        return [1, *ratios] if repeats else [1]

    def _of_turn(self, day: date, turn: _Turn) -> list[float]:
        def alike(of_quarter: bool) -> list[_Turn]:
            ways = ((True, True), (True, False), (False, True))
            return [_Turn(turn.step, *way, of_quarter) for way in ways]

        ratios = self._latest(day, 5, turn._replace(of_quarter=False))
        if len(ratios) > 2:
            ratios = [median(ratios)]
        elif len(ratios) == 1:
            ratios.append(1)
        elif not ratios:
            ratios = [
                1,
                *(self._latest(day, 2, *alike(False)) or self._latest(day, 1, *alike(True))),
            ]
        return ratios + (self._latest(day, 2, *alike(True)) if turn.of_quarter else [])

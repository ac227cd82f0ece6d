"""The row count and the measured values over recent runs, as the geometry of small bar charts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from gatepost.engine.checks.base import ROWS, Check
from gatepost.engine.checks.runner import CheckResult, checks_by_id
from gatepost.engine.english import count
from gatepost.engine.history.records import Run

SLOTS, SLOT_WIDTH, HEIGHT = 20, 12, 56
MOST_CHARTS = 6


@dataclass(frozen=True)
class Point:
    name: str
    """The run or the day."""
    value: float | None
    text: str = "nothing measured"
    failing: bool = False
    expected: tuple[float, float] | None = None
    expected_text: str | None = None


@dataclass(frozen=True)
class Span:
    """A stretch of the vertical axis, from its top."""

    y: float
    height: float


@dataclass(frozen=True)
class Bar:
    x: int
    span: Span
    band: Span | None
    """Where it was expected to end."""
    point: Point


@dataclass(frozen=True)
class Chart:
    title: str
    bars: tuple[Bar, ...]
    """Oldest first, from a baseline of zero."""
    latest: Point
    extent: str


def charts(runs: Sequence[Run], position: int) -> list[Chart]:
    """Returns the charts for the last of the `runs`, which has rows at `position`."""
    run = runs[-1]
    name = run.steps[position - 1].name if position else None
    found = [_chart(f"Rows at {name or 'the source'}", [_rows(other, name) for other in runs])]
    # Those with a band come before those that passed, since only a chart can show it.
    ranked = sorted(_measured(run), key=lambda m: (not m[2].objects, m[2].low is None))
    for step, check, result in ranked:
        title, banded = check.chart_title, result.low is not None
        if result.series == ROWS and not banded:
            title = f"Rows at {step}"
        if result.days:
            found.append(_chart(title, list(_days(check, result)), "day"))
        elif title not in (chart.title for chart in found) or result.series != ROWS:
            found.append(_chart(title, [_in_run(other, step, result.id, check) for other in runs]))
    return found[:MOST_CHARTS]


def _measured(run: Run) -> Iterator[tuple[str, Check, CheckResult]]:
    for step in run.steps:
        checks = checks_by_id(run.definition(step.position).checks)
        for result in step.checks:
            if result.measured is not None and math.isfinite(result.measured):
                yield step.name, checks[result.id], result


def _rows(run: Run, name: str | None) -> Point:
    table = (run.tables or {}).get("source")
    if name:
        table = next((step.table for step in run.steps if step.name == name), None)
    label = f"Run {run.id}"
    return Point(label, table.rows, f"{table.rows:,}") if table else Point(label, None)


def _in_run(run: Run, step: str, check_id: str, check: Check) -> Point:
    results = (c for s in run.steps if s.name == step for c in s.checks if c.id == check_id)
    result, name = next(results, None), f"Run {run.id}"
    if result is None or result.measured is None or not math.isfinite(result.measured):
        return Point(name, None)
    return _point(name, check, result.measured, result.low, result.high, result.objects)


def _days(check: Check, result: CheckResult) -> Iterator[Point]:
    for figure in result.days or ():
        day, value = date.fromisoformat(figure["day"]), figure["value"]
        low, high = figure["low"], figure["high"]
        outside = low is not None and high is not None and not low <= value <= high
        yield _point(f"{day:%a} {day.day} {day:%b}", check, value, low, high, outside)


def _point(
    name: str, check: Check, value: float, low: float | None, high: float | None, failing: bool
) -> Point:
    if low is None or high is None:
        return Point(name, value, check.shown(value), failing)
    expected = f"{check.shown_range(low, high, value)} expected"
    return Point(name, value, check.shown(value), failing, (low, high), expected)


def _chart(title: str, points: Sequence[Point], noun: str = "run") -> Chart:
    known = sorted((p for p in points if p.value is not None), key=lambda p: p.value or 0)
    low, high = known[0], known[-1]
    ends = [0, *(end for p in known for end in (p.value or 0, *(p.expected or ())))]
    top, scale = max(ends), HEIGHT / (max(ends) - min(ends) or 1)
    top = top if any(ends) else 1

    def span(one: float, other: float) -> Span:
        height = max(round(abs(one - other) * scale, 1), 2)
        return Span(min(round((top - max(one, other)) * scale, 1), HEIGHT - height), height)

    bars = tuple(
        Bar(slot * SLOT_WIDTH, span(0, p.value), span(*p.expected) if p.expected else None, p)
        for slot, p in enumerate(points, SLOTS - len(points))
        if p.value is not None
    )
    extent = f"{low.text} to {high.text} over {count(len(known), noun)}"
    if low.value == high.value:
        extent = f"The same in {len(known)} {noun}s" if len(known) > 1 else f"No earlier {noun}"
    if expected := points[-1].expected_text:
        extent = f"Shaded: {expected}"
    return Chart(title, bars, points[-1], extent)

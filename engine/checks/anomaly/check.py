import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator
from sqlglot import exp

from gatepost.engine.checks.base import (
    CHECKED,
    ROWS,
    Check,
    CheckStatus,
    DayFigure,
    Numbers,
    Subject,
    Verdict,
    no_data,
    passes_if,
)
from gatepost.engine.checks.shared_scan import open_subject
from gatepost.engine.config.fields import Text
from gatepost.engine.config.messages import about
from gatepost.engine.controls.calendar import WEEKDAYS, Holidays, Workdays
from gatepost.engine.english import capital, count, figure
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.expressions import count_present, number_sql, time_sql
from gatepost.engine.tables.sql import to_sql
from gatepost.engine.tables.table import loose

if TYPE_CHECKING:
    from gatepost.engine.checks.anomaly.forecast import Figure
    from gatepost.engine.checks.anomaly.trend import Band

MOST_FIGURES = 400
_DAYS_CHARTED = 20


class Anomaly(Check):
    """Passes when a figure is in the range that its history leads one to expect."""

    type = "anomaly"

    metric: Literal["row_count", "null_percent", "sum", "mean"] = Field(
        "row_count", description="The figure to watch."
    )
    column: Text | None = Field(None, description="The column, unless rows are counted.")
    by_day: Text | None = Field(
        None, description="A column of dates. The latest day is held to the table's earlier days."
    )
    sensitivity: Literal["low", "medium", "high"] = Field(
        "medium", description="Higher finds smaller changes, with more false alarms."
    )
    holidays: Holidays | None = Field(
        None, description="Calendars such as `US`, or dates. A fall is normal around them."
    )

    @model_validator(mode="after")
    def _has_what_its_metric_needs(self) -> Self:
        if self.metric == "row_count" and self.column:
            raise about("column", "a row count takes no `column`. Set `metric`, or remove it.")
        if self.metric != "row_count" and not self.column:
            raise about("column", f"give the `column` whose {self.metric} to watch.")
        return self

    @property
    def _figure(self) -> str:
        return {
            "row_count": "row count",
            "null_percent": f"share of empty {self.column}",
            "sum": f"total of {self.column}",
            "mean": f"mean of {self.column}",
        }[self.metric]

    def condition(self) -> str:
        if self.by_day:
            return f"the {self._figure} on the latest {self.by_day} is in line with earlier days"
        return f"the {self._figure} is in line with earlier runs"

    @property
    def chart_title(self) -> str:
        by = f" by {self.by_day}" if self.by_day else ""
        return capital(self._figure) + by

    def shown(self, measured: float) -> str:
        return super().shown(measured) + "%" * (self.metric == "null_percent")

    def shown_range(self, low: float, high: float, value: float) -> str:
        """Formats the ends to three digits, rounded so that they never contradict the verdict."""
        ends = (low, min(high, 100) if self.metric == "null_percent" else high)
        place = Decimal(1).scaleb(Decimal(max(map(abs, ends)) or 1).adjusted() - 2)
        inside, inward = low <= value <= high, (ROUND_CEILING, ROUND_FLOOR)
        usual = (ROUND_HALF_EVEN, ROUND_HALF_EVEN)
        if self.metric == "row_count" and place <= 1:
            place, usual = Decimal(1), inward
        for ways in (usual, inward[::-1] if inside else inward):
            pairs = zip(ends, ways, strict=True)
            first, last = (Decimal(end).quantize(place, way) + 0 for end, way in pairs)
            if (first <= value <= last) == inside:
                break
        unit = "%" * (self.metric == "null_percent")
        return f"{figure(first)}{unit} to {figure(last)}{unit}"

    def columns_judged(self) -> list[str]:
        return [name for name in (self.column, self.by_day) if name]

    @property
    def columns_shown(self) -> list[str]:
        """The columns whose values its figures give away."""
        summed = self.column if self.metric in ("sum", "mean") else None
        return [name for name in (summed, self.by_day) if name]

    @property
    def remembers(self) -> str | None:
        if self.by_day:
            return None
        return f"{self.metric} of {loose(self.column)}" if self.column else ROWS

    @property
    def scans_alone(self) -> bool:
        return self.by_day is not None

    def measures(self, subject: Subject) -> dict[str, exp.Expr]:
        measures: dict[str, exp.Expr] = {"rows": exp.Count(this=exp.Star())}
        if self.column:
            column = subject.table.column(self.column)
            measures["present"] = count_present(column)
            if self.metric != "null_percent":
                _require_public(self.column, subject)
                measures["total"] = exp.Sum(this=number_sql(column))
        return measures

    def scan(self, subject: Subject, into: Path, timeout: timedelta) -> Numbers:
        _require_public(self.by_day or "", subject)
        day = to_sql(exp.cast(time_sql(subject.table.column(self.by_day or "")), "date"))
        measures = self.measures(subject)
        today = max(subject.today, subject.started.astimezone(ZoneInfo(subject.zone)).date())
        tomorrow = today + timedelta(days=1)
        # Two groups come before the days: the rows with no date, and all those in the future.
        query = f"""
            SELECT CASE WHEN {day} > DATE '{today}' THEN DATE '{tomorrow}'
                        WHEN {day} >= DATE '0002-01-01' THEN {day} END AS __gatepost_day,
                   {", ".join(map(to_sql, measures.values()))}
            FROM {CHECKED} GROUP BY 1 ORDER BY 1 DESC NULLS FIRST LIMIT {MOST_FIGURES + 3}
        """
        with open_subject(subject, timeout) as opened:
            rows = reversed(opened.fetch(query))
        days = {day: dict(zip(measures, own, strict=True)) for day, *own in rows}
        undated, ahead = (days.pop(key, {"rows": 0})["rows"] for key in (None, tomorrow))
        return {"days": [*days.items()][-MOST_FIGURES - 1 :], "undated": undated, "ahead": ahead}

    def _value(self, numbers: Numbers) -> float | None:
        rows = numbers["rows"]
        if self.metric == "row_count":
            return float(rows)
        if self.metric == "null_percent":
            return 100 * (rows - numbers["present"]) / rows if rows else None
        if numbers["total"] is None:
            return None
        return float(numbers["total"]) / ((self.metric == "mean" and numbers["present"]) or 1)

    def _earlier_runs(self, subject: Subject) -> list["Figure"]:
        """Returns a figure for each other batch: those of the same hour, once there are enough."""
        from gatepost.engine.checks.anomaly.forecast import FEWEST_FIGURES

        batch = subject.batch
        by_batch = {m.batch or n: m for n, m in enumerate(subject.earlier(self))}
        earlier = [m for key, m in by_batch.items() if key != batch and m.day <= subject.today]
        same_time = [m for m in earlier if batch and m.batch and m.batch[10:] == batch[10:]]
        chosen = same_time if len(same_time) >= FEWEST_FIGURES else earlier
        return sorted(((m.day, m.value) for m in chosen), key=lambda pair: pair[0])[-MOST_FIGURES:]

    def judge(self, numbers: Numbers, subject: Subject) -> Verdict:
        days = numbers["days"] if self.by_day else [(subject.today, numbers)]
        if not days:
            why = "without a date, or in the future" if numbers["ahead"] else "without a date"
            return no_data(subject.table.rows, why)
        verdict, latest = self._judge_latest(days, subject), days[-1][1]
        left_out = {
            "in the future left out": numbers.get("ahead", 0),
            "with no date left out": numbers.get("undated", 0),
            "skipped as empty": latest["rows"] - latest["present"] if "total" in latest else 0,
        }
        if verdict.status is CheckStatus.NO_DATA or not any(left_out.values()):
            return verdict
        notes = "".join(f"; {count(rows, 'row')} {why}" for why, rows in left_out.items() if rows)
        return replace(verdict, message=verdict.message + notes, skipped=sum(left_out.values()))

    def _judge_latest(self, days: Sequence[tuple[date, Numbers]], subject: Subject) -> Verdict:
        # numpy takes a tenth of a second to import, which other checks need not wait for.
        from gatepost.engine.checks.anomaly.forecast import FEWEST_FIGURES, Nature, expected_ranges

        day, latest = days[-1]
        if (value := self._value(latest)) is None:
            return no_data(latest["rows"])
        if not math.isfinite(value):
            return Verdict(CheckStatus.FAILED, f"{self.column} holds NaN or infinity")
        earlier = self._earlier_runs(subject)
        earlier += [(d, v) for d, own in days[:-1] if (v := self._value(own)) is not None]
        figures = [*((d, v) for d, v in earlier if math.isfinite(v)), (day, value)]
        step = {"row_count": 1, "null_percent": 100 / (latest["rows"] or 1)}.get(self.metric, 0)
        nature = Nature(self.metric == "row_count", step, self.sensitivity, self._is_holiday)
        bands = expected_ranges(figures, nature)
        charted = _charted(figures, bands) if self.by_day else None
        message, weekday = self._said(value, day), WEEKDAYS[day.weekday()]
        if (band := bands[-1]) is None:
            need = f"no {weekday} to compare with yet"
            if len(figures) <= FEWEST_FIGURES:
                noun = "days" if self.by_day else "runs"
                need = f"{len(figures) - 1} of the {FEWEST_FIGURES} earlier {noun} that it needs"
            message += f"; still learning, with {need}"
            return Verdict(CheckStatus.LEARNING, message, value, days=charted)
        occasion = "holiday" if self._is_holiday(day) else weekday
        message += f"; {self.shown_range(band.low, band.high, value)} expected for a {occasion}"
        status = passes_if(value in band)
        return Verdict(status, message, value, low=band.low, high=band.high, days=charted)

    def _is_holiday(self, day: date) -> bool:
        return day not in Workdays(holidays=self.holidays or ())

    def _said(self, value: float, day: date) -> str:
        said = {
            "row_count": count(int(value), "row"),
            "null_percent": f"{self.shown(value)} empty",
            "sum": f"a total of {self.shown(value)}",
            "mean": f"a mean of {self.shown(value)}",
        }[self.metric]
        return f"{said} on the latest day, {day}" if self.by_day else said


def _require_public(name: str, subject: Subject) -> None:
    if (column := subject.table.column(name)).private:
        raise GatepostError(
            f'"{column.name}" is private, and this check would show its figures to everyone who '
            "is notified. Use a `custom` check on it instead."
        )


def _charted(figures: Sequence["Figure"], bands: Sequence["Band | None"]) -> list[DayFigure]:
    return [
        DayFigure(
            day=day.isoformat(),
            value=value,
            low=band.low if band else None,
            high=band.high if band else None,
        )
        for (day, value), band in zip(figures[-_DAYS_CHARTED:], bands[-_DAYS_CHARTED:], strict=True)
    ]

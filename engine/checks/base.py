"""What every check is given, what it must do, and what it gives back."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Literal, TypedDict

from pydantic import Field
from sqlglot import exp

from gatepost.engine.config.fields import Parameters, Percent, Switchable, Text
from gatepost.engine.config.messages import about
from gatepost.engine.english import count, figure, percent, suggestion
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.expressions import count_where
from gatepost.engine.tables.guard import parse_condition, parse_row_filter
from gatepost.engine.tables.spelling import is_placeholder
from gatepost.engine.tables.sql import column_name, parameter_sql
from gatepost.engine.tables.table import Column, Table

CHECKED = "input"
"""The name by which SQL knows the table that is checked."""
ROWS = "rows"
"""The name of the row count in a pipeline's history."""
EXCUSED = "excused"
"""Among a check's numbers, how many rows break it but are accepted."""
Numbers = Mapping[str, Any]
Severity = Literal["error", "warn"]


class CheckStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NO_DATA = "no_data"
    LEARNING = "learning"
    ERROR = "error"


@dataclass(frozen=True)
class Measure:
    """A figure that a check measured in an earlier run, whose data went past the Data Check."""

    day: date
    batch: str | None
    value: float
    accepted: bool = True
    """False if it made its Data Check fail, and no person released it."""


@dataclass(frozen=True)
class Subject:
    """A table to check, and what checks may compare it with."""

    table: Table
    today: date
    parameters: Parameters = field(default_factory=dict)
    others: Mapping[str, Table] = field(default_factory=dict)
    zone: str = "UTC"
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    batch: str | None = None
    history: Callable[[str], Sequence[Measure]] | None = None
    """Gives the earlier measures of a series, oldest first. None for a pipeline's first data."""
    key: Sequence[str] = ()
    """The columns that name a row."""
    accepted: Sequence[tuple["Check", Mapping[str, int]]] = ()
    """For a check, the keys whose rows do not break it, each with the id of its acceptance."""

    @property
    def tables(self) -> dict[str, Table]:
        return {**self.others, CHECKED: self.table}

    def other(self, name: str) -> Table:
        require_table(name, self.others)
        return self.others[name]

    def accepted_keys(self, check: "Check") -> Mapping[str, int]:
        return next((keys for known, keys in self.accepted if known == check), {})

    def earlier(self, check: "Check") -> Sequence[Measure]:
        return self.history(check.series) if self.history and check.series else ()


class DayFigure(TypedDict):
    """One day of a table, and the range that was expected of it."""

    day: str
    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Verdict:
    status: CheckStatus
    message: str
    measured: float | None = None
    violations: int | None = None
    skipped: int | None = None
    low: float | None = None
    high: float | None = None
    days: Sequence[DayFigure] | None = None
    warns: bool = False
    """It flags the run, though the check has not failed."""


def passes_if(holds: bool) -> CheckStatus:
    return CheckStatus.PASSED if holds else CheckStatus.FAILED


def no_data(rows: int, why: str = "empty") -> Verdict:
    reason = f"every row ({rows:,}) is {why}" if rows else "there are no rows"
    return Verdict(CheckStatus.NO_DATA, f"nothing to check: {reason}", skipped=rows)


def share(part: int, rows: int) -> str:
    return f"{part:,} of {count(rows, 'row')}" + (f" ({percent(part, rows)})" if part else "")


def one_line(sql: str) -> str:
    return " ".join(sql.split())


def require_one(check: Switchable, *options: str) -> None:
    given = [name for name in options if getattr(check, name) is not None]
    if len(given) != 1:
        keys = {name: type(check).model_fields[name].alias or name for name in options}
        names = ", ".join(f"`{key}`" for key in keys.values())
        raise about(keys[(given or options)[0]], f"give one of {names}.")


def require_table(name: str, tables: Collection[str]) -> None:
    if name not in tables:
        raise GatepostError(f'There is no table "{name}". {suggestion(name, tables)}')


@contextmanager
def in_table(name: str) -> Iterator[None]:
    """Makes an error about a column say which other table's column it means."""
    try:
        yield
    except GatepostError as error:
        raise GatepostError(f"In {name}: {error.message}", detail=error.detail) from None


def require_meaning(ambiguity: str | None) -> None:
    if ambiguity:
        raise GatepostError(ambiguity)


def require_parameters(condition: exp.Expr, parameters: Parameters) -> None:
    for marker in condition.find_all(exp.Placeholder):
        parameter_sql(marker.name, parameters)


@lru_cache(maxsize=1024)
def columns_in(condition: str | None) -> tuple[str, ...]:
    """Returns the columns that a condition names. One that cannot be read names none."""
    with suppress(GatepostError):
        if condition:
            found = parse_condition(condition).find_all(exp.Column, bfs=False)
            return tuple(dict.fromkeys(map(column_name, found)))
    return ()


class Check(Switchable):
    """A check measures a table, then judges the numbers.

    The runner applies `where` and `severity`, so a subclass sees only the chosen rows.
    """

    type: ClassVar[str]
    counts_empties: ClassVar[bool] = False
    """Most checks skip empty values."""

    id: Text | None = Field(None, description="Its name. Default: its type and column.")
    prompt: Text | None = Field(None, description="The rule in words, which people read first.")
    where: Text | None = Field(
        None, description="Only rows that meet this condition count, such as `status = 'paid'`."
    )
    severity: Severity = Field(
        "error", description="With `warn`, a failure flags the run and stops nothing."
    )
    allow_empty: bool = Field(False, description="Having nothing to judge is no failure.")

    # In words

    @abstractmethod
    def condition(self) -> str:
        """Returns the words that follow "passes when"."""

    @property
    def rule(self) -> str:
        """Exactly what must hold, and for which rows."""
        among = f", among rows where {one_line(self.where)}" if self.where else ""
        return self.condition() + among

    @property
    def words(self) -> str:
        """Its name for people: its author's words, or else the exact rule."""
        return one_line(self.prompt) if self.prompt else self.rule

    @property
    def sentence(self) -> str:
        """`passes when …`, with its author's words before the exact rule."""
        return "passes when " + (f'"{self.words}" ({self.rule})' if self.prompt else self.rule)

    @property
    def chosen_id(self) -> str | None:
        """Its id if a person chose that, such as a rule book's number, and not one made for it."""
        return self.id if self.id and not self.id.startswith(self.type) else None

    @property
    def about(self) -> str | None:
        """The column or columns, as written."""
        return getattr(self, "column", None)

    @property
    def id_subject(self) -> str | None:
        """What follows its type in the id that it gets when it is added by an edit."""
        return self.about and self.about.replace(", ", "+")

    @property
    def chart_title(self) -> str:
        return self.words

    def shown(self, measured: float) -> str:
        """Formats a figure that it measured, for a chart's label."""
        return figure(Decimal(f"{measured:.2f}" if abs(measured) >= 1 else f"{measured:.3g}"))

    def shown_range(self, low: float, high: float, value: float) -> str:
        """Formats the range in which `value` was expected."""
        return f"{self.shown(low)} to {self.shown(high)}"

    # Before there is data

    def takes_as_empty(self, column: Column, subject: Subject) -> exp.Expr:
        """True for a row in which it counts a text such as NA in this column as empty."""
        return is_placeholder(column)

    def columns_judged(self) -> Sequence[str]:
        """The checked table's columns that its own options name."""
        return [self.about] if self.about else []

    def columns_read(self) -> list[str] | None:
        """Every column of the checked table that it needs. None if that could be any."""
        return [*self.columns_judged(), *columns_in(self.where)]

    def lint(self, tables: Collection[str], parameters: Parameters) -> None:
        """Raises GatepostError for a mistake that can be found with no data."""
        if self.where:
            require_parameters(parse_row_filter(self.where), parameters)

    def written_sql(self) -> Iterator[exp.Expr]:
        """The SQL that comes from its options, which Spark may be unable to run."""
        if self.where:
            yield parse_row_filter(self.where)

    # History

    @property
    def remembers(self) -> str | None:
        """The name of the figure that it measures, if later runs need it as history."""
        return None

    @property
    def series(self) -> str | None:
        """The key of its history. It outlasts a change of id or bounds."""
        among = f" where {one_line(self.where)}" if self.where else ""
        return self.remembers and self.remembers + among

    # Judging

    def measures(self, subject: Subject) -> dict[str, exp.Expr]:
        """The aggregates that `judge` needs from the shared scan."""
        return {}

    @property
    def scans_alone(self) -> bool:
        """Whether its numbers come from `scan`, since aggregates cannot give them."""
        return False

    def scan(self, subject: Subject, into: Path, timeout: timedelta) -> Numbers:
        """Runs its own queries. It may save a table at `into`, which is removed afterwards."""
        raise NotImplementedError

    @abstractmethod
    def judge(self, numbers: Numbers, subject: Subject) -> Verdict:
        """Decides the check from the numbers that `measures` or `scan` gave."""

    def violation(self, subject: Subject) -> exp.Expr | None:
        """Returns SQL that is true for the rows that break it. None if it names no rows."""
        return None

    # Accepted rows

    def row_key(self, key: Sequence[str]) -> Sequence[str]:
        """The columns that name one of its violations, given those that name a row of the table."""
        return key

    def excusal(self, violations: Table) -> dict[str, str]:
        """SQL for what one accepted violation adds to each of the numbers that `judge` takes."""
        return {"violations": "-1"}


class FindingsCheck(Check):
    """A check whose violations are a table of their own, and not rows of the checked one."""

    @property
    def scans_alone(self) -> bool:
        return True

    @abstractmethod
    def findings(self, subject: Subject, into: Path, timeout: timedelta) -> Table: ...


class PercentCheck(Check):
    """A check that measures a share of rows."""

    def shown(self, measured: float) -> str:
        return percent(Decimal(str(measured)), 100)


def row_counts(holds: exp.Expr) -> dict[str, exp.Expr]:
    """Returns the aggregates that `RowCheck.judge` takes."""
    return {"judged": exp.Count(this=holds), "violations": count_where(exp.not_(holds))}


class RowCheck(PercentCheck):
    """A check that each row meets, breaks, or gives nothing to judge."""

    tolerance: Percent = Field(Decimal(0), description="The percent of all rows that may violate.")

    @abstractmethod
    def requirement(self) -> str:
        """What must hold, in words."""

    @abstractmethod
    def holds(self, subject: Subject) -> exp.Expr:
        """Returns SQL that is true or false for each row, or NULL for one that is skipped."""

    def condition(self) -> str:
        allowance = f", for all but {figure(self.tolerance)}% of rows" if self.tolerance else ""
        return self.requirement() + allowance

    @property
    def chart_title(self) -> str:
        return f"Rows that break: {self.words}"

    @property
    def skips(self) -> str:
        return "empty"

    def violation(self, subject: Subject) -> exp.Expr | None:
        return exp.not_(self.holds(subject))

    def measures(self, subject: Subject) -> dict[str, exp.Expr]:
        return row_counts(self.holds(subject))

    def judge(self, numbers: Numbers, subject: Subject) -> Verdict:
        rows, violations = subject.table.rows, numbers["violations"]
        skipped = rows - numbers["judged"]
        if skipped == rows:
            return no_data(rows, self.skips)
        message = f"broken by {share(violations, rows)}"
        if not violations:
            message = f"holds for {count(rows - skipped - numbers.get(EXCUSED, 0), 'row')}"
        if skipped:
            message += f"; {skipped:,} skipped as {self.skips}"
        status = passes_if(100 * violations <= self.tolerance * rows)
        return Verdict(status, message, 100 * violations / rows, violations, skipped)

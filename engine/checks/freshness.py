from datetime import UTC, timedelta

from pydantic import Field
from sqlglot import exp

from gatepost.engine.checks.base import (
    Check,
    CheckStatus,
    Numbers,
    Subject,
    Verdict,
    no_data,
    passes_if,
)
from gatepost.engine.config.fields import Duration, Text
from gatepost.engine.controls.calendar import span
from gatepost.engine.english import count
from gatepost.engine.tables.expressions import case, count_where, time_sql


class Freshness(Check):
    """Passes when a column's newest date or time is recent, counted to the run's start."""

    type = "freshness"

    column: Text = Field(description="The column of dates or timestamps.")
    max_age: Duration = Field(description="Such as `6h` or `2d`. A date counts from its midnight.")

    def condition(self) -> str:
        return f"the newest {self.column} is at most {span(self.max_age)} old"

    @property
    def chart_title(self) -> str:
        return f"{self.column}: age"

    @property
    def columns_shown(self) -> list[str]:
        """The columns whose values its figures give away."""
        return [self.column]

    def shown(self, measured: float) -> str:
        return span(timedelta(hours=measured))

    def measures(self, subject: Subject) -> dict[str, exp.Expr]:
        value = time_sql(subject.table.column(self.column))
        # The session's zone is the pipeline's, so that is where a time with no zone lands.
        instant = exp.cast(value, "timestamptz")
        start = exp.cast(
            exp.Literal.string(subject.started.astimezone(UTC).isoformat()), "timestamptz"
        )
        ahead = exp.GT(this=instant.copy(), expression=start.copy())
        newest = exp.Max(this=case(ahead.copy(), exp.Null(), instant))
        return {
            "present": exp.Count(this=value.copy()),
            "ahead": count_where(ahead),
            "age": exp.DateDiff(this=start, expression=newest, unit=exp.var("SECOND")),
        }

    def judge(self, numbers: Numbers, subject: Subject) -> Verdict:
        rows, ahead = subject.table.rows, numbers["ahead"]
        if not numbers["present"]:
            return no_data(rows)
        skipped = rows - numbers["present"] + ahead
        if numbers["age"] is None:
            message = "every value is in the future, which proves nothing"
            return Verdict(CheckStatus.FAILED, message, skipped=skipped)
        age = timedelta(seconds=numbers["age"])
        fresh = age <= self.max_age
        message, hours = f"the newest is {span(age)} old", age / timedelta(hours=1)
        # The age would give away the newest value.
        private = subject.table.column(self.column).private
        if private:
            message = f"the newest is {'recent enough' if fresh else 'too old'}"
        if ahead:
            message += f"; {count(ahead, 'value')} in the future left out"
        return Verdict(passes_if(fresh), message, None if private else hours, None, skipped)

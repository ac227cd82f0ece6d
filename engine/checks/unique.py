from decimal import Decimal
from typing import Self

from pydantic import Field, model_validator
from sqlglot import exp

from gatepost.engine.checks.base import (
    EXCUSED,
    Numbers,
    PercentCheck,
    Subject,
    Verdict,
    no_data,
    passes_if,
    require_one,
)
from gatepost.engine.config.fields import Names, Percent, Text
from gatepost.engine.english import count, figure, listing, percent
from gatepost.engine.tables.expressions import case, is_empty, present
from gatepost.engine.tables.spelling import identity
from gatepost.engine.tables.sql import column_sql
from gatepost.engine.tables.table import ROW_NUMBER, Table


class Unique(PercentCheck):
    """Passes when values do not repeat. A key is skipped when all of its columns are empty."""

    type = "unique"

    column: Text | None = Field(None, description="The column.")
    columns: Names | None = Field(None, description="Columns that are unique together.")
    at_least: Percent = Field(Decimal(100), description="The percent that must be distinct.")

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        require_one(self, "column", "columns")
        return self

    @property
    def key(self) -> tuple[str, ...]:
        return self.columns or (self.column or "",)

    @property
    def about(self) -> str:
        return ", ".join(self.key)

    @property
    def chart_title(self) -> str:
        return f"{self.about}: distinct"

    def columns_judged(self) -> tuple[str, ...]:
        return self.key

    def condition(self) -> str:
        key = f"each {'combination of ' if len(self.key) > 1 else ''}{listing(self.key)}"
        if self.at_least == 100:
            return f"{key} appears only once"
        return f"at least {figure(self.at_least)}% of {listing(self.key)} values are distinct"

    def _empty(self, subject: Subject) -> exp.Expr:
        return exp.and_(*(is_empty(subject.table.column(name)) for name in self.key))

    def _values(self, subject: Subject) -> list[exp.Expr]:
        return [identity(subject.table.column(name)) for name in self.key]

    def _key(self, subject: Subject, values: list[exp.Expr]) -> exp.Expr:
        if len(values) == 1:
            return values[0]
        return case(self._empty(subject), exp.Null(), exp.Tuple(expressions=values))

    def _spelt_variously(self, subject: Subject) -> list[str]:
        """The key's columns that may have delivered one number as both 10.5 and 10.50."""
        columns = map(subject.table.column, self.key)
        return [column.name for column in columns if column.has_copy and column.may_be_codes]

    def measures(self, subject: Subject) -> dict[str, exp.Expr]:
        key = self._key(subject, self._values(subject))
        found: dict[str, exp.Expr] = {
            "judged": exp.Count(this=key.copy()),
            "distinct": exp.Count(this=exp.Distinct(expressions=[key])),
        }
        if self._spelt_variously(subject):
            key = self._key(subject, [present(subject.table.column(name)) for name in self.key])
            found["as_numbers"] = exp.Count(this=exp.Distinct(expressions=[key]))
        return found

    def violation(self, subject: Subject) -> exp.Expr:
        """Every row of a key but its last, which is the one that `remove_duplicates` keeps."""
        last = exp.Window(
            this=exp.Max(this=column_sql(ROW_NUMBER)), partition_by=self._values(subject)
        )
        repeated = exp.LT(this=column_sql(ROW_NUMBER), expression=last)
        return exp.and_(exp.not_(self._empty(subject)), repeated)

    def excusal(self, violations: Table) -> dict[str, str]:
        return {"distinct": "1"}

    def judge(self, numbers: Numbers, subject: Subject) -> Verdict:
        rows, judged, distinct = subject.table.rows, numbers["judged"], numbers["distinct"]
        skipped = rows - judged
        if judged == 0:
            return no_data(rows)
        repeats = judged - distinct
        message = f"no duplicates in {count(judged, 'row')}"
        if repeats:
            message = f"{count(repeats, 'duplicate')} in {count(judged, 'row')}"
            message += f" ({percent(distinct, judged)} distinct)"
        if "as_numbers" in numbers and EXCUSED not in numbers:
            message += self._twins(distinct - numbers["as_numbers"], subject)
        if skipped:
            message += f"; {skipped:,} skipped as empty"
        status = passes_if(100 * distinct >= self.at_least * judged)
        return Verdict(status, message, 100 * distinct / judged, repeats, skipped)

    def _twins(self, twins: int, subject: Subject) -> str:
        advice = f"register {listing(self._spelt_variously(subject))} as `number` to compare values"
        return f"; {count(twins, 'key')} told apart only by spelling, so {advice}" if twins else ""

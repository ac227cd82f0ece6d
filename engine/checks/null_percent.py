from typing import Self

from pydantic import Field, model_validator
from sqlglot import exp

from gatepost.engine.checks.base import (
    Numbers,
    PercentCheck,
    Subject,
    Verdict,
    no_data,
    passes_if,
    require_one,
    share,
)
from gatepost.engine.config.fields import Percent, Text
from gatepost.engine.config.messages import about
from gatepost.engine.english import count, figure
from gatepost.engine.tables.expressions import count_present, count_where, is_empty
from gatepost.engine.tables.sql import column_sql
from gatepost.engine.tables.table import NA_LIKE, Kind, Table


class NullPercent(PercentCheck):
    """Passes when the right share of a column is empty."""

    type = "null_percent"
    counts_empties = True

    column: Text = Field(description="The column.")
    less_than: Percent | None = Field(None, description="Fewer than this percent are empty.")
    greater_than: Percent | None = Field(None, description="More than this percent are empty.")
    exactly: Percent | None = Field(None, description="Exactly this percent are empty.")

    @model_validator(mode="after")
    def _has_one_condition(self) -> Self:
        require_one(self, "less_than", "greater_than", "exactly")
        if self.less_than == 0:
            raise about(
                "less_than", "`less_than: 0` can never pass. For no empty values: `exactly: 0`."
            )
        return self

    def condition(self) -> str:
        if self.less_than is not None:
            return f"{self.column} is empty in less than {figure(self.less_than)}% of rows"
        if self.greater_than is not None:
            return f"{self.column} is empty in more than {figure(self.greater_than)}% of rows"
        if self.exactly:
            return f"{self.column} is empty in exactly {figure(self.exactly)}% of rows"
        return f"{self.column} is never empty"

    @property
    def chart_title(self) -> str:
        return f"{self.column}: empty"

    def measures(self, subject: Subject) -> dict[str, exp.Expr]:
        column = subject.table.column(self.column)
        measures = {"present": count_present(column)}
        if column.kind is Kind.TEXT and not (column.untyped or column.only_null_is_empty):
            # As equalities, which are far quicker than IN.
            tests = (column_sql(column.name).eq(spelling) for spelling in NA_LIKE)
            measures["na_like"] = count_where(exp.or_(*tests))
        return measures

    def violation(self, subject: Subject) -> exp.Expr | None:
        wants_empties = self.greater_than is not None or self.exactly
        return None if wants_empties else is_empty(subject.table.column(self.column))

    def excusal(self, violations: Table) -> dict[str, str]:
        return {"present": "1"}

    def judge(self, numbers: Numbers, subject: Subject) -> Verdict:
        rows = subject.table.rows
        empty = rows - numbers["present"]
        if rows == 0:
            return no_data(rows)
        if self.less_than is not None:
            holds = 100 * empty < self.less_than * rows
        elif self.greater_than is not None:
            holds = 100 * empty > self.greater_than * rows
        else:
            holds = 100 * empty == (self.exactly or 0) * rows
        message = f"empty in {share(empty, rows)}"
        if na_like := numbers.get("na_like"):
            message += (
                f"; {count(na_like, 'value')} like NA counted as text, "
                "until `empty_values` lists them"
            )
        return Verdict(passes_if(holds), message, 100 * empty / rows, empty, 0)

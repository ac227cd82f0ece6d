from collections.abc import Collection
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator
from sqlglot import exp

from gatepost.engine.checks.base import (
    CHECKED,
    Numbers,
    RowCheck,
    Subject,
    Verdict,
    in_table,
    require_meaning,
    require_one,
    require_table,
)
from gatepost.engine.checks.row_filter import chosen_rows, only_if
from gatepost.engine.config.fields import Names, Parameters, Text, bind, parse_value
from gatepost.engine.config.messages import about
from gatepost.engine.english import listing
from gatepost.engine.tables.expressions import case, count_where, is_empty
from gatepost.engine.tables.spelling import comparable, spelled
from gatepost.engine.tables.sql import column_sql, value_sql
from gatepost.engine.tables.table import Column, Kind


class AllowedValues(RowCheck):
    """Passes when every value is on a list, or in a column of another table. Case matters."""

    type = "allowed_values"

    column: Text = Field(description="The column.")
    values: Names | None = Field(None, description="The allowed values.")
    lookup: Text | None = Field(
        None, alias="from", description="A table and its column, such as `customers.id`."
    )

    @field_validator("values")
    @classmethod
    def _bound(cls, values: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        return tuple(str(bind(v, info)) if v[1:].isidentifier() else v for v in values)

    @model_validator(mode="after")
    def _has_one_list(self) -> Self:
        require_one(self, "values", "lookup")
        if self.lookup and not all(self.lookup.partition(".")):
            raise about("from", "`from` takes a table and its column, such as customers.id.")
        return self

    def requirement(self) -> str:
        allowed = listing(self.values, "or") if self.values else f"found in {self.lookup}"
        return f"{self.column} is {allowed}"

    @property
    def chart_title(self) -> str:
        return f"{self.column}: not allowed"

    def lint(self, tables: Collection[str], parameters: Parameters) -> None:
        super().lint(tables, parameters)
        if self.lookup:
            require_table(self.lookup.partition(".")[0], tables)

    def holds(self, subject: Subject) -> exp.Expr:
        column = subject.table.column(self.column)
        found = self._listed(column) if self.values else self._looked_up(column, subject)
        if (other_code := self._is_other_code(column, subject)) is not None:
            found = exp.and_(found, exp.not_(other_code))
        return case(is_empty(column), exp.Null(), found)

    def measures(self, subject: Subject) -> dict[str, exp.Expr]:
        other_code = self._is_other_code(subject.table.column(self.column), subject)
        more = {} if other_code is None else {"other_codes": count_where(other_code)}
        return super().measures(subject) | more

    def judge(self, numbers: Numbers, subject: Subject) -> Verdict:
        verdict = super().judge(numbers, subject)
        if not (other_codes := numbers.get("other_codes")):
            return verdict
        note = (
            f"; {other_codes:,} with another spelling of an allowed number, "
            "which passes if the column is registered as `number`"
        )
        return replace(verdict, message=verdict.message + note)

    def _is_other_code(self, column: Column, subject: Subject) -> exp.Expr | None:
        """True for 4.10 where 4.1 is both listed and in the column. None if that cannot happen.

        A rule file does not say whether `4.1` is a number or a code, so the data has to.
        """
        if not (self.values and column.has_copy and column.may_be_codes):
            return None
        value = column_sql(column.name)
        as_listed: exp.Expr = spelled(column).isin(*map(exp.Literal.string, self.values))
        among: exp.Expr = exp.and_(as_listed, exp.not_(is_empty(column)))
        if (chosen := chosen_rows(self, subject)) is not None:
            among = only_if(chosen, among)
        delivered = exp.select(value.copy()).from_(CHECKED).where(among)
        return exp.paren(exp.and_(exp.not_(as_listed), value.isin(query=delivered)))

    def _listed(self, column: Column) -> exp.Expr:
        value: exp.Expr = column_sql(column.name)
        listed = self.values or ()
        if column.numeric or column.kind is Kind.DATE:
            wanted = Decimal if column.numeric else date
            allowed = [typed for typed in map(parse_value, listed) if isinstance(typed, wanted)]
            options = [value_sql(option) for option in allowed]
        else:
            if not all(isinstance(parse_value(option), str) for option in listed):
                require_meaning(column.ambiguity)
            value = exp.cast(value, "text")
            options = [value_sql(v.lower() if column.kind is Kind.BOOLEAN else v) for v in listed]
        return exp.In(this=value, expressions=options) if options else exp.false()

    def _looked_up(self, column: Column, subject: Subject) -> exp.Expr:
        table, _, name = (self.lookup or "").partition(".")
        lookup = subject.other(table)
        with in_table(table):
            other = lookup.column(name)
        value, allowed = comparable(column, other)
        query = exp.select(allowed).from_(exp.table_(table, quoted=True))
        found = exp.In(this=value, query=query.where(exp.not_(is_empty(other))).subquery())
        return exp.paren(found)

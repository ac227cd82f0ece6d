import re
from datetime import date
from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator
from sqlglot import exp

from gatepost.engine.checks.base import RowCheck, Subject, require_meaning, require_one
from gatepost.engine.config.fields import Bound, Text
from gatepost.engine.english import figure
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.expressions import case, is_empty, is_not_finite, matches
from gatepost.engine.tables.sql import column_sql, value_sql
from gatepost.engine.tables.table import Kind

_EXACT_NUMBER = r"[+-]?[0-9]{1,20}(\.[0-9]{0,18})?"
_ANY_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?"
_ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_COMPARISONS = {"at least": exp.GTE, "above": exp.GT, "at most": exp.LTE, "below": exp.LT}


class ValueRange(RowCheck):
    """Passes when a column's numbers or dates are within bounds."""

    type = "value_range"

    column: Text = Field(description="The column.")
    between: tuple[Bound, Bound] | None = Field(None, description="The lowest and highest value.")
    at_least: Bound | None = Field(None, description="The lowest value.")
    at_most: Bound | None = Field(None, description="The highest value.")
    above: Bound | None = Field(None, description="Every value is higher than this.")
    below: Bound | None = Field(None, description="Every value is lower than this.")
    sign: Literal["positive", "negative"] | None = Field(
        None, alias="is", description="Zero is neither."
    )

    @field_validator("between", "at_least", "at_most", "above", "below", mode="before")
    @classmethod
    def _has_no_time_of_day(cls, value: Any) -> Any:
        if found := re.search(rf"{_ISO_DATE}[T ][0-9][0-9:.]*", str(value)):
            raise ValueError(
                "a bound is a whole day, such as 2027-01-31. For a time of day, use a `custom` "
                f"check such as `created <= timestamp '{found[0]}'`."
            )
        return value

    @model_validator(mode="after")
    def _has_one_condition(self) -> Self:
        lower = [bound for bound in (self.at_least, self.above) if bound is not None]
        upper = [bound for bound in (self.at_most, self.below) if bound is not None]
        if len(lower) == len(upper) == 1:
            require_one(self, "between", "at_least", "above", "sign")
        else:
            require_one(self, "between", "at_least", "at_most", "above", "below", "sign")
        if len(bounds := self._bounds()) == 2:
            low, high = bounds.values()
            if isinstance(low, date) != isinstance(high, date):
                raise ValueError("give two numbers or two dates.")
            if low > high:  # type: ignore[operator]
                raise ValueError("the lower bound is above the upper one. Swap them.")
            if low == high and bounds.keys() & {"above", "below"}:
                raise ValueError("no value is within these bounds. Move them apart.")
        return self

    def _bounds(self) -> dict[str, Decimal | date]:
        """By the words for each comparison, with the lower bound first."""
        if self.sign:
            return {"above" if self.sign == "positive" else "below": Decimal(0)}
        low, high = self.between or (self.at_least, self.at_most)
        given = zip(_COMPARISONS, (low, self.above, high, self.below), strict=True)
        return {words: bound for words, bound in given if bound is not None}

    def requirement(self) -> str:
        shown = {w: figure(n) if isinstance(n, Decimal) else n for w, n in self._bounds().items()}
        if shown.keys() == {"at least", "at most"}:
            return f"{self.column} is between {shown['at least']} and {shown['at most']}"
        limits = " and ".join(f"{words} {bound}" for words, bound in shown.items())
        return f"{self.column} is {self.sign or limits}"

    @property
    def chart_title(self) -> str:
        return f"{self.column}: out of range"

    def _within(self, value: exp.Expr) -> exp.Expr:
        return exp.and_(
            *(
                _COMPARISONS[words](this=value.copy(), expression=value_sql(bound))
                for words, bound in self._bounds().items()
            )
        )

    def holds(self, subject: Subject) -> exp.Expr:
        column = subject.table.column(self.column)
        require_meaning(column.ambiguity)
        value = column_sql(column.name)
        of_dates = any(isinstance(bound, date) for bound in self._bounds().values())
        if column.untyped:
            return exp.cast(exp.Null(), "boolean")
        if column.kind is Kind.TEXT:
            return case(is_empty(column), exp.Null(), self._text_within(value, of_dates))
        if of_dates and column.kind in (Kind.DATE, Kind.TIMESTAMP):
            return self._within(exp.cast(value, "date"))
        if of_dates or not column.numeric:
            raise GatepostError(
                f'"{column.name}" is of type {column.kind}, but the bounds are '
                f"{'dates' if of_dates else 'numbers'}. Change the bounds or the column."
            )
        if column.floating:
            return case(is_not_finite(value.copy()), exp.false(), self._within(value))
        return self._within(value)

    def _text_within(self, value: exp.Expr, of_dates: bool) -> exp.Expr:
        """A cast alone would take `0x1F` for a number, so a pattern comes first."""
        text = exp.Trim(this=value)
        shapes = [(_ANY_NUMBER, "double"), (_EXACT_NUMBER, "decimal(38, 18)")]
        holds: exp.Expr = exp.false()
        for pattern, type_ in [(_ISO_DATE, "date")] if of_dates else shapes:
            typed = exp.TryCast(this=text.copy(), to=exp.DataType.build(type_))
            within = exp.Coalesce(this=self._within(typed), expressions=[exp.false()])
            holds = case(matches(text.copy(), pattern), within, holds)
        return holds

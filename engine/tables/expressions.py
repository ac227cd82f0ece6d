"""The SQL that checks are made of, including what "empty" means."""

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.sql import column_sql, only_text
from gatepost.engine.tables.table import Column, Kind

BLANK = r"[\s\pZ]*"
_INFINITY = "Infinity"


def count_where(condition: exp.Expr) -> exp.Expr:
    """Alone, `count_if` is NULL when there is nothing to count. A FILTER is slower."""
    return exp.Coalesce(this=exp.CountIf(this=condition), expressions=[exp.Literal.number(0)])


def count_present(column: Column) -> exp.Expr:
    return exp.Count(this=present(column))


def is_null(value: exp.Expr) -> exp.Expr:
    return exp.Is(this=exp.paren(value), expression=exp.Null())


def is_true(condition: exp.Expr) -> exp.Expr:
    return exp.Coalesce(this=condition, expressions=[exp.false()])


def case(condition: exp.Expr, then: exp.Expr, otherwise: exp.Expr) -> exp.Expr:
    return exp.Case(ifs=[exp.If(this=condition, true=then)], default=otherwise)


def matches(text: exp.Expr, pattern: str) -> exp.Expr:
    return exp.RegexpFullMatch(this=text, expression=exp.Literal.string(pattern))


def is_not_finite(number: exp.Expr) -> exp.Expr:
    """NaN sorts above infinity, so one comparison finds both."""
    infinity = exp.cast(exp.Literal.string(_INFINITY), "double")
    return exp.GTE(this=exp.Abs(this=number), expression=infinity)


def is_empty(column: Column) -> exp.Expr:
    """NULL, NaN, or text that is blank. Never NULL itself."""
    value = column_sql(column.name)
    if column.untyped:
        return exp.true()
    if column.kind is Kind.TEXT and not column.only_null_is_empty:
        # The pattern is slow, and no blank text sorts between "!" and "~".
        visible = exp.Between(
            this=value.copy(), low=exp.Literal.string("!"), high=exp.Literal.string("~")
        )
        blank = case(visible, exp.false(), matches(value, BLANK))
        return exp.Coalesce(this=blank, expressions=[exp.true()])
    if column.floating:
        return exp.Coalesce(this=exp.IsNan(this=value), expressions=[exp.true()])
    return is_null(value)


def present(column: Column) -> exp.Expr:
    """The column's value, or NULL where it is empty."""
    if (column.kind is Kind.TEXT and not column.only_null_is_empty) or column.floating:
        return case(is_empty(column), exp.Null(), column_sql(column.name))
    return column_sql(column.name)


def number_sql(column: Column) -> exp.Expr:
    """The value of a column that must hold numbers."""
    if column.untyped:
        return exp.cast(exp.Null(), "bigint")
    _refuse_text(column)
    if not column.numeric:
        raise GatepostError(f'"{column.name}" is of type {column.kind}. Name a column of numbers.')
    return column_sql(column.name)


def time_sql(column: Column) -> exp.Expr:
    """The value of a column that must hold dates or timestamps."""
    if column.untyped:
        return exp.cast(exp.Null(), "date")
    _refuse_text(column)
    if column.kind not in (Kind.DATE, Kind.TIMESTAMP):
        raise GatepostError(
            f'"{column.name}" is of type {column.kind}, and not dates or timestamps. '
            "Name another column, or set `date_format` under `read`."
        )
    return column_sql(column.name)


def _refuse_text(column: Column) -> None:
    if column.kind is Kind.TEXT:
        raise GatepostError(column.ambiguity) if column.ambiguity else only_text(column)


def is_formatted(number: exp.Expr) -> exp.Expr:
    """Whether the text of this `try_cast` has digits and is no plain number, as `5,000.00` is."""
    has_digit = exp.RegexpLike(
        this=exp.cast(number.this, "text"), expression=exp.Literal.string("[0-9]")
    )
    return exp.and_(is_null(number), has_digit)

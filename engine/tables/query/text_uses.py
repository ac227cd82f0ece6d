"""Finds where a query takes a number or a date as text, so that it must get the delivered text."""

import re
from collections.abc import Callable, Iterator
from typing import Literal

from sqlglot import exp

from gatepost.engine.tables.query.choices import parts_of
from gatepost.engine.tables.spelling import is_taken_as_text
from gatepost.engine.tables.sql import EQUALITIES, TEXT_EDITS
from gatepost.engine.tables.table import Column, Kind

Use = Literal["text", "function", "pick"]
"""DuckDB makes text of it, a function takes only text, or it is picked among text."""
ColumnOf = Callable[[exp.Expr], Column | None]
_JOINS_TEXT = (exp.DPipe, exp.Concat, exp.ConcatWs, exp.GroupConcat)
_AROUND_VALUES = (exp.Paren, exp.Alias, exp.Order, exp.Any, exp.All, exp.Select, exp.SetOperation)
_ENDS_PICK = (exp.Min, exp.Max, exp.Greatest, exp.Least, exp.Alias, exp.Subquery)
"""The first four order by value, so only their result may become text."""
_NUMBER = r"(?i)\s*[-+]?(?!0\d)((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)\s*"
_BOOLEAN = "(?i)true|false|yes|no|[tfyn01]"
_DATE = r"(?i).*\d.*|-?infinity|epoch"


def is_whole_value(node: exp.Expr) -> bool:
    """Whether any other value could stand in its place, unlike the `max(a)` in `max(a) OVER ()`."""
    has_clause = isinstance(node.parent, exp.Window | exp.Filter | exp.IgnoreNulls)
    is_part = node.arg_key in ("ifs", "query") or (has_clause and node.arg_key == "this")
    return not (is_part or isinstance(node, _AROUND_VALUES))


def text_use(node: exp.Expr, column: Column, column_of: ColumnOf) -> Use | None:
    """Returns how the query takes this value of `column` as text, if it does."""
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    use = node.parent
    if not use or not column.spelling or column.kind is Kind.TEXT:
        return None
    if is_taken_as_text(node, column):
        return "function"
    if column.stated in ("text", "mixed") and any(
        _is_text(other, column, column_of) for other in _picked_beside(node)
    ):
        return "pick"
    is_listed = isinstance(use, exp.Distinct) or (isinstance(use, exp.Order) and use.this is node)
    if _makes_text(use) or (is_listed and isinstance(use.parent, exp.GroupConcat)):
        differs = column.spelling != "plain" and (column.may_be_codes or column.is_restored)
        return "text" if differs else None
    if isinstance(use, EQUALITIES):
        others = [side.unnest() for side in use.iter_expressions() if side is not node]
    elif isinstance(use, exp.Case) and use.this is node:
        others = [branch.this for branch in use.args["ifs"]]
    else:
        return None

    def is_text(other: exp.Expr) -> bool:
        # Text from another table is a join, which has a test of its own.
        is_near = isinstance(other, exp.Column) and other.table == node.unnest().text("table")
        beside = column_of(other) if is_near else None
        return other.is_string or bool(beside and beside.kind is Kind.TEXT)

    return "text" if column.may_be_codes and others and all(map(is_text, others)) else None


def _makes_text(node: exp.Expr) -> bool:
    is_cast = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEXT_TYPES)
    return is_cast or isinstance(node, _JOINS_TEXT)


def _picked_beside(node: exp.Expr) -> Iterator[exp.Expr]:
    """Yields the values that a CASE, coalesce, nullif or lag has together with this one."""
    top = node
    while (outer := top.parent) and not isinstance(outer, _ENDS_PICK):
        if not any(part is top for part in parts_of(outer)):
            break
        top = outer
    waiting = [] if top is node else [top]
    while waiting:
        one = waiting.pop()
        waiting += [*parts_of(one), *([one.expression] if isinstance(one, exp.Nullif) else [])]
        yield one


def _is_text(other: exp.Expr, column: Column, column_of: ColumnOf) -> bool:
    """Whether this is text that no value of the column could stand for, as 'none' or '00000'."""
    if other.is_string:
        value = _NUMBER if column.numeric else _BOOLEAN if column.kind is Kind.BOOLEAN else _DATE
        return not re.fullmatch(value, other.name)
    if isinstance(other, exp.Column):
        beside = column_of(other)
        return bool(beside and beside.kind is Kind.TEXT and not beside.untyped)
    return _makes_text(other) or isinstance(other, TEXT_EDITS)

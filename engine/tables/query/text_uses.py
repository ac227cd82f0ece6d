"""Finds where a query takes a number or a date as text, so that it must get the delivered text."""

from collections.abc import Callable, Iterator
from typing import Literal

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.query.choices import Choice, Choices, TableColumn, parts_of
from gatepost.engine.tables.query.texts import field_of, gives_text, is_other_text, makes_text
from gatepost.engine.tables.spelling import is_taken_as_text
from gatepost.engine.tables.sql import EQUALITIES, EXTREMES, TEXT_FUNCTIONS
from gatepost.engine.tables.table import Column, Kind

Use = Literal["text", "function", "pick", "match"]
"""DuckDB makes text of it, a function takes only text, it is picked among text, or meets text."""
ColumnOf = Callable[[exp.Expr], Column | None]
_AROUND_VALUES = (exp.Paren, exp.Alias, exp.Order, exp.Any, exp.All, exp.Select, exp.SetOperation)
_ENDS_PICK = (*EXTREMES, exp.Alias, exp.Subquery)
"""The extremes order by value, so only their result may become text."""
_TEXT = "text_from"


def mark_compared_text(query: exp.Expr, choices: Choices) -> None:
    """Notes which sides of a comparison are text, before rewriting hides where they come from."""
    for test in query.find_all(*EQUALITIES, exp.Case):
        for part in test.iter_expressions():
            side = (part.this if part.arg_key == "ifs" else part).unnest()
            found = [one for one in choices.as_seen(side) if not isinstance(one, exp.Null)]
            if found and all(map(_is_surely_text, found)):
                are_columns = all(isinstance(one, TableColumn) for one in found)
                side.meta[_TEXT] = "columns" if are_columns else "query"


def _is_surely_text(one: Choice) -> bool:
    if isinstance(one, TableColumn):
        return one.column.holds_text or one.column.unexamined
    if isinstance(one, exp.Array):
        return any(item.is_string for item in one.expressions)
    return one.is_string or gives_text(one)


def is_whole_value(node: exp.Expr) -> bool:
    """Whether any other value could stand in its place, unlike the `max(a)` in `max(a) OVER ()`."""
    has_clause = isinstance(node.parent, exp.Window | exp.Filter | exp.IgnoreNulls)
    is_part = node.arg_key in ("ifs", "query") or (has_clause and node.arg_key == "this")
    return not (is_part or isinstance(node, _AROUND_VALUES))


def text_use(
    node: exp.Expr, column: Column, column_of: ColumnOf, has_points: Callable[[], bool]
) -> Use | None:
    """Returns how the query takes this value of `column` as text, if it does.

    `has_points` says whether a cast would read each of its texts as the right number, if at all.
    """
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    use = node.parent
    if not use or not column.spelling or column.kind is Kind.TEXT:
        return None
    if is_taken_as_text(node, column):
        return "function"
    if isinstance(use, TEXT_FUNCTIONS) and node.arg_key == "this" and not column.is_restored:
        if column.numeric and has_points():
            return "function"
        raise GatepostError(
            f'"{column.name}" is read as numbers, dates or Booleans, and this query gives it to a '
            "function for text. Register it under `columns` as `text`."
        )
    if not column.is_restored and any(_is_text(o, column, column_of) for o in _picked_beside(node)):
        return "pick"
    is_listed = isinstance(use, exp.Distinct) or (isinstance(use, exp.Order) and use.this is node)
    is_joined = is_listed and isinstance(use.parent, exp.GroupConcat)
    if makes_text(use) or is_joined or field_of(node) == "plain":
        differs = column.spelling != "plain" and (column.may_be_codes or column.is_restored)
        return "text" if differs else None
    return "match" if column.may_be_codes and _is_compared_with_text(node, column_of) else None


def _is_compared_with_text(node: exp.Expr, column_of: ColumnOf) -> bool:
    whole = node
    while isinstance(whole.parent, (*_AROUND_VALUES, exp.Subquery)):
        if not any(part is whole for part in parts_of(whole.parent)):
            return False
        whole = whole.parent
    if isinstance(use := whole.parent, EQUALITIES):
        others = [side.unnest() for side in use.iter_expressions() if side is not whole]
    elif isinstance(use, exp.Case) and use.this is whole:
        others = [branch.this.unnest() for branch in use.args["ifs"]]
    else:
        return False

    def is_text(other: exp.Expr) -> bool:
        is_near = isinstance(other, exp.Column) and other.table == node.unnest().text("table")
        if (beside := column_of(other)) and is_near and whole is node:
            return beside.kind is Kind.TEXT
        # Text from another table is a join, which has a test of its own.
        is_join = other.meta.get(_TEXT) == "columns" and beside
        return _TEXT in other.meta and not is_join

    return bool(others) and all(map(is_text, others))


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
    if isinstance(other, exp.Column):
        beside = column_of(other)
        return bool(beside and beside.holds_text)
    return is_other_text(other, column)

"""Stops SQL from ordering numbers, dates or times alphabetically, where they are held as text.

Such a column is scanned only once something orders it, so other checks cost no more.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.query.choices import Choice, Choices, TableColumn, columns_among
from gatepost.engine.tables.session import literal, session
from gatepost.engine.tables.spelling import spelled_sql
from gatepost.engine.tables.sql import EQUALITIES, ORDERINGS, only_text

_NUMBER = r"([A-Z]{3} )?[-+(\p{Sc} ]*[.,]?9[-9.,/'\pZ]*([eE][-+]?9+)?[%)\p{Sc} ]*( [A-Z]{3})?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z.]*"
_DAY = rf"9+[-/.]9+[-/.]9+|(\pL+,? )?(9+[-/ ])?{_MONTH}[-/, ]+9[-9, ]*"
_FIGURE = f"{_NUMBER}|({_DAY})([T, ]+9+:99.*)?|9+:99[9:.]* ?(?i:[ap]m)?"
"""Numbers, dates and times of day, with every digit as a 9."""
_SORTS_RIGHTLY = (r"9999-99(-99( [9:.]+)?)?", r"9999-99(-99(T[9:.]+Z?)?)?", "99:99[9:.]*")
_ONE_SHAPE = r"9+|9:99[9:.]*|\+?999[-9./ ]*9"
_MOST_SHAPES = 50
_SAME_AS_TEXT = {"TIME": r"\d\d:\d\d:\d\d", "UUID": "[-0-9a-f]{36}"}
"""For the database types whose text compares as they do, how a literal must be spelt."""


@dataclass(frozen=True)
class _Figures:
    """The numbers and dates among a column's text."""

    shapes: frozenset[str]
    are_most: bool


def require_true_order(tree: exp.Expr, choices: Choices, *, order_goes_out: bool = False) -> None:
    """Refuses to order such text. An ORDER BY that only arranges counts if `order_goes_out`."""
    for found, decides in _ordered_together(tree, choices):
        if decides or order_goes_out:
            _require_sortable(found, decides=decides)
            _require_same_on_spark(found, orders=True)
    for test in tree.find_all(*EQUALITIES):
        _require_same_on_spark(_operands(test, choices), orders=False)


def is_misordered(one: TableColumn) -> bool:
    """Whether this text is mostly numbers, dates or times that sort wrongly as text."""
    if not one.column.unexamined:
        return False
    figures = _figures(one)
    return figures.are_most and not _sorts_rightly(set(figures.shapes))


def _require_sortable(found: list[Choice], *, decides: bool) -> None:
    # One customer named 7 must not stop a sort by name, so there most values must be figures.
    shapes = {}
    for one in columns_among(found):
        if (one.column.unexamined or one.column.mixed) and not one.column.database_type:
            figures = _figures(one)
            if figures.are_most or (figures.shapes and decides and one.column.unexamined):
                shapes[one.column] = figures.shapes
    every = {re.sub("[0-9]", "9", text) for text in _literals(found) if re.search("[0-9]", text)}
    if not shapes or _sorts_rightly(every.union(*shapes.values())):
        return
    if not (column := min(shapes, key=lambda column: column.name)).unexamined:
        raise only_text(column)
    raise GatepostError(
        f'"{column.name}" holds numbers, dates or times as text, so they would be ordered '
        "alphabetically. Register its type under `columns`, or cast it, as in `start::time`. To "
        "mean that order, register it as `text`."
    )


def _require_same_on_spark(found: list[Choice], *, orders: bool) -> None:
    """Refuses a database's times, intervals, enums or UUIDs where their text compares otherwise."""
    texts = _literals(found)
    for one in columns_among(found):
        if not (one.table.spark and (type_ := one.column.database_type)) or "" in texts:
            continue
        if pattern := _SAME_AS_TEXT.get(type_):
            is_same = all(re.fullmatch(pattern, text) for text in texts)
        else:
            is_same = type_.startswith("ENUM") and not orders
        if not is_same:
            raise GatepostError(
                f'On Spark, "{one.column.name}" is only text, so it would be compared letter by '
                "letter. Make a number of it in the source's `query`, or remove `engine: spark`. "
                "To mean the text, register it as `text`."
            )


def _literals(found: list[Choice]) -> list[str]:
    return [choice.name for choice in found if isinstance(choice, exp.Literal)]


def _operands(node: exp.Expr, choices: Choices) -> list[Choice]:
    return [choice for operand in node.iter_expressions() for choice in choices.as_seen(operand)]


def _ordered_together(tree: exp.Expr, choices: Choices) -> Iterator[tuple[list[Choice], bool]]:
    """Yields the values that each part orders, and whether that decides more than their places."""
    for node in tree.walk():
        if isinstance(node, (*ORDERINGS, exp.Greatest, exp.Least)):
            yield _operands(node, choices), True
        elif isinstance(node, exp.ArgMin | exp.ArgMax):
            yield choices.as_seen(node.expression), True
        elif isinstance(node, exp.Min | exp.Max | exp.Median):
            yield choices.as_seen(node.this), True
        elif isinstance(node, exp.Ordered) and node.parent:
            key, owner = node.this, node.parent.parent
            keys = [choices.as_seen(key)]
            if isinstance(owner, exp.Query) and key.is_int:
                keys = [choices.as_seen(owner, int(key.name) - 1)]
            elif isinstance(owner, exp.Query) and isinstance(key, exp.Var):
                keys = [choices.as_seen(owner, place) for place in range(len(owner.selects))]
            yield from ((found, _decides_rows(owner)) for found in keys)


def _decides_rows(owner: exp.Expr | None) -> bool:
    """Whether the ORDER BY of this query, window or aggregate does more than arrange a result."""
    if not isinstance(owner, exp.Query):
        return True
    distinct = owner.args.get("distinct")
    picks_one = isinstance(distinct, exp.Distinct) and distinct.args.get("on")
    return bool(picks_one or owner.args.get("limit") or owner.args.get("offset"))


def _figures(choice: TableColumn) -> _Figures:
    name, known = choice.column.name, choice.table.scanned
    if (_Figures, name) not in known:
        shape = "translate(trim(cell), '012345678', '999999999')"
        query = f"""
            SELECT min(shape, {_MOST_SHAPES}) FILTER (is_figure),
                   2 * sum(n) FILTER (is_figure) > sum(n)
            FROM (
                SELECT {shape} AS shape, count(*) AS n,
                       regexp_full_match(shape, {literal(_FIGURE)}) AS is_figure
                FROM (SELECT {spelled_sql(choice.table.column(name))} AS cell FROM data) GROUP BY 1
            ) WHERE shape <> ''
        """
        with session({"data": choice.table}, with_copies=True) as opened:
            [(shapes, are_most)] = opened.fetch(query)
        known[_Figures, name] = _Figures(frozenset(shapes or ()), bool(are_most))
    figures: _Figures = known[_Figures, name]
    return figures


def _sorts_rightly(shapes: set[str]) -> bool:
    """Whether these are ISO dates or times, or of one shape that starts with no day or month."""
    patterns = (*_SORTS_RIGHTLY, _ONE_SHAPE) if len(shapes) == 1 else _SORTS_RIGHTLY
    return any(all(re.fullmatch(pattern, shape) for shape in shapes) for pattern in patterns)

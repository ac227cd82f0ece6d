"""Finds the columns whose values an expression picks from, as CASE, coalesce and min do."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from gatepost.engine.tables.query.scopes import source_of
from gatepost.engine.tables.query.texts import is_guessed, is_other_text, only_blanks
from gatepost.engine.tables.sql import EXTREMES
from gatepost.engine.tables.table import Column, Table

_ANY_ARGUMENT = (exp.Coalesce, exp.Greatest, exp.Least)
_FIRST_ARGUMENT = (
    exp.Paren, exp.Alias, exp.Subquery, exp.Window, exp.Filter, exp.Order, exp.IgnoreNulls,
    exp.Nullif, exp.Min, exp.Max, exp.AnyValue, exp.First, exp.Last, exp.ArgMin, exp.ArgMax,
    exp.Mode, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue, exp.Any, exp.All,
)  # fmt: skip
_TIDIES_TEXT = (exp.Trim, exp.Lower, exp.Upper, exp.Replace)


@dataclass(frozen=True)
class TableColumn:
    table: Table = field(hash=False)
    column: Column


Choice = TableColumn | exp.Expr
"""A column, or else a literal or something that is computed."""


class Choices:
    """Follows values through a qualified query. Without one, a name means any column so named."""

    def __init__(self, tables: Mapping[str, Table], query: exp.Expr | None = None) -> None:
        self._tables = {name.lower(): table for name, table in tables.items()}
        self._scopes = {id(s.expression): s for s in (traverse_scope(query) if query else ())}

    def of(self, node: exp.Expr, place: int = 0) -> list[Choice]:
        """Returns what the node's value may be. Of a query, that is its column at this place."""
        return self._search(node, place)[0]

    def as_seen(self, node: exp.Expr, place: int = 0) -> list[Choice]:
        """Returns the same, but a number or date that is picked among text has become text."""
        found, picks = self._search(node, place)
        tests = [one for one in picks if isinstance(one, exp.Nullif)]

        def meets_text(column: Column) -> bool:
            blanked = (self.of(t.expression) for t in tests if not only_blanks(t, column))
            return any(_is_text_beside(one, column) for one in chain(found, *blanked))

        return [
            _as_text(one) if isinstance(one, TableColumn) and meets_text(one.column) else one
            for one in found
        ]

    def is_extreme(self, node: exp.Expr) -> bool:
        """Whether the node's value is picked for being the least or the greatest."""
        return any(isinstance(one, EXTREMES) for one in self._search(node, 0)[1])

    def _search(self, node: exp.Expr, place: int) -> tuple[list[Choice], list[exp.Expr]]:
        """Returns the choices, and what lies on the way to them."""
        found: list[Choice] = []
        picks: list[exp.Expr] = []
        waiting: list[tuple[Choice, bool]] = [(one, False) for one in _projections(node, place)]
        waiting, seen = waiting or [(node, False)], set()
        while waiting:
            one, is_tidied = waiting.pop()
            if isinstance(one, TableColumn):
                found.append(_as_text(one) if is_tidied else one)
            elif (id(one), is_tidied) not in seen:
                seen.add((id(one), is_tidied))
                parts = [*self._named(one)] if isinstance(one, exp.Column) else parts_of(one)
                if isinstance(one, _TIDIES_TEXT):
                    parts, is_tidied = [one.this], True
                waiting += [(part, is_tidied) for part in parts]
                found += [] if parts else [one]
                picks.append(one)
        return found, picks

    def _named(self, node: exp.Column) -> Iterator[Choice]:
        select = node.find_ancestor(exp.Select, exp.SetOperation)
        source = source_of(node, self._scopes.get(id(select)))
        if not self._scopes or isinstance(source, exp.Table):
            for name, table in self._tables.items():
                if not isinstance(source, exp.Table) or source.name.lower() == name:
                    named = (c for c in table.columns if c.name.lower() == node.name.lower())
                    yield from (TableColumn(table, column) for column in named)
            return
        # With no table, it is one of the query's own results, as in ORDER BY.
        query = source.expression if isinstance(source, Scope) else select
        names = query.named_selects if isinstance(query, exp.Query | exp.UDTF) else []
        if isinstance(query, exp.Lateral):
            query = query.this.unnest()
            names = names or (query.named_selects if isinstance(query, exp.Query) else [])
        if query and node.name in names:
            place = names.index(node.name)
            if isinstance(query, exp.Unnest):
                yield from (cell for one in query.expressions[place:][:1] for cell in _items(one))
            else:
                yield from _projections(query, place)


def _items(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if isinstance(node, exp.Array) else []


def _is_text_beside(one: Choice, column: Column) -> bool:
    if isinstance(one, TableColumn):
        return one.column.holds_text or one.column.unexamined
    # Once it is a query's result, a quoted number no longer takes the type of its neighbours.
    is_result = one.is_string and isinstance(one.parent, exp.Alias | exp.Select | exp.Tuple)
    return is_result or is_other_text(one, column)


def _projections(query: exp.Expr, place: int) -> Iterator[exp.Expr]:
    if isinstance(query := query.unnest(), exp.SetOperation):
        yield from _projections(query.this, place)
        yield from _projections(query.expression, place)
    elif isinstance(query, exp.Select):
        yield from query.selects[place : place + 1]
    elif isinstance(query, exp.Values):
        yield from (cell for row in query.expressions for cell in row.expressions[place:][:1])


def _as_text(one: TableColumn) -> TableColumn:
    """Returns a column as a text function leaves it: its numbers no longer sort by value."""
    unexamined = one.column.unexamined or is_guessed(one.column)
    return replace(one, column=replace(one.column, unexamined=unexamined, stated=None))


def parts_of(node: exp.Expr) -> list[exp.Expr]:
    """Returns the parts whose value the node may have. It has none if it computes its own."""
    if isinstance(node, exp.Case):
        parts = [*node.args["ifs"], node.args.get("default")]
    elif isinstance(node, exp.If):
        parts = [node.args.get("true"), node.args.get("false")]
    elif isinstance(node, exp.Lag | exp.Lead):
        parts = [node.this, node.args.get("default")]
    elif isinstance(node, exp.Explode):
        parts = [*_items(node.this)]
    elif isinstance(node, _ANY_ARGUMENT):
        parts = [node.this, *node.expressions]
    else:
        parts = [node.this] if isinstance(node, _FIRST_ARGUMENT) else [*_projections(node, 0)]
    return [part for part in parts if isinstance(part, exp.Expr)]


def columns_among(choices: Sequence[Choice]) -> list[TableColumn]:
    return [*dict.fromkeys(choice for choice in choices if isinstance(choice, TableColumn))]

"""Finds the columns whose values an expression picks from, as CASE, coalesce and min do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from gatepost.engine.tables.query.scopes import source_of
from gatepost.engine.tables.table import Column, Table

_ANY_ARGUMENT = (exp.Coalesce, exp.Greatest, exp.Least)
_FIRST_ARGUMENT = (
    exp.Paren, exp.Alias, exp.Subquery, exp.Window, exp.Filter, exp.Order, exp.IgnoreNulls,
    exp.Nullif, exp.Min, exp.Max, exp.AnyValue, exp.First, exp.Last, exp.ArgMin, exp.ArgMax,
    exp.Mode, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue, exp.Any, exp.All,
    exp.Trim, exp.Lower, exp.Upper, exp.Replace,
)  # fmt: skip


@dataclass(frozen=True)
class TableColumn:
    table: Table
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
        found: list[Choice] = []
        waiting: list[Choice] = [*_projections(node, place)] or [node]
        seen = set()
        while waiting:
            if isinstance(one := waiting.pop(), TableColumn):
                found.append(one)
            elif id(one) not in seen:
                seen.add(id(one))
                parts = [*self._named(one)] if isinstance(one, exp.Column) else _parts(one)
                waiting += parts
                found += [] if parts else [one]
        return found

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
        if isinstance(query, exp.Query) and node.name in query.named_selects:
            yield from _projections(query, query.named_selects.index(node.name))


def _projections(query: exp.Expr, place: int) -> Iterator[exp.Expr]:
    if isinstance(query := query.unnest(), exp.SetOperation):
        yield from _projections(query.this, place)
        yield from _projections(query.expression, place)
    elif isinstance(query, exp.Select):
        yield from query.selects[place : place + 1]


def _parts(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Case):
        parts = [*node.args["ifs"], node.args.get("default")]
    elif isinstance(node, exp.If):
        parts = [node.args.get("true"), node.args.get("false")]
    elif isinstance(node, _ANY_ARGUMENT):
        parts = [node.this, *node.expressions]
    else:
        parts = [node.this] if isinstance(node, _FIRST_ARGUMENT) else [*_projections(node, 0)]
    return [part for part in parts if isinstance(part, exp.Expr)]


def columns_among(choices: list[Choice]) -> list[TableColumn]:
    return [*dict.fromkeys(choice for choice in choices if isinstance(choice, TableColumn))]

"""Finds the table or subquery that each column of a query belongs to."""

from collections.abc import Mapping

from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope

from gatepost.engine.tables.session import quoted
from gatepost.engine.tables.sql import DIALECT
from gatepost.engine.tables.table import Table

_NAMELESS = (exp.Columns, exp.TableColumn, exp.PositionalColumn, exp.Pivot)


def qualified(query: exp.Expr, tables: Mapping[str, Table]) -> exp.Expr:
    """Spells out `*` and gives each column its table, in place. It may raise SqlglotError."""
    schema: dict[str, object] = {
        quoted(name): {quoted(column): "text" for column in table.names}
        for name, table in tables.items()
    }
    return qualify(query, schema=schema, dialect=DIALECT)


def hides_names(node: exp.Expr) -> bool:
    """Whether this part of a qualified query uses columns without naming them."""
    if isinstance(node, exp.Star):
        return not isinstance(node.parent, exp.Count)
    return isinstance(node, _NAMELESS)


def source_of(column: exp.Column, scope: Scope | None) -> exp.Table | Scope | None:
    """Returns what a qualified column is read from, in this scope or in one around it."""
    while scope and column.table not in scope.sources:
        scope = scope.parent
    return scope.sources[column.table] if scope else None

"""Finds the table or subquery that each column of a query belongs to."""

from collections.abc import Mapping

from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope

from gatepost.engine.tables.session import quoted
from gatepost.engine.tables.sql import DIALECT, parent_beyond
from gatepost.engine.tables.table import Table

_NAMELESS = (exp.Columns, exp.TableColumn, exp.PositionalColumn, exp.Pivot)


def qualified(query: exp.Expr, tables: Mapping[str, Table]) -> exp.Expr:
    """Spells out `*` and gives each column its table, in place. It may raise SqlglotError."""
    schema: dict[str, object] = {
        quoted(name): {quoted(column): "text" for column in table.names}
        for name, table in tables.items()
    }
    for values in query.find_all(exp.Values):
        if (alias := values.args.get("alias")) and not alias.columns:
            # sqlglot would not call them what DuckDB does.
            places = range(len(values.expressions[0].expressions))
            alias.set("columns", [exp.to_identifier(f"col{place}") for place in places])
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


def may_gain_columns(query: exp.Expr) -> bool:
    """Whether the query stands for a table, and not for a value, a list or a recursion."""
    parent = parent_beyond(query, exp.Subquery, exp.SetOperation)
    if isinstance(parent, exp.CTE) and parent.parent and parent.parent.args.get("recursive"):
        return all(table.name != parent.alias for table in parent.find_all(exp.Table))
    return parent is None or isinstance(parent, exp.From | exp.Join | exp.CTE | exp.Lateral)


def is_after_grouping(node: exp.Expr) -> bool:
    """Whether this part of a SELECT with GROUP BY is computed for each group, and not each row."""
    while node.parent and not isinstance(node.parent, exp.Select):
        whole = node = node.parent
        while isinstance(whole.parent, exp.Filter | exp.IgnoreNulls) and whole.arg_key == "this":
            whole = whole.parent
        is_windowed = isinstance(whole.parent, exp.Window) and whole.arg_key == "this"
        if isinstance(node, exp.AggFunc | exp.Filter) and not is_windowed:
            return False
    return node.arg_key in ("expressions", "having", "qualify", "order", "windows")

"""Admits one SELECT, and finds the tables and columns that it names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from gatepost.engine.config.fields import Parameters
from gatepost.engine.english import suggestion
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.database_types import needs_text
from gatepost.engine.tables.session import quoted
from gatepost.engine.tables.sql import (
    ONE_SELECT,
    ORDERINGS,
    bound_statement,
    needs_meaning,
    only_text,
    parse,
    to_sql,
    with_pivots_selected,
)
from gatepost.engine.tables.table import Column, Table, matching_names

_ROW_MAKERS = (exp.Unnest, exp.Explode, exp.GenerateSeries)
_Edit = tuple[int, int, str]
"""A stretch of the query's text, and what replaces it."""


def prepare(sql: str, tables: Iterable[str], parameters: Parameters) -> tuple[str, exp.Expr]:
    """Returns the user's own text with its parameters bound, and its tree. It needs no data."""
    text = with_pivots_selected(bound_statement(sql, parameters))
    if isinstance(tree := parse(text), exp.Pivot):
        tree = parse(text := f"SELECT * FROM ({text}\n)")
    if not isinstance(tree, exp.Query) or tree.find(exp.DML, exp.Into):
        raise GatepostError(ONE_SELECT)
    if any(map(_names_columns_by_cells, tree.find_all(exp.Pivot))):
        raise GatepostError(
            "This PIVOT would take its columns from the data, so they could differ in each run. "
            "List them, as in `ON region IN ('north', 'south')`."
        )
    known = [*tables, *(cte.alias for cte in tree.find_all(exp.CTE))]
    for table in tree.find_all(exp.Table):
        if isinstance(table.this, _ROW_MAKERS):
            continue
        if not isinstance(table.this, exp.Identifier):
            raise GatepostError(
                "SQL cannot reach files or the network. List other tables under `inputs`."
            )
        if table.db or table.name.lower() not in map(str.lower, known):
            raise GatepostError(
                f'There is no table "{table.name}". {suggestion(table.name, known)}'
            )
    return text, tree


def _names_columns_by_cells(pivot: exp.Pivot) -> bool:
    keys = pivot.expressions if pivot.this and not pivot.unpivot else ()
    return not all(isinstance(key, exp.In) and key.expressions for key in keys)


def tables_named(tree: exp.Expr) -> set[str]:
    """Returns the tables that a query reads, in lower case, without those that its WITH makes."""
    return {
        table.name.lower()
        for table in tree.find_all(exp.Table)
        if all(cte.alias.lower() != table.name.lower() for cte in ctes_above(table))
    }


def ctes_above(node: exp.Expr) -> list[exp.CTE]:
    """Returns the named queries that this node can see, in the order in which they are written."""
    found: list[exp.CTE] = []
    while parent := node.parent:
        if isinstance(parent, exp.With):
            found[:0] = parent.expressions[: node.index]
        elif isinstance(parent, exp.Query) and not isinstance(node, exp.With):
            found[:0] = parent.ctes
        node = parent
    return found


def resolved(
    sql: str, tables: Mapping[str, Table], parameters: Parameters
) -> tuple[str, exp.Expr, dict[str, Table]]:
    """Returns the query with its columns' exact names, its tree, and the tables that it reads."""
    text, tree = prepare(sql, tables, parameters)
    named = tables_named(tree)
    used = {name: table for name, table in tables.items() if name.lower() in named}
    sources = [column for table in used.values() for column in table.columns]
    for find_edits in _nested_names, _exact_names, _casts_to_text:
        edits = sorted(find_edits(tree, sources), reverse=True)
        for start, end, new in edits:
            text = text[:start] + new + text[end:]
        tree = parse(text) if edits else tree
    return text, tree, used


def _edit(parts: Sequence[exp.Expr], new: str) -> _Edit:
    return parts[0].meta["start"], parts[-1].meta["end"] + 1, new


def _nested_names(tree: exp.Expr, sources: Sequence[Column]) -> Iterator[_Edit]:
    """`address.zip` finds the nested field, which is one column, unless a table is `address`."""
    names = {column.name.lower() for column in sources}
    tables = {node.name.lower() for node in tree.find_all(exp.Table, exp.TableAlias)}
    for column in tree.find_all(exp.Column):
        parts = column.parts[column.parts[0].name.lower() in tables :]
        name = ".".join(part.name for part in parts)
        if parts[1:] and name.lower() in names and all("start" in part.meta for part in parts):
            yield _edit(parts, quoted(name))


def _exact_names(tree: exp.Expr, sources: Sequence[Column]) -> Iterator[_Edit]:
    """`full_name` finds `Full Name`, unless the query gives that name to something itself."""
    names = {column.name for column in sources}
    given = (
        i.name
        for i in tree.find_all(exp.Identifier)
        if not isinstance(i.parent, exp.Column | exp.Join)
    )
    known = {name.lower() for name in (*names, *given)}
    for word in tree.find_all(exp.Identifier):
        is_unknown = word.name.lower() not in known and "start" in word.meta
        if is_unknown and len(found := matching_names(word.name, names)) == 1:
            yield _edit([word], quoted(found[0]))


def _casts_to_text(tree: exp.Expr, sources: Sequence[Column]) -> Iterator[_Edit]:
    """`left(id, 8)` gets the text of a database's UUID, which SQL otherwise sees as its type."""
    typed = {column.name.lower(): column for column in sources if column.database_type}
    for node in tree.find_all(exp.Column):
        column = typed.get(node.name.lower())
        if column and needs_text(node, column) and all("start" in p.meta for p in node.parts):
            yield _edit(node.parts, f"CAST({to_sql(node)} AS VARCHAR)")


def require_unambiguous(tree: exp.Expr, sources: Sequence[Column]) -> list[Column]:
    """Stops a query that sorts or computes with a column that could be read two ways.

    Returns such columns under the new names that the query gives them.
    """
    ambiguous = {
        column.name.lower(): column for column in sources if column.ambiguity or column.mixed
    }
    renamed = []
    for alias in reversed(list(tree.find_all(exp.Alias))):
        if isinstance(alias.this, exp.Column) and (old := ambiguous.get(alias.this.name.lower())):
            ambiguous[alias.alias.lower()] = old
            renamed.append(replace(old, name=alias.alias))
    for node in tree.find_all(exp.Column):
        column = ambiguous.get(node.name.lower())
        if column and column.ambiguity and needs_meaning(node):
            raise GatepostError(column.ambiguity)
        if column and column.mixed and isinstance(node.parent, (*ORDERINGS, exp.Min, exp.Max)):
            raise only_text(column)
    return renamed

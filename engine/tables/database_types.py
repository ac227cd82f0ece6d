"""Gives SQL the meaning of the columns that a run's copy of a database holds as text.

Parquet has no exact type for an interval or an enum, and as text 10 days is less than 2 days.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.options import ColumnSpec
from gatepost.engine.tables.session import Session, quoted, session
from gatepost.engine.tables.sql import EQUALITIES, EXTREMES, ORDERINGS, TEXT_FUNCTIONS
from gatepost.engine.tables.table import Column, Kind, Table, copy_name, matching_names

_PASSES_ON = (*EXTREMES, exp.Paren, exp.Coalesce, exp.Nullif, exp.Case, exp.If, exp.Distinct)
_COMPUTES = (
    *EQUALITIES, *ORDERINGS, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Abs,
    exp.Sum, exp.Avg, exp.Median, exp.Count, exp.Extract, exp.Hour, exp.Minute,
)  # fmt: skip
_NOT_IN_PARQUET = ("interval", "time", "time_ns", "time with time zone", "uuid", "enum")


def with_database_types(
    table: Table, types: Mapping[str, str], registered: Mapping[str, ColumnSpec]
) -> Table:
    """Marks a copy's columns of text, apart from those that are registered with a type."""
    typed = (name for name, spec in registered.items() if spec.type)
    skip = {found for name in typed for found in matching_names(name, table.names)}
    columns = (
        replace(c, database_type=types.get(c.name)) if c.holds_text and c.name not in skip else c
        for c in table.columns
    )
    return replace(table, columns=tuple(columns))


def restored(table: Table, *, keep_text: bool) -> Table:
    """Returns the table as a session shows it with the database's own types. Spark has none.

    With `keep_text`, a time or an interval has its text as a copy, as DuckDB would respell it.
    """
    if table.spark or not any(column.database_type for column in table.columns):
        return table

    def typed(column: Column) -> Column:
        if not column.database_type:
            return column
        has_copy = keep_text and column.database_type.startswith(("TIME", "INTERVAL"))
        return replace(column, kind=Kind.OTHER, spelling="copy" if has_copy else None)

    return replace(table, columns=tuple(map(typed, table.columns)))


def savable(
    query: str, tables: Mapping[str, Table], *, with_copies: bool
) -> tuple[str, dict[str, str]]:
    """Returns the query with the restored values among its results as text, and their types."""
    own = {(c.name, c.database_type) for t in tables.values() for c in t.columns if c.is_restored}
    if not own:
        return query, {}
    with session(tables, with_copies=with_copies) as opened:
        found = opened.types(query)
    # A HUGEINT is text only where it is too wide for a decimal, and so not where it is a total.
    types = {
        name: str(type_)
        for name, type_ in found.items()
        if type_.id in _NOT_IN_PARQUET or (name, str(type_)) in own
    }
    copies = {name: copy_name(name) for name in types if copy_name(name) in found}
    values = (
        f"{quoted(copies.get(name, name))}{'::VARCHAR' * (name in types)} AS {quoted(name)}"
        for name in found
        if name not in copies.values()
    )
    return f"SELECT {', '.join(values)} FROM ({query}\n)", types


def needs_text(node: exp.Expr, column: Column) -> bool:
    """Whether a text function takes this time or UUID, or it stands beside a word like 'none'."""
    if not column.database_type or column.database_type.startswith("ENUM"):
        return False
    beside: list[exp.Expr] = []
    while isinstance(use := node.parent, _PASSES_ON) and not isinstance(use, EXTREMES):
        if isinstance(use, exp.Case | exp.If) and node.arg_key == "this":
            return False
        node, beside = use, [*beside, *use.iter_expressions()]
    if isinstance(use, TEXT_FUNCTIONS):
        return node.arg_key == "this"
    if isinstance(use, EQUALITIES):
        beside += use.iter_expressions()
    elif isinstance(use, (*_COMPUTES, *EXTREMES)):
        return False
    texts = [other.name for other in beside if other.is_string]
    return bool(texts) and all(re.fullmatch(r"\D{0,31}", text) for text in texts)


def needs_database_type(node: exp.Expr, column: Column) -> bool:
    """Whether a condition compares or computes with this column, and not with its text."""
    if not column.database_type or needs_text(node, column):
        return False
    chooses = False
    while isinstance(test := node.parent, _PASSES_ON):
        node, chooses = test, chooses or isinstance(test, EXTREMES)
    if not isinstance(test, _COMPUTES):
        return chooses
    # A test for blanks is about the text.
    texts = (text for text in test.find_all(exp.Literal) if text.arg_key != "replacement")
    return not any(text.is_string and not text.name for text in texts)


def require_ordered_alike(tree: exp.Expr, columns: Iterable[Column]) -> None:
    """Stops `size > 'small'` on an enum, which PostgreSQL and DuckDB answer differently."""
    enums = {c.name.lower() for c in columns if (c.database_type or "").startswith("ENUM")}
    for test in tree.find_all(*ORDERINGS) if enums else ():
        sides = [side.unnest() for side in test.iter_expressions()]
        named = [side.this if isinstance(side, exp.Min | exp.Max) else side for side in sides]
        for side in named if any(side.is_string for side in sides) else ():
            if isinstance(side, exp.Column) and side.name.lower() in enums:
                raise GatepostError(
                    f'"{side.name}" is an enum, and databases disagree on whether one is greater '
                    "than a text. List the values with IN."
                )


def require_microseconds(opened: Session, table: str, taker: str) -> None:
    """Refuses a table with times that `taker`, which has no nanoseconds, would round."""
    rows = opened.db.sql(f"FROM {table}")
    for name, type_ in zip(map(quoted, rows.columns), rows.types, strict=True):
        finer = f"SELECT 1 FROM {table} WHERE epoch_ns({name}) % 1000 <> 0 LIMIT 1"
        if type_.id == "timestamp_ns" and opened.fetch(finer):
            raise GatepostError(
                f"{name} holds nanoseconds, which {taker} would lose. Keep it as text, or round it."
            )

"""Rows for people to look at, with private columns masked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from gatepost.engine.tables.keys import KeyTokens, placed
from gatepost.engine.tables.lookup import EVERY_ROW, Lookup
from gatepost.engine.tables.session import literal, quoted, session
from gatepost.engine.tables.spelling import spelled_sql, stored_sql
from gatepost.engine.tables.sums import sum_columns
from gatepost.engine.tables.table import ROW_NUMBER, Column, Table, inherit

MASK = "••••"
_MOST_ADDED_EXACTLY = 100_000
_MOST_LISTED = 1_000


@dataclass(frozen=True)
class Page:
    columns: tuple[str, ...]
    rows: tuple[tuple[str | None, ...], ...]
    offset: int
    total: int
    """How many rows the search and the filters found."""
    sums: Mapping[str, Decimal] = field(default_factory=dict)
    """Over all of those rows."""
    tokens: Sequence[str | None] = ()
    """For each row, what stands for its key. None where that is empty."""


def _mask(column: Column) -> str:
    return f"CASE WHEN {quoted(column.name)} IS NOT NULL THEN {literal(MASK)} END"


def page(
    table: Table,
    limit: int,
    offset: int = 0,
    zone: str = "UTC",
    lookup: Lookup = EVERY_ROW,
    *,
    summed: Sequence[Column] = (),
    tokens: KeyTokens | None = None,
) -> Page:
    """Returns some of the rows that `lookup` finds, and the totals of the public `summed`."""
    condition, order = lookup.condition(table), lookup.order(table)
    summed = [column for column in summed if not column.private]
    cells = [_mask(c) if c.private else spelled_sql(c) for c in table.columns]
    cells.append(tokens.sql(table) if tokens else "NULL")
    with session({"t": table}, zone=zone) as opened:
        rows = found = placed(opened, table)
        total = table.rows
        if lookup.narrows:
            # One scan serves the count, the totals and the order.
            needed = [*summed, *([table.column(lookup.sort)] if lookup.sort else [])]
            names = ", ".join({ROW_NUMBER, *(quoted(column.name) for column in needed)})
            found = "found"
            [(total,)] = opened.fetch(
                f"CREATE TABLE found AS SELECT {names} FROM {rows} WHERE {condition}"
            )
        offset = min(max(offset, 0), total)
        chosen = (
            f"SELECT {ROW_NUMBER} FROM {found} ORDER BY {order} LIMIT {limit:d} OFFSET {offset:d}"
        )
        if not (lookup.narrows or lookup.sort):
            wanted = f"{ROW_NUMBER} BETWEEN {offset:d} AND {offset + limit - 1:d}"
        elif limit > _MOST_LISTED:
            wanted = f"{ROW_NUMBER} IN ({chosen})"
        else:
            wanted = f"{ROW_NUMBER} IN ({', '.join(str(n) for (n,) in opened.fetch(chosen)) or -1})"
        shown = opened.fetch(
            f"SELECT {', '.join(cells)} FROM {rows} WHERE {wanted} ORDER BY {order}"
        )
        sums = sum_columns(opened, found, summed, quickly=total > _MOST_ADDED_EXACTLY)
    texts = tuple(row[:-1] for row in shown)
    return Page(tuple(table.names), texts, offset, total, sums, [row[-1] for row in shown])


def masked(table: Table, into: Path, lookup: Lookup = EVERY_ROW, zone: str = "UTC") -> Table:
    """Returns the rows that `lookup` finds, in its order, as a table that holds no private cell."""
    if lookup == EVERY_ROW and not table.has_private:
        return table
    cells = ", ".join(
        f"{_mask(c)} AS {quoted(c.name)}" if c.private else stored_sql([c]) for c in table.columns
    )
    condition, order = lookup.condition(table), lookup.order(table)
    in_order = f"ORDER BY {order}" if lookup.sort else ""
    with session({"t": table}, files=[into], zone=zone) as opened:
        rows = f"FROM {placed(opened, table)} WHERE {condition} {in_order}"
        made = opened.save(f"SELECT {cells} {rows}", into)
    return inherit(made, [column for column in table.columns if not column.private])


def without_places(table: Table, places: Iterable[int], into: Path) -> Table:
    """Returns the table less the rows at these places, which count from 0."""
    with session({"t": table}, files=[into]) as opened:
        dropped = f"SELECT unnest('{[*places]}'::BIGINT[])"
        rows = f"FROM {placed(opened, table)} WHERE {ROW_NUMBER} NOT IN ({dropped})"
        made = opened.save(f"SELECT {stored_sql(table.columns)} {rows} ORDER BY {ROW_NUMBER}", into)
    return inherit(made, table.columns)

"""Identifies a table by its rows, whatever their order and however their file was saved."""

from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache

from gatepost.engine.tables.session import quoted, session
from gatepost.engine.tables.spelling import spelled_sql, without_trailing_zeros
from gatepost.engine.tables.table import Column, Kind, Table

_EXACT = (Kind.INTEGER, Kind.DATE, Kind.TIMESTAMP, Kind.BOOLEAN)
"""Not decimals, since DuckDB hashes 4.10 and 41.0 alike."""


def row_digest(table: Table, timeout: timedelta, *, on_spark: bool = False) -> list[object]:
    """Returns the columns' names, the number of rows, and the sum of the rows' hashes.

    MD5 would cost seven times as much as the engines' own hashes. These have 64 bits, which is
    enough against chance.
    """
    columns = sorted(table.columns, key=lambda column: column.name)
    names = [column.name for column in columns]
    if not (table.rows and columns):
        total = 0
    elif on_spark:
        from gatepost.engine.tables.spark.tables import sum_of_hashes

        total = sum_of_hashes(table, names, timeout)
    else:
        with session(files=table.parts, timeout=timeout) as opened:
            [(total,)] = opened.fetch(f"SELECT sum({_row(columns)}) FROM {opened.scan(table)}")
    return [names, table.rows, total]


@lru_cache(maxsize=64)  # Each view of a waiting run asks again, and a snapshot never changes.
def have_same_rows(one: Table, other: Table, timeout: timedelta) -> bool:
    """Numbers are compared by value, unless they may be codes in both tables."""
    if (one.rows, {*one.names}) != (other.rows, {*other.names}):
        return False

    def cell(table: Table, name: str) -> str:
        pair = one.column(name), other.column(name)
        if all(c.numeric for c in pair) and not all(c.may_be_codes for c in pair):
            return without_trailing_zeros(quoted(name))
        return f"nullif({spelled_sql(table.column(name))}, '')"

    def total(table: Table) -> object:
        cells = ", ".join(cell(table, name) for name in one.names)
        with session(files=table.parts, timeout=timeout) as opened:
            return opened.fetch(f"SELECT sum(hash(hash({cells}))) FROM {opened.scan(table)}")

    return total(one) == total(other)


def may_repeat_rows(table: Table, timeout: timedelta) -> bool:
    """False only if no row is there twice."""
    if table.spark:
        return True
    with session(files=table.parts, timeout=timeout) as opened:
        sql = f"SELECT count(DISTINCT {_row(table.columns)}) FROM {opened.scan(table)}"
        [(distinct,)] = opened.fetch(sql)
    return bool(distinct < table.rows)


def _row(columns: Sequence[Column]) -> str:
    """The inner hash joins its last cell too simply to be summed."""
    return f"hash(hash({', '.join(map(_cell, columns))}))"


def _cell(column: Column) -> str:
    """SQL for its delivered text, or for its value where that says as much in half the time."""
    if column.spelling in (None, "plain") and (column.kind in _EXACT or column.floating):
        return quoted(column.name)
    text = quoted(column.name) if column.is_restored else spelled_sql(column)
    if column.kind is Kind.TEXT:
        # Other line ends reach into a cell of several lines too.
        text = f"replace({text}, chr(13), '')"
    return f"nullif({text}, '')" if column.kind is Kind.TEXT or column.has_copy else text

"""The `remove_duplicates` step."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.engines import open_tables
from gatepost.engine.tables.session import Session
from gatepost.engine.tables.spelling import delivered_key
from gatepost.engine.tables.sql import to_sql
from gatepost.engine.tables.table import ROW_NUMBER, Table, inherit

_MOST_BITS = 10**9
"""The limit of DuckDB's `bitstring_agg`."""


def remove_duplicates(
    table: Table, only: Sequence[str], except_: Sequence[str], into: Path, timeout: timedelta
) -> Table:
    ignored = [table.column(name) for name in except_]
    compared = [table.column(name) for name in only] or list(table.columns)
    keys = ", ".join(to_sql(delivered_key(column)) for column in compared if column not in ignored)
    if not keys:
        raise GatepostError("`except` lists every column, so there is nothing left to compare.")
    with open_tables({"input": table}, into=into, timeout=timeout, with_copies=True) as opened:
        rows = opened.numbered("input")
        last = f"(SELECT max({ROW_NUMBER}) AS n FROM {rows} GROUP BY {keys})"
        kept = f"{ROW_NUMBER} IN {last} ORDER BY {ROW_NUMBER}"
        if isinstance(opened, Session) and table.rows < _MOST_BITS:
            # A join loses the order, and sorting again holds the whole table in memory.
            bits = f"SELECT bitstring_agg(n, 0, {table.rows}) FROM {last}"
            opened.fetch(f"SET VARIABLE kept = ({bits})")
            kept = f"get_bit(getvariable('kept'), {ROW_NUMBER}::INTEGER) = 1"
        query = f"SELECT * EXCLUDE ({ROW_NUMBER}) FROM {rows} WHERE {kept}"
        return inherit(opened.save(query, into), table.columns)

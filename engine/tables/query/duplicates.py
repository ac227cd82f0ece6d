"""The `remove_duplicates` step."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.engines import open_tables
from gatepost.engine.tables.spelling import delivered_key
from gatepost.engine.tables.sql import to_sql
from gatepost.engine.tables.table import ROW_NUMBER, Table, inherit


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
        query = f"""
            SELECT * EXCLUDE ({ROW_NUMBER}) FROM {rows}
            WHERE {ROW_NUMBER} IN (SELECT max({ROW_NUMBER}) FROM {rows} GROUP BY {keys})
            ORDER BY {ROW_NUMBER}
        """
        return inherit(opened.save(query, into), table.columns)

"""Counts the distinct keys of a large table exactly, in a fraction of a hash table's memory.

Serial numbers each get a bit. Other keys differ if their hashes do, so it sorts the hashes, and
compares only those keys themselves that share one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import duckdb

from gatepost.engine.tables.session import Session, explain
from gatepost.engine.tables.table import Table

WORTH_SORTING = range(2_000_000, 64_000_000)
"""With fewer rows the shared scan is as quick. With more, the hashes alone take 500 MB."""
_WITH_NUMPY_LOADED = range(200_000, WORTH_SORTING.stop)
_MOST_SHARED = 50_000
_BITS_A_ROW = 12
_SLICE = 2_000_000
_SLICE_BATCHES = 50


def suits(table: Table) -> bool:
    """Whether `count_distinct` beats the database's own count for this table."""
    has_own_numbers = "file_row_number" in map(str.lower, table.names)
    is_large = table.rows in WORTH_SORTING or (table.arrow and table.rows in _WITH_NUMPY_LOADED)
    return is_large and not (table.spark or has_own_numbers)


def count_distinct(opened: Session, table: Table, key: str, chosen: str | None = None) -> int:
    """Counts the distinct keys among the chosen rows. `key` and `chosen` are SQL over the columns.

    It may run in a thread of its own, beside other queries of the session.
    """

    def among_chosen(rows: str) -> str:
        return f"(FROM (FROM {rows}) WHERE {chosen})" if chosen else rows

    try:
        with opened.db.cursor() as db:
            whole = replace(opened, db=db).scan(table)
            scan, slices = among_chosen(whole), map(among_chosen, _slices(db, table, whole))
            if (marked := _mark_integers(db, scan, key, table.rows)) is not None:
                return marked
            lone, shared = _sort_hashes(db, slices, key, table.rows)
            if shared is not None and not shared:
                return lone
            among = f"hash(k) IN (SELECT unnest({shared}::UBIGINT[]))" if shared else "true"
            query = f"SELECT count(DISTINCT k) FROM (SELECT {key} AS k FROM {scan}) WHERE {among}"
            return lone + int(db.execute(query).fetchall()[0][0])
    except duckdb.Error as error:
        raise explain(error) from None


def _mark_integers(db: duckdb.DuckDBPyConnection, scan: str, key: str, rows: int) -> int | None:
    """Counts the keys with a bit each. None unless they are integers that lie close together."""
    if db.sql(f"SELECT {key} FROM {scan}").types[0].id not in ("integer", "bigint"):
        return None
    [(low, high)] = db.execute(f"SELECT min({key}), max({key}) FROM {scan}").fetchall()
    if low is None or high - low > _BITS_A_ROW * rows:
        return None
    marks = f"bitstring_agg({key}::BIGINT, ({low})::BIGINT, ({high})::BIGINT)"
    return int(db.execute(f"SELECT bit_count({marks}) FROM {scan}").fetchall()[0][0])


def _slices(db: duckdb.DuckDBPyConnection, table: Table, scan: str) -> Iterator[str]:
    """What stands for each part of the table after FROM."""
    if table.arrow:
        from gatepost.engine.tables.arrow_file import ArrowFile

        for part in ArrowFile(table.path).slices(_SLICE_BATCHES):
            db.register("slice", part)
            yield "slice"
    else:
        for start in range(0, table.rows, _SLICE):
            yield f"{scan} WHERE file_row_number BETWEEN {start} AND {start + _SLICE - 1}"


def _sort_hashes(
    db: duckdb.DuckDBPyConnection, slices: Iterable[str], key: str, rows: int
) -> tuple[int, list[int] | None]:
    """How many keys have a hash to themselves, and the other hashes: None if those are too many."""
    import numpy as np

    hashes, filled = np.empty(rows, np.uint64), 0
    for part in slices:
        query = f"SELECT hash(k) AS h FROM (SELECT {key} AS k FROM {part}) WHERE k IS NOT NULL"
        found = db.execute(query).fetchnumpy()["h"]
        hashes[filled : filled + len(found)] = found
        filled += len(found)
    hashes = hashes[:filled]
    hashes.sort()
    repeats = hashes[1:] == hashes[:-1]
    if (surplus := int(np.count_nonzero(repeats))) > _MOST_SHARED:
        return 0, None
    shared = sorted(set(hashes[1:][repeats].tolist()))
    return filled - surplus - len(shared), shared

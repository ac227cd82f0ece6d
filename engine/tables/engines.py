"""Runs SQL where its tables are: in DuckDB, or on Spark. The SQL is always DuckDB's."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol

from gatepost.engine.tables.session import DEFAULT_TIMEOUT, session
from gatepost.engine.tables.table import Table


class Engine(Protocol):
    """Open tables to run SQL on. Its errors are `GatepostError`s that quote no cell."""

    def fetch(self, query: str) -> list[tuple[Any, ...]]: ...

    def save(self, query: str, into: Path) -> Table:
        """Writes a query's rows, in order, as a snapshot."""

    def numbered(self, table: str) -> str:
        """SQL for that table with one more column, `ROW_NUMBER`, which rises in its order."""


def open_tables(
    tables: Mapping[str, Table],
    *,
    into: Path | None = None,
    timeout: timedelta = DEFAULT_TIMEOUT,
    zone: str = "UTC",
    ordered: bool = True,
    with_copies: bool = False,
    zero_divides: bool = True,
) -> AbstractContextManager[Engine]:
    """Opens the tables on their engine, with the options of `session`.

    `into` is where it may save. Aggregates need not be `ordered`, which Spark would pay for.
    On Spark, a division by zero is always an error.
    """
    if any(table.spark for table in tables.values()):
        from gatepost.engine.tables.spark.tables import spark_tables

        return spark_tables(tables, timeout, zone, ordered=ordered, with_copies=with_copies)
    files = [into] if into else []
    return session(
        tables,
        files=files,
        timeout=timeout,
        zone=zone,
        with_copies=with_copies,
        zero_divides=zero_divides,
    )


def fetch(tables: Mapping[str, Table], query: str) -> list[tuple[Any, ...]]:
    """Runs one query of aggregates, and returns its rows."""
    with open_tables(tables, ordered=False, with_copies=True) as opened:
        return opened.fetch(query)


def as_one_file(table: Table, into: Path) -> Table:
    """A table that the writers can take. Spark gathers its parts into one file first."""
    if not table.spark:
        return table
    from gatepost.engine.tables.spark.tables import gather

    return gather(table, into)

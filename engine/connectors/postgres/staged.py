"""Loads rows into the temporary table `staged`, from which the writer inserts them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.database_types import require_microseconds
from gatepost.engine.tables.session import literal, quoted, session
from gatepost.engine.tables.spelling import as_typed
from gatepost.engine.tables.table import Kind, Table

if TYPE_CHECKING:
    import psycopg

_TYPES = {
    "boolean": "boolean", "date": "date", "double": "double precision", "float": "real",
    "decimal": "numeric", "ubigint": "numeric", "timestamp with time zone": "timestamptz",
    "uuid": "uuid", "time": "time", "blob": "bytea",
}  # fmt: skip
_BY_KIND = {Kind.INTEGER: "bigint", Kind.TIMESTAMP: "timestamp"}


def stage_table(connection: "psycopg.Connection[Any]", table: Table, text: Path) -> dict[str, str]:
    """Loads a run's table by way of the file `text`, and returns its columns' types."""
    table = as_typed(table, text.with_suffix(".typed"))
    with session({"data": table}, files=[text]) as opened:
        require_microseconds(opened, "data", "PostgreSQL")
        found = [type_.id for type_ in opened.db.sql("FROM data").types]
        # Every value is quoted, or a cell that reads \. would end the copy.
        options = "FORMAT csv, HEADER false, FORCE_QUOTE *, NULLSTR '\\N', USE_TMP_FILE false"
        # PostgreSQL would read DuckDB's own spelling of bytes as other bytes.
        values = ", ".join(
            f"'\\x' || hex({name})" if type_ == "blob" else name
            for name, type_ in zip(map(quoted, table.names), found, strict=True)
        )
        opened.db.execute(f"COPY (SELECT {values} FROM data) TO {literal(text)} ({options})")
    types = {
        column.name: _TYPES.get(own) or _BY_KIND.get(column.kind, "text")
        for column, own in zip(table.columns, found, strict=True)
    }
    with text.open("rb") as file:
        taken = stage_file(connection, types, file, "format csv, null '\\N'")
    if taken != table.rows:
        raise GatepostError(f"The database took {taken:,} of {table.rows:,} rows.")
    return types


def stage_file(
    connection: "psycopg.Connection[Any]", types: dict[str, str], rows: BinaryIO, options: str
) -> int:
    """Loads a file with these options of COPY, and returns the number of rows."""
    columns = ", ".join(f"{quoted(name)} {type_}" for name, type_ in types.items())
    connection.execute(f"create temporary table staged ({columns}) on commit drop")
    with connection.cursor() as cursor:
        with cursor.copy(f"copy pg_temp.staged from stdin ({options})") as copy:
            while block := rows.read(2**20):
                copy.write(block)
        return cursor.rowcount

"""Reads tables from a DuckDB file, which is opened read-only and can reach no other file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb
from duckdb.sqltypes import DuckDBPyType

from gatepost.engine.config.fields import Parameters
from gatepost.engine.connectors.database import Database, ReadRows, order_clause, require_names
from gatepost.engine.connectors.definition import Source, table_parts
from gatepost.engine.connectors.snapshots import BATCH_ROWS, write_batches
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.session import Session, column_of, literal, quoted, session
from gatepost.engine.tables.sql import bound_statement
from gatepost.engine.tables.table import Kind

_KEPT = ("boolean", "float", "double", "decimal", "varchar", "blob", "date", "list", "struct")
"""With integers and timestamps, the types that Parquet holds exactly. Others come as text."""
_COMPARED_BY_VALUE = ("time", "time_ns", "time with time zone", "interval", "uuid", "enum")


@contextmanager
def opened(database: Database) -> Iterator[ReadRows]:
    """Opens the file. Nobody can write to it meanwhile, so all its tables are of one moment."""
    file = database.file(database.address.partition(":///")[2].partition("?")[0])
    files = [file, file.with_name(f"{file.name}.wal")]
    with session(files=files, timeout=database.timeout, zone=database.zone) as reader:
        try:
            # It keeps its own name, by which its views know it.
            reader.db.execute(f"ATTACH {literal(file)} (TYPE duckdb, READ_ONLY)")
        except duckdb.Error as error:
            if "lock" in str(error).lower():
                raise GatepostError(
                    f"Another program has {database.name} open for writing. Close it first."
                ) from None
            raise database.cannot_connect("it is not a DuckDB file that can be read") from None
        [(catalog,)] = reader.fetch(
            "SELECT database_name FROM duckdb_databases() WHERE path NOTNULL"
        )
        reader.db.execute(f"USE {quoted(catalog)}")
        yield partial(_read_rows, database, reader)


def _read_rows(
    database: Database, reader: Session, source: Source, parameters: Parameters, into: Path
) -> dict[str, str]:
    if source.query:
        rows = f"({bound_statement(source.query, parameters)}\n)"
    else:
        rows = ".".join(quoted(name) for name, _ in table_parts(source.table or ""))
    try:
        described = reader.db.sql(rows if source.query else f"FROM {rows}")
        require_names(names := described.columns)
        types = dict(zip(names, described.types, strict=True))
        wide = [name for name in names if _is_too_wide(reader, rows, name, types[name])]
        values = ", ".join(_exact(name, types[name], as_text=name in wide) for name in names)
        select = f"SELECT {values} FROM {rows} AS given{order_clause(source, names, quoted)}"
        batches = reader.db.sql(select).to_arrow_reader(BATCH_ROWS)
        write_batches(_explained(database, batches), batches.schema, into)
    except duckdb.PermissionException:
        raise GatepostError(
            f"A table or query in {database.name} cannot read other files. "
            "Name such a file itself as the source."
        ) from None
    return {
        n: str(type_) for n, type_ in types.items() if type_.id in _COMPARED_BY_VALUE or n in wide
    }


def _is_too_wide(reader: Session, rows: str, name: str, type_: DuckDBPyType) -> bool:
    """Whether it holds a whole number of 39 digits, which no decimal can."""
    digits = f"length(ltrim(given.{quoted(name)}::VARCHAR, '-'))"
    wide = f"SELECT 1 FROM {rows} AS given WHERE {digits} > 38"
    return type_.id.endswith("hugeint") and bool(reader.db.sql(f"{wide} LIMIT 1").fetchall())


def _explained(database: Database, batches: Iterator[object]) -> Iterator[object]:
    """Rewords the errors that come during the stream, since their text may quote a cell."""
    try:
        yield from batches
    except OSError as error:
        if "INTERRUPT" in str(error).upper():
            raise database.out_of_time() from None
        message = f"{database.name} could not compute a value. Check the SQL against the data."
        raise GatepostError(message, detail=str(error)) from None


def _exact(name: str, type_: DuckDBPyType, *, as_text: bool) -> str:
    """Returns the SQL that selects a column in a type which Parquet holds exactly."""
    is_kept = type_.id in _KEPT or column_of(name, type_).kind in (Kind.INTEGER, Kind.TIMESTAMP)
    if as_text or not is_kept or str(type_) == "JSON":
        cast = "::VARCHAR"
    else:
        cast = "::DECIMAL(38, 0)" if type_.id.endswith("hugeint") else ""
    return f"given.{quoted(name)}{cast} AS {quoted(name)}"

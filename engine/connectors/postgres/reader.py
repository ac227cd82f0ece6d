"""Streams a table or a query into a Parquet file, with every value exact."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatepost.engine.config.fields import Parameters
from gatepost.engine.connectors.database import Database, ReadRows, order_clause, require_names
from gatepost.engine.connectors.definition import Source
from gatepost.engine.connectors.postgres.connection import connected, table_sql
from gatepost.engine.connectors.snapshots import decimal_casts
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.session import Session, literal, quoted, session
from gatepost.engine.tables.sql import bound_statement

if TYPE_CHECKING:
    import psycopg

_NULL = r"\N"
_LONGEST_ROW = 16 * 2**20
_TYPES = {
    "bool": "BOOLEAN", "int2": "BIGINT", "int4": "BIGINT", "int8": "BIGINT", "float4": "DOUBLE",
    "float8": "DOUBLE", "date": "DATE", "timestamp": "TIMESTAMP", "timestamptz": "TIMESTAMPTZ",
}  # fmt: skip
"""Other types, apart from numeric and money, come as their text."""
_COMPARED_BY_VALUE = ("time", "timetz", "interval", "uuid")
_CASTS = {"money": "::numeric", "bpchar": "::text"}
"""To PostgreSQL the padding of a char(n) is no part of its value, and the cast drops it."""


@contextmanager
def opened(database: Database) -> Iterator[ReadRows]:
    with connected(database, read_only=True) as connection:
        yield partial(read_rows, connection)


def read_rows(
    connection: "psycopg.Connection[Any]", source: Source, parameters: Parameters, into: Path
) -> dict[str, str]:
    if source.query:
        select = f"select * from ({bound_statement(source.query, parameters)}\n) as given"
    else:
        select = f"select * from {table_sql(source.table or '')} as given"
    # Without these, an unchanged table could come in another order, and get a new fingerprint.
    connection.execute("set local synchronize_seqscans = off")
    if not source.order_by:
        connection.execute("set local max_parallel_workers_per_gather = 0")
    described = connection.execute(f"{select} limit 0").description or []
    names = [column.name for column in described]
    require_names(names)
    # Looking a code up would give an array the name of its items' type.
    known = {info.oid: info.name for info in connection.adapters.types}
    types = [known.get(column.type_code, "") for column in described]
    values = ", ".join(
        quoted(name) + _CASTS.get(type_, "") for name, type_ in zip(names, types, strict=True)
    )
    rows = f"select {values} from ({select}) as given{order_clause(source, names, quoted)}"
    copy_out = f"copy ({rows}) to stdout (format csv, force_quote *, null {literal(_NULL)})"
    text = into.with_name("rows.csv")
    with text.open("wb") as file, connection.cursor() as cursor:
        with cursor.copy(copy_out) as copy:
            for row in copy:
                file.write(row)
        sent = cursor.rowcount
    with session(files=[text, into]) as reader:
        kept = reader.save(_typed(reader, text, names, types), into).rows
    if kept != sent:
        raise GatepostError(
            f"The database sent {sent:,} rows, but {kept:,} were read. Run it again."
        )
    enums = _enums(connection, [column.type_code for column in described])
    found = {c.name: enums[c.type_code] for c in described if c.type_code in enums}
    return found | {
        n: t.upper() for n, t in zip(names, types, strict=True) if t in _COMPARED_BY_VALUE
    }


def _enums(connection: "psycopg.Connection[Any]", codes: list[int]) -> dict[int, str]:
    """Returns DuckDB's type for each of these types that is an enum."""
    rows = connection.execute(
        "select enumtypid, array_agg(enumlabel::text order by enumsortorder) "
        "from pg_catalog.pg_enum where enumtypid = any(%s::oid[]) group by 1",
        [codes],
    )
    return {code: f"ENUM({', '.join(map(literal, labels))})" for code, labels in rows}


def _typed(reader: Session, text: Path, names: list[str], types: list[str]) -> str:
    """Returns the query that reads PostgreSQL's CSV with each column in its own type."""
    cells = ", ".join(
        f"c{index}: '{_TYPES.get(type_, 'VARCHAR')}'" for index, type_ in enumerate(types)
    )
    scan = f"""read_csv(
        {reader.alias(text)}, auto_detect=false, header=false, hive_partitioning=false, delim=',',
        quote='"', escape='"', new_line='\\n', nullstr={literal(_NULL)}, allow_quoted_nulls=false,
        max_line_size={_LONGEST_ROW}, buffer_size={2 * _LONGEST_ROW}, columns={{{cells}}})"""
    numbers = [index for index, type_ in enumerate(types) if type_ in ("numeric", "money")]
    casts = decimal_casts(reader, scan, numbers)
    values = (
        f"c{index}{casts.get(index, '')} AS {quoted(name)}" for index, name in enumerate(names)
    )
    return f"SELECT {', '.join(values)} FROM {scan}"

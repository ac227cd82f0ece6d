"""Parquet, whose columns come typed."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

import duckdb
from duckdb.sqltypes import DuckDBPyType

from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.archives import new_file
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.names import column_names
from gatepost.engine.tables.reader.partitions import partitions_of
from gatepost.engine.tables.reader.storage.grid import Field, Grid
from gatepost.engine.tables.reader.values.numbers import MOST_DIGITS
from gatepost.engine.tables.session import Session, column_of, literal, quoted
from gatepost.engine.tables.table import Column, Kind, Table

_PLAIN_KINDS = {
    r"(large_)?string(_view)?": Kind.TEXT,
    r"u?int\d+": Kind.INTEGER,
    r"float|double|decimal(32|64|128)\(.*": Kind.NUMBER,
    r"bool": Kind.BOOLEAN,
    r"date\d+\[.*": Kind.DATE,
    r"timestamp\[.*": Kind.TIMESTAMP,
}
"""The Arrow types whose kind is known without asking DuckDB."""
_PERIODS = re.compile(r'"field_name": ("[^"]*"), "pandas_type": "\w+", "numpy_type": "period\[')


def small_plain_table(file: SourceFile) -> Table | None:
    """Returns a small file of simple types as its own table, if pyarrow is imported already.

    Starting a database takes longer than the rest of a check on a small DataFrame.
    """
    pq = sys.modules.get("pyarrow.parquet")
    if pq is None or partitions_of(file.name) or file.path.stat().st_size > limits.MB:
        return None
    try:
        data = pq.ParquetFile(file.path).read()
        data.validate(full=True)
    except Exception:
        return None
    columns = [_plain_column(own.name, str(own.type)) for own in data.schema]
    if not (columns and all(columns)) or column_names(file, data.column_names) != data.column_names:
        return None
    _refuse_periods(file, (data.schema.metadata or {}).get(b"pandas", b""))
    return Table(file.path, tuple(filter(None, columns)), data.num_rows)


def _plain_column(name: str, type_: str) -> Column | None:
    for pattern, kind in _PLAIN_KINDS.items():
        if re.fullmatch(pattern, type_):
            floating = type_ in ("float", "double")
            return Column(name, kind, floating=floating, unexamined=kind is Kind.TEXT)
    return None


def open_parquet(opened: Session, file: SourceFile) -> Grid:
    scan = opened.parquet(file.path)
    try:
        relation = opened.db.sql(f"FROM {scan}")
        stored = dict(zip(relation.columns, relation.types, strict=True))
    except (duckdb.Error, RuntimeError) as error:
        raise file.unreadable(
            "it is not a whole Parquet file. It may have been cut off: get it again.",
            detail=str(error),
        ) from None
    notes = f"SELECT value FROM parquet_kv_metadata({opened.alias(file.path)}) WHERE key = 'pandas'"
    for (note,) in opened.db.sql(notes).fetchall():
        _refuse_periods(file, note)
    if any(name.endswith("_1") for name in stored):
        column_names(file, _stored_names(opened, file))
    if "DOUBLE" in str(stored.values()) and _has_wide_decimals(opened, file):
        return _with_wide_decimals_as_text(opened, file)
    leaves = [leaf for name, type_ in stored.items() for leaf in _leaves(name, quoted(name), type_)]
    names = column_names(file, [name for name, _, _ in leaves])
    selected = ", ".join(f"file.{sql} AS c{index}" for index, (_, sql, _) in enumerate(leaves))
    fields = [
        Field(replace(column_of(n, type_), unexamined=type_.id == "varchar"), str(type_))
        for n, (_, _, type_) in zip(names, leaves, strict=True)
    ]
    for name, text in partitions_of(file.name).items():
        # A folder's name never overwrites a value that the file holds.
        if name.lower() not in map(str.lower, names):
            selected += f", {'NULL::VARCHAR' if text is None else literal(text)} AS c{len(fields)}"
            fields.append(Field(Column(name, Kind.TEXT), None))
    return Grid(
        file.name,
        fields,
        f"SELECT {selected} FROM {scan} AS file",
        lambda index: f"{file.name}, row {index + 1:,}",
    )


def _refuse_periods(file: SourceFile, pandas_note: bytes) -> None:
    """Refuses pandas periods: January 2026 is stored as 672, and only a note says so."""
    if found := _PERIODS.search(pandas_note.decode(errors="replace")):
        raise file.unreadable(
            f"the column {found[1]} holds pandas periods, which are stored as bare numbers. "
            'Export it with .astype("string") or .dt.to_timestamp().'
        )


def _leaves(name: str, sql: str, type_: DuckDBPyType) -> Iterator[tuple[str, str, DuckDBPyType]]:
    if type_.id != "struct":
        yield name, sql, type_
        return
    for child, child_type in type_.children:
        assert isinstance(child_type, DuckDBPyType)
        yield from _leaves(f"{name}.{child}", f"{sql}.{quoted(child)}", child_type)


def _has_wide_decimals(opened: Session, file: SourceFile) -> bool:
    wide = f"FROM parquet_schema({opened.alias(file.path)}) WHERE precision > {MOST_DIGITS}"
    return bool(opened.db.sql(wide).fetchall())


def _with_wide_decimals_as_text(opened: Session, file: SourceFile) -> Grid:
    """Opens a copy with decimals of over 38 digits as text, since DuckDB would round them."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from gatepost.engine.tables.reader.arrays import text_array

    source, path = pq.ParquetFile(file.path), new_file(opened.scratch)
    schema = source.schema_arrow
    wide = {
        f.name for f in schema if pa.types.is_decimal(f.type) and f.type.precision > MOST_DIGITS
    }
    if not wide:
        raise file.unreadable(
            f"a nested field has decimals of more than {MOST_DIGITS} digits. Export them as text."
        )
    schema = pa.schema(f.with_type(pa.string()) if f.name in wide else f for f in schema)
    with pq.ParquetWriter(path, schema, store_schema=False) as copy:
        for batch in source.iter_batches():
            file.check_time()
            columns = [
                text_array([_digits(v) for v in column.to_pylist()]) if name in wide else column
                for name, column in zip(schema.names, batch.columns, strict=True)
            ]
            copy.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))
    grid = open_parquet(opened, replace(file, path=path))
    fields = [
        Field(replace(f.column, stated="value"), None) if f.name in wide else f for f in grid.fields
    ]
    return replace(grid, fields=fields)


def _digits(value: Decimal | None) -> str | None:
    text = None if value is None else f"{value:f}"
    return text.rstrip("0").rstrip(".") if text and "." in text else text


def _stored_names(opened: Session, file: SourceFile) -> list[str]:
    """The names as the file has them. DuckDB renames the second of two twins to `name_1`."""
    schema = f"SELECT name, num_children FROM parquet_schema({opened.alias(file.path)})"
    names, nested = [], 0
    for name, children in opened.db.sql(schema).fetchall()[1:]:
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += children or 0
    return names

"""Snapshots on Spark: folders of Parquet parts in a place that Spark and Gatepost share.

A table's `path` is a link to its folder, so that the state keeps and prunes it like any file.
"""

import re
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from gatepost.engine.tables.database_types import require_microseconds
from gatepost.engine.tables.session import DEFAULT_TIMEOUT, quoted, require_distinct, session
from gatepost.engine.tables.spark.cluster import explained, spark_session
from gatepost.engine.tables.spark.dialect import sql_type, to_spark
from gatepost.engine.tables.spelling import with_rules_as_copies
from gatepost.engine.tables.table import ROW_NUMBER, Column, Kind, Table, copy_name

_NUMBERED = "__gatepost_numbered_"
# Spark reads the largest part first, so the order must come from the parts' names.
_POSITION = (
    "shiftleft(bigint(regexp_extract(_metadata.file_name, '^part-([0-9]+)')), 40)"
    " + _metadata.row_index"
)
_CASTS = {"timestamp_ns": "TIMESTAMP", "time": "VARCHAR", "uuid": "VARCHAR", "null": "VARCHAR"}
"""The types that Spark cannot read from Parquet."""


def new_folder(shared: Path, link: Path) -> Path:
    folder = shared / f"gatepost-{uuid.uuid4().hex}"
    link.symlink_to(folder)
    return folder


def _uri(path: Path) -> str:
    return "file://" + str(path)


def literal_path(uri: str) -> str:
    """Escapes what Spark would take for wildcards."""
    return re.sub(r"[\[\]{}*?\\]", r"\\\g<0>", uri)


def share(table: Table, shared: Path, link: Path) -> Table:
    """Puts a table where Spark can read it."""
    shared.mkdir(parents=True, exist_ok=True)
    (folder := new_folder(shared.resolve(), link)).mkdir()
    part = folder / "part-00000.parquet"
    columns, stored = zip(*map(with_rules_as_copies, table.columns), strict=True)
    with session({"data": table}, files=[part], with_copies=True) as opened:
        rows = f"SELECT {', '.join(stored)} FROM data"
        relation = opened.db.sql(rows)
        types = dict(zip(map(quoted, relation.columns), relation.types, strict=True))
        casts = {name: _CASTS[type_.id] for name, type_ in types.items() if type_.id in _CASTS}
        require_microseconds(opened, "data", "Spark")
        if casts:
            replaced = ", ".join(f"{name}::{cast} AS {name}" for name, cast in casts.items())
            opened.save(f"SELECT * REPLACE ({replaced}) FROM ({rows})", part)
        elif columns != table.columns:
            opened.save(rows, part)
        else:
            shutil.copyfile(table.path, part)
    return replace(table, path=link, columns=columns, spark=True)


def written_by_spark(link: Path) -> Table:
    """Describes a folder of parts from their footers, without reading a row."""
    made = Table(link, (), 0, spark=True)
    with session({"made": made}) as footers:
        [(rows,)] = footers.fetch("SELECT count(*) FROM made")
        return replace(made, columns=footers.columns("FROM made"), rows=rows)


@dataclass(frozen=True)
class SparkTables:
    """Runs DuckDB's SQL on tables in the shared folder."""

    spark: Any
    tables: Mapping[str, Table]
    ordered: bool
    with_copies: bool

    def _columns(self, table: Table) -> tuple[Column, ...]:
        copied = (c for c in table.columns if c.has_copy and self.with_copies)
        return (*table.columns, *(Column(copy_name(c.name), Kind.TEXT) for c in copied))

    def _frame(self, query: str) -> Any:
        """Returns the query on Spark. DuckDB tries it first, for the same names and errors."""
        schema = {name: self._columns(table) for name, table in self.tables.items()}
        row_number = Column(ROW_NUMBER, Kind.INTEGER)
        schema |= {_NUMBERED + name: (*columns, row_number) for name, columns in schema.items()}
        with session() as empty:
            for name, columns in schema.items():
                nothing = ", ".join(f"NULL::{sql_type(c)} AS {quoted(c.name)}" for c in columns)
                empty.db.execute(f"CREATE VIEW {quoted(name)} AS SELECT {nothing} LIMIT 0")
            names = empty.db.sql(query).columns
        translated = to_spark(query, schema, self._view)
        return self.spark.sql(translated).toDF(*names)

    def _view(self, name: str) -> str:
        """Registers a table when a query first names it, under a name that Spark accepts."""
        table = self.tables[name.removeprefix(_NUMBERED)]
        frame = self.spark.read.parquet(literal_path(_uri(table.path.resolve())))
        untyped = {c.name for c in table.columns if c.untyped}
        names = [column.name for column in self._columns(table)]
        values = [f"{'NULL AS ' if n in untyped else ''}`{n.replace('`', '``')}`" for n in names]
        frame = frame.selectExpr(*values, f"{_POSITION} AS {ROW_NUMBER}")
        if not name.startswith(_NUMBERED):
            scattered = self.ordered and len(table.parts) > 1
            frame = (frame.orderBy(ROW_NUMBER) if scattered else frame).drop(ROW_NUMBER)
        frame.createTempView(view := f"t{uuid.uuid4().hex}")
        return view

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        with explained():
            return [tuple(row) for row in self._frame(query).collect()]

    def save(self, query: str, into: Path, *, one_part: bool = False) -> Table:
        folder = new_folder(next(iter(self.tables.values())).path.resolve().parent, into)
        with explained():
            frame = self._frame(query)
            require_distinct(frame.columns)
            untyped = {name for name, type_ in frame.dtypes if type_ == "void"}
            for name in untyped:
                frame = frame.withColumn(name, frame[frame.columns.index(name)].cast("string"))
            (frame.coalesce(1) if one_part else frame).write.parquet(_uri(folder))
        made = written_by_spark(into)
        columns = (replace(c, untyped=c.name in untyped) for c in made.columns)
        return replace(made, columns=tuple(columns))

    def numbered(self, table: str) -> str:
        return quoted(_NUMBERED + table)


@contextmanager
def spark_tables(
    tables: Mapping[str, Table], timeout: timedelta, zone: str, *, ordered: bool, with_copies: bool
) -> Iterator[SparkTables]:
    with spark_session(timeout, zone) as spark:
        yield SparkTables(spark, tables, ordered, with_copies)


def gather(table: Table, into: Path) -> Table:
    """Returns the table as one Parquet file, which Spark first makes of several parts."""
    whole = table
    if len(table.parts) > 1:
        with spark_tables(
            {"data": table}, DEFAULT_TIMEOUT, "UTC", ordered=True, with_copies=True
        ) as opened:
            whole = opened.save("SELECT * FROM data", into, one_part=True)
    [part] = whole.parts
    return replace(table, path=part, spark=False)


def sum_of_hashes(table: Table, names: Sequence[str], timeout: timedelta) -> int:
    """Has Spark add up a hash of each row. As JSON, since its hash passes over empty cells."""
    cells = ", ".join(f"`{name.replace('`', '``')}`" for name in names)
    total = f"sum(cast(xxhash64(to_json(struct({cells}))) AS DECIMAL(38, 0)))"
    with spark_session(timeout, "UTC") as spark, explained():
        frame = spark.read.parquet(literal_path(_uri(table.path.resolve())))
        return int(frame.selectExpr(total).collect()[0][0])

"""Short-lived DuckDB databases that can reach the files they were given, and nothing else."""

import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from gatepost.engine.errors import GatepostError
from gatepost.engine.scratch import scratch_folder
from gatepost.engine.tables.table import ROW_NUMBER, Column, Kind, Table, copy_name
from gatepost.engine.waits import interruptible

DEFAULT_TIMEOUT = timedelta(minutes=30)
_started_early: ContextVar[list[Future[duckdb.DuckDBPyConnection]]] = ContextVar("started_early")
_KINDS = {
    "varchar": Kind.TEXT,
    "null": Kind.TEXT,
    "boolean": Kind.BOOLEAN,
    "date": Kind.DATE,
    "decimal": Kind.NUMBER,
    "float": Kind.NUMBER,
    "double": Kind.NUMBER,
}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


@dataclass(frozen=True)
class Session:
    db: duckdb.DuckDBPyConnection
    scratch: Path
    """A private folder that the database may read and write. It goes when the session ends."""

    def alias(self, path: Path) -> str:
        """A literal by which SQL reads exactly this file.

        DuckDB takes `[1]` and `*` in a path for wildcards, and `a=b` folders for columns.
        """
        link = Path(tempfile.mkdtemp(dir=self.scratch)) / "file"
        link.symlink_to(path.resolve())
        return literal(link)

    def parquet(self, *paths: Path) -> str:
        """Returns SQL that reads these files, and does not trust statistics that leave out NaN."""
        files = ", ".join(map(self.alias, paths))
        return f"read_parquet([{files}], hive_partitioning=false, can_have_nan=true)"

    def scan(self, table: Table) -> str:
        """Returns what stands for a table after FROM, with its copies of text."""
        if not table.arrow:
            return self.parquet(*table.parts)
        from gatepost.engine.tables.arrow_file import ArrowFile

        self.db.register(name := f"arrow_{uuid.uuid4().hex}", ArrowFile(table.path))
        return name

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        try:
            return self.db.execute(query).fetchall()
        except duckdb.Error as error:
            raise explain(error) from None

    def numbered(self, table: str) -> str:
        return f"(SELECT *, row_number() OVER () AS {ROW_NUMBER} FROM {quoted(table)})"

    def types(self, query: str) -> dict[str, DuckDBPyType]:
        """Returns the type of each column that a query would give, without running it."""
        relation = self.db.sql(query)
        require_distinct(relation.columns)
        return dict(zip(relation.columns, relation.types, strict=True))

    def columns(self, query: str) -> tuple[Column, ...]:
        """Returns the columns that a query would give, without its copies of text."""
        relation = self.db.sql(query)
        copies = set(map(copy_name, relation.columns)) & set(relation.columns)
        return tuple(
            replace(column_of(name, type_), spelling="copy" if copy_name(name) in copies else None)
            for name, type_ in zip(relation.columns, relation.types, strict=True)
            if name not in copies
        )

    def copy(self, query: str, into: Path, options: str, frugal: str = "") -> int:
        """Writes a query's rows to a file, and counts them. `frugal` options save memory."""
        copy = f"COPY ({query}\n) TO {literal(into.resolve())} (USE_TMP_FILE false, {options}"
        try:
            return int(self.db.execute(f"{copy})").fetchall()[0][0])
        except duckdb.OutOfMemoryException:
            # To keep long rows in order, several threads hold whole groups of them. One does not.
            self.db.execute("SET threads = 1")
            return int(self.db.execute(f"{copy}{frugal})").fetchall()[0][0])

    def save(self, query: str, into: Path) -> Table:
        """Writes a query's rows, in order, as a snapshot. `into` must be among the `files`."""
        # Parquet would round the 128-bit integers that `sum` gives to doubles.
        huge = [quoted(n) for n, type_ in self.types(query).items() if type_.id.endswith("hugeint")]

        def write(exact_type: str) -> int:
            casts = ", ".join(f"{name}::{exact_type} AS {name}" for name in huge)
            rows = f"SELECT * REPLACE ({casts}) FROM ({query}\n)" if huge else query
            options = "FORMAT parquet, DICTIONARY_SIZE_LIMIT 1024"
            return self.copy(rows, into, options, frugal=", ROW_GROUP_SIZE 2048")

        try:
            rows = write("BIGINT")
        except duckdb.ConversionException:
            if not huge:
                raise
            rows = write("DECIMAL(38, 0)")
        return Table(into, self.columns(f"FROM {self.parquet(into)}"), rows)


def require_distinct(names: Sequence[str]) -> None:
    """Refuses two columns of one name, of which DuckDB would rename the second in silence."""
    seen = set()
    for name in names:
        # DuckDB ignores the case of ASCII letters only.
        if (folded := name.encode().lower()) in seen:
            raise GatepostError(f'The query gives two columns "{name}". Rename one with AS.')
        seen.add(folded)


def column_of(name: str, type_: DuckDBPyType) -> Column:
    floating = type_.id in ("float", "double")
    return Column(name, _kind(type_.id), floating=floating, untyped=type_.id == "null")


def _kind(type_id: str) -> Kind:
    if type_id.startswith("timestamp"):
        return Kind.TIMESTAMP
    if type_id.endswith(("int", "integer")):
        return Kind.INTEGER
    return _KINDS.get(type_id, Kind.OTHER)


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
    )


@contextmanager
def database_started_early() -> Iterator[None]:
    """Starts the next session's database in a thread, as that takes half of a small check."""
    with ThreadPoolExecutor(1) as beside:
        token = _started_early.set([beside.submit(_connect)])
        try:
            yield
        finally:
            _started_early.reset(token)


@contextmanager
def session(
    tables: Mapping[str, Table] | None = None,
    *,
    files: Sequence[Path] = (),
    timeout: timedelta = DEFAULT_TIMEOUT,
    zone: str = "UTC",
    with_copies: bool = False,
    zero_divides: bool = True,
) -> Iterator[Session]:
    """Opens a database in which `tables` are views, and `files` may be read or written.

    `with_copies`, the views also have the hidden columns that hold delivered text.
    Unless `zero_divides`, a division by zero is an error, and not infinity or NaN.
    A DuckDB error that escapes becomes a `GatepostError` that quotes no cell.
    """
    tables = tables or {}
    parts = (table.parts for table in tables.values())
    allowed = [path.resolve() for paths in (files, *parts) for path in paths]
    with scratch_folder() as scratch:
        started = _started_early.get(None)
        with started.pop().result() if started else _connect() as db, interruptible(db.interrupt):
            try:
                db.execute(
                    f"""
                    SET enable_progress_bar = false;
                    SET temp_directory = {literal(scratch)};
                    SET memory_limit = {literal(os.environ.get("GATEPOST_MEMORY") or "1GB")};
                    SET GLOBAL TimeZone = {literal(zone)};
                    SET GLOBAL max_execution_time = {int(timeout.total_seconds() * 1000)};
                    SET GLOBAL ieee_floating_point_ops = {zero_divides};
                    SET allowed_paths = [{", ".join(map(literal, allowed))}];
                    SET enable_external_access = false;
                    SET allowed_configs = ['threads'];
                    SET lock_configuration = true;
                    """
                )
                opened = Session(db, scratch)
                for name, table in tables.items():
                    rows = f"SELECT {_select_list(table, with_copies)} FROM {opened.scan(table)}"
                    db.execute(f"CREATE VIEW {quoted(name)} AS {rows}")
                yield opened
            except duckdb.Error as error:
                raise explain(error) from None


def _select_list(table: Table, with_copies: bool) -> str:
    """A restored column is stored as its text, which is then its copy too."""
    hidden, casts, added = [], [], []
    for column in table.columns:
        name, copy = quoted(column.name), quoted(copy_name(column.name))
        if column.is_restored:
            casts.append(f"{column.as_database_type(name)} AS {name}")
            added += [f"{name} AS {copy}"] if column.has_copy and with_copies else []
        elif column.has_copy and not with_copies:
            hidden.append(copy)
    changes = (
        f" {verb} ({', '.join(own)})"
        for verb, own in (("EXCLUDE", hidden), ("REPLACE", casts))
        if own
    )
    return ", ".join([f"*{''.join(changes)}", *added])


def explain(error: duckdb.Error) -> GatepostError:
    """Puts a database error into words. Only those about the SQL itself are free of cells."""
    text = str(error)
    if isinstance(error, duckdb.BinderException | duckdb.CatalogException | duckdb.ParserException):
        lines = text.split("\n\nLINE")[0].split("Error: ", 1)[-1].split("\n\tCandidate")[0]
        message = f"The SQL cannot run: {' '.join(lines.split())}"
    elif isinstance(error, duckdb.InterruptException):
        message = "The query ran out of time. Simplify it, or raise the pipeline's `timeout`."
    elif isinstance(error, duckdb.OutOfMemoryException):
        message = "The query ran out of memory. Simplify it, or raise GATEPOST_MEMORY."
    elif isinstance(error, duckdb.ConversionException):
        message = "A value does not fit the type that the SQL needs. Use try_cast, or fix the data."
    elif isinstance(error, duckdb.OutOfRangeException) and re.search("cannot take|undefined", text):
        message = (
            "The SQL takes a root, logarithm or power that is undefined, or a statistic that is, "
            "such as the correlation of a constant. Guard it with CASE."
        )
    elif isinstance(error, duckdb.OutOfRangeException):
        message = "A result is out of range for its type. Cast the numbers to DOUBLE first."
    elif isinstance(error, duckdb.InvalidInputException) and "Division by zero" in text:
        message = "The SQL divides by zero. To leave such a result empty, write a / nullif(b, 0)."
    elif isinstance(error, duckdb.PermissionException):
        message = "SQL cannot reach files or the network. List other tables under `inputs`."
    elif isinstance(error, duckdb.IOException):
        message = "A file could not be read or written. Check that the disk has room."
    else:
        message = "The database could not compute a value. Check the SQL against the data."
    return GatepostError(message, detail=text)

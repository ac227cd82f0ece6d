"""The state database: one connection a thread, and transactions that take the write lock first."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.store.locks import held

if TYPE_CHECKING:
    from sqlite_utils import Database

FORMAT = 2
_LONGEST_LOG_BYTES = 4_000_000
_PRAGMAS = f"""
pragma foreign_keys = on;
pragma recursive_triggers = on;
pragma wal_autocheckpoint = 0;
pragma journal_size_limit = {_LONGEST_LOG_BYTES};
"""
Row = dict[str, Any]
Arguments = Sequence[Any] | dict[str, Any]


def stamp(moment: datetime) -> str:
    """Returns a time as text that sorts in time order."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def where_clause(tests: Mapping[str, object]) -> tuple[str, list[object]]:
    """Joins SQL tests that take one value each, leaving out those whose value is None."""
    given = {test: value for test, value in tests.items() if value is not None}
    return " and ".join(given) or "true", list(given.values())


def _stored(value: Any) -> Any:
    if isinstance(value, datetime):
        return stamp(value)
    return json.dumps(value) if isinstance(value, (dict, list, tuple)) else value


class _ThreadsConnection:
    """Closes a connection when its thread ends, which the garbage collector may do much later."""

    def __init__(self, path: Path) -> None:
        self.connection = sqlite3.connect(
            path, timeout=60, isolation_level=None, check_same_thread=False
        )
        weakref.finalize(self, self.connection.close).atexit = False
        self.connection.executescript(_PRAGMAS)


class Store:
    """The SQLite database. Times are stored as `stamp` gives them, and lists and dicts as JSON."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        try:
            self._migrate()
        except sqlite3.DatabaseError as error:
            raise GatepostError(
                f"The state in {path} cannot be opened: {error}. Check that it can be written, "
                "or restore it from a backup."
            ) from None

    @property
    def connection(self) -> sqlite3.Connection:
        """This thread's own. Outside a transaction, each statement commits by itself."""
        if not hasattr(self._local, "own"):
            self._local.own = _ThreadsConnection(self.path)
        return self._local.own.connection  # type: ignore[no-any-return]

    @property
    def db(self) -> "Database":
        """The connection as sqlite-utils sees it. That is slow to import, and seldom needed."""
        from sqlite_utils import Database

        return Database(self.connection, recursive_triggers=False, execute_plugins=False)

    def _migrate(self) -> None:
        if not self.path.exists():
            self.path.touch(mode=0o600)
        found = self.value("pragma user_version")
        if found > FORMAT:
            raise Refused(
                f"The state in {self.path.parent} is from a newer Gatepost (format {found}; this "
                f"one reads up to {FORMAT}). Upgrade Gatepost. Nothing was changed."
            )
        if found < FORMAT:
            from gatepost.engine.store.migrations import upgrade

            with held(self.path.parent, "migration"):
                self.db.enable_wal()
                upgrade(self.db)
                self.execute(f"pragma user_version = {FORMAT}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits the block's writes together, or none. It may be nested. Never await inside."""
        connection = self.connection
        nested = connection.in_transaction
        # A transaction that reads and only then asks for the lock fails at once under WAL.
        connection.execute("savepoint nested" if nested else "begin immediate")
        try:
            yield
            connection.execute("release nested" if nested else "commit")
        except BaseException:
            if not nested:
                connection.rollback()
            # A full disk, for one, has already ended the whole transaction.
            elif connection.in_transaction:
                connection.execute("rollback to nested")
                connection.execute("release nested")
            raise
        if not nested:
            self._shorten_log()

    def _shorten_log(self) -> None:
        """Copies a long write-ahead log into the database, while nobody can write.

        SQLite would do it by itself, beside other writers. Before version 3.51.3 that can lose
        their commits: https://sqlite.org/wal.html#the_wal_reset_bug
        """
        own = self.connection
        # What was written is safe in the log, and the next write tries again.
        with suppress(OSError, sqlite3.OperationalError):
            if Path(f"{self.path}-wal").stat().st_size > _LONGEST_LOG_BYTES:
                with closing(sqlite3.connect(self.path)) as other:
                    own.execute("begin immediate")
                    try:
                        other.execute("pragma wal_checkpoint(passive)")
                    finally:
                        own.rollback()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Has all the block's reads see one moment. The block must not write."""
        connection = self.connection
        if connection.in_transaction:
            yield
            return
        connection.execute("begin")
        try:
            yield
        finally:
            connection.commit()

    def execute(self, sql: str, arguments: Arguments = ()) -> sqlite3.Cursor:
        connection = self.connection
        if isinstance(arguments, dict):
            cursor = connection.execute(sql, {key: _stored(v) for key, v in arguments.items()})
        else:
            cursor = connection.execute(sql, [*map(_stored, arguments)])
        if cursor.rowcount > 0 and not connection.in_transaction:
            self._shorten_log()
        return cursor

    def rows(self, sql: str, arguments: Arguments = ()) -> list[Row]:
        cursor = self.execute(sql, arguments)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def row(self, sql: str, arguments: Arguments = ()) -> Row | None:
        return next(iter(self.rows(sql, arguments)), None)

    def value(self, sql: str, arguments: Arguments = ()) -> Any:
        rows = self.execute(sql, arguments).fetchall()
        return rows[0][0] if rows else None

    def number(self, sql: str, arguments: Arguments = ()) -> int | None:
        """Returns the `value` of a query for an integer, such as an id."""
        found: int | None = self.value(sql, arguments)
        return found

    def values(self, sql: str, arguments: Arguments = ()) -> list[Any]:
        return [row[0] for row in self.execute(sql, arguments).fetchall()]

    def insert(self, table: str, /, **values: Any) -> int:
        """Returns the new row's id."""
        return self._write("insert", table, values)

    def put(self, table: str, /, **values: Any) -> None:
        """Replaces the whole row of the same key, if there is one."""
        self._write("insert or replace", table, values)

    def _write(self, verb: str, table: str, values: Mapping[str, Any]) -> int:
        names, marks = ", ".join(values), ", ".join("?" * len(values))
        sql = f"{verb} into {table} ({names}) values ({marks})"
        return self.execute(sql, list(values.values())).lastrowid or 0

    def update(self, table: str, where: Mapping[str, Any], /, **values: Any) -> int:
        """Returns how many rows matched."""
        changes = ", ".join(f"{name} = ?" for name in values)
        match = " and ".join(f"{name} is ?" for name in where)
        arguments = [*values.values(), *where.values()]
        return self.execute(f"update {table} set {changes} where {match}", arguments).rowcount

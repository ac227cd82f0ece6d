"""What each kind of database needs for a read that is exact, consistent and can be broken off."""

import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, ClassVar
from urllib.parse import quote

from sqlalchemy import URL, Connection
from sqlalchemy.exc import ArgumentError
from sqlglot import TokenType

from gatepost.engine.connectors.database import CONNECT_SECONDS, Database
from gatepost.engine.english import missing_extra
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.sql import outer_words

_FLOAT, _TIMESTAMP, _TIME, _BIT = 4, 7, 11, 16
"""MySQL's codes for these types."""
_ALL_ROWS = 2**64 - 1


class Dialect:
    """Any database, through only what SQLAlchemy offers for all of them."""

    causes: ClassVar[dict[object, str]] = {}
    """Why a connection failed, by the driver's error code."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def url(self, url: URL) -> URL:
        return url

    def connect_arguments(self, url: URL) -> dict[str, Any]:
        return {}

    def begin(self, connection: Connection) -> None:
        """Starts a transaction whose reads are all of one moment. It is never committed."""
        for level in ("REPEATABLE READ", "SERIALIZABLE"):
            with suppress(ArgumentError, NotImplementedError):
                connection.execution_options(isolation_level=level)
                return

    def stop(self, driver: Any) -> None:
        """Breaks off a blocked call, from another thread."""
        driver.close()

    def subquery(self, query: str) -> str:
        """Returns a query as it must be written in a FROM clause."""
        return query

    def exact(self, column: str, description: Sequence[Any]) -> tuple[str, str | None]:
        """Returns the SQL that selects a column, and a cast for its text if its values need one."""
        return column, None

    def database_type(self, description: Sequence[Any]) -> str | None:
        """Returns the type by which checks compare a column that `exact` selects as text."""
        return None

    def code(self, error: BaseException) -> object:
        return None

    def explained(self, error: BaseException) -> GatepostError | None:
        """Returns a message for an error that is known to quote no cell."""
        return None


class SQLite(Dialect):
    causes: ClassVar[dict[object, str]] = {
        "SQLITE_NOTADB": "it is not a SQLite file",
        "SQLITE_BUSY": "another program keeps the file locked",
        "SQLITE_CANTOPEN": "the file may not be read",
    }

    def url(self, url: URL) -> URL:
        file = self.database.file((url.database or "").removeprefix("file:"))
        return url.set(database=f"file:{quote(str(file))}", query={"mode": "ro", "uri": "true"})

    def connect_arguments(self, url: URL) -> dict[str, Any]:
        return {"timeout": min(CONNECT_SECONDS, self.database.timeout.total_seconds())}

    def begin(self, connection: Connection) -> None:
        # The driver starts no transaction for a SELECT, and one takes hold at its first read.
        connection.exec_driver_sql("begin")
        connection.exec_driver_sql("select count(*) from sqlite_master").all()
        deadline = time.monotonic() + self.database.timeout.total_seconds()
        driver: Any = connection.connection.driver_connection
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)

    def stop(self, driver: Any) -> None:
        driver.interrupt()

    def code(self, error: BaseException) -> object:
        return getattr(error, "sqlite_errorname", None)

    def explained(self, error: BaseException) -> GatepostError | None:
        if self.code(error) == "SQLITE_INTERRUPT":
            return self.database.out_of_time()
        if str(error).startswith(("no such ", "near ", "ambiguous ")):
            return GatepostError(f"{self.database.name} refused: {error}.")
        return None


class MySQL(Dialect):
    """MySQL and MariaDB."""

    causes: ClassVar[dict[object, str]] = {
        1044: "this user may not use that database",
        1045: "the password was refused",
        1049: "the database does not exist",
        1130: "the server does not admit this user from here",
        2026: "TLS could not be agreed",
    }
    _ABOUT_THE_SQL = (1046, 1049, 1052, 1054, 1060, 1064, 1142, 1143, 1146, 1305, 1792)

    def url(self, url: URL) -> URL:
        driver = url.drivername.partition("+")[2] or "pymysql"
        if driver == "pymysql" and not find_spec("pymysql"):
            raise GatepostError(missing_extra("MySQL", "mysql"))
        # The `mysql` dialect takes either server, and a narrower charset would put ? for emoji.
        return url.set(drivername=f"mysql+{driver}").update_query_dict({"charset": "utf8mb4"})

    def connect_arguments(self, url: URL) -> dict[str, Any]:
        if url.get_driver_name() not in ("pymysql", "mysqldb"):
            return {}
        seconds = min(int(self.database.timeout.total_seconds()) + 2, 365 * 86400)
        return {"connect_timeout": CONNECT_SECONDS, "read_timeout": seconds}

    def begin(self, connection: Connection) -> None:
        seconds = min(self.database.timeout.total_seconds(), 30 * 86400)
        limit = f"max_execution_time = {int(seconds * 1000)}"
        if getattr(connection.dialect, "is_mariadb", False):
            limit = f"max_statement_time = {seconds}"
        for statement in (
            f"set session time_zone = '+00:00', sql_select_limit = {_ALL_ROWS}, {limit}",
            "set session transaction isolation level repeatable read",
            "start transaction with consistent snapshot, read only",
        ):
            connection.exec_driver_sql(statement)

    def stop(self, driver: Any) -> None:
        # Closing it would wait for the thread that is reading.
        driver._sock.shutdown(socket.SHUT_RDWR)

    def subquery(self, query: str) -> str:
        # MariaDB ignores the ORDER BY of a subquery that has no limit.
        words = outer_words(query)
        if TokenType.ORDER_BY in words and not words & {TokenType.LIMIT, TokenType.FETCH}:
            return f"{query} limit {_ALL_ROWS}"
        return query

    def exact(self, column: str, description: Sequence[Any]) -> tuple[str, str | None]:
        if description[1] == _FLOAT:
            # The server would send six digits.
            return f"{column} + 0e0", "::DOUBLE::FLOAT::VARCHAR::DOUBLE"
        if description[1] == _TIMESTAMP:
            return column, "::TIMESTAMPTZ"
        return {_TIME: f"cast({column} as char)", _BIT: f"{column} + 0"}.get(
            description[1], column
        ), None

    def database_type(self, description: Sequence[Any]) -> str | None:
        # Its TIME may be negative, or longer than a day.
        return "INTERVAL" if description[1] == _TIME else None

    def code(self, error: BaseException) -> object:
        return error.args[0] if error.args else None

    def explained(self, error: BaseException) -> GatepostError | None:
        code = self.code(error)
        if code in (1969, 3024) or "timed out" in str(error):
            return self.database.out_of_time()
        if code in (1053, 1927, 2006, 2013):
            return self.database.connection_lost()
        if code in self._ABOUT_THE_SQL:
            return GatepostError(f"{self.database.name} refused: {error.args[1]}.")
        return None


DIALECTS: dict[str, type[Dialect]] = {"sqlite": SQLite, "mysql": MySQL, "mariadb": MySQL}

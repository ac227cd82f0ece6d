"""Connections to PostgreSQL, whose address and password never reach a message."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from gatepost.engine import waits
from gatepost.engine.connectors.database import CONNECT_SECONDS, Database
from gatepost.engine.connectors.definition import table_parts
from gatepost.engine.english import missing_extra
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.session import quoted

if TYPE_CHECKING:
    import psycopg

_CAUSES = {
    "password": "the password was refused",
    "does not exist": "the database or the user does not exist",
    "pg_hba": "the server does not admit this user from here",
    "SSL": "TLS could not be agreed",
}


def table_sql(name: str) -> str:
    """Returns a table's name as SQL, in which a part is in lower case unless it is in quotes."""
    return ".".join(quoted(part if exact else part.lower()) for part, exact in table_parts(name))


def database_name(setting: str) -> str | None:
    """Returns the database that `env:NAME` leads to, if that is a PostgreSQL address."""
    try:
        import psycopg
    except ImportError:
        return None
    try:
        address = _without_driver(os.environ.get(setting.removeprefix("env:"), "").strip())
        parts = psycopg.conninfo.conninfo_to_dict(address)
    except (psycopg.Error, ValueError):
        return None
    return str(parts.get("dbname") or os.environ.get("PGDATABASE") or parts.get("user") or "")


def _without_driver(address: str) -> str:
    """As SQLAlchemy spells it, an address may name a driver."""
    return re.sub(r"^postgresql\+\w+:", "postgresql:", address)


@contextmanager
def connected(
    database: Database, *, read_only: bool = False
) -> Iterator["psycopg.Connection[Any]"]:
    """Opens one transaction, which commits if the block ends well."""
    try:
        import psycopg
    except ImportError:
        raise GatepostError(missing_extra("PostgreSQL", "postgres")) from None
    try:
        connection = psycopg.connect(
            _without_driver(database.address),
            connect_timeout=CONNECT_SECONDS,
            application_name="gatepost",
            client_encoding="UTF8",
            # A pooler may hand the next transaction a server that lacks a prepared statement.
            prepare_threshold=None,
        )
    except (psycopg.Error, ValueError) as error:
        cause = "it is no PostgreSQL address" + ("" if read_only else ", as an `output` needs")
        if isinstance(error, psycopg.OperationalError):
            known = (words for sign, words in _CAUSES.items() if sign in str(error))
            cause = next(known, "the server does not answer")
        raise database.cannot_connect(cause) from None
    settings = {
        "statement_timeout": min(int(database.timeout.total_seconds() * 1000), 2**31 - 1),
        "TimeZone": database.zone,
        "DateStyle": "ISO",
        "IntervalStyle": "postgres",
        "extra_float_digits": 3,
        "standard_conforming_strings": "on",
    }
    try:
        # A server that has gone silent keeps no time-out of its own, so we must hang up.
        with (
            socket.socket(fileno=os.dup(connection.fileno())) as line,
            waits.interruptible(partial(line.shutdown, socket.SHUT_RDWR)),
            connection,
        ):
            if read_only:
                connection.read_only = True
                connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            for setting, value in settings.items():
                connection.execute("select set_config(%s, %s, true)", [setting, str(value)])
            yield connection
    except psycopg.Error as error:
        raise _explained(database, error) from None


def _explained(database: Database, error: "psycopg.Error") -> GatepostError:
    """Rewords an error. Only those about the SQL itself, or about rights, quote no cell."""
    name, state, facts = database.name, error.sqlstate or "08", error.diag
    if state.startswith(("08", "57P")):
        return database.connection_lost()
    if state == "57014":
        return database.out_of_time()
    if state.startswith(("40", "55P03")):
        return GatepostError(f"The work in {name} clashed with another transaction. Run it again.")
    if state.startswith("53"):
        lack = "its disk is full" if state == "53100" else "it is short of memory or connections"
        return GatepostError(f"{name} refused, because {lack}. Tell its owner, and run it again.")
    if state.startswith(("42", "3F", "25", "0A")):
        return GatepostError(f"{name} refused: {facts.message_primary}.")
    if state.startswith("23"):
        rule = facts.constraint_name or f"{facts.column_name} is not null"
        message = f'{name} refused a row, which breaks the constraint "{rule}". Nothing changed.'
    elif state.startswith("22"):
        message = f"{name} refused a value ({type(error).__name__}). Check the columns' types."
    else:
        message = f"{name} refused ({type(error).__name__}). The run's detail has its own words."
    return GatepostError(message, detail=str(error))

"""Connects through SQLAlchemy Core, and streams a table or a query from one transaction."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError

from gatepost.engine import waits
from gatepost.engine.config.fields import Parameters
from gatepost.engine.connectors.alchemy.dialects import DIALECTS, Dialect
from gatepost.engine.connectors.alchemy.values import write_rows
from gatepost.engine.connectors.database import Database, ReadRows, order_clause, require_names
from gatepost.engine.connectors.definition import Source, table_parts
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.sql import bound_statement

_BATCH_ROWS = 2048
_COLON = r"\:"
"""How `sa.text` takes a colon that starts no parameter."""


@contextmanager
def opened(database: Database) -> Iterator[ReadRows]:
    try:
        url = sa.make_url(database.address)
    except (ArgumentError, ValueError):
        raise database.cannot_connect("it is not a database's address") from None
    dialect = DIALECTS.get(url.get_backend_name(), Dialect)(database)
    with ExitStack() as stack:
        try:
            url = dialect.url(url)
            arguments = dialect.connect_arguments(url)
            engine = sa.create_engine(url, connect_args=arguments, poolclass=sa.NullPool)
            connection = engine.connect()
            # A close would first fetch the rows that are left. This drops them, and rolls back.
            stack.callback(connection.invalidate)
            driver = connection.connection.driver_connection
            stack.enter_context(waits.interruptible(partial(dialect.stop, driver)))
            dialect.begin(connection)
        except (NoSuchModuleError, ImportError):
            raise database.cannot_connect(
                f"the driver for {url.drivername} is not installed"
            ) from None
        except (SQLAlchemyError, ValueError, TypeError, OSError) as error:
            # A driver's own words may quote the address, so they go nowhere.
            cause = "the address has an option that its driver does not take"
            if original := getattr(error, "orig", None):
                cause = dialect.causes.get(dialect.code(original), "the server does not answer")
            raise database.cannot_connect(cause) from None
        yield partial(_read_rows, dialect, connection)


def _read_rows(
    dialect: Dialect, connection: sa.Connection, source: Source, parameters: Parameters, into: Path
) -> dict[str, str]:
    preparer = connection.dialect.identifier_preparer

    def quote(name: str, exactly: bool = True) -> str:
        """Quotes a name for `sa.text`, which doubles % itself and takes :name for a parameter."""
        spelt = preparer.quote_identifier(name) if exactly else preparer.quote(name)
        return (spelt.replace("%%", "%") if spelt.count("%") > name.count("%") else spelt).replace(
            ":", _COLON
        )

    bound: dict[str, sa.BindParameter[Any]] = {}

    def bind(name: str) -> str:
        value = parameters[name]
        is_whole = isinstance(value, Decimal) and value.as_tuple().exponent == 0
        bound[name] = sa.bindparam(name, int(str(value)) if is_whole else value)
        return f"(:{name})"

    def execute(sql: str, **options: Any) -> sa.CursorResult[Any]:
        return connection.execute(
            sa.text(sql).bindparams(*bound.values()), execution_options=options
        )

    if source.query:
        query = bound_statement(source.query.replace(":", _COLON), parameters, bind)
        rows = f"({dialect.subquery(query)}\n)"
    else:
        rows = ".".join(quote(*part) for part in table_parts(source.table or ""))
    try:
        with execute(f"select * from {rows} given where 1 = 0") as probe:
            described = list(probe.cursor.description)
        names = [column[0] for column in described]
        # SQLite calls the second of two columns of one name `name:1`.
        require_names([n[:-2] if n.endswith(":1") and n[:-2] in names else n for n in names])
        values, casts = zip(
            *(dialect.exact(f"given.{quote(d[0])}", d) for d in described), strict=True
        )
        select = f"select {', '.join(values)} from {rows} given{order_clause(source, names, quote)}"
        result = execute(select, stream_results=True, max_row_buffer=_BATCH_ROWS)
        found = write_rows(result.partitions(_BATCH_ROWS), names, casts, into)
    except SQLAlchemyError as error:
        original = getattr(error, "orig", None) or error
        raise dialect.explained(original) or GatepostError(
            f"{dialect.database.name} refused the read ({type(original).__name__}). "
            "Check the table or query.",
            detail=_without_password(str(original), connection.engine.url),
        ) from None
    return found | {d[0]: type_ for d in described if (type_ := dialect.database_type(d))}


def _without_password(text: str, url: sa.URL) -> str:
    return text.replace(url.password, "…") if url.password else text

"""Chooses a source's connector by its address, and has it copy the rows.

A new kind of database is a module with an `opened` function, and a line in `_CONNECTORS`. A new
kind of storage is a scheme in `filesystem`, and then holds files, Parquet folders and Delta tables.
"""

import re
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from datetime import timedelta
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Self

from gatepost.engine import waits
from gatepost.engine.config.fields import Parameters
from gatepost.engine.connectors import filesystem
from gatepost.engine.connectors.copies import Cluster, Copy
from gatepost.engine.connectors.database import CONNECT_SECONDS, Database, ReadRows
from gatepost.engine.connectors.definition import Source
from gatepost.engine.connectors.lakes.folder import DEPTH
from gatepost.engine.english import missing_extra
from gatepost.engine.errors import GatepostError

_CONNECTORS = {
    # PostgreSQL's `host=… dbname=…` has no scheme.
    "": "postgres.reader",
    "postgres": "postgres.reader",
    "postgresql": "postgres.reader",
    "duckdb": "duckdb_file",
}
_ANY_OTHER = "alchemy.reader"


@dataclass
class Sources:
    """Copies sources. Inside its `with` block, all tables of one database are of one moment."""

    project: Path
    parameters: Parameters
    timeout: timedelta
    zone: str
    cluster: Cluster | None = None
    _readers: dict[str, ReadRows] = field(default_factory=dict)
    _transactions: ExitStack = field(default_factory=ExitStack)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._transactions.__exit__(*error)  # type: ignore[arg-type]

    def copy(self, table: str, source: Source, into: Path) -> Copy:
        """Writes the copy at `into`, whose folder it also uses for scratch files."""
        if not source.database:
            path = (source.path or "").replace("{date}", str(self.parameters["date"]))
            return copy_path(filesystem.locate(self.project, path), into, self.cluster)
        if source.database not in self._readers:
            database = Database.from_setting(source.database, self.project, self.timeout, self.zone)
            self._readers[source.database] = self._transactions.enter_context(_opened(database))
        types = self._readers[source.database](source, self.parameters, into)
        return Copy(into, f"{source.table or table}.parquet", database_types=types)


def copy_path(location: str, into: Path, cluster: Cluster | None = None) -> Copy:
    """Copies a file as it is, and a folder of Parquet or a Delta table as one Parquet file."""
    if filesystem.is_folder(location):
        from gatepost.engine.connectors.lakes.reader import copy_folder

        return copy_folder(location, into, cluster)
    filesystem.fetch(location, into)
    return Copy(into, PurePath(location).name)


def stamps(location: str) -> dict[str, filesystem.Stamp]:
    """Returns what changes with any write to a file, or to the files of a folder."""
    if filesystem.is_folder(location):
        return filesystem.list_folder(location, DEPTH)
    return {"": filesystem.stamp(location)}


def probe(setting: str, project: Path) -> None:
    """Connects to a database, to see that it answers."""
    patience = timedelta(seconds=CONNECT_SECONDS)

    def attempt() -> None:
        with _opened(Database.from_setting(setting, project, patience, "UTC")):
            pass

    waits.bounded(attempt, 2 * patience, f"Connecting to {setting.removeprefix('env:')}")


def _opened(database: Database) -> AbstractContextManager[ReadRows]:
    scheme = found[1].lower() if (found := re.match(r"(\w+)(\+\w+)?://", database.address)) else ""
    connector = _CONNECTORS.get(scheme, _ANY_OTHER)
    if connector == _ANY_OTHER and not find_spec("sqlalchemy"):
        raise GatepostError(
            missing_extra(database.name, "mysql" if scheme in ("mysql", "mariadb") else "sql")
        )
    module = import_module(f"{__package__}.{connector}")
    return module.opened(database)  # type: ignore[no-any-return]

"""What the connectors for databases share: how they are called, and how they name and sort rows."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Self

from gatepost.engine.config.fields import Parameters
from gatepost.engine.connectors.definition import Source
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.table import Column, Kind, find_column

CONNECT_SECONDS = 10
ReadRows = Callable[[Source, Parameters, Path], Mapping[str, str]]
"""Writes a table or a query's rows as a Parquet file. The same rows give the same bytes.

It returns the `database_type` of each column that it wrote as text, and that does not compare so.
"""


@dataclass(frozen=True)
class Database:
    """A database to connect to. Messages give its `name`, since its address may hold a password."""

    name: str
    address: str = field(repr=False)
    project: Path
    timeout: timedelta
    zone: str

    @classmethod
    def from_setting(cls, setting: str, project: Path, timeout: timedelta, zone: str) -> Self:
        """`setting` is `env:NAME`."""
        name = setting.removeprefix("env:")
        if not (address := os.environ.get(name, "").strip()):
            example = "postgresql://USER:PASSWORD@HOST/DATABASE"
            raise GatepostError(f"{name} is not set. Set it to an address such as {example}.")
        return cls(name, address, project, timeout, zone)

    def connection_lost(self) -> GatepostError:
        return GatepostError(f"The connection to {self.name} was lost. Run it again.")

    def cannot_connect(self, cause: str) -> GatepostError:
        return GatepostError(f"Cannot connect to {self.name}: {cause}. Check that setting.")

    def out_of_time(self) -> GatepostError:
        return GatepostError(f"{self.name} ran out of time. Raise the pipeline's `timeout`.")

    def file(self, path: str) -> Path:
        """Finds the file that the address names, from the working folder or the project's."""
        written = Path(path).expanduser()
        places = {place.resolve() for place in (written, self.project / written)}
        found = sorted(place for place in places if os.path.isfile(place))  # noqa: PTH113 - never raises
        if not found:
            raise self.cannot_connect(
                f"there is no file {written.resolve()}. A path from the root takes four slashes"
            )
        if len(found) > 1:
            raise self.cannot_connect(f"it could mean {found[0]} or {found[1]}. Give a whole path")
        return found[0]


def require_names(names: Sequence[str]) -> None:
    if not names or not all(names) or len({name.lower() for name in names}) < len(names):
        raise GatepostError("The query must give columns, each with a name of its own. Use AS.")


def order_clause(source: Source, names: Sequence[str], quote: Callable[[str], str]) -> str:
    """Returns the ORDER BY for a table called `given`, or nothing without `order_by`."""
    columns = [Column(name, Kind.OTHER) for name in names]
    keys = []
    for key in source.order_by or ():
        name, _, direction = key.rpartition(" ")
        if direction.lower() not in ("asc", "desc"):
            name, direction = key, "asc"
        keys.append(f"given.{quote(find_column(name, columns).name)} {direction}")
    return f" order by {', '.join(keys)}" if keys else ""

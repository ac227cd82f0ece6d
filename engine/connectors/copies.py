"""What every connector gives back: a source's rows, fixed in one file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path


@dataclass(frozen=True)
class Copy:
    """A run's own copy of a source."""

    path: Path
    name: str
    """What messages call it. Its ending gives its format."""
    from_folder: bool = False
    version: int | None = None
    """The version of the Delta table that it is a copy of."""
    identity: str | None = None
    """The hash of a folder's listing. It names a copy that Spark made, whose `path` is a link."""
    database_types: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cluster:
    """What Spark needs to copy a folder itself."""

    shared: Path
    """The folder for snapshots that Spark and Gatepost share."""
    earlier: Callable[[str], Path]
    """Gives the place of the link to an earlier copy with that identity."""
    timeout: timedelta

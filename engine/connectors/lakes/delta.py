"""A Delta table at its latest version, as `deltalake` reads it from the table's log."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from gatepost.engine.connectors import filesystem
from gatepost.engine.connectors.lakes.folder import DELTA_LOG
from gatepost.engine.connectors.lakes.lake import Lake, local_copy
from gatepost.engine.connectors.snapshots import BATCH_ROWS, write_batches
from gatepost.engine.english import missing_extra
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.session import quoted, session

_HARMLESS = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
"""The table features that leave its current files readable as plain Parquet."""


class DeltaLog:
    """A Delta table's log. A remote one is fetched first, with the same login as any file."""

    def __init__(
        self, location: str, listed: Mapping[str, filesystem.Stamp], scratch: Path
    ) -> None:
        try:
            from deltalake import DeltaTable
        except ImportError:
            raise GatepostError(missing_extra(f"The Delta table {location}", "delta")) from None
        self._location, self._listed, self._mirror = location, listed, scratch / "mirror"
        for name in _needed_of_log(listed):
            local_copy(location, name, self._mirror)
        with self._explained():
            self._table = DeltaTable(self._mirror if filesystem.is_remote(location) else location)

    @property
    def is_plain(self) -> bool:
        """False if rows are hidden by deletion vectors, or columns go by other names."""
        mapping = self._table.metadata().configuration.get("delta.columnMapping.mode", "none")
        return mapping == "none" and set(self._table.protocol().reader_features or ()) <= _HARMLESS

    def lake(self) -> Lake:
        with self._explained():
            added = pa.table(self._table.get_add_actions(flatten=False))
            schema = pa.schema(self._table.schema().to_arrow())
        added = added.sort_by([("modification_time", "ascending"), ("path", "ascending")])
        names = [unquote(path) for path in added["path"].to_pylist()]
        if not set(names) <= self._listed.keys():
            raise filesystem.Changed(
                f"{self._location} lacks a file of version {self._table.version()}. It may be a "
                "shallow clone, or have changed just now: try again."
            )
        partitions = pa.table({})
        if self._table.metadata().partition_columns and names:
            partitions = pa.Table.from_struct_array(added["partition"])
        fields = (field.with_nullable(True).remove_metadata() for field in schema)
        files = {name: self._listed[name] for name in names}
        return Lake(self._location, files, partitions, pa.schema(fields), self._table.version())

    def scan(self, lake: Lake, into: Path) -> None:
        """Has `deltalake` read the rows. It gives them in any order, so they are then sorted."""
        vectors = [name for name in self._listed if re.search(r"deletion_vector_[^/]*$", name)]
        for name in (*lake.files, *vectors):
            local_copy(self._location, name, self._mirror)
        unsorted = into.with_name("unsorted.parquet")
        with self._explained():
            rows = pa.RecordBatchReader.from_stream(self._table.scan())
            write_batches((batch.cast(lake.schema) for batch in rows), lake.schema, unsorted)
        with session(files=[unsorted]) as opened:
            keys = ", ".join(map(quoted, lake.schema.names))
            ordered = opened.db.sql(f"FROM {opened.parquet(unsorted)} ORDER BY {keys}")
            batches: Any = ordered.to_arrow_reader(BATCH_ROWS)
            write_batches(batches, batches.schema, into)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from deltalake.exceptions import DeltaError

        try:
            yield
        except (DeltaError, pa.ArrowException, OSError) as error:
            raise GatepostError(
                f"Cannot read the Delta table {self._location}: it is damaged, or uses a feature "
                "that `deltalake` lacks.",
                detail=str(error),
            ) from None


def _needed_of_log(listed: Mapping[str, filesystem.Stamp]) -> list[str]:
    """Returns the log's files from its last whole checkpoint on."""
    log = [name for name in listed if name.startswith(f"{DELTA_LOG}/")]
    checkpoint = re.compile(rf"{DELTA_LOG}/([0-9]{{20}})\.checkpoint\.parquet")
    first = max((found[1] for name in log if (found := checkpoint.fullmatch(name))), default="")
    wanted = re.compile(rf"{DELTA_LOG}/(_sidecars/|[0-9]{{20}}\.)")
    return [name for name in log if wanted.match(name) and name >= f"{DELTA_LOG}/{first}"]

"""A table that is kept as many Parquet files, and how they become one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gatepost.engine.connectors import filesystem
from gatepost.engine.connectors.snapshots import BATCH_ROWS, write_batches
from gatepost.engine.errors import GatepostError, Unreadable

_FAMILIES = (
    pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_timestamp,
    pa.types.is_date, pa.types.is_nested,
)  # fmt: skip
"""Within one of these, a narrow type widens without loss."""


@dataclass(frozen=True)
class Lake:
    """A folder's table at one moment."""

    location: str
    files: Mapping[str, filesystem.Stamp]
    """By their names inside the folder, in the order of their rows."""
    partitions: Any
    """An Arrow table of the partition columns, with a row for each file."""
    schema: Any = None
    """The Arrow schema that a Delta table states. A plain folder's follows from its files."""
    version: int | None = None


def merge(lake: Lake, into: Path) -> None:
    """Writes all the rows as one file. A column that a file lacks is empty in its rows."""
    folder = into.with_name("parts")
    paths = [local_copy(lake.location, name, folder) for name in lake.files]
    schema = lake.schema or _common_schema(lake, paths)
    write_batches(_batches(lake, paths, schema), schema, into)


def local_copy(location: str, name: str, folder: Path) -> Path:
    """Returns where a folder's file can be read. A remote one is first fetched into `folder`."""
    if not filesystem.is_remote(location):
        return Path(location, name)
    if not (path := folder / name).resolve().is_relative_to(folder.resolve()):
        raise GatepostError(f"{location} lists a file outside itself. Remove that entry.")
    path.parent.mkdir(parents=True, exist_ok=True)
    filesystem.fetch(f"{location}/{name}", path)
    return path


def _common_schema(lake: Lake, paths: Sequence[Path]) -> Any:
    fields: dict[str, Any] = {}
    for name, path in zip(lake.files, paths, strict=True):
        with _parquet(lake, name, path) as file:
            stored = file.schema_arrow
        if len({column.lower() for column in stored.names}) < len(stored):
            raise Unreadable(f"{_shown(lake, name)}: two columns have one name. Rename one.")
        for field in stored:
            known = fields.get(field.name.lower(), pa.field(field.name, pa.null()))
            if (wider := _wider(known.type, _plain(field.type))) is None:
                raise Unreadable(
                    f'{_shown(lake, name)}: the column "{field.name}" is {field.type}, but '
                    f"{known.type} in earlier files. Write them all with one type."
                )
            fields[field.name.lower()] = known.with_type(wider)
    for field in lake.partitions.schema:
        fields.setdefault(field.name.lower(), field)
    return pa.schema(fields.values())


def _plain(type_: Any) -> Any:
    """Returns one type for the several ways in which writers lay out the same values."""
    if pa.types.is_dictionary(type_):
        return _plain(type_.value_type)
    return pa.string() if type_ in (pa.large_string(), pa.string_view()) else type_


def _wider(one: Any, other: Any) -> Any:
    if one == other or pa.null() in (one, other):
        return other if one == pa.null() else one
    if not any(is_in(one) and is_in(other) for is_in in _FAMILIES):
        return None
    schemas = [pa.schema([("column", type_)]) for type_ in (one, other)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None


def _batches(lake: Lake, paths: Sequence[Path], schema: Any) -> Iterator[Any]:
    for index, (name, path) in enumerate(zip(lake.files, paths, strict=True)):
        stated = {key.lower(): lake.partitions[key][index] for key in lake.partitions.column_names}
        with _parquet(lake, name, path) as file:
            for batch in file.iter_batches(BATCH_ROWS):
                stored = dict(zip(map(str.lower, batch.schema.names), batch.columns, strict=True))
                columns = []
                for field in schema:
                    # A folder's name never overwrites a value that the file holds.
                    if (column := stored.get(field.name.lower())) is None:
                        column = pa.repeat(stated.get(field.name.lower()), batch.num_rows)
                    columns.append(column.cast(field.type))
                yield pa.record_batch(columns, schema=schema)


@contextmanager
def _parquet(lake: Lake, name: str, path: Path) -> Iterator[Any]:
    try:
        # As nanoseconds, an old-style timestamp of the year 9999 would wrap around.
        with pq.ParquetFile(path, coerce_int96_timestamp_unit="us", pre_buffer=False) as file:
            yield file
    except FileNotFoundError:
        raise filesystem.Changed(
            f"{_shown(lake, name)} went away while it was read. Try again."
        ) from None
    except PermissionError:
        raise GatepostError(f"Cannot read {_shown(lake, name)}: permission denied.") from None
    except (pa.ArrowException, OSError) as error:
        raise Unreadable(
            f"{_shown(lake, name)}: it is not a whole Parquet file that fits the table. Get it "
            "again, or move it out of the folder.",
            detail=str(error),
        ) from None


def _shown(lake: Lake, name: str) -> str:
    return filesystem.printable(f"{lake.location}/{name}")

"""A folder of Parquet files, whose subfolders such as `country=DE` are columns."""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import date

from gatepost.engine.config.fields import parse_value
from gatepost.engine.connectors import filesystem
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.reader.partitions import bookkeeping_in, partitions_of

DELTA_LOG = "_delta_log"
DEPTH = 16
TABLE_LOGS = ("metadata", ".hoodie", "_spark_metadata")
"""The folders in which other formats say which of a table's files count."""
_NOT_PLAIN = {
    rf"(^|/){DELTA_LOG}/": "it holds a Delta table. Name that table's own folder",
    r"(^|/)metadata/[^/]*\.metadata\.json$": "it is an Iceberg table, whose old files would count",
    r"(^|/)\.hoodie/": "it is a Hudi table, whose old files would count",
    r"(^|/)_spark_metadata/": "a Spark stream writes it, and its unfinished files would count",
    r"(^|/)(_temporary|\.spark-staging-[^/]*)/": "it is still being written. Try again later",
    r"(^|/)_committed_[0-9]+$": "Databricks keeps a log in it, and replaced files would count",
}


def data_files(
    location: str, listed: Mapping[str, filesystem.Stamp]
) -> dict[str, filesystem.Stamp]:
    """Returns the files that hold rows, in order. Refuses a folder where some do not count."""
    require_plain(location, listed)
    require_outside_delta([location])
    if not (names := [name for name in listed if not bookkeeping_in(name)]):
        raise GatepostError(f"Cannot read {location}: it is a folder with no Parquet files in it.")
    return {name: listed[name] for name in sorted(names, key=_natural)}


def require_plain(location: str, names: Collection[str]) -> None:
    """Refuses a folder whose files show that it is unfinished, or that some do not count."""
    for sign, problem in _NOT_PLAIN.items():
        if any(re.search(sign, name) for name in names):
            raise GatepostError(f"Cannot read {location} as a folder of Parquet: {problem}.")


def require_outside_delta(folders: Iterable[str]) -> None:
    """Refuses a folder inside a Delta table, which also keeps the files of deleted rows."""
    seen = set()
    for folder in folders:
        while folder not in seen and not folder.endswith(("/", ":")) and folder:
            seen.add(folder)
            if filesystem.is_folder(f"{folder}/{DELTA_LOG}"):
                raise GatepostError(
                    f"{folder} is a Delta table, so its files cannot be read as plain Parquet. "
                    f"Write `source: {folder}`."
                )
            folder = folder.rpartition("/")[0]


def partition_columns(names: Iterable[str]) -> dict[str, list[object]]:
    """Returns each partition column's value for each file. It is typed if no spelling is lost."""
    stated = [partitions_of(name) for name in names]
    keys = dict.fromkeys(key for values in stated for key in values)
    return {key: _typed([values.get(key) for values in stated]) for key in keys}


def _typed(texts: list[str | None]) -> list[object]:
    present = [text for text in texts if text is not None]
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in present):
        return [text and int(text) for text in texts]
    if all(isinstance(parse_value(text), date) for text in present):
        return [text and date.fromisoformat(text) for text in texts]
    return list(texts)


def _natural(name: str) -> tuple[list[str], str]:
    """Returns a key that sorts `month=2` before `month=10`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name).split("/"), name

"""Has Spark itself make the snapshot of a lake, so that its rows skip this machine."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from gatepost.engine import waits
from gatepost.engine.connectors import filesystem
from gatepost.engine.connectors.copies import Cluster
from gatepost.engine.connectors.lakes.lake import Lake
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.options import ColumnSpec, ReadOptions
from gatepost.engine.tables.spark.cluster import explained, spark_session
from gatepost.engine.tables.spark.tables import literal_path, new_folder, written_by_spark
from gatepost.engine.tables.table import Kind, Table, matching_names

log = logging.getLogger(__name__)
_FILE, _PATH, _SIZE, _ROW = (f"__gatepost_{name}" for name in ("file", "path", "size", "row"))
# Spark gives a file's name as a URI, in which + is no space.
_DECODED = "url_decode(replace(_metadata.file_path, '+', '%2B'))"
_SCHEME = "^[a-z0-9]+:/*"
_NUMBERS = ("number", "percentage", "currency")
_ALSO_FITS = {Kind.TEXT: ("id",), Kind.INTEGER: _NUMBERS, Kind.NUMBER: _NUMBERS}
"""The registered types that a stored column has already, beside the one of its own name."""


def identity(lake: Lake) -> str:
    """Returns a hash that changes with any write to the lake's files, none of which is read."""
    place = filesystem.identity(lake.location)
    facts = [place, list(lake.files.items()), lake.partitions.to_pylist(), str(lake.schema)]
    return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()


def snapshot(lake: Lake, cluster: Cluster, link: Path) -> Path | None:
    """Returns a link to the snapshot, or None if Spark cannot read the files as they are."""
    if (earlier := cluster.earlier(identity(lake))).exists():
        return earlier
    with spark_session(cluster.timeout, "UTC") as spark:
        try:
            with explained():
                rows = _rows(spark, lake)
        except GatepostError as error:
            waits.require_wanted()
            log.warning("Spark cannot read %s, so it is copied. %s", lake.location, error.message)
            return None
        cluster.shared.mkdir(parents=True, exist_ok=True)
        with explained():
            rows.write.parquet(f"file://{new_folder(cluster.shared.resolve(), link)}")
    return link


def _rows(spark: Any, lake: Lake) -> Any:
    """Returns the lake's rows in order."""
    from pyspark.sql.pandas.types import from_arrow_schema

    root = (
        lake.location.replace("s3://", "s3a://")
        if "://" in lake.location
        else f"file://{lake.location}"
    )
    uris = [f"{root}/{name}" for name in lake.files]
    # Left to itself, Spark would make the partition 007 a 7.
    reader = spark.read.option("recursiveFileLookup", True).option("mergeSchema", True)
    keys = lake.partitions.column_names
    if lake.schema:
        stored = pa.schema(field for field in lake.schema if field.name not in keys)
        reader = reader.schema(from_arrow_schema(stored, prefer_timestamp_ntz=True))
    frame = reader.parquet(*map(literal_path, uris))
    own = {name.lower() for name in frame.columns}
    added = [key for key in keys if key.lower() not in own]
    listed = pa.table(
        {key: lake.partitions[key] for key in added}
        | {
            _FILE: range(len(uris)),
            _PATH: [uri.partition(":")[2].lstrip("/") for uri in uris],
            _SIZE: [size for size, _, _ in lake.files.values()],
        }
    )
    files = spark.createDataFrame(
        listed, from_arrow_schema(listed.schema, prefer_timestamp_ntz=True)
    )
    placed = frame.selectExpr(
        "*",
        f"regexp_replace({_DECODED}, '{_SCHEME}', '') AS {_PATH}",
        f"_metadata.file_size AS {_SIZE}",
        f"_metadata.row_index AS {_ROW}",
    ).join(files.hint("broadcast"), [_PATH, _SIZE], "left")
    # Spark passes over some names in silence, and its machines may have other files at this path.
    if len(frame.inputFiles()) != len(uris) or not placed.where(f"{_FILE} IS NULL").isEmpty():
        raise GatepostError("It sees other files there than Gatepost does.")
    names = lake.schema.names if lake.schema else [*frame.columns, *added]
    return placed.orderBy(_FILE, _ROW).select(*(f"`{n.replace('`', '``')}`" for n in names))


def as_table(link: Path, options: ReadOptions, columns: Mapping[str, ColumnSpec]) -> Table | None:
    """Returns Spark's snapshot as it stands, or None if the reader must first change its values."""
    if options.needing_layout:
        return None
    table = written_by_spark(link)
    specs = {
        found: spec for name, spec in columns.items() for found in matching_names(name, table.names)
    }
    marked = []
    for column in table.columns:
        spec = specs.get(column.name, ColumnSpec())
        declared = spec.type
        fits = declared in (None, column.kind) or declared in _ALSO_FITS.get(column.kind, ())
        unexamined = column.kind is Kind.TEXT and not declared
        is_described = options.empty_values or (unexamined and options.describes_text)
        if is_described or column.kind is Kind.OTHER or not fits:
            return None
        marked.append(replace(column, private=spec.private, unexamined=unexamined))
    return replace(table, columns=tuple(marked))

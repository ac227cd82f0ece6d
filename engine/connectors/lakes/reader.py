"""Copies a folder's table as it was at one moment, whichever kind of folder it is."""

from dataclasses import replace
from pathlib import Path, PurePath

import pyarrow as pa

from gatepost.engine.connectors import filesystem
from gatepost.engine.connectors.copies import Cluster, Copy
from gatepost.engine.connectors.lakes import folder, on_spark
from gatepost.engine.connectors.lakes.delta import DeltaLog
from gatepost.engine.connectors.lakes.lake import Lake, merge


def copy_folder(location: str, into: Path, cluster: Cluster | None) -> Copy:
    listed = filesystem.list_folder(location, folder.DEPTH)
    name, log = f"{PurePath(location).name}.parquet", None
    if any(file.startswith(f"{folder.DELTA_LOG}/") for file in listed):
        log = DeltaLog(location, listed, into.parent)
        lake = log.lake()
    else:
        files = folder.data_files(location, listed)
        lake = Lake(location, files, pa.table(folder.partition_columns(files)))
    copy = Copy(
        into, name, from_folder=True, version=lake.version, identity=on_spark.identity(lake)
    )
    if log and not log.is_plain:
        log.scan(lake, into)
    elif cluster and lake.files and (made := on_spark.snapshot(lake, cluster, into)):
        copy = replace(copy, path=made)
    else:
        merge(lake, into)
    # A Delta table's files never change. It only gains others, for its later versions.
    if (
        not log
        and folder.data_files(location, filesystem.list_folder(location, folder.DEPTH))
        != lake.files
    ):
        raise filesystem.Changed(f"{location} changed while it was being copied. Try again.")
    return copy

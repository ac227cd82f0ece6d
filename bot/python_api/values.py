"""Converts the caller's Python values to files and to YAML's text, and tables back again."""

import csv
import io
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, overload

from gatepost.bot.python_api.refusals import require_new
from gatepost.engine.errors import Refused


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data = str | os.PathLike[str] | ArrowStream
"""A file's path or address, or a pandas, Polars or Arrow table."""


def as_file(data: Data, into: Path) -> str:
    """Returns a path as it is. A table is written to `into`, as Parquet."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    import pyarrow as pa
    import pyarrow.parquet as pq

    from gatepost.engine.tables.frames import require_plain_type

    if not hasattr(data, "__arrow_c_stream__") or (
        _library(data) in ("pandas", "polars") and not hasattr(data, "columns")
    ):
        raise Refused(
            f"Give a file's path, or a pandas, Polars or Arrow table, not a {type(data).__name__}."
        )
    try:
        table = {"pandas": _from_pandas, "polars": _from_polars}.get(_library(data), pa.table)(data)
        for column in table.schema:
            with _about(column.name):
                require_plain_type(column)
            if pa.types.is_duration(column.type):
                raise Refused(
                    f'The column "{column.name}" holds durations, '
                    "which have no unit in a file. Convert it to a number or to text."
                )
        # A library's notes about itself would give the same rows another fingerprint.
        pq.write_table(table, into, store_schema=False)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise Refused(
            "The table cannot be read. Give each column one type and a name of its own.",
            detail=str(error),
        ) from None
    return str(into)


@contextmanager
def _about(column: object) -> Iterator[None]:
    from gatepost.engine.tables.frames import UnfitColumn

    try:
        yield
    except UnfitColumn as problem:
        raise Refused(f'The column "{column}" holds {problem}') from None


def _library(data: object) -> str:
    """The package that defines this table's class, or the class that it is derived from."""
    packages = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), "")


def _from_polars(frame: Any) -> Any:
    """Its Arrow stream has categories and 128-bit integers in forms that Parquet cannot take."""
    polars = import_module("polars")
    wide = [name for name, type_ in frame.schema.items() if str(type_).endswith("Int128")]
    for name in wide:
        try:
            frame = frame.cast({name: polars.Decimal(38, 0)})
        except polars.exceptions.PolarsError:
            raise Refused(f'The column "{name}" has over 38 digits. Convert it to text.') from None
    return frame.to_arrow()


def _from_pandas(frame: Any) -> Any:
    """An index is data only if it has a name."""
    import pyarrow as pa

    from gatepost.engine.tables.frames import column_array, header_of

    if named := [
        name for name in frame.index.names if name is not None and name not in frame.columns
    ]:
        frame = frame.reset_index(named)
    names, columns = header_of(frame), []
    for name, (_, values) in zip(names, frame.items(), strict=True):
        with _about(name):
            columns.append(column_array(values))
    return pa.table(columns, names=names)


def table_like(data: Data, file: Path) -> Any:
    """Reads a Parquet file as the kind of table that `data` is. For a path, that is pandas."""
    import pyarrow.parquet as pq

    table, library = pq.read_table(file), _library(data)
    if library == "pyarrow":
        return table
    if library == "polars":
        return import_module("polars").from_arrow(table)
    import pandas as pd

    # With NumPy's types, one empty cell would round a column of long ids to floats.
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def yaml_text(value: Any) -> Any:
    """Returns the value as the YAML reader would give it, with every number and date as text."""
    if isinstance(value, Mapping):
        return {str(key): yaml_text(item) for key, item in value.items() if item is not None}
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal):
        return f"{Decimal(str(value)):f}"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.seconds, 60)
        return f"{value.days}d {minutes}m {seconds}s"
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [yaml_text(item) for item in value]
    return "" if value is None else str(value)


Day = str | date


@overload
def day_text(day: Day) -> str: ...
@overload
def day_text(day: None) -> None: ...
def day_text(day: Day | None) -> str | None:
    """Returns a day or a batch as text. A midnight is its date, since pandas gives dates so."""
    if isinstance(day, datetime) and (day.hour, day.minute, day.second) == (0, 0, 0):
        day = day.date()
    return None if day is None else yaml_text(day)


def run_number(run: int | None) -> int:
    if run is None:
        raise Refused("No run was started, so there is none to name.")
    return run


Keys = str | int | Iterable[Any]
"""One key, or a list of them. A key of several columns is a tuple in that list."""


def key_texts(keys: Keys) -> list[str]:
    """Returns the keys as they would be typed at the terminal."""

    def text(key: Any) -> str:
        if not isinstance(key, tuple | list):
            return str(yaml_text(key))
        csv.writer(line := io.StringIO(), lineterminator="").writerow(yaml_text(key))
        return line.getvalue()

    several = keys if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]
    return [text(key) for key in several]


@contextmanager
def new_zip(output: Path) -> Iterator[Path]:
    """Yields a draft that only its owner can read, which becomes `output` once it is whole."""
    if output.suffix.lower() != ".zip":
        raise Refused(f"End {output.name} in .zip.")
    require_new(output)
    if not output.parent.is_dir():
        raise Refused(f"There is no folder {output.parent}. Make it, or choose another.")
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".gatepost-") as folder:
        (draft := Path(folder, "draft")).touch(mode=0o600)
        yield draft
        draft.replace(output)

"""Calls a user's function on a table or on files. As a script, it shares no names with theirs."""

import importlib.util
import json
import os
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gatepost.engine.tables.frames import UnfitColumn, column_array, header_of, require_plain_type

_FLOAT_DIGITS = 15


class UnusableResult(Exception):
    """Its text quotes no cell."""


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _to_frame(table: Any) -> Any:
    """Decimals become the floats that pandas code expects, where no digit is lost by it."""
    for index, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type):
            largest = pc.max(pc.abs(table[index])).as_py() or 0
            if largest < 10 ** (_FLOAT_DIGITS - field.type.scale):
                floats = table[index].cast(pa.string()).cast(pa.float64())
                table = table.set_column(index, field.name, floats)

    def nullable(type_: Any) -> Any:
        if pa.types.is_signed_integer(type_):
            return pd.Int64Dtype()
        return pd.BooleanDtype() if pa.types.is_boolean(type_) else None

    return table.to_pandas(types_mapper=nullable, date_as_object=False, ignore_metadata=True)


def _to_table(frame: Any, before: Any, code: str) -> Any:
    """Gives decimals and dates their types back, where every value still fits."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(drop=all(name in frame.columns for name in frame.index.names))
    names = header_of(frame)
    if not names or len({name.lower() for name in names}) < len(names):
        raise UnusableResult("must return at least one column, and no two of the same name")
    columns = []
    for index, name in enumerate(names):
        try:
            column = column_array(frame.iloc[:, index])
            require_plain_type(pa.field(name, column.type))
        except UnfitColumn as problem:
            # A name that the code does not hold may have been made from a value.
            is_sure = name in before.names or f'"{name}"' in code or f"'{name}'" in code
            which = f'the column "{name}"' if is_sure else f"column {index + 1}"
            raise UnusableResult(f"returned {which} with {problem}".removesuffix(".")) from None
        old = before.field(name).type if name in before.names else pa.null()
        with suppress(pa.ArrowException):
            if pa.types.is_decimal(old) and pa.types.is_floating(column.type):
                column = column.cast(pa.string()).cast(old)
            elif pa.types.is_date(old) and pa.types.is_timestamp(column.type):
                days = column.cast(old, safe=False)
                column = days if days.cast(column.type).equals(column) else column
        columns.append(column)
    return pa.table(columns, names=names)


def _with_copies(made: Any, before: Any, copies: dict[str, str]) -> Any:
    """Adds the delivered text of each column that holds only values which it was given.

    The text is found by the value, since nothing says which row became which.
    """
    for name, copy in copies.items():
        old = before[name]
        if name not in made.column_names or made[name].type != old.type or old.type == pa.null():
            continue
        # An empty value keeps a text such as NA only if every empty value had it.
        one_gap = len(before[copy].filter(old.is_null()).unique()) == 1
        places = pc.index_in(made[name], old.combine_chunks(), skip_nulls=not one_gap)
        if places.filter(made[name].is_valid()).null_count == 0:
            made = made.append_column(copy, before[copy].take(places))
    return made


def _load(file: str, function: str) -> Any:
    sys.path.insert(0, str(Path.cwd()))
    spec = importlib.util.spec_from_file_location("gatepost_step", Path.cwd() / file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(getattr(module, function, None)):
        raise UnusableResult(f'does not exist: {file} has no function "{function}"')
    return getattr(module, function)


def _prepare(file: str, function: str, files: list[tuple[str, str]]) -> list[str]:
    call, made = _load(file, function), []
    for path, folder in files:
        result = call(Path(path), Path(folder))
        if not (isinstance(result, str | os.PathLike) and Path(folder, result).is_file()):
            raise UnusableResult("must return the path of a file to read")
        made.append(str(Path(folder, result)))
    return made


def _transform(file: str, function: str, source: str, into: str, copies: dict[str, str]) -> int:
    code, call = Path(file).read_text(errors="replace"), _load(file, function)
    table = pq.ParquetFile(source).read()
    result = call(_to_frame(table.drop_columns(list(copies.values()))))
    if not isinstance(result, pd.DataFrame):
        raise UnusableResult(f"must return a DataFrame, but returned {type(result).__name__}")
    made = _to_table(result, table.schema, code)
    pq.write_table(_with_copies(made, table, copies), into)
    return len(result)


def main(request: str) -> None:
    job, file, function, arguments, report = json.loads(Path(request).read_text())
    jobs: dict[str, Callable[..., object]] = {"transform": _transform, "prepare": _prepare}
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    folder = Path.cwd()
    outcome: dict[str, object]
    try:
        outcome = {"result": jobs[job](file, function, *arguments)}
    except UnusableResult as problem:
        outcome = {"problem": str(problem)}
    except Exception as error:
        traceback.print_exc()
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).is_relative_to(folder)]
        where = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        outcome = {"problem": f"raised {type(error).__name__}{where}"}
    Path(report).write_text(json.dumps(outcome))


if __name__ == "__main__":
    main(*sys.argv[1:])

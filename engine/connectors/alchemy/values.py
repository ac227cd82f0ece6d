"""Turns a driver's Python values into a typed Parquet file, without changing one.

Drivers do not agree on how to describe a column, and in SQLite each value has its own type. So the
values are first stored as text, and a column gets the type that all of them turned out to have.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from types import NoneType
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

from gatepost.engine import waits
from gatepost.engine.connectors.snapshots import decimal_casts
from gatepost.engine.tables.session import Session, quoted, session


class _Instant:
    """Stands for the datetimes that have a zone."""


def _as_hex(value: bytes) -> str:
    return "\\x" + value.hex()


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


_SPELLINGS: dict[type, Callable[[Any], str]] = {
    Decimal: "{:f}".format,
    **dict.fromkeys((bytes, bytearray, memoryview), _as_hex),
    **dict.fromkeys((dict, list), _as_json),
}
_CASTS: dict[frozenset[type], str] = {
    frozenset({bool}): "::BOOLEAN",
    frozenset({int}): "::HUGEINT",
    frozenset({float}): "::DOUBLE",
    frozenset({date}): "::DATE",
    frozenset({datetime}): "::TIMESTAMP",
    frozenset({_Instant}): "::TIMESTAMPTZ",
}
_COMPARED_BY_VALUE: dict[type, str] = {time: "TIME", timedelta: "INTERVAL", UUID: "UUID"}
_GROUP_BYTES = 16 * 2**20


def write_rows(
    batches: Iterable[Sequence[Sequence[Any]]],
    names: Sequence[str],
    casts: Sequence[str | None],
    into: Path,
) -> dict[str, str]:
    """Writes the rows, and returns the `database_type` of the columns that have one.

    `casts` has the dialect's own cast for some columns, which applies unless the values are mixed.
    """
    texts, seen = into.with_name("texts.parquet"), [set[type]() for _ in names]
    schema = pa.schema([(f"c{index}", pa.string()) for index in range(len(names))])
    # `write_batches` would do, but its even groups take over 100 MB more, and this file needs none.
    with pq.ParquetWriter(texts, schema, use_dictionary=False, write_statistics=False) as writer:
        group, size = [], 0
        for rows in batches:
            waits.require_wanted()
            group.append(
                pa.table(list(map(_as_text, zip(*rows, strict=True), seen)), schema=schema)
            )
            if (size := size + group[-1].nbytes) > _GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.concat_tables(group))
    with session(files=[texts, into]) as opened:
        scan = opened.parquet(texts)
        decimals = [
            i for i, types in enumerate(seen) if Decimal in types and types <= {Decimal, int}
        ]
        exact = decimal_casts(opened, scan, decimals)
        values = []
        for index, (name, types, stated) in enumerate(zip(names, seen, casts, strict=True)):
            cast = exact.get(index) or _cast(opened, scan, index, types, stated)
            values.append(f"{f'c{index}{cast}' if types or stated else 'NULL'} AS {quoted(name)}")
        opened.save(f"SELECT {', '.join(values)} FROM {scan}", into)
    texts.unlink()
    return {
        name: sql
        for name, types in zip(names, seen, strict=True)
        for type_, sql in _COMPARED_BY_VALUE.items()
        if types == {type_}
    }


def _as_text(values: Sequence[Any], seen: set[type]) -> Any:
    types = set(map(type, values)) - {NoneType}
    if datetime in types:
        types.remove(datetime)
        types |= {_Instant if v.tzinfo else datetime for v in values if type(v) is datetime}
    seen |= types
    if types <= {str}:
        return pa.array(values, pa.string())
    spelt = [None if v is None else _SPELLINGS.get(type(v), str)(v) for v in values]
    return pa.array(spelt, pa.string())


def _cast(opened: Session, scan: str, index: int, types: set[type], stated: str | None) -> str:
    if stated and len(types) <= 1 and str not in types:
        return stated
    if types == {int, float}:
        # As in SQLite, which stores the 10.0 among prices as 10.
        cell = f"try_cast(c{index} AS HUGEINT)"
        rounded = f"c{index} SIMILAR TO '-?[0-9]+' AND {cell}::DOUBLE::HUGEINT <> {cell}"
        return "" if opened.fetch(f"SELECT 1 FROM {scan} WHERE {rounded} LIMIT 1") else "::DOUBLE"
    return _CASTS.get(frozenset(types), "")

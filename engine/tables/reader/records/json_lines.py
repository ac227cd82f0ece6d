"""JSON Lines.

Arrow parses the blocks whose fields are all known and hold no list. It would turn `10.60` into a
float, so numbers are first put in quotes. Python parses any other block, or names its fault.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from numpy.typing import NDArray

from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.arrays import (
    Array,
    Bytes,
    all_match,
    byte_set,
    from_numpy,
    in_parallel,
    places_of,
    text_scalar,
    whole,
)
from gatepost.engine.tables.reader.cells import Cells
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.names import has_half_character
from gatepost.engine.tables.reader.records.json_text import DECODER, explained, require_no_mark
from gatepost.engine.tables.reader.records.spool import RecordSpool
from gatepost.engine.tables.reader.text import as_utf8, blocks, too_long, undecodable
from gatepost.engine.tables.table import NOT_TEXT

_BARE_VALUE = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false"
_STARTS_BARE = byte_set(b"-0123456789tf")
_FOLLOWS_VALUE = byte_set(b",{} \r\n")


def read_lines(file: SourceFile, encoding: str, scratch: Path) -> Cells:
    spool = RecordSpool(file, scratch, "line", marked=True)
    parts = blocks(as_utf8(file, encoding, scratch), 0, _last_end)
    line = _add_parsed(spool, file, next(parts), 0)
    jobs = (partial(_with_columns, block, _schema(spool)) for block in parts)
    for block, columns in in_parallel(jobs):
        if columns:
            rows = len(next(iter(columns.values())))
            nothing = pa.nulls(rows, pa.string())
            ordered = [columns.get(name, nothing) for name in spool.header]
            spool.add_columns(ordered, range(line + 1, line + rows + 1))
            line += rows
        else:
            line = _add_parsed(spool, file, block, line)
    return spool.as_cells()


def _last_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1


def _add_parsed(spool: RecordSpool, file: SourceFile, block: memoryview, above: int) -> int:
    """Adds a block that has so many lines above it, and returns the number of its last."""
    if not block:
        raise file.unreadable(too_long("line"), f"line {above + 1:,}")
    try:
        lines = [line.decode() for line in bytes(block).splitlines()]
    except UnicodeError as error:
        raise undecodable(file, "utf-8", str(error)) from None
    require_no_mark(file, "".join(lines))

    def records() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(lines, above + 1):
            if line and not line.isspace():
                try:
                    yield number, DECODER.decode(line)
                except Exception:
                    with explained(file, number - 1):
                        raise

    spool.add_records(records())
    return above + len(lines)


def _schema(spool: RecordSpool) -> Any:
    """The fields that have been seen, all as text. None if a name stands for two of them."""
    if has_half_character(spool.header):
        return None
    fields = pa.struct(_fields(spool.examples))
    names = list(_names(fields))
    return pa.schema(fields) if len(set(names)) == len(names) else None


def _names(struct: Any) -> Iterator[str]:
    for own in struct:
        if pa.types.is_struct(own.type):
            yield from (f"{own.name}.{name}" for name in _names(own.type))
        else:
            yield own.name


def _fields(records: list[dict[str, Any]]) -> list[Any]:
    inner: dict[str, list[dict[str, Any]]] = {}
    for record in records:
        for key, value in record.items():
            inner.setdefault(key, []).extend([value] if isinstance(value, dict) and value else [])
    return [(key, pa.struct(_fields(own)) if own else pa.string()) for key, own in inner.items()]


def _leaves(table: Any) -> dict[str, Array]:
    while any(pa.types.is_struct(type_) for type_ in table.schema.types):
        table = table.flatten()
    return dict(zip(table.column_names, table.columns, strict=True))


def _with_columns(block: memoryview, schema: Any) -> tuple[memoryview, dict[str, Array] | None]:
    data = np.frombuffer(block, np.uint8)
    lines = _count_records(data)
    if not (schema and lines and (text := _with_quoted_values(data))):
        return block, None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return block, None
    if table.num_rows != lines:
        return block, None
    return block, {name: whole(c) for name, c in _leaves(table).items()}


def _count_records(data: Bytes) -> int:
    """How many lines there are, or 0 unless each is in braces."""
    if not len(data):
        return 0
    ends = places_of(ord("\n"), data)
    if data[-1] != ord("\n"):
        ends = np.append(ends, len(data))
    starts, last = np.append(0, ends[:-1] + 1), ends - 1
    last -= data[last] == ord("\r")
    return len(ends) * bool((data[starts] == ord("{")).all() and (data[last] == ord("}")).all())


def _with_quoted_values(data: Bytes) -> Any:
    """Returns the block with each number and Boolean as marked text, or None if that is unsafe."""
    quotes = _unescaped_quotes(data)
    if len(quotes) % 2 or _may_hold_mark(data, quotes[::2]):
        return None
    # A value starts after its key's colon, and ends before the punctuation that leads to the next.
    colons = quotes[1::2] + 1
    starts = colons + 1 + (data.take(colons + 1, mode="clip") == ord(" "))
    is_key = data.take(colons, mode="clip") == ord(":")
    bare = np.flatnonzero(is_key & _STARTS_BARE.take(data.take(starts, mode="clip")))
    ends = np.append(quotes[2::2], len(data)).take(bare)
    for _ in range(limits.NESTING):
        is_past = _FOLLOWS_VALUE.take(data.take(ends - 1))
        if not is_past.any():
            break
        ends -= is_past
    cuts = np.empty(2 * len(bare) + 2, np.int32)
    cuts[0], cuts[-1] = 0, len(data)
    cuts[1:-1:2], cuts[2:-1:2] = starts.take(bare), ends
    buffers = [None, pa.py_buffer(cuts), pa.py_buffer(data)]
    pieces = pa.Array.from_buffers(pa.string(), len(cuts) - 1, buffers)
    values = pieces.take(from_numpy(np.arange(1, len(pieces), 2)))
    if not all_match(values, _BARE_VALUE):
        return None
    pairs = _joined(pieces, np.append(np.arange(0, len(pieces), 2), len(pieces)), f'"{NOT_TEXT}')
    return _joined(pairs, [0, len(pairs)], '"')[0].as_buffer()


def _unescaped_quotes(data: Bytes) -> NDArray[np.intp]:
    slashes = places_of(ord("\\"), data[:-1])
    if len(slashes):
        # In a run of backslashes, every other one escapes the next character.
        order = np.arange(len(slashes))
        runs = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) > 1, order, 0))
        data = data.copy()
        data[slashes[(order - runs) % 2 == 0] + 1] = 0
    return places_of(ord('"'), data)


def _may_hold_mark(data: Bytes, openings: NDArray[np.intp]) -> bool:
    """Whether a text may start with `NOT_TEXT`, as it is or as an escape."""
    first = data.take(openings + 1, mode="clip")
    escaped = data.take(openings[first == ord("\\")] + 3, mode="clip")
    raw = data.take(openings[first == NOT_TEXT.encode()[0]] + 2, mode="clip")
    return bool((escaped | 0x20 == ord("f")).any() or (raw == NOT_TEXT.encode()[1]).any())


def _joined(texts: Array, bounds: Any, separator: str) -> Array:
    groups = pa.ListArray.from_arrays(from_numpy(np.asarray(bounds, np.int32)), texts)
    return pc.binary_join(groups, text_scalar(separator))

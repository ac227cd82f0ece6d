"""Parses regular CSV with Arrow, in blocks that can be parsed side by side.

Arrow forgives much that must not be forgiven, such as a quote that is never closed. So each block
is first held to the strict rules, and whatever is unusual is left to Python's parser.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.arrays import (
    Array,
    Bytes,
    Mask,
    byte_set,
    count_of,
    from_numpy,
    places_of,
    text_bytes,
    to_mask,
    whole,
)
from gatepost.engine.tables.reader.cells import Batch, Part
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.layout.body import bare, is_header_again
from gatepost.engine.tables.reader.layout.header import HEAD_ROWS, is_blank
from gatepost.engine.tables.reader.layout.notes import closing_notes, is_lone
from gatepost.engine.tables.reader.lines.dialect import CsvDialect, swallows_rows
from gatepost.engine.tables.reader.text import blocks

_LF, _CR = ord("\n"), ord("\r")


class Irregular(Exception):
    """The file needs Python's parser."""


def regular_parts(file: SourceFile, dialect: CsvDialect, options: ReadOptions) -> Iterator[Part]:
    for block in blocks(file, dialect.offset, partial(_last_end, dialect=dialect)):
        yield partial(_batch, block, dialect, options)


def _last_end(data: bytes, dialect: CsvDialect) -> int:
    """Returns the place after the last line break that is outside quotes."""
    end, quote = data.rfind(b"\n") + 1, (dialect.quote or "").encode()
    last = data.rfind(quote, 0, end) if quote else -1
    # A quote that follows text closes a value, so there is no need to count those before it.
    if last < 0 or (last and not _borders(dialect)[data[last - 1]]):
        return end
    quotes = count_of(quote[0], np.frombuffer(data, np.uint8, end))
    while quotes % 2:
        earlier = data.rfind(b"\n", 0, data.rfind(quote, 0, end)) + 1
        quotes, end = quotes - data.count(quote, earlier, end), earlier
    return end


def _borders(dialect: CsvDialect) -> Mask:
    """Returns the bytes that may stand before an opening quote or after a closing one."""
    return byte_set(f"{dialect.delimiter}{dialect.quote}\r\n".encode())


def _batch(block: memoryview, dialect: CsvDialect, options: ReadOptions) -> Batch:
    data = np.frombuffer(block, np.uint8)
    if not len(data) or bytes(block[:3]) == codecs.BOM_UTF8:
        raise Irregular
    quotes = _paired_quotes(data, dialect)
    lines = _count_lines(data, has_returns=b"\r" in cast(bytes, block.obj))
    columns = _parse(block, dialect, is_ascii=bool(data.max() < 128))
    rows = len(columns[0])
    if lines > rows and len(quotes):
        breaks = np.searchsorted(quotes, places_of(_LF, data)) % 2
        lines -= int(breaks.sum())
        if breaks.any() and not options.quote:
            _require_own_lines(columns, dialect)
    named = len(dialect.names)
    if any(column.null_count < rows for column in columns[named:]):
        raise Irregular
    columns = columns[:named]
    if options.repeated_header != "keep":
        _require_no_header(columns, dialect)
    blank = _blank_rows(columns)
    if dialect.width == 1 and (blank or lines > rows):
        raise Irregular
    if blank and options.blank_rows != "keep":
        if len(quotes) and _has_quoted_blank(block, dialect):
            raise Irregular
        kept = np.ones(rows, bool)
        kept[blank] = False
        columns = [column.filter(from_numpy(kept)) for column in columns]
    batch = Batch(columns, len(columns[0]), lines - len(columns[0]))
    if named > 1 and options.footer != 0 and _may_end_in_notes(batch, bool(blank) or lines > rows):
        raise Irregular
    return batch


def _may_end_in_notes(batch: Batch, has_gaps: bool) -> bool:
    if not any(is_lone(row) or is_blank(row) for row in batch.texts(-1)):
        return False
    rows = [row for row in batch.texts(-HEAD_ROWS) if not is_blank(row)]
    # Where the blank rows were is not known here, nor what came before this block.
    gaps = [has_gaps and is_lone(row) for row in rows]
    return all(map(is_lone, rows)) or bool(closing_notes(rows, gaps))


def _paired_quotes(data: Bytes, dialect: CsvDialect) -> NDArray[np.intp]:
    """Where the quotes are. Each must open a cell, close one, or be one of a doubled pair."""
    if not dialect.quote:
        return np.empty(0, np.intp)
    quotes = places_of(ord(dialect.quote), data)
    # At either end of the block, a quote stands in as its own neighbour.
    before, after = quotes[::2] - 1, quotes[1::2] + 1
    neighbours = data.take(np.concatenate([before, after]), mode="clip")
    if len(quotes) % 2 or not _borders(dialect).take(neighbours).all():
        raise Irregular
    return quotes


def _count_lines(data: Bytes, *, has_returns: bool) -> int:
    if has_returns and (data.take(places_of(_CR, data) + 1, mode="clip") != _LF).any():
        raise Irregular
    return count_of(_LF, data) + int(data[-1] != _LF)


def _parse(block: memoryview, dialect: CsvDialect, *, is_ascii: bool) -> list[Array]:
    names = [str(index) for index in range(dialect.width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                newlines_in_values=True,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=not is_ascii,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        raise Irregular from None
    return list(map(whole, table.columns))


def _rows(columns: Sequence[Array], chosen: NDArray[np.intp]) -> list[list[str]]:
    taken = [column.take(from_numpy(chosen)) for column in columns]
    return Batch(taken, len(chosen)).texts()


def _require_own_lines(columns: Sequence[Array], dialect: CsvDialect) -> None:
    suspect = np.zeros(len(columns[0]), bool)
    for column in columns:
        breaks = to_mask(pc.match_substring(column, "\n"))
        if breaks.any():
            suspect |= breaks & to_mask(pc.match_substring(column, dialect.delimiter))
    if any(swallows_rows(row, dialect) for row in _rows(columns, np.flatnonzero(suspect))):
        raise Irregular


def _require_no_header(columns: Sequence[Array], dialect: CsvDialect) -> None:
    header = bare(dialect.header)
    named = [column for column, name in zip(columns, header, strict=False) if name]
    starts = {" ", "\ufeff", *(name[0] for name in header if name)}
    initials = byte_set(form.encode()[0] for start in starts for form in (start, start.upper()))
    misses, allowed = np.zeros(len(columns[0]), np.int16), len(named) > 2
    for column in named:
        bounds, data = text_bytes(column)
        misses += ~initials.take(data.take(bounds[:-1], mode="clip")) if len(data) else 1
        if (misses > allowed).all():
            return
    suspects = _rows(columns, np.flatnonzero(misses <= allowed)) if named else ()
    if any(is_header_again(bare(row), header) for row in suspects):
        raise Irregular


def _blank_rows(columns: Sequence[Array]) -> list[int]:
    suspect = np.ones(len(columns[0]), bool)
    for column in columns:
        bounds, data = text_bytes(column)
        if len(data):
            first = data.take(bounds[:-1], mode="clip")
            # These bytes start no space, in ASCII or beyond.
            visible = (first > 32) & (first != 0xC2) & ((first < 0xE1) | (first > 0xE3))
            suspect &= ~visible | (bounds[1:] == bounds[:-1])
        if not suspect.any():
            return []
    chosen = np.flatnonzero(suspect)
    found = zip(chosen.tolist(), _rows(columns, chosen), strict=True)
    return [index for index, row in found if is_blank(row) or row == ["\x1a"]]


def _has_quoted_blank(block: memoryview, dialect: CsvDialect) -> bool:
    delimiter, quote = re.escape(dialect.delimiter), re.escape(dialect.quote or "")
    pattern = f"(?m)^[{delimiter} \t\\x80-\\xff]*{quote}[\\s\\x80-\\xff]*{quote}"
    return bool(re.search(pattern.encode(), block))

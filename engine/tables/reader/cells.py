"""A file's cells as batches of text, before any column is typed."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa

from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.archives import new_file
from gatepost.engine.tables.reader.arrays import Array, text_array
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.names import HALF_CHARACTER, has_half_character
from gatepost.engine.tables.reader.text import too_long
from gatepost.engine.tables.table import NOT_TEXT, LeftOut

BATCH_CELLS = 100_000

Row = tuple[int, list[str]]
"""A row's number in its file, and its cells."""


@dataclass(frozen=True)
class Batch:
    columns: Sequence[Array]
    """Text, with null for an empty cell."""
    rows: int
    blank_rows: int = 0
    """How many blank rows were left out of it."""

    def texts(self, start: int = 0, stop: int | None = None) -> list[list[str]]:
        """Returns these of its rows as plain text."""
        columns = (column[start:stop].to_pylist() for column in self.columns)
        return [
            [(cell or "").removeprefix(NOT_TEXT) for cell in row]
            for row in zip(*columns, strict=True)
        ]


Part = Callable[[], Batch]
"""Loads a batch. Parts may run side by side."""


@dataclass(frozen=True)
class Cells:
    file: SourceFile
    names: Sequence[str]
    parts: Callable[[], Iterator[Part]]
    locate: Callable[[int], str]
    """Where the row at an index is, such as `line 7`."""
    droppable: frozenset[int] = frozenset()
    """The columns that are left out if they hold nothing."""
    delimiter: str = ","
    marked: bool = False
    """The format states types, so each cell that is not text starts with `NOT_TEXT`."""
    has_layout: bool = False
    """It was laid out in rows as for people, so it may have totals among them."""
    left_out: LeftOut = field(default_factory=LeftOut)
    records: dict[str, "Cells"] = field(default_factory=dict)
    """The leader and the trailer."""
    require_no_notes: Callable[[], None] = lambda: None
    """It is called once totals have been looked for, as one `footer` may have to cover both."""


class Spool:
    """Keeps rows that were parsed in Python on disk, so that they are parsed only once."""

    def __init__(self, file: SourceFile, scratch: Path, unit: str) -> None:
        self.width = 0
        self._file, self._unit, self._path = file, unit, new_file(scratch)
        self._numbers = array("Q")
        self._sizes: list[int] = []

    def add_rows(
        self, rows: Iterable[tuple[int, Sequence[str | None]]], *, empty_is_null: bool = True
    ) -> None:
        """Stores rows, which may differ in length."""
        held: list[tuple[int, Sequence[str | None]]] = []
        size = 0
        for row in rows:
            own = sum(map(len, filter(None, row[1])))
            if own > limits.ROW_SIZE:
                raise self._file.unreadable(too_long("row"), f"{self._unit} {row[0]:,}")
            if len(row[1]) > self.width:
                self.width = len(row[1])
            held.append(row)
            size += own
            if size > limits.ROW_SIZE or len(held) * (self.width + 1) > BATCH_CELLS:
                self._flush(held, empty_is_null)
                held, size = [], 0
        if held:
            self._flush(held, empty_is_null)

    def _flush(self, held: list[tuple[int, Sequence[str | None]]], empty_is_null: bool) -> None:
        numbers, rows = zip(*held, strict=True)
        try:
            columns = [text_array(c, empty_is_null=empty_is_null) for c in zip_longest(*rows)]
        except UnicodeError:
            number = next(n for n, cells in held if has_half_character(filter(None, cells)))
            raise self._file.unreadable(HALF_CHARACTER, f"{self._unit} {number:,}") from None
        self.add_columns(columns, numbers)

    def add_columns(self, columns: Sequence[Array], numbers: Sequence[int]) -> None:
        self._file.check_time()
        self.width = max(self.width, len(columns))
        batch = pa.RecordBatch.from_arrays(columns, [str(n) for n in range(len(columns))])
        path = self._path.with_name(str(len(self._sizes)))
        with pa.ipc.new_stream(str(path), batch.schema) as stream:
            stream.write_batch(batch)
        self._numbers.extend(numbers)
        self._sizes.append(len(numbers))

    def parts(self, width: int) -> Iterator[Part]:
        return (partial(self._load, index, width) for index in range(len(self._sizes)))

    def _load(self, index: int, width: int) -> Batch:
        with pa.OSFile(str(self._path.with_name(str(index)))) as stored:
            columns = pa.ipc.open_stream(stored).read_next_batch().columns
        missing = [pa.nulls(self._sizes[index], pa.string())] * (width - len(columns))
        return Batch([*columns, *missing], self._sizes[index])

    def locate(self, index: int) -> str:
        return f"{self._unit} {self._numbers[index]:,}"

    def cells(self, names: Sequence[str]) -> Cells:
        return Cells(self._file, names, partial(self.parts, len(names)), self.locate)

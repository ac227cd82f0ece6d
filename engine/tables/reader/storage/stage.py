"""Writes a file's cells to disk, with each plainly written column typed on the way.

The first batch suggests how to store each column, and every later one is held to that. If one does
not fit, the file is written again. For most files, the result is their snapshot.
"""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.arrays import Array, in_parallel
from gatepost.engine.tables.reader.cells import Batch, Cells, Part
from gatepost.engine.tables.reader.layout.header import HEAD_ROWS
from gatepost.engine.tables.reader.layout.totals import Ends, without_totals
from gatepost.engine.tables.reader.storage.column_batches import (
    CellsSeen,
    ColumnBatch,
    ColumnStorage,
    column_batch,
    surely_text,
)
from gatepost.engine.tables.reader.values.column_types import Text
from gatepost.engine.tables.reader.values.dates import fits_format
from gatepost.engine.tables.reader.values.numbers import NUMERIC_TYPES
from gatepost.engine.tables.reader.values.plain import OTHER, Likeness
from gatepost.engine.tables.table import Column, Kind, LeftOut, Spelling, Stated, Table

_EARLY = 8
"""A misfit before this batch restarts the writing at once. After it, the rest is seen first."""
_KINDS = {
    "integer": Kind.INTEGER,
    "decimal": Kind.NUMBER,
    "date": Kind.DATE,
    "timestamp": Kind.TIMESTAMP,
    "instant": Kind.TIMESTAMP,
    "boolean": Kind.BOOLEAN,
}
_SUITS: dict[str, tuple[str, ...]] = {
    "integer": NUMERIC_TYPES,
    "decimal": ("number", "percentage", "currency"),
    "date": ("date",),
    "timestamp": ("timestamp",),
    "instant": ("timestamp",),
    "boolean": ("boolean",),
}


@dataclass(frozen=True)
class Staged:
    table: Table
    undecided: frozenset[str]
    """The columns that are stored as their text, and still have to be typed."""
    cells: Cells
    head: list[list[str]]


def stage(
    cells: Cells,
    options: ReadOptions,
    declared: Mapping[int, str | None],
    wanted: Collection[int],
    into: Path,
    *,
    arrow: bool,
) -> Staged:
    """Writes the `wanted` columns to `into`. Those and the `declared` types go by position."""
    while True:
        writer = _Writer(cells, options, declared, wanted, into, arrow)
        while not writer.write():
            pass
        if not (fewer := cells.has_layout and without_totals(cells, writer.ends, options)):
            cells.require_no_notes()
            # Arrow would keep what it has freed, on top of what DuckDB takes next.
            pa.default_memory_pool().release_unused()
            return writer.staged()
        cells = fewer


class _Writer:
    def __init__(
        self,
        cells: Cells,
        options: ReadOptions,
        declared: Mapping[int, str | None],
        wanted: Collection[int],
        into: Path,
        arrow: bool,
    ) -> None:
        self._cells, self._options, self._declared, self._into = cells, options, declared, into
        self._wanted, self._arrow, self._blank_rows = wanted, arrow, 0
        nothing = Batch([pa.nulls(0, pa.string())] * len(cells.names), 0)
        self._first = next(cells.parts(), lambda: nothing)()
        self.ends = Ends(self._first.texts(0, HEAD_ROWS), [], [])
        self._texts: dict[int, Text | None] = {}
        self._seen = {
            index: CellsSeen(
                OTHER if declared.get(index) in ("text", "id") else Likeness(),
                only_null_is_empty=arrow,
            )
            for index in sorted({*wanted, *cells.droppable})
        }
        self._learn(self._examine(self._first, self._seen))

    def write(self) -> bool:
        """Writes the file by the present plan, and returns whether every batch fitted it."""
        plan = self._plan()
        schema = pa.schema(
            (name, storage.type if name == storage.column.name else pa.string())
            for storage in plan.values()
            for name in (
                [storage.column.name] if storage.undecided else storage.column.stored_names
            )
        )
        later = self._cells.parts()
        parts = chain([lambda: self._first], later) if next(later, None) else later
        jobs = (partial(self._convert, part, dict(self._seen), plan) for part in parts)
        sizes: list[int] = []
        tail, fits, self._blank_rows = deque[Batch](), True, 0
        with _file_writer(self._into, schema, self._arrow) as file:
            for batch, forms, arrays in in_parallel(jobs):
                self._cells.file.check_time()
                self._learn(forms)
                fits = fits and arrays is not None and _same_layout(plan, self._plan())
                if not fits and len(sizes) < _EARLY:
                    return False
                if fits and batch.rows and schema:
                    file.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))
                sizes.append(batch.rows)
                self._blank_rows += batch.blank_rows
                tail.append(batch)
                while sum(kept.rows for kept in tail) - tail[0].rows >= HEAD_ROWS:
                    tail.popleft()
        last = [row for b in tail for row in b.texts(-HEAD_ROWS)]
        self.ends = replace(self.ends, tail=last[-HEAD_ROWS:], sizes=sizes)
        return fits

    def staged(self) -> Staged:
        plan, cells = self._plan().values(), self._cells
        left_out = cells.left_out + LeftOut(blank_rows=self._blank_rows)
        columns = tuple(storage.column for storage in plan)
        table = Table(self._into, columns, self.ends.rows, left_out=left_out, arrow=self._arrow)
        undecided = frozenset(s.column.name for s in plan if s.undecided)
        return Staged(table, undecided, cells, self.ends.head)

    def _learn(self, forms: Mapping[int, ColumnBatch]) -> None:
        for index, own in forms.items():
            self._seen[index] |= own.seen
            if own.seen.likeness is OTHER and not self._texts.get(index):
                self._texts[index] = surely_text(own.text, self._options)

    def _examine(self, batch: Batch, seen: Mapping[int, CellsSeen]) -> dict[int, ColumnBatch]:
        return {
            index: column_batch(batch.columns[index], before, self._cells.marked, self._options)
            for index, before in seen.items()
        }

    def _convert(
        self, part: Part, seen: Mapping[int, CellsSeen], plan: Mapping[int, ColumnStorage]
    ) -> tuple[Batch, dict[int, ColumnBatch], list[Array] | None]:
        batch = part()
        forms = self._examine(batch, seen)
        for index, storage in plan.items():
            merged = seen[index].likeness | forms[index].seen.likeness
            if storage.type not in (pa.string(), merged.arrow_type):
                return batch, forms, None
        return batch, forms, [array for i, s in plan.items() for array in forms[i].stored(s)]

    def _is_dropped(self, index: int) -> bool:
        return index in self._cells.droppable and not self._seen[index].has_content

    def _plan(self) -> dict[int, ColumnStorage]:
        return {
            index: self._storage(index, seen)
            for index, seen in self._seen.items()
            if index in self._wanted and not self._is_dropped(index)
        }

    def _storage(self, index: int, seen: CellsSeen) -> ColumnStorage:
        name, likeness = self._cells.names[index], seen.likeness
        declared = self._declared.get(index)
        stated = "mixed" if len(seen.stated) > 1 else next(iter(seen.stated), None)
        column = Column(name, Kind.TEXT, stated=stated)
        as_text = Column(name, Kind.TEXT, only_null_is_empty=seen.only_null_is_empty)
        if declared in ("text", "id"):
            return ColumnStorage(as_text, pa.string())
        if likeness is OTHER and not declared and (text := self._texts.get(index)):
            copy: Spelling | None = "copy" if stated == "mixed" or seen.has_empty_text else None
            as_text = replace(as_text, stated=stated, mixed=text.mixed, spelling=copy)
            return ColumnStorage(replace(as_text, unexamined=text.has_times), pa.string())
        if likeness.form == "blank" and likeness.rules and not declared:
            return ColumnStorage(Column(name, Kind.TEXT, untyped=True), pa.null())
        if stated == "mixed" or not self._is_plain(index, likeness, stated):
            return ColumnStorage(column, pa.string(), undecided=True)
        column = replace(column, kind=_KINDS[likeness.form], spelling=likeness.spelling)
        by_decimal = likeness.form == "decimal" and self._options.decimal and stated != "value"
        if declared or by_decimal or (stated == "value" and column.kind is Kind.TIMESTAMP):
            column = Column(name, column.kind, respelt=likeness.spelling != "plain")
        return ColumnStorage(column, likeness.arrow_type)

    def _is_plain(self, index: int, likeness: Likeness, stated: Stated | None) -> bool:
        declared, options = self._declared.get(index), self._options
        if likeness.form not in _KINDS or likeness.arrow_type is None:
            return False
        if declared and declared not in _SUITS[likeness.form]:
            return False
        if (form := options.date_format) and not form.startswith("%Y-%m-%d"):
            values = [row[index] for row in self.ends.head if row[index]]
            if not values or fits_format(values[0], form):
                return False
        if likeness.form != "decimal" or stated == "value":
            return True
        return options.decimal == "." or (not options.decimal and likeness.shows_point)


def _file_writer(into: Path, schema: Any, arrow: bool) -> Any:
    if arrow:
        return pa.ipc.new_file(str(into), schema)
    import pyarrow.parquet as pq

    return pq.ParquetWriter(
        into,
        schema,
        use_dictionary=False,
        write_statistics=False,
        store_schema=False,
        store_decimal_as_integer=True,
        write_batch_size=2**14,
    )


def _same_layout(ours: Mapping[int, ColumnStorage], theirs: Mapping[int, ColumnStorage]) -> bool:
    return ours.keys() == theirs.keys() and all(ours[i].layout == theirs[i].layout for i in ours)

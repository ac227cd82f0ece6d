"""The rows below a header, less blank rows, repeated headers, the footer and the trailer."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gatepost.engine.english import count
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.cells import Cells, Row, Spool
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.layout.header import HEAD_ROWS, is_blank, is_figure
from gatepost.engine.tables.reader.layout.notes import closing_notes
from gatepost.engine.tables.reader.names import column_names
from gatepost.engine.tables.table import LeftOut


class EmptyRecord(list[str]):
    """A row of empty cells that its writer marked as a record, by quoting one."""


class Body:
    """Iterates over the rows of data, and keeps count of the others."""

    def __init__(
        self,
        file: SourceFile,
        rows: Iterable[Row],
        options: ReadOptions,
        unit: str,
        *,
        header: Sequence[str] = (),
        one_column: bool = False,
    ) -> None:
        """`header` is the row that must not come again. In `rows`, an empty line has no cells."""
        self.left_out = LeftOut()
        self.trailer: Row | None = None
        self.last: Row | None = None
        self._file, self._rows, self._options, self._unit = file, rows, options, unit
        self._header = [] if options.repeated_header == "keep" else bare(header)
        self._names = set(filter(None, self._header))
        self._probes = [index for index, name in enumerate(self._header) if name][:2]
        self._one_column = one_column
        self._tail: deque[tuple[Row, bool]] = deque(maxlen=HEAD_ROWS)

    def __iter__(self) -> Iterator[Row]:
        options = self._options
        hold, keeps = (options.footer or 0) + bool(options.trailer), options.blank_rows == "keep"
        held: deque[tuple[list[Row], Row, bool]] = deque()
        gap: list[Row] = []
        blank = headers = 0
        started = follows_blank = False
        for row in self._rows:
            cells = row[1]
            if is_blank(cells) and type(cells) is not EmptyRecord:
                follows_blank = True
                if (keeps or started) if self._one_column else (keeps and cells):
                    gap.append(row)
                else:
                    blank += 1
            elif self._header and self._is_header(row):
                headers += 1
            else:
                started = True
                held.append((gap, row, follows_blank))
                gap, follows_blank = [], False
                if len(held) > hold:
                    before, self.last, is_apart = held.popleft()
                    self._tail.append((self.last, is_apart))
                    yield from before
                    yield self.last
        if keeps and not hold:
            yield from gap
            gap = []
        blank += len(gap) + sum(len(before) for before, *_ in held)
        if options.trailer and len(held) == hold:
            self.trailer = held.popleft()[1]
        self.left_out = LeftOut(notes=len(held), blank_rows=blank, headers=headers)

    def require_no_notes(self) -> None:
        """Refuses the rows that were iterated over, if they end in notes."""
        options = self._options
        if options.footer == 0 or options.short_rows == "fill" or options.trailer:
            return
        notes = closing_notes([row[1] for row, _ in self._tail], [gap for _, gap in self._tail])
        if not notes:
            return
        footer = str(notes + (options.footer or 0))
        raise self._file.unreadable(
            "the row looks like a note, which would be counted as data. Under `read`, set "
            f"`footer: {footer}` to leave it out, or `short_rows: fill` if it is a record whose "
            "other fields are empty.",
            f"{self._unit} {self._tail[-notes][0][0]:,}",
            footer=footer,
        )

    def _is_header(self, row: Row) -> bool:
        number, cells = row
        # At most one name is missing, so this quickly rules out nearly every row.
        if self._names.isdisjoint(
            cells[i].strip('\ufeff" ').lower() for i in self._probes if i < len(cells)
        ):
            return False
        if not is_header_again(bare(cells), self._header):
            return False
        if bare(cells) != self._header:
            raise self._file.unreadable(
                "a second header has other names, or another order, so the rows below it belong "
                "to other columns. Deliver the two parts as two files. If this row is data, set "
                "`repeated_header: keep` under `read`.",
                f"{self._unit} {number:,}",
            )
        if self._options.repeated_header == "skip":
            return True
        raise self._file.unreadable(
            "the header comes again, and would be counted as data. Under `read`, set "
            "`repeated_header` to skip or keep. If the first row is data too, set `header: false`.",
            f"{self._unit} {number:,}",
            repeated_header="skip",
        )


def is_header_again(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Whether `bare` cells are the header's names in any order, or all but one of several."""
    names = set(filter(None, header))
    found = names.intersection(cells)
    if len(found) < len(names) - (len(names) > 2):
        return False
    # Under `land,1,2,3`, a row may well hold those figures.
    return cells == header or sum(not is_figure(name) for name in found) > 1


def bare(cells: Sequence[str]) -> list[str]:
    """Returns cells trimmed and in lower case, without the byte-order mark of a joined file."""
    texts = [cell[1:].strip('"') if cell[:1] == "\ufeff" else cell.strip() for cell in cells]
    texts = [text.lower() for text in texts]
    while texts and not texts[-1]:
        texts.pop()
    return texts


class LeaderAndTrailer:
    """A file's leader and trailer, each as a table of one row."""

    def __init__(self, file: SourceFile, options: ReadOptions, unit: str, scratch: Path) -> None:
        self.found: dict[str, Cells] = {}
        self._file, self._options, self._unit, self._scratch = file, options, unit, scratch

    def add(self, kind: str, row: Row | None, neighbour: Row | None, like: Cells) -> None:
        """Stores the leader or trailer. It must not start like `neighbour`, a row of data."""
        names = list(getattr(self._options, kind) or ())
        if not names:
            return
        which = "first" if kind == "leader" else "last"
        lacks = f"its {kind} is missing"
        advice = f"If the file was cut off, get it again. Otherwise correct `{kind}` under `read`."
        if row is None:
            raise self._file.unreadable(f"{lacks}. {advice}")
        number, cells = row
        place = f"{self._unit} {number:,}"
        if len(cells) < len(names) or not is_blank(cells[len(names) :]):
            fields = f"{count(len(cells), 'field')}, and `{kind}` names {len(names):,}"
            raise self._file.unreadable(
                f"{lacks}: the {which} record has {fields}. {advice}", place
            )
        if neighbour and _is_same_kind(cells, neighbour[1]):
            problem = f"{lacks}: the {which} record starts like the rows of data. {advice}"
            raise self._file.unreadable(problem, place)
        spool = Spool(self._file, self._scratch, self._unit)
        spool.add_rows([(number, cells[: len(names)])])
        record = spool.cells(column_names(self._file, names))
        self.found[kind] = replace(record, delimiter=like.delimiter, marked=like.marked)


def _is_same_kind(cells: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two rows start with one record type, such as `D`, or with codes of one pattern."""
    ours, theirs = (re.sub("[0-9]", "9", row[0].strip()) if row else "" for row in (cells, other))
    return ours == theirs and bool(re.search(r"[^\W\d]|9[-/.]9+[-/.]9", ours))


def spooled(
    file: SourceFile, rows: Iterable[Row], header: Sequence[str], unit: str, scratch: Path
) -> Cells:
    """Stores the rows under their header. A column that has no name is dropped if it is empty."""
    spool = Spool(file, scratch, unit)
    spool.add_rows(rows)
    header = [*header, *[""] * (spool.width - len(header))]
    cells = spool.cells(column_names(file, header, renamable=True))
    return replace(cells, droppable=unnamed(header))


def unnamed(header: Sequence[str]) -> frozenset[int]:
    return frozenset(index for index, name in enumerate(header) if not name.strip())


def stated_header(options: ReadOptions, found: Sequence[str]) -> list[str]:
    """The names to use, given the file's first row."""
    if options.names:
        return list(options.names)
    return list(found) if options.header else [f"column_{n + 1}" for n in range(len(found))]

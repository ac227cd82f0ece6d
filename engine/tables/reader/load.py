"""Reads the files of one table into a typed snapshot."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from gatepost.engine.english import listing
from gatepost.engine.errors import GatepostError, Unreadable
from gatepost.engine.tables.options import ColumnType, Format, ReadOptions
from gatepost.engine.tables.reader.archives import new_file, unpack
from gatepost.engine.tables.reader.formats import (
    WITHOUT_LAYOUT,
    SourceFile,
    confirmed_format,
    format_of,
)
from gatepost.engine.tables.reader.parquet import open_parquet, small_plain_table
from gatepost.engine.tables.reader.storage.grid import Grid, stack, stored_grid
from gatepost.engine.tables.reader.storage.registered import (
    Columns,
    declared_types,
    require_columns,
    require_in_all_or_none,
    with_columns,
    with_privacy,
)
from gatepost.engine.tables.reader.storage.snapshot import described, needs_change, write_snapshot
from gatepost.engine.tables.reader.values.column_types import Decision
from gatepost.engine.tables.reader.values.interpretations import Ambiguity, Reading
from gatepost.engine.tables.reader.values.numbers import proves_decimal_comma
from gatepost.engine.tables.session import DEFAULT_TIMEOUT, Session, session
from gatepost.engine.tables.table import LeftOut, Table

if TYPE_CHECKING:
    from gatepost.engine.tables.reader.cells import Cells
    from gatepost.engine.tables.reader.storage.stage import Staged

_PARSE_ERRORS = (duckdb.InvalidInputException, duckdb.NotImplementedException)
Only = Callable[[str], bool] | None


@dataclass(frozen=True)
class ReadResult:
    """What was read from the files of one table."""

    table: Table
    records: Mapping[str, Table] = field(default_factory=dict)
    """`leader` and `trailer`, where the options name them, with one row for each file."""
    shown: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each `read` option, the values that the files showed it to have."""
    marks: Mapping[str, ColumnType] = field(default_factory=dict)
    """The columns that are text until they are registered, and as what."""


def read_table(
    files: Sequence[SourceFile], options: ReadOptions, columns: Columns, into: Path
) -> Table:
    """Returns just the table of `read_delivery`."""
    return read_delivery(files, options, columns, into).table


def read_delivery(
    files: Sequence[SourceFile],
    options: ReadOptions,
    columns: Columns,
    into: Path,
    *,
    only: Only = None,
    timeout: timedelta = DEFAULT_TIMEOUT,
    arrow: bool = False,
) -> ReadResult:
    """Writes the files' rows, typed and in order, as a snapshot at `into`.

    A leader and a trailer are stored beside it. One Parquet file that needs no change is its own
    snapshot. A missing registered column is left for `require_columns` or a control to judge.

    With `only`, columns that it rejects and that are not registered may be left out. `arrow`
    allows an Arrow file, for a table that will only be checked.
    """
    deadline = time.monotonic() + timeout.total_seconds()
    if not (options.header or options.names or options.widths) and columns:
        options = options.model_copy(update={"names": tuple(columns)})
    with tempfile.TemporaryDirectory(dir=into.parent) as folder:
        reader = _Reader(options, columns, only, Path(folder), arrow)
        unpacked = [reader.unpacked(replace(file, deadline=deadline)) for file in files]
        _require_layout(unpacked, options)
        opened = [reader.open(file, form) for file, form in unpacked]
        delivery = reader.finish(opened, into)
        records = {}
        for kind in options.records_named:
            plain = replace(reader, columns={}, only=None)
            own = [
                plain.stage(o.cells.records[kind]) for o in opened if not isinstance(o, SourceFile)
            ]
            records[kind] = plain.finish(own, into.with_name(f"{into.name}-{kind}")).table
    return replace(delivery, records=records)


def apply_columns(table: Table, columns: Columns, into: Path) -> Table:
    """Types what a step made as its `columns` say. With nothing to change, no file is written."""
    require_columns(table, columns)
    with session(files=[table.path, into]) as opened:
        grid = stored_grid(opened, table, "the step's table")
        declared = declared_types(grid.name, grid.names, columns)
        if any(needs_change(grid.fields[i], type_, ReadOptions()) for i, type_ in declared.items()):
            kept = range(len(grid.fields))
            table, _ = write_snapshot(opened, grid, ReadOptions(), declared, kept, into)
    typed = (described(column, declared.get(index)) for index, column in enumerate(table.columns))
    return with_privacy(replace(table, columns=tuple(typed)), columns)


@dataclass(frozen=True)
class _Reader:
    options: ReadOptions
    columns: Columns
    only: Only
    scratch: Path
    arrow: bool

    def open(self, file: SourceFile, form: Format) -> "Staged | SourceFile":
        """Stages a file. Parquet is returned as it is, since it is typed already."""
        if form == "parquet":
            return file
        from gatepost.engine.tables.reader.lines.regular_csv import Irregular

        try:
            return self.stage(_cells(file, form, self.options, self.scratch, regular=True))
        except Irregular:
            return self.stage(_cells(file, form, self.options, self.scratch, regular=False))

    def unpacked(self, file: SourceFile) -> tuple[SourceFile, Format]:
        try:
            if not file.path.stat().st_size:
                raise file.unreadable("it is empty: it has no bytes. Export it again.")
            file.path.open("rb").close()
        except OSError as error:
            raise GatepostError(f"{file.name} cannot be opened: {error.strerror}.") from None
        plain, name = unpack(file, self.options.member, self.scratch)
        return plain, confirmed_format(plain, format_of(name, self.options))

    def stage(self, cells: "Cells") -> "Staged":
        from gatepost.engine.tables.reader.storage.stage import stage

        declared = declared_types(cells.file.name, cells.names, self.columns)
        wanted = self._kept(cells.names, declared, cells.droppable)
        return stage(
            cells, self.options, declared, wanted, new_file(self.scratch), arrow=self.arrow
        )

    def _kept(
        self, names: Sequence[str], declared: Mapping[int, object], spare: frozenset[int]
    ) -> list[int]:
        """Returns the positions of the columns to store, of which at least one is not `spare`."""
        only = self.only or (lambda _: True)
        kept = [index for index, name in enumerate(names) if index in declared or only(name)]
        if set(kept) <= spare:
            kept = sorted({*kept, *[i for i in range(len(names)) if i not in spare][:1]})
        return kept

    def finish(self, opened: Sequence["Staged | SourceFile"], into: Path) -> ReadResult:
        staged = [own for own in opened if not isinstance(own, SourceFile)]
        ready = self._as_it_is(opened[0], into) if len(opened) == 1 else None
        table, decisions = (ready, {}) if ready else self._type(opened, into)
        shown = {d.option for d in decisions.values() if isinstance(d, Reading) and d.option}
        shown |= {
            ("delimiter", s.cells.delimiter) for s in staged if s.cells.delimiter not in ",\t"
        }
        left_out = sum((own.table.left_out for own in staged), LeftOut())
        return ReadResult(
            with_privacy(replace(table, left_out=left_out), self.columns),
            shown={key: frozenset(v for k, v in shown if k == key) for key, _ in shown},
            marks={n: d.mark for n, d in decisions.items() if isinstance(d, Ambiguity) and d.mark},
        )

    def _as_it_is(self, opened: "Staged | SourceFile", into: Path) -> Table | None:
        """Returns the table of a lone file, if it is fully typed without DuckDB."""
        if not isinstance(opened, SourceFile):
            table = opened.table
            is_final = table.columns and not opened.undecided
            return replace(table, path=table.path.replace(into)) if is_final else None
        options, is_registered = self.options, any(s.type for s in self.columns.values())
        is_described = is_registered or options.empty_values or options.describes_text
        is_lasting = self.scratch not in opened.path.parents
        return small_plain_table(opened) if self.arrow and is_lasting and not is_described else None

    def _type(
        self, opened: Sequence["Staged | SourceFile"], into: Path
    ) -> tuple[Table, dict[str, Decision]]:
        files = [own if isinstance(own, SourceFile) else own.cells.file for own in opened]
        paths = [own.path if isinstance(own, SourceFile) else own.table.path for own in opened]
        files[0].check_time()
        left = timedelta(seconds=max(files[0].deadline - time.monotonic(), 0.001))
        with session(files=[*paths, into], timeout=left) as db:
            try:
                grids = [_grid(db, own) for own in opened]
                require_in_all_or_none(grids, self.columns)
                grid = with_columns(stack(db, grids), self.columns)
                is_stored = len(opened) == 1 and isinstance(opened[0], SourceFile)
                is_lasting = is_stored and self.scratch not in paths[0].parents
                return self._snapshot(db, grid, paths[0] if is_lasting else None, into)
            except duckdb.Error as error:
                into.unlink(missing_ok=True)
                files[0].check_time()
                if not (isinstance(error, _PARSE_ERRORS) or type(error) is duckdb.Error):
                    raise
                names = listing((file.name for file in files), "or")
                message = f"{names}: it is damaged, and cannot be read to the end. Get it again."
                raise Unreadable(message, detail=str(error)) from None

    def _snapshot(
        self, db: Session, grid: Grid, stored: Path | None, into: Path
    ) -> tuple[Table, dict[str, Decision]]:
        """Writes the snapshot, unless `stored`, the grid's Parquet file, can serve as it."""
        declared = declared_types(grid.name, grid.names, self.columns)
        kept = self._kept(grid.names, declared, frozenset())
        is_final = not any(
            needs_change(grid.fields[i], declared.get(i), self.options) for i in kept
        )
        if stored and is_final:
            scan = f"FROM {db.parquet(stored)}"
            # Damage inside a page shows only when it is read, and the file may go out as it is.
            every_value = "" if self.only else ", max(hash(COLUMNS(*)))"
            ((rows, *_),) = db.db.sql(f"SELECT count(*){every_value} {scan}").fetchall()
            table = Table(stored, db.columns(scan), rows)
            if table.columns == tuple(field.column for field in grid.fields):
                own = (described(f.column, declared.get(i)) for i, f in enumerate(grid.fields))
                return replace(table, columns=tuple(own)), {}
        table, decisions = write_snapshot(db, grid, self.options, declared, kept, into)
        return table, {grid.names[index]: decision for index, decision in decisions.items()}


def _require_layout(files: Sequence[tuple[SourceFile, Format]], options: ReadOptions) -> None:
    """Refuses an option that would be ignored. A leader or trailer must be in every file."""
    bare = [file for file, form in files if form in WITHOUT_LAYOUT]
    unusable = options.needing_layout if len(bare) == len(files) else options.records_named
    if bare and unusable:
        raise bare[0].unreadable(
            f"`{unusable[0]}` describes the rows of a text file or a sheet, and would do nothing "
            "to this table, in which every row is a record. Remove it from `read`, and change the "
            "table itself. If it is meant for an input, put it in that input's `read`."
        )


def _cells(
    file: SourceFile, form: Format, options: ReadOptions, scratch: Path, *, regular: bool
) -> "Cells":
    """Opens a file as cells of text. Each format's libraries are imported only when needed."""
    if form in ("xlsx", "xls", "ods"):
        from gatepost.engine.tables.reader.workbooks.workbook import open_workbook

        return open_workbook(file, form, options, scratch)
    if form == "xml":
        from gatepost.engine.tables.reader.records.xml_records import open_xml

        return open_xml(file, options, scratch)
    if form in ("json", "jsonl"):
        from gatepost.engine.tables.reader.records.json_records import open_json

        return open_json(file, options, scratch, by_line=form == "jsonl")
    if form == "fixed":
        from gatepost.engine.tables.reader.lines.fixed_width import open_fixed

        return open_fixed(file, options, scratch)
    from gatepost.engine.tables.reader.lines.delimited import open_delimited

    return open_delimited(file, options, "\t" if form == "tsv" else ",", scratch, regular=regular)


def _grid(db: Session, opened: "Staged | SourceFile") -> Grid:
    if isinstance(opened, SourceFile):
        return open_parquet(db, opened)
    cells = opened.cells
    columns = (
        [text for text in column if text.strip()] for column in zip(*opened.head, strict=True)
    )
    if cells.delimiter == ";" or any(map(proves_decimal_comma, columns)):
        unsure = ".,"
    else:
        unsure = "" if cells.delimiter == "," else ","
    return replace(
        stored_grid(db, opened.table, cells.file.name, opened.undecided),
        locate=lambda index: f"{cells.file.name}, {cells.locate(index)}",
        unsure=unsure,
    )

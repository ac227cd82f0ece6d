"""Reads CSV, TSV and other delimited text.

Arrow parses a regular file. Anything else goes through Python's parser, which either reads it or
names the line at fault.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from gatepost.engine.english import count
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.cells import Cells, Row
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.layout.body import (
    Body,
    EmptyRecord,
    LeaderAndTrailer,
    spooled,
    unnamed,
)
from gatepost.engine.tables.reader.layout.header import is_blank
from gatepost.engine.tables.reader.layout.notes import could_be_record
from gatepost.engine.tables.reader.lines.dialect import (
    CSV,
    OTHER_QUOTING,
    CsvDialect,
    find_dialect,
    misquoted,
    swallows_rows,
)
from gatepost.engine.tables.reader.lines.regular_csv import regular_parts
from gatepost.engine.tables.reader.names import column_names
from gatepost.engine.tables.reader.text import as_utf8, bounded_lines, open_text
from gatepost.engine.tables.table import LeftOut


def open_delimited(
    file: SourceFile, options: ReadOptions, usual: str, scratch: Path, *, regular: bool
) -> Cells:
    """Opens a file whose format has the `usual` delimiter. With `regular`, Arrow tries it."""
    dialect = find_dialect(file, options, usual)

    def body() -> Body:
        rows, is_lone = _parse(file, options, dialect), dialect.width == 1
        return Body(file, rows, options, "line", header=dialect.header, one_column=is_lone)

    parsed = body()
    if regular and dialect.is_regular and not (options.footer or options.trailer):
        utf8 = as_utf8(file, options.encoding, scratch)
        cells = Cells(
            file,
            column_names(file, dialect.names, renamable=True),
            lambda: regular_parts(utf8, dialect, options),
            lambda index: f"line {next(islice(body(), index, None))[0]:,}",
            unnamed(dialect.names),
        )
    else:
        cells = spooled(file, _even(file, parsed, dialect, options), dialect.names, "line", scratch)
    cells = replace(cells, delimiter=dialect.delimiter, has_layout=True)
    records = LeaderAndTrailer(file, options, "line", scratch)
    records.add("leader", dialect.leader, (0, dialect.first or []), cells)
    records.add("trailer", parsed.trailer, parsed.last, cells)
    left_out = parsed.left_out + LeftOut(titles=dialect.titles)
    cells = replace(cells, require_no_notes=parsed.require_no_notes)
    return replace(cells, left_out=left_out, records=records.found)


def _parse(file: SourceFile, options: ReadOptions, dialect: CsvDialect) -> Iterator[Row]:
    """The rows below the header, each with the line on which it starts."""
    latest, doubled, line = "", False, dialect.start + 1

    def remembered(lines: Iterable[str]) -> Iterator[str]:
        nonlocal latest, doubled
        for text in lines:
            # Some programs on Windows end each line in \r\r\n.
            doubled = text == "\r\n" and latest[-1:] == "\r"
            latest = text
            yield text.rstrip("\r\n").rstrip(" ") + "\n" if dialect.padded else text

    with open_text(file, options.encoding) as text:
        lines = remembered(islice(bounded_lines(file, text), dialect.start, None))
        reader = dialect.reader(lines, strict=True)
        try:
            for cells in reader:
                following = dialect.start + reader.line_num + 1
                if following > line + 1 and not options.quote:
                    _require_own_lines(file, cells, dialect, line)
                if is_blank(cells) and dialect.marks_a_record(latest):
                    yield line, EmptyRecord(cells)
                # Old DOS programs end a file with Ctrl-Z.
                elif cells != ["\x1a"] and (cells or not doubled):
                    yield line, cells
                line = following
        except CSV.Error as error:
            raise misquoted(file, error, latest, line) from None


def _require_own_lines(file: SourceFile, cells: list[str], dialect: CsvDialect, line: int) -> None:
    if swallows_rows(cells, dialect):
        raise file.unreadable(
            f"a quoted value runs over lines that look like rows of their own. {OTHER_QUOTING} "
            "If it is one value, set `quote: '\"'`.",
            f"line {line:,}",
            quote="none",
        )


def _even(file: SourceFile, body: Body, dialect: CsvDialect, options: ReadOptions) -> Iterator[Row]:
    named, width = len(dialect.names), dialect.width
    rows = iter(body)
    for index, (line, cells) in enumerate(rows):
        if (len(cells) == width and not any(cells[named:])) or is_blank(cells):
            yield line, cells[:named]
        elif len(cells) <= named and options.short_rows == "fill":
            yield line, cells
        else:
            notes = _notes_left(cells, rows, width) if index else 0
            problem, proposed = _uneven(len(cells), dialect, options, notes)
            if not index:
                problem += " If the header was misread, set `skip`, `leader` or `delimiter`."
            raise file.unreadable(problem, f"line {line:,}", None, **proposed)


def _notes_left(first: list[str], rows: Iterator[Row], width: int) -> int:
    """Counts the rows that are left, if they are few and none could be a record. Otherwise 0."""
    left = [first, *(cells for _, cells in islice(rows, 6))]
    has_record = any(len(cells) >= width or could_be_record(cells, width) for cells in left)
    return 0 if has_record or len(left) > 6 else len(left)


def _uneven(
    fields: int, dialect: CsvDialect, options: ReadOptions, notes: int
) -> tuple[str, dict[str, str]]:
    named = len(dialect.names)
    if fields == named:
        return "the row lacks the delimiter that ends the others. Get the file again.", {}
    source = f"the header on line {dialect.header_line:,} has"
    if options.names:
        source = "`names`, or else the registered `columns`, has"
    elif not options.header:
        source = "the first row has"
    problem = f"the row has {count(fields, 'field')}, but {source} {named:,}."
    if fields > named:
        problem += " Put quotes around values that hold the delimiter, or name every column with "
        return problem + "`names` under `read`.", {}
    problem += (
        " If the file was cut off, get it again. Under `read`, set `footer` if this is a note, "
        "`trailer` if it holds control totals, or `short_rows: fill` if its last fields are empty."
    )
    footer = str(notes + (options.footer or 0))
    return problem, {"footer": footer} if notes else {"short_rows": "fill"}

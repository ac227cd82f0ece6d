"""The table in a workbook. Each cell becomes the text that it stands for, marked with its type."""

import errno
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import cast

from gatepost.engine.english import count, listing, suggestion
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.cells import Cells, Row
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.layout.body import Body, LeaderAndTrailer, spooled, stated_header
from gatepost.engine.tables.reader.layout.header import (
    HEAD_ROWS,
    filled,
    find_header,
    is_blank,
    is_figure,
    require_header,
)
from gatepost.engine.tables.reader.names import check_width
from gatepost.engine.tables.reader.workbooks.sheets import Area, Fault, Sheet
from gatepost.engine.tables.table import NOT_TEXT, LeftOut, matching_names

_FAULTS_NAMED = 5
_LINES_OF_NOTES = 20


def open_workbook(file: SourceFile, form: str, options: ReadOptions, scratch: Path) -> Cells:
    try:
        with ExitStack() as stack:
            sheet = _choose_sheet(file, _sheets(file, form, scratch, stack), options.sheet)
            return _table(file, sheet, options, scratch)
    except (GatepostError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    # The libraries have no one error for a broken part, and calamine's panic is no Exception.
    except BaseException as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        raise file.unreadable(
            f"it is not a whole {form} workbook, or it has a password. Get it again, or open it "
            "and save it as xlsx.",
            detail=repr(error),
        ) from None


def _sheets(file: SourceFile, form: str, scratch: Path, stack: ExitStack) -> list[Sheet]:
    if form == "xls":
        from gatepost.engine.tables.reader.workbooks.xls import xls_sheets

        return xls_sheets(file)
    if form == "ods":
        from gatepost.engine.tables.reader.workbooks.ods import ods_sheets

        return ods_sheets(file)
    from gatepost.engine.tables.reader.workbooks.xlsx import xlsx_sheets

    return xlsx_sheets(file, scratch, stack)


def _table(file: SourceFile, sheet: Sheet, options: ReadOptions, scratch: Path) -> Cells:
    rows = _rows(file, sheet, options)
    titles, first = 0, next(rows, None)
    while first and first[0] <= (options.skip or 0):
        titles, first = titles + (not is_blank(first[1])), next(rows, None)
    while first and is_blank(first[1]):
        first = next(rows, None)
    if not first:
        raise file.unreadable("the sheet is empty: there is not even a header.")
    leader = first if options.leader else None
    head = [*([] if leader else [first]), *islice(rows, HEAD_ROWS)]
    texts = [[cell.removeprefix(NOT_TEXT) for cell in cells] for _, cells in head]
    index = next((index for index, cells in enumerate(texts) if not is_blank(cells)), 0)
    top = index
    if options.header and options.skip is None and head:
        index += find_header(texts[top:])
        below = [cells for cells in texts[index + 1 :] if not is_blank(cells)]
        require_header(file, texts[top:index], texts[index], below, "row", head[index][0])
    titles += sum(not is_blank(cells) for cells in texts[:index])
    found = head[index][1] if head and options.header else []
    names = _names(file, options, found, texts[index:])
    start = index + options.header
    top_row = head[index][0] + options.header if head else 0
    data = _unmerged(file, chain(head[start:], rows), sheet.merged(), top_row, options)
    body = Body(file, data, options, "row", header=found, one_column=len(filled(names)) == 1)
    cells = spooled(file, _within(file, body, names, options), names, "row", scratch)
    cells = replace(cells, marked=True, has_layout=True, require_no_notes=body.require_no_notes)
    records = LeaderAndTrailer(file, options, "row", scratch)
    records.add("leader", leader, head[start] if len(head) > start else None, cells)
    records.add("trailer", body.trailer, body.last, cells)
    return replace(cells, left_out=body.left_out + LeftOut(titles=titles), records=records.found)


def _names(
    file: SourceFile, options: ReadOptions, header: list[str], rows: Sequence[Sequence[str]]
) -> list[str]:
    if options.header and not options.names:
        return header
    used = [index for cells in rows for index, cell in enumerate(cells) if cell.strip()] or [0]
    margin, width = min(used), max(used) - min(used) + 1
    names = stated_header(options, [""] * width)
    if options.header and len(names) != width:
        raise file.unreadable(
            f"the sheet has {count(width, 'column')}, but `names` has {len(names):,}. Correct it."
        )
    return [""] * margin + names


def _within(
    file: SourceFile, rows: Iterable[Row], names: Sequence[str], options: ReadOptions
) -> Iterator[Row]:
    for number, cells in rows:
        if options.names and not is_blank(cells[len(names) :]):
            problem = "the row has more cells than `names`, or else the registered `columns`."
            raise file.unreadable(problem, f"row {number:,}")
        yield number, cells


def _cell_name(row: int, column: int) -> str:
    """Returns a name such as B7, for row 7 and the column at index 1."""
    from openpyxl.utils import get_column_letter

    return f"{get_column_letter(column + 1)}{row}"


def _rows(file: SourceFile, sheet: Sheet, options: ReadOptions) -> Iterator[Row]:
    """The sheet's rows up to the last that holds anything. Cells with no value are refused last."""
    faults: list[str] = []
    total = done = 0
    for number, row in enumerate(sheet.rows(), 1):
        cells = list(row)
        while cells and not cells[-1]:
            cells.pop()
        if not cells:
            continue
        check_width(file, len(cells))
        if Fault in map(type, cells):
            for index, cell in enumerate(cells):
                if isinstance(cell, Fault):
                    cells[index] = cell.error or ""
                    if cell.error not in options.empty_values and number > (options.skip or 0):
                        total += 1
                        named = f"{_cell_name(number, index)} {_described(cell)}"
                        faults += [named][: _FAULTS_NAMED - len(faults)]
        yield from ((blank, [""]) for blank in range(done + 1, number))
        yield number, cast(list[str], cells)
        done = number
    if total:
        more = [f"{total - len(faults):,} more"] if total > len(faults) else []
        raise file.unreadable(
            f"no value can be read from {count(total, 'cell')}: {listing([*faults, *more])}. "
            "Open the workbook, mend them and save it, or list an error that means empty in "
            "`empty_values` under `read`."
        )


def _described(fault: Fault) -> str:
    if fault.error is None:
        return "has a formula that was never calculated"
    is_known = re.fullmatch("#[A-Z/0_]{2,12}[!?]?|Err:[0-9]{3}", fault.error)
    return f"shows {fault.error if is_known else 'an error'}"


def _unmerged(
    file: SourceFile, rows: Iterable[Row], merged: Sequence[Area], first: int, options: ReadOptions
) -> Iterator[Row]:
    """Gives the value of a cell that is merged over several rows to each of them."""
    starts: dict[int, list[tuple[int, int]]] = {}
    for top, left, bottom, _ in merged if options.merged_cells != "first" else ():
        if bottom > top and top + 1 >= first:
            starts.setdefault(top + 1, []).append((left, bottom + 1))
    spans: dict[int, tuple[int, str]] = {}
    for number, cells in rows:
        if spans and not is_blank(cells):
            spans = {column: span for column, span in spans.items() if span[0] >= number}
            for column, (last, value) in spans.items():
                if value[0] == NOT_TEXT and is_figure(value) and not options.merged_cells:
                    raise file.unreadable(
                        f"a number is merged over the rows down to {_cell_name(last, column)}. "
                        "Under `read`, set `merged_cells: fill` if it holds for each row, or "
                        "`merged_cells: first` if it is to be counted once.",
                        f"row {number:,}",
                    )
                cells += [""] * (column + 1 - len(cells))
                cells[column] = value
        for column, last in starts.get(number, ()):
            if column < len(cells) and cells[column]:
                spans[column] = last, cells[column]
        yield number, cells


def _choose_sheet(file: SourceFile, sheets: Sequence[Sheet], wanted: str | None) -> Sheet:
    by_name = {sheet.name: sheet for sheet in sheets}
    if wanted:
        found = matching_names(wanted, by_name)
        if len(found) != 1:
            raise file.unreadable(f'there is no sheet "{wanted}". {suggestion(wanted, by_name)}')
        return by_name[found[0]]
    used = [sheet for sheet in sheets if any(map(any, sheet.rows()))]
    used = [sheet for sheet in used if not sheet.hidden] or used
    used = [sheet for sheet in used if len(used) == 1 or not _is_prose(sheet)] or used
    if not used:
        raise file.unreadable("it is empty: no sheet holds anything.")
    if len(used) > 1:
        names = listing((f'"{sheet.name}"' for sheet in used), "or")
        raise file.unreadable(f"several sheets hold data. Set `sheet` under `read` to {names}.")
    return used[0]


def _is_prose(sheet: Sheet) -> bool:
    """Whether a sheet is a cover or notes: a few lines of words, one to a row."""
    used = filter(None, (list(filter(None, row)) for row in sheet.rows()))
    rows = list(islice(used, _LINES_OF_NOTES + 1))
    lines = [row[0] for row in rows if len(row) == 1 and isinstance(row[0], str)]
    return (
        len(lines) == len(rows) <= _LINES_OF_NOTES
        and not any(line.startswith(NOT_TEXT) for line in lines)
        and any(len(line.split()) > 2 for line in lines)
    )

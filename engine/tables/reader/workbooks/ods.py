"""OpenDocument spreadsheets.

calamine reads the values. It is blind to errors, percentages, leading zeros and merged cells, so
those are looked up in the cells' attributes.
"""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, product
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import iterparse

from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.archives import check_unpacked_size
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.workbooks.sheets import (
    Area,
    Fault,
    Sheet,
    calamine_sheets,
    cell_text,
)

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_ERROR = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


@dataclass
class _Notes:
    """What calamine would miss in one sheet."""

    cells: dict[int, dict[int, str | Fault]] = field(default_factory=dict)
    merged: list[Area] = field(default_factory=list)
    width: int = 0


def ods_sheets(file: SourceFile) -> list[Sheet]:
    with file.open() as stream:
        notes = _notes(file, zipfile.ZipFile(stream))
        stream.seek(0)
        sheets = calamine_sheets(stream, merges=False)
    return [
        replace(s, rows=partial(_rows, s, notes[s.name]), merged=notes[s.name].merged.copy)
        for s in sheets
    ]


def _rows(sheet: Sheet, notes: _Notes) -> Iterator[list[str | Fault]]:
    values = sheet.rows()
    first = (next(values, []) for _ in range(max(notes.cells, default=-1) + 1))
    for index, own in enumerate(chain(first, values)):
        row = [*own, *[""] * (notes.width - len(own))]
        for column, cell in notes.cells.get(index, {}).items():
            row[column] = cell
        yield row


def _notes(file: SourceFile, archive: zipfile.ZipFile) -> dict[str, _Notes]:
    check_unpacked_size(file, sum(part.file_size for part in archive.infolist()))
    sheets, notes, top = {}, _Notes(), 0
    for _, element in iterparse(archive.open("content.xml")):
        if element.tag == f"{_TABLE}table":
            sheets[element.get(f"{_TABLE}name", "")], notes, top = notes, _Notes(), 0
        elif element.tag == f"{_TABLE}table-row":
            rows = range(top, top + _times(element, "rows-repeated"))
            _note_row(file, element, rows, notes)
            top = rows.stop
            element.clear()
    return sheets


def _note_row(file: SourceFile, row: Element, rows: range, notes: _Notes) -> None:
    left = 0
    for cell in row:
        columns = range(left, left + _times(cell, "columns-repeated"))
        left = columns.stop
        if not (cell.get(f"{_OFFICE}value-type") or cell.get(f"{_TABLE}formula") or len(cell)):
            continue
        notes.width = max(notes.width, left)
        if notes.width * rows.stop > limits.SHEET_CELLS:
            raise file.unreadable(
                f"a sheet spans more than {limits.SHEET_CELLS:,} cells, which is the limit for "
                "ods. Save it as CSV or xlsx."
            )
        if (height := _times(cell, "rows-spanned")) > 1:
            notes.merged.append((rows[0], columns[0], rows[0] + height - 1, columns[0]))
        if (special := _special(cell)) is not None:
            for index, column in product(rows, columns):
                notes.cells.setdefault(index, {})[column] = special


def _times(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _special(cell: Element) -> str | Fault | None:
    kind, value = cell.get(f"{_OFFICE}value-type"), cell.get(f"{_OFFICE}value", "")
    shown = "".join(text for line in cell.findall(f"{_TEXT}p") for text in line.itertext())
    if cell.get(f"{_TABLE}formula"):
        if cell.get(_ERROR) == "error" or re.fullmatch("#[A-Z/0]+[!?]?|Err:[0-9]+", shown):
            return Fault(shown)
        if kind is None and not len(cell):
            return Fault(None)
    if kind == "percentage":
        return cell_text(float(value), "0%")
    is_padded = re.fullmatch("0[-0-9 ]*[0-9]", shown)
    if kind == "float" and is_padded and re.sub("[- ]", "", shown).lstrip("0") == value.lstrip("0"):
        return shown
    return None

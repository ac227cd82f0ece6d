"""Workbooks of Excel 97 to 2003, read with xlrd."""

import io
import struct
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Any

import xlrd
from xlrd import compdoc

from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.workbooks.sheets import Area, Fault, Sheet, cell_text

_FORMULA, _END, _UNCALCULATED, _SHEET, _CALCULATOR, _BEGIN = 0x06, 0x0A, 0x5E, 0x85, 0x1C1, 0x809
"""The kinds of record that tell whether a formula has a result. xlrd keeps none of that."""
_Places = set[tuple[int, int]]


def xls_sheets(file: SourceFile) -> list[Sheet]:
    content = file.path.read_bytes()
    book = xlrd.open_workbook(
        file_contents=content, logfile=io.StringIO(), formatting_info=True, ragged_rows=True
    )
    faults = _uncalculated(content) if book.biff_version >= 50 else [set()] * book.nsheets
    return [
        Sheet(s.name, bool(s.visibility), partial(_rows, s, places), partial(_merged, s))
        for s, places in zip(book.sheets(), faults, strict=True)
    ]


def _uncalculated(content: bytes) -> list[_Places]:
    """Returns, for each sheet, the formulas whose 0 or empty text only stands in for a result.

    That is so if the sheet asks to be calculated, or if the workbook names no program that
    calculated it and no formula has any other result.
    """
    if content.startswith(compdoc.SIGNATURE):
        container = compdoc.CompDoc(content, logfile=io.StringIO())
        content = container.get_named_stream("Workbook") or container.get_named_stream("Book")
    head = list(_records(content, 0))
    calculated = any(kind == _CALCULATOR and any(data[4:8]) for kind, data in head)
    sheets = []
    for start in (data[:4] for kind, data in head if kind == _SHEET and data[5] == 0):
        is_stale, places = False, set()
        for kind, data in _records(content, int.from_bytes(start, "little")):
            is_stale |= kind == _UNCALCULATED
            if kind == _FORMULA:
                row, column, result = struct.unpack_from("<HH2x8s", data)
                if not any(result) or (result[0], result[6:]) == (3, b"\xff\xff"):
                    places.add((row, column))
                else:
                    calculated = True
        sheets.append((is_stale, places))
    return [places if is_stale or not calculated else set() for is_stale, places in sheets]


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Yields the records of the part that begins here, with those of any chart in it."""
    depth = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        if not (depth := depth + (kind == _BEGIN) - (kind == _END)):
            return
        yield kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _merged(sheet: Any) -> list[Area]:
    return [(top, left, below - 1, right - 1) for top, below, left, right in sheet.merged_cells]


def _rows(sheet: Any, uncalculated: _Places) -> Iterator[list[str | Fault]]:
    for row, cells in enumerate(sheet.get_rows()):
        yield [
            Fault(None) if (row, column) in uncalculated else _cell(sheet.book, cell)
            for column, cell in enumerate(cells)
        ]


def _cell(book: Any, cell: Any) -> str | Fault:
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return Fault(xlrd.error_text_from_code.get(cell.value, "an error"))
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return cell_text(bool(cell.value))
    style = book.format_map.get(book.xf_list[cell.xf_index].format_key)
    number_format = (style and style.format_str) or "General"
    if cell.ctype != xlrd.XL_CELL_DATE:
        return cell_text(cell.value, number_format)
    if number_format.lower().startswith(("[h", "[m", "[s")):
        return cell_text(timedelta(seconds=round(cell.value * 86_400, 3)))
    moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
    return cell_text(moment.time() if 0 <= cell.value < 1 else moment)

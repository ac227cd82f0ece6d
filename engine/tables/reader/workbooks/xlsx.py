"""xlsx workbooks.

calamine reads a workbook in which there is nothing for it to lose. openpyxl, which is several times
slower, reads one with errors, formulas that lack results, or formats that change a number.
"""

import html
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import Any

from python_calamine import CalamineError

from gatepost.engine.tables.reader import limits
from gatepost.engine.tables.reader.archives import check_unpacked_size, new_file
from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.reader.workbooks.sheets import (
    LAST_ROW,
    Area,
    Fault,
    Sheet,
    calamine_sheets,
    cell_text,
    changes_a_number,
)
from gatepost.engine.tables.table import NOT_TEXT

_FORMULA = re.compile(rb"f(?<=[<:]f)[ >/]")
_NO_RESULT = re.compile(rb"f(?:>| [^<>]*/>)\s*<(?:/|(?:\w+:)?v\s*(?:/>|></))")
_NEEDS_CARE = (
    re.compile(rb"""t=["']e["']"""),
    re.compile(rb"_x[0-9A-Fa-f]{4}_"),
    re.compile(rb"v>-?[0-9]{16,}<"),
    re.compile(rb"""r=(?:'|"[A-Z]{3}|"[A-Z]*[0-9]{7})"""),
)
"""An error, an escaped character, more digits than a float holds, or a cell very far out."""
_STRICT = b"http://purl.oclc.org/ooxml/"
_MENDS = (
    (_STRICT + rb"(\w+)/(main|relationships)", rb"http://schemas.openxmlformats.org/\1/2006/\2"),
    (rb' s=""', b""),
    # openpyxl drops this from shared text, where it stands for a real underscore.
    (rb"x005F_", f"x005F{NOT_TEXT}_".encode()),
    # It would take a text formula that has no result for one whose result is empty.
    (rb' t="\w+"([^<>]*>\s*<(?:\w+:)?f\b(?:[^<>]*/>|[^<]*</(?:\w+:)?f>)\s*</)', rb"\1"),
)


@dataclass
class _Findings:
    has_formulas: bool = False
    is_stale: bool = False
    """The results of its formulas are only placeholders."""
    needs_care: bool = False
    needs_mending: bool = False
    merged: dict[str, list[str]] = field(default_factory=dict)


def xlsx_sheets(file: SourceFile, scratch: Path, stack: ExitStack) -> list[Sheet]:
    found = _inspect(file)
    if not (found.needs_care or (found.has_formulas and found.is_stale)):
        with suppress(CalamineError), file.open() as stream:
            return calamine_sheets(stream, merges=any(found.merged.values()))
    if found.needs_mending:
        file = _mended(file, scratch)
    from openpyxl import load_workbook
    from openpyxl.utils import range_boundaries

    def book(*, values: bool) -> Any:
        stream = stack.enter_context(file.open())
        loaded = load_workbook(stream, read_only=True, data_only=values, keep_links=False)
        for sheet in stack.enter_context(closing(loaded)).worksheets:
            # Some programs state a size that is too small.
            sheet.reset_dimensions()
        return loaded

    def merged(sheet: Any) -> list[Area]:
        bounds: Any = map(range_boundaries, found.merged.get(sheet._worksheet_path, ()))
        return [(top - 1, left - 1, bottom - 1, right - 1) for left, top, right, bottom in bounds]

    def rows(sheet: Any) -> Iterator[list[str | Fault]]:
        # openpyxl shows a cell's formula or its value but never both.
        formulas = written[sheet.title].rows if written else repeat(repeat(None))
        for cells, own in islice(zip(sheet.rows, formulas, strict=False), LAST_ROW):
            yield list(map(partial(_cell, is_stale=found.is_stale), cells, own))

    written = book(values=False) if found.has_formulas else None
    return [
        Sheet(s.title, s.sheet_state != "visible", partial(rows, s), partial(merged, s))
        for s in book(values=True).worksheets
    ]


def _cell(cell: Any, formula: Any, *, is_stale: bool) -> str | Fault:
    value = cell.value
    if cell.data_type == "e":
        return Fault(str(value))
    # Programs that cannot calculate store nothing, or store 0 and ask Excel to do it on opening.
    is_formula = formula is not None and formula.data_type == "f"
    if is_formula and not value and (is_stale or (value is None and cell.data_type == "n")):
        return Fault(None) if cell.data_type != "b" else cell_text(value)
    if isinstance(value, str):
        return _unescaped(value) if "x0" in value or "_x" in value else value
    return cell_text(value, "General" if value is None else cell.number_format)


def _unescaped(text: str) -> str:
    text = text.replace(f"x005F{NOT_TEXT}_", "x005F_")
    return re.sub("_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), text)


def _pieces(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """A part of the workbook, cut between rows or shared texts."""
    with archive.open(name) as part:
        rest = b""
        while more := part.read(limits.MB):
            rest += more
            end = max(rest.rfind(b"row>"), rest.rfind(b"si>"), rest.rfind(b"mergeCell ") - 4, 0)
            end = end or len(rest) * (len(rest) > 2 * limits.ROW_SIZE)
            yield rest[:end]
            rest = rest[end:]
        yield rest


def _inspect(file: SourceFile) -> _Findings:
    found = _Findings()
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        check_unpacked_size(file, sum(part.file_size for part in archive.infolist()))
        for name in archive.namelist():
            if name.endswith(".xml") and not re.search("theme|docProps|drawings|charts", name):
                width = height = 0
                for piece in _pieces(archive, name):
                    _inspect_piece(piece, name, found)
                    width = max(width, _width(piece))
                    height = max([height, *map(int, re.findall(rb'row r="([0-9]{1,9})"', piece))])
                # calamine holds every cell up to the last, whether it is there or not.
                found.needs_care |= width * height > limits.SHEET_CELLS
    return found


def _width(piece: bytes) -> int:
    letters = max(re.findall(rb'r="([A-Z]{2})', piece), default=b"@Z")
    return 26 * (letters[0] - ord("@")) + letters[1] - ord("@")


def _inspect_piece(piece: bytes, name: str, found: _Findings) -> None:
    if "styles" in name:
        formats = re.findall('formatCode="([^"]*)"', piece.decode(errors="replace"))
        found.needs_care |= any(changes_a_number(html.unescape(code)) for code in formats)
        found.needs_care |= bool(re.search(rb'numFmtId="(9|10)"', piece.split(b"cellXfs", 1)[-1]))
        return
    if _FORMULA.search(piece):
        found.has_formulas = True
        if _NO_RESULT.search(piece):
            found.needs_care = found.needs_mending = True
    found.is_stale |= bool(re.search(rb'fullCalcOnLoad="(1|true)"', piece))
    found.needs_care = found.needs_care or any(pattern.search(piece) for pattern in _NEEDS_CARE)
    found.needs_mending |= any(sign in piece for sign in (_STRICT, b' s=""', b"x005F_"))
    areas = re.findall(rb'mergeCell ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"', piece)
    found.merged.setdefault(name, []).extend(area.decode() for area in areas)


def _mended(file: SourceFile, scratch: Path) -> SourceFile:
    """A copy of the workbook without what openpyxl is known to misread."""
    path = new_file(scratch)
    with (
        file.open() as stream,
        zipfile.ZipFile(stream) as archive,
        zipfile.ZipFile(path, "w") as copy,
    ):
        for name in dict.fromkeys(archive.namelist()):
            with copy.open(name, "w", force_zip64=True) as part:
                for piece in _pieces(archive, name):
                    for old, new in _MENDS if name.endswith((".xml", ".rels")) else ():
                        piece = re.sub(old, new, piece)
                    part.write(piece)
    return replace(file, path=path)

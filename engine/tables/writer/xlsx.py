"""Writes snapshots as an xlsx workbook. What a cell cannot hold exactly is written as text."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.utils import get_column_letter
from openpyxl.writer.excel import ExcelWriter

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.session import Session, quoted, session
from gatepost.engine.tables.spelling import spelled_sql, written_as_text
from gatepost.engine.tables.table import NOT_TEXT, Column, Kind, Table, copy_name

SHEET_ROWS = 1_048_575
CELL_LENGTH = 32_767
_DIGITS = 15
_BATCH = 2_000
_WIDTHS = (12, 50)
# Excel counts 29 February 1900, so it shows earlier days wrongly. It keeps milliseconds.
_MOMENT = re.compile(r"(?!1900-0[12])(19|[2-9][0-9])[0-9]{2}-..-..( ..:..:..(\.[0-9]{1,3})?)?")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_NO_TIME = datetime(1980, 1, 1)  # noqa: DTZ001 - a ZIP file's times have no zone


class _UndatedArchive(ZipFile):
    """Leaves out the time of writing, so that the same rows always give the same bytes."""

    def open(self, name: str | ZipInfo, *arguments: Any, **options: Any) -> IO[bytes]:
        if isinstance(name, ZipInfo):
            name.date_time = _NO_TIME.timetuple()[:6]
        return super().open(name, *arguments, **options)


def write_workbook(
    sheets: Mapping[str, Table], into: Path, name: str, zone: str | None = None
) -> None:
    """Writes a sheet for each table. With a `zone` an instant is a time there, and else text."""
    book = Workbook(write_only=True)
    for title, table in sheets.items():
        place = f"{name}, sheet {title}" if len(sheets) > 1 else name
        if table.rows > SHEET_ROWS:
            raise GatepostError(
                f"{place}: a sheet holds {SHEET_ROWS:,} rows, and the table has {table.rows:,}. "
                "Write CSV or Parquet instead."
            )
        with session({"data": table}, zone=zone or "UTC", with_copies=True) as opened:
            lengths = _lengths(opened, table, place)
            _fill(book.create_sheet(title), opened, table, lengths, as_shown=zone is not None)
    book.properties.created = book.properties.modified = _NO_TIME
    with _UndatedArchive(into, "w", ZIP_DEFLATED) as archive:
        ExcelWriter(book, archive).save()


def _fill(sheet: Any, opened: Session, table: Table, lengths: list[int], as_shown: bool) -> None:
    sheet.freeze_panes = "A2"
    for number, (column, length) in enumerate(zip(table.columns, lengths, strict=True), 1):
        width = max(length, len(column.name), _WIDTHS[0]) + 2
        sheet.column_dimensions[get_column_letter(number)].width = min(width, _WIDTHS[1])
    sheet.append([_text(sheet, column.name) for column in table.columns])
    as_text = written_as_text(opened, "data", table)
    columns = [replace(c, kind=Kind.TEXT) if c.name in as_text else c for c in table.columns]
    instants = _instants(opened, columns) if as_shown else set()
    cells = (spelled_sql(c) if c.name in instants else _cell_sql(c) for c in columns)
    writers = [(_wall_time if c.name in instants else _cell, c) for c in columns]
    opened.db.execute(f"SELECT {', '.join(cells)} FROM data")
    while rows := opened.db.fetchmany(_BATCH):
        for row in rows:
            pairs = zip(writers, row, strict=True)
            sheet.append([text and write(sheet, column, text) for (write, column), text in pairs])


def _instants(opened: Session, columns: list[Column]) -> set[str]:
    zoned = {name for name, type_ in opened.types("FROM data").items() if "ZONE" in str(type_)}
    return {c.name for c in columns if c.kind is Kind.TIMESTAMP and c.name in zoned}


def _wall_time(sheet: Any, column: Column, text: str) -> Cell:
    """Returns a cell with the local time. Excel has no zones, so its format shows the offset."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return _text(sheet, text)
    if moment.microsecond % 1000 or not _MOMENT.fullmatch(f"{moment:%Y-%m-%d %H:%M:%S}"):
        return _text(sheet, text)
    cell = WriteOnlyCell(sheet, moment.replace(tzinfo=None))
    cell.number_format = f'yyyy-mm-dd hh:mm:ss" {moment:%z}"'
    return cell


def _cell_sql(column: Column) -> str:
    if column.stated == "mixed":
        return quoted(copy_name(column.name))
    return spelled_sql(column) if column.kind is Kind.TEXT else f"{quoted(column.name)}::VARCHAR"


def _stated_kind(text: str) -> Kind:
    """What a cell is that its file stated not to be text."""
    if text in ("true", "false"):
        return Kind.BOOLEAN
    if _MOMENT.fullmatch(text):
        return Kind.TIMESTAMP if " " in text else Kind.DATE
    return Kind.NUMBER if _NUMBER.fullmatch(text) else Kind.TEXT


def _lengths(opened: Session, table: Table, name: str) -> list[int]:
    longest = ", ".join(f"coalesce(max(length({quoted(c)}::VARCHAR)), 0)" for c in table.names)
    (lengths,) = opened.db.sql(f"SELECT {longest} FROM data").fetchall()
    for column, length in zip(table.names, lengths, strict=True):
        if length > CELL_LENGTH:
            raise GatepostError(
                f'{name}: a cell holds {CELL_LENGTH:,} characters, and a value in "{column}" has '
                f"{length:,}. Write CSV or Parquet instead."
            )
    return list(lengths)


def _cell(sheet: Any, column: Column, text: str) -> Cell | date | bool:
    if column.stated == "mixed" or (column.stated == "value" and column.kind is Kind.TEXT):
        is_value = column.stated == "value" or text.startswith(NOT_TEXT)
        text = text.removeprefix(NOT_TEXT)
        column = Column(column.name, _stated_kind(text) if is_value else Kind.TEXT)
    if column.kind is Kind.BOOLEAN:
        return text == "true"
    if column.kind in (Kind.DATE, Kind.TIMESTAMP) and _MOMENT.fullmatch(text):
        return (
            date.fromisoformat(text) if column.kind is Kind.DATE else datetime.fromisoformat(text)
        )
    if not (column.numeric and Decimal(text).is_finite()):
        return _text(sheet, text)
    if not column.floating and len(text.replace(".", "").strip("-0")) > _DIGITS:
        return _text(sheet, text)
    # Handed a number, openpyxl would round it to 16 digits.
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "n"
    if not column.floating:
        cell.number_format = re.sub("[0-9]", "0", "0" + "".join(text.partition(".")[1:])[:31])
    return cell


def _text(sheet: Any, text: str) -> Cell:
    cell = WriteOnlyCell(sheet)
    # Set directly, or openpyxl takes `=1+1` for a formula and cuts escaped text short.
    cell._value = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)  # type: ignore[attr-defined]
    cell.data_type = "s"
    return cell

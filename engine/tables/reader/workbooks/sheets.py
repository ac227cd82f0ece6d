"""What the formats of workbooks share: a sheet, and the text that a cell stands for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, partial
from typing import Any

from gatepost.engine.tables.table import NOT_TEXT

LAST_ROW = 1_048_576
_NOT_SHOWN = re.compile(r'"[^"]*"|\\.|\[[^]]*]|[_*].')
_ZERO_PADDED = re.compile(r"0[-0 ]*0")

Area = tuple[int, int, int, int]
"""The first row and column and the last, counted from 0."""


@dataclass(frozen=True)
class Fault:
    """A cell from which no value can be read."""

    error: str | None
    """What it shows, such as `#DIV/0!`. None for a formula that was never calculated."""


@dataclass(frozen=True)
class Sheet:
    name: str
    hidden: bool
    rows: Callable[[], Iterator[Sequence[str | Fault]]]
    """From the sheet's first row and column."""
    merged: Callable[[], Sequence[Area]]


def cell_text(value: Any, number_format: str = "General") -> str:
    """The text of a value. Where the cell is not text, it starts with `NOT_TEXT`."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return NOT_TEXT + str(value).lower()
    if isinstance(value, int | float):
        text = _number(value)
        return NOT_TEXT + text if number_format == "General" else _formatted(text, number_format)
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" if value < timedelta() else ""
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{'0' * (seconds < 10)}{seconds:g}"
    return NOT_TEXT * isinstance(value, date) + str(value)


def _number(value: float) -> str:
    """Returns a number's text, to the 15 digits that Excel shows and compares."""
    if isinstance(value, int) or (value.is_integer() and abs(value) < 2**53):
        return str(int(value))
    text = f"{value:.15g}"
    return f"{Decimal(text):f}" if "e" in text and 1e-20 < abs(value) < 1e20 else text


def changes_a_number(number_format: str) -> bool:
    """Whether a format says more about a value than how to round it."""
    return _is_percentage(number_format) or bool(_zero_padding(number_format))


def _is_percentage(number_format: str) -> bool:
    return "%" in _NOT_SHOWN.sub("", number_format)


def _zero_padding(number_format: str) -> str:
    mask = re.sub(r'[\\"]|\[[^]]*]|;@$', "", number_format)
    return mask if _ZERO_PADDED.fullmatch(mask) else ""


def _formatted(text: str, number_format: str) -> str:
    if _is_percentage(number_format):
        return f"{NOT_TEXT}{Decimal(text).scaleb(2):f}%"
    mask = _zero_padding(number_format)
    if mask and text.isdigit() and len(text) <= mask.count("0"):
        digits = iter(text.zfill(mask.count("0")))
        return re.sub("0", lambda _: next(digits), mask)
    return NOT_TEXT + text


def calamine_sheets(stream: Any, *, merges: bool) -> list[Sheet]:
    """A workbook's sheets as calamine reads them: quickly, but blind to errors and formats."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(stream)
    load = cache(partial(book.get_sheet_by_name, load_merged_cells=merges))

    def sheet(name: str, hidden: bool) -> Sheet:
        def rows() -> Iterator[list[str]]:
            if start := load(name).start:
                left = [""] * start[1]
                yield from ([*left, *map(cell_text, row)] for row in load(name).iter_rows())

        def merged() -> list[Area]:
            areas = load(name).merged_cell_ranges if merges else None
            return [(*first, *last) for first, last in areas or ()]

        return Sheet(name, hidden, rows, merged)

    return [
        sheet(own.name, own.visible != SheetVisibleEnum.Visible)
        for own in book.sheets_metadata
        if own.typ == SheetTypeEnum.WorkSheet
    ]

"""Where the table sits in a sheet or a text file: titles above it, and totals below it.

Skipping a row that is really data is the worst mistake here, so a row counts as a title only
when the rows after it make that plain.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from engine.tables.reading.formats import SourceFile
from engine.tables.reading.grid import Row

HEAD_ROWS = 60
"""How many rows are looked at to find the header."""
TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_MOST_BARE_TITLES = 3
_FIGURE = re.compile(r"[^\w]*[0-9][0-9\W]*")
_PERIOD = re.compile(r"(19|20)[0-9]{2}([-/][0-9]{1,2}){0,2}")


def filled(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The index of the header among a file's first rows, or None if they are all blank."""
    used = [index for index, cells in enumerate(rows) if not is_blank(cells)]
    if not used:
        return None
    header = used[0]
    for position, index in enumerate(used[1:], 1):
        above = [rows[other] for other in used[:position]]
        below = [rows[other] for other in used[position + 1 :]]
        apart = used[position - 1] < index - 1
        if _heads_table(rows[index], above, below, apart):
            header = index
    return header


def _heads_table(
    row: Sequence[str], above: list[Sequence[str]], below: list[Sequence[str]], apart: bool
) -> bool:
    names = filled(row)
    notes = [filled(cells) for cells in above if not _is_labelled(cells)]
    if _is_labelled(row) or _FIGURE.fullmatch(names[0]):
        return False
    if any(len(note) >= len(names) for note in notes):
        return False
    figures = [name for name in names if _FIGURE.fullmatch(name)]
    if not all(map(_PERIOD.fullmatch, figures)):
        return False
    has_figures_below = bool(below) and any(map(_FIGURE.fullmatch, filled(below[0])))
    stands_out = has_figures_below and not figures
    if not notes:
        is_narrow = len(names) == 1 and any(len(filled(cells)) > 1 for cells in below)
        comments = all(filled(cells)[0].startswith("#") for cells in above)
        return not is_narrow and (apart or stands_out or comments or len(names) > 2)
    if all(len(note) == 1 for note in notes):
        # A lone cell further right is a header whose other columns have no name.
        start = [cell.strip() for cell in row].index(names[0])
        leads = all(filled(cells[: start + 1]) for cells in above)
        return apart or stands_out or (leads and bool(below) and len(notes) <= _MOST_BARE_TITLES)
    if any(len(note) > 1 and _FIGURE.fullmatch(note[0]) for note in notes):
        return False
    if apart:
        return all(len(note) <= 2 for note in notes) and (stands_out or not figures)
    # Group names above the column names, or details of the export.
    groups = len(notes[-1]) <= (len(names) + 1) // 2 and all(len(n) <= 2 for n in notes[:-1])
    has_index = not is_blank(above[-1][1:2]) and len(notes[-1]) == len(names) - 1
    return stands_out and groups and not has_index


def _is_labelled(cells: Sequence[str]) -> bool:
    """`# Exported: today`, or `Source:` beside its value."""
    texts = filled(cells)
    is_comment = texts[0].startswith("# ") and (len(texts) == 1 or ": " in texts[0])
    return is_comment or (len(texts) == 2 and texts[0].endswith(":") and texts[1][-1] != ":")


def without_footer(
    file: SourceFile, rows: Iterable[Row], footer: int | None, unit: str
) -> Iterator[Row]:
    """The rows less the last `footer`. Where that is not stated, totals at the end are refused."""
    held: deque[Row] = deque()
    last, count, totals = None, 0, 0
    for last in rows:
        count += 1
        totals += bool(TOTAL.fullmatch(next(filter(str.strip, last[1]), "").strip()))
        held.append(last)
        if len(held) > (footer or 0):
            yield held.popleft()
    if footer is None and last and count > 1 and totals == 1 and is_totals(last[1]):
        raise file.unreadable(
            "the last row looks like totals, which would be counted as data. Under `read`, set "
            "`footer: 1` to leave it out, or `footer: 0` to keep it.",
            f"{unit} {last[0]:,}",
        )


def is_totals(cells: Sequence[str]) -> bool:
    label, *rest = filled(cells) or [""]
    return bool(TOTAL.fullmatch(label) and rest and all(map(_FIGURE.fullmatch, rest)))

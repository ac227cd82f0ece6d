"""Which row of a sheet or a text file is the header.

Skipping a row that is really data is the worst mistake here, so a row counts as a title only
when the rows after it make that plain.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from gatepost.engine.tables.reader.formats import SourceFile
from gatepost.engine.tables.table import NA_LIKE

HEAD_ROWS = 60
"""How many rows are looked at to find the header."""
_MOST_BARE_TITLES = 3
_FIGURE = re.compile(r"[^\w]*[0-9][0-9\W]*")
_NUMBER = re.compile(r"\W{0,4}[0-9][0-9.,' \u00a0\u202f]{0,40}\W{0,3}")
_AMOUNT = re.compile(r"[-+$€£]?[0-9][0-9.,]*")
_DAY = re.compile(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{2,4}")
_EMAIL = re.compile(r"[^@\s]{1,64}@[-\w.]{1,200}\.[A-Za-z]{2,}")
_PERIOD = re.compile(r"(19|20)[0-9]{2}([-/][0-9]{1,2}){0,2}")


def is_figure(cell: str) -> bool:
    """A number, perhaps with a sign or a unit that is not a word. A date is none."""
    return bool(_NUMBER.fullmatch(cell)) and not _DAY.search(cell)


def filled(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The index of the header among a file's first rows."""
    used = [index for index, cells in enumerate(rows) if not is_blank(cells)]
    header = used[0] if used else 0
    widest = 0
    for position, index in enumerate(used[1:], 1):
        before = rows[used[position - 1]]
        widest = max(widest, 0 if is_labelled(before) else len(filled(before)))
        if len(filled(rows[index])) <= widest:
            continue
        above = [rows[other] for other in used[:position]]
        if _is_table(above):
            break
        below = [rows[other] for other in used[position + 1 :]]
        apart = used[position - 1] < index - 1
        if _heads_table(rows[index], above, below, apart):
            header = index
    return header


def _is_table(rows: list[Sequence[str]]) -> bool:
    """Whether these hold a header already, so that whatever follows them is data."""
    first = rows[0]
    if len(first) > 2 and not first[0].strip() and len(filled(first)) == len(first) - 1:
        # A header whose index column has no name. Group names would leave more gaps.
        return True
    full = [cells for cells in rows if len(filled(cells)) == len(cells) > 2]
    return len(full) > 1


def _heads_table(
    row: Sequence[str], above: list[Sequence[str]], below: list[Sequence[str]], apart: bool
) -> bool:
    names = filled(row)
    notes = [filled(cells) for cells in above if not is_labelled(cells)]
    if is_labelled(row) or _FIGURE.fullmatch(names[0]):
        return False
    figures = [name for name in names if _FIGURE.fullmatch(name)]
    if not all(map(_PERIOD.fullmatch, figures)):
        return False
    stands_out = _stands_out(row, below)
    if not notes:
        is_narrow = len(names) == 1 and any(len(filled(cells)) > 1 for cells in below)
        comments = all(filled(cells)[0].startswith("#") for cells in above)
        return not is_narrow and (apart or stands_out or comments or len(names) > 2)
    if all(len(note) == 1 for note in notes):
        # A lone cell further right is a header whose other columns have no name.
        start = [cell.strip() for cell in row].index(names[0])
        leads = all(filled(cells[: start + 1]) for cells in above)
        if not apart and _lacks_values(row, above[-1], leads):
            return False
        # `place` above `Paris, France` is a header above data whose commas lack their quotes.
        words = len(notes[0][0].split())
        is_lone_name = len(above) == len(above[0]) == 1 and words <= (1 if len(names) > 2 else 2)
        is_bare_title = (
            leads and (bool(figures) or not is_lone_name) and len(notes) <= _MOST_BARE_TITLES
        )
        return apart or stands_out or (is_bare_title and bool(below))
    if any(len(note) > 1 and _FIGURE.fullmatch(note[0]) for note in notes):
        return False
    if apart:
        return all(len(note) <= 2 for note in notes) and (stands_out or not figures)
    # Group names above the column names, or details of the export.
    groups = len(notes[-1]) <= (len(names) + 1) // 2 and all(len(n) <= 2 for n in notes[:-1])
    has_index = not is_blank(above[-1][1:2]) and len(notes[-1]) == len(names) - 1
    return stands_out and groups and not has_index and _cannot_be_names(above, row, below[0])


def _lacks_values(row: Sequence[str], note: Sequence[str], leads: bool) -> bool:
    """Whether a row has no figures only because they are missing, so that the note is its header.

    pandas leaves a frame's index columns unnamed, as in `,,amount`.
    """
    if any(cell.strip() in NA_LIKE for cell in row):
        return True
    place = next(index for index, cell in enumerate(note) if cell.strip())
    is_last = is_blank(row[place + 1 :])
    return not leads and (is_last or is_blank(row[place : place + 1]))


def _stands_out(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row has only words, and the next has figures."""
    has_figures = [any(map(_FIGURE.fullmatch, filled(cells))) for cells in (row, *below[:1])]
    return has_figures == [False, True]


def _cannot_be_names(above: list[Sequence[str]], row: Sequence[str], first: Sequence[str]) -> bool:
    """Whether the last row above is a note, and not a header that leaves some columns unnamed."""
    used = [index for index, cell in enumerate(above[-1]) if cell.strip()]
    if any(is_blank(row[index : index + 1]) for index in used):
        return False
    if len(above) > 1 or any(_FIGURE.fullmatch(above[-1][index]) for index in used):
        return True
    return any(
        _FIGURE.fullmatch(first[index]) and row[index].strip() not in NA_LIKE
        for index in used
        if index < len(first)
    )


def is_labelled(cells: Sequence[str]) -> bool:
    """Whether a row is a detail such as `# Exported: today`, or `Source:` and its value."""
    texts = filled(cells)
    is_comment = texts[0].startswith("# ") and (len(texts) == 1 or ": " in texts[0])
    return is_comment or (len(texts) == 2 and texts[0].endswith(":") and texts[1][-1] != ":")


def require_header(
    file: SourceFile,
    above: Sequence[Sequence[str]],
    header: Sequence[str],
    below: Sequence[Sequence[str]],
    unit: str,
    number: int,
) -> None:
    """Refuses a header that is in doubt. A row of data taken for it would go unchecked."""
    place = f"{unit} {number:,}"
    names = [name.strip() for name in header]
    numbers = [int(name) for name in names if re.fullmatch("[0-9]{1,9}", name)]
    steps = {after - before for before, after in pairwise(numbers)}
    # Months, weeks or sizes across the top.
    is_series = len(numbers) > 2 and len(steps) == 1 and min(steps) > 0

    def is_value(index: int, name: str) -> bool:
        under = filled([row[index] for row in below if index < len(row)])[:1]
        if _EMAIL.fullmatch(name):
            return True
        if _DAY.match(name):
            return any(map(_DAY.match, under))
        is_label = _PERIOD.fullmatch(name) or (is_series and name.isdigit())
        return bool(_AMOUNT.fullmatch(name) and not is_label and all(map(_FIGURE.fullmatch, under)))

    if any(is_value(index, name) for index, name in enumerate(names)):
        raise file.unreadable(
            "the first row looks like data, so the header seems to be missing. Under `read`, set "
            "`header: false`, or `leader` if the row has fields of its own. If it is the header, "
            f"set `skip: {number - 1}`.",
            place,
            header="false",
        )

    if above and not _are_titles(above, header, below):
        raise file.unreadable(
            "this row could be the header, but so could one above it. Set `skip` under `read` to "
            "the number of rows above the header.",
            place,
        )
    if _continues_header(names, below):
        raise file.unreadable(
            "the row below the header looks like units or a second header. To leave it out, set "
            f"`skip: {number}` and name the columns with `names` under `read`. To keep it as data, "
            f"set `skip: {number - 1}`.",
            place,
        )


def _are_titles(
    above: Sequence[Sequence[str]], header: Sequence[str], below: Sequence[Sequence[str]]
) -> bool:
    """Whether the rows above a header are titles and details, and not a table of their own."""
    if len(above) == 1 and re.fullmatch(r"\w+", " ".join(filled(above[0]))):
        # Above nothing but words, one word may as well be a header that names only one column.
        return any(_FIGURE.fullmatch(cell) for row in (header, *below) for cell in filled(row))
    notes = [cells for cells in above if not is_blank(cells)]
    pairs = [cells for cells in notes if len(filled(cells)) > 1 and not is_labelled(cells)]
    return not pairs or pairs[0] is not notes[0] or _stands_out(header, below)


def _continues_header(names: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the first row has words above every column of figures, and little else."""
    if len(below) < 2:
        return False
    first, *others = ([*map(str.strip, row), *[""] * (len(names) - len(row))] for row in below)
    over_figures, elsewhere, named = [], [], False
    for index, name in enumerate(names):
        values = [row[index] for row in others if row[index] not in ("", *NA_LIKE)]
        if values and all(map(_FIGURE.fullmatch, values)):
            if _FIGURE.fullmatch(first[index]):
                return _has_periods_under_groups(names, first, others)
            if first[index] not in ("", "-", *NA_LIKE):
                over_figures.append(first[index])
                named = named or bool(name)
            else:
                elsewhere.append("")
        elif values:
            elsewhere.append(first[index].strip("-"))
    if not named:
        return False
    in_brackets = all(re.fullmatch(r"[(\[].*[)\]]", word) for word in over_figures)
    are_units = len(set(over_figures)) > 1 or (len(over_figures) > 1 and not any(elsewhere))
    is_clear = len(others) > 1 or bool(elsewhere)
    return in_brackets or (are_units and is_clear) or (bool(elsewhere) and not any(elsewhere))


def _has_periods_under_groups(
    names: Sequence[str], first: Sequence[str], others: Sequence[Sequence[str]]
) -> bool:
    """Whether these are two rows of a header, such as `Region,Sales,` above `,2025,2026`."""
    has_gaps = not first[0] and all(row[0] for row in others) and not all(names)
    return has_gaps and bool(names[0]) and all(map(_PERIOD.fullmatch, filled(first)))

"""Tells notes below a table from records that lack most of their values."""

import re
from collections.abc import Sequence

from gatepost.engine.tables.reader.layout.header import filled, is_labelled
from gatepost.engine.tables.table import NA_LIKE, NOT_TEXT

_MARK = re.compile(r"[*†©]|# |[^:]{1,30}:( |$)")
_WORDS_MORE = 4
"""How many more words than any value above it make a text a sentence."""


def is_lone(cells: Sequence[str]) -> bool:
    """Whether a row holds one text, or a label and its value."""
    texts = filled(cells)
    return len(texts) == 1 or (len(texts) == 2 and is_labelled(texts))


def closing_notes(rows: Sequence[Sequence[str]], gaps: Sequence[bool]) -> int:
    """Counts the notes that end these rows. `gaps` says which rows follow a blank one.

    A spreadsheet pads a note to the table's width, so only its words and its place show it.
    """
    start = len(rows)
    while start and is_lone(rows[start - 1]):
        start -= 1
    records = rows[:start]
    if not records or any(map(is_lone, records)):
        return 0
    for place in range(start, len(rows)):
        column = next(index for index, cell in enumerate(rows[place]) if cell.strip())
        if any(filled(record[:column]) for record in records):
            continue
        above = filled([record[column] for record in records if column < len(record)])
        is_apart = gaps[place] and not any(gaps[1:start])
        if _is_note(rows[place][column].strip(), above, is_apart):
            return len(rows) - place
    return 0


def _is_note(text: str, above: Sequence[str], is_apart: bool) -> bool:
    if text in NA_LIKE or text[0] == NOT_TEXT or not re.search(r"[^\W\d]", text):
        return False
    if _MARK.match(text) and not any(map(_MARK.match, above)):
        return True
    if len(above) < 2:
        return is_apart
    more_words = len(text.split()) - max(len(value.split()) for value in above)
    if all(map(_has_digit, above)):
        return more_words > 1 or not _has_digit(text)
    return is_apart or more_words >= _WORDS_MORE


def could_be_record(cells: Sequence[str], width: int) -> bool:
    """Whether a row with too few fields may be a record, and not just a note."""
    first = "".join(filled(cells)[:1])
    if _MARK.match(first) or (is_lone(cells) and len(first.split()) > _WORDS_MORE):
        return False
    return 2 * len(cells) >= width or (_has_digit(first) and " " not in first)


def _has_digit(text: str) -> bool:
    return bool(re.search("[0-9]", text))

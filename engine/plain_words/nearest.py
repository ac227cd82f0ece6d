"""The check whose form is closest to words that could not be drafted."""

import re

from gatepost.engine.plain_words.draft import Written
from gatepost.engine.plain_words.names import is_dated, parts
from gatepost.engine.plain_words.profile import ValueProfile
from gatepost.engine.plain_words.text import pieces
from gatepost.engine.tables.table import Column

# The first that matches wins, so the more particular come first.
_SIGNS_OF = {
    "anomaly": r"unusual|anomal|abnormal|spike|outlier",
    "match": r"reconcil|tie out|agree with",
    "freshness": r"fresh|stale|up.to.date",
    "row_count": r"row count|number of (rows|records)|\d rows",
    "query": r"\bper\b|for each",
    "custom": r"\b(if|when|whenever|unless)\b",
    "unique": r"uniq|\bdup|repeat|twice|\bonce\b|reuse",
    "pattern": r"format|pattern|looks? like|digits|characters|letters|(start|end)s? with",
    "allowed_values": r"one of|either|exists? in|\bonly\b",
    "not_null": r"required|mandatory|missing|empty|blank|null|filled",
}
_WITHOUT_COLUMN = ("match", "row_count", "query", "custom")


def nearest_check(words: str, data: ValueProfile) -> Written | None:
    """The start of the likeliest check: its type, and its column if the words point to one."""
    column = _likeliest_column(words, data)
    type_ = next((name for name, signs in _SIGNS_OF.items() if re.search(signs, words, re.I)), None)
    if type_ is None and column:
        is_measured = column.numeric or is_dated(column) or data.contents[column.name].numerals
        type_ = "value_range" if is_measured else "allowed_values"
    if type_ is None:
        return None
    return {type_: {"column": column.name} if column and type_ not in _WITHOUT_COLUMN else {}}


def _likeliest_column(words: str, data: ValueProfile) -> Column | None:
    """The first that is named in full, or else the one whose name is most nearly said."""
    names, shares = data.names, dict[Column, float]()
    for piece in pieces(words, names.headers):
        if piece.shape in ("word", "name", "quoted") and names.is_header(piece.text):
            return next(iter(names.fits([piece.text])))
        if piece.shape == "word" and not names.row_nouns.intersection(parts(piece.text)):
            for column in names.mentions(piece.text):
                shares[column] = shares.get(column, 0) + 1 / len(parts(column.name))
    return max(shares, key=shares.__getitem__, default=None)

"""One batch of one column: what its cells are like, and how they are stored."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.arrays import (
    Array,
    any_matches,
    byte_set,
    emptied,
    from_numpy,
    is_valid,
    text_array,
    text_bytes,
    to_mask,
)
from gatepost.engine.tables.reader.values import plain
from gatepost.engine.tables.reader.values.column_types import Text, propose
from gatepost.engine.tables.reader.values.interpretations import SPACES, DecimalMarks
from gatepost.engine.tables.reader.values.numbers import NETWORK_ADDRESS
from gatepost.engine.tables.reader.values.plain import OTHER, Likeness
from gatepost.engine.tables.table import NA_LIKE, NOT_TEXT, Column, Stated

_SAMPLE_ROWS = 2_000
_EMPTY_WORD = rf"^(?:[\s\pZ]*|{'|'.join(NA_LIKE)})$"
_STARTS_EMPTY_WORD = byte_set([*range(33), *range(128, 256), *(ord(word[0]) for word in NA_LIKE)])


@dataclass(frozen=True)
class CellsSeen:
    """What a column's cells were like, so far."""

    likeness: Likeness
    stated: frozenset[Stated] = frozenset()
    has_empty_text: bool = False
    has_content: bool = False
    only_null_is_empty: bool = False

    def __or__(self, other: "CellsSeen") -> "CellsSeen":
        return CellsSeen(
            self.likeness | other.likeness,
            self.stated | other.stated,
            self.has_empty_text or other.has_empty_text,
            self.has_content or other.has_content,
            self.only_null_is_empty and other.only_null_is_empty,
        )


@dataclass(frozen=True)
class ColumnStorage:
    column: Column
    type: Any
    undecided: bool = False

    @property
    def layout(self) -> tuple[Any, ...]:
        """What must not change once batches have been written."""
        column = self.column
        return self.type, self.undecided, column.has_copy, column.stated == "mixed"


@dataclass(frozen=True)
class ColumnBatch:
    """One batch of a column, in each form that might be stored."""

    seen: CellsSeen
    marked: Array
    text: Array
    value: Array

    def stored(self, storage: ColumnStorage) -> list[Array]:
        delivered = self.marked if storage.column.stated == "mixed" else self.text
        if storage.undecided:
            return [delivered]
        if storage.type == pa.string():
            value = _without_empty_text(self.text) if self.seen.has_empty_text else self.text
        elif self.seen.likeness.form == "blank":
            value = pa.nulls(len(self.text), storage.type)
        elif pa.types.is_integer(self.value.type) and pa.types.is_decimal(storage.type):
            value = self.value.cast(pa.string()).cast(storage.type)
        else:
            value = self.value.cast(storage.type)
        return [value, delivered] if storage.column.has_copy else [value]


def column_batch(
    cells: Array, before: CellsSeen, is_marked: bool, options: ReadOptions
) -> ColumnBatch:
    may_have_marks = is_marked and text_bytes(cells)[1].max(initial=0) >= NOT_TEXT.encode()[0]
    text = pc.utf8_ltrim(cells, NOT_TEXT) if may_have_marks else cells
    if options.empty_values:
        listed = to_mask(pc.is_in(pc.utf8_trim(text, SPACES), text_array(options.empty_texts)))
        cells, text = emptied(cells, listed), emptied(text, listed)
    stated: set[Stated] = set()
    filled = text
    if is_marked:
        valid = is_valid(text)
        has_mark = (np.diff(text_bytes(cells)[0]) != np.diff(text_bytes(text)[0]))[valid]
        stated |= {"value"} if has_mark.any() else set()
        stated |= set() if has_mark.all() else {"text"}
        filled = _without_empty_text(text)
    likeness, value = (OTHER, filled) if before.likeness is OTHER else plain.examine(filled)
    has_empty_text = filled.null_count > text.null_count
    if has_empty_text and likeness is not OTHER:
        likeness = replace(likeness, rules=())
    has_content = before.has_content or any_matches(text, r"\S")
    only_null = before.only_null_is_empty and likeness is OTHER and not _has_empty_word(filled)
    seen = CellsSeen(likeness, frozenset(stated), has_empty_text, has_content, only_null)
    return ColumnBatch(seen, cells, text, value)


def _has_empty_word(texts: Array) -> bool:
    """Whether any text is blank, or like `NA`. Most are ruled out by their first byte."""
    bounds, data = text_bytes(texts)
    suspects = _STARTS_EMPTY_WORD.take(data.take(bounds[:-1], mode="clip")) if len(data) else None
    if suspects is None or not suspects.any():
        return False
    return any_matches(texts.filter(from_numpy(suspects)), _EMPTY_WORD)


def _without_empty_text(texts: Array) -> Array:
    return emptied(texts, is_valid(texts) & (np.diff(text_bytes(texts)[0]) == 0))


def surely_text(texts: Array, options: ReadOptions) -> Text | None:
    """The decision that a column is text, if a few of its values are enough to make it."""
    sample = texts.drop_null()[:_SAMPLE_ROWS]

    def some(pattern: str) -> Iterator[str]:
        yield from sample.filter(pc.match_substring_regex(sample, pattern))[:8].to_pylist()

    patterns = (r"^\s*[-+]?[0-9][-0-9.,/]*\s*$", "^0[0-9]+$", "[A-Za-z]{5}", r"[^-+0-9.,/\s]")
    found = (text for pattern in patterns for text in some(pattern))
    # One such value is also a number with thousands marks, so only the whole column can tell.
    specimens = [text for text in found if not re.fullmatch(NETWORK_ADDRESS, text.strip(SPACES))]
    decision = propose(
        dict.fromkeys(specimens, 1), None, options, DecimalMarks(options.decimal, "")
    )
    return decision if isinstance(decision, Text) and decision.certain else None

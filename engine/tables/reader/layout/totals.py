"""Finds rows of totals, which would be counted twice.

A row is a total if its figures are sums of those above it, and chance does not explain that. Being
shaped unlike the other rows, or labelled as a total, counts for it. Dates and codes count
against it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.arrays import (
    Array,
    Mask,
    from_numpy,
    in_parallel,
    is_valid,
    text_array,
    to_mask,
    to_numpy,
)
from gatepost.engine.tables.reader.cells import Batch, Cells, Part
from gatepost.engine.tables.reader.layout.header import is_figure
from gatepost.engine.tables.table import NOT_TEXT, LeftOut

_WORDS = (
    "(?:grand |sub-? ?|sous-)?tota(?:l|ls|le|al|les)|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|"
    "sum+a|som+[ae]|razem|celkem|toplam|итого|всего|[合小総][計计]|总计|합계"
)
_LABEL = rf"(?i)(?:^|[\s(*])(?:{_WORDS})(?:$|[\s:(*])"
_ENOUGH = 4
"""The score at which a row is a total. A point is about a tenfold rise in the odds."""
_ROUNDING = 0.002
_UNIT = 10_000
_MOST_SUSPECTS = 6

Shape = Literal["empty", "figure", "code", "word"]
Amounts = NDArray[np.int64]


@dataclass(frozen=True)
class Ends:
    """The first and last rows of a table, which is where its totals show."""

    head: list[list[str]]
    tail: list[list[str]]
    sizes: list[int]
    """How many rows each of its batches has."""

    @property
    def rows(self) -> int:
        return sum(self.sizes)


@dataclass(frozen=True)
class _Suspect:
    """A row that may be a total."""

    place: int
    """Its index among the rows that were looked at."""
    figures: tuple[int, ...]
    odd: tuple[tuple[int, bool], ...]
    """The columns in which it is unlike the others, and whether those have digits there."""
    label: int | None
    score: int


def without_totals(cells: Cells, ends: Ends, options: ReadOptions) -> Cells | None:
    """Returns the cells less their totals, or None if they stay as they are.

    Totals are refused, unless the user chose to skip or keep them.
    """
    if options.totals == "keep" or (options.footer == 0 and not options.totals) or ends.rows < 2:
        return None
    found, is_plain = _find(cells, ends, _decimal_mark(cells, ends, options))
    if not len(found):
        return None
    if options.totals == "skip" and is_plain:
        return _without(cells, found, ends.sizes)
    if options.footer == 0:
        return None
    first = int(found[0])
    below = ends.rows - first
    last_rows = ends.tail[-below:][1:] if below <= len(ends.tail) else [["0"]]
    if first and not any(is_figure(cell) for row in last_rows for cell in row):
        keep = "footer: 0" if options.totals else "totals: keep"
        footer = str(below + (options.footer or 0))
        problem = f"set `footer: {footer}` to leave it out, or `{keep}` to keep it."
        proposed = {"footer": footer}
    else:
        problem = "set `totals: skip` to leave such rows out, or `totals: keep` to keep them."
        problem += " `footer` leaves out notes below the data."
        proposed = {"totals": "skip"}
    problem = f"the row looks like totals, which would be counted as data. Under `read`, {problem}"
    raise cells.file.unreadable(problem, cells.locate(first), None, **proposed)


def _decimal_mark(cells: Cells, ends: Ends, options: ReadOptions) -> str:
    figures = "\n".join(cell for row in ends.tail for cell in row if is_figure(cell))
    comma, point = (re.search(rf"(?m)[{mark}][0-9]{{1,2}}\D*$", figures) for mark in ",.")
    if cells.marked and not comma:
        return "."
    return options.decimal or ("," if comma or (cells.delimiter == ";" and not point) else ".")


def _find(cells: Cells, ends: Ends, mark: str) -> tuple[NDArray[np.intp], bool]:
    """The totals, and whether a label or their shape shows them to be, besides their figures."""
    above = ends.rows - len(ends.tail)
    for suspect in _suspects(ends.tail):
        amounts, alike = _gather(_as_batch(ends.tail), suspect, mark)
        if above:
            # Reading it all again takes time, so the last rows must first make it possible.
            possible = [i for i, a in amounts.items() if _is_possible(a, alike, suspect.place)]
            if not possible:
                continue
            amounts, alike = _gather_all(cells, suspect, possible, mark)
        if len(found := _sums(amounts, alike, suspect, above + suspect.place)):
            return found, bool(suspect.odd) or suspect.label is not None
    if len(found := _labelled_sums(cells, ends, mark)):
        return found, True
    if (place := _labelled_last(ends.tail)) is not None:
        return np.array([above + place]), True
    for suspect in _suspects(ends.head[::-1]):
        if suspect.place == len(ends.head) - 1 and suspect.score > 0:
            amounts, alike = _gather(_as_batch(ends.head[::-1]), suspect, mark)
            possible = [i for i, a in amounts.items() if _is_possible(a, alike, suspect.place)]
            if possible:
                amounts, alike = _gather_all(cells, suspect, possible, mark)
                upward = {index: values[::-1] for index, values in amounts.items()}
                if len(_sums(upward, alike[::-1], suspect, ends.rows - 1)):
                    return np.array([0]), True
    return np.empty(0, np.intp), False


def _labelled_sums(cells: Cells, ends: Ends, mark: str) -> NDArray[np.intp]:
    """Labelled rows that together come close to the sum of the rest, or to twice that.

    This finds totals for each currency, and ones that were rounded.
    """
    last = next((row for row in reversed(ends.tail) if any(map(is_figure, row))), [])
    label = next((index for index, cell in enumerate(last) if re.search(_LABEL, cell)), None)
    if label is None:
        return np.empty(0, np.intp)
    figures = tuple(index for index, cell in enumerate(last) if is_figure(cell))
    amounts, labelled = _gather_all(cells, _Suspect(0, figures, (), label, 0), figures, mark)
    for values in amounts.values():
        records = np.flatnonzero((values != 0) & ~labelled)
        at_end = labelled & (np.arange(len(values)) > (records[-1] if len(records) else -1))
        # A vendor may be called Total, so the rows at the end are tried alone first.
        for chosen in at_end, labelled:
            own, rest = int(values[chosen].sum()), int(values[~chosen].sum())
            is_close = any(
                abs(own - n * rest) <= abs(own) * _ROUNDING for n in (1, 2)[: chosen.sum()]
            )
            is_precise = len(str(abs(own)).rstrip("0")) > 1
            if is_close and is_precise and np.count_nonzero(values[~chosen]) > 1:
                return np.flatnonzero(chosen)
    return np.empty(0, np.intp)


def _shape(cell: str) -> Shape:
    if not cell.strip():
        return "empty"
    if is_figure(cell):
        return "figure"
    return "code" if re.search("[0-9]", cell) and not re.search(_LABEL, cell) else "word"


def _suspects(rows: Sequence[Sequence[str]]) -> Iterator[_Suspect]:
    """The last row of each shape that a total might have."""
    shapes = {place: tuple(map(_shape, row)) for place, row in enumerate(rows)}
    shapes = {place: shape for place, shape in shapes.items() if "figure" in shape}
    times = Counter(shapes.values())
    usual = [Counter(column) for column in zip(*shapes.values(), strict=True)]
    seen: set[object] = set()
    for place, shape in reversed(shapes.items()):
        words = [index for index, own in enumerate(shape) if own == "word"]
        label = next((index for index in words if re.search(_LABEL, rows[place][index])), None)
        if (shape, label) in seen:
            continue
        others, odd = len(shapes) - times[shape], []
        score = _ENOUGH * (label is not None) - 2 * (shape.count("code") + len(words[1:]))
        for index, own in enumerate(shape):
            has_digits = 2 * (usual[index]["figure"] + usual[index]["code"]) > others
            has_words = own == "empty" and 2 * usual[index]["word"] > others
            if own in ("empty", "word") and (has_digits or has_words):
                odd.append((index, has_digits))
                score += 3 if index == 0 or own == "word" or usual[index]["code"] else 2
        is_last = not seen
        seen.add((shape, label))
        if score >= 0 and (odd or label is not None or is_last) and len(seen) <= _MOST_SUSPECTS:
            figures = tuple(index for index, own in enumerate(shape) if own == "figure")
            yield _Suspect(place, figures, tuple(odd), label, score)


def _labelled_last(rows: Sequence[Sequence[str]]) -> int | None:
    """A last row of figures that alone is called Total, though it may not add up."""
    filled = [[cell.strip() for cell in row if cell.strip()] or [""] for row in rows]
    called = [i for i, row in enumerate(filled) if re.fullmatch(f"(?i)(?:{_WORDS}):?", row[0])]
    if len(called) != 1 or not called[0]:
        return None
    own, later = filled[called[0]][1:], filled[called[0] + 1 :]
    is_last = not any(is_figure(cell) for row in later for cell in row)
    return called[0] if own and all(map(is_figure, own)) and is_last else None


def _as_batch(rows: Sequence[Sequence[str]]) -> Batch:
    columns = [text_array(column, empty_is_null=True) for column in zip(*rows, strict=True)]
    return Batch(columns, len(rows))


def _gather(batch: Batch, suspect: _Suspect, mark: str) -> tuple[dict[int, Amounts], Mask]:
    """Returns the amounts in the suspect's columns of figures, and which rows are like it."""

    def has(index: int, pattern: str) -> Mask:
        return to_mask(pc.match_substring_regex(batch.columns[index], pattern))

    alike = np.full(batch.rows, bool(suspect.odd))
    for index, digits in suspect.odd:
        alike &= ~has(index, "[0-9]") | has(index, _LABEL) if digits else ~has(index, r"\S")
    if suspect.label is not None and not suspect.odd:
        alike = has(suspect.label, _LABEL)
    return {index: _amounts(batch.columns[index], mark) for index in suspect.figures}, alike


def _gather_all(
    cells: Cells, suspect: _Suspect, columns: Sequence[int], mark: str
) -> tuple[dict[int, Amounts], Mask]:
    def gather(part: Part) -> tuple[dict[int, Amounts], Mask]:
        return _gather(part(), replace(suspect, figures=tuple(columns)), mark)

    amounts, alike = zip(*in_parallel(partial(gather, p) for p in cells.parts()), strict=True)
    return {i: np.concatenate([own[i] for own in amounts]) for i in columns}, np.concatenate(alike)


def _amounts(texts: Array, mark: str) -> Amounts:
    """Returns figures in ten-thousandths, so that sums are exact. Any other cell is 0."""
    numbers, negative = None, np.zeros(len(texts), bool)
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            numbers = texts.cast(pa.float64())
    if numbers is None:
        negative = to_mask(pc.match_substring_regex(texts, "[-−(]"))
        # A number cell has a point, whatever the text around it has.
        texts = pc.replace_substring_regex(texts, f"^({NOT_TEXT}[^.]*)[.]", rf"\1{mark}")
        digits = pc.replace_substring_regex(texts, rf"[^0-9\pL{mark}]", "")
        digits = pc.replace_substring(digits, ",", ".")
        numbers = pc.extract_regex(digits, r"^(?P<n>[0-9]*\.?[0-9]+)$").flatten()[0]
        numbers = numbers.cast(pa.float64())
    values = to_numpy(numbers, np.float64)
    values = np.where(is_valid(numbers) & (np.abs(values) < 2**62 / _UNIT), values, 0)
    return np.asarray(np.rint(np.where(negative, -values, values) * _UNIT), np.int64)


def _is_possible(amounts: Amounts, alike: Mask, place: int) -> bool:
    """Whether a figure can be a total, going by the rows just above it."""
    earlier = np.flatnonzero(alike[:place])
    above = amounts[:place][~alike[:place]]
    if len(earlier) and amounts[place] == amounts[earlier[-1] + 1 : place].sum():
        return True
    return bool((above < 0).any() or amounts[place] >= above.sum())


def _sums(
    amounts: dict[int, Amounts], alike: Mask, suspect: _Suspect, place: int
) -> NDArray[np.intp]:
    """The rows like the suspect that are totals, if the evidence is enough."""
    alike = alike.copy()
    alike[place] = True
    places = np.flatnonzero(alike & np.any([values != 0 for values in amounts.values()], axis=0))
    is_sum = np.zeros(len(places), bool)
    score = suspect.score - sum(3 if index == 0 else 1 for index in suspect.figures)
    most_addends = 0
    for index, values in amounts.items():
        data = np.where(alike, 0, values)
        grand, counted = np.cumsum(data)[places], np.cumsum(data != 0)[places]
        own = values[places]
        is_grand, is_group = own == grand, own == np.diff(grand, prepend=0)
        addends = np.where(is_grand, counted, np.diff(counted, prepend=0))
        adds_up = (is_grand | is_group) & (own != 0)
        # 1, 2, 3 and 10, 20, 30 count up. They do not add up.
        steps = np.diff(values[:3])
        if len(places) == 1 and place == 2 and steps[0] == steps[1] and suspect.label is None:
            continue
        if not adds_up.any() or 2 * adds_up.sum() < len(places):
            continue
        # Records often repeat a rate or a code of the row above.
        if addends[adds_up].max() < 2 and suspect.label is None:
            continue
        is_sum |= adds_up
        most_addends = max(most_addends, int(addends[adds_up].max()))
        digits = (len(str(abs(value)).rstrip("0")) for value in own[adds_up][-3:].tolist())
        score += sum(digits) + (3 if index == 0 else 1)
    if most_addends < (1 if suspect.odd and suspect.label is not None else 2):
        return places[:0]
    score += {1: -2, 2: -1, 3: 1}.get(most_addends, 2)
    score -= 2 * any(values[places[-1] + 1 :].any() for values in amounts.values())
    return places[is_sum] if score >= _ENOUGH else places[:0]


def _without(cells: Cells, dropped: NDArray[np.intp], sizes: Sequence[int]) -> Cells:
    kept = np.ones(sum(sizes), bool)
    kept[dropped] = False
    masks = np.split(kept, np.cumsum(sizes)[:-1])

    def filtered(part: Part, mask: Mask) -> Batch:
        batch = part()
        columns = [column.filter(from_numpy(mask)) for column in batch.columns]
        return replace(batch, columns=columns, rows=int(mask.sum()))

    return replace(
        cells,
        parts=lambda: (partial(filtered, *pair) for pair in zip(cells.parts(), masks, strict=True)),
        locate=lambda index: cells.locate(int(np.flatnonzero(kept)[index])),
        left_out=cells.left_out + LeftOut(totals=len(dropped)),
    )

"""Types columns that are written as programs write them, a batch at a time.

This is a short cut: `column_types` would decide the same, several times more slowly.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gatepost.engine.tables.reader.arrays import (
    Array,
    all_match,
    any_matches,
    emptied,
    is_valid,
    text_array,
    text_bytes,
    to_mask,
    to_numpy,
    with_nulls,
)
from gatepost.engine.tables.reader.values.dates import ISO_TIME, ISO_ZONE
from gatepost.engine.tables.reader.values.numbers import MOST_DIGITS, decimal_digits
from gatepost.engine.tables.table import NA_LIKE, Spelling

Form = Literal["blank", "integer", "decimal", "date", "timestamp", "instant", "boolean", "other"]
_RULES: tuple[Spelling, ...] = ("plain", "shortest", "point", "iso")
_MINUS, _POINT, _ZERO, _NINE = b"-.09"
_FLOAT_DIGITS = 15
_ARROW_TYPES = {
    "blank": pa.null(),
    "integer": pa.int64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "instant": pa.timestamp("us", "UTC"),
    "boolean": pa.bool_(),
}


@dataclass(frozen=True)
class Likeness:
    """What all the values of a column have in common, so far."""

    form: Form = "blank"
    rules: tuple[Spelling, ...] = _RULES
    """The spellings that give back every value's text."""
    whole: int = 0
    scale: int = 0
    shows_point: bool = False
    """A value such as 0.125 or 2.5 shows that the point does not mark thousands."""

    def __or__(self, other: "Likeness") -> "Likeness":
        forms = {self.form, other.form} - {"blank"}
        if forms == {"integer", "decimal"}:
            forms = {"decimal"}
        if len(forms) > 1 or "other" in forms:
            return OTHER
        scales = {likeness.scale for likeness in (self, other) if likeness.form != "blank"}
        rules = [rule for rule in self.rules if rule in other.rules]
        return Likeness(
            forms.pop() if forms else "blank",
            tuple(rule for rule in rules if rule != "plain" or len(scales) < 2),
            max(self.whole, other.whole),
            max(self.scale, other.scale),
            self.shows_point or other.shows_point,
        )

    @property
    def spelling(self) -> Spelling:
        return self.rules[0] if self.rules else "copy"

    @property
    def arrow_type(self) -> Any:
        """None if it has no plain type."""
        if self.form != "decimal":
            return _ARROW_TYPES.get(self.form)
        if self.whole + self.scale > MOST_DIGITS:
            return None
        digits = decimal_digits(self.whole, self.scale)
        return (pa.decimal128 if digits == MOST_DIGITS else pa.decimal64)(digits, self.scale)


OTHER = Likeness("other", ())


def examine(texts: Array) -> tuple[Likeness, Array]:
    """The values' likeness, and the values: typed, or as text that a cast will type."""
    likeness, values = _examine(texts)
    if likeness is OTHER:
        is_missing = to_mask(pc.is_in(texts, text_array(NA_LIKE)))
        if is_missing.any():
            likeness, values = _examine(emptied(texts, is_missing))
            likeness = replace(likeness, rules=())
    return likeness, values


def _examine(texts: Array) -> tuple[Likeness, Array]:
    if texts.null_count == len(texts):
        return Likeness(), texts
    bounds, data = text_bytes(texts)
    starts, ends = bounds[:-1], bounds[1:]
    if texts.null_count:
        valid = is_valid(texts)
        starts, ends = starts[valid], ends[valid]
    first = data[starts[0] : ends[0]].tobytes()
    try:
        if first[4:5] == b"-" == first[7:8]:
            return _dates(texts, len(first) == 10, data, starts, ends)
        if first.lower() in (b"true", b"false"):
            return _booleans(texts)
        if data.min() >= _MINUS and data.max() <= _NINE:
            return _numbers(texts, data, starts, ends)
    except pa.ArrowInvalid:
        pass
    return OTHER, texts


def _booleans(texts: Array) -> tuple[Likeness, Array]:
    words = {word for word in texts.unique().to_pylist() if word is not None}
    if not {word.lower() for word in words} <= {"true", "false"}:
        return OTHER, texts
    likeness = Likeness("boolean", ("plain",) if words <= {"true", "false"} else ())
    return likeness, texts.cast(pa.bool_())


def _dates(
    texts: Array, are_days: bool, data: Any, starts: Any, ends: Any
) -> tuple[Likeness, Array]:
    # The calendar has no year 0.
    if (data.take(starts) == _ZERO).any():
        return OTHER, texts
    if are_days:
        return Likeness("date", ("plain",)), texts.cast(pa.date32())
    for form, shape in ("timestamp", ISO_TIME), ("instant", ISO_TIME + ISO_ZONE):
        if all_match(texts, shape):
            rules: tuple[Spelling, ...] = ()
            is_shortest = not ((data[ends - 1] == _ZERO) & (ends - starts > 19)).any()
            if form == "timestamp" and is_shortest:
                has_t = data[starts + 10] == ord("T")
                rules = ("iso",) if has_t.all() else () if has_t.any() else ("plain",)
            found = Likeness("timestamp" if form == "timestamp" else "instant", rules)
            return found, texts.cast(found.arrow_type)
    return OTHER, texts


def _numbers(texts: Array, data: Any, starts: Any, ends: Any) -> tuple[Likeness, Array]:
    """Examines texts that hold only digits and `-./`. The cast refuses any that is no number."""
    leads, lead = starts, data.take(starts)
    negative = lead == _MINUS
    if negative.any():
        leads = starts + negative
        lead = data.take(leads, mode="clip")
    is_point = data == _POINT
    if not is_point.any():
        digits = ends - leads
        if ((lead == _ZERO) & ((digits > 1) | negative)).any():
            return OTHER, texts
        return Likeness("integer", ("plain", "shortest"), int(digits.max())), texts.cast(pa.int64())
    points = np.flatnonzero(is_point).astype(np.int32)
    if len(points) != len(starts) or (points < starts).any() or (points >= ends).any():
        found = to_numpy(pc.find_substring(texts, "."), np.int32)[is_valid(texts)]
        points = np.where(found < 0, ends, starts + found)
    whole, decimals = points - leads, ends - points - 1
    if whole.min() < 1 or (decimals == 0).any() or ((lead == _ZERO) & (whole > 1)).any():
        return OTHER, texts
    scale, padded = int(decimals.max()), (data.take(ends - 1) == _ZERO) & (decimals > 0)
    fits = {
        "plain": decimals.min() == scale,
        "shortest": not padded.any(),
        "point": decimals.min() > 0 and not (padded & (decimals > 1)).any(),
    }
    shows_point = ((decimals > 0) & ((decimals != 3) | (whole > 3) | (lead == _ZERO))).any()
    rules = tuple(rule for rule in _RULES if fits.get(rule))
    likeness = Likeness("decimal", rules, int(whole.max()), scale, bool(shows_point))
    if likeness.arrow_type is None:
        return OTHER, texts
    if (negative & (lead == _ZERO)).any() and any_matches(texts, r"^-0(\.0*)?$"):
        likeness = replace(likeness, rules=())
    return likeness, _decimals(texts, likeness)


def _decimals(texts: Array, likeness: Likeness) -> Array:
    """Converts texts to decimals. Arrow parses floats sooner, and they are exact to 15 digits."""
    type_ = likeness.arrow_type
    if likeness.whole + likeness.scale > _FLOAT_DIGITS or not pa.types.is_decimal64(type_):
        return texts.cast(type_)
    floats = texts.cast(pa.float64())
    valid = is_valid(floats)
    values = to_numpy(floats, np.float64)
    units = (np.where(valid, values, 0) if floats.null_count else values) * 10**likeness.scale
    return with_nulls(np.rint(units, out=units).astype(np.int64), valid, type_)

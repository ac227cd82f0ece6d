"""What the data says about how its values are written. None of it leaves this process."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

from gatepost.engine.plain_words.idioms import DAY_IN_DIGITS, ITEM
from gatepost.engine.plain_words.names import Names, is_slip, parts
from gatepost.engine.tables.session import quoted, session
from gatepost.engine.tables.spelling import spelled_sql
from gatepost.engine.tables.table import Column, Kind, Table

COMMONEST = 300
ISO_DAY = "%Y-%m-%d"
_LONGEST_VALUE = 60
_PLACEHOLDERS = {"na", "n/a", "not applicable", "exempt", "waived"}
_NUMERAL = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")


def is_placeholder(text: str) -> bool:
    """Whether returns commonly write this word where a number or a date does not apply."""
    return text.casefold() in _PLACEHOLDERS


@dataclass(frozen=True)
class Contents:
    """What a column holds today, beyond its type."""

    numerals: bool = False
    """It is text, but holds numbers, or else only words that stand in for them."""
    placeholders: bool = False
    mostly_placeholders: bool = False
    fractions: bool = False
    negatives: bool = False
    size: Decimal | None = None
    """What nine in ten of its non-zero numbers stay within."""
    day_format: str | None = None
    """How it writes dates, if they were not read as dates."""
    yes: str | None = None
    """What stands for true, in a text column of nothing but yeses and noes."""
    times: bool = False
    """It holds times of day."""
    separator: str | None = None
    """What parts the values, if its cells hold lists."""
    blanks: bool = False
    padded: frozenset[Decimal] = frozenset()
    """The numbers that it writes with last zeros which others lack, as 4.10 beside 4.2."""


@dataclass(frozen=True)
class ValueProfile:
    """A table's column names, and what its data shows of each column."""

    names: Names
    texts: Mapping[str, list[str]] = field(default_factory=dict)
    """The commonest values of each text column that is not private, commonest first."""
    contents: Mapping[str, Contents] = field(default_factory=dict)
    percentages: Collection[str] = ()
    """The columns that are registered as running from 0 to 100."""

    def spelling(self, column: Column, text: str) -> str | None:
        """The value as the data writes it, if the data has it."""
        return self._spellings.get(text.casefold(), {}).get(column.name)

    @cached_property
    def _spellings(self) -> dict[str, dict[str, str]]:
        """By what is typed, each column's spelling of it: past_due for "past due"."""
        found: dict[str, dict[str, str]] = {}
        for typed in (_spaced, str.casefold):
            for name, values in self.texts.items():
                for value in reversed(values):
                    found.setdefault(typed(value), {})[name] = value
        return found

    def singular(self, text: str) -> str:
        """The value that a plural such as "contractors" stands for, or else the text itself."""
        forms = (text, text.removesuffix("s"), text.removesuffix("es"), re.sub("ies$", "y", text))
        return next((form for form in forms if len(form) > 2 and self.holders(form)), text)

    def holders(self, text: str) -> list[Column]:
        held = self._spellings.get(text.casefold())
        return [column for column in self.names.columns if column.name in held] if held else []

    def in_style(self, column: Column, text: str) -> str:
        """A value that the data lacks, in the letter case that all its values share."""
        values = self.texts.get(column.name)
        styles = (str.upper, str.lower, str.capitalize, str.title)
        shared = [style for style in styles if values and all(style(v) == v for v in values)]
        return shared[0](text) if shared and all(style(text) != text for style in shared) else text

    def could_hold(self, column: Column, text: str) -> bool:
        """Whether a value that the data lacks is like its others. Germany is not like DE and FR."""
        values = [value.casefold() for value in self.texts.get(column.name, [])]
        said = text.casefold()
        longest = max(map(len, values), default=0)
        coded = 0 < longest <= 3 and len(said) > longest
        # "Previous Status" is another field, and "formerly Active" is more than a value.
        known = {*values, *parts(column.name)}
        padded = " " in said and any(f" {words} " in f" {said} " for words in known)
        return not (coded or padded or self.is_near_miss(column, text))

    def is_near_miss(self, column: Column, text: str) -> bool:
        """Whether the data writes it a little otherwise: "cancelled", "N/A" for NA, "01" for 1."""
        said = text.casefold()
        values = (value.casefold() for value in self.texts.get(column.name, []))
        return any(is_slip(said, value) or _bare(said) == _bare(value) for value in values)

    def hundred_percent(self, column: Column) -> int | None:
        """The number that stands for 100% in this column, where name and data leave no doubt."""
        own, size = set(parts(column.name)), self.contents[column.name].size
        if column.name in self.percentages:
            return 100
        if "percent" in own:
            return None if size is not None and size < 1 else 100
        if size is None or own & {"amount", "price", "cost", "total", "fee"}:
            return None
        if size <= 1:
            return 1 if self.contents[column.name].fractions else None
        if "ratio" in own:
            return 100 if 20 < size <= 200 else None
        shares = {"rate", "discount", "margin", "share", "tax", "vat", "interest", "commission"}
        return 100 if own & shares and 2 < size <= 200 else None


def _bare(value: str) -> str:
    return value.lstrip("0") if value.isdigit() else "".join(parts(value))


def _spaced(value: str) -> str:
    return value.casefold().replace("_", " ").replace("-", " ")


def profile(table: Table, title: str = "", percentages: Collection[str] = ()) -> ValueProfile:
    """Looks at the table in one scan."""
    measures = {column.name: _measures(column) for column in table.columns}
    counts = [f"count({quoted(name)})" for name in measures]
    wanted = ["count(*)", *counts, *(sql for own in measures.values() for sql in own)]
    with session({"data": table}, with_copies=True) as opened:
        [(_, *row)] = opened.fetch(f"SELECT {', '.join(wanted)} FROM data")
    texts: dict[str, list[str]] = {}
    figures, contents = iter(row[len(counts) :]), {}
    for column, filled in zip(table.columns, row, strict=False):
        own = [next(figures) for _ in measures[column.name]]
        if column.kind is Kind.TEXT:
            values = (own and own[0]) or []
            texts |= {column.name: values} if values else {}
        found = _of_texts(column, values) if column.kind is Kind.TEXT else _of_typed(column, *own)
        contents[column.name] = replace(found, blanks=filled < table.rows)
    return ValueProfile(Names(table.columns, title), texts, contents, percentages)


def _measures(column: Column) -> list[str]:
    name = quoted(column.name)
    if column.kind is Kind.TEXT:
        short = f"length(trim({name})) BETWEEN 1 AND {_LONGEST_VALUE}"
        return [] if column.private else [f"approx_top_k({name}, {COMMONEST}) FILTER ({short})"]
    stands_in = f"{name} IS NULL AND trim({spelled_sql(column)}) <> ''"
    found = [f"bool_or({stands_in})" if column.has_copy else "false"]
    if column.numeric:
        size = (
            f"approx_quantile(abs({name}::DOUBLE), 0.9) FILTER ({name} <> 0 AND isfinite({name}))"
        )
        found += [size, f"bool_or({name} < 0)"]
        if column.kind is Kind.NUMBER and column.has_copy and column.may_be_codes:
            found.append(f"approx_top_k({spelled_sql(column)}, {COMMONEST})")
    return found


def _of_typed(
    column: Column,
    placeholders: bool | None,
    size: float | None = None,
    negatives: bool = False,
    spellings: Sequence[str] | None = None,
) -> Contents:
    whole = column.kind is Kind.INTEGER
    return Contents(
        placeholders=bool(placeholders),
        fractions=column.kind is Kind.NUMBER,
        negatives=bool(negatives),
        size=None if size is None else Decimal(size),
        day_format=_days_in_digits(column, size) if whole else None,
        padded=_padded(spellings or ()),
    )


def _of_texts(column: Column, values: Sequence[str]) -> Contents:
    numbers = [Decimal(value) for value in values if _NUMERAL.fullmatch(value)]
    sizes = sorted(abs(number) for number in numbers if number)
    size = sizes[9 * (len(sizes) - 1) // 10] if sizes else None
    words = [value for value in values if not is_placeholder(value)]
    days = [value for value in words if re.fullmatch(r"\d{4}-\d\d-\d\d", value)]
    yeses = [value for value in values if value.casefold() not in ("n", "no")]
    return Contents(
        numerals=bool(values) and 3 * len(numbers) >= len(words) and not days,
        placeholders=len(words) < len(values),
        mostly_placeholders=any(map(is_placeholder, values[:1])),
        fractions=any(number.as_tuple().exponent != 0 for number in numbers),
        negatives=any(number < 0 for number in numbers),
        size=size,
        day_format=ISO_DAY if 2 * len(days) > len(words) else _days_in_digits(column, size),
        yes=yeses[0] if len(yeses) == 1 and yeses[0].casefold() in ("y", "yes") else None,
        times=2 * sum(bool(re.fullmatch(r"\d\d?(:\d\d){1,2}", v)) for v in words) > len(words),
        separator=_separator(words),
        padded=_padded(values),
    )


def _padded(values: Sequence[str]) -> frozenset[Decimal]:
    decimals = {v: v.partition(".")[2] for v in values if _NUMERAL.fullmatch(v) and "." in v}
    fewest = min(map(len, decimals.values()), default=0)
    return frozenset(
        Decimal(value)
        for value, digits in decimals.items()
        if len(digits) > fewest and digits.endswith("0") and int(digits)
    )


def _separator(values: Sequence[str]) -> str | None:
    """The mark between the items of lists. A comma counts only between numbers."""
    for mark, item in ((";", ITEM), ("|", ITEM), (",", "[0-9]+")):
        lists = [v for v in values if re.fullmatch(rf"{item}( *[{mark}] *{item})*", v)]
        if 2 * len(lists) > len(values) and any(mark in value for value in lists):
            return mark
    return None


def _days_in_digits(column: Column, size: Decimal | float | None) -> str | None:
    named = {"date", "day", "dob", "expiry", "expiration"} & set(parts(column.name))
    return DAY_IN_DIGITS if named and size and 19_000_000 < size < 22_000_000 else None

"""The things that a rule compares: columns, sums, numbers with their units, dates and texts."""

import re
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import Literal

from gatepost.engine.plain_words.grammar.logic import Logic, Question, gathered, need
from gatepost.engine.plain_words.idioms import EXACT
from gatepost.engine.plain_words.names import name_sql, parts
from gatepost.engine.plain_words.profile import ISO_DAY, Contents, ValueProfile
from gatepost.engine.plain_words.units import MONEY, PERCENT, UNITS, Unit
from gatepost.engine.tables.table import Column, Kind

Sort = Literal["number", "date", "timestamp", "text", "boolean", "row", "any"]
_SORTS: dict[Kind, Sort] = {
    Kind.INTEGER: "number",
    Kind.NUMBER: "number",
    Kind.DATE: "date",
    Kind.TIMESTAMP: "timestamp",
    Kind.BOOLEAN: "boolean",
}
_MONEY_WORDS = {"amount", "price", "total", "cost", "revenue", "paid", "billed"}
# The end of a name such as "Reserve (£000)" or assets_m.
_COUNTS_IN_BULK = re.compile(r"(?i)(?<![^\W_])(000s?|k|m|mn|bn|(thousand|[mb]illion)s?)\W*$")


@dataclass(frozen=True)
class Term:
    """A column, or a value that is worked out from columns."""

    sql: str
    sort: Sort
    columns: frozenset[str] = frozenset()
    questions: tuple[Question, ...] = ()
    column: Column | None = None
    """The column whose values, units and scale it has."""
    guessed: bool = False
    """Only part of the column's name was said."""
    also_value: bool = False
    """That part is also a value in the data, as "shipped" is beside ship_date."""
    binding: int = 3
    """1 for a sum and 2 for a product, which may need brackets."""
    unit: Unit | None = None
    backwards: bool = False
    """It counts back in time, so "more than" means earlier."""
    contents: Contents = field(default_factory=Contents)
    takes_words: bool = False
    """The rule expects words such as NA among its numbers, whatever today's data holds."""
    is_ratio: bool = False
    """It is one figure divided by another, so 6% is 0.06."""
    is_distance: bool = False
    """It is a difference whose sign was not said, which suits only a limit on its size."""

    @property
    def is_flag(self) -> bool:
        return self.sort == "boolean" or self.contents.yes is not None

    @property
    def dated(self) -> bool:
        return self.sort in ("date", "timestamp")

    @property
    def plain(self) -> bool:
        return self.column is not None and self.sql == name_sql(self.column.name)

    @property
    def has_words(self) -> bool:
        """Whether words stand among its numbers or dates, so that its type may change."""
        contents = self.contents
        figures = self.sort != "text" or contents.numerals or contents.day_format
        return bool(figures and self.column and (contents.placeholders or self.column.mixed))

    @property
    def exact(self) -> "Term":
        """Itself for use in a sum, where binary fractions would not add up."""
        return replace(self, sql=self.sql.replace(" AS DOUBLE)", f" AS {EXACT})"))

    @property
    def text(self) -> str:
        """SQL for its delivered spelling, which still holds if the next delivery is all numbers."""
        may_turn = self.takes_words and (self.contents.numerals or self.contents.placeholders)
        stays_text = self.sort == "text" and not (may_turn or self.has_words)
        return self.sql if stays_text else f"CAST({self.sql} AS TEXT)"

    def test(self, yes: str, no: str, *others: "Term") -> Logic:
        """A condition about this term and others, from its SQL and that of its opposite."""
        return Logic(yes, no, *gathered(self, *others))

    def expect(self, *sorts: Sort) -> "Term":
        """Itself as one of these sorts, or with a question if it is none of them."""
        if (read := self._read_as(sorts)) is not None:
            return read
        if self.sort in (*sorts, "any"):
            return self
        need(self.plain and not self.guessed)
        assert self.column is not None
        held = f'"{self.column.name}" is of type {self.column.kind}, which does not fit this rule.'
        ambiguity = self.column.ambiguity
        return self.asking(Question(ambiguity or held, is_far_fetched=not ambiguity))

    def asking(self, *questions: Question) -> "Term":
        return replace(self, questions=(*self.questions, *questions))

    def _read_as(self, sorts: tuple[Sort, ...]) -> "Term | None":
        """Numbers and dates that stand among words, or are written as 20260131."""
        if not self.plain or (self.column and self.column.ambiguity):
            return None
        written = self.contents.day_format
        if "date" in sorts and (written == ISO_DAY or (self.sort == "date" and self.takes_words)):
            return replace(self, sql=f"try_cast({self.sql} AS DATE)", sort="date")
        if "date" in sorts and written:
            day = f"try_strptime(CAST({self.sql} AS TEXT), '{written}')"
            return replace(self, sql=day, sort="date")
        wordy = (self.takes_words or self.has_words) and self.sort in ("number", "any")
        if "number" in sorts and (wordy or self.contents.numerals):
            return replace(self, sql=f"try_cast({self.sql} AS DOUBLE)", sort="number")
        return None


ROW = Term("", "row")
TODAY = Term("current_date", "date")
ROW_COUNT = Term("count(*)", "number")


@dataclass(frozen=True)
class Amount:
    value: Decimal
    typed: str
    unit: Unit | None = None
    maybe_metres: bool = False
    """It ends in a small m, which was taken for million."""
    scale: Decimal = Decimal(1)
    """What a word such as "million" has multiplied it by."""

    @property
    def is_code(self) -> bool:
        """Whether it is digits alone, whose leading zeros may matter."""
        return self.typed.isdigit() and self.unit is None


ZERO = Amount(Decimal(0), "0")


@dataclass(frozen=True)
class TimeSpan:
    first: date
    last: date
    questions: tuple[Question, ...] = ()


@dataclass(frozen=True)
class Said:
    """A text value. Without quotes it is only believed where the data bears it out."""

    text: str
    quoted: bool = False


Bound = Term | Amount | TimeSpan
Value = Bound | Said


def number_sql(value: Decimal) -> str:
    text = f"{value:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def scale_questions(one: Amount, last: Amount) -> tuple[Question, ...]:
    """Asks whether the "million" of "1 to 2 million" covers both numbers."""
    if one.scale > 1 or not 0 < one.value * last.scale < last.value or last.scale == 1:
        return ()
    both = f"{number_sql(one.value)} or {number_sql(one.value * last.scale)}"
    message = f'Beside "{last.typed}", does "{one.typed}" mean {both}? Write both out in full.'
    return (Question(message, only_author_knows=True),)


def column_term(column: Column, data: ValueProfile) -> Term:
    sort = "any" if column.untyped else _SORTS.get(column.kind, "text")
    own = parts(column.name)
    named = [UNITS[word] for word in own[1:] if word in UNITS]
    if own[-1:] == ("minimum",) or own[:1] == ("day",):
        named.append(UNITS["day" if own[0] == "day" else "minute"])
    if own[-2:] in (("temperature", "c"), ("temperature", "f")):
        named.append(UNITS["celsius" if own[-1] == "c" else "fahrenheit"])
    if "age" in own:
        named.append(UNITS["year"])
    term = Term(name_sql(column.name), sort, frozenset({column.name}), column=column)
    return replace(term, unit=next(iter(named), None), contents=data.contents[column.name])


def as_day(term: Term) -> Term:
    if term.sort != "timestamp":
        return term
    return replace(term, sql=f"CAST({term.sql} AS DATE)", sort="date", binding=3)


def day_term(day: date, questions: tuple[Question, ...]) -> Term:
    return Term(f"DATE '{day}'", "date", questions=questions)


def in_units_of(subject: Term, amount: Amount, data: ValueProfile) -> Term:
    """The number as the subject's column counts: 5% may be 5 or 0.05, and 2 kg may be 2000."""
    column, unit, own = subject.column, amount.unit, subject.unit
    value, sure = amount.value, True
    if unit is UNITS["mm"] and own and own.measures in MONEY:
        value, unit = value * 1_000_000, None
    if amount.maybe_metres:
        if own and own.measures == "length":
            value, unit = value / 1_000_000, UNITS["m"]
        elif column and not (own and own.measures in MONEY):
            money = _MONEY_WORDS & set(parts(column.name))
            sure = not own and (bool(money) or (subject.contents.size or 0) >= 10_000)
    if unit is PERCENT and own is not PERCENT:
        whole = data.hundred_percent(column) if column else 1 if subject.is_ratio else None
        value, sure = value * (whole or 100) / 100, whole is not None
        # Figures such as 0.8 are fractions beside "at most 90%", but perhaps not beside "0.9%".
        sure &= not (whole == 1 and 0 < 5 * abs(value) < (subject.contents.size or 0))
    elif unit and own and unit.measures == own.measures:
        value = value * unit.size / own.size
        sure = value == round(value, 9)
    elif unit and own and own.measures == "cents" and unit.measures in MONEY:
        value *= 100
    elif unit and unit.measures == "cents" and (own is None or own.measures in MONEY):
        value /= 100
    elif unit:
        is_share = column is not None and "percent" in parts(column.name)
        sure = own is None and unit.measures in MONEY and not is_share
    is_money = unit.measures in MONEY if unit else amount.scale > 1
    sure &= not (is_money and column and _COUNTS_IN_BULK.search(column.name))
    need(sure or column or subject.questions)
    if sure or not column:
        return Term(number_sql(value), "number")
    question = Question(
        f'I cannot tell what {amount.typed} is in the units of "{column.name}". '
        "Give the plain number, as that column would hold it.",
        # The m of "2m" is read both as metres and as million.
        is_far_fetched=amount.unit is UNITS["m"],
    )
    return Term(number_sql(value), "number", questions=(question,))


def interval(amount: Amount, start: Term) -> str:
    unit = amount.unit
    need(unit and unit.measures in ("time", "calendar") and unit.name != "ms")
    assert unit is not None
    need(amount.value == int(amount.value) and 0 <= amount.value < 100_000)
    need(start.sort != "date" or unit.measures == "calendar" or unit.size >= 86400)
    return f"INTERVAL {amount.value:f} {unit.name.upper()}"

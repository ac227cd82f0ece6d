"""Numbers as people write them. Each pattern here means the same to Python and to DuckDB."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

from gatepost.engine.tables.options import ColumnType
from gatepost.engine.tables.reader.values.interpretations import (
    SPACES,
    Ambiguity,
    DecimalMarks,
    Reading,
    Rivals,
    matches,
)
from gatepost.engine.tables.session import literal
from gatepost.engine.tables.table import Spelling

NUMERIC_TYPES = ("integer", "number", "percentage", "currency")
_DRESSED_TYPES: tuple[ColumnType, ...] = ("number", "currency", "percentage")
MOST_DIGITS = 38
_NARROW_WHOLE, _NARROW_SCALE = 12, 4
_LARGEST_INTEGER = 2**63 - 1

_GAPS = " \u00a0\u202f\u2009'’"
_SPACE = "[ \u00a0\u202f]*"
_SIGN = "[-+−]"
_EXPONENT = "[eE][-+]?[0-9]{1,3}"
_NOT_FINITE = "[-+]?(?:NaN|nan|NAN|inf|Inf|INF|infinity|Infinity)"
_WHOLE = "-?(?:0|[1-9][0-9]*)"
NETWORK_ADDRESS = r"[12]?[0-9]{1,2}(?:\.[012][0-9]{2}){3}"
_CODES = (
    "AED|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|INR|JPY|KRW|MXN|NOK|NZD|PLN|SEK|SGD|USD|ZAR"
)
_UNITS = {"currency": f"(?:[A-Z]{{0,2}}[$€£¥₹₩₽₺₪₫₱฿₦₴]|{_CODES}|kr|zł|Kč)", "percentage": "%"}
TWO_MARKS = (
    "holds numbers that read two ways: is 1.234 or 1,234 about one, or over a thousand? "
    'Set `decimal` under `read` to "." or ",".'
)


@dataclass(frozen=True)
class _Style:
    """A decimal mark, and what the column's registered type allows around the digits."""

    mark: str
    declared: str | None

    @property
    def separators(self) -> str:
        return _GAPS + ("," if self.mark == "." else ".")

    @property
    def digits(self) -> str:
        point = f"[{self.mark}]"
        grouped = f"[1-9][0-9]{{0,2}}(?:[{self.separators}][0-9]{{3}})+"
        lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if self.mark == "." else ""
        whole = "[0-9]+" if self.declared else "0|[1-9][0-9]*"
        return f"(?:(?:{whole}|{grouped}{lakhs})(?:{point}[0-9]*)?|{point}[0-9]+)"

    @property
    def bare(self) -> str:
        if self.declared:
            return f"{_SIGN}?{self.digits}(?:{_EXPONENT})?"
        # 12E3 is a code. No program writes a number that way.
        scaled = f"(?:[0-9]|[0-9]+[{self.mark}][0-9]+){_EXPONENT}|[1-9][0-9]*[eE][-+][0-9]{{1,3}}"
        return f"{_SIGN}?(?:{self.digits}|{scaled})"

    @property
    def dressed(self) -> str:
        """With a unit, or negative as accountants write it. A unit beside a dash is zero."""
        digits, unit = self.digits, _UNITS.get(self.declared or "")
        signed = f"(?:{_SIGN}?{digits}|\\({_SPACE}{digits}{_SPACE}\\)|{digits}-)"
        if not unit:
            return signed
        amount = f"(?:{unit}{_SPACE}{digits}|{digits}{_SPACE}{unit})"
        either = f"(?:{signed}|-)" if self.declared == "currency" else signed
        return (
            f"{signed}|{unit}{_SPACE}{either}|{either}{_SPACE}{unit}"
            f"|{_SIGN}{_SPACE}{amount}|\\({amount}\\)|{amount}-"
        )

    def value(self, text: str) -> Decimal | None:
        """Returns the size of the number that `sql` would make of a text, or None."""
        bare, dressed = _compiled(self)
        if re.fullmatch(_NOT_FINITE, text):
            return Decimal(text)
        if bare.fullmatch(text):
            return Decimal(text.translate(str.maketrans("−" + self.mark, "-.", self.separators)))
        if self.declared and dressed.fullmatch(text):
            return Decimal("0" + re.sub(f"[^0-9{self.mark}]", "", text).replace(self.mark, "."))
        return None

    def sql(self, text: str) -> str:
        """SQL for a text as a number that DuckDB can cast, or NULL."""
        bare = f"translate({text}, {literal('−' + self.mark + self.separators)}, '-.')"
        cases = f"WHEN {matches(text, self.bare)} THEN {bare}"
        if self.declared:
            sign = f"CASE WHEN regexp_matches({text}, '[-−(]') THEN '-0' ELSE '0' END"
            digits = f"regexp_replace({text}, '[^0-9{self.mark}]', '', 'g')"
            cases += (
                f" WHEN {matches(text, self.dressed)} THEN {sign} || replace({digits}, ',', '.')"
            )
        return f"CASE {cases} END"


@cache
def _compiled(style: _Style) -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(style.bare), re.compile(style.dressed if style.declared else "")


def proves_decimal_comma(specimens: Iterable[str]) -> bool:
    """Whether a column is numbers, and can only be read with a decimal comma."""
    texts = [text.strip(SPACES) for text in specimens]
    return (
        any("," in text for text in texts)
        and _fits(_Style(",", None), texts)
        and not _fits(_Style(".", None), texts)
    )


def read_numbers(
    specimens: Mapping[str, int], declared: str | None, marks: DecimalMarks
) -> Rivals | Ambiguity | None:
    """How a column reads as numbers, if it does.

    `specimens` has the largest value of each shape, with how many share that shape.
    """
    texts, stated = [text.strip(SPACES) for text in specimens], marks.decimal
    if not declared and all(re.fullmatch(NETWORK_ADDRESS, text) for text in texts):
        return None
    styles = [_Style(mark, declared) for mark in stated or ".,"]
    fitting = [style for style in styles if _fits(style, texts)]
    # Money seldom has three decimals.
    unsure = marks.unsure + "." * (declared == "currency")
    if len(fitting) == 2 and _reads_two_ways(texts, unsure):
        return Ambiguity(TWO_MARKS)
    if declared:
        units = {unit for text in texts for unit in re.findall(_UNITS["currency"], text)}
        if declared == "currency" and len(units) > 1:
            return Ambiguity(
                "holds more than one currency sign, so its amounts cannot be compared. "
                "Register it as `text`, and split it in a `sql` step."
            )
        style = max(
            styles,
            key=lambda style: sum(
                rows
                for text, rows in zip(texts, specimens.values(), strict=True)
                if style.value(text) is not None
            ),
        )
        reading = _with_option(_reading(style, list(specimens)), fitting)
        return Rivals((reading,), advice=_advice(texts, declared))
    if not fitting:
        if stated and marks.by_user and any(_fits(_Style(mark, None), texts) for mark in ".,"):
            reason = f'holds numbers whose decimal mark is not "{stated}". Correct `decimal`.'
            return Ambiguity(reason)
        return _doubt_about_dress(texts, stated)
    if not stated and (doubt := _doubt_about_codes(fitting[0], texts, marks.unsure)):
        return doubt
    described = bool(stated and marks.by_user and re.search("[.,]", "".join(texts)))
    reading = replace(_reading(fitting[0], list(specimens)), described=described)
    is_long_id = reading.type == f"DECIMAL({MOST_DIGITS}, 0)" and all(
        text.lstrip("-").isdigit() for text in texts
    )
    return None if is_long_id else Rivals((_with_option(reading, fitting),))


def _reads_two_ways(texts: Sequence[str], unsure: str) -> bool:
    """Whether texts that fit both marks are in doubt. `3.000` beside `250` always is."""
    if any(mark in text for text in texts for mark in unsure):
        return True
    dotted = [text for text in texts if "." in text]
    has_small = any(
        re.fullmatch(r"\D*[1-9][0-9]{0,2}\D*", text) for text in texts if "." not in text
    )
    return (
        bool(dotted) and has_small and (bool(unsure) or any(re.search(r"0\D*$", t) for t in dotted))
    )


def _with_option(reading: Reading, fitting: Sequence[_Style]) -> Reading:
    is_comma = [style.mark for style in fitting] == [","]
    return replace(reading, option=("decimal", ",")) if is_comma else reading


def _fits(style: _Style, texts: Sequence[str]) -> bool:
    return all(style.value(text) is not None for text in texts)


def _mark_needed(texts: Sequence[str], stated: str | None) -> ColumnType | None:
    for declared in _DRESSED_TYPES:
        if any(_fits(_Style(mark, declared), texts) for mark in stated or ".,"):
            return declared
    return None


def _doubt_about_dress(texts: Sequence[str], stated: str | None) -> Ambiguity | None:
    if all(re.fullmatch("[-+0-9.eE]*[0-9]", text) for text in texts):
        return None
    # No unit is so long. This spares most text the compiling of every style's patterns.
    if any(re.search("[A-Za-z]{4}", t) and not re.fullmatch(_NOT_FINITE, t) for t in texts):
        return None
    if not (needed := _mark_needed(texts, stated)):
        return None
    dress = {
        "number": "brackets, a trailing minus or leading zeros",
        "currency": "currency signs",
        "percentage": "percent signs",
    }[needed]
    return Ambiguity(
        f"holds figures with {dress}. Register it as `{needed}` under `columns`.", needed
    )


def _doubt_about_codes(style: _Style, texts: Sequence[str], unsure: str) -> Ambiguity | None:
    """Returns a doubt if the numbers could be phone numbers or network addresses."""
    if any(re.search(f"[{style.mark}][0-9]", text) for text in texts):
        return None
    spelling = "[ .]" if "." not in unsure else "[ ]|[.]$"
    has_plus = any(text[0] == "+" for text in texts) and not any(text[0] == "-" for text in texts)
    if has_plus or any(re.search(spelling, text) for text in texts):
        return Ambiguity(
            "could hold numbers or codes. Register it as `number` or `text` in `columns`."
        )
    return None


def _advice(texts: Sequence[str], declared: str) -> str:
    needed = _mark_needed(texts, None)
    if needed in _UNITS and needed != declared:
        return f"Register it as `{needed}`."
    if needed and declared == "integer":
        return "Register it as `number`, or set `decimal` under `read`."
    return "Fix the file, set `decimal`, or list what means empty in `empty_values` under `read`."


def _reading(style: _Style, specimens: Sequence[str]) -> Reading:
    values = [style.value(text.strip(SPACES)) for text in specimens]
    finite = [value for value in values if value is not None and value.is_finite()]
    largest = max((value.copy_abs() for value in finite), default=Decimal(0))
    scale = max([0, *(-int(value.as_tuple().exponent) for value in finite)])
    whole = max(largest.adjusted() + 1, 1)
    has_special = any(value is not None and not value.is_finite() for value in values)

    if style.declared != "integer" and (has_special or (scale and whole + scale > MOST_DIGITS)):
        return Reading("DOUBLE", _as_double(style))
    if style.declared == "integer" or not scale:
        sql_type = "BIGINT" if largest <= _LARGEST_INTEGER else f"DECIMAL({MOST_DIGITS}, 0)"
        if whole > MOST_DIGITS and any("e" in text.lower() for text in specimens):
            return Reading("DOUBLE", _as_double(style))
        proven = not (scale or has_special or None in values or whole > MOST_DIGITS)
        spelling = _spelling(specimens, style.mark, 0) if proven else "copy"
        return Reading(sql_type, _as_whole(style, sql_type, scale), proven, spelling=spelling)
    sql_type = f"DECIMAL({decimal_digits(whole, scale)}, {scale})"
    return Reading(
        sql_type,
        lambda text: f"try_cast({style.sql(text)} AS {sql_type})",
        proven=None not in values,
        spelling=_spelling(specimens, style.mark, scale),
    )


def decimal_digits(whole: int, scale: int) -> int:
    """Returns a decimal's precision. One of 18 digits must leave DuckDB room for a product."""
    return 18 if whole <= _NARROW_WHOLE and scale <= _NARROW_SCALE else MOST_DIGITS


def _spelling(specimens: Sequence[str], mark: str, scale: int) -> Spelling:
    """The rule that gives back every text, if there is one."""
    found = [
        re.fullmatch(rf"(?!-0[{mark}]?0*$){_WHOLE}(?:[{mark}]([0-9]+))?", t) for t in specimens
    ]
    fractions = [match[1] or "" for match in found if match]
    if len(fractions) < len(specimens):
        return "copy"
    if all(len(fraction) == scale for fraction in fractions):
        return "comma" if mark == "," and scale else "plain"
    if mark == "." and not any(fraction.endswith("0") for fraction in fractions):
        return "shortest"
    is_point = all(fraction == "0" or fraction[-1:] > "0" for fraction in fractions)
    return "point" if mark == "." and is_point else "copy"


def _as_whole(style: _Style, sql_type: str, scale: int) -> Callable[[str], str]:
    def convert(text: str) -> str:
        number = style.sql(text)
        if scale >= MOST_DIGITS:
            # No decimal holds such a fraction, and a cast would round it away.
            number = f"CASE WHEN {matches(number, '[^.eE]*[.]?0*')} THEN {number} END"
        exact = (
            f"try_cast({number} AS DECIMAL({MOST_DIGITS}, {scale if scale < MOST_DIGITS else 0}))"
        )
        if not scale:
            return f"try_cast({exact} AS {sql_type})"
        return f"CASE WHEN {exact} % 1 = 0 THEN try_cast({exact} AS {sql_type}) END"

    return convert


def _as_double(style: _Style) -> Callable[[str], str]:
    """Converts to floating point, but only numbers that it gives back digit for digit."""

    def significant(text: str) -> str:
        return f"trim(regexp_replace({text}, '[eE].*|[^0-9]', '', 'g'), '0')"

    def convert(text: str) -> str:
        number = style.sql(text)
        double = f"try_cast({number} AS DOUBLE)"
        return (
            f"CASE WHEN {matches(text, _NOT_FINITE)} THEN try_cast({text} AS DOUBLE) "
            f"WHEN {significant(number)} = {significant(double + '::VARCHAR')} THEN {double} END"
        )

    return convert

"""Dates and timestamps as people write them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gatepost.engine.tables.options import DATE_CODES
from gatepost.engine.tables.reader.values.interpretations import (
    SPACES,
    Ambiguity,
    Reading,
    Rivals,
    bound,
    matches,
)
from gatepost.engine.tables.session import literal

_CLOCK = (
    r"(?:T|,? +)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]{1,9}))?)? ?([AaPp][Mm])? ?"
    r"(Z|UTC|GMT|(?:UTC|GMT)?[-+][0-9]{2}(?::?[0-9]{2})?)?"
)
_PARTS = ("day", "hour", "minute", "second", "fraction", "half", "zone")
_FRACTION, _ZONE = _PARTS.index("fraction"), _PARTS.index("zone")
_ISO_CLOCK = """
    ' ' || CASE WHEN part.half = '' THEN ('0' || part.hour)::INTEGER
                WHEN part.hour::INTEGER BETWEEN 1 AND 12
                THEN part.hour::INTEGER % 12 + 12 * (upper(part.half) = 'PM')::INTEGER END
    || ':' || lpad(part.minute, 2, '0') || ':' || lpad(part.second, 2, '0')
    || '.' || rpad(part.fraction, 6, '0') || ltrim(part.zone, 'ZUTCGM')
"""
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? "
_MONTH = "(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})[.]?"
_NUMBERED = "[0-9]{1,2}[-/.][0-9]{1,2}[-/.]"
_ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
ISO_TIME = _ISO_DAY + r"[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,6})?"
ISO_ZONE = "(?:Z|[-+][0-9]{2}(?::[0-9]{2})?)"
_PLAIN = {"DATE": _ISO_DAY, "TIMESTAMP": ISO_TIME, "TIMESTAMPTZ": ISO_TIME + ISO_ZONE}
_SHORT_YEAR = f"(?:{_NUMBERED}|[0-9]{{1,2}}[-/ ]{_MONTH}[-/ ])[0-9]{{2}}"
_SET_FORMAT = "Set `date_format` under `read`"


@dataclass(frozen=True)
class _Notation:
    pattern: str
    formats: tuple[str, ...]
    exact: bool = False
    """The formats describe the text as it is, and not just its words and numbers."""

    def sql(self, text: str) -> str:
        noise = literal(f"^{_WEEKDAY}|[-/., ]+")
        words = text if self.exact else f"trim(regexp_replace({text}, {noise}, ' ', 'g'))"
        formats = ", ".join(map(literal, self.formats))
        return f"WHEN {matches(text, self.pattern)} THEN try_strptime({words}, [{formats}])"


_UNMISTAKABLE = (
    _Notation("[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}", ("%Y %m %d",)),
    _Notation(
        f"(?:{_WEEKDAY})?(?:[0-9]{{1,2}}[-/ ]{_MONTH}[-/, ]+|{_MONTH}[- ][0-9]{{1,2}}[-, ]+)"
        "[0-9]{4}",
        ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
    ),
)
_DAY_FIRST = _Notation(_NUMBERED + "[0-9]{4}", ("%d %m %Y",))
_MONTH_FIRST = _Notation(_NUMBERED + "[0-9]{4}", ("%m %d %Y",))
_PACKED = _Notation("[0-9]{8}", ("%Y%m%d",), exact=True)


def read_dates(
    specimens: Iterable[str], declared: str | None, stated: str | None
) -> Rivals | Ambiguity | None:
    """How a column reads as dates or timestamps, if it does."""
    raw = list(specimens)
    texts = [text.strip(SPACES) for text in raw]
    whole = _stated(stated) if stated and re.search("%[HI]", stated) else None
    choices: list[tuple[_Notation, ...]]
    if stated:
        choices = [(_day_of(stated), *_UNMISTAKABLE)]
    else:
        shared = (*_UNMISTAKABLE, _PACKED) if declared else _UNMISTAKABLE
        choices = [(*shared, _DAY_FIRST), (*shared, _MONTH_FIRST)]

    rest = [text for text in texts if not (whole and re.fullmatch(whole.pattern, text))]
    known = "|".join(notation.pattern for notation in choices[0])
    if not _all_match(known, rest):
        if _all_match(f"{known}|{_SHORT_YEAR}|{_DAY_FIRST.pattern}", rest):
            if not stated:
                return Ambiguity(
                    "holds dates with two-digit years, which read more than one way. "
                    f'{_SET_FORMAT}, such as "%d/%m/%y" or "%d-%b-%y".'
                )
            if not declared:
                return Ambiguity(
                    f'holds dates that are not like "{stated}". Correct `date_format`.'
                )
        if not declared:
            return None

    clocks = [re.search(_CLOCK + "$", text) for text in rest]
    zoned = {bool(clock and clock[_ZONE]) for clock in clocks}
    if len(rest) < len(texts):
        zoned.add("%z" in (stated or ""))
    if len(zoned) > 1 and _all_match(known, rest):
        return Ambiguity(
            "holds times with and without a time zone, so not every instant is known. "
            "Export them one way, or register it as `text` under `columns`."
        )
    if not declared and any(clock and (clock[_FRACTION] or "")[6:].strip("0") for clock in clocks):
        return Ambiguity(
            "holds times finer than a microsecond. To cut them there, register it as "
            "`timestamp` under `columns`."
        )

    timed = any(clocks) or len(rest) < len(texts)
    sql_type = "TIMESTAMPTZ" if True in zoned else "TIMESTAMP" if timed else "DATE"
    wanted = {"date": "DATE", "timestamp": "TIMESTAMP" if not timed else sql_type}
    target = wanted.get(declared or "", sql_type)
    is_plain = target == sql_type and all(re.fullmatch(_PLAIN[sql_type], text) for text in raw)
    if stated and stated.startswith("%Y-%d"):
        is_plain = False
    readings = [_reading(notations, whole, sql_type, target, is_plain) for notations in choices]
    if stated and any(fits_format(text, stated) for text in texts):
        readings = [replace(reading, described=True) for reading in readings]
    orders = [_example(rest, "%d", "%m"), _example(rest, "%m", "%d")]
    if stated or not any(re.match(_DAY_FIRST.pattern, text) for text in rest):
        readings = readings[:1]
    else:
        pairs = zip(readings, orders, strict=True)
        readings = [replace(reading, option=("date_format", order)) for reading, order in pairs]
    return Rivals(
        tuple(readings),
        doubt="holds dates that read two ways: is the day or the month first? "
        f'{_SET_FORMAT} to "{orders[0]}" or "{orders[1]}".',
        advice="Register it as `timestamp`."
        if declared == "date" and timed
        else "Fix the file, set `date_format`, or list what means empty in `empty_values` under "
        "`read`.",
    )


def fits_format(text: str, date_format: str) -> bool:
    """Whether a text is a day in this format, with or without a time."""
    return _all_match(f"{_stated(date_format).pattern}|{_day_of(date_format).pattern}", [text])


def _day_of(date_format: str) -> _Notation:
    return _stated(re.split("[ T,]*%[HI]", date_format)[0] or date_format)


def _all_match(day: str, texts: Iterable[str]) -> bool:
    pattern = re.compile(f"(?:{day})(?:{_CLOCK})?")
    return all(map(pattern.fullmatch, texts))


def _example(texts: Sequence[str], first: str, second: str) -> str:
    marks = (found[1] for text in texts if (found := re.match("[0-9]{1,2}([-/.])", text)))
    return next(marks, "/").join([first, second, "%Y"])


def _stated(date_format: str) -> _Notation:
    """Returns a strict notation for `date_format`. `strptime` would take 26 for a full year."""
    packed = bool(re.search("%[Yymd]%[Yymd]", date_format))

    def pattern(part: str) -> str:
        if part not in DATE_CODES:
            return re.sub(r"([^\w\s])", r"\\\1", part, flags=re.ASCII) if part.isascii() else part
        if packed and part == "%Y":
            return "(?:19|20|21|99)[0-9]{2}"
        return DATE_CODES[part].replace("{1,2}", "{2}") if packed else DATE_CODES[part]

    return _Notation("".join(map(pattern, re.findall("%?.", date_format))), (date_format,), True)


def _reading(
    notations: Sequence[_Notation], whole: _Notation | None, sql_type: str, target: str, plain: bool
) -> Reading:
    def day(text: str) -> str:
        return f"(CASE {' '.join(notation.sql(text) for notation in notations)} END)::DATE"

    def moment(text: str) -> str:
        parts = f"regexp_extract({text}, {literal(f'^(.*?)(?:{_CLOCK})?$')}, {list(_PARTS)})"
        iso = f"{day('part.day')}::VARCHAR || {_ISO_CLOCK}"
        return bound(parts, "part", f"try_cast({iso} AS {sql_type})")

    def convert(text: str) -> str:
        if plain:
            cast = f"try_cast({text} AS {target})"
            return f"CASE WHEN {same(text, cast)} THEN {cast} END"
        value = day("text") if sql_type == "DATE" else moment("text")
        if whole:
            value = f"(CASE {whole.sql('text')} ELSE {value} END)::{sql_type}"
        if target == "DATE" and sql_type != "DATE":
            value = bound(value, "moment", "CASE moment WHEN moment::DATE THEN moment END")
        return bound(text, "text", f"({value})::{target}")

    def same(text: str, cast: str) -> str:
        if target == "DATE":
            return f"strlen({text}) = 10 AND {cast}::VARCHAR = {text}"
        return f"{cast} IS NOT NULL AND {matches(text, _PLAIN[target])}"

    return Reading(target, convert, spelling="plain" if plain and target == "DATE" else "copy")

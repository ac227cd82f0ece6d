"""Cuts what a person typed into words, numbers, dates, quoted texts and signs."""

import html
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, cast

from gatepost.engine.plain_words.units import MONTHS

Shape = Literal["word", "name", "number", "date", "quoted", "parameter", "sign"]

_LOOKALIKES = str.maketrans(
    {
        **dict.fromkeys("“”„«»", '"'),
        **dict.fromkeys("‘’‚", "'"),
        **dict.fromkeys("–—−", "-"),
        **dict.fromkeys("\u00a0\u202f", " "),
        **{"≥": ">=", "≤": "<=", "≠": "<>", "×": "*", "\u200b": "", "\ufeff": ""},
    }
)
_QUOTED = r"""(?<!\w)(?:"[^"]*"|'(?:[^']|'(?=\w))*'|`[^`]*`)"""
_EMPHASIS = r"(?<![^\s(])(\*{1,3}|__|_(?=[a-z]+_))([\w'\"`][^*\n]{0,200}?)(?<!\s)\1(?![^\s,.:;)])"
BULLET = re.compile(r"(?:[-*•◦▪]|\d{1,4}[.)](?=\s+\D))\s+")
_OPENS_LIST = re.compile(r"(?i)\b(following [^.]*|of):$")
_PIECES = r"""
    (?P<date> (?: \d{4}[-/]\d\d?[-/]\d\d? | \d\d?(?P<mark>[-/.])\d\d?(?P=mark)\d{4} ) (?![\w-]) )
  | (?P<code> (?-i: \d+(?![KM]\b)[A-Z] ) \b )
  | (?P<number>
        (?: (?<![\w)%]) - )? (?: [$€£] -? )?
        (?: (?: (?<!\d,)[1-9]\d{0,2}(?:[,_]\d{3})+(?!,?\d) | \d+ ) (?:\.\d+)?
          | (?<!\.)\.\d+ ) (?:e\d\d?)?
        (?= [^\W\d_]* (?!\w) ) (?! -[^\W\d] ) )
  | (?P<symbol> \+/?-(?=\s*[$€£]?\d) | °[cf]\b )
  | (?P<parameter> \$[^\W\d]\w* )
  | (?P<word> (?<=\d)[^\W\d_]+ | @?\.?\w+ (?: [-.@/']\w+ )* (?: -(?![\w(]) )? )
  | (?P<sign> <= | >= | <> | != | == | \S )
"""
_SHORT_FORMS = {
    **{"cannot": "can not", "cant": "can not", "can't": "can not", "won't": "will not"},
    **{"on/after": "on or after", "on/before": "on or before"},
}
_DEGREES = {"°c": "celsius", "°f": "fahrenheit"}
_DASHED_DATE = re.compile(rf"(?i)(?<!\S)(\d\d?)-({'|'.join(MONTHS)})-(\d{{4}})(?![\w'\"-])")
_CONTRACTION = re.compile(
    r"(must|should|is|are|do|does)n'?t|(non)-?(negative|zero|null|empty|blank)"
)


@dataclass(frozen=True)
class Piece:
    """One word, number, date, quoted text or sign of a sentence."""

    text: str
    """As typed, without its quotes. A `name` is spelt as its column is."""
    shape: Shape
    place: int

    @property
    def lower(self) -> str:
        return self.text.casefold()

    @property
    def is_titled(self) -> bool:
        """Whether it is a word with a capital first letter, as in the name of a field or a code."""
        return self.shape == "word" and self.text.istitle()


def tidy(typed: str) -> str:
    """Undoes what chat clients and editors do to text: entities, curly quotes and Markdown."""
    # `html.unescape` alone would also rewrite the "&not" in "R&notes".
    text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), typed)
    text = unicodedata.normalize("NFC", text).translate(_LOOKALIKES).strip()
    fenced = re.fullmatch(r"(`+)(?:sql\s)?([^`]*)\1", text)
    return unwrapped(fenced[2] if fenced else text)


def unwrapped(text: str) -> str:
    """The text on one line, without emphasis. Its bullets become sentences, or items of a list."""
    # A comment in SQL ends with its line.
    found, in_bullets, joiner, space = "", False, ". ", "\n" if "--" in text else " "
    for line in filter(None, map(str.strip, text.splitlines())):
        bullet, gap = BULLET.match(line), space * bool(found)
        # Elsewhere the mark may belong to a sum that was wrapped, or be a minus sign.
        may_open = found.endswith((".", ":", ";")) or (in_bullets and not line[0].isdigit())
        if bullet and (may_open or not (found or line[bullet.end()].isdigit())):
            line, in_bullets = line[bullet.end() :], True
            gap = gap if re.search(r"(^|[.:;,]|\b(and|or))$", found[-4:]) else joiner
        found += gap + line
        joiner = ", " if line.endswith(":") and _OPENS_LIST.search(found[-300:]) else joiner
    return without_emphasis(found)


def without_emphasis(text: str) -> str:
    return re.sub(f"{_QUOTED}|{_EMPHASIS}", lambda match: match[2] or match[0], text)


def may_be_sql(text: str) -> bool:
    """False for an if-then in words, at which the SQL parser would write to the log."""
    return not re.match(r"(?i)\W*if\b(?!\()", text)


def _header_pattern(header: str) -> str | None:
    """Matches a name of several words, with or without its punctuation. None for a simple name."""
    name = header.translate(_LOOKALIKES)
    before, *rest = re.split(r"([^\W_]+)", name)
    words, gaps = rest[::2], rest[1::2]
    is_odd = re.search(r"[^\w ]", name)
    # "invoice no" and "is gift" are also parts of ordinary sentences.
    is_phrase = " " in name and not {"no", "is", "has"} & {word.lower() for word in words}
    if not (is_odd or len(words) > 2 or is_phrase):
        return None
    if len(words) < 2 or re.search("[%#]", name):
        return re.escape(name)
    pattern = f"(?:{re.escape(before)})?" if before else ""
    for word, gap, following in zip(words, gaps[:-1], words[1:], strict=False):
        marks = re.escape(gap.strip() + ":" * following.isdigit() + "," * (len(words) > 4))
        pattern += rf"{re.escape(word)}[\s_{marks}-]{{1,{len(gap) + 2}}}"
    # "Reason: 1" is not the start of "Reason: 1.5".
    return rf"{pattern}{re.escape(words[-1])}(?![.,]\d)(?:{re.escape(gaps[-1])})?"


@lru_cache(maxsize=16)
def _tokens(headers: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = sorted(enumerate(headers), key=lambda header: -len(header[1]))
    patterns = ((place, _header_pattern(header)) for place, header in longest_first)
    named = "".join(rf"(?<!\w)(?P<header{n}>{one})(?!\w)|" for n, one in patterns if one)
    return re.compile(rf"(?i){named}(?P<quoted>{_QUOTED})|(?x:{_PIECES})")


def pieces(text: str, headers: tuple[str, ...] = ()) -> list[Piece]:
    """A header such as `Weight [kg]` or `Reason: 1` is one piece when it is typed out in full."""
    found: list[tuple[str, Shape]] = []
    for match in _tokens(headers).finditer(_DASHED_DATE.sub(r"\1 \2 \3", text)):
        if match.lastgroup and match.lastgroup.startswith("header"):
            header = headers[int(match.lastgroup.removeprefix("header"))]
            found.append((match[0] if match[0] in headers else header, "name"))
        elif match["quoted"]:
            found.append((match[0][1:-1], "quoted"))
        elif match["symbol"]:
            word = _DEGREES.get(match[0].lower())
            found.append((word, "word") if word else ("±", "sign"))
        elif match["word"] or match["code"]:
            found += [(w, "number" if w.isdecimal() else "word") for w in _spelt_out(match[0])]
        else:
            found.append((match[0], cast(Shape, match.lastgroup)))
    while found and found[-1][1] == "sign" and found[-1][0] in (".", "!", ";"):
        found.pop()
    return [Piece(word, shape, place) for place, (word, shape) in enumerate(found)]


def _spelt_out(word: str) -> list[str]:
    if sized := re.fullmatch(r"(?i)([0-9]+|[a-z]+)-(digit|letter|character)s?", word):
        return [sized[1], sized[2]]
    if short := _CONTRACTION.fullmatch(word.lower()):
        return [short[1], "not"] if short[1] else [short[2], short[3]]
    return _SHORT_FORMS.get(word.lower(), word.removesuffix("'s")).split()

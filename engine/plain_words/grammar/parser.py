"""Finds every reading of a sentence, and drops those that make no sense as soon as they appear.

A word may play several parts: "total" is a column, a value or a sum. Parser libraries give a word
one type and look at meanings last, which is why this one is written here. A pattern is made of:

    'no|never'      one of these words; `s?` after a word also admits its plural
    [over|under]    the same, and the word is handed to the function
    NUMERAL         a word with that role in this sentence, also handed on; `_NUMERAL` is not
    amount          the meaning of another rule, or the parts of a `phrase`
    ( | ) ? * + {1,4}    as in a regular expression

No rule may begin with itself.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gatepost.engine.config.fields import Parameters
from gatepost.engine.plain_words.grammar.logic import Nonsense
from gatepost.engine.plain_words.profile import ValueProfile
from gatepost.engine.plain_words.text import Piece
from gatepost.engine.tables.table import Table

_Meaning = TypeVar("_Meaning", bound=Callable[..., Any])
_Readings = list[tuple[int, tuple[Any, ...]]]
"""Where each reading ends, and the meanings that it hands on."""
_Pattern = Callable[["Sentence", int], _Readings]

KEYWORDS: set[str] = set()
"""Every word that some pattern spells out."""
_RULES: dict[str, list[_Pattern]] = {}
_REPEATS = {"?": (0, 1), "*": (0, 1000), "+": (1, 1000)}


class TooManyReadings(Exception):
    pass


@dataclass
class Sentence:
    """The words being read, and what they may refer to."""

    pieces: Sequence[Piece]
    keywords: Mapping[int, str]
    """By their places, the words that may be read as the grammar's own."""
    roles: Sequence[frozenset[str]]
    data: ValueProfile
    parameters: Parameters
    tables: Mapping[str, Table]
    is_prose: bool
    """It begins with a capital, as the rules of a rule book do."""
    steps_left: int
    allows_unknown: bool
    """Whether words that fit no column may stand as a name, so that a question can quote them."""
    shared_names: dict[str, set[str]] = field(default_factory=dict)
    """The words that were found to fit several columns."""
    found: dict[tuple[str, int], _Readings] = field(default_factory=dict)

    @property
    def words(self) -> list[str]:
        return [piece.lower for piece in self.pieces]

    def says(self, *words: str) -> bool:
        return any(piece.lower in words for piece in self.pieces)

    def word_after(self, piece: Piece) -> str:
        return "".join(following.lower for following in self.pieces[piece.place + 1 :][:1])

    def opens_with(self, *words: str) -> bool:
        return self.pieces[0].lower in words


def phrase(symbol: str, pattern: str) -> None:
    """Names a pattern that has no meaning of its own."""
    _RULES.setdefault(symbol, []).append(_compile(pattern))


def means(symbol: str, pattern: str, meaning: object) -> None:
    """The short form of `rule`. The meaning is a small function of the parts, or a constant."""
    rule(symbol, pattern)(meaning if callable(meaning) else lambda: meaning)


def rule(symbol: str, pattern: str) -> Callable[[_Meaning], _Meaning]:
    """Makes a function the meaning of a pattern.

    It gets the pattern's parts, after the sentence if its first parameter is `s`. It returns a
    meaning, a list of them, or None to hand nothing on. Or it raises `Nonsense`.
    """

    def register(meaning: _Meaning) -> _Meaning:
        parts_at = _compile(pattern)
        wants_sentence = next(iter(inspect.signature(meaning).parameters), None) == "s"

        def read(s: Sentence, at: int) -> _Readings:
            readings: _Readings = []
            for end, parts in parts_at(s, at):
                try:
                    meant = meaning(s, *parts) if wants_sentence else meaning(*parts)
                except Nonsense:
                    continue
                every = meant if isinstance(meant, list) else [meant]
                readings += [(end, () if one is None else (one,)) for one in every]
            return readings

        _RULES.setdefault(symbol, []).append(read)
        return meaning

    return register


def meanings(s: Sentence, symbol: str) -> list[Any]:
    """Those of the readings that account for every word."""
    return [meant for end, (meant,) in _symbol(symbol, s, 0) if end == len(s.pieces)]


def _symbol(name: str, s: Sentence, at: int) -> _Readings:
    if (name, at) not in s.found:
        every = (reading for pattern in _RULES[name] for reading in pattern(s, at))
        s.found[name, at] = list(dict.fromkeys(every))
    return s.found[name, at]


def _extended(s: Sentence, readings: _Readings, pattern: _Pattern) -> _Readings:
    longer = [(end, parts + more) for at, parts in readings for end, more in pattern(s, at)]
    s.steps_left -= len(longer)
    if s.steps_left < 0:
        raise TooManyReadings
    return longer


def _compile(pattern: str) -> _Pattern:
    tokens = re.findall(r"'[^']+'|\[[^\]]+\]|\{\d,\d\}|\w+|\S", pattern)[::-1]
    compiled = _choice(tokens)
    assert not tokens, f"a bracket is not opened in {pattern}"
    return compiled


def _choice(tokens: list[str]) -> _Pattern:
    options = [_sequence(tokens)]
    while tokens and tokens[-1] == "|":
        tokens.pop()
        options.append(_sequence(tokens))
    if len(options) == 1:
        return options[0]
    return lambda s, at: [reading for option in options for reading in option(s, at)]


def _sequence(tokens: list[str]) -> _Pattern:
    items = []
    while tokens and tokens[-1] not in "|)":
        item = _single(tokens)
        if tokens and tokens[-1][0] in "?*+{":
            mark = tokens.pop()
            item = _repeated(item, *(_REPEATS.get(mark) or (int(mark[1]), int(mark[3]))))
        items.append(item)

    def read(s: Sentence, at: int) -> _Readings:
        readings = items[0](s, at)
        for item in items[1:]:
            if not readings:
                break
            readings = _extended(s, readings, item)
        return readings

    return read


def _repeated(item: _Pattern, least: int, most: int) -> _Pattern:
    def read(s: Sentence, at: int) -> _Readings:
        latest = item(s, at)
        readings: _Readings = [*latest] if least else [(at, ()), *latest]
        for _ in range(most - 1):
            if not (latest := _extended(s, latest, item)):
                break
            readings += latest
        return readings

    return read


def _single(tokens: list[str]) -> _Pattern:
    token = tokens.pop()
    if token == "(":
        inner = _choice(tokens)
        tokens.pop()
        return inner
    if token[0] in "'[":
        listed = token[1:-1].split("|")
        words = {form for word in listed for form in (word.removesuffix("s?"), word.rstrip("?"))}
        KEYWORDS.update(words)
        kept = token[0] == "["
        return lambda s, at: (
            [(at + 1, (s.pieces[at],) if kept else ())] if s.keywords.get(at) in words else []
        )
    if token.isupper():
        role, kept = token.removeprefix("_"), token[0] != "_"
        return lambda s, at: (
            [(at + 1, (s.pieces[at],) * kept)] if at < len(s.roles) and role in s.roles[at] else []
        )
    return lambda s, at: _symbol(token, s, at)

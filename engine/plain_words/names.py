"""Finds the columns that some words could mean, and how surely they mean each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, lru_cache

from sqlglot.dialects.duckdb import DuckDB

from gatepost.engine.english import listing
from gatepost.engine.plain_words.units import UNITS
from gatepost.engine.tables.session import quoted
from gatepost.engine.tables.table import Column, Kind, loose


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ABBREVIATIONS = dict(
    pair.split("=")
    for pair in _words(
        "qty=quantity amt=amount pct=percent perc=percent percentage=percent %=percent #=number "
        "num=number nbr=number nr=number no=number desc=description descr=description "
        "addr=address dt=date ts=timestamp cust=customer acct=account avail=available "
        "bal=balance cnt=count ccy=currency dept=department emp=employee txn=transaction "
        "ref=reference tel=phone telephone=phone temp=temperature lat=latitude lon=longitude "
        "lng=longitude min=minimum max=maximum avg=average prod=product identifier=id "
        "hrs=hour hr=hour disc=discount dest=destination orig=origin prob=probability "
        "inv=invoice pmt=payment wt=weight ctr=center mins=minute ot=overtime "
        "cat=category int=interest vol=volume"
    )
)
# These only say what type of value a column holds, so "ship" is enough for ship_date.
_TYPE_WORDS = _words("id number code key name date time timestamp at on amount flag age")
# These say by themselves what a column holds: "price" for unit_price.
_GENERIC = _words(
    "id name quantity amount price cost total date weight balance email phone status score age"
)
# With one of these, another order is another name: Number of Claims is not Claim Number.
_ORDERING = _words("number to from per by over in on for")
_MOST_LISTED = 40
_LITTLE = _words("of on at in is has the to by per for a or and")
_PERIOD = re.compile(r"(?i)(second|minute|hour|day|week|month|year)\W*$")


class Fit(IntEnum):
    VAGUE = 1
    """The words are in the name, but what they leave out matters: "pension" for spouse_pension."""
    PART = 2
    """They leave out nothing but its type, or are another form of it: "shipped" for ship_date."""
    WHOLE = 3


@lru_cache(maxsize=4096)
def parts(text: str) -> tuple[str, ...]:
    """Splits a name into singular, unabbreviated words: `ShipQty_2` is ship, quantity, 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID)", " ", re.sub(r"(?i)\b(re|e)-", r"\1", text))
    found = re.findall(r"[^\W\d_]+|\d+|[%#€$£]", spaced.casefold())
    return tuple(_ABBREVIATIONS.get(word) or _singular(word) for word in found)


def _singular(word: str) -> str:
    if word != "ids" and (len(word) < 4 or re.search(r"(ss|is|[tnplr]us)$", word)):
        return word
    one = re.sub(r"(?<=ss|us|ch|sh)es$|(?<=x)es$|s$", "", re.sub(r"ies$", "y", word))
    return _ABBREVIATIONS.get(one, one)


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    root = re.sub(r"(?<=\w{3})(ing|ed|ment|ion|al|(?<=er)y|e)$", "", word).replace("y", "i")
    return re.sub(r"(.)\1$", r"\1", root)


def is_slip(typed: str, word: str) -> bool:
    """Whether it is the word with two letters swapped, one doubled, or a vowel wrong or lost."""
    if min(len(typed), len(word)) < 5 or typed[0] != word[0] or typed == word:
        return False
    swaps = (typed[:i] + typed[i + 1] + typed[i] + typed[i + 2 :] for i in range(len(typed) - 1))
    single = [re.sub(r"(.)\1", r"\1", text) for text in (typed, word)]
    vowels = [re.sub(r"[aeiou]", "a", text) for text in (typed, word)]
    one_vowel = vowels[0] == vowels[1] and sum(map(str.__ne__, typed, word)) == 1
    lost = (word[:i] + word[i + 1 :] for i in range(1, len(word) - 1) if word[i] in "aeiou")
    if len(word) > 5 and typed in lost:
        return True
    return word in swaps or single[0] == single[1] or (one_vowel and len(word) > 7)


@lru_cache(maxsize=4096)
def name_sql(name: str) -> str:
    """The name in SQL, with quotes only where it needs them."""
    reserved = (
        name.upper() in DuckDB.Tokenizer.KEYWORDS
        or name.lower() in DuckDB.Generator.RESERVED_KEYWORDS
    )
    return name if name.isascii() and name.isidentifier() and not reserved else quoted(name)


def is_key(column: Column) -> bool:
    """Whether its name marks it as an identifier, which nobody measures or adds up."""
    words = parts(column.name)
    return bool(words) and words[-1] in ("id", "key", "code", "number")


def is_count(column: Column) -> bool:
    """Whether its name says how many of something a row has: seats, hrs_worked, item_count."""
    plural = re.search(r"(?<![suiSUI])[sS](?![a-z])(?<=\w{3})", column.name)
    return bool(plural or {"count", "quantity", "number"} & set(parts(column.name)))


def is_dated(column: Column) -> bool:
    return column.kind in (Kind.DATE, Kind.TIMESTAMP)


@dataclass(frozen=True)
class Names:
    """The names of one table's columns."""

    columns: tuple[Column, ...]
    title: str = ""
    """What the table is called, which often says what one row is."""
    _fits: dict[tuple[str, ...], Mapping[Column, Fit]] = field(default_factory=dict, compare=False)
    _mentions: dict[str, list[Column]] = field(default_factory=dict, compare=False)

    @cached_property
    def headers(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word for header in self.headers for word in parts(header))

    @cached_property
    def _by_loose_name(self) -> dict[str, list[Column]]:
        found: dict[str, list[Column]] = {}
        for column in self.columns:
            found.setdefault(loose(column.name), []).append(column)
        return found

    @cached_property
    def _spelt(self) -> str:
        return "\n".join(f" {' '.join(parts(header))} " for header in self.headers)

    def is_header(self, text: str) -> bool:
        return loose(text) in self._by_loose_name

    @cached_property
    def row_nouns(self) -> frozenset[str]:
        """The words for one row: "order", if the table is orders or starts with order_id."""
        first = parts(self.columns[0].name) if self.columns else ()
        keyed = first[:1] if len(first) == 2 and is_key(self.columns[0]) else ()
        return frozenset({"row", "record", "entry", *keyed, *parts(self.title)[-1:]})

    def listed(self) -> str:
        """Every name, unless the table is very wide."""
        names = [column.name for column in self.columns]
        return ", ".join(names) if len(names) <= _MOST_LISTED else listing(names)

    def fits(self, words: Sequence[str]) -> Mapping[Column, Fit]:
        """The columns that fit best, and how well."""
        if (key := tuple(words)) not in self._fits:
            self._fits[key] = self._best_fits(words)
        return self._fits[key]

    def _best_fits(self, words: Sequence[str]) -> dict[Column, Fit]:
        typed = " ".join(words)
        if named := self._by_loose_name.get(loose(typed)):
            return dict.fromkeys([c for c in named if c.name == typed] or named, Fit.WHOLE)
        said = tuple(part for word in words for part in parts(word) if part not in ("of", "the"))
        found = {column: fit for column in self.columns if (fit := self._fit(said, column))}
        whole: dict[Column, Fit] = {c: fit for c, fit in found.items() if fit is Fit.WHOLE}
        return whole or found

    def mentions(self, word: str) -> list[Column]:
        """The columns whose name has this word in some form."""
        if word not in self._mentions:
            said = [part for part in parts(word) if part not in _LITTLE]
            named = self._by_loose_name.get(loose(word), [])
            self._mentions[word] = [
                column
                for column in self.columns
                if column in named or any(_find(part, parts(column.name)) for part in said)
            ]
        return self._mentions[word]

    def spells(self, words: Sequence[str]) -> bool:
        """Whether the words stand in a column's name just so, one after another."""
        said = " ".join(part for word in words for part in parts(word))
        return f" {said} " in self._spelt

    def _fit(self, said: tuple[str, ...], column: Column) -> Fit | None:
        own, bare = _own_words(column.name)
        # Legal Entity Identifier (LEI) goes by either of its names.
        initials = "".join(word[0] for word in own[:-1])
        aliases = (own[:-1], own[-1:]) if len(initials) > 1 and own[-1] == initials else ()
        if any(_is_same(said, name) for name in (own, bare, *aliases)):
            return Fit.WHOLE
        if said == ("date",) and is_dated(column):
            return Fit.PART
        said = tuple(_find(word, own) or word for word in said)
        # People say "order total" for total, and "email address" for email.
        sayings = {said, said[:-1] if said and _may_follow(said[-1], column) else said}
        sayings |= {words[1:] for words in sayings if words and words[0] in self.row_nouns}
        sayings = {words for words in sayings if set(words) - _LITTLE and set(words) <= set(own)}
        if not sayings:
            return None
        names = {own, bare, *map(parts, column.name.split("/"))}
        names |= {name[:-1] for name in names if name and _is_type_word(name[-1])}
        names |= {name[1:] for name in names if name and name[0] in {*self.row_nouns, "is", "has"}}
        names |= {(word,) for word in own if word in _GENERIC}
        is_named = any(_is_same(words, name) for words in sayings for name in names)
        return Fit.PART if is_named else Fit.VAGUE


@lru_cache(maxsize=4096)
def _own_words(name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A column's words, with and without its unit. Term Months has one, but Birth Year has none."""
    own = tuple(word for word in parts(name) if word not in ("of", "the"))
    has_unit = len(own) > 1 and own[-1] in (*UNITS, "percent", "c", "f")
    return own, own[:-1] if has_unit and not _PERIOD.search(name) else own


def _is_same(said: tuple[str, ...], name: tuple[str, ...]) -> bool:
    has_order = _ORDERING.intersection(said) or sum(map(str.isdigit, said)) > 1
    return bool(said) and (said == name or (sorted(said) == sorted(name) and not has_order))


def _is_type_word(word: str) -> bool:
    return word in _TYPE_WORDS or word.isdigit()


def _may_follow(word: str, column: Column) -> bool:
    """Whether the word only repeats what type of value the column holds."""
    own = parts(column.name)
    return {
        "date": is_dated(column),
        "time": column.kind is Kind.TIMESTAMP,
        "amount": column.numeric and not is_key(column),
        "value": not is_key(column),
        "number": is_key(column) or "phone" in own,
        "code": column.kind is Kind.TEXT and len(own) == 1,
        "address": "email" in own,
        "flag": column.kind is Kind.BOOLEAN or column.name.endswith("?"),
    }.get(word, False)


@lru_cache(maxsize=65_536)
def _find(word: str, own: tuple[str, ...]) -> str | None:
    """The word of a name that this is, or is another form or a slip of."""
    if word in own:
        return word
    # A rating is no rate, and timing is no time.
    roots = [part for part in own if part != "rate" and part not in _TYPE_WORDS]
    forms = [part for part in roots if _stem(part) == _stem(word)]
    return next(iter(forms or [part for part in own if is_slip(word, part)]), None)

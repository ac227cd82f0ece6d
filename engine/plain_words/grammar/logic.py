"""Conditions under construction, and the questions that travel with them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any


class Nonsense(Exception):
    """This reading of the words makes no sense."""


def need(fits: object) -> None:
    if not fits:
        raise Nonsense


@dataclass(frozen=True)
class Question:
    """A reason to ask rather than draft."""

    message: str
    candidates: tuple[str, ...] = ()
    said: str = ""
    """The words that one of the candidates should replace."""
    lacks_column: bool = False
    readings: tuple[str, ...] = ()
    """The conditions that the words could mean, where there are several."""
    only_author_knows: bool = False
    """A model could only guess, so its draft carries the question as a warning."""
    is_far_fetched: bool = False
    """The data speaks against this reading, so it gives way to another."""
    is_unread: bool = False
    """The grammar found no reading at all, so the text may be SQL, or no rule."""


@dataclass(frozen=True)
class Logic:
    """A condition with its opposite, so that "never over 100" comes out as `<= 100`."""

    sql: str
    opposite: str
    columns: frozenset[str] = frozenset()
    questions: tuple[Question, ...] = ()
    joiner: str = ""
    halves: "tuple[Logic, Logic] | None" = None
    """Of an if-then: which rows it is about, and what it demands of them."""

    def __invert__(self) -> "Logic":
        flipped = {"AND": "OR", "OR": "AND"}.get(self.joiner, "")
        return Logic(self.opposite, self.sql, self.columns, self.questions, flipped)

    def asking(self, *questions: Question) -> "Logic":
        return replace(self, questions=(*self.questions, *questions))


def gathered(*parts: Any) -> tuple[frozenset[str], tuple[Question, ...]]:
    """The columns and the questions of several terms or conditions."""
    columns = frozenset(name for part in parts for name in part.columns)
    return columns, tuple(question for part in parts for question in part.questions)


def given(logic: Logic | None) -> Logic:
    if logic is None:
        raise Nonsense
    return logic


def all_of(conditions: Iterable[Logic]) -> Logic:
    parts = list(dict.fromkeys(conditions))
    if len(parts) == 1:
        return parts[0]
    return Logic(
        " AND ".join(f"({p.sql})" if p.joiner == "OR" else p.sql for p in parts),
        " OR ".join(f"({p.opposite})" if p.joiner == "OR" else p.opposite for p in parts),
        *gathered(*parts),
        "AND",
    )


def any_of(conditions: Iterable[Logic]) -> Logic:
    return ~all_of(~condition for condition in conditions)


def implies(condition: Logic | None, consequence: Logic) -> Logic:
    if condition is None:
        return consequence
    return replace(any_of([~condition, consequence]), halves=(condition, consequence))


def both_ways(one: Logic, other: Logic) -> Logic:
    same, differ = (f"({one.sql}) {sign} ({other.sql})" for sign in ("=", "<>"))
    return Logic(same, differ, *gathered(one, other))


def surely(logic: Logic) -> Logic:
    """Makes a condition false, and not unknown, where empty values leave it open."""
    tests = re.split(" AND | OR ", re.sub(r"'[^']*'|\"[^\"]*\"", "x", logic.sql))
    if all(re.search(r"NULL\)*$|^coalesce\(.*, FALSE\)$", test) for test in tests):
        return logic
    sql = f"coalesce({logic.sql}, FALSE)"
    return Logic(sql, f"NOT {sql}", logic.columns, logic.questions)

"""The ways in which a column of text can be understood."""

from collections.abc import Callable
from dataclasses import dataclass

from gatepost.engine.tables.options import ColumnType
from gatepost.engine.tables.session import literal
from gatepost.engine.tables.table import Spelling

SPACES = " \t\r\n\u00a0\u202f"


@dataclass(frozen=True)
class Reading:
    """One way to convert a column's text to an SQL type."""

    type: str
    convert: Callable[[str], str]
    """SQL that gives the value of a trimmed text, or NULL where it does not fit."""
    proven: bool = False
    """The look of the values shows that they all fit. A date, by contrast, may be 30 February."""
    option: tuple[str, str] | None = None
    """The `read` option that states what these values happened to show."""
    spelling: Spelling = "copy"
    """How the values give back their text."""
    described: bool = False
    """The user's `decimal` or `date_format` is about these values, so they are respelt."""


@dataclass(frozen=True)
class DecimalMarks:
    """What is known of a column's decimal mark."""

    decimal: str | None
    unsure: str
    """The marks that its file may use for decimals or for thousands."""
    by_user: bool = True
    """`decimal` is the user's option, and not that of cells that are stored as numbers."""


@dataclass(frozen=True)
class Rivals:
    """Readings to try on the values. If two fit and disagree, `doubt` is the answer."""

    readings: tuple[Reading, ...]
    doubt: str = ""
    advice: str = ""
    """What to do if none fits a registered column."""


@dataclass(frozen=True)
class Ambiguity:
    """A column that stays text until the user settles it. `reason` follows its name."""

    reason: str
    mark: ColumnType | None = None
    """The registered type that settles it, if one does."""


def bound(value: str, name: str, expression: str) -> str:
    """SQL for an expression that uses a value many times and computes it once."""
    return f"list_transform([{value}], lambda {name}: {expression})[1]"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def trimmed(text: str) -> str:
    return f"trim({text}, {literal(SPACES)})"


def one_of(text: str, values: tuple[str, ...]) -> str:
    return f"{text} IN ({', '.join(map(literal, values))})" if values else "false"

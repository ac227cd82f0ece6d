"""The handle to a snapshot: an immutable, ordered table and the logical types of its columns."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from gatepost.engine.english import count, listing, suggestion
from gatepost.engine.errors import GatepostError

NA_LIKE = ("NA", "N/A", "NULL", "na", "n/a", "null", "Null")
"""Empty among numbers or dates, and text among text."""
ROW_NUMBER = "__gatepost_row"
"""The column that holds a row's place in its table, while a query needs it."""
NOT_TEXT = "\ufdd0"
"""Starts a cell that its file states to be a number, date, Boolean or list.

Unicode sets this character aside for a program's internal use.
"""
WITHHELD = (
    "Names that may be cells are left out here. If the file should have a header row, check it."
)
_COPY = "__gatepost_text_"

Spelling = Literal["plain", "shortest", "point", "comma", "iso", "copy"]
"""As SQL spells the value (`4.10`), as `4.1` and `4`, as `4.1` and `4.0`, as `4,10`, with a `T`
before the time, or as a hidden column of text has it."""
Stated = Literal["text", "value", "mixed"]
"""What JSON or a workbook said that a column's cells are: text, anything else, or some of each."""


def copy_name(column: str) -> str:
    """The name of the hidden column that holds a column's delivered text."""
    return _COPY + column


class Kind(StrEnum):
    TEXT = "text"
    INTEGER = "integer"
    NUMBER = "number"
    DATE = "date"
    TIMESTAMP = "timestamp"
    BOOLEAN = "boolean"
    OTHER = "other"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    floating: bool = False
    """It holds binary floating point, so NaN and infinity can occur."""
    ambiguity: str | None = None
    """Why it was left as text though it looks like numbers or dates, and the option to set."""
    mixed: bool = False
    """It is text only because some of its values are no numbers or dates."""
    respelt: bool = False
    """The user described it, and its values are now spelt otherwise than they were delivered."""
    private: bool = False
    doubtful: bool = False
    """Its name may be a cell: it is from a row that may not be a header, or made from values."""
    untyped: bool = False
    """It has no value and no registered type, so it is text in name only."""
    spelling: Spelling | None = None
    """How to get its delivered text back. None if it is text, or the user described it."""
    stated: Stated | None = None
    """If it is `mixed`, the copy marks each cell that is `NOT_TEXT`."""
    unlike_spellings: bool = False
    """It stacks columns that spell one number differently, so its cells cannot be compared."""
    database_type: str | None = None
    """DuckDB's name for the type that this text had in its database, such as `INTERVAL`."""
    unexamined: bool = field(default=False, compare=False)
    """It may hold numbers, dates or times: its file stores it as text, or it has times of day."""
    only_null_is_empty: bool = field(default=False, compare=False)
    """The reader saw no blank text in it, and none like `NA`, so checks need not look for them.

    It is set only for a table that is read to be checked, since a step could make it untrue.
    """

    @property
    def is_restored(self) -> bool:
        """Whether SQL sees it as its `database_type`."""
        return bool(self.database_type) and self.kind is Kind.OTHER

    def as_database_type(self, text: str) -> str:
        """Returns SQL for the value of its text."""
        if self.database_type == "INTERVAL":
            # PostgreSQL writes `-1 days +02:00:00`, and Python `1 day, 2:00:00`.
            text = f"replace(replace({text}, '+', ''), ',', '')"
        return f"CAST({text} AS {self.database_type})"

    @property
    def has_copy(self) -> bool:
        return self.spelling == "copy"

    @property
    def stored_names(self) -> list[str]:
        return [self.name, copy_name(self.name)] if self.has_copy else [self.name]

    @property
    def may_be_codes(self) -> bool:
        """Whether it is numbers only by a guess, so that `4.1` and `4.10` may be two things."""
        return self.numeric and self.spelling is not None and self.stated != "value"

    @property
    def may_hold_placeholders(self) -> bool:
        """Whether a text such as NA may stand among its numbers or dates."""
        return self.has_copy and self.kind is not Kind.TEXT

    @property
    def numeric(self) -> bool:
        return self.kind in (Kind.INTEGER, Kind.NUMBER)

    @property
    def holds_text(self) -> bool:
        return self.kind is Kind.TEXT and not self.untyped

    def has_kind_of(self, other: "Column") -> bool:
        """Whether they are of one kind, where all numbers count as one."""
        return self.kind is other.kind or (self.numeric and other.numeric)


@dataclass(frozen=True)
class LeftOut:
    """How many rows of the delivered files are not in their table, by the reason."""

    titles: int = 0
    notes: int = 0
    blank_rows: int = 0
    totals: int = 0
    headers: int = 0

    def __add__(self, other: "LeftOut") -> "LeftOut":
        return LeftOut(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __bool__(self) -> bool:
        return any(astuple(self))

    def __str__(self) -> str:
        nouns = ("title line", "note", "blank row", "total", "repeated header")
        counts = zip(astuple(self), nouns, strict=True)
        return f"Left out {listing(count(n, noun) for n, noun in counts if n) or 'nothing'}."


@dataclass(frozen=True)
class Table:
    """A Parquet file, whose row order is the table's."""

    path: Path
    columns: tuple[Column, ...]
    rows: int
    spark: bool = False
    """It is kept for Spark: `path` leads to a folder of parts, whose names give their order."""
    left_out: LeftOut = LeftOut()
    arrow: bool = False
    """It is an Arrow file, made only to be queried: never kept, published or sent to Spark."""

    @cached_property
    def scanned(self) -> dict[object, Any]:
        """What scans have found out about it, remembered for as long as this handle lives."""
        return {}

    @property
    def parts(self) -> list[Path]:
        return sorted(self.path.resolve().glob("part-*.parquet")) if self.spark else [self.path]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def sure_names(self) -> list[str]:
        """The names that are known not to be cells, which alone may go to a shared place."""
        return [column.name for column in self.columns if not column.doubtful]

    @property
    def has_private(self) -> bool:
        return any(column.private for column in self.columns)

    def column(self, name: str) -> Column:
        return find_column(name, self.columns)


def loose(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", name).casefold())


def matching_names(name: str, names: Iterable[str]) -> list[str]:
    """The exact match, or else all that match when case, spaces and underscores are ignored."""
    known = list(names)
    return [name] if name in known else [other for other in known if loose(other) == loose(name)]


def find_column(name: str, columns: Iterable[Column]) -> Column:
    by_name = {column.name: column for column in columns}
    found = matching_names(name, by_name)
    if len(found) == 1:
        return by_name[found[0]]
    if found:
        fits = listing(f'"{other}"' for other in found)
        raise GatepostError(f'"{name}" fits the columns {fits}. Spell it exactly as one of them.')
    raise GatepostError(f'There is no column "{name}". {column_hint(name, by_name.values())}')


def column_hint(name: str, columns: Collection[Column]) -> str:
    """Returns the sentence that follows "there is no such column". It quotes no doubtful name."""
    sure = [column.name for column in columns if not column.doubtful]
    if len(sure) == len(columns):
        return suggestion(name, sure)
    return f"{suggestion(name, sure)} {WITHHELD}" if sure else WITHHELD


def inherit(made: Table, sources: Sequence[Column]) -> Table:
    """Carries over what was learnt about the columns that a step passed on."""
    by_name = {column.name.lower(): column for column in reversed(sources)}

    def inherited(column: Column) -> Column:
        old = by_name.get(column.name.lower(), column)
        if old.kind is not column.kind or column.untyped:
            return replace(column, private=old.private, doubtful=old.doubtful)
        spelling = kept_spelling(column, old)
        return replace(
            old,
            name=column.name,
            floating=column.floating,
            untyped=False,
            spelling=spelling,
            stated=old.stated if spelling == old.spelling else None,
        )

    return replace(made, columns=tuple(map(inherited, made.columns)))


def kept_spelling(made: Column, old: Column) -> Spelling | None:
    """Returns the spelling of a column that a step made by passing `old` on."""
    if made.has_copy:
        return "copy"
    is_same_type = (made.kind, made.floating) == (old.kind, old.floating)
    return old.spelling if is_same_type and not old.has_copy else None

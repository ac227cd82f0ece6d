"""Tells the column names that may be cells from those that are not, and keeps them out of text."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from gatepost.engine.english import full_stop
from gatepost.engine.tables.engines import open_tables
from gatepost.engine.tables.pages import MASK
from gatepost.engine.tables.session import quoted
from gatepost.engine.tables.table import WITHHELD, Column, Kind, Table, copy_name, loose

_LIKE_A_VALUE = re.compile(r"[^\s@]@[^\s@]+\.|(\d\D?){7}")
_DAY = re.compile(r"(19|20)\d\d\D?[01]\d\D?[0-3]\d")


@dataclass(frozen=True)
class ExpectedNames:
    """What a definition says of one table's columns."""

    registered: Collection[str] = ()
    """Those that it must have."""
    used: Collection[str] = ()
    """Those that its checks and first steps read."""
    mentioned: Collection[str] = ()
    """Every column's name that the user wrote, for whichever table."""


def with_doubts(table: Table, expected: ExpectedNames) -> Table:
    """Marks a file's names as doubtful, unless enough expected ones show that they are a header.

    A name that the user wrote, or nearly, gives nothing away. One that looks like an address or
    a long number stays doubtful even in a header, since a JSON key can be a value.
    """
    written = {loose(n) for n in (*expected.registered, *expected.used, *expected.mentioned)}
    is_header = _is_header(table, expected, written)

    def is_sure(name: str) -> bool:
        if loose(name) in written:
            return True
        return not has_value(name) and (is_header or _near(name, written))

    return replace(
        table, columns=tuple(replace(c, doubtful=not is_sure(c.name)) for c in table.columns)
    )


def has_value(text: str) -> bool:
    """Whether it holds what looks like an email address or a long number."""
    return bool(_LIKE_A_VALUE.search(_DAY.sub("", text)))


def _near(name: str, names: Collection[str]) -> bool:
    return loose(name) in names or bool(get_close_matches(loose(name), names, 1, 0.8))


def _is_header(table: Table, expected: ExpectedNames, written: Collection[str]) -> bool:
    names = {loose(name) for name in table.names}
    if wanted := {loose(name) for name in (*expected.registered, *expected.used)}:
        found, possible = sum(_near(name, names) for name in wanted), min(len(wanted), len(names))
        return 2 * found > possible or (2 * found == possible and not expected.registered)
    return not names.isdisjoint(written) or any(map(_stands_out, table.columns))


def _stands_out(column: Column) -> bool:
    """Whether it is a word above numbers or dates."""
    is_word = re.fullmatch(r"[^\W\d_][\w ()%/.-]+", column.name) and not re.fullmatch(
        r"column_\d+|n/?a|null|nan|none|nil|unknown|true|false", column.name, re.IGNORECASE
    )
    return bool(is_word) and column.kind not in (Kind.TEXT, Kind.OTHER)


def without_doubtful(text: str, tables: Iterable[Table]) -> str:
    """Returns a message with the tables' doubtful names masked, whoever put them there.

    A short or plain word is masked only in quotes, as it may belong to the sentence.
    """
    names, whole = {c.name for table in tables for c in table.columns if c.doubtful}, text
    for name in sorted(names, key=len, reverse=True):
        is_plain = len(name) < 4 or re.fullmatch("[a-z]+", name)
        before, after = (r"""(?<=["'`.])""", r"""(?=["'`])""")
        if not is_plain:
            before, after = r"(?<!\w)", r"(?!\w)"
        for form in {name, quoted(name)[1:-1], " ".join(name.split())}:
            text = re.sub(f"{before}{re.escape(form)}{after}", MASK, text, flags=re.IGNORECASE)
    return text if text == whole or WITHHELD in text else f"{full_stop(text)} {WITHHELD}"


def with_names_masked(table: Table, into: Path) -> Table:
    """Renames each private column whose name may be one of its cells, for a member to look at."""
    if not any(column.private and column.doubtful for column in table.columns):
        return table
    columns, values = [], []
    for number, column in enumerate(table.columns, 1):
        shown = column
        if column.private and column.doubtful:
            shown = Column(f"{MASK} {number}", column.kind, private=True, untyped=column.untyped)
        columns.append(shown)
        values.append(f"{quoted(column.name)} AS {quoted(shown.name)}")
        values += [quoted(copy_name(shown.name))] if shown.has_copy else []
    with open_tables({"t": table}, into=into, with_copies=True) as opened:
        made = opened.save(f"SELECT {', '.join(values)} FROM t", into)
    return replace(made, columns=tuple(columns))

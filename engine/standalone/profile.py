"""What a file is like, as far as starter checks need to know."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

from gatepost.engine.errors import Misfit
from gatepost.engine.tables.options import ColumnSpec, ColumnType, ReadOptions
from gatepost.engine.tables.query.choices import TableColumn
from gatepost.engine.tables.query.text_order import is_misordered
from gatepost.engine.tables.reader import ReadResult, SourceFile, read_delivery
from gatepost.engine.tables.reader.values.interpretations import one_of, trimmed
from gatepost.engine.tables.session import Session, quoted, session
from gatepost.engine.tables.spelling import spelled_sql
from gatepost.engine.tables.table import NA_LIKE, Column, Kind, LeftOut, Table

MOST_EMPTY_PERCENT = 5
_PLACEHOLDERS = ("-", "--", "?", ".", "n.a.", "N.A.", "#N/A", "None", "NaN", "nan", "\\N")
_KEY_WORDS = {"id", "key", "uuid", "no", "nr", "num", "number", "code", "ref", "reference", "sku"}
_MONEY_WORDS = {"amount", "price", "cost", "revenue", "salary", "fee", "balance", "premium"}
_PERCENT_WORDS = {"pct", "percent", "percentage"}
_LABEL_WORDS = {"year", "month", "day", "hour", "minute", "time", "zip", "postcode", "phone"}
_PLAIN_TYPES: dict[Kind, ColumnType] = {
    Kind.TEXT: "text",
    Kind.INTEGER: "integer",
    Kind.NUMBER: "number",
    Kind.DATE: "date",
    Kind.TIMESTAMP: "timestamp",
    Kind.BOOLEAN: "boolean",
}


@dataclass(frozen=True)
class Facts:
    """What the file shows about one column."""

    column: Column
    empty: int
    span: tuple[Decimal, Decimal] | None
    """The lowest and highest number, if all are finite."""
    placeholders: tuple[str, ...]
    """Texts in it that often mean empty."""
    mark: ColumnType | None
    """The registered type without which it would be text."""
    clashes: bool
    """As numbers, two of its values would become one, or a text such as NA would be lost."""
    misordered: bool
    """It is text that would sort wrongly, which registering it as text would allow."""

    @property
    def may_lose_text(self) -> bool:
        """Whether respelling its numbers could change their meaning, as it would for codes."""
        is_amount = self.is_named(_MONEY_WORDS | _PERCENT_WORDS)
        return self.clashes or not (is_amount or self.column.kind is Kind.INTEGER)

    @property
    def name(self) -> str:
        return self.column.name

    def is_named(self, words: set[str]) -> bool:
        spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name.replace("%", " pct "))
        return not words.isdisjoint(re.findall(r"[^\W_]+", spaced.lower()))

    @property
    def type(self) -> ColumnType | None:
        """None where the file does not prove one, or registering it would change a value."""
        column = self.column
        if column.untyped or column.ambiguity or set(self.placeholders) - set(NA_LIKE):
            return None
        if self.mark:
            return self.mark
        if column.kind is Kind.TEXT:
            is_open = column.mixed or self.misordered or column.stated in ("value", "mixed")
            return None if is_open else "text"
        is_respelt = column.may_be_codes and column.spelling not in ("plain", "comma")
        if column.stated in ("text", "mixed") or (is_respelt and self.may_lose_text):
            return None
        if column.may_be_codes and self.is_named(_KEY_WORDS | {"zip", "postcode", "phone"}):
            # The next file may have 007.
            return None
        if self.span and not self.is_named(_KEY_WORDS):
            if self.is_named(_PERCENT_WORDS):
                return "percentage" if self.span[0] >= 0 and self.span[1] <= 100 else "number"
            if self.is_named(_MONEY_WORDS):
                has_three_decimals = self.span[1].as_tuple().exponent == -3
                return "currency" if self.span[0] >= 0 and not has_three_decimals else "number"
        return _PLAIN_TYPES.get(column.kind)


@dataclass(frozen=True)
class FileProfile:
    read: Mapping[str, str]
    rows: int
    columns: tuple[Facts, ...]
    key: Facts | None
    """The column that most looks as if it identifies a row."""
    key_is_unique: bool
    main_number: Facts | None
    left_out: LeftOut
    widths: list[int]
    """Those of its columns, if it looks like a fixed-width file that was read as one column."""
    control_totals: dict[str, object]
    """The options of a `completeness` control that its leader or trailer bears out."""


def profile(file: SourceFile, stated: Mapping[str, str], scratch: Path) -> FileProfile:
    delivery, read, marks = _read_fully(file, stated, scratch)
    table = delivery.table
    with session({"data": table, **delivery.records}, with_copies=True) as opened:
        widths = [] if "widths" in read else _widths(opened, table)
        control_totals = _control_totals(opened, delivery)
        columns = _facts(opened, table, marks)
        key, is_unique = _key(opened, table.rows, columns)
    numbers = [facts for facts in columns if facts.span and facts is not key]
    numbers = [facts for facts in numbers if not facts.is_named(_KEY_WORDS)] or numbers
    main_number = max(
        numbers,
        key=lambda facts: (
            facts.is_named({"amount", "revenue", "total"}),
            facts.type == "currency",
            facts.column.kind is Kind.NUMBER,
            not facts.is_named(_LABEL_WORDS),
        ),
        default=None,
    )
    found = (table.left_out, widths, control_totals)
    return FileProfile(read, table.rows, columns, key, is_unique, main_number, *found)


def _widths(opened: Session, table: Table) -> list[int]:
    """Guesses fixed widths: a column starts after each place where every line has a space."""
    if len(table.columns) > 1 or table.columns[0].kind is not Kind.TEXT:
        return []
    query = f"SELECT coalesce({quoted(table.names[0])}, '') FROM data LIMIT 200"
    lines = [line for (line,) in opened.fetch(query)]
    width = max(map(len, lines), default=0)
    if len(lines) < 2 or width > 2_000 or not any("  " in line.strip() for line in lines):
        return []
    gaps = [all(line[at : at + 1] in " " for line in lines) for at in range(width)]
    starts = [at for at in range(1, width) if gaps[at - 1] and not gaps[at]]
    return [end - start for start, end in pairwise([0, *starts, width])] if starts else []


def _control_totals(opened: Session, delivery: ReadResult) -> dict[str, object]:
    def totals(view: str, table: Table) -> dict[str, Decimal]:
        numbers = (f"try_cast({quoted(name)}::VARCHAR AS DECIMAL(38, 9))" for name in table.names)
        [row] = opened.fetch(f"SELECT {', '.join(f'sum({n})' for n in numbers)} FROM {view}")
        return {name: total for name, total in zip(table.names, row, strict=True) if total}

    stated = {
        f"{kind}.{name}": value
        for kind, record in delivery.records.items()
        for name, value in totals(kind, record).items()
    }
    counts = [reference for reference, value in stated.items() if value == delivery.table.rows][:1]
    sums = {
        name: reference
        for name, total in (totals("data", delivery.table) if stated else {}).items()
        for reference, value in stated.items()
        if value == total and reference not in counts
    }
    options: dict[str, object] = {"exactly": counts[0]} if counts else {}
    return options | ({"sum": sums} if sums else {})


def read_options(texts: Mapping[str, str]) -> dict[str, Any]:
    """Options as they are typed at the terminal, in the shape that the YAML has them."""

    def shaped(option: str, text: str) -> Any:
        if option == "widths" or (option in ("leader", "trailer") and ":" in text):
            return dict(item.rpartition(":")[::2] for item in text.split(","))
        return text.split(",") if option in ("empty_values", "names", "leader", "trailer") else text

    return {option: shaped(option, text) for option, text in texts.items()}


def _read_fully(
    file: SourceFile, stated: Mapping[str, str], scratch: Path
) -> tuple[ReadResult, dict[str, str], Mapping[str, ColumnType]]:
    """Reads again with what the first reading showed, as tomorrow's file may not show it."""

    def inspect(read: Mapping[str, str], marks: Mapping[str, ColumnType], into: str) -> ReadResult:
        specs = {name: ColumnSpec(type=mark) for name, mark in marks.items()}
        options = ReadOptions.model_validate(read_options(read))
        return read_delivery([file], options, specs, scratch / into)

    seen = inspect(stated, {}, "plain")
    marks: Mapping[str, ColumnType] = {}
    if seen.marks:
        with suppress(Misfit):
            seen, marks = inspect(stated, seen.marks, "marked"), seen.marks
    shown = {key: min(values) for key, values in sorted(seen.shown.items()) if len(values) == 1}
    if "delimiter" not in shown and not marks and any(c.has_copy for c in seen.table.columns):
        # Between commas, "1,2" may as well be a list.
        shown.pop("decimal", None)
    if shown.keys() - stated.keys():
        with suppress(Misfit):
            again = inspect({**shown, **stated}, marks, "stated")
            pairs = zip(seen.table.columns, again.table.columns, strict=True)
            if all(before.kind in (Kind.TEXT, after.kind) for before, after in pairs):
                return again, {**shown, **stated}, marks
    return seen, dict(stated), marks


def _facts(opened: Session, table: Table, marks: Mapping[str, ColumnType]) -> tuple[Facts, ...]:
    def measures(column: Column) -> str:
        name = quoted(column.name)
        is_empty, span, found = f"{name} IS NULL", "NULL", "NULL"
        if column.numeric:
            span = f"[min({name})::VARCHAR, max({name})::VARCHAR]"
        elif column.holds_text:
            is_empty += f" OR {trimmed(name)} = ''"
            found = f"list(DISTINCT {name}) FILTER ({one_of(name, NA_LIKE + _PLACEHOLDERS)})"
        clashes = f"count(DISTINCT {spelled_sql(column)}) > count(DISTINCT {name})"
        return f"(count(*) FILTER ({is_empty}), {span}, {found}, {column.has_copy and clashes})"

    (row,) = opened.db.sql(f"SELECT {', '.join(map(measures, table.columns))} FROM data").fetchall()
    return tuple(
        Facts(
            column,
            empty,
            _span(ends or ()),
            tuple(sorted(found or ())),
            marks.get(column.name),
            clashes,
            is_misordered(TableColumn(table, column)),
        )
        for column, (empty, ends, found, clashes) in zip(table.columns, row, strict=True)
    )


def _span(ends: tuple[str | None, ...]) -> tuple[Decimal, Decimal] | None:
    numbers = [Decimal(end) for end in ends if end]
    is_usable = numbers and all(n.is_finite() and n.adjusted() < 30 for n in numbers)
    return (numbers[0], numbers[1]) if is_usable else None


def _key(opened: Session, rows: int, columns: tuple[Facts, ...]) -> tuple[Facts | None, bool]:
    full = [
        facts
        for facts in columns
        if 100 * facts.empty < MOST_EMPTY_PERCENT * rows and not facts.column.floating
    ]
    likely = [
        facts
        for facts in full
        if facts.column.kind in (Kind.TEXT, Kind.INTEGER)
        and (
            facts.is_named(_KEY_WORDS)
            or (facts is columns[0] and not facts.is_named(_MONEY_WORDS | _LABEL_WORDS))
        )
    ]
    likely.sort(key=lambda facts: not facts.is_named({"id", "key", "uuid"}))
    for facts in likely:
        distinct = f"SELECT count(DISTINCT {quoted(facts.name)}) FROM data"
        if opened.db.sql(distinct).fetchall()[0][0] == rows - facts.empty:
            return facts, True
    texts = [facts for facts in full if facts.column.kind is Kind.TEXT]
    return next(iter(likely or texts or full), None), False

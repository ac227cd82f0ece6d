"""Types the rest of a grid's columns, from all of their values, and writes the snapshot."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path

from gatepost.engine.config.fields import parse_value
from gatepost.engine.english import count
from gatepost.engine.errors import Misfit
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader.storage.grid import Field, Grid
from gatepost.engine.tables.reader.values.column_types import (
    Blank,
    Decider,
    Decision,
    Text,
    UnfitValues,
    is_empty,
)
from gatepost.engine.tables.reader.values.interpretations import (
    Ambiguity,
    DecimalMarks,
    Reading,
    matches,
    one_of,
    trimmed,
)
from gatepost.engine.tables.reader.values.numbers import TWO_MARKS, proves_decimal_comma
from gatepost.engine.tables.session import Session, quoted
from gatepost.engine.tables.spelling import is_marked, unmarked
from gatepost.engine.tables.table import Column, Kind, Table, copy_name

_AS_TYPED = ("text", "id")
_DECIMALS = "([0-9]{1,2}|[0-9]{4,})[^0-9]*"
"""What follows a mark that cannot stand for thousands."""


def needs_change(field: Field, declared: str | None, options: ReadOptions) -> bool:
    loses_copy = bool(declared) and field.column.has_copy
    has_stand_ins = _stand_in("c", field, options) != "false"
    return loses_copy or has_stand_ins or _needs_typing(field, declared, options)


def described(column: Column, declared: str | None) -> Column:
    """Returns a column without its delivered spelling, if it is registered with a type."""
    if declared and column.unexamined:
        column = replace(column, unexamined=False)
    if not (declared and (column.spelling or column.stated)):
        return column
    respelt = column.kind is not Kind.TEXT and column.spelling not in (None, "plain")
    return replace(column, spelling=None, stated=None, respelt=column.respelt or respelt)


def write_snapshot(
    opened: Session,
    grid: Grid,
    options: ReadOptions,
    declared: Mapping[int, str | None],
    kept: Sequence[int],
    into: Path,
) -> tuple[Table, dict[int, Decision]]:
    fields = grid.fields
    to_type = {
        i: declared.get(i) for i in kept if _needs_typing(fields[i], declared.get(i), options)
    }
    decimals = _marks_beside_numbers(opened, grid, to_type, options)
    percents = _with_percent_cells(opened, grid, to_type)
    texts = "".join(
        f", {_cell_to_type(fields[i], f'c{i}', decimals.get(i), i in percents)} AS x{i}"
        for i in to_type
    )
    rows = f"SELECT *{texts} FROM ({grid.query})"
    decider = Decider(opened, options)
    decisions = _decide(decider, grid, rows, to_type, decimals)
    for index in sorted(decisions):
        _refuse_misfit(decider, grid, rows, index, decisions[index], to_type[index])
    columns, values = [], []
    for index in kept:
        field, cell = fields[index], f"c{index}"
        if index in decisions:
            column = _decided(field, decisions[index], to_type[index])
            value = _value(field, index, decisions[index], options)
            copy = field.text(cell) if column.stated == "mixed" else _delivered(field, cell)
        else:
            column, copy = described(field.column, declared.get(index)), copy_name(cell)
            value = f"CASE WHEN {_stand_in(cell, field, options)} THEN NULL ELSE {cell} END"
        columns.append(column)
        stored = zip((value, copy), column.stored_names, strict=False)
        values += [f"{sql} AS {quoted(name)}" for sql, name in stored]
    table = opened.save(f"SELECT {', '.join(values)} FROM ({rows})", into)
    typed = (
        replace(column, kind=saved.kind, floating=saved.floating, untyped=saved.untyped)
        for column, saved in zip(columns, table.columns, strict=True)
    )
    return replace(table, columns=tuple(typed)), decisions


def _columns_where(opened: Session, grid: Grid, tests: Mapping[int, str]) -> set[int]:
    """Returns the columns whose test, an SQL aggregate, holds."""
    if not tests:
        return set()
    [found] = opened.db.sql(f"SELECT {', '.join(tests.values())} FROM ({grid.query})").fetchall()
    return {index for index, holds in zip(tests, found, strict=True) if holds}


def _has_text_cell(grid: Grid, index: int, pattern: str) -> str:
    text = grid.fields[index].text(f"c{index}")
    return f"bool_or(NOT {is_marked(text)} AND {matches(text, pattern)})"


def _marks_beside_numbers(
    opened: Session, grid: Grid, columns: Iterable[int], options: ReadOptions
) -> dict[int, str]:
    """The decimal mark of the text cells, in each column that also has number cells."""
    mixed = [index for index in columns if grid.fields[index].marked]
    if options.decimal:
        return dict.fromkeys(mixed, options.decimal)
    proofs = {index: _has_text_cell(grid, index, f"[^,]*[0-9],{_DECIMALS}") for index in mixed}
    with_comma = _columns_where(opened, grid, proofs)
    return {index: "," if index in with_comma else "." for index in mixed}


def _reads_two_ways(grid: Grid, index: int, unsure: str) -> str:
    """SQL for whether a column has a text cell such as `1.500`, and none that shows its mark.

    Its number cells show nothing, since they have a point in every country.
    """
    endings = "|".join(["[.][0-9]{2}0", *(f"[{mark}][0-9]{{3}}" for mark in unsure)])
    doubt = _has_text_cell(grid, index, f"[^0-9]*[1-9][0-9]{{0,2}}({endings})[^0-9]*")
    return f"{doubt} AND NOT {_has_text_cell(grid, index, f'.*[0-9][.,]{_DECIMALS}')}"


def _with_percent_cells(opened: Session, grid: Grid, to_type: Mapping[int, str | None]) -> set[int]:
    """The columns of figures in which a number cell is formatted as a percentage.

    A sheet stores 12.5% as 0.125, so a 0.2 beside it is 20% however it is formatted.
    """
    tests = {}
    for index, type_ in to_type.items():
        field = grid.fields[index]
        if type_ == "percentage" and field.column.stated in ("value", "mixed"):
            text = field.text(f"c{index}")
            is_number = is_marked(text) if field.marked else "true"
            tests[index] = f"bool_or({is_number} AND ends_with({text}, '%'))"
    return _columns_where(opened, grid, tests)


def _decide(
    decider: Decider,
    grid: Grid,
    rows: str,
    to_type: Mapping[int, str | None],
    decimals: Mapping[int, str],
) -> dict[int, Decision]:
    stored = {
        index
        for index, type_ in to_type.items()
        if not type_ and grid.fields[index].column.unexamined and decider.options.describes_text
    }
    texts: dict[int, Decision] = {
        index: Text(certain=True, mixed=not type_ and grid.fields[index].column.mixed)
        for index, type_ in to_type.items()
        if type_ in _AS_TYPED
        or (grid.fields[index].type == "VARCHAR" and not type_ and index not in stored)
    }
    declared = {index: type_ for index, type_ in to_type.items() if index not in texts}
    specimens = decider.survey(rows, declared)
    unsure = ".," if any(map(proves_decimal_comma, specimens.values())) else grid.unsure

    def marks(index: int) -> DecimalMarks:
        field, stated = grid.fields[index], decider.options.decimal
        if field.holds_values or (field.type and field.column.numeric):
            return DecimalMarks(".", "", by_user=False)
        return DecimalMarks(decimals.get(index, stated), unsure, by_user=bool(stated))

    decisions = decider.decide(rows, declared, specimens, {i: marks(i) for i in declared})
    doubts = {
        index: _reads_two_ways(grid, index, unsure + "." * (to_type[index] == "currency"))
        for index in decimals
        if isinstance(decisions.get(index), Reading) and not decider.options.decimal
    }
    decisions |= dict.fromkeys(_columns_where(decider.opened, grid, doubts), Ambiguity(TWO_MARKS))
    for index in stored:
        # What a file stores as text stays text, unless the user's options are about its values.
        found = decisions[index]
        if not (isinstance(found, Ambiguity) or (isinstance(found, Reading) and found.described)):
            texts[index] = Text(certain=True)
    return decisions | texts


def _delivered(field: Field, cell: str) -> str:
    return unmarked(field.text(cell)) if field.marked else field.text(cell)


def _cell_to_type(field: Field, cell: str, decimal: str | None, as_percent: bool) -> str:
    """SQL for the text to type. A number cell stays that number, whatever `decimal` is."""
    if field.type and field.column.kind is not Kind.TEXT:
        return f"{cell}::VARCHAR"
    if not (field.marked or field.holds_values):
        return field.text(cell)
    # As text, 12E3 would be taken for a code.
    number = f"regexp_replace({_delivered(field, cell)}, '^([-0-9.]+)[eE]([0-9])', '\\1e+\\2')"
    if as_percent:
        number = f"regexp_replace({number}, '^[-0-9.]+$', '\\0e+2')"
    if field.holds_values:
        return number
    if decimal == ",":
        number = f"replace({number}, '.', ',')"
    return f"CASE WHEN {is_marked(field.text(cell))} THEN {number} ELSE {field.text(cell)} END"


def _stand_in(cell: str, field: Field, options: ReadOptions) -> str:
    """SQL for a stored number or date that `empty_values` lists, such as -999."""
    values = map(parse_value, options.empty_values)
    if field.column.spelling:
        return "false"
    if field.column.numeric:
        numbers = [f"{value:f}" for value in values if isinstance(value, Decimal)]
        return f"{cell} IN ({', '.join(numbers)})" if numbers else "false"
    days = tuple(str(value) for value in values if isinstance(value, date))
    return one_of(cell, days if field.type == "DATE" else ())


def _needs_typing(field: Field, declared: str | None, options: ReadOptions) -> bool:
    """Whether a column must go through its text. One that is stored as registered need not."""
    column = field.column
    if field.type is None or (field.type == "VARCHAR" and options.empty_values):
        return True
    if column.unexamined and options.describes_text and not declared:
        return True
    suits = {
        None: True,
        "text": field.type == "VARCHAR",
        "id": field.type == "VARCHAR",
        "integer": column.kind is Kind.INTEGER,
        "date": column.kind is Kind.DATE,
        "timestamp": column.kind is Kind.TIMESTAMP,
        "boolean": column.kind is Kind.BOOLEAN,
    }
    return not suits.get(declared, column.numeric)


def _refuse_misfit(
    decider: Decider, grid: Grid, rows: str, index: int, decision: Decision, declared: str | None
) -> None:
    column = f'"{grid.fields[index].name}"'
    if isinstance(decision, Ambiguity) and declared:
        raise Misfit(f"{grid.name}: the column {column} {decision.reason}")
    if isinstance(decision, UnfitValues):
        ((first, value),) = decider.opened.db.sql(
            f"""
            SELECT place, cell
            FROM (SELECT row_number() OVER () - 1 AS place, x{index} AS cell FROM ({rows}))
            WHERE NOT {is_empty("cell", decider.options)}
              AND ({decision.reading.convert(trimmed("cell"))}) IS NULL
            ORDER BY place LIMIT 1
            """
        ).fetchall()
        verb, which = ("does", "It") if decision.values == 1 else ("do", "The first")
        raise Misfit(
            f"The column {column} is registered as {declared}, but "
            f"{count(decision.values, 'value')} {verb} not fit. "
            f"{which} is in {grid.locate(first)}. {decision.advice}",
            detail=f"The value is {value[:200]!r}.",
        )


def _value(field: Field, index: int, decision: Decision, options: ReadOptions) -> str:
    if isinstance(decision, Reading):
        converted = decision.convert(trimmed(f"x{index}"))
        return f"CASE WHEN NOT {is_empty(f'x{index}', options)} THEN {converted} END"
    if isinstance(decision, Blank):
        return "NULL"
    text = _delivered(field, f"c{index}")
    listed = one_of(trimmed(text), options.empty_texts)
    # Parquet tells empty text from null. In other formats, only a copy does.
    kept = text if field.type and not field.column.has_copy else f"nullif({text}, '')"
    return f"CASE WHEN {listed} THEN NULL ELSE {kept} END"


def _decided(field: Field, decision: Decision, declared: str | None) -> Column:
    """What is known of a column besides its type, which the stored values give."""
    old = field.column
    column = Column(
        old.name, Kind.TEXT, stated=old.stated, private=old.private, doubtful=old.doubtful
    )
    if isinstance(decision, Reading):
        is_time = old.stated == "value" and decision.type.startswith("TIMESTAMP")
        if declared or decision.described or is_time:
            return replace(column, stated=None, respelt=old.respelt or decision.spelling != "plain")
        return replace(column, spelling="copy" if old.stated == "mixed" else decision.spelling)
    if declared:
        return replace(column, stated=None, respelt=old.respelt)
    if isinstance(decision, Blank):
        return replace(column, spelling="copy" if decision.has_spaces else None)
    column = replace(column, spelling="copy" if old.stated in ("mixed", "text") else None)
    if isinstance(decision, Ambiguity):
        return replace(column, ambiguity=f'The column "{column.name}" {decision.reason}')
    text = decision if isinstance(decision, Text) else Text(certain=True)
    return replace(column, mixed=text.mixed, unexamined=old.unexamined or text.has_times)

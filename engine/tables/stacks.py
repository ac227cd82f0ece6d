"""Puts several tables one under another, for people to look at."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from gatepost.engine.tables.engines import as_one_file
from gatepost.engine.tables.session import literal, quoted, session
from gatepost.engine.tables.spelling import spelled_sql
from gatepost.engine.tables.table import Column, Kind, Table, copy_name

Part = tuple[Mapping[str, str | None], Table]
"""A table, and the labels that go before each of its rows."""


def stacked(parts: Sequence[Part], into: Path) -> Table:
    """Matches columns by name. Every cell keeps its spelling, and is private if any of them is."""
    namesakes = defaultdict(list)
    for column in (column for _, table in parts for column in table.columns):
        namesakes[column.name.lower()].append(column)
    columns = {name: _merged(found) for name, found in namesakes.items()}
    tables, selects = {}, []
    for number, (labels, table) in enumerate(parts):
        tables[name := f"t{number}"] = as_one_file(table, into.with_name(f"{into.name}-{number}"))
        cells = [
            f"{literal(v) if v else 'NULL'}::VARCHAR AS {quoted(k)}" for k, v in labels.items()
        ]
        cells += [_cells(own, columns[own.name.lower()]) for own in table.columns]
        selects.append(f"SELECT {', '.join(cells)} FROM {name}")
    with session(tables, files=[into], with_copies=True) as opened:
        made = opened.save(" UNION ALL BY NAME ".join(selects), into)
    return Table(into, (*made.columns[: len(parts[0][0])], *columns.values()), made.rows)


def _merged(found: Sequence[Column]) -> Column:
    kinds = {column.kind for column in found}
    if kinds == {Kind.INTEGER, Kind.NUMBER}:
        kinds = {Kind.NUMBER}
    kind = kinds.pop() if len(kinds) == 1 and Kind.OTHER not in kinds else Kind.TEXT
    return Column(
        found[0].name,
        kind,
        floating=any(column.floating for column in found),
        private=any(column.private for column in found),
        spelling=None if kind is Kind.TEXT else "copy",
    )


def _cells(own: Column, merged: Column) -> str:
    text, name = spelled_sql(own), quoted(merged.name)
    if merged.has_copy:
        return f"{quoted(own.name)} AS {name}, {text} AS {quoted(copy_name(merged.name))}"
    return f"{text} AS {name}"

"""Stored tables as one query, with the columns that still have to be typed as text."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from gatepost.engine.tables.session import Session, literal, quoted
from gatepost.engine.tables.spelling import spelled_sql
from gatepost.engine.tables.table import NOT_TEXT, Column, Kind, Table, copy_name, loose

EMPTY_TYPE = '"NULL"'
"""DuckDB's type for a column with no values. SQL may use it as a number, a date or text."""


@dataclass(frozen=True)
class Field:
    column: Column
    type: str | None
    """The SQL type. None for text that still has to be typed."""
    marked: bool = False
    """In that text, each cell that its file did not store as text starts with `NOT_TEXT`."""

    @property
    def name(self) -> str:
        return self.column.name

    def stored(self, cell: str) -> list[str]:
        """The names under which a grid has the field, given the first."""
        return [cell, copy_name(cell)] if self.type and self.column.has_copy else [cell]

    def text(self, cell: str) -> str:
        """SQL for the cell as it was delivered, with its mark if it has one."""
        if self.type is None:
            return cell
        return spelled_sql(replace(self.column, name=cell, stated=None))

    @property
    def holds_values(self) -> bool:
        """Whether its numbers were stored as numbers, so that their decimal mark is a point."""
        column = self.column
        return column.stated == "value" or (column.numeric and not column.spelling)


@dataclass(frozen=True)
class Grid:
    """A query that gives a table's rows, and what is known of its columns."""

    name: str
    fields: Sequence[Field]
    query: str
    """The rows in file order, with the fields as c0, c1 and so on."""
    locate: Callable[[int], str]
    """Where the row at an index is, such as `orders.csv, line 7`."""
    unsure: str = ","
    """The marks that could be decimal or thousands."""

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]


def stored_grid(
    opened: Session, table: Table, name: str, undecided: frozenset[str] = frozenset()
) -> Grid:
    scan = opened.scan(table)
    relation = opened.db.sql(f"FROM {scan}" if table.columns else "SELECT NULL")
    types = dict(zip(relation.columns, map(str, relation.types), strict=True))
    fields = [
        Field(c, None if c.name in undecided else types[c.name], marked=c.stated == "mixed")
        for c in table.columns
    ]
    selected = [
        f"{quoted(old)} AS {new}"
        for index, field in enumerate(fields)
        for old, new in zip(field.stored(field.name), field.stored(f"c{index}"), strict=True)
    ]
    rows = f"SELECT {', '.join(selected)} FROM {scan}" if fields else f"FROM range({table.rows})"
    return Grid(name, fields, rows, lambda index: f"{name}, row {index + 1:,}")


def stack(opened: Session, grids: Sequence[Grid]) -> Grid:
    """One grid after another, with their columns lined up by name."""
    if len(grids) == 1:
        return grids[0]
    names: list[str] = []
    places = [_line_up(grid, names) for grid in grids]
    fields = [
        _common(
            name, [g.fields[p[index]] for g, p in zip(grids, places, strict=True) if index in p]
        )
        for index, name in enumerate(names)
    ]

    def lined_up(grid: Grid, place: dict[int, int]) -> str:
        cells = []
        for index, field in enumerate(fields):
            own = grid.fields[place[index]] if index in place else None
            values = _as_common(own, field, f"c{place.get(index)}")
            cells += [f"{v} AS {n}" for v, n in zip(values, field.stored(f"d{index}"), strict=True)]
        return f"SELECT {', '.join(cells) or 'NULL'} FROM ({grid.query})"

    def locate(index: int) -> str:
        sizes = (opened.db.sql(f"SELECT count(*) FROM ({g.query})").fetchall()[0][0] for g in grids)
        starts = [0, *accumulate(sizes)]
        which = bisect_right(starts, index) - 1
        return grids[which].locate(index - starts[which])

    renamed = ", ".join(
        f"{old} AS {new}"
        for index, field in enumerate(fields)
        for old, new in zip(field.stored(f"d{index}"), field.stored(f"c{index}"), strict=True)
    )
    return Grid(
        f"{grids[0].name} and {len(grids) - 1:,} more",
        fields,
        f"SELECT {renamed or 'NULL'} FROM ({' UNION ALL '.join(map(lined_up, grids, places))})",
        locate,
        max((grid.unsure for grid in grids), key=len),
    )


def _is_empty(field: Field) -> bool:
    return field.type == EMPTY_TYPE and not field.column.has_copy


def _common(name: str, fields: Sequence[Field]) -> Field:
    """Returns one field for several files'. If they differ, it is typed again from its text."""
    filled = [field for field in fields if not _is_empty(field)] or fields
    first, columns = filled[0], [field.column for field in filled]
    if len({(f.type, f.column.spelling, f.column.stated, f.column.kind) for f in filled}) == 1:
        mixed, respelt = any(c.mixed for c in columns), any(c.respelt for c in columns)
        column = replace(first.column, name=name, mixed=mixed, respelt=respelt)
        column = replace(column, unexamined=any(c.unexamined for c in columns))
        return replace(first, column=replace(column, only_null_is_empty=False))
    stated = {column.stated for column in columns}
    own = stated.pop() if len(stated) == 1 else None if None in stated else "mixed"
    if all(field.holds_values for field in filled):
        return Field(Column(name, Kind.TEXT, stated="value"), None)
    marked = any(field.marked or field.holds_values for field in filled)
    return Field(Column(name, Kind.TEXT, stated=own), None, marked)


def _as_common(own: Field | None, common: Field, cell: str) -> list[str]:
    if own is None or _is_empty(own):
        return [f"NULL::{common.type or 'VARCHAR'}", "NULL::VARCHAR"][: len(common.stored(cell))]
    if common.type:
        return common.stored(cell)
    text = own.text(cell)
    if common.marked and own.holds_values:
        return [f"{literal(NOT_TEXT)} || {text}"]
    return [text]


def _line_up(grid: Grid, names: list[str]) -> dict[int, int]:
    """For each of `names` that the grid has, where it has it. Its other columns join `names`."""
    own = {name.lower(): position for position, name in enumerate(grid.names)}
    place = {i: own.pop(name.lower()) for i, name in enumerate(names) if name.lower() in own}
    free = {loose(name): index for index, name in enumerate(names) if index not in place}
    for name, position in own.items():
        index = free.pop(loose(name), len(names))
        if index == len(names):
            names.append(grid.fields[position].name)
        place[index] = position
    return place

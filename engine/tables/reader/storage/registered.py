"""Matches a table's columns with those that the user registered."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gatepost.engine.english import listing
from gatepost.engine.errors import Misfit, Unreadable
from gatepost.engine.tables.options import ColumnSpec
from gatepost.engine.tables.reader.storage.grid import Field, Grid
from gatepost.engine.tables.table import WITHHELD, Column, Kind, Table, column_hint, matching_names

Columns = Mapping[str, ColumnSpec]


def require_columns(table: Table, columns: Columns) -> None:
    missing = [
        name
        for name, spec in columns.items()
        if not spec.optional and not matching_names(name, table.names)
    ]
    if len(missing) == 1:
        hint = column_hint(missing[0], table.columns)
        raise Misfit(f'The registered column "{missing[0]}" is missing. {hint}')
    if missing:
        names = listing(f'"{name}"' for name in missing)
        has = [f"The table has {listing(table.sure_names)}."] if table.sure_names else []
        has += [WITHHELD] if table.sure_names != table.names else []
        raise Misfit(" ".join([f"The registered columns {names} are missing.", *has]))


def require_in_all_or_none(grids: Sequence[Grid], columns: Columns) -> None:
    """Refuses a registered column that only some files have, which stacking would hide."""
    shaped = [grid for grid in grids if grid.fields]
    for name, spec in columns.items():
        lacking = [grid.name for grid in shaped if not matching_names(name, grid.names)]
        if not spec.optional and 0 < len(lacking) < len(shaped):
            raise Misfit(
                f'{listing(lacking)}: the registered column "{name}" is missing, though the other '
                "files have it. Fix the file, or mark the column `optional: true`."
            )


def with_columns(grid: Grid, columns: Columns) -> Grid:
    """Gives the registered columns to a grid that has none, as from an empty JSON list."""
    if grid.fields:
        return grid
    names = [name for name, spec in columns.items() if not spec.optional]
    if not names:
        raise Unreadable(
            f"{grid.name}: it is empty: no record has a field. If that may happen, register "
            "the table's `columns`."
        )
    cells = ", ".join(f"NULL::VARCHAR AS c{index}" for index in range(len(names)))
    fields = [Field(Column(name, Kind.TEXT), None) for name in names]
    return replace(grid, fields=fields, query=f"SELECT {cells} FROM ({grid.query})")


def declared_types(where: str, names: Sequence[str], columns: Columns) -> dict[int, str | None]:
    """The type of each registered column, by its position."""
    declared: dict[int, str | None] = {}
    for name, spec in columns.items():
        found = matching_names(name, names)
        if len(found) > 1:
            fits = listing(f'"{other}"' for other in found)
            raise Misfit(
                f'{where}: the registered column "{name}" fits {fits}. '
                "Spell it exactly as one of them."
            )
        if found:
            declared[names.index(found[0])] = spec.type
    return declared


def with_privacy(table: Table, columns: Columns) -> Table:
    private = {
        found
        for name, spec in columns.items()
        if spec.private
        for found in matching_names(name, table.names)
    }
    marked = (replace(c, private=c.private or c.name in private) for c in table.columns)
    return replace(table, columns=tuple(marked))

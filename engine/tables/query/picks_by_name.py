"""Finds what the results of a query pick from, where only their names can say, as after UNPIVOT."""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from gatepost.engine.tables.query.choices import Choice, Choices, TableColumn
from gatepost.engine.tables.sql import tuple_members
from gatepost.engine.tables.table import Column, Table


def picks_by_name(
    query: exp.Expr, tables: Mapping[str, Table], made: Table
) -> dict[str, list[Choice]]:
    """Returns each result's choices. A name means anything in the query that is so named."""
    choices = Choices(tables)
    passed = {name.lower() for name in made.names}

    def behind(name: str, result: Column, seen: frozenset[str]) -> Iterator[Choice]:
        makers = [] if name in seen else [*_aliased(query, name)]
        for maker in makers or _pivoted(query, name):
            if maker.find(exp.Columns):
                left = passed | {one.name.lower() for one in maker.find_all(exp.Column)}
                yield from _of_kind(tables, result, left)
                continue
            for one in choices.of(maker):
                inner = one.name.lower() if isinstance(one, exp.Column) else None
                further = (
                    [*behind(inner, result, seen | {name})] if inner and name not in seen else []
                )
                yield from further or [one]

    return {
        column.name: found
        for column in made.columns
        if (found := [*behind(column.name.lower(), column, frozenset())])
    }


def may_compare(query: exp.Expr, column: str) -> bool:
    """Whether the query may do more with this column than add it up."""
    if query.find(exp.Columns, exp.PositionalColumn) or not all(
        map(_names_its_columns, query.find_all(exp.Table))
    ):
        return True
    names = {column.lower(), *(t.alias_or_name.lower() for t in query.find_all(exp.Table))}
    uses = (one for one in query.find_all(exp.Column) if one.name.lower() in names)
    return not all(isinstance(one.parent, exp.Sum | exp.Avg) for one in uses)


def _names_its_columns(table: exp.Table) -> bool:
    """Whether what reads this table uses no column of it that it does not name."""
    if table.alias_column_names or table.args.get("pivots") or table.args.get("joins"):
        return False
    if isinstance(reader := table.parent, exp.Pivot):
        return bool(reader.args.get("group")) and not reader.unpivot
    select = reader.parent if isinstance(reader, exp.From) else None
    if not isinstance(select, exp.Select) or select.args.get("joins"):
        return False
    stars = (star for one in select.selects for star in one.find_all(exp.Star))
    return all(isinstance(star.parent, exp.Count) for star in stars)


def _aliased(query: exp.Expr, name: str) -> Iterator[exp.Expr]:
    for select in query.find_all(exp.Select):
        yield from (one.this for one in select.selects if one.alias.lower() == name)


def _pivoted(query: exp.Expr, name: str) -> Iterator[exp.Expr]:
    """Yields what a PIVOT or an UNPIVOT puts into a column of this name."""
    for pivot in query.find_all(exp.Pivot):
        # The statement has a table of its own, and the clause follows one.
        keys = pivot.expressions if pivot.this else pivot.fields
        if pivot.unpivot:
            yield from _unpivoted(pivot, name)
            continue
        totals = (pivot.args.get("using") or ()) if pivot.this else pivot.expressions
        labels = (one.alias_or_name.lower() for key in keys[:1] for one in key.expressions)
        if any(f"{name}_".startswith(f"{label}_") for label in labels):
            named = [one for one in totals if one.alias and name.endswith(f"_{one.alias.lower()}")]
            yield from named or totals


def _unpivoted(pivot: exp.Pivot, name: str) -> Iterator[exp.Expr]:
    if pivot.this:
        into, groups = pivot.args.get("into"), pivot.expressions
        values = into.expressions if into else [exp.column("value")]
    else:
        values, groups = pivot.expressions, [one for key in pivot.fields for one in key.expressions]
    names = [one.name.lower() for value in values for one in tuple_members(value)]
    if name in names:
        for group in groups:
            yield from tuple_members(group)[names.index(name) :][:1]


def _of_kind(tables: Mapping[str, Table], result: Column, but: set[str]) -> Iterator[TableColumn]:
    for table in tables.values():
        for column in table.columns:
            if column.has_kind_of(result) and column.name.lower() not in but:
                yield TableColumn(table, column)

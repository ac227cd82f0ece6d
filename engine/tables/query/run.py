"""Runs the SELECT of a `sql` step or of a `query` check."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import duckdb
from sqlglot import exp

from gatepost.engine.config.fields import Parameters
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.database_types import require_ordered_alike, restored, savable
from gatepost.engine.tables.engines import Engine, open_tables
from gatepost.engine.tables.query.choices import Choice, Choices, columns_among
from gatepost.engine.tables.query.guarded_divisions import with_guards
from gatepost.engine.tables.query.lineage import traced
from gatepost.engine.tables.query.names import require_unambiguous, resolved
from gatepost.engine.tables.query.origins import Origin, Survey
from gatepost.engine.tables.query.picks import with_picked_spelling
from gatepost.engine.tables.query.picks_by_name import may_compare, picks_by_name
from gatepost.engine.tables.query.text_order import require_true_order
from gatepost.engine.tables.query.texts import is_guessed
from gatepost.engine.tables.query.trace import Trace, trace
from gatepost.engine.tables.query.undefined import with_nan_refused
from gatepost.engine.tables.session import Session, explain, quoted, session
from gatepost.engine.tables.spelling import require_distinct_values
from gatepost.engine.tables.sql import ONE_SELECT, parse, to_sql
from gatepost.engine.tables.table import Column, Kind, Table, inherit, kept_spelling


def run_query(
    sql: str,
    tables: Mapping[str, Table],
    into: Path,
    *,
    parameters: Parameters,
    zone: str,
    timeout: timedelta,
    only_shown: bool = False,
) -> Table:
    """Saves the query's rows at `into` or beside it, and returns them.

    `only_shown` rows go to no output. So a value may be respelt, their order does not matter, and
    a division by zero gives infinity.
    """
    text, tree, stored = resolved(sql, tables, parameters)
    _require_one_select(text)
    used = {name: restored(table, keep_text=not only_shown) for name, table in stored.items()}
    sources = [column for table in used.values() for column in table.columns]
    sources += require_unambiguous(tree, sources)
    require_ordered_alike(tree, sources)
    with Survey(used) as survey:
        found = trace(tree, used, survey)
        choices = Choices(used, found.written if found else None)
        require_true_order(found.written if found else tree, choices, order_goes_out=not only_shown)
        if not found:
            for table in used.values():
                require_distinct_values(table, "this query", partial(may_compare, tree))
        rewritten = _with_copies(text, found, used, survey) if found and found.rewritten else None
    query, types = savable(rewritten or text, used, with_copies=bool(rewritten))
    with open_tables(
        used or tables,
        into=into,
        timeout=timeout,
        zone=zone,
        with_copies=bool(rewritten),
        zero_divides=only_shown,
    ) as opened:
        saved = _save(opened, query, into, strict=not only_shown)
    made = inherit(saved, sources)
    if found and len(found.results) == len(made.columns):
        picks = [choices.of(found.written, place) for place in range(len(found.results))]
        columns = map(_as_followed, made.columns, saved.columns, found.results, picks)
        made = replace(made, columns=tuple(columns))
        picked = zip(made.names, picks, found.results, strict=True)
        untraced = {name: among for name, among, origin in picked if not origin}
    else:
        _require_no_lost_copy(made, sources)
        untraced = {} if only_shown else picks_by_name(tree, used, made)
    with Survey(used) as survey:
        made = made if only_shown else with_picked_spelling(made, untraced, survey, timeout)
    typed = (replace(c, database_type=types.get(c.name, c.database_type)) for c in made.columns)
    return traced(tree, used, replace(made, columns=tuple(typed)))


def traced_again(
    sql: str, tables: Mapping[str, Table], made: Table, parameters: Parameters
) -> Table:
    """Returns what a query made, marked as it would be if it ran on these tables now."""
    _, tree, used = resolved(sql, tables, parameters)
    return traced(tree, used, made)


def _require_one_select(text: str) -> None:
    """Asks DuckDB too, since its parser may see a statement where sqlglot's saw none."""
    try:
        statements = duckdb.extract_statements(text)
    except duckdb.Error as error:
        raise explain(error) from None
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise GatepostError(ONE_SELECT)


def _save(opened: Engine, query: str, into: Path, *, strict: bool) -> Table:
    """Runs the query, and again if it failed at a division that has a guard.

    A `strict` one fails where it would make a NaN.
    """
    if not isinstance(opened, Session):
        return opened.save(query, into)

    def save(changed: exp.Expr) -> Table:
        names = ", ".join(map(quoted, opened.types(query)))
        return opened.save(f"FROM ({to_sql(changed)}) AS guarded({names})", into)

    written = parse(query)
    tree = with_nan_refused(written) if strict else written
    try:
        return opened.save(query, into) if tree == written else save(tree)
    except (duckdb.InvalidInputException, duckdb.OutOfRangeException):
        if (guarded := with_guards(tree)) == tree:
            raise
        return save(guarded)


def _with_copies(text: str, found: Trace, tables: Mapping[str, Table], survey: Survey) -> str:
    """Returns the query that also passes on copies. It must give the same columns as the user's.

    Where it takes a number as text, the user's own may give other types, or not run at all.
    """
    with session(tables) as plain:
        try:
            names, types = (relation := plain.db.sql(text)).columns, relation.types
        except duckdb.Error:
            if not found.retyped:
                raise
            names = found.names
    if len(names) == len(found.results):
        try:
            made = survey.opened.db.sql(rewritten := found.sql(names)).types
            if found.retyped or made[: len(types)] == types:
                return rewritten
        except duckdb.Error as error:
            if names is found.names:
                raise explain(error) from None
    raise _cannot_follow(found.rewritten)


def _as_followed(
    column: Column, saved: Column, origin: Origin | None, picks: list[Choice]
) -> Column:
    """Gives a result what is known of the columns that its values come from, whatever its name."""
    old = origin.column if origin else Column(saved.name, saved.kind)
    spelling = kept_spelling(saved, old)
    is_same = old.spelling == spelling and old.has_kind_of(saved)
    column = replace(
        column,
        spelling=spelling,
        stated=old.stated if is_same else None,
        unlike_spellings=is_same and old.unlike_spellings,
        database_type=None,
    )
    if not column.holds_text:
        return column
    picked = [choice.column for choice in columns_among(picks)]
    types = {one.database_type for one in picked if not one.is_restored}
    return replace(
        column,
        unexamined=any(one.unexamined or is_guessed(one) for one in picked),
        database_type=types.pop() if len(types) == 1 else None,
    )


def _require_no_lost_copy(made: Table, sources: Sequence[Column]) -> None:
    copied = {
        (c.name.lower(), Kind.TEXT if c.is_restored else c.kind) for c in sources if c.has_copy
    }
    for column in made.columns:
        if (column.name.lower(), column.kind) in copied:
            raise _cannot_follow(column.name)


def _cannot_follow(name: str | None) -> GatepostError:
    return GatepostError(
        f'The spelling of "{name}" cannot be followed through this query. Register it under '
        "`columns`: as `text` to keep its spelling, or as its type to respell it."
    )

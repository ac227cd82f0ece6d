"""Makes a column private if a `match` pairs it with a private one, whose values it shares."""

from collections.abc import Iterator
from dataclasses import replace

from gatepost.engine.checks.match import Match
from gatepost.engine.history.marks import with_private
from gatepost.engine.history.records import Run
from gatepost.engine.history.todays_marks import with_todays_marks
from gatepost.engine.tables.table import matching_names
from gatepost.engine.workspace import Workspace


def with_matched_private(ws: Workspace, run: Run) -> Run:
    """Returns the run with today's marks, and no public column that is matched with a private one.

    Where a step made such a column, the delivered tables that it comes from are private whole.
    """
    run = _marked(ws, run)
    if not (exposed := set(_exposed(run))) or run.tables is None:
        return run
    tables = dict(run.tables)
    for name, table in run.tables.items():
        tables[name] = with_private(table, (c for _, _, c in exposed if c in table.names))
    run = _marked(ws, replace(run, tables=tables))
    if made := exposed & set(_exposed(run)):
        for name, table in dict(tables).items():
            whole = with_private(table, table.names)
            trial = _marked(ws, replace(run, tables={**(run.tables or {}), name: whole}))
            if any(trial.tables_before(at)[of].column(c).private for at, of, c in made):
                tables[name] = whole
        run = _marked(ws, replace(run, tables=tables))
    return run


def _marked(ws: Workspace, run: Run) -> Run:
    return with_todays_marks(ws, run, len(run.steps))


def _exposed(run: Run) -> Iterator[tuple[int, str, str]]:
    """Yields the position of the check, the table and the name of each such public column."""
    for position, step in enumerate(run.plan.pipeline.steps, 1):
        tables = run.tables_before(position)
        for check in step.checks:
            if not (isinstance(check, Match) and check.other in tables):
                continue
            for pair in (*(check.key or {}).items(), *(check.sums or {}).items()):
                sides = [
                    (of, tables[of].column(found))
                    for of, name in zip(("input", check.other), pair, strict=True)
                    for found in matching_names(name, tables[of].names)
                ]
                if any(column.private for _, column in sides):
                    yield from ((position, of, c.name) for of, c in sides if not c.private)

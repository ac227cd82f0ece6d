"""Marks each of a run's tables: which columns are private, and which names may be cells."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from sqlglot import exp

from gatepost.engine.controls.facts import SOURCE, record_table
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.plan import Plan
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.project.steps import Step
from gatepost.engine.tables.doubtful_names import ExpectedNames, with_doubts
from gatepost.engine.tables.python_step import passed_on
from gatepost.engine.tables.query import traced_again
from gatepost.engine.tables.sql import parse
from gatepost.engine.tables.table import Table, loose
from gatepost.engine.workspace import Workspace

_passed_on = lru_cache(256)(passed_on)
"""It reads both tables, and kept files never change."""


def with_private(table: Table, names: Iterable[str]) -> Table:
    marked = set(map(loose, names))
    columns = (replace(c, private=c.private or loose(c.name) in marked) for c in table.columns)
    return replace(table, columns=tuple(columns))


def mark_delivered(tables: Mapping[str, Table], pipeline: Pipeline) -> dict[str, Table]:
    """Marks the tables that were read from files: the source, parts, inputs and their records."""
    marked = {}
    for name, table in tables.items():
        options = pipeline.read_options(name)
        is_named = (
            options.names or options.widths or (not options.header and pipeline.registered(name))
        )
        if not (is_named or name in _records(tables)):
            others = [c for other, t in tables.items() if other != name for c in t.names]
            table = with_doubts(table, expected_names(pipeline, name, others))
        marked[name] = table
    return mark_private(marked, pipeline)


def mark_private(tables: Mapping[str, Table], pipeline: Pipeline) -> dict[str, Table]:
    """Marks the delivered columns that this definition calls private, and those that could be."""
    marked = {}
    for name, table in tables.items():
        registered, names = pipeline.registered(name), set(map(loose, table.names))
        absent = [s for n, s in registered.items() if s.private and loose(n) not in names]
        # A private column that is not there may be there under another name.
        has_doubts = table.sure_names != table.names
        moved = any(has_doubts or not spec.optional for spec in absent)
        unknown = names - set(map(loose, registered)) if moved else ()
        marked[name] = with_private(table, [*pipeline.private_columns, *unknown])
        if marked[name].has_private:
            marked[name] = with_private(marked[name], _strays(table, pipeline, name))
    for name, of in _records(tables).items():
        # If a file lacks its leader or trailer, what was read as one is a record like the others.
        if marked[of].has_private:
            marked[name] = with_private(marked[name], marked[name].names)
    return marked


def _strays(table: Table, pipeline: Pipeline, name: str) -> list[str]:
    """Returns the columns that nobody expected, into which a private value may have slipped."""
    registered = set(map(loose, pipeline.registered(name)))
    is_complete = name == SOURCE and pipeline.judges_drift and bool(registered)
    unnamed = {c for place, c in enumerate(table.names, 1) if c == f"column_{place}"}
    has_header = pipeline.read_options(name).header
    return [
        c.name
        for c in table.columns
        if loose(c.name) not in registered
        and (is_complete or c.doubtful or (has_header and c.name in unnamed))
    ]


def _records(tables: Mapping[str, Table]) -> dict[str, str]:
    """Returns the leaders and trailers, each with the table whose files it is from."""
    pairs = ((record_table(name, kind), name) for name in tables for kind in ("leader", "trailer"))
    return {record: name for record, name in pairs if record in tables}


def expected_names(pipeline: Pipeline, table: str, others: Iterable[str] = ()) -> ExpectedNames:
    """Returns the names that its header should have. `others` are other tables' columns."""
    used: list[str] = []
    for step in pipeline.steps if table == SOURCE else ():
        used += _read_by(step)
        if step.makes_table and not step.remove_duplicates:
            break
    elsewhere, registered = set(map(loose, others)), pipeline.registered(table)
    return ExpectedNames(
        registered=[name for name, spec in registered.items() if not spec.optional],
        used=[name for name in used if loose(name) not in elsewhere],
        mentioned=[*registered, *_mentioned(pipeline)],
    )


def _mentioned(pipeline: Pipeline) -> Iterator[str]:
    yield from pipeline.share_values or ()
    for step in pipeline.steps:
        yield from (*step.columns, *_read_by(step))


def _read_by(step: Step) -> Iterator[str]:
    """Yields the names of the columns that a step's definition says it reads."""
    queries: list[exp.Expr] = []
    with suppress(GatepostError):
        queries += [parse(step.sql)] if step.sql else []
        for check in step.checks:
            yield from (names := check.columns_read()) or ()
            queries += check.written_sql() if names is None else ()
    for query in queries:
        given = {node.alias.lower() for node in query.find_all(exp.Alias)}
        yield from (
            c.name for c in query.find_all(exp.Column) if c.name.lower() not in {"*", *given}
        )
    yield from step.key
    if step.remove_duplicates:
        yield from step.remove_duplicates.only or step.remove_duplicates.except_ or ()
    if step.checkpoint:
        yield from step.checkpoint.compare or ()


def vouched_for(step: Step) -> set[str]:
    """Returns the columns that the step's author has declared to be `private: false`."""
    specs = step.columns.items()
    return {
        loose(n) for n, spec in specs if "private" in spec.model_fields_set and not spec.private
    }


def mark_made(
    ws: Workspace, plan: Plan, step: Step, tables: Mapping[str, Table], made: Table
) -> Table:
    """Marks what a step made from these tables. A column is public only if that can be shown."""
    before = tables["input"]
    if step.sql:
        found = traced_again(step.sql, tables, made, plan.values)
    elif step.remove_duplicates:
        found = marked_like(before, made)
    else:
        found = _by_values(before, made, _code(ws, plan, step))
    vouched, written = vouched_for(step), set(map(loose, _mentioned(plan.pipeline)))
    columns = (
        replace(
            c,
            private=c.private and loose(c.name) not in vouched,
            doubtful=c.doubtful and loose(c.name) not in written,
        )
        for c in found.columns
    )
    return replace(made, columns=tuple(columns))


def marked_like(before: Table, table: Table) -> Table:
    """Gives some of a table's rows the marks of the whole."""
    old = {column.name: column for column in before.columns}
    columns = (
        replace(c, private=old[c.name].private, doubtful=old[c.name].doubtful)
        if c.name in old
        else c
        for c in table.columns
    )
    return replace(table, columns=tuple(columns))


def _code(ws: Workspace, plan: Plan, step: Step) -> str:
    files = (ws.files.path(digest) for digest in plan.code.get(step.name, {}).values())
    # Quarantined rows outlast the code, and with none, fewer names are sure.
    return "\n".join(file.read_text(errors="replace") for file in files if file.exists())


def _by_values(before: Table, made: Table, code: str) -> Table:
    """Marks what a `python` step made, by comparing its values with those that it was given."""
    public: Iterable[str] = made.names
    if before.has_private:
        public = _passed_on(before, made) if before.path.exists() and made.path.exists() else ()
    written = re.findall(r"""(?<=["'])[^"'\n]+(?=["'])|\w+(?=\s*=)""", code)
    sure = set(map(loose, [*before.sure_names, *written]))
    columns = (
        replace(c, private=c.name not in public, doubtful=loose(c.name) not in sure)
        for c in made.columns
    )
    return replace(made, columns=tuple(columns))

"""A page of a run's rows, with what there is to say of each: what it breaks, or how it changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from gatepost.engine.checks.base import Check, FindingsCheck
from gatepost.engine.checks.runner import checks_by_id
from gatepost.engine.checks.violations import BETWEEN_REASONS, REASON, reason_for
from gatepost.engine.history import acceptances
from gatepost.engine.history.permissions import Actor
from gatepost.engine.history.records import Run
from gatepost.engine.runs.review.accept import may_accept
from gatepost.engine.runs.review.rows import Selection, selected_rows
from gatepost.engine.tables.changes import BETWEEN_NAMES, CHANGE, CHANGED_IN, before_name
from gatepost.engine.tables.keys import KeyTokens, has_columns, key_columns
from gatepost.engine.tables.lookup import EVERY_ROW, Lookup
from gatepost.engine.tables.pages import page
from gatepost.engine.tables.table import Column, Table, matching_names
from gatepost.engine.workspace import Workspace

_MOST_CELLS = 5000
"""A very wide table gets fewer rows to a page."""


@dataclass(frozen=True)
class BrokenCheck:
    id: str
    words: str
    columns: tuple[str, ...]
    """The cells that it is about."""
    token: str | None = None
    """What stands for the row's key, if the viewer may accept it."""
    accepted_until: date | None = None
    """As things stand today, which may be later than the run."""


@dataclass(frozen=True)
class NotedRow:
    cells: Mapping[str, str | None]
    breaks: Sequence[BrokenCheck] = ()
    change: str | None = None
    """`added`, `removed` or `changed`."""
    before: Mapping[str, str | None] = field(default_factory=dict)
    """What each cell that has changed held before."""

    def words_for(self, column: str) -> str:
        """Returns the words of the checks that this cell breaks."""
        return BETWEEN_REASONS.join(one.words for one in self.breaks if column in one.columns)


@dataclass(frozen=True)
class NotedRows:
    run: Run
    columns: Sequence[Column]
    """The key comes first, and then the columns that broke a check or changed."""
    key: Sequence[str]
    rows: Sequence[NotedRow]
    size: int
    """The most rows that a page of this table has."""
    offset: int
    total: int
    out_of: int
    """The rows that there are with no search or filter."""
    sums: Mapping[str, Decimal]


def noted_rows(
    ws: Workspace,
    selection: Selection,
    actor: Actor,
    *,
    limit: int,
    offset: int = 0,
    lookup: Lookup = EVERY_ROW,
) -> NotedRows:
    with selected_rows(ws, selection, actor) as (run, table, _):
        position, checks = selection.position, _checks_shown(run, selection, table)
        key = _key(run, position, table, checks)
        about = {id_: _columns_about(check, table) for id_, check in checks.items()}
        changes = run.steps[position - 1].changes if selection.changed else None
        changed = [name for name in table.names if changes and before_name(name) in table.names]
        notes = {CHANGE, CHANGED_IN, *map(before_name, changed)} if changes else set()
        notes |= {REASON} if checks else set()
        names = dict.fromkeys([*key, *(n for own in about.values() for n in own), *table.names])
        columns = [table.column(name) for name in names if name not in notes]
        # A total of added, removed and changed rows together would mean nothing.
        summed = [c for c in columns if c.numeric and c.name not in key and not changes]
        has_key = bool(checks and key and run.definition(position).key)
        tokens = acceptances.key_tokens(ws, run, key) if has_key else None
        size = max(min(limit, _MOST_CELLS // max(len(columns), 1)), 1)
        found = page(table, size, offset, run.plan.zone, lookup, summed=summed, tokens=tokens)
    until = _accepted_until(ws, run, position, tokens) if tokens else {}
    offered = bool(tokens) and may_accept(ws, run, position, actor.member)
    rows = []
    for values, token in zip(found.rows, found.tokens, strict=True):
        cells = dict(zip(found.columns, values, strict=True))
        breaks = [
            BrokenCheck(
                id_, check.words, about[id_], token if offered else None, until.get((id_, token))
            )
            for id_, check in checks.items()
            if REASON not in cells or _lists(cells[REASON], reason_for(check), BETWEEN_REASONS)
        ]
        if not breaks and checks and cells.get(REASON):
            # Rows that an earlier version set aside give their reasons in other words.
            breaks = [BrokenCheck("", cells[REASON] or "", ())]
        before = {
            name: cells[before_name(name)]
            for name in changed
            if _lists(cells[CHANGED_IN], name, BETWEEN_NAMES)
        }
        rows.append(NotedRow(cells, breaks, cells[CHANGE] if changes else None, before))
    return NotedRows(
        run, columns, key, rows, size, found.offset, found.total, table.rows, found.sums
    )


def _lists(text: str | None, item: str, between: str) -> bool:
    return f"{between}{item}{between}" in f"{between}{text}{between}"


def _checks_shown(run: Run, selection: Selection, table: Table) -> dict[str, Check]:
    """Returns, by id, the checks that these rows are shown for."""
    if not (selection.check or selection.failing or selection.quarantined):
        return {}
    checks = checks_by_id(run.definition(selection.position).checks)
    if selection.check:
        return {selection.check: checks[selection.check]}
    results = [r for r in run.steps[selection.position - 1].checks if r.objects and r.violations]
    if REASON in table.names:
        return {result.id: checks[result.id] for result in results if not result.own_table}
    return {result.id: checks[result.id] for result in [r for r in results if r.own_table][:1]}


def _key(run: Run, position: int, table: Table, checks: Mapping[str, Check]) -> list[str]:
    """Returns the step's own key or, if it has none, the nearest step's that this table has."""
    steps = run.plan.pipeline.steps
    nearest = sorted(range(len(steps)), key=lambda index: abs(index + 1 - position))
    keys: list[Sequence[str]] = [steps[index].key for index in nearest]
    for check in checks.values():
        own = check.row_key(steps[position - 1].key or table.names)
        if steps[position - 1].key or (isinstance(check, FindingsCheck) and own != table.names):
            keys = [own]
    found = next((key for key in keys if has_columns(table, key)), ())
    return [column.name for column in key_columns(table, found)]


def _columns_about(check: Check, table: Table) -> tuple[str, ...]:
    if isinstance(check, FindingsCheck):
        return ()
    return tuple(n for name in check.columns_judged() for n in matching_names(name, table.names))


def _accepted_until(
    ws: Workspace, run: Run, position: int, tokens: KeyTokens
) -> dict[tuple[str, str | None], date | None]:
    outdated = {id_ for result in run.steps[position - 1].checks for id_ in result.outdated}
    in_force = [one for one in acceptances.in_force(ws, run, position) if one.id not in outdated]
    return {
        (id_, tokens.of(one.key)): one.until
        for id_, rule in acceptances.rules_at(run, position).items()
        for one in in_force
        if one.rule == rule
    }

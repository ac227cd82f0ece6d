"""Follows quarantined rows up: they need attention until they pass, or somebody dismisses them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from gatepost.engine.english import count, listing
from gatepost.engine.errors import Refused
from gatepost.engine.history import audit, quarantines
from gatepost.engine.history.baselines import is_same_place
from gatepost.engine.history.permissions import Actor, require_member, require_reason, seen_by
from gatepost.engine.history.quarantines import OpenRows
from gatepost.engine.history.records import Run, get_run
from gatepost.engine.tables.keys import empty_key, has_columns, key_columns, key_sql, placed
from gatepost.engine.tables.session import literal, session
from gatepost.engine.tables.table import ROW_NUMBER, Table
from gatepost.engine.workspace import Workspace

OF_DISMISSING_ROWS = (
    "These rows leave the list of what needs attention. They stay unpublished, and are removed "
    "when their retention ends."
)


@dataclass(frozen=True)
class QuarantineItem:
    """All the open rows of one step."""

    entries: Sequence[OpenRows]

    @property
    def latest(self) -> OpenRows:
        return self.entries[-1]

    @property
    def since(self) -> datetime:
        return self.entries[0].at

    @property
    def rows(self) -> int:
        return sum(entry.rows for entry in self.entries)

    @property
    def message(self) -> str:
        runs = listing(str(entry.run) for entry in self.entries)
        return (
            f"{count(self.rows, 'row')} quarantined at {self.latest.step} "
            f"{'is' if self.rows == 1 else 'are'} still open, from "
            f"{'runs' if self.entries[1:] else 'run'} {runs}."
        )


def quarantine_items(ws: Workspace) -> list[QuarantineItem]:
    by_step = defaultdict(list)
    for entry in quarantines.open_rows(ws):
        by_step[entry.pipeline, entry.step].append(entry)
    return [QuarantineItem(entries) for entries in by_step.values()]


def shared_keys(run: Run, position: int, set_aside: Table) -> list[int]:
    """Returns the places of those rows whose key is not theirs alone in the checked data."""
    table, key = run.tables_before(position)["input"], run.definition(position).key
    if not key:
        return []
    with session({"aside": set_aside, "t": table}, timeout=run.plan.pipeline.timeout) as opened:
        ours, theirs = _key(set_aside, key), _key(table, key)
        aside = placed(opened, set_aside)
        found = opened.fetch(
            f"SELECT {ROW_NUMBER} FROM {aside} WHERE {ours} IN (SELECT {theirs} FROM "
            f"{placed(opened, table)} WHERE {theirs} IN (SELECT {ours} FROM {aside}) "
            "GROUP BY 1 HAVING count(*) > 1) ORDER BY 1"
        )
    return [place for (place,) in found]


def dealt_with(ws: Workspace, run: Run, position: int) -> dict[int, list[int]]:
    """Returns, for each earlier entry, its open rows that are in the data checked at this step.

    Those have passed, or have been set aside again and are open under this run. A key names a row
    only if no other row has it, then or now. Any other row is known by all its cells, one for one.
    """
    table, key = run.tables_before(position)["input"], run.definition(position).key
    entries = quarantines.open_rows(ws, run.pipeline)
    steps = {s for s in {e.step for e in entries} if is_same_place(ws, run, position, s)}
    earlier = [
        entry
        for entry in entries
        if entry.step in steps
        and not (entry.batch and run.batch and run.batch < entry.batch)
        and has_columns(entry.table, key or table.names)
    ]
    if not earlier:
        return {}
    tables = {f"t{entry.id}": entry.table for entry in earlier}
    with session({**tables, "later": table}, timeout=run.plan.pipeline.timeout) as opened:
        opened.fetch(
            "CREATE TABLE aside (entry BIGINT, place BIGINT, k VARCHAR, cells VARCHAR, alone BOOL)"
        )
        for entry in earlier:
            own = _key(entry.table, key)
            opened.fetch(
                f"""
                INSERT INTO aside
                SELECT {entry.id}, {ROW_NUMBER}, {own}, {_cells(entry.table, table.names)},
                    {own} <> '' AND count(*) OVER (PARTITION BY {own}) = 1
                        AND {_not_at(entry.shared_keys)}
                FROM {placed(opened, entry.table)} QUALIFY {_not_at(entry.cleared)}
                """
            )
        found = opened.fetch(
            f"""
            WITH now AS (
                SELECT {_key(table, key)} AS k, {_cells(table, table.names)} AS cells
                FROM {placed(opened, table)} WHERE {_key(table, key)} IN (SELECT k FROM aside)
            ), copies AS (
                SELECT cells, count(*) AS copies FROM now SEMI JOIN aside USING (cells) GROUP BY 1
            ), once AS (SELECT k FROM now WHERE k <> '' GROUP BY k HAVING count(*) = 1)
            SELECT entry, list(place ORDER BY place)
            FROM (SELECT *, row_number() OVER (PARTITION BY entry, cells) AS copy FROM aside)
            LEFT JOIN copies USING (cells)
            WHERE copy <= copies OR (alone AND k IN (FROM once)) GROUP BY entry
            """
        )
    return dict(found)


def _key(table: Table, key: Sequence[str]) -> str:
    """Returns SQL for a row's key, which is '' where it has none."""
    if not key:
        return "''::VARCHAR"
    named = key_columns(table, key)
    return f"coalesce(nullif({key_sql(named)}, {literal(empty_key(named))}), '')"


def _cells(table: Table, names: Sequence[str]) -> str:
    return key_sql(key_columns(table, names)) if has_columns(table, names) else "NULL"


def _not_at(places: Iterable[int]) -> str:
    return f"{ROW_NUMBER} NOT IN (SELECT unnest('{[*places]}'::BIGINT[]))"


def item_up_to(ws: Workspace, run: Run, position: int) -> QuarantineItem:
    """Returns a step's item as it was when this run was its latest, less what has cleared."""
    step = run.step_name(position) if 0 < position <= len(run.steps) else ""
    entries = [e for e in quarantines.open_rows(ws, run.pipeline, step) if e.run <= run.id]
    if not entries:
        raise Refused("These rows are no longer open, so there is nothing to dismiss.")
    return QuarantineItem(entries)


def open_in(ws: Workspace, run: Run) -> list[OpenRows]:
    found = (quarantines.open_at(ws, run, s.position) for s in run.steps if s.quarantine)
    return [entry for entry in found if entry]


def dismiss_rows(
    ws: Workspace, run_id: int, position: int, actor: Actor, reason: str | None
) -> str:
    """Dismisses a step's open rows up to this run, and none that the person has not been shown."""
    require_member(ws.settings(), actor)
    ws = seen_by(ws, actor)
    reason = require_reason(reason, "dismiss them")
    with ws.store.transaction():
        item = item_up_to(ws, run := get_run(ws, run_id), position)
        quarantines.close(ws, item.entries)
        audit.record(ws, actor, "dismiss", run, reason=reason, detail=item.message)
    return f"Dismissed {count(item.rows, 'quarantined row')} of {run.pipeline}."

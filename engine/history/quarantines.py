"""The record of which quarantined rows are still open.

Each time a Data Check sets rows aside, or finds earlier ones in its data, there is one entry. It
counts only while that data has gone on from the step, in a run that was not given up. So a rejected
run neither opens rows nor clears them, and nothing has to be undone when it is rejected.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from gatepost.engine.history.records import Run, is_in_sight
from gatepost.engine.history.updates import update_step
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace

_COUNTS = """exists (
    select 1 from steps s indexed by steps_by_quarantine join runs r on r.id = s.run
    where s.quarantine_id = {} and s.settled and (
        r.status in ('running', 'waiting', 'paused', 'succeeded') or exists (
            select 1 from ledger l where l.run = r.id and l.state = 'written')))
"""


@dataclass(frozen=True)
class OpenRows:
    """The rows that one run set aside at one step, of which some are still open."""

    id: int
    pipeline: str
    step: str
    run: int
    position: int
    batch: str | None
    at: datetime
    table: Table
    cleared: frozenset[int]
    """The places in `table` of the rows that have passed since, or were set aside again."""
    shared_keys: Sequence[int]
    """The places of the rows whose key another row of the checked data had too."""

    @property
    def rows(self) -> int:
        return self.table.rows - len(self.cleared)


def open_rows(
    ws: Workspace, pipeline: str | None = None, step: str | None = None
) -> list[OpenRows]:
    """Returns the entries that still have open rows, the oldest first."""
    entries = ws.store.rows(
        f"""
        select q.id, q.pipeline, step, q.run, q.position, batch, at, shared_keys,
               own.quarantine as stored
        from quarantines q indexed by open_quarantines join runs on runs.id = q.run
        join steps own on own.run = q.run and own.position = q.position
        where not closed and q.pipeline = coalesce(?, q.pipeline) and step = coalesce(?, step)
          and {_COUNTS.format("q.id")}
        order by q.id
        """,
        [pipeline, step],
    )
    clearings = (
        f"select rows from clearings where quarantine = ? and {_COUNTS.format('cleared_by')}"
    )
    found = []
    for entry in (entry for entry in entries if is_in_sight(ws, entry["pipeline"], entry["run"])):
        lists = map(json.loads, ws.store.values(clearings, [entry["id"]]))
        entry["table"] = ws.files.table(json.loads(entry.pop("stored")))
        entry["shared_keys"] = json.loads(entry["shared_keys"])
        entry["at"] = datetime.fromisoformat(entry["at"])
        found.append(OpenRows(**entry, cleared=frozenset().union(*lists)))
    return [entry for entry in found if entry.rows]


def open_at(ws: Workspace, run: Run, position: int) -> OpenRows | None:
    """Returns what is open of the rows that this step shows as set aside."""
    own = _entry_of(ws, run, position)
    found = open_rows(ws, run.pipeline, run.step_name(position)) if own else []
    return next((entry for entry in found if entry.id == own), None)


def _entry_of(ws: Workspace, run: Run, position: int) -> int | None:
    sql = "select quarantine_id from steps where run = ? and position = ?"
    return ws.store.number(sql, [run.id, position])


def record(
    ws: Workspace,
    run: Run,
    position: int,
    set_aside: int,
    shared_keys: Sequence[int],
    cleared: Mapping[int, Sequence[int]],
) -> None:
    """Records the rows set aside here. `cleared` has the earlier rows that this data deals with."""
    if not (set_aside or cleared):
        return
    about = {"pipeline": run.pipeline, "step": run.step_name(position), "position": position}
    about |= {"shared_keys": json.dumps(shared_keys)}
    entry = ws.store.insert(
        "quarantines", run=run.id, rows=set_aside, closed=not set_aside, at=ws.now(), **about
    )
    update_step(ws, run.id, position, quarantine_id=entry)
    for earlier, rows in cleared.items():
        ws.store.insert("clearings", quarantine=earlier, cleared_by=entry, rows=rows)


def carry_over(ws: Workspace, old: Run, new: Run, position: int) -> None:
    """Has a rerun that takes this step over share its quarantined rows."""
    update_step(ws, new.id, position, quarantine_id=_entry_of(ws, old, position))


def close(ws: Workspace, entries: Sequence[OpenRows]) -> None:
    for entry in entries:
        ws.store.update("quarantines", {"id": entry.id}, closed=True)


def close_settled(ws: Workspace) -> list[str]:
    """Closes for good the entries past retention that cannot be needed again.

    Returns the files of the others that are past it. Call it in a transaction.
    """
    still_open = [entry.id for entry in open_rows(ws)]
    ws.store.execute(
        """
        update quarantines set closed = 1
        where not closed and id not in (select value from json_each(?))
          and (select pruned from runs where id = run) and not exists (
              select 1 from clearings c join quarantines later on later.id = c.cleared_by
              join runs r on r.id = later.run
              where c.quarantine = quarantines.id and r.status in ('running', 'waiting', 'paused'))
        """,
        [still_open],
    )
    ws.store.execute(
        "delete from clearings where (select closed from quarantines where id = quarantine)"
    )
    return ws.store.values(
        "select json_extract(s.quarantine, '$.file') from quarantines q "
        "join steps s on s.run = q.run and s.position = q.position where not closed"
    )

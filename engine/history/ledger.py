"""The ledger: which run put what in each destination, and when.

An entry's `address` is the destination as its pipeline spelt it. Its `destination` is the one
name that all spellings share, which for a table is known only once the database has answered.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from gatepost.engine.connectors import filesystem
from gatepost.engine.history.records import UNFINISHED, Run, RunStatus, get_run, stored_run
from gatepost.engine.workspace import Workspace

State = Literal["writing", "written", "withdrawing", "buried", "undone"]
"""After a withdrawal, an entry is `undone` if the destination still held it, and else `buried`."""

NOTHING = ""
"""The mark of a destination that is empty."""

_STANDS = "state in ('writing', 'written')"
_LAST_CHARACTER = "\U0010ffff"
_SELECT = """
select l.id, destination, run, position, state, mark, before, copy, outcome,
       pipeline, batch, captured, data, data_rows, fingerprint
from ledger l join runs r on r.id = l.run
"""


@dataclass(frozen=True)
class LedgerEntry:
    """One entry of the ledger, with the facts of its run that decide order."""

    id: int
    destination: str
    run: int
    position: int
    state: State
    mark: str | None
    """Identifies what was written, such as a file's hash. None for what format 1 recorded."""
    before: str | None
    """The mark of what it replaced. None if that is not known."""
    copy: str | None
    """The kept copy of what it replaced, or `NOTHING`. None if no copy could be made."""
    outcome: str | None
    """What its withdrawal did."""
    pipeline: str
    batch: str | None
    captured: int
    data: str
    data_rows: str | None
    fingerprint: str

    @property
    def stands(self) -> bool:
        """Whether it has not been withdrawn."""
        return self.state in ("writing", "written")

    def has_data_of(self, run: Run) -> bool:
        """Whether it was made of the same files, or of the same rows in any order."""
        return self.data == run.data or self.data_rows in run.data_rows_as_read


def are_twins(ws: Workspace, one: LedgerEntry, other: LedgerEntry) -> bool:
    """Whether the two wrote the very same thing, or the same rows in another order."""
    if one.fingerprint == other.fingerprint or (one.mark and one.mark == other.mark):
        return True
    if not one.data_rows or one.data_rows != other.data_rows:
        return False
    ours, theirs = (stored_run(ws, entry.run) for entry in (one, other))
    return ours.differs_only_in_data(theirs.plan, theirs.batch) and not ours.plan.depends_on_order


def within_project(ws: Workspace, location: str) -> str:
    """Makes a location inside the project relative, so that the project can be moved."""
    return location.removeprefix(f"{ws.folder.resolve()}/")


def file_destination(ws: Workspace, path: str) -> str:
    """Returns the ledger's name for a file or a folder, however its path is spelt."""
    return within_project(ws, filesystem.identity(filesystem.locate(ws.folder, path)))


def _first(ws: Workspace, test: str, *arguments: object) -> LedgerEntry | None:
    row = ws.store.row(f"{_SELECT} where {test} order by l.id desc limit 1", arguments)
    return LedgerEntry(**row) if row else None


def entry(ws: Workspace, entry_id: int | None) -> LedgerEntry | None:
    return _first(ws, "l.id = ?", entry_id) if entry_id else None


def entries_of(ws: Workspace, run: Run) -> list[LedgerEntry]:
    """Includes those of the steps that a rerun took over."""
    return [found for step in run.steps if (found := entry(ws, step.entry))]


def standing_entries(ws: Workspace, run: Run) -> list[LedgerEntry]:
    return [found for found in entries_of(ws, run) if found.stands]


def head(ws: Workspace, destination: str, before: int | None = None) -> LedgerEntry | None:
    """Returns the entry that the destination holds, or the one that it held `before` another."""
    return _first(ws, f"destination = ? and l.id < ? and {_STANDS}", destination, before or 2**62)


def last_under(
    ws: Workspace, start: str, by: Literal["destination", "address"] = "destination"
) -> list[LedgerEntry]:
    """Returns the last entry of each step that has written in this folder or database."""
    sql = f"""
        select max(l.id) from ledger l join runs r on r.id = l.run
        where {by} >= ? and {by} < ? and {_STANDS} group by pipeline, position
    """
    ids = ws.store.values(sql, [start, start + _LAST_CHARACTER])
    return [found for entry_id in ids if (found := entry(ws, entry_id))]


def last_with_mark(
    ws: Workspace, mark: str, start: str = "", ending: str = ""
) -> LedgerEntry | None:
    """Returns the last publication of this content to a place that starts and ends so."""
    test = "destination >= ? and destination < ? and mark = ? and instr('/' || destination, ?)"
    return _first(ws, test, start, start + _LAST_CHARACTER, mark, ending or "/")


def previous(ws: Workspace, later: LedgerEntry) -> LedgerEntry | None:
    """Returns the entry that `later` was written over, even if that has been withdrawn since."""
    return _first(
        ws, "destination = ? and l.id < ? and state != 'undone'", later.destination, later.id
    )


def replaced_with_same_data(ws: Workspace, held: LedgerEntry, run: Run) -> LedgerEntry | None:
    """Returns a publication of this run's data and batch, if other data is `held` there since."""
    if held.batch != run.batch or held.data == run.data:
        return None
    # Where the order of the rows decides the result, another order may be the correction.
    only_reordered = held.has_data_of(run)
    if only_reordered and not run.plan.depends_on_order:
        return None
    same = "data = ? or data_rows in (select value from json_each(?))"
    test = f"destination = ? and ({same}) and batch is ? and {_STANDS}"
    rows = [] if only_reordered else run.data_rows_as_read
    return _first(ws, test, held.destination, run.data, rows, run.batch)


def of_same_day(ws: Workspace, destination: str, run: Run, before: int | None) -> list[LedgerEntry]:
    """Returns the entries there for this run's batch and day, the newest first."""
    rows = ws.store.rows(
        f"{_SELECT} where destination = ? and l.id < ? and batch is ? "
        "and json_extract(plan, '$.day') = ? order by l.id desc",
        [destination, before or 2**62, run.batch, run.plan.day],
    )
    return [LedgerEntry(**row) for row in rows]


def published_before(ws: Workspace, run: Run) -> LedgerEntry | None:
    """Returns another run's last publication of this batch or, with no batch, of this data."""
    same = (
        "pipeline = ? and period = ?"
        if run.period
        else "+pipeline = ? and (data = ? or data_rows = ?)"
    )
    test = (
        f"l.run in (select id from runs where {same}) "
        "and l.id not in (select value from json_each(?))"
    )
    own = [step.entry for step in run.steps if step.entry]
    values = [run.period] if run.period else [run.data, run.data_rows]
    return _first(ws, test, run.pipeline, *values, own)


def of_period(
    ws: Workspace, period: str, destination: str, address: str, *, after: LedgerEntry | None
) -> list[LedgerEntry]:
    """Returns every pipeline's entries for a period in places that start so, the newest first."""
    rows = ws.store.rows(
        f"{_SELECT} where l.run in (select id from runs where period = ?) and +l.id > ? "
        "and 1 in (instr(destination, ?), instr(address, ?)) order by +l.id desc",
        [period, after.id if after else 0, destination, address],
    )
    return [LedgerEntry(**row) for row in rows]


def destination_at(ws: Workspace, address: str) -> str:
    """Returns the destination that this address led to when it was last written."""
    found = _first(ws, "address = ?", address)
    return found.destination if found else address


def adopt(ws: Workspace, address: str, destination: str) -> None:
    """Files under their destination the entries that format 1 knew by address alone."""
    if ws.store.value(
        "select 1 from ledger where destination = ? and destination != ? and mark is null",
        [address, destination],
    ):
        ws.store.update("ledger", {"destination": address, "mark": None}, destination=destination)


def begin(ws: Workspace, run: Run, position: int, **facts: str | None) -> int:
    return ws.store.insert(
        "ledger", run=run.id, position=position, state="writing", at=ws.now(), **facts
    )


def update(ws: Workspace, entry_id: int, **values: object) -> None:
    ws.store.update("ledger", {"id": entry_id}, **values)


def forget(ws: Workspace, never_written: LedgerEntry) -> None:
    with ws.store.transaction():
        ws.store.update("steps", {"entry": never_written.id}, entry=None, destination=None)
        ws.store.execute("delete from ledger where id = ?", [never_written.id])


def to_undo(ws: Workspace, pipeline: str | None = None) -> list[LedgerEntry]:
    """Returns the withdrawn entries whose destinations are due to be put back, the newest first."""
    now = ws.now()
    # A time far ahead was set by a clock that has been put right since.
    rows = ws.store.rows(
        f"{_SELECT} where state = 'withdrawing' and pipeline = coalesce(?, pipeline) "
        "and coalesce(retry_at, '') not between ? and ? order by l.id desc",
        [pipeline, now + timedelta.resolution, now + timedelta(hours=1)],
    )
    return [LedgerEntry(**row) for row in rows]


def retry_undoing(ws: Workspace, destination: str) -> None:
    """Has the withdrawals that could not reach this destination tried again at once."""
    ws.store.update("ledger", {"destination": destination, "state": "withdrawing"}, retry_at=None)


def runs_with(ws: Workspace, entry_id: int) -> list[int]:
    """Returns the run that made this entry, and the reruns that took its step over."""
    return ws.store.values("select run from steps where entry = ? order by run", [entry_id])


def withdrawn_together(ws: Workspace, run: Run) -> list[Run]:
    """Returns the run, and the others that count one of its publications as their own.

    A rerun from a later step shares the earlier outputs. Once those are taken back, neither run
    may go on saying that it has published.
    """
    ids = {other for entry in standing_entries(ws, run) for other in runs_with(ws, entry.id)}
    others = (get_run(ws.unlimited, other) for other in sorted(ids - {run.id}))
    return [run, *(one for one in others if one.status in (RunStatus.SUCCEEDED, *UNFINISHED))]


@dataclass(frozen=True)
class Restore:
    """Nothing is known of the gap between `backed_up_at` and `at`."""

    backed_up_at: datetime
    at: datetime
    last_entry: int
    pipelines: Sequence[str]
    """Those that the project had by then, and so may have run in the gap."""


def note_restore(ws: Workspace, backed_up_at: datetime, pipelines: Sequence[str]) -> None:
    last = ws.store.value("select coalesce(max(id), 0) from ledger")
    times = {"backed_up_at": backed_up_at, "at": ws.now()}
    ws.store.insert("restores", last_entry=last, pipelines=pipelines, **times)


def restores(ws: Workspace, behind: LedgerEntry | None = None) -> list[Restore]:
    """Returns the restores, or only those that came after this entry was made."""
    sql = "select backed_up_at, at, last_entry, pipelines from restores where last_entry >= ?"
    return [
        Restore(datetime.fromisoformat(made), datetime.fromisoformat(at), last, json.loads(names))
        for made, at, last, names in ws.store.execute(sql, [behind.id if behind else 0])
    ]


def last_period_in(ws: Workspace, restore: Restore, pipeline: str, until: str) -> str:
    """Returns the latest period, up to `until`, that the backup knew to have been published."""
    sql = """
        select period from runs r indexed by runs_by_period where pipeline = ? and period <= ?
        and exists (select 1 from ledger l where l.run = r.id and l.id <= ?)
        order by period desc limit 1
    """
    return ws.store.value(sql, [pipeline, until, restore.last_entry]) or ""

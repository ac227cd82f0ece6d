"""Removes the data of runs that ended long ago. Their records and the audit trail stay."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from gatepost.engine.config.fields import parse_duration
from gatepost.engine.history import quarantines
from gatepost.engine.history.baselines import last_approved_files
from gatepost.engine.history.queries import (
    is_file_held,
    last_change,
    past_retention,
    pipelines_on_record,
)
from gatepost.engine.history.records import latest_run
from gatepost.engine.history.updates import let_files_go, mark_pruned
from gatepost.engine.maintenance.clock_jumps import (
    note_gap,
    note_time,
    noted_time,
    surely_older_than,
)
from gatepost.engine.notices.outbox import give_up_stale
from gatepost.engine.store import locks
from gatepost.engine.store.kept_files import discard
from gatepost.engine.workspace import Workspace

PRUNING = "prune"
"""Whoever holds this lock sees no stored file go."""
RECORDED_WITHIN = timedelta(hours=6)
"""A file is stored before its run is recorded, so a younger one may be about to get a run."""
_CLAIMED_WITHIN = timedelta(minutes=1)
_RUNS_AT_ONCE = 500


@dataclass(frozen=True)
class Pruned:
    runs: int = 0
    files: int = 0


def prune_if_due(ws: Workspace, every: timedelta) -> Pruned:
    """Prunes at most once an interval. A new or restored state is left alone for the first."""
    marker, now = ws.store.path.with_name("pruned"), ws.now()
    last = noted_time(marker)
    if last and abs(now - last) < every:
        return Pruned()
    note_gap(ws.state, last or last_change(ws) or now, now)
    note_time(marker, now)
    return prune(ws) if last else Pruned()


def prune(ws: Workspace, recorded_within: timedelta = RECORDED_WITHIN) -> Pruned:
    """Removes what is past its retention, unless a backup or another pruning is under way."""
    with ws.lock(PRUNING, wait=False) as taken:
        if not taken:
            return Pruned()
        # First, since on a full disk this makes the room that the database needs for the rest.
        clear_leftovers(ws)
        files = _remove_files(ws, recorded_within)
        give_up_stale(ws)
        runs = _release_runs(ws)
        return Pruned(runs, files + _remove_files(ws, recorded_within))


def clear_leftovers(ws: Workspace) -> None:
    """Removes the scratch folders of killed processes, and the files of locks not in use."""
    for folder in (ws.files.drafts, ws.state / locks.LOCKS):
        for path in folder.glob("*"):
            # It may go meanwhile, and a `python` step may have left what cannot be removed.
            with suppress(OSError):
                if _age(path) >= _CLAIMED_WITHIN:
                    with locks.unused(path) as unused:
                        if unused:
                            discard(path)


def _release_runs(ws: Workspace) -> int:
    """Returns how many runs have passed their retention since the last time."""
    runs, now = 0, ws.now()
    default = surely_older_than(ws.state, ws.settings().retention, now)
    own = {name: surely_older_than(ws.state, age, now) for name, age in _own_retentions(ws)}
    while True:
        # A few at a time, so that no decision waits long for the database.
        with ws.store.transaction():
            mark_pruned(ws, ids := past_retention(ws, default, own, _RUNS_AT_ONCE))
        if not ids:
            break
        runs += len(ids)
    approved = last_approved_files(ws)
    with ws.store.transaction():
        let_files_go(ws, [*approved, *quarantines.close_settled(ws)])
    return runs


def _own_retentions(ws: Workspace) -> Iterator[tuple[str, timedelta]]:
    """Yields the pipelines' own retentions. If a file is broken or gone, its latest run has it."""
    today = ws.project().pipelines
    for name in pipelines_on_record(ws):
        if name in today:
            retention = today[name].definition.retention
        else:
            written = (run := latest_run(ws, name)) and run.plan.definition.get("retention")
            retention = parse_duration(written) if written else None
        if retention:
            yield name, retention


def _remove_files(ws: Workspace, recorded_within: timedelta) -> int:
    def is_needed(path: Path) -> bool:
        # Age first: whoever stores a file again renews its time, and only then records it.
        return _age(path) < recorded_within or is_file_held(ws, path.name)

    removed = 0
    for path in ws.files.folder.iterdir():
        if not is_needed(path):
            with ws.lock(locks.KEEPING):
                if not is_needed(path):
                    discard(path)
                    removed += 1
    return removed


def _age(path: Path) -> timedelta:
    """Returns a file's age by the system's clock, which is the one that dates files."""
    return timedelta(seconds=time.time() - path.lstat().st_mtime)

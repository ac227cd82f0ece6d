"""Moves a run along, and has its notices rewritten. Call each of these inside a transaction."""

from dataclasses import asdict
from typing import Any

from gatepost.engine import waits
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.english import full_stop, listing
from gatepost.engine.history import updates
from gatepost.engine.history.queries import holds_of, status_of, unfinished_runs
from gatepost.engine.history.records import Run, RunStatus
from gatepost.engine.history.upstream import note_news
from gatepost.engine.notices.post import refresh_stops
from gatepost.engine.store.kept_files import stored_table
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace


def require_running(ws: Workspace, run: Run) -> None:
    """Raises `Abandoned` if the run was ended, or the step given up, while the step was working."""
    waits.require_wanted()
    if status_of(ws, run.id) is not RunStatus.RUNNING:
        raise waits.Abandoned


def set_status(
    ws: Workspace, run: Run, status: RunStatus, message: str | None, **more: Any
) -> None:
    changes = {"status": status, "message": message, "updated_at": ws.now(), "executing": False}
    updates.update_run(ws, run.id, **changes | more)
    refresh_stops(ws, holds_of(ws, run.id))
    if run.tables is None and status in (RunStatus.FAILED, RunStatus.PAUSED):
        refresh_open_stops(ws, run.pipeline)
    if status in (RunStatus.SUCCEEDED, RunStatus.WITHDRAWN):
        note_news(ws, run.id)


def refresh_open_stops(ws: Workspace, pipeline: str) -> None:
    """Has a pipeline's requests and pauses redrawn, since what they say depends on other runs."""
    stopped = [run.id for run in unfinished_runs(ws, pipeline) if run.status != RunStatus.RUNNING]
    refresh_stops(ws, [hold for run in stopped for hold in holds_of(ws, run)])


def set_step(ws: Workspace, run: Run, position: int, **values: Any) -> None:
    for name, value in values.items():
        if isinstance(value, Table):
            updates.hold_files(ws, run.id, value.path.name)
            values[name] = stored_table(value)
    if "checks" in values:
        values["checks"] = [asdict(result) for result in values["checks"]]
    if values.get("settled"):
        values.setdefault("finished_at", ws.now())
    if values.get("flagged"):
        updates.update_run(ws, run.id, flagged=True)
    updates.update_step(ws, run.id, position, **values)


def set_tables(
    ws: Workspace, run: Run, tables: dict[str, Table], hashes: dict[str, str] | None
) -> None:
    """`hashes` are those of the tables' rows, which format 1 did not store."""
    updates.hold_files(ws, run.id, *(table.path.name for table in tables.values()))
    stored = {name: stored_table(table) for name, table in tables.items()}
    updates.update_run(ws, run.id, tables=stored, loaded_at=ws.now())
    if hashes:
        updates.set_row_hashes(ws, run, hashes, tables[SOURCE].rows)


def end_run(
    ws: Workspace,
    run: Run,
    status: RunStatus,
    message: str,
    by: str | None = None,
    reason: str | None = None,
) -> None:
    """Ends a run that is rejected, expired, cancelled or superseded, and closes where it stood."""
    if run.hold:
        updates.settle_hold(ws, run.hold, status.value, by, reason)  # type: ignore[arg-type]
        if run.hold.kind == "approval":
            answered = status in (RunStatus.REJECTED, RunStatus.EXPIRED)
            set_step(ws, run, run.hold.position, status=status if answered else "not_run")
    for step in run.steps:
        if step.status == "held":
            set_step(ws, run, step.position, status="not_written")
    set_status(ws, run, status, with_what_went_out(message, run))


def with_what_went_out(message: str, run: Run) -> str:
    """Adds, to the message of a run that stopped short, what it had published by then."""
    if not (
        places := [step.destination for step in run.steps if step.destination and step.settled]
    ):
        return message
    return f"{full_stop(message)} Other steps of this run have published to {listing(places)}."

"""Finds what may have become of a run's data that its destination's own entries do not show."""

from zoneinfo import ZoneInfo

from gatepost.engine.history import ledger
from gatepost.engine.history.ledger import LedgerEntry, Restore
from gatepost.engine.history.queries import run_line
from gatepost.engine.history.records import Run, stored_run
from gatepost.engine.history.renames import is_gone
from gatepost.engine.runs.outputs.destinations import address_of, without_label
from gatepost.engine.workspace import Workspace


def may_be_in_a_gap(ws: Workspace, run: Run, position: int, own: LedgerEntry | None) -> bool:
    """Whether this step may have been done already, between a backup and its restore.

    `own` is the batch's standing entry in this destination. The destination itself proves nothing,
    since a withdrawal leaves no trace there.
    """
    approvals = [h.settled_at for h in run.holds if h.status == "approved" and h.settled_at]
    for restore in ledger.restores(ws, behind=own):
        # Whoever approved it since wants it out, and only a mail can be there twice.
        vouched = not run.definition(position).send and any(at >= restore.at for at in approvals)
        if run.pipeline in restore.pipelines and not vouched and _was_due(ws, run, restore):
            return True
    return False


def _was_due(ws: Workspace, run: Run, restore: Restore) -> bool:
    """Whether the run's data was there before the restore, or is for a time in the gap."""
    assert run.captured
    landed = run.plan.landed
    if run_line(ws, run.captured).created_at < restore.at or (
        landed is not None and landed <= restore.at.timestamp()
    ):
        return True
    period = run.period or (run.plan.day if run.late else "")
    is_on_time = run.trigger == "schedule" and not run.late
    until = f"{restore.at.astimezone(ZoneInfo(run.plan.zone)):%Y-%m-%dT%H:%M}"
    return (
        not is_on_time
        and period <= until
        and period > ledger.last_period_in(ws, restore, run.pipeline, until)
    )


def under_another_name(
    ws: Workspace, run: Run, position: int, destination: str, own: LedgerEntry | None
) -> LedgerEntry | None:
    """Returns a publication of this batch to the same file, table or reader, filed otherwise.

    That is one by a pipeline that has been renamed or removed, or one that replaced the whole of a
    table to which this step appends.
    """
    step = run.definition(position)
    spellings = (destination, address_of(ws, run, position))
    starts = ["mail " if step.send else without_label(ws, run, position, s) for s in spellings]
    ours = {one.entry for one in run.steps}
    is_table = bool(step.output and step.output.database)
    appends = step.output and step.output.mode == "append"
    for other in ledger.of_period(ws, run.period, *starts, after=own) if run.period else ():
        if other.pipeline == run.pipeline:
            is_whole_table = other.destination.endswith(" ") and other.id not in ours
            is_same = appends and is_whole_table and other == ledger.head(ws, other.destination)
        elif not is_gone(ws, other.pipeline):
            is_same = False
        elif step.send:
            theirs = stored_run(ws, other.run).definition(other.position).send
            is_same = bool(theirs and {*theirs.readers} & {*step.send.readers})
        else:
            is_same = is_table or other.destination == destination
        if is_same:
            # Withdrawing it may have brought an earlier version of its rows back.
            return (ledger.head(ws, other.destination) if appends else None) or other
    return None

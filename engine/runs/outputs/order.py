"""The one rule that says whether a run's data may replace what a destination holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from gatepost.engine.english import count, listing
from gatepost.engine.history import ledger
from gatepost.engine.history.ledger import LedgerEntry
from gatepost.engine.history.queries import run_line
from gatepost.engine.history.records import Run
from gatepost.engine.runs.chains.basis import undoes_only_withdrawn_data, unsettled
from gatepost.engine.runs.outputs.contents import place_of
from gatepost.engine.runs.outputs.destinations import Found, address_of
from gatepost.engine.runs.outputs.kept_back import kept_back
from gatepost.engine.runs.outputs.unseen_past import may_be_in_a_gap, under_another_name
from gatepost.engine.workspace import Workspace

UNSEEN = "unseen"
"""Starts the keys of the doubts that do not matter if the destination holds this very data."""
BESIDE = "beside"
"""Starts the key of a doubt whose release adds rows beside others of the same batch."""


@dataclass(frozen=True)
class Ruling:
    """With neither of these, the data is written."""

    older: str | None = None
    """Why the data is plainly older, and so is not written."""
    doubts: Mapping[str, str] = field(default_factory=dict)
    """Why its order cannot be told. A release waives these by their keys, which name what the
    destination held, so that it never covers data that was published after it was asked for."""


@dataclass(frozen=True)
class _Holder:
    key: str
    run: int
    batch: str | None
    captured_later: bool | None
    """None if the clock that timed it was wrong."""

    def __str__(self) -> str:
        return f"run {self.run}" + (f", batch {self.batch}" if self.batch else "")


def rule(
    ws: Workspace,
    run: Run,
    position: int,
    destination: str | None = None,
    found: Found | None = None,
) -> Ruling:
    """Judges one output.

    Without a destination that has been looked at, it asks the ledger alone.
    """
    destination = destination or ledger.destination_at(ws, address_of(ws, run, position))
    send = run.definition(position).send
    place = listing(send.to) if send else place_of(run, position)
    head, found = ledger.head(ws, destination), found or Found()
    holder = _holder(ws, run, head, found)
    doubts = {}
    if holder:
        if _is_older(run, holder):
            hint = f" If that date is a mistake, withdraw run {holder.run}."
            mistyped = _days_ahead(ws, run, holder.batch) > run.plan.pipeline.days_ahead
            has = "has been sent" if send else "holds"
            return Ruling(f"{place} {has} newer data ({holder}).{hint if mistyped else ''}")
        if (run.batch is None) != (holder.batch is None):
            ours = f"batch {run.batch}" if run.batch else "a run with no batch"
            theirs = holder if holder.batch else f"{holder}, which has no batch"
            doubts[f"mixed {holder.key}"] = (
                f"{place} has the data of {theirs}, and {ours} may be older."
            )
        elif run.batch == holder.batch and holder.captured_later is None:
            doubts[f"clock {holder.key}"] = (
                f"{place} has the data of {holder}, dated in the future."
            )
    same = ledger.replaced_with_same_data(ws, head, run) if head else None
    if head and same and not undoes_only_withdrawn_data(ws, run, same, head):
        doubts[f"replaced {head.id}"] = (
            f"Run {same.run} published this same data to {place}, and run {head.run} replaced it."
        )
    # The pause told them to withdraw those runs first, so doing that is no new doubt.
    doubts |= kept_back(ws, run, {entry.run for entry in entries_beside(ws, run)}, position)
    if (ahead := _days_ahead(ws, run, run.batch)) > run.plan.pipeline.days_ahead:
        doubts["future"] = f"Batch {run.batch} is {ahead:,} days in the future."
    if _written_since_backup(ws, head, found):
        doubts[f"{UNSEEN} {found.mark}"] = (
            f"{place} has been written since the backup that was restored."
        )
    if found.appended:
        batches = count(len(found.appended), "appended batch", "appended batches")
        doubts[f"appended {max(batch.mark for batch in found.appended)}"] = (
            f"Replacing {place} would remove {batches} for good."
        )
    doubts |= _of_unseen_past(ws, run, position, destination, place, head)
    for why in unsettled(ws, run.id, run.period):
        doubts[why] = f"{why} Releasing this publishes what was built on the earlier data."
    waived = run.steps[position - 1].doubts
    return Ruling(doubts={key: text for key, text in doubts.items() if key not in waived})


def entries_beside(ws: Workspace, run: Run) -> list[LedgerEntry]:
    """Returns the publications of its batch for which an `append` of this run was paused."""
    ids = (key.split()[1] for step in run.steps for key in step.doubts if key.startswith(BESIDE))
    return [entry for entry_id in ids if (entry := ledger.entry(ws, int(entry_id)))]


def holds(head: LedgerEntry, found: Found) -> bool:
    """Whether the destination has what the ledger says, as far as that can be told."""
    if head.mark is None and found.contents:
        return found.contents.run == head.run
    return None in (head.mark, found.mark) or head.mark == found.mark


def _holder(ws: Workspace, run: Run, head: LedgerEntry | None, found: Found) -> _Holder | None:
    assert run.captured
    if (theirs := found.contents) and not (head and holds(head, found)):
        # Another state wrote it, so its numbers mean nothing here.
        later = theirs.captured_at > run_line(ws, run.captured).created_at
        wrong_clock = theirs.captured_at > ws.now() + timedelta(hours=1)
        return _Holder(theirs.mark, theirs.run, theirs.batch, None if wrong_clock else later)
    return (
        _Holder(str(head.id), head.run, head.batch, head.captured > run.captured) if head else None
    )


def _is_older(run: Run, holder: _Holder) -> bool:
    """Whether the run has an earlier batch, or the same batch as it was read earlier."""
    if run.batch == holder.batch:
        return bool(holder.captured_later)
    return bool(run.batch and holder.batch and run.batch < holder.batch)


def _days_ahead(ws: Workspace, run: Run, batch: str | None) -> int:
    today = ws.now().astimezone(ZoneInfo(run.plan.zone)).date()
    return (date.fromisoformat(batch[:10]) - today).days if batch else 0


def _written_since_backup(ws: Workspace, head: LedgerEntry | None, found: Found) -> bool:
    backed_up_at = min((one.backed_up_at for one in ledger.restores(ws, head)), default=None)
    if not (backed_up_at and found.mark):
        return False
    if head and head.mark is None and found.written_at:
        return found.written_at > backed_up_at
    return not (head and holds(head, found))


def _of_unseen_past(
    ws: Workspace, run: Run, position: int, destination: str, place: str, head: LedgerEntry | None
) -> dict[str, str]:
    own = head if head and (head.pipeline, head.batch) == (run.pipeline, run.batch) else None
    doubts, output = {}, run.definition(position).output
    if may_be_in_a_gap(ws, run, position, own):
        doubts[f"{UNSEEN} gap"] = (
            f"This data may have been {'published' if output else 'mailed'}, corrected or "
            "withdrawn since the backup that was restored."
        )
    if other := under_another_name(ws, run, position, destination, own):
        who = f"Run {other.run}"
        if other.pipeline != run.pipeline:
            who += f" of {other.pipeline}, which has been renamed or removed,"
        said = f"{who} has already published {run.period} to {place}"
        adds = output and output.mode == "append"
        if not other.stands:
            said += ", and was withdrawn"
        elif adds:
            said += ". Its rows would stay beside these, unless you withdraw it first"
        doubts[f"{BESIDE if adds else UNSEEN} {other.id}"] = f"{said}."
    return doubts

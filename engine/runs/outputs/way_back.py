"""Works out from the ledger what a destination goes back to when a run is withdrawn."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from gatepost.engine.english import command, listing
from gatepost.engine.history import ledger
from gatepost.engine.history.ledger import NOTHING, LedgerEntry
from gatepost.engine.history.queries import left_outputs
from gatepost.engine.history.records import Run, get_run
from gatepost.engine.runs.outputs.contents import place_of
from gatepost.engine.runs.outputs.destinations import address_of
from gatepost.engine.runs.outputs.mailed import readers_of
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class WayBack:
    """What a destination held before an entry, leaving out what has been withdrawn too."""

    passed: tuple[LedgerEntry, ...]
    """The entry, and the withdrawn ones right beneath it."""
    standing: LedgerEntry | None = None
    """The last entry before those that has not been withdrawn."""
    copy: str | None = None
    """The kept copy to put back."""
    rewrite: Run | None = None
    """The run to publish again, where there is no copy."""

    @classmethod
    def of(cls, ws: Workspace, entry: LedgerEntry) -> Self:
        passed = [entry]
        while below := ledger.previous(ws, passed[-1]):
            withdrawn = not below.stands or below.run == entry.run
            # Somebody else may have written in between, and that is then what it held before.
            if not withdrawn or (below.mark and passed[-1].before not in (None, below.mark)):
                break
            passed.append(below)
        if (copy := passed[-1].copy) == NOTHING:
            return cls(tuple(passed))
        standing = ledger.head(ws, entry.destination, before=passed[-1].id)
        if copy and ws.files.path(copy).exists():
            return cls(tuple(passed), standing, copy)
        run = get_run(ws.unlimited, standing.run) if standing else None
        return cls(tuple(passed), standing, rewrite=run if run and not run.pruned else None)

    @property
    def mark(self) -> str | None:
        """The destination's mark once it has been put back."""
        if self.rewrite and self.standing:
            return self.standing.mark
        return self.passed[-1].before if self.copy else NOTHING

    @property
    def restored(self) -> LedgerEntry | None:
        """The entry whose data comes back. None if nothing does, or somebody else's data."""
        entry, comes_back = self.standing, self.copy or self.rewrite
        return entry if entry and comes_back and entry.mark in (None, self.mark) else None

    def describe(self, ws: Workspace, place: str, *, done: bool) -> str:
        if self.copy or self.rewrite:
            run = self.restored and self.restored.run
            what = f"The data of run {run}" if run else "What it held before"
            said = f"{what} {'went' if done else 'goes'} back into {place}."
            return said + twin_note(ws, self.passed[0], self.restored)
        said = f"The data {'was' if done else 'is'} removed from {place}"
        if self.standing:
            return f"{said}, since the data of run {self.standing.run} is past its retention."
        if (copy := self.passed[-1].copy) is None:
            return f"{said}. There is no copy of anything that it held before."
        return f"{said}, since what it held before is past its retention." if copy else f"{said}."


@dataclass(frozen=True)
class HeldBack:
    """A run whose data gave way to withdrawn data, and is newer than what comes back."""

    run: Run
    positions: Sequence[int]

    @property
    def message(self) -> str:
        run, batch = self.run, ("--batch", self.run.batch) if self.run.batch else ()
        places = listing(place_of(run, position) for position in self.positions)
        step = run.step_name(min(self.positions))
        return (
            f"That leaves {places} out of date: run {run.id} has newer data or a correction, which "
            "gave way to the withdrawn run's. "
            f"{command('rerun', run.pipeline, *batch, '--from', step)} publishes it."
        )


def held_back_by(ws: Workspace, entries: Sequence[LedgerEntry]) -> list[HeldBack]:
    """Returns the runs whose data belongs in these entries' destinations once they are gone."""
    ws, positions = ws.unlimited, defaultdict(list)
    for entry in entries:
        if (head := ledger.head(ws, entry.destination)) and head.id > entry.id:
            continue
        below = ledger.head(ws, entry.destination, before=entry.id)
        newer_than = (below.batch or "", below.captured) if below else ("", 0)
        for run, position in left_outputs(ws, entry.pipeline, newer_than, entry.batch or ""):
            address = address_of(ws, get_run(ws, run), position)
            if ledger.destination_at(ws, address) == entry.destination:
                positions[run].append(position)
                break
    return [HeldBack(get_run(ws, run), found) for run, found in positions.items()]


def is_correction(ws: Workspace, entry: LedgerEntry, *, of: LedgerEntry) -> bool:
    """Whether it has other data for the same batch or day."""
    runs = (get_run(ws, one.run) for one in (of, entry))
    return (
        not ledger.are_twins(ws, of, entry)
        and len({run.batch or run.plan.day for run in runs}) == 1
    )


def stopped_by(ws: Workspace, entry: LedgerEntry) -> tuple[LedgerEntry, list[str]] | None:
    """Returns the mail that this one corrected before it had gone out, and whom it was for."""
    ws, head = ws.unlimited, ledger.head(ws, entry.destination)
    below = ledger.head(ws, entry.destination, before=entry.id)
    # One that a restore held back may have gone out after all.
    if not below or (head and head.id > entry.id) or ledger.restores(ws, below):
        return None
    if not is_correction(ws, entry, of=below):
        return None
    runs = [get_run(ws, one.run) for one in (below, entry)]
    theirs, ours = runs[0].definition(below.position).send, runs[1].definition(entry.position).send
    assert theirs and ours
    got = readers_of(ws, below)
    owed = [reader for reader in theirs.readers if reader in ours.readers and reader not in got]
    return (below, owed) if owed else None


def describe_stopped(ws: Workspace, below: LedgerEntry, owed: Sequence[str]) -> str:
    mail = f"The mail of run {below.run}, which it replaced,"
    if get_run(ws.unlimited, below.run).pruned:
        return f"{mail} never reached {listing(owed)}, and is past its retention."
    return f"{mail} goes to {listing(owed)} after all."


def describe_withdrawing(ws: Workspace, entry: LedgerEntry) -> str:
    """Says what withdrawing this entry would do."""
    run = get_run(ws, entry.run)
    place, head = place_of(run, entry.position), ledger.head(ws, entry.destination)
    if send := run.definition(entry.position).send:
        said = (
            "Mail that is unsent is stopped, "
            f"and what reached {listing(send.readers)} is taken back in a mail."
        )
        stopped = stopped_by(ws, entry)
        return f"{said} {describe_stopped(ws, *stopped)}" if stopped else said
    if head and head.id > entry.id and head.run != entry.run:
        return describe_buried(ws, place, entry, head)
    return WayBack.of(ws, entry).describe(ws, place, done=False)


def describe_buried(ws: Workspace, place: str, withdrawn: LedgerEntry, head: LedgerEntry) -> str:
    said = f"Nothing changes in {place}, which has the data of run {head.run}."
    return said + twin_note(ws, withdrawn, head)


def twin_note(ws: Workspace, withdrawn: LedgerEntry, left: LedgerEntry | None) -> str:
    """Says so if what is left in the destination is the withdrawn data over again."""
    if left and ledger.are_twins(ws, left, withdrawn):
        return f" That is the very same data, and stays out unless run {left.run} is withdrawn too."
    return ""

"""Chooses which of a batch's files to run, and says when a person must agree first.

A run goes on without a person only if no file of the batch so far drops out, and none joins it,
except as `resend` plainly says, and if no content that was replaced, withdrawn or turned down comes
back. `_pick` only proposes files. `_doubts` holds them to that rule, however they were picked.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from gatepost.engine.controls.feed import Resend
from gatepost.engine.english import command, listing
from gatepost.engine.feeds.batch_past import (
    DISCARDED,
    STOPPED,
    TURNED_DOWN,
    WENT_OUT,
    BatchPast,
    Tables,
    awaits_answer,
    folder_at,
    in_folder,
    is_cancel_undone,
    is_unanswered,
)
from gatepost.engine.history.plan import KeptFile
from gatepost.engine.history.queries import run_lines
from gatepost.engine.history.records import Run, RunStatus, get_run, history
from gatepost.engine.runs.start import DeliveredBatch
from gatepost.engine.workspace import Workspace

Named = dict[str, KeptFile]
_HABIT = 3
"""How many runs it takes to show that a feed comes as one file."""
_VERSION = re.compile(r"(?i)(?<![a-z])v\d+$")


def choose(
    ws: Workspace, pipeline: str, batch: str, tables: Tables, resend: Resend, *, asked_for: bool
) -> DeliveredBatch:
    """Returns the files to run. `asked_for` is whether a person chose `resend` for this batch."""
    runs = history(ws, pipeline, batch=batch, limit=-1)
    runs = [run for run in runs if not (run.plan.other_source and run.status is RunStatus.FAILED)]
    runs = [run for run in runs if not is_cancel_undone(ws, run)]
    past = BatchPast(runs)
    if asked_for and not past.new(tables) and runs and awaits_answer(runs[0]):
        # The files in question have been archived.
        stored = runs[0].plan.delivered_files
        tables = {t: [*(_named(stored, t) | _named(tables, t)).values()] for t in stored}
    while asked_for and not past.new(tables) and past.runs and past.runs[0].status in TURNED_DOWN:
        # They can only mean the files of that run.
        past = BatchPast(past.runs[1:])
    if resend == "combine" and not (asked_for or past.can_add(past.new(tables))):
        resend = "ask"
    parts = [_Part(ws, pipeline, batch, past, tables, t, resend, asked_for) for t in tables]
    picked = {part.table: [file for _, file in sorted(_pick(part).items())] for part in parts}
    doubts = [doubt for part in parts for doubt in _doubts(part, picked)]
    return DeliveredBatch(picked, in_folder(tables), " ".join(doubts) or None)


def _named(tables: Tables, table: str) -> Named:
    return {file.name: file for file in tables.get(table, ())}


@dataclass
class _Part:
    """One table of a batch, as the folder has it and as it was."""

    ws: Workspace
    pipeline: str
    batch: str
    past: BatchPast
    tables: Tables
    table: str
    resend: Resend
    asked_for: bool

    def __post_init__(self) -> None:
        self.there, new = _named(self.tables, self.table), self.past.new(self.tables)
        self.fresh = {name: file for name, file in self.there.items() if name in new}
        self.so_far, self.published = self.of(self.past.base), self.of(self.past.published)

    def of(self, *runs: Run | None) -> Named:
        return {
            f.name: f for run in runs if run for f in run.plan.delivered_files.get(self.table, ())
        }

    def contents(self, *runs: Run | None) -> set[str]:
        return {file.content for run in runs for file in self.of(run).values()}

    def nothing_came_since(self, run: Run) -> bool:
        return in_folder(self.tables).items() <= folder_at(run).items()

    @cached_property
    def usual(self) -> list[Named]:
        """The files of the feed's latest published runs, the newest first."""
        lines = run_lines(self.ws, pipeline=self.pipeline, status=RunStatus.SUCCEEDED, limit=10)
        return [self.of(get_run(self.ws, line.id)) for line in lines]


def _pick(part: _Part) -> Named:
    so_far, fresh, there, base = part.so_far, part.fresh, part.there, part.past.base
    # What an earlier resend replaced may still lie in the folder.
    current = {name: file for name, file in there.items() if name in fresh or name in so_far}
    is_whole = current.keys() == so_far.keys()
    if not current or (part.resend == "combine" and (fresh or not is_whole)):
        if base and base.status in STOPPED and not part.asked_for:
            # A file that is gone may be what stopped the run.
            left = part.published | {name: so_far[name] for name in so_far if name in there}
            so_far = {name: left[name] for name in so_far if name in left}
        kept = {name: f for name, f in so_far.items() if part.ws.files.path(f.digest).exists()}
        known = {file.content for file in kept.values()}
        added = {name: f for name, f in fresh.items() if name in kept or f.content not in known}
        return (kept | added) or there
    return current if is_whole or not fresh or _is_still_arriving(part, current) else fresh


def _is_still_arriving(part: _Part, files: Named) -> bool:
    """Whether `ask` takes these for parts of a batch on which nothing has been decided yet."""
    base = part.past.base
    if part.resend != "ask" or not base or part.past.having(*WENT_OUT, *TURNED_DOWN):
        return False
    if base.plan.other_source or (base.status is RunStatus.FAILED and {*part.so_far} < {*files}):
        return False
    are_more = len(files) > max(map(len, part.usual), default=len(files))
    return not (are_more or _may_be_versions(part, files))


def _may_be_versions(part: _Part, files: Named) -> bool:
    return _has_versions(files) and not any(map(_has_versions, part.usual))


def _has_versions(names: Collection[str]) -> bool:
    """Whether a name is another with something added, as `a_v2.csv` is. `a10` is not `a1`'s."""
    stems = {name.rpartition(".")[0] for name in names}
    if len({_VERSION.sub("", stem) for stem in stems}) < len(stems):
        return True
    return any(stem[: cut.start()] in stems for stem in stems for cut in re.finditer(r"\D", stem))


def _doubts(part: _Part, picked: Tables) -> Iterator[str]:
    files, so_far = _named(picked, part.table), part.so_far
    dropped = {*so_far, *part.of(*part.past.in_question)} - files.keys() - _may_drop(part, files)
    missed = _missed_corrections(part, files)
    joins = part.resend == "ask" and so_far and {*so_far} < {*files}
    if dropped or (joins and not _is_still_arriving(part, files)):
        yield _came_again(part, files, dropped)
    elif missed:
        yield (
            f"Batch {part.batch} has the old version of {listing(missed)}, whose correction has "
            "left the folder unanswered. Put that back, or release it to go on without."
        )
    elif sign := _sign_of_versions(part):
        yield (
            f"Batch {part.batch} has come as {listing(part.fresh)}, {sign}. Release it if they "
            "are parts of one. If one corrects another, take the outdated one out of the folder."
        )
    set_aside = _set_aside(part, picked)
    if old := [name for name, file in files.items() if file.content in set_aside]:
        yield (
            f"Batch {part.batch} still has {listing(old)}, whose data was withdrawn, turned down "
            "or corrected earlier. Release it only if that data should go out."
        )


def _missed_corrections(part: _Part, files: Named) -> list[str]:
    """Returns the names whose new version only a paused run had, and which were archived since."""
    asked = part.past.in_question
    if not asked or part.nothing_came_since(asked[0]):
        return []
    known = part.contents(*part.past.closed)
    return sorted(
        {
            name
            for run in asked
            for name, file in part.of(run).items()
            if name in files and name not in part.there and file.content not in known
        }
    )


def _may_drop(part: _Part, files: Named) -> set[str]:
    """Returns the names that `newest` replaces, or that were taken out of a stopped run."""
    runs = part.past.runs
    # Some of the published names may be corrections of those parts, even while a resend waits.
    corrects = files.keys() & part.published.keys() and not files.keys() >= part.published.keys()
    is_resend = files.keys().isdisjoint(part.so_far) and not corrects
    if part.resend == "newest" and (part.asked_for or is_resend):
        return {*part.of(*runs)}
    if not runs or runs[0].status not in STOPPED:
        return set()
    had, seen = part.of(runs[0]), folder_at(runs[0])
    is_swap = part.resend == "ask" and runs[0] is part.past.base and len(files) >= len(had)
    gone = (had.keys() & seen.keys()) - part.there.keys() - part.published.keys()
    return gone if part.nothing_came_since(runs[0]) or is_swap else set()


def _sign_of_versions(part: _Part) -> str | None:
    """Says why the new files may be versions of one, and not the parts of one delivery."""
    if part.resend == "newest" and _are_too_many(part):
        return "which is more files than the last delivery had"
    has_copies = len({file.content for file in part.fresh.values()}) < len(part.fresh)
    if (part.resend != "combine" or has_copies) and _may_be_versions(part, part.fresh):
        return "whose names look like versions of each other"
    if part.resend == "ask" and len(part.fresh) > 1 and not part.so_far:
        is_habit = len(part.usual) >= _HABIT and all(len(files) == 1 for files in part.usual)
        return "where recent batches had one file" if is_habit else None
    return None


def _are_too_many(part: _Part) -> bool:
    if part.so_far or len(part.fresh) < 2:
        return len(part.fresh) > max(len(part.so_far), 1)
    return any(len(files) == 1 for files in part.usual[:1])


def _set_aside(part: _Part, picked: Tables) -> set[str]:
    """Returns the content that was replaced, withdrawn or turned down, and must not come back."""
    past, contents = part.past, part.contents
    # The outputs stop a run whose tables all went out before, and a repeated request is no news.
    whole = [run for run in past.having(*WENT_OUT) if run.plan.delivered_files == run.plan.inputs]
    whole += [run for run in past.runs[:1] if not is_unanswered(run)]
    if in_folder(picked) in (in_folder(run.plan.delivered_files) for run in whole):
        return set()
    if past.base and not part.so_far:
        # A file that was handed over stands in for the source, and says nothing of other parts.
        return set()
    withdrawn = contents(*past.having(RunStatus.WITHDRAWN)) - contents(past.published)
    return contents(*past.closed) - contents(past.base) | (set() if part.asked_for else withdrawn)


def _came_again(part: _Part, files: Named, dropped: set[str]) -> str:
    said, base = f"Batch {part.batch} has come again as {listing(files)}.", part.past.base
    if base and part.so_far:
        was = base.status if base.status in DISCARDED else "run"
        was = "published" if base.status is RunStatus.SUCCEEDED else was
        said = said.replace(" has", f" was {was} as {listing(part.so_far)}, and has", 1)
    if lost := sorted(dropped - part.so_far.keys() - part.there.keys()):
        said += f" It lacks {listing(lost)}, which came too: put back whatever belongs in it."
    combine = command("run", part.pipeline, "--batch", part.batch, "--resend", "combine")
    can_combine = not (part.asked_for and part.resend == "combine")
    instead = f" To add them to the earlier ones instead: {combine}." if can_combine else ""
    return f"{said} Release it to go on with just these files.{instead}"

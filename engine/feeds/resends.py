"""Chooses which of a batch's files to run, going by their content and by what was published."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.controls.feed import Resend
from gatepost.engine.english import command, listing
from gatepost.engine.history.audit import trail
from gatepost.engine.history.plan import KeptFile
from gatepost.engine.history.queries import last_delivery, published_names, run_lines
from gatepost.engine.history.records import UNFINISHED, Run, RunStatus, get_run
from gatepost.engine.runs.start import DeliveredBatch
from gatepost.engine.workspace import Workspace

_DISCARDED = (RunStatus.WITHDRAWN, RunStatus.REJECTED, RunStatus.CANCELLED)
_PENDING = (*UNFINISHED, RunStatus.EXPIRED, RunStatus.SUPERSEDED)
_ATTEMPTS: Mapping[Resend, Sequence[RunStatus]] = {
    "ask": [RunStatus.FAILED],
    "newest": [RunStatus.FAILED, *_PENDING],
}
"""The unpublished runs whose files a new name does not simply join."""

Tables = Mapping[str, Sequence[KeptFile]]


def in_folder(tables: Tables) -> dict[str, str]:
    return {file.name: file.content for files in tables.values() for file in files}


def _used(run: Run) -> dict[str, Sequence[KeptFile]]:
    plan = run.plan
    return {
        table: files for table, files in plan.inputs.items() if table not in plan.pipeline.inputs
    }


def _seen_by(run: Run) -> Mapping[str, str]:
    return run.plan.delivery or in_folder(_used(run))


def was_unskipped(ws: Workspace, run: Run) -> bool:
    """Whether a skip cancelled this run, and has been undone since."""
    entries = trail(ws, pipeline=run.pipeline, since=run.updated_at)
    undone = (e for e in entries if (e.action, e.detail) == ("unskip", f"batch {run.batch}"))
    return run.status is RunStatus.CANCELLED and any(undone)


def is_news(ws: Workspace, pipeline: str, batch: str, tables: Tables) -> bool:
    """Whether the folder holds something that the batch's last run on it did not see."""
    last = last_delivery(ws, pipeline, batch)
    if last is None or was_unskipped(ws, last):
        return True
    now, before = Counter(in_folder(tables).values()), Counter(_seen_by(last).values())
    # Taking a wrong file away can mend a batch. Archiving a finished one changes nothing.
    mendable = last.status in (RunStatus.PAUSED, RunStatus.FAILED)
    return now != before if mendable else bool(now - before)


def choose(
    ws: Workspace, pipeline: str, batch: str, tables: Tables, resend: Resend, *, asked_for: bool
) -> DeliveredBatch:
    """Returns the files to run. `asked_for` is whether a person chose `resend` for this batch."""
    folder = in_folder(tables)
    base, seen = _so_far(ws, pipeline, batch, resend)
    if asked_for and folder.items() <= seen.items():
        # They can only mean the files of a run that was cancelled or rejected.
        out = last_delivery(ws, pipeline, batch, RunStatus.SUCCEEDED, RunStatus.WITHDRAWN)
        seen = _seen_by(out) if out and not (base and base.plan.other_source) else seen
    new = {name for name, _ in folder.items() - seen.items()}
    if resend == "combine" and base and not (asked_for or _are_further_parts(ws, base, new)):
        resend = "ask"
    # Until something of the batch has gone out, its files may be swapped or taken away freely.
    is_open = bool(
        base
        and base.status not in _DISCARDED
        and not base.plan.other_source
        and not last_delivery(ws, pipeline, batch, RunStatus.SUCCEEDED)
    )
    chosen, doubts = {}, []
    for table, files in tables.items():
        earlier = {file.name: file for file in _used(base).get(table, ())} if base else {}
        fresh = [file for file in files if file.name in new]
        chosen[table], sure = _files(ws, files, fresh, earlier, resend, asked_for, is_open)
        # Files that were never accepted together are no measure of how many a delivery has.
        usual = 1 if base and _is_unanswered(base) else len(earlier)
        if base and not sure:
            doubts.append(_came_again(base, listing(earlier), chosen[table]))
        elif resend == "newest" and _are_too_many(ws, pipeline, table, len(fresh), usual):
            doubts.append(
                f"Batch {batch} has come as {listing(file.name for file in fresh)}, which is more "
                "files than the last delivery had. Release it if they are parts of one. "
                "If one corrects another, take the outdated one out of the folder."
            )
    if base and (new or base.plan.other_source):
        doubts += _set_aside(base, chosen, new, asked_for)
    return DeliveredBatch(chosen, folder, " ".join(doubts) or None)


def _latest(*runs: Run | None) -> Run | None:
    return max(filter(None, runs), key=lambda run: run.id, default=None)


def _is_unanswered(run: Run) -> bool:
    return bool(run.plan.resent) and not (run.resend_hold and run.resend_hold.status == "released")


def _so_far(
    ws: Workspace, pipeline: str, batch: str, resend: Resend
) -> tuple[Run | None, Mapping[str, str]]:
    """Returns the run whose files are the batch so far, and the files that are no longer new."""
    last = partial(last_delivery, ws, pipeline, batch)
    decided = last(RunStatus.SUCCEEDED, *_DISCARDED)
    attempt = last(*_ATTEMPTS[resend]) if resend in _ATTEMPTS else None
    while attempt and _is_unanswered(attempt):
        attempt = last(*_ATTEMPTS[resend], before=attempt.id)
    attempt = attempt if _latest(attempt, decided) is attempt else None
    correction = last(RunStatus.SUCCEEDED, *_PENDING, handed_over=True)
    looked = _latest(decided, attempt, correction and last(before=correction.id))
    base = _latest(last(RunStatus.SUCCEEDED), attempt, correction) or decided
    return base, _seen_by(looked) if looked else {}


def _are_further_parts(ws: Workspace, base: Run, new: set[str]) -> bool:
    """Whether the new files can be added to that run's with no row counted twice."""
    known = {*_seen_by(base), *published_names(ws, base.pipeline, base.period)}
    replaced = known - in_folder(_used(base)).keys()
    is_published = base.status is RunStatus.SUCCEEDED and not base.plan.other_source
    return is_published and not new & replaced


def _files(
    ws: Workspace,
    files: Sequence[KeptFile],
    fresh: Sequence[KeptFile],
    earlier: Mapping[str, KeptFile],
    resend: Resend,
    asked_for: bool,
    is_open: bool,
) -> tuple[Sequence[KeptFile], bool]:
    """Returns one part's files, and whether they can go on without a person's word."""
    # What an earlier resend replaced may still lie in the folder.
    current = [file for file in files if file in fresh or file.name in earlier]
    names = {file.name for file in current}
    kept = all(ws.files.path(file.digest).exists() for file in earlier.values())
    is_whole = names == earlier.keys()
    if earlier and kept and (not current or (resend == "combine" and (fresh or not is_whole))):
        merged = {**earlier, **{f.name: f for f in fresh if not _is_renamed(f, earlier)}}
        return [merged[name] for name in sorted(merged)], True
    if not earlier or is_whole:
        return current or files, True
    if is_open and current and (names <= earlier.keys() or names.isdisjoint(earlier)):
        return current, True
    return fresh or current or files, resend == "newest" and bool(fresh or asked_for)


def _came_again(base: Run, before: str, files: Sequence[KeptFile]) -> str:
    assert base.batch
    was = base.status if base.status in _DISCARDED else "run"
    was = "published" if base.status is RunStatus.SUCCEEDED else was
    return (
        f"Batch {base.batch} was {was} as {before}, and has come again as "
        f"{listing(file.name for file in files)}. "
        "Release it to go on with the new delivery alone. To add that to the earlier one instead: "
        f"{command('run', base.pipeline, '--batch', base.batch, '--resend', 'combine')}."
    )


def _are_too_many(ws: Workspace, pipeline: str, table: str, files: int, usual: int) -> bool:
    """Whether these may be several versions of one file, rather than the parts of one delivery."""
    if usual or files < 2:
        return files > max(usual, 1)
    published = run_lines(ws, pipeline=pipeline, status=RunStatus.SUCCEEDED, limit=1)
    return any(len(_used(get_run(ws, run.id)).get(table, ())) == 1 for run in published)


def _set_aside(base: Run, chosen: Tables, new: set[str], asked_for: bool) -> list[str]:
    """Says so if a file that was turned down or corrected would go out with the new ones."""
    is_void = (base.status is RunStatus.WITHDRAWN or _is_unanswered(base)) and not asked_for
    trusted = {} if is_void else in_folder(_used(base))
    if base.plan.other_source:
        # It stands in for the source alone, and says nothing of a feed's other parts.
        chosen = {SOURCE: chosen.get(SOURCE, ())}
    old = sorted({name for name, _ in in_folder(chosen).items() - trusted.items()} - new)
    said = (
        f"Batch {base.batch} still has {listing(old)}, whose data was withdrawn, turned down or "
        "corrected earlier. Release it only if that data should go out."
    )
    return [said] if old else []


def _is_renamed(file: KeptFile, earlier: Mapping[str, KeptFile]) -> bool:
    """Whether it is an earlier file under a new name, whose rows would count twice."""
    return file.name not in earlier and any(file.content == old.content for old in earlier.values())

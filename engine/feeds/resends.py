"""Chooses which of a batch's files to run, going by their content and by what was published."""

from collections import Counter
from collections.abc import Mapping, Sequence

from gatepost.engine.controls.feed import Resend
from gatepost.engine.english import command, listing
from gatepost.engine.history.audit import trail
from gatepost.engine.history.plan import KeptFile
from gatepost.engine.history.queries import last_delivery
from gatepost.engine.history.records import Run, RunStatus
from gatepost.engine.runs.start import DeliveredBatch
from gatepost.engine.workspace import Workspace

_DISCARDED = (RunStatus.WITHDRAWN, RunStatus.REJECTED, RunStatus.CANCELLED)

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
    published = last_delivery(ws, pipeline, batch, RunStatus.SUCCEEDED)
    decided = last_delivery(ws, pipeline, batch, RunStatus.SUCCEEDED, *_DISCARDED)
    if decided is None:
        return DeliveredBatch(tables, folder)
    base = published or decided
    # Files that a person turned down come back only if a person says so.
    seen = _seen_by(base if asked_for else decided)
    if resend == "combine" and not (published or asked_for):
        resend = "ask"
    chosen, changed = {}, []
    for table, files in tables.items():
        earlier = {file.name: file for file in _used(base).get(table, ())}
        fresh = [file for file in files if seen.get(file.name) != file.content]
        chosen[table], sure = _files(ws, files, fresh, earlier, resend, asked_for)
        if not sure:
            again = listing(file.name for file in chosen[table])
            changed.append(f"{listing(earlier)}, and has come again as {again}")
    if not changed:
        return DeliveredBatch(chosen, folder)
    doubt = (
        f"Batch {batch} was {'published' if published else base.status} as "
        f"{'; and as '.join(changed)}. "
        "Release it to go on with the new delivery alone. To add that to the earlier one instead: "
        f"{command('run', pipeline, '--batch', batch, '--resend', 'combine')}."
    )
    return DeliveredBatch(chosen, folder, doubt)


def _files(
    ws: Workspace,
    files: Sequence[KeptFile],
    fresh: Sequence[KeptFile],
    earlier: Mapping[str, KeptFile],
    resend: Resend,
    asked_for: bool,
) -> tuple[Sequence[KeptFile], bool]:
    """Returns one part's files, and whether they can go on without a person's word."""
    # What an earlier resend replaced may still lie in the folder.
    current = [file for file in files if file in fresh or file.name in earlier]
    if not earlier or {file.name for file in current} == earlier.keys():
        return current or files, True
    kept = all(ws.files.path(file.digest).exists() for file in earlier.values())
    if kept and (resend == "combine" or not current):
        merged = {**earlier, **{f.name: f for f in current if not _is_renamed(f, earlier)}}
        return [merged[name] for name in sorted(merged)], True
    return fresh or current or files, resend == "newest" and bool(fresh or asked_for)


def _is_renamed(file: KeptFile, earlier: Mapping[str, KeptFile]) -> bool:
    """Whether it is an earlier file under a new name, whose rows would count twice."""
    return file.name not in earlier and any(file.content == old.content for old in earlier.values())

"""Reads from a batch's runs which files it has had, and what became of them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from gatepost.engine.history.audit import trail
from gatepost.engine.history.plan import KeptFile
from gatepost.engine.history.queries import last_delivery
from gatepost.engine.history.records import Run, RunStatus
from gatepost.engine.workspace import Workspace

TURNED_DOWN = (RunStatus.REJECTED, RunStatus.CANCELLED)
DISCARDED = (RunStatus.WITHDRAWN, *TURNED_DOWN)
WENT_OUT = (RunStatus.SUCCEEDED, RunStatus.WITHDRAWN)
STOPPED = (RunStatus.PAUSED, RunStatus.FAILED)

Tables = Mapping[str, Sequence[KeptFile]]


def in_folder(tables: Tables) -> dict[str, str]:
    return {file.name: file.content for files in tables.values() for file in files}


def folder_at(run: Run) -> Mapping[str, str]:
    """Returns the content of each file that the folder held when it started."""
    return run.plan.delivery or in_folder(run.plan.delivered_files)


def is_unanswered(run: Run) -> bool:
    return bool(run.plan.resent) and not (run.source_hold and run.source_hold.status == "released")


def awaits_answer(run: Run | None) -> bool:
    """Whether the run is paused until a person says what to do with its files."""
    return bool(run and run.status is RunStatus.PAUSED and is_unanswered(run))


def _was_unskipped(ws: Workspace, run: Run) -> bool:
    """Whether a skip cancelled this run, and has been undone since."""
    entries = trail(ws, pipeline=run.pipeline, since=run.updated_at)
    undone = (e for e in entries if (e.action, e.detail) == ("unskip", f"batch {run.batch}"))
    return run.status is RunStatus.CANCELLED and any(undone)


def is_cancel_undone(ws: Workspace, run: Run) -> bool:
    """Whether nothing but a skip turned this run down, and that skip has been undone."""
    if not _was_unskipped(ws, run):
        return False
    entries = [*trail(ws, pipeline=run.pipeline, since=run.updated_at)]
    own = next((e for e in entries if (e.action, e.run) == ("cancel", run.id)), None)
    after = next((e for e in entries if own and e.id > own.id and e.action != "cancel"), None)
    skip = ("skip", f"batch {run.batch}", own.reason) if own else None
    return bool(after and (after.action, after.detail, after.reason) == skip)


def is_news(ws: Workspace, pipeline: str, batch: str, tables: Tables) -> bool:
    """Whether the folder holds something that the batch's last run on it did not see."""
    last = last_delivery(ws, pipeline, batch)
    if last is None or _was_unskipped(ws, last):
        return True
    now, before = Counter(in_folder(tables).values()), Counter(folder_at(last).values())
    # Taking a wrong file away can mend a batch. Archiving a finished one changes nothing.
    return now != before if last.status in STOPPED else bool(now - before)


class BatchPast:
    """What a batch's runs say of its files. Each list has the newest run first."""

    def __init__(self, runs: Sequence[Run]) -> None:
        closed = (n for n, r in enumerate(runs) if r.status in DISCARDED or not is_unanswered(r))
        first = next(closed, len(runs))
        self.runs, self.in_question, self.closed = runs, runs[:first], runs[first:]
        self.published = next((run for run in runs if run.status is RunStatus.SUCCEEDED), None)
        last = next((run for run in runs if not is_unanswered(run)), None)
        self.base = (self.published or last) if last and last.status in DISCARDED else last
        """The run whose files are the batch so far."""

    def having(self, *statuses: RunStatus) -> list[Run]:
        return [run for run in self.runs if run.status in statuses]

    def new(self, tables: Tables) -> set[str]:
        """Returns the names of the files that have come or changed, and are still to be settled."""
        seen = next((folder_at(run) for run in self.closed if not run.plan.other_source), {})
        return {name for name, _ in in_folder(tables).items() - seen.items()}

    def can_add(self, new: set[str]) -> bool:
        """Whether these can be further parts, and not versions of what was replaced."""
        if (base := self.base) is None:
            return True
        known = {
            name for run in (base, *self.having(RunStatus.SUCCEEDED)) for name in folder_at(run)
        }
        replaced = known - in_folder(base.plan.delivered_files).keys()
        return not (base.status in DISCARDED or base.plan.other_source or new & replaced)

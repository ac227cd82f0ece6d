"""Lists what needs a person now."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from gatepost.engine.english import count
from gatepost.engine.history import ledger
from gatepost.engine.history.audit import trail
from gatepost.engine.history.queries import count_runs, open_holds, run_line, unfinished_runs
from gatepost.engine.history.records import Hold, RunStatus, is_in_sight
from gatepost.engine.history.stops import first_of_unanswered
from gatepost.engine.notices import problems
from gatepost.engine.notices.followed import owners
from gatepost.engine.notices.outbox import Stranded, notice_counts, stranded
from gatepost.engine.notices.post import notice_of
from gatepost.engine.project.loader import LoadedProject
from gatepost.engine.runs.executor import execution_lock
from gatepost.engine.runs.review.open_rows import quarantine_items
from gatepost.engine.runs.start import is_being_captured
from gatepost.engine.store.locks import is_held
from gatepost.engine.workspace import Workspace

_HOLD_KINDS = {
    "approval": "request",
    "check": "failed_check",
    "control": "control",
    "order": "unpublished",
}


@dataclass(frozen=True)
class Attention:
    kind: str
    """request, failed_check, control, feed, unpublished, quarantine, failed_run, interrupted,
    mistake or undelivered."""
    pipeline: str | None
    run: int | None
    message: str
    since: datetime | None = None
    hold: Hold | None = None
    notice: int | None = None
    position: int | None = None
    batch: str | None = None
    """For an item about no run: the batch that it is about."""
    control: str | None = None
    dismissible: bool = False
    key: str | None = None
    """Names the item for as long as it lasts. None for one that only sums up others."""
    listed_since: datetime | None = None
    """When it began to need attention. None if that is not stored, and its key may come again."""
    thread: int | None = None
    """The notice that told of it."""
    owner: str | None = None
    """Who has acknowledged it."""
    snoozed_until: datetime | None = None


def item_key(*names: object) -> str:
    """Returns a short key that can go into a button or an address, and gives nothing away."""
    return hashlib.sha256(repr(names).encode()).hexdigest()[:20]


def with_owners(ws: Workspace, items: Iterable[Attention]) -> list[Attention]:
    items = list(items)
    found = owners(ws, [item.key for item in items if item.key])
    return [replace(i, owner=found[i.key]) if i.key and i.key in found else i for i in items]


def attention(ws: Workspace, project: LoadedProject) -> list[Attention]:
    """Lists what needs a person, apart from the feeds' deadlines, which `engine.overview` adds."""
    mistakes = [
        Attention(
            "mistake",
            None if file == "gatepost.yml" else file.rpartition(".")[0],
            None,
            str(mistake),
            key=item_key("mistake", file),
        )
        for file, found in project.mistakes.items()
        for mistake in found
    ]
    about_runs = [
        *_stopped(ws),
        *_problems(ws, project),
        *_quarantined(ws, project),
        *_interrupted(ws),
    ]
    return with_owners(ws, [*about_runs, *mistakes, *_undelivered(ws)])


def _stopped(ws: Workspace) -> Iterator[Attention]:
    for hold in open_holds(ws):
        run, notice = run_line(ws, hold.run), notice_of(ws, hold.id)
        first, first_asked_at = first_of_unanswered(ws, hold)
        problem = problems.problem_of(ws, notice) if notice and hold.kind != "approval" else None
        yield Attention(
            _HOLD_KINDS[hold.kind],
            run.pipeline,
            run.id,
            f"{run.batch}: {run.message}" if run.batch else run.message or "",
            since=hold.first_asked_at,
            hold=hold,
            notice=notice,
            position=hold.position,
            key=item_key("stop", first),
            listed_since=first_asked_at,
            thread=notice,
            snoozed_until=problem.snoozed_until if problem else None,
        )


def _exists(project: LoadedProject, pipeline: str) -> bool:
    return pipeline in project.pipelines or f"{pipeline}.yml" in project.mistakes


def _problems(ws: Workspace, project: LoadedProject) -> Iterator[Attention]:
    for problem in problems.open_problems(ws, listed=True):
        if _exists(project, problem.pipeline):
            yield Attention(
                problem.kind,
                problem.pipeline,
                problem.run,
                problem.summary,
                since=problem.since,
                notice=problem.notice,
                position=problem.position,
                control=problem.control,
                dismissible=problem.dismissible,
                key=item_key("problem", problem.notice),
                listed_since=problem.since,
                thread=problem.notice,
                snoozed_until=problem.snoozed_until,
            )


def _quarantined(ws: Workspace, project: LoadedProject) -> Iterator[Attention]:
    for item in quarantine_items(ws):
        latest = item.latest
        if _exists(project, latest.pipeline):
            about = latest.pipeline, latest.run, item.message, item.since
            key = item_key("quarantine", latest.pipeline, latest.step)
            yield Attention("quarantine", *about, position=latest.position, key=key)


def _interrupted(ws: Workspace) -> Iterator[Attention]:
    runs = [(run.pipeline, run.id, "run") for run in unfinished_runs(ws, status=RunStatus.RUNNING)]
    runs += dict.fromkeys(
        (entry.pipeline, entry.run, "withdrawal")
        for entry in ledger.to_undo(ws)
        if is_in_sight(ws, entry.pipeline, entry.run)
    )
    for pipeline, run, what in runs if runs and not ws.is_served() else ():
        if not (is_held(ws.state, execution_lock(pipeline)) or is_being_captured(ws, pipeline)):
            message = (
                f"The {what} was interrupted. `gatepost serve` or `gatepost run` carries it on."
            )
            yield Attention("interrupted", pipeline, run, message, key=item_key(what, run))


def _undelivered(ws: Workspace) -> Iterator[Attention]:
    by_pipeline: defaultdict[str | None, list[Stranded]] = defaultdict(list)
    waiting = stranded(ws)
    served = bool(waiting) and ws.is_served()
    for item in waiting:
        # A server is about to try what has not been tried.
        if item.error or not served or ws.now() - item.since > ws.settings().fallback_after:
            by_pipeline[item.pipeline].append(item)
    for pipeline, items in by_pipeline.items():
        last = items[-1]
        cause = last.error or "neither Slack nor mail is set up"
        message = f"{count(len(items), 'notice')} reached nobody: {cause}."
        yield Attention(
            "undelivered",
            pipeline,
            last.run,
            message,
            items[0].since,
            notice=last.notice,
            key=item_key("undelivered", pipeline),
        )


def activity(ws: Workspace) -> tuple[int, ...]:
    """Returns figures that are cheap to read, and change whenever a run or a notice moves on."""
    last_entry = next((entry.id for entry in trail(ws, newest_first=True, page=1)), 0)
    return (last_entry, count_runs(ws, RunStatus.RUNNING), *notice_counts(ws))

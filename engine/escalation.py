"""Tells more people of what stays in `attention`, until somebody acknowledges it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from gatepost.engine.config.fields import is_channel
from gatepost.engine.controls.calendar import span
from gatepost.engine.english import count, listing
from gatepost.engine.errors import Refused
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import GATEPOST, Actor, require_member, seen_by
from gatepost.engine.history.queries import unfinished_runs
from gatepost.engine.history.records import RunStatus, get_run
from gatepost.engine.history.suspensions import suspended_now
from gatepost.engine.notices import followed
from gatepost.engine.notices.alarms import MANY_FEEDS, MOST_LINES
from gatepost.engine.notices.notice import get_notice
from gatepost.engine.notices.post import PAGER, Audience, Content, post, readers
from gatepost.engine.overview import overview
from gatepost.engine.project.escalation import Escalation
from gatepost.engine.project.loader import LoadedProject
from gatepost.engine.runs.attention import Attention
from gatepost.engine.store.database import Row
from gatepost.engine.workspace import Workspace

OF_ACKNOWLEDGING = "You are named as its owner, and nobody more is told. It stays on the list."


def escalate(ws: Workspace, project: LoadedProject) -> None:
    """Takes each step that has fallen due, once, and closes the notices of what is over."""
    known_before = followed.open_items(ws)
    if not (known_before or project.escalations):
        return
    view, resting = overview(ws), suspended_now(ws)
    items = {item.key: item for item in view.attention if item.key}
    listed = items.keys() | {item.key for item in view.warnings}
    with ws.store.transaction():
        known = followed.open_items(ws)
        # A run that is under way may be about to stop where the one that it replaced did.
        busy = {run.pipeline for run in unfinished_runs(ws, status=RunStatus.RUNNING)}
        gone = [row for key, row in known_before.items() if key not in listed]
        if over := [r["key"] for r in gone if not (r["is_stop"] and r["pipeline"] in busy)]:
            followed.end(ws, over)
        due: dict[Escalation, list[Attention]] = defaultdict(list)
        for key, item in items.items():
            if (steps := project.escalation(item.pipeline)) and item.pipeline not in resting:
                for step in _take_due(ws, item, known.get(key) or _follow(ws, item), steps):
                    due[step].append(item)
        for step in sorted(due, key=lambda step: step.after):
            for group in _groups(ws, due[step]):
                _tell(ws, project, step, group)


def _follow(ws: Workspace, item: Attention) -> Row:
    assert item.key
    recurs = item.listed_since is None
    return followed.follow(ws, item.key, item.pipeline, recurs=recurs, is_stop=bool(item.hold))


def _take_due(
    ws: Workspace, item: Attention, row: Row, steps: Sequence[Escalation]
) -> list[Escalation]:
    """Steps are known by their `after`, so an edit of the list repeats none."""
    waited = ws.now() - (item.listed_since or datetime.fromisoformat(row["first_seen"]))
    told = timedelta(seconds=row["told_after"])
    due = [] if row["owner"] else [step for step in steps if told < step.after <= waited]
    if due:
        latest = max(step.after for step in due).total_seconds()
        ws.store.update("followed_items", {"key": item.key}, told_after=int(latest))
    return due


def _groups(ws: Workspace, items: list[Attention]) -> list[list[Attention]]:
    """One outage is one page. A pipeline that has `access` is never named beside others."""
    apart: dict[object, list[Attention]] = defaultdict(list)
    shared: dict[str | None, list[Attention]] = defaultdict(list)
    for item in items:
        if (allowed := readers(ws, item.pipeline, item.run)) is None:
            shared[item.pipeline].append(item)
        else:
            apart[item.pipeline, *allowed].append(item)
    together = [item for own in shared.values() for item in own]
    return [*apart.values(), *([together] if len(shared) >= MANY_FEEDS else shared.values())]


def _tell(ws: Workspace, project: LoadedProject, step: Escalation, items: list[Attention]) -> None:
    first = items[0]
    pipeline = first.pipeline if all(i.pipeline == first.pipeline for i in items) else None
    headline = f"Nobody has answered for {span(step.after)}"
    lines = [
        item.message if pipeline else f"{item.pipeline or project.settings.name}: {item.message}"
        for item in items[:MOST_LINES]
    ]
    if items[MOST_LINES:]:
        lines.append(f"And {len(items) - MOST_LINES:,} more. `gatepost status` lists them.")
    told, pagers = step.notify or (), [(PAGER, step.pager)] if step.pager else []
    notices, file = [], project.pipelines.get(pipeline or "")
    allowed = readers(ws, pipeline, first.run) if pipeline else None
    if allowed is not None and not (file and file.definition.escalate):
        # The project's channels and pagers were not chosen with this pipeline's `access` in mind.
        told = tuple(n for name in told for n in (allowed if is_channel(name) else [name]))
        if pagers:
            veiled = Content(headline, ["A pipeline with limited access needs attention."], "bad")
            notices.append(post(ws, "escalation", veiled, Audience(elsewhere=pagers)))
            pagers = []
    if told or pagers:
        one = first if len(items) == 1 or allowed is not None else None
        original, runs = one.notice if one else None, [i.run for i in items[:MOST_LINES] if i.run]
        notices.append(
            post(
                ws,
                "escalation",
                Content(headline, lines, "bad", original=original, quotes=runs),
                Audience(told, elsewhere=pagers),
                pipeline=pipeline,
                run=one.run if one else None,
                position=one.position if one else None,
            )
        )
    whom = listing([*told, *([f"the pager {step.pager}"] if step.pager else [])])
    for item in items:
        for notice in notices:
            followed.link(ws, item.key or "", notice)
        about = get_run(ws, item.run) if item.run else item.pipeline
        audit.record(ws, GATEPOST, "escalate", about, detail=f"after {span(step.after)}, to {whom}")


@dataclass(frozen=True)
class Which:
    """Some attention items: one by its key, or those of a notice, a run or a pipeline."""

    key: str | None = None
    notice: int | None = None
    run: int | None = None
    pipeline: str | None = None

    @classmethod
    def named(cls, target: int | str) -> "Which":
        return cls(run=target) if isinstance(target, int) else cls(pipeline=target)


def unowned_items(ws: Workspace, which: Which) -> list[Attention]:
    """Refuses if there are none that the viewer can see."""
    view, keys, notices = overview(ws), {which.key}, set()
    if which.notice:
        notice = get_notice(ws, which.notice)
        keys |= {*followed.linked_to(ws, notice.id)}
        notices = {notice.id, notice.parent} - {None}
    run = get_run(ws, which.run).id if which.run is not None else None
    pipeline = view.project.pipeline(which.pipeline).name if which.pipeline else None
    items = {
        item.key: item
        for item in (*view.attention, *view.warnings)
        if item.key
        and (
            item.key in keys
            or item.thread in notices
            or (run and item.run == run)
            or (pipeline and item.pipeline == pipeline)
        )
    }.values()
    if not items:
        raise Refused("This needs no attention now, so there is nothing to acknowledge.")
    if unowned := [item for item in items if not item.owner]:
        return unowned
    raise _already(*(item.owner for item in items))


def acknowledge(ws: Workspace, which: Which, actor: Actor, reason: str | None = None) -> str:
    """Names this member as the items' owner, and stops their escalation. Says what was done."""
    member = require_member(ws.settings(), actor)
    items = unowned_items(seen_by(ws, actor), which)
    with ws.store.transaction():
        owners = [_follow(ws, item)["owner"] for item in items]
        items = [item for item, owner in zip(items, owners, strict=True) if not owner]
        if not items:
            raise _already(*owners)
        for item in items:
            assert item.key
            if item.thread:
                followed.link(ws, item.key, item.thread)
            followed.own(ws, item.key, member)
            about = get_run(ws, item.run) if item.run else item.pipeline
            audit.record(ws, actor, "acknowledge", about, reason=reason, detail=item.message)
    names = listing(dict.fromkeys(item.pipeline or ws.settings().name for item in items))
    return f"{member} now owns {count(len(items), 'item')} of {names}. Escalation has stopped."


def _already(*owners: str | None) -> Refused:
    return Refused(f"This was already acknowledged by {listing(sorted({*filter(None, owners)}))}.")

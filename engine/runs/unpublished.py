"""Says when data that was due did not go out, and lists it until it does or is dismissed."""

import json
from collections.abc import Sequence
from itertools import groupby

from gatepost.engine.english import command, count, full_stop, listing
from gatepost.engine.errors import Refused
from gatepost.engine.history import audit, ledger, quarantines
from gatepost.engine.history.permissions import (
    GATEPOST,
    Actor,
    require_member,
    require_reason,
    seen_by,
)
from gatepost.engine.history.queries import run_line
from gatepost.engine.history.records import Run, RunStatus, get_run
from gatepost.engine.history.updates import update_run
from gatepost.engine.notices import problems
from gatepost.engine.notices.post import Content, audience_of, recall, unsent_files
from gatepost.engine.notices.problems import OpenProblem, Problem
from gatepost.engine.runs.outputs.contents import place_of
from gatepost.engine.runs.review.open_rows import QuarantineItem, open_in
from gatepost.engine.workspace import Workspace

_MISSED = "missed slots"
_LEFT = "not written "
"""Starts a topic that goes on with a JSON list of places."""


def report(ws: Workspace, run: Run, headline: str, message: str, parent: int | None = None) -> None:
    """Announces and lists a run that has ended with its data unpublished."""
    problem = Problem(
        run.pipeline,
        f"unpublished {run.period}",
        signature=str(run.id),
        kind="unpublished",
        content=Content(headline, [message], "warning"),
        message=f"{run.period}: {message}" if run.period else message,
        run=run.id,
        period=run.period,
        parent=parent,
    )
    problems.report(ws, problem, audience_of(ws), reply_on_repeat=False)


def note_unsent(ws: Workspace, run: Run, spared: Sequence[str], why: str) -> None:
    """Records that a mail which the run had queued was stopped."""
    detail = f"not sent to {listing(spared)}, since {why}"
    audit.record(ws, GATEPOST, "recall", run, detail=detail)
    update_run(ws, run.id, message=f"{run.message} In the end it was {detail}.")


def hold_back_restored_mail(ws: Workspace) -> None:
    """Stops the files that a backup had not mailed yet, since a correction may have gone since."""
    for run_id, (*waiting,) in groupby(unsent_files(ws), lambda file: file.run):
        run, spared = get_run(ws, run_id), sorted({*recall(ws, [file.notice for file in waiting])})
        note_unsent(ws, run, spared, "the state was restored")
        step = run.step_name(waiting[0].position)
        batch = ("--batch", run.batch) if run.batch else ()
        message = (
            f"The mail of run {run.id} to {listing(spared)} was still queued in the backup. "
            "It may have been sent or corrected since, so it was held back. If they still need it: "
            f"{command('rerun', run.pipeline, *batch, '--from', step)}"
        )
        report(ws, run, "A mail was held back after the restore", message)


def _left(run: Run, positions: Sequence[int], signature: str, message: str) -> Problem:
    places = list(dict.fromkeys(place_of(run, position) for position in positions))
    headline = f"{listing(places)} {'were' if places[1:] else 'was'} not written"
    return Problem(
        run.pipeline,
        _LEFT + json.dumps(places),
        signature,
        kind="unpublished",
        content=Content(headline, [message], "warning"),
        message=f"{run.period}: {message}" if run.period else message,
        run=run.id,
        position=positions[0],
    )


def report_left(ws: Workspace, run: Run, positions: Sequence[int]) -> None:
    """Announces the outputs that a run left while it wrote others. A backfill is one thread."""
    problem = _left(run, positions, "", run.message or "")
    problems.report(ws, problem, audience_of(ws), reply_on_repeat=True)


def report_held_back(ws: Workspace, run: Run, positions: Sequence[int], message: str) -> None:
    """Lists a run's outputs afresh, since the data to which they gave way has been withdrawn."""
    if run.status is RunStatus.SUPERSEDED:
        report(ws, run, "Nothing was written", message)
    else:
        problem = _left(run, sorted(positions), message, message)
        problems.report(ws, problem, audience_of(ws), reply_on_repeat=False)


def written(ws: Workspace, run: Run, position: int) -> None:
    """Ends the items about destinations that have now got data at least as new as theirs."""
    places = {step.destination for step in run.steps}
    for topic in problems.open_topics(ws, run.pipeline):
        if topic.startswith(_LEFT) and places >= {*json.loads(topic.removeprefix(_LEFT))}:
            left = (run_line(ws, n).batch or "" for n in problems.runs_in(ws, run.pipeline, topic))
            if run.batch is None or run.batch >= max(left, default=""):
                resolution = f"Run {run.id} has written there since."
                problems.resolve(ws, run.pipeline, topic, resolution, recovered=False)
    if entry := ledger.entry(ws, run.steps[position - 1].entry):
        no_longer_out(ws, entry)


def report_still_out(ws: Workspace, entry: ledger.LedgerEntry, message: str) -> None:
    """Announces that a destination may still have withdrawn data."""
    message, topic = f"Run {entry.run} was withdrawn. {message}", f"still out {entry.destination}"
    content = Content("Withdrawn data may still be out", [message], "bad")
    problem = Problem(entry.pipeline, topic, str(entry.run), "unpublished", content, message)
    problems.report(ws, problem, audience_of(ws), reply_on_repeat=False)


def no_longer_out(ws: Workspace, entry: ledger.LedgerEntry) -> None:
    topic = f"still out {entry.destination}"
    problems.resolve(ws, entry.pipeline, topic, "It has been replaced since.", recovered=False)


def report_missed(ws: Workspace, pipeline: str, days: Sequence[str]) -> None:
    for day in days:
        how = f"{command('run', pipeline, '--batch', day)} runs it."
        message = f"The scheduled run of {day} was missed while Gatepost was not running. {how}"
        audit.record(ws, GATEPOST, "miss", pipeline, detail=f"the scheduled run of {day}")
        content = Content("A scheduled run was missed", [message], "warning", batch=day)
        problem = Problem(pipeline, _MISSED, "", "unpublished", content, message, period=day)
        problems.report(ws, problem, audience_of(ws), reply_on_repeat=False)


def forget_missed_after(ws: Workspace, pipeline: str, today: str) -> None:
    """Takes back the reports of missed days that a clock made while it was ahead."""
    for day in problems.periods_of(ws, pipeline, _MISSED):
        if day >= today:
            settle(ws, pipeline, day, "The clock was wrong.", recovered=False)


def settle(
    ws: Workspace,
    pipeline: str,
    period: str,
    resolution: str,
    *,
    recovered: bool,
    run: int | None = None,
) -> bool:
    """Ends whatever says that this data did not go out. Returns whether anything did."""
    cases = problems.cases_of(ws, pipeline, period)
    for case in cases:
        problems.end_case(ws, pipeline, period, case, resolution, recovered=recovered, run=run)
    return bool(cases)


def dismiss_item(ws: Workspace, notice: int, actor: Actor, reason: str | None) -> str:
    """Takes one item off the list, for a person who gives up on its data. Says what was done."""
    resolution = _dismissal(ws, actor, reason)
    with ws.store.transaction():
        problem = require_dismissible(seen_by(ws, actor), notice)
        about = get_run(ws, problem.run) if problem.run else problem.pipeline
        audit.record(ws, actor, "dismiss", about, reason=reason, detail=problem.summary)
        problems.resolve(ws, problem.pipeline, problem.topic, resolution, recovered=False)
    return f"Dismissed an item of {problem.pipeline}."


def require_dismissible(ws: Workspace, notice: int) -> OpenProblem:
    problem = problems.problem_of(ws, notice)
    if not (problem and problem.dismissible):
        raise Refused("This is over already, so there is nothing to dismiss.")
    return problem


def dismiss_run(ws: Workspace, run: Run, actor: Actor, reason: str | None) -> None:
    """Ends the items about this run, and leaves the other runs that share a thread with it."""
    resolution = _dismissal(ws, actor, reason)
    rows = open_in(ws, run)
    quarantines.close(ws, rows)
    detail = " ".join(QuarantineItem([entry]).message for entry in rows) or None
    audit.record(ws, actor, "dismiss", run, reason=reason, detail=detail)
    settle(ws, run.pipeline, run.period, resolution, recovered=False, run=run.id)
    for problem in problems.open_problems(ws, pipeline=run.pipeline, run=run.id):
        if problem.dismissible:
            problems.resolve(ws, run.pipeline, problem.topic, resolution, recovered=False)


def dismiss_pipeline(
    ws: Workspace, name: str, batch: str | None, actor: Actor, reason: str | None
) -> str:
    """Ends one batch's items, or all of a pipeline's that can be dismissed."""
    ws = seen_by(ws, actor)
    resolution, pipeline = _dismissal(ws, actor, reason), ws.project().pipeline(name).name
    with ws.store.transaction():
        if batch and settle(ws, pipeline, batch, resolution, recovered=False):
            audit.record(ws, actor, "dismiss", pipeline, reason=reason, detail=f"batch {batch}")
            return f"Dismissed {batch} of {pipeline}."
        listed = [p for p in problems.open_problems(ws, pipeline=pipeline) if p.dismissible]
        entries = [e for e in quarantines.open_rows(ws, pipeline) if batch in (None, e.batch)]
        for entry in entries:
            quarantines.close(ws, [entry])
            detail = QuarantineItem([entry]).message
            audit.record(ws, actor, "dismiss", get_run(ws, entry.run), reason=reason, detail=detail)
        listed = [] if batch else listed
        if not (items := len(listed) + len({entry.step for entry in entries})):
            raise Refused(f"There is nothing to dismiss for {batch or pipeline}.")
        for problem in listed:
            dismiss_item(ws, problem.notice, actor, reason)
    return f"Dismissed {count(items, 'item')} of {pipeline}."


def _dismissal(ws: Workspace, actor: Actor, reason: str | None) -> str:
    member = require_member(ws.settings(), actor)
    return full_stop(f"Dismissed by {member}: {require_reason(reason, 'dismiss it')}")

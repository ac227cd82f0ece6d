"""Puts each destination of a withdrawn run back as it was, and tells those who had its data."""

import sqlite3
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from functools import partial

from gatepost.engine import waits
from gatepost.engine.english import listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import audit, ledger
from gatepost.engine.history.ledger import LedgerEntry
from gatepost.engine.history.permissions import GATEPOST
from gatepost.engine.history.records import Run, RunStatus, get_run
from gatepost.engine.history.updates import update_run
from gatepost.engine.notices import problems
from gatepost.engine.notices.notice import get_notice
from gatepost.engine.notices.post import (
    Audience,
    Content,
    audience_of,
    notices_of,
    post_about,
    recall,
    send_after_all,
)
from gatepost.engine.notices.problems import Problem
from gatepost.engine.runs import unpublished
from gatepost.engine.runs.outcomes import explained
from gatepost.engine.runs.outputs.contents import place_of
from gatepost.engine.runs.outputs.destinations import Found, Replaceable, opened, settle_interrupted
from gatepost.engine.runs.outputs.mailed import readers_of
from gatepost.engine.runs.outputs.order import holds
from gatepost.engine.runs.outputs.way_back import (
    WayBack,
    describe_buried,
    describe_stopped,
    held_back_by,
    is_correction,
    stopped_by,
    twin_note,
)
from gatepost.engine.runs.transitions import refresh_open_stops, set_status
from gatepost.engine.workspace import Workspace

RETRY_AFTER = timedelta(minutes=5)


def begin_withdrawal(ws: Workspace, run: Run, message: str) -> None:
    """Marks a run as withdrawn, in the caller's transaction. `undo_withdrawn` does the rest."""
    for entry in ledger.standing_entries(ws, run):
        ledger.update(ws, entry.id, state="withdrawing")
        # At once, since the outbox may get to it before the executor does.
        recall(ws, notices_of(ws, entry.run, entry.position, "send"))
    set_status(ws, run, RunStatus.WITHDRAWN, message)
    unpublished.settle(ws, run.pipeline, run.period, message, recovered=False, run=run.id)
    for problem in problems.open_problems(ws, run=run.id):
        problems.resolve(ws, run.pipeline, problem.topic, message, recovered=False)
    _announce(ws, get_run(ws.unlimited, run.id))


def undo_withdrawn(ws: Workspace, pipeline: str) -> None:
    """Puts back what is due, under the pipeline's execution lock. What fails is tried again."""
    for entry in ledger.to_undo(ws, pipeline):
        run = get_run(ws, entry.run)
        try:
            undo = partial(_undo, ws, run, entry)
            waits.bounded(undo, run.plan.pipeline.timeout, "Taking the data back")
        except (waits.Abandoned, sqlite3.OperationalError):
            raise
        except Exception as error:
            # Left to rise, it would come before every run of the pipeline, and stop them all.
            _report_failure(ws, run, entry, explained(error, run))


def not_taken_back(ws: Workspace, run: Run) -> list[str]:
    """Says which destinations of a withdrawn run have not been put back yet."""
    return [
        f"{place_of(run, entry.position)} may still have its data, and will be tried again. "
        "`gatepost status` says why."
        for entry in ledger.entries_of(ws, run)
        if entry.state == "withdrawing"
    ]


def _undo(ws: Workspace, run: Run, entry: LedgerEntry) -> None:
    if run.definition(entry.position).send:
        with ws.store.transaction():
            _record(ws, run, entry, "undone", _take_mail_back(ws, run, entry))
        return
    place = place_of(run, entry.position)
    with opened(ws, run, entry.position, to_undo=True) as destination:
        assert isinstance(destination, Replaceable)
        found = destination.look()
        settle_interrupted(ws, destination, found)
        # Opening it may have filed the entry under another name, or a twin may have undone it.
        current = ledger.entry(ws, entry.id)
        if current is None or current.state != "withdrawing":
            return
        entry, head = current, ledger.head(ws, destination.name)
        if entry.destination != destination.name:
            moved = (
                f"The address of {place} leads elsewhere now, "
                "so the data is still where it was written."
            )
            _record(ws, run, entry, "undone", moved, still_out=True)
        elif head and head.id > entry.id:
            outcome = describe_buried(ws, place, entry, head)
            _record(ws, run, entry, "buried", outcome, still_out=ledger.are_twins(ws, head, entry))
        else:
            _restore(ws, run, entry, destination, found)


def _restore(
    ws: Workspace, run: Run, entry: LedgerEntry, destination: Replaceable, found: Found
) -> None:
    place, earlier = place_of(run, entry.position), WayBack.of(ws, entry)
    if any(_has_data_of(ws, passed, destination, found) for passed in earlier.passed):
        if not destination.is_as_published():
            outcome = (
                f"{place} has rows that somebody else may have added or changed, so it was left "
                "alone. Publish a correction, or delete the withdrawn rows by hand."
            )
            _record(ws, run, entry, "undone", outcome, still_out=True)
            return
        _put_back(ws, destination, earlier)
    elif found.mark != earlier.mark:
        outcome = f"The data was no longer in {place}."
        if found.mark:
            outcome = (
                f"Somebody has changed {place}, so it was left alone, "
                "and may still have these rows."
            )
        _record(ws, run, entry, "undone", outcome, still_out=bool(found.mark))
        return
    with ws.store.transaction():
        for passed in earlier.passed[1:]:
            if passed.state == "buried":
                ledger.update(ws, passed.id, state="undone")
        is_twin = bool(twin_note(ws, entry, earlier.restored))
        _record(ws, run, entry, "undone", earlier.describe(ws, place, done=True), still_out=is_twin)


def _has_data_of(ws: Workspace, entry: LedgerEntry, destination: Replaceable, found: Found) -> bool:
    if entry.mark or not found.written_at:
        return holds(entry, found)
    # Format 1 kept no hash of a file. It is that run's if it dates from the run, or can be remade.
    run = get_run(ws.unlimited, entry.run)
    finished_at = run.steps[entry.position - 1].finished_at or run.created_at
    if run.created_at <= found.written_at <= finished_at:
        return True
    return not run.pruned and destination.prepare(run, entry.position) == found.mark


def _put_back(ws: Workspace, destination: Replaceable, earlier: WayBack) -> None:
    if earlier.copy:
        destination.prepare_copy(earlier.copy)
    elif earlier.rewrite and earlier.standing:
        mark = destination.prepare(earlier.rewrite, earlier.standing.position)
        ledger.update(ws, earlier.standing.id, mark=mark)
    else:
        waits.require_wanted()
        destination.clear()
        return
    destination.write(waits.require_wanted, lambda: None)


def _is_corrected_by(
    ws: Workspace, earlier: LedgerEntry, entry: LedgerEntry, readers: Collection[str]
) -> bool:
    """Whether these readers all got another file for the same batch or day before this one."""
    is_other = is_correction(ws, entry, of=earlier) and earlier.mark != entry.mark
    return is_other and {*readers} <= {*readers_of(ws, earlier)}


def _take_mail_back(ws: Workspace, run: Run, entry: LedgerEntry) -> str:
    position, later = entry.position, ledger.head(ws, entry.destination)
    lines = ["Do not use it, and do not pass it on."]
    if later and later.id > entry.id and not ledger.are_twins(ws, later, entry):
        lines.append(f"This is about run {run.id} alone. The later file of run {later.run} stands.")
    told = readers_of(ws, entry)
    if later and later.id < entry.id and _is_corrected_by(ws, later, entry, told):
        lines.append(
            f"This is about run {run.id} alone. The earlier file of run {later.run} stands again."
        )
    send = run.definition(position).send
    spared = [address for address in (send.readers if send else ()) if address not in told]
    for mail in dict.fromkeys(told.values()):
        readers = Audience(addresses=[reader for reader, got in told.items() if got == mail])
        for notice in notices_of(ws, mail.run, mail.position, "send"):
            content = Content(f"{get_notice(ws, notice).headline} has been withdrawn", lines, "bad")
            post_about(ws, run, position, "withdrawal", content, readers, parent=notice)
    said = [f"{listing(told)} will be told by email."] if told else []
    said += [f"The mail to {listing(spared)} had not gone out, and never will."] if spared else []
    if stopped := stopped_by(ws, entry):
        said.append(_send_stopped(ws, run, *stopped))
    return " ".join(said)


def _send_stopped(ws: Workspace, withdrawn: Run, stopped: LedgerEntry, owed: list[str]) -> str:
    run, said = get_run(ws, stopped.run), describe_stopped(ws, stopped, owed)
    why = f"Run {withdrawn.id} was withdrawn. {said}"
    if run.pruned:
        unpublished.report(ws, run, "A file was never sent", why)
    else:
        send_after_all(ws, notices_of(ws, run.id, stopped.position, "send"), owed)
        audit.record(ws, GATEPOST, "send", run, detail=why)
        update_run(ws, run.id, message=f"{run.message} {why}")
    return said


def _topic(entry: LedgerEntry) -> str:
    return f"withdrawal {entry.id}"


def _record(
    ws: Workspace,
    run: Run,
    entry: LedgerEntry,
    state: ledger.State,
    outcome: str,
    *,
    still_out: bool = False,
) -> None:
    with ws.store.transaction():
        ledger.update(ws, entry.id, state=state, outcome=outcome)
        audit.record(ws, GATEPOST, "take_back", run, detail=outcome)
        problems.resolve(ws, run.pipeline, _topic(entry), outcome)
        if still_out:
            unpublished.report_still_out(ws, entry, outcome)
        elif state == "undone":
            unpublished.no_longer_out(ws, entry)
        for run_id in ledger.runs_with(ws, entry.id):
            _announce(ws, get_run(ws, run_id))
        refresh_open_stops(ws, run.pipeline)


def _announce(ws: Workspace, run: Run) -> None:
    """Once every destination has been dealt with, says what became of each."""
    entries = ledger.entries_of(ws, run)
    if run.status is not RunStatus.WITHDRAWN or any(e.state == "withdrawing" for e in entries):
        return
    lines = list(dict.fromkeys([run.message or "", *(e.outcome or "" for e in entries)]))
    set_status(ws, run, RunStatus.WITHDRAWN, " ".join(lines))
    team = audience_of(ws)
    approvers = [vote.member for hold in run.holds for vote in hold.votes]
    audience = replace(team, recipients=list(dict.fromkeys([*team.recipients, *approvers])))
    content = Content("The data was withdrawn", lines, "warning")
    post_about(ws, run, None, "announcement", content, audience)
    for held in held_back_by(ws, [entry for entry in entries if entry.run == run.id]):
        message = f"Run {run.id} was withdrawn. {held.message}"
        unpublished.report_held_back(ws, held.run, held.positions, message)


def _report_failure(ws: Workspace, run: Run, entry: LedgerEntry, error: GatepostError) -> None:
    place = place_of(run, entry.position)
    message = f"Run {run.id} was withdrawn, but {place} may still have its data. {error.message}"
    problem = Problem(
        run.pipeline,
        _topic(entry),
        signature="",
        kind="control",
        content=Content("Withdrawn data could not be taken back", [message], "bad"),
        message=message,
    )
    with ws.store.transaction():
        ledger.update(ws, entry.id, retry_at=ws.now() + RETRY_AFTER)
        problems.report(ws, problem, audience_of(ws), reply_on_repeat=False)

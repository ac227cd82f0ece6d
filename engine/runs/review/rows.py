"""Selects a run's rows for members to view or download, with private columns masked."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gatepost.engine.checks.base import Subject
from gatepost.engine.checks.runner import checks_by_id
from gatepost.engine.checks.violations import split_violations, violations_of
from gatepost.engine.english import count, listing, suggestion
from gatepost.engine.errors import Refused
from gatepost.engine.history import audit
from gatepost.engine.history.acceptances import as_judged
from gatepost.engine.history.permissions import Actor, seen_by
from gatepost.engine.history.quarantines import OpenRows, open_at, open_rows
from gatepost.engine.history.records import Run, get_run
from gatepost.engine.history.todays_marks import with_todays_marks
from gatepost.engine.runs.review.row_changes import changed_rows
from gatepost.engine.runs.steps.data_check import subject_at
from gatepost.engine.tables.doubtful_names import with_names_masked
from gatepost.engine.tables.engines import as_one_file
from gatepost.engine.tables.lookup import EVERY_ROW, Lookup
from gatepost.engine.tables.pages import Page, masked, page, without_places
from gatepost.engine.tables.stacks import stacked
from gatepost.engine.tables.table import Table
from gatepost.engine.tables.writer import write_download
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class Selection:
    """The table at a step (0 is the source), or the part of it that the step singles out."""

    run: int
    position: int
    check: str | None = None
    """Only the rows that break the check with this id."""
    failing: bool = False
    """Only the rows that break a failed check, each with the checks' words."""
    quarantined: bool = False
    changed: bool = False
    """At an approval, the rows that differ from the last approved run's, before and after."""
    accepted: bool = False
    """With `check`, the rows that would have broken it, had they not been accepted."""
    still_open: bool = False
    """With `quarantined`, only the rows that have neither passed since nor been dismissed."""
    every_run: bool = False
    """The open rows of this step in all of the pipeline's runs, each with its run and batch."""


def all_open_rows(ws: Workspace, pipeline: str, step: str, actor: Actor) -> Selection:
    """Selects all the rows that a step has quarantined and that are still open."""
    ws = seen_by(ws, actor)
    pipeline = ws.project().pipeline(pipeline).name
    latest = {entry.step: entry for entry in open_rows(ws, pipeline)}
    if step not in latest:
        others = f" It has some at {listing(latest)}." if latest else ""
        raise Refused(f'{pipeline} has no open rows at "{step}".{others}')
    return Selection(latest[step].run, latest[step].position, every_run=True)


def view_rows(
    ws: Workspace,
    selection: Selection,
    actor: Actor,
    *,
    limit: int = 20,
    offset: int = 0,
    lookup: Lookup = EVERY_ROW,
) -> Page:
    with selected_rows(ws, selection, actor) as (run, table, _):
        return page(table, limit, offset, run.plan.zone, lookup)


def download_rows(
    ws: Workspace,
    selection: Selection,
    actor: Actor,
    into: Path,
    name: str,
    lookup: Lookup = EVERY_ROW,
) -> int:
    """Writes every row that is found, as CSV or xlsx by `name`'s ending, and returns how many."""
    with selected_rows(ws, selection, actor) as (run, table, scratch):
        found = masked(table, scratch / "masked", lookup, run.plan.zone)
        write_download(as_one_file(found, scratch / "whole"), into, name, run.plan.zone)
    # Not the search itself, which is likely to be a cell.
    what = "changed row" if selection.changed else "row"
    detail = f"{count(found.rows, what)} of {run.place(selection.position)}"
    audit.record(ws, actor, "download", run, detail=detail + ", filtered" * lookup.narrows)
    return found.rows


@contextmanager
def selected_rows(
    ws: Workspace, selection: Selection, actor: Actor
) -> Iterator[tuple[Run, Table, Path]]:
    """Yields the run, the rows with their private columns marked, and a scratch folder."""
    run = get_run(ws := seen_by(ws, actor), selection.run)
    with ws.files.scratch() as scratch:
        yield run, selected_table(ws, run, selection, scratch), scratch


def selected_table(ws: Workspace, run: Run, selection: Selection, scratch: Path) -> Table:
    position = selection.position
    if not 0 <= position <= len(run.steps):
        raise Refused(f"Run {run.id} has no step {position}.")
    if selection.every_run:
        return _of_every_run(ws, open_rows(ws, run.pipeline, run.step_name(position)), scratch)
    if run.pruned and not (selection.quarantined and open_at(ws, run, position)):
        raise Refused(f"The rows of run {run.id} are past their retention, and are gone.")
    table = _table(ws, with_todays_marks(ws, run, position), selection, scratch / "rows")
    return with_names_masked(table, scratch / "named")


def _of_every_run(ws: Workspace, entries: list[OpenRows], scratch: Path) -> Table:
    parts = []
    for entry in entries:
        (own := scratch / str(entry.id)).mkdir()
        selection = Selection(entry.run, entry.position, quarantined=True, still_open=True)
        table = selected_table(ws, get_run(ws, entry.run), selection, own)
        parts.append(({"gatepost_of_run": str(entry.run), "gatepost_of_batch": entry.batch}, table))
    return stacked(parts, scratch / "rows")


def judged_subject(ws: Workspace, marked: Run, position: int) -> Subject:
    """Returns what a Data Check saw, with the rows that were accepted at the time."""
    return as_judged(ws, subject_at(ws.unlimited, marked, position), marked, position)


def _table(ws: Workspace, run: Run, selection: Selection, into: Path) -> Table:
    position, place = selection.position, run.place(selection.position)
    step = run.steps[position - 1] if position else None
    table = step.table if step else (run.tables or {}).get("source")
    if table is None:
        raise Refused(f"Run {run.id} has no rows at {place}. {run.message or ''}".strip())
    singled_out = selection.check or selection.failing or selection.quarantined
    if selection.changed and singled_out:
        raise Refused("Ask for the changed rows or for those of a Data Check, not both.")
    if selection.changed:
        return changed_rows(ws, run, position, into)
    if selection.accepted and not selection.check:
        raise Refused("Say which check's accepted rows to show, with --check.")
    if not singled_out:
        return table
    data_check = run.definition(position).data_check if step else None
    if step is None or data_check is None:
        raise Refused(f"Only a Data Check objects to rows, and {place} is none.")
    if selection.quarantined:
        if step.quarantine is None:
            raise Refused(f"Run {run.id} set no rows aside at {place}.")
        if not selection.still_open:
            return step.quarantine
        entry = open_at(ws, run, position)
        return without_places(
            step.quarantine, entry.cleared if entry else range(step.quarantine.rows), into
        )
    ids = [result.id for result in step.checks]
    if selection.check and selection.check not in ids:
        raise Refused(f'There is no check "{selection.check}". {suggestion(selection.check, ids)}')
    chosen = [r for r in step.checks if (r.id == selection.check if selection.check else r.objects)]
    subject, timeout = judged_subject(ws, run, position), run.plan.pipeline.timeout
    if selection.accepted:
        check = checks_by_id(data_check.checks)[chosen[0].id]
        return split_violations(check, subject, into, timeout, accepted=True)
    return violations_of(
        data_check.checks, chosen, subject, into, with_reason=not selection.check, timeout=timeout
    )

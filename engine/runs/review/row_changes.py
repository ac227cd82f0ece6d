"""Compares the rows at an approval with those of the last approved run, and says what changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gatepost.engine.english import count, listing
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.history.records import Labelled, Run, get_run
from gatepost.engine.history.todays_marks import with_todays_marks
from gatepost.engine.store.kept_files import stored_table
from gatepost.engine.tables.changes import RowChanges, compare, side_by_side
from gatepost.engine.tables.keys import key_columns
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace

_LABEL = "Changes"
_MOST_NAMED = 6


@dataclass(frozen=True)
class ComparedRows:
    """The part of a request's `Evidence` that is about its rows."""

    lines: Sequence[Labelled] = ()
    changes: RowChanges | None = None
    pairs: dict[str, Any] | None = None
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class OtherSheets:
    """The tables that go out in a workbook beside the rows that the approver is shown."""

    lines: Sequence[Labelled]
    are_the_same: bool


def other_sheets(ws: Workspace, run: Run, position: int, earlier_run: int | None) -> OtherSheets:
    before = {}
    if earlier_run:
        earlier = get_run(ws, earlier_run)
        before = _sheets(earlier, earlier.position_of(run.step_name(position)))
    shown, said, same = run.tables_before(position)["input"], [], True
    for (title, name), table in _sheets(run, position).items():
        if table.path == shown.path:
            continue
        about = f"{count(table.rows, 'row')} of {name}"
        if earlier_run:
            words = _sheet_in_words(ws, run, before.get((title, name)), table)
            about, same = f"{about}: {words or 'the same'}", same and not words
        said.append(f"{title} ({about})")
    return OtherSheets([Labelled("Other sheets", listing(said))] if said else [], same)


def _sheets(run: Run, position: int) -> dict[tuple[str, str], Table]:
    tables = run.tables_before(position)
    return {
        (title, name): tables[name]
        for step in run.plan.pipeline.steps[position:]
        for title, name in step.sheets.items()
        if name in tables
    }


def _sheet_in_words(ws: Workspace, run: Run, before: Table | None, after: Table) -> str | None:
    """Says how a sheet has changed, or returns None if it is the same."""
    if before is None:
        return "new"
    if set(before.names) != set(after.names):
        return "its columns differ"
    if not before.path.exists():
        return "not compared, since the earlier one is past its retention"
    with ws.files.scratch() as scratch:
        try:
            changes, _ = compare(before, after, (), scratch / "pairs", run.plan.pipeline.timeout)
        except GatepostError:
            return "could not be compared"
    return f"{changes.added:,} added, {changes.removed:,} removed" if changes.total else None


def compare_rows(
    ws: Workspace, run: Run, position: int, earlier_run: int | None, sheets: OtherSheets
) -> ComparedRows:
    after, key = run.tables_before(position)["input"], run.definition(position).key
    key_columns(after, key)
    if earlier_run is None:
        return ComparedRows()
    earlier = get_run(ws, earlier_run)
    before = earlier.steps[earlier.position_of(run.step_name(position)) - 1].table
    if before is None or not before.path.exists():
        return not_compared(f"The rows of run {earlier.id} are past their retention.")
    with ws.files.scratch() as scratch:
        try:
            changes, pairs = compare(
                before, after, key, scratch / "pairs", run.plan.pipeline.timeout
            )
        except GatepostError as error:
            return not_compared(error.message)
        pairs = ws.files.keep_table(pairs)
    words = _in_words(changes, after.sure_names) if changes.total else None
    lines = [Labelled(_LABEL, _with_limits(words, before, after, sheets))]
    if key and not changes.key:
        lines.append(Labelled("Key", f"run {earlier.id} lacks it, so whole rows were compared"))
    if repeats := changes.repeated_keys:
        said = f"{count(repeats, 'key repeats', 'keys repeat')}, so those rows were compared whole"
        lines.append(Labelled("Key", said))
    return ComparedRows(lines, changes, stored_table(pairs), (before.path.name, pairs.path.name))


def changed_rows(ws: Workspace, marked: Run, position: int, into: Path) -> Table:
    """Returns the rows that differ, side by side. A column is private if it is so in either run."""
    step = marked.steps[position - 1] if position else None
    evidence = step.hold.evidence if step and step.hold else None
    if not (step and step.table and evidence):
        raise Refused(
            f"Only an approval compares rows, and {marked.place(position)} asked for none."
        )
    if not (evidence.rows and evidence.pairs and evidence.compared_with):
        why = "" if evidence.compared_with else ", since no earlier run was approved"
        raise Refused(f"The rows of run {marked.id} were not compared{why}.")
    earlier = get_run(ws, evidence.compared_with)
    at = earlier.position_of(step.name)
    before = with_todays_marks(ws, earlier, at).steps[at - 1].table
    assert before
    pairs = ws.files.table(evidence.pairs)
    return side_by_side(before, step.table, evidence.rows, pairs, into, marked.plan.zone)


def not_compared(why: str) -> ComparedRows:
    return ComparedRows([Labelled(_LABEL, f"not known. {why}")])


def _with_limits(words: str | None, before: Table, after: Table, sheets: OtherSheets) -> str:
    """Adds to a summary of the changes what could not be compared."""
    limits = []
    if unshared := len({*before.names} ^ {*after.names}):
        limits.append(f"{count(unshared, 'column')} that only one run has could not be compared")
    if not sheets.are_the_same:
        limits.append("see the other sheets too")
    if not (words or limits):
        return "no row differs"
    return "; ".join(
        [words or f"none in {'the shared columns' if unshared else 'these rows'}", *limits]
    )


def _in_words(changes: RowChanges, sure_names: Collection[str]) -> str:
    """Sums changes up, as in `3 added, 1 removed, 12 changed (amount in 11, payee in 1)`."""
    said = f"{changes.added:,} added, {changes.removed:,} removed"
    if changes.changed is None:
        return f"{said} (with no key, a changed row counts as both)"
    each = [f"{name} in {n:,}" for name, n in changes.by_column.items() if name in sure_names]
    if unnamed := len(changes.by_column) - len(each := each[:_MOST_NAMED]):
        each.append(count(unnamed, "more column") if each else f"in {count(unnamed, 'column')}")
    return f"{said}, {changes.changed:,} changed" + (f" ({', '.join(each)})" if each else "")

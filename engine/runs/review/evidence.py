"""What an approver is told: the exceptions so far, and what has changed."""

from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import Any

from gatepost.engine.checks.runner import summary
from gatepost.engine.controls.facts import SOURCE, ControlStatus
from gatepost.engine.english import count, listing, percent
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import acceptances, baselines, ledger
from gatepost.engine.history.permissions import is_as_open
from gatepost.engine.history.queries import earlier_rejection
from gatepost.engine.history.records import Caveat, Evidence, Hold, Labelled, Run, get_run, history
from gatepost.engine.runs.outputs.contents import place_of
from gatepost.engine.runs.review.row_changes import compare_rows, not_compared, other_sheets
from gatepost.engine.tables.keys import key_columns
from gatepost.engine.tables.session import session
from gatepost.engine.tables.sums import sum_columns
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace


def gather_evidence(ws: Workspace, run: Run, position: int) -> Evidence:
    step, table = run.definition(position), run.tables_before(position)["input"]
    assert step.checkpoint
    totals = _totals(table, step.checkpoint.compare or ())
    figures = {"rows": table.rows, "columns": table.names, "totals": totals}
    figures["doubtful"] = [column.name for column in table.columns if column.doubtful]
    earlier_run, earlier = baselines.earlier(ws, run, step.name, own_data=True) or (None, {})
    versions = (
        Labelled(f"Delta version of {name}", str(n)) for name, n in run.plan.delta_versions.items()
    )
    is_open = earlier_run is None or is_as_open(ws, earlier_run, run)
    sheets = other_sheets(ws, run, position, earlier_run if is_open else None)
    if is_open:
        rows = compare_rows(ws, run, position, earlier_run, sheets)
    else:
        key_columns(table, step.key)
        earlier, rows = {}, not_compared(f"Run {earlier_run} had another `access`.")
    size, *changes = _changes(figures, earlier)
    return Evidence(
        caveats=[
            *_failures(run, position),
            *_accepted(ws, run, position),
            *map(
                Caveat, (*_history(ws, run), *_exceptions(run, position), *_unseen(run, position))
            ),
        ],
        compared_with=earlier_run,
        changes=[size, *rows.lines, *changes, *sheets.lines, *versions],
        rows=rows.changes,
        pairs=rows.pairs,
        files=rows.files,
        summary=figures,
    )


def _released(hold: Hold | None) -> str:
    if hold is None or hold.status != "released":
        return ""
    return f", released by {hold.settled_by}: {hold.reason}"


def _failures(run: Run, position: int) -> Iterator[Caveat]:
    for step in run.steps[: position - 1]:
        if step.kind == "data_check" and (step.hold or step.flagged or step.quarantine):
            outcome = ", flagged" if step.flagged else ""
            if step.quarantine:
                outcome = f", {count(step.quarantine.rows, 'row')} quarantined"
            yield Caveat(
                f"{step.name}: {summary(step.checks)}{outcome}{_released(step.hold)}", step.position
            )


def _accepted(ws: Workspace, run: Run, position: int) -> Iterator[Caveat]:
    """Yields who accepted how many rows. It names no key, since a key is a cell."""
    for step in run.steps[: position - 1]:
        for result in (result for result in step.checks if result.accepted):
            terms = dict.fromkeys(
                f"by {one.member} until {one.until} ({one.reason})"
                for one in acceptances.by_ids(ws, result.acceptances)
            )
            yield Caveat(
                f'{step.name}: {count(result.accepted, "row")} accepted against "{result.words}", '
                f"{listing(terms)}"
            )


def _history(ws: Workspace, run: Run) -> Iterator[str]:
    """Yields what earlier runs show about this data."""
    if published := ledger.published_before(ws, run):
        since = "" if published.stands else ", and then withdrawn"
        what = "same data" if published.has_data_of(run) else "batch"
        yield f"This {what} has been published before, by run {published.run}{since}"
    if rejection := earlier_rejection(ws, run):
        yield (
            f"This same data was rejected in run {rejection.run} by "
            f"{rejection.settled_by}: {rejection.reason}"
        )
    names = [file.name for file in run.plan.inputs[SOURCE]]
    for earlier in (
        history(ws, run.pipeline, batch=run.batch, before=run.id, limit=1) if names[1:] else ()
    ):
        before = {file.name for file in earlier.plan.inputs.get(SOURCE, ())}
        if before and (added := [name for name in names if name not in before]):
            yield f"It adds the rows of {listing(added)} to the files of run {earlier.id}"
    if run.repeats:
        yield f"Its content is identical to that of {get_run(ws, run.repeats).period}"
    if (hold := run.source_hold) and run.plan.resent:
        yield f"The batch came again under other file names{_released(hold)}"
    if hold and hold.doubts:
        yield f"This data had been withdrawn, skipped or suspended{_released(hold)}"


def _exceptions(run: Run, position: int) -> Iterator[str]:
    """Yields everything else before `position` that was out of the ordinary."""
    if run.plan.last_good:
        yield f"{run.pipeline}.yml has a mistake, so its last good definition was used"
    for step in run.steps[: position - 1]:
        if step.kind == "data_check" and step.status == "bypassed":
            yield f"{step.name}: bypassed by a rerun, so its results are from run {run.rerun_of}"
        if step.status == "not_run":
            yield f"{step.name}: switched off"
        elif off := len(run.definition(step.position).checks) - len(step.checks):
            yield f"{step.name}: {count(off, 'check')} switched off"
    for control in run.controls:
        if control.status in (ControlStatus.AT_RISK, ControlStatus.WARNING):
            outcome = _released(control.hold) or (", flagged" if control.flagged else "")
            state = control.status.replace("_", " ")
            yield f"{control.id}: {state} ({(control.message or '').rstrip('.')}){outcome}"
    for name, value in run.plan.overrides.items():
        yield f"{name} was set to {value} for this run"
    if run.plan.other_source:
        yield f"{run.plan.other_source} was given in place of the usual source"


def _unseen(run: Run, position: int) -> Iterator[str]:
    """Yields how what goes out will differ from the rows that the approver is shown."""
    steps = run.plan.pipeline.steps
    changed, later_changes = any(step.makes_table for step in steps[:position]), []
    for at, step in enumerate(steps[position:], position + 1):
        if step.checkpoint and step.checkpoint.type == "approval" and step.enabled:
            return
        if step.makes_table:
            later_changes.append(step.name)
        elif step.passes_original and changed:
            yield f"{place_of(run, at)} gets the delivered file, not these rows"
        elif step.publishes and later_changes and not step.passes_original:
            yield f"{listing(later_changes)} will change the data after this approval"
            later_changes = []


def _totals(table: Table, names: Sequence[str]) -> dict[str, str]:
    columns = [table.column(name) for name in names]
    for column in columns:
        if column.private or not (column.numeric or column.untyped):
            why = (
                column.ambiguity
                or f'"{column.name}" is {"private" if column.private else "not a number"}.'
            )
            raise GatepostError(f"`compare` cannot show a total: {why}")
    if not columns:
        return {}
    with session({"t": table}) as opened:
        return {name: f"{total:f}" for name, total in sum_columns(opened, "t", columns).items()}


def _changes(now: dict[str, Any], before: dict[str, Any]) -> Iterator[Labelled]:
    yield Labelled("Rows", _against(Decimal(now["rows"]), before.get("rows")))
    for name, total in now["totals"].items():
        yield Labelled(
            f"Total {name}", _against(Decimal(total), before.get("totals", {}).get(name))
        )
    if "columns" in before:
        added = [name for name in now["columns"] if name not in before["columns"]]
        removed = [name for name in before["columns"] if name not in now["columns"]]
        doubtful = {*now["doubtful"], *before.get("doubtful", ())}
        changes = [
            f"{_named(n, doubtful)} {verb}"
            for n, verb in ((added, "added"), (removed, "removed"))
            if n
        ]
        unchanged = "the same" if now["columns"] == before["columns"] else "in a new order"
        yield Labelled("Columns", "; ".join(changes) or unchanged)


def _named(columns: Sequence[str], doubtful: Collection[str]) -> str:
    """Lists columns by name, and only counts those whose names may be cells."""
    sure = [name for name in columns if name not in doubtful]
    others = len(columns) - len(sure)
    return listing([*sure, *[count(others, "other column" if sure else "column")] * bool(others)])


def _against(value: Decimal, earlier: str | int | None) -> str:
    if earlier is None or not (value.is_finite() and (old := Decimal(earlier)).is_finite()):
        return f"{value:,f}"
    if value == old:
        return f"{value:,f} (the same)"
    size = f" {percent(abs(value - old), abs(old))}" if old else ""
    return f"{value:,f} ({'up' if value > old else 'down'}{size} from {old:,f})"

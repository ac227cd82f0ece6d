"""Tells whether a run on a resend of the same data can stand in for the run before it."""

from collections.abc import Iterator, Sequence

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.history import ledger
from gatepost.engine.history.plan import Plan
from gatepost.engine.history.records import Run, RunStatus, stored_run
from gatepost.engine.history.upstream import later_runs
from gatepost.engine.workspace import Workspace


def stands_in(ws: Workspace, current: int, built_on: int, readers: Sequence[int]) -> bool:
    """Whether these runs would have built the same on `current` as they did on `built_on`."""
    if current == built_on:
        return True
    new, old = stored_run(ws, current), stored_run(ws, built_on)
    if new.fingerprint == old.fingerprint:
        return True
    if old.status is RunStatus.WITHDRAWN or not _same_result(ws, new, old):
        return False
    # A `union all`, for one, takes columns by their position.
    if _columns(new) != _columns(old):
        return False
    plans = [stored_run(ws, reader).plan for reader in readers]
    same_bytes = _marks(ws, new) == _marks(ws, old) and not old.plan.pipeline.is_gate
    if not same_bytes and any(plan.depends_on_order for plan in plans):
        return False
    unchanged = {entry.run for entry in ledger.entries_of(ws, old) if same_bytes}
    # The same rows here do not show that another sheet, say, is the same too.
    return all(
        not plan.depends_on_order and _reading(plan, ours) == _reading(old.plan, theirs)
        for plan in plans
        for ours, theirs in _resent_tables(plan, old.plan, new.plan)
        if not any(by in unchanged for file in plan.inputs[ours] for by, _ in file.made_by)
    )


def withdrawn_twin(ws: Workspace, run: int, batch: str) -> int | None:
    """Returns a later run with the same result whose withdrawal has disowned this one's data."""
    later = (other for other, status in later_runs(ws, run, batch) if status == RunStatus.WITHDRAWN)
    return next(
        (n for n in later if _same_result(ws, *(stored_run(ws, r) for r in (n, run)))), None
    )


def _same_result(ws: Workspace, one: Run, other: Run) -> bool:
    """The inputs must agree too, since a later pipeline may read those as well as the outputs."""
    if not one.data_rows or one.data_rows != other.data_rows:
        return False
    ours, theirs = _marks(ws, one), _marks(ws, other)
    if ours and ours == theirs and all(mark for _, mark in ours):
        return True
    return (
        [place for place, _ in ours] == [place for place, _ in theirs]
        and one.differs_only_in_data(other.plan, other.batch)
        and not one.plan.depends_on_order
        and [step.rows for step in one.steps] == [step.rows for step in other.steps]
    )


def _columns(run: Run) -> dict[str, list[str]]:
    return {name: table.names for name, table in (run.tables or {}).items()}


def _marks(ws: Workspace, run: Run) -> list[tuple[str, str | None]]:
    return [(entry.destination, entry.mark) for entry in ledger.entries_of(ws, run)]


def _resent_tables(reader: Plan, old: Plan, new: Plan) -> Iterator[tuple[str, str]]:
    """Yields the reader's name and the upstream's for each file of both whose bytes changed."""
    for theirs, before in old.inputs.items():
        now = {file.digest for file in new.inputs.get(theirs, ())}
        resent = [file for file in before if file.digest not in now]
        for ours, files in reader.inputs.items():
            if any(file.is_copy_of_same(other) for file in files for other in resent):
                yield ours, theirs


def _reading(plan: Plan, table: str) -> object:
    pipeline = plan.pipeline
    prepared = pipeline.prepare and table not in pipeline.inputs
    prepare = (pipeline.prepare, plan.code.get(SOURCE)) if prepared else None
    return pipeline.read_options(table), pipeline.registered(table), prepare

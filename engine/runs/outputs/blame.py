"""Tells how much a run has in common with a withdrawn run."""

from gatepost.engine.history.queries import last_success
from gatepost.engine.history.records import Run, stored_run
from gatepost.engine.tables.row_digest import have_same_rows
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace


def has_all_of(run: Run, withdrawn: Run) -> bool:
    """Whether it has that run's other inputs too."""
    return _shared(run, withdrawn) >= withdrawn.plan.inputs.keys()


def shares_only_what_stands(ws: Workspace, run: Run, withdrawn: Run) -> bool:
    """Whether all that it has of the withdrawn run is in the last run that succeeded, too.

    The fault then lay in what that run lacks. If it lacks nothing, it shows nothing.
    """
    # An input that was not hashed as it was read then may only look new.
    compared = run.row_hashes.get(withdrawn.reading or "", {}).keys() >= run.plan.inputs.keys()
    if not compared or (last := last_success(ws, run.pipeline)) is None:
        return False
    stands = _shared(stored_run(ws, last), withdrawn)
    return _shared(run, withdrawn) <= stands < withdrawn.plan.inputs.keys()


def repeats_output_of(run: Run, position: int, withdrawn: Run) -> bool:
    """Whether this step would publish rows that the withdrawn run did, as far as they are kept."""
    theirs = [
        table
        for step in withdrawn.steps
        if step.entry
        for table in _going_out(withdrawn, step.position)
        if table.rows and table.path.exists()
    ]
    ours = [table for table in _going_out(run, position) if table.rows and table.path.exists()]
    timeout = run.plan.pipeline.timeout
    return bool(ours) and all(
        any(have_same_rows(table, other, timeout) for other in theirs) for table in ours
    )


def _going_out(run: Run, position: int) -> list[Table]:
    """Returns the tables that this step publishes, or none if they are still to be made."""
    step, tables = run.definition(position), run.tables_before(position)
    unmade = (run.definition(s.position) for s in run.steps[: position - 1] if not s.table)
    if step.passes_original or any(d.enabled and d.makes_table for d in unmade):
        return []
    return [tables[name] for name in step.sheets.values() or ["input"] if name in tables]


def _shared(run: Run, withdrawn: Run) -> set[str]:
    """Returns the withdrawn run's tables that this one has too, under any name."""
    own = {digest for table in run.plan.inputs for digest in run.hashes_of(table)}
    return {table for table in withdrawn.plan.inputs if withdrawn.hashes_of(table) & own}

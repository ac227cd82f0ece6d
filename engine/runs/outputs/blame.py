"""Tells how much a run has in common with a withdrawn run on the same source."""

from gatepost.engine.history.queries import last_success
from gatepost.engine.history.records import Run, stored_run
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


def _shared(run: Run, withdrawn: Run) -> set[str]:
    """Returns the withdrawn run's tables that this one has too, under any name."""
    own = {digest for table in run.plan.inputs for digest in run.hashes_of(table)}
    return {table for table in withdrawn.plan.inputs if withdrawn.hashes_of(table) & own}

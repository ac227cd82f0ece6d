"""Reads a run's files once more, to know data that came before in another form."""

from contextlib import suppress
from dataclasses import astuple

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.errors import Misfit, Unreadable
from gatepost.engine.history.plan import Plan
from gatepost.engine.history.queries import read_otherwise
from gatepost.engine.history.records import Run, stored_run
from gatepost.engine.history.renames import may_be_former_name
from gatepost.engine.history.updates import update_run
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.runs.steps.source import read_files
from gatepost.engine.tables.options import WHICH_TABLE
from gatepost.engine.workspace import Workspace

_MOST_EARLIER_READINGS = 4


def hash_as_read_before(ws: Workspace, run: Run) -> bool:
    """Hashes its rows by one earlier `read` and `columns`, if one is due. Returns whether it did.

    It is asked before every step, since a run may be withdrawn while this one waits.
    """
    if not (run.tables and run.reading) or len(run.row_hashes) > _MOST_EARLIER_READINGS:
        return False
    source = run.tables[SOURCE]
    # What is left out today may have been taken for rows then.
    rows = source.rows, source.rows + sum(astuple(source.left_out))
    for other, pipeline, reading in read_otherwise(ws, run, rows):
        if pipeline == run.pipeline or may_be_former_name(ws, pipeline, run.pipeline):
            hashes = _hashes(ws, run.plan, stored_run(ws, other).plan.pipeline)
            update_run(ws, run.id, row_hashes=run.row_hashes | {reading: hashes})
            return True
    return False


def _hashes(ws: Workspace, plan: Plan, earlier: Pipeline) -> dict[str, str]:
    """Leaves out a table that cannot be read that way, and so is not what was read then."""
    hashes: dict[str, str] = {}
    for name, kept in plan.inputs.items():
        which = plan.pipeline.read_options(name).model_dump(include={*WHICH_TABLE})
        options = earlier.read_options(name).model_copy(update=which)
        with ws.files.scratch() as scratch, suppress(Unreadable, Misfit):
            tables = read_files(ws, plan, name, kept, options, earlier.registered(name), scratch)
            hashes |= plan.row_hashes(ws, tables)
    return hashes

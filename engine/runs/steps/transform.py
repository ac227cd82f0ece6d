"""The steps that make a new table."""

from collections.abc import Mapping

from gatepost.engine.history.marks import mark_made
from gatepost.engine.history.plan import Plan
from gatepost.engine.history.records import Run
from gatepost.engine.project.step_kinds import TableJob, Transform
from gatepost.engine.project.steps import Step
from gatepost.engine.runs.outcomes import got_past
from gatepost.engine.runs.steps.row_order import require_known_last
from gatepost.engine.runs.transitions import require_running, set_step
from gatepost.engine.tables.reader import apply_columns
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace


def make_table(ws: Workspace, plan: Plan, step: Step, tables: Mapping[str, Table]) -> Table:
    assert isinstance(step.work, Transform)
    code = {name: ws.files.path(digest) for name, digest in plan.code.get(step.name, {}).items()}
    with ws.files.scratch() as scratch:
        table = step.work.make(
            TableJob(tables, scratch / "made", plan.values, plan.zone, plan.pipeline.timeout, code)
        )
        require_known_last(plan, step, tables["input"], table, scratch / "distinct")
        table = mark_made(ws, plan, step, tables, table)
        if step.columns:
            table = apply_columns(table, step.columns, scratch / "typed")
        return ws.files.keep_table(table)


def transform(ws: Workspace, run: Run, position: int) -> None:
    table = make_table(ws, run.plan, run.definition(position), run.tables_before(position))
    with ws.store.transaction():
        require_running(ws, run)
        set_step(ws, run, position, status="done", settled=True, data=table)
        got_past(ws, run, position)

"""A run's first act: from its own copies of the files to typed tables."""

from engine.controls.facts import SOURCE
from engine.errors import Misfit, Unreadable
from engine.runs.changes import require_running, set_tables
from engine.runs.controlling import pause_unloadable, pause_unopened
from engine.runs.endings import got_past, supersede_older
from engine.runs.plan import Plan
from engine.runs.records import Run
from engine.tables.reading import SourceFile, read_table, require_columns
from engine.tables.table import Table
from engine.workspace import Workspace


def read_inputs(ws: Workspace, plan: Plan) -> dict[str, Table]:
    pipeline, tables = plan.pipeline, {}
    for name, kept in plan.inputs.items():
        files = [SourceFile(ws.files.path(file.digest), file.name) for file in kept]
        registered = pipeline.registered(name)
        with ws.files.scratch() as scratch:
            table = read_table(files, pipeline.read_options(name), registered, scratch / "table")
            if not (name == SOURCE and pipeline.judges_drift):
                require_columns(table, registered)
            if pipeline.engine == "spark":
                from engine.spark.tables import share

                named = ws.settings().spark_folder
                folder = ws.folder / named if named else ws.state / "spark"
                table = share(table, folder, scratch / "shared")
            tables[name] = ws.files.keep_table(table)
    return tables


def load(ws: Workspace, run: Run) -> None:
    if pause_unopened(ws, run):
        return
    try:
        tables = read_inputs(ws, run.plan)
    except (Unreadable, Misfit) as problem:
        if pause_unloadable(ws, run, problem):
            return
        raise
    with ws.store.transaction():
        require_running(ws, run)
        set_tables(ws, run, tables)
        supersede_older(ws, run)
        got_past(ws, run, 0)

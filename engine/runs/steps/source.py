"""Loads a run's own copies of its files into typed tables, before its first step."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from gatepost.engine.controls.facts import SOURCE, record_table
from gatepost.engine.english import listing
from gatepost.engine.errors import Misfit, Unreadable
from gatepost.engine.history.marks import expected_names
from gatepost.engine.history.plan import KeptFile, Plan, capture_code, spark_folder
from gatepost.engine.history.records import Run, history
from gatepost.engine.history.todays_marks import Privacy
from gatepost.engine.history.updates import update_run
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.runs.doubts import flag_repeat
from gatepost.engine.runs.outcomes import got_past, supersede_older
from gatepost.engine.runs.steps.controls import pause_unloadable, pause_unopened
from gatepost.engine.runs.transitions import require_running, set_tables
from gatepost.engine.tables.database_types import with_database_types
from gatepost.engine.tables.doubtful_names import has_value, with_doubts, without_doubtful
from gatepost.engine.tables.options import ColumnSpec, ReadOptions
from gatepost.engine.tables.python_step import prepared
from gatepost.engine.tables.reader import ReadResult, SourceFile, read_delivery, require_columns
from gatepost.engine.tables.row_digest import may_repeat_rows
from gatepost.engine.tables.table import Column, Kind, Table
from gatepost.engine.workspace import Workspace


def read_inputs(ws: Workspace, pipeline_name: str, plan: Plan) -> dict[str, Table]:
    pipeline, tables = plan.pipeline, dict[str, Table]()
    privacy = Privacy(ws, plan, pipeline, (pipeline_name,))
    for name, kept in plan.inputs.items():
        options, registered = pipeline.read_options(name), pipeline.registered(name)
        with ws.files.scratch() as scratch:
            try:
                read = read_files(ws, plan, name, kept, options, registered, scratch)
            except Unreadable as error:
                if error.without_paths and (privacy.has_private or has_value(error.paths)):
                    raise Unreadable(error.without_paths, detail=error.message) from None
                raise _without_header(error, pipeline, name) from None
            tables |= {own: ws.files.keep_table(table) for own, table in read.items()}
    tables = privacy.delivered(tables)
    for name in plan.inputs:
        if not (name == SOURCE and pipeline.judges_drift):
            require_columns(tables[name], pipeline.registered(name))
    return tables


def read_files(
    ws: Workspace,
    plan: Plan,
    name: str,
    kept: Sequence[KeptFile],
    options: ReadOptions,
    registered: Mapping[str, ColumnSpec],
    scratch: Path,
) -> dict[str, Table]:
    """Returns one table, with any leader and trailer. They last as long as `scratch` does."""
    pipeline = plan.pipeline
    files = [SourceFile(ws.files.path(file.digest), file.name) for file in kept]
    if pipeline.prepare and name not in pipeline.inputs:
        # A trial lays today's definition over an old run, which may have had no `prepare`.
        digests = plan.code.get(SOURCE) or capture_code(ws, plan)[SOURCE]
        code = {file: ws.files.path(digest) for file, digest in digests.items()}
        files = prepared(pipeline.prepare, code, files, scratch, pipeline.timeout)
    read = _read(files, options, registered, scratch / "table", pipeline.timeout)
    tables = {name: read.table}
    if kept and kept[0].database_types:
        tables[name] = with_database_types(read.table, kept[0].database_types, registered)
    tables |= {record_table(name, kind): table for kind, table in read.records.items()}
    for number, (own, table) in enumerate(tables.items()):
        if pipeline.engine == "spark" and not table.spark:
            from gatepost.engine.tables.spark.tables import share

            tables[own] = share(table, spark_folder(ws), scratch / f"shared-{number}")
    return tables


def _without_header(error: Unreadable, pipeline: Pipeline, table: str) -> Unreadable:
    """Moves the names that may be cells from an error's message to its detail."""
    header = Table(Path(), tuple(Column(name, Kind.TEXT) for name in error.header), 0)
    message = without_doubtful(
        error.message, [with_doubts(header, expected_names(pipeline, table))]
    )
    return error if message == error.message else Unreadable(message, detail=error.message)


def _read(
    files: list[SourceFile],
    options: ReadOptions,
    registered: Mapping[str, ColumnSpec],
    into: Path,
    timeout: timedelta,
) -> ReadResult:
    """What Spark copied stays where it is, unless the reader must change its values."""
    if files and (link := files[0].path).is_symlink():
        from gatepost.engine.connectors.lakes.on_spark import as_table

        if table := as_table(link, options, registered):
            return ReadResult(table)
        files = [replace(files[0], path=part) for part in Table(link, (), 0, spark=True).parts]
    return read_delivery(files, options, registered, into, timeout=timeout)


def _copies(ws: Workspace, run: Run, tables: Mapping[str, Table]) -> Iterator[str]:
    """Names the files whose rows `combine` would double, which their bytes did not show."""
    plan, pipeline = run.plan, run.plan.pipeline
    if not (pipeline.feed and pipeline.feed.resend == "combine"):
        return
    for name, kept in plan.delivered_files.items():
        if len(kept) < 2 or not may_repeat_rows(tables[name], pipeline.timeout):
            continue
        reading, alike = (pipeline.read_options(name), pipeline.registered(name)), defaultdict(list)
        for file in kept:
            with ws.files.scratch() as scratch, suppress(Unreadable, Misfit):
                table = read_files(ws, plan, name, [file], *reading, scratch)[name]
                if table.rows:
                    alike[plan.row_hashes(ws, {name: table})[name]].append(file)
        for files in alike.values():
            if len({f.digest for f in files}) > 1 and not _were_released(ws, run, name, files):
                yield (
                    f"{listing(file.name for file in files)} have the same rows. Release it to "
                    "take them all. If one is a copy, take it out of the folder."
                )


def _were_released(ws: Workspace, run: Run, table: str, files: Sequence[KeptFile]) -> bool:
    return any(
        {*files} <= {*other.plan.inputs.get(table, ())}
        for other in history(ws, run.pipeline, batch=run.batch, limit=-1)
        if other.source_hold and other.source_hold.status == "released"
    )


def load(ws: Workspace, run: Run) -> None:
    if pause_unopened(ws, run):
        return
    try:
        tables = read_inputs(ws, run.pipeline, run.plan)
    except (Unreadable, Misfit) as problem:
        if pause_unloadable(ws, run, problem):
            return
        raise
    hashes = run.plan.row_hashes(ws, tables)
    copies = [said for said in _copies(ws, run, tables) if said not in (run.plan.resent or "")]
    with ws.store.transaction():
        require_running(ws, run)
        if copies:
            resent = " ".join(filter(None, [run.plan.resent, *copies]))
            update_run(ws, run.id, plan=replace(run.plan, resent=resent).to_json())
        set_tables(ws, run, tables, hashes)
        flag_repeat(ws, run, tables[SOURCE])
        supersede_older(ws, run)
        got_past(ws, run, 0)

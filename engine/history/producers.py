"""Finds which of a run's inputs another pipeline published, and holds them to its `access`."""

from collections.abc import Iterator
from dataclasses import replace

from gatepost.engine.connectors.postgres.connection import database_name
from gatepost.engine.connectors.postgres.writer import is_in
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import ledger
from gatepost.engine.history.ledger import LedgerEntry
from gatepost.engine.history.permissions import lets_in_only_readers_of
from gatepost.engine.history.plan import KeptFile, Plan
from gatepost.engine.history.records import stored_run
from gatepost.engine.history.todays_marks import Privacy
from gatepost.engine.project.crossings import NOT_SHARED, tables_read
from gatepost.engine.project.overwrites import table_place
from gatepost.engine.workspace import Workspace


def with_producers(ws: Workspace, pipeline: str, plan: Plan) -> Plan:
    """Notes on each copied file the steps that published it. Fails if that would widen `access`."""

    def noted(table: str, file: KeptFile) -> KeptFile:
        if not file.made_by:
            others = (e for e in _entries(ws, plan, table, file) if e and e.pipeline != pipeline)
            file = replace(file, made_by=sorted({(e.run, e.position) for e in others}))
        if not all(_may_read(ws, plan, run, position) for run, position in file.made_by):
            raise GatepostError(f"{file.name} {NOT_SHARED}")
        return file

    inputs = {table: [noted(table, file) for file in files] for table, files in plan.inputs.items()}
    return replace(plan, inputs=inputs)


def _entries(ws: Workspace, plan: Plan, table: str, file: KeptFile) -> Iterator[LedgerEntry | None]:
    if not ws.has_state:
        return
    source, feed = plan.pipeline.inputs.get(table, plan.pipeline.source), plan.pipeline.feed
    if table == SOURCE and plan.other_source:
        yield ledger.last_with_mark(ws, file.digest, ending=f"/{file.name}")
    elif source is None:
        assert feed
        yield ledger.last_with_mark(
            ws, file.digest, start=f"{ledger.file_destination(ws, feed.folder).rstrip('/')}/"
        )
    elif source.path:
        place = ledger.file_destination(ws, source.path.replace("{date}", plan.day)).rstrip("/")
        yield ledger.head(ws, place)
        # The head leaves out what was withdrawn, and could not be taken back.
        yield ledger.last_with_mark(ws, file.digest, start=place)
        yield from ledger.last_under(ws, f"{place}/")
    else:
        places = tables_read(source)
        for entry in _written_in(ws, source.database or ""):
            output = stored_run(ws, entry.run).definition(entry.position).output
            if output and table_place(source.database, output.table) in places:
                yield entry


def _written_in(ws: Workspace, setting: str) -> Iterator[LedgerEntry]:
    """Goes by the database's name too, since a reader often has its own login, or a replica."""
    yield from ledger.last_under(ws, f"{setting} ", by="address")
    if name := database_name(setting):
        yield from (e for e in ledger.last_under(ws, "postgres ") if is_in(e.destination, name))


def _may_read(ws: Workspace, plan: Plan, run_id: int, position: int) -> bool:
    run = stored_run(ws, run_id)
    if lets_in_only_readers_of(ws, plan.pipeline.access, run):
        return True
    steps = (Privacy.of(ws, run.pipeline, run.plan).today or run.plan.pipeline).steps
    return any(s.name == run.step_name(position) and s.output and s.output.shared for s in steps)

"""Executes a step that publishes: it is judged by the ledger, then written, left or held."""

from collections.abc import Mapping

from gatepost.engine.english import capital, count, listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import audit, ledger
from gatepost.engine.history.permissions import GATEPOST, lets_in_only_readers_of
from gatepost.engine.history.records import Run, get_run, stored_run
from gatepost.engine.history.updates import hold_files
from gatepost.engine.project.overwrites import overwrites
from gatepost.engine.runs import unpublished
from gatepost.engine.runs.chains.basis import outdated
from gatepost.engine.runs.outcomes import got_past, supersede_outdated
from gatepost.engine.runs.outputs.around_quarantine import require_quarantine_in_effect
from gatepost.engine.runs.outputs.contents import place_of
from gatepost.engine.runs.outputs.destinations import (
    Destination,
    Found,
    address_of,
    opened,
    settle_interrupted,
)
from gatepost.engine.runs.outputs.order import UNSEEN, holds, rule
from gatepost.engine.runs.transitions import refresh_open_stops, require_running, set_step
from gatepost.engine.workspace import Workspace


def publish(ws: Workspace, run: Run, position: int) -> None:
    for index, complaint in overwrites(ws.folder, run.plan.pipeline):
        # A link may have been made since the definition was loaded.
        if index + 1 == position:
            raise GatepostError(capital(complaint))
    require_quarantine_in_effect(run, position)
    with opened(ws, run, position) as destination:
        found = destination.look()
        ledger.retry_undoing(ws, destination.name)
        settle_interrupted(ws, destination, found)
        run = get_run(ws, run.id)
        if (own := ledger.entry(ws, run.steps[position - 1].entry)) and own.state == "written":
            _finish(ws, run, position)
            return
        if own:
            ledger.forget(ws, own)
        if why := outdated(ws, run.id, run.period):
            with ws.store.transaction():
                require_running(ws, run)
                supersede_outdated(ws, get_run(ws, run.id), why)
            return
        _require_may_replace(ws, run, position, destination.name, found)
        ruling = rule(ws, run, position, destination.name, found)
        if ruling.older:
            _leave(ws, run, position, ruling.older)
            return
        doubts = ruling.doubts
        if all(key.startswith(UNSEEN) for key in doubts):
            copy = destination.keep_copy()
            mark = destination.prepare(run, position)
            # Writing what is there already replaces nothing.
            if not doubts or mark == found.mark:
                _write(ws, run, position, destination, mark=mark, before=found.mark, copy=copy)
                return
            destination.discard()
        _hold(ws, run, position, doubts)


def _require_may_replace(
    ws: Workspace, run: Run, position: int, destination: str, found: Found
) -> None:
    """Fails if it holds the data of a pipeline that shuts out some of this one's readers."""
    head = ledger.head(ws, destination)
    there = [head] if head and holds(head, found) else []
    there += ledger.last_under(ws, destination) if found.appended else []
    for other in (stored_run(ws, entry.run) for entry in there if entry.pipeline != run.pipeline):
        if not lets_in_only_readers_of(ws, run.access, other):
            raise GatepostError(
                f"{place_of(run, position)} holds the output of a pipeline with another `access`. "
                "Choose another place, or give this pipeline the same `access`."
            )


def _write(
    ws: Workspace, run: Run, position: int, destination: Destination, **facts: str | None
) -> None:
    """`facts` are the ledger's `mark`, `before` and `copy`."""

    def begin() -> None:
        """After this, the run can no longer be cancelled."""
        with ws.store.transaction():
            require_running(ws, run)
            place = {"destination": destination.name, "address": address_of(ws, run, position)}
            entry = ledger.begin(ws, run, position, **place, **facts)
            if copy := facts["copy"]:
                hold_files(ws, run.id, copy)
            set_step(ws, run, position, entry=entry, destination=place_of(run, position))

    destination.write(begin, lambda: _finish(ws, get_run(ws, run.id), position, destination.note))


def _finish(ws: Workspace, run: Run, position: int, note: str | None = None) -> None:
    step, table = run.steps[position - 1], run.tables_before(position)["input"]
    assert step.entry
    with ws.store.transaction():
        require_running(ws, run)
        ledger.update(ws, step.entry, state="written")
        set_step(ws, run, position, status="done", settled=True, data=table, note=note)
        detail = note or f"{_amount(run, position)} to {step.destination}"
        audit.record(ws, GATEPOST, "send" if step.kind == "send" else "publish", run, detail=detail)
        got_past(ws, run, position)
        unpublished.written(ws, run, position)
        refresh_open_stops(ws, run.pipeline)


def _amount(run: Run, position: int) -> str:
    tables, sheets = run.tables_before(position), run.definition(position).sheets
    each = (f"{count(tables[name].rows, 'row')} in {title}" for title, name in sheets.items())
    return listing(each) or count(tables["input"].rows, "row")


def _leave(ws: Workspace, run: Run, position: int, why: str) -> None:
    table = run.tables_before(position)["input"]
    with ws.store.transaction():
        require_running(ws, run)
        set_step(ws, run, position, status="not_written", settled=True, data=table, note=why)
        audit.record(ws, GATEPOST, "leave", run, detail=why)
        got_past(ws, run, position)


def _hold(ws: Workspace, run: Run, position: int, doubts: Mapping[str, str]) -> None:
    """Marks the step. The run pauses once the outputs beside it have been judged too."""
    table, waived = run.tables_before(position)["input"], run.steps[position - 1].doubts
    with ws.store.transaction():
        require_running(ws, run)
        facts = {"note": " ".join(doubts.values()), "doubts": [*waived, *doubts]}
        set_step(ws, run, position, status="held", data=table, hold=None, **facts)
        got_past(ws, run, position)

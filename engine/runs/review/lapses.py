"""Ends the acceptances of rules that were edited, and the runs that rest on an ended acceptance."""

from gatepost.engine.english import count
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import acceptances, audit
from gatepost.engine.history.permissions import GATEPOST
from gatepost.engine.history.queries import unfinished_runs
from gatepost.engine.history.records import UNFINISHED, Run, get_run
from gatepost.engine.runs import unpublished
from gatepost.engine.runs.outcomes import supersede
from gatepost.engine.workspace import Workspace

_EDITED = "The check, its key or its step's name was edited"


def end_lapsed(ws: Workspace, only: str | None = None) -> list[int]:
    """Supersedes the runs that rest on an ended acceptance, and returns their ids."""
    ws, ended = ws.unlimited, []
    for pipeline in acceptances.pipelines(ws, only):
        _end_outdated(ws, pipeline)
        for found in unfinished_runs(ws, pipeline):
            if _stopped_by(ws, get_run(ws, found.id)) and _end_run(ws, found.id):
                ended.append(found.id)
    return ended


def _end_outdated(ws: Workspace, pipeline: str) -> None:
    """Ends the acceptances of edited rules, so that undoing an edit does not bring them back."""
    try:
        file = ws.project(pipeline).pipeline(pipeline)
    except GatepostError:
        # What cannot be read has not been shown to differ, and no run can start from it.
        return
    if not acceptances.outdated(ws, file):
        return
    with ws.store.transaction():
        if outdated := acceptances.outdated(ws, file):
            acceptances.end(ws, outdated, GATEPOST.name, _EDITED)
            detail = count(len(outdated), "key")
            audit.record(ws, GATEPOST, "stop_accepting", pipeline, reason=_EDITED, detail=detail)


def _stopped_by(ws: Workspace, run: Run) -> int | None:
    """Returns the position of the lapse, unless it is too late to hold anything back."""
    outputs = [step for step in run.steps if run.definition(step.position).publishes]
    if run.being_published or (outputs and all(step.settled for step in outputs)):
        return None
    return next(
        (s.position for s in run.steps if acceptances.has_lapsed(ws, run, s.position)), None
    )


def _end_run(ws: Workspace, run_id: int) -> bool:
    with ws.store.transaction():
        run = get_run(ws, run_id)
        if run.status not in UNFINISHED or not (position := _stopped_by(ws, run)):
            return False
        message = (
            f"A row that was accepted at {run.place(position)} no longer is. "
            f'Rerun from "{run.step_name(position)}" to judge it again.'
        )
        supersede(ws, run, message)
        unpublished.report(ws, run, "An acceptance has ended", message)
    return True

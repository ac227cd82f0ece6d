"""Tries a draft's checks on the data that runs have stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from gatepost.engine.checks.base import Check, CheckStatus, Subject
from gatepost.engine.checks.runner import CheckResult, run_checks
from gatepost.engine.config.fields import parameter_values
from gatepost.engine.editing.descriptions import definitions
from gatepost.engine.editing.drafts import Draft
from gatepost.engine.editing.latest_data import LatestData
from gatepost.engine.editing.places import place_at, table_reaching
from gatepost.engine.editing.suggestions import Suggestion
from gatepost.engine.errors import GatepostError, Misfit
from gatepost.engine.history.records import history, position_in
from gatepost.engine.history.todays_marks import with_todays_marks
from gatepost.engine.plain_words.draft import as_check
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.project.overlay import Address
from gatepost.engine.runs.steps.data_check import subject_at
from gatepost.engine.runs.steps.source import read_inputs
from gatepost.engine.workspace import Workspace

_RUNS_SEARCHED = 10
_GLANCE = timedelta(milliseconds=500)
"""How long a list of suggestions may wait to learn which of them are broken."""


def stored_subject(ws: Workspace, file: PipelineFile, position: int) -> tuple[int, Subject] | None:
    """Returns the latest run that got this far, and what a check at the position sees of it."""
    for run in history(ws, file.name, limit=_RUNS_SEARCHED):
        if name := table_reaching(run, file.definition, position):
            # A column may have been made private since the run.
            marked = with_todays_marks(ws, run, at := run.position_of(name))
            subject = subject_at(ws, marked, at + 1)
            today = parameter_values(file.settings.parameter_texts(ws.env), subject.today)
            return run.id, replace(subject, parameters=today)
    return None


def try_draft(ws: Workspace, draft: Draft) -> dict[Address, tuple[int, CheckResult]]:
    """Tries each new or changed check that is on, and returns the run used and the result."""
    changed = {change.address for change in draft.outcome.effective}
    by_step: dict[str, dict[Address, Check]] = {}
    for address, item in definitions(draft.file).items():
        if address in changed and isinstance(item, Check) and item.enabled:
            by_step.setdefault(address.step, {})[address] = item
    found: dict[Address, tuple[int, CheckResult]] = {}
    for step, checks in by_step.items():
        position = position_in(draft.file.definition.step_names, step)
        # Data that is out of reach must not stand in the way of publishing.
        with suppress(GatepostError):
            if stored := stored_subject(ws, draft.file, position):
                run, subject = stored
                results = run_checks(list(checks.values()), subject, draft.file.definition.timeout)
                found |= {a: (run, result) for a, result in zip(checks, results, strict=True)}
    return found


def broken_suggestions(
    ws: Workspace, file: PipelineFile, offered: Sequence[Suggestion]
) -> dict[int, str]:
    """Says how the latest run's data breaks each suggestion, by index.

    It gives up on large data.
    """
    found: dict[int, str] = {}
    for step in {suggestion.step for suggestion in offered}:
        here = {n: as_check(s.check) for n, s in enumerate(offered) if s.step == step}
        with suppress(GatepostError):
            if stored := stored_subject(ws, file, place_at(file.definition, step).position):
                results = run_checks(list(here.values()), stored[1], _GLANCE)
                pairs = zip(here, results, strict=True)
                found |= {n: r.message for n, r in pairs if r.status is CheckStatus.FAILED}
    return found


def try_suggestion(ws: Workspace, file: PipelineFile, suggestion: Suggestion) -> CheckResult | None:
    """Returns a suggestion's result on today's data, if that can be read."""
    with suppress(GatepostError):
        latest = LatestData(ws, file, history(ws, file.name, limit=_RUNS_SEARCHED))
        subject = latest.at(place_at(file.definition, suggestion.step).position)
        return run_checks([as_check(suggestion.check)], subject, file.definition.timeout)[0]
    return None


def column_misfit(ws: Workspace, draft: Draft) -> tuple[int, str] | None:
    """The latest run whose files are kept, and why they do not fit the draft's column types."""
    if any(change.address.part == "column" for change in draft.outcome.effective):
        runs = history(ws, draft.live.name, limit=_RUNS_SEARCHED)
        if run := next((run for run in runs if run.tables and not run.pruned), None):
            definition = run.plan.definition | {"columns": draft.file.raw.get("columns", {})}
            with suppress(GatepostError):
                try:
                    read_inputs(ws, run.pipeline, replace(run.plan, definition=definition))
                except Misfit as misfit:
                    return run.id, misfit.message
    return None

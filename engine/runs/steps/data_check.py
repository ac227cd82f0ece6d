"""The `data_check` step: judge, then go on, flag, quarantine or pause."""

from collections.abc import Sequence
from dataclasses import replace

from gatepost.engine.checks.base import CheckStatus, Subject
from gatepost.engine.checks.row_count import RowCount
from gatepost.engine.checks.runner import (
    CheckResult,
    checks_by_id,
    has_error,
    overall,
    summary,
)
from gatepost.engine.checks.violations import breaking_rows, checks_with_rows, clean_rows
from gatepost.engine.english import count, figure, listing
from gatepost.engine.history import audit, baselines, quarantines
from gatepost.engine.history.permissions import GATEPOST, is_as_open
from gatepost.engine.history.records import Run, RunStatus
from gatepost.engine.history.updates import open_hold
from gatepost.engine.notices import problems
from gatepost.engine.notices.post import Content, audience_of
from gatepost.engine.notices.problems import Problem
from gatepost.engine.project.steps import DataCheck
from gatepost.engine.runs.outcomes import check_topic, for_batch, got_past
from gatepost.engine.runs.review.accepted_rows import judge_with_acceptances
from gatepost.engine.runs.review.open_rows import QuarantineItem, dealt_with, shared_keys
from gatepost.engine.runs.transitions import require_running, set_status, set_step
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace


def subject_at(ws: Workspace, run: Run, position: int) -> Subject:
    """Returns what a Data Check here would judge. Past the last step, that is the final table."""
    tables, plan = run.tables_before(position), run.plan
    return Subject(
        tables.pop("input"),
        plan.today,
        plan.values,
        others=tables,
        zone=plan.zone,
        started=run.created_at,
        batch=run.batch,
        history=baselines.measure_history(ws, run, position),
    )


def check(ws: Workspace, run: Run, position: int) -> None:
    data_check, name = run.definition(position).data_check, run.steps[position - 1].name
    assert data_check
    results, subject = judge_with_acceptances(ws, run, position, subject_at(ws, run, position))
    results = _without_closed_history(ws, run, position, results)
    status = overall(results, data_check.fail_if)
    table, quarantine, lines = subject.table, None, []
    stops = status == "failed" and (data_check.on_fail == "pause" or has_error(results))
    if status == "failed" and data_check.on_fail == "quarantine":
        table, quarantine, objection = _set_aside(ws, run, data_check, results, subject)
        lines = [f"{count(quarantine.rows, 'row')} set aside."] if quarantine else []
        lines += [objection] if objection else []
        stops = stops or objection is not None
    sifted = status == "passed" or (quarantine is not None and not has_error(results))
    cleared = dealt_with(ws, run, position) if sifted else {}
    shared = shared_keys(run, position, quarantine) if quarantine else []
    with ws.store.transaction():
        require_running(ws, run)
        quarantines.record(ws, run, position, quarantine.rows if quarantine else 0, shared, cleared)
        hold = open_hold(ws, run, position, "check") if stops else None
        flagged = status == "failed" and not stops and data_check.on_fail == "flag"
        flagged = flagged or any(result.warns for result in results)
        outcome = {"checks": results, "data": table, "quarantine": quarantine, "flagged": flagged}
        set_step(ws, run, position, status=status, settled=not stops, hold=hold, **outcome)
        got_past(ws, run, position)
        if results and not stops:
            baselines.remember_measures(ws, run, position, results, accepted=status != "failed")
        if status == "failed" or flagged:
            action = "pause" if hold else data_check.on_fail if status == "failed" else "flag"
            _report(ws, run, position, data_check, results, action, lines, hold)
        elif results:
            news = "passes again" if status == "passed" else "no longer fails"
            resolution = f"{name} {news}{for_batch(run)}: {summary(results)}."
            if still_open := quarantines.open_rows(ws, run.pipeline, name):
                resolution += f" {QuarantineItem(still_open).message}"
            topic = check_topic(name)
            problems.resolve(ws, run.pipeline, topic, resolution, run=run.id, position=position)


def _without_closed_history(
    ws: Workspace, run: Run, position: int, results: list[CheckResult]
) -> list[CheckResult]:
    """Keeps each verdict, but not the figures of a run that this one's readers cannot open."""
    step = run.definition(position)
    earlier = baselines.earlier(ws, run, step.name)
    if earlier is None or is_as_open(ws, earlier[0], run):
        return results
    compared = {
        id_
        for id_, check in checks_by_id(step.checks).items()
        if check.remembers and not (isinstance(check, RowCount) and check.max_change is None)
    }
    message = "compared with runs that had another `access`, so the figures are withheld"
    return [
        replace(result, message=message, low=None, high=None)
        if result.id in compared and result.measured is not None
        else result
        for result in results
    ]


def _set_aside(
    ws: Workspace, run: Run, data_check: DataCheck, results: Sequence[CheckResult], subject: Subject
) -> tuple[Table, Table | None, str | None]:
    """Returns the rows that go on, those set aside, and why the run must pause all the same."""
    failing = [result for result in results if result.failing]
    named = checks_with_rows(data_check.checks, failing, subject)
    objection = None
    if unnamed := [r for r in failing if r.id not in named and r.status != CheckStatus.ERROR]:
        objection = f'The check "{unnamed[0].words}" names no rows to set aside.'
    if not named:
        return subject.table, None, objection
    checks, timeout = named.values(), run.plan.pipeline.timeout
    with ws.files.scratch() as scratch:
        bad = breaking_rows(checks, subject, scratch / "bad", with_reason=True, timeout=timeout)
        good = clean_rows(checks, subject, scratch / "good", timeout)
        if 100 * bad.rows > data_check.max_quarantined * subject.table.rows:
            objection = f"That is more than the {figure(data_check.max_quarantined)}% allowed."
        return ws.files.keep_table(good), ws.files.keep_table(bad), objection


def _report(
    ws: Workspace,
    run: Run,
    position: int,
    data_check: DataCheck,
    results: Sequence[CheckResult],
    action: str,
    lines: list[str],
    hold: int | None,
) -> None:
    lead = {"pause": "Paused", "flag": "Flagged", "quarantine": "Quarantined"}[action]
    message = " ".join([f"{lead} at {run.place(position)}: {summary(results)}.", *lines])
    if hold:
        set_status(ws, run, RunStatus.PAUSED, message)
    failing = [result for result in results if result.objects]
    names = listing(f'"{result.words}"' for result in failing)
    audit.record(ws, GATEPOST, action, run, detail=f"{message} ({names})")
    problem = Problem(
        run.pipeline,
        check_topic(run.steps[position - 1].name),
        signature="\n".join([action, *(f"{result.id} {result.status}" for result in failing)]),
        kind="failed_check",
        content=Content(summary(results), lines, "bad" if hold else "warning"),
        message=message,
        listed=hold is None and action != "quarantine",
        run=run.id,
        position=position,
        hold=hold,
    )
    problems.report(ws, problem, audience_of(ws, data_check), reply_on_repeat=True)

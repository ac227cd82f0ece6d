"""Masks the totals and measures that a run stored of a column which has become private since."""

from collections.abc import Iterable
from dataclasses import replace

from gatepost.engine.checks.anomaly import Anomaly
from gatepost.engine.checks.base import Check
from gatepost.engine.checks.freshness import Freshness
from gatepost.engine.checks.runner import CheckResult, checks_by_id
from gatepost.engine.controls.completeness import Completeness
from gatepost.engine.history.records import Hold, Labelled, Run, StepRecord
from gatepost.engine.history.todays_marks import Privacy, with_todays_marks
from gatepost.engine.tables.pages import MASK
from gatepost.engine.tables.table import Table, loose
from gatepost.engine.workspace import Workspace

_WITHHELD = "Its figures are withheld, since they may be of a private column"


def with_figures_masked(ws: Workspace, run: Run) -> Run:
    if not (_has_figures(run) and Privacy.of(ws, run.pipeline, run.plan).has_changed):
        return run
    marked = with_todays_marks(ws, run, len(run.steps))
    run = replace(run, withheld=_control_messages(marked))
    steps = tuple(_step(run, s, marked.tables_before(s.position)["input"]) for s in run.steps)
    return replace(
        run,
        message=run.message and run.masked(run.message),
        steps=steps,
        controls=tuple(
            replace(c, message=c.message and run.masked(c.message)) for c in run.controls
        ),
        hold=next((s.hold for s in steps if s.hold and s.hold.open), run.hold),
    )


def _has_figures(run: Run) -> bool:
    """Spares most runs the reading of today's definition."""
    types = {one.type for step in run.steps for one in step.checks} | {c.type for c in run.controls}
    totals = (hold.evidence.summary.get("totals") for hold in run.holds if hold.evidence)
    return bool(run.tables) and (
        any(totals) or not types.isdisjoint({Anomaly.type, Freshness.type, Completeness.type})
    )


def _any_private(table: Table | None, names: Iterable[str]) -> bool:
    private = {loose(c.name) for c in table.columns if c.private} if table else set()
    return not private.isdisjoint(map(loose, names))


def _control_messages(marked: Run) -> tuple[tuple[str, str], ...]:
    tables = marked.tables_before(len(marked.steps) + 1)
    messages = {control.id: control.message for control in marked.controls}
    return tuple(
        (message.rstrip("."), _WITHHELD)
        for control in marked.plan.pipeline.controls
        if isinstance(control, Completeness) and (message := messages.get(control.key))
        if any(_any_private(tables.get(table), [name]) for table, name in control.columns_shown)
    )


def _step(run: Run, step: StepRecord, table: Table) -> StepRecord:
    checks = checks_by_id(run.definition(step.position).checks)
    results = tuple(_result(result, checks.get(result.id), table) for result in step.checks)
    return replace(step, checks=results, hold=step.hold and _hold(run, step.hold, table))


def _result(result: CheckResult, check: Check | None, table: Table) -> CheckResult:
    if not (isinstance(check, Anomaly | Freshness) and _any_private(table, check.columns_shown)):
        return result
    return replace(result, message=_WITHHELD.lower(), measured=None, low=None, high=None, days=None)


def _hold(run: Run, hold: Hold, table: Table) -> Hold:
    if not (evidence := hold.evidence):
        return hold
    totals = evidence.summary.get("totals", {})
    public = {name: total for name, total in totals.items() if not _any_private(table, [name])}
    hidden = {f"Total {name}" for name in totals.keys() - public.keys()}
    shown = replace(
        evidence,
        caveats=[caveat._replace(text=run.masked(caveat.text)) for caveat in evidence.caveats],
        changes=[Labelled(c.label, MASK) if c.label in hidden else c for c in evidence.changes],
        summary=evidence.summary | {"totals": public},
    )
    return replace(hold, evidence=shown)

"""What an approver reads before deciding."""

from collections.abc import Iterator, Sequence

from gatepost.bot.slack.layout.blocks import Line, bold, italic
from gatepost.bot.slack.layout.phrases import INDENT, brief, first, labelled
from gatepost.bot.views.statuses import mark
from gatepost.engine.checks.runner import CheckResult, summary
from gatepost.engine.controls.facts import ControlStatus
from gatepost.engine.english import count
from gatepost.engine.history.records import Hold, Run, StepRecord

_FEW_CHECKS = 4


def paragraphs(run: Run, hold: Hold, most: int) -> Iterator[Sequence[Line]]:
    evidence = hold.evidence
    assert evidence
    basis = "The data (nothing earlier was approved, so there is no comparison)"
    if evidence.compared_with:
        basis = f"Compared with run {evidence.compared_with}, the last one approved"
    changes: list[Line] = [INDENT + brief(": ".join(figure)) for figure in evidence.changes]
    yield [[bold(f"📊 {basis}")], *first(changes, max(most, 1))]
    exceptions: list[Line] = []
    # The failed checks behind an exception go first when room is short.
    room = most - len(evidence.caveats)
    for caveat in evidence.caveats:
        failing = _failing(run.steps[caveat.position - 1]) if caveat.position else []
        details = [_detail(check, 2) for check in failing[: max(room, 0)]]
        exceptions.append("\n".join([INDENT + brief(caveat.text), *details]))
        room -= len(details)
    if exceptions:
        heading = bold(f"⚠️ {count(len(exceptions), 'exception')} on the way here")
        yield [[heading], *first(exceptions, most)]
    said = {caveat.position for caveat in evidence.caveats}
    unsaid = [step for step in run.steps[: hold.position] if step.position not in said]
    yield _results(run, unsaid, most)
    if not any(step.checks for step in run.steps[: hold.position]):
        yield ["⚪ No Data Check comes before this step."]


def results(run: Run, position: int, most: int) -> list[Line]:
    """Lists the results of each Data Check up to this step, and the healthy controls."""
    return _results(run, run.steps[:position], most)


def _results(run: Run, steps: Sequence[StepRecord], most: int) -> list[Line]:
    found: list[Line] = []
    for step in steps:
        if step.checks:
            failing = _failing(step)
            found.append(
                [
                    f"{mark('warning' if failing else 'passed')} ",
                    *labelled(step.name, summary(step.checks)),
                ]
            )
            shown = failing or (step.checks if len(step.checks) <= _FEW_CHECKS else ())
            found += [_detail(check, 1) for check in shown]
    found += [
        [f"{mark(control.status)} ", *labelled(control.id, control.message or "")]
        for control in run.controls
        if control.status is ControlStatus.HEALTHY
    ]
    return first(found, most)


def _failing(step: StepRecord) -> list[CheckResult]:
    return [check for check in step.checks if check.objects]


def _detail(check: CheckResult, depth: int) -> str:
    return f"{INDENT * depth}{brief(check.words)}: {brief(check.message)}"


def request_summary(run: Run, hold: Hold) -> Iterator[Line]:
    """Yields the short form of the evidence, which stands beside any Approve button."""
    checkpoint, evidence = run.definition(hold.position).checkpoint, hold.evidence
    assert checkpoint and evidence
    if checkpoint.message:
        yield [italic(brief(checkpoint.message))]
    yield from first([labelled(*figure) for figure in evidence.changes], 4)
    yield from first(
        [f"⚠️ {brief(caveat.text)}" for caveat in evidence.caveats], 3, "more exceptions"
    )

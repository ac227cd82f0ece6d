"""Runs the checks of one Data Check, and says what their results add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal

from gatepost.engine.checks.accepted import keyed_violations, without
from gatepost.engine.checks.base import (
    Check,
    CheckStatus,
    DayFigure,
    FindingsCheck,
    Severity,
    Subject,
    Verdict,
)
from gatepost.engine.checks.row_filter import narrowed, scratch_table
from gatepost.engine.checks.shared_scan import CHOSEN, DECIDED, PLACEHOLDERS, shared_scan
from gatepost.engine.english import count
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.doubtful_names import without_doubtful
from gatepost.engine.tables.session import DEFAULT_TIMEOUT


@dataclass(frozen=True)
class CheckResult:
    id: str
    type: str
    column: str | None
    condition: str
    """The rule as a phrase that starts with "passes when"."""
    status: CheckStatus
    measured: float | None
    violations: int | None
    skipped: int | None
    message: str
    failing: bool
    """It counts against its Data Check: failed, in error, or without data that it needed."""
    severity: Severity = "error"
    warns: bool = False
    """It flags the run and is announced, but stops nothing."""
    prompt: str | None = None
    """The rule in its author's words."""
    rule: str = ""
    """Exactly what must hold, without its author's words. Where none was stored, `condition`."""
    series: str | None = None
    """The key under which `measured` is kept as history."""
    low: float | None = None
    high: float | None = None
    """With `low`, the range in which `measured` was expected."""
    days: Sequence[DayFigure] | None = None
    """The table's latest days, where it was held to its own earlier ones."""
    own_table: bool = False
    """Its violations are a table of their own, and not rows of the checked one."""
    accepted: int = 0
    """The rows that would be among its violations, had a person not accepted them."""
    acceptances: list[int] = field(default_factory=list)
    """The ids of the acceptances of those rows' keys."""
    outdated: list[int] = field(default_factory=list)
    """The ids of the acceptances that did not count, since their rows have other values now."""
    undecided: int | None = None
    """The rows that its `where` left out because that was neither true nor false for them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "rule", self.rule or self.condition)

    @property
    def objects(self) -> bool:
        """Whether it fails or warns, so that people should hear of it."""
        return self.failing or self.warns

    @property
    def standing(self) -> str:
        """Its status as people are shown it: `warning` or `excused` where that stops nothing."""
        if self.warns:
            return "warning"
        return "excused" if self.status is CheckStatus.NO_DATA and not self.failing else self.status

    @property
    def words(self) -> str:
        """Its name for people: its author's words, or else the exact rule."""
        return self.prompt or self.rule


def check_ids(checks: Sequence[Check]) -> list[str]:
    """Returns each check's own id, or else its type and column, numbered where those repeat."""
    taken = {check.id for check in checks}
    ids = []
    for check in checks:
        name = check.id
        if name is None:
            name = stem = (
                f"{check.type}:{check.about.replace(', ', '+')}" if check.about else check.type
            )
            number = 1
            while name in taken:
                number += 1
                name = f"{stem}-{number}"
            taken.add(name)
        ids.append(name)
    return ids


def checks_by_id(checks: Sequence[Check]) -> dict[str, Check]:
    return dict(zip(check_ids(checks), checks, strict=True))


def run_checks(
    checks: Sequence[Check], subject: Subject, timeout: timedelta = DEFAULT_TIMEOUT
) -> list[CheckResult]:
    """Runs the checks that are switched on, and returns their results in order."""
    enabled = {id_: check for id_, check in checks_by_id(checks).items() if check.enabled}
    sharing = {id_: c for id_, c in enabled.items() if c.where or not c.scans_alone}
    numbers, errors = shared_scan(sharing, subject, timeout)

    def judged(id_: str, check: Check) -> CheckResult:
        if id_ in errors:
            raise errors[id_]
        if check.scans_alone:
            with narrowed(check, subject, timeout) as seen, scratch_table() as into:
                own = check.scan(seen, into, timeout)
        else:
            own = numbers[id_]
            rows = own.get(CHOSEN, subject.table.rows)
            seen = replace(subject, table=replace(subject.table, rows=rows))
        found, keys = check.judge(own, seen), subject.accepted_keys(check)
        excused = keyed_violations(check, subject, keys, timeout) if found.violations else []
        if excused:
            found = check.judge(without(own, excused), seen)
        message, accepted = found.message, sum(one.rows for one in excused)
        if found.status is CheckStatus.NO_DATA and subject.table.rows and not seen.table.rows:
            message = "nothing to check: no row meets its `where`"
        elif (placeholders := own.get(PLACEHOLDERS)) and (found.skipped or check.counts_empties):
            message += f"; {count(placeholders, 'value')} like NA counted as empty"
        message += f"; {count(accepted, 'accepted exception')}" if accepted else ""
        result = _result(id_, check, replace(found, message=message))
        return replace(result, accepted=accepted, acceptances=[keys[one.key] for one in excused])

    results = []
    for id_, check in enabled.items():
        try:
            result = judged(id_, check)
            if check.where:
                result = _with_undecided(result, subject.table.rows - numbers[id_][DECIDED])
            results.append(result)
        except GatepostError as error:
            results.append(_result(id_, check, Verdict(CheckStatus.ERROR, error.message)))
    tables = subject.tables.values()
    return [replace(one, message=without_doubtful(one.message, tables)) for one in results]


def _with_undecided(result: CheckResult, rows: int) -> CheckResult:
    note = f"; {count(rows, 'row')} not judged, because `where` met an empty value" if rows else ""
    return replace(result, undecided=rows, message=result.message + note)


def _result(id_: str, check: Check, verdict: Verdict) -> CheckResult:
    status = verdict.status
    unmet = status is CheckStatus.FAILED or (
        status is CheckStatus.NO_DATA and not check.allow_empty
    )
    return CheckResult(
        id=id_,
        type=check.type,
        column=check.about,
        condition=check.sentence,
        status=status,
        measured=verdict.measured,
        violations=verdict.violations,
        skipped=verdict.skipped,
        message=verdict.message,
        failing=status is CheckStatus.ERROR or (unmet and check.severity == "error"),
        severity=check.severity,
        warns=verdict.warns or (unmet and check.severity == "warn"),
        prompt=check.prompt and check.words,
        rule=check.rule,
        series=check.series,
        low=verdict.low,
        high=verdict.high,
        days=verdict.days,
        own_table=isinstance(check, FindingsCheck),
    )


def has_error(results: Sequence[CheckResult]) -> bool:
    return any(result.status is CheckStatus.ERROR for result in results)


def overall(
    results: Sequence[CheckResult], fail_if: Literal["any", "all"]
) -> Literal["passed", "failed", "learning", "not_run"]:
    """Returns the status of the Data Check as a whole."""
    if not results:
        return "not_run"
    if all(result.status is CheckStatus.LEARNING for result in results):
        return "learning"
    # A check that cannot fail the Data Check must not save it under `fail_if: all` either.
    votes = [
        result.failing
        for result in results
        if result.severity == "error" and result.status is not CheckStatus.LEARNING
    ]
    failed = has_error(results) or (any(votes) and (fail_if == "any" or all(votes)))
    return "failed" if failed else "passed"


def summary(results: Sequence[CheckResult]) -> str:
    """Sums the results up, as in `3 of 5 checks passed, 1 warning, 1 still learning`."""
    if not results:
        return "every check is switched off"
    failing, warnings = sum(r.failing for r in results), sum(r.warns for r in results)
    learning = sum(r.status is CheckStatus.LEARNING and not r.warns for r in results)
    if learning == len(results):
        return f"{count(learning, 'check')} still learning"
    number, verb = (
        (failing, "failed") if failing else (len(results) - warnings - learning, "passed")
    )
    parts = [f"{number:,} of {count(len(results), 'check')} {verb}"]
    parts += [count(warnings, "warning")] if warnings else []
    parts += [f"{learning:,} still learning"] if learning else []
    return ", ".join(parts)

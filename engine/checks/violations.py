"""The rows that break checks, and the rows that do not."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from sqlglot import exp

from gatepost.engine.checks.accepted import all_findings, is_accepted
from gatepost.engine.checks.base import CHECKED, Check, FindingsCheck, Subject
from gatepost.engine.checks.row_filter import scratch_table, violation_among_chosen
from gatepost.engine.checks.runner import CheckResult, checks_by_id
from gatepost.engine.checks.shared_scan import open_subject
from gatepost.engine.tables.engines import open_tables
from gatepost.engine.tables.session import DEFAULT_TIMEOUT, literal, quoted
from gatepost.engine.tables.sql import parse, to_sql
from gatepost.engine.tables.table import ROW_NUMBER, Table, inherit

REASON = "gatepost_reason"
BETWEEN_REASONS = "; "
_FOUND = "__gatepost_found"
_BEFORE_ANY_ROW = 2**62


def checks_with_rows(
    checks: Sequence[Check], results: Iterable[CheckResult], subject: Subject
) -> dict[str, Check]:
    """By id, the checks among `results` that can name the rows of the table which break them."""
    by_id = checks_by_id(checks)
    return {
        result.id: by_id[result.id]
        for result in results
        if result.violations and by_id[result.id].violation(subject) is not None
    }


def violations_of(
    checks: Sequence[Check],
    results: Sequence[CheckResult],
    subject: Subject,
    into: Path,
    *,
    with_reason: bool = False,
    timeout: timedelta = DEFAULT_TIMEOUT,
) -> Table:
    """Saves what these results found, for people to look at.

    That is the rows which break them. Where none names rows, it is the first one's own findings,
    such as the breaks of a `match`.
    """
    named, by_id = checks_with_rows(checks, results, subject), checks_by_id(checks)
    for result in () if named else results:
        if result.violations and isinstance(check := by_id[result.id], FindingsCheck):
            return split_violations(check, subject, into, timeout, accepted=False)
    return breaking_rows(named.values(), subject, into, with_reason=with_reason, timeout=timeout)


def shown_apart(results: Iterable[CheckResult]) -> list[CheckResult]:
    """The failed checks whose own findings are not among a Data Check's failing rows."""
    broken = [result for result in results if result.objects and result.violations]
    apart = [result for result in broken if result.own_table]
    return apart[1:] if len(apart) == len(broken) else apart


def breaking_rows(
    checks: Iterable[Check],
    subject: Subject,
    into: Path,
    *,
    with_reason: bool = False,
    timeout: timedelta = DEFAULT_TIMEOUT,
) -> Table:
    """Saves the rows that break any of the checks. `with_reason`, a last column says which."""
    extra = f", {_FOUND} AS {quoted(REASON)}" if with_reason else ""
    return _select(checks, subject, into, timeout, "<> ''", extra)


def clean_rows(
    checks: Iterable[Check], subject: Subject, into: Path, timeout: timedelta = DEFAULT_TIMEOUT
) -> Table:
    return _select(checks, subject, into, timeout, "= ''")


def all_violations(
    check: Check, subject: Subject, into: Path, timeout: timedelta = DEFAULT_TIMEOUT
) -> Table:
    """Saves the violations of one check, accepted or not."""
    if isinstance(check, FindingsCheck):
        return all_findings(check, subject, into, timeout)
    return breaking_rows([check], replace(subject, accepted=()), into, timeout=timeout)


def split_violations(
    check: Check, subject: Subject, into: Path, timeout: timedelta, *, accepted: bool
) -> Table:
    """Saves the violations of one check whose keys are accepted, or else the others."""
    if not (accepted or subject.accepted_keys(check)):
        return all_violations(check, subject, into, timeout)
    with scratch_table() as scratch:
        rows = all_violations(check, subject, scratch, timeout)
        wanted = f"({is_accepted(check, subject, rows) or 'false'}) = {accepted}"
        with open_tables(
            {"found": rows}, into=into, timeout=timeout, zone=subject.zone, with_copies=True
        ) as opened:
            return inherit(opened.save(f"SELECT * FROM found WHERE {wanted}", into), rows.columns)


def reason_for(check: Check) -> str:
    """What the `REASON` column says of a row that breaks this check."""
    return f"{check.words} ({check.chosen_id})" if check.chosen_id else check.words


def _unaccepted(violation: exp.Expr, check: Check, subject: Subject) -> exp.Expr:
    accepted = is_accepted(check, subject, subject.table)
    return exp.and_(violation, exp.not_(parse(accepted))) if accepted else violation


def _with_reasons(checks: Iterable[Check], subject: Subject, rows: str) -> tuple[str, list[str]]:
    """Adds a column for each check to `rows`, with a reason or NULL. Returns it, and their names.

    A check that keeps the last of several rows comes after the others, and takes the rows which
    broke them for the first. So a bad copy does not push out the good one.
    """
    broken = {
        f"{_FOUND}_{number}": (_unaccepted(violation, check, subject), literal(reason_for(check)))
        for number, check in enumerate(checks)
        if (violation := violation_among_chosen(check, subject)) is not None
    }
    among_rows = [name for name, (violation, _) in broken.items() if violation.find(exp.Window)]
    done = [name for name in broken if name not in among_rows]

    def marked(names: Sequence[str]) -> str:
        cases = (
            f", CASE WHEN {to_sql(broken[n][0])} THEN {broken[n][1]} END AS {n}" for n in names
        )
        return f"(SELECT *{''.join(cases)} FROM {rows})"

    rows = marked(done)
    for name in among_rows:
        is_clean = " AND ".join(f"{other} IS NULL" for other in done) or "TRUE"
        place = parse(f"({ROW_NUMBER} - CASE WHEN {is_clean} THEN 0 ELSE {_BEFORE_ANY_ROW} END)")
        for column in list(broken[name][0].find_all(exp.Column)):
            if column.name == ROW_NUMBER:
                column.replace(place.copy())
        rows = marked([name])
        done.append(name)
    return rows, list(broken)


def _select(
    checks: Iterable[Check],
    subject: Subject,
    into: Path,
    timeout: timedelta,
    wanted: str,
    extra: str = "",
) -> Table:
    with open_subject(subject, timeout, into) as opened:
        rows, reasons = _with_reasons(checks, subject, opened.numbered(CHECKED))
        found = f"concat_ws({literal(BETWEEN_REASONS)}, {', '.join(reasons) or 'NULL'}) AS {_FOUND}"
        hidden = ", ".join([ROW_NUMBER, _FOUND, *reasons])
        query = f"""
            SELECT * EXCLUDE ({hidden}){extra} FROM (SELECT *, {found} FROM {rows})
            WHERE {_FOUND} {wanted} ORDER BY {ROW_NUMBER}
        """
        return inherit(opened.save(query, into), subject.table.columns)

"""Runs checks with their accepted rows. An acceptance covers only the values that were accepted."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta

from gatepost.engine.checks.base import Check, FindingsCheck, Subject
from gatepost.engine.checks.runner import CheckResult, checks_by_id, run_checks
from gatepost.engine.checks.violations import all_violations
from gatepost.engine.english import count
from gatepost.engine.history import acceptances
from gatepost.engine.history.acceptances import Acceptance
from gatepost.engine.history.records import Run
from gatepost.engine.tables.keys import key_columns, key_sql
from gatepost.engine.tables.session import literal, quoted, session
from gatepost.engine.tables.spelling import spelled_sql, without_trailing_zeros
from gatepost.engine.tables.table import Table, loose
from gatepost.engine.workspace import Workspace


def digest_sql(check: Check, violations: Table) -> str:
    """Returns an aggregate: a hash of the cells that the check reads, in any order of rows."""
    read: Collection[str] | None = (
        None if isinstance(check, FindingsCheck) else check.columns_read()
    )
    columns = [c for c in violations.columns if loose(c.name) in map(loose, read or ())]
    texts = (
        without_trailing_zeros(quoted(c.name))
        if c.numeric and not c.may_be_codes
        else spelled_sql(c)
        for c in sorted(columns or violations.columns, key=lambda column: column.name)
    )
    cells = f"to_json([{', '.join(texts)}])::VARCHAR"
    return f"sha256(string_agg(sha256({cells}), '' ORDER BY {cells}))"


def judge_with_acceptances(
    ws: Workspace, run: Run, position: int, subject: Subject
) -> tuple[list[CheckResult], Subject]:
    """Returns a Data Check's results, and the subject with the acceptances that counted."""
    checks, timeout = run.definition(position).checks, run.plan.pipeline.timeout
    in_force = acceptances.in_force(ws, run, position)
    subject = acceptances.with_acceptances(subject, run, position, in_force)
    key_columns(subject.table, subject.key)
    results, by_id = run_checks(checks, subject, timeout), checks_by_id(checks)
    changed = {
        r.id: _changed(ws, by_id[r.id], subject, acceptances.by_ids(ws, r.acceptances), timeout)
        for r in results
        if r.acceptances
    }
    if not (outdated := {id_ for ids in changed.values() for id_ in ids}):
        return results, subject
    standing = [one for one in in_force if one.id not in outdated]
    subject = acceptances.with_acceptances(subject, run, position, standing)
    results = run_checks(checks, subject, timeout)
    return [_noted(result, changed.get(result.id, [])) for result in results], subject


def _changed(
    ws: Workspace, check: Check, subject: Subject, used: Sequence[Acceptance], timeout: timedelta
) -> list[int]:
    """Returns the ids of the acceptances whose rows have other values now."""
    with ws.files.scratch() as scratch:
        table = all_violations(check, subject, scratch / "rows", timeout)
        key = key_sql(key_columns(table, check.row_key(subject.key)))
        with session({"t": table}, zone=subject.zone, timeout=timeout, with_copies=True) as opened:
            found = opened.fetch(
                f"SELECT {key}, {digest_sql(check, table)} FROM t "
                f"WHERE {key} IN ({', '.join(literal(one.key) for one in used)}) GROUP BY 1"
            )
    digests = dict(found)
    return [one.id for one in used if digests.get(one.key) != one.digest]


def _noted(result: CheckResult, changed: list[int]) -> CheckResult:
    if not changed:
        return result
    keys = count(len(changed), "accepted key has", "accepted keys have")
    return replace(result, message=f"{result.message}; {keys} other values now", outdated=changed)

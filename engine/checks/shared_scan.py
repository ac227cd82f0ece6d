"""Computes the aggregates of many checks in one scan of their table."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

from sqlglot import exp

from gatepost.engine.checks.base import CHECKED, Check, Numbers, Subject
from gatepost.engine.checks.distinct import count_distinct, suits
from gatepost.engine.checks.row_filter import among, chosen_rows
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.engines import Engine, open_tables
from gatepost.engine.tables.expressions import count_where, is_null
from gatepost.engine.tables.session import Session
from gatepost.engine.tables.sql import column_sql, to_sql
from gatepost.engine.tables.table import Table

CHOSEN = "__gatepost_chosen"
"""Among the numbers of a check with `where`: how many rows meet it."""
DECIDED = "__gatepost_decided"
"""Beside `CHOSEN`: for how many rows the `where` is true or false."""
PLACEHOLDERS = "__gatepost_placeholders"
"""Among a check's numbers: how many rows hold a text such as NA among its numbers or dates."""


@dataclass(frozen=True)
class _Request:
    measures: Mapping[str, exp.Expr]
    chosen: exp.Expr | None


def open_subject(
    subject: Subject, timeout: timedelta, into: Path | None = None
) -> AbstractContextManager[Engine]:
    return open_tables(
        subject.tables,
        into=into,
        timeout=timeout,
        zone=subject.zone,
        ordered=False,
        with_copies=True,
    )


def shared_scan(
    checks: Mapping[str, Check], subject: Subject, timeout: timedelta
) -> tuple[dict[str, Numbers], dict[str, GatepostError]]:
    """Measures the checks. Returns, by id, their numbers and the errors of those that failed to.

    Of a check that scans alone, only the `where` is measured.
    """
    requests: dict[str, _Request] = {}
    errors: dict[str, GatepostError] = {}
    numbers: dict[str, Numbers] = {}
    for id_, check in checks.items():
        try:
            measures = {}
            if not check.scans_alone:
                measures = check.measures(subject) | _placeholders(check, subject)
            requests[id_] = _Request(measures, chosen_rows(check, subject))
        except GatepostError as error:
            errors[id_] = error
    with open_subject(subject, timeout) as opened:
        try:
            numbers = _scan(opened, subject.table, requests, _quickly_among)
        except GatepostError:
            # One at a time, so that one bad check spoils one verdict, and a row that was not
            # chosen spoils none.
            for id_, request in requests.items():
                try:
                    numbers |= _scan(opened, subject.table, {id_: request}, among)
                except GatepostError as error:
                    errors[id_] = error
    return numbers, errors


def _placeholders(check: Check, subject: Subject) -> dict[str, exp.Expr]:
    columns = (subject.table.column(name) for name in check.columns_judged())
    tests = [check.takes_as_empty(c, subject) for c in columns if c.may_hold_placeholders]
    return {PLACEHOLDERS: count_where(exp.or_(*tests))} if tests else {}


def _scan(
    opened: Engine,
    table: Table,
    requests: Mapping[str, _Request],
    narrow: Callable[[exp.Expr, exp.Expr], exp.Expr],
) -> dict[str, Numbers]:
    filters: dict[str, str] = {}
    keys: dict[str, tuple[str, str | None]] = {}
    sql: dict[str, dict[str, str]] = {id_: {} for id_ in requests}
    for id_, request in requests.items():
        mark, chosen = None, to_sql(request.chosen) if request.chosen else None
        if chosen:
            # Each filter is computed once, as a column, however many aggregates use it.
            alias = filters.setdefault(chosen, f"{CHOSEN}_{len(filters)}")
            sql[id_][CHOSEN] = to_sql(count_where(mark := column_sql(alias)))
            sql[id_][DECIDED] = to_sql(exp.Count(this=column_sql(alias)))
        for name, measure in request.measures.items():
            sql[id_][name] = text = to_sql(narrow(mark, measure) if mark else measure)
            if suits(table) and _counts_distinct(measure):
                keys[text] = to_sql(measure.this.expressions[0]), chosen
    shared = [*{text: None for own in sql.values() for text in own.values() if text not in keys}]
    marks = ", ".join(f"{condition} AS {alias}" for condition, alias in filters.items())
    rows = f"(SELECT *, {marks} FROM {CHECKED})" if marks else CHECKED
    values: dict[str, Any] = {}
    with ThreadPoolExecutor(1) as beside:
        counts = beside.map(
            lambda key: count_distinct(cast(Session, opened), table, *key), keys.values()
        )
        if shared:
            [row] = opened.fetch(f"SELECT {', '.join(shared)} FROM {rows}")
            values.update(zip(shared, row, strict=True))
        values.update(zip(keys, counts, strict=True))
    return {id_: {name: values[text] for name, text in own.items()} for id_, own in sql.items()}


def _quickly_among(chosen: exp.Expr, measure: exp.Expr) -> exp.Expr:
    """Does as `among`, but a plain count computes its value for every row, which may be an error.

    `a > NOT b` is `a AND b` with no branch. It costs a sixth of what CASE or FILTER adds.
    """
    if isinstance(measure, exp.Count) and not isinstance(measure.this, exp.Distinct | exp.Star):
        uncounted = is_null(measure.this)
    elif (counter := measure.find(exp.CountIf)) and measure == count_where(counter.this.copy()):
        uncounted = exp.not_(counter.this)
    else:
        return among(chosen, measure)
    return count_where(exp.GT(this=chosen.copy(), expression=exp.paren(uncounted)))


def _counts_distinct(measure: exp.Expr) -> bool:
    return isinstance(measure, exp.Count) and isinstance(measure.this, exp.Distinct)

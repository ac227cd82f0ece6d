"""Applies a check's `where`, so that no type of check has to."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from sqlglot import exp

from gatepost.engine.checks.base import CHECKED, Check, Subject
from gatepost.engine.checks.conditions.evaluation import selected
from gatepost.engine.scratch import scratch_folder
from gatepost.engine.tables.engines import open_tables
from gatepost.engine.tables.guard import Condition, guard, parse_row_filter
from gatepost.engine.tables.query.choices import Choices
from gatepost.engine.tables.query.text_order import require_true_order
from gatepost.engine.tables.sql import to_sql
from gatepost.engine.tables.table import inherit


def chosen_rows(check: Check, subject: Subject) -> exp.Expr | None:
    """Returns SQL that is true for the rows that the check judges. None if that is all of them."""
    if check.where is None:
        return None
    parse_row_filter(check.where)
    return selected(guarded(check.where, subject), subject.today)


def guarded(sql: str, subject: Subject) -> Condition:
    """Admits a condition about the subject's table."""
    table = subject.table
    columns = [replace(c, database_type=None) if table.spark else c for c in table.columns]
    condition = guard(sql, columns, subject.parameters)
    require_true_order(condition.expression, Choices({CHECKED: table}))
    return condition


def only_if(chosen: exp.Expr, value: exp.Expr) -> exp.Expr:
    """Returns the value for chosen rows, and NULL for the others, where it cannot be an error."""
    return exp.Case(ifs=[exp.If(this=chosen.copy(), true=value.copy())])


def among(chosen: exp.Expr, expression: exp.Expr) -> exp.Expr:
    """Returns the expression, with each of its aggregates taking only the chosen rows."""
    expression = expression.copy()
    for node in list(expression.find_all(exp.AggFunc, exp.Filter)):
        if isinstance(node, exp.Filter):
            node.expression.set("this", only_if(chosen, node.expression.this))
        elif isinstance(node.this, exp.Distinct):
            node.this.set("expressions", [only_if(chosen, key) for key in node.this.expressions])
        else:
            counts_rows = node.this is None or isinstance(node.this, exp.Star)
            node.set("this", only_if(chosen, exp.Literal.number(1) if counts_rows else node.this))
    return expression


def violation_among_chosen(check: Check, subject: Subject) -> exp.Expr | None:
    violation, chosen = check.violation(subject), chosen_rows(check, subject)
    return only_if(chosen, among(chosen, violation)) if violation and chosen else violation


@contextmanager
def narrowed(check: Check, subject: Subject, timeout: timedelta) -> Iterator[Subject]:
    """Yields the subject with a copy of only the chosen rows, for a check that scans alone."""
    if (chosen := chosen_rows(check, subject)) is None:
        yield subject
        return
    with scratch_table() as into:
        with open_tables(
            {CHECKED: subject.table},
            into=into,
            timeout=timeout,
            zone=subject.zone,
            with_copies=True,
        ) as opened:
            rows = opened.save(f"SELECT * FROM {CHECKED} WHERE {to_sql(chosen)}", into)
        yield replace(subject, table=inherit(rows, subject.table.columns))


@contextmanager
def scratch_table() -> Iterator[Path]:
    """Yields a path for one table, which is removed afterwards."""
    with scratch_folder() as folder:
        path = Path(folder, "table")
        try:
            yield path
        finally:
            if path.is_symlink():
                # Spark keeps the rows in the shared folder that the link leads to.
                shutil.rmtree(path.resolve(), ignore_errors=True)

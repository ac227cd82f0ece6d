"""Counts the rows for which a query's conditions are neither true nor false.

SQL drops such a row in silence, so a query that looks for problems would seem to have cleared it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from sqlglot import exp

from gatepost.engine.checks.base import CHECKED, Subject
from gatepost.engine.checks.row_filter import scratch_table
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.engines import fetch
from gatepost.engine.tables.expressions import case, is_null
from gatepost.engine.tables.query import run_query
from gatepost.engine.tables.query.names import ctes_above
from gatepost.engine.tables.sql import parent_beyond, to_sql
from gatepost.engine.tables.table import Table

_CLAUSES = ("where", "having", "qualify")
"""In the order in which they apply."""
_ANSWER = "__gatepost_answer"


@dataclass(frozen=True)
class Tested:
    """How many rows or groups one condition met, and for how many of them it was NULL."""

    rows: int
    undecided: int


def tested_rows(query: exp.Expr, subject: Subject, timeout: timedelta) -> list[Tested] | None:
    """Returns the counts for each WHERE, HAVING and QUALIFY. None if one cannot run on its own."""
    found = []
    for probe in _probes(query):
        with scratch_table() as into:
            try:
                counts = rows_found(to_sql(probe), subject, into, timeout)
            except GatepostError:
                return None
            [(rows, decided)] = fetch({"counts": counts}, "SELECT tested, decided FROM counts")
        found.append(Tested(rows, rows - decided))
    return found


def hidden_by_empty_listed(
    query: exp.Expr, found: int, subject: Subject, timeout: timedelta
) -> int:
    """Returns how many more rows the query would find if the lists of its NOT INs held no NULL.

    One NULL there makes the test NULL for every value that the list lacks.
    """
    root = exp.paren(query)
    for test in reversed(list(root.find_all(exp.In, exp.Any, exp.All, bfs=False))):
        whole = test if isinstance(test, exp.In) else test.parent
        may_list_null = test.find(exp.Query, exp.Null, exp.Unnest) or test.args.get("field")
        if isinstance(whole, exp.Predicate) and may_list_null and not _only_finds(whole, test):
            answer = exp.Boolean(this=isinstance(test, exp.All))
            otherwise = case(is_null(whole.this), exp.Null(), answer)
            whole.replace(exp.Coalesce(this=whole.copy(), expressions=[otherwise]))
    if root.this == query:
        return 0
    with scratch_table() as into:
        return max(rows_found(to_sql(root.this), subject, into, timeout).rows - found, 0)


def _only_finds(whole: exp.Expr, test: exp.Expr) -> bool:
    """Whether it is a plain IN or ANY, for which a filter takes NULL as it takes false."""
    outer = parent_beyond(whole, exp.Paren, exp.And, exp.Or)
    is_filter = isinstance(outer, exp.Where | exp.Having | exp.Qualify | exp.Join | exp.Pivot)
    return is_filter and not isinstance(test, exp.All)


def rows_found(sql: str, subject: Subject, into: Path, timeout: timedelta) -> Table:
    """Runs a query over the subject's tables, for rows that go to no output."""
    return run_query(
        sql,
        subject.tables,
        into,
        parameters=subject.parameters,
        zone=subject.zone,
        timeout=timeout,
        only_shown=True,
    )


def _probes(query: exp.Expr) -> Iterator[exp.Select]:
    """Leaves out a SELECT that is part of a value or a condition, or that only narrows a lookup."""
    judged = {CHECKED, *(cte.alias.lower() for cte in query.find_all(exp.CTE))}
    reads_input = CHECKED in _tables(query)
    for select in query.find_all(exp.Select):
        is_lookup = reads_input and not judged & _tables(select)
        if _gives_rows(select) and not is_lookup:
            yield from (_probe(select, clause) for clause in _CLAUSES if select.args.get(clause))


def _tables(query: exp.Expr) -> set[str]:
    return {table.name.lower() for table in query.find_all(exp.Table)}


def _gives_rows(node: exp.Expr) -> bool:
    holders = (exp.Query, exp.From, exp.Join, exp.Table, exp.CTE, exp.With)
    while node.parent:
        if not isinstance(node.parent, holders) or node.arg_key == "on":
            return False
        if isinstance(node.parent, exp.Select) and node.arg_key == "expressions":
            return False
        node = node.parent
    return True


def _undecided_by_zero(condition: exp.Expr) -> exp.Expr:
    """Makes it NULL where it is false only because a division by zero gave infinity or NaN."""
    guarded = exp.paren(condition)
    for division in list(guarded.find_all(exp.Div)):
        zero = exp.Literal.number(0)
        division.set("expression", exp.Nullif(this=division.expression, expression=zero))
    return case(condition.copy(), exp.true(), guarded) if condition.find(exp.Div) else guarded


def _probe(select: exp.Select, clause: str) -> exp.Select:
    """A query that counts the rows which reach this clause, and those that it decides."""
    rows = select.copy()
    condition = rows.args[clause].this
    for later in (*_CLAUSES[_CLAUSES.index(clause) :], "distinct", "order", "limit", "offset"):
        rows.set(later, None)
    if clause == "where":
        named = {column.name.lower() for column in condition.find_all(exp.Column)}
        aliases = [s for s in rows.selects if s.alias.lower() in named and not s.find(exp.AggFunc)]
        rows.set("expressions", aliases)
        rows.set("group", None)
    rows.append("expressions", exp.alias_(_undecided_by_zero(condition), _ANSWER))
    probe = exp.select("count(*) AS tested", f"count({_ANSWER}) AS decided")
    probe = probe.from_(rows.subquery("answers"))
    for cte in ctes_above(select):
        probe = probe.with_(cte.args["alias"].copy(), cte.this.copy())
    return probe

"""Finds the rows that a whole-table condition leaves out, since a total skips what is NULL."""

from datetime import date

from sqlglot import exp

from gatepost.engine.checks.conditions.blanks import find_blanks
from gatepost.engine.checks.conditions.evaluation import read_carefully
from gatepost.engine.tables.expressions import case, count_where, is_empty, is_null
from gatepost.engine.tables.guard import AGGREGATES, Condition


def rows_left_out(condition: Condition, today: date) -> dict[str, exp.Expr]:
    """Aggregates for the rows that are `skipped`, and for those that no total saw: `unseen`.

    In `sum(debit) = sum(credit)`, a row with one of the two is not skipped, because all that it
    holds is counted. `unseen` is not given if the condition itself says what no values mean.
    """
    columns = {column.name: column for column in condition.columns}
    find_blanks(tree := exp.paren(condition.expression), columns)
    by_any, by_each, expects_empties = [], [], False
    for total in tree.find_all(*AGGREGATES):
        whole = total.parent if isinstance(total.parent, exp.Filter) else total
        expects_empties |= total.find_ancestor(exp.Coalesce, exp.Is) is not None
        named = dict.fromkeys(column.name for column in whole.find_all(exp.Column))
        if not named:
            continue
        skips = read_carefully(Condition(_skips(total), False, condition.columns), today)
        left_out = exp.and_(exp.or_(*(is_empty(columns[name]) for name in named)), skips)
        by_each.append(left_out)
        if not (isinstance(whole, exp.Sum) and isinstance(whole.this, exp.Column)):
            by_any.append(left_out)
    unseen = exp.and_(*by_each) if by_each else exp.false()
    measures = {"skipped": count_where(exp.or_(unseen, *by_any))}
    return measures if expects_empties else measures | {"unseen": count_where(unseen.copy())}


def _skips(total: exp.Expr) -> exp.Expr:
    """True for a row that gives this total nothing. `count(x)` is there to count those."""
    skips: exp.Expr = exp.false()
    if isinstance(total.this, exp.Distinct):
        skips = exp.or_(*map(is_null, total.this.expressions))
    elif not isinstance(total, exp.Count):
        skips = is_null(total.this)
    if isinstance(total.parent, exp.Filter):
        chosen = total.parent.expression.this
        return case(chosen.copy(), skips, is_null(chosen))
    return skips

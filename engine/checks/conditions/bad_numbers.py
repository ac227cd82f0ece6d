"""Settles the comparisons of a condition that meet NaN, `1,000` or a division by zero."""

from collections.abc import Mapping

from sqlglot import exp

from gatepost.engine.tables.expressions import (
    case,
    count_where,
    is_formatted,
    is_not_finite,
    is_null,
    is_true,
)
from gatepost.engine.tables.guard import AGGREGATES, reads_as_text
from gatepost.engine.tables.sql import may_divide_by_zero
from gatepost.engine.tables.table import Column

Columns = Mapping[str, Column]


def is_negative(number: exp.Expr) -> exp.Expr:
    return exp.LT(this=exp.paren(number), expression=exp.Literal.number(0))


def strict(node: exp.Expr, columns: Columns, *, fallback: bool) -> exp.Expr:
    """Gives each comparison that meets a bad number the value that makes the whole `fallback`.

    Its divisions and roots must have been guarded already.
    """
    if isinstance(node, exp.Paren | exp.Not):
        flipped = fallback != isinstance(node, exp.Not)
        return type(node)(this=strict(node.this, columns, fallback=flipped))
    if isinstance(node, exp.And | exp.Or):
        return type(node)(
            this=strict(node.this, columns, fallback=fallback),
            expression=strict(node.expression, columns, fallback=fallback),
        )
    bad = _meets_bad_number(node, columns)
    return node if bad is None else case(bad, exp.Boolean(this=fallback), node)


def _meets_bad_number(node: exp.Expr, columns: Columns) -> exp.Expr | None:
    if isinstance(node, exp.Column):
        return (
            is_not_finite(node.copy())
            if columns[node.name].floating and not reads_as_text(node)
            else None
        )
    if isinstance(node, exp.Case | exp.If):
        return _in_branch_taken(node, columns)
    if isinstance(node, exp.Filter):
        chosen = node.expression.this
        in_values = _any([_meets_bad_number(n, columns) for n in node.this.iter_expressions()])
        counted = in_values and exp.and_(chosen, in_values)
        return _in_any_row(_any([_meets_bad_number(chosen, columns), counted]))
    found = [_meets_bad_number(child, columns) for child in node.iter_expressions()]
    if isinstance(node, AGGREGATES):
        return _in_any_row(_any(found))
    if _may_drop_figure(node, columns):
        found.append(is_formatted(node))
    if may_divide_by_zero(node):
        zero = exp.EQ(this=exp.paren(node.expression.this), expression=exp.Literal.number(0))
        found.append(exp.and_(zero, exp.not_(is_null(node.this))))
    elif isinstance(node, exp.Sqrt):
        found.append(is_negative(node.this.args["default"]))
    elif isinstance(node, exp.Pow) or (
        isinstance(node, exp.Cast) and node.to.is_type("double", "float")
    ):
        found.append(is_not_finite(node.copy()))
    elif isinstance(node, exp.Or) and (either := _any(found)):
        return exp.and_(either, exp.not_(is_true(strict(node.copy(), columns, fallback=False))))
    return _any(found)


def _may_drop_figure(node: exp.Expr, columns: Columns) -> bool:
    """Whether it makes a number of a text, with no word on what to do if it cannot."""
    if not (isinstance(node, exp.TryCast) and node.to.is_type(*exp.DataType.NUMERIC_TYPES)):
        return False
    is_text = isinstance(node.this, exp.Column) and columns[node.this.name].holds_text
    return is_text and node.find_ancestor(exp.Is, exp.Coalesce) is None


def _in_branch_taken(node: exp.Case | exp.If, columns: Columns) -> exp.Expr | None:
    is_case = isinstance(node, exp.Case)
    last = node.args.get("default" if is_case else "false")
    bad = last and _meets_bad_number(last, columns)
    for branch in reversed(node.args["ifs"] if is_case else [node]):
        test = branch.this.copy()
        if is_case and node.this:
            test = exp.EQ(this=exp.paren(node.this), expression=exp.paren(test))
        in_result = _meets_bad_number(branch.args["true"], columns)
        if in_result or bad:
            bad = case(test.copy(), in_result or exp.false(), bad or exp.false())
        bad = _any([_meets_bad_number(test, columns), bad])
    return bad


def _in_any_row(condition: exp.Expr | None) -> exp.Expr | None:
    return condition and exp.GT(this=count_where(condition), expression=exp.Literal.number(0))


def _any(conditions: list[exp.Expr | None]) -> exp.Expr | None:
    given = [condition for condition in conditions if condition is not None]
    return exp.or_(*given) if given else None

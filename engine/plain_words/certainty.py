"""Finds conditions that no data could break, such as `qty > 0 OR qty <= 0`."""

import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from itertools import pairwise, product
from math import prod
from typing import Any

from sqlglot import exp

_MOST_CASES = 5000
_COMPARISONS: dict[type[exp.Expr], Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}
_NEVER_NEGATIVE = (exp.Abs, exp.Length, exp.Count, exp.CountIf)
Case = Mapping[exp.Expr, Any]
Test = Callable[[Case], bool | None]


def can_never_fail(condition: exp.Expr) -> bool:
    """Whether no data could break the condition. It is true only where that is certain.

    Each operand that is compared with constants is tried at, between and beyond them. Any other
    test may come out either way.
    """
    met: dict[exp.Expr, set[Any]] = {}
    test = _compile(condition, met)
    domains = [_domain(operand, constants) for operand, constants in met.items()]
    if prod(map(len, domains)) > _MOST_CASES:
        return False
    return all(test(dict(zip(met, case, strict=True))) is not False for case in product(*domains))


def _constant(node: exp.Expr) -> Decimal | str | bool | None:
    node = node.unnest()
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    if node.is_number:
        return Decimal(node.to_py())
    return node.name or None if node.is_string else None


def _domain(operand: exp.Expr, constants: set[Any]) -> list[Any]:
    numbers = sorted(value for value in constants if isinstance(value, Decimal))
    if constants and all(isinstance(value, bool) for value in constants):
        return [None, True, False]
    if not numbers or len(numbers) < len(constants):
        return [None, *constants, object()]
    middles = [(low + high) / 2 for low, high in pairwise(numbers)]
    points = [Decimal("-Infinity"), Decimal(0), *numbers, *middles, Decimal("Infinity")]
    return [None, *(n for n in points if n >= 0 or not isinstance(operand, _NEVER_NEGATIVE))]


def _compile(node: exp.Expr, met: dict[exp.Expr, set[Any]]) -> Test:
    node = node.unnest()
    if isinstance(node, exp.Between) and not node.args.get("symmetric"):
        low, high = node.args["low"], node.args["high"]
        return _compile(exp.and_(node.this >= low, node.this <= high), met)
    if isinstance(node, exp.In):
        return _joined([_compile(node.this.eq(one), met) for one in node.expressions], True)
    if isinstance(node, exp.And | exp.Or):
        return _joined([_compile(part, met) for part in node.flatten()], isinstance(node, exp.Or))
    if isinstance(node, exp.Not):
        inner = _compile(node.this, met)
        return lambda case: None if (found := inner(case)) is None else not found
    if isinstance(node, exp.Boolean | exp.Null):
        return lambda _: node.this if isinstance(node, exp.Boolean) else None
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        met.setdefault(node.this, set())
        return lambda case: (case[node.this] is None) != bool(node.args.get("negate"))
    if compare := _COMPARISONS.get(type(node)):
        left, right = node.this, _constant(node.expression)
        if isinstance(node.expression, exp.Null) or (left == node.expression and compare(0, 0)):
            return lambda _: None if isinstance(node.expression, exp.Null) else True
        if isinstance(right, Decimal) and isinstance(fixed := _constant(left), Decimal):
            return lambda _: compare(fixed, right)
        sorts = {type(right), *map(type, met.get(left, ()))}
        ordered = not isinstance(node, exp.EQ | exp.NEQ)
        if right is not None and len(sorts) == 1 and (isinstance(right, Decimal) or not ordered):
            met.setdefault(left, set()).add(right)
            return lambda case: None if case[left] is None else compare(case[left], right)
    met.setdefault(node, set()).add(True)
    return lambda case: None if case[node] is None else bool(case[node])


def _joined(tests: list[Test], deciding: bool) -> Test:
    def test(case: Case) -> bool | None:
        found = [one(case) for one in tests]
        return deciding if deciding in found else None if None in found else not deciding

    return test

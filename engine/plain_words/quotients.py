"""Makes a comparison with a division exact, and knows that SQL again.

`/` gives a binary fraction, which may land on either side of a bound that it equals. Its sign is
always right, so `a / b <= 0.8` is written `(a - 0.8 * b) / b <= 0`. That holds for a negative `b`
too, and a zero still goes against the row.
"""

from functools import reduce

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.plain_words.idioms import EXACT, is_figure

_ZERO, _ONE = exp.Literal.number(0), exp.Literal.number(1)
_MIRROR: dict[type[exp.Expr], type[exp.Expr]] = {
    **{exp.LT: exp.GT, exp.LTE: exp.GTE, exp.GT: exp.LT, exp.GTE: exp.LTE},
    **{exp.EQ: exp.EQ, exp.NEQ: exp.NEQ},
}
_Fraction = tuple[exp.Expr, exp.Expr]


def with_exact_quotients(tree: exp.Expr) -> exp.Expr:
    """Raises GatepostError for a division that it cannot make exact."""
    return tree.transform(_exact_test)


def with_plain_quotients(tree: exp.Expr) -> exp.Expr:
    """The same meaning as people say it, with `a / b <= 0.8` again."""
    return tree.transform(_plain_test)


def _divides(node: exp.Expr) -> bool:
    """One count over another needs no help, as whole numbers are held exactly."""
    divisions = (one for one in node.walk(prune=_is_own_test) if isinstance(one, exp.Div))
    return any(not isinstance(one.expression, exp.Count) for one in divisions)


def _is_own_test(node: exp.Expr) -> bool:
    return isinstance(node, exp.Predicate)


def _exact_test(node: exp.Expr) -> exp.Expr:
    is_test = isinstance(node, (*_MIRROR, exp.Between, exp.In))
    if not (is_test and any(map(_divides, node.iter_expressions()))):
        return node
    for cast in filter(is_figure, list(node.find_all(exp.TryCast))):
        cast.set("to", exp.DataType.build(EXACT))
    if isinstance(node, exp.Between):
        low = _compared(node.this, exp.GTE, node.args["low"])
        found: exp.Expr = exp.and_(low, _compared(node.this, exp.LTE, node.args["high"]))
    elif isinstance(node, exp.In):
        found = exp.or_(*(_compared(node.this, exp.EQ, one) for one in node.expressions))
    else:
        return _compared(node.this, type(node), node.expression)
    found = exp.not_(found) if node.args.get("negate") else found
    return exp.paren(found) if isinstance(node.parent, exp.Not | exp.Connector) else found


def _compared(left: exp.Expr, test: type[exp.Expr], right: exp.Expr) -> exp.Expr:
    if isinstance(right, exp.Floor) and right.this == left:
        left, right = exp.Mod(this=left.copy(), expression=_ONE.copy()), _ZERO
    if left.find(exp.Least, exp.Greatest) or right.find(exp.Least, exp.Greatest):
        return test(this=_gap(left, right), expression=_ZERO.copy())
    (a, b), (c, d) = _fraction(left), _fraction(right)
    if _is_positive(b) and _is_positive(d):
        return test(this=_times(a, d), expression=_times(c, b))
    if b == _ONE:
        left, test, right = right, _MIRROR[test], left
    return test(this=_gap(left, right), expression=_ZERO.copy())


def _gap(left: exp.Expr, right: exp.Expr) -> exp.Expr:
    """A number with exactly the sign of `left - right`."""
    left, right = left.unnest(), right.unnest()
    if isinstance(left, exp.Least | exp.Greatest) and _divides(left):
        first, *rest = (_gap(one, right) for one in left.iter_expressions())
        return type(left)(**{**left.args, "this": first, "expressions": rest})
    if isinstance(right, exp.Least | exp.Greatest) and _divides(right):
        return exp.Neg(this=_gap(right, left))
    above, below = _sum(_fraction(left), exp.Sub, _fraction(right))
    return above if below == _ONE else _joined(above, exp.Div, below)


def _fraction(node: exp.Expr) -> _Fraction:
    """Its numerator and denominator, in which nothing is divided."""
    if not _divides(node := node.unnest()):
        return node.copy(), _ONE.copy()
    if isinstance(node, exp.Abs):
        a, b = _fraction(node.this)
        return exp.Abs(this=a), b if _is_positive(b) else exp.Abs(this=b)
    if not isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod):
        raise GatepostError("I cannot make that division exact. Type the SQL, with round().")
    (a, b), (c, d) = one, other = _fraction(node.this), _fraction(node.expression)
    if isinstance(node, exp.Mul):
        return _times(a, c), _times(b, d)
    if isinstance(node, exp.Div):
        # `d` stays below the line, so that its being 0 is still noticed.
        kept = _ONE if _is_positive(d) else d
        return _times(a, d, kept), _times(b, c, kept)
    return _sum(one, type(node), other)


def _sum(one: _Fraction, sign: type[exp.Expr], other: _Fraction) -> _Fraction:
    (a, b), (c, d) = one, other
    if c == _ZERO:
        return one
    if b == d:
        return _joined(a, sign, c), b
    return _joined(_times(a, d), sign, _times(c, b)), _times(b, d)


def _is_positive(node: exp.Expr) -> bool:
    if isinstance(node := node.unnest(), exp.Mul):
        return all(map(_is_positive, node.iter_expressions()))
    return isinstance(node, exp.Literal) and node.is_number and float(node.name) > 0


def _times(*factors: exp.Expr) -> exp.Expr:
    needed = [one for one in factors if one != _ONE] or [_ONE]
    return reduce(lambda product, one: _joined(product, exp.Mul, one), needed).copy()


def _joined(left: exp.Expr, sign: type[exp.Expr], right: exp.Expr) -> exp.Expr:
    is_sum, sums = sign in (exp.Add, exp.Sub), exp.Add | exp.Sub
    loose_left = not is_sum and isinstance(left, sums)
    loose_right = isinstance(right, sums if is_sum else exp.Binary)
    return sign(
        this=exp.paren(left) if loose_left else left.copy(),
        expression=exp.paren(right) if loose_right else right.copy(),
    )


def _plain_test(node: exp.Expr) -> exp.Expr:
    if not (type(node) in _MIRROR and node.expression == _ZERO and type(node.this) is exp.Div):
        return node
    above, below = (side.unnest() for side in node.this.iter_expressions())
    if not isinstance(above, exp.Sub):
        return node
    first, second = (side.unnest() for side in above.iter_expressions())
    if (bound := _without(second, below)) is not None:
        return type(node)(this=_joined(first, exp.Div, below), expression=bound.copy())
    if isinstance(below, exp.Mul):
        b, d = (side.unnest() for side in below.iter_expressions())
        if (a := _without(first, d)) is not None and (c := _without(second, b)) is not None:
            return type(node)(this=_joined(a, exp.Div, b), expression=_joined(c, exp.Div, d))
    return node


def _without(product: exp.Expr, factor: exp.Expr) -> exp.Expr | None:
    """What is left of a product, if this is its last factor."""
    if isinstance(product, exp.Mul) and product.expression.unnest() == factor:
        rest: exp.Expr = product.this.unnest()
        return rest
    return _ONE if product == factor else None

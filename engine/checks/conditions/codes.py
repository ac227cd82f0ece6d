"""Makes a condition tell apart codes that are equal only as numbers, such as 4.1 and 4.10.

Where text meets a number in a test for equality, the database turns the text into a number. Here
the number becomes the text that it was delivered as. Two numbers still compare as numbers.
"""

from collections.abc import Iterator

from sqlglot import exp

from gatepost.engine.checks.conditions.bad_numbers import Columns
from gatepost.engine.tables.expressions import case, is_null

_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ)
_PASSES_ON = (exp.Paren, exp.Coalesce, exp.Nullif)
_PASSES_ON_TEXT = (*_PASSES_ON, exp.Trim, exp.Lower, exp.Upper, exp.Min, exp.Max)


def keep_codes_apart(tree: exp.Expr, columns: Columns) -> None:
    """Rewrites the tests that compare codes, in place. The tree's root must be a bracket."""
    for node in reversed(list(tree.dfs())):
        if (rewritten := _rewritten(node, columns)) is not None:
            node.replace(rewritten)


def join_as_delivered(tree: exp.Expr, columns: Columns) -> None:
    """Makes `'GL-' || account` use the delivered text, as a cast to text does."""
    for node in list(tree.find_all(exp.Column)):
        if isinstance(node.parent, exp.DPipe | exp.Concat) and columns[node.name].may_be_codes:
            node.replace(_as_delivered(node, columns))


def _rewritten(node: exp.Expr, columns: Columns) -> exp.Expr | None:
    if isinstance(node, _EQUALITIES):
        left, right = _pair(node.left, node.right, columns)
        return type(node)(this=left, expression=right)
    if isinstance(node, exp.In):
        lists: dict[exp.Expr, list[exp.Expr]] = {}
        for listed in node.expressions:
            value, option = _pair(node.this, listed, columns)
            lists.setdefault(value, []).append(option)
        tests = [exp.In(this=value, expressions=options) for value, options in lists.items()]
        return exp.paren(exp.or_(*tests)) if len(tests) > 1 else tests[0]
    if isinstance(node, exp.Case) and node.this:
        pairs = [_pair(node.this, branch.this, columns) for branch in node.args["ifs"]]
        if pairs != [(node.this, branch.this) for branch in node.args["ifs"]]:
            for branch, pair in zip(node.args["ifs"], pairs, strict=True):
                branch.set("this", _equal(*pair))
            node.set("this", None)
    elif isinstance(node, exp.Nullif):
        pair = _pair(node.this, node.expression, columns)
        if pair != (node.this, node.expression):
            return case(_equal(*pair), exp.Null(), node.this.copy())
    elif isinstance(node, exp.Distinct) and isinstance(node.parent, exp.Count):
        for key in list(node.expressions):
            if _holds_codes(key, columns):
                key.replace(_as_delivered(key, columns))
    return None


def _equal(left: exp.Expr, right: exp.Expr) -> exp.Expr:
    return exp.EQ(this=exp.paren(left), expression=exp.paren(right))


def _pair(left: exp.Expr, right: exp.Expr, columns: Columns) -> tuple[exp.Expr, exp.Expr]:
    """Copies of the two sides, with a number as text where the other side is text."""

    def beside(side: exp.Expr, other: exp.Expr) -> exp.Expr:
        is_quoted = other.unnest().is_string and _holds_codes(side, columns)
        meets_text = _is_text(other, columns) and _is_number(side, columns)
        return _as_delivered(side, columns) if is_quoted or meets_text else side.copy()

    return beside(left, right), beside(right, left)


def _sources(node: exp.Expr, through: tuple[type[exp.Expr], ...]) -> Iterator[exp.Expr]:
    """The parts whose value the node may have."""
    if not isinstance(node, through):
        yield node
        return
    for part in (node.this, *(node.expressions if isinstance(node, exp.Coalesce) else ())):
        yield from _sources(part, through)


def _is_text(node: exp.Expr, columns: Columns) -> bool:
    named = (columns[n.name] for n in _sources(node, _PASSES_ON_TEXT) if isinstance(n, exp.Column))
    return any(column.holds_text for column in named)


def _is_number(node: exp.Expr, columns: Columns) -> bool:
    """Whether it is a number that was delivered or written, and not computed."""
    return all(
        columns[part.name].numeric if isinstance(part, exp.Column) else part.is_number
        for part in _sources(node, _PASSES_ON)
    )


def _holds_codes(node: exp.Expr, columns: Columns) -> bool:
    return _is_number(node, columns) and any(
        isinstance(part, exp.Column) and columns[part.name].may_be_codes
        for part in _sources(node, _PASSES_ON)
    )


def _as_delivered(number: exp.Expr, columns: Columns) -> exp.Expr:
    """Its text, or NULL where the number is, so that NA stays empty."""
    if isinstance(number, exp.Paren):
        return _as_delivered(number.this, columns)
    if isinstance(number, exp.Coalesce):
        first, *rest = (_as_delivered(n, columns) for n in (number.this, *number.expressions))
        return exp.Coalesce(this=first, expressions=rest)
    if number.is_number:
        return exp.Literal.string(number.sql())
    is_column = isinstance(number, exp.Column)
    text = exp.cast(number, "text") if is_column else _as_delivered(number.this, columns)
    return case(is_null(number), exp.Null(), text)

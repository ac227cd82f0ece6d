"""Makes the functions fail that DuckDB lets give NaN where they are undefined."""

from sqlglot import exp

from gatepost.engine.tables.sql import parse

_OF_COLUMNS = (exp.Corr, exp.RegrSlope, exp.CosineDistance)
_NAMES = ("gamma", "cosine_similarity", "cosine_distance")
_CLAUSES = (exp.Filter, exp.Window, exp.Paren)


def with_nan_refused(query: exp.Expr) -> exp.Expr:
    """Returns the query failing at each such NaN, unless it tests for that NaN itself."""
    query = query.copy()
    calls = [(node, _whole(node)) for node in query.dfs() if _may_give_nan(node)]
    tested = {whole for _, whole in calls if _is_tested(whole)}
    # A PIVOT takes an aggregate only once.
    calls = [(n, w) for n, w in calls if w not in tested and not n.find_ancestor(exp.Pivot)]
    for node, whole in reversed(calls):
        # A NaN that is passed in is an empty value, and gives another.
        given = (exp.not_(_is_nan(number)) for number in _numbers(node))
        undefined = exp.and_(_is_nan(whole), *given)
        # Unlike error(), this is not volatile, so TRY and aliases still work.
        whole.replace(exp.paren(exp.case().when(undefined, parse("sqrt(-1)")).else_(whole)))
    return query


def _may_give_nan(node: exp.Expr) -> bool:
    if isinstance(node, exp.Pow):
        return not node.expression.is_int
    if isinstance(node, exp.Anonymous):
        return node.name.lower().removeprefix("list_").removeprefix("array_") in _NAMES
    return isinstance(node, (*_OF_COLUMNS, exp.Acosh))


def _numbers(call: exp.Expr) -> list[exp.Expr]:
    of_lists = isinstance(call, exp.Anonymous) and "cosine" in call.name.lower()
    return [] if of_lists or isinstance(call, _OF_COLUMNS) else list(call.iter_expressions())


def _whole(call: exp.Expr) -> exp.Expr:
    if isinstance(call.parent, exp.Dot) and call.arg_key == "expression":
        call = call.parent
    while isinstance(call.parent, _CLAUSES) and call.arg_key == "this":
        call = call.parent
    return call


def _is_tested(value: exp.Expr) -> bool:
    outer = value.parent
    if isinstance(outer, exp.Nullif | exp.EQ | exp.NEQ):
        return any(side.name.lower() == "nan" for side in outer.iter_expressions())
    is_finite = isinstance(outer, exp.Anonymous) and outer.name.lower() == "isfinite"
    return is_finite or isinstance(outer, exp.IsNan)


def _is_nan(value: exp.Expr) -> exp.Expr:
    return exp.IsNan(this=exp.cast(value, "double"))

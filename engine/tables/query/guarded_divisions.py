"""Makes a division wait for the conditions that guard it.

DuckDB computes both sides of AND and OR, and an aggregate's value for the rows that its FILTER
leaves out. Only CASE keeps it from dividing by zero there.
"""

from sqlglot import exp

from gatepost.engine.tables.sql import may_divide_by_zero, parent_beyond

_ROW_FILTERS = (exp.Where, exp.Having, exp.Qualify, exp.Join)


def with_guards(query: exp.Expr) -> exp.Expr:
    """Returns the query with NULL for each division whose result would make no difference."""
    query = query.copy()
    for node in reversed(list(query.dfs())):
        if isinstance(node, exp.Filter):
            for part in [part for part in node.this.walk(prune=_may_fail) if _may_fail(part)]:
                _only_if(node.expression.this.copy(), part)
        elif isinstance(node, exp.And | exp.Or):
            _guard_operands(node)
    return query


def _may_fail(node: exp.Expr) -> bool:
    return may_divide_by_zero(node) or isinstance(node, exp.Ln | exp.Log | exp.Sqrt | exp.Pow)


def _guard_operands(chain: exp.And | exp.Or) -> None:
    outer = parent_beyond(chain, exp.Paren)
    if type(outer) is type(chain):
        return
    links = type(chain), exp.Paren
    nodes = chain.dfs(prune=lambda node: not isinstance(node, links))
    operands = [node for node in nodes if not isinstance(node, links)]
    safe = [operand for operand in operands if not any(map(_may_fail, operand.walk()))]
    for operand in [operand for operand in operands if safe and operand not in safe]:
        needed = exp.and_(*safe) if isinstance(chain, exp.And) else exp.not_(exp.or_(*safe))
        # Only a row filter takes NULL for false. Elsewhere the other side may still decide.
        if not (isinstance(chain, exp.And) and isinstance(outer, _ROW_FILTERS)):
            needed = exp.Coalesce(this=needed, expressions=[exp.true()])
        _only_if(needed, operand)


def _only_if(condition: exp.Expr, value: exp.Expr) -> None:
    value.replace(exp.case().when(condition, value))

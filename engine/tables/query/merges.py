"""Stops a query that could take 4.1 and 4.10 for one value, where its data really holds both.

Only the uses that are known to want a number are let through, and those that `trace` gives the
delivered text. The data is asked only once a query has any other use.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from gatepost.engine.tables.query.choices import (
    Choice,
    Choices,
    TableColumn,
    columns_among,
    parts_of,
)
from gatepost.engine.tables.query.origins import (
    Origin,
    Survey,
    require_exact_join,
    require_exact_match,
)
from gatepost.engine.tables.query.texts import field_of, makes_text, only_blanks
from gatepost.engine.tables.spelling import two_spellings
from gatepost.engine.tables.sql import EQUALITIES, ORDERINGS

_ARITHMETIC = (
    exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Pow, exp.Abs, exp.Sign,
    exp.Round, exp.Floor, exp.Ceil, exp.Trunc, exp.Sqrt, exp.Cbrt, exp.Exp, exp.Ln, exp.Log,
    exp.Sin, exp.Cos, exp.Tan, exp.Radians, exp.Degrees, exp.IsNan, exp.IsInf, exp.Interval,
    exp.Count, exp.Sum, exp.Avg, exp.Median, exp.Quantile, exp.ApproxQuantile, exp.PercentileCont,
    exp.PercentileDisc, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop,
    exp.Corr, exp.CovarPop, exp.CovarSamp, exp.Skewness, exp.Kurtosis,
)  # fmt: skip
_ARITHMETIC_NAMES = (
    "mean", "product", "fsum", "favg", "geomean", "mad", "weighted_avg", "round_even", "isfinite",
)  # fmt: skip
_ORDERS = (*ORDERINGS, exp.Ordered, exp.ArgMin, exp.ArgMax)
_WRAPPERS = (exp.Paren, exp.Alias, exp.Order, exp.Subquery, exp.Select, exp.Any, exp.All)
_HOLDS_TABLE = (exp.From, exp.Join, exp.CTE, exp.Lateral, exp.SetOperation, exp.Exists)
_KEPT = "keeps_spellings_apart"


@dataclass(frozen=True)
class UnsafeUse:
    """A use of these columns' values that is not known to be safe."""

    value: exp.Expr
    sources: Sequence[TableColumn]
    against: Sequence[Choice]
    """What it is compared with."""


def kept_apart(value: exp.Expr) -> None:
    """Notes that this use of a value has its delivered text, or has been tested against it."""
    _core(value).meta[_KEPT] = True


def doubts(query: exp.Expr, choices: Choices) -> list[UnsafeUse]:
    """Returns the doubtful uses in a qualified query, which must not have been rewritten yet."""
    found = []
    for node in query.walk():
        if not node.parent or isinstance(node, exp.Select | exp.SetOperation):
            continue
        codes = [one for one in columns_among(choices.as_seen(node)) if _is_code(one)]
        if codes and not _is_safe(node, codes[0], choices):
            found.append(UnsafeUse(_core(node), codes, _keys_against(node, node.parent, choices)))
    return found


def require_no_merge(found: Sequence[UnsafeUse], survey: Survey) -> None:
    """Stops at a doubt that rewriting the query has not settled, if the data bears it out."""
    for doubt in found:
        for one in () if _KEPT in doubt.value.meta else doubt.sources:
            if not survey.spells_alike([one]):
                raise two_spellings(one.column.name, "this query")
            if texts := [
                k.name for k in doubt.against if isinstance(k, exp.Literal) and k.is_string
            ]:
                require_exact_match(one, texts, survey)
            if keys := tuple(k for k in columns_among(doubt.against) if k.column.holds_text):
                require_exact_join(Origin(one.column, (one,)), Origin(keys[0].column, keys), survey)


def _keys_against(node: exp.Expr, use: exp.Expr, choices: Choices) -> list[Choice]:
    # The '0' in `nullif(a, '0')` or `coalesce(a, '0') = '0'` stands for an amount.
    others = () if isinstance(use, exp.Nullif) else _compared_with(node, use)
    own = choices.of(node)
    return [one for other in others for one in choices.of(other) if one not in own]


def _core(node: exp.Expr) -> exp.Expr:
    while isinstance(node, _WRAPPERS) and (parts := parts_of(node)):
        node = parts[0]
    return node


def _is_code(one: Choice) -> bool:
    return isinstance(one, TableColumn) and one.column.may_be_codes and not one.column.unexamined


def _is_safe(node: exp.Expr, source: TableColumn, choices: Choices) -> bool:
    use = node.parent
    if use is None or isinstance(use, _HOLDS_TABLE) or only_blanks(use, source.column):
        return True
    if isinstance(use, exp.Select):
        return not _compares_rows(use)
    if others := [*_compared_with(node, use)]:
        found = [one for other in others for one in choices.as_seen(other)]
        # `a = max(a)` asks for an order.
        ranks = isinstance(use, exp.EQ) and sum(map(choices.is_extreme, (node, *others))) == 1
        return all(_is_number(one) or (ranks and _is_code(one)) for one in found)
    if any(part is node for part in parts_of(use)):
        # What picks it is judged in its turn.
        return not isinstance(use, exp.Mode)
    if isinstance(use, exp.Distinct) and use.parent and not isinstance(use.parent, exp.Count):
        use = use.parent
    is_laid_out = field_of(node) == "laid out"
    return is_laid_out or _computes(use) or isinstance(use, (*_ORDERS, exp.Is, exp.Min, exp.Max))


def _compares_rows(query: exp.Expr) -> bool:
    if (distinct := query.args.get("distinct")) and not distinct.args.get("on"):
        return True
    while isinstance(outer := query.parent, exp.Subquery | exp.SetOperation):
        if isinstance(outer, exp.Except | exp.Intersect) or outer.args.get("distinct"):
            return True
        query = outer
    return False


def _compared_with(node: exp.Expr, use: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(use, (*EQUALITIES, exp.Nullif)):
        yield from (side for side in use.iter_expressions() if side is not node)
    elif isinstance(use, exp.Case) and use.this is node:
        yield from (branch.this for branch in use.args["ifs"])
    elif use.arg_key == "ifs" and use.this is node and use.parent and use.parent.this:
        yield use.parent.this


def _is_number(one: Choice) -> bool:
    if isinstance(one, TableColumn):
        return not (one.column.holds_text or one.column.may_be_codes)
    return one.is_number or isinstance(one, exp.Null) or _computes(one)


def _computes(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in _ARITHMETIC_NAMES
    return isinstance(node, _ARITHMETIC) or (isinstance(node, exp.Cast) and not makes_text(node))

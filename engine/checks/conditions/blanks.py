"""Makes the tests in a condition that look for blank text find empty values too.

An empty cell is NULL, for which `name <> ''` and `length(name) > 0` are neither true nor false.
Left alone, they would skip the very rows that they look for.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.expressions import case
from gatepost.engine.tables.session import session
from gatepost.engine.tables.sql import EQUALITIES, ORDERINGS, to_sql
from gatepost.engine.tables.table import Column, Kind

_PATTERNS = (exp.Like, exp.ILike, exp.RegexpLike, exp.RegexpFullMatch)
_COMPARISONS = (*EQUALITIES, *ORDERINGS)
_TAKES_TEXT = (exp.Trim, exp.Length, exp.Lower, exp.Upper)
_NOT_BLANK = ("a", "Z", "0", ",", "@", "é", "a0")
_NOTHING = exp.Literal.string("")


def find_blanks(tree: exp.Expr, columns: Mapping[str, Column]) -> None:
    """Rewrites the tests for blank text, in place. The tree's root must be a bracket."""
    for node in reversed(list(tree.dfs())):
        if isinstance(node, exp.In) and any(map(_is_nothing, node.expressions)):
            rest = [value.copy() for value in node.expressions if not _is_nothing(value)]
            listed = exp.In(this=node.this.copy(), expressions=rest) if rest else exp.false()
            node.replace(case(_filled(node.this, columns).eq(""), exp.true(), listed))
        elif (text := _looked_at(node)) is not None:
            text.replace(_filled(text, columns))


def _is_nothing(node: exp.Expr) -> bool:
    return bool(node.unnest() == _NOTHING)


def _looked_at(node: exp.Expr) -> exp.Expr | None:
    """The text that this node tests for being blank, if it does."""
    if isinstance(node, exp.Case) and node.this:
        return node.this if any(_is_nothing(when.this) for when in node.args["ifs"]) else None
    if isinstance(node, _COMPARISONS) and isinstance(node, exp.Binary):
        for side, other in ((node.left, node.right), (node.right, node.left)):
            if _is_nothing(other):
                return side
    test: exp.Expr | None = node if isinstance(node, _PATTERNS) else None
    if isinstance(node, exp.Length):
        test = node.find_ancestor(*_COMPARISONS)
    return node.this if test and _singles_out_blanks(test, node.this) else None


def _singles_out_blanks(test: exp.Expr, text: exp.Expr) -> bool:
    """Whether the test has one answer for blank text, and the other for all kinds of other text.

    So `length(code) > 0` does, while `length(code) = 2` goes on skipping empty values.
    """

    def given(value: str) -> exp.Expr:
        return test.transform(lambda node: exp.Literal.string(value) if node == text else node)

    if given("").find(exp.Column):
        return False
    return _first_stands_alone(", ".join(to_sql(given(value)) for value in ("", *_NOT_BLANK)))


@lru_cache
def _first_stands_alone(tests: str) -> bool:
    # A test that cannot run is reported when the check itself runs.
    with suppress(GatepostError), session() as opened:
        [(first, *others)] = opened.fetch(f"SELECT {tests}")
        return first is not None and set(others) == {not first}
    return False


def _filled(text: exp.Expr, columns: Mapping[str, Column]) -> exp.Expr:
    """As text, which is '' where it would be NULL."""
    root = exp.paren(text)
    for node in list(root.find_all(exp.Column)):
        parent = node.parent
        beside_text = isinstance(parent, exp.Coalesce | exp.Nullif) and any(
            other.is_string for other in parent.iter_expressions()
        )
        if isinstance(parent, exp.DPipe):
            node.replace(_or_nothing(node))
        elif columns[node.name].kind is not Kind.TEXT and (
            beside_text or isinstance(parent, _TAKES_TEXT)
        ):
            node.replace(_as_text(node))
    return _or_nothing(root.this)


def _or_nothing(value: exp.Expr) -> exp.Expr:
    return exp.Coalesce(this=_as_text(value), expressions=[_NOTHING.copy()])


def _as_text(value: exp.Expr) -> exp.Expr:
    """Without the bracket, this would ask for a column's delivered text, in which NA is a value."""
    return exp.cast(exp.paren(value), "text")

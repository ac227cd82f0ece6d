"""Makes a word such as NA fail a rule that has a bound and also forbids a blank.

The bound skips a word, and a word is not blank, so each part alone would let it through.
"""

from collections.abc import Iterator

from sqlglot import exp

from gatepost.engine.plain_words.idioms import is_blank_or_na, is_spelling, names_in

_BOUNDS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.EQ, exp.NEQ)


def with_words_failing(tree: exp.Expr) -> exp.Expr:
    tree = tree.copy()
    for chain in [node for node in tree.find_all(exp.And) if not node.same_parent]:
        parts = list(_parts(chain))
        for part in parts:
            if (name := _required(part)) is None:
                continue
            figure = next((one for bound in parts for one in _figures(bound, name)), None)
            if figure is not None and figure not in map(_not_null, parts):
                part.replace(figure.is_(exp.Null()).not_())
    return tree


def _parts(node: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(node := node.unnest(), exp.And):
        for side in node.iter_expressions():
            yield from _parts(side)
    else:
        yield node


def _not_null(test: exp.Expr) -> exp.Expr | None:
    """What the test requires to have a value."""
    inner = test.this.unnest() if isinstance(test, exp.Not) else test
    if (inner is not test) == bool(inner.args.get("negate")):
        return None
    is_null = isinstance(inner, exp.Is) and isinstance(inner.expression, exp.Null)
    value: exp.Expr | None = inner.this if is_null else None
    return inner.this.this if is_blank_or_na(inner) else value


def _required(test: exp.Expr) -> str | None:
    """The column, if the test says only that its cell is filled."""
    if (value := _not_null(test)) is not None and is_spelling(value):
        value = value.this
    return value.name if isinstance(value, exp.Column) else None


def _figures(test: exp.Expr, name: str) -> Iterator[exp.Expr]:
    """The column as a number or a date, wherever the test holds that to a bound."""
    bound = test.this.unnest() if isinstance(test, exp.Not) else test
    if not isinstance(bound, _BOUNDS):
        return
    for column in (one for one in bound.find_all(exp.Column) if one.name == name):
        converted = column.find_ancestor(exp.TryCast, exp.Anonymous)
        if converted and names_in(converted) == {name}:
            yield converted
        elif column.parent and not is_spelling(column.parent) and not _is_about_text(bound):
            yield column


def _is_about_text(bound: exp.Expr) -> bool:
    is_equality = isinstance(bound, exp.EQ | exp.NEQ)
    has_text = is_equality and any(side.is_string for side in bound.iter_expressions())
    return has_text or bound.find(exp.Length, exp.Lower, exp.Upper, exp.Trim) is not None

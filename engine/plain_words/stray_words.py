"""Keeps a word such as NA from slipping through a rule about numbers."""

from collections.abc import Collection, Iterator

from sqlglot import exp

from gatepost.engine.plain_words.idioms import (
    is_blank_or_na,
    is_number_or_spelling,
    is_spelling,
    names_in,
)

_BOUNDS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.EQ, exp.NEQ)


def with_words_unlisted(tree: exp.Expr, guessed: Collection[str], chooses_rows: bool) -> exp.Expr:
    """Makes NA differ from each listed number, in the columns that are numbers only by a guess.

    It would be skipped as empty there, though it fails the rule if the data had one at drafting.
    """
    tree = tree.copy()
    for test in [*tree.find_all(exp.EQ, exp.NEQ, exp.In)]:
        column, *listed = test.iter_expressions()
        if not (isinstance(column, exp.Column) and column.name in guessed):
            continue
        if not all(one.is_number for one in listed) or not _na_matters(test, chooses_rows):
            continue
        as_text = test.copy()
        for side in [*as_text.iter_expressions()]:
            text = exp.Literal.string(side.sql()) if side.is_number else None
            side.replace(text or exp.cast(side, "text"))
        either = exp.Coalesce(this=test.copy(), expressions=[as_text])
        tree = either if test is tree else tree
        test.replace(either)
    return tree


def _na_matters(test: exp.Expr, chooses_rows: bool) -> bool:
    """Whether a row can get another verdict if the test is unknown than if it sees a word."""
    is_false_for_word = not isinstance(test, exp.NEQ)
    if isinstance(test.parent, exp.Coalesce):
        return not (is_false_for_word or is_number_or_spelling(test.parent))
    if is_false_for_word and test.this in map(_not_null, _parts(_chain_of(test))):
        return False
    node = test.parent
    while isinstance(node, exp.Connector | exp.Paren | exp.Not):
        is_false_for_word ^= isinstance(node, exp.Not)
        node = node.parent
    return node is not None or is_false_for_word != chooses_rows


def _chain_of(node: exp.Expr) -> exp.Expr:
    """The node, with all that is joined to it by AND."""
    return _chain_of(node.parent) if isinstance(node.parent, exp.And) else node


def with_words_failing(tree: exp.Expr) -> exp.Expr:
    """Fails a word where there is a bound and no blank is allowed.

    The bound skips a word, and a word is not blank, so each part alone would let it through.
    """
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

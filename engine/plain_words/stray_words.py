"""Keeps a word such as NA, or half a date, from slipping through a rule about figures.

A column that holds only figures today may hold such a cell tomorrow, and the verdict on it should
not depend on the day on which the rule was drafted.
"""

from collections.abc import Collection, Iterator, Sequence

from sqlglot import exp

from gatepost.engine.plain_words.idioms import (
    DAY_IN_DIGITS,
    EXACT,
    if_eight_long,
    is_blank_or_na,
    is_figure,
    is_number_or_spelling,
    is_spelling,
    names_in,
)
from gatepost.engine.tables.guard import is_strptime
from gatepost.engine.tables.table import Column

_ORDERS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_BOUNDS = (*_ORDERS, exp.EQ, exp.NEQ)


def minding_stray_words(tree: exp.Expr, columns: Sequence[Column], chooses_rows: bool) -> exp.Expr:
    """The condition, or the `where` if it `chooses_rows`, made to hold for such cells too."""
    guessed = [column.name for column in columns if column.may_be_codes or column.untyped]
    root = exp.Paren(this=tree.copy())
    _convert_where_words_are_named(root, guessed)
    _fail_words_in_filled_bounds(root)
    for test in [*root.find_all(exp.EQ, exp.NEQ, exp.In)]:
        column, *listed = test.iter_expressions()
        is_list = isinstance(column, exp.Column) and all(one.is_number for one in listed)
        if is_list and column.name in guessed and _na_matters(test, chooses_rows):
            test.replace(_by_value_or_spelling(test))
    _skip_short_days(root)
    changed: exp.Expr = root.this.pop()
    return changed


def _convert_where_words_are_named(root: exp.Expr, guessed: Collection[str]) -> None:
    """In "If Term is not Waived, Term must be under 9", the bound must allow for the word too."""
    tested = [test for test in root.find_all(exp.EQ, exp.NEQ, exp.In) if is_spelling(test.this)]
    named = [t.this for t in tested if any(x.name.isalpha() for x in t.find_all(exp.Literal))]
    converted = [*named, *filter(is_figure, root.walk())]
    wordy = {name for node in converted for name in names_in(node)}.intersection(guessed)
    for column in [one for one in root.find_all(exp.Column) if one.name in wordy]:
        if isinstance(column.parent, _ORDERS):
            column.replace(exp.TryCast(this=column.copy(), to=exp.DataType.build("double")))
        elif isinstance(column.parent, exp.Add | exp.Sub | exp.Mul):
            column.replace(exp.TryCast(this=column.copy(), to=exp.DataType.build(EXACT)))


def _by_value_or_spelling(test: exp.Expr) -> exp.Expr:
    """The same test of listed numbers, in which NA is none of them and is not skipped as empty."""
    as_text = test.copy()
    for side in [*as_text.iter_expressions()]:
        side.replace(exp.Literal.string(side.sql()) if side.is_number else exp.cast(side, "text"))
    return exp.Coalesce(this=test.copy(), expressions=[as_text])


def _na_matters(test: exp.Expr, chooses_rows: bool) -> bool:
    """Whether a row could pass with NA taken as empty, and fail with it taken as a word."""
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


def _skip_short_days(root: exp.Expr) -> None:
    """`try_strptime` would guess which day 2026111 is."""
    shaped = [one.this for one in root.find_all(exp.RegexpFullMatch)]
    for call in [*filter(is_strptime, root.walk())]:
        text, layout = call.expressions
        is_shaped = isinstance(call.parent, exp.Is) and text in shaped
        if layout.name == DAY_IN_DIGITS and not is_shaped:
            text.replace(if_eight_long(text))


def _chain_of(node: exp.Expr) -> exp.Expr:
    """The node, with all that is joined to it by AND."""
    return _chain_of(node.parent) if isinstance(node.parent, exp.And) else node


def _fail_words_in_filled_bounds(tree: exp.Expr) -> None:
    """Fails a word where there is a bound and no blank is allowed.

    The bound skips a word, and a word is not blank, so each part alone would let it through.
    """
    for chain in [node for node in tree.find_all(exp.And) if not node.same_parent]:
        parts = list(_parts(chain))
        for part in parts:
            if (name := _required(part)) is None:
                continue
            figure = next((one for bound in parts for one in _figures(bound, name)), None)
            if figure is not None and figure not in map(_not_null, parts):
                part.replace(figure.is_(exp.Null()).not_())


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

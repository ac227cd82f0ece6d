"""Turns a guarded condition into SQL that cannot come out true by accident.

A condition is read twice: with blank text as NULL and codes kept apart, and as plain DuckDB reads
it. A row that is false either way breaks it. A comparison that meets NaN, infinity or a division by
zero goes against the row, so `b = 0 OR a / b > 1` still protects its division, while
`coalesce(a / b, 1) > 0` does not hide one.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from sqlglot import exp

from gatepost.engine.checks.conditions.bad_numbers import Columns, is_negative, strict
from gatepost.engine.checks.conditions.blanks import find_blanks
from gatepost.engine.checks.conditions.codes import join_as_delivered, keep_codes_apart
from gatepost.engine.tables.database_types import needs_database_type, require_ordered_alike
from gatepost.engine.tables.expressions import case, count_where, present
from gatepost.engine.tables.guard import (
    ARITHMETIC,
    DATE_FUNCTIONS,
    QUANTILES,
    Condition,
    reads_as_text,
)
from gatepost.engine.tables.spelling import is_taken_as_text, spelled
from gatepost.engine.tables.sql import (
    EQUALITIES,
    ORDERINGS,
    may_divide_by_zero,
    only_text,
    parse,
    to_sql,
    value_sql,
)
from gatepost.engine.tables.table import Column, Kind

_SEES_NULL = (
    exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Coalesce, exp.Nullif, exp.Case, exp.If, exp.Concat,
    exp.Greatest, exp.Least,
)  # fmt: skip
_TAKES_TEXT = (
    exp.Length, exp.Lower, exp.Upper, exp.Trim, exp.Like, exp.ILike, exp.RegexpLike, exp.Is,
    exp.RegexpFullMatch, exp.Contains, exp.StartsWith, exp.EndsWith, exp.Count,
)  # fmt: skip


def evaluated(condition: Condition, today: date) -> exp.Expr:
    """Returns SQL that is true or false for each row, or NULL for one that the condition skips."""
    columns = {column.name: column for column in condition.columns}
    plain, careful = _readings(condition, today, columns, fallback=False)
    return careful if plain == careful else case(exp.not_(plain), exp.false(), careful)


def read_carefully(condition: Condition, today: date) -> exp.Expr:
    """The condition with blank text as NULL and codes kept apart, whatever DuckDB would say."""
    columns = {column.name: column for column in condition.columns}
    return _readings(condition, today, columns, fallback=False)[1]


def selected(condition: Condition, today: date) -> exp.Expr:
    """Returns SQL that is true for the rows that a `where` chooses, or in which it divides by 0."""
    # NaN and infinity compare as they do in DuckDB, so that `v = 3` does not choose them.
    columns = {column.name: replace(column, floating=False) for column in condition.columns}
    plain, careful = _readings(condition, today, columns, fallback=True)
    if plain == careful or not (plain.find(*_SEES_NULL) or _is_rewritten(condition, columns)):
        return plain
    return exp.Coalesce(this=careful, expressions=[plain])


def _is_rewritten(condition: Condition, columns: Columns) -> bool:
    """Whether it looks for blanks or compares codes."""
    find_blanks(tree := exp.paren(condition.expression), columns)
    keep_codes_apart(tree, columns)
    return tree != exp.paren(condition.expression)


def _readings(
    condition: Condition, today: date, columns: Columns, *, fallback: bool
) -> tuple[exp.Expr, exp.Expr]:
    """The condition as plain DuckDB reads it, and as `read_carefully` does."""
    require_ordered_alike(condition.expression, condition.columns)
    trees = []
    for plain in (True, False):
        tree = exp.paren(condition.expression)
        if not plain or not _runs_as_written(tree, columns):
            find_blanks(tree, columns)
        join_as_delivered(tree, columns)
        if not plain:
            keep_codes_apart(tree, columns)
        for node in reversed(list(tree.dfs())):
            node.replace(_exact(node, columns, today, plain=plain))
        tree = exp.paren(strict(tree, columns, fallback=fallback), copy=False)
        for node in list(tree.find_all(exp.Column)):
            node.replace(_value(node, columns[node.name], columns, plain=plain))
        trees.append(tree)
    return trees[0], trees[1]


def _runs_as_written(tree: exp.Expr, columns: Columns) -> bool:
    """False where it looks for blanks among numbers or dates, which DuckDB would refuse."""
    find_blanks(filled := tree.copy(), columns)
    return _typed_as_text(filled, columns) == _typed_as_text(tree, columns)


def _typed_as_text(tree: exp.Expr, columns: Columns) -> int:
    return sum(
        columns[node.name].kind is not Kind.TEXT and node.find_ancestor(exp.Cast) is not None
        for node in tree.find_all(exp.Column)
    )


def _value(node: exp.Column, column: Column, columns: Columns, *, plain: bool) -> exp.Expr:
    if needs_database_type(node, column):
        return parse(column.as_database_type(to_sql(node)))
    if column.kind is Kind.TEXT and plain and not _is_converted(node, columns):
        return node
    if column.untyped:
        as_date = isinstance(node.parent, DATE_FUNCTIONS)
        return exp.cast(exp.Null(), "date") if as_date else exp.Null()
    if column.kind is Kind.TEXT:
        return present(column)
    if reads_as_text(node) or is_taken_as_text(node, column):
        return spelled(column)
    if column.kind is Kind.INTEGER and isinstance(node.parent, exp.Mul):
        return exp.Mul(this=_big(exp.Literal.number(1)), expression=node.copy())
    return node


def _is_converted(node: exp.Column, columns: Columns) -> bool:
    """Whether this text may become a number or a date, for which a blank would be an error."""
    outers = [outer for outer in _ancestors(node) if not isinstance(outer, exp.Paren)]
    if not outers or any(type(outer) is exp.Cast and _converts(outer) for outer in outers):
        return True
    parent = outers[0]
    others = [other.unnest() for other in parent.iter_expressions() if other.unnest() is not node]
    if columns[node.name].untyped:
        is_text = any(other.is_string for other in others) and not isinstance(
            parent, DATE_FUNCTIONS
        )
        return not (is_text or isinstance(parent, _TAKES_TEXT) or reads_as_text(node))
    return isinstance(parent, (*EQUALITIES, *ORDERINGS)) and any(
        (isinstance(part, exp.Column) and columns[part.name].kind is not Kind.TEXT)
        or _converts(part)
        for other in others
        for part in other.walk()
    )


def _converts(node: exp.Expr) -> bool:
    return isinstance(node, exp.Cast) and not node.to.is_type("text", "varchar")


def _ancestors(node: exp.Expr) -> Iterator[exp.Expr]:
    while node.parent:
        yield (node := node.parent)


def _adds_days(node: exp.Expr, columns: Columns) -> bool:
    def kinds(side: exp.Expr) -> set[Kind]:
        return {columns[column.name].kind for column in side.find_all(exp.Column)}

    day = node.this
    is_date = isinstance(day, exp.Column) and kinds(day) == {Kind.DATE}
    is_date |= isinstance(day, exp.Cast) and day.to.is_type("date")
    plain = not node.expression.find(exp.Interval, exp.Div)
    return is_date and plain and kinds(node.expression) == {Kind.INTEGER}


def _big(number: exp.Expr) -> exp.Expr:
    return exp.cast(number, "bigint")


def _exact(node: exp.Expr, columns: Columns, today: date, *, plain: bool) -> exp.Expr:
    """Mends the places where the database's own reading would surprise the rule's author."""
    parent = node.parent
    if isinstance(node, exp.CurrentDate):
        return value_sql(today)
    if isinstance(node, exp.CountIf) and not isinstance(parent, exp.Filter):
        return count_where(node.this)
    if may_divide_by_zero(node):
        node.set("expression", exp.Nullif(this=node.expression, expression=exp.Literal.number(0)))
    elif isinstance(node, exp.Add | exp.Sub) and _adds_days(node, columns):
        # The database adds only 32-bit numbers to a date.
        node.set("expression", exp.cast(node.expression, "int"))
    elif isinstance(node, exp.Sqrt):
        node.set("this", case(is_negative(node.this), exp.Null(), node.this.copy()))
    elif isinstance(node, exp.DataType) and node.is_type("decimal") and not node.expressions:
        return exp.DataType.build("decimal(38, 10)")
    elif isinstance(node, exp.Mul) and node.this.is_int and node.expression.is_int:
        node.set("this", _big(node.this))
    elif isinstance(node, exp.Column) and parent is not None:
        while isinstance(parent, exp.Min | exp.Max | exp.Paren) and parent.parent:
            parent = parent.parent
        column = columns[node.name]
        if column.database_type:
            return node
        if plain and node.parent is parent and (numbered := _as_number(node, column, parent)):
            return numbered
        _keep_text_as_text(column, parent)
    return node


def _as_number(node: exp.Column, column: Column, test: exp.Expr) -> exp.Expr | None:
    """Plain DuckDB finds that '007' is 7. This does too, but is no error for other text."""
    numbers = [n for n in test.iter_expressions() if isinstance(n, exp.Literal) and n.is_number]
    if not column.holds_text or not (isinstance(test, EQUALITIES) and numbers):
        return None
    value = exp.TryCast(this=node.copy(), to=exp.DataType.build("decimal(38, 10)"))
    spellings = [exp.If(this=n.copy(), true=exp.Literal.string(n.name)) for n in numbers]
    _keep_text_as_text(column, test)
    return exp.Case(this=value, ifs=spellings, default=node.copy())


def _keep_text_as_text(column: Column, parent: exp.Expr) -> None:
    if not column.holds_text:
        return
    numbers = [other for other in parent.iter_expressions() if other.is_number]
    if isinstance(parent, EQUALITIES):
        # Left alone, the database would find that '007' equals 7.
        for number in numbers:
            if isinstance(number, exp.Literal):
                number.set("is_string", True)
    elif isinstance(parent, (*ARITHMETIC, exp.Sum, exp.Avg, exp.Abs, exp.Round, *QUANTILES)) or (
        (numbers or column.mixed) and isinstance(parent, ORDERINGS)
    ):
        raise only_text(column)

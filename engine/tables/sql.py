"""What conditions and `sql` steps share: parsing, parameters, and the use of ambiguous columns."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from itertools import pairwise

import sqlglot
from sqlglot import Token, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from gatepost.engine.config.fields import Parameters, Value
from gatepost.engine.english import suggestion
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.table import Column

DIALECT = "duckdb"

ONE_SELECT = "Write one SELECT, such as `select * from input`."
_UNREADABLE = "The SQL cannot be read. Check its quotes and brackets."
ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
EXTREMES = (exp.Min, exp.Max, exp.Greatest, exp.Least)
TEXT_EDITS = (
    exp.Left, exp.Right, exp.Substring, exp.SplitPart, exp.Lower, exp.Upper, exp.Trim, exp.Replace,
    exp.Pad, exp.Translate, exp.MD5, exp.SHA2, exp.RegexpExtract, exp.RegexpReplace,
)  # fmt: skip
TEXT_FUNCTIONS = (
    *TEXT_EDITS, exp.Length, exp.Like, exp.ILike, exp.SimilarTo, exp.Glob, exp.Contains,
    exp.StartsWith, exp.EndsWith, exp.StrPosition, exp.RegexpLike, exp.RegexpFullMatch, exp.Split,
    exp.StrToTime,
)  # fmt: skip
"""The functions that take text first. `TEXT_EDITS` also give text."""
_PIVOTS = (TokenType.PIVOT, TokenType.UNPIVOT)
_ARRANGES = (TokenType.ORDER_BY, TokenType.LIMIT, TokenType.OFFSET)
_TREATS_AS_TEXT = (
    exp.Select, exp.Alias, exp.Group, exp.Distinct, exp.Count, exp.Is, exp.Like, exp.ILike,
    exp.RegexpLike, exp.RegexpFullMatch, exp.Length, exp.Star, exp.Replace, exp.StrToTime,
)  # fmt: skip


def parse(sql: str, into: type[exp.Expr] | None = None) -> exp.Expr:
    try:
        return sqlglot.parse_one(sql, dialect=DIALECT, into=into)
    except ParseError as error:
        if (selected := with_pivots_selected(sql)) != sql:
            return parse(selected, into)
        # The error's own text holds terminal colour codes.
        near = next((found["highlight"] for found in error.errors if found["highlight"]), None)
        where = f' near "{near[:40]}"' if near else ""
        raise GatepostError(f"The SQL cannot be read{where}. Check its spelling.") from None
    except (SqlglotError, RecursionError):
        raise GatepostError(_UNREADABLE) from None


def with_pivots_selected(sql: str) -> str:
    """Moves the ORDER BY or LIMIT of each PIVOT to a SELECT around it, which sqlglot reads."""
    starts: list[Token | None] = [None]
    for token in sqlglot.tokenize(sql, DIALECT):
        kind, start = token.token_type, starts[-1]
        if kind is TokenType.L_PAREN:
            starts.append(None)
        elif kind is TokenType.R_PAREN and starts[1:]:
            starts.pop()
        elif not start and kind in (TokenType.SELECT, TokenType.FROM, *_PIVOTS):
            starts[-1] = token
        elif start and start.token_type in _PIVOTS and kind in _ARRANGES:
            pivot = f"SELECT * FROM ({sql[start.start : token.start]}) "
            return with_pivots_selected(sql[: start.start] + pivot + sql[token.start :])
    return sql


def bound_statement(
    sql: str, parameters: Parameters, marker: Callable[[str], str] | None = None
) -> str:
    """One statement in the user's own text, with each `$name` replaced by its value.

    For a database that spells values otherwise, `marker` gives what stands for that name instead.
    """
    try:
        tokens = sqlglot.tokenize(sql, DIALECT)
    except SqlglotError:
        raise GatepostError(_UNREADABLE) from None
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    if not tokens or any(token.token_type is TokenType.SEMICOLON for token in tokens):
        raise GatepostError(ONE_SELECT)
    text = sql[: tokens[-1].end + 1]
    for mark, name in reversed(list(pairwise(tokens))):
        if mark.token_type is TokenType.PARAMETER and mark.text == "$":
            value = to_sql(parameter_sql(name.text, parameters))
            text = (
                text[: mark.start] + (marker(name.text) if marker else value) + text[name.end + 1 :]
            )
    return text


def outer_words(sql: str) -> set[TokenType]:
    """The kinds of word outside all brackets, in a statement that `bound_statement` has taken."""
    found, depth = set(), 0
    for kind in (token.token_type for token in sqlglot.tokenize(sql, DIALECT)):
        depth += (kind is TokenType.L_PAREN) - (kind is TokenType.R_PAREN)
        if not depth:
            found.add(kind)
    return found


def to_sql(expression: exp.Expr) -> str:
    return expression.sql(dialect=DIALECT, comments=False)


def column_sql(name: str) -> exp.Column:
    return exp.Column(this=exp.Identifier(this=name, quoted=True))


def column_name(column: exp.Column) -> str:
    """With all its parts, since a nested field is a column whose name holds dots."""
    return ".".join(part.name for part in column.parts)


def tuple_members(node: exp.Expr) -> list[exp.Expr]:
    """Returns the parts of `(a, b)`, or else the one value, without brackets or an alias."""
    node = node.unalias().unnest()
    return [one.unnest() for one in node.expressions] if isinstance(node, exp.Tuple) else [node]


def parent_beyond(node: exp.Expr, *wrappers: type[exp.Expr]) -> exp.Expr | None:
    """Returns the nearest part around the node that is none of these kinds."""
    parent = node.parent
    while isinstance(parent, wrappers):
        parent = parent.parent
    return parent


def value_sql(value: Value | int) -> exp.Expr:
    if isinstance(value, date):
        return exp.cast(exp.Literal.string(value.isoformat()), "date")
    if isinstance(value, str):
        return exp.Literal.string(value)
    digits = exp.Literal(this=f"{Decimal(value).copy_abs():f}", is_string=False)
    return exp.Paren(this=exp.Neg(this=digits)) if value < 0 else digits


def parameter_sql(name: str, parameters: Parameters) -> exp.Expr:
    if name not in parameters:
        known = suggestion(f"${name}", (f"${other}" for other in parameters))
        raise GatepostError(f"There is no parameter ${name}. {known}")
    return value_sql(parameters[name])


def may_divide_by_zero(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Div | exp.IntDiv | exp.Mod):
        return False
    divisor = node.expression
    return not (isinstance(divisor, exp.Literal) and divisor.is_number and float(divisor.name))


def needs_meaning(column: exp.Column) -> bool:
    """Whether this use of a column would go wrong if its numbers or dates were left as text."""
    return not isinstance(column.parent, _TREATS_AS_TEXT)


def only_text(column: Column) -> GatepostError:
    if column.unexamined:
        return GatepostError(
            f'"{column.name}" is stored as text. To use it as numbers or dates, register its type '
            "under `columns`."
        )
    return GatepostError(
        f'"{column.name}" is text, because not all of its values are plain numbers or dates. '
        "Register its type under `columns`, which finds the first that does not fit."
    )

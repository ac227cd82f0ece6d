"""Tells text from a number or a date, among the parts of a query."""

import re
from typing import Literal

from sqlglot import exp

from gatepost.engine.tables.sql import TEXT_EDITS
from gatepost.engine.tables.table import Column, Kind

_JOINS_TEXT = (exp.DPipe, exp.Concat, exp.ConcatWs, exp.GroupConcat)
_NUMBER = r"(?i)\s*[-+]?(?!0\d)((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)\s*"
_BOOLEAN = "(?i)true|false|yes|no|[tfyn01]"
_DATE = r"(?i).*\d.*|-?infinity|epoch"


def makes_text(node: exp.Expr) -> bool:
    """Whether DuckDB turns whatever this is given into text."""
    is_cast = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEXT_TYPES)
    return is_cast or isinstance(node, _JOINS_TEXT)


def field_of(node: exp.Expr) -> Literal["plain", "laid out"] | None:
    """Returns how a `format` or `printf` takes this argument: as `{}` does, or as `{:.2f}` does."""
    if not isinstance(call := node.parent, exp.Format):
        return None
    pattern, arguments = call.this, call.expressions
    syntax = r"\{\{|(\{[^{}]*\})" if call.args.get("is_fmt") else "%%|(%.)"
    fields = filter(None, re.findall(syntax, pattern.name if pattern.is_string else ""))
    for field, argument in zip(fields, arguments, strict=False):
        if argument is node and not re.match(r"\{\w", field):
            return "plain" if field in ("{}", "%s") else "laid out"
    return None


def gives_text(node: exp.Expr) -> bool:
    return makes_text(node) or isinstance(node, (*TEXT_EDITS, exp.Format, exp.TimeToStr))


def is_guessed(column: Column) -> bool:
    """Whether SQL sees values where the file had text."""
    return column.kind is not Kind.TEXT and bool(column.spelling)


def is_other_text(node: exp.Expr, column: Column) -> bool:
    """Whether this is text that no value of the column could stand for, as 'none' or '00000'."""
    if not node.is_string:
        return gives_text(node)
    value = _NUMBER if column.numeric else _BOOLEAN if column.kind is Kind.BOOLEAN else _DATE
    return not re.fullmatch(value, node.name)


def only_blanks(node: exp.Expr, column: Column) -> bool:
    """Whether this is a `nullif` that can match none of the column's values, as with '' or 'NA'."""
    if not (isinstance(node, exp.Nullif) and is_guessed(column)) or column.is_restored:
        return False
    word = node.expression
    return word.is_string and is_other_text(word, column) and not re.search(r"\d", word.name)

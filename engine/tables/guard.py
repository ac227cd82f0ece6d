"""Admits one read-only Boolean condition over known columns and allowed functions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from gatepost.engine.config.fields import Parameters
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.sql import (
    column_name,
    column_sql,
    needs_meaning,
    parameter_sql,
    parse,
    to_sql,
)
from gatepost.engine.tables.table import Column, Kind, find_column

MAX_LENGTH = 10_000
MAX_DEPTH = 60

QUANTILES = (exp.PercentileCont, exp.PercentileDisc, exp.Quantile)
AGGREGATES = (
    exp.Count, exp.CountIf, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Median, exp.Stddev,
    exp.LogicalAnd, exp.LogicalOr, *QUANTILES,
)  # fmt: skip
_TESTS = (
    exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ,
    exp.Between, exp.In, exp.Is, exp.Like, exp.ILike, exp.Escape, exp.RegexpLike,
    exp.RegexpFullMatch, exp.Contains, exp.StartsWith, exp.EndsWith,
    exp.And, exp.Or, exp.Not, exp.Boolean,
)  # fmt: skip
ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Pow, exp.Neg)
DATE_FUNCTIONS = (
    exp.Year, exp.Quarter, exp.Month, exp.Day, exp.DayOfWeek, exp.DayOfWeekIso, exp.Hour,
    exp.Minute, exp.Extract, exp.DateDiff, exp.TimestampTrunc, exp.DateTrunc, exp.LastDay, exp.Date,
)  # fmt: skip
# Exact classes: a subclass of one of these may be a function with other powers.
ALLOWED = frozenset({
    *AGGREGATES, *_TESTS, *ARITHMETIC, *DATE_FUNCTIONS,
    exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Paren, exp.Placeholder, exp.CurrentDate,
    exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least,
    exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Sign, exp.Sqrt,
    exp.Length, exp.Lower, exp.Upper, exp.Trim, exp.Substring, exp.Left, exp.Right, exp.Replace,
    exp.DPipe, exp.Concat, exp.StrPosition, exp.SplitPart,
    exp.Cast, exp.TryCast, exp.DataType, exp.DataTypeParam, exp.Interval, exp.Var,
    exp.Star, exp.Distinct, exp.Filter, exp.Where,
})  # fmt: skip
_CAST_TYPES = (
    "int", "bigint", "smallint", "double", "float", "decimal", "text", "varchar", "boolean", "date",
    "timestamp", "timestampntz", "timestamptz",
)  # fmt: skip
_MAX_REPLACEMENT = 20
_MAX_REPLACES = 4


@dataclass(frozen=True)
class Condition:
    """A condition that passed the guard. `$date` stands in it as `current_date`."""

    expression: exp.Expr
    whole_table: bool
    columns: tuple[Column, ...]


def parse_condition(sql: str) -> exp.Expr:
    """Parses a condition and refuses what is not allowed in one, as far as that needs no table."""
    if len(sql) > MAX_LENGTH:
        raise GatepostError(f"A condition may have at most {MAX_LENGTH:,} characters. Split it.")
    text = sql.strip().removesuffix(";")
    try:
        tree = parse(text, into=exp.Condition)
    except GatepostError as error:
        advice = "Write one condition, such as `amount >= 0`, and no whole statement."
        raise GatepostError(f"{error.message} {advice}") from None
    tree = tree.transform(_as_extract, copy=False)
    for node in tree.walk():
        _admit(node)
    if sum(1 for _ in tree.find_all(exp.Replace)) > _MAX_REPLACES:
        raise GatepostError(f"A condition may use replace() at most {_MAX_REPLACES} times.")
    return tree


def parse_row_filter(sql: str) -> exp.Expr:
    """A check's `where`, which is a condition about each row."""
    if (tree := parse_condition(sql)).find(*AGGREGATES):
        raise GatepostError("`where` chooses single rows, so it cannot hold a total.")
    return tree


def is_strptime(node: exp.Expr | None) -> bool:
    """Whether it is `try_strptime`, for which sqlglot has no class."""
    return isinstance(node, exp.Anonymous) and node.name.lower() == "try_strptime"


def reads_as_text(column: exp.Column) -> bool:
    """Whether the condition asks for the column's text, whatever its type."""
    parent = column.parent
    to_text = isinstance(parent, exp.Cast) and parent.to.is_type("text", "varchar")
    return to_text or is_strptime(parent)


def spelling_gone(column: Column) -> GatepostError:
    return GatepostError(
        f'"{column.name}" was read as {column.kind}s, so its spelling in the file is gone. '
        "To match that, register it as `text` under `columns`."
    )


def _as_extract(node: exp.Expr) -> exp.Expr:
    """`date_part('year', day)` is another spelling of `extract(year from day)`."""
    named = isinstance(node, exp.Anonymous) and node.name.lower() in ("date_part", "datepart")
    if not named:
        return node
    if len(node.expressions) != 2 or not node.expressions[0].is_string:
        raise GatepostError("Write date_part with a fixed unit, such as date_part('year', day).")
    unit, value = node.expressions
    return exp.Extract(this=exp.Var(this=unit.name), expression=value.transform(_as_extract))


def guard(sql: str, columns: Sequence[Column], parameters: Parameters) -> Condition:
    """Admits a condition over these columns, with their exact names and its parameters bound."""
    root = exp.Paren(this=parse_condition(sql))
    used: dict[str, Column] = {}
    for node in list(root.find_all(exp.Column, bfs=False)):
        column = find_column(column_name(node), columns)
        if column.ambiguity and needs_meaning(node) and not reads_as_text(node):
            raise GatepostError(column.ambiguity)
        if column.respelt and is_strptime(node.parent):
            raise spelling_gone(column)
        used[column.name] = column
        node.replace(column_sql(column.name))
    for marker in list(root.find_all(exp.Placeholder)):
        is_date = marker.name == "date"
        marker.replace(exp.CurrentDate() if is_date else parameter_sql(marker.name, parameters))
    for operand in _boolean_operands(root):
        if not _is_boolean(operand, used):
            raise GatepostError(
                f"`{to_sql(operand)[:80]}` is not true or false. Compare it with something."
            )
    whole_table = root.find(*AGGREGATES) is not None
    for node in root.find_all(exp.Column):
        if whole_table and node.find_ancestor(*AGGREGATES, exp.Filter) is None:
            raise GatepostError(
                f'The condition mixes a total with single values of "{node.name}". '
                "Make it about each row, or about the whole table."
            )
    return Condition(root.this.pop(), whole_table, tuple(used.values()))


def _admit(node: exp.Expr) -> None:
    if node.depth > MAX_DEPTH:
        raise GatepostError(f"A condition may nest at most {MAX_DEPTH} deep. Use IN, or split it.")
    if type(node) not in ALLOWED and not is_strptime(node):
        raise GatepostError(_why_not(node))
    arguments = {key for key, value in node.args.items() if value}
    complaint = None
    if (isinstance(node, exp.Column) and node.is_star) or (
        isinstance(node, exp.Star) and (arguments or not isinstance(node.parent, exp.Count))
    ):
        complaint = "`*` is allowed only in count(*)."
    elif isinstance(node, exp.In) and arguments != {"this", "expressions"}:
        complaint = "IN takes a list of values in brackets."
    elif isinstance(node, exp.DataType) and not node.is_type(*_CAST_TYPES):
        complaint = "Cast only to numbers, text, dates, timestamps or booleans."
    elif isinstance(node, exp.Placeholder) and not str(node.args.get("this") or "").isidentifier():
        complaint = "Write a parameter as $name."
    elif isinstance(node, exp.Var) and not (node.name.isascii() and node.name.isalpha()):
        complaint = "A unit of time is one word, such as 'day'."
    elif isinstance(node, AGGREGATES) and node.find_ancestor(*AGGREGATES, exp.Where):
        complaint = "A total cannot be inside another total."
    elif isinstance(node, exp.Filter) and not isinstance(node.this, AGGREGATES):
        complaint = "FILTER belongs after a total, such as count(*)."
    elif is_strptime(node) and [value.is_string for value in node.expressions][1:] != [True]:
        complaint = "Write try_strptime with one fixed format, such as try_strptime(day, '%Y%m%d')."
    elif isinstance(node, QUANTILES) and not _is_share(node):
        complaint = "A quantile takes a fixed share from 0 to 1, as in quantile_cont(amount, 0.9)."
    elif isinstance(node, exp.Replace):
        # Replacing with long text, over and over, could fill the memory.
        new = node.args.get("replacement")
        if not isinstance(new, exp.Literal) or len(new.name) > _MAX_REPLACEMENT:
            complaint = f"replace() takes fixed text of at most {_MAX_REPLACEMENT} characters."
    if complaint:
        raise GatepostError(complaint)


def _is_share(quantile: exp.Expr) -> bool:
    share = quantile.args.get("quantile") or quantile.expression
    return isinstance(share, exp.Literal) and share.is_number and float(share.name) <= 1


def _why_not(node: exp.Expr) -> str:
    if isinstance(node, exp.Query | exp.Exists):
        return "A condition cannot hold a query. Use a `query` check."
    if isinstance(node, exp.Window):
        return "A condition cannot use OVER. For duplicates, use a `unique` check."
    if isinstance(node, exp.CurrentTimestamp) or node.name.lower() == "now":
        return "A condition cannot read the clock. Use $date, which is the run's date."
    shown = f"{node.name}()" if isinstance(node, exp.Anonymous) else to_sql(node)[:60]
    return f"`{shown}` is not allowed in a condition. Compute it in a `sql` step first."


def _boolean_operands(root: exp.Expr) -> Iterator[exp.Expr]:
    """Where the database would quietly take a number or text for true or false."""
    yield root.this
    for node in root.walk():
        if isinstance(node, exp.And | exp.Or):
            yield from (node.this, node.expression)
        elif isinstance(node, exp.Not | exp.Where | exp.CountIf | exp.LogicalAnd | exp.LogicalOr):
            yield node.this


def _is_boolean(node: exp.Expr, columns: dict[str, Column]) -> bool:
    if isinstance(node, exp.Paren | exp.Filter):
        return _is_boolean(node.this, columns)
    if isinstance(node, exp.Column):
        return columns[node.name].kind is Kind.BOOLEAN or columns[node.name].untyped
    if isinstance(node, exp.Cast):
        return node.to.is_type("boolean")
    if isinstance(node, exp.Coalesce):
        results = [node.this, *node.expressions]
    elif isinstance(node, exp.Case):
        results = [*node.args["ifs"], node.args.get("default")]
    elif isinstance(node, exp.If):
        results = [node.args.get("true"), node.args.get("false")]
    else:
        return isinstance(node, (*_TESTS, exp.LogicalAnd, exp.LogicalOr, exp.Null))
    return all(_is_boolean(result, columns) for result in results if result is not None)

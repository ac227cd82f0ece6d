"""Translates DuckDB's SQL into Spark SQL that gives the same answers.

sqlglot writes the dialect. Where the two engines would differ in silence, the meaning is spelt
out here. Whatever has not been tested on both is refused.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.guard import ALLOWED, QUANTILES
from gatepost.engine.tables.session import quoted
from gatepost.engine.tables.sql import DIALECT, parse, to_sql
from gatepost.engine.tables.table import Column, Kind

_FUNCTIONS = ALLOWED - {exp.IntDiv, exp.Median, exp.Escape, *QUANTILES} | {
    exp.RowNumber, exp.Rank, exp.DenseRank, exp.Lag, exp.Lead, exp.Exists, exp.IsNan, exp.ConcatWs,
}  # fmt: skip
_CLAUSES = frozenset({
    exp.Select, exp.From, exp.Table, exp.TableAlias, exp.Alias, exp.Subquery, exp.With, exp.CTE,
    exp.Join, exp.Group, exp.Having, exp.Qualify, exp.Order, exp.Ordered, exp.Limit, exp.Offset,
    exp.Union, exp.Except, exp.Intersect, exp.Window, exp.WindowSpec, exp.Tuple,
})  # fmt: skip
_UNITS: dict[type[exp.Expr], str] = {
    exp.Extract: "year quarter month day hour minute",
    exp.DateDiff: "year month day hour minute second",
    exp.TimestampTrunc: "year quarter month week day hour minute",
    exp.DateTrunc: "year quarter month week day",
    exp.Interval: "year month week day hour minute second",
}
_COUNTED = (exp.Substring, exp.Left, exp.Right, exp.SplitPart)
_MAKE_FLOATS = (exp.Column, exp.Literal, exp.Cast, exp.Var, exp.Pow, exp.Sqrt, exp.Avg, exp.Stddev)
_SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
_TYPES = {Kind.INTEGER: "BIGINT", Kind.NUMBER: "DECIMAL(18, 2)", Kind.OTHER: "VARIANT"}
_BOUNDARY = r"(?<=\w)(?!\w)|(?<!\w)(?=\w)"
_IN_JAVA = {"$": r"\z", r"\b": f"(?:{_BOUNDARY})", r"\B": f"(?!{_BOUNDARY})"}
_JAVA_DIFFERS = re.compile(r"\[:\^?\w+:\]|&&|\(\?P<|\\[Cv]|\\[pP]\{[A-Z][a-z]{2}|\(\?\w*[mU]")


def sql_type(column: Column) -> str:
    if column.untyped:
        return '"NULL"'
    return "DOUBLE" if column.floating else _TYPES.get(column.kind, column.kind.upper())


def require_portable(tree: exp.Expr) -> None:
    """Refuses SQL that is not known to mean the same on Spark. It needs no table."""
    for node in tree.walk():
        if not _is_portable(node):
            raise GatepostError(
                f"`{to_sql(node)[:60]}` is not known to mean the same on Spark. "
                "Write it another way, or remove `engine: spark`."
            )


def _unit(node: exp.Expr) -> str:
    return node.text("this" if isinstance(node, exp.Extract) else "unit").lower().removesuffix("s")


def _is_portable(node: exp.Expr) -> bool:
    if type(node) in _UNITS:
        return _unit(node) in _UNITS[type(node)].split()
    if isinstance(node, _COUNTED):
        places = (node.args.get(key) for key in ("start", "length", "expression", "part_index"))
        return all(place.is_int and place.to_py() > 0 for place in places if place)
    if isinstance(node, exp.RegexpLike | exp.RegexpFullMatch):
        plain = node.expression.is_string and len(list(node.iter_expressions())) == 2
        return plain and not _JAVA_DIFFERS.search(node.expression.name)
    if isinstance(node, exp.Like | exp.ILike):
        return bool(node.expression.is_string)
    if isinstance(node, exp.Distinct):
        return not node.args.get("on")
    if isinstance(node, exp.Join):
        return node.method not in ("ASOF", "POSITIONAL")
    if isinstance(node, exp.DataType):
        return not node.args.get("nested")
    return (type(node) in _FUNCTIONS or type(node) in _CLAUSES) and not node.args.get("by_name")


def to_spark(query: str, schema: Mapping[str, Sequence[Column]], view: Callable[[str], str]) -> str:
    """Translates a query. `view` gives Spark's name for one of the tables in `schema`."""
    types: dict[str, object] = {
        quoted(name): {quoted(c.name): "UNKNOWN" if c.untyped else sql_type(c) for c in columns}
        for name, columns in schema.items()
    }
    by_lower = {name.lower(): name for name in schema}
    tree = parse(query)
    require_portable(tree)
    try:
        tree = qualify(tree, schema=types, dialect=DIALECT)
        tree = annotate_types(tree, schema=types, dialect=DIALECT)
        for scope in traverse_scope(tree):
            for source in scope.sources.values():
                if isinstance(source, exp.Table) and source.name.lower() in by_lower:
                    source.set("this", exp.to_identifier(view(by_lower[source.name.lower()])))
        for node in reversed(list(tree.dfs())):
            if (same := _same_meaning(node)) is not node:
                same.type = node.type
                node.replace(same)
        return tree.sql("spark", unsupported_level=ErrorLevel.RAISE, comments=False)
    except SqlglotError as error:
        raise GatepostError(f"The SQL cannot be put into Spark's words: {error}") from None


def _spark(template: str, **parts: exp.Expr) -> exp.Expr:
    """Fills in a template of Spark's own SQL, which sqlglot will not translate again."""
    texts = {
        name: f"({part.sql('spark', unsupported_level=ErrorLevel.RAISE, comments=False)})"
        for name, part in parts.items()
    }
    return exp.Var(this=f"({template.format(**texts)})")


def _floats(node: exp.Expr) -> bool:
    """Whether DuckDB has it as floating point. sqlglot says so of `1.5`, and DuckDB of `1.5e0`."""
    if node.is_type("double", "float"):
        sources = (part for part in node.walk() if isinstance(part, _MAKE_FLOATS))
        return any(
            "e" in part.name.lower() if part.is_number else part.is_type("double", "float")
            for part in sources
        )
    return False


def _same_meaning(node: exp.Expr) -> exp.Expr:
    this, other = node.this, node.args.get("expression")
    if isinstance(node, exp.Div):
        # Spark would round the quotient of two decimals.
        return _spark("double({a}) / double({b})", a=this, b=node.expression)
    if isinstance(node, exp.Avg) and not node.find_ancestor(exp.Window, exp.Filter):
        return _spark(
            "double({total}) / nullif({n}, 0)",
            total=exp.Sum(this=this.copy()),
            n=exp.Count(this=this.copy()),
        )
    if isinstance(node, exp.Avg) and not isinstance(this, exp.Distinct):
        node.set("this", _spark("double({x})", x=this))
    elif isinstance(node, exp.Round) and _floats(this):
        return _round_float(this, node.args.get("decimals") or exp.Literal.number(0))
    elif isinstance(node, exp.Concat):
        node.set("expressions", [_as_text(part) for part in node.expressions])
    elif isinstance(node, exp.Cast):
        return _cast(node)
    elif isinstance(node, exp.RegexpFullMatch | exp.RegexpLike):
        return _spark("{text} RLIKE {pattern}", text=this, pattern=_java_pattern(node))
    elif isinstance(node, exp.Like | exp.ILike):
        node.set("expression", exp.Literal.string(node.expression.name.replace("\\", "\\\\")))
    elif isinstance(node, exp.Trim) and other is None:
        node.set("expression", exp.Literal.string(_SPACES))
    elif isinstance(node, exp.DateDiff):
        return _boundaries_between(node)
    elif isinstance(node, exp.DayOfWeek):
        return _spark("dayofweek({day}) - 1", day=this)
    elif isinstance(node, exp.DayOfWeekIso):
        return _spark("weekday({day}) + 1", day=this)
    elif isinstance(node, exp.Add | exp.Sub) and other and this.is_type("date"):
        if other.is_type("date"):
            return _spark("datediff({a}, {b})", a=this, b=other)
        if other.is_type(*exp.DataType.INTEGER_TYPES):
            node.set("expression", _spark("int({days})", days=other))
    return node


def _round_float(value: exp.Expr, places: exp.Expr) -> exp.Expr:
    """Rounds the binary value as DuckDB does, where Spark would round the digits.

    In binary, 2.675 is just under a tie. Splitting the value in two halves gives the exact error
    of scaling it, which settles a tie.
    """
    high = "({x} * 134217729 - ({x} * 134217729 - {x}))"
    error = f"({high} * {{scale}} - {{x}} * {{scale}} + ({{x}} - {high}) * {{scale}})"
    under_tie = f"abs({{x}} * {{scale}}) % 1 = 0.5 AND {error} * {{x}} < 0"
    scaled = f"{{x}} * {{scale}} - if({under_tie}, sign({{x}}) / 2, 0)"
    return _spark(f"round({scaled}) / {{scale}}", x=value, scale=_spark("pow(10, {n})", n=places))


def _as_text(value: exp.Expr) -> exp.Expr:
    return _cast(exp.Cast(this=value, to=exp.DataType.build("text")))


def _cast(node: exp.Cast) -> exp.Expr:
    value, cast = node.this, "try_cast" if isinstance(node, exp.TryCast) else "cast"
    if node.to.is_type(*exp.DataType.INTEGER_TYPES) and not value.is_type(
        *exp.DataType.INTEGER_TYPES
    ):
        # DuckDB rounds where Spark cuts off.
        rounded = "bround({x})" if _floats(value) else f"round({cast}({{x}} AS DECIMAL(38, 10)))"
        return _spark(f"{cast}({rounded} AS BIGINT)", x=value)
    if node.to.is_type("text", "varchar") and _floats(value):
        # Java turns to exponents from ten million on.
        digits = r"regexp_replace(string(cast({x} AS DECIMAL(38, 21))), '([.][0-9]+?)0+$', '$1')"
        return _spark(
            f"CASE WHEN abs({{x}}) >= 1e-4 AND abs({{x}}) < 1e16 THEN {digits} "
            "ELSE replace(lower(string({x})), 'infinity', 'inf') END",
            x=value,
        )
    return node


def _java_pattern(node: exp.Expr) -> exp.Expr:
    """Rewrites a pattern for Java, which differs on `.`, `$`, `\\b`, case and nested classes."""
    pieces = re.findall(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|.", node.expression.name, re.DOTALL)
    pattern = "".join(
        "[" + re.sub(r"(?<!\\)\[", r"\\[", piece[1:])
        if piece[0] == "["
        else _IN_JAVA.get(piece, piece)
        for piece in pieces
    )
    whole = isinstance(node, exp.RegexpFullMatch)
    return exp.Literal.string(rf"(?du)\A(?:{pattern})\z" if whole else f"(?du){pattern}")


def _boundaries_between(node: exp.DateDiff) -> exp.Expr:
    """Counts the boundaries crossed, as DuckDB does. Spark would count the whole units."""
    unit = _unit(node)
    count = {
        "year": "year({})",
        "month": "(year({0}) * 12 + month({0}))",
        "day": "unix_date(date({}))",
    }.get(unit, f"floor(unix_seconds(timestamp({{}})) / {_SECONDS.get(unit)})")
    template = f"{count.format('{end}')} - {count.format('{start}')}"
    return _spark(template, end=node.this, start=node.expression)

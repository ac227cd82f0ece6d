"""SQL that the grammar writes for common ideas, and how to know it again in any condition."""

import re
from collections.abc import Callable, Sequence

from sqlglot import exp

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.guard import is_strptime
from gatepost.engine.tables.sql import parse, to_sql
from gatepost.engine.tables.table import NA_LIKE

EMAIL = r"[^@\s]+@[^@\s]+\.[^@\s]+"
NUMBER = r"[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?"
WHOLE_NUMBER = r"-?[0-9]+(\.0+)?"
EXACT = "DECIMAL(38, 10)"
DAY_IN_DIGITS = "%Y%m%d"
ITEM = r"[^\W_]+(?:[_-][^\W_]+)*"
"""One value in a cell that holds a list."""
# An item is found, and counted, beside any mark, since a later file may use another.
SOME_ITEM = "(^|[{marks}]) *({items}) *([{marks}]|$)"
EACH_ITEM = "({items})( *[{mark}] *({items}))*"
MORE_ITEMS = "([{marks}][^{marks}]*){{{items}}}"
_PATTERN_NAMES = {NUMBER: "a number", WHOLE_NUMBER: "a whole number"}


def rewritten(sql: str, change: Callable[[exp.Expr], exp.Expr]) -> str:
    """The changed condition in the grammar's own style, or the same text if nothing changed."""
    if (tree := change(before := parse(sql, exp.Condition))) == before:
        return sql

    def styled(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Not) and isinstance(node.this, exp.Is):
            return exp.Is(**{**node.this.args, "negate": not node.this.args.get("negate")})
        return node

    sql = tree.transform(styled).sql("duckdb", normalize_functions="lower")
    return re.sub(r"""('[^']*'|"[^"]*")|\bTRY_CAST\(""", lambda m: m[1] or "try_cast(", sql)


def names_in(node: exp.Expr) -> set[str]:
    return {column.name for column in node.find_all(exp.Column)}


def is_spelling(node: exp.Expr) -> bool:
    is_text = type(node) is exp.Cast and node.to.is_type("text", "varchar")
    return is_text and isinstance(node.this, exp.Column)


def is_figure(node: exp.Expr) -> bool:
    return isinstance(node, exp.TryCast) and (node.to.is_type("double") or to_sql(node.to) == EXACT)


def is_blank_or_na(node: exp.Expr) -> bool:
    is_listed = isinstance(node, exp.In) and isinstance(node.this, exp.Coalesce)
    return (
        is_listed
        and tuple(one.name for one in node.expressions) == NA_LIKE
        and ([one.name for one in node.this.expressions] == ["NA"])
    )


def if_eight_long(text: exp.Expr) -> exp.Expr:
    return exp.case().when(exp.Length(this=text.copy()).eq(8), text.copy())


def without_length_tests(tree: exp.Expr) -> exp.Expr:
    """Leaves out the test that a date in digits has eight, which goes without saying."""

    def bare(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Case) and node.parent and is_strptime(node.parent):
            text: exp.Expr = node.args["ifs"][0].args["true"]
            is_day = node.parent.expressions[-1].name == DAY_IN_DIGITS
            return text if is_day and node == if_eight_long(text) else node
        return node

    return tree.transform(bare)


def is_test(node: exp.Expr) -> bool:
    inner = node.unnest()
    is_sure = isinstance(inner, exp.Coalesce) and is_test(inner.this)
    return is_sure or isinstance(inner, exp.Predicate | exp.Connector | exp.Not)


def is_number_or_spelling(node: exp.Expr) -> bool:
    """`coalesce(x as a number = 0, x as text = '0')` says only that x is 0."""
    tests = [node.this, *node.expressions] if isinstance(node, exp.Coalesce) else []
    if len(tests) != 2 or not all(isinstance(test, exp.EQ | exp.NEQ | exp.In) for test in tests):
        return False
    values = [
        [one.name if one.is_string else one.sql() for one in [*test.iter_expressions()][1:]]
        for test in tests
    ]
    same = values[0] == values[1] and names_in(tests[0]) == names_in(tests[1])
    same &= type(tests[0]) is type(tests[1])
    return same and (is_figure(tests[0].this) or isinstance(tests[0].this, exp.Column))


def sort_tested(node: exp.Is) -> str | None:
    """What a value fails to be, where its conversion is tested for NULL."""
    converted = node.this
    if not isinstance(node.expression, exp.Null):
        return None
    if is_figure(converted):
        return "a number"
    if isinstance(converted, exp.TryCast) and converted.to.is_type("date"):
        return "a real date"
    if is_strptime(converted) and converted.expressions[1].is_string:
        form = converted.expressions[1].name
        for code, letters in {"%Y": "YYYY", "%m": "MM", "%d": "DD"}.items():
            form = form.replace(code, letters)
        return f"a real date written as {form}"
    return None


def is_share(node: exp.Expr, counted: exp.CountIf) -> bool:
    return to_sql(node).upper() == f"100 * {to_sql(counted)} / COUNT(*)".upper()


def named_test(node: exp.Expr) -> tuple[exp.Expr, tuple[str, str]] | None:
    """A test that has a common name: its subject, its words, and the words of its opposite."""
    left, right = node.this, node.expression
    if listed := list_idiom(node):
        return left, listed[0]
    if isinstance(node, exp.EQ) and right == exp.Floor(this=left.copy()):
        return left, ("is a whole number", "is not a whole number")
    if isinstance(left, exp.DayOfWeekIso) and right == exp.Literal.number(5):
        week = ("is a Monday to Friday", "is a Saturday or Sunday")
        if isinstance(node, exp.LTE | exp.GT):
            return left.this, week if isinstance(node, exp.LTE) else (week[1], week[0])
    if isinstance(node, exp.RegexpFullMatch) and right.is_string and not node.args.get("options"):
        if name := _PATTERN_NAMES.get(right.name):
            return left, (f"is {name}", f"is not {name}")
        if right.name == EMAIL:
            return left, ("looks like an email address", "does not look like an email address")
        if run := re.fullmatch(r"\[0-9\]\{(\d+)\}", right.name):
            digits = f"exactly {run[1]} digit{'s' * (run[1] != '1')}"
            return left, (f"is {digits}", f"is not {digits}")
    return None


def list_pattern(form: str, mark: str, items: object) -> str:
    return form.format(mark=mark, marks="".join(dict.fromkeys(f"{mark};|,")), items=items)


def list_idiom(node: exp.Expr) -> tuple[tuple[str, str], list[str]] | None:
    """Of a test on a cell's list: its words and their opposite, and cells to show it with."""
    if not isinstance(node, exp.RegexpLike | exp.RegexpFullMatch) or node.args.get("flag"):
        return None
    pattern, is_whole = node.expression.name, isinstance(node, exp.RegexpFullMatch)
    mark = "".join(re.findall(r"\[([;,|])[;,|]*\]", pattern)[:1])
    items = "".join(re.findall(r"[({]([\w|-]{1,5000})[)}]", pattern)[:1])
    first, shown = items.split("|")[0], items.replace("|", ", ")
    cells = [f"{first}{mark}{first}", f"{first}0{mark}{first}0"]
    if pattern == list_pattern(EACH_ITEM, mark, items) and is_whole:
        return (f"lists only values among {shown}", f"lists a value other than {shown}"), cells
    if pattern == list_pattern(SOME_ITEM, mark, items) and not is_whole:
        return (f"lists {shown.replace(',', ' or')}", f"lists none of {shown}"), cells
    if pattern == list_pattern(MORE_ITEMS, mark, items) and not is_whole and items[:4].isdigit():
        cells = [mark.join(map(str, range(1, min(int(items[:4]), 500) + n))) for n in (1, 2)]
        return (f"has more than {items} in its list", f"has at most {items} in its list"), cells
    return None


def day_and_time(node: exp.Expr | None) -> tuple[exp.Expr, exp.Expr] | None:
    """The two parts, if it joins a date and a time of day into a timestamp."""
    if isinstance(node, exp.TryCast) and node.to.is_type("timestamp", "timestampntz"):
        parts = list(node.this.flatten()) if isinstance(node.this, exp.DPipe) else []
        if len(parts) == 3 and isinstance(parts[0], exp.Cast) and to_sql(parts[1]) == "' '":
            return (parts[0].this, parts[2]) if parts[0].to.is_type("date") else None
    return None


def unique_sql(key: Sequence[str]) -> str:
    """The condition that a key is unique. Its columns are given as SQL."""
    empty = " AND ".join(f"{name} IS NULL" for name in key)
    once = f"count(*) OVER (PARTITION BY {', '.join(key)}) = 1"
    return f"({empty}) OR {once}" if len(key) > 1 else f"{empty} OR {once}"


def unique_key(sql: str) -> list[str] | None:
    """The columns, if the SQL says nothing but that they are unique together."""
    try:
        tree = parse(sql, into=exp.Condition).unnest()
    except GatepostError:
        return None
    empty: list[exp.Expr] = []
    if isinstance(tree, exp.Or):
        first = tree.this.unnest()
        empty = list(first.flatten()) if isinstance(first, exp.And) else [first]
        tree = tree.expression.unnest()
    window = tree.this
    if not (isinstance(tree, exp.EQ | exp.LTE) and isinstance(window, exp.Window)):
        return None
    key = window.args.get("partition_by") or []
    plain = (
        tree.expression == exp.Literal.number(1)
        and isinstance(window.this, exp.Count)
        and isinstance(window.this.this, exp.Star)
        and not (window.args.get("order") or window.args.get("spec"))
        and all(isinstance(column, exp.Column) for column in key)
        and empty in ([], [exp.Is(this=column.copy(), expression=exp.Null()) for column in key])
    )
    return [column.name for column in key] if plain and key else None

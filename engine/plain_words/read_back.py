"""Says in English what a guarded condition means. It reads the SQL, and never the words."""

from decimal import Decimal

from sqlglot import exp

from gatepost.engine.english import figure
from gatepost.engine.plain_words import idioms
from gatepost.engine.plain_words.quotients import with_plain_quotients
from gatepost.engine.tables.guard import Condition, is_strptime
from gatepost.engine.tables.sql import to_sql
from gatepost.engine.tables.table import Kind

# For each test: its words, and the words of its opposite.
_TESTS: dict[type[exp.Expr], tuple[str, str]] = {
    exp.EQ: ("is", "is not"),
    exp.NEQ: ("is not", "is"),
    exp.GT: ("is more than", "is at most"),
    exp.GTE: ("is at least", "is less than"),
    exp.LT: ("is less than", "is at least"),
    exp.LTE: ("is at most", "is more than"),
    exp.NullSafeEQ: ("is, counting empty as a value,", "is not, counting empty as a value,"),
    exp.NullSafeNEQ: ("is not, counting empty as a value,", "is, counting empty as a value,"),
    exp.Contains: ("contains", "does not contain"),
    exp.StartsWith: ("starts with", "does not start with"),
    exp.EndsWith: ("ends with", "does not end with"),
    exp.RegexpFullMatch: ("matches the pattern", "does not match the pattern"),
    exp.RegexpLike: ("has a part that matches", "has no part that matches"),
    exp.Like: ("is like", "is not like"),
    exp.ILike: ("is like", "is not like"),
}
_TESTS_OF_TIME: dict[type[exp.Expr], tuple[str, str]] = {
    exp.GT: ("is after", "is on or before"),
    exp.GTE: ("is on or after", "is before"),
    exp.LT: ("is before", "is on or after"),
    exp.LTE: ("is on or before", "is after"),
}
_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "plus",
    exp.Sub: "minus",
    exp.Mul: "times",
    exp.Div: "divided by",
    exp.IntDiv: "whole-divided by",
    exp.Mod: "modulo",
    exp.DPipe: "followed by",
}
# Braces name the node's arguments. An argument that a template leaves out is added at its end.
_PHRASES: dict[type[exp.Expr], str] = {
    exp.Null: "empty",
    exp.CurrentDate: "the run's date",
    exp.Neg: "-{this}",
    exp.Pow: "{this} to the power of {expression}",
    exp.Sum: "the sum of {this}",
    exp.Avg: "the average of {this}",
    exp.Min: "the lowest {this}",
    exp.Max: "the highest {this}",
    exp.Median: "the median of {this}",
    exp.PercentileCont: "the {expression} quantile of {this}",
    exp.PercentileDisc: "the value of {this} at its {expression} quantile",
    exp.Quantile: "the value of {this} at its {quantile} quantile",
    exp.Stddev: "the standard deviation of {this}",
    exp.Count: "the number of {this} values",
    exp.CountIf: "the number of rows where {this}",
    exp.Distinct: "different {expressions}",
    exp.Filter: "{this} among rows where {expression}",
    exp.Where: "{this}",
    exp.Coalesce: "the first that is not empty of ({this}, {expressions})",
    exp.Nullif: "({this}, but empty if it is {expression})",
    exp.Greatest: "the greatest of ({this}, {expressions})",
    exp.Least: "the least of ({this}, {expressions})",
    exp.Abs: "{this} without its sign",
    exp.Round: "{this} rounded",
    exp.Floor: "{this} rounded down",
    exp.Ceil: "{this} rounded up",
    exp.Sign: "the sign (-1, 0 or 1) of {this}",
    exp.Sqrt: "the square root of {this}",
    exp.Length: "the length of {this}",
    exp.Lower: "{this} in lower case",
    exp.Upper: "{this} in upper case",
    exp.Trim: "{this} trimmed",
    exp.Substring: "the part of {this}",
    exp.Left: "the first {expression} characters of {this}",
    exp.Right: "the last {expression} characters of {this}",
    exp.Replace: "{this} with {expression} replaced by {replacement}",
    exp.Concat: "({expressions}) joined",
    exp.StrPosition: "the position of {substr} in {this}",
    exp.SplitPart: "part {part_index} of {this} split at {delimiter}",
    exp.Year: "the year of {this}",
    exp.Quarter: "the quarter of {this}",
    exp.Month: "the month of {this}",
    exp.Day: "the day of the month of {this}",
    exp.DayOfWeek: "the weekday (Sunday is 0) of {this}",
    exp.DayOfWeekIso: "the weekday (Monday is 1) of {this}",
    exp.Hour: "the hour of {this}",
    exp.Minute: "the minute of {this}",
    exp.Extract: "the {this} of {expression}",
    exp.DateDiff: "the number of {unit}s from {expression} to {this}",
    exp.TimestampTrunc: "the start of the {unit} of {this}",
    exp.DateTrunc: "the start of the {unit} of {this}",
    exp.LastDay: "the last day of the month of {this}",
    exp.Date: "the date of {this}",
    exp.Cast: "{this} as {to}",
    exp.TryCast: "({this} as {to}, or empty if it is none)",
}
_EXTRAS = {
    "decimals": "to {} places",
    "start": "from character {}",
    "length": "for {} characters",
    "position": "({} only)",
    "flag": "with the options {}",
}


def read_back(condition: Condition) -> str:
    speaker, top = Speaker(condition), condition.expression.unnest()
    subject = "The table" if condition.whole_table else "A row"
    # An OR about one column lists its options, and is no if-then.
    if isinstance(top, exp.Or) and len(idioms.names_in(top)) != 1:
        *exemptions, last = _halves(top)
        several = len(exemptions) > 1
        premise = " and ".join(speaker.test(one, True, nested=several) for one in exemptions)
        demand = speaker.test(last)
        return f"If {premise}, {subject.lower()} passes only when {demand}. Otherwise it passes."
    return f"{subject} passes when {speaker.test(top)}."


def _halves(choice: exp.Or) -> list[exp.Expr]:
    """The parts that exempt a row, and last what is demanded: all that is said of one column."""
    options = list(choice.flatten())
    start = len(options) - 1
    while start > 1 and idioms.names_in(options[start - 1]) == idioms.names_in(options[-1]):
        start -= 1
    return [*options[:start], exp.or_(*options[start:], wrap=False)]


class Speaker:
    """Words the tests and values within one condition."""

    def __init__(self, condition: Condition) -> None:
        dated = (Kind.DATE, Kind.TIMESTAMP)
        self._dated = {column.name for column in condition.columns if column.kind in dated}

    def test(self, node: exp.Expr, denied: bool = False, nested: bool = False) -> str:
        node = node.unnest()
        node = with_plain_quotients(node) if type(node) in _TESTS else node
        denied ^= bool(node.args.get("negate"))
        no = "not " if denied else ""
        if isinstance(node, exp.Not):
            return self.test(node.this, not denied, nested)
        if isinstance(node, exp.And | exp.Or):
            both = isinstance(node, exp.And) != denied
            parts = [self.test(part, denied, nested=True) for part in node.flatten()]
            words = " and ".join(parts) if both else f"either {', or '.join(parts)}"
            return f"({words})" if nested else words
        if isinstance(node, exp.Between):
            low, high = (self.value(node.args[end]) for end in ("low", "high"))
            order = ", in either order" if node.args.get("symmetric") else ""
            return f"{self.value(node.this)} is {no}between {low} and {high} inclusive{order}"
        if isinstance(node, exp.In):
            if idioms.is_blank_or_na(node):
                blank = "is neither blank nor NA" if denied else "is blank or NA"
                return f"{self.value(node.this.this)} {blank}"
            # In a list, a comma between thousands would look like one between values.
            values = ", ".join(
                to_sql(n) if n.is_number else self.value(n) for n in node.expressions
            )
            return f"{self.value(node.this)} is {'none' if denied else 'one'} of {values}"
        if isinstance(node, exp.Is) and (sort := idioms.sort_tested(node)):
            converted = next(node.this.iter_expressions())
            return f"{self.value(converted)} is {'' if denied else 'not '}{sort}"
        if (
            isinstance(node, exp.Is)
            and idioms.is_spelling(node.this)
            and node.expression == exp.Null()
        ):
            return f"{self.value(node.this)} is {no}blank"
        if isinstance(node, exp.Coalesce) and node.expressions == [exp.false()]:
            empty = "an empty value counts too" if denied else "an empty value is no match"
            return f"{self.test(node.this, denied, nested=True)} ({empty})"
        if idioms.is_number_or_spelling(node):
            return self.test(node.this, denied, nested)
        if isinstance(node, exp.EQ) and all(
            idioms.is_test(side) for side in (node.this, node.expression)
        ):
            one, other = (self.test(side, nested=True) for side in (node.this, node.expression))
            return f"{'only one' if denied else 'both or neither'} of these hold: {one}; {other}"
        if isinstance(node, exp.Is):
            return f"{self.value(node.this)} is {no}{self.value(node.expression)}"
        if isinstance(node, exp.Escape):
            return f"{self.test(node.this, denied)}, with {self.value(node.expression)} to escape"
        if isinstance(node, exp.LogicalAnd | exp.LogicalOr):
            rows = "every" if isinstance(node, exp.LogicalAnd) != denied else "some"
            return f"in {rows} row {self.test(node.this, denied, nested=True)}"
        if type(node) in _TESTS:
            return self._comparison(node, denied)
        return f"{self.value(node)} is {'false' if denied else 'true'}"

    def _comparison(self, node: exp.Expr, denied: bool) -> str:
        left, right = node.this, node.expression
        if idiom := idioms.named_test(node):
            subject, verbs = idiom
            return f"{self.value(subject)} {verbs[denied]}"
        of_time = self._is_dated(left) or self._is_dated(right)
        verbs = (of_time and _TESTS_OF_TIME.get(type(node))) or _TESTS[type(node)]
        words = f"{self.value(left)} {verbs[denied]} {self.value(right)}"
        if isinstance(node, exp.EQ | exp.NEQ) and right == exp.Literal.string(""):
            return f"{self.value(left)} {verbs[denied]} empty"
        if isinstance(node, exp.Like | exp.ILike):
            case = ", in any letter case" if isinstance(node, exp.ILike) else ""
            return f"{words} (% is any text, _ any character{case})"
        return words + self._extras(node, {"this", "expression"})

    def _is_dated(self, node: exp.Expr) -> bool:
        node = node.unnest()
        if isinstance(node, exp.Cast):
            return node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
        if isinstance(node, exp.Add | exp.Sub):
            return self._is_dated(node.this) != self._is_dated(node.expression)
        if isinstance(node, exp.Min | exp.Max):
            return self._is_dated(node.this)
        if is_strptime(node):
            return True
        return isinstance(node, exp.CurrentDate) or (
            isinstance(node, exp.Column) and node.name in self._dated
        )

    def value(self, node: exp.Expr) -> str:
        if isinstance(node, exp.Paren):
            inner = node.unnest()
            return f"({self.value(inner)})" if type(inner) in _OPERATORS else self.value(inner)
        if isinstance(node, exp.Literal):
            return f'"{node.name}"' if node.is_string else _number(node.name)
        if isinstance(node, exp.Column):
            return node.name
        if idioms.is_spelling(node) or (
            idioms.is_figure(node) and isinstance(node.this, exp.Column)
        ):
            return self.value(node.this)
        if moment := idioms.day_and_time(node):
            return " at ".join(map(self.value, moment))
        if isinstance(node, exp.Boolean | exp.Var | exp.DataType):
            return to_sql(node).lower()
        if (counted := node.find(exp.CountIf)) and idioms.is_share(node, counted):
            return f"the percentage of rows where {self.test(counted.this, nested=True)}"
        if isinstance(node, exp.Coalesce) and [e.key for e in node.expressions] == ["literal"]:
            return f"{self._argument(node, 'this')} ({self.value(node.expressions[0])} if empty)"
        if type(node) in _OPERATORS:
            return f"{self._side(node.this)} {_OPERATORS[type(node)]} {self._side(node.expression)}"
        if isinstance(node, exp.Count) and (node.this is None or node.this.is_star):
            return "the number of rows"
        if isinstance(node, exp.Interval):
            size = node.this.name if isinstance(node.this, exp.Literal) else self.value(node.this)
            unit = node.text("unit").lower().removesuffix("s")
            return f"{size} {unit}{'s' if unit and size != '1' else ''}".strip()
        if isinstance(node, exp.Cast) and node.this.is_string and self._is_dated(node):
            return str(node.this.name)
        if isinstance(node, exp.Case | exp.If):
            return self._choice(node)
        if is_strptime(node):
            text, layout = map(self.value, idioms.without_length_tests(node).expressions)
            is_usual = layout == f'"{idioms.DAY_IN_DIGITS}"'
            return text if is_usual else f"({text} read as a date like {layout})"
        if type(node) not in _PHRASES:
            return f"({self.test(node)})"
        phrase = _PHRASES[type(node)]
        said = {key for key in node.arg_types if f"{{{key}}}" in phrase}
        words = phrase.format(**{key: self._argument(node, key) for key in said})
        return words + self._extras(node, said)

    def _side(self, node: exp.Expr) -> str:
        """One side of a sum or product. A product inside a sum gets brackets."""
        tighter = type(node) in _OPERATORS and isinstance(node.parent, exp.Add | exp.Sub)
        tighter = tighter and not isinstance(node, exp.Add | exp.Sub)
        return f"({self.value(node)})" if tighter else self.value(node)

    def _argument(self, node: exp.Expr, key: str) -> str:
        given = node.args.get(key)
        if isinstance(node, exp.Where | exp.CountIf):
            return self.test(node.this, nested=True)
        if key == "unit" and given is not None:
            return str(given.name).lower().removesuffix("s")
        if not isinstance(given, exp.Expr | list):
            return str(given or "nothing").lower()
        return ", ".join(
            f"({self.value(one)})" if type(one) in _OPERATORS else self.value(one)
            for one in (given if isinstance(given, list) else [given])
        )

    def _extras(self, node: exp.Expr, said: set[str]) -> str:
        return "".join(
            " " + _EXTRAS.get(key, "with {}").format(self._argument(node, key))
            for key, given in node.args.items()
            if key not in said and given and not isinstance(given, bool)
        )

    def _choice(self, node: exp.Case | exp.If) -> str:
        is_case = isinstance(node, exp.Case)
        branches = [
            f"{self.value(branch.args['true'])} if "
            + (
                f"{self.value(node.this)} is {self.value(branch.this)}"
                if is_case and node.this
                else self.test(branch.this, nested=True)
            )
            for branch in (node.args["ifs"] if is_case else [node])
        ]
        otherwise = node.args.get("default" if is_case else "false") or exp.Null()
        return f"({', else '.join(branches)}, else {self.value(otherwise)})"


def _number(digits: str) -> str:
    """Writes a number with commas, unless it may be a year or is huge."""
    number = Decimal(digits)
    return figure(number) if 4 <= number.adjusted() < 30 else digits

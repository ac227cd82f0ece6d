"""Converts a contract's quality rules and `logicalTypeOptions` into rules."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

from gatepost.engine.importers.odcs.contract import QualityRule, ServiceLevel
from gatepost.engine.importers.pipelines import Unconvertible
from gatepost.engine.importers.rules import MEASURED, Rows, Rule, all_of, searches
from gatepost.engine.tables.session import literal

_OPERATORS = {
    "mustBe": "{} = {}",
    "mustNotBe": "{} <> {}",
    "mustBeGreaterThan": "{} > {}",
    "mustBeGreaterOrEqualTo": "{} >= {}",
    "mustBeLessThan": "{} < {}",
    "mustBeLessOrEqualTo": "{} <= {}",
    # The standard says that these bounds are outside the range.
    "mustBeBetween": "{0} > {1} and {0} < {2}",
    "mustNotBeBetween": "not ({0} > {1} and {0} < {2})",
}
_ROW_COUNTS = {
    "mustBe": ["exactly"], "mustBeGreaterThan": ["above"], "mustBeGreaterOrEqualTo": ["at_least"],
    "mustBeLessThan": ["below"], "mustBeLessOrEqualTo": ["at_most"],
    "mustBeBetween": ["above", "below"],
}  # fmt: skip
_OLD_METRICS = {
    "duplicateCount": "duplicateValues",
    "validValues": "invalidValues",
    "nullCheck": "nullValues",
}
BOUNDS = {
    "minimum": "at_least",
    "exclusiveMinimum": "above",
    "maximum": "at_most",
    "exclusiveMaximum": "below",
}
_FORMATS = {
    "uuid": "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
    "email": r"^[^@\s]+@[^@\s]+$",
    "ipv4": r"^((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])$",
    "uri": r"^[A-Za-z][A-Za-z0-9+.-]*:\S*$",
}
_SECONDS = {
    "s|seconds?": 1, "mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86400,
    "w|weeks?": 7 * 86400, "y|yrs?|years?": 365 * 86400,
}  # fmt: skip
_SIZES = {
    "minLength": "length({}) >= {}",
    "maxLength": "length({}) <= {}",
    "minItems": "json_array_length({}::json) >= {}",
    "maxItems": "json_array_length({}::json) <= {}",
}


def number(value: object) -> str:
    try:
        if (parsed := Decimal(str(value))).is_finite() and abs(parsed.adjusted()) < 38:
            return f"{parsed:f}"
    except InvalidOperation:
        pass
    raise Unconvertible(f"its {value} is not a number")


def max_age(level: ServiceLevel) -> timedelta:
    for unit, seconds in _SECONDS.items():
        if re.fullmatch(unit, level.unit.lower()):
            return timedelta(seconds=min(abs(float(number(level.value))) * seconds, 1e10))
    raise Unconvertible(f'its unit, "{level.unit}", is not one of time')


def range_rule(rows: Rows, column: str, type_: str | None, options: Mapping[str, Any]) -> Rule:
    given = {key: options[key] for key in BOUNDS if key in options}
    for key, other in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        # In version 3.0 these were switches on the other two.
        if isinstance(switch := given.get(key), bool):
            del given[key]
            if switch and other in given:
                given[key] = given.pop(other)
    if type_ == "time":
        column = f"{column}::time"
    spell = literal if type_ in ("date", "timestamp", "time") else number
    return rows.within(column, {BOUNDS[key]: spell(str(bound)) for key, bound in given.items()})


def option_rule(rows: Rows, column: str, option: str, value: Any) -> Rule:
    """Converts one of `logicalTypeOptions`, other than a bound."""
    if option in _SIZES:
        return rows.each(_SIZES[option].format(column, number(value)))
    if option == "multipleOf":
        return rows.each(_is_multiple(column, number(value)))
    if option == "pattern":
        return rows.each(searches(column, str(value)))
    if option == "uniqueItems":
        items = f"json_extract({column}::json, '$[*]')"
        return rows.each(f"len(list_distinct({items})) = len({items})")
    if option == "format" and str(value) in _FORMATS:
        return rows.each(searches(column, _FORMATS[value]))
    if option == "format" and (width := re.fullmatch(r"([iu])(8|16|32|64)", str(value))):
        size = 2 ** int(width[2])
        low = -size // 2 if width[1] == "i" else 0
        return rows.within(column, {"at_least": str(low), "at_most": str(low + size - 1)})
    raise Unconvertible(f"there is no check for `{option}: {value}`")


def _is_multiple(column: str, step: str) -> str:
    """Returns SQL that goes by the value's own digits, since a cast alone would round them away."""
    if Decimal(step) <= 0:
        raise Unconvertible("its `multipleOf` is not above 0")
    text, places = f"{column}::text", len(step.partition(".")[2])
    rounded = f"{text}::decimal(38, {places})"
    no_more_digits = f"not regexp_matches({text}, '[.][0-9]{{{places}}}0*[1-9]')"
    is_exact = f"if({text} like '%e%', {rounded}::text::double = {column}, {no_more_digits})"
    return f"{rounded} % {step} = 0 and {is_exact}"


def quality_rule(
    rule: QualityRule,
    rows: Rows,
    column: str | None,
    find: Callable[[str], str],
    query: Callable[[str], str],
) -> Rule:
    """Converts one entry under `quality`.

    `find` gives the SQL for a column's name, and `query` translates a rule's own SQL.
    """
    extra = rule.model_extra or {}
    operators = {key: extra[key] for key in _OPERATORS if key in extra}
    if rule.type == "custom":
        raise Unconvertible(f"it is written for {rule.engine or 'another tool'}")
    if rule.query:
        measured = f"(select ({query(rule.query)}) as {MEASURED})"
        return Rule(f"select * from {measured} where not coalesce({_holds(operators)}, false)")
    if not (name := rule.metric or rule.rule):
        raise Unconvertible("it is only words. Try them with `gatepost rule`")
    if rule.unit not in ("rows", "percent"):
        raise Unconvertible(f"its unit, {rule.unit}, is neither rows nor percent")
    metric, arguments = _OLD_METRICS.get(name, name), extra | rule.arguments
    if metric == "rowCount":
        return _row_count(rows, operators)
    if metric == "duplicateValues":
        names = arguments.get("properties")
        key = [find(str(name)) for name in names] if isinstance(names, list) and names else [column]
        none, counted = _duplicates(rows, [_of_a_column(part) for part in key])
    else:
        failing, none = _failing(rows, metric, _of_a_column(column), arguments)
        counted = f"count(*) filter (where {failing})"
    if not operators or operators in ({"mustBe": "0"}, {"mustBeLessOrEqualTo": "0"}):
        return none
    if rule.unit == "percent":
        counted = f"100 * {counted} / nullif(count(*), 0)"
    return rows.totals(counted, _holds(operators))


def _of_a_column(column: str | None) -> str:
    if column is None:
        raise Unconvertible("it names no column")
    return column


def _holds(operators: Mapping[str, Any]) -> str:
    if not operators:
        raise Unconvertible("it has no operator, such as `mustBe`")
    return all_of(
        [_OPERATORS[key].format(MEASURED, *_limits(key, limit)) for key, limit in operators.items()]
    )


def _limits(operator: str, given: Any) -> list[str]:
    if operator.endswith("Between"):
        if not (isinstance(given, list) and len(given) == 2):
            raise Unconvertible(f"`{operator}` takes two numbers")
        return list(map(number, given))
    return [str(given).lower() if isinstance(given, bool) else number(given)]


def _row_count(rows: Rows, operators: Mapping[str, Any]) -> Rule:
    if len(operators) == 1 and (operator := next(iter(operators))) in _ROW_COUNTS:
        limits = _limits(operator, operators[operator])
        return rows.row_count(dict(zip(_ROW_COUNTS[operator], limits, strict=True)))
    return rows.totals("count(*)", _holds(operators))


def _duplicates(rows: Rows, key: list[str]) -> tuple[Rule, str]:
    """Returns the rule that there are none, and SQL that counts the rows that repeat a key."""
    if len(key) == 1:
        return rows.unique(key), f"(count({key[0]}) - count(distinct {key[0]}))"
    return rows.unique(key, skip=None), f"(count(*) - count(distinct ({', '.join(key)})))"


def _failing(
    rows: Rows, metric: str, column: str, arguments: Mapping[str, Any]
) -> tuple[str, Rule]:
    """Returns the condition for a row that the metric counts, and the rule that there are none."""
    if metric == "nullValues":
        return f"{column} is null", rows.not_null(column)
    if metric == "missingValues":
        values = _values(arguments.get("missingValues", [None, ""]))
        # An empty cell in a text file is read as NULL, though it may have been written as ''.
        tests = [f"{column} is null"] if None in values or "" in values else []
        tests += [f"{column}::text in ({listed})"] if (listed := _listed(values)) else []
        failing = " or ".join(tests) or "false"
        return failing, Rule(f"select * {rows.clause(failing)}")
    if metric != "invalidValues":
        raise Unconvertible(f"the standard has no metric {metric}")
    tests = []
    if "validValues" in arguments:
        typed = rows.typed(column)
        listed = _listed([v for v in _values(arguments["validValues"]) if v != "" or not typed])
        tests.append(f"{column} in ({listed})" if listed else f"{column} is null")
    if "pattern" in arguments:
        tests.append(
            searches(f"{column}::text" if rows.typed(column) else column, str(arguments["pattern"]))
        )
    if not tests:
        raise Unconvertible("it has neither `validValues` nor a `pattern`")
    return f"not ({all_of(tests)})", rows.each(all_of(tests))


def _values(given: Any) -> list[Any]:
    if not isinstance(given, list):
        raise Unconvertible("its values are not a list")
    return given


def _listed(values: list[Any]) -> str:
    return ", ".join(
        literal(str(v).lower() if isinstance(v, bool) else str(v)) for v in values if v is not None
    )

"""Converts the commonly used tests of dbt-expectations into rules that fail on the same rows.

`row_condition` has been applied to `rows` already.
"""

from functools import partial
from typing import Any

from gatepost.engine.importers.dbt.core_tests import (
    CONVERTERS,
    EXPECTATIONS,
    Converter,
    bounds,
    converts,
    grouped,
    listed_columns,
    recent,
    window,
)
from gatepost.engine.importers.dbt.tables import Scope
from gatepost.engine.importers.pipelines import Unconvertible
from gatepost.engine.importers.rules import (
    MEASURED,
    Rows,
    Rule,
    all_of,
    in_bounds,
    operand,
    searches,
)

expectation = converts(EXPECTATIONS)


@expectation
def expect_column_values_to_not_be_null(scope: Scope, rows: Rows, column_name: str) -> Rule:
    return rows.not_null(scope.sql(column_name))


@expectation
def expect_column_values_to_be_null(scope: Scope, rows: Rows, column_name: str) -> Rule:
    column = operand(scope.sql(column_name))
    return rows.each(f"{column} is null", f"{column} is not null")


@expectation
def expect_column_values_to_be_unique(scope: Scope, rows: Rows, column_name: str) -> Rule:
    return rows.unique([scope.sql(column_name)])


@expectation
def expect_compound_columns_to_be_unique(
    scope: Scope, rows: Rows, column_list: Any,
    quote_columns: bool = False, ignore_row_if: str = "all_values_are_missing",
) -> Rule:  # fmt: skip
    skip = "or" if ignore_row_if == "any_value_is_missing" else "and"
    return rows.unique(listed_columns(scope, column_list, quote_columns), skip=skip)


@expectation
def expect_column_values_to_be_between(
    scope: Scope, rows: Rows, column_name: str,
    min_value: Any = None, max_value: Any = None, strictly: bool = False,
) -> Rule:  # fmt: skip
    return rows.within(
        scope.sql(column_name), bounds(scope, min_value, max_value, strictly=strictly)
    )


@expectation
def expect_column_value_lengths_to_be_between(
    scope: Scope, rows: Rows, column_name: str, **limits: Any
) -> Rule:
    return expect_column_values_to_be_between(scope, rows, f"length({column_name})", **limits)


@expectation
def expect_column_value_lengths_to_equal(
    scope: Scope, rows: Rows, column_name: str, value: Any
) -> Rule:
    return rows.each(scope.sql(f"length({column_name}) = {value}"))


def _in_set(
    selected: str,
    scope: Scope,
    rows: Rows,
    column_name: str,
    value_set: Any,
    quote_values: bool = True,
) -> Rule:
    """Unlike in `accepted_values`, a NULL fails."""
    column = operand(scope.sql(column_name))
    outside = f"{column} is null or {column} not in ({scope.values(value_set, quote_values)})"
    return Rule(f"select {selected.format(column)} {rows.clause(outside)}")


@expectation
def expect_column_values_to_not_be_in_set(
    scope: Scope, rows: Rows, column_name: str, value_set: Any, quote_values: bool = True
) -> Rule:
    column, listed = operand(scope.sql(column_name)), scope.values(value_set, quote_values)
    return rows.each(f"{column} not in ({listed})", f"{column} in ({listed})")


@expectation
def expect_column_distinct_values_to_contain_set(
    scope: Scope, rows: Rows, column_name: str, value_set: Any, quote_values: bool = True
) -> Rule:
    listed = scope.values(value_set, quote_values)
    found = f"select {scope.sql(column_name)} {rows.clause()}"
    return Rule(f"select unnest([{listed}]) as lacking except {found}")


@expectation
def expect_column_distinct_values_to_equal_set(scope: Scope, rows: Rows, **options: Any) -> Rule:
    others = _in_set("distinct {}", scope, rows, **options).query
    lacking = expect_column_distinct_values_to_contain_set(scope, rows, **options).query
    return Rule(f"({others}) union all ({lacking})")


def _patterns(one: Any, several: Any) -> list[Any]:
    if not (patterns := [one] if one is not None else several) or not isinstance(patterns, list):
        raise Unconvertible("it has no list of patterns")
    return patterns


def _matching(rows: Rows, tests: list[str], match_on: str) -> Rule:
    return rows.each(all_of(tests) if match_on == "all" else " or ".join(tests))


def _regex(
    wanted: bool, scope: Scope, rows: Rows, column_name: str, regex: Any = None,
    regex_list: Any = None, match_on: str = "any", is_raw: bool = False, flags: str = "",
) -> Rule:  # fmt: skip
    if flags not in ("", "c", "i"):
        raise Unconvertible(f"its flags, {flags}, mean other things in DuckDB")
    dialect, column = scope.warehouse.dialect, scope.sql(column_name)
    raw, prefix = is_raw and dialect in ("snowflake", "bigquery"), "(?i)" if flags == "i" else ""
    patterns = (prefix + scope.text(pattern, raw=raw) for pattern in _patterns(regex, regex_list))
    # Snowflake takes a number for its text.
    tests = [
        searches(f"cast({column} as text)" if dialect == "snowflake" else column, p)
        for p in patterns
    ]
    if dialect == "postgres":
        # There, the macro finds no match in a NULL.
        tests = [f"coalesce({test}, false)" for test in tests]
    return _matching(rows, [test if wanted else f"not {test}" for test in tests], match_on)


def _like(
    operator: str, scope: Scope, rows: Rows, column_name: str,
    like_pattern: Any = None, like_pattern_list: Any = None, match_on: str = "any",
) -> Rule:  # fmt: skip
    patterns = _patterns(like_pattern, like_pattern_list)
    return _matching(
        rows, [scope.sql(f"{column_name} {operator} '{p}'") for p in patterns], match_on
    )


@expectation
def expect_column_pair_values_A_to_be_greater_than_B(
    scope: Scope, rows: Rows, column_A: str, column_B: str, or_equal: bool = False
) -> Rule:
    return rows.each(scope.sql(f"{column_A} {'>=' if or_equal else '>'} {column_B}"))


@expectation
def expect_column_pair_values_to_be_equal(
    scope: Scope, rows: Rows, column_A: str, column_B: str
) -> Rule:
    return rows.each(scope.sql(f"{column_A} = {column_B}"))


def _monotonic(
    sign: str, scope: Scope, rows: Rows, column_name: str,
    sort_column: str | None = None, strictly: bool = True, group_by: Any = None,
) -> Rule:  # fmt: skip
    column = scope.sql(column_name)
    previous = (
        f"lag({column}) over ({window(scope, group_by, scope.sql(sort_column or column_name))})"
    )
    sign += "" if strictly else "="
    return Rule(f"select * {rows.clause()} qualify not ({column} {sign} {previous})")


def _aggregate_between(
    aggregate: str, scope: Scope, rows: Rows, column_name: str, min_value: Any = None,
    max_value: Any = None, group_by: Any = None, strictly: bool = False, quantile: Any = None,
) -> Rule:  # fmt: skip
    value = aggregate.format(scope.sql(column_name), quantile)
    limits = bounds(scope, min_value, max_value, strictly=strictly)
    return rows.totals(value, in_bounds(MEASURED, limits), scope.each_sql(group_by))


def _distinct_count(
    sign: str, scope: Scope, rows: Rows, column_name: str, value: Any, group_by: Any = None
) -> Rule:
    distinct = f"count(distinct {scope.sql(column_name)})"
    return rows.totals(distinct, f"{MEASURED} {sign} {scope.sql(value)}", scope.each_sql(group_by))


@expectation
def expect_table_row_count_to_be_between(
    scope: Scope, rows: Rows, min_value: Any = None, max_value: Any = None,
    group_by: Any = None, strictly: bool = False,
) -> Rule:  # fmt: skip
    return rows.row_count(
        bounds(scope, min_value, max_value, strictly=strictly), scope.each_sql(group_by)
    )


@expectation
def expect_table_row_count_to_equal(
    scope: Scope, rows: Rows, value: Any, group_by: Any = None
) -> Rule:
    return rows.row_count({"exactly": scope.sql(value)}, scope.each_sql(group_by))


@expectation
def expect_table_aggregation_to_equal_other_table(
    scope: Scope, rows: Rows, expression: str, compare_model: str,
    compare_expression: str | None = None, group_by: Any = None, compare_group_by: Any = None,
    compare_row_condition: str | None = None, tolerance: Any = 0, tolerance_percent: Any = None,
) -> Rule:  # fmt: skip
    """Despite its name, `tolerance_percent` is a share of this table's figure, where 1 is all."""
    assert scope.test.test_metadata
    condition = compare_row_condition or scope.test.test_metadata.arguments.get("row_condition")
    other = Rows().where(scope.optional_sql(condition)).clause(table=scope.other(compare_model))
    ours = grouped(scope, f"{scope.sql(expression)} as ours", group_by, rows.clause())
    figure = f"{scope.sql(compare_expression or expression)} as theirs"
    theirs = grouped(scope, figure, compare_group_by or group_by, other)
    gap = "abs(coalesce(ours, 0) - coalesce(theirs, 0))"
    gap += (
        f" / nullif(ours, 0) > {scope.sql(tolerance_percent)}"
        if tolerance_percent
        else f" > {scope.sql(tolerance)}"
    )
    return Rule(
        f"select * from {ours} {'natural full' if group_by else 'cross'} join {theirs} where {gap}"
    )


@expectation
def expect_table_row_count_to_equal_other_table(
    scope: Scope, rows: Rows, factor: Any = 1, **options: Any
) -> Rule:
    theirs = "count(*)" if factor == 1 else f"count(*) * {factor}"
    return expect_table_aggregation_to_equal_other_table(
        scope, rows, expression="count(*)", compare_expression=theirs, **options
    )


@expectation
def expect_row_values_to_have_recent_data(
    scope: Scope, rows: Rows, column_name: str, datepart: str, interval: Any
) -> Rule:
    column = scope.sql(column_name)
    rule = recent(rows, column, datepart, interval, [])
    return (
        rule
        if rule.own
        else recent(rows.where(f"{column} <= now()"), column, datepart, interval, [])
    )


_FAMILIES: dict[str, Converter] = {
    "column_values_to_be_in_set": partial(_in_set, "*"),
    "column_distinct_values_to_be_in_set": partial(_in_set, "distinct {}"),
    "column_values_to_match_regex": partial(_regex, True),
    "column_values_to_match_regex_list": partial(_regex, True),
    "column_values_to_not_match_regex": partial(_regex, False),
    "column_values_to_not_match_regex_list": partial(_regex, False),
    "column_values_to_match_like_pattern": partial(_like, "like"),
    "column_values_to_match_like_pattern_list": partial(_like, "like"),
    "column_values_to_not_match_like_pattern": partial(_like, "not like"),
    "column_values_to_not_match_like_pattern_list": partial(_like, "not like"),
    "column_values_to_be_increasing": partial(_monotonic, ">"),
    "column_values_to_be_decreasing": partial(_monotonic, "<"),
    "column_min_to_be_between": partial(_aggregate_between, "min({})"),
    "column_max_to_be_between": partial(_aggregate_between, "max({})"),
    "column_sum_to_be_between": partial(_aggregate_between, "sum({})"),
    "column_mean_to_be_between": partial(_aggregate_between, "avg({})"),
    "column_median_to_be_between": partial(_aggregate_between, "quantile_cont({}, 0.5)"),
    "column_quantile_values_to_be_between": partial(_aggregate_between, "quantile_cont({}, {})"),
    "column_stdev_to_be_between": partial(_aggregate_between, "stddev({})"),
    "column_unique_value_count_to_be_between": partial(_aggregate_between, "count(distinct {})"),
    "column_proportion_of_unique_values_to_be_between": partial(
        _aggregate_between, "count(distinct {0}) / nullif(count({0}), 0)"
    ),
    "column_distinct_count_to_equal": partial(_distinct_count, "="),
    "column_distinct_count_to_be_greater_than": partial(_distinct_count, ">"),
    "column_distinct_count_to_be_less_than": partial(_distinct_count, "<"),
    "table_row_count_to_equal_other_table_times_factor": (
        expect_table_row_count_to_equal_other_table
    ),
}
CONVERTERS.update(
    {(EXPECTATIONS, f"expect_{name}"): convert for name, convert in _FAMILIES.items()}
)

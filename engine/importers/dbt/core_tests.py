"""Converts dbt's four tests and those of dbt-utils into rules that fail on the same rows.

A function has its test's name and arguments, so an argument that it lacks is never ignored.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from gatepost.engine.importers.dbt.tables import Scope
from gatepost.engine.importers.pipelines import Unconvertible
from gatepost.engine.importers.rules import MEASURED, Rows, Rule, operand
from gatepost.engine.importers.translation import identifier

Converter = Callable[..., Rule]
CONVERTERS: dict[tuple[str, str], Converter] = {}
"""By the package and name of the test."""
EXPECTATIONS = "dbt_expectations"
_FIXED_PERIODS = ("second", "minute", "hour", "day", "week")


def converts(package: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS[package, converter.__name__] = converter
        return converter

    return register


def bounds(scope: Scope, low: Any, high: Any, *, strictly: bool) -> dict[str, str]:
    names = ("above", "below") if strictly else ("at_least", "at_most")
    given = zip(names, (low, high), strict=True)
    return {name: scope.sql(bound) for name, bound in given if bound is not None}


def recent(rows: Rows, column: str, period: str, number: Any, groups: list[str]) -> Rule:
    if not str(number).isdecimal():
        raise Unconvertible("its interval is not a whole number")
    if (period := period.lower()) in _FIXED_PERIODS:
        return rows.fresh(column, timedelta(**{f"{period}s": int(number)}), groups)
    return rows.newest_since(column, f"now() - interval {number} {period}", groups)


def listed_columns(scope: Scope, columns: Any, quote: bool) -> list[str]:
    if not (isinstance(columns, list) and columns):
        raise Unconvertible("its columns are not a list")
    return [identifier(str(name)) for name in columns] if quote else scope.each_sql(columns)


@converts("dbt")
def not_null(scope: Scope, rows: Rows, column_name: str) -> Rule:
    return rows.not_null(scope.sql(column_name))


@converts("dbt")
def unique(scope: Scope, rows: Rows, column_name: str) -> Rule:
    return rows.unique([scope.sql(column_name)])


@converts("dbt")
def accepted_values(
    scope: Scope, rows: Rows, column_name: str, values: Any, quote: bool = True
) -> Rule:
    column, listed = operand(scope.sql(column_name)), scope.values(values, quote)
    others = rows.clause(f"{column} not in ({listed})")
    query = f"select {column}, count(*) as n_records {others} group by {column}"
    return replace(rows.each(f"{column} in ({listed})"), query=query)


@converts("dbt")
def relationships(scope: Scope, rows: Rows, column_name: str, to: str, field: str) -> Rule:
    return relationships_where(scope, rows, column_name, to, field)


@converts("dbt_utils")
def relationships_where(
    scope: Scope, rows: Rows, column_name: str, to: str, field: str,
    from_condition: str | None = None, to_condition: str | None = None,
) -> Rule:  # fmt: skip
    other = scope.other(to)
    if to_condition:
        other = f"(select * from {other} where {scope.sql(to_condition)})"
    rows = rows.where(scope.optional_sql(from_condition))
    return rows.found_in([scope.sql(column_name)], other, [scope.sql(field)])


@converts("dbt_utils")
def not_accepted_values(
    scope: Scope, rows: Rows, column_name: str, values: Any, quote: bool = True
) -> Rule:
    column, listed = operand(scope.sql(column_name)), scope.values(values, quote)
    query = f"select distinct {column} {rows.clause(f'{column} in ({listed})')}"
    return replace(rows.each(f"{column} not in ({listed})"), query=query)


@converts("dbt_utils")
def accepted_range(
    scope: Scope, rows: Rows, column_name: str,
    min_value: Any = None, max_value: Any = None, inclusive: bool = True,
) -> Rule:  # fmt: skip
    return rows.within(
        scope.sql(column_name), bounds(scope, min_value, max_value, strictly=not inclusive)
    )


@converts("dbt_utils")
def expression_is_true(
    scope: Scope, rows: Rows, expression: str, column_name: str | None = None
) -> Rule:
    return rows.each(scope.sql(f"{column_name or ''} {expression}"))


@converts("dbt_utils")
def unique_combination_of_columns(
    scope: Scope, rows: Rows, combination_of_columns: Any, quote_columns: bool = False,
) -> Rule:  # fmt: skip
    return rows.unique(listed_columns(scope, combination_of_columns, quote_columns), skip=None)


@converts("dbt_utils")
def not_empty_string(
    scope: Scope, rows: Rows, column_name: str, trim_whitespace: bool = True
) -> Rule:
    column = scope.sql(column_name)
    value = f"trim({column})" if trim_whitespace else column
    return rows.each(f"{value} <> ''", f"{value} = ''")


@converts("dbt_utils")
def at_least_one(scope: Scope, rows: Rows, column_name: str, group_by_columns: Any = None) -> Rule:
    present = f"count({scope.sql(column_name)})"
    return rows.totals(present, f"{MEASURED} > 0", scope.each_sql(group_by_columns))


@converts("dbt_utils")
def not_constant(scope: Scope, rows: Rows, column_name: str, group_by_columns: Any = None) -> Rule:
    distinct = f"count(distinct {scope.sql(column_name)})"
    return rows.totals(distinct, f"{MEASURED} <> 1", scope.each_sql(group_by_columns))


@converts("dbt_utils")
def not_null_proportion(
    scope: Scope, rows: Rows, column_name: str, at_least: Any,
    at_most: Any = 1, group_by_columns: Any = None,
) -> Rule:  # fmt: skip
    limits = f"{scope.sql(at_least)} * count(*) and {scope.sql(at_most)} * count(*)"
    present = f"count({scope.sql(column_name)})"
    return rows.totals(present, f"{MEASURED} between {limits}", scope.each_sql(group_by_columns))


@converts("dbt_utils")
def recency(
    scope: Scope, rows: Rows, field: str, datepart: str, interval: Any,
    ignore_time_component: bool = False, group_by_columns: Any = None,
) -> Rule:  # fmt: skip
    column, groups = scope.sql(field), scope.each_sql(group_by_columns)
    if ignore_time_component:
        earliest = f"(now() - interval {scope.sql(interval)} {datepart})::date"
        return rows.newest_since(f"cast({column} as date)", earliest, groups)
    return recent(rows, column, datepart, interval, groups)


def grouped(scope: Scope, figure: str, groups: Any, clause: str) -> str:
    """Returns a subquery with the figure of each group, whose keys are named for a natural join."""
    keys = "".join(f"{key} as key_{n}, " for n, key in enumerate(scope.each_sql(groups)))
    return f"(select {keys}{figure} {clause}{' group by all' if keys else ''})"


def _counts(scope: Scope, rows: Rows, other: str, groups: Any, gap: str, failing: str) -> Rule:
    """Compares two tables' row counts. As in dbt-utils, a group that one table lacks is skipped."""
    ours = grouped(scope, "count(*) as ours", groups, rows.clause())
    theirs = grouped(scope, "count(*) as theirs", groups, f"from {scope.other(other)}")
    joined = f"{ours} {'natural' if groups else 'cross'} join {theirs}"
    return Rule(f"select *, {gap} from {joined} where {failing}", weighted=True)


@converts("dbt_utils")
def equal_rowcount(
    scope: Scope, rows: Rows, compare_model: str, group_by_columns: Any = None
) -> Rule:
    gap = "abs(ours - theirs) as diff_count"
    return _counts(scope, rows, compare_model, group_by_columns, gap, "ours <> theirs")


@converts("dbt_utils")
def fewer_rows_than(
    scope: Scope, rows: Rows, compare_model: str, group_by_columns: Any = None
) -> Rule:
    gap = "greatest(ours - theirs, 1) as row_count_delta"
    return _counts(scope, rows, compare_model, group_by_columns, gap, "ours >= greatest(theirs, 1)")


def _differing(ours: str, theirs: str) -> str:
    return (
        f"select 'a_minus_b' as which_diff, * from ({ours} except {theirs}) "
        f"union all select 'b_minus_a', * from ({theirs} except {ours})"
    )


@converts("dbt_utils")
def cardinality_equality(scope: Scope, rows: Rows, column_name: str, to: str, field: str) -> Rule:
    ours = f"select {scope.sql(column_name)}, count(*) {rows.clause()} group by 1"
    return Rule(
        _differing(ours, f"select {scope.sql(field)}, count(*) from {scope.other(to)} group by 1")
    )


@converts("dbt_utils")
def equality(
    scope: Scope, rows: Rows, compare_model: str,
    compare_columns: Any = None, exclude_columns: Any = None,
) -> Rule:  # fmt: skip
    left_out = ", ".join(scope.each_sql(exclude_columns))
    columns = ", ".join(scope.each_sql(compare_columns)) or (
        "*" + (f" exclude ({left_out})" if left_out else "")
    )
    ours, theirs = (
        f"select {columns} {rows.clause()}",
        f"select {columns} from {scope.other(compare_model)}",
    )
    if not compare_columns:
        # This puts their columns in our order.
        theirs = f"(({ours} limit 0) union all by name {theirs})"
    return Rule(_differing(ours, theirs), weighted=True)


@converts("dbt_utils")
def sequential_values(
    scope: Scope, rows: Rows, column_name: str,
    interval: Any = 1, datepart: str | None = None, group_by_columns: Any = None,
) -> Rule:  # fmt: skip
    column, step = scope.sql(column_name), scope.sql(interval)
    previous = f"lag({column}) over ({window(scope, group_by_columns, column)})"
    step = f"interval {step} {datepart}" if datepart else step
    return Rule(f"select * {rows.clause()} qualify {column} <> {previous} + {step}")


@converts("dbt_utils")
def mutually_exclusive_ranges(
    scope: Scope, rows: Rows, lower_bound_column: str, upper_bound_column: str,
    partition_by: str | None = None, gaps: str = "allowed", zero_length_range_allowed: bool = False,
) -> Rule:  # fmt: skip
    low, high = scope.sql(lower_bound_column), scope.sql(upper_bound_column)
    if not (before := {"not_allowed": "=", "allowed": "<=", "required": "<"}.get(gaps)):
        raise Unconvertible(f"`gaps: {gaps}` means nothing to dbt-utils")
    # It may list several columns.
    partition_by = f"({partition_by})" if "," in (partition_by or "") else partition_by
    following = f"lead({low}) over ({window(scope, partition_by, f'{low}, {high}')})"
    is_last = f"row_number() over ({window(scope, partition_by, f'{low} desc, {high} desc')}) = 1"
    has_length = f"coalesce({low} {'<=' if zero_length_range_allowed else '<'} {high}, false)"
    fits = f"coalesce({high} {before} {following}, {is_last})"
    return Rule(f"select * {rows.clause()} qualify not ({has_length} and {fits})")


def window(scope: Scope, groups: Any, order: str) -> str:
    keys = ", ".join(scope.each_sql(groups))
    return (f"partition by {keys} " if keys else "") + f"order by {order}"

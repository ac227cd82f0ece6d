"""The tests of dbt-expectations that are about a table's columns, and not its rows.

They compare names in one case, so their `transform` changes nothing.
"""

from typing import Any

from gatepost.engine.importers.dbt.core_tests import EXPECTATIONS, converts
from gatepost.engine.importers.dbt.tables import Scope
from gatepost.engine.importers.pipelines import Unconvertible
from gatepost.engine.importers.rules import Rows, Rule, column_of_type, name_of
from gatepost.engine.tables.session import literal
from gatepost.engine.tables.table import Kind

expectation = converts(EXPECTATIONS)
_COLUMNS = "from (describe input)"
_NAME = "lower(column_name)"
_TYPES = {
    Kind.INTEGER: "INT",
    Kind.NUMBER: "INT|DECIMAL",
    Kind.DATE: "^DATE",
    Kind.TIMESTAMP: "^TIMESTAMP",
    Kind.BOOLEAN: "BOOLEAN",
    Kind.TEXT: "VARCHAR",
}
"""A pattern for the DuckDB types that each kind of column has in a run's copy."""


def _names(columns: Any) -> str:
    if not (isinstance(columns, list) and columns):
        raise Unconvertible("its columns are not a list")
    return ", ".join(literal(str(name).lower()) for name in columns)


def _lacking(columns: Any) -> str:
    return f"select unnest([{_names(columns)}]) as lacking except select {_NAME} {_COLUMNS}"


@expectation
def expect_column_to_exist(scope: Scope, rows: Rows, column_name: str, transform: str = "") -> Rule:
    return Rule(_lacking([column_name]))


@expectation
def expect_table_columns_to_contain_set(
    scope: Scope, rows: Rows, column_list: Any, transform: str = ""
) -> Rule:
    return Rule(_lacking(column_list))


@expectation
def expect_table_columns_to_not_contain_set(
    scope: Scope, rows: Rows, column_list: Any, transform: str = ""
) -> Rule:
    return Rule(f"select column_name {_COLUMNS} where {_NAME} in ({_names(column_list)})")


@expectation
def expect_table_columns_to_match_set(
    scope: Scope, rows: Rows, column_list: Any, transform: str = ""
) -> Rule:
    others = f"select column_name {_COLUMNS} where {_NAME} not in ({_names(column_list)})"
    return Rule(f"{others} union all ({_lacking(column_list)})")


@expectation
def expect_table_columns_to_match_ordered_list(
    scope: Scope, rows: Rows, column_list: Any, transform: str = ""
) -> Rule:
    return Rule(f"select list({_NAME}) as found {_COLUMNS} having found <> [{_names(column_list)}]")


@expectation
def expect_table_column_count_to_equal(scope: Scope, rows: Rows, value: Any) -> Rule:
    return Rule(f"select count(*) as found {_COLUMNS} having found <> {scope.sql(value)}")


@expectation
def expect_column_values_to_be_in_type_list(
    scope: Scope, rows: Rows, column_name: str, column_type_list: Any
) -> Rule:
    known = [column_of_type(column_name, str(type_)) for type_ in column_type_list]
    name = name_of(scope.sql(column_name))
    if not (name and any(known)):
        raise Unconvertible("a run's copy does not keep that type")
    types = dict.fromkeys("FLOAT|DOUBLE" if c.floating else _TYPES[c.kind] for c in known if c)
    # A column with no values may have no type.
    wrong = f"not regexp_matches(column_type, '{'|'.join(types)}|NULL')"
    return Rule(
        f"select column_type {_COLUMNS} where {_NAME} = {literal(name.lower())} and {wrong}",
        difference="it is looser: it checks the kind of value, and not the exact type",
    )


@expectation
def expect_column_values_to_be_of_type(
    scope: Scope, rows: Rows, column_name: str, column_type: str
) -> Rule:
    return expect_column_values_to_be_in_type_list(scope, rows, column_name, [column_type])

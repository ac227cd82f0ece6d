# ruff: noqa: E501 - SQL and cases read best unbroken

import json
from datetime import UTC, datetime

import duckdb
import pytest

from gatepost.engine.checks.base import Subject
from gatepost.engine.checks.registry import CHECKS
from gatepost.engine.checks.runner import run_checks
from gatepost.engine.importers.dbt.project import convert_dbt
from gatepost.engine.tables.session import session
from tests.support.dbt import DAMAGES, SHOP, verdicts
from tests.support.dbt_manifests import ORDERS, generic, manifest
from tests.support.dbt_packages import PACKAGE_TESTS
from tests.support.projects import gatepost


def converted(folder, *tests, **options):
    return convert_dbt(manifest(folder, *tests, **options), "env:SHOP")


def checks_of(conversion):
    assert conversion.not_converted == []
    return conversion.pipelines[0].checks


def judged(folder, checks, damage):
    """Runs the checks on the shop's tables, damaged by that SQL."""
    tables = {}
    with session(files=[folder / name for name in ("orders", "customers", "raw_orders")]) as opened:
        opened.db.execute((SHOP / "raw.sql").read_text())
        opened.db.execute(
            "create table orders as from raw.orders; create table customers as from raw.customers"
        )
        opened.db.execute(damage)
        for name in ("orders", "customers", "raw.orders"):
            tables[name.replace(".", "_")] = opened.save(
                f"FROM {name}", folder / name.replace(".", "_")
            )
    valid = [
        CHECKS[type_].model_validate(options)
        for check in checks
        for type_, options in check.items()
    ]
    return verdicts(
        run_checks(valid, Subject(tables["orders"], datetime.now(UTC).date(), {}, tables))
    )


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["none", *dict.fromkeys(case[3] for case in PACKAGE_TESTS)])
def test_the_tests_of_packages_fail_as_they_do_in_dbt(tmp_path, damage):
    tests = []
    for name, column, arguments, fails_on in PACKAGE_TESTS:
        if damage in ("none", fails_on):
            own = {key: value for key, value in arguments.items() if key != "where"}
            tests.append(generic(name, column, {"where": arguments.get("where")}, **own))
    found = judged(tmp_path, checks_of(converted(tmp_path, *tests)), DAMAGES[damage])
    assert list(found.values()) == ["pass" if damage == "none" else "fail"] * len(tests)


def test_only_null_is_empty_as_in_dbt(tmp_path):
    tests = (
        generic("not_null", "status"),
        generic("unique", "code"),
        generic("accepted_values", "status", values=["paid", "open", "void"]),
        generic("relationships", "code", to="source('raw', 'orders')", field="code"),
        generic("dbt_utils.not_empty_string", "code", {"where": "id > 2"}),
    )
    damage = "update orders set status = '', code = '' where id < 3; update orders set code = null where id = 3"
    found = judged(tmp_path, checks_of(converted(tmp_path, *tests)), damage)
    assert found == {"t0": "pass", "t1": "fail", "t2": "fail", "t3": "fail", "t4": "pass"}


def test_a_known_type_gives_one_of_gateposts_own_checks(tmp_path):
    types = {"id": "BIGINT", "discount": "DOUBLE", "code": "VARCHAR"}
    catalog = {
        ORDERS: {"columns": {name: {"name": name, "type": type_} for name, type_ in types.items()}}
    }
    (tmp_path / "catalog.json").write_text(json.dumps({"nodes": catalog}))
    tests = [generic("not_null", name) for name in types]
    tests += [
        generic("unique", "id", {"where": "status = 'paid'"}),
        generic("dbt_utils.accepted_range", "id", min_value=1),
    ]
    tests += [
        generic("unique", "id", {"where": "code is not null"}),
        generic("unique", "id", {"error_if": ">5", "warn_if": ">5"}),
    ]
    assert [[*check] for check in checks_of(converted(tmp_path, *tests))] == [
        ["not_null"], ["query"], ["query"], ["unique"], ["value_range"], ["query"], ["query"],
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"severity": "WARN"}, "warn"),
        ({"severity": "warn", "warn_if": ">2"}, "pass"),
        ({"error_if": ">2"}, "warn"),
        ({"error_if": ">= 2"}, "fail"),
        ({"error_if": "> 2", "warn_if": "> 2"}, "pass"),
        ({"error_if": "between 1 and 2"}, "fail"),
        ({"error_if": ">1", "limit": 1}, "warn"),
        ({"where": "id = 1 or id = 5", "error_if": ">1"}, "warn"),
    ],
)
def test_thresholds_count_what_dbt_counts(tmp_path, config, expected):
    """Four rows hold two values that are not accepted."""
    checks = checks_of(
        converted(
            tmp_path, generic("accepted_values", "status", config, values=["paid", "open", "void"])
        )
    )
    assert judged(tmp_path, checks, "update orders set status = 'x' || id % 2 where id < 5") == {
        "t0": expected
    }


@pytest.mark.parametrize(
    ("adapter", "test"),
    [
        (
            "bigquery",
            generic(
                "dbt_utils.mutually_exclusive_ranges",
                lower_bound_column="id",
                upper_bound_column="id + 6",
                partition_by="customer_id, status",
            ),
        ),
        (
            "postgres",
            generic(
                "dbt_utils.expression_is_true", expression="id / 100 = 0 and amount / 1000 > 0"
            ),
        ),
        (
            "snowflake",
            generic(
                "dbt_utils.expression_is_true", expression="dateadd(day, -id, day) = '2020-01-01'"
            ),
        ),
        (
            "snowflake",
            generic("dbt_expectations.expect_column_values_to_match_regex", "id", regex=r"^\\d+$"),
        ),
        ("bigquery", generic("dbt_utils.expression_is_true", "`status`", expression='!= "lost"')),
        (
            "bigquery",
            {
                "raw_code": "select * from {{ ref('orders') }} o where safe_divide(o.id, 0) is not null"
            },
        ),
    ],
)
def test_a_warehouses_sql_keeps_its_meaning(tmp_path, adapter, test):
    assert judged(tmp_path, checks_of(converted(tmp_path, test, adapter=adapter)), "select 1") == {
        "t0": "pass"
    }


def test_a_querys_own_names_do_not_hide_a_table(tmp_path):
    code = """{{ config(tags=['a']) }}
        with input as (select * from {{ ref('orders') }}), customers as (select * from {{ ref('customers') }} where false)
        select orders.id from {{ ref('orders') }} where customer_id not in (select id from {{ ref('customers') }})"""
    conversion = converted(tmp_path, {"raw_code": code})
    [check] = checks_of(conversion)
    assert list(conversion.pipelines[0].inputs) == ["customers_"]
    assert "FROM source AS orders" in check["query"]["sql"]


def test_a_query_may_name_a_columns_schema_and_tells_orders_from_Orders(tmp_path):
    codes = ("select main.customers.id from main.customers", 'select id from "Customers"')
    tests = ({"raw_code": code} for code in codes)
    checks = checks_of(converted(tmp_path, *tests, orders={"alias": "Customers"}))
    assert [check["query"]["sql"] for check in checks] == [
        "SELECT customers.id FROM customers",
        "SELECT id FROM input",
    ]


def test_a_model_that_is_a_file_is_pointed_out(tmp_path):
    external = {"config": {"materialized": "external"}}
    [note] = converted(tmp_path, generic("unique", "id"), orders=external).notes
    assert "dbt keeps orders in files" in note


@pytest.mark.parametrize(
    ("test", "said"),
    [
        (generic("is_even", "id"), "Run `dbt compile`"),
        (
            generic("unique", "id", {"where": "__recent__"})
            | {"depends_on": {"macros": ["macro.shop.get_where_subquery"]}},
            "own macro",
        ),
        (generic("dbt_utils.accepted_range", "id", min_value="{{ var('low') }}"), "Jinja"),
        (generic("dbt_utils.equality", compare_model="ref('customers')", precision=2), "precision"),
        (
            generic("relationships", "id", to="ref('absent')", field="id"),
            "not among the manifest's tables",
        ),
        (
            generic("dbt_utils.expression_is_true", expression="my_udf(id) > 0"),
            "no function my_udf()",
        ),
        (generic("dbt_utils.expression_is_true", expression="id >"), "cannot be read"),
        (
            generic("dbt_expectations.expect_column_values_to_match_regex", "code", regex="a(?!b)"),
            "lookaround",
        ),
        (
            generic(
                "dbt_expectations.expect_column_values_to_match_regex_list", "code", regex_list=[]
            ),
            "no list of patterns",
        ),
        ({"raw_code": "select * from {{ ref('orders') }}, audit.log"}, "audit.log"),
        (
            {"raw_code": "select '{{ run_started_at }}'", "compiled_code": "select '2020'"},
            "when dbt compiled it",
        ),
        ({"raw_code": "select 1", "depends_on": {}}, "no model or source"),
    ],
)
def test_what_cannot_be_converted_is_listed(tmp_path, test, said):
    conversion = converted(tmp_path, test, generic("unique", "id"))
    [remark] = conversion.not_converted
    assert (conversion.converted, remark.test, said in remark.reason) == (1, "t0", True), (
        remark.reason
    )
    assert [(len(p.checks), p.inputs) for p in conversion.pipelines] == [(1, {})]


def test_a_test_that_the_project_overrides_is_taken_from_its_compiled_sql(tmp_path):
    test = generic("not_null", "code") | {
        "compiled_code": 'select * from "shop"."main"."orders" where code = \'\''
    }
    [check] = checks_of(converted(tmp_path, test, macros={"macro.shop.default__test_not_null": {}}))
    assert check["query"]["sql"] == "SELECT * FROM input WHERE code = ''"


@pytest.mark.parametrize(
    ("adapter", "orders", "source"),
    [
        (
            "postgres",
            {"alias": "Orders", "relation_name": '"shop"."main"."Orders"'},
            {"table": 'main."Orders"'},
        ),
        (
            "snowflake",
            {"alias": "ORDERS", "relation_name": "shop.main.ORDERS"},
            {"table": "MAIN.ORDERS"},
        ),
        ("snowflake", {"alias": "a$b", "relation_name": "shop.main.a$b"}, {"table": 'MAIN."A$B"'}),
        ("mysql", {"alias": "A b.c", "relation_name": "`main`.`A b.c`"}, {"table": 'main."A b.c"'}),
        ("snowflake", {}, {"table": '"main"."orders"'}),
        (
            "duckdb",
            {"config": {"materialized": "ephemeral"}, "compiled_code": "select 1"},
            {"query": "select 1"},
        ),
    ],
)
def test_a_table_is_found_where_dbt_put_it(tmp_path, adapter, orders, source):
    [pipeline] = converted(
        tmp_path, generic("unique", "id"), adapter=adapter, orders=orders
    ).pipelines
    assert pipeline.source == {"database": "env:SHOP", **source}


def test_a_source_in_another_database_is_named_in_full(tmp_path):
    raw = {
        "database": "lake",
        "relation_name": "lake.raw.orders",
        "loaded_at_field": "loaded::timestamp",
    }
    raw["freshness"] = {"warn_after": {"count": 1, "period": "hour"}, "error_after": {}}
    [pipeline] = converted(tmp_path, raw=raw).pipelines
    assert (pipeline.name, pipeline.source["table"]) == ("raw_orders", "lake.raw.orders")
    assert [check["query"]["severity"] for check in pipeline.checks] == ["warn"]


def test_the_command_writes_a_project_that_runs_and_overwrites_nothing(tmp_path, monkeypatch):
    path = manifest(tmp_path, generic("unique", "id"), generic("is_even", "id"))
    command = ("import", "dbt", path, "--database", "env:SHOP")
    outcome = gatepost(*command)
    assert (
        outcome.code == 0
        and "Converted 1 of 2 tests" in outcome.out
        and "t1 (orders)" in outcome.out
    )
    written = tmp_path / "rules/orders.yml"
    assert "\n#   t1\n" in written.read_text()
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        db.execute("create table orders as select 1 as id from range(2)")
    monkeypatch.setenv("SHOP", "duckdb:///shop.duckdb")
    assert gatepost("run", "orders").code == 1
    written.write_text("# edited")
    assert (gatepost(*command).code, written.read_text()) == (2, "# edited")


@pytest.mark.parametrize(
    ("text", "database", "said"),
    [
        (None, "env:SHOP", "no such file"),
        ('{"nodes": {', "env:SHOP", "not a whole dbt manifest"),
        (
            '{"nodes": {}, "metadata": {"dbt_schema_version": "dbt/catalog/v1.json"}}',
            "env:SHOP",
            "dbt's catalog",
        ),
        ('\ufeff{"nodes": {}}', "env:SHOP", "Nothing in"),
        ("{}", "mysql://owner:secret@127.0.0.1/shop", "keep the address in that setting"),
    ],
)
def test_a_bad_request_writes_nothing(tmp_path, text, database, said):
    if text:
        (tmp_path / "manifest.json").write_text(text)
    outcome = gatepost("import", "dbt", "manifest.json", "--database", database)
    assert (outcome.code, said in outcome.err, "secret" in outcome.err) == (2, True, False), (
        outcome.err
    )
    assert not (tmp_path / "rules").exists()


def test_an_unquoted_number_equals_the_texts_that_spell_it(tmp_path):
    checks = checks_of(
        converted(tmp_path, generic("accepted_values", "code", values=[7], quote=False))
    )
    assert judged(tmp_path, checks, "update orders set code = '007'") == {"t0": "pass"}
    assert judged(tmp_path, checks, "update orders set code = '008'") == {"t0": "fail"}


def test_a_singular_test_may_give_one_name_twice(tmp_path):
    join = (
        "select * from {{ ref('orders') }} a join {{ ref('orders') }} b on a.id = b.id where a.id"
    )
    tests = ({"raw_code": f"{join} < 0"}, {"raw_code": f"{join} > 0"})
    found = judged(tmp_path, checks_of(converted(tmp_path, *tests)), DAMAGES["none"])
    assert found == {"t0": "pass", "t1": "fail"}

import json
import textwrap

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gatepost.engine.config.yaml_text import flow
from tests.support.contracts import CASES, CONTRACT, options, rule
from tests.support.projects import gatepost


def results(pipeline):
    run = gatepost("run", pipeline, "--json").json
    assert run["status"] != "failed", run["message"]
    return {check["id"]: check["standing"] for check in run["steps"][0]["checks"]}


def test_a_contract_becomes_pipelines_that_run(tmp_path):
    (tmp_path / "sales.yaml").write_text(CONTRACT)
    (tmp_path / "orders.csv").write_text("id,Shop Code,day\n1,007,02/01/2020\n1,1.10,01/01/2020\n")
    (tmp_path / "shops.csv").write_text("code\n007\n1.1\n")
    imported = gatepost("import", "odcs", "sales.yaml", "--source", "orders.csv", "--json").json
    assert imported["pipelines"] == ["orders", "shops"]
    assert [remark["test"] for remark in imported["not_converted"]] == [
        "plausible",
        "theirs",
        "latency",
    ]
    assert "retention" in " ".join(imported["notes"])
    assert results("orders") == {
        "id_required": "passed", "primary_key": "failed", "day_range": "failed",
        "Shop Code_invalidValues": "passed", "Shop Code_foreign_key": "failed",
    }  # fmt: skip
    assert "code: {type: text, private: true" in (tmp_path / "rules/orders.yml").read_text()
    assert results("shops") == {"code_unique": "passed"}
    assert "1.10" not in gatepost("rows", 1, 0).out
    assert gatepost("import", "odcs", "sales.yaml", "--source", "orders.csv").code == 2


@pytest.mark.slow
def test_each_rule_keeps_the_standards_meaning(tmp_path):
    """Each case is a table of its own, so that one import and two runs of each try them all."""
    tables = [
        {"name": f"t{n}", "physicalName": "t", "properties": [{"name": "v", **case[0]}]}
        for n, case in enumerate(CASES.values())
    ]
    (tmp_path / "all.json").write_text(json.dumps({"apiVersion": "v3.0.2", "schema": tables}))
    assert (
        gatepost("import", "odcs", "all.json", "--source", "{table}.parquet", "--json").json[
            "not_converted"
        ]
        == []
    )
    for number, (case, (_, good, bad)) in enumerate(CASES.items()):
        for values, expected in ((good, "passed"), (bad, "failed")):
            pq.write_table(pa.table({"v": values}), tmp_path / "t.parquet")
            assert list(results(f"t{number}").values()) == [expected], case


def test_a_database_a_warning_and_a_latency(tmp_path):
    (tmp_path / "c.yml").write_text(
        textwrap.dedent("""
        apiVersion: v3.1.0
        servers: [{type: postgres, schema: sales}]
        schema:
          - name: orders
            properties: [{name: day, logicalType: date, physicalType: timestamp}]
            quality: [{metric: rowCount, mustBeGreaterThan: 10, severity: warning}]
        slaProperties: [{property: latency, value: 36, unit: hours, element: orders.day}]
        """)
    )
    assert gatepost("import", "odcs", "c.yml", "--database", "env:WAREHOUSE").code == 0
    written = (tmp_path / "rules/orders.yml").read_text()
    for part in (
        "table: sales.orders",
        "day: timestamp",
        "at_least: 11, severity: warn",
        "max_age: 36h",
    ):
        assert part in written


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("apiVersion: v2.2.2", "version 3"),
        ("apiVersion: v3.0.0\nschema: [", "not YAML"),
        ("apiVersion: v3.0.0\nschema:\n  - name: t\n    properties: 3", "c.yml:4"),
        ("apiVersion: v3.0.0\nschema: [{id: t}]", "has no `name`"),
        ("apiVersion: v3.0.0\nschema: []", "Nothing in"),
    ],
)
def test_a_bad_contract_writes_nothing(tmp_path, text, said):
    (tmp_path / "c.yml").write_text(text)
    outcome = gatepost("import", "odcs", "c.yml", "--source", "t.csv")
    assert (outcome.code, said in outcome.err, (tmp_path / "rules").exists()) == (2, True, False)


def test_a_tables_name_cannot_lead_out_of_the_project(tmp_path):
    tables = [
        {"name": name, "properties": [{"name": "a"}]} for name in ("../../x", "gatepost", "X")
    ]
    (tmp_path / "c.json").write_text(json.dumps({"apiVersion": "v3.0.0", "schema": tables}))
    imported = gatepost("import", "odcs", "c.json", "--source", "t.csv", "--json").json
    assert imported["pipelines"] == ["x", "gatepost_table", "X_2"]


def import_table(tmp_path, *properties, **more):
    table = {"name": "t", "properties": properties, **more}
    (tmp_path / "c.json").write_text(json.dumps({"apiVersion": "v3.1.0", "schema": [table]}))
    return gatepost("import", "odcs", "c.json", "--source", "t.parquet", "--json").json


def test_whatever_is_not_converted_is_listed(tmp_path):
    imported = import_table(
        tmp_path,
        {"name": "a", "enum": ["SE"], "requierd": True, "examples": ["SE"]},
        {"name": "b", **options("timestamp", timezone=True)},
        {"name": "c", "logicalType": "string", "physicalType": "varchar(2)"},
        {"name": "d", "logicalType": "decimal"},
        {"name": "e", **rule("nullValues", mustBeLesThan=3, arguments={"where": "x"})},
        {"name": "f", **options("number", multipleOf=0)},
        qualty=[],
    )
    assert [remark["test"] for remark in imported["not_converted"]] == [
        "a_enum", "a_requierd", "b_timezone", "e_nullValues_mustBeLesThan", "e_nullValues_where",
        "f_multipleOf", "t_qualty",
    ]  # fmt: skip
    assert [remark["test"] for remark in imported["differences"]] == ["c", "d"]


def test_any_classification_but_an_open_one_is_private(tmp_path):
    import_table(
        tmp_path,
        {"name": "a", "classification": "personal"},
        {"name": "b", "classification": "Public"},
        {"name": "c", "classification": "C3", "properties": [{"name": "zip"}]},
        {"name": "d", "items": {"properties": [{"name": "ssn", "classification": "pii"}]}},
    )
    row = {"a": ["hide-a"], "b": ["shown"], "c": [{"zip": "hide-c"}], "d": [[{"ssn": "hide-d"}]]}
    pq.write_table(pa.table(row), tmp_path / "t.parquet")
    assert gatepost("run", "t").code == 0
    shown = gatepost("rows", 1, "source").out
    assert "shown" in shown and "hide" not in shown


@pytest.mark.parametrize(("text", "code"), [("-7", 0), ("(7)", 2), ("7-", 2), ("1,200", 2)])
def test_an_integer_is_written_plainly(tmp_path, text, code):
    import_table(tmp_path, {"name": "n", "logicalType": "integer"})
    pq.write_table(pa.table({"n": [text]}), tmp_path / "t.parquet")
    assert gatepost("run", "t").code == code


def import_tables(tmp_path, server, *tables, place=("--database", "env:WAREHOUSE")):
    contract = {"apiVersion": "v3.1.0", "servers": [server], "schema": tables}
    (tmp_path / "c.json").write_text(json.dumps(contract))
    imported = gatepost("import", "odcs", "c.json", *place, "--json").json
    assert (imported["not_converted"], gatepost("validate").code) == ([], 0)
    return imported["pipelines"]


@pytest.mark.parametrize(
    ("server", "name", "table"),
    [
        ({"type": "kafka"}, "orders.avro.v1", '"orders.avro.v1"'),
        ({"type": "postgres", "schema": "Sales"}, "Order Lines", '"Sales"."Order Lines"'),
        ({"type": "postgres", "schema": "a.b"}, 'say "hi"', '"a.b"."say ""hi"""'),
        ({"type": "postgres", "schema": "other"}, 'sales."a.b"', 'sales."a.b"'),
        ({"type": "snowflake"}, "SHOP.SALES.ORDERS", '"SHOP"."SALES"."ORDERS"'),
        ({"type": "sqlserver"}, "[dbo].[Order Lines]", 'dbo."Order Lines"'),
        ({"type": "bigquery"}, "`my-shop.sales.orders`", '"my-shop".sales.orders'),
        ({"type": "bigquery", "dataset": "sales"}, "orders", "sales.orders"),
        ({"type": "mysql"}, "a.b.c.d", '"a.b.c.d"'),
        ({"type": "mysql"}, "etc.", '"etc."'),
    ],
)
def test_a_tables_name_is_taken_as_the_contract_spells_it(tmp_path, server, name, table):
    counted = {"query": "select count(*) from ${object}", "mustBe": 1}
    import_tables(tmp_path, server, {"name": "t", "physicalName": name, "quality": [counted]})
    assert f"table: {flow(table)}" in (tmp_path / "rules/t.yml").read_text()


@pytest.mark.parametrize(
    "database", ["postgres", "duck", "sqlite", pytest.param("mariadb", marks=pytest.mark.slow)]
)
def test_tables_with_awkward_names_are_found(tmp_path, request, database):
    execute = request.getfixturevalue(database)
    sql = """
        create table "Order Lines" ("Order" int); insert into "Order Lines" values (1), (2);
        create table "v1.$Orders" (id int); insert into "v1.$Orders" values (1)
    """
    if database == "postgres":
        execute = execute.execute
        [place] = execute("select current_database() || '.' || current_schema()").fetchall()[0]
    elif database == "mariadb":
        [(place,)], sql = execute("select database()"), sql.replace('"', "`").strip()
    else:
        place = {"duck": '"my data".main', "sqlite": "main"}[database]
    execute(sql)
    highest = {"query": 'select max("{property}") from {object}', "mustBe": 2}
    key = {"name": "Order", "relationships": [{"to": "v1.Orders.id"}], "quality": [highest]}
    orders = {"name": "v1.Orders", "physicalName": f'{place}."v1.$Orders"'}
    lines = {"name": "Order Lines", "properties": [key]}
    import_tables(tmp_path, {}, lines, orders | {"properties": [{"name": "id"}]})
    assert results("Order_Lines") == {"Order_quality": "passed", "Order_foreign_key": "failed"}


def test_a_rule_reads_the_table_of_the_schema_that_it_names(tmp_path):
    counted = {"query": "select count(*) from archive.orders", "mustBe": 1}
    new = {"name": "a-b", "physicalName": "sales.orders", "quality": [counted]}
    names = import_tables(tmp_path, {}, new, {"name": "a_b", "physicalName": "archive.orders"})
    written = (tmp_path / "rules/a-b.yml").read_text()
    assert names == ["a-b", "a_b_2"] and "FROM a_b_2" in written


def test_a_table_of_another_schema_is_not_taken_for_the_contracts(tmp_path):
    queries = ("select count(t.a) from {object}", "select count(*) from archive.t")
    table = {"name": "t", "quality": [{"query": query, "mustBe": 1} for query in queries]}
    contract = {"apiVersion": "v3.1.0", "servers": [{"schema": "sales"}], "schema": [table]}
    (tmp_path / "c.json").write_text(json.dumps(contract))
    imported = gatepost("import", "odcs", "c.json", "--source", "t.parquet", "--json").json
    assert ["archive.t" in remark["reason"] for remark in imported["not_converted"]] == [True]
    pq.write_table(pa.table({"a": [1]}), tmp_path / "t.parquet")
    assert results("t") == {"quality": "passed"}


def test_the_files_of_tables_with_dots_lie_beside_each_other(tmp_path):
    tables = ({"name": "shops"}, {"name": "sales.orders"})
    import_tables(tmp_path, {}, *tables, place=("--source", "sales.orders.csv.gz"))
    assert "../shops.csv.gz" in (tmp_path / "rules/shops.yml").read_text()
    assert "../sales.orders.csv.gz" in (tmp_path / "rules/sales_orders.yml").read_text()


def test_a_failed_count_shows_its_name_and_its_figure(tmp_path):
    import_table(tmp_path, {"name": "v", **rule("nullValues", mustBeLessThan=1)})
    pq.write_table(pa.table({"v": ["a", None, None]}), tmp_path / "t.parquet")
    assert "v_nullValues holds" in gatepost("run", "t").out
    shown = gatepost("rows", 1, "quality", "--check", "v_nullValues").out
    assert shown.split()[:2] == ["measured", "2"]


@pytest.mark.parametrize("values", [True, "open"])
@pytest.mark.parametrize(
    ("metric", "argument"), [("invalidValues", "validValues"), ("missingValues", "missingValues")]
)
def test_values_that_are_no_list_are_not_converted(tmp_path, metric, argument, values):
    column = {"name": "a", **rule(metric, arguments={argument: values})}
    [remark] = import_table(tmp_path, column)["not_converted"]
    assert "not a list" in str(remark)

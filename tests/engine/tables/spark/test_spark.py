import json
import logging
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from sqlglot import exp

from gatepost.engine.checks.base import Subject
from gatepost.engine.connectors.lakes import reader
from gatepost.engine.errors import GatepostError
from gatepost.engine.maintenance.retention import prune
from gatepost.engine.runs.decisions import approve
from gatepost.engine.runs.review.accept import NamedRows, accept
from gatepost.engine.runs.review.rows import Selection, download_rows, view_rows
from gatepost.engine.tables.engines import open_tables
from gatepost.engine.tables.guard import ALLOWED, QUANTILES, parse_condition
from gatepost.engine.tables.pages import page
from gatepost.engine.tables.session import session
from gatepost.engine.tables.spark.tables import share
from tests.support.check_cases import CASES
from tests.support.check_files import check_file
from tests.support.databases import free_port
from tests.support.flights import BY_ORIGIN, add_flights
from tests.support.processes import run_process
from tests.support.projects import BAD, LEAD, Clock
from tests.support.sources import (
    AWKWARD,
    LAKE_ROWS,
    WAREHOUSE,
    awkward_rows_from,
    put,
    rows_of,
    run_on,
)

SAMPLE = r"""
    from (values
        (1, 7, 2.675, 2.675e0, ' Ab\c ', date '2027-01-31', date '2027-02-01', timestamp '2027-01-03 23:59:30', true),
        (2, -7, -2.5, -2.5e0, 'é${x}' || chr(10), date '2026-12-31', date '2027-01-01', timestamp '2027-01-04 00:00:10', false),
        (3, 2, 0.1, 12345678.5e0, chr(160) || 'a' || chr(13), date '2024-02-29', date '2023-03-01', timestamp '1969-12-31 12:30:00', true),
        (4, null, null, null, null, null, null, null, null)
    ) as sample (id, n, d, f, s, a, b, t, y)
"""  # noqa: E501
ROW_VALUES = r"""
    n + d; n - f; n * d; d / 3; n / 2; n % 4; d % 2; pow(n, 2); -n; abs(d); sign(f); sqrt(abs(n))
    round(d); round(d, 2); round(f); round(f, 2); round(f * 0 + 8.345, 2); round(f / 20, 2); round(n / 2); round(n * 0.15, 1); floor(d); ceil(f)
    greatest(n, d, null); least(n, 3); coalesce(n, 0); nullif(n, 7); if(y, 1, 2); case n when 7 then 'a' end
    n = 7; n <> 7; n > d; n >= 2; n < f; n <= 2; n between 2 and 7; n in (7, null); n not in (7, 2)
    n is null; y is true; n is distinct from 7; n is not distinct from null; y and n > 2; y or null; not y; y = true
    length(s); lower(s); upper(s); trim(s); ltrim(s); rtrim(s); substring(s, 2, 2); left(s, 2); right(s, 2)
    replace(s, 'b', 'x'); s || 'x'; concat(s, n, f); strpos(s, 'b'); split_part(s, 'b', 2); split_part(s, 'b', 9); s < 'b'
    contains(s, '${x}'); starts_with(s, ' A'); ends_with(s, 'c '); s like '%\c%'; s not like '_A%'; s ilike '%AB%'
    regexp_matches(s, '}$'); regexp_matches(s, '(?i)É'); regexp_matches(s, '[[a]'); regexp_matches(s, '^\b'); regexp_matches(s, '^\B')
    regexp_full_match(s, '.a.'); regexp_full_match(s, 'é|.*'); regexp_full_match(s, '\s\w+\\c\s')
    year(a); quarter(a); month(a); day(a); dayofweek(a); isodow(a); hour(t); minute(t); extract(month from t)
    date_diff('day', a, b); date_diff('month', a, b); date_diff('year', a, b); date_diff('day', t, b)
    date_diff('hour', t, b); date_diff('minute', t, b); date_diff('second', t, b); b - a; a + n::int; a - 1; date(t)
    (a + interval 1 month)::date; (t - interval '2 weeks')::timestamp; date_trunc('month', a)::date
    date_trunc('week', t)::date; last_day(a); a < t
    d::int; f::bigint; try_cast('1.6' as int); n::text; d::text; f::text; a::text; t::text; y::text; n::double
    try_cast(s as double); d::decimal(9, 1); a::timestamp; n::boolean
"""  # noqa: E501
TOTALS = """
    count(*); count(n); count(distinct y); count_if(y); sum(d); sum(n) filter (where y); avg(d); avg(n)
    avg(n) filter (where y); min(s); max(a); round(stddev(n), 9); bool_and(y); bool_or(y)
"""  # noqa: E501
QUERIES = [
    "select y, count(*), sum(d) from t group by all having count(*) > 0 order by y",
    "select * exclude (s, t, f) replace (n + 1 as n) from t order by n desc limit 2 offset 1",
    "with u as (select id, n from t) select id, u.n from t left join u using (id) order by id",
    "select id from t qualify row_number() over (partition by y order by id desc) = 1 order by 1",
    "select id, lag(n) over w, lead(n) over w, rank() over w, dense_rank() over w, "
    "sum(n) over (order by id rows 1 preceding) from t window w as (order by id) order by id",
    "select n from t union select id from t except select 2 order by 1",
    "select distinct y from t where id in (select id from t) and exists (from t) order by y",
]


def listed(text):
    return [part.strip() for line in text.splitlines() for part in line.split(";") if part.strip()]


@pytest.fixture
def on_both(spark, tmp_path):
    with session(files=[tmp_path / "t"]) as opened:
        table = opened.save(SAMPLE, tmp_path / "t")
    shared = share(table, tmp_path / "sha red[1]", tmp_path / "link")

    def answers(query):
        with open_tables({"t": table}) as duck, open_tables({"t": shared}) as cluster:
            return duck.fetch(query), cluster.fetch(query)

    return answers


@pytest.mark.parametrize(
    ("values", "order"), [(ROW_VALUES, "order by id"), (TOTALS, "")], ids=["rows", "totals"]
)
def test_each_function_means_the_same_on_both(on_both, values, order):
    results = on_both(f"select {', '.join(listed(values))} from t {order}")
    duck, cluster = (
        dict(zip(listed(values), zip(*rows, strict=True), strict=True)) for rows in results
    )
    assert {sql: (duck[sql], cluster[sql]) for sql in duck if duck[sql] != cluster[sql]} == {}


def test_no_allowed_function_goes_untested():
    tested = {
        type(node) for sql in listed(ROW_VALUES + TOTALS) for node in parse_condition(sql).walk()
    }
    refused, bound_first = {exp.IntDiv, exp.Median, exp.Escape}, {exp.CurrentDate, exp.Placeholder}
    assert ALLOWED - tested - {exp.DateTrunc} == {*refused, *QUANTILES, *bound_first}


def test_queries_mean_the_same_on_both(on_both):
    for query in QUERIES:
        duck, cluster = on_both(query)
        assert duck == cluster, query


@pytest.mark.parametrize("case", CASES)
def test_the_same_verdicts_as_duckdb(spark, case, monkeypatch):
    at_one_time = partial(Subject, started=Clock().now)
    monkeypatch.setattr("gatepost.engine.standalone.check_file.Subject", at_one_time)
    data, check, *expected = CASES[case]
    Path("t.csv").write_text(data)
    Path("c.yml").write_text(f"checks:\n  - {check}\n")
    duck, cluster = (
        check_file("t.csv", Path("c.yml"), {}, Clock().now.date(), spark=on) for on in (False, True)
    )
    assert cluster == duck
    assert cluster.results[0].status == expected[0]


@pytest.mark.parametrize(
    "step",
    [
        "python: 'a.py:f'",
        "output: out.csv",
        "send: {to: a@example.com}",
        "sql: select list(a) from input",
        "sql: select distinct on (a) b from input",
        "data_check: {checks: [{custom: {sql: a // 2 = 1}}]}",
        "data_check: {checks: [{custom: {sql: \"date_diff('week', a, b) = 1\"}}]}",
        "data_check: {checks: [{custom: {sql: 'quantile_cont(a, 0.5) > 1'}}]}",
        "data_check: {checks: [{custom: {sql: \"try_strptime(a, '%Y') IS NULL\"}}]}",
        "data_check: {checks: [{not_null: {column: a, where: a // 2 = 1}}]}",
        "data_check: {checks: [{query: {sql: select list(a) from input}}]}",
        "data_check: {checks: [{pattern: {column: a, matches: '[[:alpha:]]+'}}]}",
    ],
)
def test_what_spark_cannot_do_is_a_mistake_at_validate(project, step):
    project.write(
        "sales.yml", f"engine: spark\nsource: sales.csv\nsteps:\n  - name: one\n    {step}\n"
    )
    outcome = project.cli("validate")
    assert (outcome.code, "sales.yml:5" in outcome.err, "Spark" in outcome.err) == (2, True, True)


def on_spark(project, name, output):
    project.edit("gatepost.yml", "members:", "spark_folder: shared\nmembers:")
    project.edit(name, "steps:", "engine: spark\nsteps:")
    project.edit(name, output, "out/table.parquet")


def published(project):
    return duckdb.sql(
        f"select columns(*)::text from '{project.folder}/out/table.parquet'"
    ).fetchall()


def test_real_flights_through_the_slack_approval(spark, idle_team):
    project = idle_team.project
    add_flights(project)
    on_spark(project, "flights.yml", "out/flights.csv")
    team = idle_team.start()
    run = team.run("flights")
    assert [check.violations for check in run.steps[0].checks] == [None, 8255, 2512, 3893, 4]
    assert all(step.table.path.resolve().parent.name == "shared" for step in run.steps[:4])
    team.lead.click(team.ops.wait_for("336,752"), "Approve")
    team.wait_for_run("succeeded", "flights")
    assert [list(row) for row in published(project)] == BY_ORIGIN


def test_quarantine_lookups_controls_and_private_rows(spark, project, tmp_path):
    project.write("sales.csv", BAD + "3,DE,7.00\n4,XX,1.00\n")
    project.write("known.csv", "code\nDE\nFR\n")
    on_spark(project, "sales.yml", "out/revenue.csv")
    head = """
        inputs: {known: known.csv}
        columns: {order_id: {private: true}}
        controls: [{reconciliation: {from: source, to: quality, sum: amount, on_fail: flag}}]
        steps:"""
    project.edit("sales.yml", "\nsteps:", head.replace("        ", ""))
    lookup = "allowed_values: {column: country, from: known.code}"
    checks = f"- unique: {{column: order_id}}\n        - {lookup}"
    project.edit("sales.yml", "- row_count: {at_least: $min_rows}", checks)
    project.edit(
        "sales.yml",
        "data_check:",
        "data_check:\n      on_fail: quarantine\n      max_quarantined: 60",
    )
    run = project.run()
    assert (run.status, run.controls[0].status) == ("waiting", "at_risk"), run.message
    bad = Selection(run.id, 1, quarantined=True)
    assert view_rows(project.ws, bad, LEAD, offset=1).rows == (
        ("••••", "DE", "5.00", "each order_id appears only once"),
        ("••••", "XX", "1.00", "country is found in known.code"),
    )
    snapshots = set((project.folder / "shared").iterdir())
    assert (
        download_rows(
            project.ws, replace(bad, quarantined=False, failing=True), LEAD, tmp_path / "d", "d.csv"
        )
        == 3
    )
    assert set((project.folder / "shared").iterdir()) == snapshots
    project.finish(approve(project.ws, run.id, LEAD))
    assert published(project) == [("DE", "17.50")]


def test_order_survives_snapshots_of_many_parts(spark, project):
    from gatepost.engine.tables.spark import cluster

    project.write("sales.csv", "n\n" + "".join(f"{n}\n" for n in range(2000)))
    steps = [
        {"name": "turn", "sql": "select n, n % 500 as k from input order by n desc"},
        {"name": "pass", "sql": "select * from input where n >= 0"},
        {"name": "dedupe", "remove_duplicates": {"only": "k"}},
        {"name": "publish", "output": "out/table.parquet"},
    ]
    project.write(
        "sales.yml", json.dumps({"engine": "spark", "source": "sales.csv", "steps": steps})
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(cluster._SETTINGS, "spark.sql.adaptive.enabled", "false")
        run = project.run()
    assert len(run.steps[0].table.parts) > 1
    assert [int(row[0]) for row in published(project)] == list(range(499, -1, -1))


@pytest.mark.filterwarnings("error:::pyspark.sql.connect.conf")
def test_an_error_quotes_no_cell(spark, project, capfd):
    project.write("sales.csv", "note\nhidden-cell\n")
    project.write(
        "sales.yml",
        "engine: spark\nsource: sales.csv\nsteps: [{name: a, sql: select note::date from input}]",
    )
    run = project.run()
    assert (run.status, "hidden-cell" in run.detail) == ("failed", True)
    assert "hidden-cell" not in run.message + "".join(capfd.readouterr())
    logger = logging.getLogger("SQLQueryContextLogger")
    assert (logger.disabled, logger.filters) == (False, []), "The caller's own logging is back."


def test_a_server_that_is_away_is_named_by_its_setting_alone(spark, monkeypatch):
    from gatepost.engine.tables.spark.cluster import probe

    monkeypatch.setenv("SPARK_REMOTE", f"sc://127.0.0.1:{free_port()}/;token=not-for-logs")
    with pytest.raises(GatepostError, match=r"^Spark does not answer at SPARK_REMOTE\. Check"):
        probe()


def test_check_starts_a_local_spark_without_a_server(spark_server):
    Path("t.csv").write_text("a,note\n1,hidden-cell\n1,b\n")
    Path("c.yml").write_text("checks: [{unique: {column: a}}, {custom: {sql: note::double > 0}}]")
    outcome = run_process("check", "t.csv", "c.yml", "--engine", "spark", "--json")
    assert [check["status"] for check in json.loads(outcome.stdout)["checks"]] == [
        "failed",
        "error",
    ]
    assert "hidden-cell" not in outcome.stdout + outcome.stderr


def test_doctor_tries_spark_and_the_database(spark, postgres, project):
    source = "source: {database: 'env:WAREHOUSE', query: select 1}"
    project.write("sales.yml", f"engine: spark\n{source}")
    outcome = project.cli("doctor")
    assert (outcome.code, "Spark" in outcome.out, "WAREHOUSE" in outcome.out) == (0, True, True)


def test_retention_removes_old_snapshots_from_the_shared_folder(spark, project):
    project.edit("gatepost.yml", "members:", "spark_folder: shared\nmembers:")
    project.write(
        "sales.yml", "engine: spark\nsource: sales.csv\nsteps: [{name: a, sql: from input}]"
    )
    project.run()
    latest = project.run()
    for entry in project.ws.files.folder.iterdir():
        os.utime(entry, (0, 0), follow_symlinks=False)
    project.clock.forward(days=31)
    prune(project.ws)
    kept = {table.path.resolve() for table in latest.tables_before(2).values()}
    assert set((project.folder / "shared").iterdir()) == kept


def test_the_breaks_of_a_match_and_rows_chosen_by_where(spark, project):
    project.write("sales.csv", BAD)
    project.write("bank.csv", "order_id,amount\n1,10.51\n3,5.00\n4,1.00\n")
    on_spark(project, "sales.yml", "out/revenue.csv")
    project.edit("sales.yml", "steps:", "inputs: {bank: bank.csv}\nsteps:")
    match = "match: {with: bank, key: order_id, sum: amount, where: amount > 0}"
    project.edit("sales.yml", "row_count: {at_least: $min_rows}", match)
    project.edit(
        "sales.yml",
        "value_range: {column: amount, is: positive}",
        "unique: {column: country, where: order_id <> 2}",
    )
    run = project.run()
    assert view_rows(project.ws, Selection(run.id, 1, "match:order_id"), LEAD).rows == (
        ("1", "10.50", "10.51", "-0.01", None),
        ("4", None, "1.00", "-1.00", "input"),
    )
    assert view_rows(project.ws, Selection(run.id, 1, "unique:country"), LEAD).rows == (
        ("1", "DE", "10.50"),
    )


def test_a_databases_times_are_not_compared_by_their_text(spark, project, duck):
    duck(
        "create type size as enum ('small', 'large'); create table t as select "
        "time '17:30' tod, interval 10 day took, interval 2 day sla, 'large'::size s"
    )
    tests = ["tod > '9:30'", "took > sla", "s > 'small'", "tod > '09:30:00' and s = 'large'"]
    checks = [{"custom": {"sql": sql}} for sql in tests]
    checks += [{"query": {"sql": "from input where took < sla"}}]
    steps = [{"name": "some", "sql": "from input"}, {"name": "q", "data_check": {"checks": checks}}]
    run = run_on(project, WAREHOUSE | {"table": "t"}, steps=steps, engine="spark")
    statuses = [result.status for result in run.steps[1].checks]
    assert statuses == ["error", "error", "error", "passed", "error"]
    assert "letter by letter" in run.steps[1].checks[-1].message


def test_delivered_spelling_is_kept(spark, project):
    text = 'code,n,big\n250.0,1.5,"1,200"\n250.00,2,NA\n'
    project.write("codes.csv", text)
    project.write(
        "codes.yml",
        """
        engine: spark
        source: codes.csv
        steps:
          - {name: quality, data_check: {checks: [unique: {column: code}]}}
          - {name: once, remove_duplicates: {only: [code]}}
          - {name: twice, sql: "from input union all (from input order by n limit 1)"}
          - {name: apart, sql: "select distinct * from input"}
          - {name: some, sql: "select * replace (coalesce(n, 0) as n) from input order by n"}
          - {name: publish, output: out/codes.parquet}
        """,
    )
    run = project.run("codes")
    assert run.status == "succeeded", run.message
    assert page(run.steps[-1].table, 5).rows == (("250.0", "1.5", "1,200"), ("250.00", "2", "NA"))
    published = duckdb.sql(f"from '{project.folder}/out/codes.parquet'").fetchall()
    assert published == [("250.0", 1.5, 1200), ("250.00", 2, None)]


def test_spark_reads_a_lake_where_it_is(project, lake, delta, spark, monkeypatch):
    monkeypatch.setattr(reader, "merge", lambda *_: pytest.fail("It came through this machine."))
    check = {"name": "q", "data_check": {"checks": [{"unique": {"column": "n"}}]}}
    run = run_on(
        project,
        lake.name,
        "2027-01-04",
        engine="spark",
        steps=[check],
        columns={"shop": {"private": True}},
    )
    assert rows_of(run) == LAKE_ROWS
    assert run.tables["source"].column("shop").private
    assert all(path.is_symlink() for path in project.ws.files.folder.iterdir())
    assert project.run(batch="2027-01-04").id == run.id
    # The run's rows are fixed, whatever becomes of the lake.
    shutil.rmtree(lake / "day=2027-01-04")
    assert len(rows_of(project.run(batch="2027-01-04"))) == 1
    assert rows_of(run) == LAKE_ROWS
    for kind in ("folder", "delta"):
        assert awkward_rows_from(project, kind, engine="spark") == AWKWARD
    assert rows_of(run_on(project, "delta", engine="spark")) == [(4, "007")]
    assert rows_of(run_on(project, "delta", engine="spark", columns={"n": "text"})) == [
        ("4", "007")
    ]


def test_a_lake_that_spark_cannot_read_is_copied(project, spark, caplog):
    put(lake := project.folder / "lake", "1.parquet", n=pa.array([1], pa.int8()))
    put(lake, "2.parquet", n=[2**53 + 1])
    assert rows_of(run_on(project, "lake", engine="spark")) == [(1,), (2**53 + 1,)]
    assert "so it is copied" in caplog.text


def test_accepted_rows_and_changed_rows(spark, project):
    project.write("sales.csv", BAD)
    on_spark(project, "sales.yml", "out/revenue.csv")
    project.edit("sales.yml", "      checks:", "      key: [order_id, country]\n      checks:")
    project.edit("sales.yml", "type: approval", "type: approval, key: country")
    named = NamedRows(project.run().id, "value_range:amount", ["2,FR"])
    accept(project.ws, named, LEAD, "2027-02-01", "A refund")
    project.finish(approve(project.ws, project.run().id, LEAD))
    project.write("sales.csv", BAD.replace("5.00", "6.00"))
    run = project.run()
    assert view_rows(project.ws, Selection(run.id, 1, failing=True), LEAD).total == 0
    [row] = view_rows(project.ws, Selection(run.id, 3, changed=True), LEAD).rows
    assert (run.steps[0].checks[1].accepted, row[2:]) == (1, ("DE", "15.50", "16.50"))


def test_the_same_rows_are_a_repeat_in_a_file_or_a_lake(spark, project):
    for day, order in enumerate(([1, 2], [2, 1], [2, 3]), 1):
        put(project.folder / f"2027-01-0{day}", "1.parquet", n=order, code=[None, None])
    for path in ("{date}", "{date}/1.parquet"):
        runs = [run_on(project, path, f"2027-01-0{day}", engine="spark") for day in (1, 2, 3)]
        assert [run.repeats for run in runs] == [None, runs[0].id, None]


@pytest.mark.parametrize("path", ["lake", "lake/1.parquet"])
@pytest.mark.parametrize("engines", [("spark", "duckdb"), ("duckdb", "spark")])
def test_a_change_since_the_gate_is_seen_from_the_other_engine(spark, project, path, engines):
    put(project.folder / "lake", "1.parquet", n=[1])
    project.write("gate.yml", f"source: {path}\nengine: {engines[0]}")
    project.run("gate", batch="2027-01-04")
    after = partial(run_on, project, path, "2027-01-04", engine=engines[1], after=["gate"])
    assert after().status == "succeeded"
    put(project.folder / "lake", "1.parquet", n=[1, 2])
    assert "has changed since run 1 judged it" in after().message

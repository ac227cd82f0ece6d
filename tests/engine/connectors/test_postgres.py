import os
import subprocess
import sys
from decimal import Decimal

import psycopg
import pyarrow as pa
import pytest

from gatepost.engine.connectors.postgres import reader, writer
from gatepost.engine.runs.decisions import approve
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.review.rows import Selection, view_rows
from tests.support.check_cases import CASES, CODES, PADDED
from tests.support.databases import PASSWORD, free_port
from tests.support.flights import BY_ORIGIN, PIPELINE, add_flights
from tests.support.projects import GOOD, LEAD
from tests.support.sources import put

DATABASE = "database: 'env:WAREHOUSE'"


def to(table, mode="replace"):
    return f"{{name: publish, output: {{{DATABASE}, table: '{table}', mode: {mode}}}}}"


def pipeline(project, source, *steps, head="", name="sales"):
    project.write(f"{name}.yml", f"source: {source}\n{head}\nsteps: [{', '.join(steps)}]\n")


def rows(postgres, query):
    return postgres.execute(query).fetchall()


# A database's column has one type, so it leaves no doubt whether `4.10` is a code or a number.
TYPED_CASES = [
    case
    for case, (data, *_) in CASES.items()
    if case != "ambiguous dates" and data not in (CODES, PADDED)
]


def test_codes_that_look_like_one_number_stay_apart(project, postgres):
    project.write("sales.csv", "v,a\n4.1,007\n4.10,8\n")
    pipeline(project, "sales.csv", to("codes"))
    assert project.run().status == "succeeded"
    assert rows(postgres, "select v, a from codes order by v") == [("4.1", "007"), ("4.10", "8")]


@pytest.mark.slow
@pytest.mark.parametrize("case", TYPED_CASES)
def test_the_same_verdicts_as_from_csv(project, postgres, case):
    data, check, *expected = CASES[case]
    project.write("sales.csv", data)
    pipeline(project, "sales.csv", to("cases"), name="load")
    last = project.run("load").tables["source"].columns[-1]
    if last.untyped and last.name == "v":
        postgres.execute(
            f"alter table cases alter v type {'date' if 'year' in check else 'numeric'} using null"
        )
    pipeline(
        project,
        f"{{{DATABASE}, table: cases}}",
        f"{{name: q, data_check: {{checks: [{{{check}}}]}}}}",
    )
    [result] = project.run().steps[0].checks
    assert [result.status, result.violations, result.skipped] == expected, result.message


def test_every_value_survives_the_way_in_and_out(project, postgres):
    postgres.execute(
        r"""
        create table given (n serial, exact numeric, huge numeric, cash money, big bigint,
            real real, double float8, words text, yes bool, day date, local timestamp,
            instant timestamptz, id uuid, doc jsonb, list int[], "Odd %s ""name" text);
        insert into given values
            (1, 0.12345678901234567891, 1e60, 1234.56, 9007199254740993, 0.1, 0.1::float8 + 0.2,
             E'a,"b"\r\nc', true, '2027-01-04', '2027-01-04 06:00:00.000001', '1850-01-04 06:00+09',
             gen_random_uuid(), '{"a": 1}', '{1,NULL}', '\.'),
            (2, -5, 1, 0, -1, 'NaN', '-Infinity', '', false, 'infinity', null,
             '2027-07-04 06:00-04', null, null, null, '\N'),
            (3, null, null, null, null, null, null, null, null, null, null, null, null, null,
             null, '007');
        create table copy (like given);
        """
    )
    pipeline(
        project, f"{{{DATABASE}, table: given}}", to("copy"), head="timezone: America/New_York"
    )
    run = project.run()
    assert run.status == "succeeded", (run.message, run.detail)
    assert rows(
        postgres, "select count(*) from (table given intersect all table copy) as same"
    ) == [(3,)]
    assert run.tables["source"].column("exact").numeric


def test_a_single_column_keeps_its_empty_rows(project, postgres):
    query = r"select * from (values (null), (''''), (''\.''), (null)) as t (v)"
    pipeline(project, f"{{{DATABASE}, query: '{query}'}}", to("copy"))
    assert (run := project.run()).status == "succeeded", (run.message, run.detail)
    assert rows(postgres, "table copy") == [(None,), ("",), ("\\.",), (None,)]


def test_a_query_takes_parameters_and_an_order(project, postgres):
    query = "select n, $date as day, ''%'' p from generate_series(1, 3) n where n >= $min_rows;"
    pipeline(project, f"{{{DATABASE}, query: '{query}', order_by: n desc}}")
    page = view_rows(project.ws, Selection(project.run().id, 0), LEAD)
    assert page.rows == (("3", "2027-01-04", "%"), ("2", "2027-01-04", "%"))


def test_the_source_and_its_inputs_are_read_as_of_one_moment(project, postgres, monkeypatch):
    postgres.execute("create table t as select 1 as n")
    read_rows = reader.read_rows

    def while_another_writes(*arguments):
        types = read_rows(*arguments)
        postgres.execute("insert into t values (2)")
        return types

    monkeypatch.setattr(reader, "read_rows", while_another_writes)
    pipeline(
        project, f"{{{DATABASE}, table: t}}", head=f"inputs: {{again: {{{DATABASE}, table: t}}}}"
    )
    assert [table.rows for table in project.run().tables.values()] == [1, 1]


def test_unchanged_rows_keep_their_fingerprint(project, postgres):
    postgres.execute("create table t as select generate_series(1, 300000) as n")
    pipeline(project, f"{{{DATABASE}, table: t}}")
    assert project.run(batch="2027-01-04").id == project.run(batch="2027-01-04").id


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("table: nope", "does not exist"),
        ("query: select nextval('s')", "read-only"),
        ("query: select 1; drop table t", "one SELECT"),
        ("query: select v::int from t", "refused a value"),
        ("query: 'select v, v from t'", "name of its own"),
        ("table: t, order_by: w", 'no column "w"'),
    ],
)
def test_a_bad_source_fails_the_run_and_quotes_no_cell(project, postgres, source, said):
    postgres.execute("create sequence s; create table t as select 'hidden-cell' as v")
    pipeline(project, f"{{{DATABASE}, {source}}}")
    run = project.run()
    assert (run.status, said in run.message, "hidden-cell" in run.message) == (
        "failed",
        True,
        False,
    )


@pytest.mark.parametrize(
    ("address", "said"),
    [
        (lambda good: good.replace(PASSWORD, f"{PASSWORD}2"), "password was refused"),
        (lambda _: f"postgresql://owner:{PASSWORD}@127.0.0.1:{free_port()}/x", "does not answer"),
        (lambda _: f"{PASSWORD} 127.0.0.1", "no PostgreSQL address"),
        (lambda _: "", "WAREHOUSE is not set"),
    ],
)
def test_the_address_reaches_no_message(project, postgres, monkeypatch, address, said):
    monkeypatch.setenv("WAREHOUSE", address(os.environ["WAREHOUSE"]))
    pipeline(project, f"{{{DATABASE}, table: t}}")
    assert said in project.run().message
    stored = "".join(project.ws.store.db.iterdump())
    assert (PASSWORD in stored, "127.0.0.1" in stored) == (False, False)


def test_without_the_extra_the_message_names_the_command(project, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", f"postgresql://127.0.0.1:{free_port()}/finance")
    monkeypatch.setitem(sys.modules, "psycopg", None)
    pipeline(project, f"{{{DATABASE}, table: t}}")
    assert "uv tool install '.[postgres]'" in project.run().message


def test_replace_keeps_views_and_grants_and_shows_readers_no_half(project, postgres, monkeypatch):
    pipeline(project, "sales.csv", to("sales"))
    project.run()
    postgres.execute(
        "create view total as select sum(amount) from sales; grant select on sales to public"
    )
    seen, write = [], writer.LockedTable.write

    def watched(*arguments):
        write(*arguments)
        seen.extend(rows(postgres, "table total"))

    monkeypatch.setattr(writer.LockedTable, "write", watched)
    project.write("sales.csv", GOOD + "4,US,0.005\n")
    with psycopg.connect(os.environ["WAREHOUSE"]) as slow_reader:
        slow_reader.execute("set transaction isolation level repeatable read; select 1")
        project.run()
        seen += rows(slow_reader, "table total")
    assert [*seen, *rows(postgres, "table total")] == [(Decimal("35.5"),)] * 2 + [
        (Decimal("35.505"),)
    ]
    assert rows(postgres, "select has_table_privilege('public', 'sales', 'select')") == [(True,)]


def test_append_replaces_only_a_redelivered_batch(project, postgres):
    postgres.execute("create table sales (order_id int, country text, amount numeric)")
    postgres.execute("insert into sales values (0)")
    pipeline(project, "sales.csv", to("sales", "append"))
    project.run(batch="2027-01-05")
    project.run(batch="2027-01-04")
    project.write("sales.csv", GOOD + "4,US,1\n")
    project.run(batch="2027-01-05")
    project.run()
    project.finish(rerun(project.ws, "sales", "publish", LEAD))
    assert rows(postgres, "select gatepost_batch, count(*) from sales group by 1 order by 1") == [
        ("sales 2027-01-04", 3),
        ("sales 2027-01-04T06:00:00Z run 4", 4),
        ("sales 2027-01-05", 4),
        (None, 1),
    ]


def test_an_older_batch_does_not_replace_a_newer_one(project, postgres):
    pipeline(project, "sales.csv", to("sales"))
    project.run(batch="2027-01-05")
    project.write("sales.csv", GOOD + "4,US,1\n")
    assert project.run(batch="2027-01-04").status == "superseded"
    assert rows(postgres, "select count(*) from sales") == [(3,)]


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ("country text, amount numeric(9, 0)", '1 value of "amount" would change'),
        ("country varchar(1), amount numeric", '3 values of "country" would change'),
        ("country text, amout numeric", 'no column "amount". Did you mean "amout"?'),
        ("country text unique, amount numeric", "sales_country_key"),
    ],
)
def test_a_table_that_cannot_take_the_rows_stays_as_it_was(project, postgres, columns, said):
    postgres.execute(f"create table sales (order_id int, {columns}); insert into sales values (0)")
    pipeline(project, "sales.csv", to("sales"))
    run = project.run()
    assert (run.status, said in run.message, "DE" in run.message) == ("failed", True, False), (
        run.message
    )
    assert rows(postgres, "select order_id from sales") == [(0,)]


@pytest.mark.parametrize(("nanoseconds", "status"), [(1000, "succeeded"), (1001, "failed")])
def test_a_time_is_not_rounded_to_microseconds(project, postgres, nanoseconds, status):
    put(project.folder, "t.parquet", seen=pa.array([nanoseconds], pa.timestamp("ns")))
    pipeline(project, "t.parquet", to("times"))
    run = project.run()
    assert (run.status, "nanoseconds" in run.message) == (status, status == "failed")


def test_bytes_arrive_as_they_are(project, postgres):
    values = [b"\x0012", b"", None, b"\\x41\xff"]
    put(project.folder, "t.parquet", n=pa.array(range(4)), raw=pa.array(values))
    pipeline(project, "t.parquet", to("files"))
    assert project.run().status == "succeeded"
    assert rows(postgres, "select raw from files order by n") == [(value,) for value in values]


KILLED = """
import os, signal, sys
from pathlib import Path
from gatepost.engine.connectors.postgres.writer import LockedTable
from gatepost.engine.runs.steps import output
from gatepost.engine.runs.executor import advance
from gatepost.engine.workspace import Workspace
owner = LockedTable if sys.argv[2] == "commit" else output
setattr(owner, sys.argv[2], lambda *_: os.kill(os.getpid(), signal.SIGKILL))
advance(Workspace(Path(sys.argv[1])), "flights")
"""


@pytest.mark.slow
def test_real_flights_from_postgres_to_postgres_through_kills(project, postgres):
    add_flights(project)
    pipeline(
        project, "flights.csv.zip", to("flights"), head="read: {empty_values: [NA]}", name="load"
    )
    project.run("load")
    postgres.execute("alter table flights add column place serial")
    definition = PIPELINE.replace(
        "flights.csv.zip", f"{{{DATABASE}, table: flights, order_by: place}}"
    )
    project.write(
        "flights.yml",
        definition.replace("out/flights.csv", f"{{{DATABASE}, table: totals, mode: append}}"),
    )
    run = approve(project.ws, project.run("flights").id, LEAD)
    assert [check.violations for check in run.steps[0].checks] == [None, 8255, 2512, 3893, 4]
    for moment, committed in (("commit", False), ("_finish", True)):
        assert (
            subprocess.run([sys.executable, "-c", KILLED, project.folder, moment]).returncode == -9
        )
        assert rows(postgres, "select to_regclass('totals') is not null") == [(committed,)]
    written_by = rows(postgres, "select xmin::text from totals")
    assert project.finish(run).status == "succeeded"
    assert [
        list(row) for row in rows(postgres, "select origin, flights::text from totals")
    ] == BY_ORIGIN
    assert rows(postgres, "select xmin::text from totals") == written_by


def test_the_padding_of_a_char_column_is_no_part_of_its_value(project, postgres):
    postgres.execute("create table given (code char(3)); insert into given values ('US')")
    checks = "[custom: {sql: code <> 'US'}, allowed_values: {column: code, values: [US]}]"
    pipeline(
        project, f"{{{DATABASE}, table: given}}", f"{{name: q, data_check: {{checks: {checks}}}}}"
    )
    assert [result.status for result in project.run().steps[0].checks] == ["failed", "passed"]

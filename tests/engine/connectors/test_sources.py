"""What every source must do, whichever connector reads it."""

# ruff: noqa: E501 - SQL and cases read best unbroken

import gc
import os
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from gatepost.engine import waits
from gatepost.engine.config.fields import parse_duration
from gatepost.engine.connectors.definition import Source
from gatepost.engine.connectors.sources import Sources
from tests.support.reading import Loaded
from tests.support.sources import (
    AWKWARD,
    WAREHOUSE,
    awkward_rows_from,
    failure_of,
    rows_of,
    run_on,
    verdicts_on,
)

VALUES = """
    (9007199254740993, {0}123456.123456789012345678{0}, '', '007', '2027-01-04 06:00:00.000001{1}'),
    (-9223372036854775808, {0}-0.000000000000000001{0}, null, '7', '2027-07-04 19:00:00{1}'),
    (null, null, 'a,"b"\r\n{2}N 😀 ', '007', null)
"""
TABLE = "create table t (id bigint, amount decimal(24, 18), words text, code varchar(3), seen {})"
STANDARD = (
    f"{TABLE.format('timestamptz')}; insert into t values {VALUES.format('', '+09', chr(92))}"
)
MARIADB = pytest.param("mariadb", marks=pytest.mark.slow)


@pytest.fixture(params=["sqlite", "duck", MARIADB])
def execute(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("database", ["postgres", "duck"])
def test_awkward_values_come_back(project, request, database):
    execute = request.getfixturevalue(database)
    getattr(execute, "execute", execute)(STANDARD)
    assert rows_of(run_on(project, WAREHOUSE | {"table": "t"}, timezone="Asia/Kolkata")) == AWKWARD


@pytest.mark.slow
def test_awkward_values_come_back_from_mariadb(project, mariadb):
    values = VALUES.format("", "", "\\\\")
    mariadb(
        f"set time_zone = '+09:00'; {TABLE.format('timestamp(6) null')}; insert into t values {values}"
    )
    assert rows_of(run_on(project, WAREHOUSE | {"table": "t"}, timezone="Asia/Kolkata")) == AWKWARD


def test_awkward_values_come_back_from_sqlite(project, sqlite):
    """It holds long decimals and times only as text, which registering them types."""
    values = VALUES.format("'", "+09:00", "\\")
    sqlite(
        f"create table t (id integer, amount text, words, code text, seen); insert into t values {values}"
    )
    columns = {"amount": "number", "seen": "timestamp"}
    assert rows_of(run_on(project, WAREHOUSE | {"table": "t"}, columns=columns)) == AWKWARD


@pytest.mark.parametrize("kind", ["folder", "delta"])
def test_awkward_values_come_back_from_a_lake(project, kind):
    assert awkward_rows_from(project, kind) == AWKWARD


def test_a_query_takes_parameters_and_an_order(project, execute):
    execute(
        "create table t (n int, day date, note text); insert into t values (1, '2027-01-04', ':a'), "
        "(2, '2027-01-04', '5%'), (3, '2027-01-04', ':a'), (4, '2027-01-05', ':a')"
    )
    query = "select n, '$date' as t from t where n >= $min_rows and day = $date and note in (':a', '5%');"
    run = run_on(project, WAREHOUSE | {"query": query, "order_by": "n desc"})
    assert rows_of(run) == [(3, "$date"), (2, "$date")]


VERSIONS = "create table t (id int, version int); insert into t values (1, 2), (1, 3), (1, 1)"
DEDUPE = {"name": "dedupe", "remove_duplicates": {"only": ["id"]}}
SORT = {"name": "sort", "sql": "select * from input order by version"}


def kept(run):
    assert run.status == "succeeded", run.message
    return [
        (row["id"], row["version"]) for row in pq.read_table(run.steps[-1].table.path).to_pylist()
    ]


def test_the_last_of_differing_duplicates_needs_an_order(project, execute):
    def run(*before, **source):
        return run_on(project, WAREHOUSE | source, steps=[*before, DEDUPE])

    execute(VERSIONS)
    assert "an `order_by`" in failure_of(run(table="t"))
    assert kept(run(table="t", order_by="version")) == [(1, 3)]
    assert kept(run(SORT, table="t")) == [(1, 3)]
    assert kept(run(query="select id, 0 as version from t")) == [(1, 0)]


@pytest.mark.parametrize("ending", ["", " limit 9", "; -- the newest last"])
def test_a_query_keeps_its_own_order(project, execute, ending):
    execute(VERSIONS)
    source = WAREHOUSE | {"query": f"select * from t order by version{ending}"}
    assert kept(run_on(project, source, steps=[DEDUPE])) == [(1, 3)]


def test_a_delta_table_has_no_order_either(project):
    write_deltalake(project.folder / "delta", pa.table({"id": [1, 1], "version": [2, 1]}))
    assert "ORDER BY" in failure_of(run_on(project, "delta", steps=[DEDUPE]))
    assert kept(run_on(project, "delta", steps=[SORT, DEDUPE])) == [(1, 2)]


def test_a_parameter_stays_text(project, execute):
    execute("create table t (note text); insert into t values ('a')")
    project.edit("gatepost.yml", "{min_rows: 2}", r"""{min_rows: "\\' or 1 = 1 -- "}""")
    assert (
        rows_of(run_on(project, WAREHOUSE | {"query": "select * from t where note = $min_rows"}))
        == []
    )


def test_names_may_be_keywords_or_odd(project, execute, request):
    quote = "`" if request.node.callspec.id == "mariadb" else '"'
    execute(
        'create table "order" ("from" int, "5% :a b" int); insert into "order" values (1, 2)'.replace(
            '"', quote
        )
    )
    run = run_on(project, WAREHOUSE | {"table": "order", "order_by": "5% :a b"})
    assert (rows_of(run), run.tables["source"].names) == ([(1, 2)], ["from", "5% :a b"])


def test_an_empty_table_keeps_its_columns(project, execute):
    execute("create table t (n int, day date)")
    check = {"value_range": {"column": "n", "above": 0, "allow_empty": True}}
    run = run_on(
        project,
        WAREHOUSE | {"table": "t"},
        steps=[{"name": "q", "data_check": {"checks": [check]}}],
    )
    assert (rows_of(run), run.tables["source"].names) == ([], ["n", "day"])


def test_the_same_rows_give_the_same_copy_however_they_are_stored(project, execute):
    digits = " union all ".join(f"select {n} as d" for n in range(30))
    execute(
        f"create table d as {digits}; create table t as select a.d * 900 + b.d * 30 + c.d as n, "
        "case when c.d > 0 then 'x' end as v from d a, d b, d c order by 1; "
        "create table u as select * from t where n % 7 > 0 order by n; delete from t where n % 7 = 0"
    )
    first, second = (run_on(project, WAREHOUSE | {"table": name}) for name in "tu")
    assert first.plan.inputs["source"][0].digest == second.plan.inputs["source"][0].digest


@pytest.mark.parametrize("kind", ["sqlite", MARIADB])
def test_tables_are_read_as_of_one_moment(tmp_path, request, kind):
    execute = request.getfixturevalue(kind)
    execute(
        "create table t (n int); create table u (n int); insert into t values (1); insert into u values (1)"
    )
    with Sources(tmp_path, {"date": date(2027, 1, 4)}, parse_duration("1m"), "UTC") as sources:
        sources.copy("t", Source(**WAREHOUSE, table="t"), tmp_path / "t")
        execute("insert into u values (2)")
        copy = sources.copy("u", Source(**WAREHOUSE, table="u"), tmp_path / "u")
    assert pq.read_table(copy.path).num_rows == 1


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ({"table": "nope"}, "nope"),
        ({"query": "select 1; drop table t"}, "one SELECT"),
        ({"query": "select v, v from t"}, "name"),
        ({"table": "t", "order_by": "w"}, 'no column "w"'),
        ({"query": "delete from t returning v"}, ""),
    ],
)
def test_a_bad_source_fails_the_run_and_changes_nothing(project, execute, source, said):
    execute("create table t as select 'hidden-cell' as v")
    message = failure_of(run_on(project, WAREHOUSE | source))
    assert said in message and "hidden-cell" not in message
    assert rows_of(run_on(project, WAREHOUSE | {"table": "t"})) == [("hidden-cell",)]


@pytest.mark.slow
def test_a_slow_query_obeys_the_timeout(project, execute):
    execute(f"create table d as {' union all '.join(f'select {n} as d' for n in range(100))}")
    query = "select max(a.d * b.d + c.d * e.d - f.d * g.d) as n from d a, d b, d c, d e, d f, d g"
    assert "out of time" in failure_of(run_on(project, WAREHOUSE | {"query": query}, timeout="1s"))


@pytest.mark.parametrize("scheme", ["sqlite", "duckdb"])
def test_a_missing_or_foreign_file_is_refused_and_left_alone(
    project, tmp_path, monkeypatch, scheme
):
    monkeypatch.setenv("WAREHOUSE", f"{scheme}:///absent.db")
    assert "there is no file" in failure_of(run_on(project, WAREHOUSE | {"table": "t"}))
    assert not list(tmp_path.rglob("absent.db"))
    monkeypatch.setenv("WAREHOUSE", f"{scheme}:///sales.csv")
    assert "it is not a" in failure_of(run_on(project, WAREHOUSE | {"table": "t"}))
    (tmp_path / "sales.csv").touch()
    assert "could mean" in failure_of(run_on(project, WAREHOUSE | {"table": "t"}))


@pytest.mark.slow
def test_mariadb_types_that_its_driver_would_change(project, mariadb):
    mariadb(
        "set sql_mode = ''; create table t (a float, b float, c bigint unsigned, d time, e bit(9), "
        "f blob, g date, h decimal(50, 1), i datetime); insert into t values (16777216, 0.1, "
        f"18446744073709551615, '-100:00:01', 257, x'00ff', '0000-00-00', {'9' * 45}.5, '2027-03-14 02:30')"
    )
    assert rows_of(run_on(project, WAREHOUSE | {"table": "t"})) == [
        (
            16777216.0,
            0.1,
            2**64 - 1,
            "-100:00:01",
            257,
            "\\x00ff",
            "0000-00-00",
            "9" * 45 + ".5",
            datetime(2027, 3, 14, 2, 30),
        )
    ]


@pytest.mark.slow
def test_a_stream_that_is_given_up_lets_go_of_mariadb(project, mariadb, recwarn):
    query = "select seq from seq_1_to_10000000000"
    assert "out of time" in failure_of(run_on(project, WAREHOUSE | {"query": query}, timeout="1s"))
    gc.collect()
    assert (waits.under_way(), list(recwarn)) == ([], [])


@pytest.mark.slow
def test_a_function_cannot_write_to_mariadb(project, mariadb):
    mariadb(
        "create table t (n int); create function f() returns int begin insert into t values (1); return 1; end"
    )
    assert "READ ONLY" in failure_of(run_on(project, WAREHOUSE | {"query": "select f() as n"}))


def test_mixed_sqlite_columns_lose_nothing(project, sqlite):
    sqlite(
        "create table t (price numeric, big, mixed); "
        "insert into t values (10.0, 9007199254740993, 7), (10.5, 0.5, '007')"
    )
    assert rows_of(run_on(project, WAREHOUSE | {"table": "t"})) == [
        (10.0, "9007199254740993", "7"),
        (10.5, "0.5", "007"),
    ]


def test_duckdb_types_that_parquet_would_change(project, duck):
    duck(
        "create table t as select 1::hugeint as one, 12345678901234567890123::hugeint as huge, "
        "interval 1 microsecond as span, timetz '06:00:00+09' as at_, {'a': 1} as nested; "
        'create view v as select * from "my data".main.t'
    )
    assert rows_of(run_on(project, WAREHOUSE | {"table": "main.v"})) == [
        (1, 12345678901234567890123, "00:00:00.000001", "06:00:00+09", 1)
    ]


def test_a_duckdb_file_cannot_reach_other_files(project, duck):
    duck(f"create view v as select content from read_text('{project.folder}/gatepost.yml')")
    assert "cannot read other files" in failure_of(run_on(project, WAREHOUSE | {"table": "v"}))


def test_a_duckdb_value_that_fails_late_is_not_quoted(project, duck):
    duck("create table t as select if(range = 299999, 'hidden-cell', '1') as v from range(300000)")
    assert "hidden-cell" not in failure_of(
        run_on(project, WAREHOUSE | {"query": "select v::int as n from t"})
    )


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("mysql://owner:wrong-secret@{place}/x", "the password was refused"),
        ("mysql://owner:not-for-logs@{place}/absent", "the database does not exist"),
        ("mysql://owner:wrong-secret@{place}/x?no_such_option=1", "an option"),
        ("mysql://owner:wrong-secret@127.0.0.1:port/x", "not a database's address"),
        ("nosuch://owner:wrong-secret@{place}/x", "the driver for nosuch is not installed"),
    ],
)
@pytest.mark.slow
def test_no_password_is_ever_shown(project, mariadb_server, monkeypatch, caplog, address, said):
    monkeypatch.setenv("WAREHOUSE", address.format(place=mariadb_server.partition("@")[2]))
    run = run_on(project, WAREHOUSE | {"table": "t"})
    assert said in failure_of(run)
    shown = f"{run.message} {run.detail} {caplog.text} {project.cli('doctor').out}"
    assert "wrong-secret" not in shown and "not-for-logs" not in shown


def test_another_dialect_takes_the_same_path(project, postgres, monkeypatch):
    """PostgreSQL stands in for a database that has no connector or special handling here."""
    from sqlalchemy.dialects import registry

    registry.register("other", "sqlalchemy.dialects.postgresql.psycopg", "PGDialect_psycopg")
    monkeypatch.setenv("WAREHOUSE", os.environ["WAREHOUSE"].replace("postgresql", "other"))
    postgres.execute(STANDARD)
    assert rows_of(run_on(project, WAREHOUSE | {"table": "t"})) == AWKWARD


def test_postgres_takes_an_address_that_names_a_driver(project, postgres, monkeypatch):
    monkeypatch.setenv(
        "WAREHOUSE", os.environ["WAREHOUSE"].replace("postgresql", "postgresql+psycopg2")
    )
    assert rows_of(run_on(project, WAREHOUSE | {"query": "select 1 as n"})) == [(1,)]


@pytest.mark.parametrize("database", ["duck", "postgres"])
@pytest.mark.slow
def test_checks_compare_times_intervals_enums_and_uuids_as_such(project, request, database):
    execute = request.getfixturevalue(database)
    getattr(execute, "execute", execute)(
        "create type size as enum ('small', 'large'); "
        "create table t (took interval, sla interval, tod time, was size, now_ size, u uuid); "
        "insert into t values ('10 days', '2 days', '17:30', 'small', 'large', '00000000-0000-0000-0000-00000000000a'), "
        "('-1 days 02:00:00', '1 month', '08:00', 'small', 'small', null)"
    )
    true_of_a_row = [
        "took > sla", "took < interval 0 day", "took - sla = interval 8 day", "tod > '9:30'",
        "tod = '17:30'", "now_ > was", "u = '00000000-0000-0000-0000-00000000000A'",
        "coalesce(u::text, '') = ''", "now_ in ('large', 'other')",
        "u <> 'none'", "coalesce(u, 'none') = 'none'", "u like '0000%'", "lower(u) like '%a'",
    ]  # fmt: skip
    found = verdicts_on(project, [*true_of_a_row, "was > now_", "was > 'large'"])
    assert found == 2 * (["failed"] * len(true_of_a_row) + ["passed", "error"])
    assert "17:30:00" in project.cli("rows", 1, "source").out
    assert verdicts_on(project, ["tod > '9:30'"], columns={"tod": "text"}) == ["passed"] * 2


@pytest.mark.parametrize("database", ["duck", "postgres"])
def test_steps_compare_times_and_intervals_as_such_and_keep_their_text(project, request, database):
    execute = request.getfixturevalue(database)
    getattr(execute, "execute", execute)(
        "create type size as enum ('small', 'large'); "
        "create table t (took interval, sla interval, tod time, s size); "
        "insert into t values ('1 month', '2 days', '17:30', 'large'), "
        "('3 days', '2 days', '10:00', 'small'), ('1 day', '2 days', '11:00', 'small')"
    )
    over = "over_ > interval 0 day"
    steps = [
        {"name": "late", "sql": "select *, took - sla as over_ from input where tod > '9:30'"},
        {"name": "worst", "sql": f"select *, took::text from input where {over} order by s, took"},
    ]
    run = run_on(project, WAREHOUSE | {"table": "t"}, steps=steps)
    month, days, _ = rows_of(run)
    rows = Loaded(run.steps[1].table).rows
    assert [(row[:4], row[-1]) for row in rows] == [(days, days[0]), (month, month[0])]


def test_a_step_may_use_a_uuid_or_a_time_as_text_and_by_value_at_once(project, duck):
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    duck(f"create table t as select '{key}'::uuid as id, null::uuid as parent, time '17:30' as tod")
    sql = (
        "select left(id, 8) a, replace(i.ID, '-', '') b, coalesce(parent, 'none') c, left(tod, 5) d, "
        "case tod when '17:30' then 'late' else 'early' end e, if(false, id, 'none') f, id "
        f"from input i where tod > '9:30' and id = '{key.upper()}' and id not like 'b%'"
    )
    run = run_on(project, WAREHOUSE | {"table": "t"}, steps=[{"name": "short", "sql": sql}])
    assert run.status == "succeeded", run.message
    expected = (key[:8], key.replace("-", ""), "none", "17:30", "late", "none", key)
    assert Loaded(run.steps[0].table).rows == [expected]


@pytest.mark.slow
def test_checks_compare_mariadbs_times_as_such(project, mariadb):
    mariadb("create table t (tod time); insert into t values ('17:30'), ('-100:00')")
    assert verdicts_on(project, ["tod > '9:30'", "tod < '-99:00'"]) == ["failed"] * 4


def test_the_largest_hugeint_and_a_nested_field(project, duck):
    duck(f"create table t as select {2**127 - 1}::hugeint as n, {{'a': 1}} as st")
    assert rows_of(run_on(project, WAREHOUSE | {"table": "t"})) == [(str(2**127 - 1), 1)]
    assert verdicts_on(project, ["n > 9", "st.a = 1"]) == ["failed"] * 4

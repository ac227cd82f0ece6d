"""Publishing to a PostgreSQL that is replicated, pooled, shared or in trouble."""

import os
from datetime import timedelta

import psycopg
import pytest

from gatepost.engine.connectors.database import Database
from gatepost.engine.connectors.postgres import writer
from gatepost.engine.connectors.postgres.connection import connected
from tests.support.databases import PASSWORD
from tests.support.projects import GOOD
from tests.support.sources import WAREHOUSE, rows_of, run_on

TABLE = "create table sales (order_id bigint, country text, amount numeric)"


def publish(project, mode="replace", **options):
    output = f"{{database: 'env:WAREHOUSE', table: sales, mode: {mode}}}"
    project.write("sales.yml", f"source: sales.csv\nsteps: [{{name: p, output: {output}}}]")
    return project.run(**options)


def advice(run):
    assert run.status == "failed"
    return run.message.partition("run: ")[2]


@pytest.fixture
def replicated(postgres):
    postgres.execute("create publication everything for all tables")
    yield postgres
    postgres.execute("drop publication everything")


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_a_new_table_can_be_published_again_under_replication(project, replicated, mode):
    assert publish(project, mode, batch="2027-01-04").status == "succeeded"
    project.write("sales.csv", GOOD + "4,US,1.00\n")
    assert publish(project, mode, batch="2027-01-04").status == "succeeded"
    assert replicated.execute("select count(*) from sales").fetchone() == (4,)


def test_a_replicated_table_without_a_key_gets_the_statement_that_mends_it(project, replicated):
    replicated.execute(TABLE)
    replicated.execute(advice(publish(project)))
    assert publish(project).status == "succeeded"


def test_the_documented_grants_are_enough_once_the_owner_has_added_the_column(
    project, postgres, monkeypatch
):
    [(schema,)] = postgres.execute("select current_schema()")
    postgres.execute(
        f"{TABLE}; create role {schema} login password '{PASSWORD}';"
        f"grant usage, create on schema {schema} to {schema};"
        f"grant select, insert, delete on sales to {schema}"
    )
    monkeypatch.setenv("WAREHOUSE", os.environ["WAREHOUSE"].replace("owner:", f"{schema}:"))
    postgres.execute(advice(publish(project, "append")))
    assert publish(project, "append").status == "succeeded"


def test_adding_the_column_does_not_keep_readers_queued_behind_a_long_one(
    project, postgres, monkeypatch
):
    monkeypatch.setattr(writer, "_LOCK_PATIENCE", "50ms")
    postgres.execute(TABLE)
    with psycopg.connect(os.environ["WAREHOUSE"]) as reader:
        reader.execute("set idle_in_transaction_session_timeout = '3s'; select * from sales")
        assert "add column gatepost_batch" in advice(publish(project, "append"))


def test_a_servers_own_style_of_interval_does_not_change_one(project, postgres, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", f"{os.environ['WAREHOUSE']}%20-cIntervalStyle%3Dsql_standard")
    source = WAREHOUSE | {"query": "select interval '-1 days -2 hours' as took"}
    assert rows_of(run_on(project, source)) == [("-1 days -02:00:00",)]


def test_no_statement_is_prepared_since_a_pooler_would_lose_it(postgres, tmp_path):
    database = Database.from_setting("env:WAREHOUSE", tmp_path, timedelta(seconds=10), "UTC")
    with connected(database) as link:
        for _ in range(10):
            [(prepared,)] = link.execute("select count(*) from pg_prepared_statements")
    assert prepared == 0


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("deadlock_detected", "clashed with another transaction"),
        ("serialization_failure", "clashed with another transaction"),
        ("lock_not_available", "clashed with another transaction"),
        ("disk_full", "disk is full"),
        ("out_of_memory", "short of memory or connections"),
        ("raise_exception", "RaiseException"),
    ],
)
def test_the_servers_trouble_is_not_blamed_on_the_columns(project, postgres, condition, said):
    postgres.execute(
        f"{TABLE}; create function refuse() returns trigger language plpgsql as "
        f"$$begin raise {condition} using message = new.amount; end$$;"
        "create trigger refuse before insert on sales for each row execute function refuse()"
    )
    message = publish(project).message
    assert said in message and "types" not in message and "10.5" not in message

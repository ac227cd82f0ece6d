"""What passes from one pipeline to another, or from one `access` to the next."""

import os

import pytest

from gatepost.engine.history import audit, credentials
from gatepost.engine.history.permissions import seen_by
from gatepost.engine.history.records import get_run
from gatepost.engine.project.lint import all_mistakes
from gatepost.engine.runs.decisions import approve, withdraw
from gatepost.engine.runs.review.privacy import error_detail
from gatepost.engine.runs.review.rows import Selection, view_rows
from gatepost.engine.tables.pages import MASK
from tests.support.feeds import ExampleFeed
from tests.support.projects import ANALYST, LEAD

MARK = "columns: {salary: {private: true}}\n"
UP = """source: staff.csv
steps:
  - {name: rename, sql: 'select id, salary as pay from input'}
  - {name: publish, output: {path: out/pay.csv}}
"""
HR = "access: [controller]\n"
TABLE = "database: env:WAREHOUSE, table: pay"


@pytest.fixture(autouse=True)
def staff(project):
    project.write("staff.csv", "id,salary\n1,77701\n")


def mistakes(project):
    return [m.message for m in all_mistakes(project.ws.project(), project.clock().date())]


def first_row(project, run):
    return list(view_rows(project.ws, Selection(run.id, 0), ANALYST).rows[0])


def test_a_reader_inherits_the_marks_down_a_chain_and_later_ones_too(project):
    project.write("up.yml", UP)
    project.write("mid.yml", "source: out/pay.csv\nsteps: [{name: on, output: more/pay.csv}]")
    project.write("down.yml", "after: [mid]\nsource: more/pay.csv")
    *_, down = (project.run(name) for name in ("up", "mid", "down"))
    assert first_row(project, down) == ["1", "77701"]
    project.write("up.yml", MARK + UP)
    assert first_row(project, down) == ["1", MASK]


def test_an_inherited_column_is_not_totalled_renamed_into_the_clear_or_quoted(project):
    project.write("up.yml", MARK + UP)
    project.run("up")
    down = "source: out/pay.csv\nread: {names: [id, x]}\nsteps: [{name: s, %s}]"
    project.write("down.yml", down % "checkpoint: {type: approval, compare: [x]}")
    assert '"x" is private' in (run := project.run("down")).message
    assert first_row(project, run) == ["1", MASK]
    project.write("down.yml", down % "sql: 'select x::tinyint from input'")
    assert "withheld" in error_detail(project.ws, project.run("down"))


@pytest.mark.parametrize(
    "reads", ["source: ./out/pay.csv", "source: sales.csv\ninputs: {p: out/pay.csv}"]
)
def test_wider_access_is_refused_until_the_producer_shares_its_output(project, reads):
    project.write("up.yml", HR + UP)
    project.write("down.yml", reads)
    project.run("up")
    [mistake] = mistakes(project)
    refused = project.run("down")
    assert "narrower `access`" in mistake and "narrower `access`" in refused.message
    assert (refused.status, refused.tables, refused.plan.inputs) == ("failed", None, {})
    project.write("down.yml", HR + reads)
    assert (mistakes(project), project.run("down").status) == ([], "succeeded")
    project.write("down.yml", reads)
    project.edit("up.yml", "pay.csv", "pay.csv, shared: true")
    assert (mistakes(project), project.run("down").status) == ([], "succeeded")


@pytest.mark.parametrize(
    ("reads", "found"),
    [
        ("source: {database: env:DB, table: public.Pay}", 1),
        ("source: {database: env:DB, table: finance.public.pay}", 1),
        ("source: {database: env:DB, query: 'select * from a join pay using (id)'}", 1),
        ("source: {database: env:DB, table: raw.pay}", 0),
    ],
)
def test_a_table_of_a_database_counts_too(project, reads, found):
    table = "database: env:DB, table: pay, mode: replace"
    project.write("up.yml", HR + UP.replace("path: out/pay.csv", table))
    project.write("down.yml", reads)
    assert ["narrower" in message for message in mistakes(project)] == [True] * found


def test_another_team_may_not_write_to_the_same_place(project):
    project.write("up.yml", HR + UP)
    project.write("other.yml", f"access: [analyst]\n{UP}")
    assert ["writes here too" in message for message in mistakes(project)] == [True]
    project.run("up")
    project.write("staff.csv", "id,salary\n2,5\n")
    assert "a pipeline with another `access`" in project.run("other").message
    assert project.output("out/pay.csv") == [["1", "77701"]]
    (project.folder / "out/pay.csv").unlink()
    assert project.run("other").status == "succeeded"


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_nor_may_it_replace_their_rows_in_a_table(project, postgres, mode):
    project.write("up.yml", HR + UP.replace("path: out/pay.csv", f"{TABLE}, mode: {mode}"))
    project.write("other.yml", UP.replace("path: out/pay.csv", f"{TABLE}, mode: replace"))
    project.run("up")
    assert "a pipeline with another `access`" in project.run("other").message
    project.edit("other.yml", "replace}", "append}")
    assert project.run("other").status == "succeeded"


@pytest.mark.parametrize("source", [TABLE, "database: env:WAREHOUSE, query: select * from pay"])
def test_a_reader_of_a_table_inherits_its_marks_and_its_access(project, postgres, source):
    project.write("up.yml", MARK + UP.replace("path: out/pay.csv", f"{TABLE}, mode: replace"))
    project.write("down.yml", f"source: {{{source}}}")
    project.run("up")
    assert first_row(project, project.run("down")) == ["1", MASK]
    project.edit("up.yml", MARK, MARK + HR)
    assert "narrower `access`" in project.run("down").message


def test_so_does_one_with_a_login_of_its_own(project, postgres, postgres_server, monkeypatch):
    import psycopg

    project.write("up.yml", MARK + UP.replace("path: out/pay.csv", f"{TABLE}, mode: replace"))
    project.write("down.yml", "source: {database: env:READER, table: pay}")
    project.run("up")
    monkeypatch.setenv("READER", os.environ["WAREHOUSE"].replace(":", "+psycopg:", 1))
    assert first_row(project, project.run("down")) == ["1", MASK]

    postgres.execute("create database unrelated")
    monkeypatch.setenv("READER", f"{postgres_server}/unrelated")
    with psycopg.connect(os.environ["READER"]) as other:
        other.execute("create table pay as select 2 as id, 5 as pay")
    assert first_row(project, project.run("down")) == ["2", "5"]


def test_a_feed_inherits_the_marks_and_the_access_of_what_lands_in_its_folder(project):
    feed = ExampleFeed(project)
    feed.define()
    project.write("up.yml", MARK + UP.replace("out/pay.csv", "'landing/claims_{date}.csv'"))
    project.run("up", batch="2027-05-02")
    [run] = feed.tick()
    assert first_row(project, run) == ["1", MASK]
    project.edit("up.yml", MARK, MARK + HR)
    project.run("up", batch="2027-05-03")
    [refused] = feed.tick("03 00:01")
    assert "narrower `access`" in refused.message


def test_an_output_stays_private_until_its_withdrawal_has_removed_it(project):
    project.write("up.yml", MARK + UP)
    project.write("down.yml", "source: out/pay.csv")
    withdraw(project.ws, project.run("up").id, LEAD, "Wrong")
    assert first_row(project, project.run("down")) == ["1", MASK]


def test_no_figure_comes_from_a_run_that_the_new_readers_cannot_open(project):
    steps = """source: staff.csv
steps:
  - {name: size, data_check: {on_fail: flag, checks: [row_count: {max_change: 5}]}}
  - {name: ask, checkpoint: {type: approval, compare: [salary]}}
"""
    project.write("p.yml", HR + steps)
    project.finish(approve(project.ws, project.run("p").id, LEAD))
    project.write("p.yml", f"access: [analyst]\n{steps}")
    project.write("staff.csv", "id,salary\n1,10\n2,20\n")
    run = project.run("p")
    assert dict(run.hold.evidence.changes) == {
        "Rows": "2",
        "Changes": "not known. Run 1 had another `access`.",
        "Total salary": "30",
    }
    [size] = get_run(project.ws, run.id).steps[0].checks
    assert size.failing and "withheld" in size.message


def test_with_no_channel_and_no_notify_those_with_access_are_asked(project):
    project.edit("gatepost.yml", 'channel: "#data-ops"\n', "")
    (project.folder / "sales.yml").unlink()
    project.write(
        "p.yml", HR + "source: staff.csv\nsteps: [{name: a, checkpoint: {type: approval}}]"
    )
    assert (mistakes(project), project.run("p").status) == ([], "waiting")
    told = project.ws.store.values("select recipient from outbox order by recipient")
    assert told == ["controller", "finance-lead"]


def test_a_member_outside_a_team_sees_only_their_own_sign_ins(project):
    project.write("up.yml", HR + UP)
    for actor in (LEAD, ANALYST):
        credentials.issue_login(project.ws, actor)
    assert [entry.member for entry in audit.trail(seen_by(project.ws, ANALYST))] == ["analyst"]

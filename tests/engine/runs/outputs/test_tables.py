"""The ledger, withdrawal and the gate, on PostgreSQL."""

import os
import shutil
from datetime import timedelta
from unittest.mock import Mock

import pytest

from gatepost.engine.connectors.postgres.writer import LockedTable
from gatepost.engine.maintenance.backup import back_up, restore
from gatepost.engine.maintenance.retention import prune
from gatepost.engine.runs.outputs import withdrawal
from tests.support.projects import OPERATOR
from tests.support.publications import APPROVAL, MON, TUE, WED

DATABASE = "database: 'env:WAREHOUSE'"


def to(table="words", mode="replace", database=DATABASE):
    return f"output: {{{database}, table: {table}, mode: {mode}}}"


def held(postgres):
    return sorted(word for (word,) in postgres.execute("select word from words"))


def test_every_spelling_of_a_table_shares_one_ledger(words, postgres, monkeypatch):
    words.define(to())
    words.run("A", MON), words.run("B", MON)
    monkeypatch.setenv("OTHER", os.environ["WAREHOUSE"].replace("127.0.0.1", "localhost"))
    words.define(to("WORDS", database="database: 'env:OTHER'"))
    assert (words.run("A", MON).status, held(postgres)) == ("paused", ["B"])
    assert (words.run("old", "2027-01-01").status, held(postgres)) == ("superseded", ["B"])


def test_a_withdrawal_puts_the_earlier_rows_back_even_past_their_retention(words, postgres):
    words.define(to())
    first = words.run("January")
    words.project.clock.forward(days=40)
    words.project.write("word.csv", "")
    words.project.run("words")
    assert prune(words.ws, timedelta(0)).runs == 1
    words.act("withdraw", words.run("February"))
    assert held(postgres) == ["January"]
    words.act("withdraw", first)
    assert held(postgres) == []


def test_a_withdrawal_puts_back_the_rows_that_others_wrote(words, postgres):
    postgres.execute(
        "create table words (id int generated always as identity, word text, n int, "
        "twice int generated always as (2 * n) stored, notes jsonb, dropped float8)"
    )
    insert = "insert into words (word, n, notes) values (%s, 7, '{\"a\": [null]}')"
    for word in ("a\ttab\nand \\N", "", None, "\\."):
        postgres.execute(insert, [word])

    def rows():
        return postgres.execute("select id, word, n, twice, notes from words order by 1").fetchall()

    words.define(to())
    theirs = rows()
    words.act("withdraw", words.run("wrong"))
    assert (rows(), words.attention()) == (theirs, [])
    first = words.run("A")
    postgres.execute(insert, ["added"])
    mixed, second = rows(), words.run("B")
    postgres.execute("alter table words drop column dropped")
    words.act("withdraw", second)
    assert rows() == mixed
    assert "What it held before goes back" in words.effect("withdraw", first)
    assert "left alone" in words.act("withdraw", first).message and rows() == mixed


@pytest.mark.parametrize("mode", ["replace", "append"])
@pytest.mark.parametrize("change", ["insert into words values ('B', 2)", "update words set n = 2"])
def test_a_withdrawal_loses_nothing_that_others_wrote_since(words, postgres, mode, change):
    words.define(to(mode=mode))
    words.run("A", MON)
    run = words.run("B", MON)
    postgres.execute(change)
    words.act("withdraw", run)
    assert postgres.execute("select word from words where n = 2").fetchall() == [("B",)]
    if mode == "append" and "insert" in change:
        assert (held(postgres), words.attention()) == (["A", "B"], [])
        return
    assert "left alone" in words.attention()[0].message
    words.run("C", TUE)
    assert len(words.attention()) == (mode == "append")


def test_a_view_is_left_alone_since_it_cannot_show_who_wrote_its_rows(words, postgres):
    postgres.execute("create table t (word text, n int); create view words as select * from t")
    words.define(to())
    assert "left alone" in words.act("withdraw", words.run("A")).message and held(postgres) == ["A"]


def test_a_withdrawal_that_was_cut_off_after_its_commit_is_not_done_twice(
    words, postgres, monkeypatch
):
    postgres.execute("create table words as select 'theirs' as word, 1 as n")
    words.define(to())
    run = words.run("A")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(withdrawal, "_record", Mock(side_effect=KeyboardInterrupt))
        words.act("withdraw", run)
    postgres.execute("insert into words values ('since', 2)")
    assert "went back" in words.project.finish(run).message
    assert (held(postgres), words.attention()) == (["since", "theirs"], [])


def test_two_appends_to_one_table_keep_all_rows(words, postgres):
    second = "sql: \"select word || '2' as word, n from input\""
    words.define(to(mode="append"), second, to("Words", "append"))
    words.run("A", MON), words.run("B", TUE)
    correction = words.run("C", MON)
    assert held(postgres) == ["B", "B2", "C", "C2"]
    words.act("withdraw", correction)
    assert held(postgres) == ["A", "A2", "B", "B2"]


def test_a_withdrawal_brings_back_what_the_earlier_run_appended_to_its_own_rows(words, postgres):
    words.define(to(), "sql: \"select word || '2' as word from input\"", to(mode="append"))
    first, second = words.run("A", MON), words.run("B", TUE)
    assert held(postgres) == ["B", "B2"]
    words.act("withdraw", second)
    assert held(postgres) == ["A", "A2"]
    words.act("withdraw", first)
    assert (held(postgres), words.attention()) == ([], [])


def test_a_second_append_that_was_cut_off_is_not_taken_for_done(words, postgres, monkeypatch):
    words.define(to(mode="append"), "sql: select 'second' as word from input", to(mode="append"))
    commit, calls = LockedTable.commit, []

    def dying(table):
        calls.append(table)
        if len(calls) == 2:
            raise KeyboardInterrupt
        commit(table)

    monkeypatch.setattr(LockedTable, "commit", dying)
    with pytest.raises(KeyboardInterrupt):
        words.run("A", MON)
    assert (words.run("A", MON).status, held(postgres)) == ("succeeded", ["A", "second"])


def test_a_restored_state_pauses_before_a_table_that_was_written_since(words, postgres, tmp_path):
    words.define(to())
    words.run("A")
    back_up(words.ws, tmp_path / "backup", OPERATOR)
    words.project.clock.forward(days=1)
    words.run("B"), words.run("C")
    shutil.rmtree(words.ws.state)
    restore(words.project.restart(), tmp_path / "backup", OPERATOR)
    words.project.clock.forward(days=1)
    assert (words.run("B").status, held(postgres)) == ("paused", ["C"])


@pytest.fixture
def gate(words, postgres):
    postgres.execute(
        "create table given as select n, 10 * n as amount from generate_series(1, 20) n"
    )
    words.define(APPROVAL, source=f"{{{DATABASE}, table: given}}")
    return words


def test_a_gate_on_a_table_that_has_changed_is_superseded(gate, postgres):
    run = gate.run("", MON)
    postgres.execute("update given set amount = amount + 1 where n <= 10")
    assert gate.act("approve", run).status == "superseded"


@pytest.mark.parametrize(
    ("step", "same"),
    [("sql: select sum(amount) from input", True), ("sql: from input limit 3", False)],
)
def test_rows_that_only_moved_are_the_same_unless_a_step_needs_their_order(
    gate, postgres, step, same
):
    gate.define(step, APPROVAL, source=f"{{{DATABASE}, table: given}}")
    run = gate.run("", MON)
    postgres.execute("update given set amount = amount where n = 1")
    assert gate.act("approve", run).status == "succeeded"
    assert (gate.run("", MON).id == run.id) is same


def test_withdrawing_a_replacement_spares_what_was_appended_since(words, postgres):
    words.define(to())
    first = words.run("A", MON)
    words.define(to(mode="append"))
    words.run("B", TUE)
    words.act("withdraw", first)
    assert held(postgres) == ["B"]


def test_replacing_appended_batches_pauses(words, postgres):
    words.define(to(mode="append"))
    words.run("A", MON), words.run("B", TUE)
    words.define(to())
    run = words.run("old", "2027-01-01")
    assert "remove 2 appended batches" in run.message and held(postgres) == ["A", "B"]
    words.act("release", run)
    assert (words.run("new", WED).status, held(postgres)) == ("succeeded", ["new"])


def test_a_withdrawal_says_so_when_the_address_leads_elsewhere_now(words, postgres):
    words.define(to())
    run = words.run("A")
    words.ws.store.execute("update ledger set destination = 'postgres of another server'")
    words.act("withdraw", run)
    assert "leads elsewhere now" in words.attention()[0].message and held(postgres) == ["A"]

"""One ledger for each destination, and one rule that reads it."""

import shutil

import pytest

from gatepost.engine.history.plan import keep_copy
from gatepost.engine.history.records import get_run
from gatepost.engine.maintenance.backup import back_up, restore
from gatepost.engine.notices import outbox
from gatepost.engine.runs.rerun import rerun
from tests.support.projects import ANALYST, OPERATOR
from tests.support.publications import APPROVAL, MON, TUE, WED

DATED = 'output: "out/c_{date}.csv"'


@pytest.mark.parametrize("batch", [MON, None])
def test_data_that_was_replaced_pauses_and_a_release_publishes_it(words, batch):
    words.run("A", batch), words.run("B", batch)
    again = words.run("A", batch)
    assert (again.id, again.status, words.holds()) == (3, "paused", "B")
    assert "Run 1 published this same data" in again.message
    assert [item.kind for item in words.attention()] == ["unpublished"]
    assert words.effect("release", again).endswith("Publishes to out/latest.csv now.")
    assert (words.act("release", again).status, words.holds(), words.attention()) == (
        "succeeded",
        "A",
        [],
    )


def test_a_repeat_gets_the_existing_run_only_while_that_is_the_latest(words):
    words.define(APPROVAL, "output: out/latest.csv")
    first = words.run("A", MON)
    words.act("reject", words.run("B", MON))
    again = words.run("A", MON)
    assert (again.id != first.id, again.status) == (True, "waiting")
    assert words.run("A", MON).id == again.id


@pytest.mark.parametrize(("first", "second"), [(None, "2026-12-05"), (MON, None)])
def test_a_batch_against_a_run_with_none_pauses(words, first, second):
    words.run("new", first)
    assert (words.run("other", second).status, words.holds()) == ("paused", "new")


def test_a_waiting_batch_does_not_replace_a_correction_that_has_no_batch(words):
    words.define(APPROVAL, "output: out/latest.csv")
    tuesday = words.run("Tuesday", TUE)
    words.act("approve", words.run("correction"))
    assert "Pauses before out/latest.csv" in words.effect("approve", tuesday)
    assert (words.act("approve", tuesday).status, words.holds()) == ("paused", "correction")


def test_a_release_does_not_cover_what_was_published_after_the_pause(words):
    words.run("A")
    doubtful = words.run("old", "2026-12-01")
    words.run("B")
    assert (words.act("release", doubtful).status, words.holds()) == ("paused", "B")
    assert (words.act("release", doubtful).status, words.holds()) == ("succeeded", "old")


def test_a_mistyped_year_pauses_and_once_published_a_withdrawal_clears_it(words):
    words.run("Monday", MON)
    future = words.run("typo", "2037-01-04")
    assert (future.status, words.holds()) == ("paused", "Monday")
    words.act("release", future)
    late = words.run("Tuesday", TUE)
    assert (late.status, words.holds()) == ("superseded", "typo")
    assert f"withdraw run {future.id}" in words.attention()[0].message
    assert words.run("Tuesday", TUE).id == late.id
    words.act("withdraw", future)
    assert words.holds() == "Monday"
    assert (words.run("Tuesday", TUE).status, words.holds(), words.attention()) == (
        "succeeded",
        "Tuesday",
        [],
    )


@pytest.mark.parametrize(
    ("more", "batch", "status"),
    [
        ("", "2027-01-11", "succeeded"),
        ("", "2027-01-12", "paused"),
        ("days_ahead: 40", "2027-02-01", "succeeded"),
    ],
)
def test_days_ahead(words, more, batch, status):
    words.define(DATED, more=more)
    assert words.run("A", batch).status == status


def test_each_output_is_judged_on_its_own(words):
    words.define("output: out/latest.csv", DATED)
    words.run("Tuesday", TUE)
    run = words.run("Monday", MON)
    assert (run.status, words.holds(), words.holds(f"c_{MON}")) == (
        "succeeded",
        "Tuesday",
        "Monday",
    )
    assert [step.status for step in run.steps] == ["not_written", "done"]
    assert f"Published to out/c_{MON}.csv. Not written: out/latest.csv holds newer" in run.message
    assert (
        words.project.notice_kinds() == [item.kind for item in words.attention()] == ["unpublished"]
    )
    words.run("Wednesday", WED)
    assert words.attention() == []


def test_an_output_in_doubt_does_not_hold_up_the_one_beside_it(words):
    words.define("output: out/latest.csv", DATED, "send: {to: auditor@example.com}")
    words.run("today")
    run = words.run("old", "2026-12-01")
    assert [step.status for step in run.steps] == ["held", "done", "not_run"]
    assert "this run have published to out/c_2026-12-01.csv" in words.act("cancel", run).message
    assert words.holds() == "today"


def test_a_failure_says_what_had_gone_out(words):
    words.define("output: out/latest.csv", "output: gatepost.yml/inside.csv")
    run = words.run("A")
    assert run.status == "failed" and "run have published to out/latest.csv" in run.message
    assert "this run have published" in words.project.notices()[0].lines[0]


def test_spellings_of_one_file_share_a_ledger(words):
    words.run("Tuesday", TUE)
    (words.project.folder / "link.csv").symlink_to("out/latest.csv")
    for path in ("./out/../out/latest.csv", "link.csv", words.project.folder / "out/latest.csv"):
        words.define(f"output: {path}")
        assert (words.run("Monday", MON).status, words.holds()) == ("superseded", "Tuesday")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("source: data/s.csv\nsteps: [{name: a, output: ./data/s.csv}]", "a file that it reads"),
        (
            "source: s.csv\ninputs: {r: r.csv}\nsteps: [{name: a, output: x/../r.csv}]",
            "that it reads",
        ),
        (
            "feed: {folder: in, files: 'c_{date}*.csv'}\nsteps: [{name: a, output: "
            "'in/c_{date}_ok.csv'}]",
            "that it reads",
        ),
        (
            "source: s.csv\nsteps: [{name: a, output: o.xlsx}, {name: b, output: ./o.xlsx}]",
            'what "a" writes',
        ),
    ],
)
def test_an_output_that_would_wipe_something_out_is_a_mistake(project, text, words):
    project.write("other.yml", text)
    [mistake] = project.ws.project().all_mistakes
    assert words in mistake.message


def test_a_restored_state_pauses_before_a_file_that_was_written_since(words, tmp_path):
    words.define("output: out/latest.csv", DATED)
    words.run("Monday", MON)
    back_up(words.ws, tmp_path / "backup", OPERATOR)
    words.run("Tuesday", TUE), words.run("Wednesday", WED)
    shutil.rmtree(words.ws.state)
    restore(words.project.restart(), tmp_path / "backup", OPERATOR)
    run = words.run("Tuesday", TUE)
    assert ([step.status for step in run.steps], words.holds()) == (["held", "done"], "Wednesday")
    assert (
        words.run("Wednesday", WED).status
        == words.run("Thursday", "2027-01-07").status
        == "succeeded"
    )


def unsent(words):
    sql = (
        "select n.run, n.kind from outbox o join notices n on n.id = notice where "
        "pending and transport = 'email'"
    )
    return list(words.ws.store.execute(sql))


def test_a_file_that_was_corrected_during_an_outage_is_not_sent(words):
    words.define("send: {to: auditor@example.com}")
    words.run("wrong", MON), words.run("next", TUE)
    trying = outbox.lease(words.ws, 1)
    words.run("right", MON)
    outbox.failed(words.ws, trying, outbox.Undelivered("it is away"))
    assert unsent(words) == [(2, "send"), (3, "send")]
    assert "not sent to auditor@example.com, since run 3" in get_run(words.ws, 1).message
    assert words.run("wrong", MON).status == "paused"


def test_after_an_outage_the_older_file_arrives_first(words):
    def fail_all():
        for id_, _ in outbox.due(words.ws, "email"):
            outbox.failed(words.ws, outbox.lease(words.ws, id_), outbox.Undelivered("it is away"))

    words.define("send: {to: auditor@example.com, file: report.csv}")
    words.run("Monday", MON)
    for _ in range(10):
        words.project.clock.forward(minutes=5)
        fail_all()
    words.run("Tuesday", TUE)
    for _ in range(2):
        assert [id_ for id_, _ in outbox.due(words.ws, "email")] == [1, 2]
        fail_all()
        words.project.clock.forward(seconds=2)


def test_a_gate_looks_at_its_source_again(words):
    words.define(APPROVAL)
    run = words.run("A", MON)
    words.project.write("word.csv", "word,n\nchanged,1\n")
    assert words.act("approve", run).status == "superseded"
    assert [item.kind for item in words.attention()] == ["unpublished"]
    assert (words.act("approve", words.run("A", MON)).status, words.attention()) == (
        "succeeded",
        [],
    )


def test_data_that_was_handed_over_is_exempt_from_the_second_look(words):
    words.define(APPROVAL)
    given = keep_copy(words.ws, str(words.project.write("given.csv", "word,n\nB,1\n")))
    assert words.act("approve", words.run("A", source=given)).status == "succeeded"


def test_a_confirmation_names_the_file_of_the_run_that_will_write_it(words):
    words.define(APPROVAL, 'output: "out/{run}.csv"')
    taken_over = rerun(words.ws, words.run("A").id, "s2", ANALYST)
    assert words.effect("approve", taken_over) == "Publishes to out/2.csv now."


def test_a_restored_request_does_not_mail_what_may_have_been_corrected(words, tmp_path):
    words.define(APPROVAL, "send: {to: auditor@example.com}")
    old = words.run("old", MON)
    back_up(words.ws, tmp_path / "backup", OPERATOR)
    words.act("approve", words.run("fix", MON))
    words.project.clock.forward(hours=1)
    shutil.rmtree(words.ws.state)
    restore(words.project.restart(), tmp_path / "backup", OPERATOR)
    assert (words.act("approve", old).status, unsent(words)) == ("paused", [])
    assert words.act("approve", words.run("next", TUE)).status == "succeeded"


@pytest.mark.parametrize("before", [(), ("output: out/latest.csv",)])
def test_a_file_that_the_backup_had_not_mailed_waits_for_a_person(words, tmp_path, before):
    words.define(*before, "send: {to: auditor@example.com}")
    words.run("old", MON)
    back_up(words.ws, tmp_path / "backup", OPERATOR)
    words.project.clock.forward(hours=1)
    shutil.rmtree(words.ws.state)
    restore(words.project.restart(), tmp_path / "backup", OPERATOR)
    [item], step = words.attention(), f"s{len(before) + 1}"
    assert (item.kind, unsent(words)) == ("unpublished", [])
    assert f"gatepost rerun words --batch {MON} --from {step}" in item.message
    again = words.project.finish(rerun(words.ws, "words", step, ANALYST, batch=MON))
    again = words.act("release", again)
    assert (unsent(words), words.attention()) == ([(again.id, "send")], [])


def test_a_restore_lists_every_mail_of_a_run_that_it_holds_back(words, tmp_path):
    words.define("send: {to: a@example.com}", "send: {to: b@example.com, file: b.csv}")
    words.run("old", MON)
    back_up(words.ws, tmp_path / "backup", OPERATOR)
    shutil.rmtree(words.ws.state)
    restore(words.project.restart(), tmp_path / "backup", OPERATOR)
    [item] = words.attention()
    assert "a@example.com and b@example.com" in item.message and "--from s1" in item.message


def test_older_data_does_not_clear_the_item_of_newer_data_that_was_left(words):
    words.define("output: out/latest.csv", DATED)
    typo = words.act("release", words.run("typo", "2062-01-04"))
    words.run("Monday", MON), words.run("Tuesday", TUE)
    words.act("withdraw", typo)
    words.run("Monday", MON)
    assert (words.holds(), len(words.attention())) == ("Monday", 1)
    words.run("Tuesday", TUE)
    assert (words.holds(), words.attention()) == ("Tuesday", [])

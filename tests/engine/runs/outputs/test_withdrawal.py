"""Withdrawing a run puts each destination back as it was."""

from datetime import timedelta
from itertools import permutations
from unittest.mock import Mock

import pytest

from gatepost.bot.server.courier import deliver_now
from gatepost.bot.settings import Config
from gatepost.engine.connectors import filesystem
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.maintenance.retention import prune
from gatepost.engine.runs.decisions import withdraw
from gatepost.engine.runs.executor import runnable
from gatepost.engine.runs.rerun import rerun
from tests.support.projects import ANALYST, LEAD
from tests.support.publications import APPROVAL, MON, TUE, WED
from tests.support.smtp import eventually


def test_each_destination_goes_back_to_what_it_held_or_to_nothing(words):
    words.define("output: out/latest.csv", 'output: "out/{date}.csv"')
    words.run("Monday", MON)
    run = words.run("Tuesday", TUE)
    promise = words.effect("withdraw", run)
    assert (
        f"run 1 goes back into out/latest.csv. The data is removed from out/{TUE}.csv." in promise
    )
    run = words.act("withdraw", run)
    assert (run.status, words.holds(), words.holds(TUE), words.holds(MON)) == (
        "withdrawn",
        "Monday",
        None,
        "Monday",
    )
    assert "The data of run 1 went back into out/latest.csv." in run.message
    assert words.project.notices()[-1].headline == "The data was withdrawn"
    assert words.run("Tuesday", TUE).status == "withdrawn"
    assert words.run("Monday again", MON).status == "succeeded"


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_in_any_order_the_newest_that_stands_is_left(words, order):
    words.project.write("out/latest.csv", "word\ntheirs\n")
    runs, standing = [words.run(word) for word in "ABC"], ["theirs", *"ABC"]
    for index in order:
        words.act("withdraw", runs[index])
        standing.remove("ABC"[index])
        assert words.holds() == standing[-1]


def test_the_way_back_outlives_the_earlier_runs_retention(words):
    words.run("January")
    words.project.clock.forward(days=40)
    february = words.run("February")
    assert prune(words.ws, timedelta(0)).runs == 1
    words.act("withdraw", february)
    assert words.holds() == "January"


def test_the_form_says_when_the_file_that_was_there_first_is_past_its_retention(words):
    words.project.write("out/latest.csv", "word\ntheirs\n")
    first = words.run("A")
    assert "What it held before goes back" in words.effect("withdraw", first)
    words.act("withdraw", words.run("B"))
    words.project.clock.forward(days=40)
    prune(words.ws, timedelta(0))
    assert "what it held before is past its retention" in words.effect("withdraw", first)


def test_a_withdrawn_run_never_stands_in_for_a_copy_that_is_gone(words):
    first = words.run("bad")
    words.project.write("out/latest.csv", "word\nedited\n")
    second = words.run("B")
    words.run("paused", MON)
    words.project.clock.forward(days=40)
    words.act("withdraw", first)
    assert prune(words.ws, timedelta(0)).runs == 1
    words.act("withdraw", second)
    assert words.holds() is None


@pytest.mark.parametrize("named", [1, 2])
def test_runs_that_share_an_output_are_withdrawn_together(words, named):
    words.define("output: out/latest.csv", "output: out/other.csv")
    runs = [words.run("bad", MON)]
    runs.append(words.project.finish(rerun(words.ws, 1, "s2", ANALYST)))
    assert f"Run {3 - named} shares an output" in words.effect("withdraw", runs[named - 1])
    words.act("withdraw", runs[named - 1])
    assert [words.project.finish(run).status for run in runs] == ["withdrawn"] * 2
    assert (words.holds(), words.holds("other"), words.attention()) == (None, None, [])
    assert [notice.run.id for notice in words.project.notices()] == [1, 2]


def test_a_rerun_that_carries_on_from_the_output_must_end_first(words):
    words.define("output: out/latest.csv", APPROVAL, "output: out/other.csv")
    run = words.act("approve", words.run("bad"))
    words.project.finish(rerun(words.ws, run.id, "s2", ANALYST))
    with pytest.raises(Refused, match="Run 2 carries on with the same data"):
        words.act("withdraw", run)


def test_a_file_that_somebody_else_has_changed_is_left_alone(words):
    words.run("A")
    run = words.run("B")
    words.project.write("out/latest.csv", "word\nedited\n")
    assert "was left alone" in words.act("withdraw", run).message
    assert words.holds() == "edited" and "may still have these rows" in words.attention()[0].message
    words.run("C")
    assert words.attention() == []


@pytest.mark.parametrize("first", [0, 1])
def test_withdrawing_one_of_two_runs_with_the_same_data_says_that_it_is_still_out(words, first):
    runs = [words.run("bad")]
    runs.append(words.project.finish(rerun(words.ws, 1, "s1", ANALYST)))
    assert "the very same data" in words.effect("withdraw", runs[first])
    words.act("withdraw", runs[first])
    assert f"unless run {2 - first} is withdrawn too" in words.attention()[0].message
    words.act("withdraw", runs[1 - first])
    assert (words.holds(), words.attention()) == (None, [])


def test_withdrawn_data_does_not_come_back_by_itself(words):
    words.define(APPROVAL, "output: out/latest.csv")
    run = words.act("withdraw", words.act("approve", words.run("A")))
    again = words.project.finish(rerun(words.ws, run.id, "s2", ANALYST))
    assert again.status == "waiting"
    assert (words.act("approve", again).status, words.holds()) == ("paused", None)


@pytest.mark.parametrize(
    ("steps", "batch"),
    [
        (["output: out/other.csv", "send: {to: bank@example.com}"], MON),
        (["sql: select * from input", "output: out/latest.csv"], MON),
        (["output: out/latest.csv"], TUE),
    ],
)
def test_withdrawn_data_takes_one_release_after_an_edit_or_under_another_date(words, steps, batch):
    words.act("withdraw", words.run("A", MON))
    words.define(*steps)
    words.act("cancel", words.run("A", batch))
    again = words.run("A", batch)
    assert again.message.count("withdrawn in run 1") == 1
    assert (words.holds(), words.holds("other")) == (None, None)
    assert words.act("release", again).status == "succeeded"
    later = words.run("A", WED)
    assert later.status == "succeeded"
    words.act("withdraw", later)
    assert words.run("A", "2027-01-07").status == "paused"


def test_withdrawing_an_empty_day_does_not_pause_the_next(words):
    words.project.write("word.csv", "word,n\n")
    words.act("withdraw", words.project.run("words", batch=MON))
    assert words.project.run("words", batch=TUE).status == "succeeded"


def test_only_an_admin_or_one_of_its_approvers_may(words):
    words.define(APPROVAL, "output: out/latest.csv")
    waiting = words.run("A")
    with pytest.raises(Refused, match="has not ended"):
        words.act("withdraw", waiting)
    by_lead = words.act("approve", waiting)
    with pytest.raises(Refused, match="only finance-lead or controller"):
        words.act("withdraw", by_lead, ANALYST)
    with pytest.raises(Refused, match="reason"):
        withdraw(words.ws, by_lead.id, LEAD, " ")
    by_analyst = words.act("approve", words.run("B"), ANALYST)
    assert words.act("withdraw", by_analyst, ANALYST).status == "withdrawn"


@pytest.mark.parametrize("error", [GatepostError("It is away."), ValueError()])
def test_a_destination_that_is_away_is_announced_and_tried_again(words, monkeypatch, error):
    run = words.run("A")
    with monkeypatch.context() as patch:
        patch.setattr(filesystem, "remove", Mock(side_effect=error))
        words.act("withdraw", run)
    assert "may still have its data" in words.attention()[0].message
    assert runnable(words.ws) == []
    words.project.clock.forward(minutes=6)
    assert runnable(words.ws) == ["words"]
    words.project.finish(run)
    assert (words.holds(), words.attention()) == (None, [])


def test_the_command_says_what_is_still_out_until_a_correction_replaces_it(words, monkeypatch):
    run = words.run("A")
    with monkeypatch.context() as patch:
        patch.setattr(filesystem, "remove", Mock(side_effect=GatepostError("It is away.")))
        said = words.project.cli("withdraw", run.id, "--as", "finance-lead", "--reason", "Bad")
    assert "may still have its data" in " ".join(said.out.split())
    words.run("B")
    assert (words.holds(), words.attention()) == ("B", [])


def test_those_who_got_the_file_are_told_and_unsent_mail_is_stopped(words, mailbox):
    def deliver():
        deliver_now(words.ws, Config.from_env(mailbox.env()))
        return [mail.subject for mail in mailbox.to("auditor@example.com")]

    words.define("send: {to: auditor@example.com}")
    sent = words.run("A", MON)
    deliver()
    assert "never will" in words.act("withdraw", words.run("B", TUE)).message
    assert "auditor@example.com will be told" in words.act("withdraw", sent).message
    assert deliver() == [
        f"[Finance] words-{MON}.csv",
        f"[Finance] words-{MON}.csv has been withdrawn",
    ]
    assert "A reason" not in mailbox.to("auditor@example.com")[-1].text


@pytest.mark.parametrize("dismissed", [True, False])
def test_a_correction_that_gave_way_is_listed_once_the_withdrawal_undoes_it(words, dismissed):
    words.define('output: "out/{date}.csv"', "output: out/latest.csv", "output: out/other.csv")
    _, tuesday, fix = words.run("wrong", MON), words.run("Tuesday", TUE), words.run("right", MON)
    assert len(words.attention()) == len(words.project.notices()) == 1
    if dismissed:
        words.act("dismiss", fix)
    said = f"leaves out/latest.csv and out/other.csv out of date: run {fix.id} has"
    assert said in words.effect("withdraw", tuesday)
    words.act("withdraw", tuesday)
    [item] = words.attention()
    assert said in item.message and f"rerun words --batch {MON} --from s2" in item.message
    words.project.finish(rerun(words.ws, "words", "s2", ANALYST, batch=MON))
    assert (words.holds(), words.holds("other"), words.attention()) == ("right", "right", [])


@pytest.mark.parametrize("pruned", [False, True])
def test_a_mail_that_a_withdrawn_correction_stopped_goes_after_all(words, mailbox, pruned):
    words.define("send: {to: auditor@example.com}")
    words.run("first", MON)
    correction = words.run("wrong", MON)
    words.ws.store.update("runs", {"id": 1}, pruned=pruned)
    assert ("after all" in words.effect("withdraw", correction)) is not pruned
    words.act("withdraw", correction)
    deliver_now(words.ws, Config.from_env(mailbox.env()))
    assert len(mailbox.to("auditor@example.com")) == (not pruned)
    assert ["never reached" in item.message for item in words.attention()] == [True] * pruned


def test_at_the_terminal(words):
    run = words.run("A")
    done = words.project.cli(
        "withdraw", run.id, "--as", "controller", "--reason", "Wrong", "--json"
    )
    assert (done.json["status"], words.holds()) == ("withdrawn", None)


def test_in_slack(words, team):
    words.run("A"), words.run("B")
    team.lead.click(team.lead.ask("status words"), "Withdraw")
    assert "The data of run 1 goes back" in team.lead.wait_for_modal()
    team.lead.submit({"Reason": "Wrong rates"})
    assert "Withdrawn by finance-lead: Wrong rates" in team.ops.wait_for("The data was withdrawn")
    assert words.holds() == "A"
    assert "only finance-lead or controller" in team.analyst.ask("withdraw 1 no good")


def test_on_the_page_with_a_double_click(words, site):
    words.run("A"), words.run("B")
    assert "Withdraw" not in site.member("analyst").get("/runs/2").links
    form = site.member().get("/runs/2").click("Withdraw")
    assert form.submit(reason="Wrong").status == form.submit(reason="Wrong").status == 200
    eventually(lambda: words.holds() == "A")

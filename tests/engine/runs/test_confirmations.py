"""An act does what its confirmation said, or nothing."""

import pytest

from gatepost.engine.history.audit import trail
from gatepost.engine.history.records import get_run
from gatepost.engine.runs.acts import Act, OfferChanged, offer
from gatepost.engine.runs.decisions import DECISIONS
from tests.support.projects import ANALYST, CONTROLLER, LEAD
from tests.support.publications import APPROVAL, MON, TUE
from tests.support.smtp import eventually

OUTPUT = "output: out/latest.csv"


def confirmation(words, act, run):
    """Returns what submits the form that is opened now."""
    shown = offer(words.ws, get_run(words.ws, run.id), act, "finance-lead")
    return lambda: DECISIONS[act](words.ws, shown.target, LEAD, "A reason", shown.promise)


def test_a_release_that_was_to_write_nothing_does_not_publish(words):
    words.define("data_check: {checks: [custom: {sql: word <> 'bad'}]}", OUTPUT)
    paused, newer = words.run("bad", MON), words.run("good", TUE)
    submit = confirmation(words, Act.RELEASE, paused)
    words.act("withdraw", newer)
    with pytest.raises(OfferChanged, match=r"Look again: Publishes to out/latest\.csv now"):
        submit()
    assert words.project.finish(confirmation(words, Act.RELEASE, paused)()).status == "succeeded"


def test_an_approval_is_confirmed_again_only_once_it_has_become_the_last(words):
    words.define("checkpoint: {type: approval, quorum: 3}", OUTPUT)
    submit = confirmation(words, Act.APPROVE, first := words.run("A", MON))
    words.act("approve", first, ANALYST)
    assert "2 of 3" in submit().message
    submit = confirmation(words, Act.APPROVE, second := words.run("B", TUE))
    words.act("approve", second, ANALYST), words.act("approve", second, CONTROLLER)
    with pytest.raises(OfferChanged, match="Publishes to"):
        submit()


def test_newer_data_that_could_not_be_loaded_is_said_before_an_approval(words):
    words.define(APPROVAL, OUTPUT)
    submit = confirmation(words, Act.APPROVE, words.run("A", MON))
    revision = words.project.notices()[0].revision
    assert words.run("B,too,wide", MON).status == "failed"
    assert words.project.notices()[0].revision > revision
    with pytest.raises(OfferChanged, match="Newer data has come since, in run 2"):
        submit()


def test_in_slack_and_on_the_page_the_person_is_asked_again(words, idle_site):
    older, newer = words.run("A"), words.run("B")
    words.define("checkpoint: {type: approval, quorum: 2}", "output: out/other.csv")
    waiting = words.run("C")
    site = idle_site.start("http")
    page = site.member().get(f"/runs/{older.id}").click("Withdraw")
    site.lead.click(site.lead.ask(f"status {older.id}", "Run 1: "), "Withdraw")
    assert "Nothing changes" in site.lead.wait_for_modal()
    words.act("withdraw", newer)
    assert "Look again: The data is removed" in page.submit(reason="Wrong").text
    site.lead.submit({"Reason": "Wrong"})
    form = site.lead.wait_for_modal()
    assert "Look again" in form and "The data is removed" in form and words.holds() == "A"
    site.lead.submit({})
    eventually(lambda: words.holds() is None)

    status = site.lead.ask(f"status {waiting.id}", "Run 3: ")
    words.act("approve", waiting, ANALYST)
    site.lead.click(status, "Approve")
    again = site.lead.wait_for_reply("Look again: Publishes to out/other.csv now")
    assert words.holds("other") is None
    site.lead.click(again, "Approve")
    eventually(lambda: words.holds("other") == "C")


def test_an_open_rerun_form_does_not_publish_once_the_approval_is_edited_out(words, idle_site):
    words.define(APPROVAL, OUTPUT)
    run = words.act("reject", words.run("A"))
    site = idle_site.start("http")
    page = site.member().get(f"/runs/{run.id}").click("Rerun")
    site.lead.click(site.lead.ask(f"status {run.id}", "Run 1: "), "Rerun")
    site.lead.wait_for_modal()
    words.define(OUTPUT)
    assert "Look again" in page.submit(step="source").text
    site.lead.submit({})
    form = site.lead.wait_for_modal()
    assert "Look again" in form and "publishes to out/latest.csv" in form and not words.holds()
    site.lead.submit({})
    eventually(lambda: words.holds() == "A")


def test_accept_and_rerun_says_where_it_publishes_and_is_held_to_that(words, idle_site):
    check = "data_check: {key: [word], checks: [custom: {sql: word <> 'bad'}]}"
    words.define(check, APPROVAL, OUTPUT)
    words.run("bad")
    site = idle_site.start("http")
    site.lead.click(site.ops.wait_for("1 of 1"), "View rows")
    site.lead.choose(site.lead.wait_for_modal("bad"), "bad · word <> 'bad'")
    assert "publishes" not in site.lead.wait_for_modal("Through the last day")
    words.define(check, OUTPUT)
    form = {"Last day": "2028-01-01", "Reason": "Known", "Then": "Accept it, and rerun run 1"}
    site.lead.submit(form)
    assert "publishes to out/latest.csv" in site.lead.wait_for_modal("Look again")
    assert "accept" not in [entry.action for entry in trail(words.ws)]
    site.lead.submit(form)
    eventually(lambda: words.holds() == "bad")


def test_the_confirmation_page_shows_the_cautions_that_it_promises(words, idle_site):
    words.define(APPROVAL, OUTPUT)
    run = words.run("A", MON)
    page = idle_site.start("http").member().get(f"/runs/{run.id}")
    words.run("B,too,wide", MON)
    assert "Newer data has come since" in page.click("Approve").text

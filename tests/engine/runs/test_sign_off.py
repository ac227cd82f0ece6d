"""A decision must be allowed by the run's definition and by today's."""

import shlex

import pytest

from gatepost.bot.server.courier import deliver_now
from gatepost.bot.settings import Config
from gatepost.engine.errors import Refused
from gatepost.engine.history.records import get_run
from gatepost.engine.runs.acts import offers
from gatepost.engine.runs.decisions import approve
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.sign_off import review_requests, sign_off
from tests.support.projects import ANALYST, BAD, CONTROLLER, GOOD, LEAD, gatepost
from tests.support.publications import MON, TUE, WED


def terms(words, options, name="s1"):
    words.define(f"checkpoint: {{type: approval, {options}}}", "output: out/latest.csv")
    words.project.edit("words.yml", "name: s1", f"name: {name}")


@pytest.mark.parametrize("name", ["s1", "renamed"])
def test_an_approver_who_was_taken_off_is_refused_and_the_larger_quorum_counts(words, name):
    terms(words, "quorum: 1")
    run = words.run("A")
    terms(words, "approvers: [finance-lead, controller], quorum: 2", name)
    with pytest.raises(Refused, match="only finance-lead or controller"):
        words.act("approve", run, ANALYST)
    assert "1 of 2" in words.act("approve", run).message
    assert words.act("approve", run, CONTROLLER).status == "succeeded"


def test_loosening_todays_definition_does_not_loosen_the_run(words):
    terms(words, "approvers: [finance-lead, controller], quorum: 2")
    run = words.run("A")
    terms(words, "quorum: 1")
    with pytest.raises(Refused):
        words.act("approve", run, ANALYST)
    assert words.act("approve", run).status == "waiting"


@pytest.mark.parametrize(
    ("text", "served"), [(None, True), ("steps: [", True), ("steps: [", False)]
)
def test_without_todays_definition_a_run_can_only_be_ended(words, text, served):
    words.project.restart(keep_last_good=served)
    terms(words, "quorum: 1")
    run, file = words.run("A"), words.project.folder / "words.yml"
    file.write_text(text) if text else file.unlink()
    with pytest.raises(Refused, match="has a mistake" if text else "has been removed"):
        words.act("approve", run)
    offered = {offer.act for offer in offers(words.ws, run, "analyst")}
    assert offered == {"reject", "cancel", *["rerun"] * bool(served and text)}


def test_a_quorum_that_is_lowered_again_can_be_completed(words):
    terms(words, "quorum: 1")
    run = words.run("A")
    terms(words, "quorum: 2")
    words.act("approve", run)
    terms(words, "quorum: 1")
    assert words.act("approve", run).status == "succeeded"


def test_the_admins_are_told_once_when_nobody_can_approve(words):
    terms(words, "approvers: [analyst, controller], quorum: 2, self_approval: false")
    run = words.run("A", actor=ANALYST)
    review_requests(words.ws, words.ws.project())
    _, told = words.project.notices()
    assert (
        "only controller may give one, since analyst started" in told.lines[0]
        and told.lines[0] in run.message
    )
    sql = "select recipient from outbox where notice = ?"
    assert set(words.ws.store.values(sql, [told.id])) == {"finance-lead", "controller"}


@pytest.mark.parametrize("notify", ['"#data-ops"', "finance-lead"])
def test_enough_people_are_asked(words, mailbox, notify):
    terms(words, f"notify: [{notify}], quorum: 2, self_approval: false")
    words.run("A", actor=CONTROLLER)
    deliver_now(words.ws, Config.from_env(mailbox.env()))
    assert {mail.to[0] for mail in mailbox.mails} == {"lead@example.com", "analyst@example.com"}


def test_a_rejection_reaches_the_starter_and_the_next_request(words):
    terms(words, "quorum: 1")
    run = words.act("reject", words.run("A", actor=ANALYST))
    sql = "select recipient from outbox where notice = ?"
    assert words.ws.store.values(sql, [words.project.notices()[-1].id]) == ["analyst"]
    again = words.project.finish(rerun(words.ws, run.id, "s2", ANALYST))
    assert "rejected in run 1 by finance-lead: A reason" in again.hold.evidence.caveats[0].text


def test_confirmations_say_what_will_happen(words):
    check = "data_check: {checks: [value_range: {column: n, at_least: 2}], on_fail: quarantine}"
    words.define(check, "output: out/latest.csv")
    paused = words.run("A", MON)
    assert (
        words.effect("release", paused)
        == "The 1 row set aside stays out. Publishes to out/latest.csv now."
    )
    terms(words, "quorum: 2")
    older, newer = words.run("A", TUE), words.run("B", WED)
    assert "approval 1 of 2, so nothing goes out yet" in words.effect("approve", older)
    for run, actor in ((older, LEAD), (newer, LEAD), (newer, ANALYST)):
        words.act("approve", run, actor)
    assert words.effect("approve", older, "analyst").startswith(
        "Not written: out/latest.csv holds newer"
    )


def test_a_release_warns_if_it_would_leave_too_few_to_approve(words):
    def effect(options):
        ask = f"checkpoint: {{type: approval, self_approval: false, {options}}}"
        words.define("data_check: {checks: [row_count: {at_least: 9}]}", ask)
        return words.effect("release", words.run("A"))

    two = "approvers: [analyst, controller]"
    assert "If controller or analyst releases it, too few" in effect(f"{two}, quorum: 2")
    assert "too few" not in effect(two)


def test_a_rerun_says_when_it_would_publish_unasked(words):
    terms(words, "quorum: 1")
    run = words.run("A")
    assert "no approval" not in words.effect("rerun", run)
    terms(words, "enabled: false")
    assert "asks for no approval first" in words.effect("rerun", run)


def test_a_request_whose_approvers_were_swapped_says_to_rerun_it(words):
    terms(words, "approvers: [analyst]")
    run = words.run("A")
    terms(words, "approvers: [controller]")
    review_requests(words.ws, words.ws.project())
    assert "Rerun it, so that it asks today's approvers" in get_run(words.ws, run.id).message
    again = words.project.finish(rerun(words.ws, run.id, "s2", ANALYST))
    assert words.act("approve", again, CONTROLLER).status == "succeeded"


def test_a_request_counts_only_the_checks_that_demand_something_new(project):
    run = project.run()
    project.edit("sales.yml", "{column: amount", "{id: named, column: amount")
    project.edit("sales.yml", "checks:", "checks:\n        - unique: {column: order_id}")
    assert "by 1 check added" in sign_off(project.ws, run, 3).cautions[0]


def test_the_printed_rerun_names_its_run(project):
    project.write("sales.csv", BAD)
    project.run()
    project.write("sales.csv", GOOD)
    project.run(batch=MON)
    [line] = [line for line in project.cli("show", 1).out.splitlines() if "Rerun:" in line]
    arguments = shlex.split(line.replace("MEMBER", "analyst"))[2:]
    assert gatepost(*arguments, "--json").json["status"] == "paused"
    assert get_run(project.ws, 3).rerun_of == 1


def test_a_rerun_says_when_the_file_is_broken(words):
    words.project.restart(keep_last_good=True)
    terms(words, "quorum: 1")
    run = words.run("A")
    words.project.write("words.yml", "steps: [")
    assert "last good definition, since words.yml has a mistake" in words.effect("rerun", run)
    again = words.project.finish(rerun(words.ws, run.id, "source", ANALYST))
    assert "last good definition" in again.hold.evidence.caveats[0].text


def test_a_double_click_is_one_act_with_its_result(words, idle_site):
    words.project.write("word.csv", "word,n\nA,1\n")
    site = idle_site.start("http")
    form = site.member().get("/pipelines/words").click("Run now")
    first = form.submit()
    site.wait_for_run("succeeded", "words")
    assert form.submit().url == first.url
    status = site.analyst.ask("status words")
    for _ in range(2):
        site.analyst.click(status, "Run now")
        site.analyst.wait_for_reply("Run 2 of words")
    site.run()
    form = site.member().get("/runs/3").click("Cancel run")
    assert form.submit(reason="Why").text == form.submit(reason="Why").text


@pytest.mark.parametrize(
    "edit",
    [
        ("sales.yml", "checks:", "checks:\n        - row_count: {at_least: 999}"),
        ("gatepost.yml", "min_rows: 2", "min_rows: 999"),
    ],
)
def test_a_request_says_that_a_check_has_been_edited_and_keeps_its_own_definition(project, edit):
    run = project.run()
    assert run.status == "waiting" and "not judged" not in run.message
    project.edit(*edit)
    review_requests(project.ws, project.ws.project())
    assert "not judged by 1 check added or edited since" in get_run(project.ws, run.id).message
    assert project.finish(approve(project.ws, run.id, LEAD)).status == "succeeded"

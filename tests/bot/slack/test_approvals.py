import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatepost.engine.runs.decisions import approve, cancel, release
from tests.support.projects import ANALYST, BAD, GOOD, LEAD

REVENUE = [["DE", "15.50"], ["FR", "20.00"]]


def sign_off(team, options):
    team.project.edit("sales.yml", "type: approval,", f"type: approval, {options},")


def ask(team, **options):
    """The request as it was posted, which keeps its buttons whatever happens next."""
    run = team.run(**options)
    return copy.copy(team.ops.wait_for(f"run {run.id} · step 3"))


def test_a_request_is_approved_and_rewritten_in_place(either_team):
    team = either_team
    request = ask(team)
    assert request.buttons == ["Approve", "Reject", "View rows", "Download", "Rerun", "Cancel run"]

    question = team.lead.click(request, "Approve")

    assert "2 rows" in question and "out/revenue.csv" in question
    settled = team.ops.wait_for("Published to")
    assert "Approved by finance-lead on 4 Jan 2027, 06:00 UTC" in settled
    assert (team.ops.messages, settled.buttons) == ([settled], [])
    assert team.project.output() == REVENUE

    team.lead.ask("withdraw 1 wrong month", "Withdrawn")
    assert "Approved by finance-lead" in team.ops.wait_for("sales · Withdrawn\nApproved")


def test_rejecting_asks_for_a_reason(either_team):
    team = either_team
    team.lead.click(ask(team), "Reject")
    team.lead.wait_for_modal("Reject this run")

    assert "Give a reason" in team.lead.submit({"Reason": "  "})["Reason"]
    assert team.lead.submit({"Reason": "FR is short"}) == {}

    assert "FR is short" in team.ops.wait_for("Rejected by finance-lead")
    assert team.lead.wait_for_reply("Rejected") and team.lead.modal is None
    assert team.project.output() is None


def test_a_request_shows_its_evidence(idle_team):
    team, project = idle_team, idle_team.project
    sign_off(team, "compare: [revenue]")
    project.finish(approve(project.ws, team.run().id, LEAD))
    project.write("sales.csv", BAD + "4,IT,75.50\n")
    run = project.finish(
        release(project.ws, team.run(overrides={"min_rows": "1"}).id, ANALYST, "A refund")
    )
    team.deliver()

    request = team.ops.wait_for("Approval needed")
    for evidence in (
        "Compare with the ledger.",
        "Rows: 3 (up 50% from 2)",
        "Total revenue: 71",
        "(up 100% from 35.5",
        "Compared with run 1",
        "1 of 2 checks failed, released by analyst: A refund",
        "min_rows was set to 1",
        "Goes to: out/revenue.csv",
        "Finance · run 2 · step 3 of 4 (sign-off) · 4 Jan 2027, 06:00 UTC",
        run.short_fingerprint,
        "The run is stopped",
    ):
        assert evidence in request
    assert request.links == ["http://127.0.0.1:8080/runs/2"]


def test_only_members_of_our_own_workspace_can_click(either_team):
    team = either_team
    team.project.edit("gatepost.yml", "members:", "members:\n  partner: {slack: U07PARTNER}")
    partner = team.slack.add_person("U07PARTNER", team="T02OTHER")
    guest = team.slack.add_person("U08GUEST", "guest@example.com", guest=True)
    request = ask(team)

    for person in (team.outsider, guest, partner):
        for label in request.buttons:
            person.click(request, label)
            person.wait_for_reply("only members of Finance")
        assert not (person.modals or person.dm.files)

    assert team.ops.messages[0].edits == 0
    assert team.audit() == [("run", None), ("request", None)]


def test_a_member_without_a_slack_id_is_found_by_email(team):
    team.project.edit("gatepost.yml", "lead@example.com, slack: U01LEAD", "Lead@Example.com")
    sign_off(team, "notify: [finance-lead]")
    team.run()

    team.lead.click(team.lead.dm.wait_for("Approval needed"), "Approve")

    assert team.lead.dm.wait_for("Approved by finance-lead")


def test_an_email_does_not_stand_in_for_a_stated_id(team):
    team.project.edit(
        "gatepost.yml", "analyst@example.com, slack: U03ANALYST", "analyst@example.com"
    )
    namesake = team.slack.add_person("U08SECOND", "lead@example.com")
    namesake.click(ask(team), "Approve")
    assert "U08SECOND" in namesake.wait_for_reply("only members")


def test_every_copy_shows_the_quorum(team):
    sign_off(
        team, 'quorum: 2, approvers: [finance-lead, controller], notify: ["#data-ops", controller]'
    )
    request = ask(team)
    assert "Approvals: 0 of 2" in request

    team.analyst.click(request, "Approve")
    team.analyst.wait_for_reply("only finance-lead or controller")
    team.lead.click(request, "Approve")
    direct = team.controller.dm.wait_for("Approvals: 1 of 2 (finance-lead)")
    assert "Can approve: controller" in team.ops.wait_for("1 of 2")
    team.lead.click(request, "Approve")
    team.lead.wait_for_reply("needs another person")
    assert team.project.output() is None

    team.controller.click(direct, "Approve")
    for channel in (team.ops, team.controller.dm):
        assert "Approved by finance-lead and controller" in channel.wait_for("Published")


def test_whoever_started_it_may_be_barred_from_approving(team):
    sign_off(team, "self_approval: false")
    request = ask(team, actor=ANALYST)
    assert "any member but analyst" in request
    team.analyst.click(request, "Approve")
    assert team.analyst.wait_for_reply("somebody else must approve")


def test_an_old_request_cannot_approve_newer_data(team):
    old = ask(team)
    team.project.write("sales.csv", GOOD + "4,IT,900\n")
    ask(team)

    team.lead.click(old, "Approve")

    assert "superseded" in team.lead.wait_for_reply()
    assert team.ops.wait_for("Superseded by the newer run 2").buttons == []
    assert team.wait_for_run("waiting") and team.project.output() is None


def test_two_approvals_at_once_publish_once(team):
    request, people = ask(team), (team.lead, team.controller)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda person: person.click(request, "Approve"), people))

    assert sorted("already approved" in p.wait_for_reply() for p in people) == [False, True]
    team.wait_for_run("succeeded")
    actions = [action for action, _ in team.audit()]
    assert (actions.count("approve"), actions.count("publish")) == (1, 1)


def test_a_rejection_that_comes_second_is_told_so(team):
    request = ask(team)
    team.controller.click(request, "Reject")
    team.controller.wait_for_modal()
    team.lead.click(request, "Approve")
    team.wait_for_run("succeeded")

    errors = team.controller.submit({"Reason": "No"})

    assert errors == {"Reason": "Run 1 was already approved by finance-lead."}


@pytest.mark.parametrize("label", ["Approve", "Reject"])
def test_a_cancelled_run_does_not_resume(team, label):
    request = ask(team)
    cancel(team.project.ws, 1, ANALYST, "Wrong file")

    team.lead.click(request, label)

    assert team.lead.wait_for_reply("already cancelled by analyst")
    assert team.wait_for_run("cancelled") and team.project.output() is None


def test_a_click_at_the_instant_of_expiry_approves_nothing(team):
    sign_off(team, "expires_after: 4h")
    request = ask(team)
    assert "Expires: 4 Jan 2027, 10:00 UTC" in request
    team.project.clock.forward(hours=4)

    team.lead.click(request, "Approve")

    assert team.lead.wait_for_reply("expired")
    assert team.ops.wait_for("sales · Expired").buttons == []
    assert team.project.output() is None


def test_a_reminder_joins_the_thread_and_leads_to_the_evidence(team):
    sign_off(team, "remind_every: 30m")
    request = ask(team)
    team.project.clock.forward(minutes=30)

    reminder = team.ops.wait_for("Still waiting for approval after 30 min")
    assert (reminder.thread_ts, reminder.broadcast) == (request.ts, True)
    team.lead.click(reminder, "Review")
    team.lead.click(team.lead.wait_for_modal("Compare with the ledger."), "Approve")

    assert team.lead.wait_for_modal("Approved by finance-lead")
    assert team.ops.wait_for("No longer waiting").buttons == []


def test_a_request_outlives_a_restart(team):
    request = ask(team)
    team.stop()
    team.start()

    team.lead.click(request, "Approve")

    assert team.wait_for_run("succeeded") and team.project.output() == REVENUE


def test_an_alert_says_that_the_run_went_on(idle_team):
    idle_team.project.edit("sales.yml", "type: approval", "type: alert")
    idle_team.run()
    [alert] = idle_team.ops.messages
    for words in ("Reached sign-off", "did not stop", "Compare with", "Rows: 2", "step 3 of 4"):
        assert words in alert

import pytest

from gatepost.engine.history.audit import trail
from gatepost.engine.notices import outbox
from gatepost.engine.notices.notice import get_notice
from gatepost.engine.notices.outbox import Undelivered
from gatepost.engine.runs.attention import attention
from gatepost.engine.runs.decisions import approve
from tests.support.projects import BAD, LEAD

BOTH = {"slack", "email"}


def leased(project, transport):
    deliveries = (outbox.lease(project.ws, id_) for id_, _ in outbox.due(project.ws, transport))
    return [delivery for delivery in deliveries if delivery]


def send(project, delivery):
    revision = get_notice(project.ws, delivery.notice).revision
    outbox.delivered(project.ws, delivery, {"ts": str(delivery.id)}, revision)


def test_a_lease_left_by_a_dead_process_is_uncertain(project):
    project.run()
    [first], [second] = leased(project, "slack"), leased(project, "slack")
    assert (first.uncertain, second.uncertain, first.key == second.key) == (False, True, True)


def test_a_decision_during_the_post_gets_a_rewrite(project):
    run = project.run()
    [delivery] = leased(project, "slack")
    shown = get_notice(project.ws, delivery.notice)
    approve(project.ws, run.id, LEAD)
    outbox.delivered(project.ws, delivery, {"ts": "1"}, shown.revision)
    [rewrite] = leased(project, "slack")
    assert rewrite.receipt == {"ts": "1"}
    send(project, rewrite)
    assert leased(project, "slack") == []


def test_retry_after_holds_back_everything_for_that_recipient(project):
    project.run(batch="2027-01-01")
    project.run(batch="2027-01-02")
    first = outbox.lease(project.ws, 1)
    outbox.failed(project.ws, first, Undelivered("too fast", retry_after=30))
    project.clock.forward(seconds=29)
    assert leased(project, "slack") == []
    project.clock.forward(seconds=1)
    assert len(leased(project, "slack")) == 2


@pytest.mark.parametrize(
    ("options", "mailed"),
    [
        ("type: approval", ["finance-lead", "controller"]),
        ("type: approval, approvers: [analyst]", ["analyst"]),
        ("type: approval, notify: [analyst]", ["analyst"]),
    ],
)
def test_email_stands_in_once_slack_is_late(project, options, mailed):
    project.edit("sales.yml", "type: approval", options)
    project.run()
    outbox.failed(project.ws, leased(project, "slack")[0], Undelivered("Slack is away"))
    project.clock.forward(seconds=119)
    outbox.tend(project.ws, BOTH)
    assert leased(project, "email") == []
    project.clock.forward(seconds=1)
    outbox.tend(project.ws, BOTH)
    emails = leased(project, "email")
    assert [email.recipient for email in emails] == mailed
    assert "Slack is away" in emails[0].why
    assert len(outbox.stranded(project.ws)) == 1
    send(project, emails[0])
    assert outbox.stranded(project.ws) == []
    assert len(leased(project, "slack")) == 1 + ("approvers" in options)


def test_a_member_who_always_wants_email(project):
    project.edit("gatepost.yml", "email: analyst@", "email: always, address: analyst@")
    project.edit("sales.yml", "type: approval", "type: approval, notify: [analyst, controller]")
    project.run()
    assert [email.recipient for email in leased(project, "email")] == ["analyst"]


def test_a_settled_request_is_not_mailed(project):
    run = project.run()
    outbox.tend(project.ws, {"email"})
    approve(project.ws, run.id, LEAD)
    assert leased(project, "email") == []


def test_a_reply_waits_for_its_thread(project):
    project.write("sales.csv", BAD)
    project.run()
    project.run()
    [root] = leased(project, "slack")
    send(project, root)
    project.clock.forward(seconds=1)
    assert [reply.thread for reply in leased(project, "slack")] == [{"ts": str(root.id)}]


def test_old_news_is_given_up_but_an_open_request_never(project):
    project.edit(
        "sales.yml",
        "  - name: totals",
        "  - name: tell\n    checkpoint: {type: alert}\n  - name: totals",
    )
    project.run()
    project.clock.forward(days=8)
    outbox.tend(project.ws, BOTH)
    assert [get_notice(project.ws, d.notice).kind for d in leased(project, "slack")] == ["request"]


def test_a_problem_that_lasts_is_never_given_up(project):
    (project.folder / "sales.csv").unlink()
    project.run()
    project.clock.forward(days=8)
    outbox.tend(project.ws, BOTH)
    project.run()
    [delivery] = leased(project, "slack")
    assert get_notice(project.ws, delivery.notice).kind == "failed_run"


def test_a_file_that_mail_refuses_for_a_week_is_given_up_aloud(project):
    project.write("sales.yml", "source: sales.csv\nsteps: [{name: m, send: {to: [a@example.com]}}]")
    assert project.run().message == "Queued for a@example.com by email."
    for days in (30, *[0.3] * 23):
        project.clock.forward(days=days)
        outbox.tend(project.ws, BOTH)
        [delivery] = leased(project, "email")
        outbox.failed(project.ws, delivery, Undelivered("no such address", lasting=True))
    project.clock.forward(days=0.3)
    outbox.tend(project.ws, BOTH)
    line = "Given up on a@example.com after 7 days: no such address."
    assert (project.notices()[-1].lines, list(trail(project.ws))[-1].detail) == ((line,), line)
    assert outbox.stranded(project.ws) == []


@pytest.mark.parametrize(
    ("then", "said"),
    [
        ("nothing", None),
        ("an address", "neither Slack nor mail is set up"),
        ("a channel", "neither Slack nor mail is set up"),
        ("mail", "no member has an `email`"),
        ("Slack", "Slack knows no owner"),
    ],
)
def test_a_terminal_only_project_has_nothing_undelivered_until_it_wants_notices(
    project, then, said
):
    project.write("gatepost.yml", "members: {owner: {role: admin}}\nparameters: {min_rows: 1}")
    if then == "a channel":
        project.edit("sales.yml", "type: approval", 'type: approval, notify: ["#data-ops"]')
    assert project.run(batch="2027-01-01").status == "waiting"
    project.write("sales.csv", BAD)
    assert project.run(batch="2027-01-02").status == "paused"
    if then == "an address":
        project.edit("gatepost.yml", "role: admin", "email: owner@example.com")
        project.edit("sales.yml", "type: approval", "type: approval, approvers: [owner]")
    outbox.tend(project.ws, {"email"} if then == "mail" else set())
    for delivery in leased(project, "slack") if then == "Slack" else ():
        outbox.failed(project.ws, delivery, Undelivered(said))
    items = attention(project.ws, project.ws.project())
    assert [item.kind for item in items] == ["request", "failed_check"] + ["undelivered"] * bool(
        said
    )
    assert not said or said in items[-1].message
    if then in ("mail", "Slack"):
        assert items[-1].message.startswith("2 notices")

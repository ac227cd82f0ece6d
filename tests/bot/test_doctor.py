import json
import os

import pytest

from tests.support.model_server import ModelServer, says, status, text
from tests.support.smtp import free_port


@pytest.fixture
def doctor(project, monkeypatch):
    def run(**env):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        return project.cli("doctor", "--json")

    return run


def said(outcome, status):
    findings = outcome.json["findings"]
    return "\n".join(f"{f['message']} {f['mend']}" for f in findings if f["status"] == status)


def test_with_nothing_set_up_it_passes_and_says_that_notices_reach_nobody(project):
    outcome = project.cli("doctor")
    assert outcome.code == 0
    assert "notices reach nobody" in outcome.out
    assert "gatepost slack-manifest" in outcome.out
    assert not (project.folder / "out").exists()


def test_a_sound_setup_passes_and_nothing_is_posted_or_sent(idle_team, mailbox, doctor):
    idle_team.project.run()
    mail = mailbox.env() | {"GATEPOST_URL": "http://127.0.0.1:8080"}
    with ModelServer(says("qty <= 5")) as model:
        outcome = doctor(**idle_team.slack.env(), **model.env(), **mail)
    assert (outcome.code, said(outcome, "failed"), said(outcome, "warning")) == (0, "", "")
    passed = said(outcome, "passed")
    for words in (
        "in #data-ops",
        "knows finance-lead",
        "accepts 4 screens",
        "accepts the login",
        "scripted answered",
    ):
        assert words in passed
    assert (idle_team.ops.messages, idle_team.slack.connections) == ([], 0)
    assert not mailbox.to("lead@example.com")
    assert "sales" not in json.dumps(model.requests)


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"SLACK_BOT_TOKEN": "xoxb-wrong"}, "refused SLACK_BOT_TOKEN (invalid_auth)"),
        ({"SLACK_BOT_TOKEN": "xoxb-a\nwrong"}, "SLACK_BOT_TOKEN is not a token"),
        ({"SLACK_APP_TOKEN": "xapp-wrong"}, "connections:write"),
        ({"SLACK_APP_TOKEN": ""}, "no button would work"),
        ({"SLACK_BOT_TOKEN": ""}, "SLACK_BOT_TOKEN is missing"),
    ],
)
def test_a_wrong_token_is_named_and_never_shown(idle_team, doctor, env, words):
    outcome = doctor(**idle_team.slack.env() | env)
    assert outcome.code == 1
    assert words in said(outcome, "failed")
    assert "wrong" not in outcome.out.replace("test_a_wrong", "")


def test_each_fault_in_slack_is_found_in_one_go(idle_team, doctor):
    slack, project = idle_team.slack, idle_team.project
    slack.scopes.remove("files:write")
    slack.add_channel("finance", invited=False)
    slack.add_channel("partners", shared=True)
    slack.fail("blocks.validate", "invalid_blocks")
    idle_team.analyst.deleted = True
    idle_team.lead.email = "somebody-else@example.com"
    project.edit("gatepost.yml", "controller@example.com, slack: U02CONTROL", "gone@example.com")
    project.edit(
        "sales.yml", "      checks:", '      notify: ["#finance", "#partners"]\n      checks:'
    )
    project.edit("gatepost.yml", "members:", "escalate: [{after: 1h, notify: '#late'}]\nmembers:")
    outcome = doctor(**slack.env())
    for words in (
        "no open channel called #late",
        "lacks files:write",
        "called #finance. Check the name, and type /invite",
        "controller: Slack answered users_not_found",
        "analyst's account is deactivated",
        "Slack refuses the status",
    ):
        assert words in said(outcome, "failed")
    assert "#partners is shared" in said(outcome, "warning")
    assert "finance-lead's Slack id" in said(outcome, "warning")


def test_servers_that_cannot_be_reached_are_each_named(doctor):
    port = free_port()
    outcome = doctor(
        SLACK_BOT_TOKEN="xoxb-test",
        SLACK_API_URL=f"http://127.0.0.1:{port}/api/",
        SMTP_URL=f"smtp://user:hunter2@127.0.0.1:{port}",
        MAIL_FROM="gatepost@example.com",
        OPENAI_BASE_URL=f"http://127.0.0.1:{port}/v1",
    )
    failed = [f["topic"] for f in outcome.json["findings"] if f["status"] == "failed"]
    assert failed == ["slack tokens", "mail", "model"]
    assert "hunter2" not in outcome.out


@pytest.mark.parametrize(
    ("reply", "words"),
    [(status(401), "Check OPENAI_API_KEY"), (text("Hello!"), "not with the JSON")],
)
def test_a_model_that_cannot_draft_fails(doctor, reply, words):
    with ModelServer(reply) as model:
        assert words in said(doctor(**model.env()), "failed")


def test_storage_webhooks_and_definitions_are_tried(project, doctor):
    project.write("out", "a file where the folder should be")
    project.write("claims.yml", "feed: {folder: landing, files: 'c_{date}.csv'}")
    project.write("daily.yml", "source: 'day_{date}.csv'\ninputs: {more: absent.csv}")
    project.write("ledger.yml", "source: {database: 'env:LEDGER_URL', query: select 1}")
    project.write("broken.yml", "sorce: x.csv")
    project.edit("sales.yml", "type: approval,", "type: approval, webhook: 'env:HOOK',")
    failed = said(outcome := doctor(), "failed")
    for words in (
        "sales: Cannot write",
        "claims: Cannot list",
        "absent.csv",
        "HOOK",
        "broken.yml:1",
    ):
        assert words in failed
    assert "day_" not in failed
    assert "database" in [f["topic"] for f in outcome.json["findings"] if f["status"] == "failed"]


def test_an_output_that_has_not_been_published_yet_is_no_failure_for_its_readers(project, doctor):
    project.write("daily.yml", "source: sales.csv\nsteps: [{name: o, output: 'days/{date}.csv'}]")
    project.write("next.yml", "source: 'days/{date}.csv'\ninputs: {more: ./out/revenue.csv}")
    project.write("drop.yml", "feed: {folder: days, files: '{date}.csv'}")
    assert (outcome := doctor()).code == 0
    assert said(outcome, "warning").count("has not been published yet") == 3


def test_a_state_that_cannot_be_used_or_is_open_to_all_is_reported(project, doctor):
    project.run()
    project.ws.state.chmod(0o755)
    assert "chmod o-rwx" in said(doctor(), "warning")
    assert "GATEPOST_STATE" in said(
        doctor(GATEPOST_STATE=str(project.folder / "sales.csv")), "failed"
    )


def test_an_untrusted_certificate_is_not_taken_for_a_bad_token(doctor, receiver, project):
    authority, slack = os.environ.pop("SSL_CERT_FILE"), f"{receiver.url}/"
    failed = said(doctor(SLACK_BOT_TOKEN="xoxb-test", SLACK_API_URL=slack), "failed")
    assert "point SSL_CERT_FILE at" in failed and not receiver.posts

    project.write(".env", f"SSL_CERT_FILE={authority}")
    assert "certificate" not in said(doctor(), "failed") and receiver.posts

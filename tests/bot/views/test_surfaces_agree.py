"""Slack, mail, the pages and the terminal draw the same status, tally and acts for each run."""

import re
from email.headerregistry import Address

from gatepost.bot.cli.display import badge
from gatepost.bot.cli.outcome import show_with_next_steps
from gatepost.bot.mail.letters import notice_letter
from gatepost.bot.mail.message import compose
from gatepost.bot.settings import Config
from gatepost.bot.slack.layout.notices import render
from gatepost.bot.views.notices import view_notice
from gatepost.bot.views.runs import act_label, view_run
from gatepost.bot.views.statuses import mark, tone
from gatepost.engine.history.permissions import Actor
from gatepost.engine.history.records import RunStatus, get_run
from gatepost.engine.runs import decisions
from gatepost.engine.runs.acts import Act, may
from gatepost.engine.runs.executor import execution_lock
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.start import start_run
from tests.support.projects import ANALYST, BAD, CONTROLLER, GOOD, LEAD, OPERATOR
from tests.support.slack.screens import Message

ACTS = {act_label(act) for act in Act}
PIPELINE = """
source: NAME.csv
steps:
  - {name: quality, data_check: {checks: [value_range: {column: amount, is: positive}]}}
  - name: sign-off
    checkpoint: {type: approval, quorum: 3, expires_after: 1h, email: always}
  - {name: publish, output: out/NAME.csv}
"""
EXPECTED = {
    "waiting": {"Approve", "Reject", "Rerun", "Cancel run"},
    "paused": {"Release", "Rerun", "Cancel run"},
    "failed": {"Rerun", "Dismiss"},
    "expired": {"Rerun", "Dismiss"},
    "succeeded": {"Rerun", "Withdraw"},
    "rejected": {"Rerun"},
    "cancelled": {"Rerun"},
    "withdrawn": {"Rerun"},
    "superseded": set(),
    "running": {"Cancel run"},
}


def make_runs(project):
    """Returns a run in each status. One of the waiting run's two voters has left the team."""

    def start(name, rows=GOOD):
        project.write(f"{name}.yml", PIPELINE.replace("NAME", name))
        project.write(f"{name}.csv", rows)
        return project.run(name)

    def decide(act, run, *actors):
        for actor in actors:
            run = project.finish(getattr(decisions, act)(project.ws, run.id, actor, "Why"))
        return run

    leaver = "  leaver: {email: leaver@example.com}\n"
    project.edit("gatepost.yml", "members:\n", f"members:\n{leaver}")
    runs = {"expired": start("expired")}
    project.clock.forward(hours=2)
    runs["waiting"] = decide("approve", start("waiting"), ANALYST, Actor("leaver", "web"))
    project.edit("gatepost.yml", leaver, "")
    runs["paused"], runs["failed"] = start("paused", BAD), start("failed", "")
    for name in ("succeeded", "withdrawn"):
        runs[name] = decide("approve", start(name), ANALYST, CONTROLLER, LEAD)
    decide("withdraw", runs["withdrawn"], LEAD)
    runs["rejected"] = decide("reject", start("rejected"), LEAD)
    runs["cancelled"] = decide("cancel", start("cancelled"), LEAD)
    runs["superseded"] = start("superseded")
    start("superseded", GOOD + "4,US,1\n")
    project.write("running.yml", PIPELINE.replace("NAME", "sales"))
    return runs | {"running": start_run(project.ws, "running", OPERATOR)}


def tally(text):
    return re.findall(r"Approvals:? +(\d of \d)", text)[:1]


def test_every_surface_shows_the_same_status_tally_and_acts(project, idle_site, capsys):
    runs, ws = make_runs(project), project.ws
    assert runs.keys() == {status.value for status in RunStatus}
    with ws.lock(execution_lock("running")):
        site = idle_site.start("http", **idle_site.mailbox.env())
        member = site.member()
        for status, made in runs.items():
            run = get_run(ws, made.id)
            acts, count = EXPECTED[status], ["1 of 3"] * (status == "waiting")

            slack = site.lead.ask(f"status {run.id}", f"Run {run.id}: ")
            assert f"{mark(status)} Run {run.id}: {status}" in slack
            assert (ACTS & {*slack.buttons}, tally(slack.text)) == (acts, count), status

            page = member.get(f"/runs/{run.id}")
            assert f'class="card verdict {tone(status)}"' in page.body.decode()
            assert view_run(ws, run, None).headline in page.text
            assert (ACTS & {*page.links}, tally(page.text)) == (acts, count), status

            capsys.readouterr()
            show_with_next_steps(ws, run)
            terminal = capsys.readouterr().out
            assert badge(status).plain in terminal
            printed = {line.strip().partition(":")[0] for line in terminal.splitlines()}
            assert (ACTS & printed, tally(terminal)) == (acts, count), status

        for notice in project.notices():
            view = view_notice(ws, notice, "finance-lead")
            letter = notice_letter(view, "link", None)
            mail = compose(letter, Address("", "a", "example.com"), "b@example.com", "k", ws.now())
            text, posted = mail.get_body(("plain",)).get_content(), render(view, Config())
            message = Message("", "", "", posted.blocks)
            offered = set("".join(re.findall(r"You can: +(.*)", text)).strip().split(", ")) - {""}
            assert view.headline in message and view.headline in mail["Subject"]
            assert (ACTS & {*message.buttons}, tally(message.text)) == (offered, tally(text))
            status = notice.run.status
            if notice.open and notice.kind != "announcement":
                count = ["1 of 3" if notice.pipeline == "waiting" else "0 of 3"] * (
                    status == "waiting"
                )
                assert (offered, tally(text)) == (EXPECTED[status], count), status
        assert "1 of 3" in site.ops.wait_for("waiting · Approval needed")


def test_beside_a_request_no_surface_offers_to_dismiss_its_quarantined_rows(project):
    options = "on_fail: quarantine\n      max_quarantined: 50\n      checks:"
    project.edit("sales.yml", "checks:", options)
    project.write("sales.csv", BAD)
    run = project.run()
    assert may(project.ws, run, Act.DISMISS, "analyst")
    offered = {act_label(offer.act) for offer in view_run(project.ws, run, "analyst").offers}
    assert offered == EXPECTED["waiting"]


def test_a_released_step_and_a_bypassed_one_are_called_so_everywhere(project, idle_site):
    project.write("sales.csv", BAD)
    released = project.finish(decisions.release(project.ws, project.run().id, LEAD, "A refund"))
    bypassed = project.finish(rerun(project.ws, released.id, "totals", LEAD))
    site = idle_site.start("http")
    for word, run in {"released": released, "bypassed": bypassed}.items():
        shown = (
            site.lead.ask(f"status {run.id}", f"Run {run.id}: ").text,
            site.member().get(f"/runs/{run.id}").text,
            project.cli("show", run.id).out,
        )
        assert [word in text.lower() for text in shown] == [True] * 3, shown

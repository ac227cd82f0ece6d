"""Acknowledge, suspend, resume, unskip, away and back, on every surface."""

from gatepost.engine.history.audit import trail
from tests.support.feeds import DUE_AT_SIX, ExampleFeed
from tests.support.pager import add_escalation
from tests.support.projects import BAD

ACTS = ["acknowledge", "suspend", "resume", "skip", "unskip", "away", "back"]


def prepare(project):
    """Leaves run 1 paused, on Monday 3 May."""
    add_escalation(project, "escalate: [{after: 30m, notify: finance-lead}]")
    ExampleFeed(project).define(DUE_AT_SIX)
    project.write("sales.csv", BAD)
    project.run()


def done(project):
    return list({entry.action: 1 for entry in trail(project.ws) if entry.member == "analyst"})


def test_in_slack(idle_team):
    team, analyst = idle_team, idle_team.analyst
    prepare(team.project)
    failure = team.start().ops.wait_for("stopped until")
    analyst.choose(failure, "Mute repeats for 4 hours")
    analyst.wait_for_reply("snoozed")
    analyst.click(failure, "Acknowledge")
    team.slack.wait(lambda: "Acknowledged by analyst" in failure and "[Acknowledge]" not in failure)
    home = analyst.open_home()
    assert "Acknowledged by analyst" in home and "Repeats are snoozed until" in home
    analyst.ask("suspend claims until friday 06:00 Vendor moves", "06:00 UTC on Fri 7 May")
    analyst.click(analyst.ask("status claims", "It is suspended until"), "Resume")
    analyst.wait_for_reply("Resumed claims")
    analyst.ask("suspend claims from thursday 06:00 until friday 06:00 Vendor moves", "Fri 7 May")
    assert {"Run now", "Resume"} <= set(analyst.ask("status claims").buttons)
    analyst.ask("skip claims soon", "Which business date?")
    analyst.ask("skip claims Friday Closed", "Skipped batch 2027-05-07")
    analyst.ask("unskip claims friday", "2027-05-07 of claims is no longer skipped")
    analyst.ask("away --until friday --cover controller", "controller covers")
    analyst.ask("back", "analyst is back")
    assert done(team.project) == ["snooze", *ACTS]
    analyst.ask("run sales yesterday", "sales for 2027-05-02")
    analyst.ask("run sales friday", "sales for 2027-04-30")


def test_on_the_pages(site):
    prepare(project := site.project)
    analyst = site.member("analyst")
    assert "Acknowledged by analyst" in analyst.get("/").click("Acknowledge").submit().text
    form = analyst.get("/pipelines/claims").click("Suspend")
    assert "before it begins" in form.submit(until="2027-05-01T06:00", reason="Moving").text
    page = form.submit(until="2027-05-07T06:00", since="", reason="Moving")
    assert "It is suspended until 06:00 UTC on Fri 7 May" in page.text
    page = page.click("Resume").submit().click("Skip a batch")
    page.submit(batch="2027-05-07", reason="Closed").click("Undo a skip").submit(batch="2027-05-07")
    page = analyst.get("/").click("Who is away")
    page = page.submit(member="analyst", until="2027-05-07", cover="controller")
    assert "controller covers for analyst" in analyst.get("/").text
    page.forms.pop()
    page.submit()
    assert done(project)[-len(ACTS) :] == ACTS


def test_at_the_terminal(project):
    prepare(project)
    project.edit("claims.yml", "settle_seconds", "since: 2020-01-01\n  settle_seconds")

    def act(*words):
        return project.cli(*words, "--as", "analyst", "--reason", "Why", "--json").json["status"]

    assert act("acknowledge", 1) == "acknowledged"
    assert act("suspend", "claims", "--until", "2d") == "suspended"
    assert "suspended until" in project.cli("run", "claims").err
    assert project.cli("status", "--json").json["pipelines"][0]["suspended_until"]
    assert act("resume", "claims") == "resumed"
    assert [act(name, "claims", "2021-01-04") for name in ACTS[3:5]] == ["skipped", "unskipped"]
    assert act("away", "analyst", "--until", "friday", "--cover", "controller") == "away"
    status = project.cli("status").out
    assert "Acknowledged by analyst." in status and "controller covers" in status
    assert (act("back", "analyst"), done(project)) == ("back", ACTS)

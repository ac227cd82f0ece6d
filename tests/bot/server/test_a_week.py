"""A week of operations on a moved clock, with the real server, SFTP, gpg, Slack and a pager."""

from datetime import UTC, datetime, timedelta

import pytest

from gatepost.engine.feeds.status import feed_alerts
from gatepost.engine.history.audit import trail
from gatepost.engine.history.records import history, latest_run
from gatepost.engine.overview import overview
from tests.support.pager import add_escalation
from tests.support.pgp import example

STEPS = """
controls:
  - arrival: {expected: "04:00"}
steps:
  - {name: quality, data_check: {checks: [{value_range: {column: price, is: positive}}]}}
  - {name: sign-off, checkpoint: {type: approval, approvers: [controller]}}
  - {name: publish, output: "prices/{date}.csv"}
"""
VALUATION = """
after: [prices]
source: "prices/{date}.csv"
steps:
  - {name: total, sql: select sum(price) as total from input}
  - {name: publish, output: "valuations/{date}.csv"}
"""


@pytest.mark.slow
def test_a_week(idle_team, vendor, encrypt, pager):
    team, project = idle_team, idle_team.project
    add_escalation(project)
    project.write("pgp.py", example("python", "pgp.py"))
    feed = example("yaml", "prices.yml").replace("sftp://acme@sftp.example.com", vendor.url)
    project.write("prices.yml", feed + STEPS)
    project.write("valuation.yml", VALUATION)
    (vendor.root / "outgoing").mkdir()

    def at(when):
        """Moves the clock to a day of May 2027 and a time, and lets the server come to rest."""
        project.clock.now = datetime.fromisoformat(f"2027-05-{when}").replace(tzinfo=UTC)
        for _ in range(2 if team.server else 0):
            team.server.scheduler.tick()
            team.server.scheduler.drain()
            team.deliver()

    def deliver(day, when, price):
        at(f"{day} {when}:00")
        content = encrypt(f"isin,price\nXS0042,{price}\nXS0043,1\n")
        vendor.put(f"outgoing/prices_2027-05-{day}.csv.gpg", content, project.clock.now)
        at(f"{day} {when}:30")
        at(f"{project.clock.now + timedelta(seconds=30):%d %H:%M}")

    def approve(person, day):
        person.click(person.dm.wait_for(f"prices for 2027-05-{day} · Approval needed"), "Approve")
        team.slack.wait(lambda: project.output(f"valuations/2027-05-{day}.csv"))

    def escalations():
        return sum("Nobody has answered" in message for message in team.lead.dm.messages)

    def restart(when):
        team.stop()
        at(when)
        team.start()
        at(when)

    def rate():
        return feed_alerts(project.ws, project.ws.project().pipeline("prices")).status().rate

    restart("03 00:00")
    team.controller.ask("away until tuesday cover analyst", "analyst covers")
    deliver("03", "02:59", -731)
    paused = team.wait_for_run("paused", "prices")
    assert (paused.hold.kind, f"{paused.hold.opened_at:%H:%M}") == ("check", "03:00")
    assert [(check.status, check.violations) for check in paused.steps[0].checks] == [("failed", 1)]
    assert b"XS0042" not in (vendor.root / "outgoing/prices_2027-05-03.csv.gpg").read_bytes()

    seen = {}
    for when in ("03:29", "03:30", "04:00", "04:59", "05:00", "05:10", "08:00"):
        (restart if when in ("04:00", "05:10") else at)(f"03 {when}")
        seen[when] = (escalations(), len(pager.pages))
    assert seen == {
        "03:29": (0, 0),
        "05:00": (1, 1),
        "05:10": (1, 1),
        "08:00": (1, 1),
    } | dict.fromkeys(("03:30", "04:00", "04:59"), (1, 0))
    assert not any(cell in str(pager.pages) for cell in ("731", "XS0042"))
    team.lead.click(team.lead.dm.wait_for("Nobody has answered"), "Acknowledge")
    team.lead.wait_for_reply("finance-lead now owns 1 item of prices")
    team.analyst.ask("run valuation today", "waiting for prices")

    deliver("03", "09:00", 731)
    request = team.ops.wait_for("Approval needed")
    assert "Waiting for: @U02CONTROL @U03ANALYST" in request
    assert latest_run(project.ws, "valuation") is None
    assert project.output("prices/2027-05-03.csv") is None
    approve(team.analyst, "03")
    [approval] = [entry for entry in trail(project.ws) if entry.action == "approve"]
    assert approval.member == "analyst" and approval.detail.endswith("for controller")
    assert project.output("valuations/2027-05-03.csv") == [["732"]]

    for day in ("04", "05", "06", "07"):
        deliver(day, "02:59", int(day))
        approve(team.analyst if day == "04" else team.controller, day)
    team.analyst.ask("suspend prices from saturday until monday The vendor moves", "suspended")
    at("07 18:00")
    before, told = rate(), len(project.notices())
    (vendor.root / "outgoing").rename(vendor.root / "moved")
    for when in ("08 04:01", "08 09:00", "09 04:01", "09 23:00"):
        (restart if when == "09 04:01" else at)(when)
        assert overview(project.ws).attention == []
    (vendor.root / "moved").rename(vendor.root / "outgoing")
    at("10 01:00")
    assert rate() == before == "100% on time (5 of 5)"
    assert [notice.headline for notice in project.notices()[told:]] == ["Its suspension has ended"]
    built = [(run.batch, run.status) for run in history(project.ws, "valuation")]
    assert built == [(f"2027-05-0{day}", "succeeded") for day in (7, 6, 5, 4, 3)]
    assert (escalations(), len(pager.pages)) == (1, 1)
    at("10 04:01")
    assert [item.batch for item in overview(project.ws).attention] == ["2027-05-10"]
    assert rate() == "83.33% on time (5 of 6)"

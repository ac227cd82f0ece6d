import logging
import re
from http.client import HTTPConnection

import pytest

from gatepost.bot.links import login_link
from gatepost.bot.web import limits, monitor
from gatepost.engine.history.records import get_run
from tests.support.projects import BAD, SALES, ExampleProject
from tests.support.site import NO_SLACK

DATA = "15.50"


@pytest.fixture
def link(site):
    site.run()
    return site.mailbox.wait_for("lead@example.com").link


def undecided(site, run=1):
    return get_run(site.project.ws, run).status == "waiting"


def test_a_stranger_sees_only_the_sign_in_page(site, link):
    paths = "/ /feeds /runs /audit /audit.csv /pipelines/sales /runs/1 /runs/9 /notices/1"
    for path in [*paths.split(), "/runs/1/rows/3", "/runs/1/approve", link]:
        page = site.stranger().get(path)
        assert "/login" in page.url and not re.search("Finance|sales", page.text)
    ticket = get_run(site.project.ws, 1).hold.ticket
    site.stranger().post("/runs/1/approve", f"ticket={ticket}".encode())
    assert undecided(site)


@pytest.mark.parametrize("fate", ["expired", "removed", "signed out", "signed out by an admin"])
def test_a_form_sent_after_its_session_has_ended_says_that_nothing_was_decided(site, link, fate):
    review = site.mailed()
    form = review.click("Approve")
    assert DATA in review.text
    if fate == "expired":
        site.project.clock.forward(days=7)
    elif fate == "removed":
        site.project.edit("gatepost.yml", "  finance-lead:", "  treasurer:")
    elif fate == "signed out":
        form.visitor.post("/logout")
    else:
        assert site.project.cli("logout", "finance-lead", "--as", "controller").code == 0
    refused = form.submit()
    assert refused.status == 403 and "Nothing was decided" in refused.text
    assert refused.forms[-1][1]["next"] == "/runs/1"
    for page in (refused, form.visitor.get(link)):
        assert not re.search("Finance|sales", page.text)
    assert undecided(site)


def test_altered_and_foreign_sign_in_links_show_nothing(site, tmp_path):
    other, link = ExampleProject(tmp_path / "other"), site.login_link()
    foreign = login_link(other.ws, site.server.config, "finance-lead")
    altered = link[:-1] + ("0" if link[-1] != "0" else "1")
    for address in (foreign, altered, link[:-1], f"{link}%ff"):
        for page in (site.stranger().get(address), site.stranger().post(address)):
            assert page.status == 410 and not re.search("Finance|sales", page.text)


def test_a_form_decides_only_its_own_run(site, link):
    site.project.write("payroll.yml", SALES)
    other = site.run("payroll")
    assert site.member().get(link).click("Approve").submit(ticket=other.hold.ticket).status == 403
    assert undecided(site, 1) and undecided(site, 2)


def test_unknown_addresses_get_a_page(site):
    for visitor in (site.stranger(), site.member()):
        for page in (visitor.get("/runs/one"), visitor.get("/logout"), visitor.post("/feeds")):
            assert page.status == 404 and "There is no page at this address" in page.text
            assert "Go to the Monitor" in page.links and "no-store" in page.headers["Cache-Control"]
    assert "Finance" not in site.stranger().get("/nowhere").text
    wrong = [site.stranger().get(path) for path in ("/api/run/1", "/api/pipelines/sales/runs")]
    assert [reply.status for reply in wrong] == [404, 405]
    assert "The API has no GET" in wrong[0].json["message"]


@pytest.mark.slow
def test_no_get_changes_anything(site):
    site.project.write("sales.csv", BAD)
    site.run()
    links = [site.mailbox.wait_for("lead@example.com").link, site.login_link()]
    member = site.member()
    site.deliver()

    def state():
        tables = ("runs", "holds", "votes", "audit", "credentials", "problems", "notices")
        return [site.project.ws.store.rows(f"select * from {table}") for table in tables]

    before, seen, waiting = state(), set(), [*links, site.url]
    while waiting:
        if (address := waiting.pop()) not in seen:
            seen.add(address)
            page = member.get(address)
            assert page.status == 200, address
            waiting += page.links.values()
    assert len(seen) > 20 and state() == before


@pytest.mark.parametrize(
    "forgery",
    [
        {"csrf": ""},
        {"csrf": "ü" * 64},
        {"headers": {"Origin": "https://elsewhere.example"}},
        {"headers": {"Sec-Fetch-Site": "cross-site"}},
    ],
)
def test_a_forged_form_decides_nothing(site, forgery):
    site.run()
    assert site.member().get("/runs/1/approve").submit(**forgery).status == 403
    assert undecided(site)


def test_pages_are_locked_down_and_the_servers_other_routes_are_left_alone(site):
    for page in (site.member().get("/"), site.stranger().get("/login/x")):
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert page.headers["Referrer-Policy"] == "no-referrer"
        assert page.headers["Cache-Control"] == "no-store"
    assert "Content-Security-Policy" not in site.stranger().get("/health").headers


def test_a_flood_is_refused_and_locks_no_member_out(site, link, monkeypatch):
    monkeypatch.setattr(limits, "REQUESTS_A_MINUTE", 5)
    stranger = site.stranger()
    answers = [stranger.get("/login/x") for _ in range(61)]
    assert [answer.status for answer in answers] == [410] * 60 + [429]
    assert answers[-1].headers["Retry-After"] == "60"
    assert stranger.get("/health").status == 200
    member = site.member()
    assert DATA in member.get(link).text
    assert [member.get(link).status for _ in range(4)] == [200, 200, 200, 429]
    site.project.clock.forward(minutes=1)
    assert stranger.get("/login/x").status == 410


def test_a_large_form_is_refused_before_it_is_read(site):
    connection = HTTPConnection("127.0.0.1", site.server.config.port, timeout=30)
    connection.request("POST", "/login", headers={"Content-Length": "999999999"})
    assert connection.getresponse().status == 413
    connection.close()
    assert site.stranger().post("/login", iter([b"x" * 40_000] * 2)).status == 413


def test_neither_a_secret_nor_a_faults_words_reach_the_log(site, caplog, monkeypatch):
    def fault(_):
        raise ValueError("customer@private.example")

    caplog.set_level(logging.INFO, "aiohttp")
    monkeypatch.setattr(monitor, "overview", fault)
    page = site.stranger().get(login := site.login_link()).submit()
    assert page.status == 500 and "ValueError" in caplog.text
    for secret in (login.rpartition("/")[2], "private.example"):
        assert secret not in caplog.text + page.text


def test_behind_a_proxy_links_keep_its_prefix_and_cookies_need_https(idle_site):
    site = idle_site.start("http", **NO_SLACK, GATEPOST_URL="https://gp.test/gate/")
    connection = HTTPConnection("127.0.0.1", site.server.config.port, timeout=30)
    link = site.login_link(destination="/runs/1")
    connection.request("POST", link.removeprefix("https://gp.test/gate"))
    headers = connection.getresponse().headers
    connection.close()
    assert headers["Location"] == "/gate/runs/1"
    flags = {"Secure", "HttpOnly", "SameSite=Lax", "Path=/gate/"}
    assert flags <= set(headers["Set-Cookie"].split("; "))

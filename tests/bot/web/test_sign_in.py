import hashlib
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlite_utils import Database

from gatepost.engine.store.migrations import format_1
from tests.support.site import NO_SLACK


def test_a_channels_link_leads_through_mail_back_to_its_run(site):
    site.run()
    visitor = site.stranger()
    sent = visitor.get("/runs/1").submit(email="Analyst@example.com")
    link = site.mailbox.wait_for("analyst@example.com", "Sign in").link
    for _ in range(2):
        assert site.stranger().get(link).status == 200
    page = visitor.get(link).submit()
    assert page.url == f"{site.url}/runs/1" and "Approve" in page.links
    assert site.stranger().get(link).status == 410
    assert site.stranger().get("/runs/1").submit(email="outsider@example.com").body == sent.body
    assert site.mailbox.to("outsider@example.com") == []


@pytest.mark.parametrize(
    "onward", ["//127.0.0.1:1", "/\\127.0.0.1:1", "http://127.0.0.1:1", "/\r\n"]
)
def test_signing_in_leads_to_no_other_site(site, onward):
    site.stranger().get("/login").submit(email="lead@example.com", next=onward)
    link = site.mailbox.wait_for("lead@example.com").link
    assert site.stranger().get(link).submit().url == f"{site.url}/"


def test_signing_out_ends_the_session_on_the_server(site):
    member = site.member()
    [cookie] = member.cookies
    copy = site.stranger(Cookie=f"{cookie.name}={cookie.value}")
    assert "Needs attention" in copy.get("/").text
    member.get("/").submit()
    assert copy.get("/").url == f"{site.url}/login"


def test_a_removed_member_is_out_with_the_next_click(site):
    member = site.member("analyst")
    site.project.edit("gatepost.yml", "  analyst:", "  auditor:")
    assert member.get("/").url == f"{site.url}/login"


def test_the_terminal_gives_a_link_and_its_user_stays_in_the_trail(site, monkeypatch):
    monkeypatch.setenv("GATEPOST_URL", site.url)
    site.project.clock.now = datetime.now(UTC)
    site.run()
    assert "Did you mean" in site.project.cli("login", "--as", "analist").err
    link = site.project.cli("login", "--as", "analyst").out.strip()
    site.stranger().get(link).submit().click("sales, run 1").click("Approve").submit()
    entries = {entry["action"]: entry for entry in site.project.cli("audit", "--json").json}
    assert (entries["approve"]["member"], entries["approve"]["via"]) == ("analyst", "web")
    assert entries["approve"]["system_user"] == entries["login_link"]["system_user"] is not None


def test_a_forwarded_notice_lets_nobody_in_and_mails_only_its_member(site):
    site.run()
    page = site.stranger().get(site.mailbox.wait_for("controller@example.com").link)
    assert "controller@example.com" not in page.text
    assert "Check your mail" in page.submit().text
    link = site.mailbox.wait_for("controller@example.com", "Sign in").link
    assert page.visitor.get("/runs/1").url.startswith(f"{site.url}/login")
    assert site.stranger().get(link).submit().url == f"{site.url}/runs/1"


def test_a_link_from_before_the_upgrade_leads_through_sign_in_to_its_run(idle_site):
    project, secret = idle_site.project, "0123456789" * 4
    project.ws.state.mkdir()
    with closing(sqlite3.connect(project.ws.state / "state.db")) as connection:
        db = Database(connection)
        for group in format_1.GROUPS:
            group.apply(db)
        link = {"kind": "link", "member": "analyst", "identity": "analyst@example.com", "notice": 1}
        times = {"created_at": "2027-01-04", "expires_at": "2027-01-11"}
        digest = hashlib.sha256(secret.encode()).hexdigest()
        db["credentials"].insert(link | times | {"digest": digest})
    site = idle_site.start("http", **NO_SLACK, **idle_site.mailbox.env())
    site.run()
    assert project.ws.store.rows("select * from credentials") == []
    site.stranger().get(f"/review/{secret}").submit()
    link = site.mailbox.wait_for("analyst@example.com", "Sign in").link
    assert site.stranger().get(link).submit().url == f"{site.url}/runs/1"
    assert site.stranger().get("/review/unknown").url == f"{site.url}/login"


def test_a_double_tap_signs_in_even_if_the_first_answer_is_lost(site):
    link, visitor = site.login_link(destination="/runs"), site.stranger()
    first, other_tab, elsewhere = visitor.get(link), visitor.get(link), site.stranger().get(link)
    first.submit()
    visitor.cookies.clear()
    for page in (first.submit(), first.submit(), other_tab.submit(), visitor.get(link)):
        assert page.url == f"{site.url}/runs"
    assert elsewhere.submit().status == 410
    assert site.audit().count(("login", "finance-lead")) == 1
    visitor.get("/").submit()
    assert first.submit().status == 410


def test_signing_in_again_ends_the_browsers_earlier_session(site):
    visitor = site.member()
    visitor.get(site.login_link("analyst")).submit().submit()
    assert site.project.ws.store.rows("select * from credentials") == []


def test_the_page_says_when_no_more_mail_will_come_to_members_and_strangers_alike(site):
    def ask(address):
        return site.stranger().get("/login").submit(email=address)

    ours, theirs = ([ask(a) for _ in range(4)] for a in ("lead@example.com", "x@example.com"))
    assert [page.body for page in ours] == [page.body for page in theirs]
    assert [page.status for page in ours] == [200, 200, 200, 429]
    assert "no more will be sent for 15 min" in ours[-1].text
    site.project.clock.forward(minutes=15)
    assert "Check your mail" in ask("lead@example.com").text

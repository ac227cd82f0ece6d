import pytest

from tests.support.browser import DESKTOP, PHONE
from tests.support.feeds import DUE_AT_SIX, ExampleFeed
from tests.support.projects import BAD, GOOD
from tests.support.smtp import eventually


def sign_in(site, tab):
    tab.goto(site.login_link())
    tab.get_by_role("button", name="Sign in").click()
    tab.get_by_role("heading", name="Needs attention").wait_for()


def tab_to(tab, label):
    for _ in range(30):
        tab.keyboard.press("Tab")
        if tab.evaluate("document.activeElement.textContent") == label:
            return
    raise AssertionError(f"The keyboard does not reach {label}")


class Taps:
    """Counts what a person does. It cannot type."""

    def __init__(self, tab):
        self.tab, self.count = tab, 0

    def on(self, role, name, twice=False):
        self.count += 1
        self.tab.get_by_role(role, name=name, exact=True).click(click_count=1 + twice)

    def in_mail(self, mail, name):
        self.tab.goto("about:blank")
        self.tab.set_content(mail.html)
        self.on("link", name)

    def sign_in(self, site):
        self.on("button", "Email me a link")
        self.tab.get_by_role("heading", name="Check your mail").wait_for()
        self.in_mail(site.mailbox.wait_for("lead@example.com", "Sign in"), "Sign in")
        self.on("button", "Sign in", twice=True)

    def approve(self):
        self.tab.get_by_role("cell", name="15.50").wait_for()
        self.on("link", "Approve")
        self.on("button", "Approve", twice=True)
        self.tab.get_by_role("heading", name="Succeeded").wait_for()


@pytest.mark.slow
def test_with_no_slack_approving_takes_six_taps_and_then_three_until_signing_out(site, tab):
    site.run()
    first = Taps(tab)
    first.in_mail(site.mailbox.wait_for("lead@example.com", "run 1"), "Review and decide")
    first.sign_in(site)
    first.approve()
    site.project.write("sales.csv", GOOD + "4,US,1.00\n")
    site.run()
    second = Taps(tab)
    second.in_mail(site.mailbox.wait_for("lead@example.com", "run 2"), "Review and decide")
    second.approve()
    assert (first.count, second.count, tab.viewport_size) == (6, 3, PHONE)
    assert site.audit().count(("approve", "finance-lead")) == 2

    tab.get_by_role("button", name="Sign out").click()
    tab.get_by_role("heading", name="Sign in").wait_for()
    tab.go_back()
    tab.get_by_role("heading", name="Sign in").wait_for()
    assert "15.50" not in tab.content() and tab.context.cookies() == []


@pytest.mark.slow
def test_slack_refuses_the_mail_comes_a_scanner_looks_and_the_approver_approves(idle_site, tab):
    site = idle_site.start("http", **idle_site.mailbox.env())
    site.slack.fail("chat.postMessage", "channel_not_found", times=None)
    site.run()
    mail = site.mailbox.wait_for("lead@example.com", "Approval needed")
    assert "channel_not_found" in mail.text

    before = site.audit()
    for _ in range(2):
        assert "15.50" not in site.stranger().get(mail.link).text
    assert site.audit() == before and site.project.output() is None

    requests = []
    tab.on("request", lambda request: requests.append(request))
    Taps(tab).in_mail(mail, "Review and decide")
    Taps(tab).sign_in(site)
    Taps(tab).approve()

    assert site.project.output() == [["DE", "15.50"], ["FR", "20.00"]]
    assert site.audit()[len(before) :] == [
        ("login", "finance-lead"),
        ("approve", "finance-lead"),
        ("publish", None),
    ]
    assert all(request.url.startswith(site.url) for request in requests)
    assert not [request for request in requests if request.headers.get("referer")]


@pytest.mark.slow
def test_download_and_release_by_keyboard_alone(site, tab):
    site.project.write("sales.csv", BAD)
    site.run()
    sign_in(site, tab)
    tab.goto(site.mailbox.wait_for("lead@example.com").link)
    tab_to(tab, "CSV")
    with tab.expect_download() as download:
        tab.keyboard.press("Enter")
    assert download.value.suggested_filename == "sales-run-1-quality-failing.csv"
    assert "-20.00" in download.value.path().read_text()
    tab.reload()
    tab_to(tab, "Release")
    tab.keyboard.press("Enter")
    tab.locator("textarea:focus").wait_for()
    tab.keyboard.type("A refund")
    tab_to(tab, "Release")
    tab.keyboard.press("Enter")
    tab.get_by_role("heading", name="Approval needed").wait_for()
    assert ("release", "finance-lead") in site.audit()


def test_a_form_on_another_site_decides_nothing_even_with_the_right_fields(site, tab):
    run = site.run()
    sign_in(site, tab)
    tab.goto(f"{site.url}/runs/1/approve")
    form = tab.locator("main form").evaluate("form => form.outerHTML")
    tab.goto(f"{site.slack.url}/api/auth.test")
    tab.set_content(form.replace('action="', f'action="{site.url}'))
    tab.get_by_role("button", name="Approve").click()
    tab.get_by_text("came from another site").wait_for()
    assert site.project.finish(run).status == "waiting"


@pytest.mark.slow
def test_no_page_is_wider_than_its_screen(site, tab):
    long = "a_long_name_" * 8
    feed = ExampleFeed(site.project)
    feed.define(DUE_AT_SIX, name=long)
    feed.tick()
    feed.tick("03 11:00")
    site.project.write("sales.csv", f"{long},country,amount\n{long},DE,-1\n")
    site.run()
    eventually(lambda: site.mailbox.mails)
    sign_in(site, tab)
    for path in ("", "feeds", "runs", "audit", "runs/1", "runs/1/rerun", f"pipelines/{long}"):
        assert tab.goto(f"{site.url}/{path}").ok
        for size in (DESKTOP, PHONE):
            tab.set_viewport_size(size)
            assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"], path

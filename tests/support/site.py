"""The real server for a team that has mail and no Slack, and a plain client for its pages."""

import json
from html.parser import HTMLParser
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import pytest

from gatepost.bot.links import login_link
from gatepost.engine.history.records import latest_run
from tests.support.slack import FakeSlack
from tests.support.slack.team import Team
from tests.support.smtp import eventually

NO_SLACK = {"SLACK_BOT_TOKEN": "", "SLACK_SIGNING_SECRET": ""}


class Reply(HTMLParser):
    def __init__(self, visitor, response):
        super().__init__()
        self.visitor, self.url, self.status = visitor, response.url, response.status
        self.headers, self.body = response.headers, response.read()
        self.links, self.forms, self.tags = {}, [], set()
        self._words, self._link = [], None
        if self.headers.get_content_type() == "text/html":
            self.feed(self.body.decode())
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.tags.add(tag)
        if tag == "a":
            self._link = urljoin(self.url, given["href"])
        elif tag == "form":
            self.forms.append((urljoin(self.url, given.get("action", "")), {}))
        elif tag == "input" and given.get("type") == "hidden":
            self.forms[-1][1][given["name"]] = given["value"]

    def handle_data(self, data):
        self._words.append(data)
        if self._link and data.strip():
            self.links.setdefault(data.strip(), self._link)
            self._link = None

    @property
    def json(self):
        return json.loads(self.body)

    def click(self, label):
        return self.visitor.get(self.links[label])

    def submit(self, headers=None, form=-1, **fields):
        """Posts one of the page's forms: by default, the last."""
        action, hidden = self.forms[form]
        return self.visitor.post(action, urlencode(hidden | fields).encode(), headers)


class Visitor:
    """Keeps cookies and follows redirects, as a browser does."""

    def __init__(self, base, headers=None):
        self.base, self.headers, self.cookies = base, headers or {}, CookieJar()
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(self.cookies))

    def get(self, address):
        return self._open(Request(urljoin(self.base, address), headers=self.headers))

    def post(self, address, body=b"", headers=None):
        return self._open(
            Request(urljoin(self.base, address), body, self.headers | (headers or {}))
        )

    def _open(self, request):
        try:
            response = self._opener.open(request, timeout=60)
        except HTTPError as refusal:
            response = refusal
        with response:
            return Reply(self, response)


class Site(Team):
    def run(self, pipeline="sales", **options):
        run = self.project.run(pipeline, **options)
        self.server.wake()
        return run

    def wait_for_run(self, status, pipeline="sales"):
        eventually(lambda: latest_run(self.project.ws, pipeline).status == status)
        return latest_run(self.project.ws, pipeline)

    def stranger(self, **headers):
        return Visitor(self.url, headers)

    def login_link(self, member="finance-lead", **options):
        return login_link(self.project.ws, self.server.config, member, **options)

    def member(self, member="finance-lead"):
        """Signed in."""
        return self.stranger().get(self.login_link(member)).submit().visitor

    def mailed(self, address="lead@example.com", subject=""):
        """Opens the link in a notice, as its member when signed in."""
        link = self.mailbox.wait_for(address, subject).link
        return self.member(link.partition("member=")[2]).get(link)


@pytest.fixture
def idle_site(project, mailbox):
    """Not served until `start`. It can have Slack too."""
    with FakeSlack() as slack:
        site = Site(project, slack)
        site.mailbox = mailbox
        yield site
        site.stop()


@pytest.fixture
def site(idle_site):
    return idle_site.start("http", **NO_SLACK, **idle_site.mailbox.env())

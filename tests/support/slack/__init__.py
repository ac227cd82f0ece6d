"""A strict stand-in for Slack on loopback, and people who use it.

    with FakeSlack() as slack:                       # leaving fails the test if a rule was broken
        ops = slack.add_channel("data-ops")
        lead = slack.add_person("U01LEAD", "lead@example.com")
        ...                                          # start Gatepost with slack.env()
        slack.wait_until_connected()
        request = ops.wait_for("Approval needed")
        lead.click(request, "Approve")
        slack.wait(lambda: "Approved" in request.text)

It runs in a thread of its own and every call here blocks, so an app under test needs its own
thread or process. For signed HTTP, use `slack.env("http")` and set `slack.request_url`.
"""

from tests.support.slack.people import Person
from tests.support.slack.screens import Message, Screen, View
from tests.support.slack.server import FakeSlack
from tests.support.slack.state import Channel

__all__ = ["Channel", "FakeSlack", "Message", "Person", "Screen", "View"]

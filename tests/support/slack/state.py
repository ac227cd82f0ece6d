"""What the stand-in remembers, and how a test waits for that to change."""

import itertools
import math
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from gatepost.bot.slack.manifest import SCOPES
from tests.support.slack.screens import Message

TEAM = "T01HOME"
GRID = "E01GROUP"
BOT_USER = "U0GATEPOST"
BOT_TOKEN = "xoxb-test"
APP_TOKEN = "xapp-test"
SIGNING_SECRET = "test-signing-secret"
RESPONSE_LIFE = timedelta(minutes=30)
CALLS_A_MINUTE = {
    # Tier 1 is one a minute, and tolerates a small burst.
    "apps.connections.open": 5,
    "users.conversations": 20,
    "conversations.list": 20,
    "chat.update": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.open": 50,
    "conversations.replies": 50,
    "users.lookupByEmail": 50,
    "chat.postMessage": 60,
}
"""Any other method has 100. Posts are counted for each channel."""


class Rejected(Exception):
    """Slack's `ok: false`."""

    def __init__(self, code, **details):
        super().__init__(code)
        self.details = details


@dataclass(eq=False)
class Channel:
    slack: "State" = field(repr=False)
    id: str
    name: str
    private: bool = False
    invited: bool = True
    archived: bool = False
    shared: bool = False
    messages: list = field(default_factory=list)
    """What everybody in it sees, without the replies, which each message holds."""
    files: dict = field(default_factory=dict)

    @property
    def everything(self):
        return [each for message in self.messages for each in (message, *message.replies)]

    def wait_for(self, words=""):
        """The latest message or thread reply that says these words, once there is one."""
        return self.slack.wait_for(words, lambda: self.everything)


@dataclass
class Fault:
    method: str
    error: str | None
    status: int
    retry_after: int | None
    lose_reply: bool
    times: float


@dataclass
class Call:
    method: str
    arguments: dict
    at: float


@dataclass
class Ticket:
    """A trigger id or a response URL: whom it was issued to, for what, and how used it is."""

    person: object
    channel: Channel | None
    screen: object
    issued: float = field(default_factory=time.monotonic)
    uses: int = 0
    expires: datetime | None = None
    act: str | None = None


class State:
    def __init__(self):
        self.changed = threading.Condition()
        self.url = ""
        self.scopes = set(SCOPES)
        self.deadline = 3.0
        """Seconds within which an acknowledgement is due and a trigger id works."""
        self.page_size = 2
        """Slack may cut any page short, so pages here always are."""
        self.clock = lambda: datetime.now(UTC)
        """Dates the messages. Give it the project's clock if that is moved by hand."""
        self.grid = None
        """Set it to `GRID` to make the workspace one of an Enterprise Grid."""
        self.refused_types = set()
        """Types of block or element that this Slack refuses, though the validators take them."""
        self.rate_tiers = False
        """Whether calls are limited by `clock`. They are for the `team` fixtures."""
        self.rate_limited = []
        """The methods that were answered 429 for going over their tier."""
        self._counted = {}
        self.people = {}
        self.channels = {}
        self.tickets = {}
        self.uploads = {}
        self.faults = []
        self.calls = []
        self.violations = []
        self._numbers = itertools.count(1)

    def new_id(self, prefix):
        return f"{prefix}{next(self._numbers):08d}"

    def add_channel(self, name, *, prefix="C", **traits):
        channel = Channel(self, self.new_id(prefix), name.removeprefix("#"), **traits)
        self.channels[channel.id] = channel
        return channel

    def new_message(self, channel, content, **traits):
        ts = f"{int(self.clock().timestamp())}.{next(self._numbers):06d}"
        return Message(channel.id, ts, content.get("text", ""), content.get("blocks", []), **traits)

    def fail(self, method, error=None, *, status=200, retry_after=None, lose_reply=False, times=1):
        """Spoils the next calls of a method, or of `*`. `times=None` lasts until `mend`.

        With `lose_reply` the call takes effect first, and the connection then drops.
        """
        times = float("inf") if times is None else times
        self.faults.append(Fault(method, error, status, retry_after, lose_reply, times))

    def wait_for_tier(self, method, arguments):
        """Counts a call. Returns the seconds to wait if it is one too many, and else None."""
        # Pages here are far shorter than Slack's, so a whole listing counts once.
        if not self.rate_tiers or arguments.get("cursor"):
            return None
        key = (method, arguments.get("channel") if method == "chat.postMessage" else None)
        now = self.clock().timestamp()
        recent = self._counted[key] = [
            at for at in self._counted.get(key, ()) if 0 <= now - at < 60
        ]
        if len(recent) < CALLS_A_MINUTE.get(method, 100):
            recent.append(now)
            return None
        self.rate_limited.append(method)
        return math.ceil(recent[0] + 60 - now)

    def mend(self):
        self.faults.clear()

    def calls_to(self, method):
        return [call for call in self.calls if call.method == method]

    def check(self):
        assert not self.violations, "Slack's rules were broken:\n" + "\n".join(self.violations)

    def wait(self, condition, *, timeout=30, explain=lambda: ""):
        """Returns the condition's first true value. It may look at things outside Slack too."""
        give_up = time.monotonic() + timeout
        with self.changed:
            while True:
                self.check()
                if value := condition():
                    return value
                assert time.monotonic() < give_up, f"Waited {timeout} s in vain. {explain()}"
                self.changed.wait(0.05)

    def wait_for(self, words, screens):
        return self.wait(
            lambda: next((s for s in reversed(screens()) if words in s), None),
            explain=lambda: f"Nothing says {words!r} in {screens()}",
        )

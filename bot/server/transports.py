"""The ways to tell people. A new one is a class that draws the shared view, and one line here."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Protocol

from gatepost.bot.settings import Config
from gatepost.engine.notices.notice import Notice
from gatepost.engine.notices.outbox import Delivery, Receipt
from gatepost.engine.notices.post import EMAIL, PAGER, SLACK, WEBHOOK
from gatepost.engine.workspace import Workspace


class Transport(Protocol):
    """One way to send notices. It is made from the workspace and the `Config`."""

    async def send(self, delivery: Delivery, notice: Notice) -> Receipt:
        """Sends one copy, or rewrites the one in `delivery.receipt`. Raises `Undelivered`."""


@dataclass(frozen=True)
class TransportKind:
    place: str
    """Its class, below `gatepost.bot`, which is imported only when it is set up."""
    at_once: int
    """How many recipients are sent to side by side."""
    setting: Callable[[Config], str | None] | None = None
    """What it cannot work without. None where each recipient is an address of its own."""


TRANSPORTS = {
    WEBHOOK: TransportKind("webhooks.transport:WebhookTransport", 64),
    PAGER: TransportKind("pager:PagerTransport", 8),
    SLACK: TransportKind("slack.transport:SlackTransport", 8, lambda c: c.slack_bot_token),
    # Microsoft 365 takes three mails at once, and a sign-in link may be the third.
    EMAIL: TransportKind("mail.transport:MailTransport", 2, lambda c: c.smtp_url),
}


def open_transports(ws: Workspace, config: Config) -> dict[str, Transport]:
    """Returns the transports that are set up."""
    return {
        name: resolve_name(f"gatepost.bot.{kind.place}")(ws, config)
        for name, kind in TRANSPORTS.items()
        if kind.setting is None or kind.setting(config)
    }

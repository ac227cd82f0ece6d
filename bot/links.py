"""Addresses of the pages. Only a sign-in link carries a credential, for its own member alone."""

from urllib.parse import urlencode

from gatepost.bot.settings import Config
from gatepost.engine.history import credentials
from gatepost.engine.history.permissions import Actor
from gatepost.engine.notices.notice import Notice
from gatepost.engine.workspace import Workspace


def login_link(
    ws: Workspace,
    config: Config,
    member: str,
    *,
    via: str = "slack",
    system_user: str | None = None,
    destination: str = "/",
) -> str:
    """Makes a link that signs this member in once.

    `via` and `system_user` go into the audit trail.
    """
    return login_address(
        config, credentials.issue_login(ws, Actor(member, via, system_user), destination)
    )


def login_address(config: Config, secret: str) -> str:
    return f"{config.url}/login/{secret}"


def notice_address(config: Config, notice: Notice, member: str | None) -> str:
    """Returns the address of a notice's page.

    The member's name lets nobody in. It only tells the sign-in page whom to mail.
    """
    page = config.run_link(notice.run.id) if notice.run else f"{config.url}/notices/{notice.id}"
    return f"{page}?{urlencode({'member': member})}" if member else page

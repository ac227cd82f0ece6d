"""Tells PagerDuty, Teams and the like, through Apprise. No message repeats the secret address."""

import asyncio
import os
import re
from typing import TYPE_CHECKING

from gatepost.bot.settings import Config
from gatepost.bot.views.notices import NoticeView, view_notice
from gatepost.engine.english import missing_extra
from gatepost.engine.errors import Refused
from gatepost.engine.notices.notice import Notice
from gatepost.engine.notices.outbox import Delivery, Receipt, Undelivered
from gatepost.engine.workspace import Workspace

if TYPE_CHECKING:
    from apprise import Apprise

_TIMEOUT_SECONDS = 20
_LONGEST_PAGE = 1000
"""PagerDuty refuses over 1,024 characters, with the title, and Apprise does not cut them."""
_LONGEST_TITLE = 250
_MARKUP = re.compile(r"<(?=[!@#]|\w+:)|@(?=everyone|here|channel)")
"""Starts a mention or a labelled link in Slack or Discord. Apprise passes these on in text."""


def open_pager(setting: str) -> "Apprise":
    """Reads the address in `env:NAME`, and contacts nobody."""
    name = setting.removeprefix("env:")
    try:
        from apprise import Apprise, AppriseAsset
        from apprise.logger import quiet_logs
    except ImportError:
        raise Refused(missing_extra("A pager", "pager")) from None
    if not (address := os.environ.get(name, "").strip()):
        raise Refused(f"The pager's setting {name} is not set.")
    pager = Apprise(asset=AppriseAsset(app_id="Gatepost", image_url_mask="", image_url_logo=""))
    # Its log quotes addresses.
    with quiet_logs():
        if not pager.add(address):
            raise Refused(f"The pager's setting {name} holds no address that Apprise knows.")
    return pager


def draw(view: NoticeView, config: Config) -> tuple[str, str]:
    """Returns the title and the text."""
    notice = view.notice
    title = " · ".join(filter(None, (notice.project, view.subject, view.headline)))
    title = _plain(title, _LONGEST_TITLE)
    link = f"\nAcknowledge: {config.url}/acknowledge?notice={notice.id}"
    room = max(_LONGEST_PAGE - len(title) - len(link), 1)
    return title, _plain("\n".join([*notice.lines, *view.outcome]), room) + link


def _plain(text: str, longest: int) -> str:
    text = _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


class PagerTransport:
    def __init__(self, ws: Workspace, config: Config) -> None:
        self._ws = ws
        self._config = config

    async def send(self, delivery: Delivery, notice: Notice) -> Receipt:
        await asyncio.to_thread(self._page, delivery.recipient, notice)
        return {"pager": delivery.recipient}

    def _page(self, setting: str, notice: Notice) -> None:
        pager = open_pager(setting)
        from apprise.logger import quiet_logs

        title, text = draw(view_notice(self._ws, notice), self._config)
        with quiet_logs():
            taken = pager.notify(text, title, "failure", "text", timeout=_TIMEOUT_SECONDS)
        if not taken:
            raise Undelivered(f"the pager {setting} did not take it", maybe_sent=True)

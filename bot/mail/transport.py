"""Sends notices and sign-in links by email."""

import asyncio
import secrets
from email.message import EmailMessage

from gatepost.bot.links import login_address, notice_address
from gatepost.bot.mail.letters import file_letter, notice_letter, sign_in_letter
from gatepost.bot.mail.message import attach, compose
from gatepost.bot.mail.smtp import MailServer, hand_over
from gatepost.bot.settings import Config
from gatepost.bot.views.notices import view_notice
from gatepost.engine.notices.notice import Notice
from gatepost.engine.notices.outbox import Delivery, Receipt, Undelivered
from gatepost.engine.workspace import Workspace


class MailTransport:
    def __init__(self, ws: Workspace, config: Config) -> None:
        self.ws = ws
        self.config = config
        self.server = MailServer.from_config(config)

    async def send(self, delivery: Delivery, notice: Notice) -> Receipt:
        mailbox = delivery.member.mailbox if delivery.member else None
        to = delivery.recipient if notice.for_outsiders else mailbox
        if to is None:
            raise Undelivered(
                f"{delivery.recipient} is no longer a member with an address", hopeless=True
            )
        async with self.server.connection() as client:
            message = await asyncio.to_thread(self._write, delivery, notice, to)
            await hand_over(client, message, to)
        return {"message_id": str(message["Message-ID"])}

    def _write(self, delivery: Delivery, notice: Notice, to: str) -> EmailMessage:
        now = self.ws.now()
        if notice.for_outsiders:
            letter = file_letter(notice)
        else:
            link = notice_address(self.config, notice, delivery.recipient)
            view = view_notice(self.ws, notice, delivery.recipient)
            letter = notice_letter(view, link, delivery.why)
        message = compose(letter, self.server.sender, to, delivery.key, now)
        _join_thread(message, delivery.thread)
        if notice.attachment:
            attach(message, *notice.attachment)
        return message

    async def send_sign_in(self, project: str, to: str, secret: str) -> None:
        """Mails a sign-in link at once, since a late one is of no use. Raises `Undelivered`."""
        letter = sign_in_letter(project, login_address(self.config, secret))
        message = compose(letter, self.server.sender, to, secrets.token_hex(16), self.ws.now())
        async with self.server.connection() as client:
            await hand_over(client, message, to)

    async def probe(self) -> None:
        """Connects and logs in, and sends nothing. Raises `Undelivered`."""
        async with self.server.connection():
            return


def _join_thread(message: EmailMessage, thread: Receipt | None) -> None:
    """Sets the headers that make a mail part of its thread.

    Some providers overwrite Message-ID, so a thread's mails also share a made-up ancestor.
    """
    first = thread["message_id"] if thread else str(message["Message-ID"])
    ancestor = first.replace("<", "<thread.", 1)
    message["References"] = f"{ancestor} {first}" if thread else ancestor
    if thread:
        message["In-Reply-To"] = first

"""The connection to the mail server. Neither a password nor a sign-in link travels in clear."""

import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from email.errors import HeaderParseError
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import parseaddr
from typing import Any, Self
from urllib.parse import unquote, urlsplit

import aiosmtplib

from gatepost.bot.settings import Config
from gatepost.engine.errors import Refused
from gatepost.engine.notices.outbox import Undelivered

TIMEOUT_SECONDS = 20
_ACCEPTANCE_SECONDS = 600
"""RFC 5321 gives a server this long to accept a mail. To hang up sooner is to send it twice."""
_NO_PASSWORDS = re.compile(r"5\.7\.(139|30)\b")
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_URL_SHAPE = (
    "SMTP_URL must look like smtp://user:password@mail.example.com:587, or smtps:// for port 465. "
    "In a password, write / as %2F, ? as %3F, # as %23, [ as %5B and ] as %5D."
)


class _PatientClient(aiosmtplib.SMTP):
    async def data(self, message: str | bytes, /, **_: Any) -> aiosmtplib.SMTPResponse:
        return await super().data(message, timeout=_ACCEPTANCE_SECONDS)


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    implicit_tls: bool
    start_tls: bool | None
    """None takes TLS where it is offered."""
    user: str | None
    password: str = field(repr=False)
    sender: Address

    @classmethod
    def from_config(cls, config: Config) -> Self:
        try:
            url = urlsplit(config.smtp_url or "")
            port = url.port
        except ValueError:
            raise Refused(_URL_SHAPE) from None
        extras = url.path.strip("/") or url.fragment or url.query not in ("", "tls=off")
        if url.scheme not in ("smtp", "smtps") or not url.hostname or extras:
            raise Refused(_URL_SHAPE)
        implicit, user = url.scheme == "smtps", unquote(url.username or "") or None
        if url.query and (user or implicit):
            raise Refused("SMTP_URL can have ?tls=off only with smtp:// and without a login.")
        start_tls: bool | None = not (implicit or url.query)
        if start_tls and not user and url.hostname in THIS_MACHINE:
            start_tls = None
        port = port or (465 if implicit else 587 if user else 25)
        password = unquote(url.password or "")
        return cls(url.hostname, port, implicit, start_tls, user, password, _sender(config))

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[aiosmtplib.SMTP]:
        """Yields a client that is connected and logged in. Raises `Undelivered`."""
        client = _PatientClient(
            hostname=self.host,
            port=self.port,
            use_tls=self.implicit_tls,
            start_tls=False,
            timeout=TIMEOUT_SECONDS,
        )
        try:
            try:
                await self._open(client)
            except (aiosmtplib.SMTPException, OSError, ValueError) as error:
                raise self._unreached(error) from None
            yield client
            # The mail has been accepted, whatever becomes of the goodbye.
            with suppress(aiosmtplib.SMTPException, OSError):
                await client.quit(timeout=2)
        finally:
            client.close()

    async def _open(self, client: aiosmtplib.SMTP) -> None:
        await client.connect()
        await client.ehlo()
        offered = client.supports_extension("starttls")
        if self.start_tls and not offered:
            raise Undelivered(
                "the mail server offers no TLS, so nothing was sent to it (a relay that you "
                "trust and that needs no login can have ?tls=off in SMTP_URL)",
                lasting=True,
            )
        if offered and self.start_tls is not False:
            await client.starttls()
        if self.user:
            await client.login(self.user, self.password)

    def _unreached(self, error: Exception) -> Undelivered:
        server = f"the mail server at {self.host}:{self.port}"
        cause = error.__cause__ or error
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Undelivered(f"the certificate of {server} is not trusted", lasting=True)
        if isinstance(cause, ssl.SSLError):
            return Undelivered(f"{server} does not speak TLS on that port", lasting=True)
        if isinstance(error, aiosmtplib.SMTPAuthenticationError):
            return _answered("the login in SMTP_URL", error)
        if isinstance(error, aiosmtplib.SMTPResponseException):
            return _answered("the connection", error)
        if isinstance(error, OSError | ValueError):
            return Undelivered(f"{server} cannot be reached")
        return Undelivered(f"{server} takes no login of a kind that Gatepost knows", lasting=True)


def _sender(config: Config) -> Address:
    name, address = parseaddr(config.mail_from or "")
    try:
        return Address(name or "Gatepost", addr_spec=address)
    except (ValueError, IndexError, HeaderParseError):
        raise Refused(
            "SMTP_URL is set, so MAIL_FROM must be the address that mail comes from, "
            "such as gatepost@example.com."
        ) from None


def _answered(what: str, reply: aiosmtplib.SMTPResponseException) -> Undelivered:
    """Words a refusal by its code alone, since a server's own words may quote the message."""
    message = f"the mail server refused {what} ({reply.code})"
    if _NO_PASSWORDS.match(reply.message):
        message += (
            ": Microsoft 365 says so for a wrong password, and where it takes none, so have "
            "Authenticated SMTP with a password turned on for that mailbox, or use a relay"
        )
    return Undelivered(message, lasting=reply.code >= 500)


async def hand_over(client: aiosmtplib.SMTP, message: EmailMessage, to: str) -> None:
    """Sends the mail to one recipient, so that a refusal is seen, and holds up no other."""
    try:
        await client.send_message(message, recipients=[to])
    except aiosmtplib.SMTPRecipientsRefused as error:
        raise _answered(to, error.recipients[0]) from None
    except aiosmtplib.SMTPSenderRefused as error:
        what = "a message of this size" if error.code == 552 else "the sender in MAIL_FROM"
        raise _answered(what, error) from None
    except aiosmtplib.SMTPResponseException as error:
        raise _answered("the message", error) from None
    except aiosmtplib.SMTPNotSupported:
        raise Undelivered(f"the mail server cannot spell {to}", lasting=True) from None
    except (aiosmtplib.SMTPException, OSError):
        raise Undelivered("the mail server broke off without an answer", maybe_sent=True) from None

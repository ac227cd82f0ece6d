"""A letter as MIME."""

import mimetypes
from datetime import datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from pathlib import Path

from gatepost.bot.mail.letters import Letter
from gatepost.bot.views.templates import environment

_LONGEST_SUBJECT = 200
_templates = environment("gatepost.bot.mail")


def _one_line(text: str) -> str:
    """Makes text safe for a header.

    The email package decodes `=?…?=` in a header's value, which could bring back a line end.
    """
    return " ".join(text.replace("=?", "= ?").split())


def compose(letter: Letter, sender: Address, to: str, key: str, now: datetime) -> EmailMessage:
    """Builds the mail.

    The same `key` gives the same Message-ID, by which mail systems can drop a repeat.
    """
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"] = sender
    if letter.addressed:
        message["To"], message["Cc"] = map(", ".join, letter.addressed)
    else:
        message["To"] = to
    message["Subject"] = _one_line(letter.subject)[:_LONGEST_SUBJECT]
    message["Date"] = now
    message["Message-ID"] = f"<{key}@{sender.domain.encode('idna').decode()}>"
    message["Auto-Submitted"] = "auto-generated"
    message["X-Auto-Response-Suppress"] = "All"
    message.set_content(_templates.get_template("letter.txt").render(letter=letter))
    message.add_alternative(
        _templates.get_template("letter.html").render(letter=letter), subtype="html"
    )
    return message


def attach(message: EmailMessage, name: str, path: Path) -> None:
    """Attaches a file as bytes, so that no line end changes on the way."""
    kind, packing = mimetypes.guess_type(name)
    if kind is None or packing or kind.startswith("message/"):
        kind = "application/octet-stream"
    maintype, subtype = kind.split("/")
    message.add_attachment(
        path.read_bytes(), maintype=maintype, subtype=subtype, filename=_one_line(name)
    )

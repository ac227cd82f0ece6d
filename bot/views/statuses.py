"""The one table of statuses: the tone and the sign with which every surface shows each."""

from datetime import datetime, tzinfo
from typing import Literal

from gatepost.engine.english import capital

Shade = Literal["good", "info", "warning", "bad", "quiet"]

_TONES: dict[Shade, str] = {
    "good": "succeeded passed done approved sent healthy on_time added",
    "warning": "waiting pending warning delayed released flagged bypassed held not_written changed",
    "bad": "paused failed error no_data rejected expired at_risk breached missing withdrawn "
    "removed",
    "info": "running expected learning",
    "quiet": "",
}
_TONE_OF = {name: tone for tone, names in _TONES.items() for name in (tone, *names.split())}
_EMOJI = {
    "good": "✅", "warning": "⚠️", "bad": "🛑", "info": "ℹ️", "quiet": "⚪", "waiting": "✋",
    "pending": "✋", "running": "⏳", "rejected": "🚫", "cancelled": "🚫", "expired": "⌛",
    "superseded": "⏭️", "bypassed": "⏭️", "withdrawn": "↩️", "closed": "☑️",
}  # fmt: skip


def tone(status: str) -> Shade:
    """Returns the tone of a status. A tone is its own."""
    return _TONE_OF.get(status, "quiet")


def mark(status: str) -> str:
    """Returns a status's emoji. Words always go with it, so it is never the only sign."""
    return _EMOJI.get(status) or _EMOJI[tone(status)]


def spoken(name: str) -> str:
    return name.replace("_", " ")


def label(name: str) -> str:
    return capital(spoken(name))


def when(moment: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    return f"{local.day} {local:%b %Y, %H:%M %Z}"

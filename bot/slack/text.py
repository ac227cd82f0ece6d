"""Text on its way to Slack, and text as people type it there."""

import re

_STRAIGHT = str.maketrans({"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "\u00a0": " "})
_WRAPPED_LINK = re.compile(r"<(?:https?://|mailto:)[^<>|\s]+\|([^<>]+)>|<(https?://[^<>|\s]+)>")
_OPTION_DASH = re.compile(r"(?<!\S)[—–](?=[A-Za-z])")


def escape(text: str) -> str:
    """Stops text from becoming a mention or a link. Slack has no escape for `*` and `_`."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def clip(text: str, limit: int) -> str:
    """Cuts text to `limit` characters. An emoji counts as two, in case Slack counts in UTF-16."""
    units = text.encode("utf-16-le", "replace")
    if len(units) <= 2 * limit:
        return text
    return units[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"


def straighten(text: str) -> str:
    """Undoes the curled quotes and long dashes that phones put in as people type."""
    return _OPTION_DASH.sub("--", text.translate(_STRAIGHT)).replace("–", "-").replace("−", "-")


def as_typed(text: str) -> str:
    """A slash command's text as the person meant it. Form inputs need only `straighten`."""
    unwrapped = _WRAPPED_LINK.sub(lambda link: link[1] or link[2], text)
    decoded = unwrapped.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return straighten(decoded).strip()

"""Slack's many ways to fail, grouped by what to do next."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError

SLACK_ERRORS = (SlackClientError, aiohttp.ClientError, TimeoutError)


class Cause(Enum):
    TRANSIENT = auto()
    """Nothing happened. Try again later."""
    UNCERTAIN = auto()
    """It may have happened. Look before trying again."""
    DESTINATION = auto()
    CREDENTIALS = auto()
    PAYLOAD = auto()
    UNEDITABLE = auto()


_CODES = {
    Cause.TRANSIENT: "ratelimited rate_limited service_unavailable request_timeout update_failed "
    "team_added_to_org org_login_required external_channel_migrating",
    Cause.UNCERTAIN: "internal_error fatal_error",
    Cause.CREDENTIALS: "invalid_auth not_authed token_revoked token_expired account_inactive "
    "missing_scope not_allowed_token_type",
    Cause.PAYLOAD: "invalid_blocks invalid_blocks_format msg_blocks_too_long msg_too_long no_text "
    "metadata_too_large invalid_view view_too_large",
    Cause.UNEDITABLE: "message_not_found cant_update_message edit_window_closed is_inactive",
}
_CAUSES = {code: cause for cause, codes in _CODES.items() for code in codes.split()}
_ADVICE = {
    "channel_not_found": "check the channel's name, and type /invite @Gatepost in it",
    "not_in_channel": "type /invite @Gatepost in the channel",
    "is_archived": "notify a channel that is still in use",
    "users_not_found": "nobody there has that member's email, so set their `slack` id",
    "user_not_found": "check that member's `slack` id",
    "missing_scope": "update the app from `gatepost slack-manifest`, and reinstall it",
}
_UNTRUSTED = (
    "Slack's certificate is not trusted (if a proxy inspects TLS, point SSL_CERT_FILE at the "
    "certificate of its authority)"
)


@dataclass(frozen=True)
class Failure:
    """Why a call failed. `message` is a clause that may go anywhere, unlike the SDK's own text."""

    cause: Cause
    message: str
    code: str | None = None
    retry_after: int | None = None


def classify(error: Exception) -> Failure:
    """Says what one of `SLACK_ERRORS` means."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return Failure(Cause.TRANSIENT, _UNTRUSTED)
    if isinstance(error, aiohttp.ClientConnectorError):
        return Failure(Cause.TRANSIENT, "Slack could not be reached")
    reply = error.response if isinstance(error, SlackApiError) else None
    body = getattr(reply, "data", None)
    code = body.get("error") if isinstance(body, dict) else None
    if reply is not None and getattr(reply, "status_code", None) == 429:
        wait = reply.headers.get("Retry-After", "")
        seconds = int(wait) if wait.isdecimal() else None
        return Failure(Cause.TRANSIENT, "Slack asked Gatepost to slow down", code, seconds)
    if code is None:
        return Failure(Cause.UNCERTAIN, "Slack gave no proper answer")
    if pointer := _pointer(body):
        return Failure(Cause.PAYLOAD, f"Slack answered {code} at {pointer}", code)
    # Any other code is a plain no, which asking again will not change.
    cause = _CAUSES.get(code, Cause.DESTINATION)
    advice = f" ({_ADVICE[code]})" if code in _ADVICE else ""
    return Failure(cause, f"Slack answered {code}{advice}", code)


def _pointer(body: Any) -> str | None:
    """Returns the place of a layout's first fault. Slack's words about it may quote a cell."""
    faults = [*(body.get("errors") or ()), *body.get("response_metadata", {}).get("messages", ())]
    for fault in faults:
        if isinstance(fault, dict) and fault.get("pointer"):
            return str(fault["pointer"])
        if found := re.search(r"\[json-pointer:(/[\w/]*)\]$", str(fault)):
            return found[1]
    return None

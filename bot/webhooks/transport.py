"""A Checkpoint's webhook. Its address is a secret, so no message here repeats any of it."""

import hashlib
import hmac
import json
import os
import ssl
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import aiohttp
from yarl import URL

from gatepost.bot.settings import Config
from gatepost.engine.errors import Refused
from gatepost.engine.notices.notice import Notice
from gatepost.engine.notices.outbox import Delivery, Receipt, Undelivered
from gatepost.engine.workspace import Workspace

TIMEOUT_SECONDS = 10
_WORTH_RETRYING_SOON = (408, 425, 429)


class Declined(Undelivered):
    """The receiver answered, but not with a 2xx."""

    def __init__(self, status: int, retry_after: float | None) -> None:
        redirected = ", and redirects are not followed" if 300 <= status < 400 else ""
        super().__init__(
            f"the webhook answered {status}{redirected}",
            lasting=status < 500 and status not in _WORTH_RETRYING_SOON,
            retry_after=retry_after,
        )
        self.status = status


def stable_id(*names: str) -> int:
    """Returns an id for these names that is the same everywhere, and fits a 32-bit column."""
    digest = hashlib.sha256(json.dumps(names).encode()).digest()
    return int.from_bytes(digest[:4]) % (2**31 - 1) + 1


def fixed_body(project: str, pipeline: str, position: int, step: str, kind: str) -> bytes:
    body = {
        "checkpoint_id": stable_id(project, pipeline, step),
        "checkpoint_name": step,
        "checkpoint_type": kind,
        "task_sequence": position,
        "dataview_id": stable_id(project, pipeline),
        "dataview_name": pipeline,
        "workspace_id": stable_id(project),
    }
    return json.dumps(body).encode()


def resolve(address: str) -> URL:
    """Returns the URL that an https:// address or env:NAME gives."""
    holder = "The webhook's address"
    if address.startswith("env:"):
        holder = f"The webhook's variable {address[4:]}"
        address = os.environ.get(address[4:], "")
        if not address.strip():
            raise Refused(f"{holder} is not set.")
    try:
        url = URL(address.strip())
    except ValueError:
        url = URL()
    if url.scheme != "https" or not url.raw_host:
        raise Refused(f"{holder} must be a whole address that starts with https://.")
    return url


def signed_headers(key: str, body: bytes, secret: str | None, now: datetime) -> dict[str, str]:
    headers = {"X-Gatepost-Delivery": key, "X-Gatepost-Timestamp": str(int(now.timestamp()))}
    if secret:
        signed = ".".join(headers.values()).encode() + b"." + body
        digest = hmac.new(secret.encode(), signed, "sha256").hexdigest()
        headers["X-Gatepost-Signature"] = f"v1={digest}"
    return headers


async def post(url: URL, body: bytes, headers: Mapping[str, str], now: datetime) -> int:
    """Returns a 2xx status code, or raises `Undelivered`."""
    headers = {"Content-Type": "application/json", "User-Agent": "Gatepost", **headers}
    timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, ceil_threshold=TIMEOUT_SECONDS + 1)
    trust = ssl.create_default_context()
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, headers=headers) as session,
            session.post(url, data=body, allow_redirects=False, ssl=trust) as response,
        ):
            status, retry_after = response.status, response.headers.get("Retry-After", "")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise _unreached(error) from None
    if not 200 <= status < 300:
        raise Declined(status, _seconds(retry_after, now))
    return status


def _unreached(error: Exception) -> Undelivered:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return Undelivered("the webhook's certificate is not trusted", lasting=True)
        case aiohttp.ClientSSLError():
            return Undelivered("the webhook's server does not speak TLS", lasting=True)
        case aiohttp.ClientConnectorDNSError():
            return Undelivered("the webhook's host name was not found")
        case aiohttp.ClientConnectorError():
            return Undelivered("the webhook's server took no connection")
        case ValueError():
            return Undelivered("the webhook's address is not valid", lasting=True)
        case TimeoutError():
            late = f"the webhook did not answer within {TIMEOUT_SECONDS} seconds"
            return Undelivered(late, maybe_sent=True)
    return Undelivered("the webhook's server broke off without an answer", maybe_sent=True)


def _seconds(retry_after: str, now: datetime) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        until = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return None
    return (until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds()


class WebhookTransport:
    def __init__(self, ws: Workspace, config: Config) -> None:
        self.ws = ws
        self.config = config

    async def send(self, delivery: Delivery, notice: Notice) -> Receipt:
        run, step, checkpoint = notice.run, notice.step, notice.checkpoint
        assert run and step and checkpoint and checkpoint.webhook
        body = fixed_body(notice.project, run.pipeline, step.position, step.name, checkpoint.type)
        now = self.ws.now()
        headers = signed_headers(delivery.key, body, self.config.webhook_secret, now)
        headers["X-Gatepost-Run"] = str(run.id)
        # The body is fixed, so only a header can say that a late delivery's request is settled.
        settled = notice.hold.status if notice.hold and not notice.hold.open else None
        headers["X-Gatepost-Status"] = settled or ("pending" if notice.hold else "sent")
        return {"status": str(await post(resolve(checkpoint.webhook), body, headers, now))}

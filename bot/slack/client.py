"""The Web API client, which sends a plainer layout when Slack refuses one."""

import logging
import os
import ssl
from functools import cache
from typing import Any

from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from gatepost.bot.settings import Config
from gatepost.bot.slack.errors import Cause, classify
from gatepost.bot.slack.layout.blocks import simplified

log = logging.getLogger(__name__)

# The SDK logs whole payloads, which may hold rows, and a traceback for each failed reconnection.
SDK_LOG = logging.getLogger("gatepost.bot.slack.sdk")
SDK_LOG.setLevel(logging.CRITICAL)


def web_client(config: Config, timeout: int = 10, *, simplifies: bool = True) -> AsyncWebClient:
    return (_SimplifyingClient if simplifies else AsyncWebClient)(
        config.slack_bot_token,
        base_url=config.slack_api_url or AsyncWebClient.BASE_URL,
        timeout=timeout,
        ssl=_trust(os.environ.get("SSL_CERT_FILE")),
        logger=SDK_LOG,
        # By default it resends after a lost reply, which posts twice.
        retry_handlers=[],
    )


@cache
def _trust(_certificate_file: str | None) -> ssl.SSLContext:
    """Returns the trusted certificates.

    aiohttp loads its own on import, perhaps before `.env` is read.
    """
    return ssl.create_default_context()


class _SimplifyingClient(AsyncWebClient):
    async def api_call(self, api_method: str, **request: Any) -> AsyncSlackResponse:
        try:
            return await super().api_call(api_method, **request)
        except SlackApiError as error:
            failure, plainer = classify(error), _plainer(request.get("json") or {})
            if failure.cause is not Cause.PAYLOAD or plainer is None:
                raise
        log.warning("%s: %s. A plainer layout is tried.", api_method, failure.message)
        request["json"] = plainer
        return await super().api_call(api_method, **request)


def _plainer(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """Returns a call's arguments with the plainest layout, or None if they hold no layout."""
    if view := arguments.get("view"):
        return arguments | {"view": view | {"blocks": simplified(view["blocks"])}}
    if blocks := arguments.get("blocks"):
        return arguments | {"blocks": simplified(blocks)}
    return None

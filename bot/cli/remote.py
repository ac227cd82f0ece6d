"""`gatepost run --server`: starts a run through the API, and follows it."""

import asyncio
import os
import ssl
import time
from contextlib import nullcontext
from dataclasses import fields
from datetime import timedelta
from pathlib import Path

import aiohttp
from yarl import URL

from gatepost.bot.cli.common import say
from gatepost.bot.mail.smtp import THIS_MACHINE
from gatepost.bot.settings import load_env_file
from gatepost.bot.views.json_output import Json
from gatepost.bot.views.results import RunReport
from gatepost.engine.errors import GatepostError, Refused

_RUN_KEYS = {field.name for field in fields(RunReport)}
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0
OUTAGE_SECONDS = 600
"""How long a server may be away, as in a restart, before the wait for its run is given up."""


class _Away(GatepostError):
    """Worth asking again."""


def run_on_server(
    server: str,
    pipeline: str,
    *,
    batch: str | None = None,
    source: Path | None = None,
    wait: bool = False,
    timeout: timedelta | None = None,
) -> Json:
    """The run's JSON once it has stopped, or with `wait`, once it has ended."""
    load_env_file(Path())
    api = _address(server) / "api"
    token = os.environ.get("GATEPOST_TOKEN", "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise Refused("Set GATEPOST_TOKEN to a token from `gatepost token create`.")
    query = {} if batch is None else {"batch": batch}
    query |= {"filename": source.name} if source else {}

    async def start_and_follow() -> Json:
        async with aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token}"},
            timeout=aiohttp.ClientTimeout(sock_connect=15, sock_read=600),
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context()),
        ) as session:
            with source.open("rb") if source else nullcontext() as file:
                url = (api / "pipelines" / pipeline / "runs").with_query(query)
                run = await _call(session, "POST", url, file)
            return await _follow(session, api, run, wait, timeout)

    return asyncio.run(start_and_follow())


def _address(server: str) -> URL:
    try:
        url = URL(server.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user:
        raise Refused("--server takes an address such as https://gatepost.example.com.")
    in_clear = url.scheme == "http" and url.host not in THIS_MACHINE
    if in_clear and os.environ.get("GATEPOST_ALLOW_HTTP") != "1":
        raise Refused(
            "Over http:// the token and the data would travel in clear. Use https://, or on a "
            "network that you trust, set GATEPOST_ALLOW_HTTP=1."
        )
    return url


async def _call(session: aiohttp.ClientSession, method: str, url: URL, body: object = None) -> Json:
    server = url.origin()
    try:
        async with session.request(method, url, data=body, allow_redirects=False) as response:
            answer = await response.json() if response.content_type == "application/json" else None
    except aiohttp.ClientSSLError:
        raise Refused(f"{server} has no certificate that is trusted here.") from None
    except (aiohttp.ClientError, TimeoutError, ValueError):
        raise _Away(f"{server} cannot be reached. Is `gatepost serve` running there?") from None
    known = answer if isinstance(answer, dict) else {}
    if response.status < 300 and known.keys() >= _RUN_KEYS:
        return known
    message = (
        f"{server} answered {response.status}, but not as this version of Gatepost does. "
        "Check --server, and that the server is not older than this command."
    )
    if known.get("status") == "refused":
        message = known["message"]
    raise (_Away if response.status == 429 or response.status >= 500 else Refused)(message)


async def _follow(
    session: aiohttp.ClientSession, api: URL, run: Json, wait: bool, timeout: timedelta | None
) -> Json:
    unfinished = ("running", "waiting", "paused") if wait else ("running",)
    heard = time.monotonic()
    deadline = heard + (timeout.total_seconds() if timeout else float("inf"))
    pause, said = FIRST_PAUSE, None
    while run["status"] in unfinished and (left := deadline - time.monotonic()) > 0:
        if run["status"] != "running" and run["message"] != said:
            said = run["message"]
            say(f"Run {run['id']}: {said} {run['url']}", errors=True)
        await asyncio.sleep(min(pause, left))
        pause = min(pause * 1.3, LONGEST_PAUSE)
        try:
            run = await _call(session, "GET", api / "runs" / str(run["id"]))
            heard = time.monotonic()
        except _Away as error:
            if time.monotonic() - heard > OUTAGE_SECONDS:
                raise GatepostError(f"{error.message} Run {run['id']} may still go on.") from None
    return run

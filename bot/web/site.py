"""What the pages and the API share while the server runs."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar
from urllib.parse import urlsplit

from aiohttp import web

from gatepost.bot.logs import describe
from gatepost.bot.service import Service
from gatepost.bot.web.limits import Throttle
from gatepost.bot.web.searches import Searches
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.history.credentials import Credential

P = ParamSpec("P")
T = TypeVar("T")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
    "Cache-Control": "no-store",
}
log = logging.getLogger(__name__)


class Denied(Refused):
    """A refusal with its own HTTP status."""

    def __init__(self, status: int, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {"Retry-After": str(retry_after)} if retry_after else {}


def as_denial(error: Exception, status: int) -> Denied:
    """Returns what a visitor may be told of an error. `status` is for the engine's refusals."""
    if isinstance(error, Denied):
        return error
    if isinstance(error, GatepostError):
        return Denied(status, error.message)
    log.error("A web request failed: %s", describe(error))
    return Denied(500, "Gatepost met an unexpected error. The server's log says where.")


class Site:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.ws = service.ws
        public = urlsplit(service.config.url)
        self.root = public.path
        """What a proxy takes off the front of each path."""
        self.host = public.netloc
        self.secure = public.scheme == "https"
        self.searches = Searches()
        self._throttle = Throttle()
        # Threads of its own, so that slow downloads cannot delay Slack's acknowledgements.
        self._threads = ThreadPoolExecutor(8, "web")
        self._errands: set[asyncio.Task[None]] = set()

    async def work(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        call = partial(function, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._threads, call)

    def in_background(self, errand: Coroutine[Any, Any, None]) -> None:
        self._errands.add(task := asyncio.create_task(errand))
        task.add_done_callback(self._errands.discard)

    def admit(self, request: web.Request, credential: Credential | None) -> None:
        known = credential.id if credential else None
        if wait := self._throttle.wait(known, request.remote or "", self.ws.now()):
            raise Denied(429, f"That was too many requests. Try again in {wait} s.", wait)

    async def close(self, _: web.Application) -> None:
        for errand in self._errands:
            errand.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)


SITE = web.AppKey("site", Site)

"""The guard in front of every page: the credential, the limits, and requests from other sites."""

import hmac
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from inspect import iscoroutinefunction
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from gatepost.bot.web.limits import LARGEST_FORM
from gatepost.bot.web.page_request import (
    SESSION_COOKIE,
    Download,
    PageRequest,
)
from gatepost.bot.web.sign_in import turn_away
from gatepost.bot.web.site import HEADERS, SITE, Denied, Site, as_denial
from gatepost.engine.history import credentials
from gatepost.engine.project.access import Sight

View = Callable[[PageRequest], Any]
"""Gives a response or a `Download`. One that is no coroutine runs in a thread."""
_CHUNK = 1 << 18
_HEADLINES = {404: "Nothing to show", 429: "One moment", 500: "Something went wrong"}


def page(view: View, *, public: bool = False) -> Handler:
    """Wraps a view with the guard.

    Its workspace holds only what its visitor may see. A `public` one is also shown to strangers,
    whose workspace holds nothing.
    """

    async def handle(request: web.Request) -> web.StreamResponse:
        site, posted = request.app[SITE], request.method == "POST"
        nothing = site.ws.limited_to(Sight(only=frozenset()))
        visit = PageRequest(
            site, nothing, request.raw_path, request.match_info, request.query, posted=posted
        )
        try:
            visit, caller = await site.work(_identify, visit, request)
            site.admit(request, caller)
            if not (visit.signed_in or public):
                response = await site.work(turn_away, visit)
            else:
                if posted:
                    visit = replace(visit, form=await _form(request, visit, public))
                run = view if iscoroutinefunction(view) else lambda v: site.work(view, v)
                response = await run(visit)
                if isinstance(response, Download):
                    return await _send(request, site, response)
        except Exception as error:
            response = await site.work(_refusal, visit, as_denial(error, 409 if posted else 404))
        response.headers.update(HEADERS)
        return response

    return handle


def _identify(
    visit: PageRequest, request: web.Request
) -> tuple[PageRequest, credentials.Credential | None]:
    """Finds the visitor's session, and the credential that the request is counted against.

    A sign-in link counts on its own, so that a flood stops nobody signing in.
    """
    ws, secret = visit.site.ws, request.cookies.get(SESSION_COOKIE)
    if secret and (session := credentials.verify(ws, "session", secret)):
        return replace(visit, ws=session.workspace(ws), credential=session, secret=secret), session
    login = visit.path.get("secret")
    return visit, credentials.verify(ws, "login", login) if login else None


def nowhere(visit: PageRequest) -> web.Response:
    nothing_done = ", so nothing was done" if visit.posted else ""
    raise Denied(404, f"There is no page at this address{nothing_done}. Check that it is whole.")


async def _form(request: web.Request, visit: PageRequest, public: bool) -> dict[str, str]:
    if _is_from_elsewhere(request, visit.site):
        raise Denied(403, "That came from another site, so nothing was done.")
    too_large = Denied(413, f"A form may have at most {LARGEST_FORM:,} bytes. Nothing was done.")
    if (request.content_length or 0) > LARGEST_FORM:
        raise too_large
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if len(body) > LARGEST_FORM:
            raise too_large
    form = dict(parse_qsl(body.decode(errors="replace")))
    given = form.get("csrf", "").encode()
    if not public and not hmac.compare_digest(given, visit.form_token.encode()):
        raise Denied(403, "That form is out of date, so nothing was done. Load the page again.")
    return form


def _is_from_elsewhere(request: web.Request, site: Site) -> bool:
    if stated := request.headers.get("Sec-Fetch-Site"):
        return stated not in ("same-origin", "none")
    # Under our referrer policy, our own forms give their origin as "null".
    origin = request.headers.get("Origin", "null")
    with suppress(ValueError):
        return origin != "null" and urlsplit(origin).netloc not in (request.host, site.host)
    return True


def _refusal(visit: PageRequest, denial: Denied) -> web.Response:
    headline = _HEADLINES.get(denial.status, HTTPStatus(denial.status).phrase)
    response = visit.render(
        "message",
        status=denial.status,
        headline="That cannot be done" if denial.status in (403, 409) else headline,
        message=denial.message,
    )
    response.headers.update(denial.headers)
    return response


async def _send(request: web.Request, site: Site, download: Download) -> web.StreamResponse:
    disposition = f"attachment; filename*=UTF-8''{quote(download.name, safe='')}"
    response = web.StreamResponse(headers={**HEADERS, "Content-Disposition": disposition})
    response.content_type = "application/octet-stream"
    with site.ws.files.scratch() as scratch:
        await site.work(download.write, path := scratch / "download")
        response.content_length = path.stat().st_size
        with path.open("rb") as file, suppress(ConnectionError):
            await response.prepare(request)
            while request.method != "HEAD" and (chunk := await site.work(file.read, _CHUNK)):
                await response.write(chunk)
    return response

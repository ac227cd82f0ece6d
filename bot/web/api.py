"""The API for other orchestrators. A token starts runs and reads them. It decides nothing."""

from collections.abc import Awaitable, Callable
from pathlib import Path, PurePosixPath

from aiohttp import web
from aiohttp.typedefs import Handler

from gatepost.bot.views.command_json import served_run_json
from gatepost.bot.views.json_output import Json, refusal_json
from gatepost.bot.views.results import idle_report, run_report
from gatepost.bot.web import limits
from gatepost.bot.web.site import HEADERS, SITE, Denied, Site, as_denial
from gatepost.engine.english import listing
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.request import request_run
from gatepost.engine.feeds.start import Idle
from gatepost.engine.history import credentials
from gatepost.engine.history.credentials import Credential
from gatepost.engine.history.plan import KeptFile
from gatepost.engine.history.records import Run, get_run, latest_run
from gatepost.engine.runs.start import parse_batch
from gatepost.engine.workspace import Workspace

Call = Callable[[web.Request, Site, Workspace, Credential], Awaitable[web.Response]]
_CHUNK = 1 << 20


def endpoint(call: Call, *options: str) -> Handler:
    """Wraps a call with the check of its token. `options` are those that the query may hold."""

    async def handle(request: web.Request) -> web.Response:
        site = request.app[SITE]
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        try:
            token = await site.work(credentials.verify, site.ws, "token", secret.strip())
            site.admit(request, token)
            if token is None or scheme.lower() != "bearer":
                raise Denied(
                    401,
                    "The API token is missing, wrong, expired or revoked. An admin makes one with "
                    "`gatepost token create`.",
                )
            if unknown := sorted(set(request.query) - set(options)):
                known = f"Only {listing(options)} can be given." if options else "There are none."
                raise Refused(f'There is no option "{unknown[0]}". {known}')
            response = await call(request, site, await site.work(token.workspace, site.ws), token)
        except Exception as error:
            denial = as_denial(error, 400)
            response = web.json_response(
                refusal_json(denial.message), status=denial.status, headers=denial.headers
            )
            if denial.status == 401:
                response.headers["WWW-Authenticate"] = "Bearer"
        response.headers.update(HEADERS)
        return response

    return handle


async def nowhere(request: web.Request) -> web.Response:
    error = request.match_info.http_exception
    assert error
    allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else {}
    message = f"The API has no {request.method} at this address. Check its spelling and method."
    return web.json_response(refusal_json(message), status=error.status, headers=HEADERS | allowed)


def _run_json(site: Site, run: Run) -> Json:
    return served_run_json(run_report(run), site.service.config.run_link(run.id))


async def _asked_for(
    request: web.Request, site: Site, ws: Workspace, token: Credential
) -> tuple[str, str | None]:
    """Returns the pipeline and the batch that the request names."""
    name = request.match_info["pipeline"].removesuffix(".yml")
    if not token.covers(name):
        raise Denied(403, f"This token is only for {listing(token.pipelines)}.")
    try:
        name = (await site.work(ws.project)).pipeline(name).name
    except Refused as error:
        raise Denied(404, error.message) from None
    # An empty one is refused, not ignored: it is usually a template that came out blank.
    return name, parse_batch(request.query["batch"]) if "batch" in request.query else None


async def read(request: web.Request, site: Site, ws: Workspace, token: Credential) -> web.Response:
    number = request.match_info["run"]
    try:
        run = await site.work(get_run, ws, int(number))
    except Refused:
        raise Denied(404, f"There is no run {number} that this token can read.") from None
    return web.json_response(_run_json(site, run))


async def read_latest(
    request: web.Request, site: Site, ws: Workspace, token: Credential
) -> web.Response:
    pipeline, batch = await _asked_for(request, site, ws, token)
    run = await site.work(latest_run, ws, pipeline, batch)
    if run is None:
        raise Denied(404, f"{pipeline} has no run{f' for {batch}' if batch else ''} yet.")
    return web.json_response(_run_json(site, run))


async def start(request: web.Request, site: Site, ws: Workspace, token: Credential) -> web.Response:
    pipeline, batch = await _asked_for(request, site, ws, token)
    source = await _upload(request, site)
    run = await site.work(request_run, ws, pipeline, token.actor, batch=batch, source=source)
    site.service.wake()
    if isinstance(run, Idle):
        return web.json_response(
            served_run_json(idle_report(pipeline, run.message, run.batch), None)
        )
    return web.json_response(_run_json(site, run), status=202 if run.status == "running" else 200)


async def _upload(request: web.Request, site: Site) -> KeptFile | None:
    """Keeps the uploaded file, which is the body itself and goes to disk as it comes."""
    if "filename" not in request.query:
        if await request.content.read(1):
            raise Refused(
                "The body is for a file, and needs ?filename=NAME. Give a batch as ?batch=DATE."
            )
        return None
    name = PurePosixPath(request.query["filename"].replace("\\", "/")).name
    if not (name.strip(". ") and name.isprintable() and len(name) <= 200):
        raise Refused("`filename` must be a file's name of up to 200 characters, as in sales.csv.")
    if request.content_type.startswith("multipart/"):
        raise Denied(415, "Send the file itself as the body, not a form: curl --data-binary @FILE.")
    with site.ws.files.scratch() as scratch:
        size = await _receive(request, site, draft := scratch / "upload")
        return KeptFile(name, await site.work(site.ws.files.keep, draft), size)


async def _receive(request: web.Request, site: Site, into: Path) -> int:
    too_large = Denied(
        413,
        f"An upload may have at most {limits.LARGEST_UPLOAD:,} bytes. Compress the file, or have "
        "the pipeline read it from storage.",
    )
    if (request.content_length or 0) > limits.LARGEST_UPLOAD:
        raise too_large
    size = 0
    with await site.work(into.open, "wb") as file:
        try:
            async for chunk in request.content.iter_chunked(_CHUNK):
                if (size := size + len(chunk)) > limits.LARGEST_UPLOAD:
                    raise too_large
                await site.work(file.write, chunk)
        except (ConnectionError, web.RequestPayloadError):
            raise Refused("The upload broke off, so nothing was started.") from None
    return size

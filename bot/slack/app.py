"""The Bolt app, over Socket Mode or signed HTTP. Every visit is authorised here."""

import asyncio
import logging
import re
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.signature import SignatureVerifier

from gatepost.bot.logs import describe
from gatepost.bot.service import Service
from gatepost.bot.slack.client import SDK_LOG, web_client
from gatepost.bot.slack.connection import Connection
from gatepost.bot.slack.directory import Directory
from gatepost.bot.slack.errors import SLACK_ERRORS, Cause, classify
from gatepost.bot.slack.home_tabs import HomeTabs
from gatepost.bot.slack.layout.buttons import Action
from gatepost.bot.slack.listeners import registry
from gatepost.bot.slack.listeners.commands import on_command
from gatepost.bot.slack.manifest import EVENTS_PATH
from gatepost.bot.slack.sample_buttons import SAMPLE, on_sample
from gatepost.bot.slack.visit import PROMPT_SECONDS, VIA, Listener, Visit
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.history.permissions import Actor, seen_by

_ANY = re.compile(".*")
_GRACE_SECONDS = 2
log = logging.getLogger(__name__)


class SlackApp:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._client = web_client(service.config)
        self._directory = Directory(self._client)
        self._homes = HomeTabs(service, self._client, self._directory)
        self._busy: set[asyncio.Task[Any]] = set()
        self._bolt = AsyncApp(
            # Bolt gives the logger of this name the level of `logger`, which would silence ours.
            name=SDK_LOG.name,
            client=self._client,
            logger=SDK_LOG,
            signing_secret=service.config.slack_signing_secret or "",
            # Bolt's own way calls Slack within the first click's three seconds.
            authorize=_authorize,
        )
        self._connection = Connection(self._bolt, service.config)
        self._bolt.error(_on_error)
        self._bolt.command(_ANY)(self._on_command)
        self._bolt.action(_ANY)(self._on_click)
        self._bolt.view(_ANY)(self._on_form)
        self._bolt.event("app_home_opened")(self._on_home)

    def add_routes(self, app: web.Application) -> None:
        if self._service.config.slack_signing_secret:
            app.router.add_post(EVENTS_PATH, self._on_request)

    async def start(self) -> None:
        await self._connection.start()

    async def stop(self) -> None:
        if self._busy:
            await asyncio.wait(self._busy, timeout=_GRACE_SECONDS)
        await self._connection.stop()
        for task in self._busy:
            task.cancel()
        await asyncio.gather(*self._busy, return_exceptions=True)

    def health(self) -> dict[str, Any]:
        trouble = self._connection.trouble
        over = "Socket Mode" if self._service.config.slack_app_token else "HTTP"
        return {"ok": trouble is None, "message": trouble or f"Listening over {over}."}

    async def tick(self) -> None:
        """Brings open Home tabs up to date, in the background."""
        if self._homes.due and not self._connection.trouble:
            self._track(asyncio.create_task(self._guarded(self._homes.refresh())))

    async def _on_request(self, request: web.Request) -> web.Response:
        # Bolt parses a body before it looks at the signature, and trips over a malformed one.
        verifier = SignatureVerifier(self._service.config.slack_signing_secret or "")
        with suppress(ValueError, TypeError):
            if verifier.is_valid_request(await request.read(), dict(request.headers)):
                response = await self._bolt.async_dispatch(await to_bolt_request(request))
                return await to_aiohttp_response(response)
        return web.Response(status=401, text="The signature does not match SLACK_SIGNING_SECRET.")

    async def _on_command(self, ack: AsyncAck, body: dict[str, Any]) -> None:
        await ack()
        await self._serve(on_command, ack, body)

    async def _on_click(self, ack: AsyncAck, body: dict[str, Any]) -> None:
        await ack()
        name = body["actions"][0]["action_id"].partition(":")[0]
        known = registry.CLICKS | {Action.TURN_HOME: self._homes.turn, SAMPLE: on_sample}
        await self._serve(known.get(name, _outdated), ack, body)

    async def _on_form(self, ack: AsyncAck, body: dict[str, Any]) -> None:
        listener = registry.FORMS.get(body["view"]["callback_id"].partition(":")[0], _outdated)
        serving = asyncio.create_task(self._serve(listener, ack, body))
        await asyncio.wait([serving], timeout=PROMPT_SECONDS)
        if ack.response is None:
            await ack()

    async def _on_home(self, event: dict[str, Any]) -> None:
        if event.get("tab") == "home":
            self._track(asyncio.current_task())
            await self._guarded(self._homes.open(event["user"]))

    async def _serve(self, listener: Listener, ack: AsyncAck, body: dict[str, Any]) -> None:
        self._track(asyncio.current_task())
        visit = Visit(self._service, self._client, self._directory, body, ack)
        await self._guarded(self._as_member(listener, visit), visit)

    async def _as_member(self, listener: Listener, visit: Visit) -> None:
        """Runs the listener for members only, since anybody can click what they can see."""
        settings = await asyncio.to_thread(self._service.ws.settings)
        installation = await self._connection.installation()
        ours = await self._directory.is_ours(installation, visit.user, visit.team)
        member = await self._directory.member(settings, visit.user) if ours else None
        visit.actor = Actor(member, VIA)
        try:
            visit.ws = await asyncio.to_thread(seen_by, self._service.ws, visit.actor)
        except Refused as refusal:
            why = f"Your Slack id is {visit.user}." if ours else "You are in another workspace."
            raise Refused(f"{refusal.message} {why}") from None
        if visit.in_home:
            self._homes.keep_watching(visit)
        await listener(visit)

    async def _guarded(self, work: Awaitable[None], visit: Visit | None = None) -> None:
        """Does the work. Whatever goes wrong, the person who is waiting is told."""
        try:
            await work
        except Exception as error:
            refusal = _as_refusal(error)
            if visit:
                await self._guarded(visit.refuse(refusal))

    def _track(self, task: asyncio.Task[Any] | None) -> None:
        assert task
        self._busy.add(task)
        task.add_done_callback(self._busy.discard)


def _as_refusal(error: Exception) -> GatepostError:
    """Returns the error in words that a person may see, and logs one that is not ours."""
    if isinstance(error, GatepostError):
        return error
    if not isinstance(error, SLACK_ERRORS):
        log.error("That did not work: %s", describe(error))
        return GatepostError(f"That did not work: {describe(error)}")
    failure = classify(error)
    log.warning("%s.", failure.message)
    if failure.cause is Cause.PAYLOAD:
        return GatepostError(f"{failure.message}. Ask an admin to run: gatepost doctor --send")
    return GatepostError(f"{failure.message}. See /gatepost status before you try again.")


async def _authorize() -> AuthorizeResult:
    """Lets every request past Bolt.

    Listeners use our own client, and `_as_member` checks people.
    """
    return AuthorizeResult(enterprise_id=None, team_id=None)


async def _on_error(error: Exception) -> None:
    log.error("A request from Slack was dropped: %s", describe(error))


async def _outdated(visit: Visit) -> None:
    raise Refused("This version of Gatepost does not know that button. Try /gatepost help.")

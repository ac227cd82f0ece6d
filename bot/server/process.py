"""`gatepost serve`: the scheduler, the courier, Slack and the web, in one process."""

import asyncio
import errno
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from aiohttp import web

from gatepost.bot.logs import describe
from gatepost.bot.server.courier import Courier
from gatepost.bot.server.health import Health
from gatepost.bot.server.scheduler import Scheduler
from gatepost.bot.server.transports import open_transports
from gatepost.bot.service import Service
from gatepost.bot.settings import PORT_FILE, Config
from gatepost.bot.web.app import add_routes
from gatepost.engine.errors import Refused
from gatepost.engine.history.updates import forgive_interruptions
from gatepost.engine.maintenance.retention import clear_leftovers
from gatepost.engine.notices import outbox
from gatepost.engine.store.locks import marked_as_served
from gatepost.engine.workspace import SERVER_LOCK, Workspace

if TYPE_CHECKING:
    from gatepost.bot.slack.app import SlackApp

STEP_PATIENCE_SECONDS = 8
"""Platforms kill a process as soon as ten seconds after SIGTERM."""
_LAST_NOTICES_SECONDS = 1.5
_BLOCKING_CALLS = 32
"""A small machine's default is five, which a few long downloads would take from the scheduler."""
log = logging.getLogger(__name__)


class Server:
    def __init__(self, ws: Workspace, config: Config, host: str) -> None:
        self.ws = ws
        self.config = config
        self.host = host
        self.ended_cleanly = True
        """False if a step was still at work when it had to stop."""
        self._loop = asyncio.get_running_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(_BLOCKING_CALLS, "call"))
        self._alarms: list[asyncio.Event] = []
        self._tasks: list[asyncio.Task[None]] = []
        self.scheduler = Scheduler(ws, config.workers, self.wake)

    def wake(self) -> None:
        with suppress(RuntimeError):
            for alarm in self._alarms:
                self._loop.call_soon_threadsafe(alarm.set)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            await self._take_state(stack)
            await _take(stack, partial(marked_as_served, self.ws.folder))
            listener = self._listen(stack)
            service = Service(self.ws, self.config, self.wake)
            courier = Courier(self.ws, open_transports(self.ws, self.config))
            slack = _slack_app(service)
            health = Health(service, self.scheduler, slack)
            app = web.Application()
            app.router.add_get("/health", health.answer)
            add_routes(app, service)
            if slack:
                slack.add_routes(app)
                stack.push_async_callback(slack.stop)
                await slack.start()
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            stack.push_async_callback(self._stop, courier)
            await self._start(courier, slack, health)
            await web.SockSite(runner, listener).start()
            yield

    async def _take_state(self, stack: AsyncExitStack) -> None:
        if await _take(stack, partial(self.ws.lock, SERVER_LOCK, wait=False)):
            return
        raise Refused(
            f"Another `gatepost serve` is using {self.ws.state}. "
            "Stop it, or give this one its own GATEPOST_STATE."
        )

    def _listen(self, stack: AsyncExitStack) -> socket.socket:
        """Takes the port before anything else starts."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.config.port), family=family)
        except OSError as error:
            taken = error.errno == errno.EADDRINUSE
            why = "it is taken. Choose another with --port" if taken else "check --host and --port"
            raise Refused(
                f"Cannot listen on {self.host}, port {self.config.port}: {why}."
            ) from None
        self.config = replace(self.config, port=stack.enter_context(listener).getsockname()[1])
        (self.ws.state / PORT_FILE).touch(mode=0o600)
        (self.ws.state / PORT_FILE).write_text(str(self.config.port))
        return listener

    async def _start(self, courier: Courier, slack: "SlackApp | None", health: Health) -> None:
        await asyncio.to_thread(clear_leftovers, self.ws)
        await asyncio.to_thread(outbox.give_up_stale, self.ws)
        await asyncio.to_thread(outbox.retry_now, self.ws)
        self._when_woken("runs", partial(asyncio.to_thread, self.scheduler.dispatch))
        self._when_woken(
            "outbox", partial(asyncio.to_thread, outbox.tend, self.ws, {*courier.transports})
        )
        for name in courier.transports:
            self._when_woken(name, partial(courier.drain, name))
        if slack:
            self._when_woken("Slack's Home", slack.tick)
        self._when_woken("heartbeat", health.beat)
        await asyncio.to_thread(self.scheduler.tick)
        self.scheduler.start()

    def _when_woken(self, name: str, work: Callable[[], Awaitable[Any]]) -> None:
        alarm = asyncio.Event()

        async def repeat() -> None:
            while await alarm.wait():
                alarm.clear()
                try:
                    await work()
                except Exception as error:
                    log.error("%s: %s", name, describe(error))

        self._alarms.append(alarm)
        self._tasks.append(asyncio.create_task(repeat()))

    async def _stop(self, courier: Courier) -> None:
        self.ended_cleanly = await self.scheduler.stop(STEP_PATIENCE_SECONDS)
        if not self.ended_cleanly:
            await asyncio.to_thread(forgive_interruptions, self.ws, self.scheduler.executing())
        with suppress(TimeoutError):
            await asyncio.wait_for(courier.deliver(), _LAST_NOTICES_SECONDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _take(stack: AsyncExitStack, lock: Callable[[], AbstractContextManager[bool]]) -> bool:
    """Takes a lock. It tries a few times, as commands hold it briefly to see if a server runs."""
    for _ in range(10):
        if stack.enter_context(lock()):
            return True
        await asyncio.sleep(0.05)
    return False


def _slack_app(service: Service) -> "SlackApp | None":
    config = service.config
    if not config.slack_bot_token:
        if config.slack_app_token or config.slack_signing_secret:
            raise Refused("SLACK_BOT_TOKEN is missing. Copy it from the app's Install App page.")
        return None
    from gatepost.bot.slack.app import SlackApp

    return SlackApp(service)

"""`GET /health`, and the heartbeat that lets an outside monitor notice when Gatepost is down."""

import asyncio
import logging
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import aiohttp
from aiohttp import web

from bot.scheduler import Scheduler
from bot.service import Service
from bot.shapes import Json
from engine.notices.outbox import stranded
from engine.wording import count

if TYPE_CHECKING:
    from bot.slack.app import SlackApp

STALLED_AFTER = timedelta(seconds=60)
HEARTBEAT_EVERY = timedelta(seconds=60)
log = logging.getLogger(__name__)


class Health:
    def __init__(self, service: Service, scheduler: Scheduler, slack: "SlackApp | None") -> None:
        self._service = service
        self._scheduler = scheduler
        self._slack = slack
        self._last_beat: datetime | None = None

    async def report(self) -> Json:
        """Anybody may ask, so it names no pipeline and no person."""
        ws, tick = self._service.ws, self._scheduler.last_tick
        waiting, now = await asyncio.to_thread(stranded, ws), ws.now()
        age = (now - min(item.since for item in waiting)).total_seconds() if waiting else None
        stuck = sum(1 for item in waiting if item.error)
        parts: dict[str, Json] = {
            "scheduler": {
                "ok": tick is not None and now - tick < STALLED_AFTER,
                "last_tick": tick and tick.isoformat(timespec="seconds"),
            },
            "slack": self._slack.health() if self._slack else {"ok": True, "message": "not set up"},
            "outbox": {
                "ok": not stuck,
                "undelivered": len(waiting),
                "oldest_seconds": age and round(age),
                "message": f"{count(len(waiting), 'notice')} reached nobody yet"
                if waiting
                else "empty",
            },
        }
        status = "ok" if all(part["ok"] for part in parts.values()) else "degraded"
        return {"status": status if parts["scheduler"]["ok"] else "down", **parts}

    async def answer(self, _: web.Request) -> web.Response:
        """503 only for what a restart could mend. Slack being away is `degraded`, with 200."""
        report = await self.report()
        return web.json_response(report, status=503 if report["status"] == "down" else 200)

    async def beat(self) -> None:
        """Silence is the alarm, so there is no beat unless everything is well."""
        url, now = self._service.config.heartbeat_url, self._service.ws.now()
        if not url or (self._last_beat and now - self._last_beat < HEARTBEAT_EVERY):
            return
        if (await self.report())["status"] != "ok":
            return
        self._last_beat = now
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as session,
                session.get(url, allow_redirects=False, raise_for_status=True),
            ):
                pass
        except (aiohttp.ClientError, TimeoutError) as error:
            log.warning("GATEPOST_HEARTBEAT_URL did not take the beat (%s).", type(error).__name__)

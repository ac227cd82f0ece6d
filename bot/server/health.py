"""`GET /health`, and the heartbeat that lets an outside monitor notice when Gatepost is down."""

import asyncio
import logging
import shutil
import time
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import aiohttp
from aiohttp import web

from gatepost.bot.server.scheduler import Scheduler
from gatepost.bot.service import Service
from gatepost.bot.views.json_output import Json
from gatepost.engine import waits
from gatepost.engine.english import count
from gatepost.engine.notices.outbox import stranded

if TYPE_CHECKING:
    from gatepost.bot.slack.app import SlackApp

STALLED_AFTER = timedelta(seconds=60)
FEEDS_STALLED_AFTER = timedelta(minutes=15)
OUTBOX_STALLED_AFTER = timedelta(minutes=10)
LEAST_FREE_BYTES = 50_000_000
HEARTBEAT_EVERY = timedelta(seconds=60)
log = logging.getLogger(__name__)


class Health:
    def __init__(self, service: Service, scheduler: Scheduler, slack: "SlackApp | None") -> None:
        self._service = service
        self._scheduler = scheduler
        self._slack = slack
        self._last_beat: datetime | None = None

    async def report(self) -> Json:
        """Returns how each part stands. Anybody may ask, so it names no pipeline and no person."""
        parts: dict[str, Json] = {
            "scheduler": self._scheduling(),
            "steps": self._steps(),
            "slack": self._slack.health() if self._slack else {"ok": True, "message": "not set up"},
            "outbox": await asyncio.to_thread(self._outbox),
            "disk": await asyncio.to_thread(self._disk),
        }
        status = "ok" if all(part["ok"] for part in parts.values()) else "degraded"
        return {"status": status if parts["scheduler"]["ok"] else "down", **parts}

    def _scheduling(self) -> Json:
        now, tick = self._service.ws.now(), self._scheduler.last_tick
        ticking = tick is not None and now - tick < STALLED_AFTER
        watching = now - self._scheduler.last_look < FEEDS_STALLED_AFTER
        return {
            "ok": ticking and watching,
            "last_tick": tick and tick.isoformat(timespec="seconds"),
            "last_feed_look": self._scheduler.last_look.isoformat(timespec="seconds"),
        }

    def _steps(self) -> Json:
        """Work is stuck if it hangs after being given up, or keeps others from every worker."""
        now, work, queued = time.monotonic(), waits.under_way(), self._scheduler.queued()
        ages = [now - wait.began for wait in work if not wait.given_up]
        slow = sum(age > STALLED_AFTER.total_seconds() for age in ages)
        starving = queued and slow >= self._service.config.workers
        stuck = len(work) - len(ages) + (slow if starving else 0)
        longest = round(max(ages, default=0))
        return {
            "ok": not stuck,
            "at_work": len(ages),
            "longest_seconds": longest,
            "queued": queued,
            "stuck": stuck,
        }

    def _outbox(self) -> Json:
        ws, config = self._service.ws, self._service.config
        waiting = stranded(ws)
        age = ws.now() - min(item.since for item in waiting) if waiting else None
        overdue = age and age > OUTBOX_STALLED_AFTER and (config.slack_bot_token or config.smtp_url)
        message = f"{count(len(waiting), 'notice')} reached nobody yet" if waiting else "empty"
        return {
            "ok": not (overdue or any(item.error for item in waiting)),
            "undelivered": len(waiting),
            "oldest_seconds": None if age is None else round(age.total_seconds()),
            "message": message,
        }

    def _disk(self) -> Json:
        free = shutil.disk_usage(self._service.ws.state).free
        return {"ok": free >= LEAST_FREE_BYTES, "free_bytes": free}

    async def answer(self, _: web.Request) -> web.Response:
        """Answers `/health`, with 503 only for what a restart could mend."""
        report = await self.report()
        return web.json_response(report, status=503 if report["status"] == "down" else 200)

    async def beat(self) -> None:
        """Calls the heartbeat's address, but only if all is well, since silence is the alarm."""
        url, now = self._service.config.heartbeat_url, self._service.ws.now()
        if not url or (self._last_beat and abs(now - self._last_beat) < HEARTBEAT_EVERY):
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

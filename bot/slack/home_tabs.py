"""Publishes each person's Home tab, and keeps the open ones up to date."""

import asyncio
import json
import logging
import time
from dataclasses import dataclass

from slack_sdk.web.async_client import AsyncWebClient

from gatepost.bot.service import Service
from gatepost.bot.slack.directory import Directory
from gatepost.bot.slack.errors import SLACK_ERRORS, classify
from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.layout.home import for_outsider, home_blocks
from gatepost.bot.slack.visit import Visit
from gatepost.engine.history.permissions import seen_by_member
from gatepost.engine.overview import Overview, overview
from gatepost.engine.project.access import Sight
from gatepost.engine.runs.attention import activity

_WATCH_SECONDS = 3_600
"""Slack does not say when somebody leaves the tab. Opening it again always redraws it."""
_STALE_SECONDS = 60
_SECONDS_A_PUBLISH = 0.75
"""Slack allows about 100 a minute."""
log = logging.getLogger(__name__)


@dataclass
class _Viewer:
    pages: dict[str, int]
    seen: float
    drawn: list[Block] | None = None


class HomeTabs:
    def __init__(self, service: Service, client: AsyncWebClient, directory: Directory) -> None:
        self._ws = service.ws
        self._client = client
        self._directory = directory
        self._viewers: dict[str, _Viewer] = {}
        # One at a time, or an older picture could land on top of a newer one.
        self._drawing = asyncio.Lock()
        self._activity: tuple[int, ...] = ()
        self._rest_until = self._stale_at = 0.0

    async def open(self, user: str, pages: dict[str, int] | None = None) -> None:
        self._viewers[user] = _Viewer(pages or {}, time.monotonic())
        async with self._drawing:
            await self._draw([user])

    async def turn(self, visit: Visit) -> None:
        name, page = json.loads(visit.value)
        await self.open(visit.user, visit.metadata | {name: page})

    def keep_watching(self, visit: Visit) -> None:
        """Resumes updating a Home that was drawn long ago, or before a restart."""
        self._viewers[visit.user] = _Viewer(visit.metadata, time.monotonic())
        self._stale_at = 0.0

    @property
    def due(self) -> bool:
        resting = self._drawing.locked() or time.monotonic() < self._rest_until
        return bool(self._viewers) and not resting

    async def refresh(self) -> None:
        async with self._drawing:
            began = time.monotonic()
            self._viewers = {
                user: viewer
                for user, viewer in self._viewers.items()
                if began - viewer.seen < _WATCH_SECONDS
            }
            current = await asyncio.to_thread(activity, self._ws)
            if current == self._activity and began < self._stale_at:
                return
            self._activity, self._stale_at = current, began + _STALE_SECONDS
            published = await self._draw(list(self._viewers))
            # A large project takes longer to draw, so it is drawn less often.
            rest = max(published * _SECONDS_A_PUBLISH, 4 * (time.monotonic() - began))
            self._rest_until = time.monotonic() + rest

    async def _draw(self, users: list[str]) -> int:
        settings, published = await asyncio.to_thread(self._ws.settings), 0
        views: dict[Sight, Overview] = {}
        for user in users:
            try:
                blocks = for_outsider(user)
                if member := await self._directory.member(settings, user):
                    pages = self._viewers[user].pages
                    blocks = await asyncio.to_thread(self._blocks, member, pages, views)
                published += await self._publish(blocks, user, self._viewers[user])
            except SLACK_ERRORS as error:
                log.warning("A Home tab was not drawn: %s.", classify(error).message)
        return published

    def _blocks(
        self, member: str, pages: dict[str, int], views: dict[Sight, Overview]
    ) -> list[Block]:
        """Draws one member's Home. Those who may see the same share one of the slow `views`."""
        ws = seen_by_member(self._ws, member)
        if ws.sight not in views:
            views[ws.sight] = overview(ws)
        return home_blocks(ws, views[ws.sight], member, pages)

    async def _publish(self, blocks: list[Block], user: str, viewer: _Viewer) -> bool:
        if blocks == viewer.drawn:
            return False
        home = {"type": "home", "blocks": blocks, "private_metadata": json.dumps(viewer.pages)}
        await self._client.views_publish(user_id=user, view=home)
        viewer.drawn = blocks
        return True

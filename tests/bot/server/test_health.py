import asyncio
import shutil
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Listener

from gatepost.bot.server.health import Health
from gatepost.bot.server.scheduler import Scheduler
from gatepost.bot.service import Service
from gatepost.bot.settings import Config
from gatepost.engine.history.records import get_run
from gatepost.engine.notices import outbox


@pytest.fixture
async def scheduler(project):
    scheduler = Scheduler(project.ws, 1, lambda: None)
    tick(scheduler)
    yield scheduler
    await scheduler.stop(5)


def tick(scheduler):
    scheduler.tick()
    scheduler.drain()


def health_of(scheduler, **settings):
    return Health(Service(scheduler.ws, Config(**settings), lambda: None), scheduler, None)


async def answer(health):
    return (await health.answer(None)).status, (await health.report())["status"]


@asynccontextmanager
async def monitor(status=200):
    beats, app = [], web.Application()

    async def take(request):
        beats.append(request.path)
        return web.Response(status=status)

    app.router.add_get("/s3cret-path", take)
    async with Listener(app) as server:
        yield str(server.make_url("/s3cret-path")), beats


async def test_a_scheduler_that_has_stalled_is_down(project, scheduler):
    health = health_of(scheduler)
    assert await answer(health) == (200, "ok")
    project.clock.forward(seconds=60)
    assert await answer(health) == (503, "down")
    tick(scheduler)
    assert await answer(health) == (200, "ok")


async def test_feeds_that_are_no_longer_watched_are_down(project, scheduler, monkeypatch):
    monkeypatch.setattr("gatepost.engine.feeds.tick.tick", lambda *_: 1 / 0)
    project.clock.forward(minutes=15)
    tick(scheduler)
    assert await answer(health_of(scheduler)) == (503, "down")


async def test_the_outbox_gives_its_age_and_names_nobody(project, scheduler):
    health = health_of(scheduler, smtp_url="smtp://127.0.0.1")
    project.run()
    project.clock.forward(seconds=30)
    assert await answer(health) == (200, "ok")
    delivery = outbox.lease(project.ws, 1)
    outbox.failed(project.ws, delivery, outbox.Undelivered("#data-ops is archived"))
    report = await health.report()
    assert (report["status"], report["outbox"]["oldest_seconds"]) == ("degraded", 30)
    assert "data-ops" not in str(report) and "sales" not in str(report)
    outbox.delivered(project.ws, delivery, {"ts": "1"}, 1)
    assert await answer(health) == (200, "ok")


async def test_a_notice_that_is_never_even_tried(project, scheduler):
    project.run()
    project.clock.forward(minutes=11)
    tick(scheduler)
    assert await answer(health_of(scheduler, smtp_url="smtp://127.0.0.1")) == (200, "degraded")
    assert await answer(health_of(scheduler)) == (200, "ok")


async def test_a_disk_that_is_nearly_full(scheduler, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000_000))
    assert await answer(health_of(scheduler)) == (200, "degraded")


def test_slack_being_away_is_no_reason_to_restart(idle_team):
    async def ask(url):
        async with aiohttp.request("GET", f"{url}/health") as reply:
            return reply.status, await reply.json()

    idle_team.slack.fail("*", status=503, times=None)
    code, report = asyncio.run(ask(idle_team.start().url))
    assert (code, report["status"], report["slack"]["ok"]) == (200, "degraded", False)


async def test_the_heart_beats_once_a_minute_while_all_is_well(project, scheduler):
    async with monitor() as (url, beats):
        health, counts = health_of(scheduler, heartbeat_url=url), []
        for seconds, ticks in ((0, True), (59, True), (1, True), (60, False), (1, True)):
            project.clock.forward(seconds=seconds)
            if ticks:
                tick(scheduler)
            await health.beat()
            counts.append(len(beats))
    assert counts == [1, 1, 2, 2, 3]


async def test_a_refused_beat_is_logged_without_its_address(scheduler, caplog):
    async with monitor(500) as (url, _):
        await health_of(scheduler, heartbeat_url=url).beat()
    assert "did not take the beat" in caplog.text
    assert not [
        r
        for r in caplog.records
        if r.name == "gatepost.bot.server.health" and "s3cret" in r.message
    ]


async def test_the_scheduler_prunes(project, scheduler):
    project.write("sales.yml", "source: sales.csv\nsteps: [{name: out, output: out/copy.csv}]")
    first, _ = project.run(), project.run()
    for _ in range(6):
        project.clock.forward(days=7)
        tick(scheduler)
    assert get_run(project.ws, first.id).pruned

"""Tries everything that Gatepost depends on, without posting, sending or publishing anything."""

import asyncio

from gatepost.bot.doctor import files, services, slack
from gatepost.bot.doctor.findings import Diagnosis
from gatepost.bot.settings import Config
from gatepost.engine.workspace import Workspace


async def examine(ws: Workspace, config: Config) -> list[Diagnosis]:
    """Tries everything side by side, so that one silent server does not hold up the rest."""
    project = ws.project()
    groups = await asyncio.gather(
        asyncio.to_thread(files.definitions, ws, project),
        asyncio.to_thread(files.state, ws),
        asyncio.to_thread(files.locations, ws, project),
        asyncio.to_thread(services.databases, project),
        asyncio.to_thread(services.spark, project),
        slack.examine(ws, project, config),
        services.mail(ws, project, config),
        asyncio.to_thread(services.webhooks, project),
        asyncio.to_thread(services.pagers, project),
        asyncio.to_thread(services.model),
    )
    return [finding for group in groups for finding in group]

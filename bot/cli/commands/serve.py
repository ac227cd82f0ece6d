"""`gatepost serve`."""

import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from gatepost.bot.cli.common import Env, Rules, open_workspace
from gatepost.engine.errors import Mistakes, Refused

if TYPE_CHECKING:
    from gatepost.bot.settings import Config
    from gatepost.engine.workspace import Workspace


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: PORT, or 8080.")
    ] = None,
    require_state: Annotated[
        bool, typer.Option("--require-state", help="Refuse to start unless GATEPOST_STATE is set.")
    ] = False,
    rules: Rules = None,
    env: Env = None,
) -> None:
    """Run the scheduler, Slack, mail, the pages and the API."""
    import asyncio

    from gatepost.bot.logs import start_logging
    from gatepost.bot.settings import Config

    ws = open_workspace(rules, env, keep_last_good=True)
    if require_state and not os.environ.get("GATEPOST_STATE"):
        raise Refused(
            "GATEPOST_STATE is not set. Platforms that run a Procfile wipe their disk, and with it "
            "every approval and the audit trail. Set it to a folder on a persistent volume."
        )
    project = ws.project()
    if project.mistakes and not ws.last_good.any_saved():
        raise Mistakes(project.all_mistakes)
    config = Config.from_env()
    start_logging()
    asyncio.run(
        serve_until_stopped(ws, config if port is None else replace(config, port=port), host)
    )


async def serve_until_stopped(ws: "Workspace", config: "Config", host: str) -> None:
    import asyncio
    import logging
    import signal

    from gatepost.bot.server.process import Server

    log, stop = logging.getLogger(__name__), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    server = Server(ws, config, host)
    async with server.running():
        log.info("Serving %s on %s, port %s.", ws.settings().name, host, server.config.port)
        if not (config.slack_bot_token or config.smtp_url):
            log.warning("Neither Slack nor mail is set up, so notices will wait.")
        await stop.wait()
    log.info("Stopped.")
    if not server.ended_cleanly:
        # A thread cannot be stopped. Its step starts again with the next server.
        sys.stderr.flush()
        os._exit(0)

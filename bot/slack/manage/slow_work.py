"""Shows the result of work that may take longer than Slack waits for."""

import asyncio
from collections.abc import Awaitable

from gatepost.bot.slack.layout.blocks import Block, modal, section
from gatepost.bot.slack.visit import Visit

_UNNOTICED_SECONDS = 1.0
_ACK_JOURNEY_SECONDS = 0.5


async def show_when_ready(visit: Visit, screen: Awaitable[Block], meanwhile: Block) -> bool:
    """False if the person has closed the modal by then."""
    work = asyncio.ensure_future(screen)
    try:
        await asyncio.wait([work], timeout=_UNNOTICED_SECONDS)
        if not work.done():
            await visit.show(meanwhile)
            # A form's acknowledgement travels apart, and would overwrite an update that beat it.
            await asyncio.sleep(_ACK_JOURNEY_SECONDS)
        return await visit.show(await work)
    finally:
        work.cancel()


def one_moment(title: str) -> Block:
    return modal(title, [section("One moment…")])

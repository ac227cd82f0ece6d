"""Keeps a modal up to date during slow work, and says what came of it."""

import asyncio
from collections.abc import Awaitable, Sequence

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.layout.phrases import brief, first
from gatepost.bot.slack.manage.cards import back
from gatepost.bot.slack.visit import Visit
from gatepost.bot.views.statuses import mark

_UNNOTICED_SECONDS = 1.0
_ACK_JOURNEY_SECONDS = 0.5


async def show_when_ready(visit: Visit, screen: Awaitable[Block], meanwhile: Block) -> bool:
    """Shows `meanwhile` until the screen is ready. Returns False if the modal has been closed."""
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


async def show_done(
    visit: Visit, pipeline: str, headline: str, sentences: Sequence[str], advice: str
) -> None:
    """Says what went live: in the modal or, if that has been closed, in a private message."""
    blocks = [
        b.lines([f"{mark('good')} ", b.bold(headline)], *first([*map(brief, sentences)], 10)),
        b.context(advice),
    ]
    title, kept = f"Rules of {pipeline}", {"pipeline": pipeline}
    if not await visit.show(
        b.modal(title, [*blocks, b.actions(back())], close="Done", metadata=kept)
    ):
        await visit.whisper(b.Message(headline, blocks))

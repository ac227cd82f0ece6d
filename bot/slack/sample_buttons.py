"""The buttons of the doctor's samples, which must not act on a real run of the same number."""

import copy
from collections.abc import Iterator
from typing import Any

from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.visit import Visit

SAMPLE = "sample"


def elements_in(layout: Any) -> Iterator[Block]:
    """Yields every button, menu and input."""
    if isinstance(layout, dict) and "action_id" in layout:
        yield layout
    elif isinstance(layout, dict | list):
        for part in layout.values() if isinstance(layout, dict) else layout:
            yield from elements_in(part)


def defused(blocks: list[Block]) -> list[Block]:
    blocks = copy.deepcopy(blocks)
    for number, element in enumerate(elements_in(blocks)):
        element["action_id"] = f"{SAMPLE}:{number}"
    return blocks


async def on_sample(visit: Visit) -> None:
    await visit.reply("This is only a sample, so nothing was done. Your click did reach Gatepost.")

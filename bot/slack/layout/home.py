"""The Home tab: what needs attention, then every pipeline."""

import math

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.attention import grouped, item_blocks
from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.layout.buttons import Action, packed
from gatepost.bot.slack.layout.status import glances, needing, pipeline_menu
from gatepost.engine.overview import Overview
from gatepost.engine.workspace import Workspace

PAGE_SIZES = {"items": 15, "pipelines": 40}
_LINES_A_BLOCK = 10


def _page(name: str, total: int, pages: dict[str, int]) -> tuple[slice, list[Block]]:
    """The part of a list to show, and the buttons that turn to the rest."""
    size = PAGE_SIZES[name]
    last = max(math.ceil(total / size) - 1, 0)
    page = min(pages.get(name, 0), last)
    turns = {"First": 0, "Previous": page - 1, "Next": page + 1, "Last": last}
    offered = [
        b.button(label, f"{Action.TURN_HOME}:{label}", packed(name, to))
        for label, to in turns.items()
        if to != page and 0 <= to <= last and (last > 1 or label in ("Previous", "Next"))
    ]
    shown = slice(page * size, min((page + 1) * size, total))
    where = b.context(f"{shown.start + 1:,} to {shown.stop:,} of {total:,} {name}")
    return shown, [where, b.actions(*offered)] if offered else []


def home_blocks(ws: Workspace, view: Overview, member: str, pages: dict[str, int]) -> list[Block]:
    items = grouped(ws, view, member)
    shown, turning = _page("items", len(items), pages)
    blocks = [
        b.header("Needs attention"),
        b.context(f"{view.project.settings.name} · {needing(view)}")
        if items
        else b.lines(needing(view)),
        *item_blocks(ws, view, items, shown, member),
        *turning,
        b.divider(),
        b.header(f"All pipelines ({len(view.alerts):,})"),
    ]
    shown, turning = _page("pipelines", len(view.alerts), pages)
    rows = glances(view, pipelines := view.some_pipelines(shown))
    blocks += [b.lines(*rows[i : i + _LINES_A_BLOCK]) for i in range(0, len(rows), _LINES_A_BLOCK)]
    if menu := pipeline_menu(pipelines):
        blocks.append(b.actions(*menu))
    return [*blocks, *turning, b.context("Type /gatepost help in any channel to see the commands.")]


def for_outsider(user: str) -> list[Block]:
    advice = f"To join, ask an admin to add you to gatepost.yml. Your Slack id is {user}."
    return [b.header("Gatepost"), b.lines("Only the project's members can see its runs.", advice)]

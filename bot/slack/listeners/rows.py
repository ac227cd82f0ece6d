"""View rows. They go to a modal, and never to a channel."""

import json
from dataclasses import astuple, replace
from urllib.parse import urlencode

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.layout.buttons import Action, packed
from gatepost.bot.slack.layout.rows import row_blocks
from gatepost.bot.slack.listeners.row_acts import accept_menu
from gatepost.bot.slack.visit import Visit
from gatepost.bot.views.row_choices import row_choices
from gatepost.bot.views.runs import subject
from gatepost.engine.checks.violations import shown_apart
from gatepost.engine.english import count
from gatepost.engine.history.permissions import Actor, seen_by
from gatepost.engine.history.records import get_run
from gatepost.engine.runs.review.noted_rows import noted_rows
from gatepost.engine.runs.review.privacy import error_detail, why_all_masked
from gatepost.engine.runs.review.rows import Selection
from gatepost.engine.workspace import Workspace

PAGE_ROWS = 10


def _modal(ws: Workspace, selection: Selection, offset: int, actor: Actor, url: str) -> Block:
    found = noted_rows(ws, selection, actor, limit=PAGE_ROWS, offset=offset)
    run, position, end = found.run, selection.position, found.offset + len(found.rows)
    choices = row_choices(ws, run, position)
    selections = [choice.selection for choice in choices.values()]
    like = (
        selection,
        replace(selection, still_open=False),
        replace(selection, check=None, failing=True),
    )
    at = next((selections.index(one) for one in like if one in selections), 0)
    labels = {packed(index, 0): choice.label for index, choice in enumerate(choices.values())}
    about: b.Line = [b.bold(subject(run)), f" · run {run.id} · {run.place(position)}"]
    span = f"{found.offset + 1:,} to {end:,} of {found.total:,}" if found.rows else "none"
    blocks = [b.lines(about, f"{labels[packed(at, 0)]}: {span}")]
    if len(choices) > 1:
        menu = dict([*labels.items()][: b.MOST_OPTIONS])
        blocks.append(b.actions(b.select(Action.TURN_ROWS, menu, "Show", packed(at, 0))))
    blocks += row_blocks(found)
    if selection.failing and (apart := shown_apart(run.steps[position - 1].checks)):
        others = count(len(apart), "more failed check")
        blocks.append(b.context(f"This leaves out the findings of {others}. Choose them above."))
    turns = {"Previous": found.offset - found.size, "Next": end}
    offered = [
        b.button(name, f"{Action.TURN_ROWS}:{name}", packed(at, start))
        for name, start in turns.items()
        if 0 <= start < found.total
    ]
    for name, action in (
        ("Download", Action.DOWNLOAD),
        ("Download as CSV", f"{Action.DOWNLOAD}:csv"),
    ):
        offered.append(b.button(name, action, packed(*astuple(selection))))
    page = f"{url}/runs/{run.id}/rows/{position}?{urlencode({'show': [*choices][at]})}"
    search = b.context_link(page, "Search, filter and sort them")
    blocks += [
        b.actions(*offered, *accept_menu(found, position)),
        b.context("Only you can see these rows.", why_all_masked(ws, run) or "", search),
    ]
    return b.modal("Rows", blocks, metadata={"run": run.id, "position": position})


async def _show(visit: Visit, selection: Selection, offset: int) -> None:
    url = visit.service.config.url
    await visit.show(await visit.call(_modal, selection, offset, visit.actor, url))


async def on_view_rows(visit: Visit) -> None:
    await visit.open_placeholder("Rows")
    await _show(visit, Selection(*json.loads(visit.value)), 0)


async def on_turn_rows(visit: Visit) -> None:
    index, offset = json.loads(visit.value)
    run = await visit.call(get_run, visit.metadata["run"])
    choices = [*(await visit.call(row_choices, run, visit.metadata["position"])).values()]
    await _show(visit, choices[min(index, len(choices) - 1)].selection, offset)


def _detail(ws: Workspace, run_id: int, actor: Actor) -> Block:
    run = get_run(seen_by(ws, actor), run_id)
    blocks = [
        b.section(run.message or ""),
        # The end of a traceback says the most.
        b.preformatted((error_detail(ws, run) or "")[-2_500:]),
        b.context("Only you can see this, because it may quote the data."),
    ]
    return b.modal("Error", blocks)


async def on_detail(visit: Visit) -> None:
    await visit.open(await visit.call(_detail, int(visit.value), visit.actor))

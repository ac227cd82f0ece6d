"""What needs a person, in groups, each item with its action. For Home and `/gatepost pending`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from zoneinfo import ZoneInfo

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout import buttons
from gatepost.bot.slack.layout.blocks import Block, Line, bold, italic
from gatepost.bot.slack.layout.evidence import request_summary
from gatepost.bot.slack.layout.notices import failure_buttons
from gatepost.bot.slack.layout.phrases import brief, check_line, first
from gatepost.bot.views.attention import KINDS, kind_of, may_escalate, remarks
from gatepost.bot.views.notices import ABOUT_A_FAILURE, offers_beside
from gatepost.bot.views.statuses import when
from gatepost.engine.history.records import Run, get_run
from gatepost.engine.overview import Overview
from gatepost.engine.runs.acts import offers
from gatepost.engine.runs.attention import Attention
from gatepost.engine.workspace import Workspace

Grouped = tuple[str, Attention]


def grouped(ws: Workspace, view: Overview, member: str | None) -> list[Grouped]:
    order = [kind.group for kind in KINDS.values()]
    items = [(kind_of(ws, member, item).group, item) for item in view.attention]
    return sorted(items, key=lambda entry: order.index(entry[0]))


def item_blocks(
    ws: Workspace, view: Overview, items: Sequence[Grouped], shown: slice, member: str | None
) -> list[Block]:
    """Draws the `shown` items, in at most two blocks an item and two a group."""
    blocks: list[Block] = []
    for title, members in groupby(items[shown], key=lambda entry: entry[0]):
        blocks += [b.divider()] * bool(blocks)
        blocks.append(b.header(f"{title} ({sum(group == title for group, _ in items):,})"))
        for _, item in members:
            run = get_run(ws, item.run) if item.run else None
            blocks.append(b.lines(*_describe(view, item, run)))
            if offered := _buttons(ws, view, item, run, member):
                blocks.append(b.actions(*offered))
    return blocks


def _describe(view: Overview, item: Attention, run: Run | None) -> Iterator[Line]:
    file = view.project.pipelines.get(item.pipeline or "")
    zone = file.zone if file else ZoneInfo(view.project.settings.timezone)
    about = f" · run {run.id}" if run else ""
    since = f" · since {when(item.since, zone)}" if item.since else ""
    yield [bold(item.pipeline or view.project.settings.name), about + since]
    yield brief(item.message)
    yield from ([italic(remark)] for remark in remarks(item, zone))
    if run and item.hold and item.hold.evidence:
        yield from request_summary(run, item.hold)
    elif run and item.kind == "failed_check" and item.position:
        checks = run.steps[item.position - 1].checks
        yield from first([check_line(check) for check in checks if check.objects], 2, "more failed")


def _buttons(
    ws: Workspace, view: Overview, item: Attention, run: Run | None, member: str | None
) -> list[Block]:
    last = [buttons.dismiss_item(item.notice)] if item.dismissible and item.notice else []
    last += [buttons.acknowledge(item=item.key)] * may_escalate(view.project, item)
    if run and item.kind == "quarantine":
        return [*buttons.for_open_rows(run.id, item.position or 0), *last]
    if run and item.kind in ("request", *ABOUT_A_FAILURE):
        position = item.position or 0
        looks = (
            [buttons.review(item.notice)]
            if item.kind == "request" and item.notice
            else failure_buttons(item.kind, run, position)
        )
        here = offers_beside(offers(ws, run, member), item.hold)
        return [*buttons.for_acts(run, here, position, looks), *last]
    file = view.project.pipelines.get(item.pipeline or "")
    return [*(buttons.for_feed(file.name, item.batch) if file else []), *last]

"""A notice as a Slack message, drawn from its current state."""

from collections.abc import Iterator, Sequence
from itertools import starmap

from gatepost.bot.links import notice_address
from gatepost.bot.settings import Config
from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout import buttons, evidence
from gatepost.bot.slack.layout.blocks import Block, Line, Message, bold
from gatepost.bot.slack.layout.phrases import brief, check_line, first, labelled
from gatepost.bot.slack.layout.rule_buttons import edit_button
from gatepost.bot.slack.text import clip
from gatepost.bot.views.notices import ABOUT_A_FAILURE, NoticeView
from gatepost.bot.views.statuses import mark, when
from gatepost.engine.history.records import Run
from gatepost.engine.notices.notice import Notice

_MOST_ITEMS = 40


def render(
    view: NoticeView, config: Config, *, in_thread: bool = False, mentions: Sequence[str] = ()
) -> Message:
    """Draws a notice as a message.

    `mentions` are the Slack ids of those who are asked to decide.
    """
    spans = [span for user in mentions for span in (" ", b.mention(user))]
    asking = [b.lines([bold("Waiting for:"), *spans])] if spans else []

    def build(most: int) -> list[Block]:
        title, *rest = notice_blocks(view, config, most, in_thread)
        return [title, *asking, *rest]

    blocks = b.fitted(build, _MOST_ITEMS)
    return Message(" ".join([f"{_title(view)}.", *view.outcome[:2]]), blocks)


def notice_blocks(
    view: NoticeView, config: Config, most: int = _MOST_ITEMS, in_thread: bool = False
) -> list[Block]:
    """Draws a notice with up to `most` items a list. Totals, outcome and buttons always stay."""
    notice, title = view.notice, _title(view)
    blocks = [b.lines([bold(title)]) if in_thread else b.header(title)]
    rows: list[Line] = [*map(brief, view.outcome), *starmap(labelled, view.facts)]
    if view.outcome and not notice.open:
        rows[0] = [bold(brief(view.outcome[0]))]
    standing = [b.lines(*rows)] if rows else []
    body = [b.lines(*paragraph) for paragraph in _body(notice, most) if paragraph]
    if notice.kind != "reminder" and notice.checkpoint and notice.checkpoint.message:
        body.insert(0, b.quote(notice.checkpoint.message))
    # An open request leads with its evidence. Anything else leads with what has come of it.
    asking = notice.kind == "request" and notice.open
    blocks += [*body, b.divider(), *standing] if asking else [*standing, *body]
    if offered := _buttons(view):
        blocks.append(b.actions(*offered))
    return [*blocks, _small_print(notice, config, view.member)]


def _title(view: NoticeView) -> str:
    about = f"{clip(view.subject, 80)} · " if view.subject else ""
    return f"{mark(view.status)} {about}{view.headline}"


def _body(notice: Notice, most: int) -> Iterator[Sequence[Line]]:
    run, step = notice.run, notice.step
    if notice.kind == "request" and run and notice.hold:
        yield from evidence.paragraphs(run, notice.hold, most)
    elif notice.kind == "alert" and run and step:
        yield [labelled("Rows", f"{step.rows or 0:,}")]
        yield evidence.results(run, step.position, most)
    elif notice.kind == "failed_check" and step:
        failing_first = sorted(step.checks, key=lambda check: not check.objects)
        failing = sum(check.objects for check in step.checks)
        shown = [check_line(check) for check in failing_first]
        yield first(shown, min(most, failing + 3), "more checks")
    yield first([clip(line, 1_000) for line in notice.lines], max(most, 1))


def _buttons(view: NoticeView) -> list[Block]:
    notice = view.notice
    run, position = notice.run, notice.position or 0
    last = [buttons.dismiss_item(notice.id)] if view.dismissible else []
    last += [buttons.acknowledge(notice=notice.id)] if view.acknowledgeable else []
    if notice.original and notice.open:
        last.insert(0, buttons.review(notice.original))
    last += [buttons.snooze(notice.id)] if view.snoozable else []
    if run is None:
        lasting = notice.kind == "feed" and notice.open and notice.parent is None
        about_feed = (
            buttons.for_feed(notice.pipeline, notice.batch) if lasting and notice.pipeline else []
        )
        return [*about_feed, *last]
    looks = []
    if notice.kind == "reminder" and notice.open and notice.parent:
        looks = [buttons.review(notice.parent)]
    elif notice.kind == "alert" or (notice.kind == "request" and notice.open):
        looks = buttons.for_rows(run, position)
    elif notice.kind in ABOUT_A_FAILURE and (notice.open or not notice.resolution):
        looks = failure_buttons(notice.kind, run, position)
    return [*buttons.for_acts(run, view.offers, position, looks), *last]


def failure_buttons(kind: str, run: Run, position: int) -> list[Block]:
    """The ways to look into a notice or an attention item of this kind, and to mend its rule."""
    found = [] if kind == "failed_run" else buttons.for_rows(run, position)
    if run.detail:
        found.append(b.button("Show error", buttons.Action.DETAIL, str(run.id)))
    judged_there = any(control.position == position for control in run.controls)
    if kind == "failed_check" or (kind == "control" and judged_there):
        found.append(edit_button(kind, run.id, position))
    return found


def _small_print(notice: Notice, config: Config, member: str | None) -> Block:
    run = notice.run
    facts = [
        notice.project,
        f"run {run.id}" if run else "",
        notice.place,
        when(notice.at, notice.zone),
    ]
    if run and run.late:
        facts.append("started late")
    if run and notice.kind == "request":
        facts.append(f"fingerprint {run.short_fingerprint}")
    label = "Open the run" if run else "Open Gatepost"
    link = b.context_link(notice_address(config, notice, member), label)
    return b.context(brief(" · ".join(filter(None, facts))), link)

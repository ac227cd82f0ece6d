"""A notice as a Slack message, drawn from its current state."""

from collections.abc import Iterator, Sequence

from bot.display import when
from bot.settings import Config
from bot.slack import blocks as b
from bot.slack import buttons
from bot.slack.blocks import Block, Line, Message, bold
from bot.slack.phrases import INDENT, brief, check_line, first, labelled, mark, spoken, subject
from bot.slack.text import clip
from engine.checks.runner import summary
from engine.controls.facts import ControlStatus
from engine.notices.notice import Notice
from engine.runs.records import Hold, Run
from engine.wording import count, listing

_MOST_ITEMS = 40
_FAILURES = ("failed_check", "control", "failed_run")


def render(notice: Notice, config: Config, *, in_thread: bool = False) -> Message:
    blocks = b.fitted(lambda most: notice_blocks(notice, config, most, in_thread), _MOST_ITEMS)
    return Message(" ".join(filter(None, (f"{_title(notice)}.", notice.consequence))), blocks)


def notice_blocks(
    notice: Notice, config: Config, most: int = _MOST_ITEMS, in_thread: bool = False
) -> list[Block]:
    """Each list shows up to `most` items. Totals, the outcome and buttons are always there."""
    title = _title(notice)
    blocks = [b.lines([bold(title)]) if in_thread else b.header(title)]
    if standing := list(_standing(notice)):
        blocks.append(b.lines(*standing))
    if notice.kind != "reminder" and notice.checkpoint and notice.checkpoint.message:
        blocks.append(b.quote(notice.checkpoint.message))
    blocks += [b.lines(*paragraph) for paragraph in _body(notice, most) if paragraph]
    if offered := _buttons(notice):
        blocks.append(b.actions(*offered))
    return [*blocks, _small_print(notice, config)]


def _title(notice: Notice) -> str:
    sign, headline, hold = mark(notice.tone), notice.headline, notice.hold
    if hold and notice.kind == "request":
        sign = mark("waiting" if hold.open else hold.status)
        headline = headline if hold.open else hold.status.capitalize()
    elif hold and notice.kind == "reminder" and not hold.open:
        sign, headline = mark(hold.status), f"No longer waiting: {hold.status}"
    elif notice.resolution and notice.tone != "good":
        sign, headline = "☑️", f"Closed: {headline}"
    elif hold and hold.status == "released":
        sign, headline = mark("released"), f"Released: {headline}"
    about = subject(notice.run) if notice.run else notice.pipeline
    return f"{sign} {clip(about, 80)} · {headline}" if about else f"{sign} {headline}"


def _standing(notice: Notice) -> Iterator[Line]:
    """What has come of it, which is the first thing that a reader wants to know."""
    hold, consequence = notice.hold, notice.consequence
    if notice.resolution and notice.kind != "recovery":
        yield [bold(brief(notice.resolution))]
    if hold and hold.settled_at and hold.settled_by:
        decided = bold(f"{hold.status.capitalize()} by {brief(hold.settled_by)}")
        reason = f": {brief(hold.reason)}" if hold.reason else "."
        yield [decided, f" on {when(hold.settled_at, notice.zone)}{reason}"]
        # The run's own message would only say that again.
        if hold.status in ("rejected", "cancelled"):
            consequence = "The run ended here."
    if consequence:
        yield brief(consequence)
    if hold and hold.open and notice.checkpoint:
        yield from _sign_off(notice, hold)
    if notice.repeats and notice.parent is None:
        yield f"It has happened {count(notice.repeats, 'more time')} since. See /gatepost pending."
    if notice.snoozed_until:
        until = when(notice.snoozed_until, notice.zone)
        yield f"🔕 Repeats are snoozed until {until}. The check still applies."


def _sign_off(notice: Notice, hold: Hold) -> Iterator[Line]:
    checkpoint, run = notice.checkpoint, notice.run
    assert checkpoint and run
    voters = [vote.member for vote in hold.votes]
    if checkpoint.quorum > 1:
        so_far = f" ({listing(voters)})" if voters else ""
        yield labelled(f"Approvals: {len(voters)} of {checkpoint.quorum}{so_far}")
    barred = [*voters, *(() if checkpoint.self_approval else run.involved)]
    if checkpoint.approvers:
        left = listing((name for name in checkpoint.approvers if name not in barred), "or")
        yield labelled(f"Can approve: {left or 'nobody, as they started or released it'}")
    elif not checkpoint.self_approval and run.involved:
        yield labelled(f"Can approve: any member but {listing(run.involved)}")
    if hold.expires_at:
        yield labelled(f"Expires: {when(hold.expires_at, notice.zone)}")


def _body(notice: Notice, most: int) -> Iterator[Sequence[Line]]:
    run, step = notice.run, notice.step
    if notice.kind == "request" and run and notice.hold:
        yield from _evidence(run, notice.hold, most)
    elif notice.kind == "alert" and run and step:
        yield [labelled(f"Rows: {step.rows or 0:,}")]
        yield _results(run, step.position, most)
    elif notice.kind == "failed_check" and step:
        failing_first = sorted(step.checks, key=lambda check: not check.failing)
        failing = sum(check.failing for check in step.checks)
        shown = [check_line(check) for check in failing_first]
        yield first(shown, min(most, failing + 3), "more checks")
    yield first([clip(line, 1_000) for line in notice.lines], max(most, 1))


def _evidence(run: Run, hold: Hold, most: int) -> Iterator[Sequence[Line]]:
    evidence = hold.evidence
    assert evidence
    if evidence.caveats:
        heading = bold(f"⚠️ {count(len(evidence.caveats), 'exception')} on the way here")
        yield [[heading], *first([f"•  {brief(line)}" for line in evidence.caveats], most)]
    basis = "Nothing earlier was approved here, so there is no comparison."
    if evidence.compared_with:
        basis = f"Compared with run {evidence.compared_with}, the last one approved."
    yield [*first([labelled(line) for line in evidence.changes], max(most, 1)), [b.italic(basis)]]
    yield _results(run, hold.position, most)
    if evidence.destinations:
        yield [labelled(f"Goes to: {listing(evidence.destinations)}")]


def _results(run: Run, position: int, most: int) -> list[Line]:
    """Each Data Check so far, with the checks that failed, and the healthy controls."""
    found: list[Line] = []
    for step in run.steps[:position]:
        if step.checks:
            failing = [check for check in step.checks if check.failing]
            sign = mark("warning" if failing else "passed")
            found.append([f"{sign} ", *labelled(f"{step.name}: {summary(step.checks)}")])
            found += [
                brief(f"{INDENT}{c.condition.removeprefix('passes when ')}: {c.message}")
                for c in (failing or step.checks[: 4 if len(step.checks) <= 4 else 0])
            ]
    found += [
        [f"{mark(control.status)} ", *labelled(f"{spoken(control.id)}: {control.message}")]
        for control in run.controls
        if control.status is ControlStatus.HEALTHY
    ]
    return first(found, most) or ["No check has run before this step."]


def _buttons(notice: Notice) -> list[Block]:
    run, hold, position = notice.run, notice.hold, notice.position or 0
    if run is None:
        return []
    if notice.kind == "request" and hold and hold.open:
        return [*buttons.for_request(run, hold), *buttons.for_rows(run, position)]
    if notice.kind == "reminder" and notice.open and notice.parent:
        return [buttons.review(notice.parent)]
    if notice.kind == "alert":
        return buttons.for_rows(run, position)
    if notice.kind not in _FAILURES or (notice.resolution and not notice.open):
        return []
    offered = buttons.for_failure(notice.kind, run, position, hold)
    return offered if notice.kind == "failed_run" else [*offered, buttons.snooze(notice.id)]


def _small_print(notice: Notice, config: Config) -> Block:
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
    link = b.context_link(config.run_link(run.id), "Open the run") if run else ""
    return b.context(brief(" · ".join(filter(None, facts))), link)

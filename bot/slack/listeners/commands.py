"""`/gatepost` and its subcommands. Replies are private unless the person shares them."""

from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from dataclasses import dataclass

from gatepost.bot.links import login_link
from gatepost.bot.slack.arguments import Arguments, named_pipeline, named_target
from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block, Message, bold, code
from gatepost.bot.slack.layout.buttons import Action
from gatepost.bot.slack.layout.phrases import brief, first
from gatepost.bot.slack.layout.status import one_pipeline, pending, project_status, recent_runs
from gatepost.bot.slack.listeners import duty
from gatepost.bot.slack.listeners.decisions import ask_why, decide, receipt
from gatepost.bot.slack.listeners.downloads import evidence_command
from gatepost.bot.slack.listeners.run_requests import ask_to_skip, follow
from gatepost.bot.slack.manage.draft_listeners import rules_command
from gatepost.bot.slack.manage.word_listeners import rule_command
from gatepost.bot.slack.manifest import COMMAND
from gatepost.bot.slack.text import as_typed
from gatepost.bot.slack.visit import Visit
from gatepost.engine.editing.apply import set_parameter
from gatepost.engine.english import listing, suggestion
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.request import request_run
from gatepost.engine.feeds.skip import skip, skippable, skipped, unskip
from gatepost.engine.history.permissions import seen_by_member
from gatepost.engine.history.queries import unfinished_runs
from gatepost.engine.history.records import get_run
from gatepost.engine.runs.acts import Act
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.start import parse_batch
from gatepost.engine.runs.unpublished import dismiss_pipeline
from gatepost.engine.workspace import Workspace

_LONGEST_COMMAND = 4_000
_WHICH_DATE = "Which business date? Write one such as 2027-01-04, yesterday or friday."


@dataclass(frozen=True)
class Command:
    usage: str
    does: str
    answer: Callable[[Visit, Arguments], Awaitable[None]]


async def _report(
    visit: Visit,
    kind: str,
    pipeline: str | None,
    footer: Sequence[Block],
    member: str | None = None,
) -> Message:
    if kind == "history":
        return await visit.call(recent_runs, pipeline, footer)
    if pipeline:
        return await visit.call(one_pipeline, pipeline, footer, member)
    return await visit.call(project_status, footer)


async def _look(visit: Visit, kind: str, pipeline: str | None) -> None:
    share = b.button("Share in channel", f"{Action.SHARE}:{kind}", pipeline)
    footer = [b.actions(share)] if visit.began_in_conversation and not visit.in_modal else []
    await visit.reply(await _report(visit, kind, pipeline, footer, visit.actor.member))


async def on_share(visit: Visit) -> None:
    kind = visit.detail
    footer = [b.context(f"Shared by {visit.actor.name}")]
    in_public = copy(visit)
    in_public.ws = await visit.call(seen_by_member, None)
    try:
        message = await _report(in_public, kind, visit.value or None, footer)
    except Refused:
        await _report(visit, kind, visit.value or None, footer)
        raise Refused("Not every member has access to this, so it was not shared.") from None
    shared = message.payload() | {"response_type": "in_channel", "delete_original": True}
    if not await visit.respond(shared):
        raise Refused("Slack would not post it in that channel.")


async def on_status(visit: Visit) -> None:
    await _look(visit, "status", visit.value)


async def _status(visit: Visit, arguments: Arguments) -> None:
    await _look(visit, "status", arguments.rest() or None)


async def _history(visit: Visit, arguments: Arguments) -> None:
    await _look(visit, "history", arguments.rest() or None)


async def _pending(visit: Visit, arguments: Arguments) -> None:
    arguments.end()
    await visit.reply(await visit.call(pending, visit.actor.member))


async def _run(visit: Visit, arguments: Arguments) -> None:
    file = await named_pipeline(visit, arguments)
    early, batch = arguments.settings(), arguments.batch(visit.ws.today(file.zone))
    overrides = arguments.settings(early)
    arguments.end()
    started = visit.change(request_run, file.name, visit.actor, batch=batch, overrides=overrides)
    await follow(visit, await started)


async def _rerun(visit: Visit, arguments: Arguments) -> None:
    project, target = await visit.call(Workspace.project), await named_target(visit, arguments)
    pipeline = (await visit.call(get_run, target)).pipeline if isinstance(target, int) else target
    file = project.pipeline(pipeline)
    steps, today = ("source", *file.definition.step_names), visit.ws.today(file.zone)
    batch, step = arguments.batch(today), arguments.word()
    if step == "from" and step not in steps:
        step = arguments.word()
    if not step:
        raise arguments.refusal(f"From which step? {suggestion('', steps)}")
    batch, overrides = batch or arguments.batch_before_reason(today), arguments.settings()
    reason = arguments.reason()
    started = await visit.change(
        rerun, target, step, visit.actor, batch=batch, reason=reason, overrides=overrides
    )
    await follow(visit, started)


def _run_to_cancel(ws: Workspace, pipeline: str, batch: str | None) -> int:
    day = parse_batch(batch) if batch else ""
    found = [run for run in unfinished_runs(ws, pipeline) if (run.batch or "").startswith(day)]
    if len(found) == 1:
        return found[0].id
    if found:
        choices = listing((f"{run.id} ({run.batch})" for run in found), "or")
        raise Refused(f"Say which run of {pipeline} to cancel: {choices}.")
    raise Refused(f"No run of {pipeline}{day and f' for {day}'} is unfinished.")


async def _with_reason(visit: Visit, act: Act, run: int, reason: str | None) -> None:
    if reason:
        await receipt(visit, await decide(visit, act, run, reason), act)
    else:
        await ask_why(visit, act, run)


async def _cancel(visit: Visit, arguments: Arguments) -> None:
    project, target = await visit.call(Workspace.project), await named_target(visit, arguments)
    if isinstance(target, str):
        batch = arguments.batch_before_reason(visit.ws.today(project.pipeline(target).zone))
        run, reason = await visit.call(_run_to_cancel, target, batch), arguments.reason()
    else:
        run, reason = target, arguments.reason(after_run=True)
    await _with_reason(visit, Act.CANCEL, run, reason)


async def _withdraw(visit: Visit, arguments: Arguments) -> None:
    number = (arguments.word() or "").removeprefix("#")
    if not number.isdecimal():
        raise arguments.refusal(f"Which run? {COMMAND} history gives their numbers.")
    await _with_reason(visit, Act.WITHDRAW, int(number[:18]), arguments.reason(after_run=True))


async def _dismiss(visit: Visit, arguments: Arguments) -> None:
    project, target = await visit.call(Workspace.project), await named_target(visit, arguments)
    if isinstance(target, int):
        await _with_reason(visit, Act.DISMISS, target, arguments.reason(after_run=True))
        return
    batch = arguments.batch_before_reason(visit.ws.today(project.pipeline(target).zone))
    reason = arguments.reason()
    await visit.reply(await visit.change(dismiss_pipeline, target, batch, visit.actor, reason))


async def _skip(visit: Visit, arguments: Arguments) -> None:
    file = await named_pipeline(visit, arguments)
    batch = arguments.batch(visit.ws.today(file.zone), await visit.call(skippable, file.name))
    if not (reason := arguments.reason()):
        await ask_to_skip(visit, file.name, batch)
    elif batch:
        await visit.reply(await visit.change(skip, file.name, batch, visit.actor, reason))
    else:
        raise arguments.refusal(_WHICH_DATE)


async def _unskip(visit: Visit, arguments: Arguments) -> None:
    file = await named_pipeline(visit, arguments)
    if not (
        batch := arguments.batch(visit.ws.today(file.zone), await visit.call(skipped, file.name))
    ):
        raise arguments.refusal(_WHICH_DATE)
    reason = arguments.reason()
    await visit.reply(await visit.change(unskip, file.name, batch, visit.actor, reason))


async def _set(visit: Visit, arguments: Arguments) -> None:
    settings = (await visit.call(Workspace.project)).settings
    values = settings.parameter_texts(visit.ws.env)
    name, equals, value = (arguments.word() or "").removeprefix("$").partition("=")
    if not name:
        rows: list[b.Line] = [[code(known), f" is {brief(text)}"] for known, text in values.items()]
        how = b.context(f"An admin can change one with {COMMAND} set NAME VALUE.")
        blocks = b.fitted(lambda n: [b.lines(*first(rows, n) or ["There are none."]), how], 100)
        await visit.reply(Message("The parameters", blocks))
        return
    if value:
        arguments.end()
    value = value or (arguments.rest() if equals else arguments.rest().removeprefix("=").strip())
    if name in values and not value:
        raise arguments.refusal(f"{name} is {values[name]}. What should it be?")
    await visit.reply(await visit.change(set_parameter, name, value, visit.actor))


async def _login(visit: Visit, arguments: Arguments) -> None:
    url = await visit.call(login_link, visit.service.config, visit.actor.name)
    rows = [b.link(url, "Open Gatepost's pages")], "The link signs you in, once. Do not pass it on."
    await visit.reply(Message("Your sign-in link", [b.lines(*rows)]))


async def _help(visit: Visit, arguments: Arguments) -> None:
    rows: list[b.Line] = [
        [code(f"{COMMAND} {name} {command.usage}".strip()), f"  {command.does}"]
        for name, command in COMMANDS.items()
    ]
    blocks = [
        b.lines([bold("Gatepost keeps bad or unapproved data from going out.")], *rows),
        b.context("A DATE may be today, yesterday or a weekday."),
        b.context("Only you see the replies. Gatepost's Home tab shows what needs attention."),
    ]
    await visit.reply(Message("Gatepost's commands", blocks))


COMMANDS = {
    "status": Command("[PIPELINE or RUN]", "Everything at a glance, or one in full", _status),
    "pending": Command("", "What needs attention, with its buttons", _pending),
    "history": Command("[PIPELINE]", "The latest runs", _history),
    "run": Command("PIPELINE [DATE] [NAME=VALUE]", "Run it on fresh data", _run),
    "rerun": Command(
        "PIPELINE or RUN from STEP [DATE] [REASON]", "Run it again on the same data", _rerun
    ),
    "cancel": Command("RUN or PIPELINE [DATE] [REASON]", "Stop an unfinished run", _cancel),
    "withdraw": Command("RUN [REASON]", "Take back what a run published", _withdraw),
    "dismiss": Command("RUN or PIPELINE [DATE] [REASON]", "Give up on unpublished data", _dismiss),
    "skip": Command("PIPELINE DATE [REASON]", "Give up on a feed's batch", _skip),
    "unskip": Command("PIPELINE DATE", "Undo a skip", _unskip),
    "acknowledge": Command(
        "RUN or PIPELINE", "Take it on, and stop its escalation", duty.acknowledge_command
    ),
    "suspend": Command(
        "PIPELINE [from TIME] until TIME REASON", "Plan an outage", duty.suspend_command
    ),
    "resume": Command("PIPELINE", "End a suspension", duty.resume_command),
    "away": Command("[MEMBER] until DATE cover MEMBER", "Name a cover", duty.away_command),
    "back": Command("[MEMBER]", "End an absence", duty.back_command),
    "rule": Command("[PIPELINE] [WORDS]", "Add a check in plain words", rule_command),
    "rules": Command("[PIPELINE]", "See and change its checks and controls", rules_command),
    "set": Command("[NAME VALUE]", "List the parameters, or change one", _set),
    "evidence": Command("PIPELINE [SINCE] [UNTIL]", "Get an auditor's pack", evidence_command),
    "login": Command("", "Get a link to Gatepost's pages", _login),
    "help": Command("", "This list", _help),
}
_BY_BUTTON = ("approve", "reject", "release", "accept", "snooze", "rows", "download")


async def on_command(visit: Visit) -> None:
    if len(visit.body.get("text", "")) > _LONGEST_COMMAND:
        raise Refused(f"A command may have at most {_LONGEST_COMMAND:,} characters.")
    typed, *rest = as_typed(visit.body.get("text", "")).split(maxsplit=1) or ["help"]
    name = typed.lower().removeprefix("--")
    if command := COMMANDS.get(name):
        usage = f"{COMMAND} {name} {command.usage}".strip()
        await command.answer(visit, Arguments("".join(rest), usage))
    elif name in _BY_BUTTON:
        raise Refused(f"That is a button, beside the evidence. Type: {COMMAND} pending")
    elif typed in (await visit.call(Workspace.project)).pipelines:
        raise Refused(f'"{typed}" is a pipeline. Did you mean "{COMMAND} status {typed}"?')
    else:
        raise Refused(f'There is no command "{typed}". {suggestion(name, COMMANDS)}')

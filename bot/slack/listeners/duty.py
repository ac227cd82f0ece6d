"""The commands and buttons of being on duty: acknowledge, suspend, resume, away and back."""

from gatepost.bot.slack.arguments import Arguments, named_pipeline, named_target
from gatepost.bot.slack.visit import Visit
from gatepost.engine.escalation import Which, acknowledge
from gatepost.engine.feeds.suspension import resume, suspend
from gatepost.engine.runs.away import away, back


async def on_acknowledge(visit: Visit) -> None:
    which = Which(notice=int(visit.value)) if visit.detail else Which(key=visit.value)
    outcome = await visit.change(acknowledge, which, visit.actor)
    if not visit.in_home:
        await visit.reply(outcome)


async def on_resume(visit: Visit) -> None:
    await visit.reply(await visit.change(resume, visit.value, visit.actor))


async def acknowledge_command(visit: Visit, arguments: Arguments) -> None:
    which = Which.named(await named_target(visit, arguments))
    await visit.reply(await visit.change(acknowledge, which, visit.actor, arguments.reason()))


async def suspend_command(visit: Visit, arguments: Arguments) -> None:
    file = await named_pipeline(visit, arguments)
    since, until = arguments.time_after("from"), arguments.time_after("until")
    since = since or arguments.time_after("from")
    if not until:
        raise arguments.refusal("Until when? Write a time such as monday 06:00, or 2d.")
    reason = arguments.reason()
    await visit.reply(await visit.change(suspend, file.name, until, visit.actor, reason, since))


async def resume_command(visit: Visit, arguments: Arguments) -> None:
    file = await named_pipeline(visit, arguments)
    await visit.reply(await visit.change(resume, file.name, visit.actor, arguments.reason()))


async def away_command(visit: Visit, arguments: Arguments) -> None:
    member, until = visit.actor.name, arguments.time_after("until")
    if not until:
        member, until = _member(visit, arguments), arguments.time_after("until")
    if not (until and arguments.keyword("cover") and arguments.text.strip()):
        raise arguments.refusal("Say until when, and who covers.")
    cover, reason = _member(visit, arguments), arguments.reason()
    await visit.reply(await visit.change(away, member, until, cover, visit.actor, reason))


async def back_command(visit: Visit, arguments: Arguments) -> None:
    member, reason = _member(visit, arguments), arguments.reason()
    await visit.reply(await visit.change(back, member, visit.actor, reason))


def _member(visit: Visit, arguments: Arguments) -> str:
    return (arguments.word() or visit.actor.name).removeprefix("@")

"""Answers the buttons and forms that decide a run, dismiss an item or snooze a failure."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout import buttons
from gatepost.bot.slack.layout.buttons import Action
from gatepost.bot.slack.layout.notices import notice_blocks
from gatepost.bot.slack.layout.phrases import check_line, first
from gatepost.bot.slack.visit import Visit, refusals_under
from gatepost.bot.views.notices import view_notice
from gatepost.bot.views.runs import SNOOZE_HOURS, act_label, subject
from gatepost.bot.views.statuses import mark
from gatepost.engine.errors import Repeated
from gatepost.engine.history.records import Run, get_run, hold_by_ticket
from gatepost.engine.notices.notice import get_notice
from gatepost.engine.notices.problems import snooze
from gatepost.engine.runs.acts import LOOK_AGAIN, Act, Offer, OfferChanged, Target, offer
from gatepost.engine.runs.decisions import DECISIONS, approve
from gatepost.engine.runs.effects import OF_DISMISSING
from gatepost.engine.runs.unpublished import dismiss_item, require_dismissible
from gatepost.engine.workspace import Workspace

T = TypeVar("T")
CHANGED = b.section(f"{mark('warning')} {LOOK_AGAIN}.")
REASON = "reason"
_QUESTIONS = {
    Act.REJECT: "What is wrong?",
    Act.RELEASE: "Why is the data fit to go on?",
    Act.CANCEL: "Why stop it?",
    Act.WITHDRAW: "What is wrong with the data?",
    Act.DISMISS: "Why can it be left?",
}


def reason_field(placeholder: str, typed: str | None = None) -> b.Block:
    hint = "It goes into the audit trail, and everybody who was notified can read it."
    box = b.text_input(typed, placeholder=placeholder, multiline=True)
    return b.field(REASON, "Reason", box, hint=hint)


async def receipt(visit: Visit, run: Run, act: Act | None = None) -> None:
    """Tells the person what came of their decision, except in Home, which shows it by itself."""
    if visit.began_in_conversation or (visit.in_modal and "actions" in visit.body):
        outcome = "Dismissed." if act is Act.DISMISS else run.message
        await visit.reply(f"{subject(run)}, run {run.id}: {outcome}")


async def once(visit: Visit, act: Callable[..., T], *arguments: Any) -> T | Run:
    """Makes a change. The second click of a double click gets what came of the first."""
    try:
        return await visit.change(act, *arguments)
    except Repeated as repeat:
        return await visit.call(get_run, repeat.run)


async def on_approve(visit: Visit) -> None:
    ticket, _, promise = visit.value.partition(" ")
    try:
        await receipt(visit, await visit.change(approve, ticket, visit.actor, promise=promise))
    except OfferChanged as changed:
        # The message that was clicked may be one that is never redrawn.
        again = b.actions(buttons.approve(changed.run, changed.offer))
        await visit.reply(b.Message(changed.message, [b.section(changed.message), again]))


def _offered(ws: Workspace, target: Target, act: Act, member: str | None) -> tuple[Run, Offer]:
    """Returns the run and the offer, or refuses before the person has written a reason in vain."""
    ticket = target if isinstance(target, str) else None
    run = get_run(ws, hold_by_ticket(ws, target).run if isinstance(target, str) else target)
    return run, offer(ws, run, act, member, ticket)


async def ask_why(visit: Visit, act: Act, target: Target) -> None:
    run, offered = await visit.call(_offered, target, act, visit.actor.member)
    await visit.open(_reason_form(run, offered))


def _reason_form(run: Run, offered: Offer, typed: str | None = None) -> b.Block:
    """`typed` is the reason that was given before things changed."""
    act = offered.act
    blocks = [] if typed is None else [CHANGED]
    blocks.append(b.lines([b.bold(f"Run {run.id} of {subject(run)}")], offered.effect))
    if act is Act.RELEASE and run.hold:
        checks = run.steps[run.hold.position - 1].checks if run.hold.kind == "check" else ()
        failing = [check_line(check) for check in checks if check.failing]
        blocks.append(b.quote(*first(failing, 10) or [run.message or ""]))
    return b.modal(
        f"{act.capitalize()} this run",
        [*blocks, reason_field(_QUESTIONS[act], typed)],
        callback=act,
        submit="Cancel the run" if act is Act.CANCEL else act_label(act),
        close="Back",
        metadata={"target": offered.target, "promise": offered.promise},
    )


async def on_act(visit: Visit) -> None:
    act = Act(visit.body["actions"][0]["action_id"])
    await ask_why(visit, act, visit.value if act.decides_a_stop else int(visit.value))


async def decide(
    visit: Visit, act: Act, target: Target, reason: str | None, promise: str | None = None
) -> Run:
    return await once(visit, DECISIONS[act], target, visit.actor, reason, promise)


async def on_reason(visit: Visit) -> None:
    act = Act(visit.body["view"]["callback_id"])
    kept, reason = visit.metadata, visit.answers[REASON]
    with refusals_under(REASON):
        try:
            run = await decide(visit, act, kept["target"], reason, kept.get("promise"))
        except OfferChanged as changed:
            await visit.show(_reason_form(changed.run, changed.offer, reason or ""))
            return
    await visit.close()
    await receipt(visit, run, act)


async def on_dismiss_item(visit: Visit) -> None:
    problem = await visit.call(require_dismissible, int(visit.value))
    blocks = [
        b.quote(problem.summary),
        b.section(OF_DISMISSING),
        reason_field(_QUESTIONS[Act.DISMISS]),
    ]
    kept = {"notice": problem.notice}
    await visit.open(
        b.modal("Dismiss", blocks, callback=Action.DISMISS_ITEM, submit="Dismiss", metadata=kept)
    )


async def on_dismiss_form(visit: Visit) -> None:
    with refusals_under(REASON):
        await visit.change(
            dismiss_item, visit.metadata["notice"], visit.actor, visit.answers[REASON]
        )


async def on_snooze(visit: Visit) -> None:
    notice, hours = json.loads(visit.value)
    await visit.change(snooze, notice, visit.actor, timedelta(hours=hours))
    await visit.reply(f"Repeats are snoozed for {SNOOZE_HOURS[hours]}. The check still applies.")


async def on_review(visit: Visit) -> None:
    notice = await visit.call(get_notice, int(visit.value))
    shown = await visit.call(view_notice, notice, visit.actor.member)
    view = b.modal("Review", notice_blocks(shown, visit.service.config))
    # Slack stacks three modals at most, and View rows and Download need one each.
    await (visit.show(view) if visit.in_modal else visit.open(view))

"""The forms that deal with single rows: accepting one, and dismissing quarantined ones."""

import json

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.layout.buttons import Action, packed
from gatepost.bot.slack.layout.phrases import labelled
from gatepost.bot.slack.listeners.decisions import CHANGED, REASON, reason_field
from gatepost.bot.slack.listeners.run_requests import follow
from gatepost.bot.slack.text import clip
from gatepost.bot.slack.visit import Visit, refusals_under
from gatepost.engine.history.permissions import Actor, require_reason
from gatepost.engine.history.records import get_run
from gatepost.engine.runs.acts import OfferChanged
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.review.accept import NamedRows, accept, offer_to_accept, stop_accepting
from gatepost.engine.runs.review.noted_rows import NotedRows
from gatepost.engine.runs.review.open_rows import OF_DISMISSING_ROWS, dismiss_rows, item_up_to
from gatepost.engine.workspace import Workspace

_UNTIL, _THEN = "until", "then"


def accept_menu(found: NotedRows, position: int) -> list[Block]:
    """Returns a menu of the rows on this page that the viewer may accept, if there are any."""
    ids = [check.id for check in found.run.steps[position - 1].checks] if position else []
    labels = {
        packed(ids.index(broken.id), broken.token): " · ".join(
            (clip(", ".join(row.cells[name] or "" for name in found.key), 40), broken.words)
        )
        for row in found.rows
        for broken in row.breaks
        if broken.token
    }
    shown = dict([*labels.items()][: b.MOST_OPTIONS])
    return [b.select(Action.ACCEPT, shown, "Accept a row")] if shown else []


def _accept_form(
    ws: Workspace, run_id: int, position: int, chosen: str, actor: Actor, *above: Block
) -> Block:
    (index, token), run = json.loads(chosen), get_run(ws, run_id)
    check = run.steps[position - 1].checks[index].id
    offer = offer_to_accept(ws, NamedRows(run.id, check, tokens=[token], step=str(position)), actor)
    then = {"stay": "Accept it"}
    then |= {"rerun": f"Accept it, and rerun run {run.id}"} if offer.rerun else {}
    then |= {"stop": "Stop accepting it"} if offer.accepted_until else {}
    day = {"type": "datepicker", "action_id": "value"}
    day |= {"initial_date": str(offer.accepted_until)} if offer.accepted_until else {}
    blocks = [
        *above,
        b.lines(labelled("Key", offer.shown_keys), labelled("Rule", offer.check.words)),
        b.section(offer.effect),
        b.field(_UNTIL, "Last day", day),
        reason_field("Why is it a known exception? Leave its values out."),
        b.field(_THEN, "Then", b.select("value", then, "Choose", "stay")),
    ]
    kept = {"run": run.id, "position": position, "check": check, "token": token}
    kept |= {"chosen": chosen, "promise": offer.rerun and offer.rerun.promise}
    return b.modal("Accept a row", blocks, callback=Action.ACCEPT, submit="Save", metadata=kept)


async def on_accept(visit: Visit) -> None:
    run, position = visit.metadata["run"], visit.metadata["position"]
    await visit.open_placeholder("Accept a row")
    await visit.show(await visit.call(_accept_form, run, position, visit.value, visit.actor))


async def on_accept_form(visit: Visit) -> None:
    kept, answers, actor = visit.metadata, visit.answers, visit.actor
    named = NamedRows(
        kept["run"], kept["check"], tokens=[kept["token"]], step=str(kept["position"])
    )
    with refusals_under(REASON):
        reason = require_reason(answers[REASON], "accept it")
    with refusals_under(_UNTIL):
        if answers[_THEN] == "stop":
            said = await visit.change(stop_accepting, named, actor, reason)
        else:
            promise = kept["promise"] if answers[_THEN] == "rerun" else None
            try:
                said = await visit.change(accept, named, actor, answers[_UNTIL], reason, promise)
            except OfferChanged:
                shown = named.run, kept["position"], kept["chosen"], actor
                await visit.show(await visit.call(_accept_form, *shown, CHANGED))
                return
    await visit.close()
    if answers[_THEN] == "rerun":
        step = (await visit.call(get_run, named.run)).step_name(kept["position"])
        await follow(visit, await visit.change(rerun, named.run, step, actor))
    else:
        await visit.reply(said)


async def on_dismiss_rows(visit: Visit) -> None:
    run_id, position = json.loads(visit.value)
    item = await visit.call(item_up_to, await visit.call(get_run, run_id), position)
    blocks = [
        b.quote(item.message),
        b.section(OF_DISMISSING_ROWS),
        reason_field("Why can they be left?"),
    ]
    kept = {"run": run_id, "position": position}
    await visit.open(
        b.modal("Dismiss", blocks, callback=Action.DISMISS_ROWS, submit="Dismiss", metadata=kept)
    )


async def on_dismiss_rows_form(visit: Visit) -> None:
    run, position = visit.metadata["run"], visit.metadata["position"]
    with refusals_under(REASON):
        await visit.change(dismiss_rows, run, position, visit.actor, visit.answers[REASON])

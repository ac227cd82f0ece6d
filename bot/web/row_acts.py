"""The pages that deal with single rows: accepting one, and dismissing quarantined ones."""

from aiohttp import web

from gatepost.bot.web.actions import confirmed, reason_of
from gatepost.bot.web.page_request import PageRequest
from gatepost.bot.web.reviewed import find_item
from gatepost.bot.web.site import Denied
from gatepost.engine.errors import Refused
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.review.accept import NamedRows, accept, offer_to_accept, stop_accepting
from gatepost.engine.runs.review.open_rows import OF_DISMISSING_ROWS, dismiss_rows, item_up_to


def on_accept(visit: PageRequest) -> web.Response:
    """Accepts one row.

    The address holds a token and never the key, since addresses end up in logs and mails.
    """
    item, position = find_item(visit), int(visit.path["position"])
    asked = visit.form if visit.posted else visit.query
    row = asked.get("row", "")
    named = NamedRows(item.run.id, asked.get("check", ""), tokens=[row], step=str(position))
    try:
        offer = offer_to_accept(visit.ws, named, visit.actor)
    except Refused as refusal:
        raise Denied(409, refusal.message) from None
    back = item.url("rows", position, show=asked.get("show"))

    def act() -> str:
        then, reason = asked.get("then"), reason_of(visit)
        if then == "stop":
            stop_accepting(visit.ws, named, visit.actor, reason)
        else:
            promise = asked.get("promise") if then == "rerun" else None
            accept(visit.ws, named, visit.actor, asked.get("until"), reason, promise)
        if then != "rerun":
            return back
        step = item.run.step_name(position)
        return visit.url("runs", rerun(visit.ws, item.run.id, step, visit.actor).id)

    kept = {"check": named.check, "row": row, "show": asked.get("show", "")}
    return confirmed(visit, act, "confirm_accept", item=item, offer=offer, kept=kept, back=back)


def on_dismiss_rows(visit: PageRequest) -> web.Response:
    run, position = find_item(visit).run, int(visit.path["position"])
    summary = item_up_to(visit.ws, run, position).message

    def act() -> str:
        dismiss_rows(visit.ws, run.id, position, visit.actor, reason_of(visit))
        return visit.url()

    address = visit.url("runs", run.id, "rows", position, "dismiss")
    shown = {"pipeline": run.pipeline, "summary": summary, "effect": OF_DISMISSING_ROWS}
    return confirmed(visit, act, "confirm_dismiss", address=address, **shown)

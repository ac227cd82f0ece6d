"""The pages of being on duty: acknowledge, suspend, resume, unskip, away and back."""

from aiohttp import web

from gatepost.bot.views.pipelines import OF_UNSKIPPING
from gatepost.bot.web.actions import confirmed, reason_of
from gatepost.bot.web.page_request import PageRequest
from gatepost.engine.errors import Refused
from gatepost.engine.escalation import OF_ACKNOWLEDGING, Which, acknowledge, unowned_items
from gatepost.engine.feeds.skip import skipped, unskip
from gatepost.engine.feeds.suspension import OF_RESUMING, OF_SUSPENDING, resume, suspend
from gatepost.engine.history.absences import absences
from gatepost.engine.runs.away import OF_BEING_AWAY, away, back

_EFFECTS = {"suspend": OF_SUSPENDING, "resume": OF_RESUMING, "unskip": OF_UNSKIPPING}
ON_PIPELINES = tuple(_EFFECTS)


def on_acknowledge(visit: PageRequest) -> web.Response:
    key, notice = visit.query.get("item"), visit.number("notice")
    which, items, why_not = Which(key, notice), [], None
    try:
        items = unowned_items(visit.ws, which)
    except Refused as refusal:
        why_not = refusal.message

    def act() -> str:
        acknowledge(visit.ws, which, visit.actor, reason_of(visit))
        return visit.url()

    here = visit.url("acknowledge", item=key, notice=notice)
    shown = {"items": items, "why_not": why_not, "here": here, "effect": OF_ACKNOWLEDGING}
    return confirmed(visit, act, "confirm_acknowledge", **shown)


def on_pipeline(visit: PageRequest) -> web.Response:
    ws, form, action = visit.ws, visit.form, visit.path["action"]
    file = ws.project().pipeline(visit.path["pipeline"])

    def act() -> str:
        reason = reason_of(visit)
        if action == "suspend":
            suspend(ws, file.name, form.get("until", ""), visit.actor, reason, form.get("since"))
        elif action == "resume":
            resume(ws, file.name, visit.actor, reason)
        else:
            unskip(ws, file.name, form.get("batch", ""), visit.actor, reason)
        return visit.url("pipelines", file.name)

    batches = skipped(ws, file.name)[::-1] if action == "unskip" else ()
    shown = {"file": file, "action": action, "batches": batches, "effect": _EFFECTS[action]}
    return confirmed(visit, act, "confirm_outage", **shown)


def on_away(visit: PageRequest) -> web.Response:
    ws, form, settings = visit.ws, visit.form, visit.ws.settings()

    def act() -> str:
        if "back" in form:
            back(ws, form["back"], visit.actor)
        else:
            member, until, cover = (form.get(name, "") for name in ("member", "until", "cover"))
            away(ws, member, until, cover, visit.actor, reason_of(visit))
        return visit.url("away")

    own = list(settings.members) if visit.actor.member in settings.admins else [visit.actor.name]
    shown = {"absences": absences(ws), "members": list(settings.members), "own": own}
    return confirmed(visit, act, "away", effect=OF_BEING_AWAY, **shown)

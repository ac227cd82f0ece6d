"""The review page: one run's evidence, its rows, and its decisions."""

from itertools import islice
from zoneinfo import ZoneInfo

from aiohttp import web

from gatepost.bot.views.notices import view_notice
from gatepost.bot.web.charts import SLOTS, charts
from gatepost.bot.web.page_request import PageRequest, redirect
from gatepost.bot.web.reviewed import find_item
from gatepost.bot.web.rows import FIRST_ROWS, rows_view
from gatepost.engine.history.audit import trail
from gatepost.engine.history.records import history
from gatepost.engine.notices.notice import get_notice
from gatepost.engine.runs.review.privacy import error_detail


def notice_page(visit: PageRequest) -> web.Response:
    notice = get_notice(visit.ws, int(visit.path["notice"]))
    if notice.kind == "escalation" and notice.open and not notice.owners:
        return redirect(visit.url("acknowledge", notice=notice.id))
    if notice.run is None:
        return visit.render(
            "notice",
            notice=notice,
            view=view_notice(visit.ws, notice, visit.actor.member),
            zone=notice.zone,
        )
    return redirect(visit.url("runs", notice.run.id))


def run_page(visit: PageRequest) -> web.Response:
    item = find_item(visit)
    run, position = item.run, item.position
    rows, changes, trends = None, None, []
    if position is not None:
        rows = rows_view(item, position, {}, FIRST_ROWS)
        if rows.showing == "changes":
            changes, rows = rows, rows_view(item, position, {"show": "all"}, FIRST_ROWS)
        earlier = history(visit.ws, run.pipeline, limit=SLOTS - 1, before=run.id)
        trends = charts([*reversed(earlier), run], position)
    return visit.render(
        "review",
        item=item,
        run=run,
        rows=rows,
        changes=changes,
        charts=trends,
        entries=list(islice(trail(visit.ws, run=run.id), 100)),
        detail=error_detail(visit.ws, run),
        zone=ZoneInfo(run.plan.zone),
    )

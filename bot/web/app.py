"""Every address of the pages and the API. Each handler has its own guard, so others have none."""

from aiohttp import web
from aiohttp.typedefs import Handler

from gatepost.bot.service import Service
from gatepost.bot.web import actions, api, duty, monitor, review, row_acts, rows, sign_in
from gatepost.bot.web.guard import nowhere, page
from gatepost.bot.web.page_request import STATIC
from gatepost.bot.web.site import SITE, Site

_RUN, _NOTICE = "/runs/{run:[0-9]{1,15}}", "/notices/{notice:[0-9]{1,15}}"
_PIPELINE = "/pipelines/{pipeline:[^/]+}"
_ROWS = "/rows/{position:[0-9]{1,5}}"
_ACTION = f"/{{action:{'|'.join(actions.ON_RUNS)}}}"


@web.middleware
async def _unknown_addresses(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.match_info.http_exception:
        is_api = request.path.startswith("/api/")
        handler = api.nowhere if is_api else page(nowhere, public=True)
    return await handler(request)


def add_routes(app: web.Application, service: Service) -> None:
    app[SITE] = site = Site(service)
    app.on_cleanup.append(site.close)
    app.middlewares.append(_unknown_addresses)
    confirmed = {
        _RUN + _ACTION: page(actions.on_run),
        _RUN + _ROWS + "/accept": page(row_acts.on_accept),
        _RUN + _ROWS + "/dismiss": page(row_acts.on_dismiss_rows),
        "/evidence": page(monitor.evidence),
        _NOTICE + "/dismiss": page(actions.on_item),
        _PIPELINE + "/{action:run|skip}": page(actions.on_pipeline),
        _PIPELINE + f"/{{action:{'|'.join(duty.ON_PIPELINES)}}}": page(duty.on_pipeline),
        "/acknowledge": page(duty.on_acknowledge),
        "/away": page(duty.on_away),
        "/login/{secret}": page(sign_in.use_login, public=True),
    }
    app.add_routes(
        [
            web.get("/", page(monitor.home)),
            web.get(_PIPELINE, page(monitor.pipeline)),
            web.get("/feeds", page(monitor.feeds)),
            web.get("/runs", page(monitor.runs)),
            web.get("/audit", page(monitor.audit)),
            web.get("/audit.{ending:csv|json}", page(monitor.audit_export)),
            web.get(_RUN, page(review.run_page)),
            web.get(_NOTICE, page(review.notice_page)),
            web.get(_RUN + _ROWS, page(rows.rows_page)),
            web.post(_RUN + _ROWS, page(rows.on_form)),
            *(add(*route) for route in confirmed.items() for add in (web.get, web.post)),
            web.get("/review/{secret}", page(sign_in.follow_old_link, public=True)),
            web.get("/login", page(sign_in.ask, public=True)),
            web.post("/login", page(sign_in.mail_link, public=True)),
            web.post("/logout", page(sign_in.sign_out, public=True)),
            web.post(f"/api{_PIPELINE}/runs", api.endpoint(api.start, "batch", "filename")),
            web.get(f"/api{_PIPELINE}/runs/latest", api.endpoint(api.read_latest, "batch")),
            web.get(f"/api{_RUN}", api.endpoint(api.read)),
            web.static("/static", STATIC),
        ]
    )

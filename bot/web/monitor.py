"""The Monitor: what needs attention, the pipelines, the feeds, the runs and the audit trail."""

from calendar import monthrange
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from itertools import islice
from typing import Generic, TypeVar
from zoneinfo import ZoneInfo

from aiohttp import web

from gatepost.bot.views.attention import kind_of, may_escalate
from gatepost.bot.views.audit_trail import export, period
from gatepost.bot.views.pack.archive import pack_name, write_pack
from gatepost.bot.web.calendars import days
from gatepost.bot.web.page_request import Download, PageRequest
from gatepost.bot.web.site import Denied
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.skip import skipped
from gatepost.engine.history.audit import Entry, trail
from gatepost.engine.history.queries import pipelines_on_record, run_lines
from gatepost.engine.history.records import RunStatus
from gatepost.engine.overview import overview, pipeline_status
from gatepost.engine.runs.attention import attention
from gatepost.engine.tables.lookup import LONGEST_TERM

T = TypeVar("T")
PAGE = 50
FEEDS_PAGE = 20
STRIP_DAYS = 28


@dataclass(frozen=True)
class Slice(Generic[T]):
    items: Sequence[T]
    offset: int
    size: int
    total: int


def _slice(items: Sequence[T], offset: int | None, size: int = PAGE) -> Slice[T]:
    offset = offset if offset and offset < len(items) else 0
    return Slice(items[offset : offset + size], offset, size, len(items))


def home(visit: PageRequest) -> web.Response:
    view = overview(visit.ws)
    errors = [item for item in view.attention if kind_of(visit.ws, None, item).is_error]
    others = [item for item in view.attention if not kind_of(visit.ws, None, item).is_error]
    others.sort(key=lambda item: item.kind != "request")
    page = _slice(view.alerts, visit.number("pipelines"))
    return visit.render(
        "home",
        errors=_slice(errors, visit.number("errors")),
        governance=_slice(others, visit.number("governance")),
        warnings=view.warnings,
        kind_of=partial(kind_of, visit.ws, visit.actor.member),
        pipelines=Slice(
            view.some_pipelines(slice(page.offset, page.offset + PAGE)),
            page.offset,
            PAGE,
            page.total,
        ),
        known=view.project.pipelines,
        absences=view.absences,
        may_escalate=partial(may_escalate, view.project),
    )


def pipeline(visit: PageRequest) -> web.Response:
    ws, project = visit.ws, visit.ws.project()
    file = project.pipeline(visit.path["pipeline"])
    status, today = pipeline_status(ws, file), ws.today(file.zone)
    first = _month(visit.query.get("month"), today)
    last = first.replace(day=monthrange(first.year, first.month)[1])
    own = [item for item in attention(ws, project) if item.pipeline == file.name]
    return visit.render(
        "pipeline",
        file=file,
        standing=status,
        known=project.pipelines,
        dependents=[n for n, f in project.pipelines.items() if file.name in f.definition.after],
        has_skips=bool(file.definition.feed and skipped(ws, file.name)),
        may_escalate=partial(may_escalate, project),
        kind_of=partial(kind_of, ws, visit.actor.member),
        attention=[*own, *status.feed_status.attention][:PAGE],
        month=days(ws, file, first, last) if file.definition.feed else None,
        earlier=f"{first - timedelta(days=1):%Y-%m}",
        later=f"{last + timedelta(days=1):%Y-%m}" if last < today else None,
        today=today,
        runs=run_lines(ws, pipeline=file.name, limit=10),
        zone=file.zone,
    )


def _month(asked: str | None, today: date) -> date:
    try:
        first = date.fromisoformat(f"{asked}-01") if asked else today.replace(day=1)
    except ValueError:
        first = date.min
    if not date(1971, 1, 1) <= first <= today:
        raise Denied(404, f"There is no calendar for that month. Write one such as {today:%Y-%m}.")
    return first


def feeds(visit: PageRequest) -> web.Response:
    ws = visit.ws
    files = [file for file in ws.project().pipelines.values() if file.definition.feed]
    shown, strips = _slice(files, visit.number("from"), FEEDS_PAGE), []
    for file in shown.items:
        today = ws.today(file.zone)
        recent = days(ws, file, today - timedelta(days=STRIP_DAYS - 1), today)
        strips.append((file, recent))
    return visit.render("feeds", feeds=shown, strips=strips)


def runs(visit: PageRequest) -> web.Response:
    filters = {name: visit.query.get(name) or None for name in ("pipeline", "status")}
    search, before = visit.query.get("q", "").strip()[:LONGEST_TERM], visit.number("before")
    lines = run_lines(visit.ws, **filters, search=search, before=before, limit=PAGE + 1)
    return visit.render(
        "runs",
        runs=lines[:PAGE],
        older=lines[PAGE - 1].id if len(lines) > PAGE else None,
        filters=filters | {"q": search},
        pipelines=_pipelines(visit),
        statuses=list(RunStatus),
    )


def _pipelines(visit: PageRequest) -> list[str]:
    """Lists the pipelines, with those that have been removed but whose runs and trail remain."""
    return sorted({*visit.ws.project().pipelines, *pipelines_on_record(visit.ws)})


def _period_filters(asked: Mapping[str, str]) -> dict[str, str]:
    return {name: asked.get(name, "") for name in ("pipeline", "since", "until")}


def _entries(
    visit: PageRequest, *, newest_first: bool, after: int | None = None
) -> Iterator[Entry]:
    zone, query = ZoneInfo(visit.ws.settings().timezone), visit.query
    since, until = period(query.get("since"), query.get("until"), zone)
    pipeline = query.get("pipeline") or None
    return trail(
        visit.ws,
        pipeline=pipeline,
        since=since,
        until=until,
        newest_first=newest_first,
        after=after,
    )


def audit(visit: PageRequest) -> web.Response:
    entries, problem = [], None
    try:
        found = _entries(visit, newest_first=True, after=visit.number("before"))
        entries = list(islice(found, PAGE + 1))
    except Refused as error:
        problem = error.message
    return visit.render(
        "audit",
        status=400 if problem else 200,
        problem=problem,
        entries=entries[:PAGE],
        older=entries[PAGE - 1].id if len(entries) > PAGE else None,
        filters=_period_filters(visit.query),
        pipelines=_pipelines(visit),
    )


def audit_export(visit: PageRequest) -> Download:
    entries, ending = _entries(visit, newest_first=False), visit.path["ending"]
    return Download(f"audit.{ending}", lambda into: export(entries, into, as_json=ending == "json"))


def evidence(visit: PageRequest) -> web.Response | Download:
    """Shows the evidence pack's form.

    The download is a POST, because the audit trail records it.
    """
    if not visit.posted:
        filters = _period_filters(visit.query)
        return visit.render("confirm_pack", filters=filters, pipelines=_pipelines(visit))
    pipeline, since, until = _period_filters(visit.form).values()
    name = pack_name(pipeline, since, until)
    return Download(
        name, lambda into: write_pack(visit.ws, pipeline, since, until, visit.actor, into)
    )

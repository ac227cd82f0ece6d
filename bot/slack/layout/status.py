"""The answers to `status`, `pending` and `history`. None holds a cell value."""

from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout import buttons
from gatepost.bot.slack.layout.attention import grouped, item_blocks
from gatepost.bot.slack.layout.blocks import Block, Line, Message, Span, bold, italic
from gatepost.bot.slack.layout.buttons import Action
from gatepost.bot.slack.layout.evidence import request_summary
from gatepost.bot.slack.layout.phrases import INDENT, brief, check_line, first, labelled
from gatepost.bot.slack.layout.rule_buttons import rules_button
from gatepost.bot.views.attention import remarks
from gatepost.bot.views.pipelines import delivery_state, outlook, overall_status
from gatepost.bot.views.runs import RunView, subject, view_run
from gatepost.bot.views.statuses import mark, spoken, when
from gatepost.engine.english import capital, count
from gatepost.engine.history.records import Run, get_run, history, latest_run
from gatepost.engine.overview import Overview, PipelineStatus, overview, pipeline_status
from gatepost.engine.project.loader import run_or_pipeline
from gatepost.engine.runs.attention import attention
from gatepost.engine.runs.away import describe_absence
from gatepost.engine.runs.rerun import first_step_to_redo
from gatepost.engine.workspace import Workspace

_MOST_ITEMS = 60
_HISTORY = 15
ALL_CLEAR = "✅ Nothing needs attention."


def needing(view: Overview) -> str:
    things = len(view.attention)
    said = [f"{count(things, 'thing needs', 'things need')} attention."] if things else []
    said += [f"⚠️ {item.pipeline}: {brief(item.message)}" for item in view.warnings[:3]]
    return " ".join(said) or ALL_CLEAR


def _run_state(run: Run) -> str:
    return f"{run.status}, flagged" if run.flagged else run.status


def _outlook(pipeline: PipelineStatus) -> str:
    rate = pipeline.feed_status.rate
    return " · ".join([*outlook(pipeline), *([f"{rate} over 30 days"] if rate else [])])


def _glance(pipeline: PipelineStatus, needs_attention: bool) -> Line:
    run, arrival = pipeline.run, pipeline.feed_status.arrival
    facts = [f"delivery {spoken(delivery_state(arrival))}"] if arrival else []
    facts.append(
        f"run {run.id} {_run_state(run)}, {when(run.updated_at, pipeline.file.zone)}"
        if run
        else "no run yet"
    )
    sign = mark(overall_status(pipeline, needs_attention))
    line: list[Span] = [f"{sign} ", bold(pipeline.name), f"  {' · '.join(facts)}"]
    return [*line, "\n", italic(INDENT + ahead)] if (ahead := _outlook(pipeline)) else line


def glances(view: Overview, pipelines: Sequence[PipelineStatus]) -> list[Line]:
    troubled = {item.pipeline for item in view.attention}
    return [_glance(pipeline, pipeline.name in troubled) for pipeline in pipelines]


def pipeline_menu(pipelines: Sequence[PipelineStatus]) -> list[Block]:
    names = [p.name for p in pipelines if len(p.name) <= b.LONGEST_VALUE][: b.MOST_OPTIONS]
    return [b.select(Action.STATUS, {n: n for n in names}, "Open a pipeline")] if names else []


def project_status(ws: Workspace, footer: Sequence[Block]) -> Message:
    view = overview(ws)
    zone = ZoneInfo(view.project.settings.timezone)
    away = [describe_absence(absence, zone) for absence in view.absences]
    problems: list[Line] = [
        [
            "•  ",
            bold(item.pipeline or view.project.settings.name),
            "  ".join(["", brief(item.message), *remarks(item, zone)]),
        ]
        for item in view.attention
    ]
    rest = "more, in Gatepost's Home tab"
    pipelines = glances(view, view.some_pipelines(slice(_MOST_ITEMS + 1))) or [
        "There are none yet."
    ]
    # The others are only counted.
    pipelines += [""] * (len(view.alerts) - len(pipelines))

    def build(most: int) -> list[Block]:
        return [
            b.header(f"{view.project.settings.name} · status"),
            b.lines([bold(needing(view))], *first(problems, most, rest)),
            b.lines([bold("Pipelines")], *first(pipelines, most, rest)),
            *([b.lines([bold("Away")], *first(away, most))] if away else []),
            *footer,
        ]

    return Message(needing(view), b.fitted(build, _MOST_ITEMS))


def pending(ws: Workspace, member: str | None) -> Message:
    view = overview(ws)
    items = grouped(ws, view, member)

    def build(most: int) -> list[Block]:
        left_out = len(items) - most
        rest = [b.context(f"… and {left_out:,} more, in Gatepost's Home tab")] * (left_out > 0)
        return [*item_blocks(ws, view, items, slice(most), member), *rest]

    return Message(needing(view), b.fitted(build, 10) if items else [])


def _steps(pipeline: PipelineStatus, run: Run | None, most: int) -> Iterator[Line]:
    if run is None:
        for position, planned in enumerate(pipeline.file.definition.steps, 1):
            yield [f"{mark('not_run')} ", bold(f"{position}. {planned.name}"), "  not run"]
            checks = [brief(f"{INDENT}{capital(check.sentence)}") for check in planned.checks]
            yield from first(checks, most)
        return
    for step in run.steps:
        facts = [spoken(step.status), *(["flagged"] if step.flagged else [])]
        facts += ["released"] if step.hold and step.hold.status == "released" else []
        facts += [count(step.rows, "row")] if step.rows is not None else []
        facts += [f"{step.quarantine.rows:,} set aside"] if step.quarantine else []
        name = bold(f"{step.position}. {step.name}")
        yield [f"{mark(step.status)} ", name, f"  {', '.join(facts)}"]
        failing_first = sorted(step.checks, key=lambda check: not check.objects)
        yield from first([check_line(c, INDENT) for c in failing_first], most, "more checks")


def _standing(view: RunView, zone: ZoneInfo) -> Iterator[Line]:
    run = view.run
    batch, flag = f" for {run.batch}" if run.batch else "", ", flagged" if run.flagged else ""
    yield [
        bold(f"{mark(view.status)} Run {run.id}{batch}: {view.status}{flag}"),
        f"  {when(run.updated_at, zone)}",
    ]
    yield brief(run.message or "")
    if run.hold and run.hold.evidence:
        yield from request_summary(run, run.hold)
    yield from (labelled(*fact) for fact in view.facts)


def one_pipeline(
    ws: Workspace, named: str, footer: Sequence[Block], member: str | None = None
) -> Message:
    """Shows a pipeline with its latest run, or with the run whose number is `named`."""
    project = ws.project()
    target = run_or_pipeline(project, named)
    run = get_run(ws, target) if isinstance(target, int) else latest_run(ws, target)
    pipeline = pipeline_status(ws, project.pipeline(run.pipeline if run else str(target)))
    state: list[Line] = ["It has not run yet."]
    offered = [*buttons.for_pipeline(pipeline), rules_button(pipeline.name)]
    if run:
        shown = view_run(ws, run, member)
        state = list(_standing(shown, pipeline.file.zone))
        notices = [item.notice for item in attention(ws, project) if item.run == run.id]
        offered += [buttons.review(notice) for notice in notices if notice][:1]
        offered += buttons.for_rows(run, max((s.position for s in run.steps if s.table), default=0))
        offered = buttons.for_acts(
            run, shown.offers, run.position_of(first_step_to_redo(run)), offered
        )
    controls: list[Line] = [
        [f"{mark(c.status)} ", bold(c.id), f"  {spoken(c.status)}: {brief(c.message)}"]
        for c in pipeline.controls
    ]
    late = [item.message for item in pipeline.feed_status.attention]
    said = {control.message for control in pipeline.controls}
    notes = [brief(note) for note in dict.fromkeys([*late, *pipeline.notes]) if note not in said]

    def build(most: int) -> list[Block]:
        paragraphs = {
            "Steps": first(list(_steps(pipeline, run, most)), 3 * most, "more lines"),
            "Controls": first(controls, most),
            "Deliveries" if pipeline.file.definition.feed else "Notes": first(notes, most),
        }
        return [
            b.header(pipeline.name),
            b.lines(*state),
            *(b.lines([bold(title)], *rows) for title, rows in paragraphs.items() if rows),
            *([b.context(ahead)] if (ahead := _outlook(pipeline)) else []),
            b.actions(*offered),
            *footer,
        ]

    return Message(f"The status of {pipeline.name}", b.fitted(build, _MOST_ITEMS))


def recent_runs(ws: Workspace, name: str | None, footer: Sequence[Block]) -> Message:
    project = ws.project()
    file = project.pipeline(name) if name else None
    zone = file.zone if file else ZoneInfo(project.settings.timezone)
    title = f"Latest runs of {file.name if file else project.settings.name}"
    rows: list[Line] = [
        [
            f"{mark(run.status)} ",
            bold(f"Run {run.id} · {subject(run)}"),
            f"  {_run_state(run)} · {when(run.created_at, zone)}",
            f" · started by {run.started_by or run.trigger}{_approvers(run)}",
            f"\n{INDENT}{brief(run.message)}" if run.message else "",
        ]
        for run in history(ws, file.name if file else None, limit=_HISTORY)
    ]

    def build(most: int) -> list[Block]:
        return [b.header(title), b.lines(*rows[:most] or ["There are none yet."]), *footer]

    return Message(title, b.fitted(build, _HISTORY))


def _approvers(run: Run) -> str:
    holds = [step.hold for step in run.steps if step.hold and step.hold.settled_by]
    return "".join(
        f" · {hold.status} by {hold.settled_by}"
        for hold in holds
        if hold.status in ("approved", "released")
    )

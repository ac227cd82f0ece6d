"""The overview, as the terminal shows it."""

from zoneinfo import ZoneInfo

from gatepost.bot.cli.common import say
from gatepost.bot.cli.display import badge, show_table
from gatepost.bot.views.attention import remarks
from gatepost.bot.views.pipelines import outlook
from gatepost.bot.views.statuses import spoken, when
from gatepost.engine.overview import Overview
from gatepost.engine.runs.away import describe_absence


def show_overview(view: Overview) -> None:
    zone = ZoneInfo(view.project.settings.timezone)
    if view.attention:
        say("Needs attention", "bold")
        rows = [
            (
                spoken(item.kind),
                item.pipeline,
                item.run and f"run {item.run}",
                " ".join([item.message, *remarks(item, zone)]),
            )
            for item in view.attention
        ]
        show_table(("", "", "", ""), rows, 2)
    elif not view.warnings:
        say("Nothing needs attention.", "green")
    for item in view.warnings:
        say(f"Warning for {item.pipeline}: {item.message}", "yellow")
    for absence in view.absences:
        say(describe_absence(absence, zone))
    say(f"\nPipelines of {view.project.settings.name}", "bold")
    latest = [
        (
            p.name,
            p.run.id,
            badge(p.run.status),
            when(p.run.updated_at, p.file.zone),
            *outlook(p)[:1],
        )
        if p.run
        else (p.name, "", "no run yet", "", *outlook(p)[:1])
        for p in view.pipelines
    ]
    show_table(("pipeline", "run", "status", "since", "next"), latest, 2)
    for pipeline in view.pipelines:
        if pipeline.controls or pipeline.notes:
            say(f"\n{pipeline.name}", "bold")
            show_table(
                ("", "", ""), [(c.id, badge(c.status), c.message) for c in pipeline.controls], 2
            )
            for note in filter(None, (pipeline.feed_status.rate, *pipeline.notes)):
                say(f"  {note}")

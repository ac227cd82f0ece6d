"""The overview, as the terminal shows it."""

import textwrap
from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from gatepost.bot.cli.common import console, plain
from gatepost.bot.cli.display import badge
from gatepost.bot.views.attention import remarks
from gatepost.bot.views.pipelines import outlook
from gatepost.bot.views.statuses import spoken, when
from gatepost.engine.overview import Overview, PipelineStatus
from gatepost.engine.runs.away import describe_absence

_NARROWEST = 20


def show_overview(view: Overview) -> None:
    out = console()
    out.print(Segments(_overview(view, out.width)), crop=False)


def _overview(view: Overview, width: int) -> Iterator[Segment]:
    zone = ZoneInfo(view.project.settings.timezone)
    if view.attention:
        yield from _line("Needs attention", "bold")
        items = [
            (
                spoken(item.kind),
                item.pipeline or "",
                f"run {item.run}" if item.run else "",
                " ".join([item.message, *remarks(item, zone)]),
            )
            for item in view.attention
        ]
        yield from _columns(items, width)
    elif not view.warnings:
        yield from _line("Nothing needs attention.", "green")
    for item in view.warnings:
        yield from _line(f"Warning for {item.pipeline}: {item.message}", "yellow")
    for absence in view.absences:
        yield from _line(describe_absence(absence, zone))
    yield from _line(f"\nPipelines of {view.project.settings.name}", "bold")
    headers = [Text(word, "dim") for word in ("pipeline", "run", "status", "since", "next")]
    yield from _columns([headers, *map(_latest, view.pipelines)], width)
    for pipeline in view.pipelines:
        if pipeline.controls or pipeline.notes:
            yield from _line(f"\n{pipeline.name}", "bold")
            controls = [(c.id, badge(c.status), c.message) for c in pipeline.controls]
            yield from _columns(controls, width)
            for note in filter(None, (pipeline.feed_status.rate, *pipeline.notes)):
                yield from _line(f"  {note}")


def _latest(pipeline: PipelineStatus) -> Sequence[str | Text]:
    coming = "".join(outlook(pipeline)[:1])
    if not (run := pipeline.run):
        return pipeline.name, "", "no run yet", "", coming
    since = when(run.updated_at, pipeline.file.zone)
    return pipeline.name, str(run.id), badge(run.status), since, coming


def _line(text: str, style: str = "none") -> tuple[Segment, Segment]:
    return Segment(plain(text), Style.parse(style)), Segment.line()


def _columns(rows: Sequence[Sequence[str | Text]], width: int) -> Iterator[Segment]:
    """Lines the cells up, and wraps the last. Rich's tables take a second for 500 pipelines."""
    texts = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)][:-1]
    indent = 2 + sum(widths) + 2 * len(widths)
    room = max(width - indent, _NARROWEST)
    for row, (*cells, last) in zip(rows, texts, strict=True):
        if len(last) > room or "\n" in last:
            lines = textwrap.wrap(last, room, break_on_hyphens=False)
            last = f"\n{'':{indent}}".join(lines)
        padded = [*map(set_cell_size, cells, widths), last]
        while not padded[-1].strip() and padded[1:]:
            padded.pop()
        padded[-1] = padded[-1].rstrip()
        for cell, text in zip(row, padded, strict=False):
            yield Segment(f"  {text}", Style.parse(cell.style) if isinstance(cell, Text) else None)
        yield Segment.line()

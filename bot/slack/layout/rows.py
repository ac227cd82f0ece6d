"""Draws a page of rows for a modal, which cannot hold a table."""

from collections.abc import Sequence

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.text import clip
from gatepost.bot.views.statuses import label
from gatepost.engine.checks.violations import REASON
from gatepost.engine.english import count
from gatepost.engine.runs.review.noted_rows import NotedRow, NotedRows
from gatepost.engine.tables.pages import Page

_MOST_COLUMNS = 40
_LONGEST_CELL = 80
_GRID_WIDTH = 56
"""The characters that fit across a modal."""


def page_blocks(page: Page) -> list[Block]:
    """A grid where it fits across a modal, and else a paragraph for each row."""
    if not page.rows:
        return [b.section("There are no rows.")]
    order = sorted(range(len(page.columns)), key=lambda i: page.columns[i] != REASON)
    del order[_MOST_COLUMNS:]
    names = ["breaks" if page.columns[i] == REASON else _cell(page.columns[i]) for i in order]
    rows = [[_cell(row[i]) for i in order] for row in page.rows]
    widths = [max(map(len, column)) for column in zip(names, *rows, strict=True)]
    if sum(widths) + 2 * len(widths) <= _GRID_WIDTH:
        grid = [names, ["─" * width for width in widths], *rows]
        text = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in grid)
        return [b.preformatted(text)]
    blocks = [b.quote(_record(names, row)) for row in rows]
    if hidden := len(page.columns) - len(order):
        blocks.append(b.context(f"The download has {count(hidden, 'more column')}."))
    return blocks


def _cell(value: str | None) -> str:
    return clip(" ".join((value or "").splitlines()), _LONGEST_CELL) or b.BLANK


def _record(names: Sequence[str], row: Sequence[str]) -> list[b.Span]:
    pairs = zip(names, row, strict=True)
    return [span for name, value in pairs for span in ("  ·  ", b.bold(name), f" {value}")][1:]


def _changed_record(found: NotedRows, row: NotedRow) -> Block:
    """Draws a changed row as its key and what changed, and an added or removed one whole."""
    names = [*found.key, *row.before] if row.before else [c.name for c in found.columns]
    values = (
        f"{_cell(row.before[name])} → {_cell(row.cells[name])}"
        if name in row.before
        else _cell(row.cells[name])
        for name in names[:_MOST_COLUMNS]
    )
    record = _record([_cell(name) for name in names[:_MOST_COLUMNS]], [*values])
    return b.quote([b.italic(label(row.change or "")), "  ·  ", *record])


def row_blocks(found: NotedRows) -> list[Block]:
    if any(row.change for row in found.rows):
        return [_changed_record(found, row) for row in found.rows]
    names = [column.name for column in found.columns]
    notes = [
        "; ".join(one.words for one in row.breaks if REASON in row.cells) for row in found.rows
    ]
    for index, row in enumerate(found.rows):
        if until := max(filter(None, (one.accepted_until for one in row.breaks)), default=None):
            notes[index] = f"(accepted until {until}) {notes[index]}".strip()
    rows = [tuple(row.cells[name] for name in names) for row in found.rows]
    if any(notes):
        names, rows = (
            [REASON, *names],
            [(note, *row) for note, row in zip(notes, rows, strict=True)],
        )
    return page_blocks(Page(tuple(names), tuple(rows), found.offset, found.total))

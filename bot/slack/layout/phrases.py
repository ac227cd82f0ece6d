"""Lines that notices, Home and replies share."""

from collections.abc import Sequence

from gatepost.bot.slack.layout.blocks import Line, Span, bold, italic
from gatepost.bot.slack.text import clip
from gatepost.bot.views.statuses import label, mark
from gatepost.engine.checks.runner import CheckResult

LONGEST_LINE = 400
INDENT = "\u2003\u2002"
"""About as wide as a mark and its space. Slack may drop ordinary spaces."""


def brief(text: str) -> str:
    return clip(text, LONGEST_LINE)


def labelled(name: str, value: str) -> list[Span]:
    return [bold(f"{brief(name)}: "), brief(value)]


def first(rows: Sequence[Line], most: int, rest: str = "more") -> list[Line]:
    """Returns the first `most` rows, and a line that says how many are left out."""
    if (left_out := len(rows) - most) <= 1:
        return list(rows)
    return [*rows[:most], [italic(f"… and {left_out:,} {rest}")]]


def check_line(check: CheckResult, indent: str = "") -> Line:
    """Draws a check's words, its result, and its exact rule if that differs from the words."""
    below = f"\n{indent}{INDENT}"
    line: list[Span] = [
        f"{indent}{mark(check.standing)} ",
        bold(brief(check.words)),
        f"{below}{label(check.standing)}: {brief(check.message)}",
    ]
    return [*line, below, italic(brief(check.rule))] if check.prompt else line

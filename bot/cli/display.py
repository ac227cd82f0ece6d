"""Runs, checks and tables as the terminal shows them."""

import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

import typer
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gatepost.bot.cli.common import console, plain, print_json, say
from gatepost.bot.views.exit_codes import exit_code
from gatepost.bot.views.json_output import Json
from gatepost.bot.views.statuses import tone

_LOOKS = {
    "good": ("✓", "green"),
    "bad": ("✗", "red"),
    "warning": ("●", "yellow"),
    "info": ("●", "blue"),
    "quiet": ("·", "dim"),
}


def badge(status: str) -> Text:
    sign, colour = _LOOKS[tone(status)]
    return Text(f"{sign} {status}", colour)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], indent: int = 0) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headers))
    for header in headers:
        table.add_column(Text(plain(header)), overflow="fold")
    for row in rows:
        table.add_row(
            *(c if isinstance(c, Text) else Text(plain("" if c is None else c)) for c in row)
        )
    out = console()
    for line in out.render_lines(Padding(table, (0, 0, 0, indent), expand=False), pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        out.print(text)


def show_checks(checks: Sequence[Json], indent: int = 0) -> None:
    rows = [
        (badge(check["standing"]), _words_then_rule(check), check["message"]) for check in checks
    ]
    if rows:
        show_table(("check", "passes when", "result"), rows, indent)


def _words_then_rule(check: Json) -> Text:
    words = Text(plain(check["words"]))
    return (
        words
        if check["words"] == check["rule"]
        else words.append(f"\n{plain(check['rule'])}", "dim")
    )


def show_verdict(status: str, message: str, *, gap: bool = True) -> None:
    if gap:
        say()
    console().print(
        Text.assemble(badge(status), "  ", plain(message)), soft_wrap=not sys.stdout.isatty()
    )


def show_left_out(reports: Iterable[Json]) -> None:
    for report in reports:
        say(f"{report['table']}: {report['message']}", "dim")


def show_run(run: Json) -> None:
    if run["id"] is not None:
        facts = [f"batch {run['batch']}"] if run["batch"] else []
        facts += [mark for mark in ("flagged", "late") if run[mark]]
        facts.append(f"fingerprint {run['fingerprint'][:12]}")
        say(f"Run {run['id']} of {run['pipeline']} ({', '.join(facts)})", "bold")
    show_left_out(run["left_out"])
    if steps := run["steps"]:
        rows = [
            (
                f"{n}. {s['name']}",
                s["kind"],
                badge(s["status"]),
                "" if s["rows"] is None else f"{s['rows']:,}",
            )
            for n, s in enumerate(steps, 1)
        ]
        show_table(("step", "kind", "status", "rows"), rows, 2)
    for step in steps:
        if step["checks"]:
            say(f"\n  {step['name']}", "bold")
            show_checks(step["checks"], 2)
    if controls := run["controls"]:
        say()
        show_table(
            ("control", "status", "result"),
            [(c["id"], badge(c["status"]), c["message"]) for c in controls],
            2,
        )
    show_verdict(run["status"], run["message"] or "")


def exit_with(run: Json, as_json: bool) -> NoReturn:
    (print_json if as_json else show_run)(run)
    raise typer.Exit(exit_code(run))

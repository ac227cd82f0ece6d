"""The demo's story, told by running the example project through the real engine."""

import asyncio
import sys
from pathlib import Path

import typer

from gatepost.bot.cli.common import actor, is_interactive, say
from gatepost.bot.cli.display import show_table, show_verdict
from gatepost.bot.cli.outcome import command, show_with_evidence
from gatepost.bot.settings import Config
from gatepost.engine.errors import GatepostError
from gatepost.engine.feeds.request import request_run
from gatepost.engine.history.records import UNFINISHED, Run, RunStatus, get_run
from gatepost.engine.notices.outbox import discard_unsent
from gatepost.engine.runs.decisions import approve, reject
from gatepost.engine.runs.executor import advance
from gatepost.engine.runs.review.rows import Selection, view_rows
from gatepost.engine.workspace import Workspace

APPROVER = "finance-lead"
_SHORT_DELIVERY_ROWS = 3
_SHOWN_COLUMNS = ("order_id", "discount_pct", "amount", "gatepost_reason")


def tour(folder: Path) -> None:
    ws = Workspace(folder)
    say(f"This is a scratch copy of the example project, in {folder}", "dim")
    _feed(ws)
    run = _sales(ws)
    discard_unsent(ws)
    if not is_interactive():
        say("\nNothing goes out until a person says so. To approve:")
        say(f"  {command(ws, 'approve', run.id, '--as', APPROVER)}", "cyan")
        return
    _show_outcome(ws, _decide(ws, run))
    say(f"\nLook around:       {command(ws, 'status')}")
    say(f"See who did what:  {command(ws, 'audit')}")
    say("Use your own data: gatepost init FILE")


def _chapter(title: str) -> None:
    say(f"\n{title}\n", "bold magenta")


def _executed(ws: Workspace, run: Run) -> Run:
    advance(ws, run.pipeline)
    return get_run(ws, run.id)


def _run(ws: Workspace, pipeline: str) -> Run:
    started = request_run(ws, pipeline, actor(None))
    if not isinstance(started, Run):
        raise GatepostError(started.message)
    return _executed(ws, started)


def _feed(ws: Workspace) -> None:
    _chapter("1. A vendor's file arrives short, and is stopped")
    lines = (ws.folder / "data/claims.csv").read_text().splitlines(keepends=True)
    today = ws.now().astimezone(ws.project().pipeline("claims").zone).date()
    delivery = ws.folder / "landing" / f"claims_{today}.csv"

    def deliver(content: list[str]) -> None:
        delivery.write_text("".join(content))
        delivery.with_suffix(".done").touch()
        run = _run(ws, "claims")
        show_verdict(run.status, run.message or "", gap=False)

    deliver(lines[: 1 + _SHORT_DELIVERY_ROWS])
    say("The vendor sends it again, whole.")
    deliver(lines)


def _sales(ws: Workspace) -> Run:
    _chapter("2. The revenue report is checked, and waits for sign-off")
    run = _run(ws, "sales")
    show_with_evidence(ws, run)
    for step in run.steps:
        if step.quarantine:
            say("\nThese rows were caught, and are not in the totals:")
            page = view_rows(ws, Selection(run.id, step.position, quarantined=True), actor(None))
            shown = [page.columns.index(name) for name in _SHOWN_COLUMNS]
            show_table(_SHOWN_COLUMNS, [[row[index] for index in shown] for row in page.rows], 2)
        for check in step.checks:
            if check.own_table and check.warns:
                say(f'\n"{check.words}" only warns. These are its breaks:')
                page = view_rows(ws, Selection(run.id, step.position, check.id), actor(None))
                show_table(page.columns, page.rows, 2)
    return run


def _decide(ws: Workspace, run: Run) -> Run:
    _chapter(f"3. You are the {APPROVER}. At work, this is a button in Slack")
    while True:
        answer = typer.prompt("(a)pprove, (r)eject, or decide on the review (p)age").strip().lower()
        if answer in ("a", "approve", "y", "yes"):
            return _executed(ws, approve(ws, run.id, actor(APPROVER)))
        if answer in ("r", "reject", "n", "no"):
            return reject(ws, run.id, actor(APPROVER), typer.prompt("Why", "Only trying it out"))
        if answer in ("p", "page"):
            return asyncio.run(_decide_on_page(ws, run))


async def _decide_on_page(ws: Workspace, run: Run) -> Run:
    from gatepost.bot.links import login_link
    from gatepost.bot.server.process import Server

    server = Server(ws, Config(port=0), "127.0.0.1")
    async with server.running():
        link = login_link(
            ws, server.config, APPROVER, via="terminal", destination=f"/runs/{run.id}"
        )
        say(f"Open this link. I will wait here.\n  {link}", "cyan")
        while run.status in UNFINISHED:
            await asyncio.sleep(0.3)
            run = await asyncio.to_thread(get_run, ws, run.id)
        show_verdict(run.status, run.message or "")
        say("The pages stay up until you press Enter.")
        entered = asyncio.Event()
        asyncio.get_running_loop().add_reader(sys.stdin, entered.set)
        await entered.wait()
        sys.stdin.readline()
    return run


def _show_outcome(ws: Workspace, run: Run) -> None:
    show_verdict(run.status, run.message or "")
    if run.status is RunStatus.SUCCEEDED:
        output = ws.folder / (run.steps[-1].destination or "")
        say(f"\n{output}", "bold")
        say(output.read_text().rstrip())

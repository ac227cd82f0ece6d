"""Shows a project's progress at the terminal, and reports a run with what can be done next."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from gatepost.bot.cli.common import open_workspace, say, working
from gatepost.bot.cli.display import exit_with, show_run
from gatepost.bot.python_api.project import Project
from gatepost.bot.views.exit_codes import exit_code
from gatepost.bot.views.json_output import Json, to_json
from gatepost.bot.views.results import RunReport, run_report
from gatepost.bot.views.runs import RunView, act_label, view_run
from gatepost.engine.english import count
from gatepost.engine.history.permissions import TERMINAL
from gatepost.engine.history.records import Run, get_run
from gatepost.engine.project.loader import run_or_pipeline
from gatepost.engine.runs.acts import Act, may
from gatepost.engine.runs.outputs.withdrawal import not_taken_back
from gatepost.engine.runs.rerun import first_step_to_redo
from gatepost.engine.workspace import Workspace

if TYPE_CHECKING:
    from gatepost.engine.overview import Overview


class TerminalProject(Project):
    """The Python API, with a spinner, and with the terminal named in the audit trail."""

    _via = TERMINAL

    def __init__(self, rules: Path | None, env: str | None = None) -> None:
        self._ws = open_workspace(rules, env)
        self._relabel: Callable[[str], None] = lambda _: None

    @property
    def workspace(self) -> Workspace:
        return self._ws

    def overview(self, at: datetime | None) -> "Overview":
        return self._overview(at)

    def named(self, typed: str) -> int | str:
        return run_or_pipeline(self._ws.project(), typed)

    def finish(
        self,
        label: str,
        act: Callable[[], RunReport],
        *,
        as_json: bool,
        also: Callable[[Json], None] = lambda _: None,
    ) -> NoReturn:
        """Does the act, reports its run, and exits with its code. `also` gets the run's JSON."""
        with working(label) as self._relabel:
            result = act()
        also(to_json(result))
        if as_json or result.id is None:
            exit_with(to_json(result), as_json)
        show_with_next_steps(self._ws, get_run(self._ws, result.id))
        raise typer.Exit(exit_code(to_json(result)))

    def _on_step(self, run: Run, position: int) -> None:
        self._relabel(f"Run {run.id}: {run.place(position)}")

    def _on_wait(self, run: Run) -> None:
        self._relabel("Waiting for a decision")
        say(f"Run {run.id}: {run.message}", errors=True)
        if not self._ws.is_served():
            say(
                "No server is running, so a click in Slack or on the page would reach nobody. "
                "Start `gatepost serve`, or decide at a terminal.",
                "yellow",
                errors=True,
            )


def command(ws: Workspace, *words: object) -> str:
    """A command to paste, which works on this project from this folder."""
    rules = () if ws.folder in (Path("rules"), Path()) else ("--rules", ws.folder)
    # `uv run` puts the program on the PATH of this process alone.
    program = Path(sys.argv[0])
    on_path = shutil.which("gatepost") and "UV_RUN_RECURSION_DEPTH" not in os.environ
    name = "gatepost" if on_path or program.name != "gatepost" else program.absolute()
    text = shlex.join(map(str, (name, *words, *rules)))
    if Path(os.environ.get("GATEPOST_STATE") or ws.state).resolve() != ws.state:
        return f"GATEPOST_STATE={shlex.quote(str(ws.state))} {text}"
    return text


def _looks(ws: Workspace, run: Run) -> Iterator[tuple[str, str]]:
    if run.detail:
        yield "See the error's own words", command(ws, "show", run.id, "--detail")
    hold = run.hold
    if hold and hold.kind == "approval":
        if (changes := run.steps[hold.position - 1].changes) and changes.total:
            yield "See the changes", command(ws, "rows", run.id, hold.position, "--changed")
        yield "See the rows", command(ws, "rows", run.id, hold.position)
    elif (
        hold
        and hold.kind == "check"
        and any(c.failing and c.violations for c in run.steps[hold.position - 1].checks)
    ):
        yield "See the bad rows", command(ws, "rows", run.id, hold.position, "--failing")
    for step in run.steps:
        if step.quarantine and not hold:
            purpose = f"See the {count(step.quarantine.rows, 'row')} that {step.name} set aside"
            yield purpose, command(ws, "rows", run.id, step.position, "--quarantined")


def _command_for(ws: Workspace, run: Run, act: Act) -> str:
    able = [member for member in ws.settings().members if may(ws, run, act, member)]
    who = ("--as", able[0] if len(able) == 1 else "MEMBER")
    if act is not Act.RERUN:
        return command(ws, act, run.id, *who, *(("--reason", "WHY") if act.needs_reason else ()))
    if run.has_stored_data:
        return command(ws, act, run.id, "--from", first_step_to_redo(run), *who)
    return command(ws, "run", run.pipeline, *(("--batch", run.batch) if run.batch else ()))


def show_with_evidence(ws: Workspace, run: Run) -> RunView:
    show_run(to_json(run_report(run)))
    for line in not_taken_back(ws, run):
        say(f"  {line}", "yellow")
    view = view_run(ws, run, None)
    if run.hold and (evidence := run.hold.evidence):
        checkpoint = run.definition(run.hold.position).checkpoint
        lines = [checkpoint.message] if checkpoint and checkpoint.message else []
        notes = [("Note", caveat.text) for caveat in evidence.caveats]
        for line in (*lines, *map(": ".join, (*evidence.changes, *notes, *view.facts))):
            say(f"  {line}")
    else:
        for hold in (hold for hold in run.holds if hold.status == "released"):
            say(f"  Released at {run.place(hold.position)} by {hold.settled_by}: {hold.reason}")
    return view


def show_with_next_steps(ws: Workspace, run: Run) -> None:
    offered = show_with_evidence(ws, run).offers
    for purpose, text in _looks(ws, run):
        say(f"  {purpose}: {text}", "cyan")
    for offer in offered:
        style = "cyan" if offer.act.decides_a_stop else "dim"
        say(f"  {act_label(offer.act)}: {_command_for(ws, run, offer.act)}", style)
        if offer.act in (Act.APPROVE, Act.RELEASE):
            say(f"    {offer.effect}", "dim")

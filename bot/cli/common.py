"""What the commands share: options, the workspace, output and exit codes."""

import importlib
import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gatepost.engine.errors import Refused

if TYPE_CHECKING:
    from rich.console import Console

    from gatepost.engine.history.permissions import Actor
    from gatepost.engine.workspace import Workspace

Rules = Annotated[
    Path | None,
    typer.Option(
        "--rules", metavar="DIR", help="The project. Default: GATEPOST_RULES, or ./rules."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else.")]
As = Annotated[str | None, typer.Option("--as", metavar="MEMBER", help="The member who acts.")]
Reason = Annotated[str | None, typer.Option("--reason", help="Why. It goes into the audit trail.")]
Env = Annotated[str | None, typer.Option("--env", help="The environment. Default: GATEPOST_ENV.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="K=V", help="Sets a parameter.")]
Batch = Annotated[str | None, typer.Option("--batch", metavar="DATE", help="The business date.")]
Pipeline = Annotated[str, typer.Argument(metavar="PIPELINE", help="Its file name, without .yml.")]
Target = Annotated[str, typer.Argument(metavar="TARGET", help="A run's number, or a pipeline.")]
BatchDate = Annotated[str, typer.Argument(metavar="DATE", help="The business date.")]
RunId = Annotated[int, typer.Argument(metavar="RUN", help="The run's number.")]

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def project_folder(rules: Path | None) -> Path:
    from gatepost.bot.settings import load_env_file

    load_env_file(Path())
    if named := rules or os.environ.get("GATEPOST_RULES"):
        return Path(named)
    return Path() if Path("gatepost.yml").exists() and not Path("rules").exists() else Path("rules")


def open_workspace(
    rules: Path | None, env: str | None = None, *, keep_last_good: bool = False
) -> "Workspace":
    """Opens the project, and reads `.env` from this folder and from the project's."""
    from gatepost.bot.python_api import open_project

    folder = project_folder(rules)
    ws = open_project.open_workspace(folder, env=env, keep_last_good=keep_last_good)
    if not ws.has_state:
        _import_sqlite_utils_alone()
    return ws


def _import_sqlite_utils_alone() -> None:
    """It makes a new state's tables, and would import NumPy and pandas just for their types."""
    unused = [name for name in ("numpy", "pandas") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
    try:
        importlib.import_module("sqlite_utils")
    finally:
        for name in unused:
            del sys.modules[name]


def actor(member: str | None) -> "Actor":
    from gatepost.engine.history.permissions import local_actor

    return local_actor(member)


def parse_pairs(
    pairs: list[str] | None, option: str, example: str, padding: str | None = None
) -> dict[str, str]:
    """Reads NAME=VALUE options. `padding` is what to strip, if not whitespace."""
    values: dict[str, str] = {}
    for pair in pairs or ():
        name, _, value = (part.strip(padding) for part in pair.partition("="))
        if not (name and value):
            raise Refused(f'{option} takes a name and a value, such as {example}, not "{pair}".')
        if values.setdefault(name, value) != value:
            raise Refused(f'{option} gives "{name}" two values. Give each name once.')
    return values


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    return parse_pairs(pairs, "--set", "min_rows=10")


def duration_option(option: str, text: str) -> timedelta:
    from gatepost.engine.config.fields import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise Refused(f"{option}: {error}") from None


def first_run_command(pipeline: str, rules: Path | None) -> str:
    return shlex.join(["gatepost", "run", pipeline, *(["--rules", str(rules)] if rules else [])])


def deliver(ws: "Workspace") -> None:
    from gatepost.bot.python_api.open_project import do_chores

    do_chores(ws)


def plain(text: object) -> str:
    """Replaces control characters, so that users' text cannot steer the terminal."""
    return _CONTROL_CHARACTERS.sub("�", str(text))


def console(*, errors: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if errors else sys.stdout
    width = None if stream.isatty() else 200
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def say(text: object = "", style: str | None = None, *, errors: bool = False) -> None:
    console(errors=errors).print(plain(text), style=style, soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def answer(as_json: bool, value: Any, message: str, style: str | None = None) -> None:
    """Prints a command's result, as JSON or as a sentence."""
    if as_json:
        print_json(value)
    else:
        say(message, style)


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


@contextmanager
def working(label: str) -> Iterator[Callable[[str], None]]:
    """Shows a spinner at a terminal. Yields a function that changes its label."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.text import Text

    with console(errors=True).status(Text(plain(label))) as status:
        yield lambda text: status.update(Text(plain(text)))

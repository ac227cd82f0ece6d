"""The `gatepost` command: its subcommands, and how their refusals reach the user."""

import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence

import typer

from gatepost.bot.cli.commands import (
    audit,
    backup,
    check,
    decide,
    demo,
    doctor,
    duty,
    export,
    imports,
    init,
    login,
    look,
    project,
    review,
    rule,
    run,
    serve,
    tokens,
    webhook,
)
from gatepost.bot.cli.common import print_json, say
from gatepost.bot.cli.junit import report_misuse
from gatepost.bot.python_api.refusals import as_refusals
from gatepost.bot.views.exit_codes import REFUSED
from gatepost.bot.views.json_output import refusal_json
from gatepost.engine.errors import Refused

COMMANDS: tuple[Callable[..., None], ...] = (
    demo.demo,
    init.init,
    check.check,
    project.validate,
    project.slack_manifest,
    doctor.doctor,
    serve.serve,
    run.run,
    decide.approve,
    decide.reject,
    decide.release,
    decide.cancel,
    decide.withdraw,
    decide.dismiss,
    review.accept,
    decide.rerun,
    decide.skip,
    duty.unskip,
    duty.acknowledge,
    duty.suspend,
    duty.resume,
    duty.away,
    duty.back,
    rule.rule,
    look.status,
    look.show,
    look.rows,
    audit.audit,
    review.evidence,
    export.export,
    login.login,
    login.logout,
    backup.backup,
    backup.restore,
)
INTERRUPTED = 130


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gatepost {version('gatepost')}")
        raise typer.Exit


def build() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        no_args_is_help=True,
    )

    @app.callback()
    def gatepost(
        _: bool = typer.Option(False, "--version", callback=_version, help="Print the version."),
    ) -> None:
        """Gatepost keeps bad or unapproved data from going out. Try: gatepost demo"""

    for command in COMMANDS:
        app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)
    app.add_typer(imports.app, name="import")
    app.add_typer(tokens.app, name="token")
    app.add_typer(webhook.app, name="webhook")
    return app


def run_command(arguments: Sequence[str]) -> int:
    """Returns the exit code."""
    try:
        with as_refusals():
            code = build()(list(arguments), prog_name="gatepost", standalone_mode=False)
        return code if isinstance(code, int) else 0
    except typer.Abort:
        return INTERRUPTED
    except typer.TyperException as error:
        message = error.format_message()
        if not arguments:
            say(message)
            return 0
        report_misuse(arguments, message)
        if "--json" not in arguments:
            message = message.rstrip(".") + ". Options follow the command; `--help` lists them."
    except Refused as error:
        message = error.message
    if "--json" in arguments:
        print_json(refusal_json(message))
    else:
        say(message, "red", errors=True)
    return REFUSED


def main() -> None:
    # Importing makes many objects and no garbage. So does `status`, which ends straight after.
    command = "".join(sys.argv[1:2])
    gc.set_threshold({"status": 0, "check": 500_000}.get(command, 50_000))
    if command == "check":
        # NumPy's threads for matrices would spin on a core that reading needs.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    # These warn about input that we go on to read, or to refuse in our own words.
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="openpyxl")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        code = run_command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    # Spares the interpreter a last collection of everything that is about to go anyway.
    gc.freeze()
    sys.exit(code)

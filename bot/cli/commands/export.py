"""The command that writes the stored edits into the project's files."""

from typing import Annotated

import typer

from gatepost.bot.cli.common import (
    As,
    AsJson,
    Env,
    Rules,
    actor,
    deliver,
    open_workspace,
    print_json,
    say,
)
from gatepost.bot.views import command_json

_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def export(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the differences, and write nothing.")
    ] = False,
    member: As = None,
    rules: Rules = None,
    env: Env = None,
    as_json: AsJson = False,
) -> None:
    """Write the rules that were applied or edited into the YAML files, keeping comments."""
    from gatepost.engine.editing import export as exporting
    from gatepost.engine.english import count, listing

    ws = open_workspace(rules, env)
    rewrites = exporting.plan_export(ws) if dry_run else exporting.export(ws, actor(member))
    message = "There is nothing to export: the files hold every rule in force."
    if rewrites:
        edits = count(sum(len(rewrite.edits) for rewrite in rewrites), "edit")
        files = listing(rewrite.path.name for rewrite in rewrites)
        message = f"{'Would write' if dry_run else 'Wrote'} {edits} into {files}."
    if as_json:
        print_json(command_json.export_json(rewrites, dry_run, message))
    else:
        for line in (line for rewrite in rewrites for line in rewrite.diff.splitlines()):
            say(line, _COLOURS.get(line[:1]))
        say(message, "bold")
    if not dry_run:
        deliver(ws)

"""`gatepost token`."""

from typing import Annotated

import typer

from gatepost.bot.cli.common import (
    As,
    AsJson,
    Rules,
    actor,
    answer,
    duration_option,
    open_workspace,
    print_json,
    say,
)
from gatepost.bot.views import command_json

app = typer.Typer(help="Make, list and revoke API tokens.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="What it is for, such as airflow.")]


@app.command()
def create(
    name: Name,
    as_: As = None,
    pipelines: Annotated[
        list[str] | None,
        typer.Option("--pipeline", metavar="NAME", help="Limit it to this one. May be repeated."),
    ] = None,
    expires: Annotated[str, typer.Option(metavar="DURATION", help="How long it works.")] = "365d",
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Make a token that can start and read runs."""
    from gatepost.engine.history.credentials import create_token

    lifetime = duration_option("--expires", expires)
    secret = create_token(open_workspace(rules), actor(as_), name, pipelines or (), lifetime)
    if as_json:
        print_json(command_json.new_token_json(name, secret))
        return
    say(secret)
    say(
        f"Keep it as GATEPOST_TOKEN. It lasts {expires}, and is not shown again.",
        "dim",
        errors=True,
    )


@app.command("list")
def list_(rules: Rules = None, as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    from gatepost.bot.cli.display import show_table
    from gatepost.engine.history.credentials import tokens

    ws = open_workspace(rules, keep_last_good=True)
    found = tokens(ws)
    if as_json:
        print_json([command_json.token_json(token) for token in found])
    elif found:
        rows = [
            (
                token.name,
                ", ".join(token.pipelines) or "all",
                token.member,
                f"{token.expires_at:%Y-%m-%d}" if token.expires_at > ws.now() else "expired",
            )
            for token in found
        ]
        show_table(("token", "pipelines", "made by", "expires"), rows)
    else:
        say("There are no tokens. Make one with `gatepost token create NAME --as ADMIN`.")


@app.command()
def revoke(name: Name, as_: As = None, rules: Rules = None, as_json: AsJson = False) -> None:
    """Make a token stop working, at once."""
    from gatepost.engine.history.credentials import revoke_token

    revoke_token(open_workspace(rules, keep_last_good=True), actor(as_), name)
    answer(as_json, command_json.revoked_token_json(name), f"The token {name} is revoked.")

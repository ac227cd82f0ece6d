"""`gatepost webhook`."""

from pathlib import Path
from typing import Annotated

import typer

from gatepost.bot.cli.common import AsJson, Rules, actor, answer, project_folder
from gatepost.bot.views import command_json
from gatepost.bot.views.exit_codes import STOPPED

app = typer.Typer(help="Try a webhook.", no_args_is_help=True)


@app.command()
def test(
    url: Annotated[str, typer.Argument(metavar="URL", help="An https:// address, or env:NAME.")],
    payload: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A JSON draft. Default: the real body, with examples."),
    ] = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Send a draft to a webhook once, and say what came of it."""
    import asyncio
    import secrets

    from gatepost.bot.settings import Config, load_env_file
    from gatepost.bot.webhooks import sample, transport
    from gatepost.engine.notices.outbox import Undelivered
    from gatepost.engine.workspace import system_clock

    load_env_file(project_folder(rules))
    address, now = transport.resolve(url), system_clock()
    values = sample.example_values(actor(None).name, now)
    body = sample.read_draft(payload, values) if payload else sample.example_body()
    secret = Config.from_env().webhook_secret
    headers = transport.signed_headers(secrets.token_hex(16), body, secret, now)
    headers["X-Gatepost-Status"] = "test"
    code: int | None
    try:
        code = asyncio.run(transport.post(address, body, headers, now))
        status, message = "delivered", f"Delivered: the webhook answered {code}."
    except Undelivered as failure:
        code = failure.status if isinstance(failure, transport.Declined) else None
        status, message = "failed", f"Not delivered: {failure}."
    answer(
        as_json,
        command_json.webhook_test_json(status, code, message),
        message,
        "green" if status == "delivered" else "red",
    )
    if status == "failed":
        raise typer.Exit(STOPPED)

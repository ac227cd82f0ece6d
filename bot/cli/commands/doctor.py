"""The command that tries every connection."""

from typing import Annotated

import typer

from gatepost.bot.cli.common import (
    As,
    AsJson,
    Env,
    Rules,
    actor,
    open_workspace,
    print_json,
    working,
)
from gatepost.bot.views import command_json
from gatepost.bot.views.exit_codes import STOPPED
from gatepost.engine.errors import Refused


def doctor(
    send: Annotated[
        bool, typer.Option("--send", help="Also post a sample of each Slack message to --as.")
    ] = False,
    member: As = None,
    rules: Rules = None,
    env: Env = None,
    as_json: AsJson = False,
) -> None:
    """Try Slack, mail, the model, storage and the state, and say how to mend what fails."""
    import asyncio

    from gatepost.bot.cli.display import badge, show_table, show_verdict
    from gatepost.bot.doctor import examine
    from gatepost.bot.doctor.send import send_samples
    from gatepost.bot.settings import Config
    from gatepost.engine.english import count
    from gatepost.engine.history.permissions import require_member

    ws = open_workspace(rules, env)
    config, settings = Config.beside_server(ws.state), ws.settings()
    reader = require_member(settings, actor(member)) if send else None
    if reader and not config.slack_bot_token:
        raise Refused("--send posts to Slack, so set SLACK_BOT_TOKEN first.")
    with working("Trying every connection") as show_progress:
        findings = asyncio.run(examine(ws, config))
        if reader:
            show_progress(f"Posting samples to {reader}, one a second")
            findings += asyncio.run(send_samples(config, reader, settings.members[reader]))
    statuses = [finding.status for finding in findings]
    failed, warned = statuses.count("failed"), statuses.count("warning")
    message = (
        f"{count(failed, 'thing needs', 'things need')} mending" if failed else "Nothing failed"
    )
    message += f", with {count(warned, 'warning')}." if warned else "."
    status = "failed" if failed else "passed"
    if as_json:
        print_json(command_json.doctor_json(status, message, findings))
    else:
        rows = [
            (badge(f.status), f.topic, f"{f.message}\n→ {f.mend}" if f.mend else f.message)
            for f in findings
        ]
        show_table(("", "", ""), rows)
        show_verdict(status, message)
    if failed:
        raise typer.Exit(STOPPED)

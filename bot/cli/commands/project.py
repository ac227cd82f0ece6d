"""The commands that look at the project's files."""

from typing import Annotated

import typer

from gatepost.bot.cli.common import AsJson, Env, Rules, answer, open_workspace, print_json, say
from gatepost.bot.views import command_json
from gatepost.engine.errors import Mistakes


def validate(rules: Rules = None, env: Env = None, as_json: AsJson = False) -> None:
    """Find the mistakes in the project's files."""
    from gatepost.engine.english import count
    from gatepost.engine.project.lint import all_mistakes

    ws = open_workspace(rules, env)
    project = ws.project()
    if mistakes := all_mistakes(project, ws.now().date()):
        raise Mistakes(mistakes)
    message = (
        f"{project.settings.name} has no mistakes: {count(len(project.pipelines), 'pipeline')}, "
        f"{count(len(project.settings.members), 'member')}."
    )
    answer(as_json, command_json.validation_json(project.pipelines, message), message, "green")


def slack_manifest(
    url: Annotated[
        str | None,
        typer.Option(help="The server's public address, for HTTP. Default: Socket Mode."),
    ] = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Print the Slack app's manifest and its create link."""
    from gatepost.bot.slack.manifest import create_link, manifest

    app = manifest(url)
    print_json(app)
    if not as_json:
        say(f"\nCreate the app from it:\n{create_link(app)}")

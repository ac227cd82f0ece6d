"""`gatepost run`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from gatepost.bot.cli.common import (
    As,
    AsJson,
    Batch,
    Env,
    Pipeline,
    Rules,
    Set,
    duration_option,
    parse_settings,
)
from gatepost.bot.cli.junit import JUnit, junit_report
from gatepost.engine.errors import Refused


def run(
    pipeline: Pipeline,
    set_: Set = None,
    env: Env = None,
    batch: Batch = None,
    source: Annotated[
        str | None, typer.Option(metavar="FILE", help="A file to use in place of the source.")
    ] = None,
    resend: Annotated[
        Literal["ask", "newest", "combine"] | None,
        typer.Option(
            metavar="HOW", help="In place of the feed's `resend`: ask, newest or combine."
        ),
    ] = None,
    as_: As = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Stay while the run is waiting or paused.")
    ] = False,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The longest to wait, such as 30m.")
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Run it on that server, with GATEPOST_TOKEN.")
    ] = None,
    junit: JUnit = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Run a pipeline once, or a feed's oldest ready batch."""
    with junit_report(junit, pipeline) as write_junit:
        if timeout and not wait:
            raise Refused("--timeout goes with --wait.")
        patience = duration_option("--timeout", timeout) if timeout else None
        if server:
            from gatepost.bot.cli.display import exit_with
            from gatepost.bot.cli.remote import run_on_server

            if set_ or env or as_ or resend:
                raise Refused(
                    "A server uses its own parameters. Leave out --set, --env, --resend and --as."
                )
            upload = Path(source) if source else None
            result = run_on_server(
                server, pipeline, batch=batch, source=upload, wait=wait, timeout=patience
            )
            write_junit(result)
            exit_with(result, as_json)

        from gatepost.bot.cli.outcome import TerminalProject

        project = TerminalProject(rules, env)
        start = partial(
            project.run,
            pipeline,
            source=source,
            batch=batch or None,
            parameters=parse_settings(set_),
            member=as_,
            resend=resend,
            wait=wait,
            timeout=patience,
        )
        project.finish(
            f"Copying the inputs of {pipeline}", start, as_json=as_json, also=write_junit
        )

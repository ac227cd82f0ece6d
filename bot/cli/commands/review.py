"""`gatepost accept` and `gatepost evidence`."""

from pathlib import Path
from typing import Annotated

import typer

from gatepost.bot.cli.commands.decide import say_result
from gatepost.bot.cli.common import (
    As,
    AsJson,
    Pipeline,
    Reason,
    Rules,
    RunId,
    answer,
)
from gatepost.bot.views.command_json import evidence_json
from gatepost.engine.errors import Refused


def accept(
    run: RunId,
    check: Annotated[str, typer.Argument(metavar="CHECK_ID", help="The check that they break.")],
    keys: Annotated[
        list[str],
        typer.Argument(metavar="KEY...", help="The rows' keys. Join a key's values with commas."),
    ],
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last day on which they are accepted.")
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End their acceptance now.")] = False,
    step: Annotated[
        str | None,
        typer.Option("--step", metavar="STEP", help="If several have a check of that id."),
    ] = None,
    as_: As = None,
    reason: Reason = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Accept rows as known exceptions to one check, until a date."""
    from gatepost.bot.cli.outcome import TerminalProject

    if stop == bool(until):
        raise Refused(
            "Give either --until DATE, the last day on which they are accepted, or --stop."
        )
    project = TerminalProject(rules)
    if until:
        done = project.accept(run, check, keys, until=until, step=step, member=as_, reason=reason)
    else:
        done = project.stop_accepting(run, check, keys, step=step, member=as_, reason=reason)
    say_result(done, as_json)


def evidence(
    pipeline: Pipeline,
    output: Annotated[Path, typer.Option(metavar="FILE", help="The .zip file to write.")],
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="The first day. Default: its first run's.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last day. Default: today.")
    ] = None,
    as_: As = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Write an auditor's pack: each run's definition, results, decisions, inputs and outputs."""
    from gatepost.bot.cli.outcome import TerminalProject

    made = TerminalProject(rules).evidence(pipeline, output, since=since, until=until, member=as_)
    answer(as_json, evidence_json(output, made), f"Wrote {output}. {made.summary}")

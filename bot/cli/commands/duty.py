"""The commands of being on duty: acknowledge, suspend, resume, unskip, away and back."""

from typing import Annotated

import typer

from gatepost.bot.cli.commands.decide import say_result
from gatepost.bot.cli.common import As, AsJson, BatchDate, Pipeline, Reason, Rules, Target

Member = Annotated[str, typer.Argument(metavar="MEMBER", help="The member who is away.")]


def acknowledge(
    target: Target,
    as_: As = None,
    reason: Reason = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Take on what needs attention, so that it is not escalated."""
    from gatepost.bot.cli.outcome import TerminalProject

    project = TerminalProject(rules)
    say_result(project.acknowledge(project.named(target), member=as_, reason=reason), as_json)


def suspend(
    pipeline: Pipeline,
    until: Annotated[
        str, typer.Option(metavar="TIME", help="Such as 2027-01-04T06:00, `monday 06:00` or 2d.")
    ],
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="When it begins. Default: now.")
    ] = None,
    as_: As = None,
    reason: Reason = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Plan an outage, with no runs and no lateness. It needs a reason."""
    from gatepost.bot.cli.outcome import TerminalProject

    project = TerminalProject(rules)
    done = project.suspend(pipeline, until=until, since=since, member=as_, reason=reason)
    say_result(done, as_json)


def resume(
    pipeline: Pipeline,
    as_: As = None,
    reason: Reason = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """End a suspension early, or drop one that is planned."""
    from gatepost.bot.cli.outcome import TerminalProject

    say_result(TerminalProject(rules).resume(pipeline, member=as_, reason=reason), as_json)


def unskip(
    pipeline: Pipeline,
    batch: BatchDate,
    as_: As = None,
    reason: Reason = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Undo a skip, so that the batch is expected and run again."""
    from gatepost.bot.cli.outcome import TerminalProject

    say_result(TerminalProject(rules).unskip(pipeline, batch, member=as_, reason=reason), as_json)


def away(
    member: Member,
    until: Annotated[str, typer.Option(metavar="DATE", help="Their last day away, or a time.")],
    cover: Annotated[str, typer.Option(metavar="MEMBER", help="Who decides in their place.")],
    as_: As = None,
    reason: Reason = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Say that a member is away, and who covers for them."""
    from gatepost.bot.cli.outcome import TerminalProject

    done = TerminalProject(rules).away(member, until=until, cover=cover, member=as_, reason=reason)
    say_result(done, as_json)


def back(
    member: Member,
    as_: As = None,
    reason: Reason = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """End a member's absence early."""
    from gatepost.bot.cli.outcome import TerminalProject

    say_result(TerminalProject(rules).back(member, member=as_, reason=reason), as_json)

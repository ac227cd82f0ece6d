"""The commands that decide a run, and then carry it on."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatepost.bot.cli.common import (
    As,
    AsJson,
    Batch,
    BatchDate,
    Pipeline,
    Reason,
    Rules,
    RunId,
    Set,
    Target,
    answer,
    parse_settings,
)
from gatepost.bot.views.json_output import to_json

if TYPE_CHECKING:
    from gatepost.bot.views.results import ActReport


def _decide(
    decision: str,
    run_id: int,
    member: str | None,
    reason: str | None,
    rules: Path | None,
    as_json: bool,
) -> None:
    from gatepost.bot.cli.outcome import TerminalProject

    project = TerminalProject(rules)
    decide = partial(getattr(project, decision), run_id, member=member, reason=reason)
    project.finish(f"Run {run_id}", decide, as_json=as_json)


def approve(
    run: RunId, as_: As = None, reason: Reason = None, rules: Rules = None, as_json: AsJson = False
) -> None:
    """Approve a waiting run."""
    _decide("approve", run, as_, reason, rules, as_json)


def reject(
    run: RunId, as_: As = None, reason: Reason = None, rules: Rules = None, as_json: AsJson = False
) -> None:
    """Reject a waiting run, with a reason."""
    _decide("reject", run, as_, reason, rules, as_json)


def release(
    run: RunId, as_: As = None, reason: Reason = None, rules: Rules = None, as_json: AsJson = False
) -> None:
    """Let a paused run go on, with a reason."""
    _decide("release", run, as_, reason, rules, as_json)


def cancel(
    run: RunId, as_: As = None, reason: Reason = None, rules: Rules = None, as_json: AsJson = False
) -> None:
    """End an unfinished run, with a reason."""
    _decide("cancel", run, as_, reason, rules, as_json)


def withdraw(
    run: RunId, as_: As = None, reason: Reason = None, rules: Rules = None, as_json: AsJson = False
) -> None:
    """Take back what a run published, with a reason."""
    _decide("withdraw", run, as_, reason, rules, as_json)


def dismiss(
    target: Target,
    batch: Batch = None,
    as_: As = None,
    reason: Reason = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Give up on data that failed or was not published, so that it needs no more attention."""
    from gatepost.bot.cli.outcome import TerminalProject

    project = TerminalProject(rules)
    say_result(
        project.dismiss(project.named(target), batch=batch, member=as_, reason=reason), as_json
    )


def rerun(
    target: Annotated[
        str,
        typer.Argument(metavar="TARGET", help="A run's number, or a pipeline for its latest run."),
    ],
    step: Annotated[str, typer.Option("--from", metavar="STEP", help="The step to start at.")],
    as_: As = None,
    batch: Batch = None,
    reason: Reason = None,
    set_: Set = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Run stored data again, from a step."""
    from gatepost.bot.cli.outcome import TerminalProject

    project = TerminalProject(rules)
    again = partial(
        project.rerun,
        project.named(target),
        step,
        member=as_,
        batch=batch,
        reason=reason,
        parameters=parse_settings(set_),
    )
    project.finish("Starting a rerun", again, as_json=as_json)


def skip(
    pipeline: Pipeline,
    batch: BatchDate,
    as_: As = None,
    reason: Reason = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Give up on one batch of a feed, with a reason."""
    from gatepost.bot.cli.outcome import TerminalProject

    say_result(TerminalProject(rules).skip(pipeline, batch, member=as_, reason=reason), as_json)


def say_result(result: "ActReport", as_json: bool) -> None:
    answer(as_json, to_json(result), result.message)

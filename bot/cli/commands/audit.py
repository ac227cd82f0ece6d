"""`gatepost audit`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from gatepost.bot.cli.common import AsJson, Rules, answer, open_workspace, say
from gatepost.bot.python_api.refusals import require_new
from gatepost.bot.views import command_json
from gatepost.engine.errors import Refused

LATEST = 100


def audit(
    pipeline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this pipeline.")
    ] = None,
    run: Annotated[
        int | None, typer.Option(min=1, max=10**15, metavar="RUN", help="Only this run.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="From this day or time.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Through this day, or up to this time.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every entry as CSV.")] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every entry to a .csv or .json file.")
    ] = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Show or export who did what, when and why."""
    from itertools import islice
    from zoneinfo import ZoneInfo

    from gatepost.bot.cli.display import show_table
    from gatepost.bot.views import audit_trail as exports
    from gatepost.engine.history.audit import trail

    if as_csv and as_json:
        raise Refused("Give --csv or --json, not both.")
    if output and output.suffix.lower() not in (".csv", ".json"):
        raise Refused(f"End {output.name} in .csv or .json, to say which it should be.")
    ws = open_workspace(rules)
    zone = ZoneInfo(ws.settings().timezone)
    start, end = exports.period(since, until, zone)
    # A pipeline that has been removed keeps its trail, but a typo must not pass for an empty one.
    if pipeline and next(trail(ws, pipeline=pipeline), None) is None:
        pipeline = ws.project().pipeline(pipeline).name
    whole = bool(output or as_csv or as_json)
    entries = trail(ws, pipeline=pipeline, run=run, since=start, until=end, newest_first=not whole)
    if output:
        require_new(output)
        with ws.files.scratch() as scratch:
            exports.export(entries, scratch / "trail", as_json=output.suffix.lower() == ".json")
            shutil.copyfile(scratch / "trail", output)
        answer(as_json, command_json.saved_json(output), f"Wrote the audit trail to {output}.")
    elif whole:
        (exports.write_json if as_json else exports.write_csv)(entries, sys.stdout)
    elif latest := list(islice(entries, LATEST + 1)):
        rows = [
            (
                f"{e.at.astimezone(zone):%Y-%m-%d %H:%M:%S}",
                f"{e.member} ({e.system_user})"
                if e.member and e.system_user
                else e.member or e.system_user,
                e.via,
                e.action,
                e.pipeline,
                e.run,
                e.fingerprint and e.fingerprint[:12],
                f"{e.detail.rstrip('.')}: {e.reason}"
                if e.detail and e.reason
                else e.detail or e.reason,
            )
            for e in reversed(latest[:LATEST])
        ]
        show_table(
            (
                f"time ({zone})",
                "who",
                "via",
                "action",
                "pipeline",
                "run",
                "fingerprint",
                "what and why",
            ),
            rows,
        )
        if len(latest) > LATEST:
            say(f"These are the latest {LATEST}. --csv, --json and --output give them all.", "dim")
    else:
        say("The audit trail has no such entry.")

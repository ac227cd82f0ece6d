"""The commands that only look."""

import shlex
import shutil
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from gatepost.bot.cli.common import As, AsJson, Rules, RunId, actor, open_workspace, print_json, say
from gatepost.bot.python_api.refusals import require_new
from gatepost.bot.views import command_json
from gatepost.bot.views.json_output import to_json
from gatepost.engine.errors import Refused


def status(
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Judge deadlines as of this ISO time.")
    ] = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Show what needs attention, and every pipeline."""
    from gatepost.bot.cli.outcome import TerminalProject
    from gatepost.bot.cli.status import show_overview

    project = TerminalProject(rules)
    try:
        moment = datetime.fromisoformat(at) if at else None
    except ValueError:
        raise Refused(f'"{at}" is no time. Write one such as 2027-01-04T06:35.') from None
    if as_json:
        print_json(to_json(project.status(moment)))
    else:
        show_overview(project.overview(moment))


def show(
    run: RunId,
    detail: Annotated[
        bool, typer.Option("--detail", help="Add an error's own words, which may quote cells.")
    ] = False,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Show one run."""
    from gatepost.bot.cli.outcome import TerminalProject, show_with_next_steps
    from gatepost.engine.history.records import get_run
    from gatepost.engine.runs.review.privacy import error_detail

    project = TerminalProject(rules)
    result, found = project.show(run), get_run(project.workspace, run)
    words = error_detail(project.workspace, found) if detail else None
    if as_json:
        print_json(command_json.detailed_run_json(result, words) if detail else to_json(result))
    elif detail:
        say(words or f"Run {run} has no more to tell: {found.message}")
    else:
        show_with_next_steps(project.workspace, found)


def rows(
    run: Annotated[
        str,
        typer.Argument(metavar="RUN", help="The run's number. With --open, a pipeline will do."),
    ],
    step: Annotated[str, typer.Argument(metavar="STEP", help="Its name or number, or `source`.")],
    failing: Annotated[
        bool, typer.Option("--failing", help="Only the rows that break a failed check.")
    ] = False,
    check: Annotated[
        str | None, typer.Option(metavar="ID", help="Only the rows that break this check.")
    ] = None,
    quarantined: Annotated[
        bool, typer.Option("--quarantined", help="The rows that were set aside.")
    ] = False,
    changed: Annotated[
        bool, typer.Option("--changed", help="At an approval, what changed: before and after.")
    ] = False,
    accepted: Annotated[
        bool, typer.Option("--accepted", help="With --check, the rows that were accepted.")
    ] = False,
    still_open: Annotated[
        bool, typer.Option("--open", help="The rows that were set aside, and are still open.")
    ] = False,
    search: Annotated[
        str, typer.Option(metavar="TEXT", help="Only rows that hold this.", show_default=False)
    ] = "",
    filters: Annotated[
        list[str] | None,
        typer.Option("--filter", metavar="TEST", help="Such as `amount>100` or `payee~smith`."),
    ] = None,
    sort: Annotated[str | None, typer.Option(metavar="COLUMN", help="Sort by this.")] = None,
    descending: Annotated[bool, typer.Option("--descending", help="The greatest first.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to show.")] = 20,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip.")] = 0,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write them all to a .csv or .xlsx file.")
    ] = None,
    as_: As = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Show or save a run's rows at a step."""
    from gatepost.bot.cli.display import show_table
    from gatepost.engine.checks.violations import REASON, shown_apart
    from gatepost.engine.english import count
    from gatepost.engine.history.records import get_run
    from gatepost.engine.runs.review.privacy import why_all_masked
    from gatepost.engine.runs.review.rows import Selection, all_open_rows, download_rows, view_rows
    from gatepost.engine.tables.lookup import ColumnFilter, Lookup

    ws = open_workspace(rules)
    if run.isdecimal():
        found = get_run(ws, int(run))
        choices = check, failing, quarantined or still_open, changed, accepted, still_open
        selection = Selection(found.id, found.position_of(step), *choices)
    elif still_open and not (check or failing or changed or accepted):
        selection = all_open_rows(ws, run, step, actor(as_))
        found = get_run(ws, selection.run)
    else:
        raise Refused(f'"{run}" is not the number of a run. A pipeline goes with --open alone.')
    lookup = Lookup(search, tuple(map(ColumnFilter.parse, filters or ())), sort, descending)
    if why := why_all_masked(ws, found):
        say(why, "yellow", errors=True)
    if output:
        require_new(output)
        with ws.files.scratch() as scratch:
            total = download_rows(ws, selection, actor(as_), scratch / "rows", output.name, lookup)
            shutil.copyfile(scratch / "rows", output)
        facts = command_json.saved_json(output, total)
        if not as_json:
            say(f"Wrote {count(total, 'row')} to {output}.")
    else:
        page = view_rows(ws, selection, actor(as_), limit=limit, offset=offset, lookup=lookup)
        facts = command_json.rows_json(page)
        if not as_json:
            order = sorted(range(len(page.columns)), key=lambda at: page.columns[at] != REASON)
            show_table(
                [page.columns[at] for at in order], ([row[at] for at in order] for row in page.rows)
            )
            more = " --output FILE saves them all." if len(page.rows) < page.total else ""
            found_by = " found. Private columns are not searched" if search.strip() else ""
            say(f"{len(page.rows):,} of {count(page.total, 'row')}{found_by}.{more}", "dim")
    is_mixed = failing and not (check or quarantined)
    apart = shown_apart(found.steps[selection.position - 1].checks) if is_mixed else []
    if as_json:
        print_json(command_json.with_checks_left_out(facts, [result.id for result in apart]))
        return
    for result in apart:
        option = shlex.join(["--check", result.id])
        say(f'"{result.words}" also found {count(result.violations or 0, "row")}. Use {option}.')

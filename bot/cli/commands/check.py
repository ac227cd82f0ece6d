"""`gatepost check`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from gatepost.bot.cli.common import AsJson, Set, parse_pairs, parse_settings, print_json, working
from gatepost.bot.cli.junit import JUnit, junit_report
from gatepost.bot.views.exit_codes import PASSED, REFUSED, STOPPED
from gatepost.bot.views.json_output import to_json


def check(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The data.")],
    checks: Annotated[Path, typer.Argument(metavar="CHECKS.yml", help="The checks.")],
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME=FILE", help="Another table that checks may name."),
    ] = None,
    engine: Annotated[
        Literal["duckdb", "spark"], typer.Option(help="Where the checks run: duckdb or spark.")
    ] = "duckdb",
    set_: Set = None,
    junit: JUnit = None,
    as_json: AsJson = False,
) -> None:
    """Check one file, with no project."""
    from gatepost.bot.python_api import checks as api

    with junit_report(junit, Path(file).name) as write_junit, working(f"Checking {file}"):
        others, parameters = parse_pairs(inputs, "--input", "bank=bank.csv"), parse_settings(set_)
        report = api.check(file, checks, inputs=others, parameters=parameters, engine=engine)
        write_junit(to_json(report))
    if as_json:
        print_json(to_json(report))
    else:
        from gatepost.bot.cli.display import show_checks, show_left_out, show_verdict

        show_left_out(to_json(report.left_out))
        show_checks(to_json(report.checks))
        show_verdict(report.status, report.message)
    if any(check.status == "error" for check in report.checks):
        raise typer.Exit(REFUSED)
    raise typer.Exit(STOPPED if report.status == "failed" else PASSED)

"""`gatepost import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatepost.bot.cli.common import (
    AsJson,
    Rules,
    first_run_command,
    print_json,
    project_folder,
    say,
    working,
)
from gatepost.bot.views import command_json
from gatepost.engine.errors import Refused

if TYPE_CHECKING:
    from gatepost.engine.importers.pipelines import Conversion

app = typer.Typer(
    help="Write pipelines from tests or contracts that you have.", no_args_is_help=True
)
_DATABASE = typer.Option(
    metavar="env:NAME", help="The setting that will hold the database's address."
)


@app.command()
def dbt(
    manifest: Annotated[
        Path, typer.Argument(metavar="MANIFEST", help="dbt's target/manifest.json.")
    ],
    database: Annotated[str, _DATABASE],
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Write a pipeline for each table that a dbt project tests."""
    from gatepost.engine.importers.dbt.project import convert_dbt

    with working(f"Reading {manifest}"):
        conversion = convert_dbt(manifest, _setting(database))
    _finish(conversion, rules, as_json)


@app.command()
def odcs(
    contract: Annotated[Path, typer.Argument(metavar="CONTRACT", help="A contract in ODCS 3.")],
    source: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="The data. `{table}` stands for each table's name."),
    ] = None,
    database: Annotated[str | None, _DATABASE] = None,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Write a pipeline for each table in a data contract."""
    from gatepost.engine.importers.odcs.conversion import convert_odcs
    from gatepost.engine.importers.odcs.places import Files, in_database

    if bool(source) == bool(database):
        raise Refused("Say where the data is, with either --source PATH or --database env:NAME.")
    place = (
        Files(source, project_folder(rules)) if source else in_database(_setting(database or ""))
    )
    with working(f"Reading {contract}"):
        conversion = convert_odcs(contract, place)
    _finish(conversion, rules, as_json)


def _setting(database: str) -> str:
    from gatepost.engine.connectors.definition import check_setting

    try:
        return check_setting(database)
    except ValueError:
        # What was typed may be the address itself, with its password.
        raise Refused("Write --database env:NAME, and keep the address in that setting.") from None


def _finish(conversion: "Conversion", rules: Path | None, as_json: bool) -> None:
    from gatepost.engine.english import count
    from gatepost.engine.importers.pipelines import by_reason
    from gatepost.engine.importers.writer import write_pipelines

    written = write_pipelines(conversion, folder := project_folder(rules))
    names = [pipeline.name for pipeline in conversion.pipelines]
    tests = count(conversion.converted + len(conversion.not_converted), "test")
    made = count(len(names), "pipeline")
    message = f"Converted {conversion.converted:,} of {tests}, and wrote {made} in {folder}."
    if as_json:
        print_json(command_json.import_json(conversion, written, message))
        return
    for heading, remarks in (
        ("Not converted", conversion.not_converted),
        ("Converted, with a difference", conversion.differences),
    ):
        for reason, alike in by_reason(remarks).items():
            say(f"{heading}: {reason}", "yellow")
            for remark in alike:
                say(f"  {remark.test}" + (f" ({remark.pipeline})" if remark.pipeline else ""))
    for note in conversion.notes:
        say(note, "yellow")
    say(message, "green")
    say(f"Look them over, then run one: {first_run_command(names[0], rules)}")

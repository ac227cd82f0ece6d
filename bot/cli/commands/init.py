"""`gatepost init`."""

from typing import Annotated

import typer

from gatepost.bot.cli.common import (
    AsJson,
    Rules,
    first_run_command,
    parse_pairs,
    print_json,
    project_folder,
    say,
    working,
)
from gatepost.bot.views import command_json


def init(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Your data.")],
    rules: Rules = None,
    read: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="A `read` option, such as header=false or names=a,b."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a project for your own file, with starter checks."""
    from gatepost.engine.english import count, listing
    from gatepost.engine.standalone.starter import write_starter

    stated = parse_pairs(read, "--read", "sheet=Orders", padding="")
    with working(f"Reading {file}"):
        starter = write_starter(file, project_folder(rules), stated)
    files = [str(path) for path in starter.written]
    message = f"Read {count(starter.rows, 'row')}, and wrote {listing(files)}."
    if as_json:
        print_json(command_json.starter_json(starter, message))
        return
    say(message, "green")
    for note in starter.notes:
        say(note, "yellow")
    say(f"Look it over, then run it: {first_run_command(starter.pipeline, rules)}")

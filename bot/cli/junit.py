"""The `--junit` option."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from gatepost.bot.python_api.refusals import as_refusals
from gatepost.bot.views.json_output import Json
from gatepost.engine.errors import Refused

JUnit = Annotated[
    Path | None,
    typer.Option("--junit", metavar="FILE", help="Also write the results as JUnit XML, for CI."),
]


@contextmanager
def junit_report(path: Path | None, name: str) -> Iterator[Callable[[Json], None]]:
    """Yields a function that takes the JSON of a check or a run. A refusal is reported too."""
    if path is None:
        yield lambda _: None
        return
    from gatepost.bot.views.junit import check_junit, refusal_junit, run_junit

    _require_replaceable(path)
    # Written first, so that a bad path starts no run, and a killed one leaves no old green report.
    _write(path, refusal_junit(name, "The command did not finish."))
    try:
        with as_refusals():
            yield lambda result: _write(
                path, run_junit(result) if "steps" in result else check_junit(name, result)
            )
    except Refused as error:
        _write(path, refusal_junit(name, error.message))
        raise


def report_misuse(arguments: Sequence[str], message: str) -> None:
    """Writes the report for a command line that could not be parsed, so no old one stays green."""
    from gatepost.bot.views.junit import refusal_junit

    paths = [path for option, path in pairwise(arguments) if option == "--junit"]
    paths += [word.partition("=")[2] for word in arguments if word.startswith("--junit=")]
    for path in (Path(path) for path in paths if not path.startswith("-")):
        with suppress(Refused):
            _require_replaceable(path)
            _write(path, refusal_junit("gatepost", message))


def _require_replaceable(path: Path) -> None:
    """Refuses to overwrite anything but an earlier report.

    A slip such as `--junit orders.csv` must not cost the data.
    """
    if not path.is_file():
        return
    with suppress(OSError), path.open("rb") as file:
        if (start := file.read(500)) and b"<testsuite" not in start:
            raise Refused(f"{path} exists, and is not a JUnit report. Give --junit another name.")


def _write(path: Path, report: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(report, encoding="utf-8")
    except OSError as error:
        raise Refused(
            f"Cannot write {path}: {(error.strerror or '').lower()}. Check --junit."
        ) from None

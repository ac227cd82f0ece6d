"""One Data Check on one file, with no project and no state."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydantic import Field
from sqlglot import exp

from engine import storage
from engine.checks.base import Check, Subject
from engine.checks.custom import Custom
from engine.checks.guard import parse_condition
from engine.checks.runner import CheckResult, overall, run_checks
from engine.checks.unique import Unique
from engine.errors import GatepostError, Refused
from engine.project.document import parse_document, read_text
from engine.project.fields import Text, parameter_values
from engine.project.settings import ParameterTexts
from engine.project.steps import CheckList
from engine.tables.options import ColumnSpec, ReadOptions
from engine.tables.reading import SourceFile, read_table, require_columns
from engine.tables.sql import column_name
from engine.tables.table import loose
from engine.wording import suggestion


class CheckFile(CheckList):
    """The YAML that `gatepost check` takes."""

    read: ReadOptions = Field(ReadOptions(), description="How to read the file.")
    columns: dict[Text, ColumnSpec] = Field({}, description="The registered schema.")
    parameters: ParameterTexts = Field({}, description="Numbers, text or dates, used as `$name`.")


@dataclass(frozen=True)
class Report:
    status: str
    rows: int
    results: list[CheckResult]


def check_file(
    data: str, checks: Path, overrides: Mapping[str, str], today: date, *, spark: bool = False
) -> Report:
    document = parse_document(str(checks), read_text(checks))
    written = document.raw.get("parameters")
    texts = (
        {k: v for k, v in written.items() if isinstance(v, str)}
        if isinstance(written, dict)
        else {}
    )
    for name in overrides.keys() - texts.keys():
        raise Refused(f'There is no parameter "{name}" in {checks}. {suggestion(name, texts)}')
    parameters = parameter_values(texts | dict(overrides), today)
    spec = document.validated(CheckFile, parameters=parameters)
    with tempfile.TemporaryDirectory(prefix="gatepost-") as scratch:
        file = local_file(data, Path(scratch))
        needed, into = _named_columns(spec.checks), Path(scratch, "table")
        table = read_table([file], spec.read, spec.columns, into, only=_among(needed))
        if needed and not needed <= {loose(name) for name in table.names}:
            # A column is missing, and the suggestion should come from all of them.
            table = read_table([file], spec.read, spec.columns, Path(scratch, "whole"))
        require_columns(table, spec.columns)
        if spark:
            from engine.spark.tables import share

            table = share(table, Path(scratch), Path(scratch, "shared"))
        results = run_checks(spec.checks, Subject(table, today, parameters))
    return Report(overall(results, spec.fail_if), table.rows, results)


def local_file(data: str, scratch: Path) -> SourceFile:
    location = storage.locate(Path(), data)
    path = scratch / "copy" if storage.is_remote(location) else Path(location)
    if storage.is_remote(location):
        storage.fetch(location, path)
    else:
        storage.stamp(location)
    return SourceFile(path, Path(location).name)


def _among(needed: set[str]) -> Callable[[str], bool]:
    return lambda name: loose(name) in needed


def _named_columns(checks: Sequence[Check]) -> set[str]:
    names: list[str] = []
    for check in checks:
        if isinstance(check, Unique):
            names += check.key
        elif isinstance(check, Custom):
            with suppress(GatepostError):
                names += map(column_name, parse_condition(check.sql).find_all(exp.Column))
        elif check.about:
            names.append(check.about)
    return {loose(name) for name in names}

"""One Data Check on one file, with no project and no state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydantic import Field

from gatepost.engine.checks.base import Check, Subject
from gatepost.engine.checks.runner import CheckResult, overall, run_checks
from gatepost.engine.checks.violations import violations_of
from gatepost.engine.config.fields import Parameters, Text, parameter_values
from gatepost.engine.config.yaml_reader import Document
from gatepost.engine.connectors import filesystem
from gatepost.engine.connectors.sources import copy_path
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.english import suggestion
from gatepost.engine.errors import Refused
from gatepost.engine.project.settings import ParameterTexts
from gatepost.engine.project.steps import CheckList
from gatepost.engine.scratch import scratch_folder
from gatepost.engine.tables.engines import as_one_file
from gatepost.engine.tables.options import ColumnSpec, ReadOptions
from gatepost.engine.tables.reader import SourceFile, read_delivery, read_table, require_columns
from gatepost.engine.tables.reader.formats import WITHOUT_LAYOUT, format_of
from gatepost.engine.tables.session import database_started_early
from gatepost.engine.tables.spelling import as_typed, merged_by_type
from gatepost.engine.tables.table import LeftOut, Table, loose


class CheckFile(CheckList):
    """The YAML that `gatepost check` takes."""

    read: ReadOptions = Field(ReadOptions(), description="How to read the file.")
    columns: dict[Text, ColumnSpec] = Field({}, description="The registered schema.")
    parameters: ParameterTexts = Field({}, description="Numbers, text or dates, used as `$name`.")


@dataclass(frozen=True)
class FileReport:
    status: str
    rows: int
    results: list[CheckResult]
    left_out: LeftOut


@dataclass(frozen=True)
class FileCheck:
    """Checks that are ready to run on one file."""

    data: str
    spec: CheckFile
    parameters: Parameters
    today: date
    inputs: Mapping[str, str]
    """The files of other tables that the checks may name."""
    spark: bool = False

    def run(self) -> FileReport:
        with database_started_early(), scratch_folder() as scratch:
            subject = self._subject(scratch, _named_columns(self.spec.checks))
            results = run_checks(self.spec.checks, subject)
        table = subject.table
        return FileReport(overall(results, self.spec.fail_if), table.rows, results, table.left_out)

    def failing_rows(
        self, results: Sequence[CheckResult], check_id: str | None, scratch: Path
    ) -> Table:
        """The rows that break that check, or else any failed one, with every column."""
        ids = [result.id for result in results]
        if check_id and check_id not in ids:
            raise Refused(f'There is no check "{check_id}". {suggestion(check_id, ids)}')
        subject = self._subject(scratch, None)
        chosen = [r for r in results if (r.id == check_id if check_id else r.objects)]
        into = scratch / "failing"
        rows = violations_of(self.spec.checks, chosen, subject, into, with_reason=not check_id)
        return as_typed(
            as_one_file(rows, scratch / "gathered"),
            scratch / "typed",
            merged_by_type(subject.table),
        )

    def _subject(self, scratch: Path, needed: set[str] | None) -> Subject:
        """Reads only the `needed` columns, if they are given."""
        spec, file = self.spec, local_file(self.data, scratch)
        # An input has no `read` of its own, so a `footer` may be meant for that alone.
        formats = {format_of(path, spec.read.for_other_files()) for path in self.inputs.values()}
        stated = spec.read.shared() if formats - {*WITHOUT_LAYOUT} else spec.read
        only = None if needed is None else _among(needed)
        read = read_delivery(
            [file], stated, spec.columns, scratch / "table", only=only, arrow=not self.spark
        )
        table = read.table
        if needed and not needed <= {loose(name) for name in table.names}:
            # A column is missing, and the suggestion should come from all of them.
            table = read_table([file], stated, spec.columns, scratch / "whole")
        require_columns(table, spec.columns)
        others = {}
        for kind, record in read.records.items():
            (own := scratch / kind).mkdir()
            others[kind] = self._on_engine(record, own)
        for number, (name, path) in enumerate(self.inputs.items()):
            (own := scratch / f"input-{number}").mkdir()
            options = spec.read.for_other_files()
            other = read_table([local_file(path, own)], options, {}, own / "table")
            others[name] = self._on_engine(other, own)
        checked = self._on_engine(table, scratch)
        return Subject(checked, self.today, self.parameters, others | {SOURCE: checked})

    def _on_engine(self, table: Table, scratch: Path) -> Table:
        if not self.spark:
            return table
        from gatepost.engine.tables.spark.tables import share

        return share(table, scratch, scratch / "shared")


def prepare_check(
    data: str,
    document: Document,
    overrides: Mapping[str, str],
    today: date,
    *,
    inputs: Mapping[str, str] | None = None,
    spark: bool = False,
) -> FileCheck:
    """`overrides` replace parameters that the document has."""
    written = document.raw.get("parameters")
    texts = (
        {k: v for k, v in written.items() if isinstance(v, str)}
        if isinstance(written, dict)
        else {}
    )
    for name in overrides.keys() - texts.keys():
        raise Refused(
            f'There is no parameter "{name}" in {document.file}. {suggestion(name, texts)}'
        )
    names: dict[str, str] = {}
    for name in inputs or ():
        if (other := names.setdefault(name.lower(), name)) != name:
            raise Refused(f'The inputs "{other}" and "{name}" are one name to SQL. Rename one.')
        if name.lower() in ("input", "source"):
            raise Refused(f'"{name}" names the checked table already. Choose another name.')
    parameters = parameter_values(texts | dict(overrides), today)
    spec = document.validated(CheckFile, parameters=parameters)
    return FileCheck(data, spec, parameters, today, inputs or {}, spark)


def local_file(data: str, scratch: Path) -> SourceFile:
    location = filesystem.locate(Path(), data)
    if filesystem.is_remote(location) or filesystem.is_folder(location):
        copy = copy_path(location, scratch / "copy")
        return SourceFile(copy.path, copy.name)
    filesystem.stamp(location)
    return SourceFile(Path(location), Path(location).name)


def _among(needed: set[str]) -> Callable[[str], bool]:
    return lambda name: loose(name) in needed


def _named_columns(checks: Sequence[Check]) -> set[str] | None:
    """None if a check could read any column."""
    read = [check.columns_read() for check in checks]
    return None if None in read else {loose(name) for names in read for name in names or ()}

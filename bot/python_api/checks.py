"""`gatepost.check`: checks one table, with no project and no state."""

import os
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from gatepost.bot.python_api.refusals import as_refusals
from gatepost.bot.python_api.values import Data, as_file, table_like, yaml_text
from gatepost.bot.views.results import CheckReport, LeftOutReport, check_reports, left_out_reports
from gatepost.engine.checks.runner import summary
from gatepost.engine.config.yaml_reader import Document, parse_document, read_text
from gatepost.engine.connectors import filesystem
from gatepost.engine.connectors.sources import stamps
from gatepost.engine.english import count
from gatepost.engine.errors import Refused
from gatepost.engine.scratch import scratch_folder
from gatepost.engine.standalone.check_file import FileReport, prepare_check


@dataclass(frozen=True)
class Report:
    """What `check` found.

    Its status is `passed` or `failed`; `learning` if every check is, and `not_run` if all are off.
    """

    status: str
    rows: int
    checks: tuple[CheckReport, ...]
    left_out: tuple[LeftOutReport, ...]
    _checked: "_Checked" = field(repr=False, compare=False)

    @property
    def message(self) -> str:
        return f"{summary(self._checked.results)}, on {count(self.rows, 'row')}."

    def failing_rows(self, check_id: str | None = None) -> Any:
        """Returns the rows that break a failed check, or those that break the one with this id.

        They come as the kind of table that was checked, and as a pandas DataFrame for a file.
        Ask for the findings of each `match` and `query` by its id, since one table cannot hold them
        beside other rows.
        """
        with as_refusals():
            return self._checked.failing_rows(check_id)


class _Checked:
    """Keeps the files behind a report for as long as the report lives."""

    def __init__(self, data: Data, inputs: Mapping[str, Data]) -> None:
        stack = ExitStack()
        folder = stack.enter_context(scratch_folder())
        weakref.finalize(self, stack.close)
        self._data = data
        self._files = [
            filesystem.locate(Path(), as_file(table, folder / f"table-{number}.parquet"))
            for number, table in enumerate((data, *inputs.values()))
        ]
        self._names = list(inputs)

    def run(self, document: Document, overrides: Mapping[str, str], spark: bool) -> FileReport:
        data, *others = self._files
        inputs = dict(zip(self._names, others, strict=True))
        today = datetime.now().astimezone().date()
        self._check = prepare_check(data, document, overrides, today, inputs=inputs, spark=spark)
        self._stamps = [stamps(file) for file in self._files]
        report = self._check.run()
        self.results = report.results
        return report

    def failing_rows(self, check_id: str | None) -> Any:
        for file, stamp in zip(self._files, self._stamps, strict=True):
            if stamps(file) != stamp:
                raise Refused(f"{file} has changed since it was checked. Check it again.")
        with scratch_folder() as scratch:
            rows = self._check.failing_rows(self.results, check_id, scratch)
            return table_like(self._data, rows.path)


def check(
    data: Data,
    checks: str | os.PathLike[str] | Sequence[Mapping[str, Any]],
    *,
    inputs: Mapping[str, Data] | None = None,
    read: Mapping[str, Any] | None = None,
    columns: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    engine: Literal["duckdb", "spark"] = "duckdb",
) -> Report:
    """Runs checks on a file, or on a pandas, Polars or Arrow table.

    `checks` is a list as in YAML, or the path of a checks file, whose `read`, `columns` and
    `parameters` the arguments override. `inputs` are other tables that checks may name.
    A check that fails is a result. `Refused` is raised when the job cannot be done.
    """
    given = yaml_text({"read": read, "columns": columns})
    overrides = yaml_text(parameters or {})
    with as_refusals():
        if isinstance(checks, str | os.PathLike):
            document = parse_document(os.fspath(checks), read_text(Path(checks)))
            merged = {key: {**_mapping(document.raw.get(key)), **own} for key, own in given.items()}
            document = replace(document, raw=document.raw | merged)
        else:
            raw = {"checks": yaml_text(checks), "parameters": overrides, **given}
            document = Document("gatepost.check", raw, {})
        checked = _Checked(data, inputs or {})
        report = checked.run(document, overrides, spark=engine == "spark")
    left_out = left_out_reports({"source": report.left_out})
    return Report(report.status, report.rows, check_reports(report.results), left_out, checked)


def _mapping(written: object) -> Mapping[str, Any]:
    return written if isinstance(written, dict) else {}

"""The data files of one run in an evidence pack, and why any of them is not there."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path, PurePath
from typing import Literal

from gatepost.engine.errors import Refused
from gatepost.engine.history import ledger, quarantines
from gatepost.engine.history.records import Run, StepRecord
from gatepost.engine.history.todays_marks import Privacy
from gatepost.engine.maintenance.matched_columns import with_matched_private
from gatepost.engine.runs.outputs.contents import file_name, write_output
from gatepost.engine.runs.review.rows import Selection, selected_table
from gatepost.engine.tables.doubtful_names import with_names_masked
from gatepost.engine.tables.engines import as_one_file
from gatepost.engine.tables.pages import masked
from gatepost.engine.tables.table import Table
from gatepost.engine.tables.writer import output_format, write_download
from gatepost.engine.workspace import Workspace

FileState = Literal["original", "masked", "listing", "removed", "withheld", "not kept"]
"""`listing` is rows written out for the pack. What is `withheld` may hold private cells."""


@dataclass(frozen=True)
class PackFile:
    folder: Literal["inputs", "code", "rows", "outputs"]
    name: str
    about: str
    state: FileState
    path: Path | None = None
    """What goes into the pack."""
    digest: str | None = None
    """The SHA-256 of the file that was delivered or published, even for a masked copy."""


class RunFiles:
    """Lists a run's files. What it has to write goes into `scratch`."""

    def __init__(self, ws: Workspace, run: Run, scratch: Path) -> None:
        self._ws, self._run = ws, run if run.pruned else with_matched_private(ws, run)
        self._drafts = (scratch / str(number) for number in count())

    def __iter__(self) -> Iterator[PackFile]:
        yield from self._inputs()
        for step, files in self._run.plan.code.items():
            for name, digest in files.items():
                yield self._original("code", name, f"The code of {step}", digest)
        for record in self._run.steps:
            yield from self._rows(record)
            if record.destination and record.settled:
                yield self._output(record)

    def _original(
        self, folder: Literal["inputs", "code", "outputs"], name: str, about: str, digest: str
    ) -> PackFile:
        path = self._ws.files.path(digest)
        if self._run.pruned or not path.exists():
            return PackFile(folder, name, about, "removed", digest=digest)
        return PackFile(folder, name, about, "original", path, digest)

    def _masked(self, table: Table) -> Table:
        return masked(with_names_masked(table, next(self._drafts)), next(self._drafts))

    def _listed(self, table: Table) -> Path:
        whole = as_one_file(self._masked(table), next(self._drafts))
        write_download(whole, into := next(self._drafts), "rows.csv", self._run.plan.zone)
        return into

    def _private_files(self) -> set[str]:
        """Returns the hashes of the delivered files that may hold a private cell."""
        inputs, tables = self._run.plan.inputs, self._run.tables or {}
        private = {name for name, table in tables.items() if table.has_private}
        # Nothing says what is in a file that was not read, or which file a trailer came from.
        unknown = private - inputs.keys() or (not tables and self._may_be_private())
        return {
            f.digest for name, files in inputs.items() if unknown or name in private for f in files
        }

    def _may_be_private(self) -> bool:
        return Privacy.of(self._ws, self._run.pipeline, self._run.plan).has_private

    def _inputs(self) -> Iterator[PackFile]:
        private = set() if self._run.pruned else self._private_files()
        for name, files in self._run.plan.inputs.items():
            for file in files:
                if file.digest in private:
                    yield PackFile(
                        "inputs", file.name, f"Read as {name}", "withheld", None, file.digest
                    )
                else:
                    yield self._original("inputs", file.name, f"Read as {name}", file.digest)
            table = (self._run.tables or {}).get(name)
            if table and any(file.digest in private for file in files):
                about = f"The table {name}, as it was read"
                yield PackFile("inputs", f"{name}.masked.csv", about, "masked", self._listed(table))

    def _rows(self, step: StepRecord) -> Iterator[PackFile]:
        choose = partial(Selection, self._run.id, step.position)
        wanted = {}
        if step.quarantine:
            wanted["set-aside", f"Set aside at {step.name}"] = choose(quarantined=True)
        for number, check in enumerate(step.checks, 1):
            if check.objects and check.violations and (check.own_table or not step.quarantine):
                wanted[f"breaks-{number}", f"Break: {check.words}"] = choose(check.id)
            if check.accepted:
                about = f"Accepted against: {check.words}"
                wanted[f"accepted-{number}", about] = choose(check.id, accepted=True)
        if step.changes and step.changes.total:
            wanted["changes", f"The changes shown at {step.name}"] = choose(changed=True)
        for (kind, about), selection in wanted.items():
            name = f"{step.name}-{kind}.csv"
            kept = selection.quarantined and quarantines.open_at(self._ws, self._run, step.position)
            if self._run.pruned and not kept:
                yield PackFile("rows", name, about, "removed")
                continue
            try:
                (scratch := next(self._drafts)).mkdir()
                table = selected_table(self._ws, self._run, selection, scratch)
            except Refused:
                yield PackFile("rows", name, about, "withheld")
                continue
            state: FileState = "masked" if table.has_private else "listing"
            yield PackFile("rows", name, about, state, self._listed(table))

    def _output(self, step: StepRecord) -> PackFile:
        run, definition = self._run, self._run.definition(step.position)
        about, tables = f"To {step.destination}", run.tables_before(step.position)
        if definition.output and definition.output.database:
            name, table = f"{definition.output.table}.csv", tables["input"]
            if run.pruned:
                return PackFile("outputs", name, about, "removed")
            state: FileState = "masked" if table.has_private else "listing"
            return PackFile("outputs", name, about, state, self._listed(table))
        name, entry = file_name(run, step.position), ledger.entry(self._ws, step.entry)
        digest = entry.mark if entry else None
        if digest is None:
            return PackFile("outputs", name, about, "not kept")
        used = {table: tables[table] for table in definition.sheets.values() or ["input"]}
        if run.pruned:
            return self._original("outputs", name, about, digest)
        if definition.passes_original and digest in self._private_files():
            return PackFile("outputs", name, about, "withheld", digest=digest)
        if definition.passes_original or not any(table.has_private for table in used.values()):
            return self._original("outputs", name, about, digest)
        hidden = {key: self._masked(table) for key, table in used.items()}
        into = next(self._drafts)
        if output_format(name) in ("csv", "tsv"):
            # This copy is for people to open, so none of its cells may become a formula.
            whole = as_one_file(hidden["input"], next(self._drafts))
            write_download(whole, into, name, run.plan.zone)
        else:
            write_output(run, step.position, hidden, into, name)
        copy = PurePath(name).with_suffix(f".masked{PurePath(name).suffix}").name
        return PackFile("outputs", copy, about, "masked", into, digest)

"""Writes to files, tables and mail, each locked against other publishers while it is open."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from gatepost.engine.connectors import filesystem
from gatepost.engine.connectors.database import Database
from gatepost.engine.connectors.postgres.connection import connected
from gatepost.engine.connectors.postgres.writer import LockedTable, TableRecord
from gatepost.engine.english import command, listing
from gatepost.engine.errors import Absent, GatepostError
from gatepost.engine.history import ledger
from gatepost.engine.history.ledger import NOTHING
from gatepost.engine.history.queries import run_line
from gatepost.engine.history.records import Run, get_run
from gatepost.engine.history.updates import hold_files
from gatepost.engine.notices.post import Audience, Content, post_about, recall, unsent_files
from gatepost.engine.project.steps import Output
from gatepost.engine.runs.outputs.contents import content_of, dated, file_name, place_of
from gatepost.engine.runs.outputs.mailed import not_to_mail
from gatepost.engine.runs.unpublished import note_unsent
from gatepost.engine.store.kept_files import digest_of
from gatepost.engine.tables.table import Table
from gatepost.engine.workspace import Workspace

LARGEST_ATTACHMENT = 18_000_000
"""Encoded for mail, this stays under the 25 MB that most servers take."""

Record = Callable[[], None]


@dataclass(frozen=True)
class Found:
    """What a destination holds now, going by the destination itself."""

    mark: str | None = None
    """As in the ledger. None if it cannot be looked at."""
    written_at: datetime | None = None
    contents: TableRecord | None = None
    """A table's own record of its last publication."""
    appended: Sequence[TableRecord] = ()
    """The batches that other runs appended to a table which is to be replaced."""


class Destination(ABC):
    name: str
    """The same for every spelling of its address."""
    note: str | None = None
    """What `write` did, if that is less than the step names."""

    def look(self) -> Found:
        return Found()

    @abstractmethod
    def prepare(self, run: Run, position: int) -> str:
        """Makes ready what that step publishes, unseen, and returns its mark."""

    def discard(self) -> None:  # noqa: B027 - only a table has anything to take back
        """Drops what was prepared."""

    def keep_copy(self) -> str | None:
        """Stores what it holds, for a withdrawal to put back. Returns the ledger's `copy`."""
        return None

    @abstractmethod
    def write(self, begin: Record, finish: Record) -> None:
        """Makes what was prepared appear, whole. Calls `begin` just before, and `finish` after."""


class Replaceable(Destination):
    """A destination that can be put back as it was."""

    def is_as_published(self) -> bool:
        """Whether it is free of changes by others that its mark would not show."""
        return True

    @abstractmethod
    def prepare_copy(self, digest: str) -> None:
        """Makes ready what `keep_copy` stored."""

    @abstractmethod
    def clear(self) -> None: ...


def address_of(ws: Workspace, run: Run, position: int) -> str:
    """Returns the step's destination as it is spelt, without asking any service."""
    step = run.definition(position)
    if step.send:
        # A later mail replaces an earlier one of the same name, whatever the run's number.
        return f"mail {run.pipeline} {dated(step.send.file or '{date}', run)}"
    assert step.output
    if step.output.database:
        return f"{step.output.database} {step.output.table} {_label(ws, run, step.output) or ''}"
    return ledger.within_project(ws, filesystem.locate(ws.folder, place_of(run, position)))


@contextmanager
def opened(
    ws: Workspace, run: Run, position: int, *, to_undo: bool = False
) -> Iterator[Destination]:
    step, address = run.definition(position), address_of(ws, run, position)
    with ws.files.scratch() as scratch, ExitStack() as stack:
        destination: Destination
        if step.output and step.output.database:
            pipeline, label = run.plan.pipeline, _label(ws, run, step.output)
            setting, zone = step.output.database, run.plan.zone
            database = Database.from_setting(setting, ws.folder, pipeline.timeout, zone)
            link = stack.enter_context(connected(database))
            table = LockedTable(link, step.output.table or "", label)
            table.spare_appended = to_undo
            destination = _Table(ws, table, scratch)
        elif step.output:
            destination = _File(ws, place_of(run, position), scratch)
        else:
            destination = _Mail(ws, address, scratch)
        stack.enter_context(ws.lock(f"destination:{destination.name}"))
        ledger.adopt(ws, address, destination.name)
        yield destination


def settle_interrupted(ws: Workspace, destination: Destination, found: Found) -> None:
    """Finds out whether a write that was begun, and never recorded as done, did happen."""
    head = ledger.head(ws, destination.name)
    if head and head.state == "writing" and head.mark and found.mark is not None:
        # A run's second append has the mark of its first, which therefore proves nothing.
        below = ledger.previous(ws, head)
        if head.mark == found.mark and not (below and below.mark == head.mark):
            ledger.update(ws, head.id, state="written")
        else:
            ledger.forget(ws, head)


def without_label(ws: Workspace, run: Run, position: int, name: str) -> str:
    """Returns the part of a destination's name or address that all batches of a table share."""
    output = run.definition(position).output
    return name.removesuffix(_label(ws, run, output) or "") if output else name


def _label(ws: Workspace, run: Run, output: Output) -> str | None:
    """Returns what marks the rows that this run appends."""
    if output.mode != "append":
        return None
    assert run.captured
    # A time as well as a number, since the table may outlive this state and its numbering.
    captured = f"{run_line(ws, run.captured).created_at:%Y-%m-%dT%H:%M:%SZ} run {run.captured}"
    return f"{run.pipeline} {run.batch or captured}"


class _File(Replaceable):
    def __init__(self, ws: Workspace, path: str, scratch: Path) -> None:
        self.name = ledger.file_destination(ws, path)
        self._ws, self._location, self._scratch = ws, filesystem.locate(ws.folder, path), scratch
        self._found = Found()

    def look(self) -> Found:
        # The right to write there may come without the right to read.
        with suppress(GatepostError):
            try:
                modified = datetime.fromtimestamp(filesystem.stamp(self._location)[1], UTC)
                filesystem.fetch(self._location, self._scratch / "found")
                self._found = Found(digest_of(self._scratch / "found"), modified)
            except Absent:
                self._found = Found(NOTHING)
        return self._found

    def prepare(self, run: Run, position: int) -> str:
        made = content_of(self._ws, run, position, place_of(run, position), self._scratch)
        self.prepare_copy(digest := self._ws.files.keep(made))
        hold_files(self._ws, run.id, digest)
        return digest

    def prepare_copy(self, digest: str) -> None:
        self._file = self._ws.files.path(digest)

    def keep_copy(self) -> str | None:
        return self._found.mark and self._ws.files.keep(self._scratch / "found")

    def write(self, begin: Record, finish: Record) -> None:
        with filesystem.staged(self._file, self._location) as reveal:
            # Recorded first: after a crash the ledger may be ahead of the file, never behind it.
            begin()
            reveal()
        finish()

    def clear(self) -> None:
        with suppress(Absent):
            filesystem.remove(self._location)


class _Table(Replaceable):
    def __init__(self, ws: Workspace, table: LockedTable, scratch: Path) -> None:
        self.name = table.identity
        self._ws, self._table, self._scratch = ws, table, scratch

    def look(self) -> Found:
        contents = self._table.holds()
        others = [
            batch for batch in self._table.appended() if not contents or batch.run != contents.run
        ]
        return Found(contents.mark if contents else NOTHING, contents=contents, appended=others)

    def prepare(self, run: Run, position: int) -> str:
        assert run.captured
        captured_at = run_line(self._ws, run.captured).created_at
        contents = TableRecord(run.batch, captured_at, run.captured, run.id)
        self._table.write(self._tables(run, position), contents, self._scratch)
        return contents.mark

    def discard(self) -> None:
        self._table.rollback()

    def _tables(self, run: Run, position: int) -> list[Table]:
        """Returns the tables to write. An append includes the run's earlier appends there."""
        output = run.definition(position).output
        earlier = [
            step.position
            for step in run.steps[: position - 1]
            if output
            and output.mode == "append"
            and (made := ledger.entry(self._ws, step.entry))
            and made.destination == self.name
        ]
        return [run.tables_before(at)["input"] for at in (*earlier, position)]

    def is_as_published(self) -> bool:
        return not self._table.has_rows_of_others(shut_out_writers=True)

    def keep_copy(self) -> str:
        copy = self._scratch / "found"
        return self._ws.files.keep(copy) if self._table.save(copy) else NOTHING

    def prepare_copy(self, digest: str) -> None:
        self._table.restore(self._ws.files.path(digest))

    def write(self, begin: Record, finish: Record) -> None:
        begin()
        self._table.commit()
        finish()

    def clear(self) -> None:
        self._table.clear()
        self._table.commit()


class _Mail(Destination):
    def __init__(self, ws: Workspace, address: str, scratch: Path) -> None:
        self.name = address
        self._ws, self._scratch = ws, scratch

    def prepare(self, run: Run, position: int) -> str:
        step = run.definition(position).send
        assert step
        name = file_name(run, position)
        file = content_of(self._ws, run, position, name, self._scratch)
        if (size := file.stat().st_size) > LARGEST_ATTACHMENT:
            raise GatepostError(
                f"{name} has {size:,} bytes, and email takes {LARGEST_ATTACHMENT:,}. "
                "Publish it with an `output` step instead."
            )
        self._digest = self._ws.files.keep(file)
        lines = [step.message] if step.message else []
        self._content = Content(name, lines, attachment=(name, self._digest))
        self._run, self._position, self._to = run, position, step.readers
        return self._digest

    def write(self, begin: Record, finish: Record) -> None:
        ws, run = self._ws, self._run
        with ws.store.transaction():
            have_it = not_to_mail(ws, run, self._position, self.name, self._digest)
            to = [reader for reader in self._to if reader not in have_it]
            self._recall_replaced(to)
            begin()
            hold_files(ws, run.id, self._digest)
            if to:
                post_about(ws, run, self._position, "send", self._content, Audience(addresses=to))
            if have_it:
                again = command("rerun", str(run.id), "--from", run.step_name(self._position))
                self.note = (f"Queued for {listing(to)}. " if to else "") + (
                    f"Not sent again to {listing(have_it)}, who got this very file from run "
                    f"{max(got.run for got in have_it.values())}. {again} sends it all the same."
                )
            finish()

    def _recall_replaced(self, to: Sequence[str]) -> None:
        """Stops the unsent files that this one corrects, or brings to the same readers."""
        ws, run = self._ws, self._run
        for waiting in unsent_files(ws, run.pipeline):
            earlier = get_run(ws, waiting.run)
            made = ledger.entry(ws, earlier.steps[waiting.position - 1].entry)
            same_day = (earlier.batch or earlier.plan.day) == (run.batch or run.plan.day)
            taken_over = made and made.id in (step.entry for step in run.steps)
            if not (made and made.destination == self.name and same_day) or taken_over:
                continue
            if spared := recall(
                ws, [waiting.notice], to if made.mark == self._digest else self._to
            ):
                note_unsent(ws, earlier, spared, f"run {run.id} replaces it")

"""The results that other programs get: as these objects in Python, and as their fields in JSON.

A field is always there, and None where it does not apply.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import TYPE_CHECKING, TypeVar

from gatepost.engine.english import count, listing

if TYPE_CHECKING:
    from gatepost.engine.checks.runner import CheckResult
    from gatepost.engine.history.records import Run, StepRecord
    from gatepost.engine.overview import Overview, PipelineStatus
    from gatepost.engine.tables.table import LeftOut

Shape = TypeVar("Shape")


@dataclass(frozen=True)
class CheckReport:
    id: str
    type: str
    column: str | None
    condition: str
    status: str
    measured: float | None
    violations: int | None
    skipped: int | None
    undecided: int | None
    """The rows for which its `where` was neither true nor false."""
    message: str
    severity: str
    standing: str
    words: str
    rule: str
    low: float | None
    high: float | None
    accepted: int
    """The rows that break it, but that a person has accepted. They are not among `violations`."""


@dataclass(frozen=True)
class ChangesReport:
    """How the rows at an approval differ from those of the last approved run."""

    added: int
    removed: int
    changed: int | None
    """None with no `key`, since whole rows are compared."""


@dataclass(frozen=True)
class StepReport:
    name: str
    kind: str
    status: str
    rows: int | None
    destination: str | None
    """Where it published."""
    note: str | None
    """Why it is `held` or `not_written`."""
    checks: tuple[CheckReport, ...] | None
    changes: ChangesReport | None
    repeated_keys: int | None
    """Keys that several rows share. Their rows count as added or removed, never as changed."""


@dataclass(frozen=True)
class ControlReport:
    id: str
    type: str
    status: str
    message: str | None


@dataclass(frozen=True)
class LeftOutReport:
    """How many rows of a table's files were not read as data."""

    table: str
    titles: int
    notes: int
    blank_rows: int
    totals: int
    headers: int
    message: str


@dataclass(frozen=True)
class RunReport:
    """A run as it stood at one moment. For a feed with no batch ready, its status is `idle`."""

    id: int | None
    pipeline: str
    batch: str | None
    status: str
    flagged: bool
    late: bool
    fingerprint: str | None
    message: str | None
    steps: tuple[StepReport, ...]
    controls: tuple[ControlReport, ...]
    left_out: tuple[LeftOutReport, ...] = ()


@dataclass(frozen=True)
class AttentionReport:
    kind: str
    pipeline: str | None
    run: int | None
    message: str
    owner: str | None
    """Who has acknowledged it."""
    snoozed_until: datetime | None


@dataclass(frozen=True)
class ArrivalReport:
    due: datetime | None
    state: str | None


@dataclass(frozen=True)
class PipelineReport:
    name: str
    run: RunReport | None
    next_run: datetime | None
    arrival: ArrivalReport | None
    controls: tuple[ControlReport, ...]
    notes: tuple[str, ...]
    after: tuple[str, ...]
    waits_for: tuple[str, ...]
    """Those under `after` that a batch is waiting for now."""
    suspended_until: datetime | None


@dataclass(frozen=True)
class AbsenceReport:
    member: str
    cover: str
    until: datetime


@dataclass(frozen=True)
class StatusReport:
    attention: tuple[AttentionReport, ...]
    warnings: tuple[AttentionReport, ...]
    pipelines: tuple[PipelineReport, ...]
    away: tuple[AbsenceReport, ...]


@dataclass(frozen=True)
class ActReport:
    """What came of an act that is about no single run."""

    status: str
    pipeline: str | None
    batch: str | None
    message: str


@dataclass(frozen=True)
class EvidenceReport:
    """What went into an evidence pack. The counts after `runs` are of files."""

    pipeline: str
    runs: int
    masked: int
    withheld: int
    removed: int
    sha256: str
    """That of the zip, which the audit trail has too."""

    @property
    def summary(self) -> str:
        counts = {"masked": self.masked, "withheld as private": self.withheld}
        counts["no longer kept"] = self.removed
        but = listing(f"{count(files, 'file')} {why}" for why, files in counts.items() if files)
        return f"It holds {count(self.runs, 'run')} of {self.pipeline}{but and f', with {but}'}."


def _picked(shape: type[Shape], fact: object, **given: object) -> Shape:
    """Fills `shape` with the attributes of `fact` that have its fields' names."""
    for name in shape.__annotations__.keys() - given.keys():
        value = getattr(fact, name)
        given[name] = value.value if isinstance(value, Enum) else value
    return shape(**given)


def check_reports(results: Iterable["CheckResult"]) -> tuple[CheckReport, ...]:
    return tuple(_picked(CheckReport, result) for result in results)


def left_out_reports(counts: Mapping[str, "LeftOut"]) -> tuple[LeftOutReport, ...]:
    return tuple(
        _picked(LeftOutReport, own, table=name, message=str(own))
        for name, own in counts.items()
        if own
    )


def _step_report(step: "StepRecord") -> StepReport:
    changes = step.changes
    return _picked(
        StepReport,
        step,
        checks=check_reports(step.checks) if step.kind == "data_check" else None,
        changes=changes and _picked(ChangesReport, changes),
        repeated_keys=changes.repeated_keys if changes and changes.key else None,
    )


def run_report(run: "Run") -> RunReport:
    steps = tuple(map(_step_report, run.steps))
    controls = tuple(_picked(ControlReport, control) for control in run.controls)
    left_out = left_out_reports(
        {name: table.left_out for name, table in (run.tables or {}).items()}
    )
    return _picked(RunReport, run, steps=steps, controls=controls, left_out=left_out)


def idle_report(pipeline: str, message: str, batch: str | None = None) -> RunReport:
    return RunReport(None, pipeline, batch, "idle", False, False, None, message, (), ())


def status_report(view: "Overview") -> StatusReport:
    return StatusReport(
        attention=tuple(_picked(AttentionReport, item) for item in view.attention),
        warnings=tuple(_picked(AttentionReport, item) for item in view.warnings),
        pipelines=tuple(map(_pipeline_report, view.pipelines)),
        away=tuple(_picked(AbsenceReport, absence) for absence in view.absences),
    )


def _pipeline_report(pipeline: "PipelineStatus") -> PipelineReport:
    arrival = pipeline.feed_status.arrival

    def local(moment: datetime | None) -> datetime | None:
        return moment and moment.astimezone(pipeline.file.zone)

    return PipelineReport(
        name=pipeline.name,
        run=run_report(pipeline.run) if pipeline.run else None,
        next_run=local(pipeline.next_run),
        arrival=_picked(ArrivalReport, arrival, due=local(arrival.due)) if arrival else None,
        controls=tuple(_picked(ControlReport, control) for control in pipeline.controls),
        notes=pipeline.notes,
        after=pipeline.file.definition.after,
        waits_for=pipeline.waits_for,
        suspended_until=local(pipeline.suspension.until if pipeline.suspension else None),
    )

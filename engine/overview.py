"""The whole project at a glance: what needs attention, and where each pipeline stands."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from gatepost.engine.controls.facts import ControlStatus
from gatepost.engine.editing.apply import drop_outdated_edits
from gatepost.engine.feeds.status import ControlState, FeedAlerts, FeedStatus, feed_alerts
from gatepost.engine.feeds.tick import tick
from gatepost.engine.history.absences import Absence, absences
from gatepost.engine.history.records import Run, latest_run
from gatepost.engine.history.suspensions import Suspension, covering
from gatepost.engine.project.loader import LoadedProject, PipelineFile
from gatepost.engine.runs.attention import Attention, attention
from gatepost.engine.runs.chains.after import AwaitedBatch, awaited_batches
from gatepost.engine.runs.chains.dependents import follow_upstream
from gatepost.engine.runs.schedule import next_slot
from gatepost.engine.runs.sign_off import review_requests
from gatepost.engine.runs.timers import expire_due
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class PipelineStatus:
    file: PipelineFile
    run: Run | None
    """Its latest run."""
    feed_status: FeedStatus
    controls: tuple[ControlState, ...]
    """Every control of today's definition: from the clock, or else from the latest run."""
    next_run: datetime | None
    at: datetime
    awaited: tuple[AwaitedBatch, ...]
    """The batches that are due to run, and what each waits for."""

    @property
    def suspension(self) -> Suspension | None:
        return covering(self.feed_status.suspensions, self.at)

    @property
    def waits_for(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for one in self.awaited for name in one.pipelines))

    @property
    def notes(self) -> tuple[str, ...]:
        """What keeps it from running, and what else there is to say of its deliveries."""
        coming = (one for one in self.feed_status.suspensions if one.until > self.at)
        said = [f"It {one.describe(self.at, self.file.zone)}" for one in coming]
        said += [] if self.file.definition.feed else [one.message for one in self.awaited[-10:]]
        return (*said, *self.feed_status.notes)

    @property
    def name(self) -> str:
        return self.file.name


@dataclass(frozen=True)
class Overview:
    project: LoadedProject
    at: datetime
    attention: list[Attention]
    absences: list[Absence]
    alerts: list[FeedAlerts]
    """One for each pipeline, in order."""
    _ws: Workspace

    @property
    def warnings(self) -> list[Attention]:
        return [item for one in self.alerts for item in one.warnings]

    def some_pipelines(self, shown: slice) -> list[PipelineStatus]:
        """Returns how these pipelines stand. A list with pages need not work out the rest."""
        with self._ws.store.snapshot():
            return [_status(self._ws, one) for one in self.alerts[shown]]

    @cached_property
    def pipelines(self) -> list[PipelineStatus]:
        return self.some_pipelines(slice(None))


def pipeline_status(ws: Workspace, file: PipelineFile) -> PipelineStatus:
    return _status(ws, feed_alerts(ws, file))


def _status(ws: Workspace, found: FeedAlerts) -> PipelineStatus:
    file, at = found.feed_state.file, found.at
    run, status = latest_run(ws, file.name), found.status()
    judged = run.controls if run else ()
    known = {c.id: ControlState(c.id, c.type, c.status, c.message or "Not judged.") for c in judged}
    known |= {control.id: control for control in status.controls}
    controls = tuple(
        known[c.key]
        if c.enabled and c.key in known
        else ControlState(
            c.key, c.type, ControlStatus.NOT_RUN, "No run yet." if c.enabled else "Switched off."
        )
        for c in file.definition.controls
    )
    awaited = status.awaited or tuple(awaited_batches(ws, file))
    next_run = next_slot(file, at, status.suspensions)
    return PipelineStatus(file, run, status, controls, next_run, at, awaited)


def overview(ws: Workspace, at: datetime | None = None) -> Overview:
    """Returns the project as it stands, with deadlines judged as of `at`. It changes nothing."""
    project, at = ws.project(), at or ws.now()
    with ws.store.snapshot():
        alerts = [feed_alerts(ws, file, at) for file in project.pipelines.values()]
    items = [*attention(ws, project), *(item for one in alerts for item in one.attention)]
    return Overview(project, at, items, absences(ws), alerts, ws)


def catch_up(ws: Workspace) -> None:
    """Notices what a server would have noticed by now, for when there is none. It starts no run."""
    project = ws.project()
    expire_due(ws)
    drop_outdated_edits(ws, project)
    review_requests(ws, project)
    follow_upstream(ws, project)
    tick(ws, project, force=True)

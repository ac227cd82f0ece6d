"""`after`: a batch starts only once each named pipeline has published the same batch."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from gatepost.engine.english import command, listing
from gatepost.engine.errors import Refused
from gatepost.engine.history.upstream import (
    published_run,
    published_under_former_name,
    runs_of_batch,
)
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.runs.chains.basis import why_unfit
from gatepost.engine.workspace import Workspace

_PATIENCE = timedelta(days=1)
"""A pipeline in trouble has notices of its own, so those behind it keep quiet for this long."""
_PATIENCE_FOR_A_FILE = timedelta(hours=1)


@dataclass(frozen=True)
class AwaitedBatch:
    """A batch that is due to run, and what it waits for."""

    batch: str
    since: datetime
    pipelines: tuple[str, ...]
    input: str | None = None
    """The path of a feed's input that is not there yet."""
    causes: tuple[str, ...] = ()
    """Why what some of the `pipelines` have published cannot be built on."""

    @property
    def why(self) -> str:
        """Completes "Batch 2027-05-01 …"."""
        if self.pipelines:
            waiting = f"is waiting for {listing(self.pipelines)} to publish it."
            return " ".join([waiting, *self.causes])
        return f"is waiting for its input {self.input}." if self.input else "is ready to run."

    @property
    def message(self) -> str:
        return f"Batch {self.batch} {self.why}"

    @property
    def overdue_at(self) -> datetime:
        return self.since + (_PATIENCE if self.pipelines else _PATIENCE_FOR_A_FILE)


class NotReady(Refused):
    """A pipeline under `after` has not published the batch."""


def upstream_wait(ws: Workspace, file: PipelineFile, batch: str, since: datetime) -> AwaitedBatch:
    """Says which pipelines under `after` the batch waits for, which may be none."""
    pipelines, causes = [], []
    for name in file.definition.after:
        run = published_run(ws, name, batch)
        if run is None:
            pipelines.append(name)
            if published_under_former_name(ws, name, batch) and not runs_of_batch(ws, name, batch):
                causes.append(
                    f"If {name} published it under a former name, "
                    f"{command('run', name, '--batch', batch)} does so under this one."
                )
        elif cause := why_unfit(ws, name, run, batch):
            pipelines.append(name)
            causes.append(cause)
    return AwaitedBatch(batch, since, tuple(pipelines), causes=tuple(causes))


def require_basis(ws: Workspace, file: PipelineFile, batch: str) -> dict[str, int]:
    """Returns the run that published this batch in each pipeline under `after`."""
    with ws.store.snapshot():
        if (wait := upstream_wait(ws, file, batch, ws.now())).pipelines:
            raise NotReady(wait.message)
        after = file.definition.after
        return {name: run for name in after if (run := published_run(ws, name, batch))}


def await_batch(ws: Workspace, pipeline: str, batch: str) -> None:
    """Has a batch started as soon as it can be."""
    sql = "insert or ignore into awaited (pipeline, batch, since) values (?, ?, ?)"
    ws.store.execute(sql, [pipeline, batch, ws.now()])


def stop_awaiting(ws: Workspace, pipeline: str, batch: str | None) -> None:
    ws.store.execute("delete from awaited where pipeline = ? and batch = ?", [pipeline, batch])


def awaited_batches(ws: Workspace, file: PipelineFile) -> list[AwaitedBatch]:
    """Returns those of a pipeline that is no feed, the oldest first. A feed has its backlog."""
    if file.definition.feed:
        return []
    sql = "select batch, since from awaited where pipeline = ? order by batch"
    return [
        upstream_wait(ws, file, batch, datetime.fromisoformat(since))
        for batch, since in ws.store.execute(sql, [file.name]).fetchall()
    ]

"""The batches that have not been run: which one is next, and what the others wait for."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from gatepost.engine.controls.facts import ControlStatus
from gatepost.engine.controls.ordering import Ordering
from gatepost.engine.english import count, listing
from gatepost.engine.feeds.awaited import awaited
from gatepost.engine.feeds.batches import arrived_at, of_batch
from gatepost.engine.feeds.scan import known_files
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.history.queries import unfinished_runs
from gatepost.engine.history.records import latest_of_batch
from gatepost.engine.runs.chains.after import AwaitedBatch
from gatepost.engine.store.database import Row, moment

MOST_NOTES = 10
_PATIENCE, _PATIENCE_FOR_A_CORRECTION = timedelta(days=1), timedelta(hours=1)
_NOTHING = json.dumps([])
_PENDING = """
from batches b indexed by pending_batches where pending and pipeline = :pipeline and batch >= :since
"""
SKIPPED = """
(batch in (select batch from skips where pipeline = :pipeline)
 or substr(batch, 1, 10) in (select batch from skips where pipeline = :pipeline))
"""


@dataclass(frozen=True)
class Obstacle:
    """Why a batch has not ended."""

    batch: str
    why: str
    """Completes "Batch 2027-05-01 …"."""
    status: ControlStatus
    """What it means for the batches behind it. Healthy while it will pass by itself."""

    @property
    def message(self) -> str:
        return f"Batch {self.batch} {self.why}"


@dataclass(frozen=True)
class Backlog:
    ready: tuple[str, ...]
    barriers: tuple[Obstacle, ...]
    """What later batches must wait for. Empty without the `ordering` control."""
    waiting: tuple[Obstacle, ...]
    unreadable: tuple[Obstacle, ...]
    stalled: tuple[Obstacle, ...]
    """Delivered in part long ago, with no deadline to say so."""
    ignored: tuple[str, ...]
    """Skipped, and delivered all the same."""
    settles_at: datetime | None
    awaited: tuple[AwaitedBatch, ...]
    """Whole, but waiting for another pipeline or for an input."""

    def ahead_of(self, batch: str) -> Obstacle | None:
        earlier = (barrier for barrier in self.barriers if barrier.batch < batch)
        return min(earlier, key=lambda barrier: barrier.batch, default=None)

    @property
    def blocker(self) -> Obstacle | None:
        return self.ahead_of(self.ready[0]) if self.ready else None

    @property
    def next(self) -> str | None:
        return self.ready[0] if self.ready and not self.blocker else None

    @property
    def holding(self) -> str | None:
        if not self.blocker:
            return None
        return f"{self.blocker.message} It holds back {listing(self.ready)}."

    @property
    def notes(self) -> list[str]:
        others = [obstacle.message for obstacle in self.waiting if obstacle != self.blocker]
        if len(others) > MOST_NOTES:
            more = count(len(others) - MOST_NOTES, "earlier batch is", "earlier batches are")
            others = [f"{more} not ready.", *others[-MOST_NOTES:]]
        return [self.holding, *others] if self.holding else others


def obstacle(feed_state: FeedState, row: Row) -> Obstacle | None:
    """Returns what keeps this row of `batches` from being ready."""
    batch = row["batch"]
    if not row["files"]:
        return _unreadable(row)
    if row["lacks"] != _NOTHING:
        lacks = listing(json.loads(row["lacks"]))
        return Obstacle(batch, f"is waiting for {lacks}.", ControlStatus.AT_RISK)
    if row["ready_at"] <= feed_state.row["listed_at"]:
        return None
    if row["error"]:
        return _unreadable(row)
    return Obstacle(batch, _settling(row["ready_at"], feed_state.file.zone), ControlStatus.HEALTHY)


@lru_cache(maxsize=1)
def _settling(ready_at: str, zone: ZoneInfo) -> str:
    """Cached, since all the batches that one look finds settle at the same time."""
    until = datetime.fromisoformat(ready_at).astimezone(zone)
    return f"is settling, and is ready at {until:%H:%M:%S %Z} if its files stay unchanged."


def _unreadable(row: Row) -> Obstacle:
    return Obstacle(row["batch"], f"cannot be copied. {row['error']}", ControlStatus.AT_RISK)


def backlog(feed_state: FeedState, *, on_request: bool = False) -> Backlog:
    """Returns the batches that have not run. A feed that is only watched has them `on_request`."""
    store = feed_state.ws.store
    key = {
        "pipeline": feed_state.name,
        "since": feed_state.since,
        "at": feed_state.row.get("listed_at") or "",
    }
    unready = store.rows(
        f"select * {_PENDING} and not {SKIPPED} "
        "and (ready_at is null or ready_at > :at or error is not null) order by batch",
        key,
    )
    whole: dict[str, str] = {}
    ignored: list[str] = []
    if feed_state.runs_by_itself or on_request:
        sql = f"select batch, ready_at, {SKIPPED} {_PENDING} and ready_at <= :at order by batch"
        for batch, ready_at, skipped in store.execute(sql, key):
            if skipped:
                ignored.append(batch)
            else:
                whole[batch] = ready_at
    held, to_retry = awaited(feed_state, whole)
    kept_back = {one.batch: one for one in held if one.batch not in to_retry}
    ready = [batch for batch in whole if batch not in kept_back]
    waiting = [found for row in unready if (found := obstacle(feed_state, row))]
    waiting += [Obstacle(batch, one.why, ControlStatus.HEALTHY) for batch, one in kept_back.items()]
    ordered = (on_request or ready) and feed_state.enabled(Ordering)
    settling = (row["ready_at"] for row in unready if (row["ready_at"] or "") > key["at"])
    return Backlog(
        ready=tuple(ready),
        barriers=(*_stopped(feed_state), *waiting) if ordered else (),
        waiting=tuple(waiting),
        unreadable=tuple(_unreadable(row) for row in unready if row["error"]),
        stalled=tuple(_stalled(feed_state, unready)),
        ignored=tuple(ignored),
        settles_at=moment(min(settling, default=None)),
        awaited=tuple(held),
    )


def has_next(feed_state: FeedState) -> bool:
    """Whether a batch can start. Every tick asks, so it first rules out the usual answer."""
    key = {"pipeline": feed_state.name, "since": feed_state.since, "at": feed_state.listed_at}
    any_whole = feed_state.ws.store.value(f"select 1 {_PENDING} and ready_at <= :at limit 1", key)
    return bool(any_whole and backlog(feed_state).next)


def _stalled(feed_state: FeedState, unready: Sequence[Row]) -> Iterator[Obstacle]:
    ws, files = feed_state.ws, None
    for row in unready if feed_state.runs_by_itself else ():
        if not row["files"] or row["lacks"] == _NOTHING:
            continue
        has_run = latest_of_batch(ws, feed_state.name, row["batch"]) is not None
        if feed_state.arrival and not has_run:
            continue
        files = files or known_files(feed_state)
        own = of_batch(files, row["batch"])
        patience = _PATIENCE_FOR_A_CORRECTION if has_run else _PATIENCE
        is_overdue = own and arrived_at(own) <= (ws.now() - patience).timestamp()
        if is_overdue and (found := obstacle(feed_state, row)):
            yield found


def _stopped(feed_state: FeedState) -> list[Obstacle]:
    states = {
        "running": ("is running", ControlStatus.HEALTHY),
        "waiting": ("is waiting for approval", ControlStatus.WARNING),
        "paused": ("is paused", ControlStatus.AT_RISK),
    }
    return [
        Obstacle(run.batch, f"{words} in run {run.id}.", status)
        for run in reversed(unfinished_runs(feed_state.ws, feed_state.name))
        for words, status in [states[run.status]]
        if run.batch
    ]

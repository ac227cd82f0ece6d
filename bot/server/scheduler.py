"""Wakes the engine. What is due is worked out from stored facts, never from the timer."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta
from functools import partial

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from gatepost.bot.logs import describe
from gatepost.engine.editing.apply import drop_outdated_edits
from gatepost.engine.escalation import escalate
from gatepost.engine.feeds import tick
from gatepost.engine.feeds.start import start_batch
from gatepost.engine.history.absences import absences
from gatepost.engine.history.records import Run
from gatepost.engine.maintenance.retention import prune_if_due
from gatepost.engine.project.loader import LoadedProject
from gatepost.engine.runs.chains.dependents import follow_upstream, start_awaited
from gatepost.engine.runs.executor import advance, runnable
from gatepost.engine.runs.mistake_notices import report_mistakes
from gatepost.engine.runs.schedule import due_slots, run_slot
from gatepost.engine.runs.sign_off import review_requests
from gatepost.engine.runs.timers import expire_due, remind_due, rewind_timers
from gatepost.engine.workspace import CLOCK_DRIFT, Workspace

TICK_SECONDS = 1
PRUNE_EVERY = timedelta(hours=1)
ESCALATE_EVERY = timedelta(seconds=10)
log = logging.getLogger(__name__)


class Jobs:
    """A bounded pool in which a pipeline has one job at a time, so a slow one starves no other."""

    def __init__(self, workers: int, name: str, on_done: Callable[[], None]) -> None:
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix=name)
        self._on_done = on_done
        self._closed = False
        self._lock = threading.Lock()
        self._active: dict[str, Future[None]] = {}

    def submit(self, key: str, job: Callable[[], object]) -> None:
        with self._lock:
            if key not in self._active and not self._closed:
                self._active[key] = self._pool.submit(self._run, key, job)

    def _run(self, key: str, job: Callable[[], object]) -> None:
        worked = None
        try:
            worked = job()
        except Exception as error:
            log.error("%s: %s", key, describe(error))
        finally:
            with self._lock:
                del self._active[key]
        if worked:
            self._on_done()

    def active(self) -> dict[str, "Future[None]"]:
        with self._lock:
            return {key: job for key, job in self._active.items() if not job.cancelled()}

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._pool.shutdown(wait=False, cancel_futures=True)


class Scheduler:
    def __init__(self, ws: Workspace, workers: int, wake: Callable[[], None]) -> None:
        """`wake` is called, from any thread, when there may be new runs or notices."""
        self.ws = ws
        self.last_tick: datetime | None = None
        self.last_look = ws.now()
        """When the feeds were last watched without trouble."""
        self._wake = wake
        self._reviewed: object = None
        self._escalated_at: datetime | None = None
        self._stopping = threading.Event()
        self._runs = Jobs(workers, "run", wake)
        self._starts = Jobs(workers, "start", wake)
        self._looks = Jobs(1, "look", wake)
        self._chores = Jobs(1, "chore", wake)
        self._pools = (self._chores, self._looks, self._starts, self._runs)
        self._timer = AsyncIOScheduler(timezone=UTC)
        self._ticking = threading.Lock()

    def start(self) -> None:
        self._timer.add_job(
            self.tick,
            "interval",
            seconds=TICK_SECONDS,
            next_run_time=datetime.now(UTC),
            misfire_grace_time=None,
            coalesce=True,
            max_instances=2,
        )
        self._timer.start()

    def tick(self) -> None:
        """Does what is due now. It blocks only briefly, since copying and executing go to pools."""
        if self._stopping.is_set() or not self._ticking.acquire(blocking=False):
            return
        try:
            self._look(self.ws.project())
            self.last_tick = self.ws.now()
        except Exception as error:
            log.error("The scheduler could not look at the project: %s", describe(error))
        finally:
            self._ticking.release()

    def _look(self, project: LoadedProject) -> None:
        ws, now = self.ws, self.ws.now()
        # First, since on a full disk whatever follows may fail, and this may make room.
        self._chores.submit("retention", self._prune)
        ws.last_good.save()
        for mistake in report_mistakes(ws, project):
            log.error("%s", mistake)
        drop_outdated_edits(ws, project)
        if self.last_tick is None or now < self.last_tick - CLOCK_DRIFT:
            rewind_timers(ws)
        expire_due(ws)
        if (terms := (project, absences(ws))) != self._reviewed:
            review_requests(ws, project)
            self._reviewed = terms
        remind_due(ws)
        for name, slot in due_slots(ws, project).items():
            self._starts.submit(name, partial(run_slot, ws, name, slot, now))
        for name in follow_upstream(ws, project):
            self._starts.submit(name, partial(start_awaited, ws, name))
        self._looks.submit("feeds", partial(self._watch_feeds, project))
        self._wake()

    def _watch_feeds(self, project: LoadedProject) -> bool:
        for name in tick.tick(self.ws, project):
            self._runs.submit(name, partial(self._run_next_batch, name))
        self.last_look = now = self.ws.now()
        # After the look, so that nobody is paged for a file that came while the server was down.
        if self._escalated_at is None or abs(now - self._escalated_at) >= ESCALATE_EVERY:
            escalate(self.ws, project)
            self._escalated_at = now
        return False

    def _prune(self) -> None:
        pruned = prune_if_due(self.ws, PRUNE_EVERY)
        if pruned.runs or pruned.files:
            log.info("Retention removed the data of %s runs: %s files.", pruned.runs, pruned.files)

    def _run_next_batch(self, name: str) -> bool:
        """Runs just one batch, so that a backlog starves no other pipeline."""
        self._advance(name)
        if self._stopping.is_set() or not isinstance(start_batch(self.ws, name), Run):
            return False
        self._advance(name)
        return True

    def _advance(self, name: str) -> bool:
        return advance(self.ws, name, wait=False, stopping=self._stopping.is_set)

    def dispatch(self) -> None:
        """Hands every pipeline that has a run to execute to a worker."""
        if not self._stopping.is_set():
            for name in runnable(self.ws):
                self._runs.submit(name, partial(self._advance, name))

    def _jobs(self) -> list["Future[None]"]:
        return [job for pool in self._pools for job in pool.active().values()]

    def queued(self) -> int:
        """How many jobs wait for a free worker."""
        return sum(
            not job.running()
            for pool in (self._starts, self._runs)
            for job in pool.active().values()
        )

    def executing(self) -> list[str]:
        return list(self._runs.active())

    def drain(self) -> None:
        """Blocks until every job has ended, and the runs that they started have too."""
        wait(self._jobs())
        self.dispatch()
        wait(self._jobs())

    async def stop(self, patience: float) -> bool:
        """Lets the steps at work end, and starts no more. Returns whether they all ended."""
        self._stopping.set()
        if self._timer.running:
            # `shutdown` would cancel a tick that is under way, and log that as an error.
            self._timer.pause()
        for pool in self._pools:
            pool.close()
        _, unfinished = await asyncio.to_thread(wait, self._jobs(), patience)
        return not unfinished

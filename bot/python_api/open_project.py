"""Opens a project in this process, and carries its runs on where there may be no server."""

import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar
from zoneinfo import ZoneInfo

from gatepost.bot.python_api.refusals import as_refusals
from gatepost.bot.python_api.values import Data, as_file
from gatepost.bot.settings import Config, load_env_file
from gatepost.engine import waits
from gatepost.engine.connectors import filesystem
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.start import Idle
from gatepost.engine.history.permissions import PYTHON, Actor, local_actor
from gatepost.engine.history.plan import KeptFile, keep_copy
from gatepost.engine.history.queries import unfinished_runs
from gatepost.engine.history.records import UNFINISHED, Run, RunStatus, get_run
from gatepost.engine.history.upstream import run_news
from gatepost.engine.runs.chains.dependents import follow_upstream
from gatepost.engine.runs.executor import advance
from gatepost.engine.runs.timers import expire_due
from gatepost.engine.store.locks import is_marked_as_served
from gatepost.engine.workspace import Workspace

if TYPE_CHECKING:
    from gatepost.engine.overview import Overview

_POLL_SECONDS = 0.5
_P = ParamSpec("_P")
_T = TypeVar("_T")
log = logging.getLogger(__name__)


def open_workspace(
    folder: Path, state: Path | None = None, env: str | None = None, *, keep_last_good: bool = False
) -> Workspace:
    """Opens a project, after reading its `.env`. The environment fills in what is not given."""
    load_env_file(folder)
    if state is None and (named := os.environ.get("GATEPOST_STATE")):
        state = Path(named)
    env = env or os.environ.get("GATEPOST_ENV") or None
    ws = Workspace(folder, state, env=env, keep_last_good=keep_last_good)
    if is_marked_as_served(folder) and not ws.is_served():
        elsewhere = f"A server runs this project with another state than {ws.state}."
        if state is None:
            raise Refused(
                f"{elsewhere} Put the server's GATEPOST_STATE in {folder / '.env'}, where commands "
                "find it too."
            )
        log.warning("%s It will not see what is done here.", elsewhere)
    ws.project()
    return ws


def do_chores(ws: Workspace) -> None:
    """Sends notices and removes old data, since there may be no server to do it."""
    from gatepost.bot.server.courier import deliver_now
    from gatepost.engine.maintenance.retention import prune_if_due

    if run_news(ws):
        follow_upstream(ws, ws.project())
    deliver_now(ws, Config.beside_server(ws.state))
    prune_if_due(ws, timedelta(days=1))


class OpenProject:
    """What the methods of `Project` share."""

    _via = PYTHON

    def __init__(
        self,
        folder: str | os.PathLike[str] = "rules",
        *,
        state: str | os.PathLike[str] | None = None,
        env: str | None = None,
    ) -> None:
        with as_refusals():
            self._ws = open_workspace(Path(folder).absolute(), Path(state) if state else None, env)

    def _overview(self, at: datetime | None) -> "Overview":
        from gatepost.engine.escalation import escalate
        from gatepost.engine.overview import catch_up, overview

        ws = self._ws
        if at and at.tzinfo is None:
            at = at.replace(tzinfo=ZoneInfo(ws.settings().timezone))
        if not ws.is_served():
            catch_up(ws)
            escalate(ws, ws.project())
            do_chores(ws)
        return overview(ws, at)

    def _actor(self, member: str | None) -> Actor:
        return local_actor(member, self._via)

    def _kept(self, source: Data) -> KeptFile:
        with self._ws.files.scratch() as scratch:
            file = as_file(source, scratch / "table.parquet")
            return keep_copy(self._ws, filesystem.locate(Path(), file))

    def _do(
        self, act: Callable[Concatenate[Workspace, _P], _T], *args: _P.args, **keys: _P.kwargs
    ) -> _T:
        """Calls the engine, and sends the notices that come of it."""
        with as_refusals():
            outcome = act(self._ws, *args, **keys)
            do_chores(self._ws)
        return outcome

    def _start(
        self,
        pipeline: str,
        request: Callable[[], Run | Idle],
        timeout: timedelta | None,
        *,
        wait: bool,
    ) -> Run | Idle:
        ws, started = self._ws, list[Run | Idle]()
        deadline = time.monotonic() + (math.inf if timeout is None else timeout.total_seconds())

        def name() -> str:
            return ws.project().pipeline(pipeline).name

        def start_and_execute() -> None:
            started.append(run := request())
            is_running = isinstance(run, Run) and run.status is RunStatus.RUNNING
            advance(ws, name(), wait=is_running, progress=self._on_step)

        _within(start_and_execute, deadline)
        do_chores(ws)
        run = started[0] if started else _being_captured(ws, name())
        if isinstance(run, Idle):
            return run
        run = get_run(ws, run.id)
        return self._wait_for(run, deadline) if wait else run

    def _carry_on(self, run: Run, deadline: float = math.inf) -> Run:
        if run.status in (RunStatus.RUNNING, RunStatus.WITHDRAWN):
            _within(partial(advance, self._ws, run.pipeline, progress=self._on_step), deadline)
        do_chores(self._ws)
        return get_run(self._ws, run.id)

    def _wait_for(self, run: Run, deadline: float) -> Run:
        if run.status in UNFINISHED:
            self._on_wait(run)
        while run.status in UNFINISHED and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            expire_due(self._ws)
            run = get_run(self._ws, run.id)
            if run.status not in (RunStatus.WAITING, RunStatus.PAUSED):
                run = self._carry_on(run, deadline)
        return run

    def _on_step(self, run: Run, position: int) -> None:
        """Called before each step. The terminal shows progress here."""

    def _on_wait(self, run: Run) -> None:
        """Called when waiting for a person begins."""


def _within(work: Callable[[], object], deadline: float) -> None:
    """Works until `deadline`. A step that is cut short starts again with the next command."""
    if deadline == math.inf:
        work()
        return
    with suppress(waits.Abandoned):
        waits.bounded(work, timedelta.max, "The run", unwanted=lambda: time.monotonic() > deadline)


def _being_captured(ws: Workspace, pipeline: str) -> Run:
    for run in unfinished_runs(ws, pipeline, RunStatus.RUNNING):
        if not run.captured:
            return get_run(ws, run.id)
    raise Refused("The time ran out while the inputs were being read, so no run was started.")

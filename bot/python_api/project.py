"""`gatepost.Project`: runs a project's pipelines, and decides their runs."""

import logging
import math
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from gatepost.bot.python_api.refusals import as_refusals
from gatepost.bot.python_api.values import Data, Keys, as_file, key_texts, new_zip, yaml_text
from gatepost.bot.settings import Config, load_env_file
from gatepost.bot.views.results import (
    ActReport,
    EvidenceReport,
    RunReport,
    StatusReport,
    idle_report,
    run_report,
    status_report,
)
from gatepost.engine import waits
from gatepost.engine.connectors import filesystem
from gatepost.engine.controls.feed import Resend
from gatepost.engine.english import count
from gatepost.engine.errors import Refused
from gatepost.engine.feeds import skip, suspension
from gatepost.engine.feeds.request import request_run
from gatepost.engine.feeds.start import Idle
from gatepost.engine.history.permissions import PYTHON, Actor, local_actor, seen_by
from gatepost.engine.history.plan import KeptFile, keep_copy
from gatepost.engine.history.queries import unfinished_runs
from gatepost.engine.history.records import UNFINISHED, Run, RunStatus, get_run
from gatepost.engine.history.upstream import run_news
from gatepost.engine.runs import away, decisions, rerun
from gatepost.engine.runs.chains.dependents import follow_upstream
from gatepost.engine.runs.executor import advance
from gatepost.engine.runs.outputs.withdrawal import not_taken_back
from gatepost.engine.runs.review import accept
from gatepost.engine.runs.review.open_rows import open_in
from gatepost.engine.runs.start import parse_batch
from gatepost.engine.runs.timers import expire_due
from gatepost.engine.runs.unpublished import dismiss_pipeline
from gatepost.engine.store.locks import is_marked_as_served
from gatepost.engine.workspace import Workspace

if TYPE_CHECKING:
    from gatepost.engine.overview import Overview

_POLL_SECONDS = 0.5
log = logging.getLogger(__name__)

Day = str | date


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


class Project:
    """A project folder and its state. It can be used beside a running server.

    Each method does what the command of the same name does: it carries the run on as far as it
    goes, sends the notices, and returns how things stand. A refusal raises `Refused`.
    """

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

    def run(
        self,
        pipeline: str,
        *,
        source: Data | None = None,
        batch: Day | None = None,
        parameters: Mapping[str, Any] | None = None,
        member: str | None = None,
        resend: Resend | None = None,
        wait: bool = False,
        timeout: timedelta | None = None,
    ) -> RunReport:
        """Runs a pipeline once, or a feed's oldest ready batch.

        `source` stands in for the pipeline's own. With `wait`, this stays while the run is waiting
        or paused. After `timeout` it returns the run as it stands, even in the middle of a step.
        """
        ws, began = self._ws, time.monotonic()
        started: Run | Idle | None = None

        def start_and_execute() -> None:
            nonlocal started
            started = request_run(
                ws,
                pipeline,
                self._actor(member),
                batch=_batch(batch),
                source=None if source is None else self._kept(source),
                overrides=yaml_text(parameters or {}),
                resend=resend,
            )
            advance(
                ws,
                _name(ws, pipeline),
                wait=isinstance(started, Run) and started.status is RunStatus.RUNNING,
                progress=self._on_step,
            )

        with as_refusals():
            _within(start_and_execute, timeout)
            do_chores(ws)
            if isinstance(started, Idle):
                return idle_report(pipeline, started.message, started.batch)
            run = get_run(ws, started.id) if started else _being_captured(ws, pipeline)
            deadline = began + (math.inf if timeout is None else timeout.total_seconds())
            return run_report(self._wait_for(run, deadline) if wait else run)

    def approve(
        self, run: int | None, *, member: str | None, reason: str | None = None
    ) -> RunReport:
        """Approves a waiting run. One system user counts once towards a quorum."""
        return self._decide(decisions.approve, run, member, reason)

    def reject(self, run: int | None, *, member: str | None, reason: str | None) -> RunReport:
        """Rejects a waiting run."""
        return self._decide(decisions.reject, run, member, reason)

    def release(self, run: int | None, *, member: str | None, reason: str | None) -> RunReport:
        """Lets a paused run go on."""
        return self._decide(decisions.release, run, member, reason)

    def cancel(self, run: int | None, *, member: str | None, reason: str | None) -> RunReport:
        """Ends an unfinished run."""
        return self._decide(decisions.cancel, run, member, reason)

    def withdraw(self, run: int | None, *, member: str | None, reason: str | None) -> RunReport:
        """Takes back what a run published."""
        report = self._decide(decisions.withdraw, run, member, reason)
        left = not_taken_back(self._ws, get_run(self._ws, _number(run)))
        return replace(report, message=" ".join([report.message or "", *left]))

    def dismiss(
        self, target: int | str, *, batch: Day | None = None, member: str | None, reason: str | None
    ) -> ActReport:
        """Ends the attention items about a run's unpublished data, a batch's, or a pipeline's."""
        ws, actor = self._ws, self._actor(member)
        with as_refusals():
            if isinstance(target, int):
                rows = sum(entry.rows for entry in open_in(ws, get_run(seen_by(ws, actor), target)))
                given_up = f", with {count(rows, 'quarantined row')}" if rows else ""
                run = decisions.dismiss(ws, target, actor, reason)
                done = ActReport(
                    "dismissed",
                    run.pipeline,
                    run.batch,
                    f"Dismissed run {run.id} of {run.pipeline}{given_up}.",
                )
            else:
                day = None if batch is None else parse_batch(_batch(batch) or "")
                done = ActReport(
                    "dismissed", target, day, dismiss_pipeline(ws, target, day, actor, reason)
                )
            do_chores(ws)
        return done

    def rerun(
        self,
        run: int | str,
        step: str,
        *,
        member: str | None,
        batch: Day | None = None,
        reason: str | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> RunReport:
        """Takes stored data through today's definition, from a step.

        `run` is a run's number, or a pipeline's name for its latest run (of `batch`, if given).
        """
        with as_refusals():
            started = rerun.rerun(
                self._ws,
                run,
                step,
                self._actor(member),
                batch=_batch(batch),
                reason=reason,
                overrides=yaml_text(parameters or {}),
            )
            return run_report(self._carry_on(started))

    def skip(
        self, pipeline: str, batch: Day, *, member: str | None, reason: str | None
    ) -> ActReport:
        """Gives up on one batch of a feed."""
        with as_refusals():
            message = skip.skip(
                self._ws, pipeline, _batch(batch) or "", self._actor(member), reason
            )
            do_chores(self._ws)
        return ActReport("skipped", pipeline, _batch(batch) or "", message)

    def unskip(
        self, pipeline: str, batch: Day, *, member: str | None, reason: str | None = None
    ) -> ActReport:
        """Undoes a skip."""
        day = _batch(batch) or ""
        act = partial(skip.unskip, self._ws, pipeline, day, self._actor(member), reason)
        return ActReport("unskipped", pipeline, day, self._do(act))

    def suspend(
        self,
        pipeline: str,
        *,
        until: Day,
        since: Day | None = None,
        member: str | None,
        reason: str | None,
    ) -> ActReport:
        """Plans an outage, from now or from `since`, with no runs and no lateness."""
        end, start, actor = str(until), str(since) if since else None, self._actor(member)
        act = partial(suspension.suspend, self._ws, pipeline, end, actor, reason, start)
        return ActReport("suspended", pipeline, None, self._do(act))

    def resume(self, pipeline: str, *, member: str | None, reason: str | None = None) -> ActReport:
        """Ends a suspension early."""
        act = partial(suspension.resume, self._ws, pipeline, self._actor(member), reason)
        return ActReport("resumed", pipeline, None, self._do(act))

    def acknowledge(
        self, target: int | str, *, member: str | None, reason: str | None = None
    ) -> ActReport:
        """Takes on the attention items of a run or a pipeline, and stops their escalation."""
        from gatepost.engine.escalation import Which, acknowledge

        ws = self._ws
        message = self._do(
            partial(acknowledge, ws, Which.named(target), self._actor(member), reason)
        )
        run = get_run(ws, target) if isinstance(target, int) else None
        pipeline, batch = (run.pipeline, run.batch) if run else (str(target), None)
        return ActReport("acknowledged", pipeline, batch, message)

    def away(
        self, absent: str, *, until: Day, cover: str, member: str | None, reason: str | None = None
    ) -> ActReport:
        """Lets `cover` decide in the place of `absent`, whose last day away is `until`."""
        last_day = _batch(until) or ""
        act = partial(away.away, self._ws, absent, last_day, cover, self._actor(member), reason)
        return ActReport("away", None, None, self._do(act))

    def back(self, absent: str, *, member: str | None, reason: str | None = None) -> ActReport:
        """Ends an absence early."""
        act = partial(away.back, self._ws, absent, self._actor(member), reason)
        return ActReport("back", None, None, self._do(act))

    def accept(
        self,
        run: int | None,
        check: str,
        keys: Keys,
        *,
        until: Day,
        member: str | None,
        reason: str | None,
        step: str | None = None,
    ) -> ActReport:
        """Has the rows with these keys not break a check, through the day `until`."""
        with as_refusals():
            named = accept.NamedRows(_number(run), check, key_texts(keys), step=step)
            said = accept.accept(self._ws, named, self._actor(member), _batch(until), reason)
            return self._acted("accepted", named.run, said)

    def stop_accepting(
        self,
        run: int | None,
        check: str,
        keys: Keys,
        *,
        member: str | None,
        reason: str | None,
        step: str | None = None,
    ) -> ActReport:
        """Ends an acceptance before its date."""
        with as_refusals():
            named = accept.NamedRows(_number(run), check, key_texts(keys), step=step)
            said = accept.stop_accepting(self._ws, named, self._actor(member), reason)
            return self._acted("not_accepted", named.run, said)

    def evidence(
        self,
        pipeline: str,
        output: str | os.PathLike[str],
        *,
        since: Day | None = None,
        until: Day | None = None,
        member: str | None = None,
    ) -> EvidenceReport:
        """Writes an auditor's pack to a new zip file."""
        from gatepost.bot.views.pack.archive import write_pack

        with as_refusals(), new_zip(Path(output)) as draft:
            actor = self._actor(member)
            return write_pack(self._ws, pipeline, _batch(since), _batch(until), actor, draft)

    def _acted(self, status: str, run_id: int, message: str) -> ActReport:
        do_chores(self._ws)
        run = get_run(self._ws, run_id)
        return ActReport(status, run.pipeline, run.batch, message)

    def show(self, run: int | None) -> RunReport:
        """Returns a run as it stands now."""
        with as_refusals():
            expire_due(self._ws)
            return run_report(get_run(self._ws, _number(run)))

    def status(self, at: datetime | None = None) -> StatusReport:
        """Returns what needs attention, and where each pipeline stands, now or at `at`."""
        with as_refusals():
            return status_report(self._overview(at))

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

    def _do(self, act: Callable[[], str]) -> str:
        with as_refusals():
            message = act()
            do_chores(self._ws)
        return message

    def _actor(self, member: str | None) -> Actor:
        return local_actor(member, self._via)

    def _kept(self, source: Data) -> KeptFile:
        with self._ws.files.scratch() as scratch:
            file = as_file(source, scratch / "table.parquet")
            return keep_copy(self._ws, filesystem.locate(Path(), file))

    def _decide(
        self,
        decide: Callable[[Workspace, int, Actor, str | None], Run],
        run: int | None,
        member: str | None,
        reason: str | None,
    ) -> RunReport:
        with as_refusals():
            try:
                decided = decide(self._ws, _number(run), self._actor(member), reason)
            except Refused:
                # The attempt may have found that the request has expired, which is news too.
                do_chores(self._ws)
                raise
            return run_report(self._carry_on(decided))

    def _carry_on(self, run: Run, timeout: timedelta | None = None) -> Run:
        if run.status in (RunStatus.RUNNING, RunStatus.WITHDRAWN):
            _within(partial(advance, self._ws, run.pipeline, progress=self._on_step), timeout)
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
                left = deadline - time.monotonic()
                run = self._carry_on(run, timedelta(seconds=left) if left < math.inf else None)
        return run

    def _on_step(self, run: Run, position: int) -> None:
        """Called before each step. The terminal shows progress here."""

    def _on_wait(self, run: Run) -> None:
        """Called when waiting for a person begins."""


def _within(work: Callable[[], object], timeout: timedelta | None) -> None:
    """Works until `timeout`. A step that is cut short starts again with the next command."""
    if timeout is None:
        work()
        return
    deadline = time.monotonic() + timeout.total_seconds()
    with suppress(waits.Abandoned):
        waits.bounded(work, timedelta.max, "The run", unwanted=lambda: time.monotonic() > deadline)


def _name(ws: Workspace, pipeline: str) -> str:
    return ws.project().pipeline(pipeline).name


def _being_captured(ws: Workspace, pipeline: str) -> Run:
    for run in unfinished_runs(ws, _name(ws, pipeline), RunStatus.RUNNING):
        if not run.captured:
            return get_run(ws, run.id)
    raise Refused("The time ran out while the inputs were being read, so no run was started.")


def _batch(batch: Day | None) -> str | None:
    """Returns a day or a batch as text. A midnight is its date, since pandas gives dates so."""
    if isinstance(batch, datetime) and (batch.hour, batch.minute, batch.second) == (0, 0, 0):
        batch = batch.date()
    return None if batch is None else yaml_text(batch)


def _number(run: int | None) -> int:
    if run is None:
        raise Refused("No run was started, so there is none to name.")
    return run

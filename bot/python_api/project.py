"""`gatepost.Project`: runs a project's pipelines, and decides their runs."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from gatepost.bot.python_api.open_project import OpenProject, do_chores
from gatepost.bot.python_api.refusals import as_refusals
from gatepost.bot.python_api.values import (
    Data,
    Day,
    Keys,
    day_text,
    key_texts,
    new_zip,
    run_number,
    yaml_text,
)
from gatepost.bot.views.results import (
    ActReport,
    EvidenceReport,
    RunReport,
    StatusReport,
    idle_report,
    run_report,
    status_report,
)
from gatepost.engine.controls.feed import Resend
from gatepost.engine.english import count
from gatepost.engine.errors import Refused
from gatepost.engine.feeds import skip, suspension
from gatepost.engine.feeds.request import request_run
from gatepost.engine.feeds.start import Idle
from gatepost.engine.history.permissions import Actor, seen_by
from gatepost.engine.history.records import Run, get_run
from gatepost.engine.runs import away, decisions, rerun
from gatepost.engine.runs.outputs.withdrawal import not_taken_back
from gatepost.engine.runs.review import accept
from gatepost.engine.runs.review.open_rows import open_in
from gatepost.engine.runs.start import parse_batch
from gatepost.engine.runs.timers import expire_due
from gatepost.engine.runs.unpublished import dismiss_pipeline
from gatepost.engine.workspace import Workspace


class Project(OpenProject):
    """A project folder and its state. It can be used beside a running server.

    Each method does what the command of the same name does: it carries the run on as far as it
    goes, sends the notices, and returns how things stand. A refusal raises `Refused`.
    """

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

        def request() -> Run | Idle:
            return request_run(
                self._ws,
                pipeline,
                self._actor(member),
                batch=day_text(batch),
                source=None if source is None else self._kept(source),
                overrides=yaml_text(parameters or {}),
                resend=resend,
            )

        with as_refusals():
            run = self._start(pipeline, request, timeout, wait=wait)
            if isinstance(run, Idle):
                return idle_report(pipeline, run.message, run.batch)
            return run_report(run)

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
        left = not_taken_back(self._ws, get_run(self._ws, run_number(run)))
        return replace(report, message=" ".join([report.message or "", *left]))

    def dismiss(
        self, target: int | str, *, batch: Day | None = None, member: str | None, reason: str | None
    ) -> ActReport:
        """Ends the attention items about a run's unpublished data, a batch's, or a pipeline's."""
        ws, actor = self._ws, self._actor(member)
        if not isinstance(target, int):
            with as_refusals():
                day = None if batch is None else parse_batch(day_text(batch))
            message = self._do(dismiss_pipeline, target, day, actor, reason)
            return ActReport("dismissed", target, day, message)
        with as_refusals():
            rows = sum(entry.rows for entry in open_in(ws, get_run(seen_by(ws, actor), target)))
        run = self._do(decisions.dismiss, target, actor, reason)
        given_up = f", with {count(rows, 'quarantined row')}" if rows else ""
        message = f"Dismissed run {run.id} of {run.pipeline}{given_up}."
        return ActReport("dismissed", run.pipeline, run.batch, message)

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
                batch=day_text(batch),
                reason=reason,
                overrides=yaml_text(parameters or {}),
            )
            return run_report(self._carry_on(started))

    def skip(
        self, pipeline: str, batch: Day, *, member: str | None, reason: str | None
    ) -> ActReport:
        """Gives up on one batch of a feed."""
        message = self._do(skip.skip, pipeline, day_text(batch), self._actor(member), reason)
        return ActReport("skipped", pipeline, day_text(batch), message)

    def unskip(
        self, pipeline: str, batch: Day, *, member: str | None, reason: str | None = None
    ) -> ActReport:
        """Undoes a skip."""
        message = self._do(skip.unskip, pipeline, day_text(batch), self._actor(member), reason)
        return ActReport("unskipped", pipeline, day_text(batch), message)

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
        message = self._do(suspension.suspend, pipeline, end, actor, reason, start)
        return ActReport("suspended", pipeline, None, message)

    def resume(self, pipeline: str, *, member: str | None, reason: str | None = None) -> ActReport:
        """Ends a suspension early."""
        message = self._do(suspension.resume, pipeline, self._actor(member), reason)
        return ActReport("resumed", pipeline, None, message)

    def acknowledge(
        self, target: int | str, *, member: str | None, reason: str | None = None
    ) -> ActReport:
        """Takes on the attention items of a run or a pipeline, and stops their escalation."""
        from gatepost.engine.escalation import Which, acknowledge

        message = self._do(acknowledge, Which.named(target), self._actor(member), reason)
        if isinstance(target, int):
            return self._about_run("acknowledged", target, message)
        return ActReport("acknowledged", target, None, message)

    def away(
        self, absent: str, *, until: Day, cover: str, member: str | None, reason: str | None = None
    ) -> ActReport:
        """Lets `cover` decide in the place of `absent`, whose last day away is `until`."""
        message = self._do(away.away, absent, day_text(until), cover, self._actor(member), reason)
        return ActReport("away", None, None, message)

    def back(self, absent: str, *, member: str | None, reason: str | None = None) -> ActReport:
        """Ends an absence early."""
        message = self._do(away.back, absent, self._actor(member), reason)
        return ActReport("back", None, None, message)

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
        named = accept.NamedRows(run_number(run), check, key_texts(keys), step=step)
        said = self._do(accept.accept, named, self._actor(member), day_text(until), reason)
        return self._about_run("accepted", named.run, said)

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
        named = accept.NamedRows(run_number(run), check, key_texts(keys), step=step)
        said = self._do(accept.stop_accepting, named, self._actor(member), reason)
        return self._about_run("not_accepted", named.run, said)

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
            return write_pack(self._ws, pipeline, day_text(since), day_text(until), actor, draft)

    def show(self, run: int | None) -> RunReport:
        """Returns a run as it stands now."""
        with as_refusals():
            expire_due(self._ws)
            return run_report(get_run(self._ws, run_number(run)))

    def status(self, at: datetime | None = None) -> StatusReport:
        """Returns what needs attention, and where each pipeline stands, now or at `at`."""
        with as_refusals():
            return status_report(self._overview(at))

    def _about_run(self, status: str, run_id: int, message: str) -> ActReport:
        run = get_run(self._ws, run_id)
        return ActReport(status, run.pipeline, run.batch, message)

    def _decide(
        self,
        decide: Callable[[Workspace, int, Actor, str | None], Run],
        run: int | None,
        member: str | None,
        reason: str | None,
    ) -> RunReport:
        with as_refusals():
            try:
                decided = decide(self._ws, run_number(run), self._actor(member), reason)
            except Refused:
                # The attempt may have found that the request has expired, which is news too.
                do_chores(self._ws)
                raise
            return run_report(self._carry_on(decided))

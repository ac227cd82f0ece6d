"""Gathers what an auditor needs of one pipeline over a period."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

from gatepost.engine.config.yaml_text import WIDTH, block
from gatepost.engine.controls.arrival import ArrivalState
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.status import Deadline, calendar
from gatepost.engine.history import audit
from gatepost.engine.history.audit import Entry, trail
from gatepost.engine.history.ledger import Restore, restores
from gatepost.engine.history.permissions import Actor, seen_by
from gatepost.engine.history.queries import pipelines_on_record, runs_within
from gatepost.engine.history.records import Run, get_run, history
from gatepost.engine.workspace import Workspace

_FIRST_DAY, _LAST_DAY = date(1971, 1, 1), date(2199, 12, 31)
_MISSED = (ArrivalState.DELAYED, ArrivalState.BREACHED, ArrivalState.MISSING)
_EDITS = ("add", "edit", "remove", "drop_edit", "export", "set", "accept", "stop_accepting")
_NO_RUN = ("miss", "skip", "unskip", "suspend", "resume")
_PASSWORD = re.compile(r"(?<=://)[^/@\s]*:[^/@\s]*(?=@)")
_SECRETS = ("webhook", "pager")


@dataclass(frozen=True)
class DefinitionChange:
    """How a run's definition differs from that of the run before it."""

    run: Run
    earlier: int
    lines: Sequence[str]
    """A unified diff, without its headings."""


@dataclass(frozen=True)
class Pack:
    project: str
    pipeline: str
    since: date | None
    until: date
    zone: ZoneInfo
    made_at: datetime
    made_by: str
    runs: Sequence[Run]
    """Those that started in the period, or whose batch lies in it."""
    withheld_runs: int
    """Those whose own `access` shuts the maker out."""
    entries: Sequence[Entry]
    """The audit trail of the period, and all of those runs' own."""
    deadlines: Sequence[Deadline] | None
    """Those that were missed. None if the pipeline's definition is no longer there to say."""
    definition_changes: Sequence[DefinitionChange]
    restores: Sequence[Restore]
    """Those that may have lost records of the period, or of its runs."""

    @property
    def period(self) -> str:
        return f"{self.since} to {self.until}" if self.since else f"up to {self.until}"

    @property
    def edits(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.action in _EDITS]

    @property
    def gaps(self) -> list[Entry]:
        """Why there is no run, where there might have been one."""
        return [entry for entry in self.entries if entry.action in _NO_RUN]


def gather_pack(
    ws: Workspace, pipeline: str, since: str | None, until: str | None, actor: Actor
) -> Pack:
    """Gathers a period's records, with both its days. The pipeline may have been removed."""
    ws = seen_by(ws, actor)
    project = ws.project()
    if pipeline not in pipelines_on_record(ws):
        pipeline = project.pipeline(pipeline).name
    file = project.pipelines.get(pipeline)
    zone = file.zone if file else ZoneInfo(project.settings.timezone)
    today = ws.today(zone)
    first, last = _day(since) or _FIRST_DAY, _day(until) or today
    if last < first:
        raise Refused(f"{last} is before {first}, so there is nothing between them.")
    start, end = (
        datetime.combine(d, time.min, zone).astimezone(UTC)
        for d in (first, last + timedelta(days=1))
    )
    ids, runs = runs_within(ws, pipeline, (start, end), (str(first), str(last))), []
    for run_id in ids:
        with suppress(Refused):
            runs.append(get_run(ws, run_id))
    entries = {
        entry.id: entry
        for entry in trail(ws, since=start, until=end)
        if entry.pipeline == pipeline or (entry.pipeline is None and entry.action in _EDITS)
    }
    entries |= {entry.id: entry for run in runs for entry in trail(ws, run=run.id)}
    due = calendar(ws, file, first, min(last, today), every_control=True) if file else None
    last_news = max([end, *(run.updated_at for run in runs)])
    return Pack(
        project=project.settings.name,
        pipeline=pipeline,
        since=_day(since),
        until=last,
        zone=zone,
        made_at=ws.now(),
        made_by=actor.name,
        runs=runs,
        withheld_runs=len(ids) - len(runs),
        entries=[entries[id_] for id_ in sorted(entries)],
        deadlines=None if due is None else [one for one in due if one.state in _MISSED],
        definition_changes=list(_definition_changes(ws, runs)),
        restores=[
            one
            for one in restores(ws)
            if pipeline in one.pipelines and one.at >= start and one.backed_up_at <= last_news
        ],
    )


def record_pack(ws: Workspace, pack: Pack, actor: Actor, digest: str) -> None:
    """Audits a pack with its hash, so that it can be shown to be the one that was made."""
    detail = f"{pack.period}, runs: {len(pack.runs):,}, SHA-256 {digest}"
    audit.record(ws, actor, "evidence", pack.pipeline, detail=detail)


def _day(text: str | None) -> date | None:
    if not text:
        return None
    with suppress(ValueError):
        return min(max(date.fromisoformat(text.strip()), _FIRST_DAY), _LAST_DAY)
    raise Refused(f'"{text}" is not a date. Write one such as 2027-01-04.')


def definition_text(run: Run) -> str:
    """Returns the run's own definition as YAML, with the values of its parameters as comments."""
    lines = block(_without_secrets(run.plan.definition), WIDTH)
    lines += [f"# ${name} = {value!r}" for name, value in run.plan.parameters.items()]
    lines += [
        f"# {name} has the SHA-256 {digest}"
        for files in run.plan.code.values()
        for name, digest in files.items()
    ]
    return "\n".join([*lines, ""])


def _without_secrets(written: Any) -> Any:
    """Returns a definition without the tokens and passwords that its addresses may hold."""
    if isinstance(written, list):
        return [_without_secrets(item) for item in written]
    if not isinstance(written, dict):
        return _PASSWORD.sub("(withheld)", written) if isinstance(written, str) else written
    return {
        key: "(withheld)"
        if key in _SECRETS and isinstance(value, str) and "://" in value
        else _without_secrets(value)
        for key, value in written.items()
    }


def _definition_changes(ws: Workspace, runs: Sequence[Run]) -> Iterator[DefinitionChange]:
    """Yields how each run's definition differs from the last. This shows edits of the file too."""
    before = history(ws, runs[0].pipeline, before=runs[0].id, limit=1) if runs else []
    texts = ((run, definition_text(run).splitlines()) for run in (*before, *runs))
    for (earlier, old), (run, new) in pairwise(texts):
        if old != new:
            lines = [*difflib.unified_diff(old, new, n=2, lineterm="")][2:]
            yield DefinitionChange(run, earlier.id, [li for li in lines if not li.startswith("@@")])

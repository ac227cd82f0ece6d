"""Which run stands for a pipeline's batch, and which runs were built on it.

Here a run with no batch belongs to the batch of its day.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from gatepost.engine.errors import GatepostError
from gatepost.engine.history.queries import run_line
from gatepost.engine.history.records import Run, RunStatus, stored_run
from gatepost.engine.history.renames import is_gone, may_be_former_name, may_replace
from gatepost.engine.workspace import Workspace

_DAY_OF_RUN = "json_extract(plan, '$.day')"


def runs_of_batch(ws: Workspace, pipeline: str, batch: str) -> list[tuple[int, str]]:
    """Returns the id and status of each, the newest first."""
    sql = f"""
        select id, status from runs indexed by runs_by_period
        where pipeline = :pipeline and period = :batch
        union all
        select id, status from runs indexed by runs_by_start
        where pipeline = :pipeline and created_at >= :eve and period = '' and {_DAY_OF_RUN} = :batch
    """
    eve = max(date.fromisoformat(batch[:10]), date(1970, 1, 2)) - timedelta(days=1)
    found = ws.store.execute(sql, {"pipeline": pipeline, "batch": batch, "eve": eve.isoformat()})
    return sorted(map(tuple, found), reverse=True)


def published_run(ws: Workspace, pipeline: str, batch: str) -> int | None:
    """Returns the batch's latest run that has succeeded, and has not been withdrawn."""
    runs = runs_of_batch(ws, pipeline, batch)
    return next((run for run, status in runs if status == RunStatus.SUCCEEDED), None)


def later_runs(ws: Workspace, run: int, batch: str) -> list[tuple[int, str]]:
    """Returns the batch's runs since this one, the newest first, under any name of its pipeline."""
    own = ws.store.value("select pipeline from runs where id = ?", [run])
    sql = (
        "select distinct pipeline from runs indexed by runs_of_period "
        "where period in (?, '') and id > ?"
    )
    found = [
        (later, status)
        for name in ws.store.values(sql, [batch, run])
        if name == own or may_be_former_name(ws, own, name) or may_be_former_name(ws, name, own)
        for later, status in runs_of_batch(ws, name, batch)
        if later > run
        and (name == own or may_replace(ws, stored_run(ws, later), stored_run(ws, run)))
    ]
    return sorted(found, reverse=True)


def replacement(ws: Workspace, run: int, batch: str) -> int | None:
    """Returns the latest of the `later_runs` that has succeeded, and has not been withdrawn."""
    runs = later_runs(ws, run, batch)
    return next((later for later, status in runs if status == RunStatus.SUCCEEDED), None)


def has_unjudged_delivery(ws: Workspace, pipeline: str, batch: str) -> bool:
    """Whether a feed that is still watched has seen files of this batch that it has not run."""
    sql = (
        "select 1 from batches join watches using (pipeline) where pipeline = ? and batch = ? "
        "and pending and judged_definition is not null"
    )
    return bool(ws.store.value(sql, [pipeline, batch]))


def batch_of(ws: Workspace, run: int) -> str:
    return str(
        ws.store.value(f"select coalesce(batch, {_DAY_OF_RUN}) from runs where id = ?", [run])
    )


def record_basis(ws: Workspace, run: Run, basis: Mapping[str, int]) -> None:
    """Records what a run was built on, under the run that copied the data, so reruns share it."""
    for pipeline, upstream in basis.items():
        ws.store.put("built_on", run=run.captured or run.id, pipeline=pipeline, upstream=upstream)
    note_news(ws, run.id)


class UpstreamLink(NamedTuple):
    pipeline: str
    built_on: int
    current: int | None
    """The run that stands for that pipeline's batch now."""
    through: str
    """The pipeline under `after` that leads to it. The others may be hidden from its team."""


def chain_of(ws: Workspace, run: int, batch: str) -> list[UpstreamLink]:
    """Returns what a run was built on, what that was built on, and so on, the nearest first."""
    sql = """
        select pipeline, upstream from built_on
        where run = (select coalesce(captured, id) from runs where id = ?) order by pipeline
    """
    links, below = [], {run: ""}
    for one in (queue := [run]):
        for pipeline, built_on in ws.store.execute(sql, [one]).fetchall():
            names = [*_new_names(ws, pipeline, one), pipeline]
            published = [published_run(ws, name, batch) for name in names]
            current = max(
                filter(None, [*published, replacement(ws, built_on, batch)]), default=None
            )
            latest = run_line(ws, current or built_on).pipeline
            name = names[0] if is_gone(ws, latest) else latest
            through = below[one] or name
            links.append(UpstreamLink(name, built_on, current, through))
            if current and current not in below:
                below[current] = through
                queue.append(current)
    return links


def _new_names(ws: Workspace, upstream: str, run: int) -> list[str]:
    """Returns the names that `upstream` may have now, going by today's `after` of the run."""
    if is_gone(ws, upstream):
        own = stored_run(ws, run)
        with suppress(GatepostError):
            today = ws.unlimited.project(own.pipeline).pipeline(own.pipeline).definition.after
            added = (name for name in today if name not in own.plan.pipeline.after)
            return [name for name in added if may_be_former_name(ws, upstream, name)]
    return []


def published_under_former_name(ws: Workspace, pipeline: str, batch: str) -> list[int]:
    """Returns the runs that may have published this batch before the pipeline's rename."""
    sql = (
        "select max(id), pipeline from runs indexed by runs_of_period "
        "where period = ? and status = ? group by pipeline"
    )
    others = ws.store.execute(sql, [batch, RunStatus.SUCCEEDED]).fetchall()
    return [run for run, old in others if may_be_former_name(ws, old, pipeline)]


class RunNews(NamedTuple):
    run: int
    pipeline: str
    batch: str


def note_news(ws: Workspace, run: int) -> None:
    """Notes a change that may matter to `after`, until `follow_upstream` has dealt with it."""
    ws.store.put("run_news", run=run)


def run_news(ws: Workspace) -> list[RunNews]:
    sql = (
        f"select run, pipeline, coalesce(batch, {_DAY_OF_RUN}) "
        "from run_news cross join runs on id = run order by run"
    )
    return [RunNews(*row) for row in ws.store.execute(sql)]


def clear_news(ws: Workspace) -> None:
    ws.store.execute("delete from run_news")

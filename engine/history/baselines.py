"""The figures of data that got past a step, for later data to be compared with.

Data that was rejected or withdrawn is never a baseline, unless a rerun has published it since.
"""

import json
from collections.abc import Callable, Sequence
from datetime import date
from functools import cache
from typing import Any

from gatepost.engine.checks.base import ROWS, Measure
from gatepost.engine.checks.runner import CheckResult
from gatepost.engine.history.records import Run, get_run
from gatepost.engine.store.database import Row
from gatepost.engine.workspace import Workspace

_MOST_KEPT = 3000
"""How far back history reaches: four months of hourly batches, or eight years of daily ones."""
_UNACCEPTED = "unaccepted"
_STANDING = """
    b.pipeline = :pipeline and r.status not in ('rejected', 'withdrawn') and b.captured not in (
        select refused.captured from runs refused indexed by runs_by_status
        where refused.status in ('rejected', 'withdrawn') and refused.pipeline = :pipeline
          and refused.captured is not null and not exists (
              select 1 from runs later indexed by runs_by_batch
              where later.pipeline = :pipeline and later.batch is refused.batch
                and later.id > refused.id and later.captured = refused.captured
                and later.status = 'succeeded'))
"""


def remember(ws: Workspace, run: Run, step: str, summary: dict[str, Any]) -> None:
    key = {"pipeline": run.pipeline, "step": step, "batch": run.batch or ""}
    ws.store.put("baselines", captured=run.captured, run=run.id, summary=summary, **key)


def remember_measures(
    ws: Workspace, run: Run, position: int, results: Sequence[CheckResult], *, accepted: bool
) -> None:
    """Keeps what a Data Check measured, once its data goes on. The row count is always kept.

    It is `accepted` if the Data Check passed, or a person released it.
    """
    kept = [result for result in results if result.series and result.measured is not None]
    summary: dict[str, Any] = {ROWS: run.tables_before(position)["input"].rows}
    summary |= {str(result.series): result.measured for result in kept}
    if not accepted and (failed := [r.series for r in kept if r.failing]):
        summary[_UNACCEPTED] = failed
    remember(ws, run, run.steps[position - 1].name, summary)


def _before(
    ws: Workspace, run: Run, steps: Sequence[str], limit: int, *, own_data: bool = False
) -> list[Row]:
    """Returns earlier baselines, newest first. With no batch, others with none come first."""
    values = {
        "pipeline": run.pipeline,
        "steps": json.dumps(steps),
        "batch": run.batch or "",
        "captured": (run.captured or 0) + own_data,
    }
    order = "b.batch desc, b.captured desc"
    select = f"""
        select b.*, json_extract(r.plan, '$.day') as day
        from baselines b join runs r on r.id = b.run
        where b.step in (select value from json_each(:steps)) and {_STANDING} and
    """
    earlier = f"{select} (b.batch, b.captured) < (:batch, :captured) order by {order} limit {limit}"
    rows = ws.store.rows(earlier, values)
    if run.batch is None and len(rows) < limit:
        batches = f"{select} b.batch > '' and b.captured < :captured order by {order} limit {limit}"
        rows += ws.store.rows(batches, values)
    return rows[:limit]


def earlier(
    ws: Workspace, run: Run, step: str, *, own_data: bool = False
) -> tuple[int, dict[str, Any]] | None:
    """The baseline of a step: the last run that got past it, and that run's figures.

    With `own_data`, that may be a run on the same data, which this one reruns.
    """
    rows = _before(ws, run, [step], 1, own_data=own_data)
    return (rows[0]["run"], json.loads(rows[0]["summary"])) if rows else None


def last_approved_files(ws: Workspace) -> list[str]:
    """Returns the tables that the next requests will be compared with."""
    sql = """
        select file from (
            select json_extract(s.data, '$.file') as file, row_number() over (
                partition by b.pipeline, b.step, b.batch = '' order by b.batch desc, b.captured desc
            ) as age
            from baselines b join runs r on r.id = b.run
            join steps s on s.run = b.run and s.name = b.step and s.kind = 'checkpoint'
            where r.status not in ('rejected', 'withdrawn'))
        where age = 1 and file is not null
    """
    return ws.store.values(sql)


def measure_history(
    ws: Workspace, run: Run, position: int
) -> Callable[[str], list[Measure]] | None:
    """Returns a look-up of what a check measured here before. None for a pipeline's first data."""
    sql = "select distinct step from baselines where pipeline = ?"
    steps = ws.store.values(sql, [run.pipeline])
    if not any(_before(ws, run, [step], 1) for step in steps):
        return None

    @cache
    def summaries() -> list[tuple[Row, dict[str, Any]]]:
        names = [step for step in steps if is_same_place(ws, run, position, step)]
        by_data = {(r["batch"], r["captured"]): r for r in _before(ws, run, names, _MOST_KEPT)}
        return [(row, json.loads(row["summary"])) for row in reversed(by_data.values())]

    def history(series: str) -> list[Measure]:
        return [
            Measure(
                date.fromisoformat(row["day"]),
                row["batch"] or None,
                summary[series],
                accepted=series not in summary.get(_UNACCEPTED, ()),
            )
            for row, summary in summaries()
            if series in summary
        ]

    return history


def is_same_place(ws: Workspace, run: Run, position: int, step: str) -> bool:
    """Whether `step` is the Data Check at this position, now or under an earlier name.

    One that is gone was this one if as many steps had reshaped the table before it.
    """
    if step in (names := [record.name for record in run.steps]):
        return names[position - 1 : position] == [step]
    sql = "select max(run) from baselines where pipeline = ? and step = ?"
    old = get_run(ws.unlimited, ws.store.value(sql, [run.pipeline, step]))
    was = old.position_of(step)
    return old.steps[was - 1].kind == "data_check" and _depth(old, was) == _depth(run, position)


def _depth(run: Run, position: int) -> int:
    return sum(step.makes_table for step in run.plan.pipeline.steps[: position - 1])

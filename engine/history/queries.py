"""Small questions about runs. SQL on their tables lives in this package, and nowhere else."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.history.records import (
    Hold,
    Run,
    RunStatus,
    get_hold,
    get_run,
    in_sight,
    masked_text,
)
from gatepost.engine.store.database import moment, stamp, where_clause
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class RunLine:
    id: int
    pipeline: str
    batch: str | None
    status: str
    flagged: bool
    message: str | None
    created_at: datetime


_SEARCHED = """
    pipeline || ' ' || coalesce(batch, substr(created_at, 1, 10)) || ' ' || fingerprint || ' '
    || coalesce(message, '') || ' ' || coalesce((
        select group_concat(atom, ' ') from json_tree(plan, '$.inputs') where key = 'name'), '')
"""


def run_lines(
    ws: Workspace,
    *,
    pipeline: str | None = None,
    status: str | None = None,
    search: str = "",
    before: int | None = None,
    limit: int,
) -> list[RunLine]:
    """Returns a summary of each run, the newest first. `before` is the id of the last run seen.

    `search` is a run's number, or a part of its batch, day, message, fingerprint or a file's name.
    """
    tests = {"pipeline = ?": pipeline, "status = ?": status, "id < ?": before} | in_sight(ws)
    if number := re.fullmatch(r"(?:run |#)([0-9]{1,15})|([0-9]{1,7})", search, re.IGNORECASE):
        tests["id = ?"] = int(number[1] or number[2])
    elif search:
        tests[f"instr(lower({_SEARCHED}), lower(?))"] = search
    where, values = where_clause(tests)
    # The ids come from an index alone, so only the rows that are shown get read.
    index = "indexed by runs_by_status" if status else ""
    ids = f"select id from runs {index} where {where} order by id desc"
    rows = ws.store.rows(
        "select id, pipeline, batch, status, flagged, message, created_at from runs "
        f"where id in ({ids} limit ?) order by id desc",
        [*values, limit],
    )
    for row in rows:
        row |= {"flagged": bool(row["flagged"]), "created_at": moment(row["created_at"])}
        if row["status"] == RunStatus.PAUSED:
            row["message"] = masked_text(ws, row["id"], row["message"])
    return [RunLine(**row) for row in rows]


def latest_by_day(ws: Workspace, pipeline: str, first: str, last: str) -> dict[str, int]:
    """The latest run of each business date from `first` to `last`."""
    rows = ws.store.rows(
        "select substr(batch, 1, 10) as day, max(id) as id from runs "
        "where pipeline = ? and batch between ? and ? group by day",
        [pipeline, first, f"{last}~"],
    )
    return {row["day"]: row["id"] for row in rows}


_UNFINISHED = "status in ('running', 'waiting', 'paused')"

HOLD_STATUS = "(select status from holds where id = n.hold)"
"""For queries on `notices n`: the status of the stop that a notice is about."""


def status_of(ws: Workspace, run: int) -> RunStatus:
    return RunStatus(ws.store.value("select status from runs where id = ?", [run]))


def count_runs(ws: Workspace, status: RunStatus | None = None) -> int:
    test, arguments = ("status = ?", [status]) if status else ("true", [])
    return int(ws.store.value(f"select count(*) from runs where {test}", arguments))


class Unfinished(NamedTuple):
    id: int
    pipeline: str
    batch: str | None
    status: str
    captured: int | None
    executing: bool
    interruptions: int


def unfinished_runs(
    ws: Workspace, pipeline: str | None = None, status: RunStatus | None = None
) -> list[Unfinished]:
    """Returns the runs that are running, waiting or paused, the oldest first."""
    where, values = where_clause({"pipeline = ?": pipeline, "status = ?": status} | in_sight(ws))
    where = where if status else f"{_UNFINISHED} and {where}"
    sql = (
        f"select {', '.join(Unfinished._fields)} from runs indexed by runs_by_status "
        f"where {where} order by id"
    )
    return [Unfinished(*row) for row in ws.store.execute(sql, values)]


def open_holds(
    ws: Workspace, *, past: Literal["expires_at", "remind_at"] | None = None
) -> list[Hold]:
    """Returns the stops that wait for a person, or only those whose deadline is `past`."""
    tests = in_sight(ws, "holds.run", "(select pipeline from runs where id = holds.run)")
    tests |= {f"{past} <= ?": ws.now()} if past else {}
    where = " and ".join(["status = 'open'", *tests])
    ids = ws.store.values(f"select id from holds where {where} order by id", [*tests.values()])
    return [hold for hold_id in ids if (hold := get_hold(ws, hold_id))]


def holds_of(ws: Workspace, run: int) -> list[int]:
    return ws.store.values("select id from holds where run = ?", [run])


def run_line(ws: Workspace, run: int) -> RunLine:
    [line] = run_lines(ws.unlimited, before=run + 1, limit=1)
    return line


def earlier_request(ws: Workspace, run: Run, step: str) -> Hold | None:
    """Returns the last stop that an earlier run of this batch made at this step."""
    sql = """
        select s.hold from runs r indexed by runs_by_batch
        join steps s on s.run = r.id and s.name = ? and s.hold is not null
        where r.pipeline = ? and r.batch is ? and r.id < ? order by r.id desc limit 1
    """
    return get_hold(ws, ws.store.value(sql, [step, run.pipeline, run.batch, run.id]))


def _on_same_source(run: Run) -> tuple[str, list[str | None]]:
    """Returns SQL for the ids of the pipeline's runs on the same files or rows, and its values."""
    sql = (
        "select id from runs where pipeline = ? and delivered = ? union all "
        "select id from runs where pipeline = ? and delivered_rows = ?"
    )
    return sql, [run.pipeline, run.delivered, run.pipeline, run.delivered_rows]


def earlier_rejection(ws: Workspace, run: Run) -> Hold | None:
    """Returns the rejection of this same data, unless that data has been approved since."""
    same, values = _on_same_source(run)
    sql = f"""
        select h.id from runs r join holds h on h.run = r.id
            and h.status in ('rejected', 'approved')
        where r.id in ({same}) and r.batch is ? and r.id < ?
        order by h.id desc limit 1
    """
    hold = get_hold(ws, ws.store.value(sql, [*values, run.batch, run.id]))
    return hold if hold and hold.status == "rejected" else None


def same_content_earlier(ws: Workspace, run: Run) -> int | None:
    """Returns the run of an earlier date whose source had the same content."""
    same, values = _on_same_source(run)
    sql = f"""
        select id from runs not indexed where id in ({same}) and period != '' and period < ?
        order by period desc, id desc limit 1
    """
    return ws.store.number(sql, [*values, run.period[:10]])


def last_delivery(ws: Workspace, pipeline: str, batch: str) -> Run | None:
    """Returns the batch's latest run on the feed's own files."""
    sql = """
        select max(id) from runs indexed by runs_by_batch where pipeline = ? and batch = ?
        and json_extract(plan, '$.other_source') is null
    """
    found = ws.store.value(sql, [pipeline, batch])
    return get_run(ws, found) if found else None


def left_outputs(
    ws: Workspace, pipeline: str, newer_than: tuple[str, int], up_to: str
) -> list[tuple[int, int]]:
    """Returns the run and position of each output that gave way to newer data, the newest first.

    `newer_than` is a batch and the run that captured it, and `up_to` is a batch.
    """
    sql = """
        select id, position from runs join steps s on s.run = id
        where pipeline = ? and s.status = 'not_written' and settled
        and runs.status not in ('withdrawn', 'rejected', 'cancelled')
        and (coalesce(batch, ''), captured) > (?, ?) and coalesce(batch, '') <= ?
        order by batch desc, id desc
    """
    return list(ws.store.execute(sql, [pipeline, *newer_than, up_to]))


def withdrawn_on_same_source(ws: Workspace, run: Run) -> list[int]:
    """Returns the withdrawn runs of any pipeline on this run's source data."""
    sql = """
        select id from runs indexed by runs_by_status
        where status = 'withdrawn'
        and (delivered = ? or delivered_rows in (select value from json_each(?))) order by id
    """
    rows = [hashes[SOURCE] for hashes in run.row_hashes.values() if SOURCE in hashes]
    return ws.store.values(sql, [run.delivered, rows])


def withdrawn_for_same_period(ws: Workspace, run: Run) -> list[int]:
    """Returns the withdrawn runs of any pipeline for this run's period."""
    sql = """
        select id from runs indexed by runs_by_status
        where status = 'withdrawn' and period = ? order by id
    """
    return ws.store.values(sql, [run.period])


def read_otherwise(ws: Workspace, run: Run, rows: tuple[int, int]) -> list[tuple[int, str, str]]:
    """Returns a run, its pipeline and its reading, for each that this run has not been read by.

    They are the withdrawn runs of any pipeline, then the publications of this batch, each the
    newest first. `rows` is the least and the most that their source may have had.
    """
    untried = "source_rows between ? and ? and reading not in (select value from json_each(?))"
    withdrawn = f"""
        select max(id), pipeline, reading from runs indexed by runs_by_status
        where status = 'withdrawn' and {untried} group by pipeline, reading order by 1 desc
    """
    published = f"""
        select max(id), pipeline, reading from runs r indexed by runs_by_reading
        where {untried} and pipeline = ? and batch is ?
        and exists (select 1 from ledger where run = r.id) group by reading order by 1 desc
    """
    values = [*rows, [*run.row_hashes]]
    return [
        *ws.store.execute(withdrawn, values),
        *ws.store.execute(published, [*values, run.pipeline, run.batch]),
    ]


def last_success(ws: Workspace, pipeline: str) -> int | None:
    sql = "select max(id) from runs where status = 'succeeded' and pipeline = ?"
    return ws.store.number(sql, [pipeline])


def published_past(ws: Workspace, pipelines: list[str], doubt: str) -> bool:
    """Whether one of these pipelines has published, or passed, after a release of this doubt."""
    sql = """
        select 1 from runs r join steps s on s.run = r.id
        where r.pipeline in (select value from json_each(?)) and s.entry is not null
        and s.doubts != '[]' and ? in (select value from json_each(s.doubts))
        union all
        select 1 from runs r join holds h on h.run = r.id
        where r.pipeline in (select value from json_each(?))
        and r.status in ('succeeded', 'withdrawn') and ? in (select value from json_each(h.doubts))
    """
    return bool(ws.store.value(sql, [pipelines, doubt] * 2))


def has_run_for(ws: Workspace, pipeline: str, period: str) -> bool:
    return bool(
        ws.store.value(
            "select 1 from runs where pipeline = ? and period = ? limit 1", [pipeline, period]
        )
    )


def last_scheduled_start(ws: Workspace, pipeline: str) -> datetime | None:
    """Returns when the schedule last started a run, leaving out times that are still to come."""
    sql = """
        select created_at from runs indexed by runs_by_start
        where pipeline = ? and created_at <= ? and trigger = 'schedule'
        order by created_at desc limit 1
    """
    return moment(ws.store.value(sql, [pipeline, ws.now()]))


def started_lately(
    ws: Workspace, pipeline: str, after: int, member: str, since: datetime
) -> int | None:
    sql = """
        select min(id) from runs
        where pipeline = ? and id > ? and started_by = ? and created_at >= ? and rerun_of is null
    """
    return ws.store.number(sql, [pipeline, after, member, since])


@dataclass(frozen=True)
class RunsFor:
    """The runs that count for a deadline: those of some batches, and any begun since a time."""

    pipeline: str
    batches: tuple[str, str]
    begun_since: datetime | None

    def latest(self, ws: Workspace) -> RunLine | None:
        sql = "select id from runs where pipeline = ? and {} order by {} desc, id desc limit 1"
        found = (ws.store.value(sql.format(t, c), [self.pipeline, *v]) for c, t, v in self._tests())
        return next((run_line(ws, run) for run in found if run), None)

    def first_finished(self, ws: Workspace, step: str) -> datetime | None:
        if step == SOURCE:
            select, named = "select loaded_at from runs where loaded_at is not null", []
        else:
            select = (
                "select finished_at from runs join steps on run = id where settled and name = ?"
            )
            named = [step]
        times = (
            ws.store.value(
                f"{select} and pipeline = ? and {test} order by {column}, id limit 1",
                [*named, self.pipeline, *values],
            )
            for column, test, values in self._tests()
        )
        return moment(min(filter(None, times), default=None))

    def _tests(self) -> Iterator[tuple[str, str, Sequence[object]]]:
        """Yields each SQL test with its column. Sorting by that keeps the query off older runs."""
        yield "batch", "batch >= ? and batch < ?", self.batches
        if self.begun_since:
            yield "created_at", "created_at >= ?", [self.begun_since]


def past_retention(
    ws: Workspace, ended_before: datetime, own: Mapping[str, datetime], limit: int
) -> list[int]:
    """Returns runs whose data may go. `own` has the pipelines with another time than the project's.

    A pipeline's latest run keeps its data. So does one whose mail is unsent, or whose withdrawal
    is unfinished.
    """
    sql = f"""
        select id from runs r indexed by runs_with_data
        where not pruned and updated_at < ? and not {_UNFINISHED}
          and updated_at < coalesce((select value from json_each(?) where key = r.pipeline), ?)
          and id < (select max(id) from runs where pipeline = r.pipeline)
          and not exists (
              select 1 from notices n join outbox o on o.notice = n.id
              where n.run = r.id and n.kind = 'send' and o.pending)
          and not exists (select 1 from ledger l where l.run = r.id and l.state = 'withdrawing')
        limit ?
    """
    stamps = {pipeline: stamp(time) for pipeline, time in own.items()}
    return ws.store.values(sql, [max([ended_before, *own.values()]), stamps, ended_before, limit])


def last_change(ws: Workspace) -> datetime | None:
    """Returns when a run that still has its data last changed, leaving out times still to come."""
    sql = "select max(updated_at) from runs where not pruned and updated_at <= ?"
    return moment(ws.store.value(sql, [ws.now()]))


def pipelines_on_record(ws: Workspace) -> list[str]:
    """Returns those that have ever run, and that the viewer may see."""
    names = ws.store.values("select distinct pipeline from runs order by pipeline")
    return [name for name in names if run_lines(ws, pipeline=name, limit=1)]


def runs_within(
    ws: Workspace, pipeline: str, started: tuple[datetime, datetime], days: tuple[str, str]
) -> list[int]:
    """Returns the runs that started in this time, or whose batch is of one of these days."""
    sql = """
        select id from runs where pipeline = ?
        and (created_at >= ? and created_at < ? or substr(batch, 1, 10) between ? and ?) order by id
    """
    return ws.store.values(sql, [pipeline, *started, *days])


def is_file_held(ws: Workspace, digest: str) -> bool:
    return bool(ws.store.value("select 1 from run_files where file = ? limit 1", [digest]))


def inventory(db: sqlite3.Connection) -> tuple[list[str], int]:
    """Returns the stored files that a copy of the database refers to, and its number of runs."""
    [(runs,)] = db.execute("select count(*) from runs")
    return [file for (file,) in db.execute("select distinct file from run_files")], runs

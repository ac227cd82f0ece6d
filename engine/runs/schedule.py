"""Starts scheduled runs. What is due follows from stored facts, so a restart forgets no slot."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta

from gatepost.engine.controls.calendar import DAY, moment, slots
from gatepost.engine.controls.timetable import SECOND
from gatepost.engine.history.permissions import Actor
from gatepost.engine.history.queries import has_run_for, last_scheduled_start
from gatepost.engine.history.records import Run
from gatepost.engine.history.suspensions import Suspension, covering, suspended_now, suspensions_of
from gatepost.engine.project.loader import LoadedProject, PipelineFile
from gatepost.engine.runs import unpublished
from gatepost.engine.runs.chains.after import NotReady, await_batch
from gatepost.engine.runs.start import start_run
from gatepost.engine.workspace import CLOCK_DRIFT, Workspace

LATE_AFTER = timedelta(minutes=1)
_LONGEST_GAP = timedelta(days=400)
SCHEDULE = Actor(None, "schedule")


def next_slot(
    file: PipelineFile, after: datetime, suspensions: Sequence[Suspension] = ()
) -> datetime | None:
    """Returns the first slot after this time that falls in none of the suspensions."""
    cron = file.definition.schedule
    while cron and (slot := next(slots(cron, after, file.zone), None)):
        if not (suspension := covering(suspensions, slot)):
            return slot
        after = suspension.until - timedelta.resolution
    return None


def _latest_slot(
    ws: Workspace, file: PipelineFile, after: datetime, now: datetime
) -> datetime | None:
    """Returns the last slot between two times. It looks back in growing strides, to stay quick."""
    latest, stride = None, timedelta(minutes=2)
    suspensions = suspensions_of(ws, file.name)
    while latest is None:
        slot = next_slot(file, start := max(after, now - stride), suspensions)
        while slot and slot <= now:
            latest, slot = slot, next_slot(file, slot, suspensions)
        if start == after:
            break
        stride *= 30
    return latest


def due_slots(ws: Workspace, project: LoadedProject) -> dict[str, datetime]:
    """Returns each pipeline's latest slot that has not run, since its schedule was first seen."""
    now, due = ws.now(), {}
    known = {row["pipeline"]: row for row in ws.store.rows("select * from schedules")}
    scheduled = {n: f for n, f in project.pipelines.items() if f.definition.schedule}
    changed, resting = {}, suspended_now(ws)
    for name, file in scheduled.items():
        cron = f"{file.definition.schedule} {file.zone.key}"
        if name not in known or known[name]["cron"] != cron:
            changed[name] = cron
            continue
        done_until = datetime.fromisoformat(known[name]["done_until"])
        if done_until > now + CLOCK_DRIFT:
            done_until = _rewind(ws, file)
        if name not in resting and (slot := _latest_slot(ws, file, done_until, now)):
            due[name] = slot
    unscheduled = (known.keys() - scheduled.keys()) & project.pipelines.keys()
    if changed or unscheduled:
        with ws.store.transaction():
            for name, cron in changed.items():
                ws.store.put("schedules", pipeline=name, cron=cron, done_until=now)
            for name in unscheduled:
                ws.store.execute("delete from schedules where pipeline = ?", [name])
    return due


def _rewind(ws: Workspace, file: PipelineFile) -> datetime:
    """Takes the schedule up where it stood before the clock ran ahead."""
    done_until = last_scheduled_start(ws, file.name) or ws.now()
    with ws.store.transaction():
        ws.store.update("schedules", {"pipeline": file.name}, done_until=done_until)
        today = ws.today(file.zone)
        unpublished.forget_missed_after(ws, file.name, today.isoformat())
    return done_until


def _missed_days(ws: Workspace, file: PipelineFile, after: datetime, slot: datetime) -> list[str]:
    """Returns the days before the slot's own that had a slot since `after`, and no run."""
    days, last = [], slot.astimezone(file.zone).date()
    suspensions = suspensions_of(ws, file.name)
    following = next_slot(file, max(after, slot - _LONGEST_GAP), suspensions)
    while following and (day := following.astimezone(file.zone).date()) < last:
        if not has_run_for(ws, file.name, day.isoformat()):
            days.append(day.isoformat())
        following = next_slot(file, moment(day + DAY, time.min, file.zone) - SECOND, suspensions)
    return days


class _Taken(Exception):
    """Another process has started this slot."""


def run_slot(ws: Workspace, pipeline: str, slot: datetime, seen_at: datetime) -> Run | None:
    """Starts a slot's run. Returns None if it has run, or waits for another pipeline.

    The run is late if its slot was not seen when it was due.
    """

    def claim(run: Run | None) -> None:
        sql = "select done_until from schedules where pipeline = ? and done_until < ?"
        if not (done_until := ws.store.value(sql, [pipeline, slot])):
            raise _Taken
        ws.store.update("schedules", {"pipeline": pipeline}, done_until=slot)
        # Where nothing depends on the date, this run does all that the missed ones would have.
        if run is None or run.period:
            days = _missed_days(ws, file, datetime.fromisoformat(done_until), slot)
            unpublished.report_missed(ws, pipeline, days)

    file, late = ws.project().pipeline(pipeline), seen_at - slot >= LATE_AFTER
    with suppress(_Taken):
        try:
            return start_run(ws, pipeline, SCHEDULE, slot=slot, late=late, on_commit=claim)
        except NotReady:
            with ws.store.transaction():
                claim(None)
                await_batch(ws, pipeline, slot.astimezone(file.zone).date().isoformat())
    return None

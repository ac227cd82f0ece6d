"""A feed's deliveries, day by day."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from gatepost.bot.views.pipelines import delivery_state
from gatepost.engine.controls.arrival import Arrival
from gatepost.engine.controls.calendar import span
from gatepost.engine.feeds.status import Deadline, calendar
from gatepost.engine.history.queries import latest_by_day
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.workspace import Workspace

_WORST_FIRST = (
    "missing",
    "breached",
    "delayed",
    "unknown",
    "skipped",
    "on_time",
    "expected",
    "suspended",
)


@dataclass(frozen=True)
class Day:
    date: date
    state: str = "not_due"
    """That of its worst delivery."""
    figure: str = ""
    """When it came or how late or, with several deliveries, how many were on time."""
    message: str = ""
    run: int | None = None
    outstanding: str | None = None
    """A late batch that has not come, and can be skipped."""
    on_time: int = 0
    judged: int = 0
    batch: str | None = None
    """The business date of what was due, where that is another day."""

    @property
    def notable(self) -> bool:
        """Whether there is more to say of it than a calendar's cell can hold."""
        return self.state in ("missing", "breached", "delayed", "skipped", "holiday", "day_off")


def days(ws: Workspace, file: PipelineFile, first: date, last: date) -> list[Day]:
    due = defaultdict(list)
    for deadline in calendar(ws, file, first, last):
        if deadline.due:
            due[deadline.due.astimezone(file.zone).date()].append(deadline)
    dates = [first + timedelta(days=n) for n in range((last - first).days + 1)]
    batches = [d.batch for deadlines in due.values() for d in deadlines if d.batch]
    runs = latest_by_day(ws, file.name, min([str(first), *batches])[:10], str(last))
    arrival = next(
        (c for c in file.definition.controls if c.enabled and isinstance(c, Arrival)), None
    )
    found = []
    for day in dates:
        run, is_off = runs.get(str(day)), arrival and day not in arrival.workdays
        if day in due:
            found.append(_due_day(file, day, due[day], runs))
        elif run and is_off:
            said = f"Nothing was due on this day off, but a batch came, for run {run}."
            found.append(Day(day, "day_off", "received", said, run))
        elif arrival and is_off and day.weekday() in arrival.workdays.days:
            found.append(Day(day, "holiday", message="A holiday, so nothing was due."))
        elif run and not arrival:
            found.append(Day(day, "received", message=f"Received, for run {run}.", run=run))
        else:
            found.append(Day(day))
    return found


def _due_day(file: PipelineFile, day: date, due: list[Deadline], runs: dict[str, int]) -> Day:
    worst = min(due, key=lambda deadline: _WORST_FIRST.index(delivery_state(deadline)))
    figure = f"{worst.done.astimezone(file.zone):%H:%M}" if worst.done else ""
    if worst.done and worst.due and worst.done > worst.due:
        figure = f"{span(worst.done - worst.due)} late"
    elif worst.done and (earlier := (day - worst.done.astimezone(file.zone).date()).days):
        figure = f"{earlier} d early"
    batch = date.fromisoformat(worst.batch[:10]) if worst.batch else day
    run = runs.get((worst.batch or str(day))[:10])
    judged = [deadline.state for deadline in due if deadline.counts]
    on_time = sum(state == "on_time" for state in judged)
    if len(due) > 1:
        figure = f"{on_time}/{len(due)}"
    late = delivery_state(worst) in ("missing", "breached") and not worst.done
    outstanding = worst.batch if late else None
    facts = (figure, worst.message, run, outstanding, on_time, len(judged))
    return Day(
        day, delivery_state(worst), *facts, f"{batch.day} {batch:%b}" if batch != day else None
    )

"""The one view of a pipeline: how it stands, what comes next, and what can be done with it."""

from gatepost.bot.views.statuses import when
from gatepost.engine.english import listing
from gatepost.engine.feeds.status import Deadline
from gatepost.engine.overview import PipelineStatus
from gatepost.engine.project.loader import PipelineFile

OF_SKIPPING = "Gatepost stops waiting for this batch, cancels its unfinished runs, and starts none."
OF_UNSKIPPING = "The batch is expected again, and runs when its files are there."


def of_running(file: PipelineFile) -> str:
    if file.definition.feed:
        return "It takes the oldest batch that is ready."
    return "It runs on fresh data, and takes the place of a run that is waiting or paused."


def can_run(pipeline: PipelineStatus) -> bool:
    return pipeline.suspension is None


def can_resume(pipeline: PipelineStatus) -> bool:
    """Returns whether a suspension is in force or planned."""
    return any(one.until > pipeline.at for one in pipeline.feed_status.suspensions)


def delivery_state(deadline: Deadline) -> str:
    if deadline.suspended:
        return "suspended"
    return "skipped" if deadline.skipped_by else deadline.state or "unknown"


def overall_status(pipeline: PipelineStatus, needs_attention: bool) -> str:
    """Returns its latest run's status, unless that would hide a late delivery or other trouble."""
    status: str = pipeline.run.status if pipeline.run else "not_run"
    arrival = pipeline.feed_status.arrival
    if arrival and arrival.status in ("at_risk", "warning") and status not in ("paused", "failed"):
        return arrival.status
    return (
        "warning" if needs_attention and status not in ("waiting", "paused", "failed") else status
    )


def outlook(pipeline: PipelineStatus) -> list[str]:
    """Returns what decides when it runs next, with the most telling first."""
    zone, due = pipeline.file.zone, pipeline.feed_status.next_due
    after, suspension = pipeline.file.definition.after, pipeline.suspension
    facts = [
        suspension and f"suspended until {when(suspension.until, zone)}",
        f"waiting for {listing(pipeline.waits_for)}" if pipeline.waits_for else None,
        pipeline.next_run and f"next run {when(pipeline.next_run, zone)}",
        due and f"next deadline {when(due, zone)}",
        f"runs after {listing(after)}" if after and not pipeline.waits_for else None,
    ]
    return [fact for fact in facts if fact]

"""Remembers each version of a pipeline's deadlines, so that an edit does not rewrite the past."""

import json
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

from gatepost.engine.controls.arrival import Arrival
from gatepost.engine.controls.milestone import Milestone
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.history.plan import Plan
from gatepost.engine.project.pipeline import Pipeline


def _signature(feed_state: FeedState) -> str:
    timed = [*feed_state.enabled(Arrival), *feed_state.enabled(Milestone)]
    terms = [control.model_dump_json(exclude={"notify", "email"}) for control in timed]
    feed, file = feed_state.feed, feed_state.file
    return json.dumps([terms, file.definition.schedule, file.zone.key, feed and feed.date_format])


def record_version(feed_state: FeedState) -> None:
    """Notes today's deadlines, if they differ from the last that were noted."""
    ws, file, signature = feed_state.ws, feed_state.file, _signature(feed_state)
    sql = "select signature from control_history where pipeline = ? order by rowid desc limit 1"
    if ws.store.value(sql, [feed_state.name]) != signature:
        day = ws.now().astimezone(file.zone).date().isoformat()
        plan = Plan(file.raw, file.settings.parameter_texts(ws.env), file.zone.key, day)
        ws.store.insert(
            "control_history",
            pipeline=file.name,
            since=ws.now(),
            signature=signature,
            plan=plan.to_json(),
        )


def earlier_versions(feed_state: FeedState) -> list[tuple[FeedState, datetime]]:
    """Returns the pipeline as it was before each edit, and when that was seen, oldest first."""
    ws = feed_state.ws
    sql = "select since, signature, plan from control_history where pipeline = ? order by rowid"
    rows = ws.store.rows(sql, [feed_state.name])
    ends = [datetime.fromisoformat(row["since"]) for row in rows[1:]]
    if rows and not feed_state.is_judged and rows[-1]["signature"] != _signature(feed_state):
        ends.append(ws.now())
    return [
        (
            FeedState(
                ws, replace(feed_state.file, definition=_definition(row["plan"])), feed_state.row
            ),
            end,
        )
        for row, end in zip(rows, ends, strict=False)
    ]


@lru_cache(maxsize=2048)
def _definition(text: str) -> Pipeline:
    plan = Plan.from_json(text)
    return plan.pipeline.model_copy(update={"timezone": plan.zone})

"""A feed's batches that are whole, but wait for another pipeline or for an input file."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from gatepost.engine.connectors import filesystem
from gatepost.engine.errors import Absent, GatepostError
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.runs.chains.after import AwaitedBatch, await_batch, upstream_wait
from gatepost.engine.store.database import stamp


def awaited(feed_state: FeedState, ready: Mapping[str, str]) -> tuple[list[AwaitedBatch], set[str]]:
    """Returns the batches that wait, and those of them whose input is to be looked for again.

    `ready` has the time at which each batch's own files were ready.
    """
    ws, pipeline = feed_state.ws, feed_state.file.definition
    if not (ready and (pipeline.after or pipeline.inputs)):
        return [], set()
    sql = "select * from awaited where pipeline = ? and input is not null"
    rows = {row["batch"]: row for row in ws.store.rows(sql, [feed_state.name])}
    found, to_retry = [], set()
    for batch, ready_at in ready.items():
        wait = upstream_wait(ws, feed_state.file, batch, datetime.fromisoformat(ready_at))
        if wait.pipelines:
            found.append(wait)
        elif row := rows.get(batch):
            found.append(
                AwaitedBatch(batch, datetime.fromisoformat(row["since"]), (), row["input"])
            )
            if not stamp(ws.now()) < row["retry_at"] <= stamp(_next_try(feed_state)):
                to_retry.add(batch)
    return found, to_retry


def look_again(feed_state: FeedState) -> None:
    feed_state.ws.store.update("awaited", {"pipeline": feed_state.name}, retry_at="")


def absent_input(feed_state: FeedState, batch: str) -> str | None:
    """Returns the first input named by date that has not come. Other trouble is the run's."""
    for source in feed_state.file.definition.inputs.values():
        if source.path and "{date}" in source.path:
            path = source.path.replace("{date}", batch[:10])
            try:
                filesystem.stamp(filesystem.locate(feed_state.ws.folder, path))
            except GatepostError as error:
                if isinstance(error, Absent):
                    return path
    return None


def await_input(feed_state: FeedState, batch: str, path: str) -> None:
    ws, key = feed_state.ws, {"pipeline": feed_state.name, "batch": batch}
    with ws.store.transaction():
        await_batch(ws, feed_state.name, batch)
        ws.store.update("awaited", key, input=path, retry_at=_next_try(feed_state))


def _next_try(feed_state: FeedState) -> datetime:
    assert feed_state.feed
    return feed_state.ws.now() + timedelta(seconds=feed_state.feed.poll_seconds)

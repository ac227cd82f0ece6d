"""Reads a batch again at widening intervals, where the listing cannot show a correction."""

import json
from datetime import datetime, timedelta
from functools import partial

from gatepost.engine import waits
from gatepost.engine.connectors import filesystem
from gatepost.engine.controls.feed import Feed
from gatepost.engine.errors import GatepostError
from gatepost.engine.feeds.backlog import SKIPPED
from gatepost.engine.feeds.batch_past import Tables
from gatepost.engine.feeds.batches import Files, of_batch
from gatepost.engine.feeds.scan import folder_of, known_files
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.store.database import Row
from gatepost.engine.store.kept_files import digest_of

_AGES = tuple(timedelta(hours=hours) for hours in (0.25, 1, 4, 24, 3 * 24, 7 * 24))
"""How long after a batch was taken it is read again."""
_DUE = f"""
select batch, taken, taken_at from batches indexed by batches_to_reread
where pipeline = :pipeline and reread_at <= :now and not pending and lacks = '[]'
and batch >= :since and not {SKIPPED} order by batch
"""


def plan_rereads(files: Files, copies: Tables, now: datetime) -> Row:
    """Returns what a batch's row must remember of the files that have just been taken."""
    untagged = {filesystem.printable(name) for name, seen in files.items() if not seen.tag}
    taken = {f.name: f.digest for part in copies.values() for f in part if f.name in untagged}
    return {"taken": taken, "taken_at": now, "reread_at": now + _AGES[0] if taken else None}


def due_rereads(feed_state: FeedState) -> list[Row]:
    key = {"pipeline": feed_state.name, "since": feed_state.since, "now": feed_state.ws.now()}
    return feed_state.ws.store.rows(_DUE, key) if feed_state.runs_by_itself else []


def find_correction(feed_state: FeedState, feed: Feed, *, polling: bool) -> bool:
    """Reads the batches that are due, until one differs. That one becomes pending."""
    ws = feed_state.ws
    next_look = ws.now() + timedelta(seconds=feed.poll_seconds)
    for row in due_rereads(feed_state):
        compare = partial(_differs, feed_state, row["batch"], json.loads(row["taken"]))
        try:
            differs = waits.bounded(compare, feed_state.file.definition.timeout, "Reading again")
        except GatepostError:
            # Nothing says that it has changed, and a server may give each file out only once.
            differs = False
        times = (datetime.fromisoformat(row["taken_at"]) + age for age in _AGES)
        later = next((time for time in times if time > ws.now()), None)
        key = {"pipeline": feed_state.name, "batch": row["batch"]}
        if differs:
            ws.store.update("batches", key, pending=True)
            return True
        ws.store.update("batches", key, reread_at=later)
        if polling and ws.now() >= next_look:
            # A new delivery must not wait for a long line of these.
            break
    return False


def _differs(feed_state: FeedState, batch: str, taken: dict[str, str]) -> bool:
    with feed_state.ws.files.scratch() as scratch:
        for name in of_batch(known_files(feed_state), batch):
            if digest := taken.get(filesystem.printable(name)):
                filesystem.fetch(f"{folder_of(feed_state)}/{name}", scratch / "copy")
                if digest_of(scratch / "copy") != digest:
                    return True
    return False

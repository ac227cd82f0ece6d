"""Lists feeds' folders, and stores what changed. Only a change costs more than the listing."""

import hashlib
import heapq
import json
import marshal
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import islice

from gatepost.engine.connectors import filesystem
from gatepost.engine.controls.feed import Feed
from gatepost.engine.feeds.batches import (
    BatchChange,
    Files,
    Scan,
    Seen,
    arrived_at,
    compare,
    lacking,
    ready_at,
)
from gatepost.engine.feeds.folders import Folder, FolderListing, list_folders
from gatepost.engine.feeds.lookalikes import report_lookalikes, report_too_old
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.feeds.undone import forget_undone
from gatepost.engine.history.queries import status_of
from gatepost.engine.history.records import latest_of_batch
from gatepost.engine.notices import alarms
from gatepost.engine.store.database import stamp
from gatepost.engine.workspace import Workspace

FOLDERS_A_COMMIT = 25
STRAYS_KEPT = 5
GONE_KEPT = 1000


def folder_of(feed_state: FeedState) -> str:
    assert feed_state.feed
    return filesystem.locate(feed_state.ws.folder, feed_state.feed.folder)


def known_files(feed_state: FeedState) -> Files:
    return _seen(
        feed_state.ws.store.value(
            "select files from listings where pipeline = ?", [feed_state.name]
        )
    )


def _seen(text: str | None) -> Files:
    return {name: Seen(*facts) for name, facts in json.loads(text or "{}").items()}


def scan_folders(
    ws: Workspace, feeds: Sequence[FeedState], *, polling: bool = False, leave_slow: bool = False
) -> list[FeedState]:
    """Brings the feeds' facts up to date. Returns those whose folders were left as slow."""
    by_folder: dict[Folder, list[FeedState]] = defaultdict(list)
    for feed_state in feeds:
        assert feed_state.feed
        by_folder[feed_state.feed.folder, feed_state.feed.depth].append(feed_state)
    overtaken = []
    timeouts = {f: min(w.file.definition.timeout for w in own) for f, own in by_folder.items()}
    listings = list_folders(ws, timeouts, leave_slow=leave_slow)
    while some := list(islice(listings, FOLDERS_A_COMMIT)):
        with ws.store.transaction():
            for folder, listing in some:
                for feed_state in by_folder.pop(folder):
                    looks = feed_state.row.get("looks", 0)
                    feed_state.begin(listing.at)
                    if feed_state.is_ahead_of_clock:
                        rewind(feed_state)
                    # Somebody who looked meanwhile may have seen more than this listing shows.
                    newer = (
                        stamp(listing.at) < (feed_state.row["tried_at"] or "") <= stamp(ws.now())
                    )
                    if newer or feed_state.row["looks"] != looks:
                        overtaken.append(feed_state)
                    else:
                        _store(feed_state, listing, polling)
    slow = [feed_state for waiting in by_folder.values() for feed_state in waiting]
    if overtaken:
        slow += scan_folders(ws, overtaken, polling=polling, leave_slow=leave_slow)
    return slow


def _store(feed_state: FeedState, listing: FolderListing, polling: bool) -> None:
    feed, row = feed_state.feed, feed_state.row
    assert feed
    facts = {"looks": row["looks"] + 1, "tried_at": listing.at, "error": listing.error}
    if listing.error is None:
        candidates = listing.starting_with(feed.prefix)
        # Version 2 writes equal values as equal bytes, and is ten times as quick as JSON.
        digest = hashlib.sha256(marshal.dumps(candidates, 2)).hexdigest()
        redefined = row["listing_definition"] != feed_state.definition_digest
        if redefined or digest != row["listing_digest"]:
            # Files that only a mended pattern finds were there all along.
            previous = None if redefined else feed_state.listed_at
            this = Scan(listing.at.timestamp(), previous.timestamp() if previous else None)
            if not polling:
                # No later scan may follow, so the storage's own clock has to vouch for the quiet.
                this = replace(this, unchanged_for=partial(filesystem.unchanged_for, feed.folder))
            files = _store_changes(feed_state, feed, candidates, this, redefined)
            strays = candidates.keys() - files.keys()
            report_lookalikes(feed_state, feed, strays, first=redefined)
            facts["strays"] = heapq.nlargest(STRAYS_KEPT, ((candidates[n][1], n) for n in strays))
        facts |= {
            "listed_at": listing.at,
            "listing_digest": digest,
            "listing_definition": feed_state.definition_digest,
        }
    feed_state.remember(**facts)


def _store_changes(
    feed_state: FeedState,
    feed: Feed,
    listing: dict[str, filesystem.Stamp],
    this: Scan,
    redefined: bool,
) -> Files:
    before = known_files(feed_state)
    store = feed_state.ws.store
    gone = (
        {}
        if feed.dated
        else _seen(store.value("select gone from listings where pipeline = ?", [feed_state.name]))
    )
    files, changes = compare(
        feed, feed_state.timetable, before, listing, this, redefined=redefined, gone=gone
    )
    if changes:
        # Without a date in its name, a file that came back would pass for today's.
        away = (
            [] if feed.dated else [(n, s) for n, s in {**gone, **before}.items() if n not in files]
        )
        store.put("listings", pipeline=feed_state.name, files=files, gone=dict(away[-GONE_KEPT:]))
        alarms.recheck(feed_state.ws, feed_state.name, changes[0].batch, changes[-1].batch)
    if feed_state.listed_at:
        for change in () if redefined or not feed_state.runs_by_itself else changes:
            if change.arrives and change.batch < feed_state.since:
                report_too_old(feed_state, change.batch)
        changes = [_reconsider(feed_state, feed, change) for change in changes]
    _store_batches(feed_state, feed, changes)
    return files


def _reconsider(feed_state: FeedState, feed: Feed, change: BatchChange) -> BatchChange:
    """Adds what earlier looks and runs know of the batch."""
    store, key, listed_at = (
        feed_state.ws.store,
        [feed_state.name, change.batch],
        feed_state.row["listed_at"],
    )
    this_batch = "where pipeline = ? and batch = ?"
    # An arrival stands once a scan has seen it settled. Until then it can be taken back.
    sql = f"delete from arrivals {this_batch} and ready_at > ?"
    taken_back = store.execute(sql, [*key, listed_at]).rowcount > 0
    arrived = bool(store.value(f"select 1 from arrivals {this_batch}", key))
    pending = bool(store.value(f"select pending from batches {this_batch}", key))
    run = latest_of_batch(feed_state.ws, feed_state.name, change.batch)
    latest = status_of(feed_state.ws, run) if run else None
    # Taking a wrong file away can mend a batch. Archiving a finished one must not rerun it.
    mended = change.reduced and latest in ("paused", "failed")
    mended = mended and not lacking(feed, change.batch, change.files)
    if not change.files:
        pending = pending and arrived and feed_state.runs_by_itself and not latest
    arrives = change.arrives or taken_back or not arrived
    return replace(change, arrives=arrives, pending=change.pending or pending or mended)


def _store_batches(feed_state: FeedState, feed: Feed, changes: Sequence[BatchChange]) -> None:
    batches, arrivals, gone = [], [], []
    for change in changes:
        key, files = (feed_state.name, change.batch), change.files
        if not (files or change.pending):
            gone.append(key)
            continue
        lacks = lacking(feed, change.batch, files)
        ready = None if lacks else _stamp(ready_at(feed, files))
        error = None if files else "Its files went away before it could run."
        batches.append((*key, len(files), json.dumps(lacks), ready, change.pending, error))
        if ready and change.arrives:
            arrivals.append((*key, _stamp(arrived_at(files)), ready))
    write = feed_state.ws.store.connection.executemany
    write("delete from batches where pipeline = ? and batch = ?", gone)
    write(
        "insert into batches (pipeline, batch, files, lacks, ready_at, pending, error) "
        "values (?, ?, ?, ?, ?, ?, ?) on conflict (pipeline, batch) do update set "
        "files = excluded.files, lacks = excluded.lacks, ready_at = excluded.ready_at, "
        "pending = excluded.pending, error = excluded.error",
        batches,
    )
    write(
        "insert or ignore into arrivals (pipeline, batch, at, ready_at) values (?, ?, ?, ?)",
        arrivals,
    )


def _stamp(seconds: float) -> str:
    return stamp(datetime.fromtimestamp(seconds, UTC))


def rewind(feed_state: FeedState) -> None:
    """Takes back the times that were stored while the clock was ahead. Call it in a transaction."""
    ws, now = feed_state.ws, feed_state.ws.now()
    key, seconds = {"pipeline": feed_state.name, "now": now}, now.timestamp()
    files = {
        name: seen._replace(
            landed=min(seen.landed, seconds), quiet_since=min(seen.quiet_since, seconds)
        )
        for name, seen in known_files(feed_state).items()
        # One with no date in its name was given a batch by that clock, and so is seen afresh.
        if seen.landed <= seconds or (feed_state.feed and feed_state.feed.dated)
    }
    ws.store.update("listings", {"pipeline": feed_state.name}, files=files)
    for sql in (
        "update batches set ready_at = :now where pipeline = :pipeline and ready_at > :now",
        "update batches set taken_at = min(taken_at, :now), reread_at = :now "
        "where pipeline = :pipeline and reread_at > :now",
        "update or replace arrivals set at = min(at, :now), ready_at = :now "
        "where pipeline = :pipeline and ready_at > :now",
        "update control_history set since = :now where pipeline = :pipeline and since > :now",
    ):
        ws.store.execute(sql, key)
    alarms.recheck(ws, feed_state.name)
    forget_undone(feed_state)
    times = {
        name: min(feed_state.row[name], stamp(now))
        for name in ("first_look", "listed_at", "judged_at")
        if feed_state.row[name]
    }
    judged = {
        topic: min(at, stamp(now))
        for topic, at in json.loads(feed_state.row["judged_until"]).items()
    }
    since = min(feed_state.row["default_since"], feed_state.default_since(now))
    feed_state.remember(
        judged_until=judged, default_since=since, wake_at=now, listing_digest=None, **times
    )

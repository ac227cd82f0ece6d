"""Lists feeds' folders, and stores what changed. Only a change costs more than the listing."""

import hashlib
import heapq
import json
import marshal
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice

from engine import storage
from engine.feeds import alarms
from engine.feeds.batches import Change, Files, Look, Seen, arrived_at, compare, lacking, ready_at
from engine.feeds.definition import Feed
from engine.feeds.listing import Folder, Listing, list_folders
from engine.feeds.watched import Watched
from engine.store.database import stamp
from engine.workspace import Workspace

FOLDERS_A_COMMIT = 25
STRAYS_KEPT = 5


def folder_of(watched: Watched) -> str:
    assert watched.feed
    return storage.locate(watched.ws.folder, watched.feed.folder)


def known_files(watched: Watched) -> Files:
    text = watched.ws.store.value("select files from listings where pipeline = ?", [watched.name])
    return {name: Seen(*facts) for name, facts in json.loads(text or "{}").items()}


def look(
    ws: Workspace, feeds: Sequence[Watched], *, polling: bool = False, leave_slow: bool = False
) -> list[Watched]:
    """Brings the feeds' facts up to date. Returns those whose folders were left as slow."""
    by_folder: dict[Folder, list[Watched]] = defaultdict(list)
    for watched in feeds:
        assert watched.feed
        by_folder[watched.feed.folder, watched.feed.depth].append(watched)
    overtaken = []
    listings = list_folders(ws, list(by_folder), leave_slow=leave_slow)
    while some := list(islice(listings, FOLDERS_A_COMMIT)):
        with ws.store.transaction():
            for folder, listing in some:
                for watched in by_folder.pop(folder):
                    looks = watched.row.get("looks", 0)
                    watched.begin(listing.at)
                    # Somebody who looked meanwhile may have seen more than this listing shows.
                    newer = stamp(listing.at) < (watched.row["tried_at"] or "") <= stamp(ws.now())
                    if newer or watched.row["looks"] != looks:
                        overtaken.append(watched)
                    else:
                        _store(watched, listing, polling)
    slow = [watched for waiting in by_folder.values() for watched in waiting]
    if overtaken:
        slow += look(ws, overtaken, polling=polling, leave_slow=leave_slow)
    return slow


def _store(watched: Watched, listing: Listing, polling: bool) -> None:
    feed, row = watched.feed, watched.row
    assert feed
    facts = {"looks": row["looks"] + 1, "tried_at": listing.at, "error": listing.error}
    if listing.error is None:
        candidates = listing.starting_with(feed.prefix)
        # Version 2 writes equal values as equal bytes, and is ten times as quick as JSON.
        digest = hashlib.sha256(marshal.dumps(candidates, 2)).hexdigest()
        redefined = row["listing_definition"] != watched.definition_digest
        if redefined or digest != row["listing_digest"]:
            # Files that only a mended pattern finds were there all along.
            previous = None if redefined else watched.listed_at
            this = Look(listing.at.timestamp(), previous.timestamp() if previous else None, polling)
            files = _store_changes(watched, feed, candidates, this, redefined)
            strays = candidates.keys() - files.keys()
            facts["strays"] = heapq.nlargest(STRAYS_KEPT, ((candidates[n][1], n) for n in strays))
        facts |= {
            "listed_at": listing.at,
            "listing_digest": digest,
            "listing_definition": watched.definition_digest,
        }
    watched.remember(**facts)


def _store_changes(
    watched: Watched, feed: Feed, listing: dict[str, storage.Stamp], this: Look, redefined: bool
) -> Files:
    before = known_files(watched)
    files, changes = compare(feed, watched.timetable, before, listing, this, redefined=redefined)
    if changes:
        watched.ws.store.put("listings", pipeline=watched.name, files=files)
        alarms.recheck(watched.ws, watched.name, changes[0].batch, changes[-1].batch)
    for change in changes:
        _store_batch(watched, feed, change)
    return files


def _store_batch(watched: Watched, feed: Feed, change: Change) -> None:
    store, key, files = watched.ws.store, [watched.name, change.batch], change.files
    this_batch = "where pipeline = ? and batch = ?"
    lacks = lacking(feed, change.batch, files)
    ready = None if lacks else datetime.fromtimestamp(ready_at(feed, files), UTC)
    pending = change.delivered or bool(change.written and ready)
    arrives = change.delivered
    if watched.row["listed_at"]:
        # An arrival stands once a look has seen it settled. Until then it can be taken back.
        sql = f"delete from arrivals {this_batch} and ready_at > ?"
        arrives |= bool(store.execute(sql, [*key, watched.row["listed_at"]]).rowcount)
        arrives |= not store.value(f"select 1 from arrivals {this_batch}", key)
        pending |= bool(store.value(f"select pending from batches {this_batch}", key))
        # Taking a wrong file away can mend a batch. Archiving a finished one must not rerun it.
        if ready and change.reduced:
            sql = f"select status from runs {this_batch} order by id desc limit 1"
            pending |= store.value(sql, key) in ("paused", "failed")
    if not files:
        store.execute(f"delete from batches {this_batch}", key)
        return
    named = {"pipeline": watched.name, "batch": change.batch, "ready_at": ready}
    store.put("batches", **named, files=len(files), lacks=lacks, pending=pending)
    if ready and arrives:
        store.execute(
            "insert or ignore into arrivals (pipeline, batch, at, ready_at) values (?, ?, ?, ?)",
            [*key, datetime.fromtimestamp(arrived_at(files), UTC), ready],
        )

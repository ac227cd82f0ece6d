"""Starts a feed's next batch."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from gatepost.engine import waits
from gatepost.engine.connectors.filesystem import Changed, printable
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.controls.feed import DATA, MARKER, Feed, Resend
from gatepost.engine.english import listing
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.feeds.awaited import absent_input, await_input, look_again
from gatepost.engine.feeds.backlog import backlog, obstacle
from gatepost.engine.feeds.batch_past import Tables, awaits_answer, in_folder, is_news
from gatepost.engine.feeds.batches import Files, lacking, of_batch
from gatepost.engine.feeds.partitions import require_whole
from gatepost.engine.feeds.rereads import find_correction, plan_rereads
from gatepost.engine.feeds.resends import choose
from gatepost.engine.feeds.scan import folder_of, known_files, scan_folders
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.feeds.status import older_files
from gatepost.engine.feeds.tick import judge
from gatepost.engine.history.permissions import Actor, seen_by
from gatepost.engine.history.plan import keep_copy
from gatepost.engine.history.records import Run, latest_run
from gatepost.engine.history.suspensions import require_not_suspended
from gatepost.engine.runs.chains.after import AwaitedBatch
from gatepost.engine.runs.start import DeliveredBatch, parse_batch, start_run
from gatepost.engine.workspace import Workspace

FEED = Actor(None, "feed")


@dataclass(frozen=True)
class Idle:
    """No batch can start."""

    message: str
    batch: str | None = None
    """The batch that was asked for by name, if it is waiting for another pipeline or an input."""


def open_feed(ws: Workspace, pipeline: str) -> tuple[FeedState, Feed]:
    file = ws.project().pipeline(pipeline)
    if file.definition.feed is None:
        raise Refused(f"{file.name} is not a feed, so it has no batches.")
    return FeedState.read(ws, file), file.definition.feed


def start_batch(
    ws: Workspace,
    pipeline: str,
    actor: Actor = FEED,
    *,
    batch: str | None = None,
    overrides: Mapping[str, str] | None = None,
    resend: Resend | None = None,
) -> Run | Idle:
    """Commits a run of the oldest ready batch. `advance` executes it.

    A `batch` that is asked for by name runs even if it is old, skipped or has run before.
    `resend` stands in for the feed's own.
    """
    (feed_state, feed), ws = open_feed(seen_by(ws, actor), pipeline), ws.unlimited
    asked, polling = parse_batch(batch) if batch else None, actor == FEED
    if polling and feed_state.suspension:
        return Idle("It is suspended.")
    require_not_suspended(ws, feed_state.file)
    with ws.lock(feed_lock(feed_state)):
        scan_folders(ws, [feed_state], polling=polling)
        if not polling:
            look_again(feed_state)
            judge(ws, [feed_state])
        tried: set[str] = set()
        while True:
            if feed_state.error:
                # The scheduler's tick tells people of it.
                if polling:
                    return Idle(feed_state.error)
                raise GatepostError(feed_state.error)
            chosen = _named(feed_state, feed, asked) if asked else _oldest(feed_state, polling)
            if asked and resend and _is_archived_in_question(feed_state, asked):
                chosen = asked
            if isinstance(chosen, Idle):
                if not asked and find_correction(feed_state, feed, polling=polling):
                    continue
                return chosen
            if chosen in tried:
                return Idle(f"Batch {chosen} changed while it was being copied.")
            tried.add(chosen)
            files = _files_of(feed_state, chosen)
            try:
                timeout, absent = (
                    feed_state.file.definition.timeout,
                    partial(absent_input, feed_state, chosen),
                )
                if path := waits.bounded(absent, timeout, "Looking for its inputs"):
                    await_input(feed_state, chosen, path)
                    if asked:
                        return Idle(AwaitedBatch(chosen, ws.now(), (), path).message, chosen)
                    continue
                copy = partial(_copy, feed_state, chosen, files)
                tables = waits.bounded(copy, timeout, "Copying its files")
            except GatepostError as error:
                scan_folders(ws, [feed_state], polling=polling)
                if _files_of(feed_state, chosen) == files:
                    retry_at = ws.now() + timedelta(seconds=feed.poll_seconds)
                    _mark(feed_state, chosen, error=error.message, ready_at=retry_at)
                    if not polling:
                        raise
                continue
            scan_folders(ws, [feed_state], polling=polling)
            if feed_state.error:
                continue
            delivered = None
            if asked or is_news(ws, feed_state.name, chosen, tables):
                delivered = choose(
                    ws,
                    feed_state.name,
                    chosen,
                    tables,
                    resend or feed.resend,
                    asked_for=bool(resend),
                )
            run = _commit(feed_state, chosen, files, tables, delivered, actor, overrides)
            if run:
                return run


def feed_lock(feed_state: FeedState) -> str:
    return f"feed:{feed_state.name}"


def _oldest(feed_state: FeedState, polling: bool) -> str | Idle:
    waiting = backlog(feed_state, on_request=not polling)
    skipped = (f"Batch {batch} was skipped, and runs only by name." for batch in waiting.ignored)
    notes = [*waiting.notes, *skipped] or ["No new batch has been delivered."]
    return waiting.next or Idle(" ".join([*notes, *older_files(feed_state)]))


def _named(feed_state: FeedState, feed: Feed, batch: str) -> str | Idle:
    rows = feed_state.ws.store.rows(
        "select * from batches where pipeline = ? and ? in (batch, substr(batch, 1, 10))",
        [feed_state.name, batch],
    )
    if not rows:
        return Idle(f"Batch {batch} is waiting for {listing(lacking(feed, batch, {}))}.")
    if len(rows) > 1:
        raise Refused(f"Say which of {listing((row['batch'] for row in rows), 'or')} to run.")
    [row] = rows
    retry = row["error"] and row["files"]
    if not retry and (found := obstacle(feed_state, row)):
        return Idle(found.message)
    waiting = backlog(feed_state, on_request=True)
    for one in waiting.awaited:
        if one.batch == row["batch"] and one.batch not in waiting.ready:
            return Idle(one.message, one.batch)
    if ahead := waiting.ahead_of(row["batch"]):
        return Idle(f"{ahead.message} It holds back {row['batch']}.")
    return str(row["batch"])


def _is_archived_in_question(feed_state: FeedState, batch: str) -> bool:
    """Whether the files that a paused run asks about are left only as its own copies."""
    is_archived = all(seen.part == MARKER for seen in _files_of(feed_state, batch).values())
    return is_archived and awaits_answer(latest_run(feed_state.ws, feed_state.name, batch))


def _files_of(feed_state: FeedState, batch: str) -> Files:
    return of_batch(known_files(feed_state), batch)


def _copy(feed_state: FeedState, batch: str, files: Files) -> Tables:
    folder, delivered = folder_of(feed_state), defaultdict(list)
    require_whole(feed_state, batch, files)
    for name, seen in sorted(files.items()):
        if seen.part != MARKER:
            table = SOURCE if seen.part == DATA else seen.part
            delivered[table].append(keep_copy(feed_state.ws, f"{folder}/{name}", printable(name)))
    return dict(delivered)


def _mark(feed_state: FeedState, batch: str, **values: object) -> None:
    feed_state.ws.store.update("batches", {"pipeline": feed_state.name, "batch": batch}, **values)


def _commit(
    feed_state: FeedState,
    batch: str,
    files: Files,
    copies: Tables,
    delivered: DeliveredBatch | None,
    actor: Actor,
    overrides: Mapping[str, str] | None,
) -> Run | None:
    """Starts the run. Returns None if the files have changed meanwhile, or hold nothing new."""

    def take(_: Run | None = None) -> None:
        if _files_of(feed_state, batch) != files:
            raise Changed(batch)
        rereads = plan_rereads(files, copies, feed_state.ws.now())
        _mark(feed_state, batch, pending=False, error=None, **rereads)

    with suppress(Changed):
        if delivered:
            used = in_folder(delivered.tables)
            times = (seen.landed for name, seen in files.items() if printable(name) in used)
            return start_run(
                feed_state.ws,
                feed_state.name,
                actor,
                batch=batch,
                delivered=replace(delivered, landed=min(times, default=None)),
                overrides=overrides,
                on_commit=take,
            )
        with feed_state.ws.store.transaction():
            take()
    return None

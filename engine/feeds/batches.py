"""Compares two listings of a folder: which batches changed, and when they are ready."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from gatepost.engine.connectors.storage.base import Stamp
from gatepost.engine.controls.feed import MARKER, Feed
from gatepost.engine.controls.timetable import Timetable

_CLOCKS_DIFFER_BY = 14 * 3600
"""As far as a wrong time zone can put a timestamp ahead."""


class Seen(NamedTuple):
    """A file as the last scan found it. Times are epoch seconds."""

    size: int
    modified: float
    tag: str
    part: str
    batch: str
    landed: float
    quiet_since: float


Files = Mapping[str, Seen]


@dataclass(frozen=True)
class Scan:
    at: float
    previous: float | None
    """The last scan that could list the folder."""
    unchanged_for: Callable[[Stamp], float] = lambda _: 0
    """How long a new file is known to have been as it is. A sender's own times prove nothing."""


@dataclass(frozen=True)
class BatchChange:
    """A batch that differs from the scan before."""

    batch: str
    files: Files
    pending: bool
    """It may hold content that has not been run."""
    arrives: bool
    """A file is new, or has a new size or time. A change of permissions is no arrival."""
    reduced: bool
    """A file went away."""


def recognise(feed: Feed, name: str) -> tuple[str, str] | None:
    """Returns which part a file is, and the batch in its name. The most specific pattern wins."""
    fits = [
        (len(pattern.text.replace("*", "")), part, batch)
        for part, pattern in feed.patterns.items()
        if (batch := pattern.batch_of(name)) is not None
    ]
    return max(fits)[1:] if fits else None


def compare(
    feed: Feed,
    timetable: Timetable,
    before: Files,
    listing: Mapping[str, Stamp],
    scan: Scan,
    *,
    redefined: bool = False,
    gone: Files | None = None,
) -> tuple[Files, list[BatchChange]]:
    """Returns the feed's files in `listing`, and the batches that changed.

    Only new and changed names are matched, unless the feed has been `redefined`. A file that
    comes back just as it was when it had `gone` is no new delivery.
    """
    files: dict[str, Seen] = {}
    touched, written, delivered, reduced = set(), set(), set(), set()
    for name, stamp in listing.items():
        old = before.get(name)
        if old and old[:3] == stamp and not redefined:
            files[name] = old
        elif recognised := recognise(feed, name):
            if old is None and (back := (gone or {}).get(name)) and back[:2] == stamp[:2]:
                old = back
            new = files[name] = _see(stamp, *recognised, old, timetable, scan)
            touched.add(new.batch)
            if not old or old[:5] != new[:5]:
                written.add(new.batch)
            if not old or (old.landed, old.batch) != (new.landed, new.batch):
                delivered.add(new.batch)
    for name, old in before.items():
        if name not in files or files[name].batch != old.batch:
            reduced.add(old.batch)
    touched |= reduced
    members: dict[str, dict[str, Seen]] = defaultdict(dict)
    for name, seen in files.items():
        if seen.batch in touched:
            members[seen.batch][name] = seen
    # A new tag alone may mean new content, but must not revive what is left of an archived batch.
    doubtful = {b for b in written - delivered if not lacking(feed, b, members[b])}
    changes = [
        BatchChange(b, members[b], b in delivered or b in doubtful, b in delivered, b in reduced)
        for b in sorted(touched)
    ]
    return files, changes


def _see(
    stamp: Stamp, part: str, batch: str, old: Seen | None, timetable: Timetable, scan: Scan
) -> Seen:
    modified = stamp[1]
    quiet_since = scan.at - scan.unchanged_for(stamp)
    quiet_since = min(max(quiet_since, scan.previous or quiet_since), scan.at)
    if old and old[:2] == stamp[:2]:
        quiet_since = min(old.quiet_since, scan.at) if old[:3] == stamp else quiet_since
        return Seen(*stamp, part, batch or old.batch, old.landed, quiet_since)
    # Senders keep old timestamps and clocks differ, but it came between the last scan and this.
    landed = max(modified, scan.previous or modified)
    if landed < scan.at + _CLOCKS_DIFFER_BY:
        landed = min(landed, scan.at)
    batch = batch or timetable.landing(datetime.fromtimestamp(landed, UTC))
    return Seen(*stamp, part, batch, landed, quiet_since)


def of_batch(files: Files, batch: str) -> Files:
    return {name: seen for name, seen in files.items() if seen.batch == batch}


def lacking(feed: Feed, batch: str, files: Files) -> list[str]:
    """Returns the names of the files that the batch still waits for."""
    present = {seen.part for seen in files.values()}
    absent = [p.name_for(batch) for part, p in feed.patterns.items() if part not in present]
    if MARKER not in present:
        return absent
    marker = feed.patterns[MARKER].name_for(batch)
    markers = [seen for seen in files.values() if seen.part == MARKER]
    written, seen_at = max(m.modified for m in markers), max(m.landed for m in markers)
    stale = any(seen.modified > written or seen.landed > seen_at for seen in files.values())
    return [*absent, f"a newer {marker}"] if stale else absent


def arrived_at(files: Files) -> float:
    return max(seen.landed for seen in files.values())


def ready_at(feed: Feed, files: Files) -> float:
    """Returns when a complete batch has settled, if nothing in it changes."""
    settling = 0 if feed.done_marker else feed.settle_seconds
    return max(seen.quiet_since for seen in files.values()) + settling

"""Remembers the gaps between prunings, any of which may be a clock that has jumped ahead.

A gap cannot be told from a time in which Gatepost was not running. So retention leaves out the
longest one, and then no jump makes data older than it is, however long the clock stays wrong.
Everything is kept in the names and dates of empty files, which can be written on a full disk.
"""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from gatepost.engine.workspace import CLOCK_DRIFT

_PREFIX = "gap-"


def note_gap(state: Path, since: datetime, now: datetime) -> None:
    """Also forgets the gaps that this one outdoes, and those of a clock that was put back."""
    length = max(now - since, timedelta(0))
    marker = state / f"{_PREFIX}{length.total_seconds():.0f}"
    note_time(marker, now)
    for path, (ended, other) in _gaps(state).items():
        if path != marker and (other <= length or ended > now + CLOCK_DRIFT):
            path.unlink(missing_ok=True)


def surely_older_than(state: Path, age: timedelta, now: datetime) -> datetime:
    """Returns the time before which everything has this age, even without the longest gap."""
    gaps = (length for ended, length in _gaps(state).values() if now - age < ended <= now)
    return now - age - max(gaps, default=timedelta(0))


def _gaps(state: Path) -> dict[Path, tuple[datetime, timedelta]]:
    return {
        path: (ended, timedelta(seconds=int(path.name.removeprefix(_PREFIX))))
        for path in state.glob(f"{_PREFIX}*")
        if (ended := noted_time(path))
    }


def note_time(marker: Path, time: datetime) -> None:
    marker.touch(mode=0o600)
    seconds = int(time.timestamp())
    os.utime(marker, (seconds, seconds))


def noted_time(marker: Path) -> datetime | None:
    try:
        return datetime.fromtimestamp(marker.stat().st_mtime, UTC)
    except FileNotFoundError:
        return None

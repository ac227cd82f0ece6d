"""The audit trail as an auditor takes it away: filtered by dates, as CSV or JSON."""

import csv
import json
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import TextIO

from gatepost.engine.errors import Refused
from gatepost.engine.history.audit import Entry
from gatepost.engine.tables.writer import defused

FIELDS = (
    "at", "member", "via", "action", "pipeline", "run", "reason", "fingerprint", "detail",
    "system_user", "id",
)  # fmt: skip


def period(
    since: str | None, until: str | None, zone: tzinfo
) -> tuple[datetime | None, datetime | None]:
    """Reads the two ends of a period. A date means that whole day in `zone`, at either end."""
    start = _bound(since, zone, timedelta(0)) if since else None
    end = _bound(until, zone, timedelta(days=1)) if until else None
    if start and end and end <= start:
        raise Refused(f"{until} is not after {since}, so there is nothing between them.")
    return start, end


def _bound(text: str, zone: tzinfo, into_the_day: timedelta) -> datetime:
    try:
        if len(text := text.strip()) <= len("2027-01-04"):
            moment = datetime.combine(date.fromisoformat(text) + into_the_day, time.min)
        else:
            moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Refused(
            f'"{text}" is no date or time. Write one such as 2027-01-04 or 2027-01-04T06:00.'
        ) from None


def _values(entry: Entry) -> list[str | int | None]:
    fields = vars(entry) | {"at": entry.at.isoformat(timespec="seconds")}
    return [fields[name] for name in FIELDS]


def write_csv(entries: Iterable[Entry], out: TextIO) -> None:
    """Writes the entries as CSV, in which no reason or name can become a formula."""
    writer = csv.writer(out)
    writer.writerow(FIELDS)
    for entry in entries:
        writer.writerow(defused(v) if isinstance(v, str) else v for v in _values(entry))


def write_json(entries: Iterable[Entry], out: TextIO) -> None:
    """Writes the entries as one array, an entry at a time, with every value as it was recorded."""
    out.write("[")
    for index, entry in enumerate(entries):
        out.write(",\n" if index else "\n")
        out.write(json.dumps(dict(zip(FIELDS, _values(entry), strict=True))))
    out.write("\n]\n")


def export(entries: Iterable[Entry], into: Path, *, as_json: bool) -> None:
    # Without the mark, Excel takes a CSV file for the local code page.
    with into.open("w", encoding="utf-8" if as_json else "utf-8-sig", newline="") as out:
        (write_json if as_json else write_csv)(entries, out)

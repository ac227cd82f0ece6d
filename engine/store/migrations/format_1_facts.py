"""Fills format 2's ledger and columns from what format 1 kept only as JSON and sentences.

It reads format 1's own JSON and wording, so it must not follow later changes in the engine.
"""

import hashlib
import json
import os
import re
from pathlib import PurePath
from typing import Any

from sqlite_utils import Database

_USES_DATE = re.compile(r"\$date\b|\{date\}|current_date|today\(", re.IGNORECASE)


def convert_facts(db: Database) -> None:
    _describe_runs(db)
    _fill_ledger(db)
    _stop_corrected_mail(db)
    _take_evidence_apart(db)
    db.execute(
        """
        insert into problem_cases
        select p.pipeline, topic, period, p.run, p.position, p.message, content
        from problems p join runs r on r.id = p.run join notices n on n.id = notice
        where p.kind = 'failed_run'
        """
    )


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _describe_runs(db: Database) -> None:
    for (run,) in db.execute("select id from runs").fetchall():
        batch, text = db.execute("select batch, plan from runs where id = ?", [run]).fetchone()
        plan = json.loads(text)
        files = {table: [f["digest"] for f in kept] for table, kept in plan["inputs"].items()}
        period = batch or (plan["day"] if _USES_DATE.search(json.dumps(plan["definition"])) else "")
        digests = [_hash(files), _hash(sorted(files.get("source", ())))] if files else [None, None]
        sql = "update runs set period = ?, data = ?, delivered = ? where id = ?"
        db.execute(sql, [period, *digests, run])


def _fill_ledger(db: Database) -> None:
    steps = db.execute(
        """
        select run, position, kind, settled, destination, finished_at
        from steps join runs on id = run
        where destination is not null order by coalesce(finished_at, updated_at), run, position
        """
    ).fetchall()
    # Format 1 resolved links in a path only for the last run that wrote there.
    resolved = {
        (run, PurePath(location).name): location
        for run, location in db.execute("select run, location from destinations").fetchall()
    }
    known = {location for (location,) in db.execute("select location from destinations")}
    locations = {
        place: resolved[key]
        for run, _, _, _, place, _ in steps
        if (key := (run, PurePath(place).name)) in resolved and _tidy(place) not in known
    }
    entries: dict[tuple[object, ...], int | None] = {}
    for run, position, kind, settled, place, finished_at in steps:
        [row] = db.query("select * from runs where id = ?", [run])
        # A rerun copied the steps before its start, with their times.
        act = (row["captured"], position, place, finished_at)
        if act not in entries or not row["rerun_of"]:
            address = _address(db, row, position, kind) or locations.get(place) or _tidy(place)
            entries[act] = db.execute(
                "insert into ledger (destination, address, run, position, state, at) "
                "values (?, ?, ?, ?, ?, ?)",
                [
                    address,
                    address,
                    run,
                    position,
                    "written" if settled else "writing",
                    finished_at or row["updated_at"],
                ],
            ).lastrowid
        sql = "update steps set entry = ? where run = ? and position = ?"
        db.execute(sql, [entries[act], run, position])


def _stop_corrected_mail(db: Database) -> None:
    """Format 1 would still send a file after its correction had been queued."""
    stopped = db.execute(
        """
        with mail as (
            select o.id, o.pending and o.sent_at is null as unsent, o.recipient, l.destination,
                   r.id as run, r.captured, coalesce(r.batch, json_extract(r.plan, '$.day')) as day
            from outbox o join notices n on n.id = o.notice and n.kind = 'send'
            join ledger l on (l.run, l.position) = (n.run, n.position) join runs r on r.id = n.run
        )
        select old.id, old.run, old.recipient, max(new.run) from mail old
        join mail new using (destination, day)
        where old.unsent and lower(new.recipient) = lower(old.recipient)
        and (new.captured, new.run) > (old.captured, old.run) group by old.id
        """
    ).fetchall()
    for delivery, run, recipient, newer in stopped:
        db.execute("update outbox set pending = 0 where id = ?", [delivery])
        note = f" In the end it was not sent to {recipient}, since run {newer} replaces it."
        db.execute("update runs set message = message || ? where id = ?", [note, run])


def _tidy(path: str) -> str:
    return path if "://" in path else os.path.normpath(path)


def _address(db: Database, run: dict[str, Any], position: int, kind: str) -> str | None:
    """Returns the address of a mail or a table, and None for a file."""
    plan = json.loads(run["plan"])
    options = plan["definition"]["steps"][position - 1][kind]
    if kind == "send":
        day = (run["batch"] or plan["day"]).replace(":", "")
        return f"mail {run['pipeline']} {options.get('file', '{date}').replace('{date}', day)}"
    if isinstance(options, str) or "database" not in options:
        return None
    [(at,)] = db.execute("select created_at from runs where id = ?", [run["captured"]])
    label = f"{run['pipeline']} {run['batch'] or f'{at[:19]}Z run ' + str(run['captured'])}"
    return (
        f"{options['database']} {options['table']} {label if options['mode'] == 'append' else ''}"
    )


def _take_evidence_apart(db: Database) -> None:
    sql = "select id, run, evidence from holds where evidence is not null"
    for hold, run, text in db.execute(sql).fetchall():
        evidence = json.loads(text)
        failed = db.execute(
            "select name, position from steps where run = ? and status in ('failed', 'bypassed')",
            [run],
        ).fetchall()
        evidence["caveats"] = [
            [
                line,
                next(
                    (at for name, at in failed if re.match(rf"{re.escape(name)}: \d", line)), None
                ),
            ]
            for line in evidence["caveats"]
        ]
        evidence["changes"] = [
            line.rsplit(": ", 1) if line.startswith("Total") else line.split(": ", 1)
            for line in evidence["changes"]
        ]
        del evidence["destinations"]
        db.execute("update holds set evidence = ? where id = ?", [json.dumps(evidence), hold])

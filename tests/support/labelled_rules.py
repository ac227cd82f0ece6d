"""Model-labelled rules about invented tables, and whether a draft means what its label does."""

import csv
import json
from datetime import date
from pathlib import Path

import duckdb

from gatepost.engine.checks.base import CHECKED, Subject
from gatepost.engine.checks.shared_scan import open_subject
from gatepost.engine.plain_words.draft import as_check
from gatepost.engine.plain_words.drafter import Drafter
from gatepost.engine.tables.guard import guard
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import SourceFile, read_table
from gatepost.engine.tables.session import DEFAULT_TIMEOUT
from gatepost.engine.tables.sql import to_sql
from gatepost.engine.tables.table import ROW_NUMBER

DATA = Path(__file__).with_name("plain_words_data")
TODAY = date(2026, 1, 1)


def labelled_rules():
    return [json.loads(line) for line in (DATA / "rules.jsonl").read_text().splitlines()]


def terse_rules(drafters):
    """Rules as people type them in chat. Each is labelled by running its SQL."""
    rules = []
    for line in (DATA / "terse.txt").read_text("utf-8").splitlines()[1:]:
        table, prompt, sql = line.split(" | ")
        holds = to_sql(as_check({"custom": {"sql": sql}}).holds(drafters[table].subject))
        rows = _breaking(holds, drafters[table].subject)
        rules.append(
            {"table": table, "prompt": prompt, "sql": sql, "scope": "row", "violating_rows": rows}
        )
    return rules


def book_rules():
    """The sample rule book, in the shape of `labelled_rules`. Its SQL takes each cell as text."""
    with (DATA / "rule-book.csv").open(encoding="utf-8") as file, duckdb.connect() as db:
        db.read_csv(str(DATA / "return.csv"), all_varchar=True).to_table("returned")
        rules = []
        for row in csv.DictReader(file):
            sql = row["sql_over_text"]
            broken = db.sql(f"SELECT rowid + 1 FROM returned WHERE NOT ({sql}) ORDER BY 1")
            rows = [place for (place,) in broken.fetchall()]
            assert len(rows) == int(row["violations"])
            label = {"sql": sql, "scope": "row", "violating_rows": rows}
            rules.append({"id": row["id"], "table": "return", "prompt": row["rule"], **label})
    return rules


def drafters(folder):
    def subject(name):
        file = SourceFile(DATA / f"{name}.csv", f"{name}.csv")
        return Subject(read_table([file], ReadOptions(), {}, folder / name), TODAY)

    return {
        name: Drafter(subject(name), name) for name in ("orders", "claims", "inventory", "return")
    }


def _fetch(query, subject):
    with open_subject(subject, DEFAULT_TIMEOUT) as opened:
        return opened.fetch(query.replace("{rows}", opened.numbered(CHECKED)))


def verdicts(conditions, subject):
    """For each condition, whether each row breaks it."""
    tests = ", ".join(f"({sql}) IS FALSE" for sql in conditions)
    rows = _fetch(f"SELECT {tests} FROM {{rows}} ORDER BY {ROW_NUMBER}", subject)
    return list(zip(*rows, strict=True))


def _breaking(holds, subject):
    return [place for place, broken in enumerate(verdicts([holds], subject)[0], 1) if broken]


def agrees(found, rule, subject):
    """Whether the draft flags the labelled rows, or gives the labelled total and its verdict."""
    if rule["sql"] is None or not {"custom", "unique"} & set(found.check):
        return False
    if "unique" in found.check:
        return _breaking(found.sql, subject) == rule["violating_rows"]
    condition = guard(found.sql, subject.table.columns, {})
    holds = to_sql(as_check(found.check).holds(subject))
    if not condition.whole_table or rule["scope"] != "table":
        return not condition.whole_table and _breaking(holds, subject) == rule["violating_rows"]
    total = to_sql(condition.expression.this)
    [(verdict, observed)] = _fetch(f"SELECT {holds}, {total} FROM {CHECKED}", subject)
    return verdict == rule["holds"] and abs(float(observed) - rule["observed"]) < 0.001


def outcome(found, rule, subject):
    if found.status != "drafted":
        return "asked or refused"
    return "right" if agrees(found, rule, subject) else "wrong"

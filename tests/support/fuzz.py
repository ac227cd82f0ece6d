"""Mangled input for the parsers that are Gatepost's own, and what each may do with it."""

import csv
import io
import json
import math
import random
import tempfile
import time
import traceback
from contextlib import ExitStack, suppress
from datetime import date, datetime, timedelta
from pathlib import Path

from ruamel.yaml import YAML

from gatepost.bot.slack.arguments import Arguments
from gatepost.bot.slack.text import as_typed
from gatepost.engine.config.fields import parse_duration
from gatepost.engine.controls.file_names import (
    FileNamePattern,
    check_date_format,
    check_pattern,
    holds_day,
)
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.importers.dbt.project import convert_dbt
from gatepost.engine.importers.odcs.conversion import convert_odcs
from gatepost.engine.importers.odcs.places import in_database
from gatepost.engine.importers.writer import write_pipelines
from gatepost.engine.plain_words.book import from_lines
from gatepost.engine.plain_words.drafter import Drafter
from gatepost.engine.plain_words.examples import examples
from gatepost.engine.plain_words.grammar.reader import understand
from gatepost.engine.tables.reader.layout.header import find_header
from tests.support.contracts import CASES, CONTRACT
from tests.support.dbt_manifests import generic, manifest
from tests.support.dbt_packages import PACKAGE_TESTS
from tests.support.projects import ExampleProject
from tests.support.reading import Reader
from tests.support.slack import FakeSlack
from tests.support.slack.team import Team
from tests.support.word_tables import TABLES, subject_of

SLOW_SECONDS = 5
ODD = [
    *"\"'`\\%*?$#@&<>=!()[]{}.,:;/|-+_~^ \t\n\r\0", "“", "”", "’", "≥", "é", "İ", "ß", "²", "٣",
    "\u00a0", "\u200b", "\u2028", "\u202e", "\ufeff", "💥", "&amp;", "--", "0", "-0", "007", "½",
    "1e-999", "9" * 40, "9" * 400, "1,000", "1.2.3", "50%", "NaN", "inf", "null", "2027-02-30",
    "0000-01-01", "9999-12-31", "31/12/99", "25:61", "$date", "<!channel>", "<@U01LEAD>", "1e999",
]  # fmt: skip
COMMANDS = [
    "status sales", "history sales", "pending", "run sales 2027-01-04 min_rows=3", "help",
    "run sales --batch 2027-01-04T10:00 --set min_rows=1", "rerun sales from totals A reason",
    'rerun sales --from 2 --reason "a refund"', "cancel 1 By mistake", "cancel sales Why",
    "skip claims 2027-01-04 Vendor closed", "set min_rows 5", "set $min_rows=2", "run claims",
]  # fmt: skip
CELLS = ["", " ", "7", "10.50", "-3", "2027", "2027-01-04", "DE", "Total", "n/a", "a b", "#1", "x:"]


def mangled(chance, samples):
    words = chance.choice(samples).split(" ")
    for _ in range(chance.choice((1, 1, 2, 3, 6))):
        at, other = chance.randrange(len(words)), chance.choice(samples).split(" ")
        word, cut = words[at], chance.randint(0, len(words[at]))
        words[at : at + 1] = chance.choice(
            (
                [chance.choice(ODD)],
                [word, chance.choice(ODD)],
                [word[:cut] + chance.choice(ODD) + word[cut:]],
                [word[:cut]],
                [word.upper()],
                [chance.choice(other)],
                [word, chance.choice(other)],
                [word, chance.choice(("and", "or", "if", "unless", ",")), *other],
                [word] * chance.choice((2, 2, 40)),
            )
        )
    return " ".join(words)


def words(chance, folder, _):
    lines = (Path(__file__).parents[1] / "engine/plain_words/phrasings.txt").read_text("utf-8")
    samples = {}
    for line in lines.splitlines():
        if line.startswith("["):
            phrases = samples.setdefault(line.strip("[]"), [])
        elif not line.startswith("#"):
            phrases.append(line.split(" => ")[0])
    subjects = {name: subject_of(folder, name) for name in TABLES}
    drafters = {name: Drafter(subject, name) for name, subject in subjects.items()}

    def attempt(table, text, in_full):
        understand(text, drafters[table].data, subjects[table].parameters)
        if in_full:
            found = drafters[table].draft(text)
            assert found.read_back if found.status == "drafted" else found.message
            examples(found, subjects[table])

    while True:
        table = chance.choice(list(samples))
        yield attempt, table, mangled(chance, samples[table]), chance.random() < 0.3


def arguments(chance, *_):
    def attempt(text):
        typed = Arguments(as_typed(text), "usage")
        with suppress(Refused):
            typed.word(), typed.settings(), typed.batch(date(2027, 1, 4)), typed.word(), typed.end()

    while True:
        yield attempt, mangled(chance, COMMANDS)


def commands(chance, folder, stack):
    """Through the real server, whose every answer the stand-in holds to Slack's rules."""
    team = Team(ExampleProject(folder), stack.enter_context(FakeSlack()))
    (folder / "landing").mkdir()
    team.project.write("claims.yml", "feed: {folder: landing, files: 'claims_{date}.csv'}")
    team.slack.deadline = 60
    stack.callback(team.start().stop)

    def attempt(text):
        lead, heard = team.lead, len(team.lead.whispers)
        lead.modals.clear()
        try:
            lead.command(text, team.ops)
            team.slack.wait(lambda: lead.modals or lead.whispers[heard:], timeout=60)
        finally:
            team.slack.violations.clear()
        for reply in lead.whispers[heard:]:
            assert "did not work" not in reply, reply.text

    while True:
        yield attempt, mangled(chance, COMMANDS)


def durations(chance, *_):
    def attempt(text, expected):
        try:
            found = parse_duration(text)
        except ValueError as error:
            assert not expected and "duration" in str(error), error
        else:
            assert found == (expected or found) and timedelta(0) < found <= timedelta(days=3650)

    while True:
        days, hours, minutes = (chance.randint(1, 99) for _ in range(3))
        text = f"{days}d{chance.choice(('', ' '))}{hours}h{minutes}m"
        yield attempt, text, timedelta(days=days, hours=hours, minutes=minutes)
        yield attempt, mangled(chance, [text, "30m", "4 h", "1.5h", "2 days"]), None


def patterns(chance, *_):
    def attempt(text, date_format, moment, filler, stranger):
        try:
            pattern = FileNamePattern(check_pattern(text), check_date_format(date_format))
        except ValueError:
            return
        pattern.batch_of(stranger)
        name = text.replace("*", filler).replace("{date}", moment.strftime(date_format))
        batch = pattern.batch_of(name)
        hidden = "/." in f"/{name}" or "~" in name or not name.endswith(".csv")
        if "{date}" in text and holds_day(date_format) and "\0" not in date_format and not hidden:
            assert batch and batch[:10] == moment.date().isoformat(), f"{name} gave {batch}"

    parts = ["a", "_", "-", "/", "*", "{date}", "{date}", "v2", "[1]", "(x)", "+"]
    formats = ["%Y-%m-%d", "%Y%m%d", "%d%b%y", "%B %d %Y", "%Y%j", "%Y%m%d_%H%M", "%Y/%m/%d"]
    while True:
        text = "".join(chance.choices(parts, k=chance.randint(1, 6))) + ".csv"
        text, date_format = (
            mangled(chance, choices) if chance.random() < 0.3 else chance.choice(choices)
            for choices in ([text], formats)
        )
        moment = datetime(2020, 1, 1) + timedelta(minutes=chance.randrange(10_000_000))
        stranger = mangled(chance, [text, "a_2027-01-04.csv", "a_" * 100])[:255]
        yield attempt, text, date_format, moment, chance.choice(("", "x", "final")), stranger


def _table(chance):
    """At times with a first column that has no name, as pandas writes it."""
    width = chance.randint(2, 6)
    header = chance.sample(["id", "Name", "unit price", "Total", "é", "Q1", "note", "#"], width)
    rows = [chance.choices(CELLS, k=width) for _ in range(chance.randint(0, 6))]
    if chance.random() < 0.2:
        return [
            ["", *header],
            *([chance.choice((str(n), *CELLS)), *row] for n, row in enumerate(rows)),
        ]
    return [header, *rows]


def headers(chance, *_):
    def attempt(rows, plain):
        found = find_header(rows)
        assert not plain or found == 0, f"Rows of data were skipped, up to row {found}"

    while True:
        yield attempt, _table(chance), True
        pool = [*CELLS, "", "", "# note: x", "Source:", *chance.sample(ODD, 3)]
        ragged = [chance.choices(pool, k=chance.randint(0, 5)) for _ in range(chance.randint(0, 9))]
        yield attempt, ragged + _table(chance), False


def files(chance, folder, _):
    """The header search within the whole reader: no row below the header goes missing."""
    read = Reader(folder)

    def attempt(text, rows):
        with suppress(GatepostError):
            found = read(text).table
            assert rows in (None, found.rows), f"{found.rows} of {rows} rows, under {found.names}"
        for path in folder.iterdir():
            path.unlink()

    while True:
        table, text = _table(chance), io.StringIO()
        titles = chance.choice(([], [], [["Report"], []], [["Source:", "ledger"], []]))
        csv.writer(text, delimiter=chance.choice(",;\t")).writerows(titles + table)
        rows = sum(any(map(str.strip, row)) for row in table[1:])
        yield attempt, text.getvalue(), rows if rows else None
        yield attempt, mangled(chance, [text.getvalue()]), None


def records(chance, folder, _):
    """JSON, XML and fixed widths: a whole file gives every row, and a mangled one never crashes."""
    read, notes = Reader(folder), [cell for cell in CELLS if cell != "Total"]

    def attempt(text, name, options, rows):
        try:
            assert rows in (None, read(text, name, **options).table.rows)
        except GatepostError:
            assert rows is None
        for path in folder.iterdir():
            path.unlink()

    while True:
        # No id is the sum of those above it, or the row could rightly be refused as a total.
        rows = [{"id": 11 + n, "note": chance.choice(notes)} for n in range(chance.randint(2, 6))]
        elements = (f'<row id="{row["id"]}" > <note>{row["note"]}</note> </row>' for row in rows)
        fixed = {"format": "fixed", "widths": {"id": 3, "note": 12}}
        text, name, options = chance.choice(
            (
                (json.dumps({"page": 1, "rows": rows}), "data.json", {}),
                ("\n".join(map(json.dumps, rows)), "data.jsonl", {}),
                (f"<rows> {' '.join(elements)} </rows>", "data.xml", {}),
                ("".join(f"{row['id']:<3}{row['note']:<12}\n" for row in rows), "data.txt", fixed),
            )
        )
        yield attempt, text, name, options, len(rows)
        yield attempt, mangled(chance, [text]), name, options, None


def books(chance, *_):
    """However its lines are grouped into rules, no word of a rule book goes missing."""

    def attempt(lines):
        kept = " ".join(f"{rule.id} {rule.in_full}" for rule in from_lines("\n".join(lines)))
        for number, line in enumerate(lines):
            assert f"w{number}x" in kept or "#" in line or f"w{number}x" not in line

    starts = ["", "", "- ", "  ", "V101: ", "2) ", "If ", "and ", "a) ", "Q7.2 "]
    ends = ["", ".", ",", ", then:", " and", ":", "\n"]
    while True:
        lines = [
            f"{chance.choice(starts)}{mangled(chance, ['amount must be above 0'])} w{number}x"
            + chance.choice(ends)
            for number in range(chance.randint(1, 8))
        ]
        yield attempt, lines


def _altered(chance, value):
    """The same document, with one value somewhere in it mangled or of another kind."""
    if value and isinstance(value, dict | list) and chance.random() < 0.93:
        key, changed = (
            chance.choice([*value] if isinstance(value, dict) else range(len(value))),
            value.copy(),
        )
        changed[key] = _altered(chance, value[key])
        return changed
    others = [None, True, 0, -1, 1.5, "", [], {}, [value], {"a": value}, chance.choice(ODD)]
    return (
        mangled(chance, [value])
        if isinstance(value, str) and chance.random() < 0.6
        else chance.choice(others)
    )


def _import(convert, document, folder):
    (path := folder / "document.json").write_text(json.dumps(document, ensure_ascii=False))
    with tempfile.TemporaryDirectory() as rules, suppress(GatepostError):
        write_pipelines(convert(path), Path(rules))


def contracts(chance, folder, _):
    def attempt(contract):
        _import(lambda path: convert_odcs(path, in_database("env:SHOP")), contract, folder)

    whole = json.loads(json.dumps(YAML(typ="safe").load(CONTRACT), default=str))
    while True:
        column = {"name": "x", **chance.choice([*CASES.values()])[0]}
        yield attempt, _altered(chance, whole)
        table = {"name": "t", "properties": [_altered(chance, column)]}
        yield attempt, whole | {"schema": [table]}


def manifests(chance, folder, _):
    def attempt(document):
        _import(lambda path: convert_dbt(path, "env:SHOP"), document, folder)

    while True:
        name, column, arguments, _ = chance.choice(PACKAGE_TESTS)
        test = generic(name, column, {"severity": "warn", "error_if": ">2"}, **arguments)
        yield attempt, json.loads(manifest(folder, _altered_object(chance, test)).read_text())
        yield attempt, _altered(chance, json.loads(manifest(folder, test).read_text()))


def _altered_object(chance, value):
    key = chance.choice([*value, *["test_metadata"] * 4])
    return value | {key: _altered(chance, value[key])}


PARSERS = {
    parser.__name__: parser
    for parser in (
        *(words, books, arguments, commands, durations, patterns),
        *(headers, files, records, contracts, manifests),
    )
}


def fuzz(parser, seed, seconds=math.inf, inputs=math.inf):
    """Returns how many inputs it tried, and the shortest input for each way of breaking."""
    tried, broken, end = 0, {}, time.process_time() + seconds
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        for attempt, *case in PARSERS[parser](random.Random(seed), Path(folder), stack):
            if (started := time.process_time()) > end or tried >= inputs:
                break
            tried += 1
            try:
                attempt(*case)
                assert time.process_time() - started < SLOW_SECONDS, "It took too long"
            except Exception as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                place = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
                found = f"{case!r}: {str(error)[:300]}"
                broken[place] = min(broken.get(place, found), found, key=len)
    return tried, broken

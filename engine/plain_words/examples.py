"""Made-up rows on either side of a rule's boundary, judged by running the rule's own SQL."""

import csv
import random
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from itertools import islice, pairwise, product
from math import prod
from pathlib import Path
from typing import Literal

from sqlglot import exp

from gatepost.engine.checks.base import CHECKED, RowCheck, Subject
from gatepost.engine.checks.shared_scan import open_subject
from gatepost.engine.errors import GatepostError
from gatepost.engine.plain_words.draft import RuleDraft, Written, as_check
from gatepost.engine.plain_words.idioms import (
    EMAIL,
    NUMBER,
    WHOLE_NUMBER,
    day_and_time,
    list_idiom,
    without_length_tests,
)
from gatepost.engine.plain_words.names import is_dated
from gatepost.engine.plain_words.quotients import with_plain_quotients
from gatepost.engine.plain_words.read_back import Speaker
from gatepost.engine.scratch import scratch_folder
from gatepost.engine.tables.guard import AGGREGATES, guard, is_strptime
from gatepost.engine.tables.options import ColumnSpec, ReadOptions
from gatepost.engine.tables.reader import SourceFile, read_table
from gatepost.engine.tables.session import DEFAULT_TIMEOUT
from gatepost.engine.tables.sql import column_sql, to_sql
from gatepost.engine.tables.table import ROW_NUMBER, Column, Kind

Verdict = Literal["passes", "fails", "skipped"]
Row = tuple[str, ...]
_MOST_ROWS = 3000
_MOST_COLUMNS = 12
_MOST_COMPARED = 40
_TEXT_TESTS = (exp.RegexpFullMatch, exp.RegexpLike, exp.Contains, exp.StartsWith, exp.EndsWith)
_DAYS_IN = {"WEEK": 7, "MONTH": 31, "YEAR": 366}
_SPECIMENS = {EMAIL: ["name@example.com", "name"], NUMBER: ["3", "abc"], WHOLE_NUMBER: ["3", "2.5"]}


@dataclass(frozen=True)
class Example:
    cells: tuple[tuple[str, str], ...]
    """Each column's name and its value, which is "" where it is empty."""
    verdict: Verdict

    def __str__(self) -> str:
        return ", ".join(f"{name} is {value or 'empty'}" for name, value in self.cells)


def examples(draft: RuleDraft, subject: Subject) -> tuple[Example, ...]:
    """Makes up two to four rows, or none for a check that single rows cannot show."""
    if not draft.sql or not {"custom", "unique"} & set(draft.check):
        return ()
    with suppress(GatepostError):
        if "unique" in draft.check:
            return _of_unique(draft, subject)
        return _of_condition(draft.sql, subject)
    return ()


def _of_unique(draft: RuleDraft, subject: Subject) -> tuple[Example, ...]:
    options = draft.check["unique"]
    key = [subject.table.column(name) for name in options.get("columns") or [options["column"]]]
    rows = [("1",) * len(key), ("1",) * len(key), ("1",) * (len(key) - 1) + ("2",)]
    verdicts = _judged({"unique": {"columns": [c.name for c in key]}}, key, rows, subject)
    return _shown(key, list(zip(rows, verdicts, strict=True))) if len(key) <= _MOST_COLUMNS else ()


def _of_condition(sql: str, subject: Subject) -> tuple[Example, ...]:
    condition = guard(sql, subject.table.columns, subject.parameters)
    tree, columns = exp.paren(condition.expression), list(condition.columns)
    if condition.whole_table:
        # Each total stands as one cell, so that a "row" is a whole table's figures.
        kinds, columns = {c.name: c.kind for c in columns}, []
        for total in list(tree.find_all(*AGGREGATES)):
            picks = isinstance(total, exp.Min | exp.Max)
            kind = kinds.get(total.this.name, Kind.NUMBER) if picks else Kind.NUMBER
            whole: exp.Expr = total.parent if isinstance(total.parent, exp.Filter) else total
            columns.append(Column(Speaker(condition).value(whole), kind))
            whole.replace(column_sql(columns[-1].name))
        columns = list(dict.fromkeys(columns))
    if not 0 < len(columns) <= _MOST_COLUMNS:
        return ()
    as_said = without_length_tests(with_plain_quotients(tree))
    choices = [_candidates(column, as_said, subject.today) for column in columns]
    rows = _rows(choices)
    verdicts = _judged({"custom": {"sql": to_sql(tree)}}, columns, rows, subject)
    judged = dict(zip(rows, verdicts, strict=True))
    if condition.whole_table:
        judged = {row: verdict for row, verdict in judged.items() if all(row)}
    return _shown(columns, [(row, judged[row]) for row in _telling(judged, choices)])


def _shown(columns: Sequence[Column], rows: Sequence[tuple[Row, Verdict]]) -> tuple[Example, ...]:
    names = [column.name for column in columns]
    return tuple(Example(tuple(zip(names, row, strict=True)), verdict) for row, verdict in rows)


def _candidates(column: Column, tree: exp.Expr, today: date) -> list[str]:
    """Values at and beside each constant that the column is tested against, and last a blank."""
    if column.kind is Kind.BOOLEAN:
        return ["true", "false", ""]
    values: list[str] = []
    nodes = (node for node in tree.find_all(exp.Column, bfs=False) if node.name == column.name)
    tests = [(node, node.find_ancestor(exp.Predicate, *_TEXT_TESTS) or tree) for node in nodes]
    # A test for a blank has no boundary to show, so its values come last.
    for node, test in sorted(tests, key=lambda pair: isinstance(pair[1], exp.Is)):
        values += _around(column, node, test, today)
    plain = today.isoformat() if is_dated(column) else "100" if column.numeric else "abc"
    return [*dict.fromkeys(filter(None, values or [plain])), ""]


def _around(column: Column, node: exp.Column, test: exp.Expr, today: date) -> Iterator[str]:
    literals = [one for one in test.find_all(exp.Literal, bfs=False) if not is_strptime(one.parent)]
    texts = [one.name for one in literals if one.is_string and not one.find_ancestor(exp.Interval)]
    numbers = [_number(one) for one in literals if not one.is_string]
    call, cast = node.find_ancestor(exp.Anonymous), node.parent
    parsed = call if is_strptime(call) else None
    if listed := list_idiom(test):
        yield from listed[1]
    elif isinstance(node.parent, exp.DPipe) and day_and_time(node.parent.parent):
        yield from ("09:00", "09:01")
    elif is_dated(column) or parsed or (isinstance(cast, exp.Cast) and cast.is_type("date")):
        form = parsed.expressions[-1].name if parsed else "%Y-%m-%d"
        yield from (day.strftime(form) for day in _days(test, texts, numbers, today))
        if parsed and isinstance(test, exp.Is):
            yield re.sub("%[md]", "45", form).replace("%Y", str(today.year))
    elif node.find_ancestor(exp.Length) and numbers:
        yield from ("x" * int(n + step) for n in numbers if n < 60 for step in (0, 1, -1))
    elif isinstance(test, exp.RegexpFullMatch) and texts:
        yield from _SPECIMENS.get(texts[-1]) or [fit := _specimen(texts[-1]), fit[:-1] or "?"]
    elif isinstance(test, exp.EQ | exp.NEQ | exp.In) and texts:
        codes = [int(text) for text in texts if text.isdecimal()]
        is_figure = column.numeric or node.find_ancestor(exp.Cast)
        yield from (*texts[:3], str(max(codes, default=99) + 1) if codes or is_figure else "other")
    elif texts:
        bare = texts[0].replace("%", "")
        yield from (f"{bare}abc", f"abc{bare}", f"abc{bare}abc", "abc")
    elif column.numeric or node.find_ancestor(exp.TryCast):
        yield from (f"{number.normalize():f}" for number in _figures(column, test, numbers))
        yield from ["abc"] if isinstance(test, exp.Is) and node.find_ancestor(exp.TryCast) else []
    elif test.find(exp.Upper, exp.Lower, exp.Trim):
        yield from ("ABC", "abc", " abc")
    else:
        yield from (*(f"{n:f}" for n in numbers), "abc", "xyz")


def _number(literal: exp.Literal) -> Decimal:
    return Decimal(literal.name) * (-1 if isinstance(literal.parent, exp.Neg) else 1)


def _figures(column: Column, test: exp.Expr, numbers: Sequence[Decimal]) -> Iterator[Decimal]:
    places = max((-int(n.as_tuple().exponent) for n in numbers), default=0)
    step = Decimal(1).scaleb(0 if column.kind is Kind.INTEGER else -max(places, 0))
    if len({one.name for one in test.find_all(exp.Column)}) > 1:
        numbers = [Decimal(100), *(m for n in numbers for m in (100 * n, 100 + n, n))]
        if test.find(exp.Add, exp.Sub, exp.Mul):
            numbers += [Decimal(200), Decimal(1), Decimal(0)]
    for number in numbers or [Decimal(100)]:
        yield from (number, number + step, number - step)
    if test.find(exp.Floor, exp.Round):
        yield from (Decimal("2.5"), Decimal("2.125"))


def _days(
    test: exp.Expr, texts: Sequence[str], numbers: Sequence[Decimal], today: date
) -> list[date]:
    anchors = []
    for text in texts:
        with suppress(ValueError):
            anchors.append(date.fromisoformat(text[:10]))
    spans = [int(number) for number in numbers if 0 < number < 1000]
    for interval in test.find_all(exp.Interval):
        if interval.this.name.isdecimal():
            days = int(interval.this.name) * _DAYS_IN.get(interval.text("unit").rstrip("S"), 1)
            spans += [days, days - 1]
    beyond = (way * (span + more) for span in spans for way in (1, -1) for more in (0, 1))
    steps = [0, *beyond, 1, -1]
    days_about = (anchor.toordinal() + step for anchor in anchors or [today] for step in steps)
    return [date.min + timedelta(day - 1) for day in days_about if 400_000 < day < 3_000_000]


def _specimen(pattern: str) -> str:
    """A text that fits a simple pattern. The SQL, and not this, decides whether it does."""
    found = ""
    for atom, repeat in re.findall(r"(\[[^\]]+\]|\\.|[^()^$])(\{\d+[,\d]*\}|[+*?])?", pattern):
        letter = atom[1] if atom[0] == "[" else {"\\d": "1", ".": "x"}.get(atom, atom[-1])
        times = int(re.findall(r"\d+", repeat)[0]) if "{" in repeat else 3 if repeat == "+" else 1
        found += ("1" if letter == "0" and atom[0] == "[" else letter) * times * (repeat != "?")
    return found


def _rows(choices: Sequence[Sequence[str]]) -> list[Row]:
    """Every combination, or else some of them with all that differ from those in one cell."""
    if prod(map(len, choices)) <= _MOST_ROWS:
        return list(product(*choices))
    chance, rows = random.Random(0), dict[Row, None]()
    for _ in range(_MOST_ROWS // sum(map(len, choices))):
        row = tuple(own[0] if chance.random() < 0.5 else chance.choice(own) for own in choices)
        rows |= dict.fromkeys(other for _, other in _neighbours(row, choices))
    return list(rows)


def _neighbours(row: Row, choices: Sequence[Sequence[str]]) -> Iterator[tuple[int, Row]]:
    for place, own in enumerate(choices):
        yield from ((place, (*row[:place], value, *row[place + 1 :])) for value in own)


def _judged(
    written: Written, columns: Sequence[Column], rows: Sequence[Row], subject: Subject
) -> list[Verdict]:
    """Judges made-up rows by putting them through the reader and the check, like a delivery."""
    check = as_check(written)
    texts = {
        c.name: ColumnSpec(type="text") for c in columns if c.kind is Kind.TEXT and not c.untyped
    }
    with scratch_folder() as scratch:
        with (path := Path(scratch, "rows.csv")).open("w", encoding="utf-8", newline="") as file:
            header = ["made-up row", *(column.name for column in columns)]
            csv.writer(file).writerows([header, *((n, *row) for n, row in enumerate(rows))])
        options = ReadOptions(delimiter=",")
        table = read_table([SourceFile(path, path.name)], options, texts, Path(scratch, "table"))
        made = replace(subject, table=table, others={})
        violation = check.violation(made)
        assert violation is not None
        holds = check.holds(made) if isinstance(check, RowCheck) else exp.not_(violation)
        with open_subject(made, DEFAULT_TIMEOUT) as opened:
            query = f"SELECT {to_sql(holds)} FROM {opened.numbered(CHECKED)} ORDER BY {ROW_NUMBER}"
            found = opened.fetch(query)
    return ["skipped" if one is None else "passes" if one else "fails" for (one,) in found]


def _gap(one: Row, other: Row) -> float:
    """How far apart two rows that differ in one cell are. Nothing is nearer than a step of 1."""
    [pair] = [(a, b) for a, b in zip(one, other, strict=True) if a != b]
    with suppress(ValueError):
        return max(abs(float(pair[0]) - float(pair[1])), 1)
    with suppress(ValueError):
        return abs((date.fromisoformat(pair[0]) - date.fromisoformat(pair[1])).days)
    return 1


def _telling(judged: dict[Row, Verdict], choices: Sequence[Sequence[str]]) -> list[Row]:
    """A failing row, the rows that pass by one changed cell, and what a blank does."""

    def passing_beside(row: Row) -> dict[int, Row]:
        found: dict[int, Row] = {}
        for place, other in _neighbours(row, choices):
            if judged.get(other) == "passes":
                found[place] = min(found.get(place, other), other, key=lambda one: _gap(row, one))
        return found

    failing = sorted((row for row in judged if judged[row] == "fails"), key=lambda r: r.count(""))
    near = list(islice(filter(passing_beside, failing), _MOST_COMPARED))
    if not near:
        return list(judged)[:2]
    first = min(near, key=lambda row: min(_gap(row, one) for one in passing_beside(row).values()))
    beside = list(passing_beside(first).values())
    chosen = [beside[-1], first, *beside[:-1][:1]]
    if len(choices) == 1:
        # The other end of a range, or a word that is allowed too.
        for one, other in pairwise((value,) for value in choices[0][:-1]):
            is_new = {one, other}.isdisjoint(chosen)
            if is_new and (judged[one], judged[other]) == ("passes", "fails"):
                chosen += [one, other]
    blank = [(*first[:-1], "")] if all(first) else []
    return [row for row in dict.fromkeys([*chosen, *blank]) if row in judged][:4]

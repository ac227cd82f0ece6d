"""SQL on columns that nobody described, against plain DuckDB on their values.

Whatever is published has DuckDB's value when each column is read by one convention, or the step
stops and says what to register. Set GATEPOST_ROUNDS to try each query on more tables.
"""

# One query a line reads better than wrapped ones.
# ruff: noqa: E501
import csv
import io
import json
import os
import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal as D

import duckdb
import pyarrow.parquet as pq
import pytest
from openpyxl import load_workbook

from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.query import run_query
from gatepost.engine.tables.writer import write_table
from tests.support.reading import workbook

ROUNDS = int(os.environ.get("GATEPOST_ROUNDS", "1"))
FORMATS = ["csv", "jsonl", "parquet", "xlsx"]
# The first value shows each convention. The others can be misread, or spelt in several ways.
VALUES = {
    "number": [D("1234.5"), D(9), D(2500), D("2.5"), D("-0.125"), D("10.5")],
    "integer": [D(1200000), D(9), D(2500), D(10001), D(30)],
    "date": [date(2026, 1, 31), date(2026, 3, 2), date(2026, 2, 3), date(2025, 12, 1)],
    "time": [datetime(2026, 1, 31, 9, 30), datetime(2026, 3, 2, 10, 15), datetime(2026, 2, 3, 0, 5)],
}  # fmt: skip
GERMAN = str.maketrans(",.", ".,")
NUMBERS = {
    "shortest": lambda n: f"{n:f}",
    "fixed": lambda n: f"{n:.3f}",
    "scales": lambda n: f"{n:.4f}" if n in (9, D("2.5")) else f"{n:f}",
    "grouped": lambda n: f"{n:,f}",
    "german": lambda n: f"{n:,f}".translate(GERMAN),
    "comma": lambda n: f"{n:.4f}".translate(GERMAN),
}
DAYS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]

KEEPS_TYPE = [
    "select k, v from a",
    "select distinct v from a",
    "select distinct k % 2 k, v from a order by v",
    "select v, count(*) n from a group by 1",
    "select v, count(*) n from a group by all",
    "select distinct v, count(*) n from a group by all",
    "select v, count(*) n from a group by rollup (v)",
    "select distinct on (v) v, k from a order by v, k",
    "select v, count(*) over (partition by v) n from a",
    "select v, count(*) n, rank() over (partition by v) r from a group by v",
    "select count(distinct v) n, max(v) v from a",
    "select k % 2 k, min(v) v from a group by 1",
    "select k, any_value(v) v from a group by k",
    "select k, lag(v) over (order by k) v from a",
    "select k, case when k > 1 then v end v from a",
    "with t as (select k, first_value(v) over (order by k desc) v from a) select distinct v from t",
    "select k, (select max(v) from b where b.k <= a.k) v from a",
    "select a.k, coalesce(a.v, b.v) v from a join b using (k)",
    "select a.k, if(a.k % 2 = 0, a.v, b.v) v from a, b where a.k = b.k",
    "select a.k, greatest(a.v, b.v) v from a join b using (k)",
    "select a.k, b.v from a left join b on a.k = b.k + 2",
    "select v, count(*) n from a full join b using (v) group by v",
    "select k, v from a where v in (select v from b)",
    "select k, v from a where not exists (from b where b.v = a.v)",
    "select k, v from a union all select k, v from b",
    "select v, k from a union all by name select v, k from b order by k",
    "select v from a union select v from b order by 1",
    "select v from a intersect select v from b",
    "select v from a except select v from b",
    "select v from a except all select v from b",
    "select v from a where k < 4 union select v from a where k > 2",
    "select v from a union all select null",
    "select v from a union all select max(v) from a",
    "select v from a union select max(v) from b",
    "(select v from a intersect select v from b) union all (select v from b order by k limit 2)",
    "select distinct v from a union all select v from b group by v",
    "select v, count(*) n from (from a union all from b) group by all having count(*) > 1",
    "with t as (from a union all from b) select distinct v from t",
    "with t as (from a union all from b) select count(distinct v) n, min(v) v from t",
    "select k, v from a where v in (select v from a intersect select v from b)",
    "with recursive r as (select k, v from a where k = 0 union all select a.k, a.v from a join r on a.k = r.k + 1) from r",
    "from a union all from b; select v, count(*) n from a group by v",
    "select k, max(v) v from a group by k; select v from a except select v from b",
]  # fmt: skip
COMPUTES = [
    "select k, coalesce(v, {constant}) v from a",
    "select k, case when k % 2 = 0 then v else {computed} end v from a",
    "select k, lag(v, 1, {constant}) over (order by k) v from a",
    "select k, v from a union all select k, {computed} from b",
    "select k, {computed} v from b union all select k, v from a",
    "select v from a intersect select {computed} from b",
    "select v from a union select {constant}",
    "select v, count(*) n from (select v from a union all select {computed} from a) group by 1",
    "(select v from a except select {computed} from b) union all select v from b",
    "select v from a union all select {computed} from a; select distinct v from a",
    "with recursive r as (select k, v from a union all select k + 9, {computed} from r where k < 2) from r",
]  # fmt: skip
COMPARES = r"intersect|except|union select|using|v in |exists|group by (1|v$|all)|distinct v from t|count\(distinct|if\("
"""The queries that may stop, if their two files spell one number differently."""
TERMS = {
    "number": {"constant": "2.5", "computed": "round(v, 2)"},
    "integer": {"constant": "2500", "computed": "v * 1.0"},
    "date": {"constant": "date '2026-03-02'", "computed": "v + 0"},
    "time": {"constant": "timestamp '2026-03-02 10:15'", "computed": "v + interval 0 day"},
}


@dataclass
class Delivery:
    values: list
    texts: list
    form: str
    """`csv`, or a format in which the cells are stated to be text."""

    def read(self, read):
        rows = list(enumerate(self.texts))
        if self.form == "jsonl":
            lines = "\n".join(json.dumps({"k": k, "v": text}) for k, text in rows)
            return read(lines, "a.jsonl").table
        if self.form == "xlsx":
            return read(workbook(Data=[("k", "v"), *rows]), "a.xlsx").table
        delimiter = ";" if self.texts[0].startswith("1.2") else ","
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([("k", "v"), *rows])
        return read(text.getvalue()).table


def delivery(chance, kind, style, form):
    first, *others = VALUES[kind]
    values = [first, *chance.choices(others, k=5), *[None] * chance.choice([0, 2])]

    def spelt(value):
        if value is None:
            return chance.choice(["NA", None])
        if isinstance(value, D):
            return NUMBERS[style](value)
        text = f"{value:{style}}"
        text = text.removeprefix("0") if chance.random() < 0.3 else text
        return f"{text} {value:%H:%M:%S}" if kind == "time" else text

    return Delivery(values, [spelt(value) for value in values], form)


def by_duckdb(db, kind, steps, tables):
    type_ = {"date": "date", "time": "timestamp"}.get(kind, "decimal(18, 4)")
    for name, own in tables.items():
        rows = ", ".join(f"({k}, try_cast('{v}' as {type_}))" for k, v in enumerate(own.values))
        db.execute(f"create or replace table {name} as from (values {rows}) t(k, v)")
    for sql in steps:
        db.execute(f"create or replace table a as {sql}")
    return db.sql("from a").columns, db.sql("from a").fetchall()


def published(table, path, form):
    write_table(table, path, f"a.{form}")
    if form == "csv":
        return [[c or None for c in row] for row in csv.reader(io.StringIO(path.read_text()))][1:]
    if form == "jsonl":
        return [[*json.loads(line, parse_float=D).values()] for line in path.read_text().splitlines()]  # fmt: skip
    if form == "parquet":
        return [[*row.values()] for row in pq.read_table(path).to_pylist()]
    sheet = load_workbook(io.BytesIO(path.read_bytes())).active
    return [[*row] for row in sheet.iter_rows(2, table.rows + 1, values_only=True)]


def value_of(cell, convention=None):
    """Reads a cell. A text needs a convention: a decimal mark, or a format of dates."""
    if cell in (None, "NA"):
        return None
    if isinstance(cell, date):
        return datetime.fromisoformat(str(cell))
    if not (convention and isinstance(cell, str)):
        return D(str(cell))
    if convention in ".,":
        return D((cell.translate(GERMAN) if convention == "," else cell).replace(",", ""))
    return datetime.strptime(cell.replace("T", " "), convention + " %H:%M:%S" * (":" in cell))


def readings(rows, place, conventions):
    for convention in conventions:
        with suppress(ValueError, ArithmeticError):
            yield Counter(
                tuple(value_of(c, convention if i == place else None) for i, c in enumerate(row))
                for row in rows
            )


@pytest.fixture(scope="module")
def db():
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as opened:
        yield opened


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("shape", KEEPS_TYPE + COMPUTES)
@pytest.mark.slow
def test_what_is_published_has_the_value_that_duckdb_computes(read, db, shape, seed):
    chance = random.Random(f"{shape}{seed}")
    kind = chance.choice(["number", "number", "integer", "date", "time"])
    form = chance.choice(["csv", "csv", "csv", "jsonl", "xlsx"])
    is_number = kind in ("number", "integer")
    # Only a semicolon file shows that a column of nothing but `1.200.000` holds numbers.
    known = [s for s in NUMBERS if (kind, s) != ("integer", "german") or form == "csv"]
    styles = chance.choices(known if is_number else DAYS, k=2)
    given = {name: delivery(chance, kind, s, form) for name, s in zip("ab", styles, strict=True)}
    steps = shape.format(**TERMS[kind]).split("; ")
    names, rows = by_duckdb(db, kind, steps, given)
    spellings = {pair for own in given.values() for pair in zip(own.values, own.texts, strict=True) if pair[0]}  # fmt: skip
    has_two_spellings = is_number and len(spellings) > len(dict(spellings))
    tables = {name: own.read(read) for name, own in given.items()}
    stop = None
    try:
        for sql in steps:
            tables["a"] = run_query(sql, tables, read.new_path(), parameters={}, zone="UTC", timeout=timedelta(1))  # fmt: skip
    except GatepostError as error:
        stop = error.message
    if stop:
        compares_files = bool(" b" in shape.replace(" by", "") and re.search(COMPARES, shape)) and has_two_spellings  # fmt: skip
        assert (compares_files, "Register" in stop, "cannot be followed" in stop) == (True, True, False), (stop, given)  # fmt: skip
        return
    assert tables["a"].names == names
    expected, place = Counter(tuple(map(value_of, row)) for row in rows), names.index("v")
    marks = {"," if style in ("german", "comma") else "." for style in styles}
    conventions = {".", *marks} if is_number else {DAYS[0], *styles}
    for output in FORMATS if ROUNDS > 1 else ["csv", chance.choice(FORMATS[1:])]:
        found = published(tables["a"], read.new_path(), output)
        assert expected in list(readings(found, place, conventions)), (output, found, given)
        are_text = {isinstance(row[place], str) for row in found if row[place] is not None}
        if output != "csv" and form != "csv" and shape in KEEPS_TYPE:
            assert are_text <= {True}, (output, found, given)
        elif output != "csv" and form == "csv" and is_number and not has_two_spellings:
            assert are_text <= {False}, (output, found, given)

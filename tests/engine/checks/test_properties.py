"""Seeded properties, with plain DuckDB as the witness."""

import random
from dataclasses import replace
from datetime import date

import duckdb
import pyarrow.parquet
import pytest

from gatepost.engine.checks.base import Subject
from gatepost.engine.checks.registry import CHECKS
from gatepost.engine.checks.runner import run_checks
from gatepost.engine.checks.violations import breaking_rows
from gatepost.engine.tables.options import ReadOptions
from gatepost.engine.tables.reader import SourceFile, read_table

TEXTS = [None, "", " ", "\t", "a", "b", "n/a", "a@x.org", "no-at", " a"]
CELLS = {
    "s": TEXTS,
    "t": TEXTS,
    "blank": [None, "", " "],
    "code": [None, "007", "7", "08"],
    "n": [None, -1, 0, 1, 2, 7],
    "f": [None, float("nan"), float("inf"), -0.5, 0.0, 2.5],
}
GRAMMAR = {
    "text": [
        "s", "t", "s", "t", "blank", "''", "'a'", "trim({text})", "lower({text})",
        "coalesce({text}, {text})", "nullif({text}, {text})", "({text} || {text})",
        "concat({text}, {text})", "split_part({text}, '@', 2)", "replace({text}, {text}, '')",
        "left({text}, 1)", "CASE WHEN {test} THEN {text} ELSE {text} END",
    ],
    "number": [
        "n", "f", "0", "1", "2", "length({text})", "coalesce({number}, 0)", "({number} / {number})",
        "({number} - {number})", "strpos({text}, 'a')", "greatest({number}, {number})",
    ],
    "test": [
        "{text} = {text}", "{text} <> {text}", "{text} <> ''", "'' = {text}", "{text} > {text}",
        "{text} IN ('', 'n/a')", "{text} NOT IN ({text}, 'b')", "{text} IS NULL",
        "{text} IS NOT NULL", "{text} IS DISTINCT FROM {text}", "{text} LIKE '_%'",
        "{text} NOT LIKE 'a%'", "regexp_full_match({text}, '[a-z]*')", "code <> 7",
        "code IN (7, 8)",
        "{number} > {number}", "{number} = {number}", "{number} BETWEEN 1 AND 2", "NOT ({test})",
        "({test} AND {test})", "({test} OR {test})", "coalesce({test}, FALSE)", "({test}) IS TRUE",
    ],
    "total": [
        "count_if({test}) <= 12", "count_if({test}) > 12", "count({text}) > 24",
        "count(DISTINCT {text}) > 4", "bool_and({test})", "bool_or({test})", "min({text}) > ''",
        "sum({number}) > 20", "count(*) FILTER ({test}) < 15",
    ],
}  # fmt: skip


class Parts(dict):
    def __init__(self, chance, depth):
        self.chance, self.depth = chance, depth

    def __missing__(self, kind):
        forms = GRAMMAR[kind]
        if self.depth <= 0:
            forms = [form for form in forms if "{" not in form]
        return self.chance.choice(forms).format_map(Parts(self.chance, self.depth - 1))


def subject_of(path):
    table = read_table([SourceFile(path, path.name)], ReadOptions(), {}, path.with_suffix(".t"))
    return Subject(table, date(2027, 1, 4))


def made(type_, **options):
    return CHECKS[type_].model_validate(options)


def ids(rows):
    return sorted(pyarrow.parquet.read_table(rows.path)["id"].to_pylist())


@pytest.fixture
def data(tmp_path):
    chance = random.Random(0)
    columns = {name: chance.choices(cells, k=40) for name, cells in CELLS.items()}
    pyarrow.parquet.write_table(pyarrow.table({"id": range(40), **columns}), tmp_path / "t.parquet")
    plain = duckdb.connect()
    plain.execute(f"CREATE TABLE t AS FROM '{tmp_path}/t.parquet'")
    return subject_of(tmp_path / "t.parquet"), plain


@pytest.mark.parametrize("seed", range(2))
def test_no_row_that_duckdb_judges_false_passes_or_is_skipped(data, tmp_path, seed):
    (subject, plain), chance = data, random.Random(seed)
    conditions = list({Parts(chance, chance.choice([1, 2, 3]))["test"]: 0 for _ in range(100)})
    checks = [made("custom", sql=sql, prompt=f"<{n}>") for n, sql in enumerate(conditions)]
    rows = breaking_rows(checks, subject, tmp_path / "broken", with_reason=True)
    broken = pyarrow.parquet.read_table(rows.path).to_pylist()
    false_rows = 0
    for check, result in zip(checks, run_checks(checks, subject), strict=True):
        false = {
            id_ for (id_,) in plain.sql(f"SELECT id FROM t WHERE NOT ({check.sql})").fetchall()
        }
        found = {row["id"] for row in broken if check.prompt in row["gatepost_reason"]}
        assert false <= found, check.sql
        assert (result.violations or 0) == len(found), check.sql
        false_rows += len(false)
    assert false_rows > 500


def test_no_total_that_duckdb_judges_false_passes(data):
    (subject, plain), chance = data, random.Random(2)
    checks = [made("custom", sql=Parts(chance, 2)["total"]) for _ in range(60)]
    seen = set()
    for check, result in zip(checks, run_checks(checks, subject), strict=True):
        [(holds,)] = plain.sql(f"SELECT {check.sql} FROM t").fetchall()
        assert holds is not False or result.status == "failed", check.sql
        seen.add(str(result.status))
    assert {"passed", "failed"} <= seen <= {"passed", "failed", "no_data"}


EVERY_KIND = [
    ("row_count", {"at_least": 12}),
    ("not_null", {"columns": ["s", "n"], "tolerance": 50}),
    ("null_percent", {"column": "s", "less_than": 40}),
    ("unique", {"column": "s"}),
    ("unique", {"columns": ["n", "code"]}),
    ("value_range", {"column": "f", "above": "0"}),
    ("allowed_values", {"column": "t", "values": ["a", "b"]}),
    ("allowed_values", {"column": "n", "from": "other.id"}),
    ("pattern", {"column": "t", "matches": "[a-z]"}),
    ("anomaly", {"metric": "sum", "column": "n"}),
    ("custom", {"sql": "s <> '' OR n > 0"}),
    ("custom", {"sql": "count(*) FILTER (n > 0) > 5 AND count(DISTINCT t) > 3"}),
    ("custom", {"sql": "quantile_cont(n, 0.5) >= 1 OR sum(f) > 0"}),
    ("match", {"with": "other", "key": "n", "sum": "id"}),
    ("query", {"sql": "SELECT n FROM input GROUP BY n HAVING count(*) > 2"}),
]
FILTERS = [
    "n > 0",
    "f < 1",
    "f > 0",
    "code = '7'",
    "s <> 'a'",
    "t LIKE 'a%'",
    "id % 3 = 0",
    "n > 9",
]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_a_check_with_where_equals_that_check_on_the_filtered_table(data, tmp_path, seed):
    (whole, plain), chance = data, random.Random(seed)
    form = chance.choice(["{} AND {}", "{} OR {}", "NOT ({} AND {})"]) if seed else "n > 9"
    where = form.format(*chance.sample(FILTERS, 2))
    plain.execute(f"COPY (FROM t WHERE {where}) TO '{tmp_path}/part.parquet'")
    whole = replace(whole, others={"other": whole.table})
    part = replace(whole, table=subject_of(tmp_path / "part.parquet").table)
    filtered = [made(type_, **options, where=where) for type_, options in EVERY_KIND]
    unfiltered = [made(type_, **options) for type_, options in EVERY_KIND]

    def figures(checks, subject):
        results = run_checks(checks, subject)
        return [(r.type, r.status, r.measured, r.violations, r.skipped) for r in results]

    assert figures(filtered, whole) == figures(unfiltered, part)
    assert "error" not in [status for _, status, *_ in figures(filtered, whole)]
    for some in (slice(3, 4), slice(4, 5), slice(5, 11)):
        ours = breaking_rows(filtered[some], whole, tmp_path / "ours")
        assert ids(ours) == ids(breaking_rows(unfiltered[some], part, tmp_path / "theirs"))

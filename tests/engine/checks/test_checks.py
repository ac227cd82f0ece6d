import duckdb
import pyarrow.parquet
import pytest

from gatepost.engine.checks import distinct
from gatepost.engine.checks.base import CHECKED
from gatepost.engine.errors import Mistakes
from tests.support.check_cases import CASES, column, custom
from tests.support.check_files import check_file
from tests.support.projects import Clock


@pytest.fixture
def report(tmp_path):
    def run(data, *checks, more=""):
        (tmp_path / "t.csv").write_text(data)
        listed = "".join(f"  - {check}\n" for check in checks)
        (tmp_path / "c.yml").write_text(f"checks:\n{listed}{more}")
        return check_file(str(tmp_path / "t.csv"), tmp_path / "c.yml", {}, Clock().now.date())

    return run


@pytest.mark.parametrize("case", CASES)
def test_verdicts(report, case):
    data, check, *expected = CASES[case]
    [result] = report(data, check).results
    assert [result.status, result.violations, result.skipped] == expected, result.message
    assert result.condition.startswith("passes when ")


@pytest.mark.parametrize(
    "sql",
    [
        "v > 0; drop table input",
        "v > 0 b",
        "v",
        "v + 1",
        "v > 0 and id",
        "v in (select 1)",
        "exists (from read_csv('x'))",
        "current_setting('threads') > 0",
        "random() < 2",
        "length(repeat('a', 1000000000)) > 0",
        "input is not null",
        "user = 'duckdb'",
        "columns(*) > 0",
        "#1 > 0",
        "v > ?",
        "sum(v) > v",
        "quantile_cont(v, id) > 0",
        "try_strptime(v::text, id::text) is null",
        "date_part(v::text, current_date) > 0",
        "count(*) over () > 0",
        "(" * 70 + "v > 0" + ")" * 70,
        " or ".join(["v > 0"] * 2000),
    ],
    ids=lambda sql: sql[:30],
)
def test_the_guard_refuses(report, sql):
    [result] = report(column(1), custom(sql)).results
    assert result.status == "error"
    assert "\x1b" not in result.message


def test_an_error_spoils_no_other_check_and_quotes_no_cell(report):
    found = report(
        "amount,note\n5,hidden-cell\n",
        "custom: {sql: '\"amout\" > 0'}",
        custom("note::int > 0"),
        "value_range: {column: amount, is: positive}",
        more="fail_if: all",
    )
    assert [result.status for result in found.results] == ["error", "error", "passed"]
    assert found.status == "failed"
    assert 'Did you mean "amount"?' in found.results[0].message
    assert "hidden-cell" not in found.results[1].message


@pytest.mark.parametrize(
    ("checks", "fail_if", "status"),
    [
        (["row_count: {at_least: 9}", "row_count: {at_least: 1}"], "any", "failed"),
        (["row_count: {at_least: 9}", "row_count: {at_least: 1}"], "all", "passed"),
        (["row_count: {at_least: 9}", "row_count: {at_least: 1, enabled: false}"], "all", "failed"),
        (["row_count: {at_least: 9, enabled: false}"], "all", "not_run"),
        (["row_count: {at_least: 9, severity: warn}"], "any", "passed"),
        (["row_count: {at_least: 9, severity: warn}"], "all", "passed"),
        (["row_count: {at_least: 9}", "row_count: {at_least: 1, severity: warn}"], "all", "failed"),
        (["row_count: {at_least: 9}", "anomaly: {}"], "all", "failed"),
        (["unique: {column: nope, severity: warn}"], "any", "failed"),
        (["unique: {column: v}"], "any", "failed"),
        (["unique: {column: v, allow_empty: true}"], "any", "passed"),
    ],
)
def test_the_overall_status(report, checks, fail_if, status):
    assert report(column(""), *checks, more=f"fail_if: {fail_if}").status == status


def test_messages_give_exact_figures(report):
    found = report(
        column("", *[1] * 29999), "null_percent: {column: v, exactly: 0}", custom("v > 0")
    )
    assert found.results[0].message == "empty in 1 of 30,000 rows (under 0.01%)"
    assert found.results[0].measured == 100 / 30000
    assert found.results[1].message == "holds for 29,999 rows; 1 skipped as empty"


def test_a_null_check_says_how_many_values_look_empty(report):
    [result] = report(column("NA", "FR"), "null_percent: {column: v, exactly: 0}").results
    assert "1 value like NA" in result.message


def test_parameters_are_values_and_never_sql(report):
    found = report(
        column("a", "b"),
        custom("v <> $word and id >= $low"),
        more="parameters: {word: \"x' or '1'='1\", low: -1}",
    )
    assert (found.status, found.results[0].violations) == ("passed", 0)


def test_ids_come_from_type_and_column(report):
    found = report(column(1), "unique: {column: v}", custom("v > 0"), custom("v < 9"))
    assert [result.id for result in found.results] == ["unique:v", "custom", "custom-2"]


def test_checks_share_one_scan(report, monkeypatch):
    scans = []
    execute = duckdb.DuckDBPyConnection.execute

    def counting(db, sql, *more):
        scans.extend([sql] * sql.count(f"FROM {CHECKED}"))
        return execute(db, sql, *more)

    monkeypatch.setattr(duckdb.DuckDBPyConnection, "execute", counting)
    checks = ["unique: {column: id}", "null_percent: {column: v, exactly: 0}", custom("sum(v) > 0")]
    checks += ["unique: {column: v, where: id > 0}", "not_null: {column: v, where: id < 1}"]
    assert report(column(1, 2), *checks, custom("v > 0")).status == "passed"
    assert len(scans) == 1


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("row_count: {}", "give one of"),
        ("row_count: {between: [5, 1]}", "Swap them"),
        ("row_count: {at_least: many}", "a whole number"),
        ("row_count: {at_least: $nope}", "no parameter $nope"),
        ("null_percent: {column: v, less_than: 0}", "can never pass"),
        ("null_percent: {column: v, less_than: 101}", "100"),
        ("value_range: {column: v, at_least: nan}", "not a number or date"),
        ("value_range: {column: v, is: positiv}", 'Did you mean "positive"?'),
        ("value_range: {colum: v, is: positive}", 'Did you mean "column"?'),
        ("value_range: {column: v, above: 1, at_least: 1}", "give one of"),
        ("value_range: {column: v, above: 1, at_most: 1}", "no value is within"),
        ("anomaly: {metric: sum}", "give the `column`"),
        ("anomaly: {column: v}", "takes no `column`"),
        ("anomaly: {holidays: Atlantis}", "no holiday calendar"),
        ("match: {key: id}", "with"),
        ("match: {with: source, sum: v, at_most: 1}", "can never fail"),
        ("null_precent: {column: v}", 'unknown check "null_precent". Did you mean "null_percent"?'),
    ],
)
def test_mistakes_name_their_line(report, check, said):
    with pytest.raises(Mistakes) as caught:
        report(column(1), check)
    [mistake] = caught.value.mistakes
    assert mistake.line == 2
    assert said in mistake.message


def test_nan_counts_even_when_a_files_statistics_leave_it_out(tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"v": [1.0, float("nan"), 2.0]}), "t.parquet")
    listed = ["null_percent: {column: v, exactly: 0}", "value_range: {column: v, at_most: 5}"]
    (tmp_path / "c.yml").write_text(f"checks: [{', '.join(listed)}, {custom('v <= 5')}]")
    found = check_file("t.parquet", tmp_path / "c.yml", {}, Clock().now.date())
    assert [result.violations for result in found.results] == [1, 1, 1]


@pytest.mark.parametrize("most_shared", [0, 1000])
@pytest.mark.parametrize(
    "values",
    [
        (),
        ("",),
        (1, 2, 3),
        (-3, 0, -3, 9),
        (1, 10**15, 1),
        (1, 1, 1, 2, "", ""),
        ("a", " ", "b", "a", "b", "c"),
        ("NaN", 0.0, -0.0, 1.5),
    ],
)
def test_sorting_hashes_counts_as_the_shared_scan_does(report, monkeypatch, values, most_shared):
    checks = ("unique: {column: v}", "unique: {columns: [v, id]}", "unique: {columns: [v, v]}")
    checks += ("unique: {column: v, where: id <> 1}",)
    expected = report(column(*values), *checks)
    monkeypatch.setattr(distinct, "WORTH_SORTING", range(100))
    monkeypatch.setattr(distinct, "_SLICE", 2)
    monkeypatch.setattr(distinct, "_MOST_SHARED", most_shared)
    assert report(column(*values), *checks) == expected


@pytest.mark.parametrize(
    ("values", "check"),
    [
        (["10", "TBD"], custom("v <= v")),
        (["31/01/2026", "TBD"], custom("v > '2026-02-01'")),
        (["10", "TBD"], custom("max(v) < 100")),
    ],
)
def test_what_would_be_judged_by_another_spelling_is_an_error(report, values, check):
    [result] = report(column(*values), check).results
    assert (result.status, "`columns`" in result.message) == ("error", True)


@pytest.mark.parametrize(
    ("values", "matches"),
    [
        (["10.50", "1.5"], ".*[.].."),
        ([*["10.50"] * 50_000, "1.5"], ".*[.].."),
        (["31/01/2026", "2026-01-31"], "....-..-.."),
    ],
    ids=range(3),
)
def test_a_pattern_sees_the_delivered_text(report, values, matches):
    [result] = report(column(*values), f"pattern: {{column: v, matches: '{matches}'}}").results
    assert result.violations == 1


def test_times_of_day_compare_as_text(report):
    assert report("a,b\n09:00,17:00\n", custom("a < b")).status == "passed"


@pytest.mark.parametrize(
    ("values", "sql", "status", "violations"),
    [
        (range(11), "quantile_cont(v, 0.95) = 9.5 AND quantile_disc(v, 0.5) = 5", "passed", None),
        (["NaN", 1, 2], "quantile_cont(v, 0.1) < 5", "failed", None),
        ([20270131, 20270230, ""], "try_strptime(v, '%Y%m%d') IS NOT NULL", "failed", 2),
        (["01/02/2026", "TBD"], "try_strptime(v, '%d/%m/%Y') IS NOT NULL", "failed", 1),
        (["01/02/2026"], "month(try_strptime(v, '%d/%m/%Y')) = 2", "passed", 0),
    ],
)
def test_quantiles_and_reading_dates(report, values, sql, status, violations):
    [result] = report(column(*values), custom(sql)).results
    assert (result.status, result.violations) == (status, violations), result.message


def test_a_result_has_its_words_before_its_rule(report):
    worded, plain = report(
        column(1),
        "custom: {prompt: Values (all) are small., sql: v < 5, where: id = 0}",
        "value_range: {column: v, above: 0, at_most: 5, where: id > 0}",
    ).results
    assert (worded.words, worded.rule) == (
        "Values (all) are small.",
        "v < 5, among rows where id = 0",
    )
    assert plain.words == plain.rule == "v is above 0 and at most 5, among rows where id > 0"
    assert plain.message == "nothing to check: no row meets its `where`"


def test_unique_tells_of_keys_that_only_their_spelling_keeps_apart(report):
    paid, check = "payee,v\na,10.5\na,10.50\nb,10.50\nb,NA\n", "unique: {columns: [payee, v]}"
    [result] = report(paid, check).results
    assert (result.status, result.message.split("; ")[1]) == (
        "passed",
        "1 key told apart only by spelling, so register v as `number` to compare values",
    )
    assert report(paid, check, more="columns: {v: number}").results[0].violations == 1
    assert "spelling" not in report(paid.replace("a,10.5\n", ""), check).results[0].message

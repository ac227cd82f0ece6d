import duckdb
import pytest

from engine.checks import runner
from engine.checks.standalone import check_file
from engine.errors import Mistakes
from tests.support.projects import Clock


@pytest.fixture
def report(tmp_path):
    def run(data, *checks, more=""):
        (tmp_path / "t.csv").write_text(data)
        listed = "".join(f"  - {check}\n" for check in checks)
        (tmp_path / "c.yml").write_text(f"checks:\n{listed}{more}")
        return check_file(str(tmp_path / "t.csv"), tmp_path / "c.yml", {}, Clock().now.date())

    return run


def column(*values):
    return "id,v\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values))


def custom(sql):
    return f'custom: {{sql: "{sql}"}}'


CASES = {
    "row count at its bound": (column(1, 2), "row_count: {at_least: 2}", "passed", None, None),
    "row count above": (column(1, 2), "row_count: {at_most: 1}", "failed", None, None),
    "row count between": (column(1, 2), "row_count: {between: [2, 3]}", "passed", None, None),
    "no rows, as wanted": (column(), "row_count: {exactly: 0}", "passed", None, None),
    "just under 5% empty": (column(*[""] * 999, *[1] * 19001), "null_percent: {column: v, less_than: 5}", "passed", 999, 0),
    "5% is not less than 5%": (column("", *[1] * 19), "null_percent: {column: v, less_than: 5}", "failed", 1, 0),
    "one in 30,000 is not none": (column("", *[1] * 29999), "null_percent: {column: v, exactly: 0}", "failed", 1, 0),
    "blank text is empty": (column(" ", "\t", "\u00a0", "a"), "null_percent: {column: v, greater_than: 70}", "passed", 3, 0),
    "NaN is empty": (column("NaN", 1.5), "null_percent: {column: v, exactly: 50}", "passed", 1, 0),
    "Namibia is not empty": (column("NA", "FR"), "null_percent: {column: v, exactly: 0}", "passed", 0, 0),
    "duplicates are the surplus": (column(1, 1, 1, 2, ""), "unique: {column: v}", "failed", 2, 1),
    "mostly distinct": (column(1, 1, 2, 3), "unique: {column: v, at_least: 75}", "passed", 1, 0),
    "leading zeros count": (column("0042", 42), "unique: {column: v}", "passed", 0, 0),
    "empty keys are skipped": ("n,a,b\n1,,\n2,,\n3,1,2\n", "unique: {columns: [a, b]}", "passed", 0, 2),
    "half-empty keys repeat": ("a,b\n1,\n1,\n1,2\n", "unique: {columns: [a, b]}", "failed", 1, 0),
    "bounds are inclusive": (column(0, 100, ""), "value_range: {column: v, between: [0, 100]}", "passed", 0, 1),
    "zero is not positive": (column(0, 1), "value_range: {column: v, is: positive}", "failed", 1, 0),
    "zero is not negative": (column(0, -1), "value_range: {column: v, is: negative}", "failed", 1, 0),
    "NaN and infinity violate": (column(4, "NaN", "inf"), "value_range: {column: v, is: positive}", "failed", 2, 0),
    "text violates a range": (column(4, "abc", "0x1F", " "), "value_range: {column: v, at_least: 0}", "failed", 2, 1),
    "long numbers compare exactly": (column("92345678901234567891"), "value_range: {column: v, at_most: 92345678901234567890}", "failed", 1, 0),
    "a late decimal": (column(*[1] * 30000, -0.4), "value_range: {column: v, at_least: 0}", "failed", 1, 0),
    "7 of 100 within 7": (column(*[-1] * 7, *[1] * 93), "value_range: {column: v, is: positive, tolerance: 7}", "passed", 7, 0),
    "tolerance is of all rows": (column(-1, "", "", ""), "value_range: {column: v, is: positive, tolerance: 25}", "passed", 1, 3),
    "dates against today": (column("2027-01-04", "2027-01-05"), "value_range: {column: v, at_most: $date}", "failed", 1, 0),
    "a time within its day": (column("2027-01-04 23:00:00"), "value_range: {column: v, at_most: $date}", "passed", 0, 0),
    "dates are no numbers": (column("2027-01-04"), "value_range: {column: v, is: positive}", "error", None, None),
    "ambiguous dates": (column("01/02/2026"), "value_range: {column: v, at_most: $date}", "error", None, None),
    "header only, range": (column(), "value_range: {column: v, at_least: 0}", "no_data", None, 0),
    "header only, unique": (column(), "unique: {column: v}", "no_data", None, 0),
    "header only, nulls": (column(), "null_percent: {column: v, exactly: 0}", "no_data", None, 0),
    "header only, custom": (column(), custom("v > 0"), "no_data", None, 0),
    "header only, total": (column(), custom("count_if(v < 0) = 0"), "no_data", None, 0),
    "all empty": (column("", ""), custom("year(v) > 2000"), "no_data", None, 2),
    "an empty side is skipped": ("paid,billed\n5,9\n,9\n", custom("paid <= billed"), "passed", 0, 1),
    "if-then": ("status,on\nshipped,\nnew,\n", custom("status <> 'shipped' OR \\\"on\\\" IS NOT NULL"), "failed", 1, 0),
    "blank is null in SQL": (column(" ", "a"), custom("v IS NOT NULL"), "failed", 1, 0),
    "not the empty text": (column("", "a"), custom("v <> ''"), "failed", 1, 0),
    "007 is not 7": (column("007", "7"), custom("v = 7"), "failed", 1, 0),
    "text is no number": (column("abc", 5), custom("v > 0"), "error", None, None),
    "NaN in a rule": (column("NaN", "inf", 1), custom("v > 0"), "failed", 2, 0),
    "NaN under NOT": (column("NaN", 1), custom("NOT (v < 0)"), "failed", 1, 0),
    "NaN in a total": (column("NaN", 1), custom("sum(v) > 0"), "failed", None, None),
    "division by zero": (column(0, 2, ""), custom("10 / v > 0"), "failed", 1, 1),
    "remainder by zero": (column(0, 2), custom("10 % v = 0"), "failed", 1, 0),
    "coalesce hides nothing": (column(0, 2), custom("coalesce(10 / v, 1) > 0"), "failed", 1, 0),
    "OR protects a division": (column(0, 2), custom("v = 0 OR 10 / v > 0"), "passed", 0, 0),
    "CASE protects a division": (column(0, 2), custom("CASE WHEN v = 0 THEN 1 ELSE 10 / v END > 0"), "passed", 0, 0),
    "nullif protects a division": (column(0, 2), custom("10 / nullif(v, 0) > 0"), "passed", 0, 1),
    "a total divided by zero": (column(0, 0), custom("count(*) / sum(v) > 0"), "failed", None, None),
    "big products": (column(100000), custom("v * v = 100000 * 100000"), "passed", 0, 0),
    "exact money": ("a,b,c\n0.1,0.2,0.3\n", custom("a + b = c"), "passed", 0, 0),
    "a total": (column(1, 2), custom("sum(v) < 1e6 AND count(*) = 2"), "passed", None, None),
    "a share of rows": (column("", 2), custom("100.0 * count_if(v IS NULL) / count(*) <= 2"), "failed", None, None),
    "loose names": ("ShipDate\n2027-01-01\n", custom("ship_date <= current_date"), "passed", 0, 0),
    "listed text": (column("a", "A", ""), "allowed_values: {column: v, values: [a, b]}", "failed", 1, 1),
    "listed numbers": (column("7.0", 19, 8), "allowed_values: {column: v, values: [7, 19, x]}", "failed", 1, 0),
    "NO is Norway": (column("NO"), "allowed_values: {column: v, values: [NO]}", "passed", 0, 0),
    "the whole value matches": (column("A1", "A12", ""), "pattern: {column: v, matches: 'A[0-9]'}", "failed", 1, 1),
    "a broken pattern": (column("a"), "pattern: {column: v, matches: '('}", "error", None, None),
}  # fmt: skip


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
        scans.extend([sql] * sql.count(f"FROM {runner.CHECKED}"))
        return execute(db, sql, *more)

    monkeypatch.setattr(duckdb.DuckDBPyConnection, "execute", counting)
    checks = ["unique: {column: id}", "null_percent: {column: v, exactly: 0}", custom("sum(v) > 0")]
    assert report(column(1, 2), *checks, custom("v > 0")).status == "passed"
    assert len(scans) == 1


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("row_count: {}", "exactly one of"),
        ("row_count: {between: [5, 1]}", "Swap them"),
        ("row_count: {at_least: many}", "a whole number"),
        ("row_count: {at_least: $nope}", "no parameter $nope"),
        ("null_percent: {column: v, less_than: 0}", "can never pass"),
        ("null_percent: {column: v, less_than: 101}", "100"),
        ("value_range: {column: v, at_least: nan}", "no number or date"),
        ("value_range: {column: v, is: positiv}", 'Did you mean "positive"?'),
        ("value_range: {colum: v, is: positive}", 'Did you mean "column"?'),
        ("null_precent: {column: v}", 'unknown check "null_precent". Did you mean "null_percent"?'),
    ],
)
def test_mistakes_name_their_line(report, check, said):
    with pytest.raises(Mistakes) as caught:
        report(column(1), check)
    [mistake] = caught.value.mistakes
    assert mistake.line == 2
    assert said in mistake.message

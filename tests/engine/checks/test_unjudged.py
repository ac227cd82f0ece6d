"""A result says which rows it could not judge."""

import pytest

from tests.support.projects import gatepost

DATA = "k,s,a,none\n1,,-1,\n1,ok,1,\n2,ok,,\n3,void,,\n"


@pytest.mark.parametrize(
    "check",
    [
        "value_range: {column: a, above: 0, where: s <> 'void'}",
        "row_count: {at_least: 1, where: s <> 'void'}",
        "query: {sql: from input where a < 0, where: s <> 'void'}",
    ],
)
def test_rows_that_where_cannot_decide_are_counted(checking, check):
    [result] = checking(check)(DATA).steps[0].checks
    assert (result.status, result.undecided) == ("passed", 1)
    assert result.message.endswith("; 1 row not judged, because `where` met an empty value")


def test_a_where_can_take_empty_values_in(checking):
    run = checking("value_range: {column: a, above: 0, where: s IS DISTINCT FROM 'void'}")
    [result] = run(DATA).steps[0].checks
    assert (result.violations, result.undecided) == (1, 0)


@pytest.mark.parametrize(
    ("sql", "status", "skipped"),
    [
        ("from input where a > 5", "passed", 2),
        ("from input where none < 0", "no_data", 4),
        ("from input where k > 5 and none < 0", "passed", 0),
        ("from input where none is not null", "passed", 0),
        ("select a * 2 as twice from input where twice > 5", "passed", 2),
        ("select k, sum(a) as a from input where a > 5 group by 1", "passed", 2),
        ("select k, sum(a) as t from input group by all having t > 5", "passed", 2),
        ("from input qualify a > 5 + lag(a) over (order by k, a)", "passed", 3),
        ("with x as (from input), y as (from x where a > 0) from y where a > 5", "passed", 2),
        ("from (from input where a > 5) union all from input where k > 5", "passed", 2),
        ("from input where k + 9 not in (select a from source)", "no_data", 4),
        ("from input where k not in (select a from source)", "no_data", 2),
        ("from input where k <> all (select a from source)", "no_data", 2),
        ("from input where not (k in (1, null))", "no_data", 2),
        ("from input where k = 1 and k not in (select a from source)", "passed", 0),
        ("from input where k + 9 in (select a from source where k = 1)", "passed", 0),
        ("from input where a not in (select a from source)", "passed", 2),
        (
            "select i.k from input i join source o on o.k not in (select a from source)",
            "no_data",
            0,
        ),
        ("from input where k / (k - 1) < 0", "passed", 2),
        ("from input i where exists (from source o where o.a > i.k + 5)", "passed", 0),
        ("from input semi join (from source where none < 0) using (k)", "passed", 0),
        ("select i.k from input i left join source o on o.k = i.k + 1 where o.k > 5", "passed", 1),
    ],
)
def test_a_query_counts_the_rows_that_its_conditions_skip(checking, sql, status, skipped):
    [result] = checking(f"query: {{sql: '{sql}'}}")(DATA).steps[0].checks
    assert (result.status, result.skipped) == (status, skipped), result.message


def test_checks_that_all_still_learn_have_not_passed(checking, project):
    run = checking("anomaly: {}")(DATA)
    assert (run.status, run.steps[0].status) == ("succeeded", "learning")
    project.write("checks.txt", "checks: [anomaly: {}]")
    done = gatepost("check", project.folder / "sales.csv", project.folder / "checks.txt")
    assert "1 check still learning" in done.out and "passed" not in done.out.lower()


def test_not_in_against_a_null_stops_the_run_unless_empty_is_allowed_as_in_dbt(checking):
    sql = "sql: from input where k not in (select a from source)"
    run = checking(f"query: {{{sql}}}")(DATA)
    assert run.status == "paused"
    assert run.steps[0].checks[0].message.startswith("2 rows could not be judged")
    run = checking(f"query: {{{sql}, allow_empty: true}}")(DATA)
    assert (run.status, run.steps[0].checks[0].standing) == ("succeeded", "excused")

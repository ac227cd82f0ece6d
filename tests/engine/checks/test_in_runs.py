"""Warnings, queries and freshness, in a pipeline and at the terminal."""

from datetime import UTC, datetime

import pytest

from gatepost.engine.runs.review.rows import Selection, view_rows
from tests.support.projects import BAD, GOOD, LEAD, gatepost

POSITIVE = "value_range: {column: amount, is: positive"


@pytest.mark.parametrize("on_fail", ["pause", "flag", "quarantine"])
def test_a_warning_flags_and_is_announced_but_stops_nothing(project, checking, on_fail):
    run = checking(f"{POSITIVE}, severity: warn}}", options=f"on_fail: {on_fail}")
    warned = run(BAD)
    assert (warned.status, warned.flagged, len(project.output("out/sales.csv"))) == (
        "succeeded",
        True,
        3,
    )
    assert project.notices()[0].headline == "0 of 1 check passed, 1 warning"
    assert view_rows(project.ws, Selection(warned.id, 1, failing=True), LEAD).total == 1
    assert not run(GOOD).flagged
    assert project.notice_kinds() == ["failed_check", "recovery"]


def test_quarantine_takes_no_row_for_a_warning_or_outside_where(project, checking):
    run = checking(
        f"{POSITIVE}, where: country = 'FR'}}",
        "unique: {column: country, severity: warn}",
        options="on_fail: quarantine\n      max_quarantined: 50",
    )
    run(BAD + "4,DE,-1.00\n")
    assert [row[0] for row in project.output("out/sales.csv")] == ["1", "3", "4"]


@pytest.mark.parametrize(
    ("unique", "rows", "kept"),
    [
        ("", "1,5 1,-5 2,3", "1,5 2,3"),
        ("", "1,5 1,6 1,-5 2,-1 2,-2", "1,6"),
        ("where: id = 1", "1,5 1,-5 2,3 2,4", "1,5 2,3 2,4"),
    ],
)
def test_quarantine_keeps_the_last_good_copy(project, checking, unique, rows, kept):
    run = checking(
        f"unique: {{column: id, {unique}}}",
        f"{POSITIVE}}}",
        options="on_fail: quarantine\n      max_quarantined: 90",
    )("\n".join(["id,amount", *rows.split()]))
    assert [",".join(row) for row in project.output("out/sales.csv")] == kept.split()
    assert run.steps[0].quarantine.rows == len(rows.split()) - len(kept.split())


def test_an_approver_is_told_of_a_warning(project):
    project.edit("sales.yml", "is: positive", "is: positive, severity: warn")
    project.write("sales.csv", BAD)
    assert [caveat.text for caveat in project.run().hold.evidence.caveats] == [
        "quality: 1 of 2 checks passed, 1 warning, flagged"
    ]


def test_check_exits_0_on_a_warning_and_still_says_failed(project):
    checks = project.write("checks.txt", f"checks: [{POSITIVE}, severity: warn}}]")
    outcome = gatepost("check", project.write("bad.csv", BAD), checks, "--json")
    [check] = outcome.json["checks"]
    assert (outcome.code, check["status"], check["severity"]) == (0, "failed", "warn")


def test_a_query_sees_other_tables_changes_nothing_and_shows_its_rows_masked(project, checking):
    project.write("known.csv", "code\nDE\n")
    sql = "select order_id, amount * 2 as twice from input anti join known on code = country"
    run = checking(
        f"query: {{sql: '{sql}', severity: warn}}",
        head="inputs: {known: known.csv}\ncolumns: {amount: {private: true}}",
    )(GOOD)
    assert view_rows(project.ws, Selection(run.id, 1, "query"), LEAD).rows == (("2", "••••"),)
    assert len(project.output("out/sales.csv")) == 3


def test_a_query_names_no_rows_to_quarantine(checking):
    run = checking(
        "query: {prompt: No refunds, sql: from input where amount < 0}",
        options="on_fail: quarantine",
    )(BAD)
    assert (run.status, 'The check "No refunds" names no rows' in run.message) == ("paused", True)


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("query: {sql: \"from read_csv('sales.csv')\"}", "cannot reach files"),
        ("query: {sql: delete from input}", "Write one SELECT"),
        ("query: {sql: from publish}", 'no table "publish"'),
        ("query: {sql: from source, where: amount > 0}", "does not read"),
        ("match: {with: bank}", 'no table "bank"'),
        ("unique: {column: id, where: count(*) > 1}", "cannot hold a total"),
        ("unique: {column: id, where: id > $nope}", "no parameter $nope"),
    ],
)
def test_validate_finds_what_a_run_would(project, checking, check, said):
    run = checking(check)
    outcome = project.cli("validate")
    assert (outcome.code, "sales.yml:6" in outcome.err, said in outcome.err) == (2, True, True)
    assert run(GOOD).steps[0].checks[0].status == "error"


@pytest.mark.parametrize(
    ("values", "status", "message"),
    [
        (["2027-03-14 00:30:00"], "passed", "the newest is 4 h 30 min old"),
        (["2027-03-13 23:59:59"], "failed", "the newest is 5 h old"),
        (["2027-03-14T05:00:00Z"], "passed", "the newest is 5 h old"),
        (["2027-03-14"], "passed", "the newest is 5 h old"),
        (
            ["2027-03-01", "2027-03-15"],
            "failed",
            "the newest is 13 d 5 h old; 1 value in the future left out",
        ),
        (["2027-03-14 06:00:01"], "failed", "every value is in the future, which proves nothing"),
        ([""], "no_data", "nothing to check: every row (1) is empty"),
    ],
)
def test_freshness_counts_in_the_pipelines_zone_across_a_clock_change(
    project, checking, values, status, message
):
    project.clock.now = datetime(2027, 3, 14, 10, 0, tzinfo=UTC)
    run = checking("freshness: {column: at, max_age: 5h}", head="timezone: America/New_York")
    [result] = run("id,at\n" + "".join(f"1,{value}\n" for value in values)).steps[0].checks
    assert (result.status, result.message) == (status, message)

from datetime import timedelta

import pytest

from gatepost.bot.views.notices import view_notice
from gatepost.engine.errors import Refused
from gatepost.engine.notices.problems import snooze
from gatepost.engine.runs.decisions import approve, release
from gatepost.engine.runs.review.rows import Selection, download_rows, view_rows
from gatepost.engine.runs.start import start_run
from tests.support.projects import ANALYST, BAD, GOOD, LEAD, OPERATOR, OUTSIDER


def checked(project, checks, options="on_fail: pause", head=""):
    project.write(
        "sales.yml",
        f"source: sales.csv\n{head}\nsteps:\n"
        f"  - name: quality\n    data_check: {{{options}, checks: [{checks}]}}\n"
        "  - name: publish\n    output: out/revenue.csv\n",
    )


def amounts(*values):
    return "id,amount\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values))


POSITIVE = "{value_range: {column: amount, is: positive}}"


def test_no_data_pauses_and_leaves_the_output(project):
    checked(project, POSITIVE)
    project.run()
    project.write("sales.csv", "order_id,country,amount\n")
    run = project.run()
    assert (run.status, run.steps[0].checks[0].status) == ("paused", "no_data")
    assert len(project.output()) == 3


def test_a_flag_goes_on_and_needs_attention_until_it_passes(project):
    checked(project, POSITIVE, "on_fail: flag")
    project.write("sales.csv", BAD)
    run = project.run()
    assert (run.status, run.flagged, project.attention()) == ("succeeded", True, ["failed_check"])
    assert view_notice(project.ws, project.notices()[0]).outcome == ("The run did not stop here.",)
    project.write("sales.csv", GOOD)
    assert (project.run().flagged, project.attention()) == (False, [])


@pytest.mark.parametrize("on_fail", ["flag", "quarantine"])
def test_an_error_pauses_whatever_the_options_say(project, on_fail):
    checked(project, POSITIVE + ", {unique: {column: nope}}", f"on_fail: {on_fail}, fail_if: all")
    assert (project.run().status, project.output()) == ("paused", None)


@pytest.mark.parametrize(
    ("checks", "options"),
    [
        ("{row_count: {at_least: 9}}", "enabled: false"),
        ("{row_count: {at_least: 9, enabled: false}}", "fail_if: all"),
    ],
)
def test_what_is_switched_off_is_not_run(project, checks, options):
    checked(project, checks, options)
    run = project.run()
    assert (run.status, run.steps[0].status) == ("succeeded", "not_run")


def test_notify_false_is_silent_but_still_listed(project):
    checked(project, "{row_count: {at_least: 9}}", "notify: false")
    project.run()
    assert project.ws.store.value("select count(*) from outbox") == 0
    assert project.attention() == ["failed_check"]


def test_max_change_compares_with_the_last_data_that_got_past(project):
    checked(project, "{row_count: {max_change: 50}}")

    def run(rows):
        project.write("sales.csv", amounts(*[1] * rows))
        return project.run()

    assert "no earlier data" in run(100).steps[0].checks[0].message
    assert run(20).steps[0].checks[0].message == "20 rows, against 100 before (down 80%)"
    paused = run(21)
    assert paused.status == "paused"
    project.finish(release(project.ws, paused.id, LEAD, "A holiday"))
    assert run(30).status == "succeeded"


def test_allowed_values_from_another_table(project):
    project.write("countries.csv", "code,note\nDE,a\n,b\n")
    checked(
        project,
        "{allowed_values: {column: country, from: known.code}}",
        head="inputs: {known: countries.csv}",
    )
    run = project.run()
    assert run.steps[0].checks[0].violations == 1
    assert view_rows(project.ws, Selection(run.id, 1, failing=True), LEAD).rows[0][1] == "FR"


def test_quarantine_sets_rows_aside_with_their_reasons(project):
    checked(project, POSITIVE + ", {unique: {column: amount}}", "on_fail: quarantine")
    project.write("sales.csv", amounts(-1, 5, *range(2, 20)))
    run = project.run()
    assert (run.status, [row[1] for row in project.output()]) == (
        "succeeded",
        [str(n) for n in range(2, 20)],
    )
    assert view_rows(project.ws, Selection(run.id, 1, quarantined=True), ANALYST).rows == (
        ("0", "-1", "amount is positive"),
        ("1", "5", "each amount appears only once"),
    )


@pytest.mark.parametrize(
    ("checks", "said"),
    [(POSITIVE, "more than the 10% allowed"), ("{row_count: {at_least: 9}}", "names no rows")],
)
def test_quarantine_pauses_when_it_cannot_mend_the_table(project, checks, said):
    checked(project, checks, "on_fail: quarantine")
    project.write("sales.csv", BAD)
    run = project.run()
    assert (run.status, said in run.message) == ("paused", True)


def test_a_release_does_not_let_quarantined_rows_out(project):
    checked(project, POSITIVE, "on_fail: quarantine")
    project.write("sales.csv", BAD)
    project.finish(release(project.ws, project.run().id, LEAD, "Known"))
    assert [row[0] for row in project.output()] == ["1", "3"]


def test_the_original_file_never_goes_out_past_a_quarantine(project):
    checked(project, POSITIVE, "on_fail: quarantine, max_quarantined: 50")
    project.edit("sales.yml", "out/revenue.csv", "{path: out/revenue.csv, original: true}")
    project.run()
    project.write("sales.csv", BAD)
    assert project.run().status == "failed"
    assert (project.folder / "out/revenue.csv").read_text() == GOOD


def test_five_shown_and_all_500_downloaded_for_members_only(project, tmp_path):
    checked(project, POSITIVE)
    project.write("sales.csv", amounts(*[-1] * 500, 1))
    bad = Selection(project.run().id, 1, check="value_range:amount")
    page = view_rows(project.ws, bad, ANALYST, limit=5)
    assert (len(page.rows), page.total) == (5, 500)
    assert download_rows(project.ws, bad, ANALYST, tmp_path / "bad", "bad.csv") == 500
    assert len((tmp_path / "bad").read_text().splitlines()) == 501
    with pytest.raises(Refused):
        view_rows(project.ws, bad, OUTSIDER)


def test_marking_a_column_private_covers_earlier_runs(project, tmp_path):
    rows = Selection(project.run().id, 1)
    project.edit("sales.yml", "steps:", "columns: {country: {private: true}}\nsteps:")
    assert view_rows(project.ws, rows, LEAD).rows[0] == ("1", "••••", "10.50")
    download_rows(project.ws, rows, LEAD, tmp_path / "rows", "rows.csv")
    assert "DE" not in (tmp_path / "rows").read_text()


def test_one_failure_is_one_thread_and_a_snooze_lets_nothing_through(project):
    project.write("sales.csv", BAD)
    project.run()
    project.run()
    snooze(project.ws, project.notices()[1].id, ANALYST, timedelta(hours=1))
    assert project.run().status == "paused"
    project.clock.forward(hours=1)
    project.run()
    project.write("sales.csv", GOOD)
    approve(project.ws, project.run().id, LEAD)
    root, *others = project.notices()
    assert [(notice.kind, notice.parent) for notice in others] == [
        ("failed_check", root.id),
        ("failed_check", root.id),
        ("recovery", root.id),
        ("request", None),
    ]
    assert "passes again" in root.resolution


def test_a_recovery_names_its_batch_while_another_is_still_paused(project):
    project.write("sales.csv", BAD)
    project.run(batch="2027-01-03")
    project.write("sales.csv", GOOD)
    project.run(batch="2027-01-04")
    assert "passes again for batch 2027-01-04" in project.notices()[0].resolution


def test_a_snooze_does_not_cover_a_new_failure(project):
    project.write("sales.csv", BAD)
    project.run()
    snooze(project.ws, project.notices()[0].id, ANALYST, timedelta(hours=1))
    project.restart(env="production")
    project.run()
    assert [notice.parent for notice in project.notices()] == [None, None]


def test_an_oversized_file_is_stopped_unread_and_can_be_released(project):
    checked(project, POSITIVE, head="controls: [{structure: {max_size: 10B}}]")
    run = project.run()
    assert (run.status, run.tables, "at most 10 bytes" in run.message) == ("paused", None, True)
    assert project.finish(release(project.ws, run.id, LEAD, "Year end")).status == "succeeded"


def test_drift_names_no_cell_of_a_file_without_its_header(project):
    checked(project, POSITIVE, head="columns: {name: text}\ncontrols: [{schema_drift: {}}]")
    project.write("sales.csv", "hidden,cells\nmore,cells\n")
    run = project.run()
    assert (run.status, "header row" in run.message, "hidden" in run.message) == (
        "paused",
        True,
        False,
    )


@pytest.mark.parametrize(
    ("ending", "caveat"),
    [
        (
            "output: {path: out.csv, original: true}",
            "out.csv gets the delivered file, not these rows",
        ),
        (
            "sql: from source\n  - {name: out, output: out.csv}",
            "publish will change the data after this approval",
        ),
    ],
)
def test_a_request_says_when_other_rows_will_go_out(project, ending, caveat):
    project.edit("sales.yml", "output: out/revenue.csv", ending)
    assert project.run().hold.evidence.caveats == [(caveat, None)]


def test_data_that_changes_back_gets_a_run_of_its_own(project):
    project.run()
    project.write("sales.csv", BAD)
    start_run(project.ws, "sales", OPERATOR)
    project.write("sales.csv", GOOD)
    assert project.run().status == "waiting"


@pytest.mark.parametrize("on_fail", ["flag", "quarantine"])
def test_data_that_went_on_is_a_baseline_for_the_row_count(project, on_fail):
    checked(project, POSITIVE + ", {row_count: {max_change: 50}}", f"on_fail: {on_fail}")
    project.write("sales.csv", amounts(-1, *[1] * 9))
    project.run()
    project.write("sales.csv", amounts(1, 1, 1))
    assert [project.run().steps[0].status for _ in range(2)] == ["failed", "failed"]

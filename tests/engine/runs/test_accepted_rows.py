import pytest

from gatepost.engine.errors import Refused
from gatepost.engine.history.audit import trail
from gatepost.engine.runs.decisions import approve
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.review.accept import NamedRows, accept, stop_accepting
from gatepost.engine.runs.review.noted_rows import noted_rows
from gatepost.engine.runs.review.rows import Selection, view_rows
from tests.support.projects import ANALYST, CONTROLLER, LEAD

ROWS = "id,code,amount\nA-007,x,-5\nB-7,,1\nC-9,x,2\n"
POSITIVE = "value_range: {id: c, column: amount, is: positive}"


def define(project, checks=POSITIVE, options="key: id", rows=ROWS, head=""):
    step = f"{{name: quality, data_check: {{{options}, checks: [{checks}]}}}}"
    project.write(
        "sales.yml",
        f"source: sales.csv\n{head}\nsteps: [{step}, {{name: out, output: out/revenue.csv}}]",
    )
    project.write("sales.csv", rows)


def accepted(project, run, *keys, check="c", actor=LEAD, until="2027-01-05"):
    return accept(project.ws, NamedRows(run.id, check, keys), actor, until, "Known")


@pytest.mark.parametrize(
    ("check", "key"),
    [
        (POSITIVE, "A-007"),
        ("custom: {id: c, sql: amount > 0, where: code = 'x'}", "A-007"),
        ("not_null: {id: c, column: code}", "B-7"),
        ("null_percent: {id: c, column: code, exactly: 0}", "B-7"),
        ("unique: {id: c, column: code}", "A-007"),
        ("query: {id: c, sql: select * from input where amount < 0}", "A-007"),
        ("match: {id: c, with: bank, key: id}", "only-in-bank"),
    ],
)
def test_an_accepted_row_breaks_no_kind_of_check(project, check, key):
    project.write("bank.csv", "id,n\nA-007,1\nB-7,1\nC-9,1\nonly-in-bank,1\n")
    define(project, check, head="inputs: {bank: bank.csv}")
    accepted(project, project.run(batch="2027-01-03"), key)
    run = project.run(batch="2027-01-03")
    [result] = run.steps[0].checks
    assert (run.status, result.violations, result.accepted) == ("succeeded", 0, 1)
    [row] = view_rows(project.ws, Selection(run.id, 1, "c", accepted=True), LEAD).rows
    assert row[0] == key
    said = [(n.headline, n.lines) for n in project.notices()], list(trail(project.ws))
    assert key not in str(said)


def test_it_holds_through_its_last_day_in_the_pipelines_zone(project):
    define(project, head="timezone: America/New_York")
    accepted(project, project.run(), "A-007")
    project.clock.forward(hours=46, minutes=59)
    passed = project.run()
    project.clock.forward(minutes=1)
    assert (passed.status, project.run().status) == ("succeeded", "paused")
    assert view_rows(project.ws, Selection(passed.id, 1, "c", accepted=True), LEAD).total == 1


def test_other_rows_and_other_checks_still_count_and_are_quarantined(project):
    options = "key: [id, code], on_fail: quarantine, max_quarantined: 100"
    rows = 'id,code,amount\n007,"a,b",-5\n7,"a,b",-5\n8,c,-500\n'
    define(project, POSITIVE + ", custom: {sql: amount > -100}", options, rows)
    accepted(project, project.run(), '007,"a,b"', "8,c")
    run = project.run()
    assert [(c.violations, c.accepted) for c in run.steps[0].checks] == [(1, 2), (1, 0)]
    assert project.output() == [["007", "a,b", "-5"]]


def test_it_follows_the_rule_and_not_its_place_in_the_list(project):
    first, second = "custom: {sql: amount > 0}", "custom: {sql: amount > -1}"
    define(project, f"{first}, {second}")
    accepted(project, project.run(), "A-007", check="custom")
    define(project, f"{second}, {first}")
    assert [c.accepted for c in project.run().steps[0].checks] == [0, 1]


def test_it_can_be_ended_early(project):
    define(project)
    accepted(project, run := project.run(), "A-007")
    stop_accepting(project.ws, NamedRows(run.id, "c", ["A-007"]), LEAD, "Settled")
    assert project.run().status == "paused"


def test_the_data_checks_approvers_accept_and_else_the_admins(project):
    define(project)
    with pytest.raises(Refused, match="only finance-lead or controller"):
        accepted(project, project.run(), "A-007", actor=ANALYST)
    define(project, options="key: id, approvers: analyst")
    with pytest.raises(Refused, match="only analyst"):
        accepted(project, run := project.run(), "A-007", actor=CONTROLLER)
    assert "Accepted 1 key" in accepted(project, run, "A-007", actor=ANALYST)


def test_what_names_no_breaking_row_is_refused_whole(project):
    define(project)
    run = project.run()
    for keys, options, said in [
        (["A-007", "C-9"], {}, "key number 2"),
        ([""], {}, "empty key"),
        (["A-007"], {"until": "2027-01-03"}, "is over"),
        (["A-007"], {"until": "soon"}, "Give the last day"),
        (["A-007"], {"check": "d"}, "no check"),
    ]:
        with pytest.raises(Refused, match=said):
            accepted(project, run, *keys, **options)
    define(project, options="on_fail: pause")
    with pytest.raises(Refused, match="Give its Data Check a `key`"):
        accepted(project, project.run(), "A-007")


def test_a_row_with_a_private_key_is_accepted_by_its_token(project):
    define(project, head="columns: {id: {private: true}}")
    failing = Selection(project.run().id, 1, failing=True)
    [row] = noted_rows(project.ws, failing, LEAD, limit=9).rows
    assert (row.cells["id"], row.words_for("amount")) == ("••••", "amount is positive")
    assert noted_rows(project.ws, failing, ANALYST, limit=9).rows[0].breaks[0].token is None
    accept(project.ws, NamedRows(1, "c", tokens=[row.breaks[0].token]), LEAD, "2027-02-01", "Known")
    assert project.run().status == "succeeded"


def test_at_the_terminal(project):
    define(project)
    project.cli("run", "sales")
    how = ("--until", "2099-01-01", "--as", "controller", "--reason", "Known", "--json")
    assert project.cli("accept", 1, "c", "A-007", *how).json["status"] == "accepted"
    [check] = project.cli("run", "sales", "--json").json["steps"][0]["checks"]
    assert (check["status"], check["accepted"]) == ("passed", 1)


def waiting_on_an_acceptance(project):
    define(project)
    project.edit("sales.yml", "{name: out", "{name: ask, checkpoint: {type: approval}}, {name: out")
    accepted(project, project.run(), "A-007")
    return project.run()


def stop(project):
    return stop_accepting(project.ws, NamedRows(1, "c", ["A-007"]), LEAD, "Fraud")


@pytest.mark.parametrize(
    "end",
    [
        stop,
        lambda project: project.clock.forward(days=3),
        lambda project: project.edit("sales.yml", "is: positive", "at_least: 0"),
    ],
)
def test_a_request_ends_with_the_acceptance_that_it_rests_on(project, end):
    run = waiting_on_an_acceptance(project)
    end(project)
    with pytest.raises(Refused, match=r'no longer is\. Rerun from "quality"'):
        approve(project.ws, run.id, CONTROLLER)
    assert "unpublished" in project.attention()
    assert project.finish(rerun(project.ws, run.id, "out", LEAD)).status == "paused"


def test_an_approved_run_that_has_yet_to_publish_ends_with_it_too(project):
    run = approve(project.ws, waiting_on_an_acceptance(project).id, CONTROLLER)
    project.clock.forward(days=3)
    assert project.finish(run).status == "superseded"
    assert not (project.folder / "out").exists()


def test_a_request_outlives_the_first_date_of_a_renewed_acceptance(project):
    run = waiting_on_an_acceptance(project)
    accepted(project, run, "A-007", until="2027-02-01")
    project.clock.forward(days=3)
    assert project.finish(approve(project.ws, run.id, CONTROLLER)).status == "succeeded"


def test_a_rerun_from_a_later_step_judges_again_once_it_is_stopped(project):
    define(project)
    accepted(project, project.run(), "A-007")
    assert project.run().steps[0].checks[0].message == "holds for 2 rows; 1 accepted exception"
    assert project.finish(rerun(project.ws, 2, "out", LEAD)).steps[0].status == "bypassed"
    stop(project)
    assert project.finish(rerun(project.ws, 3, "out", LEAD)).status == "paused"


def test_undoing_an_edit_does_not_bring_it_back_nor_can_an_old_rule_be_accepted(project):
    define(project)
    accepted(project, project.run(), "A-007")
    define(project, POSITIVE.replace("is: positive", "at_least: 0"))
    edited = project.run()
    define(project)
    with pytest.raises(Refused, match="has been edited since run 2"):
        accepted(project, edited, "A-007")
    assert project.run().status == "paused"


@pytest.mark.parametrize("check", [POSITIVE, "match: {id: c, with: bank, key: id, sum: amount}"])
def test_an_accepted_row_breaks_the_check_again_once_its_values_change(project, check):
    def run_on(rows):
        project.write("sales.csv", rows)
        return project.run()

    project.write("bank.csv", ROWS.replace("-5", "5"))
    define(project, check, head="inputs: {bank: bank.csv}\ncolumns: {amount: number}")
    accepted(project, project.run(), "A-007")
    project.write("bank.csv", ROWS.replace("-5", "5").replace(",2", ",2.25"))
    assert run_on(ROWS.replace("A-007,x", "A-007,y").replace(",2", ",2.25")).status == "succeeded"
    run = run_on(ROWS.replace("-5", "-9000").replace(",2", ",2.25"))
    [result] = run.steps[0].checks
    assert (run.status, result.violations, result.accepted) == ("paused", 1, 0)
    assert result.message.endswith("1 accepted key has other values now")
    [row] = noted_rows(project.ws, Selection(run.id, 1, "c"), LEAD, limit=9).rows
    assert row.breaks[0].accepted_until is None
    accepted(project, run, "A-007")
    assert project.finish(rerun(project.ws, run.id, "quality", LEAD)).status == "succeeded"


def test_an_accepted_row_with_other_values_is_quarantined(project):
    define(project, options="key: id, on_fail: quarantine, max_quarantined: 100")
    accepted(project, project.run(), "A-007")
    project.write("sales.csv", ROWS.replace("-5", "-9000"))
    project.run()
    assert [row[0] for row in project.output()] == ["B-7", "C-9"]

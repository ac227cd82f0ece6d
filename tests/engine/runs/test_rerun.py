import pytest

from gatepost.engine.errors import Refused, Repeated
from gatepost.engine.history import audit
from gatepost.engine.history.records import get_run
from gatepost.engine.runs.decisions import approve, cancel, reject, release
from gatepost.engine.runs.rerun import rerun
from tests.support.projects import ANALYST, BAD, GOOD, LEAD


def again(project, step, **options):
    return project.finish(rerun(project.ws, "sales", step, ANALYST, **options))


def statuses(run):
    return [step.status for step in run.steps]


def test_it_uses_the_stored_data_and_bypasses_without_notices(project):
    project.edit(
        "sales.yml",
        "  - name: totals",
        "  - name: tell\n    checkpoint: {type: alert}\n  - name: totals",
    )
    project.run()
    project.write("sales.csv", BAD)
    run = again(project, "totals")
    assert statuses(run) == ["bypassed", "bypassed", "done", "pending", "not_run"]
    assert project.notice_kinds() == ["alert", "request", "request"]
    assert "bypassed" in run.hold.evidence.caveats[0].text
    project.finish(approve(project.ws, run.id, LEAD))
    assert project.output() == [["DE", "15.50"], ["FR", "20.00"]]


def test_it_starts_earlier_at_a_step_that_changed(project):
    project.write("sales.csv", BAD)
    paused = project.run()
    project.edit("sales.yml", "is: positive", "is: positive, tolerance: 50")
    assert statuses(again(project, "publish")) == ["passed", "done", "pending", "not_run"]
    assert get_run(project.ws, paused.id).status == "superseded"


def test_a_changed_parameter_is_a_changed_step(project):
    project.run()
    project.edit("gatepost.yml", "min_rows: 2", "min_rows: 9")
    assert again(project, "publish").status == "paused"


def test_changed_read_options_load_the_stored_file_again(project):
    project.write("sales.csv", GOOD + "4,DE,-\n")
    assert project.run().status == "paused"
    project.edit("sales.yml", "steps:", "read: {empty_values: ['-']}\nsteps:")
    assert again(project, "totals").steps[0].status == "passed"


@pytest.mark.parametrize("cancelled", [False, True])
def test_it_lets_nothing_past_a_failed_check(project, cancelled):
    project.write("sales.csv", BAD)
    paused = project.run()
    if cancelled:
        cancel(project.ws, paused.id, LEAD, "Bad data")
    with pytest.raises(Refused, match='Rerun from "quality"'):
        again(project, "publish", reason="Trying again")
    assert "release" not in [entry.action for entry in audit.trail(project.ws)]


def test_a_control_is_judged_again_until_it_is_released_by_name(project):
    project.edit(
        "sales.yml", "steps:", "controls: [{completeness: {step: source, at_least: 9}}]\nsteps:"
    )
    project.run()
    paused = again(project, "totals", reason="Trying again")
    assert paused.status == "paused"
    project.finish(release(project.ws, paused.id, LEAD, "A quiet day"))
    run = again(project, "totals")
    assert "released by finance-lead: A quiet day" in run.hold.evidence.caveats[-1].text


def test_a_flag_stays(project):
    project.edit("sales.yml", "data_check:", "data_check:\n      on_fail: flag")
    project.write("sales.csv", BAD)
    project.run()
    run = again(project, "totals")
    assert (run.flagged, run.steps[0].status) == (True, "bypassed")


def test_a_pending_approval_stays_pending_and_only_the_new_run_can_be_decided(project):
    first = project.run()
    run = again(project, "publish")
    assert (run.status, run.steps[2].status, project.output()) == ("waiting", "pending", None)
    assert project.notice_kinds() == ["request"]
    for decide in (approve, reject, cancel):
        for shown in (first.hold.ticket, first.id):
            with pytest.raises(Refused, match="superseded by the newer run 2"):
                decide(project.ws, shown, LEAD, "A reason")
    assert project.notices()[0].hold == run.hold
    run = project.finish(approve(project.ws, run.hold.ticket, LEAD))
    assert (run.id, run.status) == (first.id + 1, "succeeded")


@pytest.mark.parametrize("step", ["output: out/revenue.csv", "send: {to: bank@example.com}"])
def test_an_approval_lets_its_data_out_once(project, step):
    project.edit("sales.yml", "output: out/revenue.csv", step)
    project.finish(approve(project.ws, project.run().id, LEAD))
    run = again(project, "publish")
    assert statuses(run) == ["bypassed", "done", "pending", "not_run"]
    said = [caveat.text for caveat in run.hold.evidence.caveats]
    assert "This same data has been published before, by run 1" in said


def test_an_approval_that_was_not_used_holds_for_an_identical_fingerprint(project):
    obstacle = project.write("out", "A file where the folder should be")
    assert project.finish(approve(project.ws, project.run().id, LEAD)).status == "failed"
    assert statuses(again(project, "publish")) == ["bypassed", "done", "approved", "failed"]
    obstacle.unlink()
    project.edit("sales.yml", "out/revenue.csv", "out/public.csv")
    assert statuses(again(project, "publish")) == ["bypassed", "done", "pending", "not_run"]
    assert project.output("out/public.csv") is None


def test_a_rejected_request_is_asked_again(project):
    reject(project.ws, project.run().id, LEAD, "No")
    assert (again(project, "publish").status, project.output()) == ("waiting", None)


def test_it_keeps_the_environment_it_ran_in(project):
    project.restart(env="production")
    project.run()
    project.restart()
    assert again(project, "quality").status == "paused"


def test_it_needs_a_run_and_a_real_step(project):
    with pytest.raises(Refused, match="no run yet"):
        again(project, "totals")
    with pytest.raises(Refused, match='Did you mean "totals"'):
        again(project, "total")


def test_a_double_click_is_one_rerun_and_leads_to_it(project):
    first = project.run()
    second = rerun(project.ws, first.id, "totals", ANALYST)
    with pytest.raises(Repeated) as repeat:
        rerun(project.ws, first.id, "totals", ANALYST)
    assert repeat.value.run == second.id
    with pytest.raises(Refused, match="Only the latest") as refusal:
        rerun(project.ws, first.id, "totals", LEAD)
    assert not isinstance(refusal.value, Repeated)

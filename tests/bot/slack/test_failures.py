import copy
import threading

from gatepost.bot.slack import app
from gatepost.bot.slack.listeners import run_requests
from gatepost.engine.editing.apply import set_parameter
from tests.support.projects import BAD, GOOD, LEAD


def fail(team, data=BAD, **options):
    team.project.write("sales.csv", data)
    run = team.run(**options)
    return team.ops.wait_for(f"run {run.id} ·")


def test_a_summary_gives_each_condition_and_measure_and_can_be_released(team):
    failure = fail(team)
    for words in ("1 of 2 checks failed", "amount is positive", "1 of 3 rows", "run is stopped"):
        assert words in failure

    team.analyst.click(failure, "Release")
    team.analyst.wait_for_modal("amount is positive")
    team.analyst.submit({"Reason": "A refund"})

    assert "released by analyst: A refund" in team.ops.wait_for("Approval needed")
    assert "Release" not in team.ops.wait_for("Released by analyst on").buttons


def test_the_same_failure_joins_its_thread_and_recovery_closes_it(idle_team):
    team = idle_team
    first, second = fail(team), fail(team)
    assert first.replies == [second] and "1 more time" in first
    assert "Release" in second.buttons and "Release" not in first.buttons

    fail(team, GOOD)

    assert "passes again" in first.replies[-1]
    assert "Closed" in first and first.buttons == second.buttons == []


def test_a_snooze_silences_repeats_and_lets_nothing_through(team):
    failure = fail(team)
    team.analyst.choose(failure, "Mute repeats for 4 hours")
    team.ops.wait_for("snoozed until 4 Jan 2027, 10:00 UTC")

    assert team.run().status == "paused"
    assert failure.replies == []
    assert "Release" in team.analyst.ask("pending").buttons

    team.project.clock.forward(hours=4)
    assert failure.replies == [] and fail(team).thread_ts == failure.ts


def test_rerun_keeps_the_data_and_takes_todays_threshold(team):
    set_parameter(team.project.ws, "min_rows", "9", LEAD)
    failure = fail(team, GOOD)
    set_parameter(team.project.ws, "min_rows", "3", LEAD)
    team.project.write("sales.csv", BAD)

    team.analyst.click(failure, "Rerun")
    team.analyst.wait_for_modal("The same data")
    team.analyst.submit()

    assert team.analyst.wait_for_reply("Run 2 of sales: Waiting for approval")


def test_rerun_can_read_a_mended_file(team):
    failure = fail(team)
    team.project.write("sales.csv", GOOD)
    team.analyst.click(failure, "Rerun")
    team.analyst.wait_for_modal()
    team.analyst.submit({"Data": "Fresh data: read the source again"})
    assert team.analyst.wait_for_reply("Waiting for approval")


def test_an_old_rerun_button_does_not_touch_newer_data(team):
    old = copy.copy(fail(team))
    fail(team, GOOD)
    team.analyst.click(old, "Rerun")
    assert team.analyst.wait_for_reply("Run 2 has come since run 1")


def test_a_slow_form_is_acknowledged_and_answered_later(team, monkeypatch):
    slow, again = threading.Event(), run_requests.run_again
    monkeypatch.setattr(app, "PROMPT_SECONDS", 0.05)
    monkeypatch.setattr(run_requests, "run_again", lambda *given: slow.wait(30) and again(*given))
    team.analyst.click(fail(team), "Rerun")
    team.analyst.wait_for_modal()

    team.analyst.submit()
    assert team.analyst.modal is None
    slow.set()

    assert team.analyst.wait_for_reply("Run 2 of sales: Paused")


def test_a_failed_run_shows_its_cause_and_keeps_the_rest_for_members(team):
    team.project.edit("sales.yml", "sum(amount)", "sum(country::int)")
    failure = fail(team, GOOD.replace("DE", "Atlantis"))
    assert "The run failed" in failure and "Atlantis" not in failure

    team.analyst.click(failure, "Show error")

    assert team.analyst.wait_for_modal("Atlantis")


def test_a_late_batch_is_one_thread_across_ticks_and_a_restart(idle_team):
    team, clock = idle_team, idle_team.project.clock
    team.project.write(
        "claims.yml",
        """
        feed: {folder: landing, files: "claims_{date}.csv", settle_seconds: 0, since: 2027-01-04}
        controls:
          - arrival: {mode: cutoff, expected: "06:30", grace_minutes: 0}
        """,
    )
    (team.project.folder / "landing").mkdir()
    team.start()
    team.slack.wait(lambda: team.project.ws.store.value("select count(*) from watches"))
    clock.forward(minutes=31)
    breach = team.ops.wait_for("claims · Batch 2027-01-04 has breached its deadline")
    for tick in range(10):
        if tick == 5:
            team.stop()
            team.start()
        clock.forward(minutes=1)
        team.server.scheduler.tick()
        team.server.scheduler.drain()
    team.deliver()
    assert team.ops.everything == [breach]
    status = team.analyst.ask("status")
    assert "delivery breached" in status and "0% on time" in status and "next deadline" in status

    team.project.write("landing/claims_2027-01-04.csv", GOOD)
    clock.forward(minutes=1)

    team.slack.wait(lambda: breach.replies and "Nothing more is awaited" in breach)
    assert team.ops.everything == [breach, breach.replies[0]] and "arrived" in breach.replies[0]


def test_a_control_at_risk_gives_its_figures_and_can_be_released(team):
    control = "controls:\n  - completeness: {step: source, at_least: 5000}\nsteps:"
    team.project.edit("sales.yml", "steps:", control)
    notice = fail(team, GOOD)
    assert "at risk" in notice and "3 rows" in notice and "5,000" in notice

    team.analyst.click(notice, "Release")
    team.analyst.wait_for_modal("5,000")
    team.analyst.submit({"Reason": "A holiday"})

    assert "released by analyst: A holiday" in team.ops.wait_for("Approval needed")

import pytest

from gatepost.bot.slack.arguments import Arguments
from gatepost.bot.slack.listeners.commands import COMMANDS
from gatepost.engine.english import command
from gatepost.engine.history.audit import trail
from gatepost.engine.history.records import get_run
from tests.support.projects import BAD, GOOD

CLAIMS = """
feed: {folder: landing, files: "claims_{date}.csv", since: 2027-01-03}
controls:
  - arrival: {mode: cutoff, expected: "05:00"}
"""


def test_help_lists_every_command_privately(either_team):
    team = either_team
    reply = team.analyst.ask("", channel=team.ops)
    assert all(f"/gatepost {name}" in reply for name in COMMANDS)
    assert team.ops.messages == []


def test_an_outsider_learns_nothing(team):
    team.run()
    for text in ("status", "pending", "run sales", "login", "run nonsense", "set"):
        assert "sales" not in team.outsider.ask(text, "only members of Finance")
    assert "sales" not in team.outsider.open_home()


def test_wrong_or_partial_input_gets_a_suggestion(team):
    answers = {
        "staus": 'Did you mean "status"?',
        "sales": "/gatepost status sales",
        "approve 1": "/gatepost pending",
        "status sale": 'Did you mean "sales"?',
        "history sale": 'Did you mean "sales"?',
        "run": "Choose from sales",
        "run sales now": '"now" means nothing here',
        "run sales 04/01/2027": "Write one such as 2027-01-04",
        "run sales --bacth 2027-01-04": 'Did you mean "--batch"?',
        "rerun sales": "Choose from source, quality",
        "rerun sales from qality": 'Did you mean "quality"?',
        "rerun sales quality": "no run yet",
        "cancel": "Which run or pipeline?",
        "run sales min_rows=1 today min_rows=2": "two values",
        "cancel 99": "no run 99",
        "cancel sales": "unfinished",
        "unskip sales why": "not a feed",
        "skip sales 2027-01-04 why": "not a feed",
        "set min_row 5": 'Did you mean "min_rows"?',
        "set min_rows": "What should it be?",
        "set min_rows many": "at_least",
        "status " + "x" * 5_000: "at most 4,000",
    }
    for text, words in answers.items():
        assert words in team.lead.ask(text), text


def test_status_gives_every_step_and_check(team):
    assert "1. quality  not run" in team.analyst.ask("status sales")
    team.project.write("sales.csv", BAD)
    team.run()

    assert "1 thing needs attention" in team.analyst.ask("Status")
    status = team.analyst.ask("status sales")
    for words in (
        "Run 1: paused",
        "1. quality  failed",
        "amount is positive",
        "4. publish  not run",
    ):
        assert words in status
    team.analyst.click(status, "Review")
    assert "Release" in team.analyst.wait_for_modal("1 of 2 checks failed").buttons


def test_a_reply_reaches_the_channel_only_when_shared(team):
    reply = team.analyst.ask("status", channel=team.ops)
    team.analyst.click(reply, "Share in channel")
    assert "sales" in team.ops.wait_for("Shared by analyst")


def test_run_pending_approve_and_history(team):
    assert "Nothing needs attention" in team.lead.ask("pending")
    team.analyst.ask("run sales 2027-01-03", "Run 1 of sales for 2027-01-03: Waiting")

    team.lead.click(team.lead.ask("pending", "Waiting for you"), "Approve")
    team.wait_for_run("succeeded")

    assert "started by analyst · approved by finance-lead" in team.lead.ask("history sales")


def test_only_an_admin_changes_a_parameter(team):
    assert "only an admin" in team.analyst.ask("set min_rows 1")
    assert "only an admin" in team.analyst.ask("run sales min_rows=1")
    for before, text in enumerate(
        ("min_rows 3", "min_rows=4", "$min_rows = 5", "min_rows= “6”"), 2
    ):
        assert f"from {before} to {before + 1}" in team.lead.ask(f"set {text}")
    assert "min_rows is 6" in team.analyst.ask("set")
    assert team.lead.ask("run sales min_rows=1", "Waiting for approval")


@pytest.mark.parametrize(
    "text", ["sales from totals it's < 1%", "sales —from totals —reason “it’s < 1%”"]
)
def test_a_rerun_takes_its_reason_as_typed_and_releases_nothing(team, text):
    team.project.write("sales.csv", BAD)
    team.run()
    assert "lets nothing past a failed check" in team.analyst.ask(f"rerun {text}")
    team.analyst.ask(f"rerun {text.replace('totals', 'quality')}", "Run 2 of sales: Paused")
    assert [e.reason for e in trail(team.project.ws) if e.action == "rerun"] == ["it's < 1%"]


def test_cancel_takes_a_reason_or_asks_for_one(team):
    team.run()
    assert "Cancelled by analyst: wrong file" in team.analyst.ask("cancel 1 wrong file")
    team.project.write("sales.csv", GOOD + "4,IT,1\n")
    team.run()

    team.analyst.command("cancel sales")
    team.analyst.wait_for_modal("Run 2 of sales")
    team.analyst.submit({"Reason": "again"})

    assert get_run(team.project.ws, 2).status == "cancelled"


def test_cancel_takes_a_date_and_leaves_other_days_alone(team):
    team.run(batch="2026-12-30")
    assert "No run of sales for 2026-12-28" in team.lead.ask("cancel sales 2026-12-28 wrong rates")
    team.run(batch="2026-12-28")
    team.lead.ask("cancel sales 2026-12-28 wrong rates", "Cancelled by finance-lead: wrong rates")
    assert [get_run(team.project.ws, run).status for run in (1, 2)] == ["waiting", "cancelled"]


def test_words_that_could_be_a_time_or_the_reason_get_a_question(team):
    team.run()
    for text in (
        "suspend sales until monday 6pm maintenance",
        "suspend sales until monday at 18:00 maintenance",
        "suspend sales until monday 06:00 pm maintenance",
        "suspend sales until monday evening maintenance",
        "suspend sales until 2d 4h maintenance",
        "rerun sales from quality Monday numbers were checked",
        "cancel sales yesterday was wrong",
        "cancel sales Dec 28 wrong rates",
        "cancel 1 2026-12-28 wrong rates",
        "cancel 1 2",
        "cancel 1 and 2 wrong rates",
    ):
        assert "Nothing was done, because" in team.lead.ask(text), text
    team.lead.ask('rerun sales from quality "Monday numbers were checked"', "Run 2 of sales")
    assert "no run for 2027-01-04" in team.lead.ask('rerun sales from quality monday "Checked"')
    team.lead.ask("cancel sales --reason 3 rows are wrong", "finance-lead: 3 rows are wrong")


@pytest.mark.parametrize("reason", ["3 rows are wrong", "Monday's file came twice"])
def test_a_reason_needs_no_quotes_after_the_number_of_a_run(team, reason):
    team.run()
    team.lead.ask(f"cancel 1 {reason}", f"finance-lead: {reason}")


def test_a_command_that_a_notice_gives_can_be_typed_as_it_is(team):
    team.project.write("Month End.yml", "source: sales.csv")
    given = command("run", "Month End", "--batch", "2026-12-28")
    team.lead.ask(given.strip("`").removeprefix("gatepost "), "Run 1 of Month End for 2026-12-28")


def test_a_batch_is_skipped_by_command_or_from_home(idle_team):
    team = idle_team
    team.project.write("claims.yml", CLAIMS)
    (team.project.folder / "landing").mkdir()
    team.start()
    assert "No new batch" in team.analyst.ask("run claims")
    assert "Nothing was done" in team.analyst.ask("skip claims 2027-01-03 10:00 Closed")
    assert "2027-01-03" in team.analyst.ask("skip claims 2027-01-03 The vendor was closed")

    home = team.analyst.open_home()
    assert "Feeds and controls at risk (1)" in home
    team.analyst.click(home, "Skip batch")
    assert team.analyst.wait_for_modal().values["Business date"] == "2027-01-04"
    assert list(team.analyst.submit({"Reason": " "})) == ["Reason"]
    team.analyst.submit({"Reason": "Still closed"})

    assert "delivery skipped" in team.analyst.wait_for_home("Nothing needs attention")


def test_the_sign_in_link_is_private(team):
    reply = team.analyst.ask("login", channel=team.ops)
    assert reply.links[0].startswith(f"{team.url}/login/")
    assert reply.only_for == team.analyst.id and reply.buttons == []


def test_quotes_keep_words_together():
    arguments = Arguments('"daily sales" --set tier="gold plus" region=EU because', "usage")
    assert arguments.word() == "daily sales"
    assert arguments.settings() == {"tier": "gold plus", "region": "EU"}
    assert arguments.rest() == "because"


def test_run_now_asks_first(team):
    question = team.analyst.click(team.analyst.ask("status sales"), "Run now")
    assert "fresh data" in question and team.analyst.wait_for_reply("Waiting for approval")


@pytest.mark.parametrize(
    ("typed", "sql"), [("country must be “DE”", "country = 'DE'"), ("amount > 1", "amount > 1")]
)
def test_a_rule_typed_on_a_phone_reads_as_with_plain_characters(team, typed, sql):
    team.run()
    team.analyst.command(f"rule sales {typed}")
    assert sql in team.analyst.wait_for_modal("What it finds")

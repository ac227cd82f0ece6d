import pytest

from gatepost.engine.editing.places import NewCheck, add_checks, places
from gatepost.engine.editing.review import review, review_book
from gatepost.engine.editing.suggestions import suggestions
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.history.records import history
from gatepost.engine.plain_words.book import BookRule
from gatepost.engine.tables.pages import MASK
from tests.support.model_server import ModelServer, says, status
from tests.support.projects import ANALYST, BAD, GOOD, LEAD, OUTSIDER

SHOP = """
source: shop.csv
columns:
  order_id: id
  discount_pct: percentage
  amount: currency
  email: {private: true}
  tip: {type: currency, optional: true}
share_values: [country]
steps:
  - name: dedupe
    remove_duplicates: {}
  - name: publish
    output: out/shop.csv
"""
HEADER = "order_id,discount_pct,amount,email,country\n"
FAIR = HEADER + "1,10,5.00,buyer1@example.com,DE\n2,100,7.00,buyer2@example.com,FR\n"
UNFAIR = FAIR + "3,120,9.00,buyer3@example.com,DE\n"


@pytest.fixture
def shop(project):
    project.write("shop.yml", SHOP)
    project.write("shop.csv", FAIR)
    return project


def apply(project, pipeline, found, actor=ANALYST):
    return add_checks(project.ws, pipeline, [found.new_check], actor)[0]


def test_an_applied_rule_survives_a_restart_and_stops_the_next_bad_run(shop):
    words = "the discount percentage should never exceed 100"
    found = review(shop.ws, "shop", words, ANALYST)
    assert found.draft.sql == "discount_pct <= 100"
    assert shop.ws.project().pipeline("shop").edits == () and history(shop.ws) == []

    apply(shop, "shop", found)
    shop.restart()
    edit = shop.ws.project().pipeline("shop").edits[-1]
    assert (edit.author, edit.words) == ("analyst", words)
    assert shop.run("shop").status == "succeeded"
    shop.write("shop.csv", UNFAIR)
    assert shop.run("shop").status == "paused"
    assert len(shop.output("out/shop.csv")) == 2


def test_the_trial_counts_rows_and_runs_and_masks_private_columns(shop):
    for text in (UNFAIR, *[FAIR] * 8, UNFAIR, FAIR):
        shop.write("shop.csv", text)
        shop.run("shop")
    shop.write("shop.csv", UNFAIR)
    trial = review(shop.ws, "shop", "discount max 100", ANALYST).trial
    assert (trial.rows, trial.violations, trial.runs_tried, trial.runs_failed) == (3, 1, 10, 1)
    assert trial.lines[1] == "It would have stopped 1 of the last 10 runs that got this far."
    assert trial.sample.rows == (("3", "120", "9.00", MASK, "DE"),)
    assert trial.warnings == ()


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ("amount must be negative", "fails every row"),
        ("amount > 5 or amount < 9", "can never fail"),
    ],
)
def test_the_trial_warns_of_a_rule_that_decides_nothing(shop, words, warning):
    [said] = review(shop.ws, "shop", words, ANALYST).trial.warnings
    assert warning in said


def test_the_rule_goes_to_the_first_place_that_has_its_columns(project):
    assert review(project.ws, "sales", "amount max 50", ANALYST).place.step == "quality"
    found = review(project.ws, "sales", "revenue under 20", ANALYST)
    assert found.place.label == "in a new Data Check after totals"
    assert (found.trial.rows, found.trial.violations) == (2, 1)
    apply(project, "sales", found)
    assert [step.name for step in project.run().steps][:3] == ["quality", "totals", "checks"]
    assert review(project.ws, "sales", "revenue > 0", ANALYST).place.step == "checks"


def test_a_run_that_stopped_earlier_is_not_counted(project):
    project.run()
    project.write("sales.csv", BAD)
    project.run()
    trial = review(project.ws, "sales", "no negative revenue", ANALYST).trial
    assert (trial.violations, trial.runs_tried, trial.runs_failed) == (1, 1, 0)
    assert trial.lines[1] == "It would not have stopped the last run that got this far."


def test_a_chosen_place_is_kept_and_its_drawback_named(project):
    found = review(project.ws, "sales", "revenue > 0", ANALYST, step="publish")
    assert found.trial.warnings == ("Data has already gone out by then.",)
    assert review(project.ws, "sales", "revenue > 0", ANALYST, step="source").draft.sql is None
    steps = [place.step for place in places(project.ws.project().pipeline("sales").definition)]
    assert steps == ["quality", "totals", "sign-off", "publish"]


@pytest.mark.parametrize(
    ("words", "sql"), [("the buyer's margin is positive", "amount > 0"), ("net > 1", "amount > 1")]
)
def test_a_question_can_be_answered_with_a_candidate(project, words, sql):
    asked = review(project.ws, "sales", words, ANALYST).draft
    assert asked.candidates == ("order_id", "country", "amount")
    assert review(project.ws, "sales", asked.reworded("amount"), ANALYST).draft.sql == sql


def test_without_the_file_it_uses_the_last_run_or_else_the_registered_columns(shop):
    shop.run("sales")
    for name in ("sales.csv", "shop.csv"):
        (shop.folder / name).unlink()
    assert "run 1" in review(shop.ws, "sales", "amount > 6", ANALYST).trial.lines[0]
    found = review(shop.ws, "shop", "discount max 50%", ANALYST)
    assert (found.draft.sql, found.trial.rows) == ("discount_pct <= 50", 0)


def test_a_feed_that_never_ran_is_tried_on_its_newest_delivery(project):
    project.write("drop.yml", "feed: {folder: landing, files: 'sales_{date}.csv'}")
    project.write("landing/notes.txt", "")
    with pytest.raises(GatepostError, match="no delivery yet"):
        review(project.ws, "drop", "amount > 0", ANALYST)
    project.write("landing/sales_2027-01-02.csv", GOOD)
    project.write("landing/sales_2027-01-03.csv", BAD)
    found = review(project.ws, "drop", "amount > 0", ANALYST)
    assert found.trial.violations == 1
    assert "in checks: passes when amount > 0" in apply(project, "drop", found)


def test_rights_and_double_clicks(project):
    with pytest.raises(Refused, match="only members"):
        review(project.ws, "sales", "amount max 50", OUTSIDER)
    project.edit("sales.yml", "      checks:", "      fail_if: all\n      checks:")
    assert review(project.ws, "sales", "amount max 50", ANALYST).trial.warnings != ()
    found = review(project.ws, "sales", "amount max 50", ANALYST, step="quality")
    with pytest.raises(Refused, match="only an admin"):
        apply(project, "sales", found)
    apply(project, "sales", found, LEAD)
    with pytest.raises(Refused, match="has that already"):
        apply(project, "sales", found, LEAD)


def test_the_model_gets_the_shared_values_and_its_failure_saves_nothing(shop):
    words = "we would hate to see an amount of more than 100"
    with ModelServer(says("amount <= 100"), status(500)) as server:
        good, bad = (review(shop.ws, "shop", words, ANALYST, model=server.model()) for _ in "12")
    sent = server.requests[0]["messages"][-1]["content"]
    assert '"FR"' in sent and "example.com" not in sent
    assert good.trial.violations == 0
    assert (bad.trial, bad.draft.words) == (None, words)
    assert shop.ws.project().pipeline("shop").edits == ()


def test_warn_me_flags_a_run_and_lets_it_go_on(shop):
    apply(shop, "shop", review(shop.ws, "shop", "warn me if discount is above 100", ANALYST))
    shop.write("shop.csv", UNFAIR)
    run = shop.run("shop")
    assert (run.status, run.flagged, len(shop.output("out/shop.csv"))) == ("succeeded", True, 3)


def test_quarantine_sets_rows_aside_beside_a_data_check_that_still_stops(shop):
    apply(shop, "shop", review(shop.ws, "shop", "amount > 0", ANALYST))
    found = review(shop.ws, "shop", "quarantine rows where discount > 100", ANALYST)
    assert found.place.label == "in a new quarantining Data Check after checks"
    with pytest.raises(Refused, match="only an admin"):
        apply(shop, "shop", found)
    apply(shop, "shop", found, LEAD)
    shop.write("shop.csv", UNFAIR + "".join(f"{n},1,1,,DE\n" for n in range(4, 20)))
    assert (shop.run("shop").status, len(shop.output("out/shop.csv"))) == ("succeeded", 18)
    again = review(shop.ws, "shop", "set aside rows where amount > 50", LEAD)
    assert again.place.label == "in the Data Check quarantine"


def test_a_rule_can_look_in_another_table_of_the_pipeline(shop):
    shop.edit("shop.yml", "steps:", "inputs: {countries: countries.csv}\nsteps:")
    shop.write("countries.csv", "country,name\nDE,Germany\n")
    found = review(shop.ws, "shop", "country must exist in countries", ANALYST)
    assert (found.trial.violations, found.trial.sample.rows[0][-1]) == (1, "FR")


def test_advice_about_api_keys_is_for_admins(project):
    advice = [
        review(project.ws, "sales", "amount is sane", a).draft.admin_advice for a in (ANALYST, LEAD)
    ]
    assert advice[0] == "" and "OPENAI_API_KEY" in advice[1]


def test_a_book_is_one_change_that_keeps_ids_and_words_and_can_be_read_again(project):
    words = {"A1": "amount max 50", "A2": "revenue > 0", "A3": "revenue < 99", "A4": "be nice"}
    book = [BookRule(id_, rule, True) for id_, rule in words.items()]
    found = review_book(project.ws, "sales", book, ANALYST)
    add_checks(project.ws, "sales", [one.new_check for one in found if one.trial], ANALYST)
    edits = [e for e in project.restart().project().pipeline("sales").edits if e.address.step]
    assert [(e.address.step, e.address.id, e.words) for e in edits] == [
        ("quality", "A1", words["A1"]),
        ("checks", "A2", words["A2"]),
        ("checks", "A3", words["A3"]),
    ]
    book[1] = BookRule("A2", "revenue > 1", True)
    again = review_book(project.ws, "sales", book, ANALYST)
    assert [one.is_live for one in again] == [True, False, True, False]
    assert 'Another check has the id "A2"' in again[1].draft.message


def test_each_marked_column_has_a_suggestion_until_its_check_exists(shop):
    def offered():
        return suggestions(shop.ws.project().pipeline("shop").definition)

    assert [suggestion.condition for suggestion in offered()] == [
        "each order_id appears only once",
        "discount_pct is between 0 and 100",
        "amount is at least 0",
    ]
    for left, suggestion in zip((2, 1, 0), offered(), strict=True):
        add_checks(shop.ws, "shop", [NewCheck(suggestion.check, suggestion.step)], ANALYST)
        assert len(offered()) == left
    shop.write("shop.csv", UNFAIR)
    run = shop.run("shop")
    assert [step.name for step in run.steps] == ["dedupe", "checks", "publish"]
    assert [check.status for check in run.steps[1].checks] == ["passed", "failed", "passed"]


@pytest.mark.parametrize("option", ["on_fail: flag", "on_fail: quarantine", "enabled: false"])
def test_a_rule_is_not_applied_once_a_failure_there_does_something_else(project, option):
    found = review(project.ws, "sales", "amount max 50", ANALYST)
    project.edit("sales.yml", "checks:", f"{option}\n      checks:")
    with pytest.raises(Refused, match="changed since the review"):
        apply(project, "sales", found)
    apply(project, "sales", review(project.ws, "sales", "amount max 50", ANALYST, step="quality"))

from typing import Literal

import pytest
from pydantic import Field

from gatepost.engine.checks.base import Check, Verdict, passes_if
from gatepost.engine.checks.registry import CHECKS
from gatepost.engine.config.fields import Count
from gatepost.engine.history.audit import trail
from gatepost.engine.project.overlay import Address
from tests.support.projects import BAD
from tests.support.rule_changes import AMOUNT, ROWS, SIGN_OFF, live, steps

LIST = "Add from the catalogue"
ROWS_CARD, AMOUNT_CARD, SIGN_OFF_CARD = "the row count is", "amount is", "Checkpoint:"


def rules(person, pipeline="sales"):
    person.modals.clear()
    person.command(f"rules {pipeline}")
    return person.wait_for_modal(LIST)


def edit(person, card, values):
    person.choose(person.wait_for_modal(LIST), "Edit", near=card)
    person.wait_for_modal("[All rules]")
    return person.submit(values)


def begin(person, kind, place=None):
    person.click(person.wait_for_modal(LIST), LIST)
    catalogue = person.wait_for_modal("A new check goes")
    if place:
        person.choose(catalogue, place)
        person.wait_for_modal(f"goes {place}")
    person.click(catalogue, "Add", near=f"*{kind}*")
    return person.slack.wait(lambda: person.modal.inputs and person.modal)


def review(person):
    person.click(person.wait_for_modal("Your draft holds"), "Review and publish")
    return person.wait_for_modal("[All rules]")


def publish(person):
    review(person)
    person.submit()
    return person.wait_for_modal("Published")


def test_from_a_failed_check_to_a_published_output_without_leaving_slack(team):
    project, lead, analyst = team.project, team.lead, team.analyst
    project.edit("sales.yml", "type: approval,", "type: approval, quorum: 2,")
    project.write("sales.csv", BAD)
    analyst.command("run sales")
    failure = team.ops.wait_for("1 of 2 checks failed")
    analyst.click(failure, "View rows")
    analyst.wait_for_modal("-20.00")
    assert "Failed checks (1)" in lead.open_home()

    lead.click(failure, "Edit check")
    assert "broken by 1 of 3 rows" in lead.wait_for_modal("At least")
    assert lead.submit({"Is": "Not set", "At least": "-25"}) == {}
    differences = lead.wait_for_modal("until you publish")
    assert "Was: Passes when amount is positive" in differences
    assert "It would pass on the data of run 1" in differences
    lead.submit()
    lead.wait_for_modal("Published 1 change")
    lead.close_modal()

    analyst.click(failure, "Rerun")
    analyst.wait_for_modal("The same data")
    analyst.submit()
    request = team.ops.wait_for("0 of 2")
    analyst.click(request, "Approve")
    team.slack.wait(lambda: "1 of 2" in request)
    assert project.output() is None
    team.controller.click(request, "Approve")
    team.ops.wait_for("Published to out/revenue.csv")
    assert project.output() == [["DE", "15.50"], ["FR", "-20.00"]]
    assert "Nothing needs attention" in lead.wait_for_home("run 2 succeeded")

    assert team.audit() == [
        ("run", "analyst"),
        ("pause", None),
        ("edit", "finance-lead"),
        ("rerun", "analyst"),
        ("supersede", None),
        ("request", None),
        ("approve", "analyst"),
        ("approve", "controller"),
        ("publish", None),
    ]
    story = [entry for entry in trail(project.ws) if entry.member]
    assert {entry.via for entry in story} == {"slack"} and "at_least: -25" in story[1].detail


def test_changes_collect_in_a_draft_that_outlives_a_restart_and_go_live_together(either_team):
    team, lead = either_team, either_team.lead
    before = live(team.project)
    assert "$min_rows is 2" in rules(lead)
    edit(lead, AMOUNT_CARD, {"Tolerance": "5"})
    lead.choose(lead.wait_for_modal("holds 1 change"), "Switch off", near=ROWS_CARD)
    lead.choose(lead.wait_for_modal("holds 2 changes"), "Remove", near=SIGN_OFF_CARD)
    lead.wait_for_modal("holds 3 changes")
    team.stop()
    team.start()
    assert "Your draft" not in rules(team.controller)
    rules(lead)
    differences = review(lead)
    assert "Switched off: Passes when the row count is at least 2" in differences
    assert "Removed: Checkpoint: waits for 1 approval" in differences
    assert "Data Check: pauses the run" in differences
    assert live(team.project) == before
    lead.submit()
    lead.wait_for_modal("Published 3 changes")
    assert live(team.project)[ROWS] == {"at_least": "$min_rows", "enabled": "false"}
    assert SIGN_OFF not in live(team.project)
    assert "Switched off a check in quality" in team.ops.wait_for("finance-lead changed the rules")
    lead.click(lead.modal, "All rules")
    lead.choose(lead.wait_for_modal("changed by finance-lead"), "Switch on")
    publish(lead)
    assert live(team.project)[ROWS] == before[ROWS]


def test_a_number_is_bound_to_a_parameter_and_mistakes_appear_under_their_input(team):
    team.project.edit("gatepost.yml", "{min_rows: 2}", "{min_rows: 2, cap: 15}")
    rules(team.lead)
    errors = edit(team.lead, AMOUNT_CARD, {"At most": "$cup"})
    assert errors == {"At most": 'There is no parameter $cup in gatepost.yml. Did you mean "$cap"?'}
    assert "Give one of" in team.lead.submit({"At most": "$cap"})["At most"]
    assert team.lead.submit({"Is": "Not set"}) == {}
    publish(team.lead)
    assert live(team.project)[AMOUNT] == {"column": "amount", "at_most": "$cap"}
    assert team.project.run().status == "paused"


def test_a_mistake_about_several_options_appears_under_the_one_to_change(team):
    rules(team.lead)
    assert list(edit(team.lead, "waits for 1 approval", {"Quorum": "9"})) == ["Quorum"]


def test_words_that_described_the_earlier_sql_go_with_it(team):
    check = "custom: {prompt: amounts stay under 50, sql: amount < 50}"
    team.project.edit("sales.yml", "value_range: {column: amount, is: positive}", check)
    rules(team.lead)
    edit(team.lead, "stay under 50", {"SQL": "amount < 90"})
    publish(team.lead)
    assert live(team.project)[Address("check", "custom", "quality")] == {"sql": "amount < 90"}


def test_a_check_a_checkpoint_and_a_control_are_added_from_the_catalogue(team):
    lead = team.lead
    team.project.run()
    rules(lead)
    form = begin(lead, "Allowed values", "in a new Data Check after totals")
    assert "<country / revenue>" in form
    lead.submit({"Column": "country", "Values": "DE, “FR”"})
    assert begin(lead, "Checkpoint").values["After the step"] == "sign-off"
    assert "already" in lead.submit({"Name": "totals", "Type": "approval"})["Name"]
    lead.submit({"Name": "second", "Approvers": ["controller"], "Expires after": "2d"})
    begin(lead, "Completeness")
    lead.submit({"Step": "totals", "At least": "2", "Notify": "false"})
    publish(lead)
    assert steps(team.project) == ("quality", "totals", "checks", "sign-off", "second", "publish")
    assert [edit.options for edit in team.project.ws.edits()["sales"]] == [
        {},
        {"type": "approval", "approvers": ["controller"], "expires_after": "2d"},
        {"column": "country", "values": ["DE", "FR"]},
        {"step": "totals", "at_least": "2", "notify": "false"},
    ]


def test_the_catalogue_leaves_out_what_only_a_feed_can_have(team):
    team.lead.click(rules(team.lead), LIST)
    catalogue = team.lead.wait_for_modal("Milestone")
    assert [name for name in ("Arrival", "Ordering", "Schema drift") if name in catalogue] == []


def test_a_new_type_of_check_needs_no_slack_code(team, monkeypatch):
    class Width(Check):
        """Passes when the table has enough columns."""

        type = "width"
        fewest: Count = Field(description="The fewest columns.")
        manner: Literal["strict", "lenient"] = Field("strict", description="How to count.")

        def condition(self):
            return f"there are {self.fewest} columns"

        def judge(self, numbers, subject):
            return Verdict(passes_if(len(subject.table.columns) >= self.fewest), "counted")

    monkeypatch.setitem(CHECKS, "width", Width)
    rules(team.analyst)
    assert list(begin(team.analyst, "Width").values) == [
        "Fewest",
        "Manner",
        "Caption",
        "Where",
        "Severity",
        "Allow empty",
    ]
    team.analyst.submit({"Fewest": "4", "Manner": "lenient"})
    publish(team.analyst)
    assert team.project.run().status == "paused"


def test_a_feeds_catalogue_adds_an_arrival(team):
    feed = "feed: {folder: in, files: 'c_{date}.csv'}\ncolumns: {id: id}"
    team.project.write("claims.yml", feed)
    rules(team.lead, "claims")
    begin(team.lead, "Arrival")
    assert list(team.lead.submit({"Grace minutes": "30"})) == ["Expected"]
    team.lead.submit({"Expected": "06:00", "Days": "mon-fri"})
    publish(team.lead)
    arrival = live(team.project, "claims")[Address("control", "arrival")]
    assert arrival == {"expected": "06:00", "days": ["mon-fri"], "grace_minutes": "30"}


@pytest.mark.parametrize(("choice", "fewest"), [("Use mine", "1"), ("Keep theirs", "3")])
def test_two_admins_editing_at_once_lose_nothing(team, choice, fewest):
    lead, controller = team.lead, team.controller
    rules(lead)
    edit(lead, AMOUNT_CARD, {"Tolerance": "5"})
    edit(lead, ROWS_CARD, {"At least": "1"})
    review(lead)
    rules(controller)
    edit(controller, ROWS_CARD, {"At least": "3", "At most": "90"})
    publish(controller)
    lead.submit()
    clash = lead.wait_for_modal('controller has changed the check "the row count is at least 2"')
    assert "submit" not in clash.body
    lead.click(clash, choice)
    team.slack.wait(lambda: "submit" in clash.body)
    lead.submit()
    lead.wait_for_modal("Published")
    assert live(team.project)[ROWS] == {"at_least": fewest, "at_most": "90"}
    assert live(team.project)[AMOUNT]["tolerance"] == "5"


def test_a_change_can_be_undone_and_a_draft_discarded(team):
    lead = team.lead
    lead.choose(rules(lead), "Remove", near=SIGN_OFF_CARD)
    lead.choose(lead.wait_for_modal("holds 1 change"), "Switch off", near=ROWS_CARD)
    lead.choose(lead.wait_for_modal("holds 2 changes"), "Switch off", near=AMOUNT_CARD)
    lead.choose(lead.wait_for_modal("holds 3 changes"), "Undo my change", near=AMOUNT_CARD)
    lead.wait_for_modal("holds 2 changes")
    lead.choose(review(lead), "sign-off")
    assert "1 unpublished change" in lead.click(
        lead.wait_for_modal("1 change to"), "Discard the draft"
    )
    assert "Switched off" not in lead.wait_for_modal("was discarded")
    assert team.audit() == []


def test_a_member_sees_the_rules_and_cannot_loosen_them(team):
    team.project.write("sales.csv", BAD)
    team.run()
    cards = rules(team.analyst)
    assert "amount is positive" in cards
    assert "Switch off" not in cards
    team.analyst.click(cards, LIST)
    catalogue = team.analyst.wait_for_modal("A new check goes")
    assert "Checkpoint" not in catalogue and "Parameter" not in catalogue
    team.analyst.click(team.ops.wait_for("checks failed"), "Edit check")
    team.analyst.wait_for_modal("only an admin")


def test_with_several_failures_edit_check_asks_which(team):
    team.project.write("sales.csv", "order_id,country,amount\n1,DE,-1\n")
    team.run()
    team.lead.click(team.ops.wait_for("2 of 2 checks failed"), "Edit check")
    team.lead.click(team.lead.wait_for_modal("Which check?"), "Edit", near=ROWS_CARD)
    assert team.lead.wait_for_modal("Max change").values["At least"] == "$min_rows"


def test_a_control_at_risk_is_edited_from_its_notice(team):
    team.project.edit("sales.yml", "steps:", "controls: [completeness: {at_least: 9}]\nsteps:")
    team.run()
    team.lead.click(team.ops.wait_for("Edit control"), "Edit control")
    assert team.lead.wait_for_modal("3 rows against").values["At least"] == "9"


@pytest.mark.parametrize(
    ("head", "check"),
    [
        ("controls: [completeness: {step: quality, at_least: 9, on_fail: flag}]", "at_least: 1"),
        ("", "at_least: 9, severity: warn"),
    ],
    ids=["control", "warning"],
)
def test_what_flagged_a_run_is_edited_from_home(team, head, check):
    team.project.edit("sales.yml", "steps:", f"{head}\nsteps:")
    team.project.edit("sales.yml", "at_least: $min_rows", check)
    team.run()
    team.lead.click(team.lead.open_home(), "Edit control" if head else "Edit check")
    assert team.lead.wait_for_modal("In run 1").values["At least"] == "9"


def test_what_was_typed_for_one_check_is_not_carried_into_the_next(team):
    lead = team.lead
    rules(lead)
    edit(lead, AMOUNT_CARD, {"Is": "Not set", "At least": "-500"})
    edit(lead, ROWS_CARD, {"At most": "90000"})
    publish(lead)
    assert live(team.project)[ROWS] == {"at_least": "$min_rows", "at_most": "90000"}


def test_a_suggested_check_opens_filled_in_and_says_that_the_data_breaks_it(team):
    analyst = team.analyst
    team.project.edit("sales.yml", "steps:", "columns: {country: id, order_id: id}\nsteps:")
    team.project.run()
    listed = rules(analyst)
    assert listed.text.count("already breaks this: 1 duplicate in 3 rows") == 1
    analyst.click(listed, "Add", near="Suggested checks")
    form = analyst.wait_for_modal("Columns that are unique together")
    assert (form.values["Column"], "already breaks this" in form) == ("country", True)
    analyst.submit({"At least": "60"})
    assert "It would pass" in analyst.wait_for_modal("until you publish")
    assert len(team.project.ws.edits()["sales"]) == 0
    analyst.submit()
    analyst.wait_for_modal("Published 1 change")
    assert "each country" not in rules(analyst)


def test_an_admin_adds_a_parameter_a_column_type_and_a_step_in_one_draft(team):
    lead, project = team.lead, team.project
    project.edit("sales.yml", "steps:", "columns: {Amount: {private: true}}\nsteps:")
    project.run()
    rules(lead)
    begin(lead, "Parameter")
    assert "already" in lead.submit({"Name": "min_rows", "Value": "5"})["Name"]
    assert "Use letters" in lead.submit({"Name": "my cap"})["Name"]
    lead.submit({"Name": "$cap", "Value": "25"})
    begin(lead, "Value range")
    lead.submit({"Column": "amount", "Below": "$cap"})
    begin(lead, "Column type")
    lead.submit({"Column": "amount", "Type": "integer"})
    assert "run 1 would be refused" in review(lead)
    lead.click(lead.modal, "All rules")
    edit(lead, "Amount is of type", {"Type": "currency"})
    begin(lead, "Remove duplicates")
    lead.submit({"Only": "country"})
    differences = review(lead)
    assert "$cap is 25" in differences and "alike in country" in differences
    assert "would be refused" not in differences
    assert "cap" not in project.ws.project().settings.parameters
    lead.submit()
    lead.wait_for_modal("Published 4 changes")
    assert project.run().steps[0].rows == 2

    assert "from 25 to 30" in lead.ask("set cap 30", "cap")
    assert project.cli("export").code == 0
    assert not any(project.ws.edits().values())
    written = (project.folder / "sales.yml").read_text()
    assert "{Amount: {private: true, type: currency}}" in written
    assert "  - name: dedupe\n    remove_duplicates: {only: [country]}" in written
    assert project.ws.settings().parameters == {"min_rows": "2", "cap": "30"}


def test_a_match_is_added_with_columns_that_have_two_names(team):
    team.project.edit("sales.yml", "steps:", "inputs: {bank: sales.csv}\nsteps:")
    rules(team.analyst)
    begin(team.analyst, "Match")
    team.analyst.submit({"With": "bank", "Key": "country, order_id: amount", "Severity": "warn"})
    assert "and only warns" in publish(team.analyst)
    [added] = team.project.ws.edits()["sales"]
    assert added.options["key"] == {"country": "country", "order_id": "amount"}
    team.lead.choose(rules(team.lead), "Edit", near="matches bank")
    assert team.lead.wait_for_modal("[All rules]").values["Key"] == "country, order_id: amount"


def test_the_arrival_form_shows_only_the_chosen_modes_fields(team):
    feed = "feed: {folder: in, files: 'c_{date}.csv'}\ncontrols: [arrival: {expected: '06:00'}]"
    team.project.write("claims.yml", feed)
    team.lead.choose(rules(team.lead, "claims"), "Edit", near="Arrival")
    form = team.lead.wait_for_modal("[All rules]")
    assert {"Expected", "Every", "Max age minutes"} & form.values.keys() == {"Expected"}
    team.lead.fill({"Grace minutes": "15", "Mode": "freshness"})
    team.lead.wait_for_modal("Max age minutes")
    assert ("Expected" in form.values, form.values["Grace minutes"]) == (False, "15")
    assert team.lead.submit({"Max age minutes": "90"}) == {}
    publish(team.lead)
    arrival = live(team.project, "claims")[Address("control", "arrival")]
    assert arrival == {"mode": "freshness", "grace_minutes": "15", "max_age_minutes": "90"}


def test_the_pipeline_is_asked_for_when_it_is_missing_or_misspelt(team):
    team.project.write("refunds.yml", "source: sales.csv")
    team.lead.command("rules refund")
    team.lead.wait_for_modal('Did you mean "refunds"?')
    team.lead.submit({"Pipeline": "refunds"})
    team.lead.wait_for_modal("refunds has no checks")


def test_many_long_and_marked_up_checks_are_paged_and_reviewed_within_slacks_limits(team):
    long = "<!channel> @here " + "x" * 400
    checks = "".join(f"\n        - unique: {{column: '{n} {long}'}}" for n in range(150))
    team.project.edit("sales.yml", "      checks:", f"      checks:{checks}")
    team.lead.click(rules(team.lead), "Next")
    team.lead.choose(team.lead.wait_for_modal("Page 2 of 8"), "Remove", near="each 25 <!channel>")
    assert "Page 2 of 8" in team.lead.wait_for_modal("holds 1 change")
    assert "Removed a check in quality: passes when each 25 <!channel> @here" in publish(team.lead)

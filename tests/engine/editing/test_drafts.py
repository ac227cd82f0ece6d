import pytest

from gatepost.engine.editing import apply, drafts
from gatepost.engine.editing.changes import items
from gatepost.engine.editing.draft_trials import try_draft
from gatepost.engine.errors import Mistakes, Refused
from gatepost.engine.project.overlay import Address
from tests.support.projects import ANALYST, BAD, CONTROLLER, LEAD
from tests.support.rule_changes import (
    AMOUNT,
    ROWS,
    SIGN_OFF,
    add,
    checkpoint,
    edit,
    live,
    new_data_check,
    remove,
    steps,
)


def amend(project, *changes, by=LEAD):
    return drafts.amend(project.ws, "sales", changes, by)


def draft_of(project, by=LEAD):
    return drafts.get_draft(project.ws, "sales", by)


def publish(project, by=LEAD):
    return drafts.publish(project.ws, "sales", draft_of(project, by).version, by)


def test_a_draft_is_one_persons_survives_a_restart_and_is_published_together(project):
    before = live(project)
    amend(project, edit(project, ROWS, at_least="1"))
    amend(project, remove(project, SIGN_OFF))
    project.restart()
    assert (draft_of(project).size, draft_of(project, CONTROLLER).size) == (2, 0)
    assert live(project) == before
    assert len(publish(project)) == 2
    assert live(project)[ROWS] == {"at_least": "1"}
    assert SIGN_OFF not in live(project)
    assert draft_of(project).size == 0


def test_changes_to_one_item_add_up_and_cancel_out(project):
    draft = amend(project, edit(project, ROWS, at_least="1"))
    draft = amend(project, edit(project, ROWS, draft.file, at_most="9"))
    assert [c.options for c in draft.fitting] == [{"at_least": "1", "at_most": "9"}]
    assert (
        amend(project, edit(project, ROWS, draft.file, at_least="$min_rows", at_most=None)).size
        == 0
    )


def test_a_change_that_does_not_fit_leaves_the_draft_as_it_was(project):
    amend(project, edit(project, ROWS, at_least="1"))
    with pytest.raises(Mistakes, match="only 3 may approve"):
        amend(project, edit(project, SIGN_OFF, quorum="4"))
    with pytest.raises(Refused, match="has that already"):
        amend(project, add("row_count", at_least="1"))
    assert draft_of(project).size == 1


def test_a_member_drafts_and_reworks_additions_only(project):
    draft = amend(project, add("unique", column="order_id"), by=ANALYST)
    own = Address("check", "unique:order_id", "quality")
    amend(project, edit(project, own, draft.file, column="country"), by=ANALYST)
    with pytest.raises(Refused, match="only an admin"):
        amend(project, remove(project, ROWS), by=ANALYST)
    assert publish(project, ANALYST)[0].startswith(
        "Added a check in quality: passes when each country"
    )


def test_a_data_check_goes_with_its_last_check(project):
    draft = amend(project, remove(project, ROWS))
    amend(project, remove(project, AMOUNT, draft.file))
    assert publish(project) == ["Removed quality: pauses the run when any check fails."]
    assert steps(project) == ("totals", "sign-off", "publish")


def test_undoing_the_only_check_of_a_new_data_check_undoes_both(project):
    amend(project, *new_data_check("later", "totals", add("unique", "later", column="country")))
    undone = drafts.undo(project.ws, "sales", Address("check", "unique:country", "later"), LEAD)
    assert undone.size == 0


def test_a_drafted_step_moves_up_when_the_one_before_it_is_removed(project):
    draft = amend(project, checkpoint("a", "totals"), checkpoint("b", "a"))
    amend(project, remove(project, Address("step", "a"), draft.file))
    with pytest.raises(Refused, match='a step "b" already'):
        amend(project, *new_data_check("b", "publish", add("unique", "b", column="country")))
    publish(project)
    assert steps(project) == ("quality", "totals", "b", "sign-off", "publish")


def test_a_step_that_a_control_watches_is_not_removed(project):
    control = "controls: [milestone: {step: sign-off, deadline: '07:00'}]"
    project.edit("sales.yml", "steps:", f"{control}\nsteps:")
    with pytest.raises(Refused, match="A control watches sign-off"):
        amend(project, remove(project, SIGN_OFF))


def test_two_admins_who_change_different_things_both_get_theirs(project):
    amend(project, edit(project, ROWS, at_least="1"), add("custom", sql="amount < 50"))
    amend(
        project, edit(project, SIGN_OFF, quorum="2"), add("custom", sql="amount > 1"), by=CONTROLLER
    )
    for by, column in ((LEAD, "country"), (CONTROLLER, "revenue")):
        amend(
            project,
            *new_data_check("checks", "totals", add("unique", "checks", column=column)),
            by=by,
        )
    publish(project, CONTROLLER)
    publish(project)
    now = live(project)
    assert (now[ROWS]["at_least"], now[SIGN_OFF]["quorum"]) == ("1", "2")
    assert {o["sql"] for o in now.values() if "sql" in o} == {"amount < 50", "amount > 1"}
    assert {a.id for a in now if a.step == "checks"} == {"unique:country", "unique:revenue"}


@pytest.mark.parametrize(
    ("insist", "expected"),
    [
        (True, {"at_least": "1", "at_most": "90"}),
        (False, {"at_least": "5", "at_most": "90"}),
    ],
)
def test_two_admins_who_change_one_thing_settle_it_first(project, insist, expected):
    amend(project, edit(project, ROWS, at_least="1"), edit(project, AMOUNT, tolerance="5"))
    apply.publish(
        project.ws, "sales", [edit(project, ROWS, at_least="5", at_most="90")], CONTROLLER
    )
    with pytest.raises(Refused, match="Nothing was published"):
        publish(project)
    [clash] = draft_of(project).clashes
    assert clash.reason == (
        'controller has changed the check "the row count is at least 2" in quality in the meantime.'
    )
    drafts.settle(project.ws, "sales", clash.change, LEAD, insist=insist)
    publish(project)
    assert (live(project)[ROWS], live(project)[AMOUNT]["tolerance"]) == (expected, "5")


def test_a_form_that_was_open_while_somebody_published_overwrites_nothing(project):
    mine = edit(project, ROWS, at_least="1")
    apply.publish(project.ws, "sales", [edit(project, ROWS, at_most="90000")], CONTROLLER)
    [clash] = amend(project, mine).clashes
    assert clash.theirs.options["at_most"] == "90000"


def test_a_change_whose_step_has_left_the_yaml_waits_beside_the_others(project):
    amend(project, add("unique", column="order_id"), edit(project, SIGN_OFF, quorum="2"))
    project.edit("sales.yml", "name: quality", "name: renamed")
    draft = draft_of(project)
    assert [clash.reason for clash in draft.clashes] == ['sales has no Data Check "quality".']
    assert [change.address for change in draft.fitting] == [SIGN_OFF]


def test_only_the_draft_that_was_reviewed_is_published(project):
    reviewed = amend(project, edit(project, ROWS, at_least="1")).version
    amend(project, remove(project, SIGN_OFF))
    with pytest.raises(Refused, match="has changed"):
        drafts.publish(project.ws, "sales", reviewed, LEAD)
    assert SIGN_OFF in live(project)
    reviewed = draft_of(project).version
    project.edit("sales.yml", "checks:", "on_fail: flag\n      checks:")
    with pytest.raises(Refused, match="has changed"):
        drafts.publish(project.ws, "sales", reviewed, LEAD)


def test_somebody_who_is_no_longer_an_admin_cannot_publish_and_keeps_the_draft(project):
    amend(project, remove(project, SIGN_OFF))
    project.edit("gatepost.yml", "U01LEAD, role: admin", "U01LEAD")
    with pytest.raises(Refused, match="only an admin"):
        publish(project)
    assert draft_of(project).size == 1


def test_a_draft_has_a_limit(project, monkeypatch):
    monkeypatch.setattr(drafts, "MOST_CHANGES", 2)
    amend(project, add("row_count", at_most="5"), add("row_count", at_most="6"))
    with pytest.raises(Refused, match="at most 2 changes"):
        amend(project, add("row_count", at_most="7"))


def test_changed_checks_are_tried_on_the_data_that_their_step_saw(project):
    project.run()
    project.write("sales.csv", BAD)
    project.run()
    amend(project, edit(project, AMOUNT, tolerance="34"), add("unique", column="amont"))
    draft = amend(project, *new_data_check("x", "totals", add("custom", "x", sql="revenue > 16")))
    found = {a.id: (run, r.status) for a, (run, r) in try_draft(project.ws, draft).items()}
    assert found == {
        "value_range:amount": (2, "passed"),
        "unique:amont": (2, "error"),
        "custom:revenue": (1, "failed"),
    }
    assert len(items(draft.file)) == len(live(project)) + 3


def test_a_trial_shows_nothing_of_a_column_that_was_made_private_after_the_run(project):
    project.write("sales.csv", "country,amount,born\nDE,1,1971-03-09\nFR,2,1984-07-21\n")
    project.run()
    draft = amend(project, add("freshness", column="born", max_age="1d"))
    assert [result.measured > 0 for _, result in try_draft(project.ws, draft).values()] == [True]
    project.edit("sales.yml", "steps:", "columns: {born: {private: true}}\nsteps:")
    [(_, result)] = try_draft(project.ws, draft_of(project)).values()
    assert (result.measured, result.message) == (None, "the newest is too old")


def test_data_that_is_gone_leaves_a_check_untried(project):
    project.run().tables["source"].path.unlink()
    draft = amend(project, edit(project, AMOUNT, tolerance="34"))
    assert try_draft(project.ws, draft) == {}
    assert len(publish(project)) == 1


def test_a_form_belongs_to_whoever_opened_it_for_a_week(project):
    key = drafts.remember_form(project.ws, {"about": "x"}, LEAD)
    assert drafts.recall_form(project.restart(), key, LEAD) == {"about": "x"}
    with pytest.raises(Refused):
        drafts.recall_form(project.ws, key, ANALYST)
    project.clock.forward(days=8)
    drafts.remember_form(project.ws, {}, ANALYST)
    with pytest.raises(Refused, match="start again"):
        drafts.recall_form(project.ws, key, LEAD)

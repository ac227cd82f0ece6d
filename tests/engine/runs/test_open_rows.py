from datetime import timedelta

import pytest

from gatepost.engine.errors import Refused
from gatepost.engine.maintenance.retention import prune
from gatepost.engine.runs.decisions import approve, dismiss, reject, release, withdraw
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.review.open_rows import dismiss_rows, quarantine_items
from gatepost.engine.runs.review.rows import Selection, view_rows
from gatepost.engine.runs.unpublished import dismiss_pipeline
from tests.support.projects import LEAD

CLAIMS = """
source: claims.csv
steps:
  - name: sift
    data_check:
      key: id
      on_fail: quarantine
      max_quarantined: 100
      checks: [value_range: {column: amount, is: positive}]
  - {name: publish, output: "out/{date}.csv"}
"""
APPROVAL = "  - {name: ask, checkpoint: {type: approval}}\n  - {name: publish"


@pytest.fixture
def claims(project):
    project.write("claims.yml", CLAIMS)

    def deliver(day, **amounts):
        rows = "".join(f"{key},{amount}\n" for key, amount in amounts.items())
        project.write("claims.csv", f"id,amount\n{rows}fine{day},1\n")
        return project.run("claims", batch=f"2027-01-0{day}")

    return deliver


def still_open(project):
    return {e.run: e.rows for item in quarantine_items(project.ws) for e in item.entries}


def test_rows_stay_open_as_one_item_until_their_keys_pass(project, claims):
    claims(2, a=-1, b=-1)
    claims(3, c=-1)
    claims(4)
    assert (project.attention(), still_open(project)) == (["quarantine"], {1: 2, 2: 1})
    claims(1, a=1)
    assert still_open(project) == {1: 2, 2: 1}, "an earlier batch is not later data"
    claims(5, a=1, c=-2)
    assert still_open(project) == {1: 1, 5: 1}
    left = view_rows(project.ws, Selection(1, 1, quarantined=True, still_open=True), LEAD)
    assert [row[0] for row in left.rows] == ["b"]
    mended = claims(6, b=1, c=1)
    assert project.attention() == []
    project.finish(withdraw(project.ws, mended.id, LEAD, "Wrong file"))
    assert still_open(project) == {1: 1, 5: 1}


@pytest.mark.parametrize("work", ["sql: select * from input", "python: 'same.py:same'"])
def test_they_outlast_retention_and_the_rest_of_their_run_does_not(project, claims, work):
    project.write("same.py", "def same(frame):\n    return frame\n")
    steps = f"columns: {{note: {{private: true, optional: true}}}}\nsteps:\n  - {{name: a, {work}}}"
    project.edit("claims.yml", "steps:", steps)
    first = claims(1, a=-1)
    claims(2)
    project.clock.forward(days=40)
    prune(project.ws, timedelta(0))
    aside = Selection(first.id, 2, quarantined=True)
    assert view_rows(project.ws, aside, LEAD).rows[0][0] == "a"
    assert not first.tables["source"].path.exists()
    dismiss(project.ws, first.id, LEAD, "Written off")
    prune(project.ws, timedelta(0))
    assert project.attention() == [] and not first.steps[1].quarantine.path.exists()


def test_a_rejected_run_neither_opens_nor_clears_and_a_rerun_does_not_double(project, claims):
    project.edit("claims.yml", "  - {name: publish", APPROVAL)
    claims(1, a=-1)
    for step in ("ask", "sift"):
        again = project.finish(rerun(project.ws, "claims", step, LEAD))
        assert sum(still_open(project).values()) == 1
    project.finish(approve(project.ws, again.id, LEAD))
    reject(project.ws, claims(2, a=1, b=-1).id, LEAD, "Wrong")
    assert still_open(project) == {again.id: 1}


def test_a_paused_runs_rows_open_when_it_is_released(project, claims):
    project.edit("claims.yml", "100", "10")
    paused = claims(1, a=-1)
    assert project.attention() == ["failed_check"]
    project.finish(release(project.ws, paused.id, LEAD, "Go on"))
    assert project.attention() == ["quarantine"]


def test_with_no_key_only_the_very_same_row_is_known_again(project, claims):
    project.edit("claims.yml", "      key: id\n", "")
    claims(1, a=-1, b=-1)
    claims(2, a=-1, b=1)
    assert still_open(project) == {1: 1, 2: 1}


def test_dismissing_needs_a_reason_and_spares_rows_that_came_since(project, claims):
    for day, key in enumerate("abc", 1):
        claims(day, **{key: -1})
    with pytest.raises(Refused, match="reason"):
        dismiss_rows(project.ws, 2, 1, LEAD, " ")
    dismiss_rows(project.ws, 2, 1, LEAD, "Written off")
    assert still_open(project) == {3: 1}
    assert "1 item" in dismiss_pipeline(project.ws, "claims", None, LEAD, "That too")
    assert project.attention() == []


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [
        ("3,-300 3,-301 3,5", "3,5", {1: 2}),
        ("3,-300 3,5", "3,5", {1: 1}),
        ("3,-300 4,5", "3,5 3,6", {1: 1}),
        ("3,-300 3,-301 3,5", "3,-300 3,5", {1: 1, 2: 1}),
        ("3,-300 3,-300 4,5", "3,-300 4,5", {1: 1, 2: 1}),
        ("3,-300 4,5 4,6", "3,300 4,5 4,6", {}),
    ],
)
def test_a_key_that_repeats_is_followed_by_whole_rows(project, claims, first, second, left):
    for day, rows in enumerate((first, second), 1):
        project.write("claims.csv", "\n".join(["id,amount", *rows.split(), ""]))
        project.run("claims", batch=f"2027-01-0{day}")
    assert still_open(project) == left


def test_they_follow_a_step_that_is_renamed(project, claims):
    claims(1, a=-1, b=-1)
    project.edit("claims.yml", "name: sift", "name: screen")
    claims(2, a=1)
    assert still_open(project) == {1: 1}


def test_dismissing_a_run_says_how_many_rows_are_given_up(project, claims):
    claims(1, a=-1, b=-1)
    said = project.cli("dismiss", 1, "--as", "controller", "--reason", "Written off", "--json").json
    assert "with 2 quarantined rows" in said["message"]


def test_one_command_lists_the_open_rows_of_every_run(project, claims):
    claims(1, a="-4.10", b=-1)
    project.write("claims.csv", "id,Amount,note\nc,-20,secret\nb,1,\n")
    project.run("claims", batch="2027-01-02")
    project.edit("claims.yml", "steps:", "columns: {note: {private: true, optional: true}}\nsteps:")
    project.clock.forward(days=40)
    assert prune(project.ws, timedelta(0)).runs == 1

    def listed(*options):
        return project.cli("rows", "claims", "sift", "--open", "--json", *options).json["rows"]

    assert listed() == [
        ["1", "2027-01-01", "a", "-4.10", "amount is positive", None],
        ["2", "2027-01-02", "c", "-20", "amount is positive", "••••"],
    ]
    assert [row[2] for row in listed("--filter", "amount<-5")] == ["c"]
    project.cli("rows", "claims", "sift", "--open", "--output", project.folder / "open.csv")
    assert [row[2:4] for row in project.output("open.csv")] == [["a", "-4.10"], ["c", "-20"]]
    assert "It has some at sift" in project.cli("rows", "claims", "publish", "--open").err
    project.edit("claims.yml", "steps:", "access: [controller]\nsteps:")
    hidden = project.cli("rows", "claims", "sift", "--open", "--as", "analyst")
    assert "There is no" in hidden.err

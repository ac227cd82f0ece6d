"""Data is known again by its rows, in any order and however its file was saved."""

from datetime import timedelta

import pytest

from gatepost.engine.history.records import get_run
from gatepost.engine.maintenance.retention import prune
from gatepost.engine.runs.rerun import rerun
from tests.support.projects import ANALYST
from tests.support.publications import APPROVAL, MON, TUE, WED

FIRST = 'word,n,note\nA,4.10,\nB,7,"x\ny"\nB,7,"x\ny"\n'
SAVED_AGAIN = {
    "order": 'word,n,note\nB,7,"x\ny"\nA,4.10,\nB,7,"x\ny"\n',
    "columns": 'n,word,note\n4.10,A,\n7,B,"x\ny"\n7,B,"x\ny"\n',
    "line ends": FIRST.replace("\n", "\r\n"),
    "mark": f"\ufeff{FIRST}",
    "quotes": FIRST.replace("A,4.10,", '"A","4.10",""'),
}
OTHER = {
    "spelling": FIRST.replace("4.10", "4.1"),
    "cells swapped": 'word,n,note\nB,4.10,\nA,7,"x\ny"\nB,7,"x\ny"\n',
    "cell moved": FIRST.replace("A,4.10,", ",4.10,A"),
    "other duplicate": 'word,n,note\nA,4.10,\nA,4.10,\nB,7,"x\ny"\n',
    "names swapped": FIRST.replace("word,n,note", "note,n,word"),
}


def run(words, text, batch=MON, name="word.csv"):
    (words.project.folder / name).write_bytes(text.encode())
    return words.project.run("words", batch=batch)


@pytest.mark.parametrize("how", [*SAVED_AGAIN, *OTHER])
def test_withdrawn_rows_pause_and_other_rows_do_not(words, how):
    words.act("withdraw", run(words, FIRST))
    again = run(words, (SAVED_AGAIN | OTHER)[how])
    assert again.status == ("paused" if how in SAVED_AGAIN else "succeeded")


def test_a_gate_does_not_pass_withdrawn_rows_unasked(words):
    words.define(APPROVAL)
    words.act("withdraw", words.act("approve", run(words, FIRST)))
    again = run(words, SAVED_AGAIN["order"])
    assert again.status == "paused" and "withdrawn in run 1" in again.message
    caveats = words.act("release", again).hold.evidence.caveats
    assert [c.text for c in caveats if "finance-lead" in c.text and "file names" not in c.text]
    assert words.act("approve", again).status == "succeeded"


def test_rows_are_known_past_their_retention_and_through_a_rerun(words):
    first = run(words, FIRST)
    words.run("other", TUE)
    words.project.clock.forward(days=400)
    prune(words.ws, timedelta(0))
    assert get_run(words.ws, first.id).pruned
    words.act("withdraw", first)
    again = words.act("cancel", run(words, SAVED_AGAIN["order"], "2028-02-08"))
    assert (
        "withdrawn in run 1"
        in words.project.finish(rerun(words.ws, again.id, "s1", ANALYST)).message
    )


def test_a_withdrawn_file_pauses_though_it_is_now_read_as_other_rows(words):
    words.act("withdraw", run(words, FIRST))
    words.define("output: out/latest.csv", more="read: {names: [a, b, c]}")
    assert "withdrawn in run 1" in run(words, FIRST).message


def test_rows_that_were_replaced_pause_in_another_order(words):
    run(words, FIRST), words.run("corrected", MON)
    again = run(words, SAVED_AGAIN["order"])
    assert "Run 1 published this same data" in again.message and words.holds() == "corrected"


@pytest.mark.parametrize(
    ("step", "status"),
    [("sql: select * from input", "succeeded"), ("sql: select * from input limit 1", "paused")],
)
def test_a_new_order_corrects_the_old_only_if_a_step_needs_it(words, step, status):
    words.define(step, "output: out/latest.csv")
    runs = [run(words, text) for text in (FIRST, SAVED_AGAIN["order"], FIRST)]
    assert [one.status for one in runs] == ["succeeded", "succeeded", status]


@pytest.mark.parametrize("withdrawn", [0, 1])
def test_a_withdrawal_says_that_the_same_rows_are_still_out(words, withdrawn):
    runs = [run(words, FIRST), run(words, SAVED_AGAIN["order"])]
    assert "the very same data, and stays out" in words.effect("withdraw", runs[withdrawn])
    words.act("withdraw", runs[withdrawn])
    assert [item.kind for item in words.attention()] == ["unpublished"]


def test_an_earlier_dates_rows_are_flagged_in_another_order(words):
    words.define("output: out/latest.csv", source='"{date}.csv"')
    run(words, FIRST, MON, f"{MON}.csv")
    assert run(words, SAVED_AGAIN["order"], TUE, f"{TUE}.csv").repeats == 1


@pytest.mark.parametrize("batch", [MON, None])
@pytest.mark.parametrize(
    ("act", "said"), [("reject", "was rejected in run 1"), ("approve", "has been published before")]
)
def test_an_approver_is_told_what_became_of_the_same_rows(words, act, said, batch):
    words.define(APPROVAL, "output: out/latest.csv")
    words.act(act, run(words, FIRST, batch))
    caveats = run(words, SAVED_AGAIN["order"], batch).hold.evidence.caveats
    assert any(f"This same data {said}" in caveat.text for caveat in caveats)


def test_stored_digests_still_match(words):
    """If a release of DuckDB changes its hash, earlier runs are known by their files alone."""
    assert run(words, FIRST).delivered_rows[:16] == "21e40b527b9ad337"


PRICES, RESAVED = "word,n\nA,4.10\nB,5\nNA,6\n", "word,n\r\nNA,6\r\nB,5\r\nA,4.10\r\n"
EDITS = [
    "columns: {n: currency}",
    "read: {empty_values: [NA]}",
    "read: {names: [a, b]}",
    "read: {footer: 1}",
]


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("step", ["output: out/latest.csv", "sql: from input"])
def test_withdrawn_rows_are_known_after_an_edit_to_their_reading(words, edit, step):
    words.define(step)
    words.act("withdraw", run(words, PRICES))
    words.define(step, more=edit)
    assert "This same data was withdrawn in run 1" in run(words, RESAVED, TUE).message
    assert run(words, RESAVED.replace("5", "8"), TUE).status == "succeeded"


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("batch", [MON, None])
def test_replaced_rows_are_known_after_such_an_edit(words, edit, batch):
    run(words, PRICES, batch), run(words, PRICES.replace("5", "8"), batch)
    words.define("output: out/latest.csv", more=edit)
    assert "Run 1 published this same data" in run(words, RESAVED, batch).message
    assert run(words, RESAVED.replace("5", "8"), batch).status == "succeeded"


def test_a_withdrawal_reaches_a_run_that_was_read_otherwise_before_it(words):
    first = run(words, PRICES)
    words.define(APPROVAL, "output: out/latest.csv", more=EDITS[0])
    waiting = run(words, RESAVED, TUE)
    words.act("withdraw", first)
    assert "withdrawn in run 1" in words.act("approve", waiting).message


def test_a_delivery_that_the_old_reading_refuses_goes_out(words):
    words.define("output: out/latest.csv", more=EDITS[0])
    words.act("withdraw", run(words, PRICES))
    words.define("output: out/latest.csv")
    assert run(words, PRICES.replace("5", "five")).status == "succeeded"


def test_a_delivery_is_read_again_only_where_it_may_match_and_only_a_few_times(words):
    run(words, PRICES)
    words.define("output: out/latest.csv", more=EDITS[0])
    assert len(run(words, RESAVED, TUE).row_hashes) == 1
    for number in range(7):
        words.define("output: out/latest.csv", more=f"read: {{empty_values: [x{number}]}}")
        last = run(words, PRICES.replace("5", f"1{number}"), TUE)
    assert len(last.row_hashes) == 5
    assert len(run(words, f"{PRICES}C,1\n", TUE).row_hashes) == 1


def joined(words, batch, source="ref", daily="1", rates="1", more=""):
    words.define("output: out/latest.csv", more=f"inputs: {{d: d.csv, r: r.csv}}\n{more}")
    words.project.write("d.csv", f"d\n{daily}\n"), words.project.write("r.csv", f"r\n{rates}\n")
    return words.run(source, batch)


def test_a_source_that_still_stands_goes_on_with_other_inputs(words):
    joined(words, MON)
    words.act("withdraw", joined(words, TUE, daily="2\n3"))
    assert joined(words, TUE, daily="4").status == "succeeded"
    assert joined(words, WED, daily="5").status == "succeeded"
    assert "This same data was withdrawn in run 2" in joined(words, WED, daily="3\n2").message


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"source": "good"}, {"daily": "4"}),
        ({"daily": "2\n3"}, {"daily": "4"}),
        ({}, {"daily": "3\n2", "rates": "2"}),
        ({}, {"daily": "3\n2", "rates": "2", "more": "read: {empty_values: ['3']}"}),
    ],
    ids=["new source", "nothing was new", "same input", "same input read otherwise"],
)
def test_whatever_may_have_caused_a_withdrawal_pauses_with_other_inputs(words, before, after):
    joined(words, MON, **before)
    words.act("withdraw", joined(words, TUE, daily="2\n3"))
    again = joined(words, TUE, **after)
    assert again.status == "paused" and "This same source was in run 2" in again.message


def test_releasing_a_source_does_not_release_the_inputs_that_were_withdrawn_with_it(words):
    words.act("withdraw", joined(words, MON))
    words.act("release", joined(words, MON, daily="2"))
    assert joined(words, TUE, daily="3").status == "succeeded"
    words.act("release", again := joined(words, WED))
    assert "This same data was withdrawn" in again.message
    assert joined(words, WED, daily="4").status == "succeeded"


NAMES, WRONG = "id,name\nA,Ann\nB,Bob\n", "id,price\nA,999.50\nB,2\n"
JOIN = "sql: 'select name, price from input join daily using (id)'"
FILE, MAIL = "output: out/latest.csv", "send: {to: bank@example.com}"


def priced(words, names, prices=WRONG, batch=MON, steps=(FILE,), columns="{}"):
    words.define(JOIN, *steps, more=f"inputs: {{daily: {{path: d.csv, columns: {columns}}}}}")
    words.project.write("d.csv", prices)
    return run(words, names, batch)


@pytest.mark.parametrize(
    "steps", [[FILE], [MAIL], ['output: "out/{run}.xlsx"'], [FILE, "sql: from input", MAIL]]
)
def test_withdrawn_figures_take_one_release_beside_a_changed_source(words, steps):
    words.act("withdraw", priced(words, NAMES, steps=steps))
    again = priced(words, f"{NAMES}C,Cy\n", steps=steps)
    assert again.status == "paused" and "same rows were withdrawn in run 1" in again.message
    assert words.holds() is None
    assert words.act("release", again).status == "succeeded"
    assert priced(words, f"{NAMES}D,Di\n", steps=steps).status == "succeeded"


def test_withdrawn_figures_are_known_in_another_order_and_once_registered(words):
    words.act("withdraw", priced(words, NAMES))
    edit = {"prices": "id,price\nB,2\nA,999.50\n", "columns": "{id: text, price: currency}"}
    assert priced(words, f"{NAMES}C,Cy\n", **edit).status == "paused"


@pytest.mark.parametrize(
    "change",
    [
        {"names": NAMES.replace("Ann", "Anne")},
        {"prices": WRONG.replace("999", "9")},
        {"prices": WRONG.replace(".50", ".5")},
        {"batch": TUE},
    ],
    ids=["source", "input", "spelling", "batch"],
)
def test_a_correction_or_another_batch_goes_out_beside_a_changed_source(words, change):
    words.act("withdraw", priced(words, NAMES))
    assert priced(words, **{"names": f"{NAMES}C,Cy\n"} | change).status == "succeeded"


def test_figures_that_were_released_with_their_own_source_need_no_second_release(words):
    words.act("withdraw", priced(words, NAMES))
    words.act("release", priced(words, NAMES, "id,price\nB,2\nA,999.50\n"))
    assert priced(words, f"{NAMES}C,Cy\n").status == "succeeded"


def test_an_approver_is_told_that_withdrawn_figures_will_pause(words):
    words.act("withdraw", words.act("approve", priced(words, NAMES, steps=[APPROVAL, FILE])))
    again = priced(words, f"{NAMES}C,Cy\n", steps=[APPROVAL, FILE])
    assert words.effect("approve", again).startswith("Pauses before out/latest.csv")


def test_a_correction_goes_out_once_the_withdrawn_rows_are_past_their_retention(words):
    words.act("withdraw", priced(words, NAMES))
    words.project.clock.forward(days=400)
    prune(words.ws, timedelta(0))
    assert priced(words, NAMES.replace("Ann", "Anne")).status == "succeeded"


def test_a_release_does_not_claim_that_something_is_there(words):
    words.act("withdraw", run(words, FIRST))
    again = run(words, SAVED_AGAIN["order"])
    assert words.holds() is None
    assert words.effect("release", again) == (
        "If anything is already in its place, this data replaces it. "
        "Publishes to out/latest.csv now."
    )

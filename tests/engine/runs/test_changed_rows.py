from datetime import timedelta

import pytest

from gatepost.engine.maintenance.retention import prune
from gatepost.engine.runs.decisions import approve, reject
from gatepost.engine.runs.review.rows import Selection, view_rows
from gatepost.engine.tables.lookup import Lookup
from tests.support.projects import LEAD

PAY = """
source: pay.csv
steps:
  - {name: ask, checkpoint: {type: approval, key: id, compare: amount}}
  - {name: publish, output: out/pay.csv}
"""
ROWS = "id,iban,currency,amount\n1,Quill,USD,5\n2,Feather,USD,7\n"


@pytest.fixture
def ask(project):
    project.write("pay.yml", PAY)

    def run(rows, day=2):
        project.write("pay.csv", rows)
        return project.run("pay", batch=f"2027-01-0{day}")

    project.finish(approve(project.ws, run(ROWS, 1).id, LEAD))
    return run


def said(run):
    return dict(run.hold.evidence.changes)


def test_a_changed_currency_is_one_changed_row(project, ask):
    run = ask(ROWS.replace("USD,7", "CAD,7"))
    assert said(run)["Changes"] == "0 added, 0 removed, 1 changed (currency in 1)"
    step = project.cli("show", run.id, "--json").json["steps"][0]
    assert step["changes"] == {"added": 0, "removed": 0, "changed": 1}
    [row] = project.cli("rows", run.id, "ask", "--changed", "--json").json["rows"]
    assert row[:5] == ["changed", "currency", "2", "USD", "CAD"]


def test_the_terminal_searches_filters_and_sorts(project, ask):
    found = ("--search", "usd", "--filter", "amount>=5", "--sort", "amount", "--descending")
    rows = project.cli("rows", 1, "ask", *found, "--json").json["rows"]
    assert [row[0] for row in rows] == ["2", "1"]


def test_with_no_key_whole_rows_are_compared(project, ask):
    project.edit("pay.yml", "key: id, ", "")
    changes = ask(ROWS.replace("USD,7", "CAD,7")).steps[0].changes
    assert (changes.added, changes.removed, changes.changed) == (1, 1, None)


def test_a_private_change_is_counted_and_not_shown(project, ask):
    run = ask(ROWS.replace("Quill", "Stolen"))
    project.edit("pay.yml", "steps:", "columns: {iban: {private: true}}\nsteps:")
    changed = Selection(run.id, 1, changed=True)
    assert "1 changed (iban in 1)" in said(run)["Changes"]
    assert view_rows(project.ws, changed, LEAD).rows[0][3:5] == ("••••", "••••")
    for word in ("Quill", "Stolen"):
        assert view_rows(project.ws, changed, LEAD, lookup=Lookup(word)).total == 0


def test_a_repeated_key_and_a_batch_that_was_published_are_said(ask):
    run = ask(ROWS + "2,Other,USD,9\n", day=1)
    assert said(run)["Key"].startswith("1 key repeats")
    assert run.hold.evidence.caveats[0].text == "This batch has been published before, by run 1"


def test_the_last_approved_rows_outlast_retention(project, ask):
    step = "  - {name: tidy, sql: 'select * replace (lower(currency) as currency) from input'}"
    project.edit("pay.yml", "steps:", f"columns: {{iban: {{private: true}}}}\nsteps:\n{step}")
    project.finish(approve(project.ws, ask(ROWS).id, LEAD))
    reject(project.ws, ask(ROWS + "3,Wrong,USD,1\n").id, LEAD, "No")
    project.clock.forward(days=40)
    assert prune(project.ws, timedelta(0)).runs == 2
    run = ask(ROWS.replace(",7", ",8"), day=3)
    [row] = view_rows(project.ws, Selection(run.id, 2, changed=True), LEAD).rows
    assert row == ("changed", "amount", "2", "7", "8", "••••", "usd")


def test_a_total_of_computed_floats_has_every_cent(project):
    project.write("pay.csv", "id,gross,rate\n1,26199018001.90,2\n2,1358.02,2\n")
    step = "  - {name: net, sql: 'select id, round(gross / rate, 2) as amount from input'}\n"
    project.write("pay.yml", PAY.replace("steps:\n", f"steps:\n{step}"))
    assert said(project.run("pay"))["Total amount"] == "13,099,509,679.96"


BOOK = """
source: book.csv
steps:
  - {name: totals, sql: select sum(amount) as total from input}
  - {name: ask, checkpoint: {type: approval}}
  - {name: out, output: {path: out/book.xlsx, sheets: {Summary: totals, Detail: source}}}
"""


def asked(project, rows):
    project.write("book.csv", rows)
    run = project.run("book")
    project.finish(approve(project.ws, run.id, LEAD))
    return dict(run.hold.evidence.changes)


def test_no_row_differs_only_if_no_other_sheet_does(project):
    project.write("book.yml", BOOK)
    asked(project, "payee,amount\nAcme,1\nBeta,2\n")
    said = asked(project, "payee,amount\nBeta,2\nAcme,1\n")
    assert said["Changes"] == "no row differs"
    assert said["Other sheets"] == "Detail (2 rows of source: the same)"
    said = asked(project, "payee,amount\nBeta,2\nGamma,1\n")
    assert said["Changes"] == "none in these rows; see the other sheets too"
    assert said["Other sheets"] == "Detail (2 rows of source: 1 added, 1 removed)"


def test_a_renamed_column_is_not_said_to_be_the_same(project):
    project.write(
        "book.yml", "source: book.csv\nsteps: [{name: ask, checkpoint: {type: approval}}]"
    )
    asked(project, "payee,amount\nAcme,1\n")
    assert asked(project, "name,amount\nGamma,1\n")["Changes"] == (
        "none in the shared columns; 2 columns that only one run has could not be compared"
    )

import io

import pytest
from openpyxl import load_workbook

from gatepost.bot.server.courier import deliver_now
from gatepost.bot.settings import Config
from gatepost.engine.runs.decisions import withdraw
from tests.support.projects import LEAD

PIPELINE = """
source: sales.csv
steps:
  - {name: totals, sql: "select country, sum(amount) as revenue from input group by 1 order by 1"}
  - {name: large, sql: "select * from source where amount > 10"}
  - name: publish
    STEP
"""


def define(project, step):
    project.write("sales.yml", PIPELINE.replace("STEP", step))


def sheets_of(file):
    return {sheet.title: list(sheet.values) for sheet in load_workbook(file)}


def test_a_workbook_has_a_sheet_for_each_table_in_the_order_given(project):
    define(project, "output: {path: out/a.xlsx, sheets: {Summary: totals, Große: input}}")
    assert project.run().status == "succeeded"
    assert list(sheets_of(project.folder / "out/a.xlsx").items()) == [
        ("Summary", [("country", "revenue"), ("DE", 15.5), ("FR", 20)]),
        ("Große", [("order_id", "country", "amount"), (1, "DE", 10.5), (2, "FR", 20)]),
    ]


def test_a_mail_has_its_subject_and_each_reader_gets_it_once(project, mailbox):
    define(
        project,
        "send: {to: a@example.com, cc: [b@example.com, A@example.com], "
        "subject: 'Close of {date}, run {run}', sheets: {Summary: totals, All: source}}",
    )
    project.run(batch="2027-01-03")
    deliver_now(project.ws, Config.from_env(mailbox.env()))
    assert sorted(mail.to for mail in mailbox.mails) == [["a@example.com"], ["b@example.com"]]
    for mail in mailbox.mails:
        assert (mail.subject, mail.message["To"]) == ("Close of 2027-01-03, run 1", "a@example.com")
        assert "b@example.com" in mail.message["Cc"]
        [file] = mail.message.iter_attachments()
        assert file.get_filename() == "sales-2027-01-03.xlsx"
        assert list(sheets_of(io.BytesIO(file.get_content()))) == ["Summary", "All"]
    project.finish(withdraw(project.ws, 1, LEAD, "Wrong"))
    deliver_now(project.ws, Config.from_env(mailbox.env()))
    assert mailbox.to("b@example.com")[-1].subject == "Withdrawn: Close of 2027-01-03, run 1"


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("output: {path: a.csv, sheets: {A: totals}}", "ends in .xlsx"),
        ("output: {path: a.xlsx, original: true, sheets: {A: totals}}", "not both"),
        ("output: {path: a.xlsx, sheets: {'Q1/Q2': totals}}", 'cannot call a sheet "Q1/Q2"'),
        ("output: {path: a.xlsx, sheets: {" + "x" * 32 + ": totals}}", "at most 31"),
        ("output: {path: a.xlsx, sheets: {A: totals, a: large}}", "ignores case"),
        ("output: {path: a.xlsx, sheets: {A: total}}", 'Did you mean "totals"?'),
        ("send: {to: a@example.com, file: a.csv, sheets: {A: totals}}", "ends in .xlsx"),
        ("send: {to: a@example.com, subject: '{day}'}", "{day} means nothing"),
        ("send: {to: a@example.com, cc: nobody}", "not an email address"),
    ],
)
def test_mistakes_are_found_on_loading(project, step, said):
    define(project, step)
    [mistake] = project.ws.project().all_mistakes
    assert said in mistake.message

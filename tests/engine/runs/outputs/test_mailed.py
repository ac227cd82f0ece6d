"""A reader gets a file once, unless somebody asks for it to be sent again."""

import pytest

from gatepost.bot.server.courier import deliver_now
from gatepost.bot.settings import Config
from gatepost.engine.runs.rerun import rerun
from tests.support.projects import ANALYST
from tests.support.publications import MON, TUE

FILE, MAIL = "output: out/latest.csv", "send: {to: bank@example.com}"
CHECK = "data_check: {checks: [{row_count: {at_least: 1}}]}"


@pytest.fixture
def inbox(words, mailbox):
    def subjects(reader="bank@example.com"):
        deliver_now(words.ws, Config.from_env(mailbox.env()))
        return [mail.subject for mail in mailbox.to(reader)]

    return subjects


@pytest.mark.parametrize("mail", [MAIL, "send: {to: bank@example.com, sheets: {All: input}}"])
def test_only_a_rerun_from_the_send_step_mails_the_same_file_again(words, inbox, mail):
    words.define(FILE, mail)
    words.run("A", MON), inbox()
    words.project.finish(rerun(words.ws, 1, "s1", ANALYST))
    words.define(CHECK, FILE, mail)
    run = words.run("A", MON)
    assert (run.status, len(inbox()), words.attention()) == ("succeeded", 1, [])
    assert "Not sent again to bank@example.com" in run.message and "Queued" not in run.message
    assert "`gatepost rerun 3 --from s3`" in run.message
    words.project.finish(rerun(words.ws, 3, "s3", ANALYST))
    assert len(inbox()) == 2


def test_a_new_reader_gets_it_and_so_does_everybody_on_another_day(words, inbox):
    words.define("send: {to: bank@example.com, file: a.csv}")
    words.run("A", MON), inbox()
    words.define("send: {to: [bank@example.com, audit@example.com], file: a.csv}")
    assert "Queued for audit@example.com. Not sent again" in words.run("A", MON).message
    assert (len(inbox()), len(inbox("audit@example.com"))) == (1, 1)
    words.run("A", TUE)
    assert (len(inbox()), len(inbox("audit@example.com"))) == (2, 2)


@pytest.mark.parametrize(("correction_arrived", "mails"), [(True, 3), (False, 1)])
def test_the_last_file_that_a_reader_gets_is_the_one_that_stands(
    words, inbox, correction_arrived, mails
):
    words.define(MAIL)
    words.run("A"), inbox(), words.run("B")
    if correction_arrived:
        inbox()
    words.act("release", words.run("A"))
    assert len(inbox()) == mails


def test_withdrawing_a_run_that_spared_a_reader_tells_them_all_the_same(words, inbox):
    words.define(MAIL)
    words.run("A"), inbox()
    words.act("withdraw", words.run("A"))
    assert ["withdrawn" in subject for subject in inbox()] == [False, True]
    words.act("release", words.run("A"))
    assert len(inbox()) == 3


@pytest.mark.parametrize(("day", "stands"), [(MON, True), (TUE, False)])
def test_a_reader_is_told_when_the_file_before_a_correction_stands(
    words, inbox, mailbox, day, stands
):
    words.define("send: {to: bank@example.com, file: a.csv}")
    words.run("A", MON), inbox()
    correction = words.run("B", day)
    inbox(), words.act("withdraw", correction), inbox()
    assert ("earlier file of run 1 stands" in mailbox.to("bank@example.com")[-1].text) is stands


def test_one_release_covers_the_file_and_the_mail(words):
    words.define(FILE, MAIL)
    words.run("A", MON), words.run("B", MON)
    again = words.run("A", MON)
    assert "to out/latest.csv" in again.message and "to bank@example.com" in again.message
    assert words.act("release", again).status == "succeeded"


def test_a_release_does_not_cover_a_mail_that_was_sent_after_the_pause(words):
    words.define(FILE, "send: {to: bank@example.com, file: a.csv}")
    words.run("A")
    paused = words.run("B", MON)
    words.define("send: {to: bank@example.com, file: a.csv}")
    words.run("C")
    assert [step.status for step in words.act("release", paused).steps] == ["done", "held"]

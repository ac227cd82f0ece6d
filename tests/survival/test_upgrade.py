"""What version 0.1.0 had published, or had yet to mail, carries on.

The commands of that version made states/1-published. Run 1 of `sales` went to a file and a table,
and its mail is unsent. Then a rule in words was applied. Run 2 waits, and that rule paused run 3.
Runs 4 and 5 are batches of the feed `claims`, appended to a table.

They also made states/1-corrected, where run 2 corrected the batch of run 1 while mail was down.
"""

import os
from datetime import UTC, datetime

import pytest

from gatepost.bot.server.courier import deliver_now
from gatepost.bot.settings import Config
from gatepost.engine.feeds.start import Idle, start_batch
from gatepost.engine.history.records import get_run
from gatepost.engine.runs.decisions import approve, release, withdraw
from tests.support.projects import ANALYST, LEAD, OPERATOR
from tests.survival.make_state import load

FIRST = [["1", "10.50"], ["2", "20.25"]]


@pytest.fixture
def old(project, postgres):
    load("1-published", project)
    postgres.execute((project.folder / "warehouse.sql").read_text())
    project.clock.now = datetime(2027, 1, 1, tzinfo=UTC)
    return project


def table(postgres, name):
    rows = postgres.execute(f"select * from {name} order by 1")
    return [[str(value) for value in row[:2]] for row in rows]


def test_unsent_mail_goes_once_with_its_file(old, mailbox):
    for _ in range(2):
        deliver_now(old.ws, Config.from_env(mailbox.env()))
    [mail] = mailbox.to("reports@bank.example")
    [attachment] = mail.message.iter_attachments()
    assert attachment.get_content().split() == ["order_id,amount", "1,10.50", "2,20.25"]
    assert mailbox.wait_for("lead@example.com", "Approval needed").link


def test_open_runs_publish_over_the_old_data_and_a_withdrawal_brings_it_back(old, postgres):
    assert old.finish(approve(old.ws, 2, LEAD)).status == "succeeded"
    assert old.output("out/sales.csv") == table(postgres, "sales") == [*FIRST, ["3", "30.75"]]
    old.finish(withdraw(old.ws, 2, LEAD, "Wrong"))
    assert old.output("out/sales.csv") == table(postgres, "sales") == FIRST
    assert old.finish(release(old.ws, 3, ANALYST, "A large order")).status == "waiting"


def test_the_applied_rule_still_holds(old):
    [_, rule] = old.run(batch="2026-12-31").steps[0].checks
    assert (rule.id, rule.status, rule.violations) == ("custom:amount", "failed", 1)


def test_the_feed_repeats_no_batch_and_a_correction_replaces_its_own_rows(old, postgres):
    assert isinstance(start_batch(old.ws, "claims", OPERATOR), Idle)
    old.write("landing/claims_2026-12-29.csv", "claim_id,amount\n29,2.25\n")
    assert old.finish(start_batch(old.ws, "claims", OPERATOR)).status == "succeeded"
    assert table(postgres, "claims") == [["28", "1.25"], ["29", "2.25"]]
    old.finish(withdraw(old.ws, 4, LEAD, "Wrong"))
    assert table(postgres, "claims") == [["29", "2.25"]]
    assert old.output("out/claims_2026-12-28.csv") is None


def test_a_withdrawal_leaves_a_file_that_somebody_has_edited(old):
    old.write("out/claims_2026-12-28.csv", "claim_id,amount\n28,1.25\n99,by hand\n")
    assert "was left alone" in old.finish(withdraw(old.ws, 4, LEAD, "Wrong")).message
    assert old.output("out/claims_2026-12-28.csv")[-1] == ["99", "by hand"]


@pytest.fixture
def corrected(project):
    load("1-corrected", project)
    project.clock.now = datetime(2027, 1, 1, tzinfo=UTC)
    return project


@pytest.mark.parametrize(("seconds_after", "goes_back"), [(-0.001, True), (60, False)])
def test_a_workbook_is_known_by_when_it_was_written(corrected, seconds_after, goes_back):
    path = corrected.folder / "out/fees.xlsx"
    published = path.read_bytes()
    written = get_run(corrected.ws, 2).steps[0].finished_at.timestamp() + seconds_after
    os.utime(path, (written, written))
    corrected.finish(withdraw(corrected.ws, 2, LEAD, "Wrong"))
    assert (path.read_bytes() != published) == goes_back


@pytest.mark.parametrize(("is_withdrawn", "fee"), [(False, "1,20"), (True, "1,10")])
def test_an_unsent_file_gives_way_to_its_correction(corrected, mailbox, is_withdrawn, fee):
    assert "not sent to reports@bank.example" in get_run(corrected.ws, 1).message
    if is_withdrawn:
        corrected.finish(withdraw(corrected.ws, 2, LEAD, "The first was right"))
    for _ in range(2):
        deliver_now(corrected.ws, Config.from_env(mailbox.env()))
    [mail] = mailbox.to("reports@bank.example")
    [attachment] = mail.message.iter_attachments()
    assert attachment.get_content().split() == ["id,fee", fee]

"""Corrections that keep a file's size and time, which an SFTP listing cannot show."""

from datetime import UTC, datetime

import pytest

from gatepost.engine.feeds.skip import skip
from gatepost.engine.feeds.tick import tick
from gatepost.engine.runs.decisions import reject
from tests.support.projects import LEAD

NAME, LONG_AGO = "claims_2027-05-03.csv", datetime(2020, 1, 1, tzinfo=UTC)
GATE = "steps: [{name: ok, checkpoint: {type: approval}}]"
FAILS = "steps: [{name: bad, sql: select id / 0 as id from input}]"


@pytest.fixture
def put(vendor):
    return lambda value, name=NAME: vendor.put(name, b"id\n%d\n" % value, at=LONG_AGO)


def published(feed):
    return (feed.project.folder / "out/2027-05-03.csv").read_text().split()


def test_a_correction_runs_by_itself_and_is_watched_in_its_turn(feed, vendor, put):
    feed.define(folder=vendor.url)
    put(1)
    feed.tick("03 06:00")
    put(2)
    assert feed.tick("03 06:14") == []
    assert len(feed.tick("03 06:15")) == 1 and published(feed) == ["id", "2"]
    put(3)
    assert len(feed.tick("03 06:30")) == 1 and published(feed) == ["id", "3"]


def test_a_command_finds_it_after_a_month_in_which_nothing_ran(feed, vendor, put):
    feed.define(folder=vendor.url)
    put(1)
    feed.run()
    put(2)
    feed.move_to("31 00:00")
    assert feed.run().status == "succeeded" and published(feed) == ["id", "2"]


@pytest.mark.parametrize("ending", ["succeeded", "failed", "rejected"])
def test_the_same_content_is_read_six_times_and_starts_nothing(feed, vendor, put, ending):
    steps = {"failed": {"rest": FAILS}, "rejected": {"rest": GATE}}.get(ending, {})
    feed.define(folder=vendor.url, **steps)
    put(1)
    [run] = feed.tick("03 00:00")
    if ending == "rejected":
        run = reject(feed.ws, run.id, LEAD, "Wrong")
    assert run.status == ending
    said = len(feed.notices())
    due = ("03 00:15", "03 01:00", "03 04:00", "04 00:00", "06 00:00", "10 00:00")
    for when in sorted([*due, "03 00:14", "03 00:16", "03 23:59", "09 00:00", "31 00:00"]):
        vendor.downloads.clear()
        assert feed.tick(when) == []
        assert vendor.downloads == [NAME] * (when in due), when
    assert len(feed.notices()) == said


def test_archiving_a_file_neither_ends_the_watch_nor_retries_the_rest(feed, vendor, put):
    feed.define(folder=vendor.url, files="claims_{date}_*.csv", rest=GATE)
    put(1, "claims_2027-05-03_a.csv")
    put(2, "claims_2027-05-03_b.csv")
    feed.tick("03 00:00")
    (vendor.root / "claims_2027-05-03_a.csv").unlink()
    assert feed.tick("03 00:15") == []
    put(3, "claims_2027-05-03_b.csv")
    assert len(feed.tick("03 01:00")) == 1


@pytest.mark.parametrize("why", ["watched", "old", "skipped", "incomplete"])
def test_what_would_not_be_taken_is_not_read_again(feed, vendor, put, why):
    options = {
        "watched": {"rest": ""},
        "old": {"since": "2027-05-04"},
        "skipped": {"rest": GATE},
        "incomplete": {"done_marker": "{date}.done"},
    }
    feed.define(folder=vendor.url, **options[why])
    put(1)
    put(0, "2027-05-03.done")
    feed.run(batch="2027-05-03")
    assert NAME in vendor.downloads
    vendor.downloads.clear()
    if why == "skipped":
        skip(feed.ws, "claims", "2027-05-03", LEAD, "Closed")
    (vendor.root / "2027-05-03.done").unlink()
    put(2)
    assert feed.tick("04 00:00") == [] and isinstance(feed.run(), str)
    assert vendor.downloads == []


def test_a_refused_reading_is_silent_and_waits_for_the_next(feed, vendor, put):
    feed.define(folder=vendor.url)
    put(1)
    feed.news("03 00:00")
    vendor.reads = False
    assert feed.news("03 00:15") == feed.news("03 00:30") == []
    assert len(vendor.downloads) == 2
    vendor.reads = True
    put(2)
    assert len(feed.tick("03 01:00")) == 1


def test_a_clock_that_was_ahead_puts_no_reading_off(feed, vendor, put):
    feed.define(folder=vendor.url, since="2027-05-01")
    put(1)
    feed.tick("30 00:00")
    feed.tick("03 00:00")
    put(2)
    assert len(feed.tick("03 00:15")) == 1


def test_storage_that_shows_every_change_is_not_read_again(feed):
    feed.define()
    feed.deliver(NAME, "03 00:00")
    feed.tick()
    feed.move_to("04 00:00")
    assert tick(feed.ws, feed.ws.project()) == []

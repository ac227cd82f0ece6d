from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from gatepost.engine.controls.named_times import coming_time
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.skip import skip, unskip
from gatepost.engine.feeds.suspension import resume, suspend
from gatepost.engine.runs.schedule import due_slots, run_slot
from tests.support.feeds import DUE_AT_SIX
from tests.support.projects import ANALYST

MILESTONE = 'milestone: {step: publish, deadline: "07:00"}'
BEGUN, ENDED = "analyst suspended it", "Its suspension has ended"


def rest(feed, until, since=None, name="claims"):
    return suspend(feed.ws, name, until, ANALYST, "The vendor moves house", since)


def test_no_run_no_alarm_and_no_change_in_the_rate(feed):
    feed.define(DUE_AT_SIX, MILESTONE)
    feed.deliver("claims_2027-05-03.csv", "03 05:00")
    feed.tick()
    rest(feed, "thursday", since="tomorrow")
    feed.landing.rename(away := feed.landing.with_name("away"))
    assert feed.news("04 12:00") == [BEGUN]
    assert feed.status().attention == ()
    away.rename(feed.landing)
    feed.deliver("claims_2027-05-05.csv", "05 09:00", text="id\n7\n")
    assert feed.tick() == []
    with pytest.raises(Refused, match="suspended until 00:00 UTC on Thu 6 May, by analyst"):
        feed.run()
    assert [run.batch for run in feed.tick("06 00:00")] == ["2027-05-05"]
    assert (feed.news(), feed.status().rate) == ([ENDED], "100% on time (1 of 1)")
    assert feed.news("06 06:01") == ["Batch 2027-05-06 is delayed"]


def test_it_never_hides_a_deadline_that_has_passed_and_resuming_restores_the_rest(feed):
    feed.define(DUE_AT_SIX)
    feed.tick()
    feed.move_to("03 06:10")
    rest(feed, "7d", since="2027-05-01")
    assert feed.news("04 12:00") == [BEGUN]
    resume(feed.ws, "claims", ANALYST)
    assert feed.news() == ["analyst resumed it", "Batch 2027-05-03 is missing"]
    assert feed.news("05 06:01") == ["Batch 2027-05-05 is delayed"]
    with pytest.raises(Refused, match="not suspended"):
        resume(feed.ws, "claims", ANALYST)


def test_those_who_wait_for_the_feed_hear_of_it_and_once_of_its_end(feed):
    feed.define('arrival: {expected: "23:00", notify: [controller]}')
    rest(feed, "5h")
    rest(feed, "8h", since="2h")
    assert feed.news("03 03:00") == [BEGUN, BEGUN]
    assert "by analyst: The vendor moves house" in feed.notices()[0].lines[0]
    assert feed.news("03 08:00") == [ENDED]
    feed.project.restart()
    assert feed.news("03 08:01") == []
    assert feed.ws.store.values("select recipient from outbox") == ["controller"] * 3


def test_freshness_ages_afresh_from_the_end(feed):
    feed.define("arrival: {mode: freshness, max_age_minutes: 120}")
    feed.tick()
    rest(feed, "2027-05-04T10:00")
    assert feed.news("04 11:59") == [BEGUN, ENDED]
    assert feed.news("04 12:01") == ["A fresh batch has breached its deadline"]


def test_slots_in_a_suspension_are_neither_run_nor_missed(feed, project):
    steps = 'steps: [{name: out, output: "out/{date}.csv"}]'
    project.write("daily.yml", f'schedule: "0 6 * * *"\nsource: sales.csv\n{steps}')
    assert due_slots(feed.ws, feed.ws.project()) == {}
    rest(feed, "2027-05-05T12:00", name="daily")
    for when in ("04 06:00", "05 12:00"):
        feed.move_to(when)
        assert due_slots(feed.ws, feed.ws.project()) == {}
    feed.move_to("06 06:00")
    run = run_slot(feed.ws, "daily", due_slots(feed.ws, feed.ws.project())["daily"], feed.ws.now())
    assert (project.finish(run).period, project.attention()) == ("2027-05-06", [])


def test_unskip_raises_the_alarm_again(feed):
    feed.define(DUE_AT_SIX)
    feed.tick()
    skip(feed.ws, "claims", "2027-05-03", ANALYST, "Closed")
    assert feed.news("03 07:00") == []
    unskip(feed.ws, "claims", "2027-05-03", ANALYST, "Open after all")
    assert feed.news() == ["Batch 2027-05-03 has breached its deadline"]
    assert feed.status().rate == "0% on time (0 of 1)"
    with pytest.raises(Refused, match="is not skipped"):
        unskip(feed.ws, "claims", "2027-05-03", ANALYST, None)


def test_unskip_runs_the_batch_whose_run_the_skip_cancelled(feed):
    feed.define(rest="steps: [{name: ask, checkpoint: {type: approval}}]")
    feed.deliver("claims_2027-05-03.csv")
    feed.tick()
    skip(feed.ws, "claims", "2027-05-03", ANALYST, "Wrong day")
    unskip(feed.ws, "claims", "2027-05-03", ANALYST, None)
    assert [(run.id, run.status) for run in feed.tick()] == [(2, "waiting")]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2d", "05 10:00"),
        ("Monday 6:00", "10 04:00"),
        ("tomorrow", "03 22:00"),
        ("18:00", "03 16:00"),
        ("2027-05-08 06:00", "08 04:00"),
        ("2027-05-08T06:00Z", "08 06:00"),
    ],
)
def test_times_are_read_in_the_pipelines_zone(feed, typed, meant):
    now = datetime(2027, 5, 3, 10, tzinfo=UTC)
    assert coming_time(typed, now, ZoneInfo("Europe/Berlin")) == feed.time(meant)


@pytest.mark.parametrize(
    ("until", "words"), [("yesterday", "before it begins"), ("2028-05-08", "Check the year")]
)
def test_a_wrong_end_is_refused(feed, until, words):
    with pytest.raises(Refused, match=words):
        rest(feed, until, name="sales")

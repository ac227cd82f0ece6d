"""The short cuts that keep `status` quick give the answers of judging every deadline."""

import random
from contextlib import suppress
from datetime import timedelta

import pytest

from gatepost.engine.errors import Refused
from gatepost.engine.feeds.deadlines import Deliveries, MaxAgeTrack, Track, tracks
from gatepost.engine.feeds.skip import skip, unskip
from gatepost.engine.feeds.state import FeedState
from gatepost.engine.feeds.status import feed_alerts
from gatepost.engine.feeds.suspension import suspend
from gatepost.engine.feeds.undone import perhaps_undone
from tests.support.feeds import DUE_AT_SIX
from tests.support.projects import ANALYST

CUTOFF = 'arrival: {expected: "06:00", days: mon-fri, holidays: US, lag_days: 1}'
SLOTS = 'arrival: {mode: occurrence, every: "0 */8 * * *", grace_minutes: 20}'
FRESH = "arrival: {mode: freshness, max_age_minutes: 900, days: mon-sat}"
MILESTONE = 'milestone: {step: publish, deadline: "05:00"}'
TIMED = {"date_format": "%Y-%m-%dT%H%M", "settle_seconds": 600, "since": "2027-04-28"}


@pytest.mark.parametrize(
    ("first", "edited"),
    [
        ((CUTOFF, MILESTONE), (CUTOFF.replace("mon-fri", "tue-sat"), MILESTONE)),
        ((SLOTS,), (SLOTS.replace("*/8", "*/6"),)),
        ((FRESH,), (DUE_AT_SIX,)),
    ],
    ids=["cutoff", "slots", "freshness"],
)
def test_the_short_cuts_change_no_answer(feed, monkeypatch, first, edited):
    chance, clock, ws, compared = random.Random(3), feed.project.clock, feed.ws, []
    rest = {} if MILESTONE in first else {"rest": ""}
    feed.define(*first, **TIMED, **rest)

    def answers():
        file = ws.project().pipeline("claims")
        times = (clock.now + timedelta(days=days) for days in (-2, 0, 45))
        return [feed_alerts(ws, file, at).status() for at in times]

    for turn in range(24):
        clock.forward(minutes=chance.choice([5, 200, 400, 900]))
        batch = clock.now + timedelta(hours=chance.choice([-40, -8, 0, 0, 3]))
        if chance.random() < 0.6:
            path = feed.deliver(f"claims_{batch:%Y-%m-%dT%H}00.csv", text=f"id\n{turn}\n")
            feed.tick()
            if chance.random() < 0.2:
                path.unlink()
        elif chance.random() < 0.5:
            with suppress(Refused):
                chance.choice([skip, unskip])(ws, "claims", f"{batch:%F}", ANALYST, "Closed")
        if turn == 8:
            suspend(ws, "claims", "20h", ANALYST, "The vendor moves")
        if turn == 17:
            feed.define(*edited, **TIMED, **rest)
        clock.forward(minutes=1)
        feed.tick()
        if turn % 3 == 1:
            compared += (quick := answers())
            with monkeypatch.context() as slow:
                slow.setattr(Deliveries, "sift", Track.sift)
                slow.setattr(MaxAgeTrack, "sift", Track.sift)
                slow.setattr(FeedState, "is_judged", False)
                assert quick == answers()
    assert any(0 < status.on_time < status.judged and status.attention for status in compared)


def test_only_what_is_undone_is_judged_again(feed):
    feed.define(DUE_AT_SIX, 'milestone: {step: publish, deadline: "23:00"}')
    feed.tick()
    for day in ("03", "05", "06"):
        feed.deliver(f"claims_2027-05-{day}.csv", f"{day} 09:00", text=f"id\n{day}\n")
        feed.tick()
    feed.tick("07 01:00")
    for track in tracks(FeedState.read(feed.ws, feed.ws.project().pipeline("claims"))):
        assert [period.batch for period in perhaps_undone(track, feed.ws.now())] == ["2027-05-04"]


def test_a_look_at_an_edited_feed_does_not_go_through_months_of_slots(feed, monkeypatch):
    feed.define(SLOTS.replace("*/8", "*"), **TIMED)
    feed.tick()
    feed.define(SLOTS.replace("0 */8", "30 *"), **TIMED)
    feed.tick("03 01:00")
    asked, period = [], Deliveries._period
    monkeypatch.setattr(Deliveries, "_period", lambda t, name: asked.append(1) or period(t, name))
    feed.tick("03 01:01")
    assert len(asked) < 500


def late(feed, at=None):
    return [item.batch for item in feed.status(at).attention]


def test_a_late_file_that_goes_away_before_it_has_settled_is_still_outstanding(feed):
    feed.define(DUE_AT_SIX, rest="", settle_seconds=600)
    feed.tick()
    path = feed.deliver("claims_2027-05-03.csv", "03 09:00")
    feed.tick()
    path.unlink()
    feed.tick("03 09:01")
    assert late(feed, "04 05:00") == ["2027-05-03"]


def test_what_has_come_since_is_still_outstanding_at_an_earlier_time(feed):
    feed.define(DUE_AT_SIX, rest="", since="2027-05-03")
    feed.tick()
    feed.deliver("claims_2027-05-03.csv", "04 05:00")
    feed.tick()
    assert (late(feed, "04 04:00"), late(feed)) == (["2027-05-03"], [])


def test_an_edit_that_brings_deadlines_back_has_them_judged_afresh(feed):
    milestone = 'milestone: {step: publish, deadline: "07:00", id: out}'
    feed.define(DUE_AT_SIX, milestone, since="2027-05-03")
    feed.tick()
    feed.tick("03 12:00")
    feed.define(DUE_AT_SIX, milestone, since="2027-05-04")
    feed.tick("03 23:50")
    assert feed.status().attention == ()
    feed.define(DUE_AT_SIX, milestone, since="2027-05-03")
    feed.tick("04 00:01")
    assert [item.control for item in feed.status().attention] == ["arrival", "out"]

import os
import threading
from datetime import UTC, date, datetime
from unittest.mock import Mock

import pytest

from gatepost.engine.connectors import filesystem
from gatepost.engine.errors import GatepostError
from gatepost.engine.feeds import folders
from gatepost.engine.feeds.skip import skip
from gatepost.engine.feeds.status import calendar
from gatepost.engine.feeds.tick import tick
from gatepost.engine.runs.decisions import approve
from tests.support.feeds import DUE_AT_SIX, ROWS
from tests.support.projects import ANALYST

TODAY = "claims_2027-05-03.csv"


@pytest.fixture
def watched(feed):
    feed.define(DUE_AT_SIX)
    feed.tick()
    return feed


def test_a_late_batch_is_one_thread_and_a_restart_repeats_nothing(watched):
    story = [
        ("03 06:00", []),
        ("03 06:00:01", ["Batch 2027-05-03 is delayed"]),
        ("03 06:30", []),
        ("03 06:30:01", ["> Batch 2027-05-03 has breached its deadline"]),
        *((f"03 07:0{minute}", []) for minute in range(10)),
        ("03 10:01", ["> Batch 2027-05-03 is missing"]),
    ]
    for when, news in story:
        watched.project.restart()
        assert watched.news(when) == news
    assert watched.notices()[0].lines == (
        "Due by 06:00 UTC on Mon 3 May, and 4 h 1 min late.",
        "Waiting for claims_2027-05-03.csv in landing.",
    )
    watched.deliver(TODAY, "03 11:00")
    assert watched.news() == ["> Batch 2027-05-03 arrived 5 h late"]
    assert not any(notice.open for notice in watched.notices())
    assert watched.news("03 12:00") == []
    assert (watched.status().arrival.state, watched.status().attention) == ("breached", ())


def test_status_answers_for_any_moment(watched):
    watched.deliver(TODAY, "03 11:00")
    watched.tick()
    moments = ["03 05:00", "03 06:15", "03 06:35", "03 10:01", "03 12:00", "04 05:00"]
    assert [watched.status(at).arrival.state for at in moments] == [
        "expected",
        "delayed",
        "breached",
        "missing",
        "breached",
        "expected",
    ]
    [earlier] = watched.status("05 05:00").attention
    assert earlier.message.startswith("Batch 2027-05-04 is missing.")


@pytest.mark.parametrize(
    ("last_look", "stamped", "state", "news"),
    [
        pytest.param("05:00", "06:00", "on_time", [], id="stamped in time, seen late"),
        pytest.param(
            "05:00", "06:15", "delayed", ["Batch 2027-05-03 arrived 15 min late"], id="late"
        ),
        pytest.param("06:40", "05:00", "breached", None, id="backdated"),
    ],
)
def test_a_batch_arrives_at_its_timestamp_but_not_before_the_last_look(
    watched, last_look, stamped, state, news
):
    watched.tick(f"03 {last_look}")
    watched.deliver(TODAY, "03 08:00", stamped=f"03 {stamped}")
    said = watched.news()
    assert watched.status().arrival.state == state
    assert news is None or said == news


def test_an_early_file_counts_for_its_date_and_neither_redelivery_nor_archiving_undoes_it(watched):
    watched.deliver("claims_2027-05-04.csv", "03 01:00")
    watched.tick()
    path = watched.deliver("claims_2027-05-04.csv", "04 09:00", ROWS + "3,30\n")
    watched.tick()
    path.unlink()
    watched.tick("04 10:00")
    assert watched.status().arrival.state == "on_time"


def test_a_file_that_settles_after_the_cutoff_is_on_time_unless_it_grows(feed):
    for name in ("claims", "growing"):
        feed.define(DUE_AT_SIX, name=name, settle_seconds=60)
        feed.deliver(f"{name}_2027-05-03.csv", "03 05:59:50")
    assert feed.news() + feed.news("03 06:00:20") == []
    feed.deliver("growing_2027-05-03.csv", "03 06:00:40", ROWS + "3,30\n")
    feed.tick("03 06:00:50")
    feed.tick("03 06:02")
    assert [(n.pipeline, n.open) for n in feed.notices()] == [("growing", False)] * 2
    assert [feed.status(name=n).arrival.state for n in ("claims", "growing")] == [
        "on_time",
        "delayed",
    ]


def test_a_file_that_never_stops_growing_breaches(feed):
    feed.define(DUE_AT_SIX, settle_seconds=3600)
    news = []
    for size, when in enumerate(["05:50", "06:10", "06:40"], 1):
        feed.deliver(TODAY, f"03 {when}", "x" * size)
        news += feed.news()
    assert news == ["Batch 2027-05-03 is delayed", "> Batch 2027-05-03 has breached its deadline"]
    assert "being written" in feed.status().attention[0].message


def test_a_batch_arrives_with_its_last_part(feed):
    feed.define(DUE_AT_SIX, files=None, parts={"header": "H_{date}.csv", "data": "D_{date}.csv"})
    feed.deliver("D_2027-05-03.csv", "03 05:00")
    feed.tick()
    feed.tick("03 06:05")
    assert feed.notices()[0].lines[1] == "Waiting for H_2027-05-03.csv in landing."
    feed.deliver("H_2027-05-03.csv", "03 06:15")
    feed.tick()
    assert feed.status().arrival.done == feed.time("03 06:15")


@pytest.mark.parametrize("name", ["CLAIMS_2027-05-03.CSV", "claims_20270503.csv", f"{TODAY}.gz"])
def test_a_misnamed_file_is_pointed_out(watched, name):
    watched.deliver(name, "03 05:00")
    watched.tick("03 06:05")
    assert watched.notices()[0].lines[-1] == f"{name} is there, but its name does not fit."


def test_nothing_is_due_on_a_holiday(feed):
    feed.define('arrival: {expected: "06:00", days: mon-fri, holidays: GB-ENG}')
    assert feed.news("01 00:00") + feed.news("03 09:00") == []
    status = feed.status()
    assert (status.arrival.state, status.arrival.due, status.attention) == ("not_due", None, ())
    assert status.next_due == feed.time("04 06:00")


def test_no_notice_is_sent_for_a_deadline_before_the_first_look(feed):
    feed.define(DUE_AT_SIX, since="2027-05-02")
    assert feed.news("03 06:10") + feed.news("03 11:00") == []
    assert [item.message[:27] for item in feed.status().attention] == [
        "Batch 2027-05-02 is missing",
        "Batch 2027-05-03 is missing",
    ]


def test_nothing_is_due_before_since(feed):
    feed.define(DUE_AT_SIX, since="2027-05-04")
    assert feed.news() + feed.news("03 12:00") == []
    assert feed.status().arrival.state == "not_due"


def test_downtime_forgets_no_breach(watched):
    assert watched.news("04 12:00") == [
        "Batch 2027-05-03 is missing",
        "Batch 2027-05-04 is missing",
    ]


def test_a_deadline_does_not_wait_for_a_slow_poll(feed):
    feed.define(DUE_AT_SIX, poll_seconds=86400)
    feed.tick()
    feed.deliver("claims_2027-05-02.csv", "03 01:00")
    assert feed.tick() == []
    assert feed.news("03 06:00:01") == ["Batch 2027-05-03 is delayed"]
    assert feed.news("03 06:30:01") == ["> Batch 2027-05-03 has breached its deadline"]


def test_skipping_closes_the_thread_or_prevents_it(watched):
    watched.news("03 11:00")
    for day in ("2027-05-03", "2027-05-04"):
        skip(watched.ws, "claims", day, ANALYST, "The vendor is closed.")
    assert watched.news("04 11:00") == ["> Batch 2027-05-03 was skipped by analyst"]
    status = watched.status()
    assert (status.arrival.state, status.attention, status.judged) == ("not_due", (), 1)


@pytest.mark.parametrize(
    ("controls", "ending"),
    [
        (
            ['arrival: {expected: "06:00", enabled: false}'],
            "Its control was switched off or removed",
        ),
        (
            ["arrival: {mode: freshness, max_age_minutes: 9999}"],
            "Its control was switched off or removed",
        ),
        (None, "This is no longer watched"),
    ],
)
def test_a_thread_ends_with_its_cause(watched, controls, ending):
    watched.news("03 11:00")
    if controls:
        watched.define(*controls)
    else:
        (watched.project.folder / "claims.yml").unlink()
    assert watched.news("03 11:01") + watched.news("03 11:02") == [f"> {ending}"]


def test_notify_says_who_hears(feed):
    feed.define('arrival: {expected: "06:00", notify: [analyst]}')
    feed.define('arrival: {expected: "06:00", notify: false}', name="quiet")
    feed.tick()
    feed.tick("03 07:00")
    assert feed.ws.store.values("select recipient from outbox") == ["analyst"]
    assert len(feed.status(name="quiet").attention) == 1


def test_many_feeds_that_go_wrong_together_share_one_message(feed):
    names = [f"vendor{number:02}" for number in range(25)]
    for name in names:
        feed.define(DUE_AT_SIX, name=name, rest="")
    feed.tick()
    assert feed.news("03 06:01") == ["25 problems in 25 pipelines"]
    assert feed.news("03 06:31") == ["> News of 25 of these 25 problems"]
    for name in names[:-1]:
        feed.deliver(f"{name}_2027-05-03.csv", "03 07:00")
    assert len(feed.news()) == 1
    first = feed.notices()[0]
    assert (first.open, first.headline) == (True, "25 problems in 25 pipelines, 24 of them over")
    assert first.lines[0] == "vendor24: Batch 2027-05-03 has breached its deadline."
    feed.deliver("vendor24_2027-05-03.csv", "03 08:00")
    feed.tick()
    assert not feed.notices()[0].open


def test_each_new_cause_of_an_outage_is_said_once(watched, monkeypatch):
    def news(when, cause):
        monkeypatch.setattr(filesystem, "list_folder", Mock(side_effect=GatepostError(cause)))
        return watched.news(when)

    down, headline = "It took no connection in {} seconds.", "The feed's folder cannot be listed"
    assert news("03 01:00", down.format(9)) + news("03 01:10", down.format(10)) == [headline]
    assert news("03 01:20", "Its host key has changed.") == [f"> {headline}"]
    assert "host key has changed" in watched.notices()[-1].lines[0]
    assert news("03 01:30", down.format(9)) + news("03 01:40", "Its host key has changed.") == []


def test_a_folder_that_cannot_be_listed_is_no_late_file(watched):
    watched.deliver(TODAY, "03 05:00")
    away = watched.landing.rename(watched.landing.with_name("away"))
    assert watched.news() + watched.news("03 11:00") == ["The feed's folder cannot be listed"]
    status = watched.status()
    assert (status.arrival.state, status.controls[0].status) == (None, "not_run")
    assert [item.kind for item in status.attention] == ["feed"]
    with pytest.raises(GatepostError, match="no such folder"):
        watched.run()
    away.rename(watched.landing)
    assert watched.news("03 12:00") == ["> The folder can be listed again"]
    assert watched.status().arrival.state == "on_time"


def test_a_deadline_passed_while_the_folder_was_away_is_judged_afterwards(watched):
    watched.landing.rmdir()
    watched.news("03 07:00")
    watched.landing.mkdir()
    assert "Batch 2027-05-03 has breached its deadline" in watched.news("03 08:00")


@pytest.mark.parametrize("place", ["cloud", "mount"])
def test_a_slow_folder_holds_up_no_other(feed, place, request, tmp_path, monkeypatch):
    (mount := tmp_path / "mount").mkdir()
    slow = request.getfixturevalue("s3").url if place == "cloud" else str(mount)
    feed.define(DUE_AT_SIX)
    feed.define(DUE_AT_SIX, name="a-slow-one", folder=slow)
    tick(feed.ws, feed.ws.project(), force=True)
    answer, list_folder = threading.Event(), filesystem.list_folder

    def list_slowly(location, depth):
        assert location.endswith("landing") or answer.wait(60)
        return list_folder(location, depth)

    monkeypatch.setattr(filesystem, "list_folder", list_slowly)
    monkeypatch.setattr(folders, "PATIENCE_SECONDS", 0)
    while not feed.notices():
        feed.tick("03 06:01")
    assert [notice.pipeline for notice in feed.notices()] == ["claims"]
    answer.set()
    while len(feed.notices()) < 2:
        feed.tick()
    assert [notice.pipeline for notice in feed.notices()] == ["claims", "a-slow-one"]


def test_each_slot_needs_its_own_batch(feed):
    every = 'arrival: {mode: occurrence, every: "0 * * * *", grace_minutes: 10}'
    feed.define(every, date_format="%Y%m%d%H")
    feed.deliver("claims_2027050301.csv", "03 00:50")
    assert feed.news() + feed.news("03 01:30") == []
    assert feed.news("03 02:05") == ["Batch 2027-05-03T02:00 is delayed"]
    feed.deliver("claims_2027050303.csv", "03 03:00")
    assert feed.news() == ["> Batch 2027-05-03T02:00 has breached its deadline"]
    status = feed.status()
    assert (status.arrival.state, status.rate) == ("on_time", "66.66% on time (2 of 3)")
    said = skip(feed.ws, "claims", "2027-05-03", ANALYST, "Maintenance.")
    assert "2027-05-03T02:00" in said and "T04:00" not in said
    assert feed.news("03 04:05") == [
        "> Batch 2027-05-03T02:00 was skipped by analyst",
        "Batch 2027-05-03T04:00 is delayed",
    ]


def test_freshness_counts_from_the_newest_arrival(feed):
    feed.define(
        "arrival: {mode: freshness, max_age_minutes: 60, grace_minutes: 10}", files="now.csv"
    )
    feed.deliver("now.csv", "03 01:00")
    feed.tick()
    feed.deliver("now.csv", "03 01:50")
    assert feed.news() + feed.news("03 02:50") == []
    assert (feed.status().arrival.state, feed.status().next_due) == (
        "on_time",
        feed.time("03 02:50"),
    )
    assert feed.news("03 02:55") == ["A fresh batch is delayed"]
    assert feed.news("03 03:01") == ["> A fresh batch has breached its deadline"]
    assert len(feed.status().attention) == 1
    feed.deliver("now.csv", "03 04:00")
    assert feed.news() == ["> A fresh batch arrived 1 h 10 min late"]
    assert (feed.status().arrival.state, feed.status().rate) == ("on_time", "50% on time (1 of 2)")
    assert feed.status("03 03:30").arrival.state == "breached"


def test_a_monthly_file_may_come_on_any_day_before_its_own(feed):
    feed.define('arrival: {expected: "06:00", business_day: 3, lag_months: 1}', date_format="%Y-%m")
    feed.tick()
    assert feed.status().arrival.state == "not_due"
    assert feed.news("05 07:00") == ["Batch 2027-04-01 has breached its deadline"]
    feed.deliver("claims_2027-04.csv", "06 06:00")
    assert feed.news() == ["> Batch 2027-04-01 arrived 1 d late"]
    assert feed.project.output("out/2027-04-01.csv")


def test_the_rate_and_the_calendar(watched):
    for day, at in (("03", "05:00"), ("04", "06:10"), ("06", "06:00")):
        watched.deliver(f"claims_2027-05-{day}.csv", f"{day} {at}")
        watched.tick()
    assert watched.status().rate == "50% on time (2 of 4)"
    file = watched.ws.project().pipeline("claims")
    days = calendar(watched.ws, file, date(2027, 5, 1), date(2027, 5, 7))
    assert [(day.batch[-2:], day.state) for day in days] == [
        ("03", "on_time"),
        ("04", "delayed"),
        ("05", "missing"),
        ("06", "on_time"),
        ("07", "expected"),
    ]


MILESTONE = 'milestone: {step: publish, deadline: "07:00", grace_minutes: 15}'


def test_a_milestone_speaks_when_grace_ends_though_no_run_began(feed):
    project = feed.project
    project.edit(
        "sales.yml", "steps:", f'schedule: "0 6 * * 1-5"\ncontrols: [{{{MILESTONE}}}]\nsteps:'
    )
    assert feed.news("01 00:00") + feed.news("03 07:15") == []
    assert feed.status(name="sales").controls[0].status == "warning"
    assert feed.news("03 07:15:01") == ["Step publish for 2027-05-03 has breached its deadline"]
    assert feed.notices()[0].lines[-1] == "No run has begun."
    assert feed.status(name="sales").controls[0].status == "at_risk"
    project.finish(approve(feed.ws, project.run().id, ANALYST))
    assert feed.news("03 07:16")[-1] == "> Step publish for 2027-05-03 finished 15 min late"
    assert feed.status(name="sales").attention == ()
    assert feed.status("04 07:20", "sales").controls[0].status == "at_risk"


def test_the_work_of_a_tick_does_not_grow_with_run_history(feed):
    feed.define(DUE_AT_SIX, MILESTONE, "ordering: {}")
    feed.project.edit("sales.yml", "steps:", f"controls: [{{{MILESTONE}}}]\nsteps:")
    store = feed.ws.store

    def database_instructions(when):
        counted = []
        store.db.conn.set_progress_handler(lambda: counted.append(1), 1)
        feed.tick(when)
        store.db.conn.set_progress_handler(None, 1)
        return len(counted)

    feed.tick()
    feed.tick("03 08:00")
    without = database_instructions("03 08:01")
    old = dict.fromkeys(("created_at", "updated_at", "batch"), "2026-01-01")
    blank = dict.fromkeys(("fingerprint", "plan", "trigger", "involved"), "")
    with store.transaction():
        for name in ["claims", "sales"] * 500:
            store.insert("runs", pipeline=name, status="succeeded", **old, **blank)
    assert database_instructions("03 08:02") < without * 1.1


def test_a_feeds_milestone_is_met_by_its_own_batch_alone(feed):
    feed.define('arrival: {expected: "06:00", lag_days: 1, notify: false}', MILESTONE)
    feed.deliver("claims_2027-05-02.csv", "03 05:00")
    assert feed.news() + feed.news("03 08:00") == []
    assert feed.status().controls[1].status == "healthy"
    feed.deliver("claims_2027-05-01.csv", "04 05:00")
    feed.tick()
    assert "Step publish for 2027-05-03 has breached its deadline" in feed.news("04 08:00")


def test_a_skip_holds_whatever_time_is_asked_about(watched):
    watched.tick("04 03:00")
    skip(watched.ws, "claims", "2027-05-03", ANALYST, "The vendor was closed.")
    assert watched.status("03 12:00").attention == ()


def test_a_file_dated_days_ahead_counts_at_its_timestamp(watched):
    path = watched.project.write("landing/claims_2027-05-07.csv", ROWS)
    late = datetime(2027, 5, 7, 6, 15, tzinfo=UTC).timestamp()
    os.utime(path, (late, late))
    watched.tick("03 05:30")
    assert watched.status("07 12:00").arrival.state == "delayed"

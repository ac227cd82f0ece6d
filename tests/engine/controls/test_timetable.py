from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gatepost.engine.controls.arrival import Arrival
from gatepost.engine.controls.feed import Feed
from gatepost.engine.controls.milestone import Milestone
from gatepost.engine.controls.timetable import arrival_timetable, fresh_until, milestone_timetable

ZONES = st.sampled_from(sorted(available_timezones()))
MINUTE = timedelta(minutes=1)
DUE_AT_SIX = Arrival(expected="06:00", grace_minutes=30, missing_after_minutes=240)
DATED = Feed(folder="in", files="a_{date}.csv")
TIMED = Feed(folder="in", files="a_{date}.csv", date_format="%Y%m%d_%H%M")
UNDATED = Feed(folder="in", files="a.csv")


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def timetable(feed=DATED, zone="UTC", **options):
    return arrival_timetable(Arrival(**options), feed, ZoneInfo(zone))


def upcoming(table, start, number):
    periods = islice(table.after(utc(start)), number)
    return [(period.batch, f"{period.due:%m-%d %H:%M}") for period in periods]


def clock_changes(zone):
    days = [date(2027, 1, 1) + timedelta(days=n) for n in range(365)]
    offset = lambda day, at: datetime.combine(day, at, zone).utcoffset()  # noqa: E731
    return [d for d in days if offset(d - timedelta(days=1), time(12)) != offset(d, time(12))]


@st.composite
def zones_and_days(draw):
    zone = ZoneInfo(draw(ZONES))
    any_day = st.dates(date(2027, 1, 1), date(2027, 12, 31))
    changes = clock_changes(zone)
    return zone, draw(st.sampled_from(changes) | any_day if changes else any_day)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(zones_and_days())
@example((ZoneInfo("Europe/Berlin"), date(2027, 3, 28)))
@example((ZoneInfo("America/New_York"), date(2027, 11, 7)))
@example((ZoneInfo("Australia/Lord_Howe"), date(2027, 10, 3)))
@example((ZoneInfo("America/Santiago"), date(2027, 9, 5)))
def test_a_cutoff_follows_the_wall_clock_in_any_zone_on_any_day(place):
    zone, day = place

    def at(clock):
        return datetime.combine(day, time.fromisoformat(clock), zone).astimezone(UTC)

    period = next(arrival_timetable(DUE_AT_SIX, DATED, zone).after(at("00:00")))
    assert period.batch == day.isoformat()
    cases = [
        (None, "06:00", "expected"),
        ("06:00", "12:00", "on_time"),
        ("06:15", "12:00", "delayed"),
        (None, "06:30", "delayed"),
        (None, "06:35", "breached"),
        (None, "10:00", "breached"),
        (None, "10:01", "missing"),
        ("11:00", "10:01", "missing"),
        ("11:00", "12:00", "breached"),
    ]
    for arrived, now, expected in cases:
        assert DUE_AT_SIX.state(period.due, arrived and at(arrived), at(now)) == expected


@pytest.mark.parametrize(
    ("day", "due"), [("2027-03-28", "03-28 01:30"), ("2027-10-31", "10-31 00:30")]
)
def test_a_cutoff_inside_a_clock_change_falls_due_once(day, due):
    table = timetable(zone="Europe/Berlin", expected="02:30")
    first, second = upcoming(table, day, 2)
    assert first == (day, due)
    assert second[0] > day


def test_grace_is_elapsed_time_across_a_clock_change():
    control = Arrival(expected="01:45", grace_minutes=30)
    due = arrival_timetable(control, DATED, ZoneInfo("Europe/Berlin")).period("2027-03-28").due
    assert (
        control.state(due, datetime.fromisoformat("2027-03-28T03:10+02:00"), utc("2028-01-01"))
        == "delayed"
    )


def test_weekends_holidays_and_listed_dates_are_not_due():
    table = timetable(expected="06:00", days="mon-fri", holidays=["US", "2027-01-19"])
    assert [batch for batch, _ in upcoming(table, "2027-01-15", 2)] == ["2027-01-15", "2027-01-20"]
    assert table.period("2027-01-18") is None


def test_lag_counts_delivery_days():
    table = timetable(expected="06:00", days="mon-fri", holidays="US", lag_days=1)
    assert upcoming(table, "2027-01-15", 3) == [
        ("2027-01-14", "01-15 06:00"),
        ("2027-01-15", "01-19 06:00"),
        ("2027-01-19", "01-20 06:00"),
    ]
    assert table.landing(utc("2027-01-19T05:00")) == "2027-01-15"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"day_of_month": 31}, ["01-31", "02-28", "03-31"]),
        ({"day_of_month": 31, "days": "mon-fri"}, ["02-01", "03-01", "03-31"]),
        ({"business_day": 1, "holidays": "US"}, ["01-04", "02-01", "03-01"]),
        ({"business_day": 3}, ["01-05", "02-03", "03-03"]),
        ({"business_day": 23}, ["01-29", "02-26", "03-31"]),
    ],
)
def test_monthly_dates(options, expected):
    assert upcoming(timetable(expected="06:00", **options), "2027-01-01", 3) == [
        (f"2027-0{month}-01", f"{day} 06:00") for month, day in enumerate(expected, 1)
    ]


def test_a_date_rolled_into_the_next_month_counts_for_its_own():
    options = {"expected": "06:00", "day_of_month": 31, "days": "mon-fri"}
    assert timetable(**options).period("2027-01-01").covers == ("2027-01-01", "2027-02-02")
    assert timetable(UNDATED, **options).landing(utc("2027-02-01T05:00")) == "2027-01-01"


def test_a_month_can_be_due_in_the_next():
    table = timetable(expected="06:00", day_of_month=5, lag_months=1)
    assert upcoming(table, "2027-01-01", 1) == [("2026-12-01", "01-05 06:00")]
    assert table.landing(utc("2027-01-03")) == "2026-12-01"


@pytest.mark.parametrize(
    ("every", "named", "slot"),
    [
        ("0 * * * *", "04T10:00", "04T10:00"),
        ("0 * * * *", "04T09:58", "04T10:00"),
        ("0 * * * *", "04T10:02", "04T10:00"),
        ("0 * * * *", "04T23:58", "05T00:00"),
        ("45 * * * *", "04T10:00", "04T10:45"),
        ("45 * * * *", "05T00:00", "05T00:45"),
        ("*/5 * * * *", "04T10:05", "04T10:05"),
        ("0 6 * * *", "04T09:00", "04T06:00"),
    ],
)
def test_a_named_time_counts_for_one_slot(every, named, slot):
    table = timetable(TIMED, mode="occurrence", every=every, grace_minutes=20)
    periods = islice(table.after(utc("2027-01-04")), 200)
    fits = [p.batch for p in periods if p.covers[0] <= f"2027-01-{named}" < p.covers[1]]
    assert fits == [f"2027-01-{slot}"]


@pytest.mark.parametrize(
    ("landed", "batch"), [("05:00", "06:00"), ("09:00", "06:00"), ("13:00", "18:00")]
)
def test_an_undated_file_counts_for_the_nearest_slot(landed, batch):
    table = timetable(UNDATED, mode="occurrence", every="0 6,18 * * *")
    assert table.landing(utc(f"2027-01-04T{landed}")) == f"2027-01-04T{batch}"


def test_no_slot_is_due_twice_in_a_repeated_hour_or_at_all_on_a_holiday():
    table = timetable(TIMED, "Europe/Berlin", mode="occurrence", every="0 * * * *")
    names = [batch[11:] for batch, _ in upcoming(table, "2027-10-30T22:30", 3)]
    assert names == ["01:00", "02:00", "03:00"]
    table = timetable(TIMED, mode="occurrence", every="0 * * * *", holidays="US")
    assert upcoming(table, "2027-01-17T23:30", 1) == [("2027-01-19T00:00", "01-19 00:00")]


def test_freshness_ages_on_delivery_days_alone():
    workdays = Arrival(mode="freshness", max_age_minutes=120, days="mon-fri").workdays
    due = fresh_until(utc("2027-01-08T23:00"), 120 * MINUTE, workdays, ZoneInfo("UTC"))
    assert due == utc("2027-01-11T01:00")


@pytest.mark.parametrize(
    ("arrival", "schedule", "expected"),
    [
        (None, None, ("2027-01-09", "01-09 07:00")),
        (None, "0 6 * * 1-5", ("2027-01-11", "01-11 07:00")),
        (None, "0 22 * * 1-5", ("2027-01-08", "01-09 07:00")),
        (
            {"expected": "06:00", "days": "mon-fri", "lag_days": 1},
            None,
            ("2027-01-08", "01-11 07:00"),
        ),
        ({"expected": "22:00", "days": "mon-fri"}, None, ("2027-01-08", "01-09 07:00")),
    ],
)
def test_a_milestone_follows_arrival_or_the_schedule(arrival, schedule, expected):
    control = Milestone(step="silver", deadline="07:00")
    table = milestone_timetable(
        control, arrival and Arrival(**arrival), DATED, schedule, ZoneInfo("UTC")
    )
    assert upcoming(table, "2027-01-09", 1) == [expected]

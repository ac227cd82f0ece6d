import random
import re
from datetime import date, timedelta

import pytest

from gatepost.engine.checks.anomaly import Anomaly
from gatepost.engine.checks.anomaly.forecast import Nature, expected_ranges
from gatepost.engine.controls.calendar import Workdays

FIRST = date(2026, 6, 1)
"""A Monday."""
COUNTS = Nature(counts=True, step=1)


def series(shape, days=120, noise=0.03):
    chance = random.Random(0)
    dates = [FIRST + timedelta(days=n) for n in range(days)]
    return [(day, shape(day, n) * chance.gauss(1, noise)) for n, day in enumerate(dates)]


def alarms(figures, nature=COUNTS):
    bands = expected_ranges(figures, nature)
    return [n for n, band in enumerate(bands) if band and figures[n][1] not in band]


def times(figures, factor, *days):
    return [(day, value * (factor if n in days else 1)) for n, (day, value) in enumerate(figures)]


def office(day, n):
    return 3000 if day.weekday() > 4 else 10_000


@pytest.mark.parametrize(
    "shape",
    [
        office,
        lambda day, n: 0 if day.weekday() > 4 else 10_000,
        lambda day, n: office(day, n) * 1.01**n,
    ],
    ids=["weekdays", "closed at weekends", "growth"],
)
@pytest.mark.parametrize("factor", [0, 0.6, 1.6])
def test_a_fault_is_the_only_alarm(shape, factor):
    assert alarms(times(series(shape), factor, 50, 100)) == [50, 100]


@pytest.mark.parametrize("factor", [-1, 0, 0.5, 2])
def test_a_negative_total_is_followed_too(factor):
    assert alarms(times(series(lambda day, n: -office(day, n)), factor, 60), Nature()) == [60]


def test_an_early_fault_neither_blinds_it_nor_alarms_later():
    assert alarms(times(times(series(office), 10, 2), 0.5, 30)) == [30]


def test_month_ends_are_learnt_from_the_first():
    figures = series(
        lambda day, n: office(day, n) * (2.5 if (day + timedelta(1)).day == 1 else 1), 190
    )
    assert alarms(figures) == [29]
    assert alarms(times(figures, 0.4, 182)) == [29, 182]


def test_a_change_of_one_weekday_is_learnt_in_two_weeks():
    figures = series(lambda day, n: 0 if day.weekday() == 5 and n > 60 else office(day, n))
    assert alarms(figures) == [61, 68]


@pytest.mark.parametrize("factor", [0.3, 0.7, 1.5, 4])
def test_a_lasting_shift_stops_alarming_within_a_week(factor):
    figures = times(series(office), factor, *range(60, 120))
    assert alarms(times(figures, 0.5, 85)) == [60, 61, 62, 63, 85]


def test_no_rows_at_all_never_become_normal():
    assert alarms(times(series(office, 80), 0, *range(60, 75))) == list(range(60, 75))


def test_a_fall_on_a_holiday_is_expected_once_holidays_are_set():
    labor_day = (date(2026, 9, 7) - FIRST).days
    figures = times(series(office), 0.1, labor_day)
    knowing = Nature(True, 1, is_holiday=lambda day: day not in Workdays(holidays=("US",)))
    assert (alarms(figures), alarms(figures, knowing)) == ([labor_day], [])


def test_a_share_that_was_always_zero_allows_a_stray_row_and_no_more():
    figures = series(lambda day, n: {40: 0.1, 50: 5}.get(n, 0), noise=0)
    assert alarms(figures, Nature(step=0.1)) == [50]


def test_sensitivity_widens_and_narrows_the_range():
    widths = [
        band.high - band.low
        for sensitivity in ("low", "medium", "high")
        for band in expected_ranges(series(office), Nature(sensitivity=sensitivity))[-1:]
    ]
    assert widths[0] > widths[1] > widths[2]


@pytest.mark.parametrize("value", [11_851, 11_853, 11_899, 13_401, 13_446, 13_448])
def test_the_words_never_contradict_the_verdict(value):
    low, high = re.findall(r"[\d,]+", Anomaly().shown_range(11_852.2, 13_447.1, value))
    said = int(low.replace(",", "")) <= value <= int(high.replace(",", ""))
    assert said == (11_852.2 <= value <= 13_447.1)


def table(latest):
    days = [FIRST + timedelta(days=n) for n in range(29)]
    rows = [f"{day} 09:00:00,10" for day in days for _ in range(20 if day.weekday() > 4 else 100)]
    return "\n".join(["at,amount", *rows, *(f"2026-06-30 09:00:00,{v}" for v in latest), ",10\n"])


@pytest.mark.parametrize(
    ("options", "latest", "status", "said"),
    [
        (
            "",
            [10] * 98,
            "passed",
            "98 rows on the latest day, 2026-06-30; 81 to 119 expected for a Tuesday",
        ),
        ("", [10] * 20, "failed", "20 rows on the latest day"),
        ("metric: sum, column: amount", [20] * 100, "failed", "a total of 2,000"),
        ("metric: mean, column: amount", [10] * 20, "passed", "a mean of 10"),
        ("metric: mean, column: amount", [""] * 20, "no_data", "nothing to check"),
        ("metric: mean, column: amount", ["NaN"], "failed", "NaN or infinity"),
        ("metric: null_percent, column: amount", [10, ""] * 50, "failed", "50% empty"),
        ("holidays: 2026-06-30", [10] * 20, "passed", "for a holiday"),
    ],
)
def test_by_day_works_on_the_first_run(checking, options, latest, status, said):
    [result] = checking(f"anomaly: {{by_day: at, {options}}}")(table(latest)).steps[0].checks
    assert (result.status, said in result.message) == (status, True), result.message


def test_a_date_in_the_future_does_not_hide_the_latest_day(checking):
    run = checking("anomaly: {by_day: at, metric: sum, column: amount}")
    [result] = run(table([90] * 100 + [""]) + "2062-06-30 09:00:00,1000\n").steps[0].checks
    assert (result.status, result.measured, result.skipped) == ("failed", 9000, 3)
    assert result.message.endswith(
        "1 row in the future left out; 1 row with no date left out; 1 row skipped as empty"
    )
    assert run("at,amount\n2062-06-30,5\n").steps[0].checks[0].status == "no_data"


def test_a_private_total_is_not_announced(checking):
    run = checking(
        "anomaly: {metric: sum, column: amount}", head="columns: {amount: {private: true}}"
    )
    [result] = run("amount\n4711\n").steps[0].checks
    assert (result.status, result.measured, "4711" in result.message) == ("error", None, False)


def test_a_quarters_end_is_told_from_a_months():
    def closing(day, n):
        is_last = (day + timedelta(1)).day == 1
        return office(day, n) * (1 if not is_last else 2 if day.month % 3 else 5)

    assert [n for n in alarms(series(closing, 330)) if n > 62] == []

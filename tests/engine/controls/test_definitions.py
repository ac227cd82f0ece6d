import pytest
from pydantic import ValidationError

from gatepost.engine.controls.feed import Feed
from gatepost.engine.controls.registry import CONTROLS

FEED = Feed(folder="in", parts={"header": "H_{date}.csv", "data": "D_{date}.csv"})


def control(type_, options):
    return CONTROLS[type_].model_validate(options, context={"parameters": {"rows": 5000}})


@pytest.mark.parametrize("model", [*CONTROLS.values(), Feed])
def test_every_option_is_described(model):
    assert [name for name, field in model.model_fields.items() if not field.description] == []


@pytest.mark.parametrize(
    ("type_", "options", "sentence"),
    [
        (
            "arrival",
            {"expected": "6:00", "days": "Mon - Fri", "holidays": "US", "grace_minutes": "30"},
            "A batch is due by 06:00 Monday to Friday except holidays (US), with 30 min of grace.",
        ),
        (
            "arrival",
            {"expected": "00:00", "days": "sat-mon"},
            "A batch is due by 00:00 on Monday, Saturday and Sunday.",
        ),
        (
            "arrival",
            {"mode": "freshness", "max_age_minutes": "90"},
            "A batch is due at least every 1 h 30 min.",
        ),
        ("milestone", {"step": "silver", "deadline": "07:00"}, "silver finishes by 07:00."),
        (
            "structure",
            {"max_size": "1.5 gb", "min_size": "1KiB"},
            "Each file parses, has records, is at least 1,024 bytes and is at most 1.5 GB.",
        ),
        ("completeness", {"at_least": "$rows"}, "source has at least 5,000 rows."),
        ("completeness", {"exactly": "$rows"}, "source has exactly 5,000 rows."),
    ],
)
def test_a_control_reads_back(type_, options, sentence):
    assert control(type_, options).describe() == sentence


@pytest.mark.parametrize(
    ("type_", "options", "words"),
    [
        ("arrival", {}, "needs `expected`"),
        ("arrival", {"expected": "25:00"}, "not a time of day"),
        ("arrival", {"expected": "06:00", "days": "1-5"}, "not a weekday"),
        ("arrival", {"expected": "06:00", "holidays": "Narnia"}, "no holiday calendar"),
        ("arrival", {"expected": "06:00", "holidays": "US-XX"}, "no holiday calendar"),
        ("arrival", {"expected": "06:00", "holidays": "2027-02-30"}, "not a date"),
        ("arrival", {"every": "0 * * * *"}, "belongs to `mode: occurrence`"),
        ("arrival", {"mode": "occurrence", "every": "0 0 30 2 *"}, "not a cron schedule"),
        ("arrival", {"mode": "occurrence", "every": "* * * * * *"}, "five fields"),
        ("arrival", {"expected": "06:00", "day_of_month": 1, "lag_days": 1}, "lag_months"),
        (
            "arrival",
            {"expected": "06:00", "grace_minutes": 30, "missing_after_minutes": 10},
            "cannot be less",
        ),
        ("structure", {"min_size": "big"}, "not a size"),
        ("structure", {"min_size": "2KB", "max_size": "1KB"}, "no delivery could pass"),
        ("completeness", {}, "how many rows"),
        ("completeness", {"exactly": "1.5"}, "number of rows"),
    ],
)
def test_options_that_cannot_work_are_refused(type_, options, words):
    with pytest.raises(ValidationError, match=words):
        control(type_, options)


@pytest.mark.parametrize(
    ("type_", "options", "feed", "words"),
    [
        ("arrival", {"expected": "06:00"}, None, "needs `feed`"),
        ("ordering", {}, None, "needs `feed`"),
        ("arrival", {"mode": "occurrence", "every": "0 * * * *"}, FEED, "need a time"),
        ("milestone", {"step": "silvr", "deadline": "07:00"}, None, 'Did you mean "silver"?'),
        ("schema_drift", {}, FEED, "`columns`"),
        ("reconciliation", {"from": "silver", "to": "bronze"}, FEED, 'after "silver"'),
    ],
)
def test_a_control_must_fit_its_pipeline(type_, options, feed, words):
    [mistake] = control(type_, options).mistakes(["bronze", "silver"], feed, has_columns=False)
    assert words in mistake


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either `files`"),
        ({"parts": {"header": "h.csv"}}, "called `data`"),
        ({"parts": {"data": "d_{date}.csv", "header": "h.csv"}}, "every part"),
        ({"files": "a_{date}.csv", "done_marker": "_SUCCESS"}, "done marker"),
        ({"files": "a_{yyyymmdd}.csv"}, "only {date}"),
        ({"files": "../a.csv"}, "inside `folder`"),
        ({"files": "a_{date}.csv", "date_format": "yyyyMMdd"}, "a year and a month"),
        ({"files": "a_{date}.csv", "date_format": "%Y%m%d%H%m"}, "%M the minute"),
        ({"files": "a_{date}.csv", "since": "04/01/2027"}, "not a date"),
    ],
)
def test_a_feed_that_cannot_work_is_refused(options, words):
    with pytest.raises(ValidationError, match=words):
        Feed(folder="in", **options)

import csv
import io
import json

import pytest

from gatepost.engine.history import audit
from tests.support.projects import LEAD

REASONS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "a;=1", 'Förde, "quoted"\nand \x1b[31mred']


@pytest.fixture
def trail(project):
    """One entry a day at 03:00 UTC, which is the evening before in the project's zone."""
    project.edit("gatepost.yml", "name: Finance", "timezone: America/New_York")
    project.clock.forward(hours=-3)
    for index, reason in enumerate(REASONS):
        audit.record(project.ws, LEAD, "skip", "retired" if index else "sales", reason=reason)
        project.clock.forward(days=1)
    return lambda *options: project.cli("audit", *options)


def test_json_has_the_documented_keys_and_exact_values(trail):
    entries = trail("--json").json
    assert [entry["reason"] for entry in entries] == REASONS
    assert list(entries[0].items())[:8] == [
        ("at", "2027-01-04T03:00:00+00:00"),
        ("member", "finance-lead"),
        ("via", "slack"),
        ("action", "skip"),
        ("pipeline", "sales"),
        ("run", None),
        ("reason", "=1+1"),
        ("fingerprint", None),
    ]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("--pipeline sales", [1]),
        ("--pipeline retired --until 2027-01-05", [2, 3]),
        ("--since 2027-01-04 --until 2027-01-04", [2]),
        ("--since 2027-01-09T03:00Z", [6, 7]),
        ("--run 5", []),
    ],
)
def test_dates_are_whole_days_in_the_projects_zone(trail, options, ids):
    assert [entry["id"] for entry in trail("--json", *options.split()).json] == ids


def test_exports_are_safe_to_open(trail, tmp_path):
    trail("--output", "trail.csv"), trail("--output", "trail.json")
    written = (tmp_path / "trail.csv").read_bytes().decode()
    assert written == "\ufeff" + trail("--csv").out
    reasons = [row["reason"] for row in csv.DictReader(io.StringIO(written))]
    assert reasons == ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "'\t=1", "a;'=1", REASONS[6]]
    assert json.loads((tmp_path / "trail.json").read_text()) == trail("--json").json


def test_the_table_is_in_local_time_and_cannot_steer_the_terminal(trail):
    shown = trail().out
    assert "2027-01-03 22:00:00" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--pipeline sale", 'Did you mean "sales"?'),
        ("--since 01/02/2027", "is no date"),
        ("--until 9999-12-31", "is no date"),
        ("--since 2027-02-01 --until 2027-01-01", "is not after"),
        ("--output trail.txt", ".csv or .json"),
        ("--output absent/trail.csv", "absent/trail.csv"),
    ],
)
def test_a_mistake_does_not_pass_for_an_empty_trail(trail, options, words):
    outcome = trail(*options.split())
    assert outcome.code == 2 and words in outcome.err


def test_a_reason_follows_a_whole_sentence_with_one_stop(project):
    audit.record(project.ws, LEAD, "add", "sales", reason="No refunds", detail="Added a check.")
    assert "Added a check: No refunds" in " ".join(project.cli("audit").out.split())

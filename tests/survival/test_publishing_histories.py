from collections import Counter

import pytest

from gatepost.engine.history import ledger
from gatepost.engine.runs import unpublished
from gatepost.engine.runs.outputs.order import Ruling
from gatepost.engine.runs.steps import output
from tests.support.projects import ExampleProject
from tests.survival.publishing_histories import PublishingHistory


def live(folder, seeds):
    done = Counter()
    for seed in seeds:
        done += PublishingHistory(ExampleProject(folder / str(seed) / "project"), seed).live(30)
    return done


@pytest.mark.parametrize("seeds", [range(3, 7), pytest.param(range(7, 19), marks=pytest.mark.slow)])
def test_every_destination_holds_what_the_model_says(tmp_path, seeds):
    done = live(tmp_path, seeds)
    acts = (
        "batch", "no batch", "backfill", "future date", "resend", "correction", "approve",
        "release", "withdraw", "edit of approvers", "clock jump", "restore", "superseded",
        "rename", "restore after a withdrawal",
    )  # fmt: skip
    assert [act for act in acts if not done[act]] == []


def test_it_fails_under_a_rule_that_goes_by_dates_and_then_by_time(tmp_path, monkeypatch):
    def dates_then_time(ws, run, position, destination, found):
        head = ledger.head(ws, destination)
        by_date = head and head.batch and run.batch and head.batch != run.batch
        older = head and (run.batch < head.batch if by_date else head.captured > run.captured)
        return Ruling("It is older." if older else None)

    monkeypatch.setattr(output, "rule", dates_then_time)
    with pytest.raises(AssertionError, match="A destination holds other data"):
        live(tmp_path, range(3))


def test_it_fails_if_a_run_that_does_not_publish_is_no_news(tmp_path, monkeypatch):
    monkeypatch.setattr(unpublished, "report", lambda *_: None)
    with pytest.raises(AssertionError, match="ended in silence"):
        live(tmp_path, range(12))

"""Finds what people decided to keep from going out: by a withdrawal, a skip or a suspension."""

from collections.abc import Iterator

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.english import command, listing
from gatepost.engine.history.queries import (
    published_past,
    withdrawn_for_same_period,
    withdrawn_on_same_source,
)
from gatepost.engine.history.records import Run, stored_run
from gatepost.engine.history.renames import may_be_former_name
from gatepost.engine.history.suspensions import covering, suspended_now, suspensions_of
from gatepost.engine.runs.outputs.blame import (
    has_all_of,
    repeats_output_of,
    shares_only_what_stands,
)
from gatepost.engine.workspace import Workspace

_Doubt = tuple[str, str, set[str]]
"""Its key, its words, and the other pipelines in which it may have been released."""


def kept_back(ws: Workspace, run: Run, ignored_runs: set[int], position: int = 0) -> dict[str, str]:
    """Returns these doubts by their keys. Each lasts until a release has let data out past it."""
    doubts = (
        *_withdrawn(ws, run, ignored_runs),
        *_withdrawn_output(ws, run, ignored_runs, position),
        *_under_former_name(ws, run),
    )
    return {
        key: text
        for key, text, others in doubts
        if not published_past(ws, [run.pipeline, *others], key)
    }


def _withdrawn(ws: Workspace, run: Run, ignored_runs: set[int]) -> Iterator[_Doubt]:
    """Goes by the source, so that no edit, other date or changed input hides it."""
    if not (run.tables and run.tables[SOURCE].rows):
        return
    others = (stored_run(ws, n) for n in withdrawn_on_same_source(ws, run) if n not in ignored_runs)
    found = [
        other
        for other in others
        if other.pipeline == run.pipeline
        or other.differs_only_in_data(run.plan, run.batch)
        or may_be_former_name(ws, other.pipeline, run.pipeline)
    ]
    pipelines = {other.pipeline for other in found}
    if same := [str(other.id) for other in found if has_all_of(run, other)]:
        text = f"This same data was withdrawn in run {listing(same)}."
        yield f"withdrawn {' '.join(same)}", text, pipelines
    # Its own key, so that releasing the source does not release the inputs that came with it.
    partly = {str(other.id): other for other in found if str(other.id) not in same}
    suspect = [n for n, other in partly.items() if not shares_only_what_stands(ws, run, other)]
    ids = " ".join(partly)
    if suspect and not published_past(ws, [run.pipeline, *pipelines], f"withdrawn {ids}"):
        text = (
            f"This same source was in run {listing(suspect)}, and was withdrawn with it. "
            "Release it if the fault lay in an input that has changed since."
        )
        yield f"withdrawn source {ids}", text, pipelines


def _withdrawn_output(
    ws: Workspace, run: Run, ignored_runs: set[int], position: int
) -> Iterator[_Doubt]:
    """Goes by the result, since only that tells a corrected source from one that merely changed."""
    if not position or len(run.plan.inputs) < 2:
        return
    left_out = {*ignored_runs, *withdrawn_on_same_source(ws, run)}
    for other in (
        stored_run(ws, n) for n in withdrawn_for_same_period(ws, run) if n not in left_out
    ):
        if (
            (other.pipeline == run.pipeline or may_be_former_name(ws, other.pipeline, run.pipeline))
            and not published_past(ws, [run.pipeline, other.pipeline], f"withdrawn {other.id}")
            and repeats_output_of(run, position, other)
        ):
            text = f"The source has changed, but these same rows were withdrawn in run {other.id}."
            yield f"withdrawn rows {other.id}", text, {other.pipeline}


def _under_former_name(ws: Workspace, run: Run) -> Iterator[_Doubt]:
    """A skip or a suspension stays with the name that it was given for."""
    sql = "select distinct pipeline from skips where batch in (:batch, substr(:batch, 1, 10))"
    for old in ws.store.values(sql, {"batch": run.batch}) if run.plan.pipeline.feed else ():
        if may_be_former_name(ws, old, run.pipeline):
            text = f"Batch {run.batch} was skipped in {old}, which has been renamed or removed."
            yield f"skipped {old} {run.batch}", text, set()
    for old in sorted(suspended_now(ws)):
        outage = covering(suspensions_of(ws, old), ws.now())
        if outage and may_be_former_name(ws, old, run.pipeline):
            text = (
                f"{old}, which has been renamed or removed, is suspended. A release lets later "
                f"runs out too, so if that still holds, use {command('suspend', run.pipeline)}."
            )
            yield f"suspended {old} {outage.since}", text, set()

"""Judges whether the data of other pipelines that a run is built on still stands."""

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.english import command, listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import ledger
from gatepost.engine.history.plan import Plan
from gatepost.engine.history.records import UNFINISHED, Run, RunStatus, get_run
from gatepost.engine.history.upstream import (
    batch_of,
    chain_of,
    has_unjudged_delivery,
    published_run,
    runs_of_batch,
    same_fingerprint,
)
from gatepost.engine.workspace import Workspace

_UNDECIDED = (*UNFINISHED, RunStatus.FAILED, RunStatus.EXPIRED)
_FURTHER_UP = "A pipeline before {} has newer data that has not passed."


def why_unfit(ws: Workspace, pipeline: str, published: int, batch: str) -> str | None:
    """Says why nothing may be built on this run now, or returns None."""
    if outdated(ws, published, batch):
        return f"What {pipeline} published is out of date."
    if unsettled(ws, published, batch):
        return _FURTHER_UP.format(pipeline)
    return _newer_data(ws, pipeline, published, batch)


def outdated(ws: Workspace, run: int, batch: str) -> str | None:
    """Says which data that the run was built on has been withdrawn or replaced, if any has."""
    for pipeline, built_on, current, through in chain_of(ws, run, batch):
        if not (current and same_fingerprint(ws, built_on, current)):
            fate = "replaced" if current and current > built_on else "withdrawn"
            which = "that" if pipeline == through else "whose own basis"
            return f"Run {run} was built on data of {through} {which} has been {fate} since."
    return None


def unsettled(ws: Workspace, run: int, batch: str) -> list[str]:
    """Says where a pipeline that the run rests on has newer data which has not passed."""
    return [
        newer if pipeline == through else _FURTHER_UP.format(through)
        for pipeline, _, current, through in chain_of(ws, run, batch)
        if current and (newer := _newer_data(ws, pipeline, current, batch))
    ]


def how_to_rebuild(ws: Workspace, run: Run) -> str:
    """Says what to do about a run that is `outdated`."""
    batch = run.period
    first = [
        pipeline
        for pipeline, _, current, through in chain_of(ws, run.id, batch)
        if pipeline == through and (not current or why_unfit(ws, pipeline, current, batch))
    ]
    how = f"{command('run', run.pipeline, '--batch', batch)} runs it again."
    if first:
        how = f"Once {listing(first)} {'have' if first[1:] else 'has'} published it anew, {how}"
    if run.status is RunStatus.SUCCEEDED and ledger.standing_entries(ws, run):
        how += f" Until then its data is still out, and `gatepost withdraw {run.id}` takes it back."
    return how


def _newer_data(ws: Workspace, pipeline: str, published: int, batch: str) -> str | None:
    if has_unjudged_delivery(ws, pipeline, batch):
        return f"A newer delivery to {pipeline} has not been judged yet."
    newer = [(run, status) for run, status in runs_of_batch(ws, pipeline, batch) if run > published]
    if not newer:
        return None
    (latest, status), ws = newer[0], ws.unlimited
    # What a gate turned down still lies where its dependents read it.
    is_gate = not any(step.entry for step in get_run(ws, published).steps)
    written = (e.run for run, _ in newer for e in ledger.standing_entries(ws, get_run(ws, run)))
    if status in _UNDECIDED or is_gate or any(run > published for run in written):
        return f"The newer run {latest} of {pipeline} has not succeeded ({status})."
    return None


def require_inputs_of_batch(ws: Workspace, plan: Plan, batch: str) -> None:
    """Fails if a file that was read is not what a pipeline under `after` vouches for."""
    after = plan.pipeline.after
    read = _files_read(ws, plan, with_inputs=True) if after else {}
    for place, (path, _) in read.items():
        held = ledger.head(ws, place)
        if held and held.pipeline in after and (its := batch_of(ws, held.run))[:10] != plan.day:
            raise GatepostError(
                f"{path} holds the batch {its} of {held.pipeline}, not {plan.day}. "
                "Put {date} in that path, in both pipelines."
            )
    direct = [run for name in after if (run := published_run(ws, name, batch))]
    further = [link.current for run in direct for link in chain_of(ws, run, batch) if link.current]
    for run in (*direct, *further):
        theirs = get_run(ws, run).plan
        # Spark identifies a file in another way, so its digests cannot be compared with others.
        if theirs.pipeline.engine == plan.pipeline.engine:
            for place, (_, digest) in _files_read(ws, theirs, with_inputs=False).items():
                if place in read and read[place][1] != digest:
                    raise GatepostError(
                        f"{read[place][0]} has changed since run {run} judged it. "
                        "Run that pipeline again, and then this one."
                    )


def _files_read(ws: Workspace, plan: Plan, *, with_inputs: bool) -> dict[str, tuple[str, str]]:
    """Returns the path as written and the digest of each file, by its name in the ledger."""
    pipeline, found = plan.pipeline, []
    for table, files in plan.inputs.items():
        handed_over = table == SOURCE and plan.other_source
        if handed_over or (table in pipeline.inputs and not with_inputs):
            continue
        source = pipeline.inputs.get(table, pipeline.source)
        if source and source.path:
            found += [(source.path.replace("{date}", plan.day), file.digest) for file in files]
        elif pipeline.feed and not source:
            folder = pipeline.feed.folder.rstrip("/")
            found += [(f"{folder}/{file.name}", file.digest) for file in files]
    return {ledger.file_destination(ws, path): (path, digest) for path, digest in found}

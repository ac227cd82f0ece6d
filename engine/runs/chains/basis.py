"""Judges whether the data of other pipelines that a run is built on still stands."""

import re
from collections.abc import Iterator
from contextlib import suppress

from gatepost.engine.connectors.definition import Source
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.english import command, listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import ledger
from gatepost.engine.history.ledger import LedgerEntry
from gatepost.engine.history.plan import KeptFile, Plan
from gatepost.engine.history.records import UNFINISHED, Run, RunStatus, get_run, stored_run
from gatepost.engine.history.renames import is_gone
from gatepost.engine.history.upstream import (
    batch_of,
    chain_of,
    has_unjudged_delivery,
    later_runs,
    published_run,
    replacement,
    runs_of_batch,
)
from gatepost.engine.project.overwrites import table_place
from gatepost.engine.runs.chains.twins import stands_in, withdrawn_twin
from gatepost.engine.runs.same_data import copies_agree
from gatepost.engine.workspace import Workspace

_Files = dict[str, tuple[str, KeptFile]]
_UNDECIDED = (*UNFINISHED, RunStatus.FAILED, RunStatus.EXPIRED)
_FURTHER_UP = "A pipeline before {} has newer data that has not passed."


def why_unfit(ws: Workspace, pipeline: str, published: int, batch: str) -> str | None:
    """Says why nothing may be built on this run now, or returns None."""
    if outdated(ws, published, batch):
        return f"What {pipeline} published is out of date."
    if other := replacement(ws, published, batch):
        return (
            f"Run {other} has replaced run {published} of {pipeline} under another name. "
            f"{command('run', pipeline, '--batch', batch)} publishes it under this one."
        )
    if twin := withdrawn_twin(ws, published, batch):
        return f"The data of run {published} of {pipeline} was withdrawn in run {twin}."
    if unsettled(ws, published, batch):
        return _FURTHER_UP.format(pipeline)
    return _newer_data(ws, pipeline, published, batch)


def outdated(ws: Workspace, run: int, batch: str) -> str | None:
    """Says which data that the run was built on has been withdrawn or replaced, if any has."""
    readers = [run]
    for pipeline, built_on, current, through in chain_of(ws, run, batch):
        if not current or withdrawn_twin(ws, current, batch):
            fate = "withdrawn"
        elif stands_in(ws, current, built_on, readers):
            readers.append(current)
            continue
        else:
            fate = "replaced" if current > built_on else "withdrawn"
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


def how_to_rebuild(ws: Workspace, run: Run, name: str | None = None) -> str:
    """Says what to do about a run that is `outdated`. `name` is what its pipeline is called now."""
    batch, name, after = run.period, name or run.pipeline, run.plan.pipeline.after
    with suppress(GatepostError):
        after = ws.unlimited.project(name).pipeline(name).definition.after
    published = {up: published_run(ws, up, batch) for up in sorted(after) if not is_gone(ws, up)}
    first = [up for up, its in published.items() if not its or why_unfit(ws, up, its, batch)]
    how = f"{command('run', name, '--batch', batch)} runs it again."
    if first:
        how = f"Once {listing(first)} {'have' if first[1:] else 'has'} published it anew, {how}"
    if run.status is RunStatus.SUCCEEDED and ledger.standing_entries(ws, run):
        how += f" Until then its data is still out, and `gatepost withdraw {run.id}` takes it back."
    return how


def undoes_only_withdrawn_data(
    ws: Workspace, run: Run, same: LedgerEntry, head: LedgerEntry
) -> bool:
    """Whether `head` directly replaced `same`, and differs from this run only by withdrawn data."""
    if ledger.head(ws, head.destination, before=head.id) != same:
        return False
    ours, theirs = run.plan.inputs, stored_run(ws, head.run).plan.inputs
    return ours.keys() == theirs.keys() and all(
        files == ours[table] or all(_is_of_withdrawn_run(ws, file, run.batch) for file in files)
        for table, files in theirs.items()
    )


def _is_of_withdrawn_run(ws: Workspace, file: KeptFile, batch: str | None) -> bool:
    return any(
        maker.status is RunStatus.WITHDRAWN
        or any(_is_of_withdrawn_run(ws, f, batch) for fs in maker.plan.inputs.values() for f in fs)
        for maker in (stored_run(ws, run) for run, _ in file.made_by)
        if maker.batch == batch
    )


def _newer_data(ws: Workspace, pipeline: str, published: int, batch: str) -> str | None:
    if has_unjudged_delivery(ws, pipeline, batch):
        return f"A newer delivery to {pipeline} has not been judged yet."
    named = (one for one in runs_of_batch(ws, pipeline, batch) if one[0] > published)
    newer = sorted({*named, *later_runs(ws, published, batch)}, reverse=True)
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
    """Fails if what was read is not what a pipeline under `after` vouches for."""
    after = plan.pipeline.after
    direct = {name: run for name in after if (run := published_run(ws, name, batch))}
    read = _files_read(ws, plan, with_inputs=True) if after else {}
    published = (e for run in direct.values() for e in ledger.entries_of(ws, stored_run(ws, run)))
    of_this_batch = {(entry.destination, entry.mark) for entry in published}
    for place, (path, file) in read.items():
        held = None if (place, file.digest) in of_this_batch else ledger.head(ws, place)
        if held and held.pipeline in after and (its := _other_batch(ws, held.run, batch)):
            raise GatepostError(
                f"{path} holds the batch {its} of {held.pipeline}, not {batch}. "
                "Put {date} in that path, in both pipelines."
            )
    for table, held in _tables_replaced(ws, plan) if after else ():
        its, ours = _other_batch(ws, held.run, batch), direct.get(held.pipeline)
        # An earlier batch from an earlier run is what a step left that has since been removed.
        if its and ours and (its > batch or held.run > ours):
            raise GatepostError(
                f"The table {table} holds the batch {its} of {held.pipeline}, not {batch}. "
                "To keep every batch there, give that output `mode: append`."
            )
    further = [link.current for run in direct.values() for link in chain_of(ws, run, batch)]
    for run in filter(None, (*direct.values(), *further)):
        for changed in _changed_since(ws, get_run(ws, run).plan, plan, read):
            raise GatepostError(
                f"{changed} has changed since run {run} judged it. "
                "Run that pipeline again, and then this one."
            )


def _other_batch(ws: Workspace, run: int, batch: str) -> str | None:
    """Returns the run's batch, unless it is this one. A day covers each of its times."""
    its = batch_of(ws, run)
    return None if its.startswith(batch) or batch.startswith(its) else its


def _tables_replaced(ws: Workspace, plan: Plan) -> Iterator[tuple[str | None, LedgerEntry]]:
    """Yields each table that was read and that another pipeline fills, with what it holds."""
    for run, position in (by for files in plan.inputs.values() for f in files for by in f.made_by):
        theirs = stored_run(ws, run)
        output, made = theirs.definition(position).output, theirs.steps[position - 1].entry
        if output and output.database and output.mode != "append":
            entry = ledger.entry(ws, made)
            if entry and (held := ledger.head(ws, entry.destination)):
                yield output.table, held


def _changed_since(ws: Workspace, theirs: Plan, plan: Plan, read: _Files) -> Iterator[str]:
    """Yields the sources of `theirs` in which `plan` has found other data."""
    for place, (_, file) in _files_read(ws, theirs, with_inputs=False).items():
        if place in read and not read[place][1].is_copy_of_same(file):
            yield read[place][0]
    # Only a gate vouches for a table. Any other pipeline may read one that is always changing.
    judged = theirs.pipeline.source
    if not (theirs.pipeline.is_gate and judged and judged.database) or theirs.other_source:
        return
    for table, files in plan.inputs.items():
        source = plan.pipeline.inputs.get(table, plan.pipeline.source)
        if source and _rows_asked_for(source, plan) == _rows_asked_for(judged, theirs):
            copies = theirs.inputs[SOURCE][0].digest, files[0].digest
            handed_over = table == SOURCE and plan.other_source
            if not (handed_over or copies_agree(ws, *copies, plan.pipeline.timeout)):
                yield f"The table {source.table}" if source.table else "The query's result"


def _rows_asked_for(source: Source, plan: Plan) -> object:
    if source.query:
        used = [plan.values.get(name) for name in re.findall(r"\$(\w+)", source.query)]
        return source.database, source.query.split(), used
    return source.database and table_place(source.database, source.table)


def _files_read(ws: Workspace, plan: Plan, *, with_inputs: bool) -> _Files:
    """Returns the path as written and the copy of each file, by its name in the ledger."""
    pipeline, found = plan.pipeline, []
    for table, files in plan.inputs.items():
        handed_over = table == SOURCE and plan.other_source
        if handed_over or (table in pipeline.inputs and not with_inputs):
            continue
        source = pipeline.inputs.get(table, pipeline.source)
        if source and source.path:
            found += [(source.path.replace("{date}", plan.day), file) for file in files]
        elif pipeline.feed and not source:
            folder = pipeline.feed.folder.rstrip("/")
            found += [(f"{folder}/{file.name}", file) for file in files]
    return {ledger.file_destination(ws, path): (path, file) for path, file in found}

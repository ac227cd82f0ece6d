"""Starts a run for whoever asks for one, whether or not the pipeline is a feed."""

from collections.abc import Mapping

from gatepost.engine.controls.feed import Resend
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.lookalikes import note_taken
from gatepost.engine.feeds.start import Idle, start_batch
from gatepost.engine.history.audit import DOUBLE_CLICK
from gatepost.engine.history.permissions import Actor, require_member, seen_by
from gatepost.engine.history.plan import KeptFile
from gatepost.engine.history.queries import started_lately
from gatepost.engine.history.records import Run, get_run
from gatepost.engine.runs.acts import Act, require_as_promised
from gatepost.engine.runs.chains.after import NotReady, awaited_batches
from gatepost.engine.runs.chains.dependents import follow_upstream, ready_batch
from gatepost.engine.runs.rerun import require_latest, rerun
from gatepost.engine.runs.start import parse_batch, start_run
from gatepost.engine.workspace import Workspace


def request_run(
    ws: Workspace,
    pipeline: str,
    actor: Actor,
    *,
    batch: str | None = None,
    source: KeptFile | None = None,
    overrides: Mapping[str, str] | None = None,
    resend: Resend | None = None,
) -> Run | Idle:
    """Starts a run. For a feed that is of its oldest ready batch, unless `source` is given."""
    file = seen_by(ws, actor).project().pipeline(pipeline)
    if resend and (source or not file.definition.feed):
        raise Refused("`resend` is for a feed's own delivered files.")
    try:
        if file.definition.feed and source is None:
            started = start_batch(
                ws, file.name, actor, batch=batch, overrides=overrides, resend=resend
            )
            if batch and isinstance(started, Idle) and not started.batch:
                # `idle` exits 0, which whoever asked for this very batch would take for a pass.
                raise Refused(started.message)
            return started
        chosen = batch
        if file.definition.after and not (batch or source):
            follow_upstream(ws.unlimited, ws.unlimited.project())
            chosen = ready_batch(ws, file)
        run = start_run(ws, file.name, actor, batch=chosen, source=source, overrides=overrides)
    except NotReady as waiting:
        others = () if batch else (one.message for one in awaited_batches(ws, file))
        message = " ".join(dict.fromkeys([*others, waiting.message]))
        return Idle(message, parse_batch(batch) if batch else None)
    if source:
        note_taken(ws, file.name, source.name)
    return run


def request_once(
    ws: Workspace, pipeline: str, actor: Actor, *, shown: int, batch: str | None = None
) -> Run | Idle:
    """Starts one run even for a double click. `shown` is the latest run that the button knew."""
    with ws.lock(f"button:{actor.member}:{pipeline}"):
        started = _just_started(ws, pipeline, actor, shown, batch)
        return started or request_run(ws, pipeline, actor, batch=batch)


def run_again(
    ws: Workspace,
    run_id: int,
    step: str | None,
    actor: Actor,
    promise: str | None,
    reason: str | None = None,
) -> Run | Idle:
    """Does what a Rerun form promised: from `step` or, with none, reading the source anew."""
    run = get_run(seen_by(ws, actor), run_id)
    require_as_promised(ws, run, Act.RERUN, promise)
    if step is not None:
        return rerun(ws, run.id, step, actor, reason=reason)
    if not _just_started(ws, run.pipeline, actor, run.id, run.batch):
        require_latest(ws, run, actor.member)
    return request_once(ws, run.pipeline, actor, shown=run.id, batch=run.batch)


def _just_started(
    ws: Workspace, pipeline: str, actor: Actor, shown: int, batch: str | None
) -> Run | None:
    member = require_member(ws.settings(), actor)
    found = started_lately(ws, pipeline, shown, member, ws.now() - DOUBLE_CLICK)
    run = get_run(ws, found) if found else None
    return run if run and batch in (None, run.batch) else None

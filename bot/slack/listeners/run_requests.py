"""Run, Rerun and Skip, from a button or a command."""

import asyncio
import json
import time

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.buttons import Action
from gatepost.bot.slack.listeners.decisions import CHANGED, REASON, once, reason_field
from gatepost.bot.slack.visit import Visit, refusals_under
from gatepost.bot.views.pipelines import OF_SKIPPING
from gatepost.bot.views.runs import subject
from gatepost.bot.views.statuses import mark
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.english import listing
from gatepost.engine.feeds.request import request_once, run_again
from gatepost.engine.feeds.skip import skip, skippable
from gatepost.engine.feeds.start import Idle
from gatepost.engine.history.permissions import Actor, require_reason
from gatepost.engine.history.records import Run, RunStatus, get_run
from gatepost.engine.runs.acts import Act, OfferChanged, offer
from gatepost.engine.runs.sign_off import todays_pipeline
from gatepost.engine.workspace import Workspace

_FOLLOW_SECONDS = 3_600
_PATIENCE_SECONDS = 2
_SAME_DATA, _FRESH_DATA = "same", "fresh"


async def follow(visit: Visit, started: Run | Idle) -> None:
    """Tells the person how their run turns out, since a run that succeeds posts nothing."""
    if isinstance(started, Idle):
        await visit.reply(started.message)
        return
    run, began, told = started, time.monotonic(), False
    while (
        run.status is RunStatus.RUNNING and (waited := time.monotonic() - began) < _FOLLOW_SECONDS
    ):
        if waited > _PATIENCE_SECONDS and not told:
            await visit.reply(f"{mark(run.status)} Run {run.id} of {subject(run)} has started.")
            told = True
        await asyncio.sleep(5 if waited > 30 else 0.2)
        run = await visit.call(get_run, run.id)
    outcome = run.message or "It is still running."
    if started.status in (RunStatus.WITHDRAWN, RunStatus.REJECTED, RunStatus.EXPIRED):
        outcome += (
            " Nothing was started, since the data is the same. "
            f"To try it again all the same, use `rerun {run.id} from source`."
        )
    if run.plan.last_good:
        outcome += f" {run.pipeline}.yml has a mistake, so its last good definition was used."
    await visit.reply(f"{mark(run.status)} Run {run.id} of {subject(run)}: {outcome}")


async def on_run(visit: Visit) -> None:
    started = visit.change(request_once, visit.value, visit.actor, shown=int(visit.detail or 0))
    await follow(visit, await started)


async def on_rerun(visit: Visit) -> None:
    run_id, position = json.loads(visit.value)
    await visit.open(await visit.call(_rerun_form, run_id, position, visit.actor))


def _rerun_form(
    ws: Workspace, run_id: int, position: int, actor: Actor, *above: b.Block
) -> b.Block:
    run = get_run(ws, run_id)
    offered, step = offer(ws, run, Act.RERUN, actor.member), run.step_name(position)
    choices = [b.option(_FRESH_DATA, "Fresh data: read the source again")]
    if run.has_stored_data:
        choices.insert(0, b.option(_SAME_DATA, "The same data, with today's checks"))
    radio = {"type": "radio_buttons", "action_id": "value", "options": choices}
    hint = "Keep the data if you changed a check. Read it again if the file was fixed."
    blocks = [
        *above,
        b.lines([b.bold(subject(run))], offered.effect),
        b.field("data", "Data", radio | {"initial_option": choices[0]}, hint=hint),
    ]
    step = step if step in todays_pipeline(ws, run).step_names else SOURCE
    kept = {"run": run.id, "position": position, "step": step, "promise": offered.promise}
    return b.modal("Rerun", blocks, callback=Action.RERUN, submit="Rerun", metadata=kept)


async def on_rerun_form(visit: Visit) -> None:
    kept, actor = visit.metadata, visit.actor
    step = kept["step"] if visit.answers["data"] == _SAME_DATA else None
    try:
        started = await once(visit, run_again, kept["run"], step, actor, kept["promise"])
    except OfferChanged:
        await visit.show(
            await visit.call(_rerun_form, kept["run"], kept["position"], actor, CHANGED)
        )
        return
    await visit.close()
    await follow(visit, started)


async def ask_to_skip(visit: Visit, pipeline: str, batch: str | None) -> None:
    outstanding = await visit.call(skippable, pipeline)
    hint = f"Outstanding: {listing(outstanding[::-1])}." if outstanding else None
    first_guess = batch or next(iter(outstanding), None)
    blocks = [
        b.lines([b.bold(pipeline)], OF_SKIPPING),
        b.field("batch", "Business date", b.text_input(first_guess), hint=hint),
        reason_field("Why give up on it?"),
    ]
    kept = {"pipeline": pipeline}
    await visit.open(
        b.modal("Skip a batch", blocks, callback=Action.SKIP, submit="Skip", metadata=kept)
    )


async def on_skip(visit: Visit) -> None:
    await ask_to_skip(visit, *json.loads(visit.value))


async def on_skip_form(visit: Visit) -> None:
    pipeline, batch = visit.metadata["pipeline"], visit.answers["batch"].strip()
    with refusals_under(REASON):
        reason = require_reason(visit.answers[REASON], "skip it")
    with refusals_under("batch"):
        outcome = await visit.change(skip, pipeline, batch, visit.actor, reason)
    await visit.reply(outcome)

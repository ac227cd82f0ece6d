"""Draws the engine's offers, and the ways to look further, as buttons."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from enum import StrEnum

from gatepost.bot.slack.layout.blocks import Block, button, confirmation, select
from gatepost.bot.views.pipelines import can_resume, can_run, of_running
from gatepost.bot.views.runs import SNOOZE_HOURS, act_label
from gatepost.engine.english import count
from gatepost.engine.history.records import Run
from gatepost.engine.overview import PipelineStatus
from gatepost.engine.runs.acts import Act, Offer
from gatepost.engine.runs.review.rows import Selection


class Action(StrEnum):
    """The ids of buttons and forms. One gets `:anything` added where a row needs it twice."""

    APPROVE = "approve"
    REJECT = "reject"
    RELEASE = "release"
    CANCEL = "cancel"
    RERUN = "rerun"
    WITHDRAW = "withdraw"
    DISMISS = "dismiss"
    DISMISS_ITEM = "dismiss_item"
    DISMISS_ROWS = "dismiss_rows"
    ACCEPT = "accept"
    SNOOZE = "snooze"
    ACKNOWLEDGE = "acknowledge"
    RESUME = "resume"
    REVIEW = "review"
    VIEW_ROWS = "view_rows"
    TURN_ROWS = "turn_rows"
    DOWNLOAD = "download"
    DETAIL = "detail"
    RUN = "run"
    SKIP = "skip"
    STATUS = "status"
    SHARE = "share"
    TURN_HOME = "turn_home"


def packed(*values: object) -> str:
    return json.dumps(values, ensure_ascii=False, separators=(",", ":"))


def for_acts(
    run: Run, offers: Sequence[Offer], position: int, looks: Sequence[Block] = ()
) -> list[Block]:
    """Draws the offers as buttons: the decisions, then the `looks`, then the other acts.

    A rerun starts at `position`.
    """
    drawn = {offer: _for_act(run, offer, position) for offer in offers}
    leading = [block for offer, block in drawn.items() if offer.act.decides_a_stop]
    return [*leading, *looks, *(block for block in drawn.values() if block not in leading)]


def _for_act(run: Run, offer: Offer, position: int) -> Block:
    act, name = offer.act, act_label(offer.act)
    if act is Act.RERUN:
        return button(name, act, packed(run.id, position))
    if act is not Act.APPROVE:
        return button(name, act, str(offer.target), style="danger" if act is Act.REJECT else None)
    return approve(run, offer)


def approve(run: Run, offer: Offer) -> Block:
    assert run.hold and run.hold.evidence
    name, evidence = act_label(offer.act), run.hold.evidence
    question = (
        f"You approve {count(evidence.summary['rows'], 'row')} with the fingerprint "
        f"{run.short_fingerprint}."
    )
    if exceptions := len(evidence.caveats):
        question += f" The request lists {count(exceptions, 'exception')}."
    confirm = confirmation(f"Approve {run.pipeline}?", f"{question} {offer.effect}", name)
    value = f"{offer.target} {offer.promise}"
    return button(name, offer.act, value, style="primary", confirm=confirm)


def for_rows(run: Run, position: int) -> list[Block]:
    """Draws View rows and Download, for the rows that a Data Check objected to or else for all."""
    step = run.steps[position - 1] if position else None
    if run.pruned or not (step.table if step else run.tables):
        return []
    failing = bool(step and any(check.objects and check.violations for check in step.checks))
    set_aside = bool(step and step.quarantine)
    selection = Selection(run.id, position, None, failing and not set_aside, set_aside)
    value = packed(*astuple(selection))
    looks = [
        button("View rows", Action.VIEW_ROWS, value),
        button("Download", Action.DOWNLOAD, value),
    ]
    if step and step.changes and step.changes.total:
        changed = packed(*astuple(Selection(run.id, position, changed=True)))
        looks.insert(0, button("View changes", f"{Action.VIEW_ROWS}:changes", changed))
    return looks


def for_open_rows(run: int, position: int) -> list[Block]:
    """Draws View rows and Dismiss for quarantined rows that are still open."""
    still_open = Selection(run, position, quarantined=True, still_open=True)
    return [
        button("View rows", Action.VIEW_ROWS, packed(*astuple(still_open))),
        button("Dismiss", Action.DISMISS_ROWS, packed(run, position)),
    ]


def for_feed(pipeline: str, batch: str | None) -> list[Block]:
    """Draws the buttons for trouble outside any run, with Skip batch if it is about one batch."""
    offered = [button("Details", Action.STATUS, pipeline)]
    return offered + [button("Skip batch", Action.SKIP, packed(pipeline, batch))] * bool(batch)


def for_pipeline(pipeline: PipelineStatus) -> Iterator[Block]:
    if can_run(pipeline):
        confirm = confirmation(f"Run {pipeline.name}?", of_running(pipeline.file), "Run")
        action = f"{Action.RUN}:{pipeline.run.id if pipeline.run else 0}"
        yield button("Run now", action, pipeline.name, confirm=confirm)
    if can_resume(pipeline):
        yield button("Resume", Action.RESUME, pipeline.name)


def dismiss_item(notice: int) -> Block:
    return button("Dismiss", Action.DISMISS_ITEM, str(notice))


def snooze(notice: int) -> Block:
    labels = {
        packed(notice, hours): f"Mute repeats for {label}" for hours, label in SNOOZE_HOURS.items()
    }
    return select(Action.SNOOZE, labels, "Snooze repeats")


def acknowledge(*, item: str | None = None, notice: int | None = None) -> Block:
    action = f"{Action.ACKNOWLEDGE}:notice" if notice else Action.ACKNOWLEDGE
    return button("Acknowledge", action, item or str(notice))


def review(notice: int) -> Block:
    return button("Review", Action.REVIEW, str(notice))

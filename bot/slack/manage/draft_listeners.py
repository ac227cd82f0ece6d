"""`/gatepost rules`: what each click and form does to a person's draft."""

import json
from collections.abc import Callable, Iterable
from typing import TypeVar

from gatepost.bot.slack.arguments import Arguments
from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.layout.buttons import packed
from gatepost.bot.slack.layout.phrases import brief
from gatepost.bot.slack.layout.rule_buttons import Click, tag
from gatepost.bot.slack.manage import forms
from gatepost.bot.slack.manage.cards import (
    already_broken,
    back,
    list_screen,
    meaning,
    pipeline_chooser,
)
from gatepost.bot.slack.manage.draft_review import review_screen
from gatepost.bot.slack.manage.progress import show_done, show_when_ready
from gatepost.bot.slack.visit import Visit
from gatepost.bot.views.statuses import mark
from gatepost.engine.controls.facts import ControlStatus
from gatepost.engine.editing import drafts
from gatepost.engine.editing.changes import Change, items
from gatepost.engine.editing.descriptions import definitions
from gatepost.engine.editing.draft_trials import try_suggestion
from gatepost.engine.editing.suggestions import suggestions
from gatepost.engine.english import count
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.history.permissions import Actor, require_admin
from gatepost.engine.history.records import get_run
from gatepost.engine.project.overlay import Address, Item
from gatepost.engine.workspace import Workspace

_T = TypeVar("_T")
_MOST_FAILURES = 40


async def rules_command(visit: Visit, arguments: Arguments) -> None:
    await _open(visit, arguments.rest())


async def _open(visit: Visit, pipeline: str) -> None:
    await visit.open_placeholder("Rules")
    await visit.show(await visit.call(_opening_screen, pipeline, visit.actor))


def _opening_screen(ws: Workspace, name: str, actor: Actor) -> Block:
    project = ws.project()
    names = list(project.pipelines)
    try:
        if name or len(names) <= 1:
            file = project.pipeline(name or next(iter(names), ""))
            return list_screen(ws, file.name, actor)
    except Refused as refusal:
        if not names:
            raise Refused("This project has no pipelines yet.") from None
        return pipeline_chooser(names, refusal.message)
    return pipeline_chooser(names, None)


async def open_rules(visit: Visit) -> None:
    await _open(visit, visit.value)


async def choose_pipeline(visit: Visit) -> None:
    await visit.show(await visit.call(_opening_screen, visit.answers["pipeline"], visit.actor))


async def _show_list(visit: Visit, note: str | None = None, page: int | None = None) -> None:
    page = visit.metadata.get("page", 0) if page is None else page
    pipeline = visit.metadata["pipeline"]
    await visit.show(await visit.call(list_screen, pipeline, visit.actor, page, note))


async def _show_review(visit: Visit, note: str | None = None) -> None:
    screen = visit.call(review_screen, visit.metadata["pipeline"], visit.actor, note)
    await show_when_ready(visit, screen, b.one_moment("Review your draft"))


async def turn(visit: Visit) -> None:
    await _show_list(visit, page=int(visit.value))


async def review(visit: Visit) -> None:
    await _show_review(visit)


async def catalogue(visit: Visit) -> None:
    pipeline, step = visit.metadata["pipeline"], visit.value or None
    await visit.show(await visit.call(forms.catalogue, pipeline, visit.actor, step))


async def new(visit: Visit) -> None:
    pipeline, step = visit.metadata["pipeline"], visit.metadata["step"]
    await visit.show(await visit.call(forms.new_form, pipeline, visit.actor, visit.value, step))


def _tagged(things: Iterable[_T], wanted: str, key: Callable[[_T], object]) -> _T:
    for thing in things:
        if tag(key(thing)) == wanted:
            return thing
    raise Refused("That has changed in the meantime. This is how things stand now.")


async def card(visit: Visit) -> None:
    verb, wanted = visit.value.split()
    try:
        form = await visit.call(_on_card, visit.metadata["pipeline"], verb, wanted, visit.actor)
    except GatepostError as error:
        await _show_list(visit, _warning(error))
    else:
        await (visit.show(form) if form else _show_list(visit))


def _on_card(ws: Workspace, pipeline: str, verb: str, wanted: str, actor: Actor) -> Block | None:
    draft = drafts.get_draft(ws, pipeline, actor)
    item = _tagged(items(draft.file), wanted, lambda item: item.address)
    if verb == "edit":
        if item in items(draft.live):
            require_admin(ws.settings(), actor, "edit a control")
        return forms.edit_form(ws, draft.file, actor, item)
    if verb == "undo":
        drafts.undo(ws, pipeline, item.address, actor)
        return None
    switched_on = {key: value for key, value in item.options.items() if key != "enabled"}
    options = {"on": switched_on, "off": item.options | {"enabled": "false"}, "remove": None}[verb]
    drafts.amend(ws, pipeline, [Change(item.address, item.type, options, item.options)], actor)
    return None


def _warning(error: GatepostError) -> str:
    return f"{mark('warning')} {error.message}"


async def save(visit: Visit) -> None:
    pipeline, key = visit.metadata["pipeline"], visit.metadata["form"]
    draft, address = await visit.call(forms.save, pipeline, key, visit.answers, visit.actor)
    if draft.clashes or visit.metadata["then_review"]:
        await _show_review(visit)
    else:
        await visit.show(await visit.call(list_screen, pipeline, visit.actor, showing=address))


async def switch_mode(visit: Visit) -> None:
    form, answers = visit.metadata["form"], visit.answers
    await visit.show(await visit.call(forms.redrawn, form, answers, visit.actor))


async def open_suggestion(visit: Visit) -> None:
    form = visit.call(_suggested_form, visit.metadata["pipeline"], visit.value, visit.actor)
    try:
        await show_when_ready(visit, form, b.one_moment("Add a check"))
    except GatepostError as error:
        await _show_list(visit, _warning(error))


def _suggested_form(ws: Workspace, pipeline: str, wanted: str, actor: Actor) -> Block:
    file = drafts.get_draft(ws, pipeline, actor).file
    chosen = _tagged(suggestions(file.definition), wanted, lambda suggestion: suggestion)
    [(type_, options)], result = chosen.check.items(), try_suggestion(ws, file, chosen)
    note = already_broken(result.message) if result and result.status == "failed" else ""
    return forms.new_form(ws, pipeline, actor, type_, chosen.step, options, note)


async def _revise(visit: Visit, revision: Callable[[Workspace, drafts.Draft], object]) -> None:
    def revise(ws: Workspace) -> None:
        revision(ws, drafts.get_draft(ws, visit.metadata["pipeline"], visit.actor))

    try:
        await visit.call(revise)
    except GatepostError as error:
        await _show_review(visit, _warning(error))
    else:
        await _show_review(visit)


async def undo(visit: Visit) -> None:
    def revision(ws: Workspace, draft: drafts.Draft) -> None:
        change = _tagged(draft.outcome.effective, visit.value, lambda change: change.address)
        drafts.undo(ws, draft.live.name, change.address, visit.actor)

    await _revise(visit, revision)


async def settle(visit: Visit) -> None:
    def revision(ws: Workspace, draft: drafts.Draft) -> None:
        verb, wanted = visit.value.split()
        clash = _tagged(draft.clashes, wanted, lambda clash: clash.change)
        drafts.settle(ws, draft.live.name, clash.change, visit.actor, insist=verb == "mine")

    await _revise(visit, revision)


async def discard(visit: Visit) -> None:
    await visit.call(drafts.discard, visit.metadata["pipeline"], visit.actor)
    await _show_list(visit, "Your draft was discarded.")


async def publish(visit: Visit) -> None:
    pipeline, version = visit.metadata["pipeline"], visit.metadata["version"]
    try:
        sentences = await visit.change(drafts.publish, pipeline, version, visit.actor)
    except GatepostError as error:
        await _show_review(visit, _warning(error))
        return
    headline = f"Published {count(len(sentences), 'change')} to {pipeline}"
    advice = "New runs use this. A run that has stopped keeps its own rules until you press Rerun."
    await show_done(visit, pipeline, headline, sentences, advice)


async def edit_check(visit: Visit) -> None:
    """Answers Edit check on a failure's notice."""
    await visit.open_placeholder("Edit a check")
    await edit_failed(visit)


async def edit_failed(visit: Visit) -> None:
    run, position, *chosen = json.loads(visit.value)
    await visit.show(await visit.call(_failed_screen, run, position, chosen, visit.actor))


def _failed_screen(
    ws: Workspace, run_id: int, position: int, chosen: list[str], actor: Actor
) -> Block:
    """The form of what failed there or, where several things did, a choice of them."""
    require_admin(ws.settings(), actor, "edit a check")
    run = get_run(ws, run_id)
    file = drafts.get_draft(ws, run.pipeline, actor).file
    found = {
        Address("check", result.id, step.name): result.message
        for step in run.steps
        for result in step.checks
        if step.position == position and result.objects
    } | {
        Address("control", control.id): control.message or ""
        for control in run.controls
        if control.position == position and control.status is ControlStatus.AT_RISK
    }
    failed: dict[Address, tuple[Item, str]] = {
        item.address: (item, f"{mark('failed')} In run {run.id}: {brief(found[item.address])}")
        for item in items(file)
        if item.address in found and (not chosen or tag(item.address) in chosen)
    }
    if not failed:
        note = f"What failed in run {run.id} is no longer among the rules, or in your draft."
        return list_screen(ws, file.name, actor, note=note)
    if len(failed) == 1:
        return forms.edit_form(ws, file, actor, *next(iter(failed.values())))
    defined = definitions(file)
    blocks = [
        b.section(
            f"{meaning(item, defined[address])}\n{failure}",
            b.button("Edit", Click.EDIT_FAILED, packed(run.id, position, tag(address))),
        )
        for address, (item, failure) in list(failed.items())[:_MOST_FAILURES]
    ]
    return b.modal("Which check?", [*blocks, b.actions(back())], metadata={"pipeline": file.name})

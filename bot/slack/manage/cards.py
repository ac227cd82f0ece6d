"""The list of a pipeline's Data Checks, checks, Checkpoints and controls, a card for each."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.layout.phrases import brief
from gatepost.bot.slack.layout.rule_buttons import Click, Form, tag
from gatepost.bot.slack.manage.inputs import title
from gatepost.bot.views.statuses import mark, when
from gatepost.engine.config.fields import Definition, Switchable
from gatepost.engine.editing.changes import Change, items
from gatepost.engine.editing.descriptions import definitions, describe, is_on
from gatepost.engine.editing.draft_trials import broken_suggestions
from gatepost.engine.editing.drafts import Draft, get_draft
from gatepost.engine.editing.suggestions import suggestions
from gatepost.engine.english import capital, count
from gatepost.engine.history.permissions import Actor
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.project.overlay import Address, Item
from gatepost.engine.workspace import Workspace

PAGE_CARDS = 20
_MOST_SUGGESTIONS = 5
_KINDS = {
    "data_check": "Data Check",
    "checkpoint": "Checkpoint",
    "custom": "Custom SQL",
    "column": "Column type",
}


def kind(type_: str) -> str:
    return _KINDS.get(type_) or title(type_)


def meaning_when_on(item: Item, definition: Definition) -> str:
    """Says what it does. A check's sentence names its subject, and the others get their kind."""
    words = describe(definition)
    words = {
        "check": capital(words),
        "column": f"{item.address.id} is {words}",
    }.get(item.address.part, f"{kind(item.type)}: {words}")
    return brief(words)


def meaning(item: Item, definition: Definition) -> str:
    return "⏸️ Switched off · " * (not is_on(definition)) + meaning_when_on(item, definition)


def heading(file: PipelineFile, address: Address) -> str:
    if address.part in ("control", "column"):
        return f"{address.part.capitalize()}s"
    name, names = address.step or address.id, file.definition.step_names
    return f"Step {names.index(name) + 1} of {len(names)} · {name}" if name in names else name


def banner(text: str | None) -> list[Block]:
    return [b.quote(text)] if text else []


def back(page: int = 0) -> Block:
    return b.button("All rules", Click.LIST, str(page))


def pipeline_field(names: Sequence[str], chosen: str | None) -> Block:
    fits = len(names) <= b.MOST_OPTIONS and all(len(name) <= 150 for name in names)
    element = b.select("value", dict(zip(names, names, strict=True)), "Choose", chosen)
    return b.field("pipeline", "Pipeline", element if fits else b.text_input(chosen))


def pipeline_chooser(names: Sequence[str], note: str | None) -> Block:
    blocks = [*banner(note), pipeline_field(names, None)]
    return b.modal("Rules", blocks, callback=Form.PIPELINE, submit="Open")


def list_screen(
    ws: Workspace,
    pipeline: str,
    actor: Actor,
    page: int = 0,
    note: str | None = None,
    showing: Address | None = None,
) -> Block:
    """Draws the pipeline's rules with this person's draft. `showing` turns to that card's page."""
    draft = get_draft(ws, pipeline, actor)
    file = draft.file
    # A schema can be long, so of its columns only those that were marked here get a card.
    edited = {edit.address for edit in file.edits}
    cards = [i for i in items(file) if i.address.part != "column" or i.address in edited]
    addresses = [item.address for item in cards]
    page = addresses.index(showing) // PAGE_CARDS if showing in addresses else page
    page = min(page, max(len(cards) - 1, 0) // PAGE_CARDS)
    blocks = banner(note)
    if draft.size:
        review = b.button("Review and publish", Click.REVIEW, style="primary")
        waiting = f"✏️ Your draft holds {count(draft.size, 'change')}, not live yet."
        blocks.append(b.section(waiting, review))
    blocks.append(
        b.actions(
            b.button("Add a rule in words", Click.WORDS),
            b.button("Add from the catalogue", Click.CATALOGUE),
        )
    )
    is_admin = actor.member in ws.settings().admins
    shown = cards[page * PAGE_CARDS :][:PAGE_CARDS]
    blocks += _cards(draft, shown, is_admin, file.settings.parameter_texts(ws.env))
    if not cards:
        blocks.append(b.section(f"{file.name} has no checks, Checkpoints or controls yet."))
    blocks += [*_turning(page, len(cards)), *_suggested(ws, file)]
    if not is_admin:
        blocks.append(b.context("Members add checks. Changing or removing one takes an admin."))
    return b.modal(f"Rules of {file.name}", blocks, metadata={"pipeline": file.name, "page": page})


def _cards(
    draft: Draft, shown: Sequence[Item], is_admin: bool, parameters: Mapping[str, str]
) -> Iterator[Block]:
    file, last = draft.file, None
    defined, drafted = definitions(file), {c.address: c for c in draft.outcome.effective}
    for item in shown:
        yield b.divider()
        if (group := heading(file, item.address)) != last:
            yield b.lines([b.bold(last := group)])
        definition, change = defined[item.address], drafted.get(item.address)
        own = change is not None and change.seen is None
        menu = _menu(item, definition, change) if is_admin or own else None
        yield b.section(meaning(item, definition), menu)
        bound = dict.fromkeys(re.findall(r"\$(\w+)", json.dumps(item.options)))
        facts = [item.address.id] if item.address.part in ("check", "control") else []
        facts += [f"${name} is {parameters[name]}" for name in bound if name in parameters]
        if facts := [*facts, *_origin(file, item.address, change)]:
            yield b.context(brief(" · ".join(facts)))


def _origin(file: PipelineFile, address: Address, change: Change | None) -> list[str]:
    if change:
        return [f"✏️ {'new' if change.seen is None else 'changed'} in your draft"]
    return [
        f"{'added' if edit.replaced is None else 'changed'} by {edit.author} on "
        + when(datetime.fromisoformat(edit.at), file.zone)
        for edit in file.edits
        if edit.address == address and edit.at
    ]


def _menu(item: Item, definition: Definition, change: Change | None) -> Block:
    switch = {"off": "Switch off"} if is_on(definition) else {"on": "Switch on"}
    verbs = {"edit": "Edit", **(switch if isinstance(definition, Switchable) else {})}
    verbs["remove"] = "Remove"
    verbs |= {"undo": "Undo my change"} if change and change.seen is not None else {}
    options = [b.option(f"{verb} {tag(item.address)}", label) for verb, label in verbs.items()]
    return {"type": "overflow", "action_id": Click.CARD, "options": options}


def _turning(page: int, cards: int) -> Iterator[Block]:
    pages = -(-cards // PAGE_CARDS)
    turns = [
        b.button(label, f"{Click.LIST}:{label}", str(to))
        for label, to in (("Previous", page - 1), ("Next", page + 1))
        if 0 <= to < pages
    ]
    if turns:
        yield b.actions(*turns)
        yield b.context(f"Page {page + 1} of {pages}")


def already_broken(message: str) -> str:
    return f"{mark('warning')} Today's data already breaks this: {brief(message)}."


def _suggested(ws: Workspace, file: PipelineFile) -> Iterator[Block]:
    if offered := suggestions(file.definition):
        yield b.divider()
        yield b.lines([b.bold("💡 Suggested checks")])
        shown = offered[:_MOST_SUGGESTIONS]
        broken = broken_suggestions(ws, file, shown)
        for number, each in enumerate(shown):
            add = b.button("Add", Click.SUGGESTION, tag(each))
            yield b.section(brief(f"Passes when {each.condition}"), add)
            if number in broken:
                yield b.context(already_broken(broken[number]))
        if more := len(offered) - len(shown):
            yield b.context(f"There will be {more:,} more here after these.")

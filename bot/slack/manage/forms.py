"""The catalogue, and the form that adds or edits one thing."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block
from gatepost.bot.slack.layout.phrases import brief
from gatepost.bot.slack.layout.rule_buttons import Click, Form
from gatepost.bot.slack.manage import inputs
from gatepost.bot.slack.manage.cards import back, kind, meaning
from gatepost.bot.slack.text import escape
from gatepost.bot.slack.visit import InvalidAnswers
from gatepost.engine.checks.registry import CHECKS
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.controls.base import Control
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.controls.registry import CONTROLS
from gatepost.engine.editing import drafts
from gatepost.engine.editing.changes import Change, definition_of, free_step_name, items
from gatepost.engine.editing.descriptions import definitions
from gatepost.engine.editing.draft_trials import stored_subject
from gatepost.engine.editing.places import Place, by_preference, place_at, places
from gatepost.engine.english import listing
from gatepost.engine.errors import GatepostError, Mistakes
from gatepost.engine.history.permissions import Actor
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.project.overlay import Address, Item, item_at
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.tables.table import matching_names
from gatepost.engine.workspace import Workspace

_NAME, _AFTER, _COLUMN = "@name", "@after", "@column"
_KEEP_THE_MEANING = ("prompt", "severity", "allow_empty", "enabled", "tolerance")
_NOUNS = {"check": "a check", "control": "a control", "column": "a column type"}


def place_chooser(action: str, pipeline: Pipeline, chosen: Place, subject: str) -> Block:
    others = [place for place in places(pipeline) if place != chosen][: b.MOST_OPTIONS]
    menu = b.select(action, {place.step: place.label for place in others}, "Put it elsewhere")
    return b.section(f"{subject} goes {chosen.label}.", menu if others else None)


def catalogue(ws: Workspace, pipeline: str, actor: Actor, step: str | None) -> Block:
    definition = drafts.get_draft(ws, pipeline, actor).file.definition
    place = place_at(definition, step) if step else by_preference(definition)[0]
    blocks = [
        b.header("Checks"),
        place_chooser(Click.CATALOGUE, definition, place, "A new check"),
        *([b.context(f"⚠️ {place.caveat}")] if place.caveat else []),
        *map(_entry, CHECKS),
    ]
    if actor.member in ws.settings().admins:
        blocks += [b.divider(), b.header("Sign-off and controls"), _entry("checkpoint")]
        blocks += [_entry(name) for name, cls in CONTROLS.items() if _suits(cls, definition)]
        blocks += [b.divider(), b.header("Data and parameters")]
        blocks += map(_entry, ("remove_duplicates", "column", "parameter"))
    metadata = {"pipeline": pipeline, "step": place.step}
    return b.modal("Catalogue", [*blocks, b.actions(back())], metadata=metadata)


def _entry(type_: str) -> Block:
    """Draws one entry of the catalogue. Its words are the product's own, so they may be markup."""
    words = escape(f"*{kind(type_)}*\n{inputs.prose(definition_of(type_).__doc__)}")
    text = {"type": "mrkdwn", "text": words, "verbatim": True}
    return {"type": "section", "text": text, "accessory": b.button("Add", Click.NEW, type_)}


def _suits(control: type[Control], pipeline: Pipeline) -> bool:
    """Returns whether the pipeline can have the control. Some need a feed or registered columns."""
    if pipeline.feed or any(field.is_required() for field in control.model_fields.values()):
        return True
    return not control.model_construct().mistakes(pipeline.step_names, None, bool(pipeline.columns))


def new_form(
    ws: Workspace,
    pipeline: str,
    actor: Actor,
    type_: str,
    step: str,
    options: Raw | None = None,
    note: str = "",
) -> Block:
    """Draws the form that adds something.

    With `options` it opens filled in, and saving leads straight to the review.
    """
    file = drafts.get_draft(ws, pipeline, actor).file
    lead, about = [], kind(type_)
    if type_ in CHECKS:
        place = place_at(file.definition, step)
        name = place.step if place.data_check else free_step_name(file, "checks")
        after = None if place.data_check else place.step
        change = Change(Address("check", "", name), type_, {}, after=after)
        about += f", {place.label}"
    elif type_ in CONTROLS:
        change = Change(Address("control", ""), type_, {})
    elif type_ == "parameter":
        change = Change(Address("parameter", ""), type_, {})
    elif type_ == "column":
        change, lead = Change(Address("column", ""), type_, {}), [_column_field(ws, file)]
    else:
        change, lead = Change(Address("step", ""), type_, {}), list(_step_fields(file, type_))
    summary = b.lines([b.bold(about)], inputs.prose(definition_of(type_).__doc__), note)
    return _form(
        ws, file, actor, change, [summary, *lead], options or {}, then_review=bool(options)
    )


def _step_fields(file: PipelineFile, type_: str) -> Iterator[Block]:
    steps = file.definition.steps
    names = [SOURCE, *file.definition.step_names]
    before_output = next((i for i, s in enumerate(steps) if s.output or s.send), len(steps))
    stem, after = (
        ("sign-off", names[before_output]) if type_ == "checkpoint" else ("dedupe", SOURCE)
    )
    labels = {name: name for name in names[: b.MOST_OPTIONS]}
    yield b.field(_NAME, "Name", b.text_input(free_step_name(file, stem)))
    yield b.field(_AFTER, "After the step", b.select("value", labels, "Choose", after))


def _column_field(ws: Workspace, file: PipelineFile) -> Block:
    names = _columns_at(ws, file, 1)
    fits = 0 < len(names) <= b.MOST_OPTIONS and all(len(name) <= 150 for name in names)
    menu = b.select("value", {name: name for name in names}, "Choose") if fits else b.text_input()
    return b.field(_COLUMN, "Column", menu)


def _columns_at(ws: Workspace, file: PipelineFile, position: int) -> list[str]:
    stored = stored_subject(ws, file, position)
    columns = stored[1].table.columns if stored else ()
    return [column.name for column in columns if not (column.private and column.doubtful)]


def edit_form(
    ws: Workspace, file: PipelineFile, actor: Actor, item: Item, failure: str | None = None
) -> Block:
    """Draws the form that edits an item. After a `failure`, saving leads straight to the review."""
    now = meaning(item, definitions(file)[item.address])
    lead = [b.lines([b.bold(now)], failure or ""), b.context(brief(str(item.address)))]
    change = Change(item.address, item.type, item.options, item.options)
    return _form(ws, file, actor, change, lead, item.options, then_review=failure is not None)


def _form(
    ws: Workspace,
    file: PipelineFile,
    actor: Actor,
    change: Change,
    lead: list[Block],
    shown: Raw,
    *,
    then_review: bool,
) -> Block:
    parameters = file.settings.parameter_texts(ws.env)
    if parameters and change.type in (*CHECKS, *CONTROLS, "data_check", "checkpoint"):
        known = listing((f"${name} (now {value})" for name, value in parameters.items()), "or")
        lead = [*lead, b.context(f"In place of any number, you can type {known}.")]
    content = {
        "pipeline": file.name,
        "change": asdict(change),
        "offered": _offered(ws, file, change),
        "shown": shown,
        "lead": lead,
        "then_review": then_review,
    }
    return _drawn(ws, content, actor)


def _drawn(ws: Workspace, content: Raw, actor: Actor) -> Block:
    change, then_review = drafts.change_from(content["change"]), content["then_review"]
    fields = _fields(content, content["shown"])
    fields.sort(key=lambda field: field.key not in (change.seen or {}) and field.key != "mode")
    blocks = list(inputs.blocks_for(fields, content["shown"]))
    if _modes(change.type):
        blocks[0] |= {"dispatch_action": True}
        blocks[0]["element"] |= {"action_id": Click.MODE}
    noun = _NOUNS.get(change.address.part) or f"a {kind(change.type)}"
    noun = "a step" if change.type == "remove_duplicates" else noun
    key = drafts.remember_form(ws, content, actor)
    return b.modal(
        f"{'Add' if change.seen is None else 'Edit'} {noun}",
        [*content["lead"], *blocks, b.actions(back())],
        callback=Form.SAVE,
        submit="Review" if then_review else "Save to draft",
        metadata={"pipeline": content["pipeline"], "form": key, "then_review": then_review},
    )


def _modes(type_: str) -> Mapping[str, tuple[str, ...]]:
    return CONTROLS[type_].options_by_mode if type_ in CONTROLS else {}


def _of_other_modes(type_: str, options: Raw) -> set[str]:
    if not (modes := _modes(type_)):
        return set()
    chosen = options.get("mode", definition_of(type_).model_fields["mode"].default)
    return {key for mode, keys in modes.items() if mode != chosen for key in keys}


def _fields(content: Raw, options: Raw) -> list[inputs.Input]:
    type_ = content["change"]["type"]
    hidden = _of_other_modes(type_, options)
    return [
        f for f in inputs.inputs_of(definition_of(type_), content["offered"]) if f.key not in hidden
    ]


def _answered(content: Raw, answers: Mapping[str, Any]) -> Raw:
    return inputs.read(_fields(content, content["shown"]), content["shown"], answers)


def redrawn(ws: Workspace, key: str, answers: Mapping[str, Any], actor: Actor) -> Block:
    """The form with the fields of the mode that is now chosen, and all that was typed so far."""
    content = drafts.recall_form(ws, key, actor)
    return _drawn(ws, content | {"shown": _answered(content, answers)}, actor)


def _with_access(file: PipelineFile) -> list[str]:
    """Returns the members, and the whole groups, that may see the pipeline."""
    settings, access = file.settings, file.definition.access
    inside = set(settings.let_in([access] if access else []))
    return [name for name in settings.names if inside.issuperset(settings.expanded([name]))]


def _offered(ws: Workspace, file: PipelineFile, change: Change) -> dict[str, list[str]]:
    definition, address = file.definition, change.address
    if address.part == "control":
        steps = {key: [SOURCE, *definition.step_names] for key in ("step", "from", "to")}
        return steps | {"approvers": _with_access(file)}
    if change.type == "remove_duplicates":
        # A new step's place is chosen in the form, so its columns are not known yet.
        at = definition.step_names.index(address.id) + 1 if address.id else None
        return dict.fromkeys(("only", "except"), _columns_at(ws, file, at)) if at else {}
    if address.part != "check":
        return {"approvers": _with_access(file)}
    position = place_at(definition, change.after or address.step).position
    earlier = [step.name for step in definition.steps[: position - 1] if step.makes_table]
    tables = [*definition.inputs, *sorted(definition.other_parts), SOURCE, *earlier]
    columns = _columns_at(ws, file, position)
    return {"with": tables} | dict.fromkeys(("column", "columns", "by_day"), columns)


def save(
    ws: Workspace, pipeline: str, key: str, answers: Mapping[str, Any], actor: Actor
) -> tuple[drafts.Draft, Address | None]:
    """Puts a form's answers in the draft, and says which card they are on.

    Raises InvalidAnswers.
    """
    content = drafts.recall_form(ws, key, actor)
    change = drafts.change_from(content["change"])
    options, seen = _answered(content, answers), change.seen or {}
    hidden = _of_other_modes(change.type, options)
    options = {key: value for key, value in options.items() if key not in hidden}
    altered = {key for key in {**seen, **options} if options.get(key) != seen.get(key)}
    if altered - {*_KEEP_THE_MEANING} and "prompt" not in altered:
        # Notices would go on quoting words that described the earlier rule.
        options.pop("prompt", None)
    if _COLUMN in answers:
        change, options = _column_change(
            drafts.get_draft(ws, pipeline, actor).file, options, answers
        )
    changes = _changes(change, options, answers)
    try:
        draft = drafts.amend(ws, pipeline, changes, actor)
    except GatepostError as error:
        about_name = _NAME in answers and (
            not isinstance(error, Mistakes) or error.mistakes[0].path[-1:] == ("name",)
        )
        found = inputs.complaints(_fields(content, options), error, answers)
        raise InvalidAnswers({_NAME: " ".join(found.values())} if about_name else found) from None
    added = [each.address for each in draft.outcome.effective if each.seen is None]
    return draft, change.address if change.address.id else next(reversed(added), None)


def _column_change(
    file: PipelineFile, options: Raw, answers: Mapping[str, Any]
) -> tuple[Change, Raw]:
    """Returns the change that marks a column.

    A column that is registered already keeps its spelling and its other marks.
    """
    if not (name := (answers[_COLUMN] or "").strip()):
        raise InvalidAnswers({_COLUMN: "Name the column."})
    address = Address("column", next(iter(matching_names(name, file.definition.columns)), name))
    item = item_at(items(file), address)
    seen = item.options if item else None
    return Change(address, "column", {}, seen), (seen or {}) | options


def _changes(change: Change, options: Raw, answers: Mapping[str, Any]) -> list[Change]:
    if change.type == "parameter":
        name = options.pop("name", "").removeprefix("$")
        return [Change(Address("parameter", name), change.type, options)]
    if _NAME in answers:
        if not (name := (answers[_NAME] or "").strip()):
            raise InvalidAnswers({_NAME: "Give it a name."})
        return [Change(Address("step", name), change.type, options, after=answers[_AFTER])]
    step = Change(Address("step", change.address.step), "data_check", {}, after=change.after)
    return [*([step] if change.after else []), replace(change, options=options, after=None)]

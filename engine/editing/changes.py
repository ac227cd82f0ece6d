"""Works out what a pipeline would become with some changes. Nothing here stores anything."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import pairwise, product
from typing import TypeVar

from pydantic import Field

from gatepost.engine.checks.base import Check
from gatepost.engine.checks.registry import CHECKS
from gatepost.engine.config.fields import Definition, Text, parameter_values
from gatepost.engine.config.yaml_reader import Document, Raw
from gatepost.engine.controls.base import Control
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.controls.registry import CONTROLS
from gatepost.engine.errors import Mistake, Mistakes, Refused
from gatepost.engine.project.lint import sql_mistakes
from gatepost.engine.project.loader import PipelineFile, bound, with_edits
from gatepost.engine.project.overlay import Address, Edit, Item, item_at, items_of, replaced_by
from gatepost.engine.project.settings import ParameterName
from gatepost.engine.project.steps import Checkpoint, DataCheck, RemoveDuplicates
from gatepost.engine.store.database import stamp
from gatepost.engine.tables.options import ColumnType


@dataclass(frozen=True)
class Change:
    """Adds, rewrites or removes one item. Every value in `options` is text, as in the YAML."""

    address: Address
    """For a new check or control, leave its id empty and one is made."""
    type: str
    options: Raw | None
    """None removes it."""
    seen: Raw | None = None
    """The options that the person was looking at. None adds it."""
    after: str | None = None
    """The step, or `source`, that a new step follows."""
    words: str | None = None


class NewParameter(Definition):
    """A value that any pipeline's checks can use as `$name`, and that is changed in one place."""

    name: ParameterName = Field(description="Letters, digits and underscores.")
    value: Text = Field(description="A number, text or a date.")


class ColumnMark(Definition):
    """Registers a column of the source with its type. Data that does not fit is refused."""

    type: ColumnType = Field(description="`id`, `percentage` and `currency` also suggest checks.")


_Made = TypeVar("_Made", bound=Definition)
_OTHER_TYPES: dict[str, type[Definition]] = {
    "data_check": DataCheck,
    "checkpoint": Checkpoint,
    "remove_duplicates": RemoveDuplicates,
    "column": ColumnMark,
    "parameter": NewParameter,
}


class EditConflict(Refused):
    """The item is no longer what the person was looking at."""


@dataclass(frozen=True)
class EditedPipeline:
    file: PipelineFile
    effective: tuple[Change, ...]
    """The changes with their ids filled in, without those that ask for what is so already."""
    positions: tuple[int, ...]
    """Where each of them was among the changes given."""


def items(file: PipelineFile) -> list[Item]:
    """The columns, checks, steps and controls in force that an edit can change."""
    return items_of(file.raw, file.definition)


def definition_of(type_: str) -> type[Definition]:
    return {**_OTHER_TYPES, **CHECKS, **CONTROLS}[type_]


def known_as(change: Change, file: PipelineFile, env: str | None, today: date) -> str:
    """Returns what people call the changed item. A check goes by its words, and not its id."""
    if change.address.part != "check":
        return str(change.address)
    options = change.seen or change.options or {}
    parameters = parameter_values(file.settings.parameter_texts(env), today)
    words = options.get("prompt")
    with suppress(Mistakes):
        document = Document(file.name, options, {})
        words = document.validated(CHECKS[change.type], parameters=parameters).words
    name = f'the check "{words}"' if words else f"a check of type {change.type}"
    return f"{name} in {change.address.step}"


def free_step_name(file: PipelineFile, stem: str) -> str:
    definition = file.definition
    parts = definition.feed.all_parts if definition.feed else ()
    removed = (item.address.id for item in file.written)
    tables = (*definition.step_names, *definition.inputs, *parts, *removed)
    return _free_name(stem, {name.lower() for name in tables})


def _free_name(stem: str, taken: set[str]) -> str:
    names = (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def applied(
    file: PipelineFile, changes: Sequence[Change], env: str | None, now: datetime, author: str
) -> EditedPipeline:
    """Returns the pipeline with the changes made.

    Raises Mistakes, or EditConflict if somebody else got there first.
    """
    today = now.date()
    work = _Work(file, env, today)
    effective = {
        position: change
        for position, change in enumerate(map(work.named, changes))
        if work.take(change, author, stamp(now))
    }
    try:
        texts = work.settings.parameter_texts(env)
        changed = with_edits(
            replace(file, settings=work.settings), work.ordered_edits(), texts, today
        )
    except Mistakes:
        removed = [c.address.id for c in changes if c.address.part == "step" and c.options is None]
        for control, name in product(file.definition.controls, removed):
            if name in control.steps_named and Address("control", control.key) in work.live:
                raise Refused(f"A control watches {name}. Edit or remove it first.") from None
        raise
    known = {mistake.message for mistake in _later_mistakes(file, today)}
    if fresh := [m for m in _later_mistakes(changed, today) if m.message not in known]:
        raise Mistakes([replace(mistake, file=file.name, line=None) for mistake in fresh])
    return EditedPipeline(changed, tuple(effective.values()), tuple(effective))


def _later_mistakes(file: PipelineFile, today: date) -> list[Mistake]:
    """Finds the mistakes that loading does not: bad SQL, and the values of other environments."""
    found, settings = list(sql_mistakes(file, today)), file.settings
    document = replace(file.document, raw=file.raw)
    for env in (None, *settings.environments):
        try:
            bound(document, settings, settings.parameter_texts(env), today)
        except Mistakes as error:
            where = f"in {env}" if env else "with no environment"
            found += [replace(m, message=f"{where}, {m.message}") for m in error.mistakes]
    return found


class _Work:
    """The items and edits, as changes are made to them one by one."""

    def __init__(self, file: PipelineFile, env: str | None, today: date) -> None:
        self.file, self.env, self.today = file, env, today
        self.settings = file.settings
        """With the parameters that the changes so far have created."""
        self.live = {item.address: item for item in items(file)}
        self.edits = {edit.address: edit for edit in file.edits}
        self.steps = [SOURCE, *file.definition.step_names]

    def named(self, change: Change) -> Change:
        if change.address.id or change.address.part == "parameter":
            return change
        beside = [
            item
            for item in (*self.live.values(), *self.file.written)
            if replace(item.address, id="") == change.address
        ]
        for item in beside:
            twin = _meaning(item.type, item.options) == _meaning(change.type, change.options or {})
            if twin and self.live.get(item.address) is item:
                return replace(change, address=item.address, options=item.options)
        id_ = _free_name(self._default_id(change), {item.address.id for item in beside})
        return replace(change, address=replace(change.address, id=id_))

    def _validated(self, definition: type[_Made], options: Raw) -> _Made:
        parameters = parameter_values(self.settings.parameter_texts(self.env), self.today)
        try:
            return Document(self.file.name, options, {}).validated(
                definition, parameters=parameters
            )
        except Mistakes as error:
            raise Mistakes([replace(mistake, line=None) for mistake in error.mistakes]) from None

    def _default_id(self, change: Change) -> str:
        made = self._validated(definition_of(change.type), change.options or {})
        if isinstance(made, Control):
            return made.key
        assert isinstance(made, Check)
        return f"{made.type}:{made.id_subject}" if made.id_subject else made.type

    def take(self, change: Change, author: str, at: str) -> bool:
        """Makes one change, and returns whether it made a difference."""
        if change.address.part == "parameter":
            return self._create_parameter(change)
        address, earlier = change.address, self.edits.get(change.address)
        item = self.live.get(address)
        if change.seen is None and address.part == "step" and self._is_taken(change, item):
            raise Refused(f'There is a step "{address.id}" already. Choose another name.')
        if (item and item.options) == change.options:
            return False
        if (item and item.options) != change.seen:
            who = f"{earlier.author} has" if earlier else "Somebody has"
            name = known_as(change, self.file, self.env, self.today)
            raise EditConflict(f"{who} {'changed' if item else 'removed'} {name} in the meantime.")
        if change.options is None:
            self._remove(address)
        else:
            self._put(change, change.options)
        written = self.file.written
        if change.options == replaced_by(address, change.options, written):
            self.edits.pop(address, None)
        else:
            replaced = replaced_by(address, change.options, written)
            words = change.words or (earlier.words if earlier else None)
            facts = (replaced, None, author, words, at)
            self.edits[address] = Edit(address, change.type, change.options, *facts)
        return True

    def _create_parameter(self, change: Change) -> bool:
        new = self._validated(NewParameter, {**(change.options or {}), "name": change.address.id})
        if (value := self.settings.parameters.get(new.name)) is None:
            self.settings = self.settings.with_parameter(new.name, new.value, "")
        elif value != new.value:
            raise Refused(
                f"There is a parameter {new.name} already. Choose another `name`, or change its "
                "value with /gatepost set."
            )
        return value is None

    def _is_taken(self, change: Change, item: Item | None) -> bool:
        """Returns whether a new step's name is in use.

        A step that an edit removed keeps its name, since the YAML still has it.
        """
        name = change.address.id
        if item is None:
            return name in self.steps or item_at(self.file.written, change.address) is not None
        follows = self.steps[self.steps.index(name) - 1]
        return (item.type, item.options, follows) != (change.type, change.options, change.after)

    def _put(self, change: Change, options: Raw) -> None:
        address = change.address
        if address.part == "check":
            step = self.live.get(Address("step", address.step))
            if step is None or step.type != "data_check":
                raise Refused(f'{self.file.name} has no Data Check "{address.step}".')
        if address.part == "step" and address.id not in self.steps:
            if change.after not in self.steps:
                raise Refused(f'{self.file.name} has no step "{change.after}".')
            self.steps.insert(self.steps.index(change.after) + 1, address.id)
        self.live[address] = Item(address, change.type, options)

    def _remove(self, address: Address) -> None:
        del self.live[address]
        if address.part == "step":
            self.steps.remove(address.id)
            self.live = {a: item for a, item in self.live.items() if a.step != address.id}
            self.edits = {a: edit for a, edit in self.edits.items() if a.step != address.id}

    def ordered_edits(self) -> list[Edit]:
        """Returns the edits with the new steps first, each tied to the step that it follows now."""
        edits, new_steps = dict(self.edits), []
        for after, name in pairwise(self.steps):
            if (edit := edits.get(Address("step", name))) and edit.replaced is None:
                new_steps.append(replace(edits.pop(edit.address), after=after))
        return [*new_steps, *edits.values()]


def _meaning(type_: str, options: Raw) -> tuple[str, Raw]:
    return type_, {key: value for key, value in options.items() if key != "prompt"}

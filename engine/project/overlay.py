"""Lays the edits made from Slack or the terminal over a pipeline's YAML."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from gatepost.engine.checks.runner import check_ids
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.errors import GatepostError
from gatepost.engine.project.pipeline import Pipeline

Part = Literal["check", "step", "control", "column", "parameter"]
EDITABLE_STEPS = ("data_check", "checkpoint", "remove_duplicates")


@dataclass(frozen=True)
class Address:
    """Names one thing that can be edited.

    `step` is a check's Data Check, or a parameter's environment. A step's `id` is its name.
    """

    part: Part
    id: str
    step: str = ""

    def __str__(self) -> str:
        return f"{self.id} in {self.step}" if self.step else self.id


@dataclass(frozen=True)
class Item:
    """A column, check, step or control that edits may change. `options` are the YAML's text.

    A Data Check's options leave out its checks, which are items of their own.
    """

    address: Address
    type: str
    options: Raw


@dataclass(frozen=True)
class Edit:
    address: Address
    type: str
    options: Raw | None
    """None for a removal."""
    replaced: Raw | None
    """What the YAML said when the edit was made. None for an addition."""
    after: str | None = None
    """The step that a new step follows."""
    author: str | None = None
    words: str | None = None
    at: str | None = None


def items_of(raw: Raw, pipeline: Pipeline) -> list[Item]:
    """Returns all that can be edited, in order. `pipeline` is `raw` validated."""
    items = [
        Item(
            Address("column", name),
            "column",
            {"type": spec} if isinstance(spec, str) and spec else spec or {},
        )
        for name, spec in (raw.get("columns") or {}).items()
    ]
    for written, step in zip(raw.get("steps", ()), pipeline.steps, strict=True):
        if step.kind in EDITABLE_STEPS:
            options = {k: v for k, v in (written[step.kind] or {}).items() if k != "checks"}
            items.append(Item(Address("step", step.name), step.kind, options))
        if step.data_check:
            ids = check_ids(step.data_check.checks)
            for id_, check in zip(ids, written["data_check"]["checks"], strict=True):
                items.append(_item(Address("check", id_, step.name), check))
    for written, control in zip(raw.get("controls", ()), pipeline.controls, strict=True):
        items.append(_item(Address("control", control.key), written))
    return items


def _item(address: Address, written: Raw) -> Item:
    [(type_, options)] = written.items()
    return Item(address, type_, {k: v for k, v in (options or {}).items() if k != "id"})


def item_at(items: Sequence[Item], address: Address) -> Item | None:
    return next((item for item in items if item.address == address), None)


def replaced_by(address: Address, options: Raw | None, items: Sequence[Item]) -> Raw | None:
    """Returns what these options replace. Removing a Data Check takes its checks too."""
    if (item := item_at(items, address)) is None:
        return None
    if options is None and item.type == "data_check":
        checks = [{i.type: i.options} for i in items if i.address.step == address.id]
        return {**item.options, "checks": checks}
    return item.options


def is_current(edit: Edit, written: Sequence[Item]) -> bool:
    """Whether the YAML still says what the edit replaced. Where it does not, the YAML wins."""
    item = item_at(written, edit.address)
    same_type = item is None or item.type == edit.type
    return same_type and replaced_by(edit.address, edit.options, written) == edit.replaced


def most_that_fit(
    addresses: Sequence[Address], attempt: Callable[[list[int]], object]
) -> list[int]:
    """Returns the positions of the edits that work together. `attempt` raises if they do not."""
    kept: list[int] = []

    def keep(*more: int) -> None:
        with suppress(GatepostError):
            attempt(together := sorted({*kept, *more}))
            kept[:] = together

    keep(*range(len(addresses)))
    before = -1
    while before < len(kept) < len(addresses):
        before = len(kept)
        for index, address in enumerate(addresses):
            if index not in kept:
                keep(index)
            # A new Data Check is whole only with one of its checks.
            if index not in kept and (step := Address("step", address.step)) in addresses:
                keep(addresses.index(step), index)
    return kept


def unshared(raw: Raw) -> Raw:
    """Copies YAML, and unlike deepcopy parts what aliases share, so an edit changes one place."""
    copy: Raw = json.loads(json.dumps(raw))
    return copy


def overlaid(raw: Raw, written: Sequence[Item], edits: Sequence[Edit]) -> Raw:
    """Returns the YAML with the edits made. Raises LookupError for one whose place is gone."""
    raw = unshared(raw)
    _pin_ids(raw, written, edits)
    for edit in edits:
        (_mark_column if edit.address.part == "column" else _apply)(raw, edit)
    return raw


def _pin_ids(raw: Raw, written: Sequence[Item], edits: Sequence[Edit]) -> None:
    """Writes out the default ids, which depend on columns and neighbours that edits may change."""
    listed = (edit.address for edit in edits if edit.address.part in ("check", "control"))
    for part, step in {(address.part, address.step) for address in listed}:
        ids = [i.address.id for i in written if (i.address.part, i.address.step) == (part, step)]
        if ids:
            entries = _entries_beside(raw, Address(part, "", step))
            for index, id_ in enumerate(ids):
                [(type_, options)] = entries[index].items()
                entries[index] = {type_: {**(options or {}), "id": id_}}


def _entries_beside(raw: Raw, address: Address) -> list[Any]:
    """Returns the YAML list that holds, or would hold, this item."""
    if address.part == "check":
        step = raw.get("steps", [])[_step_index(raw, address.step)]
        return step["data_check"]["checks"]  # type: ignore[no-any-return]
    return raw.setdefault("steps" if address.part == "step" else "controls", [])  # type: ignore[no-any-return]


def _step_index(raw: Raw, name: str) -> int:
    for index, step in enumerate(raw.get("steps", ())):
        if str(step["name"]) == name:
            return index
    raise LookupError(name)


def _mark_column(raw: Raw, edit: Edit) -> None:
    columns = raw["columns"] = raw.get("columns") or {}
    if edit.options is None:
        columns.pop(edit.address.id, None)
    else:
        is_short = edit.options.keys() == {"type"}
        columns[edit.address.id] = edit.options["type"] if is_short else dict(edit.options)


def _apply(raw: Raw, edit: Edit) -> None:
    address, entries = edit.address, _entries_beside(raw, edit.address)
    if address.part == "step":
        ids = [step["name"] for step in entries]
    else:
        ids = [next(iter(entry.values())).get("id") for entry in entries]
    index = ids.index(address.id) if address.id in ids else None
    if edit.options is None:
        if index is not None:
            del entries[index]
    elif address.part != "step":
        entry = {edit.type: {**edit.options, "id": address.id}}
        if index is None:
            entries.append(entry)
        else:
            entries[index] = entry
    else:
        if index is None:
            index = 0 if edit.after == SOURCE else _step_index(raw, edit.after or "") + 1
            entries.insert(index, {"name": address.id, edit.type: {"checks": []}})
        options = dict(edit.options)
        if edit.type == "data_check":
            options["checks"] = entries[index][edit.type]["checks"]
        entries[index] = {**entries[index], edit.type: options}

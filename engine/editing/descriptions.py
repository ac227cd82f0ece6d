"""Checks, controls and changes to them, in words."""

from typing import Any

from gatepost.engine.checks.base import Check
from gatepost.engine.checks.runner import checks_by_id
from gatepost.engine.config.fields import Definition, Switchable
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.controls.base import Control
from gatepost.engine.controls.calendar import span
from gatepost.engine.editing.changes import Change
from gatepost.engine.english import count, listing
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.project.overlay import EDITABLE_STEPS, Address
from gatepost.engine.project.steps import Checkpoint, DataCheck, RemoveDuplicates
from gatepost.engine.tables.options import ColumnSpec

_ON_FAIL = {"pause": "pauses the run", "flag": "flags the run", "quarantine": "sets bad rows aside"}
_SECRET_OPTIONS = ("webhook",)


def definitions(file: PipelineFile) -> dict[Address, Definition]:
    """Returns each item in force, with its parameters bound."""
    found: dict[Address, Definition] = {
        Address("column", name): spec for name, spec in file.definition.columns.items()
    }
    for step in file.definition.steps:
        if step.kind in EDITABLE_STEPS:
            found[Address("step", step.name)] = getattr(step, step.kind)
        for id_, check in checks_by_id(step.checks).items():
            found[Address("check", id_, step.name)] = check
    return found | {Address("control", c.key): c for c in file.definition.controls}


def is_on(item: Definition) -> bool:
    return not isinstance(item, Switchable) or item.enabled


def describe(item: Definition) -> str:
    """Says what an item means, without a full stop."""
    if isinstance(item, Control):
        return item.describe().removesuffix(".")
    if isinstance(item, Check):
        return item.sentence + (", and only warns" if item.severity == "warn" else "")
    if isinstance(item, DataCheck):
        how_many = "any check fails" if item.fail_if == "any" else "all checks fail"
        who = f", for {listing(item.approvers, 'or')} to release" if item.approvers else ""
        return f"{_ON_FAIL[item.on_fail]} when {how_many}{who}"
    if isinstance(item, ColumnSpec):
        marks = [word for word in ("optional", "private") if getattr(item, word)]
        return listing([f"of type {item.type}" if item.type else "of any type", *marks])
    if isinstance(item, RemoveDuplicates):
        compared = listing(item.only or ["every column"])
        apart = f" but {listing(item.except_)}" if item.except_ else ""
        return f"keeps the last of the rows that are alike in {compared}{apart}"
    assert isinstance(item, Checkpoint)
    if item.type == "alert":
        return "sends an alert and goes on"
    people = listing(item.approvers or ["any member"], "or")
    barred = "" if item.self_approval else ", but not whoever started or released the run"
    limit = f", for up to {span(item.expires_after)}" if item.expires_after else ""
    return f"waits for {count(item.quorum, 'approval')} from {people}{barred}{limit}"


def differences(old: Raw, new: Raw) -> dict[str, str]:
    """Returns how each option differs, as in `100 → 120`. Being switched on is left out."""
    keys = (key for key in {**old, **new} if key != "enabled" and old.get(key) != new.get(key))
    return {key: _difference(key, old.get(key), new.get(key)) for key in keys}


def _difference(key: str, old: Any, new: Any) -> str:
    if key in _SECRET_OPTIONS:
        return "removed" if new is None else "a new address"
    old, new = (listed(value) if isinstance(value, list | dict) else value for value in (old, new))
    if isinstance(old, list) and isinstance(new, list) and max(len(old), len(new)) > 2:
        ways = {"adds": sorted({*new} - {*old}), "drops": sorted({*old} - {*new})}
        moves = [f"{verb} {listing(values)}" for verb, values in ways.items() if values]
        return ", and ".join(moves) or "reordered"
    return _shown(new) if old is None else f"{_shown(old)} → {_shown(new)}"


def listed(value: str | list[Any] | Raw) -> list[str]:
    """An option's values, with a pair of columns as `ours: theirs`."""
    if isinstance(value, dict):
        return [key if key == other else f"{key}: {other}" for key, other in value.items()]
    return [value] if isinstance(value, str) else [text for item in value for text in listed(item)]


def _shown(value: Any) -> str:
    return listing(value) if isinstance(value, list) else "not set" if value is None else str(value)


def verb_for(old: Definition | None, new: Definition | None) -> str:
    if old and new and is_on(old) != is_on(new):
        return "Switched on" if is_on(new) else "Switched off"
    return "Changed"


def sentence(change: Change, before: PipelineFile, after: PipelineFile) -> str:
    address = change.address
    old, new = definitions(before).get(address), definitions(after).get(address)
    if address.part == "parameter":
        return (
            f"Added the parameter ${address.id}, which is {after.settings.parameters[address.id]}."
        )
    item = new or old
    name = f"the column {address}" if address.part == "column" else str(address)
    if isinstance(item, Check) and not item.chosen_id:
        name = f"a check in {address.step}"
    meaning = f": {describe(item)}" if item else ""
    if change.options is None:
        return f"Removed {name}{meaning}."
    if change.seen is None:
        return f"Added {name}{meaning}."
    found = differences(change.seen, change.options)
    details = f" ({'; '.join(f'{key}: {how}' for key, how in found.items())})" if found else ""
    return f"{verb_for(old, new)} {name}{details}{meaning}."

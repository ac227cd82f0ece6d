"""Each member's unpublished changes to a pipeline, and what their open forms are about."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from functools import cached_property

from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.editing import apply
from gatepost.engine.editing.changes import Change, EditConflict, EditedPipeline, applied, items
from gatepost.engine.errors import GatepostError, Mistakes, Refused
from gatepost.engine.history.permissions import Actor, require_member, seen_by
from gatepost.engine.project.loader import PipelineFile
from gatepost.engine.project.overlay import Address, Item, item_at, most_that_fit
from gatepost.engine.workspace import Workspace

MOST_CHANGES = 40
FORM_LIFE = timedelta(days=7)


@dataclass(frozen=True)
class Clash:
    """A change that no longer fits, because the pipeline has changed since it was drafted."""

    change: Change
    reason: str
    theirs: Item | None
    """The item in force, where somebody else has changed it and either version can be kept."""


@dataclass(frozen=True)
class Draft:
    live: PipelineFile
    outcome: EditedPipeline
    """`live` with the changes that fit."""
    fitting: tuple[Change, ...]
    """As they are stored. A new check has no id yet, so that it never clashes with another's."""
    clashes: tuple[Clash, ...]

    @property
    def file(self) -> PipelineFile:
        return self.outcome.file

    @property
    def size(self) -> int:
        return len(self.outcome.effective) + len(self.clashes)

    @cached_property
    def version(self) -> str:
        """A hash that differs whenever publishing would do something else."""
        changes = [asdict(change) for change in self.outcome.effective]
        # A Data Check's own options say what a failure of its checks does.
        joined = {Address("step", change.address.step) for change in self.outcome.effective}
        changes += [item.options for item in items(self.file) if item.address in joined]
        return hashlib.sha256(json.dumps(changes).encode()).hexdigest()[:16]


def get_draft(ws: Workspace, pipeline: str, actor: Actor) -> Draft:
    member = require_member(ws.settings(), actor)
    live = seen_by(ws, actor).project().pipeline(pipeline)
    sql = "select changes from drafts where member = ? and pipeline = ?"
    stored = [change_from(c) for c in json.loads(ws.store.value(sql, [member, live.name]) or "[]")]
    outcomes: dict[tuple[int, ...], EditedPipeline] = {(): EditedPipeline(live, (), ())}

    def attempt(chosen: Sequence[int]) -> EditedPipeline:
        if (key := tuple(chosen)) not in outcomes:
            outcomes[key] = applied(live, [stored[i] for i in key], ws.env, ws.now(), member)
        return outcomes[key]

    kept = most_that_fit([change.address for change in stored], attempt)
    clashes = []
    for index, change in enumerate(stored):
        try:
            attempt(sorted({*kept, index}))
        except GatepostError as error:
            theirs = (
                item_at(items(live), change.address) if isinstance(error, EditConflict) else None
            )
            reason = error.mistakes[0].message if isinstance(error, Mistakes) else error.message
            clashes.append(Clash(change, reason, theirs))
    outcome = attempt(kept)
    # What somebody else has published in the same words needs no place in the draft.
    fitting = tuple(stored[kept[index]] for index in outcome.positions)
    return Draft(live, outcome, fitting, tuple(clashes))


def change_from(fields: Raw) -> Change:
    return Change(**{**fields, "address": Address(**fields["address"])})


def amend(ws: Workspace, pipeline: str, changes: Sequence[Change], actor: Actor) -> Draft:
    """Adds to the draft. Each change's `seen` is the item as the draft showed it."""
    with ws.store.transaction():
        draft = get_draft(ws, pipeline, actor)
        fitting, clashing = list(draft.fitting), [clash.change for clash in draft.clashes]
        named = dict(zip((c.address for c in draft.outcome.effective), fitting, strict=True))
        shown = items(draft.file)
        for change in changes:
            change = _with_emptied_step(change, shown)
            address = change.address
            earlier = None if change.seen is None else named.get(address)
            clashing = [c for c in clashing if c.address != address or not address.id]
            if change.options is None and address.part == "step":
                fitting = _without_step(fitting, address.id, draft.file)
            item = item_at(shown, address)
            if earlier:
                combined = replace(earlier, options=change.options)
                fitting = [combined if c is earlier else c for c in fitting]
            elif change.seen is not None and (item and item.options) != change.seen:
                # It is still checked, and then kept for its author to settle in the review.
                if item and item.options != change.options:
                    _try(ws, draft, [*fitting, _over(change, item)], actor)
                clashing.append(change)
            else:
                fitting.append(change)
        fitting = [change for change in fitting if change.options != change.seen]
        if len(fitting) + len(clashing) > MOST_CHANGES:
            raise Refused(f"A draft holds at most {MOST_CHANGES} changes. Publish these first.")
        _try(ws, draft, fitting, actor)
        return _keep(ws, draft, [*fitting, *clashing], actor)


def _with_emptied_step(change: Change, shown: Sequence[Item]) -> Change:
    """Turns the removal of a Data Check's last check into the removal of the Data Check."""
    address = change.address
    beside = [item for item in shown if item.address.step == address.step]
    if change.options is None and address.part == "check" and len(beside) == 1:
        step = item_at(shown, Address("step", address.step))
        if step and beside[0].address == address:
            return Change(step.address, step.type, None, step.options)
    return change


def _without_step(changes: Sequence[Change], name: str, file: PipelineFile) -> list[Change]:
    """Drops the changes to a step's checks, and moves up the new steps that followed it."""
    names = [SOURCE, *file.definition.step_names]
    before = names[names.index(name) - 1] if name in names else name
    kept = (change for change in changes if change.address.step != name)
    return [replace(change, after=before) if change.after == name else change for change in kept]


def _try(ws: Workspace, draft: Draft, changes: Sequence[Change], actor: Actor) -> None:
    outcome = applied(draft.live, changes, ws.env, ws.now(), actor.name)
    apply.require_rights(ws.settings(), actor, outcome)
    if any(c.seen is None and index not in outcome.positions for index, c in enumerate(changes)):
        raise Refused(f"{draft.live.name} has that already.")


def _keep(ws: Workspace, draft: Draft, changes: Sequence[Change], actor: Actor) -> Draft:
    stored = [asdict(change) for change in changes]
    ws.store.put("drafts", member=actor.member, pipeline=draft.live.name, changes=stored)
    return get_draft(ws, draft.live.name, actor)


def _over(change: Change, theirs: Item) -> Change:
    """The options that `change` altered, laid over somebody else's."""
    if change.options is None or change.seen is None:
        return replace(change, seen=theirs.options)
    mine, seen = change.options, change.seen
    merged = {
        key: value
        for key in {**theirs.options, **mine}
        if (value := (mine if mine.get(key) != seen.get(key) else theirs.options).get(key))
        is not None
    }
    return replace(change, options=merged, seen=theirs.options)


def undo(ws: Workspace, pipeline: str, address: Address, actor: Actor) -> Draft:
    """Takes the change to one item out of the draft."""
    with ws.store.transaction():
        draft = get_draft(ws, pipeline, actor)
        pairs = list(zip(draft.outcome.effective, draft.fitting, strict=True))
        item = item_at(items(draft.file), address)
        if item and any(named.address == address and named.seen is None for named, _ in pairs):
            removal = Change(address, item.type, None, item.options)
            return amend(ws, pipeline, [removal], actor)
        rest = [stored for named, stored in pairs if named.address != address]
        return _keep(ws, draft, [*rest, *(clash.change for clash in draft.clashes)], actor)


def settle(ws: Workspace, pipeline: str, change: Change, actor: Actor, *, insist: bool) -> Draft:
    """Ends a clash: drops the change or, with `insist`, lays it over the other person's."""
    with ws.store.transaction():
        draft = get_draft(ws, pipeline, actor)
        changes = list(draft.fitting)
        for clash in draft.clashes:
            if clash.change != change:
                changes.append(clash.change)
            elif insist and clash.theirs:
                changes.append(over := _over(change, clash.theirs))
                _try(ws, draft, [*draft.fitting, over], actor)
        return _keep(ws, draft, changes, actor)


def discard(ws: Workspace, pipeline: str, actor: Actor) -> None:
    member = require_member(ws.settings(), actor)
    ws.store.execute("delete from drafts where member = ? and pipeline = ?", [member, pipeline])


def publish(ws: Workspace, pipeline: str, version: str, actor: Actor) -> list[str]:
    """Publishes the draft if it is still the `version` that was reviewed."""
    with ws.store.transaction():
        draft = get_draft(ws, pipeline, actor)
        if draft.clashes:
            raise Refused("Nothing was published, because the rules have changed since you began.")
        if not draft.size:
            raise Refused("Your draft holds no changes.")
        if draft.version != version:
            raise Refused(
                "Nothing was published, because your draft or its Data Check has changed. "
                "Here it is now."
            )
        discard(ws, draft.live.name, actor)
        return apply.publish(ws, draft.live.name, draft.fitting, actor)


def remember_form(ws: Workspace, content: Raw, actor: Actor) -> str:
    """Keeps what a form was opened on, which can be more than a form itself carries."""
    member, key = require_member(ws.settings(), actor), secrets.token_hex(12)
    with ws.store.transaction():
        ws.store.execute("delete from open_forms where opened_at < ?", [ws.now() - FORM_LIFE])
        ws.store.insert("open_forms", key=key, member=member, content=content, opened_at=ws.now())
    return key


def recall_form(ws: Workspace, key: str, actor: Actor) -> Raw:
    member = require_member(ws.settings(), actor)
    sql = "select content from open_forms where key = ? and member = ?"
    if (content := ws.store.value(sql, [key, member])) is None:
        raise Refused("This form is out of date. Please start again.")
    recalled: Raw = json.loads(content)
    return recalled

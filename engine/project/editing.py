"""Changes to checks, controls and parameters that are made outside the YAML, and kept in state."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from engine.checks.registry import CHECKS
from engine.checks.runner import check_ids
from engine.controls.base import Control
from engine.controls.registry import CONTROLS
from engine.errors import Mistakes, Refused
from engine.notices.posting import Audience, Content, audience_of, post
from engine.project.document import Document, Raw
from engine.project.fields import Definition, Parameters
from engine.project.lint import sql_mistakes
from engine.project.loading import PipelineFile, Project, bound, with_edits
from engine.project.overlay import Address, Edit, Item, items_of
from engine.project.pipeline import parameter_values
from engine.project.steps import Checkpoint, DataCheck
from engine.runs import audit
from engine.runs.people import GATEPOST, Actor, require_admin, require_member
from engine.store.database import stamp
from engine.wording import count, listing
from engine.workspace import Workspace

PARAMETERS = ""
"""Edits of parameters belong to the project, and are stored under this pipeline name."""
TYPES: dict[str, type[Definition]] = {
    **CHECKS, **CONTROLS, "data_check": DataCheck, "checkpoint": Checkpoint,
}  # fmt: skip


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


def items(file: PipelineFile) -> list[Item]:
    """The checks, Data Checks, Checkpoints and controls in force."""
    return items_of(file.raw, file.definition)


def preview(ws: Workspace, pipeline: str, changes: Sequence[Change]) -> PipelineFile:
    """The pipeline as it would be. Raises Mistakes, or Refused if somebody else got there first."""
    return _applied(ws, ws.project().pipeline(pipeline), changes, None)[0]


def publish(ws: Workspace, pipeline: str, changes: Sequence[Change], actor: Actor) -> list[str]:
    """Applies the changes together, audits and announces them. Returns a sentence for each."""
    settings = ws.settings()
    member = require_member(settings, actor)
    with ws.store.transaction():
        before = ws.project().pipeline(pipeline)
        _drop_outdated(ws, before.name, before.outdated)
        after, changes = _applied(ws, before, changes, member)
        for change in changes:
            if loosening := _loosening(change, after):
                require_admin(settings, actor, loosening)
        _store(ws, before.name, after.edits)
        sentences = [_sentence(change, before, after) for change in changes]
        for change, sentence in zip(changes, sentences, strict=True):
            action = (
                "add" if change.seen is None else "remove" if change.options is None else "edit"
            )
            audit.record(ws, actor, action, before.name, reason=change.words, detail=sentence)
        content = Content(f"{member} changed the rules", sentences)
        post(ws, "announcement", content, audience_of(ws), pipeline=before.name)
    return sentences


def _loosening(change: Change, after: PipelineFile) -> str | None:
    if change.seen is not None:
        return "edit, switch off or remove a control"
    if change.type not in (*CHECKS, "data_check"):
        return "add a Checkpoint or a feed control"
    for step in after.definition.steps:
        if (
            step.name == change.address.step
            and step.data_check
            and step.data_check.fail_if == "all"
        ):
            return f"add to {step.name}, which fails only when all of its checks do"
    return None


def _applied(
    ws: Workspace, file: PipelineFile, changes: Sequence[Change], author: str | None
) -> tuple[PipelineFile, list[Change]]:
    """The changed pipeline, and the changes with their ids filled in."""
    today, texts = ws.now().date(), file.settings.parameter_texts(ws.env)
    live = {item.address: item.options for item in items(file)}
    written = {item.address: item.options for item in file.written}
    edits = {edit.address: edit for edit in file.edits}
    named = []
    for change in changes:
        if not change.address.id:
            taken = [a.id for a in (*live, *written) if replace(a, id="") == change.address]
            id_ = _new_id(file, change, taken, parameter_values(texts, today))
            change = replace(change, address=replace(change.address, id=id_))
        address, earlier = change.address, edits.get(change.address)
        if live.get(address) != change.seen:
            who = earlier.author if earlier else "Somebody"
            raise Refused(
                f"{who} has changed {address.id} in the meantime. "
                "Look at it again, then repeat your change."
            )
        named.append(change)
        if change.options is None:
            live.pop(address, None)
            if address.part == "step":
                edits = {a: edit for a, edit in edits.items() if a.step != address.id}
        else:
            live[address] = change.options
        if change.options == written.get(address):
            edits.pop(address, None)
        else:
            after = change.after or (earlier.after if earlier else None)
            facts = (written.get(address), after, author, change.words, stamp(ws.now()))
            edits[address] = Edit(address, change.type, change.options, *facts)
    changed = with_edits(file, list(edits.values()), texts, today)
    known = {mistake.message for mistake in sql_mistakes(file, today)}
    if fresh := [m for m in sql_mistakes(changed, today) if m.message not in known]:
        raise Mistakes([replace(mistake, file=file.name, line=None) for mistake in fresh])
    return changed, named


def _new_id(file: PipelineFile, change: Change, taken: list[str], parameters: Parameters) -> str:
    try:
        made = Document(file.name, change.options or {}, {}).validated(
            TYPES[change.type], parameters=parameters
        )
    except Mistakes as error:
        raise Mistakes([replace(mistake, line=None) for mistake in error.mistakes]) from None
    stem = made.key if isinstance(made, Control) else check_ids([made])[0]  # type: ignore[list-item]
    return next(
        id_
        for id_ in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3)))
        if id_ not in taken
    )


def describe(file: PipelineFile, address: Address) -> str:
    """What an item in force means, in words."""
    definition = file.definition
    if address.part == "control":
        return next(c for c in definition.controls if c.key == address.id).describe().rstrip(".")
    step = next(s for s in definition.steps if s.name == (address.step or address.id))
    if step.data_check and address.part == "check":
        checks = step.data_check.checks
        return f"passes when {checks[check_ids(checks).index(address.id)].condition()}"
    if step.data_check:
        how_many = "any check fails" if step.data_check.fail_if == "any" else "all checks fail"
        then = {
            "pause": "pauses the run",
            "flag": "flags the run",
            "quarantine": "sets bad rows aside",
        }
        return f"{then[step.data_check.on_fail]} when {how_many}"
    assert step.checkpoint
    if step.checkpoint.type == "alert":
        return "sends an alert and goes on"
    people = listing(step.checkpoint.approvers or ["any member"], "or")
    return f"waits for {count(step.checkpoint.quorum, 'approval')} from {people}"


def _sentence(change: Change, before: PipelineFile, after: PipelineFile) -> str:
    address = change.address
    name = f"{address.id} in {address.step}" if address.step else address.id

    def meaning(file: PipelineFile) -> str:
        present = any(item.address == address for item in items(file))
        return f": {describe(file, address)}" if present else ""

    if change.options is None:
        return f"Removed {name}{meaning(before)}."
    if change.seen is None:
        return f"Added {name}{meaning(after)}."
    differences = [
        f"{key} was changed" if key == "webhook" else f"{key} from {_shown(old)} to {_shown(new)}"
        for key in {**change.seen, **change.options}
        if (old := change.seen.get(key)) != (new := change.options.get(key))
    ]
    return f"Changed {name} ({'; '.join(differences) or 'no difference'}){meaning(after)}."


def _shown(value: object) -> str:
    if value is None:
        return "unset"
    return f"[{', '.join(map(str, value))}]" if isinstance(value, list) else str(value)


def set_parameter(ws: Workspace, name: str, value: str, actor: Actor) -> str:
    """Sets the value that is in force: the environment's if it has one, else the project's."""
    member = require_admin(ws.settings(), actor, "set a parameter")
    if not (value := value.strip()):
        raise Refused(f"Give a value for {name}.")
    with ws.store.transaction():
        project, written = ws.project(), ws.settings()
        texts = project.settings.parameter_texts(ws.env, {name: value})
        for file in project.pipelines.values():
            bound(
                replace(file.document, raw=file.raw),
                file.settings,
                file.settings.parameters | texts,
                ws.now().date(),
            )
        _drop_outdated(ws, PARAMETERS, project.outdated_parameters)
        env = ws.env if name in written.environments.get(ws.env or "", {}) else None
        address = Address("parameter", name, env or "")
        replaced = {"value": written.parameter_texts(ws.env)[name]}
        edits = [edit for edit in ws.edits()[PARAMETERS] if edit.address != address]
        if value != replaced["value"]:
            edits.append(
                Edit(
                    address,
                    "parameter",
                    {"value": value},
                    replaced,
                    author=member,
                    at=stamp(ws.now()),
                )
            )
        _store(ws, PARAMETERS, edits)
        sentence = f"Set {name} from {project.settings.parameter_texts(ws.env)[name]} to {value}."
        audit.record(ws, actor, "set", None, detail=sentence)
        post(ws, "announcement", Content(f"{member} set a parameter", [sentence]), audience_of(ws))
    return sentence


def _store(ws: Workspace, pipeline: str, edits: Sequence[Edit]) -> None:
    ws.store.execute("delete from edits where pipeline = ?", [pipeline])
    for edit in edits:
        ws.store.insert("edits", pipeline=pipeline, edit=asdict(edit))


def forget_edits(ws: Workspace, pipeline: str, edits: Sequence[Edit]) -> None:
    _store(ws, pipeline, [edit for edit in ws.edits()[pipeline] if edit not in edits])


def drop_outdated_edits(ws: Workspace, project: Project) -> None:
    """Where the YAML has changed under an edit, the YAML wins, and the admins are told."""
    if project.outdated_parameters or any(file.outdated for file in project.pipelines.values()):
        with ws.store.transaction():
            project = ws.project()
            _drop_outdated(ws, PARAMETERS, project.outdated_parameters)
            for file in project.pipelines.values():
                _drop_outdated(ws, file.name, file.outdated)


def _drop_outdated(ws: Workspace, pipeline: str, outdated: Sequence[Edit]) -> None:
    if not outdated:
        return
    forget_edits(ws, pipeline, outdated)
    lines = [
        f"The edit of {edit.address.id} by {edit.author} no longer applies." for edit in outdated
    ]
    for edit, line in zip(outdated, lines, strict=True):
        audit.record(ws, GATEPOST, "drop_edit", pipeline or None, reason=edit.words, detail=line)
    content = Content("The YAML has changed under an edit, and wins", lines, "warning")
    post(
        ws, "announcement", content, Audience(ws.settings().responsible), pipeline=pipeline or None
    )

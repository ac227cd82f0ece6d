"""Makes changes to checks, controls and parameters live: stored, audited and announced."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from gatepost.engine.checks.registry import CHECKS
from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.editing.changes import Change, EditedPipeline, applied
from gatepost.engine.editing.descriptions import sentence
from gatepost.engine.errors import Refused
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import (
    GATEPOST,
    Actor,
    require_admin,
    require_member,
    seen_by,
)
from gatepost.engine.notices.post import Audience, Content, audience_of, post
from gatepost.engine.project.loader import LoadedProject, PipelineFile, bound, written_parameter
from gatepost.engine.project.overlay import Address, Edit, replaced_by
from gatepost.engine.project.settings import Settings
from gatepost.engine.store.database import stamp
from gatepost.engine.workspace import Workspace

PARAMETERS = ""
"""Edits of parameters belong to the project, and are stored under this pipeline name."""
_ADMINS_ADD = {
    "parameter": "create a parameter",
    "column": "mark a column's type",
    "remove_duplicates": "add a step that takes rows out",
}


def publish(ws: Workspace, pipeline: str, changes: Sequence[Change], actor: Actor) -> list[str]:
    """Applies the changes together, audits and announces them. Returns a sentence for each."""
    settings = ws.settings()
    member = require_member(settings, actor)
    with ws.store.transaction():
        before = seen_by(ws, actor).project().pipeline(pipeline)
        _drop_outdated(ws, before)
        outcome = applied(before, changes, ws.env, ws.now(), member)
        if not outcome.effective:
            raise Refused(f"{before.name} has that already. Nothing was changed.")
        require_rights(settings, actor, outcome)
        _store(ws, before.name, outcome.file.edits)
        _store_parameters(ws, outcome, member)
        sentences = [sentence(change, before, outcome.file) for change in outcome.effective]
        for change, detail in zip(outcome.effective, sentences, strict=True):
            audit.record(
                ws, actor, _action(change), before.name, reason=change.words, detail=detail
            )
        content = Content(f"{member} changed the rules", sentences)
        post(ws, "announcement", content, audience_of(ws), pipeline=before.name)
    return sentences


def _store_parameters(ws: Workspace, outcome: EditedPipeline, member: str) -> None:
    created = [
        Edit(change.address, change.type, change.options, None, author=member, at=stamp(ws.now()))
        for change in outcome.effective
        if change.address.part == "parameter"
    ]
    if created:
        _drop_outdated_parameters(ws, ws.project())
        _store(ws, PARAMETERS, [*ws.edits()[PARAMETERS], *created])


def _action(change: Change) -> str:
    return "add" if change.seen is None else "remove" if change.options is None else "edit"


def require_rights(settings: Settings, actor: Actor, outcome: EditedPipeline) -> None:
    """Refuses a member who is no admin anything that could loosen a control."""
    steps = outcome.file.definition.steps
    lenient = {step.name for step in steps if step.data_check and step.data_check.fail_if == "all"}
    for change in outcome.effective:
        if change.seen is not None:
            require_admin(settings, actor, "edit, switch off or remove a control")
        elif change.type not in (*CHECKS, "data_check"):
            require_admin(
                settings, actor, _ADMINS_ADD.get(change.type, "add a Checkpoint or a feed control")
            )
        elif (change.options or {}).get("on_fail") == "quarantine":
            require_admin(settings, actor, "add a Data Check that takes rows out")
        elif (step := change.address.step) in lenient:
            require_admin(
                settings, actor, f"add to {step}, which fails only when all its checks do"
            )


def set_parameter(ws: Workspace, name: str, value: str, actor: Actor) -> str:
    """Sets the value that is in force: the environment's if it has one, else the project's."""
    member = require_admin(ws.settings(), actor, "set a parameter")
    if not (value := value.strip()):
        raise Refused(f"Give a value for {name}.")
    with ws.store.transaction():
        project, written = ws.project(), ws.settings()
        texts = project.settings.parameter_texts(ws.env, {name: value})
        if (old := project.settings.parameter_texts(ws.env)[name]) == value:
            raise Refused(f"{name} is {value} already. Nothing was changed.")
        for file in project.pipelines.values():
            # The YAML is loaded on its own before its edits, so both must hold with this value.
            for document in (file.document, replace(file.document, raw=file.raw)):
                bound(document, file.settings, file.settings.parameters | texts, ws.now().date())
        _drop_outdated_parameters(ws, project)
        env = ws.env if name in written.environments.get(ws.env or "", {}) else None
        address = Address("parameter", name, env or "")
        in_yaml = written.parameter_texts(ws.env).get(name)
        options, replaced = {"value": value}, None if in_yaml is None else {"value": in_yaml}
        edits = [edit for edit in ws.edits()[PARAMETERS] if edit.address != address]
        if options != replaced:
            at = stamp(ws.now())
            edits.append(Edit(address, "parameter", options, replaced, author=member, at=at))
        _store(ws, PARAMETERS, edits)
        detail = f"Set {address} from {old} to {value}."
        audit.record(ws, actor, "set", None, detail=detail)
        post(ws, "announcement", Content(f"{member} set a parameter", [detail]), audience_of(ws))
    return detail


def _store(ws: Workspace, pipeline: str, edits: Sequence[Edit]) -> None:
    ws.store.execute("delete from edits where pipeline = ?", [pipeline])
    for edit in edits:
        ws.store.insert("edits", pipeline=pipeline, edit=asdict(edit))


def forget_edits(ws: Workspace, pipeline: str, edits: Sequence[Edit]) -> None:
    _store(ws, pipeline, [edit for edit in ws.edits()[pipeline] if edit not in edits])


def drop_outdated_edits(ws: Workspace, project: LoadedProject) -> None:
    """Drops each edit whose YAML has changed since, and tells the admins."""
    if project.outdated_parameters or any(file.outdated for file in project.pipelines.values()):
        with ws.store.transaction():
            project = ws.project()
            _drop_outdated_parameters(ws, project)
            for file in project.pipelines.values():
                _drop_outdated(ws, file)


def _drop_outdated(ws: Workspace, file: PipelineFile) -> None:
    written = [(edit, replaced_by(edit.address, {}, file.written)) for edit in file.outdated]
    _drop(ws, file.name, written)


def _drop_outdated_parameters(ws: Workspace, project: LoadedProject) -> None:
    edits = project.outdated_parameters
    _drop(ws, PARAMETERS, [(edit, written_parameter(ws.settings(), edit)) for edit in edits])


def _drop(ws: Workspace, pipeline: str, outdated: Sequence[tuple[Edit, Raw | None]]) -> None:
    """Forgets edits, each given with what the YAML says now. Only one that differs is announced."""
    if not outdated:
        return
    forget_edits(ws, pipeline, [edit for edit, _ in outdated])
    lost = []
    for edit, written in outdated:
        subject = f"The edit of {edit.address} by {edit.author}"
        detail = f"{subject} is in the YAML now."
        if written != edit.options:
            words = f' ("{edit.words}")' if edit.words else ""
            lost.append(detail := f"{subject}{words} no longer applies.")
        audit.record(ws, GATEPOST, "drop_edit", pipeline or None, reason=edit.words, detail=detail)
    if lost:
        content = Content("The YAML has changed under an edit, and wins", lost, "warning")
        admins = Audience(ws.settings().responsible)
        post(ws, "announcement", content, admins, pipeline=pipeline or None)

"""Writes the stored edits into the YAML files, and then forgets them."""

import codecs
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

from ruamel.yaml.error import YAMLError

from gatepost.engine.checks.runner import check_ids
from gatepost.engine.config.yaml_reader import Raw, parse_document, read_text
from gatepost.engine.connectors import filesystem
from gatepost.engine.editing.apply import PARAMETERS, drop_outdated_edits, forget_edits
from gatepost.engine.editing.changes import items
from gatepost.engine.editing.yaml_writer import align, reconcile
from gatepost.engine.english import count, listing
from gatepost.engine.errors import Mistakes, Refused
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import Actor, seen_by
from gatepost.engine.project.loader import LoadedProject, PipelineFile, bound
from gatepost.engine.project.overlay import Edit, Item, items_of, unshared
from gatepost.engine.project.settings import SETTINGS_FILE, Settings
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class Rewrite:
    path: Path
    pipeline: str
    edits: tuple[Edit, ...]
    original: bytes
    content: bytes

    @property
    def diff(self) -> str:
        old, new = (text.decode("utf-8-sig").splitlines() for text in (self.original, self.content))
        return "\n".join(unified_diff(old, new, self.path.name, self.path.name, n=1, lineterm=""))


def plan_export(ws: Workspace) -> list[Rewrite]:
    """Returns the files as `export` would leave them, each shown to load to the rules in force."""
    project, edits = ws.project(), ws.edits()
    for name in filter(edits.get, edits):
        if broken := project.mistakes.get(f"{name}.yml" if name else SETTINGS_FILE):
            raise Mistakes(broken)
    rewrites = [_pipeline(ws, file) for file in project.pipelines.values() if file.edits]
    if current := [e for e in edits[PARAMETERS] if e not in project.outdated_parameters]:
        rewrites.append(_settings(project, current))
    return rewrites


def export(ws: Workspace, actor: Actor) -> list[Rewrite]:
    """Writes the edits into their files.

    If it is interrupted, each edit is in its file or still stored, and nothing is lost.
    """
    ws = seen_by(ws, actor)
    drop_outdated_edits(ws, ws.project())
    with ws.store.transaction(), ws.files.scratch() as scratch, ExitStack() as staging:
        rewrites, commits = plan_export(ws), []
        for rewrite in rewrites:
            (copy := scratch / rewrite.path.name).write_bytes(rewrite.content)
            commits.append(staging.enter_context(filesystem.staged(copy, str(rewrite.path))))
        if changed := [r.path.name for r in rewrites if r.path.read_bytes() != r.original]:
            raise Refused(f"{changed[0]} was saved just now. Nothing was written: export again.")
        for rewrite, commit in zip(rewrites, commits, strict=True):
            commit()
            forget_edits(ws, rewrite.pipeline, rewrite.edits)
            names = listing(str(edit.address) for edit in rewrite.edits)
            detail = f"{count(len(rewrite.edits), 'edit')} into {rewrite.path.name}: {names}."
            audit.record(ws, actor, "export", rewrite.pipeline or None, detail=detail)
    return rewrites


def _rewrite(
    path: Path,
    pipeline: str,
    edits: Sequence[Edit],
    change: Callable[[str], str],
    is_right: Callable[[str], bool],
) -> Rewrite:
    original, text = path.read_bytes(), read_text(path)
    try:
        changed = change(text.replace("\r\n", "\n"))
        changed = changed.replace("\n", "\r\n") if "\r\n" in text else changed
        verified = is_right(changed)
    except (LookupError, ValueError, YAMLError, Mistakes):
        verified = False
    if not verified:
        raise Refused(
            f"The edits cannot be written into {path.name} without changing something else, so "
            "no file was touched and they stay in force. Where the edited part is shared through "
            "an anchor (& and *), write it out in full, then export again."
        )
    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    return Rewrite(path, pipeline, tuple(edits), original, mark + changed.encode())


def _settings(project: LoadedProject, edits: Sequence[Edit]) -> Rewrite:
    def change(text: str) -> str:
        old = parse_document(SETTINGS_FILE, text).raw
        new = unshared(old)
        for edit in edits:
            env = edit.address.step
            values = new["environments"][env] if env else new.get("parameters")
            if not values:
                values = new["parameters"] = {}
            values[edit.address.id] = (edit.options or {})["value"]
        return reconcile(text, old, new)

    def is_right(text: str) -> bool:
        loaded = parse_document(SETTINGS_FILE, text).validated(Settings)
        return loaded.model_dump() == project.settings.model_dump()

    return _rewrite(project.folder / SETTINGS_FILE, PARAMETERS, edits, change, is_right)


def _pipeline(ws: Workspace, file: PipelineFile) -> Rewrite:
    wanted = _without_needless_ids(file)

    def change(text: str) -> str:
        text = _aligned(text, file, wanted)
        return reconcile(text, parse_document(file.name, text).raw, wanted)

    def is_right(text: str) -> bool:
        document = parse_document(file.name, text)
        texts = file.settings.parameter_texts(ws.env)
        definition = bound(document, file.settings, texts, ws.now().date())
        return document.raw == wanted and items_of(document.raw, definition) == items(file)

    return _rewrite(Path(file.document.file), file.name, file.edits, change, is_right)


def _aligned(text: str, file: PipelineFile, wanted: Raw) -> str:
    """Adds and removes whole steps, checks and controls, so that comments stay with their own."""
    written, live = file.document.raw, items(file)

    def ids(among: Sequence[Item], part: str, step: str = "") -> list[str]:
        return [i.address.id for i in among if (i.address.part, i.address.step) == (part, step)]

    old_steps = [step["name"] for step in written.get("steps", ())]
    new_steps = list(file.definition.step_names)
    if old_steps:
        text = align(text, ("steps",), old_steps, new_steps, wanted["steps"])
    for index, name in enumerate(new_steps):
        if old := ids(file.written, "check", name):
            checks = wanted["steps"][index]["data_check"]["checks"]
            place = ("steps", index, "data_check", "checks")
            text = align(text, place, old, ids(live, "check", name), checks)
    if old := ids(file.written, "control"):
        text = align(text, ("controls",), old, ids(live, "control"), wanted["controls"])
    return text


def _without_needless_ids(file: PipelineFile) -> Raw:
    """The definition in force, with only the ids that the YAML had or that are no default."""
    raw = unshared(file.raw)
    own = _entries(file.document.raw)
    named = {options["id"] for entry in own for options in entry.values() if "id" in options}

    def drop_id(entry: Raw) -> None:
        [(type_, options)] = entry.items()
        if options and options.get("id") not in named:
            options.pop("id", None)
            if not options and {type_: ""} in own:
                entry[type_] = ""

    for step, written in zip(file.definition.steps, raw.get("steps", ()), strict=True):
        checks = list(step.checks)
        ids = check_ids(checks)
        for index, check in enumerate(checks):
            checks[index] = check.model_copy(update={"id": None})
            if check.id not in named and check_ids(checks) == ids:
                drop_id(written["data_check"]["checks"][index])
            else:
                checks[index] = check
    for control, entry in zip(file.definition.controls, raw.get("controls", ()), strict=True):
        if control.model_copy(update={"id": None}).key == control.key:
            drop_id(entry)
    return raw


def _entries(raw: Raw) -> list[Raw]:
    steps = [step["data_check"] for step in raw.get("steps", ()) if "data_check" in step]
    return [*(check for step in steps for check in step["checks"]), *raw.get("controls", ())]

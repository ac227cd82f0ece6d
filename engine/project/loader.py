"""Loads a project folder. Only a file that changed is parsed again."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Protocol
from zoneinfo import ZoneInfo

from gatepost.engine.config.fields import parameter_values
from gatepost.engine.config.yaml_reader import Document, Raw, parse_document, read_text
from gatepost.engine.english import suggestion
from gatepost.engine.errors import Mistake, Mistakes, Refused
from gatepost.engine.project.escalation import Escalation
from gatepost.engine.project.leavers import without_leavers
from gatepost.engine.project.overlay import (
    Edit,
    Item,
    is_current,
    items_of,
    most_that_fit,
    overlaid,
)
from gatepost.engine.project.overwrites import overwrites
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.project.settings import SETTINGS_FILE, Settings
from gatepost.engine.project.upstream import after_complaints


@dataclass(frozen=True)
class PipelineFile:
    """A pipeline in force."""

    name: str
    document: Document
    """Its YAML."""
    written: tuple[Item, ...]
    """The YAML's own checks and controls."""
    raw: Raw
    """The YAML with the edits laid over it."""
    definition: Pipeline
    """`raw`, bound to the parameters of the workspace's environment."""
    settings: Settings
    """The settings that it is valid with: today's, unless this is a last good definition."""
    edits: tuple[Edit, ...] = ()
    outdated: tuple[Edit, ...] = ()
    """Edits that are not in force, because the YAML has changed under them."""
    last_good: bool = False
    """Its file has a mistake, so this is its last good definition."""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.definition.timezone or self.settings.timezone)


@dataclass(frozen=True)
class LoadedProject:
    folder: Path
    settings: Settings
    pipelines: Mapping[str, PipelineFile]
    mistakes: Mapping[str, tuple[Mistake, ...]] = field(default_factory=dict)
    """By file name."""
    outdated_parameters: tuple[Edit, ...] = ()

    def pipeline(self, name: str) -> PipelineFile:
        name = name if name in self.pipelines else name.removesuffix(".yml")
        if name in self.pipelines:
            return self.pipelines[name]
        if f"{name}.yml" in self.mistakes:
            raise Mistakes(self.mistakes[f"{name}.yml"])
        raise Refused(f'There is no pipeline "{name}". {suggestion(name, self.pipelines)}')

    def escalation(self, pipeline: str | None) -> tuple[Escalation, ...]:
        """Returns the pipeline's own steps, or else the project's."""
        file = self.pipelines.get(pipeline or "")
        own = file.definition.escalate if file else None
        return self.settings.escalate if own is None else own

    @property
    def escalations(self) -> list[Escalation]:
        """The steps of the project and of every pipeline."""
        own = (step for file in self.pipelines.values() for step in file.definition.escalate or ())
        return [*self.settings.escalate, *own]

    @property
    def all_mistakes(self) -> list[Mistake]:
        return [mistake for found in self.mistakes.values() for mistake in found]


class LastGood(Protocol):
    """Remembers, for each file, the last text that was valid and the settings' text beside it."""

    def get(self, file: str) -> tuple[str, str] | None: ...

    def put(self, file: str, text: str, settings_text: str) -> None: ...


def bound(
    document: Document, settings: Settings, parameter_texts: Mapping[str, str], today: date
) -> Pipeline:
    return document.validated(
        Pipeline,
        parameters=parameter_values(parameter_texts, today),
        settings=settings,
        has_access="access" in document.raw,
    )


def written_parameter(settings: Settings, edit: Edit) -> Raw | None:
    env = edit.address.step
    value = (settings.environments.get(env, {}) if env else settings.parameters).get(
        edit.address.id
    )
    return None if value is None else {"value": value}


class Loader:
    def __init__(self, folder: Path, env: str | None, last_good: LastGood | None = None) -> None:
        self.folder = folder
        self.env = env
        self._last_good = last_good
        self._settings: tuple[str, Settings] | None = None
        self._documents: dict[str, tuple[str, Document]] = {}
        self._loaded: dict[str, tuple[object, PipelineFile | None, tuple[Mistake, ...]]] = {}

    def settings(self) -> tuple[Settings, str, tuple[Mistake, ...]]:
        """Returns the settings in force, their text, and the file's present mistakes."""
        path, found = self.folder / SETTINGS_FILE, tuple[Mistake, ...]()
        if not path.exists() and not self._remembered(SETTINGS_FILE):
            raise Refused(
                f"There is no {SETTINGS_FILE} in {self.folder}. Point --rules at a project, or "
                "start one with `gatepost init FILE`."
            )
        try:
            text = read_text(path)
            settings = self._validated_settings(text)
            if self._last_good:
                self._last_good.put(SETTINGS_FILE, text, text)
        except Mistakes as error:
            if not (remembered := self._remembered(SETTINGS_FILE)):
                raise
            text, found = remembered[0], error.mistakes
            settings = without_leavers(self._validated_settings(text), path)
        return settings, text, found

    def _validated_settings(self, text: str) -> Settings:
        if self._settings is None or self._settings[0] != text:
            document = parse_document(str(self.folder / SETTINGS_FILE), text)
            settings = document.validated(Settings)
            try:
                settings.parameter_texts(self.env)
            except Refused as error:
                raise Mistakes([document.mistake(("environments",), error.message)]) from None
            self._settings = (text, settings)
        return self._settings[1]

    def load(
        self, edits: Mapping[str, Sequence[Edit]], today: date, only: str | None = None
    ) -> LoadedProject:
        """Loads the project with `edits`, which are by pipeline, or under "" for parameters."""
        try:
            written, text, found = self.settings()
        except Mistakes as error:
            raise Mistakes([*error.mistakes, *self._mistakes_without_settings(today)]) from None
        mistakes = {SETTINGS_FILE: found} if found else {}
        settings, outdated = _with_parameters(written, edits.get("", ()))
        pipelines = {}
        for path in self._files(only):
            pipeline, found = self._pipeline(path, text, settings, edits.get(path.stem, ()), today)
            if pipeline:
                pipelines[path.stem] = pipeline
            if found:
                mistakes[path.name] = found
        if only is None:
            after = {
                name: f.definition.after for name, f in pipelines.items() if f.definition.after
            }
            known = {*pipelines, *(file.removesuffix(".yml") for file in mistakes)}
            for name, complaint in after_complaints(after, known):
                mistake = pipelines[name].document.mistake(("after",), complaint)
                mistakes[f"{name}.yml"] = (*mistakes.get(f"{name}.yml", ()), mistake)
        return LoadedProject(self.folder, settings, pipelines, mistakes, outdated)

    def _files(self, only: str | None = None) -> list[Path]:
        if only is not None:
            return [path] if (path := self.folder / f"{only}.yml").exists() else []
        paths = sorted(self.folder.glob("[!.]*.[yY]*[mM][lL]"), key=str)
        return [path for path in paths if path.name != SETTINGS_FILE]

    def _remembered(self, file: str) -> tuple[str, str] | None:
        return self._last_good.get(file) if self._last_good else None

    def _document(self, file: str, text: str) -> Document:
        if file not in self._documents or self._documents[file][0] != text:
            self._documents[file] = (text, parse_document(str(self.folder / file), text))
        return self._documents[file][1]

    def _pipeline(
        self, path: Path, settings_text: str, settings: Settings, edits: Sequence[Edit], today: date
    ) -> tuple[PipelineFile | None, tuple[Mistake, ...]]:
        if path.suffix != ".yml":
            return None, (Mistake(str(path), None, "it is not read. Rename it to end in .yml."),)
        key = None
        try:
            text = read_text(path)
            key = (text, settings, edits, today)
            if path.name in self._loaded and self._loaded[path.name][0] == key:
                return self._loaded[path.name][1:]
            document = self._document(path.name, text)
            loaded: PipelineFile | None = self._build(path.stem, document, settings, edits, today)
            found: tuple[Mistake, ...] = ()
            if self._last_good:
                self._last_good.put(path.name, text, settings_text)
        except Mistakes as error:
            loaded, found = self._fall_back(path, settings, edits, today), error.mistakes
        self._loaded[path.name] = (key, loaded, found)
        return loaded, found

    def _fall_back(
        self, path: Path, settings: Settings, edits: Sequence[Edit], today: date
    ) -> PipelineFile | None:
        if not (remembered := self._remembered(path.name)):
            return None
        document = parse_document(str(path), remembered[0])
        for fitting in (settings, parse_document(SETTINGS_FILE, remembered[1]).validated(Settings)):
            with suppress(Mistakes, Refused):
                built = self._build(path.stem, document, fitting, edits, today)
                return replace(built, outdated=(), last_good=True)
        return None

    def _build(
        self, name: str, document: Document, settings: Settings, edits: Sequence[Edit], today: date
    ) -> PipelineFile:
        texts = settings.parameter_texts(self.env)
        definition = bound(document, settings, texts, today)
        if found := list(overwrites(self.folder, definition)):
            raise Mistakes([document.mistake(("steps", at, "output"), text) for at, text in found])
        written = tuple(items_of(document.raw, definition))
        plain = PipelineFile(name, document, written, document.raw, definition, settings)
        if not edits:
            return plain
        current = [edit for edit in edits if is_current(edit, written)]

        def applying(chosen: Sequence[int]) -> PipelineFile:
            return with_edits(plain, [current[index] for index in chosen], texts, today)

        loaded = applying(most_that_fit([edit.address for edit in current], applying))
        return replace(loaded, outdated=tuple(e for e in edits if e not in loaded.edits))

    def _mistakes_without_settings(self, today: date) -> list[Mistake]:
        """Returns what is wrong in the pipelines, whatever gatepost.yml was meant to say."""
        found: list[Mistake] = []
        for path in self._files():
            try:
                document = self._document(path.name, read_text(path))
            except Mistakes as error:
                found += error.mistakes
                continue
            try:
                document.validated(Pipeline, parameters={"date": today})
            except Mistakes as error:
                found += [m for m in error.mistakes if not document.uses_parameter(m.path)]
        return found


def with_edits(
    pipeline: PipelineFile, edits: Sequence[Edit], parameter_texts: Mapping[str, str], today: date
) -> PipelineFile:
    """Returns the pipeline with exactly these edits. Raises Mistakes if they do not fit it."""
    document = pipeline.document
    try:
        raw = overlaid(document.raw, pipeline.written, edits) if edits else document.raw
    except LookupError as error:
        raise Mistakes([Mistake(pipeline.name, None, f"there is no step {error}.")]) from None
    if raw is pipeline.raw:
        return pipeline
    try:
        edited = replace(document, raw=raw)
        definition = bound(edited, pipeline.settings, parameter_texts, today)
    except Mistakes as error:
        unplaced = [replace(m, file=pipeline.name, line=None) for m in error.mistakes]
        raise Mistakes(unplaced) from None
    return replace(pipeline, raw=raw, definition=definition, edits=tuple(edits))


def _with_parameters(
    settings: Settings, edits: Sequence[Edit]
) -> tuple[Settings, tuple[Edit, ...]]:
    outdated = tuple(edit for edit in edits if written_parameter(settings, edit) != edit.replaced)
    for edit in edits:
        if edit not in outdated and edit.options:
            settings = settings.with_parameter(
                edit.address.id, edit.options["value"], edit.address.step
            )
    return settings, outdated


def run_or_pipeline(project: LoadedProject, named: str) -> int | str:
    """Reads what a person typed as a run's number, unless a pipeline has that name."""
    number = named.removeprefix("#")
    if number.isdecimal() and named not in project.pipelines:
        return int(number[:18])
    return project.pipeline(named).name

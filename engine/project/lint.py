"""Mistakes that a run would meet only when it got there. `validate` finds them first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from gatepost.engine.checks.anomaly import Anomaly
from gatepost.engine.config.fields import Notifying, parameter_values
from gatepost.engine.config.messages import Place
from gatepost.engine.connectors import filesystem
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.english import listing
from gatepost.engine.errors import GatepostError, Mistake, Mistakes
from gatepost.engine.project.crossings import crossings
from gatepost.engine.project.loader import LoadedProject, PipelineFile, bound
from gatepost.engine.project.steps import Checkpoint
from gatepost.engine.tables.python_step import code_files, script_path
from gatepost.engine.tables.query import prepare
from gatepost.engine.tables.sql import bound_statement
from gatepost.engine.tables.table import loose


def all_mistakes(project: LoadedProject, today: date) -> list[Mistake]:
    found = [*project.all_mistakes, *crossings(project)]
    for file in project.pipelines.values():
        found += [
            *sql_mistakes(file, today),
            *_file_mistakes(project, file),
            *_access_mistakes(file),
            *_private_figures(file),
        ]
        for env in project.settings.environments:
            try:
                bound(file.document, project.settings, project.settings.parameter_texts(env), today)
            except Mistakes as error:
                found += [replace(m, message=f"in {env}, {m.message}") for m in error.mistakes]
    return found


def _trying(file: PipelineFile, place: Place, attempt: Callable[[], object]) -> Iterator[Mistake]:
    try:
        attempt()
    except GatepostError as error:
        yield file.document.mistake(place, error.message)


def sql_mistakes(file: PipelineFile, today: date) -> Iterator[Mistake]:
    pipeline, parameters = file.definition, parameter_values(file.settings.parameters, today)
    tables = ["input", SOURCE, *pipeline.other_parts, *pipeline.inputs]
    for name, source in {SOURCE: pipeline.source, **pipeline.inputs}.items():
        if source and source.query:
            place: Place = ("inputs", name) if name in pipeline.inputs else (SOURCE,)
            yield from _trying(file, place, partial(bound_statement, source.query, parameters))
    for index, step in enumerate(pipeline.steps):
        if step.sql:
            yield from _trying(
                file, ("steps", index, "sql"), partial(prepare, step.sql, tables, parameters)
            )
        for number, check in enumerate(step.checks):
            place = ("steps", index, "data_check", "checks", number)
            if check.enabled:
                yield from _trying(file, place, partial(check.lint, tables, parameters))
        tables.append(step.name)


def _file_mistakes(project: LoadedProject, file: PipelineFile) -> Iterator[Mistake]:
    pipeline = file.definition
    code: list[tuple[Place, str | None]] = [(("prepare",), pipeline.prepare)]
    code += [(("steps", index, "python"), step.python) for index, step in enumerate(pipeline.steps)]
    for place, function in code:
        if function:
            script = script_path(project.folder, function)
            yield from _trying(file, place, partial(code_files, script))
    for place, path in pipeline.paths:
        yield from _trying(file, place, partial(filesystem.locate, project.folder, path))


def _access_mistakes(file: PipelineFile) -> Iterator[Mistake]:
    """Finds those who are to be told or asked, but may not see the pipeline."""
    pipeline, settings = file.definition, file.settings
    if pipeline.access is None:
        return
    inside = settings.let_in([pipeline.access])
    items: list[tuple[Place, object]] = [
        *((("steps", i, step.kind), step.work) for i, step in enumerate(pipeline.steps)),
        *((("controls", i, c.type), c) for i, c in enumerate(pipeline.controls)),
    ]
    for place, item in items:
        if not (isinstance(item, Notifying) and item.enabled):
            continue
        for option in ("notify", "approvers"):
            named = settings.expanded(getattr(item, option, None) or ())
            if outside := [n for n in named if n in settings.members and n not in inside]:
                yield file.document.mistake(
                    (*place, option),
                    f"{listing(outside)} {'have' if outside[1:] else 'has'} no access to this "
                    f"pipeline. Add them to `access`, or take them out of `{option}`.",
                )
        if isinstance(item, Checkpoint) and not item.approvers and item.quorum > len(inside):
            yield file.document.mistake(
                (*place, "quorum"),
                f"it needs {item.quorum} approvals, but `access` lets in only {listing(inside)}. "
                "Add members there, or lower `quorum`.",
            )


def _private_figures(file: PipelineFile) -> Iterator[Mistake]:
    """Finds the totals that are asked of a column which is marked private."""
    private = {loose(name) for name, spec in file.definition.columns.items() if spec.private}
    for index, step in enumerate(file.definition.steps):
        asked: list[tuple[Place, Sequence[str]]] = []
        if step.checkpoint and step.checkpoint.type == "approval":
            asked.append((("compare",), step.checkpoint.compare or ()))
        for number, check in enumerate(step.checks):
            if isinstance(check, Anomaly) and check.enabled:
                asked.append((("checks", number), check.columns_shown))
        for place, names in asked if step.enabled else ():
            for name in (name for name in names if loose(name) in private):
                yield file.document.mistake(
                    ("steps", index, step.kind, *place),
                    f'"{name}" is private, so its figures cannot be shown. Leave it out, or have '
                    "a step declare it `private: false`.",
                )
        for name, spec in step.columns.items():
            if "private" in spec.model_fields_set:
                (private.add if spec.private else private.discard)(loose(name))

"""A pipeline, as users write it."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)

from gatepost.engine.config.fields import (
    Count,
    Definition,
    Duration,
    Function,
    Members,
    Names,
    Text,
    Zone,
    by_type,
)
from gatepost.engine.config.messages import Place, complaints, invalid
from gatepost.engine.connectors.definition import Source
from gatepost.engine.connectors.filesystem import holds_password
from gatepost.engine.controls.base import Control
from gatepost.engine.controls.calendar import Cron
from gatepost.engine.controls.facts import SOURCE, record_table
from gatepost.engine.controls.feed import DATA, Feed
from gatepost.engine.controls.registry import CONTROLS
from gatepost.engine.english import suggestion
from gatepost.engine.project.escalation import Escalation
from gatepost.engine.project.steps import Step
from gatepost.engine.tables.options import ColumnSpec, ReadOptions
from gatepost.engine.tables.session import DEFAULT_TIMEOUT

Complaints = Iterator[tuple[Place, str]]


class Pipeline(Definition):
    """Where data comes from, and what happens to it."""

    schedule: Cron | None = Field(None, description="Five cron fields, with cron's own meaning.")
    timezone: Zone | None = Field(None, description="Default: the project's.")
    source: Source | None = Field(None, description="The file to read.")
    feed: Feed | None = Field(None, description="Delivered files, in place of `source`.")
    after: Names = Field(
        (), description="Pipelines that must each publish a batch before this one runs it."
    )
    prepare: Function | None = Field(
        None, description="`file.py:function`, which decrypts or unpacks each delivered file."
    )
    inputs: dict[Text, Source] = Field({}, description="More tables by name, for joins.")
    read: ReadOptions = Field(ReadOptions(), description="How to read the files.")
    columns: dict[Text, ColumnSpec] = Field({}, description="The source's registered schema.")
    steps: tuple[Step, ...] = Field((), description="The work, in order.")
    controls: tuple[Annotated[Control, by_type(CONTROLS, "control")], ...] = Field(
        (), description="What is expected of deliveries, deadlines and volumes."
    )
    days_ahead: Count = Field(
        7,
        le=36_500,
        description="A batch further in the future than this pauses before it goes out.",
    )
    access: Members | None = Field(
        None, description="Members and groups who may see it, beside the admins. Default: all."
    )
    escalate: tuple[Escalation, ...] | None = Field(
        None, description="In place of the project's `escalate`. `[]` switches that off."
    )
    share_values: Names | None = Field(
        None, description="Columns whose values the language model may see."
    )
    engine: Literal["duckdb", "spark"] = Field("duckdb", description="Where steps and checks run.")
    timeout: Duration = Field(DEFAULT_TIMEOUT, description="The longest that one step may take.")
    retention: Duration | None = Field(
        None, description="How long the data of its ended runs is kept. Default: the project's."
    )

    @model_validator(mode="wrap")
    @classmethod
    def _steps_in_order(cls, raw: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Checks the steps' order in the raw YAML, so that it is reported with all else."""
        found = list(_order_complaints(raw)) if isinstance(raw, dict) else []
        try:
            pipeline = validate(raw)
        except ValidationError as error:
            raise invalid([*complaints(error), *found]) from None
        if found := [*found, *pipeline._complaints()]:
            raise invalid(found)
        return pipeline

    def _complaints(self) -> Complaints:
        if (self.source is None) == (self.feed is None):
            yield (), "give either `source`, the file to read, or `feed`."
        if self.feed and self.schedule:
            yield ("schedule",), "a feed runs when its files arrive. Remove `schedule`."
        if self.source and self.source.columns:
            yield ("source", "columns"), "put the source's `columns` at the top of the file."
        if self.prepare and self.source and self.source.database:
            yield ("prepare",), "a database has no delivered file to prepare."
        for where, path in self.paths:
            if holds_password(path):
                yield where, "take the password out of the address. It belongs in `.env`."
        taken = {"input", SOURCE, *self.other_parts}
        places: list[tuple[Place, str]] = [(("inputs", name), name) for name in self.inputs]
        places += [(("steps", i, "name"), step.name) for i, step in enumerate(self.steps)]
        steps = [name.lower() for name in self.step_names]
        for place, name in places:
            if name.lower() in taken or (place[0] == "inputs" and name.lower() in steps):
                yield place, f'"{name}" names another table already. Choose another name.'
        for index, step in enumerate(self.steps):
            if self.source and self.source.database and step.passes_original:
                yield ("steps", index, step.kind), "a database has no original file to pass on."
            known = [*sorted(taken), *self.inputs, *self.step_names[:index]]
            for sheet, table in step.sheets.items():
                if table not in known:
                    yield (
                        ("steps", index, step.kind, "sheets", sheet),
                        f'there is no table "{table}" before this step. {suggestion(table, known)}',
                    )
        if self.engine == "spark":
            from gatepost.engine.project.spark_limits import spark_complaints

            yield from spark_complaints(self.steps)
        keys = [control.key for control in self.controls]
        for index, control in enumerate(self.controls):
            for table in control.tables_named:
                if table not in (*taken, *self.inputs, *self.step_names):
                    hint = suggestion(table, [*self.other_parts, *self.inputs])
                    hint += " A `leader` or `trailer` under `read` makes one."
                    yield (
                        ("controls", index),
                        f'there is no part "{table}" to state a total. {hint}',
                    )
            if control.key in keys[:index]:
                yield ("controls", index), f'"{control.key}" is there twice. Give one an `id`.'
            for text in control.mistakes(self.step_names, self.feed, bool(self.columns)):
                yield ("controls", index), text

    @property
    def paths(self) -> list[tuple[Place, str]]:
        """Every file and folder that it reads or writes, with where that is said."""
        found: list[tuple[Place, str | None]] = [
            ((SOURCE,), self.source.path if self.source else None),
            (("feed", "folder"), self.feed.folder if self.feed else None),
            *((("inputs", name), source.path) for name, source in self.inputs.items()),
            *(
                (("steps", i, "output"), s.output.path)
                for i, s in enumerate(self.steps)
                if s.output
            ),
        ]
        return [(place, path) for place, path in found if path]

    @property
    def is_gate(self) -> bool:
        return not any(step.publishes for step in self.steps)

    @property
    def step_names(self) -> tuple[str, ...]:
        return tuple(step.name for step in self.steps)

    @property
    def other_parts(self) -> set[str]:
        """A feed's other parts, and leaders and trailers, which are tables by their own names."""
        parts = self.feed.all_parts.keys() - {DATA} if self.feed else set()
        return parts | {
            record_table(table, kind)
            for table in (SOURCE, *parts, *self.inputs)
            for kind in self.read_options(table).records_named
        }

    @property
    def judges_drift(self) -> bool:
        """Whether a missing column is left to a control, instead of failing the run."""
        return any(control.enabled and control.type == "schema_drift" for control in self.controls)

    @property
    def private_columns(self) -> set[str]:
        schemas = [self.columns, *(source.columns for source in self.inputs.values())]
        schemas += [step.columns for step in self.steps]
        return {name for schema in schemas for name, spec in schema.items() if spec.private}

    def read_options(self, table: str) -> ReadOptions:
        """Returns how to read the source, another part of a feed, or an input."""
        source = self.inputs.get(table, self.source)
        shared = self.read if table == SOURCE else self.read.for_other_files()
        if source is None:
            own = self.feed and self.feed.part_options(DATA if table == SOURCE else table)
            return own or shared
        options = source.read or shared
        return options.model_copy(update={"format": None}) if source.database else options

    def registered(self, table: str) -> Mapping[str, ColumnSpec]:
        if table == SOURCE:
            return self.columns
        return self.inputs[table].columns if table in self.inputs else {}


def _order_complaints(raw: dict[str, Any]) -> Complaints:
    steps = raw.get("steps")
    names: set[str] = set()
    before: bool | None = None
    for index, step in enumerate(steps if isinstance(steps, list) else ()):
        if not isinstance(step, dict):
            continue
        if isinstance(name := step.get("name"), str):
            if name.lower() in names:
                yield ("steps", index, "name"), f'two steps are called "{name}". Rename one.'
            names.add(name.lower())
        # Quarantine takes a Data Check of its own, which may stand beside one that stops the run.
        check = step.get("data_check")
        quarantines = check.get("on_fail") == "quarantine" if isinstance(check, dict) else None
        if quarantines is not None and quarantines == before:
            yield ("steps", index), "two Data Checks are in a row. Put all the checks in one."
        before = quarantines

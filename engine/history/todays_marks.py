"""Marks a run's tables by its own definition, today's, and those of the runs that it read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.errors import GatepostError
from gatepost.engine.history import marks
from gatepost.engine.history.plan import Plan
from gatepost.engine.history.records import Run, stored_run
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.project.steps import Step
from gatepost.engine.tables.table import Table, loose
from gatepost.engine.workspace import Workspace


@dataclass(frozen=True)
class Privacy:
    """Marks a plan's tables afresh, since a column may have been made private after the run."""

    ws: Workspace
    plan: Plan
    today: Pipeline | None
    """None if its file is gone or has a mistake. Any column could then be private."""
    chain: tuple[str, ...]
    """The pipeline and those that led to it. Two may read each other, run after run."""

    @classmethod
    def of(cls, ws: Workspace, pipeline: str, plan: Plan, chain: tuple[str, ...] = ()) -> "Privacy":
        """Reads today's marks. A producer's last known ones hold, so its typo stops no reader."""
        try:
            file = ws.unlimited.project(pipeline).pipeline(pipeline)
            today = None if file.last_good and not chain else file.definition
        except GatepostError:
            today = plan.pipeline if chain else None
        return cls(ws, plan, today, (*chain, pipeline))

    @property
    def has_private(self) -> bool:
        """Whether the run has a private column, or may have."""
        if self.today is None or self.today.private_columns or self.plan.pipeline.private_columns:
            return True
        return any(table.has_private for _, table in self._published())

    @property
    def has_changed(self) -> bool:
        """Whether a column that was public in the run may be private today."""
        if self.today is None:
            return True
        own, today = self.plan.pipeline, self.today
        if today.private_columns - own.private_columns or _vouched(own) - _vouched(today):
            return True
        return any(
            Privacy.of(self.ws, run.pipeline, run.plan, self.chain).has_changed
            for _, run, _ in self._producers()
            if run.pipeline not in self.chain
        )

    def delivered(self, tables: Mapping[str, Table]) -> dict[str, Table]:
        own = marks.mark_delivered(self.inherited(tables), self.plan.pipeline)
        if self.today is None:
            return {name: marks.with_private(table, table.names) for name, table in own.items()}
        return marks.mark_private(own, self.today)

    def inherited(self, tables: Mapping[str, Table]) -> dict[str, Table]:
        """Where another pipeline published private columns, only its public names stay public."""
        marked = dict(tables)
        for name, published in self._published():
            public = {loose(c.name) for c in published.columns if not c.private}
            if name in marked and published.has_private:
                others = set(map(loose, marked[name].names)) - public
                marked[name] = marks.with_private(marked[name], others)
        return marked

    def made(self, step: Step, tables: Mapping[str, Table], table: Table) -> Table:
        if self.today is None:
            found = marks.mark_made(self.ws, self.plan, step, tables, table)
            return marks.with_private(found, table.names)
        namesakes = [other for other in self.today.steps if other.name == step.name]
        still = marks.vouched_for(namesakes[0]) if namesakes else set()
        terms = {n: spec for n, spec in step.columns.items() if loose(n) in still}
        found = marks.mark_made(
            self.ws, self.plan, step.model_copy(update={"columns": terms}), tables, table
        )
        named = set(map(loose, self.today.private_columns)) - (still & marks.vouched_for(step))
        return marks.with_private(found, [*named, *(c.name for c in table.columns if c.private)])

    def _producers(self) -> Iterator[tuple[str, Run, int]]:
        for name, files in self.plan.inputs.items():
            for run, position in {tuple(step) for file in files for step in file.made_by}:
                yield name, stored_run(self.ws, run), position

    def _published(self) -> Iterator[tuple[str, Table]]:
        """Yields each table that is another pipeline's output, with what that pipeline wrote."""
        for name, run, position in self._producers():
            if run.pipeline not in self.chain:
                run = with_todays_marks(self.ws, run, position, self.chain)
            step, tables = run.definition(position), run.tables_before(position)
            for written in [SOURCE if step.passes_original else "input", *step.sheets.values()]:
                yield name, tables[written]


def _vouched(pipeline: Pipeline) -> set[tuple[str, str]]:
    return {(step.name, name) for step in pipeline.steps for name in marks.vouched_for(step)}


def with_todays_marks(ws: Workspace, run: Run, through: int, chain: tuple[str, ...] = ()) -> Run:
    """Returns the run as far as this position, with its tables marked for showing their rows."""
    privacy = Privacy.of(ws, run.pipeline, run.plan, chain)
    marked = replace(run, tables=run.tables and privacy.delivered(run.tables))
    steps = [replace(step, table=None, quarantine=None) for step in run.steps]
    for index, step in enumerate(run.steps[:through]):
        if step.table:
            tables = replace(marked, steps=tuple(steps)).tables_before(step.position)
            definition, before = run.definition(step.position), tables["input"]
            steps[index] = replace(
                step,
                table=privacy.made(definition, tables, step.table)
                if definition.makes_table
                else marks.marked_like(before, step.table),
                quarantine=step.quarantine and marks.marked_like(before, step.quarantine),
            )
    return replace(marked, steps=tuple(steps))

"""The checks that a column's mark asks for, until the pipeline has them."""

from dataclasses import dataclass

from gatepost.engine.config.yaml_reader import Raw
from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.editing.places import place_at
from gatepost.engine.plain_words.draft import as_check
from gatepost.engine.project.pipeline import Pipeline
from gatepost.engine.tables.table import loose

_BY_MARK: dict[str, tuple[str, Raw]] = {
    "id": ("unique", {}),
    "percentage": ("value_range", {"between": ["0", "100"]}),
    "currency": ("value_range", {"at_least": "0"}),
}


@dataclass(frozen=True)
class Suggestion:
    column: str
    check: Raw
    step: str
    """The Data Check to join, or the step that a new one follows."""

    @property
    def condition(self) -> str:
        return as_check(self.check).condition()


def suggestions(pipeline: Pipeline) -> list[Suggestion]:
    """Lists the checks to suggest.

    An optional column gets none, since its absence would pause a run.
    """
    found = []
    schemas = [pipeline.columns, *(step.columns for step in pipeline.steps)]
    for position, schema in enumerate(schemas):
        present = {
            (check.type, loose(check.about or ""))
            for step in pipeline.steps[position:]
            if step.data_check
            for check in step.data_check.checks
        }
        for column, spec in schema.items():
            if spec.type in _BY_MARK and not spec.optional:
                type_, options = _BY_MARK[spec.type]
                if (type_, loose(column)) not in present:
                    check = {type_: {"column": column, **options}}
                    found.append(Suggestion(column, check, _step_for(pipeline, position)))
    return found


def _step_for(pipeline: Pipeline, position: int) -> str:
    """Returns the step for a suggestion: after any `remove_duplicates`, which keeps the columns."""
    while position < len(pipeline.steps) and pipeline.steps[position].remove_duplicates is not None:
        position += 1
    return place_at(pipeline, (SOURCE, *pipeline.step_names)[position]).step

"""Finds steps that read a table from before a quarantine, and so still have its bad rows."""

from collections.abc import Iterator

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.english import count
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.records import Run
from gatepost.engine.project.step_kinds import Transform


def reaching_around(run: Run, position: int) -> Iterator[str]:
    """Warns if this step's table draws on rows that an earlier step quarantined."""
    for name, rows in _quarantines(run, position):
        if position in _drawing_on(run, SOURCE, without=name):
            yield (
                f"It also draws on a table from before {name}, which still has the "
                f"{count(rows, 'quarantined row')}."
            )


def require_quarantine_in_effect(run: Run, position: int) -> None:
    """Refuses to publish if rows were set aside, and no output is made of those that were left."""
    steps = run.plan.pipeline.steps
    outputs = {at for at, step in enumerate(steps, 1) if step.publishes}
    for name, _ in _quarantines(run, position):
        is_used = outputs & _drawing_on(run, name.lower())
        if not is_used and position in _drawing_on(run, SOURCE, without=name):
            raise GatepostError(
                f"It would let out the rows that {name} quarantined, since it is made of an "
                f"earlier table. Have the steps after {name} read `input`, or {name} by name."
            )


def _quarantines(run: Run, position: int) -> list[tuple[str, int]]:
    earlier = run.steps[: position - 1]
    return [(s.name, s.quarantine.rows) for s in earlier if s.quarantine and s.quarantine.rows]


def _drawing_on(run: Run, table: str, without: str | None = None) -> set[int]:
    """Returns the steps that get rows from `table`, other than through the step `without`."""
    reached, positions, previous = {table}, set(), SOURCE
    for position, step in enumerate(run.plan.pipeline.steps, 1):
        reads = step.work.tables_read() if isinstance(step.work, Transform) else {"input"}
        if previous in reached:
            reached.add("input")
        else:
            reached.discard("input")
        previous = step.name.lower()
        if step.name != without and reads & reached:
            reached.add(previous)
        if ({name.lower() for name in step.sheets.values()} or reads) & reached:
            positions.add(position)
    return positions

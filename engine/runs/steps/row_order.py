"""Stops `remove_duplicates` from keeping "the last" of rows that came in no order."""

from itertools import takewhile
from pathlib import Path

from sqlglot import TokenType

from gatepost.engine.controls.facts import SOURCE
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.plan import Plan
from gatepost.engine.project.steps import RemoveDuplicates, Step
from gatepost.engine.tables.query import remove_duplicates
from gatepost.engine.tables.sql import outer_words
from gatepost.engine.tables.table import Table


def require_known_last(plan: Plan, step: Step, given: Table, made: Table, into: Path) -> None:
    """Fails if the step chose between duplicates that differ, and their order is not known."""
    chose = isinstance(step.work, RemoveDuplicates) and step.work.depends_on_order()
    if not chose or made.rows == given.rows or not (mend := _how_to_order(plan, step)):
        return
    if remove_duplicates(given, (), (), into, plan.pipeline.timeout).rows > made.rows:
        raise GatepostError(
            "Some duplicates differ in their other columns, and the source's rows have no order, "
            f"so the last of them cannot be told. {mend}"
        )


def _how_to_order(plan: Plan, step: Step) -> str | None:
    """Says how to give the rows an order at this step, or returns None if they have one."""
    before = takewhile(lambda other: other.name != step.name, plan.pipeline.steps)
    if any(other.python or _sorts(other.sql) for other in before):
        return None
    if SOURCE in plan.delta_versions:
        return "Put a `sql` step with ORDER BY before this one."
    source = None if plan.other_source else plan.pipeline.source
    if source and source.database and not (source.order_by or _sorts(source.query)):
        return "Give the source an `order_by`, such as the time of each row's last change."
    return None


def _sorts(sql: str | None) -> bool:
    return TokenType.ORDER_BY in outer_words(sql or "")

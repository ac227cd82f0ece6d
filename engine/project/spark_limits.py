"""What a pipeline cannot do on Spark, said when its file is loaded."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sqlglot import exp

from gatepost.engine.config.messages import Place
from gatepost.engine.errors import GatepostError
from gatepost.engine.project.steps import Step
from gatepost.engine.tables.spark.dialect import require_portable
from gatepost.engine.tables.sql import parse
from gatepost.engine.tables.writer import output_format


def spark_complaints(steps: Sequence[Step]) -> Iterator[tuple[Place, str]]:
    for index, step in enumerate(steps):
        if what := _needs_the_rows_here(step):
            yield (
                ("steps", index, step.kind),
                f"{what} cannot run on Spark. Change it, or remove `engine: spark`.",
            )
        for place, tree in _sql_of(step):
            try:
                require_portable(tree)
            except GatepostError as error:
                yield ("steps", index, *place), error.message


def _needs_the_rows_here(step: Step) -> str | None:
    if step.python:
        return "a `python` step"
    if step.columns:
        return "a step with its own `columns`"
    if step.passes_original:
        return None
    if step.send:
        return "a `send` step"
    if step.output and not (step.output.path and output_format(step.output.path) == "parquet"):
        return "an output other than Parquet"
    return None


def _sql_of(step: Step) -> Iterator[tuple[Place, exp.Expr]]:
    """Yields a step's SQL. What cannot be parsed is left to the checks that every pipeline gets."""
    if step.sql:
        with suppress(GatepostError):
            if query := parse(step.sql).find(exp.Query):
                yield ("sql",), query
    for number, check in enumerate(step.checks):
        with suppress(GatepostError):
            for tree in check.written_sql():
                yield ("data_check", "checks", number), tree

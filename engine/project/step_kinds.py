"""What a kind of step must say about itself. Each kind is one class, and one field of `Step`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from sqlglot import exp

from gatepost.engine.config.fields import Parameters
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.python_step import run_python
from gatepost.engine.tables.query import run_query, tables_named
from gatepost.engine.tables.sql import parse
from gatepost.engine.tables.table import Table


@dataclass(frozen=True)
class TableJob:
    """What a step that makes a table is given."""

    tables: Mapping[str, Table]
    """By name, with the step before it as `input`."""
    into: Path
    parameters: Parameters
    zone: str
    timeout: timedelta
    code: Mapping[str, Path]
    """The run's own copies of the step's Python files."""


class Transform(ABC):
    """A kind of step that makes a new table."""

    @abstractmethod
    def make(self, job: TableJob) -> Table: ...

    def depends_on_order(self) -> bool:
        """Whether the same rows in another order could give other rows."""
        return True

    def tables_read(self) -> set[str]:
        """Their names, in lower case."""
        return {"input"}


class Publication(ABC):
    """A kind of step that sends the table out."""

    original: bool
    """It passes on the delivered file, and not the table."""
    sheets: dict[str, str] | None
    """For a workbook of several tables: each sheet's name, and its table's."""

    @abstractmethod
    def place(self, fill: Callable[[str], str]) -> str:
        """Where it publishes, in words. `fill` puts the run's date and number into a name."""


class Sql(str, Transform):
    def make(self, job: TableJob) -> Table:
        return run_query(
            str(self),
            job.tables,
            job.into,
            parameters=job.parameters,
            zone=job.zone,
            timeout=job.timeout,
        )

    def tables_read(self) -> set[str]:
        try:
            return tables_named(parse(self))
        except GatepostError:
            return {"input"}

    def depends_on_order(self) -> bool:
        try:
            query = parse(self)
        except GatepostError:
            return True
        picks_rows = query.find(exp.Limit, exp.Offset, exp.Fetch, exp.Window, exp.TableSample)
        calls = query.find_all(exp.AggFunc, exp.Anonymous)
        return bool(
            picks_rows
            or any(distinct.args.get("on") for distinct in query.find_all(exp.Distinct))
            or any(join.method for join in query.find_all(exp.Join))
            or not all(isinstance(call, _ANY_ORDER) for call in calls)
        )


_ANY_ORDER = (exp.Count, exp.CountIf, exp.Sum, exp.Avg, exp.Min, exp.Max)


class Python(str, Transform):
    def make(self, job: TableJob) -> Table:
        return run_python(str(self), job.code, job.tables["input"], job.into, job.timeout)

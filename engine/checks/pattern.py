from collections.abc import Collection, Iterator
from functools import lru_cache

import duckdb
from pydantic import Field
from sqlglot import exp

from gatepost.engine.checks.base import RowCheck, Subject
from gatepost.engine.config.fields import Parameters, Text
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.expressions import matches
from gatepost.engine.tables.guard import spelling_gone
from gatepost.engine.tables.session import session
from gatepost.engine.tables.spelling import spelled
from gatepost.engine.tables.sql import column_sql, to_sql, value_sql


@lru_cache
def require_valid_pattern(pattern: str) -> None:
    """Refuses a pattern that DuckDB cannot compile. It is cached, as asking starts a database."""
    with session() as opened:
        try:
            opened.db.execute(f"SELECT {to_sql(matches(value_sql(''), pattern))}")
        except duckdb.InvalidInputException as error:
            cause = str(error).removeprefix("Invalid Input Error: ")
            raise GatepostError(f"`matches` is no regular expression: {cause}.") from None


class Pattern(RowCheck):
    """Passes when every value matches a regular expression, from start to end."""

    type = "pattern"

    column: Text = Field(description="The column.")
    matches: Text = Field(max_length=2000, description="Such as `ORD-[0-9]{5}`, in RE2 syntax.")

    def requirement(self) -> str:
        return f"{self.column} matches {self.matches}"

    @property
    def chart_title(self) -> str:
        return f"{self.column}: not matching"

    def lint(self, tables: Collection[str], parameters: Parameters) -> None:
        super().lint(tables, parameters)
        require_valid_pattern(self.matches)

    def written_sql(self) -> Iterator[exp.Expr]:
        yield from super().written_sql()
        yield matches(column_sql(self.column), self.matches)

    def holds(self, subject: Subject) -> exp.Expr:
        require_valid_pattern(self.matches)
        column = subject.table.column(self.column)
        if column.respelt:
            raise spelling_gone(column)
        return matches(spelled(column), self.matches)

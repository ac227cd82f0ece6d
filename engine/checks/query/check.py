from collections.abc import Collection, Iterator
from datetime import timedelta
from pathlib import Path

from pydantic import Field
from sqlglot import exp

from gatepost.engine.checks.base import (
    CHECKED,
    CheckStatus,
    FindingsCheck,
    Numbers,
    Subject,
    Verdict,
    no_data,
    one_line,
    passes_if,
)
from gatepost.engine.checks.query.undecided import hidden_by_empty_listed, rows_found, tested_rows
from gatepost.engine.config.fields import Count, Parameters, Text
from gatepost.engine.english import count
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.query import prepare, tables_named
from gatepost.engine.tables.sql import parse
from gatepost.engine.tables.table import Table


class Query(FindingsCheck):
    """Passes when a SELECT that looks for problems returns no rows. It changes no data."""

    type = "query"

    sql: Text = Field(description="One SELECT over `input` and the tables that a `sql` step sees.")
    at_most: Count = Field(0, description="How many rows it may return.")

    def condition(self) -> str:
        rows = f"at most {count(self.at_most, 'row')}" if self.at_most else "no rows"
        return f"this query returns {rows}: {one_line(self.sql)}"

    @property
    def chart_title(self) -> str:
        return f"Rows found: {self.words}"

    @property
    def id_subject(self) -> str:
        return "rows"

    def columns_read(self) -> None:
        return None

    def lint(self, tables: Collection[str], parameters: Parameters) -> None:
        super().lint(tables, parameters)
        self._parsed(tables, parameters)

    def written_sql(self) -> Iterator[exp.Expr]:
        yield from super().written_sql()
        if query := parse(self.sql).find(exp.Query, exp.Pivot):
            yield query

    def _parsed(self, tables: Collection[str], parameters: Parameters) -> exp.Expr:
        _, tree = prepare(self.sql, tables, parameters)
        if self.where and CHECKED not in tables_named(tree):
            raise GatepostError(
                f"`where` chooses rows of {CHECKED}, which this query does not read. "
                "Put the condition in the query."
            )
        return tree

    def findings(self, subject: Subject, into: Path, timeout: timedelta) -> Table:
        return rows_found(self.sql, subject, into, timeout)

    def scan(self, subject: Subject, into: Path, timeout: timedelta) -> Numbers:
        tree = self._parsed(subject.tables, subject.parameters)
        named = tables_named(tree)
        read = {CHECKED} if CHECKED in named else named
        rows = [table.rows for name, table in subject.tables.items() if name.lower() in read]
        found = self.findings(subject, into, timeout).rows
        return {
            "found": found,
            "saw_nothing": bool(rows) and not any(rows),
            "tested": tested_rows(tree, subject, timeout),
            "hidden": hidden_by_empty_listed(tree, found, subject, timeout),
        }

    def excusal(self, violations: Table) -> dict[str, str]:
        return {"found": "-1"}

    def judge(self, numbers: Numbers, subject: Subject) -> Verdict:
        found, tested = numbers["found"], numbers["tested"]
        holds = found <= self.at_most
        skipped = None if tested is None else sum(one.undecided for one in tested)
        if holds and numbers["saw_nothing"]:
            return no_data(0)
        if holds and any(0 < one.rows == one.undecided for one in tested or ()):
            message = "nothing to check: a condition of the query meets an empty value in every row"
            return Verdict(CheckStatus.NO_DATA, message, skipped=skipped)
        if holds and found + numbers["hidden"] > self.at_most:
            message = (
                f"{count(numbers['hidden'], 'row')} could not be judged, because the list after "
                "NOT IN holds an empty value. Leave those out of it, or use NOT EXISTS"
            )
            return Verdict(CheckStatus.NO_DATA, message, skipped=skipped)
        message = f"the query returns {count(found, 'row') if found else 'no rows'}"
        if skipped is None:
            message += "; the rows that it skips as empty could not be counted"
        elif skipped:
            message += f"; {skipped:,} skipped as empty"
        return Verdict(passes_if(holds), message, found, found, skipped)

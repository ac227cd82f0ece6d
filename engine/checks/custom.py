from collections.abc import Collection, Iterator

from pydantic import Field
from sqlglot import exp

from gatepost.engine.checks.base import (
    Numbers,
    RowCheck,
    Subject,
    Verdict,
    columns_in,
    no_data,
    one_line,
    passes_if,
    require_parameters,
    row_counts,
)
from gatepost.engine.checks.conditions.evaluation import evaluated
from gatepost.engine.checks.conditions.totals import rows_left_out
from gatepost.engine.checks.row_filter import guarded
from gatepost.engine.config.fields import Parameters, Text
from gatepost.engine.tables.expressions import is_null
from gatepost.engine.tables.guard import Condition, is_strptime, parse_condition, reads_as_text
from gatepost.engine.tables.table import Column


class Custom(RowCheck):
    """Passes when one SQL condition holds, for each row or for the whole table."""

    type = "custom"

    sql: Text = Field(description="Such as `discount <= 100` or `sum(amount) < 1e6`.")

    def requirement(self) -> str:
        return one_line(self.sql)

    @property
    def id_subject(self) -> str:
        # A plain `custom` is the id that the next such check in the YAML would claim.
        return "+".join(self.columns_judged()[:3]) or "table"

    @property
    def skips(self) -> str:
        nodes = parse_condition(self.sql).walk()
        converts = any(isinstance(node, exp.TryCast) or is_strptime(node) for node in nodes)
        return "empty or in another form" if converts else "empty"

    def columns_judged(self) -> tuple[str, ...]:
        return columns_in(self.sql)

    def lint(self, tables: Collection[str], parameters: Parameters) -> None:
        super().lint(tables, parameters)
        require_parameters(parse_condition(self.sql), parameters)

    def written_sql(self) -> Iterator[exp.Expr]:
        yield from super().written_sql()
        yield parse_condition(self.sql)

    def guarded(self, subject: Subject) -> Condition:
        return guarded(self.sql, subject)

    def holds(self, subject: Subject) -> exp.Expr:
        return evaluated(self.guarded(subject), subject.today)

    def measures(self, subject: Subject) -> dict[str, exp.Expr]:
        holds = evaluated(condition := self.guarded(subject), subject.today)
        if condition.whole_table:
            return {"holds": holds, **rows_left_out(condition, subject.today)}
        return row_counts(holds)

    def takes_as_empty(self, column: Column, subject: Subject) -> exp.Expr:
        """A condition that reads the column's text sees NA, unless it still skips the row."""
        found, condition = super().takes_as_empty(column, subject), self.guarded(subject)
        uses = (n for n in condition.expression.find_all(exp.Column) if n.name == column.name)
        if condition.whole_table or not any(map(reads_as_text, uses)):
            return found
        return exp.and_(found, is_null(self.holds(subject)))

    def violation(self, subject: Subject) -> exp.Expr | None:
        return None if self.guarded(subject).whole_table else super().violation(subject)

    def judge(self, numbers: Numbers, subject: Subject) -> Verdict:
        if "holds" not in numbers:
            return super().judge(numbers, subject)
        holds, rows = numbers["holds"], subject.table.rows
        if holds is None or (rows == 0 and self.guarded(subject).columns):
            return no_data(rows)
        if holds and rows and numbers.get("unseen") == rows:
            return no_data(rows)
        message = f"{'holds' if holds else 'does not hold'} for the whole table"
        if skipped := numbers["skipped"]:
            message += f"; {skipped:,} skipped as {self.skips}"
        return Verdict(passes_if(holds), message, 0 if holds else 100, None, skipped)

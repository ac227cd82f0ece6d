from pydantic import Field
from sqlglot import exp

from engine.checks.base import RowCheck, Subject
from engine.checks.expressions import matches, present
from engine.project.fields import Text


class Pattern(RowCheck):
    """Passes when every value matches a regular expression, from start to end."""

    type = "pattern"

    column: Text = Field(description="The column.")
    matches: Text = Field(max_length=2000, description="Such as `ORD-[0-9]{5}`, in RE2 syntax.")

    def requirement(self) -> str:
        return f"{self.column} matches {self.matches}"

    def holds(self, subject: Subject) -> exp.Expr:
        return matches(exp.cast(present(subject.table.column(self.column)), "text"), self.matches)

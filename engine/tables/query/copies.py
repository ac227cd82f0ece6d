"""SQL for the delivered text of a value that a query passes on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gatepost.engine.tables.query.origins import Origin
from gatepost.engine.tables.spelling import RULES, require_comparable, unmarked
from gatepost.engine.tables.table import Column


@dataclass(frozen=True)
class Passed:
    """A value that is passed on untouched, with SQL for it and for its stored copy."""

    origin: Origin
    value: str
    copy: str
    before_nullif: str | None = None
    """SQL for the value before a `nullif` took away its texts such as NA."""

    @property
    def column(self) -> Column:
        return self.origin.column

    @property
    def text(self) -> str:
        return self.if_present(self._delivered) if self.before_nullif else self._delivered

    @property
    def _delivered(self) -> str:
        if not self.column.has_copy:
            return RULES[self.column.spelling or "plain"].format(self.value)
        return unmarked(self.copy) if self.column.stated == "mixed" else self.copy

    def text_in(self, whole: Origin) -> str:
        """Returns its copy in a column that also has other values."""
        return self.copy if whole.column.stated == "mixed" and self.column.has_copy else self.text

    def if_present(self, text: str) -> str:
        """Makes a text NULL where the value is, so that NA and a blank are alike."""
        return f"CASE WHEN {self.value} IS NOT NULL THEN {text} END"

    @property
    def code(self) -> str | None:
        """What tells apart numbers that are equal but were spelt differently."""
        require_comparable(self.column)
        is_code = self.column.has_copy and self.column.may_be_codes
        # A query that groups by the column must find the same code in its `nullif`.
        plain = replace(self, value=self.before_nullif or self.value)
        return plain.if_present(self._delivered) if is_code else None

    def per_group(self, text: str) -> str:
        """Returns one text for a group that has this value as a key."""
        return self.code or f"min({self.if_present(text)})"


def has_copy(origin: Origin | None) -> bool:
    return bool(origin and origin.column.has_copy)


def copied(origins: Sequence[Origin | None]) -> list[int]:
    """Returns the places of the results that have a copy, which follows them in this order."""
    return [place for place, origin in enumerate(origins) if has_copy(origin)]

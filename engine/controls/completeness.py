"""The `completeness` control."""

import re
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gatepost.engine.config.fields import Count, Text, bind
from gatepost.engine.config.messages import about
from gatepost.engine.controls.base import RunControl
from gatepost.engine.controls.facts import NOT_LOADED, SOURCE, ControlStatus, Finding, RunFacts
from gatepost.engine.english import count, figure, listing, suggestion
from gatepost.engine.errors import GatepostError
from gatepost.engine.tables.session import literal, quoted, session
from gatepost.engine.tables.table import Table

_REFERENCE = re.compile(r"[^\W\d][^.]*\..+")
_PADDED = r"\s*[-+]?[0-9]{1,25}(\.[0-9]{1,12})?\s*"
"""Figures with leading zeros, as fixed-width files have them, are read as text."""
_GROUPED = re.compile(r"[0-9]{1,3}(,[0-9]{3})+")


def _count_or_reference(value: Any) -> int | str:
    text = str(value)
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    if not _REFERENCE.fullmatch(text):
        raise ValueError("write a number of rows, or a part's column such as header.record_count.")
    return text


def _reference(text: str) -> str:
    if not _REFERENCE.fullmatch(text):
        raise ValueError("write where the total is stated, such as trailer.total.")
    return text


class Completeness(RunControl):
    """A step has as many rows as it should, and its columns add up to their control totals."""

    type = "completeness"
    step: Text = Field(SOURCE, description="The step whose rows are counted.")
    at_least: Count | None = Field(None, description="The least number of rows.")
    exactly: (
        Annotated[int | str, BeforeValidator(_count_or_reference), BeforeValidator(bind)] | None
    ) = Field(None, description="A number, or where a part states it: `header.record_count`.")
    sum: dict[Text, Annotated[str, AfterValidator(_reference)]] | None = Field(
        None, description="Columns, and where the total of each is stated: `{qty: trailer.total}`."
    )

    @model_validator(mode="after")
    def _demands_something(self) -> Self:
        if self.at_least is None and self.exactly is None and not self.sum:
            raise about("at_least", "say how many rows are expected, with `at_least` or `exactly`.")
        return self

    @property
    def subject(self) -> str:
        return self.step

    def describe(self) -> str:
        demands = [] if self.at_least is None else [f"at least {count(self.at_least, 'row')}"]
        if isinstance(self.exactly, str):
            demands.append(f"exactly as many rows as {self.exactly} states")
        elif self.exactly is not None:
            demands.append(f"exactly {count(self.exactly, 'row')}")
        demands += [
            f"the total of {name} that {at} states" for name, at in (self.sum or {}).items()
        ]
        return f"{self.step} has {listing(demands)}."

    @property
    def _references(self) -> list[tuple[str, str]]:
        """The table and the column of each figure that a file states."""
        stated = [self.exactly, *(self.sum or {}).values()]
        return [reference.partition(".")[::2] for reference in stated if isinstance(reference, str)]

    @property
    def tables_named(self) -> list[str]:
        return [table for table, _ in self._references]

    @property
    def columns_shown(self) -> list[tuple[str, str]]:
        """The table and the column of each figure that its message may give."""
        return [*((self.step, name) for name in self.sum or ()), *self._references]

    def judge(self, facts: RunFacts) -> Finding:
        if facts.problem:
            return NOT_LOADED
        table = facts.tables[self.step]
        verdicts = [_judge_sum(table, *pair, facts) for pair in (self.sum or {}).items()]
        if self.at_least is not None or self.exactly is not None:
            verdicts.insert(0, self._judge_rows(table.rows, facts))
        faults = [message for holds, message in verdicts if not holds]
        status = ControlStatus.AT_RISK if faults else ControlStatus.HEALTHY
        return Finding(status, " ".join(faults or (message for _, message in verdicts)))

    def _judge_rows(self, rows: int, facts: RunFacts) -> tuple[bool, str]:
        has = f"{self.step} has {count(rows, 'row')}"
        if self.at_least is not None and rows < self.at_least:
            return False, f"{has} against at least {self.at_least:,} expected."
        if self.exactly is None:
            return True, f"{has}, and needs at least {self.at_least:,}."
        if isinstance(self.exactly, int):
            expected, by = self.exactly, "expected"
        else:
            try:
                expected, by = _stated_count(self.exactly, facts), f"stated in {self.exactly}"
            except GatepostError as error:
                return False, f"{has}, but {self.exactly} gives no count. {error.message}"
        if rows != expected and isinstance(self.exactly, str) and _is_private(self.exactly, facts):
            return False, f"{has}, which is not the number {by}."
        if rows != expected:
            return False, f"{has} against {expected:,} {by}."
        return True, f"{has}, as {by}."


def _judge_sum(table: Table, name: str, reference: str, facts: RunFacts) -> tuple[bool, str]:
    try:
        total = _total(table, name)
        stated = _total(*_stating(reference, facts), every_row=True)
    except GatepostError as error:
        return False, f"{name} cannot be held to {reference}. {error.message}"
    if table.column(name).private or _is_private(reference, facts):
        verb = "adds" if total == stated else "does not add"
        return total == stated, f"{name} {verb} up to what {reference} states."
    if total != stated:
        return False, f"{name} adds up to {figure(total)} against {figure(stated)} in {reference}."
    return True, f"{name} adds up to {figure(total)}, as stated in {reference}."


def _stating(reference: str, facts: RunFacts) -> tuple[Table, str]:
    """Returns the table and the column that state a total. A trailer has a row for each file."""
    name, column = reference.split(".", 1)
    if name not in facts.tables:
        raise GatepostError(f'There is no table "{name}". {suggestion(name, facts.tables)}')
    table = facts.tables[name]
    if table.rows != 1 and not (table.rows and name.endswith(("leader", "trailer"))):
        raise GatepostError(f"{name} should have one row, and has {table.rows:,}.")
    return table, column


def _is_private(reference: str, facts: RunFacts) -> bool:
    table, name = _stating(reference, facts)
    return table.column(name).private


def _stated_count(reference: str, facts: RunFacts) -> int:
    table, name = _stating(reference, facts)
    with session({"part": table}) as opened:
        texts = opened.fetch(f"SELECT trim({quoted(table.column(name).name)}::VARCHAR) FROM part")
    counts = [t.replace(",", "") if _GROUPED.fullmatch(t or "") else t or "" for (t,) in texts]
    if not all(re.fullmatch(r"[0-9]{1,30}(\.0{1,2})?", text) for text in counts):
        raise GatepostError(table.column(name).ambiguity or "Its value is not a whole number.")
    return sum(int(Decimal(text)) for text in counts)


def _total(table: Table, name: str, *, every_row: bool = False) -> Decimal:
    """The exact sum of a column. With `every_row`, none of its values may be empty."""
    column = table.column(name)
    if column.ambiguity:
        raise GatepostError(column.ambiguity)
    text = f"nullif(trim({quoted(column.name)}::VARCHAR), '')"
    value = f"try_cast({text} AS DECIMAL(38, 12))"
    if not column.numeric:
        value = f"CASE WHEN regexp_full_match({text}, {literal(_PADDED)}) THEN {value} END"
    elif not column.floating:
        value = quoted(column.name)
    with session({"part": table}) as opened:
        [(total, numbers, filled)] = opened.fetch(
            f"SELECT sum({value}), count({value}), count({text}) FROM part"
        )
    if numbers < (table.rows if every_row else filled):
        raise GatepostError(f'Not every value of "{column.name}" is a number.')
    return Decimal(total or 0)

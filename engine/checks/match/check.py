from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from gatepost.engine.checks.base import (
    CHECKED,
    FindingsCheck,
    Numbers,
    Subject,
    Verdict,
    in_table,
    no_data,
    passes_if,
    require_meaning,
    require_table,
)
from gatepost.engine.checks.match.comparison import Comparison
from gatepost.engine.checks.shared_scan import open_subject
from gatepost.engine.config.fields import Count, Number, Parameters, Text, one_or_many
from gatepost.engine.config.messages import about
from gatepost.engine.english import count, figure, listing
from gatepost.engine.tables.expressions import number_sql
from gatepost.engine.tables.session import literal, quoted
from gatepost.engine.tables.table import Table, matching_names

_ROWS_A_PASS = 3_000_000
"""More rows are grouped in several passes, each over a share of the keys, to bound the memory."""
_MOST_PASSES = 8


def _paired(value: Any) -> Any:
    """Reads a name, a list of names, or `{ours: theirs}`. A list may mix the two."""
    items = one_or_many(value)
    if not isinstance(items, list):
        return value
    pairs = ({item: item} if isinstance(item, str) else item for item in items)
    if not all(isinstance(item, str | dict) for item in items):
        raise ValueError("list column names, or write {ours: theirs}.")
    return {ours: theirs for pair in pairs for ours, theirs in pair.items()}


ColumnPairs = Annotated[dict[Text, Text], Field(min_length=1), BeforeValidator(_paired)]


class Match(FindingsCheck):
    """Passes when another table has the same keys, with the same totals for each."""

    type = "match"

    other: Text = Field(alias="with", description="The other table: an input or an earlier step.")
    key: ColumnPairs | None = Field(
        None, description="Columns, or `{ours: theirs}`. Default: the whole tables are one key."
    )
    sums: ColumnPairs | None = Field(
        None, alias="sum", description="Columns to total, likewise. Default: rows are counted."
    )
    within: Number = Field(Decimal(0), ge=0, description="How far two totals may be apart.")
    at_most: Count = Field(0, description="How many keys may break.")

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.at_most and not self.key:
            raise about(
                "at_most",
                "with no `key` there is at most one break, so with `at_most` this can never fail. "
                "Give a `key`, or use `within` to allow a difference.",
            )
        return self

    @property
    def about(self) -> str | None:
        return ", ".join(self.key) if self.key else None

    def condition(self) -> str:
        what = f"the total of {self._named(self.sums)}" if self.sums else "the row count"
        return (
            f"{what} matches {self.other}"
            + (f" for each {self._named(self.key)}" if self.key else "")
            + (f", within {figure(self.within)}" if self.within else "")
            + (f", for all but {count(self.at_most, 'key')}" if self.at_most else "")
        )

    def _named(self, pairs: Mapping[str, str]) -> str:
        return listing(a if a == b else f"{a} ({b} in {self.other})" for a, b in pairs.items())

    @property
    def chart_title(self) -> str:
        return f"Breaks against {self.other}"

    def columns_judged(self) -> list[str]:
        return [*(self.key or ()), *(self.sums or ())]

    def lint(self, tables: Collection[str], parameters: Parameters) -> None:
        super().lint(tables, parameters)
        require_table(self.other, [name for name in tables if name != CHECKED])

    def _comparison(self, subject: Subject) -> Comparison:
        ours, theirs = subject.table, subject.other(self.other)
        key, summed = self.key or {}, self.sums or {}
        our_keys, our_sums = ([ours.column(name) for name in names] for names in (key, summed))
        for column in our_sums:
            number_sql(column)
        with in_table(self.other):
            keys = list(zip(our_keys, map(theirs.column, key.values()), strict=True))
            sums = list(zip(our_sums, map(theirs.column, summed.values()), strict=True))
            for _, column in sums:
                number_sql(column)
        for a, b in keys:
            if a.kind is not b.kind:
                require_meaning(a.ambiguity)
                with in_table(self.other):
                    require_meaning(b.ambiguity)
        passes = min(-(-(ours.rows + theirs.rows) // _ROWS_A_PASS), _MOST_PASSES)
        split = keys and not ours.spark
        return Comparison(self.other, keys, sums, self.within, max(passes, 1) if split else 1)

    def scan(self, subject: Subject, into: Path, timeout: timedelta) -> Numbers:
        comparison = self._comparison(subject)
        with open_subject(subject, timeout) as opened:
            passes = [opened.fetch(query)[0] for query in comparison.counts()]
            empties = [opened.fetch(query)[0] for query in comparison.empties()]
        names = ("keys", "only_ours", "only_theirs", "differing", "amounts")
        totals = {name: sum(int(row[i] or 0) for row in passes) for i, name in enumerate(names)}
        return {**totals, "empties": empties}

    def row_key(self, key: Sequence[str]) -> Sequence[str]:
        """A break has the columns of its own key only."""
        own = [*(self.key or ())]
        return key if all(matching_names(name, own) for name in key) else own

    def excusal(self, violations: Table) -> dict[str, str]:
        missing_from = quoted(violations.names[-1])
        kinds = {
            "only_ours": f"= {literal(self.other)}",
            "only_theirs": f"= {literal(CHECKED)}",
            "differing": "IS NULL",
        }
        return {
            name: f"CASE WHEN {missing_from} {test} THEN -1 ELSE 0 END"
            for name, test in kinds.items()
        }

    def judge(self, numbers: Numbers, subject: Subject) -> Verdict:
        kinds = {
            f"missing from {self.other}": numbers["only_ours"],
            f"only in {self.other}": numbers["only_theirs"],
            f"with different {'totals' if self.sums else 'row counts'}": numbers["differing"],
        }
        keys, breaks = numbers["keys"], sum(kinds.values())
        holds = breaks <= self.at_most
        if holds and not (subject.table.rows and numbers["amounts"]):
            return no_data(subject.table.rows)
        if not self.key:
            what = "totals" if self.sums else "row counts"
            message = f"the {what} {'differ from' if breaks else 'match'} those of {self.other}"
        elif breaks:
            found = listing(f"{number:,} {kind}" for kind, number in kinds.items() if number)
            message = f"{count(breaks, 'break')} in {count(keys, 'key')}: {found}"
        else:
            message = f"no breaks in {count(keys, 'key')}"
        skipped = 0
        for whose, (rows, like_na) in zip(
            ("", f" of {self.other}"), numbers["empties"], strict=False
        ):
            skipped += rows
            if rows:
                message += f"; {count(rows, 'row')}{whose} with no amount"
            if like_na:
                message += f"; {count(like_na, 'amount')}{whose} like NA counted as empty"
        return Verdict(passes_if(holds), message, breaks, breaks, skipped)

    def findings(self, subject: Subject, into: Path, timeout: timedelta) -> Table:
        comparison = self._comparison(subject)
        *gathering, query = comparison.breaks()
        with open_subject(subject, timeout, into) as opened:
            for statement in gathering:
                opened.fetch(statement)
            table = opened.save(query, into)
        marked = zip(table.columns, comparison.shown(), strict=True)
        return replace(table, columns=tuple(replace(c, private=s.private) for c, s in marked))

"""A drafted rule, and how one is made from a condition or a check and then tried."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gatepost.engine.checks.base import Check, CheckStatus, Subject
from gatepost.engine.checks.registry import CHECKS
from gatepost.engine.checks.runner import CheckResult, run_checks
from gatepost.engine.config.fields import Parameters
from gatepost.engine.config.yaml_reader import Document
from gatepost.engine.english import suggestion
from gatepost.engine.errors import GatepostError, Mistakes
from gatepost.engine.plain_words.certainty import can_never_fail
from gatepost.engine.plain_words.idioms import unique_key, unique_sql
from gatepost.engine.plain_words.intent import Intent, intent_of
from gatepost.engine.plain_words.names import name_sql
from gatepost.engine.plain_words.read_back import Speaker, read_back
from gatepost.engine.tables.guard import guard

Written = dict[str, dict[str, Any]]
"""A check as the YAML would hold it."""


@dataclass(frozen=True)
class Doubt:
    """Something about a draft that code could not confirm."""

    text: str
    is_warning: bool = True
    """False for a plain substitution, such as a synonym for a column's name."""


@dataclass(frozen=True)
class RuleDraft:
    """What came of a rule's words: a check to review, a question, or a refusal."""

    status: Literal["drafted", "question", "refused"]
    words: str
    message: str | None = None
    """The question, or the reason for refusing."""
    help: str = ""
    """What can be read, or what the columns are. A book does not repeat it for each rule."""
    admin_advice: str = ""
    """What only an admin can do about it, such as setting up a model."""
    candidates: tuple[str, ...] = ()
    """The columns that a question offers."""
    unclear: str = ""
    """The words that the question is about."""
    lacks_column: bool = False
    """The rule names a column that this table does not have."""
    wants_model: bool = False
    """No model has been asked, and one might understand."""
    nearest: Written | None = None
    """Where nothing was drafted, the start of the check that the words seem closest to."""
    sql: str | None = None
    """None for a check that no one condition states."""
    read_back: str | None = None
    check: Written = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    """The columns that the check reads."""
    by: Literal["sql", "grammar", "model"] | None = None
    intent: Intent = "stop"
    doubts: tuple[Doubt, ...] = ()
    never_fails: bool = False
    result: CheckResult | None = None
    """What the check finds in the table that it was drafted on."""

    def reworded(self, column: str) -> str:
        """The words, with one of the `candidates` in place of what was unclear."""
        said = r"(?:'s)?\s*".join(map(re.escape, self.unclear.split()))
        pattern = rf"""(?<!\w)["'`]?{said}["'`]?(?!\w)"""
        return re.sub(pattern, lambda _: name_sql(column), self.words, count=1)


def as_check(written: Written, parameters: Parameters | None = None) -> Check:
    [(type_, options)] = written.items()
    if type_ not in CHECKS:
        raise GatepostError(f'There is no check "{type_}". {suggestion(type_, CHECKS)}')
    try:
        return Document(type_, options, {}).validated(CHECKS[type_], parameters=parameters or {})
    except Mistakes as error:
        raise GatepostError(f"{type_}: {error.mistakes[0].message}") from None


def from_sql(sql: str, words: str | None, subject: Subject, where: str | None = None) -> RuleDraft:
    """Makes an untried draft from a condition. Raises GatepostError if the SQL is not allowed."""
    chosen = {"where": where} if where else {}
    if key := unique_key(sql):
        names = list(dict.fromkeys(subject.table.column(name).name for name in key))
        options = {"column": names[0]} if len(names) == 1 else {"columns": names}
        shown = unique_sql([name_sql(name) for name in names])
        found = from_check({"unique": {**options, **chosen}}, words, subject)
        return replace(found, words=words or shown, sql=shown)
    condition = guard(sql, subject.table.columns, subject.parameters)
    found = _drafted({"custom": {"sql": sql, **chosen}}, words, read_back(condition), subject)
    return replace(
        found,
        words=words or sql,
        sql=sql,
        columns=tuple(dict.fromkeys((*(c.name for c in condition.columns), *found.columns))),
        never_fails=can_never_fail(condition.expression),
    )


def from_check(written: Written, words: str | None, subject: Subject) -> RuleDraft:
    """Makes an untried draft from a check of any type."""
    check = as_check(written, subject.parameters)
    meaning = f"The table passes when {check.condition()}."
    found = _drafted(written, words, meaning, subject)
    judged = (subject.table.column(name).name for name in check.columns_judged())
    return replace(
        found,
        sql=next(iter(written.values())).get("sql"),
        columns=tuple(dict.fromkeys((*judged, *found.columns))),
    )


def _drafted(written: Written, words: str | None, meaning: str, subject: Subject) -> RuleDraft:
    [(type_, options)] = written.items()
    intent, columns = intent_of(words or ""), []
    if where := options.get("where"):
        chosen = guard(where, subject.table.columns, subject.parameters)
        columns = [column.name for column in chosen.columns]
        meaning = f"Only rows where {Speaker(chosen).test(chosen.expression)} are judged. {meaning}"
    options = ({"prompt": words} if words else {}) | options
    if intent == "warn":
        options |= {"severity": "warn"}
        meaning += " A failure is only a warning."
    return RuleDraft(
        "drafted",
        words or "",
        read_back=meaning,
        check={type_: options},
        columns=tuple(columns),
        intent=intent,
    )


def tried(drafts: Sequence[RuleDraft], subject: Subject) -> list[RuleDraft]:
    """Runs the drafted ones in one scan. One that cannot run becomes a question."""
    waiting = [n for n, one in enumerate(drafts) if one.status == "drafted" and not one.result]
    checks = [as_check(drafts[n].check, subject.parameters) for n in waiting]
    found = list(drafts)
    for n, check, result in zip(
        waiting, checks, run_checks(checks, subject) if checks else (), strict=True
    ):
        found[n] = replace(one := drafts[n], result=result)
        if result.status is CheckStatus.ERROR:
            found[n] = RuleDraft("question", one.words, result.message, wants_model=True)
        elif one.intent == "quarantine" and check.violation(subject) is None:
            message = "That rule is about the whole table, so it names no rows to quarantine."
            found[n] = RuleDraft("question", one.words, message)
    return found

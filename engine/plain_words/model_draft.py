"""Turns a model's answer into a draft that has passed the guard, run, and been doubted."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlglot import exp

from gatepost.engine.checks.base import Subject
from gatepost.engine.errors import GatepostError
from gatepost.engine.plain_words import prompts
from gatepost.engine.plain_words.doubts import doubts_about
from gatepost.engine.plain_words.draft import RuleDraft, from_check, from_sql, tried
from gatepost.engine.plain_words.idioms import rewritten, unique_key
from gatepost.engine.plain_words.model import Model
from gatepost.engine.plain_words.names import name_sql
from gatepost.engine.plain_words.profile import ValueProfile
from gatepost.engine.plain_words.prompts import Answer
from gatepost.engine.plain_words.quotients import with_exact_quotients
from gatepost.engine.tables.doubtful_names import without_doubtful
from gatepost.engine.tables.guard import parse_condition
from gatepost.engine.tables.sql import parse, to_sql
from gatepost.engine.tables.table import loose, matching_names

# The person's words decide these, and a model must not switch its own check off.
_NOT_ITS_TO_SET = ("id", "enabled", "allow_empty", "prompt", "severity")


def ask(
    model: Model,
    unread: RuleDraft,
    subject: Subject,
    data: ValueProfile,
    share_values: Collection[str],
    *,
    patient: bool,
) -> RuleDraft:
    """Asks the model for a draft, and returns `unread` if it has none. Raises ModelFailed."""
    table, words = subject.table, unread.words
    unread = replace(unread, wants_model=False)
    shareable = {name for said in share_values for name in matching_names(said, table.names)[:1]}
    shared = {name: values for name, values in data.texts.items() if name in shareable}
    others = {name: other.sure_names for name, other in subject.others.items()}
    # A name that may be a cell goes only if the person has typed it.
    columns = [c for c in table.columns if not c.doubtful or loose(c.name) in loose(words)]
    shared = {name: values for name, values in shared.items() if table.column(name) in columns}
    messages = prompts.prompt(words, columns, shared, others)
    complaint = ""
    for _ in ("first attempt", "repair"):
        reply = model.reply(messages, patient=patient)
        try:
            answer = prompts.read_answer(reply)
            if answer.kind == "not_a_rule" and unread.status != "refused":
                return RuleDraft("refused", words, "The model saw no rule in that.")
            if answer.kind != "rule" or not (answer.sql or answer.check):
                return unread
            # A complaint goes back to the model, so it must arise before the data's values go in.
            found = _run(_untried(answer, words, subject, None), subject)
        except GatepostError as error:
            complaint = without_doubtful(error.message, subject.tables.values())
            messages = prompts.repair(messages, reply, complaint)
            continue
        if (respelt := _untried(answer, words, subject, data)).check != found.check:
            found = _run(respelt, subject)
        doubts = (*unread.doubts, *doubts_about(found, subject, data))
        return replace(_made_exact(found, subject), by="model", doubts=doubts)
    if unread.candidates:
        return unread
    message = f"The model gave no usable rule. {complaint} Nothing was saved. Say it more simply."
    return RuleDraft("refused", words, message)


def _untried(answer: Answer, words: str, subject: Subject, data: ValueProfile | None) -> RuleDraft:
    [(type_, options)] = (answer.check or {"custom": {"sql": answer.sql}}).items()
    options = {key: value for key, value in options.items() if key not in _NOT_ITS_TO_SET}
    where = options.pop("where", None) or answer.where
    where = where and _in_real_names(str(where), subject, data)
    if type_ == "custom":
        sql = _in_real_names(str(options.get("sql") or ""), subject, data)
        return from_sql(sql, words, subject, where)
    options = _with_real_names(options, subject) | ({"where": where} if where else {})
    return from_check({type_: options}, words, subject)


def _made_exact(found: RuleDraft, subject: Subject) -> RuleDraft:
    """Comes after the doubts, which hold the model's own numbers and signs to the words."""
    if (options := found.check.get("custom")) is None:
        return found
    said = [str(options.get(key) or "") for key in ("sql", "where")]
    with suppress(GatepostError):
        sql, where = (one and rewritten(one, with_exact_quotients) for one in said)
        if [sql, where] != said:
            return _run(from_sql(sql, found.words, subject, where), subject)
    return found


def _run(untried: RuleDraft, subject: Subject) -> RuleDraft:
    [found] = tried([untried], subject)
    if found.status != "drafted":
        raise GatepostError(found.message or "")
    return found


def _real_names(subject: Subject) -> dict[str, str]:
    plain = prompts.plain_names(subject.table.columns)
    return {said.lower(): name for name, said in plain.items()}


def _renamed(node: exp.Column, name: str) -> None:
    node.set("this", exp.to_identifier(name, quoted=name_sql(name) != name))


def _in_real_names(sql: str, subject: Subject, data: ValueProfile | None) -> str:
    """Puts the real column names into a model's SQL, and with `data` its spelling of values."""
    tree = parse(sql, exp.Condition) if unique_key(sql) else parse_condition(sql)
    real = _real_names(subject)
    for node in list(tree.find_all(exp.Column)):
        column = subject.table.column(real.get(node.name.lower(), node.name))
        _renamed(node, column.name)
        if data and isinstance(node.parent, exp.EQ | exp.NEQ | exp.In):
            for text in node.parent.iter_expressions():
                if text.is_string and text.name not in data.texts.get(column.name, ()):
                    text.set("this", data.spelling(column, text.name) or text.name)
    return to_sql(tree)


def _with_real_names(options: dict[str, Any], subject: Subject) -> dict[str, Any]:
    real = _real_names(subject)

    def renamed(said: Any) -> Any:
        if isinstance(said, dict):
            return {renamed(ours): theirs for ours, theirs in said.items()}
        return (
            [*map(renamed, said)] if isinstance(said, list) else real.get(str(said).lower(), said)
        )

    naming = ("column", "columns", "key", "sum", "by_day")
    found = {key: renamed(value) if key in naming else value for key, value in options.items()}
    if isinstance(found.get("sql"), str):
        query = parse(found["sql"])
        odd = [c for c in query.find_all(exp.Column) if renamed(c.name).lower() != c.name.lower()]
        for node in odd:
            _renamed(node, renamed(node.name))
        found["sql"] = to_sql(query) if odd else found["sql"]
    return {key: value for key, value in found.items() if value not in (None, "", [])}

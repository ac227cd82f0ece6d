"""Rules that no one condition can state: look-ups, groups, changes, freshness and matches."""

import json
from dataclasses import dataclass
from typing import Any

from gatepost.engine.plain_words.grammar.comparisons import Comparator, comparison
from gatepost.engine.plain_words.grammar.demands import Demand, Link
from gatepost.engine.plain_words.grammar.logic import Logic, Nonsense, Question, given, need
from gatepost.engine.plain_words.grammar.parser import Sentence, phrase, rule
from gatepost.engine.plain_words.grammar.rows import RowSubject
from gatepost.engine.plain_words.grammar.shapes import CharacterRun
from gatepost.engine.plain_words.grammar.statements import Statement, stated
from gatepost.engine.plain_words.grammar.sums import FUNCTIONS, applied
from gatepost.engine.plain_words.grammar.terms import ROW_COUNT, Amount, Term, number_sql
from gatepost.engine.plain_words.names import Fit, Names, parts
from gatepost.engine.plain_words.text import Piece
from gatepost.engine.plain_words.units import PERCENT
from gatepost.engine.tables.table import loose

_DURATIONS = {"minute": (1, "m"), "hour": (1, "h"), "day": (1, "d"), "week": (7, "d")}


@dataclass(frozen=True)
class OtherCheck:
    written: str
    """The check as YAML would hold it, in JSON so that readings can be compared."""
    columns: frozenset[str]
    questions: tuple[Question, ...]


def _check(type_: str, options: dict[str, Any], *about: Term | Logic) -> OtherCheck:
    return OtherCheck(
        json.dumps({type_: options}),
        frozenset().union(*(one.columns for one in about)),
        tuple(question for one in about for question in one.questions),
    )


def _name(term: Term) -> str:
    return term.column.name if term.column else term.sql


def _insists(link: Link) -> None:
    need(not (link.negated or link.narrates or link.mood == "may"))


phrase("other_check", "whole_check")


@rule("other_check", "(if condition | 'for' (rows | scope)) then whole_check")
def filtered(rows: Statement | RowSubject, check: OtherCheck) -> OtherCheck:
    where = given(rows.fact if isinstance(rows, Statement) else rows.where)
    [(type_, options)] = json.loads(check.written).items()
    return OtherCheck(
        json.dumps({type_: options | {"where": where.sql}}),
        check.columns | where.columns,
        check.questions + where.questions,
    )


@rule("other_check", "whole_check ','? (if condition | 'for' (rows | scope))")
def filtered_last(check: OtherCheck, rows: Statement | RowSubject) -> OtherCheck:
    return filtered(rows, check)


@rule("table", "'the'? TABLE 'table|file|list'?")
def table(s: Sentence, word: Piece) -> tuple[str, str]:
    """Its name, and the column after a dot if one was said."""
    said, _, column = word.text.partition(".")
    return next(name for name in s.tables if loose(name) == loose(said)), column


def _counterpart(s: Sentence, term: Term, table: tuple[str, str]) -> str:
    """The other table's column of the same name, or `id` in members for member_id."""
    name, said = table
    names = Names(s.tables[name].columns, name)
    fits = names.fits([said or _name(term)])
    found = [column.name for column, fit in fits.items() if fit is Fit.WHOLE]
    own = parts(_name(term))
    if not (found or said) and own[:-1] == parts(name):
        found = [column.name for column in names.columns if parts(column.name) == own[-1:]]
    if not (found or said) and len(names.columns) == 1:
        found = [names.columns[0].name]
    need(len(found) == 1)
    return found[0]


phrase("found_in", "'exists?|appears?|found|listed|present'? 'in' | 'from'")


@rule("whole_check", "det? name maybe_link found_in table")
def looked_up(s: Sentence, term: Term, link: Link, other: tuple[str, str]) -> OtherCheck:
    _insists(link)
    source = f"{other[0]}.{_counterpart(s, term, other)}"
    return _check("allowed_values", {"column": _name(term), "from": source}, term)


@rule("whole_check", "det? name maybe_link 'looks?' 'like' specimen")
def patterned(term: Term, link: Link, run: CharacterRun) -> OtherCheck:
    _insists(link)
    return _check("pattern", {"column": _name(term), "matches": run.pattern}, term)


phrase("row_count", "'the'? ('count|number' 'of' 'rows|records' | 'row|record' 'count' | 'rows')")
phrase("last_run", "'the'? 'last|previous|prior' 'run|delivery|load|batch|file|time'")


@rule("whole_check", "row_count maybe_link 'within' amount 'of' last_run")
def steady(link: Link, change: Amount) -> OtherCheck:
    _insists(link)
    need(change.unit is PERCENT)
    return _check("row_count", {"max_change": number_sql(change.value)})


phrase("since_last_run", "('from|since|against' last_run)?")


@rule("whole_check", "row_count maybe_link 'changes?|vary|move' 'by'? how_many since_last_run")
def changing(link: Link, many: tuple[Comparator, Amount]) -> OtherCheck:
    need(many[0].sign == (">" if link.negated else "<="))
    return steady(Link(), many[1])


phrase("per", "('per|by' | 'for' 'each') name (and name)*")


def _groups_breaking(total: Term, found: Logic, *groups: Term) -> OtherCheck:
    need(total.columns.isdisjoint(name for group in groups for name in group.columns))
    need(found.columns <= total.columns)
    keys = ", ".join(group.sql for group in groups)
    sql = f"SELECT {keys}, {total.sql} AS figure FROM input GROUP BY {keys} HAVING {found.opposite}"
    return _check("query", {"sql": sql}, found, *groups)


@rule("grouped", "'the'? [sum|total|average|avg|mean|median] 'of'? name per")
def grouped(word: Piece, term: Term, *groups: Term) -> tuple[Term, ...]:
    return applied(FUNCTIONS[word.lower], term), *groups


@rule("whole_check", "grouped demands")
def per_group(terms: tuple[Term, ...], demand: Demand) -> OtherCheck:
    statement = stated(demand.predicate.test(terms[0]), demand)
    need(not statement.faulty)
    return _groups_breaking(terms[0], given(statement.rule), *terms[1:])


@rule("whole_check", "flag if? grouped demands")
def flagged_per_group(terms: tuple[Term, ...], demand: Demand) -> OtherCheck:
    statement = stated(demand.predicate.test(terms[0]), demand)
    return _groups_breaking(terms[0], ~given(statement.fact), *terms[1:])


@rule("whole_check", "there_is? how_many ROW_NOUN per")
def rows_per_group(
    s: Sentence, many: tuple[Comparator, Amount], noun: Piece, *groups: Term
) -> OtherCheck:
    need(parts(noun.text)[0] in s.data.names.row_nouns and many[1].value > 1)
    return _groups_breaking(ROW_COUNT, comparison(s, *many).test(ROW_COUNT), *groups)


phrase("no_older", "'no|not' 'older|more' 'than' | 'at' 'most' | 'within' ('the' 'last|past')?")


@rule("whole_check", "'the'? ('newest|freshest' | 'most' 'recent') name maybe_link no_older amount")
def fresh_column(term: Term, link: Link, age: Amount) -> OtherCheck:
    _insists(link)
    if age.unit is None or age.unit.name not in _DURATIONS or age.value != int(age.value):
        raise Nonsense
    times, letter = _DURATIONS[age.unit.name]
    options = {"column": _name(term), "max_age": f"{times * int(age.value)}{letter}"}
    return _check("freshness", options, term.expect("date", "timestamp"))


phrase("agrees_with", "'match|matches' | 'reconciles?|agrees?|ties?' 'with|to|against'")


@rule("keys", "('by|on|per' name (and name)*)?")
def keys(*terms: Term) -> tuple[Term, ...]:
    return terms


@rule("totalled", "'the'? ('total|sum' 'of'?)? name")
def totalled(term: Term) -> Term:
    return term.expect("number")


@rule("totalled", "row_count | 'the'? 'data|table|file'")
def rows_totalled() -> Term:
    return ROW_COUNT


@rule("whole_check", "totalled maybe_link agrees_with table keys tolerance?")
def matched(
    s: Sentence,
    total: Term,
    link: Link,
    other: tuple[str, str],
    key: tuple[Term, ...],
    margin: Amount | None = None,
) -> OtherCheck:
    _insists(link)
    # Without a key, only totals can be compared, and "pay must match bank" asks for more.
    need(key or total == ROW_COUNT or s.says("total", "sum"))
    options: dict[str, Any] = {"with": other[0]}
    if key:
        options["key"] = {_name(term): _counterpart(s, term, (other[0], "")) for term in key}
    if total != ROW_COUNT:
        options["sum"] = {_name(total): _counterpart(s, total, other)}
    if margin:
        need(margin.unit is None and total != ROW_COUNT)
        options["within"] = number_sql(margin.value)
    return _check("match", options, total, *key)


@rule("metric", "row_count | 'volume'")
def row_metric() -> OtherCheck:
    return _check("anomaly", {"metric": "row_count"})


@rule("metric", "'the'? [sum|total|average|avg|mean] 'of'? name")
def column_metric(word: Piece, term: Term) -> OtherCheck:
    metric = "sum" if FUNCTIONS[word.lower] == "sum" else "mean"
    return _check("anomaly", {"metric": metric, "column": _name(term)}, term.expect("number"))


phrase("unusual", "'unusual|abnormal|anomalous'")
phrase("whole_check", "(flag | 'no') ('an'? unusual | 'anomaly|anomalies' 'in') metric")
phrase("whole_check", "flag if metric 'is|looks' unusual")

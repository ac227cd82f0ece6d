"""Rules that no one condition can state: look-ups, groups, changes, freshness and matches."""

import json
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from gatepost.engine.plain_words.grammar.comparisons import Comparator, comparison
from gatepost.engine.plain_words.grammar.demands import Demand, Link
from gatepost.engine.plain_words.grammar.logic import Logic, Question, gathered, given, need
from gatepost.engine.plain_words.grammar.parser import Sentence, means, phrase, rule
from gatepost.engine.plain_words.grammar.shapes import CharacterRun
from gatepost.engine.plain_words.grammar.statements import Statement, stated
from gatepost.engine.plain_words.grammar.sums import FUNCTIONS, applied
from gatepost.engine.plain_words.grammar.terms import ROW_COUNT, Amount, Term, number_sql
from gatepost.engine.plain_words.idioms import is_figure
from gatepost.engine.plain_words.names import Fit, Names, parts
from gatepost.engine.plain_words.text import Piece
from gatepost.engine.plain_words.units import PERCENT
from gatepost.engine.tables.expressions import is_formatted
from gatepost.engine.tables.sql import parse, to_sql
from gatepost.engine.tables.table import loose

_Other = tuple[str, str]
"""Another table's name, and the column after a dot if one was said."""
_DURATIONS = {"minute": (1, "m"), "hour": (1, "h"), "day": (1, "d"), "week": (7, "d")}


@dataclass(frozen=True)
class OtherCheck:
    written: str
    """The check as YAML would hold it, in JSON so that readings can be compared."""
    columns: frozenset[str]
    questions: tuple[Question, ...]


def _check(type_: str, options: dict[str, Any], *about: Term | Logic | OtherCheck) -> OtherCheck:
    return OtherCheck(json.dumps({type_: options}), *gathered(*about))


def _name(term: Term) -> str:
    return term.column.name if term.column else term.sql


@rule("insisting", "maybe_link")
def insisting(link: Link) -> None:
    need(not (link.negated or link.narrates or link.mood == "may"))


phrase("other_check", "whole_check")
phrase("found_in", "'exists?|appears?|found|listed|present'? 'in' | 'from'")
phrase("since_last_run", "('from|since|against' last_run)?")
phrase("per", "('per|by' | 'for' 'each') name (and name)*")
phrase("no_older", "'no|not' 'older|more' 'than' | 'at' 'most' | 'within' ('the' 'last|past')?")


@rule("other_check", "(if condition | 'for' (rows | scope)) then whole_check")
@rule("other_check", "whole_check ','? (if condition | 'for' (rows | scope))")
def filtered(*parts: Any) -> OtherCheck:
    check, rows = parts if isinstance(parts[0], OtherCheck) else parts[::-1]
    where = given(rows.fact if isinstance(rows, Statement) else rows.where)
    [(type_, options)] = json.loads(check.written).items()
    return _check(type_, options | {"where": where.sql}, check, where)


@rule("table", "'the'? TABLE 'table|file|list'?")
def table(s: Sentence, word: Piece) -> _Other:
    said, _, column = word.text.partition(".")
    return next(name for name in s.tables if loose(name) == loose(said)), column


def _counterpart(s: Sentence, term: Term, table: _Other) -> str:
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


@rule("whole_check", "det? name insisting found_in table")
def looked_up(s: Sentence, term: Term, other: _Other) -> OtherCheck:
    source = f"{other[0]}.{_counterpart(s, term, other)}"
    return _check("allowed_values", {"column": _name(term), "from": source}, term)


@rule("whole_check", "det? name insisting 'looks?' 'like' specimen")
def patterned(term: Term, run: CharacterRun) -> OtherCheck:
    return _check("pattern", {"column": _name(term), "matches": run.pattern}, term)


phrase("row_count", "'the'? ('count|number' 'of' 'rows|records' | 'row|record' 'count' | 'rows')")
phrase("last_run", "'the'? 'last|previous|prior' 'run|delivery|load|batch|file|time'")


@rule("whole_check", "row_count insisting 'within' amount 'of' last_run")
def steady(change: Amount) -> OtherCheck:
    need(change.unit is PERCENT)
    return _check("row_count", {"max_change": number_sql(change.value)})


@rule("whole_check", "row_count maybe_link 'changes?|vary|move' 'by'? how_many since_last_run")
def changing(link: Link, many: tuple[Comparator, Amount]) -> OtherCheck:
    need(many[0].sign == (">" if link.negated else "<="))
    return steady(many[1])


def _groups_breaking(total: Term, found: Logic, *groups: Term) -> OtherCheck:
    need(total.columns.isdisjoint(name for group in groups for name in group.columns))
    need(found.columns <= total.columns)
    keys = ", ".join(group.sql for group in groups)
    # A total leaves out words, and must not leave out `5,000.00` with them.
    figures = filter(is_figure, parse(total.sql, exp.Condition).walk())
    breaks = [found.opposite, *(f"count_if({to_sql(is_formatted(one))}) > 0" for one in figures)]
    totals = f"SELECT {keys}, {total.sql} AS figure FROM input GROUP BY {keys}"
    sql = f"{totals} HAVING {' OR '.join(breaks)}"
    return _check("query", {"sql": sql}, found, *groups)


@rule("grouped", "'the'? [sum|total|average|avg|mean|median] 'of'? name per")
def grouped(word: Piece, term: Term, *groups: Term) -> tuple[Term, ...]:
    return applied(FUNCTIONS[word.lower], term), *groups


@rule("whole_check", "grouped demands")
def per_group(terms: tuple[Term, ...], demand: Demand) -> OtherCheck:
    statement = stated(demand.predicate.test(terms[0]), demand)
    need(not statement.faulty)
    return _groups_breaking(terms[0], given(statement.rule), *terms[1:])


@rule("whole_check", "there_is? how_many ROW_NOUN per")
def rows_per_group(
    s: Sentence, many: tuple[Comparator, Amount], noun: Piece, *groups: Term
) -> OtherCheck:
    need(parts(noun.text)[0] in s.data.names.row_nouns and many[1].value > 1)
    return _groups_breaking(ROW_COUNT, comparison(s, *many).test(ROW_COUNT), *groups)


@rule("whole_check", "'the'? ('newest|freshest' | 'most' 'recent') name insisting no_older amount")
def fresh_column(term: Term, age: Amount) -> OtherCheck:
    times, letter = _DURATIONS.get(age.unit.name if age.unit else "", (0, ""))
    need(letter and age.value == int(age.value))
    options = {"column": _name(term), "max_age": f"{times * int(age.value)}{letter}"}
    return _check("freshness", options, term.expect("date", "timestamp"))


phrase("agrees_with", "'match|matches' | 'reconciles?|agrees?|ties?' 'with|to|against'")


means("totalled", "row_count | 'the'? 'data|table|file'", ROW_COUNT)


@rule("whole_check", "totalled insisting agrees_with table keys tolerance?")
def matched(
    s: Sentence, total: Term, other: _Other, key: tuple[Term, ...], margin: Amount | None = None
) -> OtherCheck:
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


@rule("metric", "'the'? [sum|total|average|avg|mean] 'of'? name")
def column_metric(word: Piece, term: Term) -> OtherCheck:
    metric = "sum" if FUNCTIONS[word.lower] == "sum" else "mean"
    return _check("anomaly", {"metric": metric, "column": _name(term)}, term.expect("number"))


means("metric", "row_count | 'volume'", _check("anomaly", {"metric": "row_count"}))
phrase("unusual", "'unusual|abnormal|anomalous'")
phrase("whole_check", "(flag | 'no') ('an'? unusual | 'anomaly|anomalies' 'in') metric")
phrase("whole_check", "flag if metric 'is|looks' unusual")


means("keys", "('by|on|per' name (and name)*)?", lambda *terms: terms)
means("totalled", "'the'? ('total|sum' 'of'?)? name", lambda term: term.expect("number"))

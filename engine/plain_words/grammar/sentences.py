"""Whole sentences: if-then, unless, only, flag, and several of them in a row."""

import re
from dataclasses import replace
from itertools import combinations, dropwhile, pairwise, takewhile

from gatepost.engine.plain_words.grammar.comparisons import membership
from gatepost.engine.plain_words.grammar.conditions import present
from gatepost.engine.plain_words.grammar.demands import Demand, Link, Options, Subjects, one_of
from gatepost.engine.plain_words.grammar.logic import (
    Logic,
    Question,
    all_of,
    any_of,
    both_ways,
    given,
    implies,
    need,
    surely,
)
from gatepost.engine.plain_words.grammar.nouns import Values, may_open_name
from gatepost.engine.plain_words.grammar.parser import Sentence, phrase, rule
from gatepost.engine.plain_words.grammar.predicates import Predicate
from gatepost.engine.plain_words.grammar.qualities import true_or_set
from gatepost.engine.plain_words.grammar.rows import RowSubject, needs
from gatepost.engine.plain_words.grammar.statements import Statement, fact_of, statement
from gatepost.engine.plain_words.grammar.terms import ROW, Term, column_term
from gatepost.engine.plain_words.intent import HEDGES
from gatepost.engine.plain_words.names import name_sql, parts
from gatepost.engine.plain_words.text import Piece

_WISH_OR_FAULT = Question(
    'Is that what must be true, or what to catch? Say "… must be …" or "flag rows where …".'
)
_WISHING = ("every", "each", "all", "format", "unique", "only")
_CLOSING = ("if", "when", "whenever", "where", "unless", "except", "for")
_HOW_FAR = Question(
    "Does the condition at the end cover the whole rule, or only its last part? "
    'Begin with it ("If …, then …"), or give each part as a rule of its own.',
    only_author_knows=True,
)
_HEDGED_IN_PART = Question(
    "One part must hold and another only usually. Give each as its own rule."
)
_WITHIN_OR_ACROSS = Question('Within each, or across all rows? Say "per", or leave that out.')
_SEPARATE_OR_NOT = Question(
    "Does the later part stand by itself, or change the first? Give each as a rule of its own, or "
    'use "unless".',
    only_author_knows=True,
)
_WHICH_REVERSE = Question('What is the reverse there? Say it in full, as a second "If …, then …".')

phrase("opener", "'please' | 'ensure|verify|assert|require|expect|check' 'that'?")
phrase("opener", "'make' 'sure' 'that'? | 'rule' ':'")
phrase("warning_only", "'just|only' 'warn' 'me|us'? | 'warn|warning' 'only'")
phrase("closer", "',|;|.|-' warning_only | '(' (warning_only | 'warn|warning') ')'")
phrase("closer", "','? 'as' 'a' 'warning' 'only'?")
phrase("start", "opener* (sentences | other_check) closer?")
phrase("if", "'if|when|whenever|where'")
phrase("then", "pause? 'then' ',|:'? | pause | ':|implies'")
phrase("condition", "clauses | chosen | bare_name")
phrase("exception", "('unless' | ('except' | 'other' 'than') if) condition")
phrase("exception", "'.|;' 'exception' ':' if? condition")
phrase("exception", "('except' 'for'? | 'other' 'than' 'for') chosen")
phrase("reverse", "'the' 'reverse|converse' 'must|should|is'? 'also'? ('holds?' | 'be'? 'true')")
phrase("reverse", "'vice' 'versa'")
phrase("otherwise", "',|;|.'? 'otherwise|else' ','?")
phrase("only_be", "'may|can|must|should|shall' 'only' 'be'")
phrase("only_allowed", "'only' allowed? | allowed 'only'")
phrase("sentence", "assertion | plain_sentence | conditional")


@rule("sentences", "sentence ([.] sentence | [;] assertion | pause 'and'? conditional)*")
def sentences(s: Sentence, *parts: Logic | Piece) -> Logic:
    rules = [part for part in parts if isinstance(part, Logic)]
    # After "If a, then b.", a plain sentence may still be under the "if".
    opened = [one.halves is not None for one in rules]
    need(opened == sorted(opened))
    # "a must be 1, if b is 2, c must be 3" has no second sentence.
    has_full_stops = len(parts) == 2 * len(rules) - 1
    need(has_full_stops or s.words.count("then") == len(rules))
    # What stands before a colon, or after "Exception:", may cover every sentence.
    need(len(rules) == 1 or not s.says(":"))
    found = all_of(_as_case(one, rules) for one in rules)
    if any(_may_depend(*pair, has_full_stops) for pair in combinations(rules, 2)):
        return found.asking(_SEPARATE_OR_NOT)
    in_part = s.says(*HEDGES) and s.says("must", "shall", "can")
    return found.asking(_HEDGED_IN_PART) if in_part else found


def _as_case(one: Logic, rules: list[Logic]) -> Logic:
    """Beside "if a is 1", "if a is not 1" means "otherwise", and so covers a blank."""
    if one.halves and re.search(" (<>|NOT IN) ", (condition := one.halves[0]).sql):
        others = [other.halves[0].sql for other in rules if other.halves]
        if not condition.joiner and condition.opposite in others:
            return implies(~surely(~condition), one.halves[1])
    return one


def _may_depend(first: Logic, later: Logic, has_full_stop: bool) -> bool:
    """Whether a later if-then may be an exception to an earlier rule, or lie under its "if"."""
    if later.halves is None:
        return False
    if first.halves is None:
        return any(name_sql(name) in later.halves[1].sql for name in first.columns)
    # "If a is 1, then …, and if a is 2, then …" lists the cases of one field.
    tested = {re.split(" ([<>=]+|IN|NOT|IS) ", h[0].sql)[0] for h in (first.halves, later.halves)}
    return not has_full_stop and len(tested) > 1


@rule("assertion", "clauses")
def asserted(s: Sentence, statement: Statement) -> Logic:
    """The statement as a demand. Without a "must" it may be the fault to catch, so it asks."""
    found = given(statement.rule)
    follows_then = s.says("then", "implies") and not s.says("missing", "was", "were")
    is_insisted = s.opens_with("ensure", "make", "assert", "require", "verify")
    if follows_then or is_insisted or s.words[:2] == ["check", "that"]:
        return found
    is_formula = s.says("=", "<", ">", "<=", ">=") and not s.says("is", "are", "and", "or")
    reports = s.is_prose and statement.describes and not (is_formula or s.says(*_WISHING))
    faulty = statement.faulty or reports or (statement.fact and s.opens_with("any"))
    return found.asking(_WISH_OR_FAULT) if faulty else found


@rule("conditional", "if condition then? clauses")
@rule("plain_sentence", "condition 'implies' clauses")
def if_then(s: Sentence, condition: Statement, consequence: Statement) -> Logic:
    return implies(given(condition.fact), _demanded(s, consequence))


def _demanded(s: Sentence, statement: Statement) -> Logic:
    """What is demanded of some rows. A "required" yes-or-no column may have to be true, or set."""
    found = asserted(s, statement)
    for column in s.data.names.columns if statement.mood == "required" else ():
        if column.name in found.columns:
            term = column_term(column, s.data)
            if term.is_flag and found == present(term):
                return found.asking(true_or_set(term))
    return found


def _closed(s: Sentence, statement: Statement, found: Logic) -> Logic:
    """A rule that ends in a condition, with a question if that may cover only its last part."""
    demand = dropwhile(lambda word: word not in ("must", "should", "shall", "can", "may"), s.words)
    pairs = pairwise(takewhile(lambda word: word not in _CLOSING, demand))
    has_parts = statement.compound or any(a == "," and b in ("or", "and", "but") for a, b in pairs)
    return found.asking(_HOW_FAR) if has_parts else found


@rule("conditional", "if det? name demands then? 'it|they' demands")
def if_then_it(s: Sentence, term: Term, first: Demand, second: Demand) -> Logic:
    return if_then(s, *(statement(s, Subjects((term,)), demand) for demand in (first, second)))


@rule("conditional", "if subjects demands then 'the' 'corresponding' subjects demands")
def pairwise_if_then(
    s: Sentence, firsts: Subjects, condition: Demand, seconds: Subjects, consequence: Demand
) -> Logic:
    """Pairs up repeated fields: "if A1 or A2 is 5, then the corresponding B1 or B2 is 1"."""
    need(len(firsts.terms) == len(seconds.terms) and firsts.joiner == seconds.joiner != "nor")
    need(firsts.joiner == "or" or len(firsts.terms) == 1)
    pairs = []
    for one, other in zip(firsts.terms, seconds.terms, strict=True):
        applies = given(statement(s, Subjects((one,)), condition).fact)
        demanded = _demanded(s, statement(s, Subjects((other,)), consequence))
        # Most such fields are blank, and one unknown pair would leave the whole row unjudged.
        pairs.append(implies(surely(applies) if len(firsts.terms) > 1 else applies, demanded))
    return all_of(pairs)


@rule("conditional", "if condition then clauses ',|;|.'? 'and'? reverse")
def if_then_and_back(s: Sentence, condition: Statement, consequence: Statement) -> Logic:
    """Reads "and vice versa" as "if and only if", where no other swap of the parts makes sense."""
    one, other = given(condition.fact), _demanded(s, consequence)
    tests = _tests_in(other.sql)
    mirrored = [test.translate(str.maketrans("<>", "><")) for test in _tests_in(one.sql)]
    is_opposite = tests != _tests_in(one.sql) and tests in (mirrored, _tests_in(one.opposite))
    compares_two = len(other.columns) > 1 and re.search(r" [<>]=? [^\d-]", other.sql)
    # "If a is 1, b must not be 2, and vice versa" may only say that the two never meet.
    excludes = re.search(" (<>|NOT IN) ", other.sql)
    found = both_ways(one, other)
    return found.asking(_WHICH_REVERSE) if is_opposite or compares_two or excludes else found


def _tests_in(sql: str) -> list[str]:
    """A condition's tests without their subjects: `> 0`, `IS NULL`."""
    return re.findall(r"IS (?:NOT )?NULL|[<>=]+ \S+", sql.replace("'", ""))


@rule("plain_sentence", "clause ','? 'if' ','? 'and' 'only' 'if' ','? condition")
def exactly_if(s: Sentence, consequence: Statement, condition: Statement) -> Logic:
    return _closed(s, consequence, both_ways(given(condition.fact), _demanded(s, consequence)))


@rule("conditional", "if condition then clauses otherwise clauses")
def if_then_else(s: Sentence, condition: Statement, first: Statement, second: Statement) -> Logic:
    return all_of([if_then(s, condition, first), unless_first(s, condition, second)])


@rule("conditional", "if condition then subjects demands otherwise 'it|they' demands")
def if_then_else_it(
    s: Sentence, condition: Statement, subjects: Subjects, first: Demand, second: Demand
) -> Logic:
    return if_then_else(s, condition, *(statement(s, subjects, one) for one in (first, second)))


@rule("conditional", "if condition then clause ','? exception")
def if_then_unless(s: Sentence, condition: Statement, then: Statement, but: Statement) -> Logic:
    return implies(given(condition.fact), unless(s, then, but))


@rule("not_blank", "'not' 'blank' ('or' VALUE_WORD)?")
def not_blank(*word: Piece) -> Predicate:
    """Tests for a cell with something in it. NA is something, unless "or NA" follows."""
    need(all(one.text == "NA" for one in word))
    return Predicate(lambda term: present(replace(term, takes_words=not word)))


@rule("plain_sentence", "det? name ','? if (filled | not_blank) ','? demands")
def if_present(s: Sentence, term: Term, has_value: Predicate, demand: Demand) -> Logic:
    condition = has_value.test(replace(term, takes_words=demand.predicate.names_words))
    return implies(condition, given(statement(s, Subjects((term,)), demand).rule))


@rule("conditional", "if (filled | not_blank) ',' det? name demands")
def when_present(s: Sentence, has_value: Predicate, term: Term, demand: Demand) -> Logic:
    return if_present(s, term, has_value, demand)


@rule("plain_sentence", "clause ','? if condition")
def then_if(s: Sentence, consequence: Statement, condition: Statement) -> Logic:
    # "can only be X if …" is "only if" in another order.
    need(not s.says("only") or s.words[-1] == "only")
    return _closed(s, consequence, if_then(s, condition, consequence))


@rule("plain_sentence", "clause ','? exception")
def unless(s: Sentence, statement: Statement, exception: Statement) -> Logic:
    return _closed(s, statement, unless_first(s, exception, statement))


@rule("plain_sentence", "exception ',' 'then'? clauses")
def unless_first(s: Sentence, exception: Statement, statement: Statement) -> Logic:
    """Exempts the rows of which the exception is true. A blank exempts none."""
    return implies(~surely(given(exception.fact)), _demanded(s, statement))


@rule("plain_sentence", "clause 'for' det? name ','? ('other' 'than' | 'except') values")
def for_others(s: Sentence, statement: Statement, term: Term, values: Values) -> Logic:
    return unless(s, statement, fact_of(membership(s, values, plainly=True).test(term)))


@rule("plain_sentence", "(clause | bare_name | chosen) ','? 'only' if condition")
@rule("plain_sentence", "bare_name 'is'? ('only' allowed | allowed 'only') if condition")
def only_if(statement: Statement, condition: Statement) -> Logic:
    need(statement.mood in ("plain", "may"))
    return any_of([given(statement.denied), given(condition.fact)])


@rule("plain_sentence", "det? name only_be filled if condition")
def filled_only_if(term: Term, filled: Predicate, condition: Statement) -> Logic:
    return only_if(fact_of(filled.test(term)), condition)


@rule("plain_sentence", "'for|in|on' rows ',|:'? clauses")
def for_rows(s: Sentence, rows: RowSubject, statement: Statement) -> Logic:
    found = implies(rows.where, _demanded(s, statement))
    spans_rows = re.search(r"\b(sum|avg|median|min|max|count|count_if)\(", found.sql)
    may_group = s.says("each", "every", "any", "a", "an") and not s.says("row", "record")
    return found.asking(_WITHIN_OR_ACROSS) if spans_rows and may_group else found


@rule("plain_sentence", "clause ('for|in|on' rows | 'for' scope)")
def rows_last(s: Sentence, statement: Statement, rows: RowSubject) -> Logic:
    need(not s.says("only"))
    found = for_rows(s, rows, statement)
    return _closed(s, statement, found) if rows.where else found


@rule("plain_sentence", "'for'? scope ':|,' clauses")
def for_scope(s: Sentence, rows: RowSubject, statement: Statement) -> Logic:
    """A rule for rows that a value names: "basic: max 5 seats", but not "status: open"."""
    where, found = given(rows.where), given(statement.rule)
    need(not where.columns & found.columns and not found.questions)
    names, first = s.data.names, s.pieces[0].text
    opens_with_name = names.mentions(first) or not names.row_nouns.isdisjoint(parts(first))
    need(s.opens_with("for") or not opens_with_name)
    return for_rows(s, rows, statement)


@rule("plain_sentence", "'for'? scope _ROW_NOUN? clause")
def for_kind(s: Sentence, rows: RowSubject, statement: Statement) -> Logic:
    need(s.opens_with("for") or 0 not in s.keywords)
    need(not statement.faulty and not s.says("only"))
    # "Deferred Pension" is more likely a field than the pension of deferred members.
    need(not may_open_name(s, s.pieces[0]) or s.opens_with("for"))
    return for_scope(s, rows, statement)


@rule("plain_sentence", "'only' (scope | rows) link 'either'? options")
def only_rows(rows: RowSubject, link: Link, options: Options) -> Logic:
    predicate = one_of(options)
    need(link.mood in ("plain", "may") and not (link.negated or predicate.demanding))
    return implies(predicate.test(ROW), given(rows.where))


@rule("plain_sentence", "(clause | bare_name) only_allowed 'for|with|on' (rows | scope)")
def only_for(statement: Statement, rows: RowSubject) -> Logic:
    return only_if(statement, fact_of(given(rows.where)))


@rule("plain_sentence", "(statement | chosen | det? bare_name) 'needs?|requires?' subjects")
def needing(condition: Statement, needed: Subjects) -> Logic:
    return implies(given(condition.fact), needs(needed).test(ROW))


phrase("flag_verb", "'flag|reject|fail|stop|block|catch|forbid|disallow|prevent|error|highlight'")
phrase("flag_verb", "'just|only'? 'alert|warn|notify' | 'quarantine' | 'set' 'aside'")
phrase("flag", "flag_verb ('me|us' | 'the'? 'run' | 'the' 'record|row')? 'on|for|about'?")
phrase("flag", "('let' 'me|us' 'know' | 'tell' 'me|us' | 'it' 'is' 'an' 'error') if")
phrase("flag", "'check|look|watch' 'for' | ('do' 'not' | 'never') 'allow|accept'")
phrase("bad", "'not' allowed | 'forbidden|prohibited|disallowed|invalid|bad|wrong' | 'an' 'error'")


@rule("plain_sentence", "flag (if? clauses | faults) | (clauses | faults) 'is|are'? bad")
def forbidden(fault: Statement | Logic) -> Logic:
    return ~(fault if isinstance(fault, Logic) else given(fault.fact))


@rule("plain_sentence", "flag (if? clause | fault) ','? exception")
def forbidden_unless(fault: Statement | Logic, exception: Statement) -> Logic:
    return any_of([flagged_unless(exception), forbidden(fault)])


@rule("plain_sentence", "flag 'unless' condition")
def flagged_unless(exception: Statement) -> Logic:
    return surely(given(exception.fact))


@rule("plain_sentence", "'alert|warn|warning|notify' 'me|us'? ':' sentence")
def warned_of(s: Sentence, found: Logic) -> Logic:
    """A rule that only warns. Without a "must", it may be the fault to warn of."""
    insists = s.says("must", "should", "shall", "can", "required") or "no" in s.words[2:4]
    return found if insists else found.asking(_WISH_OR_FAULT)

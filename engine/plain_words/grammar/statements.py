"""One clause: a subject and what is said of it, or something said of the whole table."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from gatepost.engine.plain_words.grammar.comparisons import (
    EQUAL,
    Comparator,
    comparator,
    comparison,
    limit_last,
)
from gatepost.engine.plain_words.grammar.conditions import MIRROR, compare, unique
from gatepost.engine.plain_words.grammar.demands import Demand, Link, Mood, Subjects, linked
from gatepost.engine.plain_words.grammar.logic import (
    Logic,
    Nonsense,
    Question,
    all_of,
    any_of,
    implies,
    need,
    surely,
)
from gatepost.engine.plain_words.grammar.nouns import may_open_name
from gatepost.engine.plain_words.grammar.parser import Sentence, means, phrase, rule
from gatepost.engine.plain_words.grammar.predicates import Predicate
from gatepost.engine.plain_words.grammar.qualities import required
from gatepost.engine.plain_words.grammar.shapes import email
from gatepost.engine.plain_words.grammar.sums import applied, distinct_count, row_count
from gatepost.engine.plain_words.grammar.terms import (
    ROW_COUNT,
    ZERO,
    Amount,
    Bound,
    Term,
    column_term,
)
from gatepost.engine.plain_words.names import is_count, is_key, parts
from gatepost.engine.plain_words.text import Piece

_EACH_OR_TOGETHER = Question(
    'Unique each by itself, or together? Say "a and b together must be unique", or add a rule '
    "for each.",
    only_author_knows=True,
)
_EACH_OR_ONE = Question('Each of them, or at least one? Say "a and b …" or "either a or b is …".')
_EACH_OR_SUM = Question('Each of them, or added up? Say "each of a and b" or "the sum of a and b".')
_EACH_OR_ALIKE = Question("May each take its own option, or must all take the same? Say each case.")
_ALL_OR_ANY = Question('Must all of those hold, or any one? Put "and" or "or" before the last.')
_HALF_DEMANDED = Question(
    'One part describes and another demands. Say "if …, then …", or give each part a "must".'
)

phrase("clause", "statement | '(' clauses ')'")
phrase("clauses", "clause")
phrase("there_is", "'there' ('must|should|can' 'be' | 'is|are')")
phrase("sameness", "[differ|different|equal|match|identical] | 'the' [same]")
means("maybe_link", "link?", lambda link=None: link or Link())
phrase("allowed", "'allowed|permitted|accepted'")


@dataclass(frozen=True)
class Statement:
    """One clause, in each of the three uses that it allows."""

    rule: Logic | None
    """As a demand. None for a mere permission: "the balance can be negative"."""
    fact: Logic | None = None
    """As a description, after "if" or "flag"."""
    denied: Logic | None = None
    """After "no"."""
    faulty: bool = False
    mood: Mood = "plain"
    compound: bool = False
    describes: bool = False
    """It has no "must" and sets no limit, so a rule book may mean it as what to reject."""


def fact_of(logic: Logic, *, faulty: bool = False) -> Statement:
    return Statement(logic, logic, ~logic, faulty)


def stated(logic: Logic, demand: Demand, where: Logic | None = None) -> Statement:
    link, predicate = demand.link, demand.predicate
    mood = "required" if predicate.demanding else link.mood
    permits = mood == "may" and not (link.only or predicate.limiting)
    return Statement(
        rule=None if permits else implies(where, logic),
        fact=all_of(filter(None, (where, logic))) if mood == "plain" else None,
        denied=None if mood == "required" or link.negated else implies(where, ~logic),
        faulty=(predicate.faulty or link.narrates) and mood == "plain",
        mood=mood,
        compound=demand.compound,
        describes=mood == "plain" and (link.spoken or not predicate.limiting),
    )


def _joined(
    s: Sentence, join: Callable[[Iterable[Logic]], Logic], clauses: Sequence[Statement]
) -> Statement:
    rules, facts, faults = zip(*((c.rule, c.fact, c.faulty) for c in clauses), strict=True)
    demanded, fact = (join(parts) if all(parts) else None for parts in (rules, facts))
    describes = any(clause.describes for clause in clauses)
    moods = {clause.mood for clause in clauses} - {"plain"}
    # "email required and qty > 0" is two rules, in the shorthand of both.
    if demanded and describes and moods and (s.is_prose or moods != {"required"}):
        demanded = demanded.asking(_HALF_DEMANDED)
    return Statement(demanded, fact, fact and ~fact, any(faults), describes=describes)


@rule("clauses", "clause ((pause? and | pause) clause)* pause? and clause")
def all_clauses(s: Sentence, *clauses: Statement) -> Statement:
    return _joined(s, all_of, clauses)


@rule("clauses", "clause (',' clause)+")
def listed_clauses(s: Sentence, *clauses: Statement) -> Statement:
    """Clauses with only commas between them. All demands hold, but perhaps only one condition."""
    found = all_clauses(s, *clauses)
    fact = found.fact and found.fact.asking(_ALL_OR_ANY)
    return replace(found, fact=fact, denied=fact and ~fact)


@rule("clauses", "'either'? clause (pause clause)* (pause? 'or' clause)+")
def any_clause(s: Sentence, *clauses: Statement) -> Statement:
    # In "no a below 0 or b below 0", the "no" covers both.
    need(not s.opens_with("no") or all(clause.fact for clause in clauses))
    # In "a > 0, b = 1 or c = 2", only a comma before the "or" shows a list of three.
    listed = any(a in (",", ";") and b == "or" for a, b in pairwise(s.words))
    need(listed or len(clauses) == 2 or s.words.count("or") >= len(clauses) - 1)
    return replace(_joined(s, any_of, clauses), faulty=all(clause.faulty for clause in clauses))


@rule("statement", "subjects demands")
@rule("statement", "'the'? 'required'? 'format' 'for|of' subjects format_demands")
def statement(s: Sentence, subjects: Subjects, demand: Demand) -> Statement:
    link, predicate = demand.link, demand.predicate
    verbless = predicate.needs_verb and not link.spoken
    need(not (verbless and any(term.plain or term.questions for term in subjects.terms)))
    tests = tested(subjects, predicate)
    if subjects.joiner == "nor":
        need(not link.negated and not predicate.demanding)
        return replace(stated(~any_of(tests), demand), rule=~any_of(tests), denied=None)
    if link.not_both:
        need(subjects.joiner == "and" and len(tests) == 2)
        return stated(any_of(tests), demand)
    if subjects.joiner == "or":
        # Of several fields for one code most are blank, and a blank one does not hold it.
        logic = surely(any_of(tests)) if predicate.listing else any_of(tests)
        # "a or b must not be empty" is said both of each and of at least one.
        unclear = link.negated and (link.mood != "plain" or predicate.names_words)
        unclear |= link.mood == "must" and s.says("any")
        found = stated(logic.asking(_EACH_OR_ONE) if unclear else logic, demand)
        return replace(found, rule=logic.asking(_EACH_OR_ONE)) if link.negated else found
    if len(tests) == 1:
        return stated(tests[0], demand)
    if _may_be_sum(s, subjects, tests[0]):
        tests[0] = tests[0].asking(_EACH_OR_SUM)
    # "Both a and b cannot be blank" may only forbid their being blank together.
    if link.negated and link.mood != "plain" and s.says("both", "all") and not link.collective:
        tests[0] = tests[0].asking(_EACH_OR_ONE)
    if demand.restated:
        tests[0] = tests[0].asking(_EACH_OR_ALIKE)
    found = stated(all_of(tests), demand)
    # "flag price and qty below 0" may mean either of them.
    has_verb = link.spoken or (predicate.listing and not predicate.bare)
    return replace(found, denied=None, fact=found.fact if has_verb else None)


@rule("statement", "'the' 'following' 'fields|columns' demands ':' subjects")
def following(s: Sentence, demand: Demand, subjects: Subjects) -> Statement:
    need(subjects.joiner == "and")
    return statement(s, subjects, demand)


def _may_be_sum(s: Sentence, subjects: Subjects, first: Logic) -> bool:
    """Whether "a and b" may be their sum, as before "must equal c" or "must not exceed 200"."""
    are_figures = all(term.sort == "number" or term.contents.numerals for term in subjects.terms)
    is_limit = re.search(r" [<>]=? (?!0$)", first.sql) or (s.says("100") and " = " in first.sql)
    is_total = is_limit or first.columns > subjects.terms[0].columns
    return are_figures and is_total and not s.says("both", "each", "all")


def tested(subjects: Subjects, predicate: Predicate) -> list[Logic]:
    tests = [predicate.test(term) for term in subjects.terms]
    if len(tests) > 1 and " OVER (" in tests[0].sql:
        tests[0] = tests[0].asking(_EACH_OR_TOGETHER)
    return tests


@rule("statement", "bound sign term sign bound")
def chain(s: Sentence, low: Bound, first: Piece, term: Term, last: Piece, high: Bound) -> Statement:
    one, other = comparator(first).sign, comparator(last).sign
    need(one[0] == other[0] != "=" and "<>" not in (one, other))
    ends = ((MIRROR[one], low), (other, high))
    return fact_of(all_of(compare(term, sign, bound, s.data) for sign, bound in ends))


@rule("statement", "'the'? limit 'allowed'? term is? bound")
def limit_first(s: Sentence, word: Piece, term: Term, bound: Bound) -> Statement:
    need(not may_open_name(s, word))
    return Statement(limit_last(s, bound, word).test(term))


@rule("statement", "there_is? how_many ROW_NOUN")
def row_total(s: Sentence, many: tuple[Comparator, Amount], noun: Piece) -> Statement:
    return fact_of(comparison(s, *many).test(row_count(s, noun)))


@rule("statement", "there_is? how_many distinct name")
def distinct_total(s: Sentence, many: tuple[Comparator, Amount], term: Term) -> Statement:
    return fact_of(comparison(s, *many).test(distinct_count(term)))


@rule("statement", "how_many name")
def counted(s: Sentence, many: tuple[Comparator, Amount], term: Term) -> Statement:
    """A limit on a column that counts something: "max 5 seats", but not "max 5 stores"."""
    column = term.column
    if column is None or is_key(column) or term.sort != "number":
        raise Nonsense
    need(many[1].unit or is_count(column))
    need(not (term.guessed and parts(column.name)[0] in s.data.names.row_nouns))
    return fact_of(comparison(s, *many).test(term))


@rule("statement", "det? name maybe_link ('sums?|nets?|adds?' 'up'? 'to') amount")
def summing_to(s: Sentence, term: Term, link: Link, size: Amount) -> Statement:
    total = Subjects((applied("sum", term),))
    return statement(s, total, linked(link, comparison(s, EQUAL, size)))


@rule("statement", "det? name and det? name maybe_link sameness")
def paired(s: Sentence, one: Term, other: Term, link: Link, word: Piece) -> Statement:
    how = Comparator("<>" if word.lower.startswith("differ") else "=")
    return statement(s, Subjects((one,)), linked(link, comparison(s, how, other)))


@rule("statement", "'the'? 'table|file|data' link 'empty'")
def not_empty(s: Sentence, link: Link) -> Statement:
    need(link.negated)
    return Statement(compare(ROW_COUNT, ">", ZERO, s.data))


@rule("statement", "'only'? quality subjects 'only'?")
def described(s: Sentence, quality: Predicate, subjects: Subjects) -> Statement:
    need(subjects.joiner == "and")
    return fact_of(all_of(tested(subjects, quality)), faulty=quality.faulty and not s.says("only"))


@rule("statement", "'only'? 'valid' subjects 'only'?")
def valid(s: Sentence, subjects: Subjects) -> Statement:
    need(all("email" in parts(term.sql) for term in subjects.terms))
    return described(s, email(), subjects)


@rule("statement", "('needs?|requires?' det? | 'must|should' 'have' | 'has') subjects")
@rule("statement", "required 'fields|columns'? ':'? subjects")
def needed(s: Sentence, subjects: Subjects) -> Statement:
    return statement(s, subjects, Demand(required(s)))


phrase("key_and", "',|+' | ','? and")
phrase("is_unique", "('must|should|can' 'be' | 'is|are')? 'unique'")
phrase("once", "('only|just|exactly' | 'at' 'most')? 'once' 'only'?")
phrase("key", "'the'? 'combination|pair' 'of'? '('? name (key_and name)+ ')'?")
phrase("key", "name (key_and name)+ 'combination|pair|together'")
phrase("key", "name ('+' name)+ | '(' name (',' name)+ ')'")
phrase("same", "'the' 'same' | det")
phrase("any_key", "key | det? name (key_and det? name)*")


@rule("statement", "key is_unique | name (key_and name)+ is_unique 'together'")
@rule("statement", "det? name is_unique 'per|within|by' 'each'? name")
@rule("statement", "('unique' | 'no' duplicate) 'for|in|on'? key")
@rule("statement", "det? name ('must|should|can' 'be' | 'is|are')? det? 'primary|unique' 'key'")
@rule("statement", "'one' _ROW_NOUN 'per|within|by' any_key")
@rule("statement", "'no' 'two' _ROW_NOUN 'can|may|should|must'? 'share|have|with' same any_key")
def unique_key(*terms: Term) -> Statement:
    return Statement(unique(terms))


@rule("statement", "det? name maybe_link 'appears?|occurs?' once")
def appears_once(term: Term, link: Link) -> Statement:
    need(not link.negated)
    return unique_key(term)


@rule("statement", "'no' duplicate ROW_NOUN?")
def unique_rows(s: Sentence, *noun: Piece) -> Statement:
    """No two rows are alike in every column. "No duplicate orders" would be about their id."""
    need(all(parts(word.text)[0] in ("row", "record") for word in noun))
    return unique_key(*(column_term(column, s.data) for column in s.data.names.columns))


means("how_many", "comparator amount", lambda how, size: (how, size))

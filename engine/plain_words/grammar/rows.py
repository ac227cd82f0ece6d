"""Phrases about rows: which are meant, what they have, and which must not be there."""

from dataclasses import dataclass, replace
from itertools import pairwise

from gatepost.engine.plain_words.grammar.comparisons import Comparator, comparison, rows_with
from gatepost.engine.plain_words.grammar.conditions import holds, present
from gatepost.engine.plain_words.grammar.demands import Demand, Link, Subjects, linked
from gatepost.engine.plain_words.grammar.logic import Logic, all_of, any_of, gathered, given, need
from gatepost.engine.plain_words.grammar.nouns import Values
from gatepost.engine.plain_words.grammar.parser import Sentence, means, phrase, rule
from gatepost.engine.plain_words.grammar.predicates import Predicate
from gatepost.engine.plain_words.grammar.qualities import true_or_set
from gatepost.engine.plain_words.grammar.statements import Statement, fact_of, stated, tested
from gatepost.engine.plain_words.grammar.sums import number_from
from gatepost.engine.plain_words.grammar.terms import ROW, Amount, Term
from gatepost.engine.plain_words.names import is_key, parts
from gatepost.engine.plain_words.units import PERCENT

phrase("having", "'have|has|gets?'")
phrase("without", "'without|missing|lacks?|lacking'")
phrase("faults", "fault")
phrase("kind", "truth")


@dataclass(frozen=True)
class RowSubject:
    where: Logic | None


def _senses_of(term: Term) -> list[Logic]:
    """What it may mean to "have" it. An order with a discount of 0 may or may not have one."""
    if term.contents.yes:
        yes = f"'{term.contents.yes}'"
        return [term.test(f"{term.sql} = {yes}", f"{term.sql} <> {yes}")]
    if term.is_flag:
        return [holds(term, term.sql)]
    is_figure = term.sort == "number" or (term.contents.numerals and not term.contents.placeholders)
    if is_figure and term.column and not is_key(term.column):
        size = f"coalesce({term.expect('number').sql}, 0)"
        return [present(term), term.test(f"{size} <> 0", f"{size} = 0")]
    # Nobody can tell whether a row that says NA "has" a value.
    need(not term.contents.placeholders)
    return [present(term)]


def _demanded_of(term: Term) -> Logic:
    """What it means that a row must have it."""
    found = _senses_of(term)[0]
    return found.asking(true_or_set(term)) if term.is_flag else found


def _of_row(logic: Logic, *, faulty: bool = False, demanding: bool = False) -> Predicate:
    def test(subject: Term) -> Logic:
        need(subject.sort == "row")
        return logic

    return Predicate(test, faulty=faulty, demanding=demanding)


@rule("ownership", "having det? name 'of'? demands")
def having_so(term: Term, demand: Demand) -> Predicate:
    need(demand.link.mood == "plain" and not demand.predicate.demanding)
    return _of_row(demand.predicate.test(term), faulty=demand.predicate.faulty)


@rule("ownership", "having subjects")
@rule("attached", "'with' subjects")
def owning(s: Sentence, subjects: Subjects) -> list[Predicate]:
    need(subjects.joiner != "nor")
    join = all_of if subjects.joiner == "and" else any_of
    senses, pairs = [_senses_of(term) for term in subjects.terms], set(pairwise(s.words))
    demanded = pairs & {("must", "have"), ("should", "have"), ("to", "have")}
    is_forbidden = ("not", "have") in pairs and s.says("must", "should", "can")
    if demanded and not is_forbidden and not s.says("no"):
        return [_of_row(join(map(_demanded_of, subjects.terms)))]
    choices = (-1,) if is_forbidden else (0, -1)
    return [_of_row(join(sense[choice] for sense in senses)) for choice in choices]


@rule("ownership", "'needs?|requires?' subjects")
def needs(subjects: Subjects) -> Predicate:
    need(subjects.joiner != "nor")
    join = all_of if subjects.joiner == "and" else any_of
    return _of_row(join(map(_demanded_of, subjects.terms)), demanding=True)


@rule("ownership", "without det? name")
@rule("attached", "without det? name | 'with' 'no' name")
def without(s: Sentence, term: Term) -> list[Predicate]:
    senses = [present(term)] if s.says("missing") else _senses_of(term)
    return [_of_row(~owned, faulty=True) for owned in senses]


@rule("ownership", "having 'no' name")
def having_no(s: Sentence, term: Term) -> list[Predicate]:
    senses = _senses_of(term)
    described = {"flag", "if", "when", "that", "which"}.intersection(s.words[:4])
    return [_of_row(~owned) for owned in (senses if described else senses[-1:])]


@rule("ownership", "having det? quality name")
@rule("attached", "'with' det? quality name")
def having_quality(quality: Predicate, term: Term) -> Predicate:
    return _of_row(quality.test(term), faulty=quality.faulty)


@rule("ownership", "name (comparison | range)")
def doing(term: Term, predicate: Predicate) -> Predicate:
    """A bound on a column that a verb names: "orders must ship after …"."""
    need(not term.questions)
    return replace(_of_row(predicate.test(term)), limiting=predicate.limiting)


@rule("truth", "name")
def truth(term: Term) -> Logic:
    need(term.is_flag)
    return _senses_of(term)[0]


@rule("statement", "'no' name | name 'is|are'? 'not' allowed")
def lacking(s: Sentence, term: Term) -> list[Statement]:
    need(not term.questions and not term.also_value)
    describes = not s.says("allowed", "permitted", "accepted")
    faulty = describes and not (term.is_flag or s.says("if", "when", "where", "for", "unless"))
    # A bonus of 0 meets a demand for no bonus, whatever "flag no bonus" may mean.
    senses = _senses_of(term)
    return [Statement(~senses[-1], ~owned, faulty=faulty, describes=describes) for owned in senses]


@rule("bare_name", "('there' 'is' det)? name")
def bare_name(s: Sentence, term: Term) -> list[Statement]:
    """The rows that have a value, as in "if coupon". But "every manager" may be about a role."""
    need(not term.questions and not term.also_value and not term.is_flag)
    need(not term.guessed or parts(term.sql)[0] not in s.data.names.row_nouns)
    need(not s.opens_with("every", "each", "all"))
    senses = _senses_of(term)
    return [Statement(owned, owned, ~senses[-1]) for owned in senses]


@rule("scope", "det? values name?")
def scope(s: Sentence, values: Values, *named: Term) -> RowSubject:
    """Rows named by their values: "contractors", "the free plan"."""
    where = rows_with(s, values)
    need(all(term.columns == where.columns for term in named))
    return RowSubject(where)


@rule("rows", "det? kind* _ROW_NOUN qualifier?")
def rows(*conditions: Logic) -> RowSubject:
    return RowSubject(all_of(conditions) if conditions else None)


@rule("qualifier", "'where|whose|with' clauses | 'that|which' demands | attached")
def qualifier(said: Statement | Demand | Predicate) -> Logic:
    if isinstance(said, Predicate):
        need(not said.demanding)
        return said.test(ROW)
    return given((said if isinstance(said, Statement) else about_row(said)).fact)


@rule("statement", "rows demands")
def about_rows(rows: RowSubject, demand: Demand) -> Statement:
    return stated(demand.predicate.test(ROW), demand, rows.where)


@rule("statement", "'it|they' demands")
def about_row(demand: Demand) -> Statement:
    return about_rows(RowSubject(None), demand)


def _share_of(s: Sentence, how: Comparator, size: Amount, counted: Logic) -> Statement:
    sql = f"100 * count_if({counted.sql}) / count(*)"
    term = Term(sql, "number", *gathered(counted), unit=PERCENT)
    return fact_of(comparison(s, how, replace(size, unit=None)).test(term))


@rule("statement", "there_is? comparator amount scope _ROW_NOUN?")
def scope_total(s: Sentence, how: Comparator, size: Amount, rows: RowSubject) -> Statement:
    where = given(rows.where)
    need(size.unit in (None, PERCENT))
    if size.unit:
        return _share_of(s, how, size, where)
    return fact_of(comparison(s, how, size).test(number_from(f"count_if({where.sql})", where)))


@rule("statement", "comparator amount 'of' rows demands")
def share(
    s: Sentence, how: Comparator, size: Amount, rows: RowSubject, demand: Demand
) -> Statement:
    need(size.unit is PERCENT and rows.where is None and not demand.predicate.demanding)
    found = _share_of(s, how, size, demand.predicate.test(ROW))
    return found if demand.link.mood == "plain" else Statement(found.rule)


@rule("statement", "comparator amount 'of'? name maybe_link quality")
def column_share(
    s: Sentence, how: Comparator, size: Amount, term: Term, link: Link, quality: Predicate
) -> Statement:
    return share(s, how, size, RowSubject(None), linked(link, having_quality(quality, term)))


@rule("statement", "(there_is? 'no' | 'never') (faults | clauses) ('is|are'? allowed)?")
@rule("statement", "'there' 'must|should|can' 'not|never' 'be' faults")
def denial(fault: Statement | Logic) -> Statement:
    return Statement(~fault if isinstance(fault, Logic) else given(fault.denied), mood="must")


@rule("faults", "fault ((','? 'or|nor' | ',') fault)+")
def either_fault(s: Sentence, *faults: Logic) -> Logic:
    # In "flag free or trial with mrr over 0", the "with" may cover both.
    qualified = s.says("with", "without", "where")
    need(not (qualified and not faults[0].joiner and faults[0].columns <= {*s.data.texts}))
    return any_of(faults)


@rule("fault", "det? qualities (('values' | _ROW_NOUN)? 'in|for|on|of')? subjects")
def fault(qualities: Predicate, subjects: Subjects) -> Logic:
    """What must not be there: "negative prices", "dupes in sku"."""
    return any_of(tested(subjects, qualities))


phrase("anything", "'anything|anyone'")
phrase("fault", "anything qualifier")


@rule("fault", "(anything | det? _ROW_NOUN) comparator amount 'in|of'? name")
def fault_beyond(s: Sentence, how: Comparator, size: Amount, term: Term) -> Logic:
    """A bound that comes before its column: "anything over $50k billed"."""
    return comparison(s, how, size).test(term)


means("statement", "truth", lambda truth: fact_of(truth, faulty=True))
means("statement", "'not' truth", lambda truth: fact_of(~truth))
means("chosen", "scope | rows", lambda rows: fact_of(given(rows.where)))
means("kind", "said", lambda s, word: rows_with(s, Values((word,))))
means("fault", "rows | scope", lambda rows: given(rows.where))

"""The meanings of the grammar's rules for whole statements: who must, may and may not."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from engine.words.logic import Doubt, Logic, Unfit, all_of, any_of, implies, need
from engine.words.names import Fit, is_key, parts
from engine.words.nouns import ROW_COUNT, Values
from engine.words.predicates import ZERO, Comparator, Predicate, present
from engine.words.shapes import Shapes
from engine.words.terms import MIRROR, ROW, Amount, Bound, Said, Term, column_term, compare
from engine.words.text import Piece
from engine.words.uniqueness import unique_sql
from engine.words.units import PERCENT

Mood = Literal["plain", "may", "must", "required"]
_WISH_OR_FAULT = Doubt(
    'Is that what must be true, or what to catch? Say "… must be …" or "flag rows where …".'
)
_EACH_OR_TOGETHER = Doubt(
    'Unique each by itself, or together? Say "a and b together must be unique", or add a rule '
    "for each."
)


@dataclass(frozen=True)
class Link:
    """The words between a subject and what is said of it."""

    mood: Mood = "plain"
    negated: bool = False
    only: bool = False
    not_both: bool = False
    spoken: bool = False


@dataclass(frozen=True)
class Demand:
    predicate: Predicate
    link: Link
    """Its `negated` is already part of the predicate."""
    choice: bool = False


@dataclass(frozen=True)
class Subjects:
    terms: tuple[Term, ...]
    joiner: Literal["and", "or", "nor"] = "and"


@dataclass(frozen=True)
class Rows:
    where: Logic | None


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


def _given(logic: Logic | None) -> Logic:
    if logic is None:
        raise Unfit
    return logic


def _fact(logic: Logic, *, faulty: bool = False) -> Statement:
    return Statement(logic, logic, ~logic, faulty)


def _stated(logic: Logic, demand: Demand, where: Logic | None = None) -> Statement:
    link, predicate = demand.link, demand.predicate
    mood = "required" if predicate.demanding else link.mood
    permits = mood == "may" and not (link.only or predicate.limiting)
    return Statement(
        rule=None if permits else implies(where, logic),
        fact=all_of(filter(None, (where, logic))) if mood == "plain" else None,
        denied=None if mood == "required" or link.negated else implies(where, ~logic),
        faulty=predicate.faulty and mood == "plain",
        mood=mood,
    )


def _joined(join: Callable[[Iterable[Logic]], Logic], clauses: Iterable[Statement]) -> Statement:
    rules, facts, faults = zip(*((c.rule, c.fact, c.faulty) for c in clauses), strict=True)
    fact = join(facts) if all(facts) else None
    return Statement(join(rules) if all(rules) else None, fact, fact and ~fact, any(faults))


def _is_true(term: Term) -> Logic:
    need(term.sort == "boolean")
    return term.test("{}", "NOT {}")


def _owned(term: Term) -> list[Logic]:
    """An order with a discount of 0 may or may not "have a discount"."""
    if term.sort == "boolean":
        return [_is_true(term)]
    if term.sort == "number" and term.column and not is_key(term.column):
        return [present(term), term.test("coalesce({}, 0) <> 0", "coalesce({}, 0) = 0")]
    return [present(term)]


def _of_row(logic: Logic, *, faulty: bool = False, demanding: bool = False) -> Predicate:
    def test(subject: Term) -> Logic:
        need(subject.sort == "row")
        return logic

    return Predicate(test, faulty=faulty, demanding=demanding)


class Sentences(Shapes):
    def start(self, rule: Logic) -> Logic:
        return rule

    def asserted(self, statement: Statement) -> Logic:
        rule = _given(statement.rule)
        insisted = self.sentence[0].lower in ("ensure", "make", "assert", "require")
        return rule.doubting(_WISH_OR_FAULT) if statement.faulty and not insisted else rule

    def if_then(self, condition: Statement, consequence: Statement) -> Logic:
        return implies(_given(condition.fact), self._consequence(consequence))

    def _consequence(self, statement: Statement) -> Logic:
        """A yes-or-no column that is "required" in some cases may have to be true, or just set."""
        rule = _given(statement.rule)
        for column in self.data.names.columns:
            term = column_term(column)
            if statement.mood == "required" and term.sort == "boolean" and rule == present(term):
                return rule.doubting(Doubt(f'Must "{column.name}" be true, or only not empty?'))
        return rule

    def if_then_it(self, term: Term, first: Demand, second: Demand) -> Logic:
        return self.if_then(*(self.statement(Subjects((term,)), d) for d in (first, second)))

    def if_present(self, term: Term, demand: Demand) -> Logic:
        return implies(present(term), _given(self.statement(Subjects((term,)), demand).rule))

    def then_if(self, consequence: Statement, condition: Statement) -> Logic:
        # "can only be X if …" is "only if" in another order.
        need(not any(piece.lower == "only" for piece in self.sentence))
        return self.if_then(condition, consequence)

    def unless(self, statement: Statement, exception: Statement) -> Logic:
        return any_of([_given(exception.fact), self._consequence(statement)])

    def only_if(self, statement: Statement, condition: Statement) -> Logic:
        need(statement.mood in ("plain", "may"))
        return any_of([_given(statement.denied), _given(condition.fact)])

    def allowed_if(self, term: Term, condition: Statement) -> list[Logic]:
        return [implies(owned, _given(condition.fact)) for owned in _owned(term)]

    def for_rows(self, rows: Rows, statement: Statement) -> Logic:
        if rows.where is None:
            return self.asserted(statement)
        return implies(rows.where, self._consequence(statement))

    def rows_last(self, statement: Statement, rows: Rows | Logic) -> Logic:
        need(not any(piece.lower == "only" for piece in self.sentence))
        return self.for_rows(rows if isinstance(rows, Rows) else Rows(rows), statement)

    def only_rows(self, rows: Rows, link: Link, options: Demand) -> Logic:
        need(link.mood in ("plain", "may") and not (link.negated or options.predicate.demanding))
        return implies(options.predicate.test(ROW), _given(rows.where))

    def only_for(self, statement: Statement, rows: Rows | Logic) -> Logic:
        where = _given(rows.where) if isinstance(rows, Rows) else rows
        return self.only_if(statement, _fact(where))

    def bare_name(self, term: Term) -> list[Statement]:
        """ "If coupon" is about the rows that have one. "Every manager" may be about a role."""
        need(not term.doubts and not term.also_value and term.sort != "boolean")
        need(not term.guessed or parts(term.sql)[0] not in self.data.names.row_nouns)
        need(self.sentence[0].lower not in ("every", "each", "all"))
        return [_fact(owned) for owned in _owned(term)]

    def needing(self, condition: Statement, needed: Term) -> Logic:
        return implies(_given(condition.fact), _owned(needed)[0])

    def forbidden(self, fault: Statement | Logic) -> Logic:
        return ~(fault if isinstance(fault, Logic) else _given(fault.fact))

    def all_clauses(self, *clauses: Statement) -> Statement:
        return _joined(all_of, clauses)

    def any_clause(self, *clauses: Statement) -> Statement:
        # In "no a below 0 or b below 0", the "no" covers both.
        need(self.sentence[0].lower != "no" or all(clause.fact for clause in clauses))
        return replace(_joined(any_of, clauses), faulty=all(clause.faulty for clause in clauses))

    def statement(self, subjects: Subjects, demand: Demand) -> Statement:
        link, predicate = demand.link, demand.predicate
        lone = predicate.lone_number and not link.spoken
        need(not (lone and any(term.plain or term.doubts for term in subjects.terms)))
        tests = self._each(subjects, predicate)
        if subjects.joiner == "nor":
            need(not link.negated and not predicate.demanding)
            return Statement(~any_of(tests), ~any_of(tests) if link.mood == "plain" else None)
        if link.not_both:
            need(subjects.joiner == "and" and len(tests) == 2)
            return _stated(any_of(tests), demand)
        if subjects.joiner == "or":
            # "a or b must not be empty" is said both of each and of at least one.
            logic = any_of(tests)
            doubt = Doubt('Each of them, or at least one? Say "a and b …" or "either a or b is …".')
            return _stated(logic.doubting(doubt) if link.negated else logic, demand)
        stated = _stated(all_of(tests), demand)
        return stated if len(tests) == 1 else replace(stated, denied=None)

    def _each(self, subjects: Subjects, predicate: Predicate) -> list[Logic]:
        tests = [predicate.test(term) for term in subjects.terms]
        if len(tests) > 1 and " OVER (" in tests[0].sql:
            tests[0] = tests[0].doubting(_EACH_OR_TOGETHER)
        return tests

    def about_rows(self, rows: Rows, demand: Demand) -> Statement:
        return _stated(demand.predicate.test(ROW), demand, rows.where)

    def about_row(self, demand: Demand) -> Statement:
        return self.about_rows(Rows(None), demand)

    def chain(self, low: Bound, first: Piece, term: Term, second: Piece, high: Bound) -> Statement:
        one, other = self.comparator(first).sign, self.comparator(second).sign
        need(one[0] == other[0] != "=" and "<>" not in (one, other))
        ends = ((MIRROR[one], low), (other, high))
        return _fact(all_of(compare(term, sign, bound, self.data) for sign, bound in ends))

    def backwards(self, bound: Bound, sign: Piece, term: Term) -> Statement:
        return _fact(compare(term, MIRROR[self.comparator(sign).sign], bound, self.data))

    def limit_first(self, word: Piece, term: Term, bound: Bound) -> Statement:
        return Statement(self.limit_last(bound, word).test(term))

    def row_total(self, how: Comparator, size: Amount, noun: Piece) -> Statement:
        return _fact(self.comparison(how, size).test(self.row_count(noun)))

    def row_range(self, low: Amount, high: Amount, noun: Piece) -> Statement:
        return _fact(self.range(low, high).test(self.row_count(noun)))

    def distinct_total(self, how: Comparator, size: Amount, term: Term) -> Statement:
        return _fact(self.comparison(how, size).test(self.distinct_count(term)))

    def share(self, how: Comparator, size: Amount, rows: Rows, demand: Demand) -> Statement:
        need(size.unit is PERCENT and rows.where is None and not demand.predicate.demanding)
        counted = demand.predicate.test(ROW)
        sql = f"100 * count_if({counted.sql}) / count(*)"
        term = Term(sql, "number", None, counted.columns, counted.doubts, unit=PERCENT)
        logic = self.comparison(how, replace(size, unit=None)).test(term)
        return _fact(logic) if demand.link.mood == "plain" else Statement(logic)

    def listed_for(self, term: Term, values: Values) -> Statement:
        return Statement(self.among_listed(values).test(term))

    def key(self, *terms: Term) -> Subjects:
        return Subjects(terms)

    def unique(self, *words: Piece | Term | Subjects) -> Statement:
        key: list[Term] = []
        for word in words:
            if isinstance(word, Subjects):
                need(word.joiner == "and")
                key += word.terms
            elif isinstance(word, Term):
                key.append(word)
        return Statement(unique_sql(key))

    def unique_rows(self, *noun: Piece) -> Statement:
        """ "No duplicate orders" is about their ids, so only plain rows mean every column."""
        need(all(parts(word.text)[0] in ("row", "record") for word in noun))
        return Statement(unique_sql([column_term(c) for c in self.data.names.columns]))

    def once(self, term: Term, link: Link = Link()) -> Statement:
        need(not link.negated)
        return self.unique(term)

    def truth(self, *words: Piece) -> list[Logic]:
        fits = self.data.names.fits([word.text for word in words])
        terms = [column_term(column) for column, fit in fits.items() if fit is not Fit.VAGUE]
        return [_is_true(term) for term in terms if term.sort == "boolean"]

    def bare_truth(self, truth: Logic) -> Statement:
        return _fact(truth, faulty=True)

    def bare_values(self, *words: Piece | Values) -> Statement:
        assert isinstance(words[-1], Values)
        logic = self.among(words[-1])
        return _fact(~logic if len(words) == 2 else logic)

    def bare_untruth(self, _: Piece, truth: Logic) -> Statement:
        return _fact(~truth)

    def lacking(self, term: Term) -> list[Statement]:
        need(not term.doubts)
        return [Statement(~owned, ~owned, faulty=True) for owned in _owned(term)]

    def denial(self, fault: Statement | Logic) -> Statement:
        return Statement(~fault if isinstance(fault, Logic) else _given(fault.denied), mood="must")

    def described(self, quality: Predicate, subjects: Subjects) -> Statement:
        need(subjects.joiner == "and")
        logic = all_of(self._each(subjects, quality))
        return _fact(
            logic, faulty=quality.faulty and "only" not in (p.lower for p in self.sentence)
        )

    def valid(self, subjects: Subjects) -> Statement:
        need(all("email" in parts(term.sql) for term in subjects.terms))
        return self.described(self.email(), subjects)

    def paired(self, one: Term, other: Term, *words: Link | Piece) -> Statement:
        link, word = words[0] if len(words) == 2 else Link(), words[-1]
        assert isinstance(link, Link) and isinstance(word, Piece)
        how = Comparator("<>" if word.lower.startswith("differ") else "=")
        demand = self.demand(link, Demand(self.comparison(how, other), Link()))
        return self.statement(Subjects((one,)), demand)

    def not_empty(self, link: Link) -> Statement:
        need(link.negated)
        return Statement(compare(ROW_COUNT, ">", ZERO, self.data))

    def column_share(
        self, how: Comparator, size: Amount, term: Term, *words: Link | Predicate
    ) -> Statement:
        link, quality = words[0] if len(words) == 2 else Link(), words[-1]
        assert isinstance(link, Link) and isinstance(quality, Predicate)
        demand = self.demand(link, Demand(self.having_quality(quality, term), Link()))
        return self.share(how, size, Rows(None), demand)

    def free_of(self, fragment: Said, term: Term) -> Statement:
        return Statement(self.not_containing(fragment).test(term))

    def needed(self, subjects: Subjects) -> Statement:
        return self.statement(subjects, Demand(self.required(), Link()))

    def only_values(self, values: Values) -> Statement:
        return Statement(self.among(values))

    def either_fault(self, *faults: Logic) -> Logic:
        return any_of(faults)

    def fault(self, qualities: Predicate, *rest: Piece | Subjects) -> Logic:
        subjects = rest[-1]
        assert isinstance(subjects, Subjects)
        return any_of(self._each(subjects, qualities))

    def fault_after(self, term: Term, qualities: Predicate) -> Logic:
        return qualities.test(term)

    def fault_rows(self, rows: Rows) -> Logic:
        return _given(rows.where)

    def fault_value(self, kind: Logic, term: Term) -> Logic:
        need(kind.columns == term.columns)
        return kind

    def fault_without(self, term: Term, lacked: Term) -> list[Logic]:
        having = [_given(statement.fact) for statement in self.bare_name(term)]
        return [all_of([one, ~other]) for one in having for other in _owned(lacked)]

    def rows(self, *words: Logic | Piece) -> Rows:
        conditions = [word for word in words if isinstance(word, Logic)]
        return Rows(all_of(conditions) if conditions else None)

    def qualifier(self, said: Statement | Demand | Predicate) -> Logic:
        if isinstance(said, Predicate):
            need(not said.demanding)
            return said.test(ROW)
        return _given((said if isinstance(said, Statement) else self.about_row(said)).fact)

    def kind(self, word: Said | Logic) -> Logic:
        return word if isinstance(word, Logic) else self.among(Values((word,)))

    def subjects(self, term: Term) -> Subjects:
        need(term.columns or term.doubts or term == ROW_COUNT)
        return Subjects((term,))

    def each_subject(self, *terms: Term) -> Subjects:
        return Subjects(terms)

    def any_subject(self, *terms: Term) -> Subjects:
        return Subjects(terms, "or")

    def no_subject(self, *terms: Term) -> Subjects:
        return Subjects(terms, "nor")

    def link(self, *pieces: Piece) -> Link:
        words = [piece.lower for piece in pieces]
        denials = [place for place, word in enumerate(words) if word in ("not", "never", "neither")]
        after = words[denials[0] + 1 :] if denials else []
        obliged = {"have", "has", "need", "needs", "required", "expected"}
        # "need not be" and "not always" only permit.
        need(len(denials) < 2 and not {"always", "all", "only", *obliged}.intersection(after))
        mood: Mood = "plain"
        if {"can", "may", "allowed"}.intersection(words):
            mood = "may"
        elif {"must", "should", "shall", "will", "ought", "supposed", "always", *obliged} & {
            *words
        }:
            mood = "must"
        return Link(mood, bool(denials), "only" in words, "both" in after, words != [":"])

    def options(self, *options: Predicate) -> Demand:
        if len(options) == 1:
            return Demand(options[0], Link())
        need(not any(option.demanding for option in options))
        need(not any(a.listing and b.bare for a, b in pairwise(options)))
        either = replace(
            self.qualities(*options),
            faulty=all(option.faulty for option in options),
            limiting=True,
            bare=options[0].bare,
        )
        return Demand(either, Link(), choice=True)

    def demand(self, *words: Link | Demand) -> Demand:
        link, options = words if len(words) == 2 else (Link(), words[0])
        assert isinstance(link, Link) and isinstance(options, Demand)
        predicate = ~options.predicate if link.negated else options.predicate
        return Demand(predicate, link, options.choice and not link.negated)

    def demands(self, demand: Demand) -> Demand:
        return demand

    def all_demands(self, first: Demand, *more: Demand) -> Demand:
        for demand in more:
            need(demand.link.spoken or not demand.predicate.bare)
            # In "must not be a and b", nobody can tell how far the "not" reaches.
            unclear = first.link.negated and first.link.mood != "plain"
            need(demand.link.spoken or demand.predicate.demanding or not unclear)
        every = (first, *more)
        need(not any(demand.choice for demand in every))
        need(sum(d.predicate.listing and not d.predicate.excluding for d in every) < 2)
        need(
            not any(d.predicate.faulty and not d.link.spoken for d in more)
            or first.predicate.faulty
        )

        def test(subject: Term) -> Logic:
            tests = [demand.predicate.test(subject) for demand in every]
            # "two letters and three digits" is one pattern.
            need(sum(logic.sql.startswith("regexp_full_match") for logic in tests) < 2)
            return all_of(tests)

        predicate = Predicate(
            test,
            faulty=first.predicate.faulty,
            limiting=all(demand.predicate.limiting for demand in every),
            demanding=any(demand.predicate.demanding for demand in every),
        )
        return Demand(predicate, first.link)

    def any_demand(self, first: Demand, *more: Demand) -> Demand:
        need(not first.link.negated and all(demand.link.spoken for demand in more))
        options = self.options(*(replace(d.predicate, bare=False) for d in (first, *more)))
        return replace(options, link=first.link)

    def ownership(self, term: Term, demand: Demand) -> Predicate:
        need(demand.link.mood == "plain" and not demand.predicate.demanding)
        return _of_row(demand.predicate.test(term), faulty=demand.predicate.faulty)

    def owning(self, subjects: Subjects) -> list[Predicate]:
        need(subjects.joiner != "nor")
        join = all_of if subjects.joiner == "and" else any_of
        senses = [_owned(term) for term in subjects.terms]
        words = [piece.lower for piece in self.sentence]
        demanded = any(
            one in ("must", "should", "to") and other == "have" for one, other in pairwise(words)
        )
        choices = (0,) if demanded and "no" not in words else (0, -1)
        return [_of_row(join(sense[choice] for sense in senses)) for choice in choices]

    def needs(self, subjects: Subjects) -> Predicate:
        need(subjects.joiner != "nor")
        join = all_of if subjects.joiner == "and" else any_of
        return _of_row(join(_owned(term)[0] for term in subjects.terms), demanding=True)

    def without(self, term: Term) -> list[Predicate]:
        missing = any(piece.lower == "missing" for piece in self.sentence)
        senses = [present(term)] if missing else _owned(term)
        return [_of_row(~owned, faulty=True) for owned in senses]

    def having_quality(self, quality: Predicate, term: Term) -> Predicate:
        return _of_row(quality.test(term), faulty=quality.faulty)

    def doing(self, term: Term, predicate: Predicate) -> Predicate:
        """ "Orders must ship after …" says the column with a verb."""
        need(not term.doubts)
        return replace(_of_row(predicate.test(term)), limiting=predicate.limiting)

    def being(self, truth: Logic) -> Predicate:
        return _of_row(truth)

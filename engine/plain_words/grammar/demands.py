"""Subjects, and what is demanded of them: must, may and not, with "and" and "or"."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from gatepost.engine.plain_words.grammar.comparisons import membership
from gatepost.engine.plain_words.grammar.conditions import is_word, not_null
from gatepost.engine.plain_words.grammar.logic import Logic, Question, all_of, any_of, need
from gatepost.engine.plain_words.grammar.nouns import Values
from gatepost.engine.plain_words.grammar.parser import Sentence, phrase, rule
from gatepost.engine.plain_words.grammar.predicates import Predicate
from gatepost.engine.plain_words.grammar.terms import ROW_COUNT, Term
from gatepost.engine.plain_words.intent import HEDGES
from gatepost.engine.plain_words.profile import is_placeholder
from gatepost.engine.plain_words.text import Piece

Mood = Literal["plain", "may", "must", "required"]
_OBLIGED = {"have", "has", "need", "needs", "required", "expected"}
_MUST = {"must", "should", "shall", "will", "ought", "always", "never", *_OBLIGED}
# A rule book uses these to tell what went wrong, unless a "must" comes before them.
_NARRATING = {"was", "were", "occur", "occurs"}
# "must not fall below 5" is a bound, but "must not fall more than 5" is a change.
_MOVING = "go|goes|fall|falls|drop|drops|lie|lies"
_PLACING = "above|over|below|under|between|within|outside|on|in|before|after"
# "must be reported as 1" is about the value, but "must be reported by Friday" is about the filing.
_RECORDED = "reported|entered|recorded|coded"
_OR_WHAT = Question('Which words does the "or" join? Say each option in full.')


@dataclass(frozen=True)
class Link:
    """The words between a subject and what is said of it."""

    mood: Mood = "plain"
    negated: bool = False
    only: bool = False
    not_both: bool = False
    collective: bool = False
    """It says "both" or "all"."""
    spoken: bool = False
    narrates: bool = False


@dataclass(frozen=True)
class Demand:
    predicate: Predicate
    link: Link = Link()
    """Its `negated` is already part of the predicate."""
    choice: bool = False
    compound: bool = False
    """It has several parts, so a closing "if" or "unless" may cover only the last."""
    restated: bool = False
    """A later option has its own "must" or "both", so several subjects may have to choose alike."""


@dataclass(frozen=True)
class Options:
    predicates: tuple[Predicate, ...]
    closed: bool
    """An "or" has shown that commas before it also mean "or"."""
    by_commas: bool = False


@dataclass(frozen=True)
class Subjects:
    terms: tuple[Term, ...]
    joiner: Literal["and", "or", "nor"] = "and"


phrase("subject", "det? term | 'the'? 'values?' 'of|in|for' det? name")
phrase("subject", "'the' 'value|date' 'indicated' 'by|in' det? name")
phrase("more_subjects", "(pause subject)* pause?")
phrase("more_commas", "(pause subject)* pause")
phrase("form", "shape | day_format")


@rule("subjects", "subject")
def one_subject(term: Term) -> Subjects:
    need(term.columns or term.questions or term == ROW_COUNT)
    return Subjects((term,))


@rule("subjects", "('both' | 'each|all' 'of')? subject (more_subjects and | more_commas) subject")
def each_subject(*terms: Term) -> Subjects:
    # "delivered, ship date required" is an if-then.
    need(not terms[0].also_value)
    return _several(terms, "and")


def _several(terms: tuple[Term, ...], joiner: Literal["and", "or", "nor"]) -> Subjects:
    # In "the sum of a and b" and "the length of a or b", the first words reach both.
    function = re.match(r"(?!try_)\w+\(", terms[0].sql)
    need(not function or terms[-1].sql.startswith(function[0]))
    return Subjects(terms, joiner)


@rule("subjects", "'either'? subject more_subjects 'or' subject (','? 'or' 'both' ','?)?")
@rule("subjects", "('at' 'least' 'one' | 'any') 'of' subject more_subjects 'or|and' subject")
def any_subject(*terms: Term) -> Subjects:
    return _several(terms, "or")


@rule("subjects", "'neither' subject (pause? 'nor' subject)+")
@rule("subjects", "'none' 'of' subject more_subjects 'or|and' subject")
def no_subject(*terms: Term) -> Subjects:
    return _several(terms, "nor")


phrase("link_word", "[must|should|shall|will|can|may|not|never|neither|only|both|all|each|:]")
phrase("link_word", "[is|are|be|been|was|were|do|does|always|ever|also|occurs?]")
phrase("link_word", f"[stays?|remains?|{_MOVING}]")
phrase("link_word", f"[{'|'.join(HEDGES)}] | [{_RECORDED}] 'as'?")
phrase("link_word", "[has|have|needs?|ought|required|expected|allowed|not] 'to'")


@rule("link", "link_word+")
def link(s: Sentence, *pieces: Piece) -> Link:
    words = [piece.lower for piece in pieces]
    denials = [place for place, word in enumerate(words) if word in ("not", "never", "neither")]
    after = words[denials[0] + 1 :] if denials else []
    # "need not be" and "not always" only permit.
    need(len(denials) < 2 and not {"always", "all", "only", *_OBLIGED}.intersection(after))
    for piece in pieces:
        following = s.word_after(piece)
        need(piece.lower not in _MOVING.split("|") or following in _PLACING.split("|"))
        is_value = following in ("as", "using") or following.isdigit() or is_placeholder(following)
        need(piece.lower not in _RECORDED.split("|") or (is_value and piece is not pieces[0]))
    mood: Mood = "may" if {"can", "may", "allowed"} & {*words} else "plain"
    if mood == "plain" and _MUST.intersection(words):
        mood = "must"
    return Link(
        mood,
        negated=bool(denials),
        only="only" in words,
        not_both="both" in after,
        collective="both" in words or "all" in words,
        spoken=words != [":"],
        narrates=mood == "plain" and bool(_NARRATING.intersection(words)),
    )


@rule("options", "predicate")
@rule("forms", "form")
def only_option(predicate: Predicate) -> Options:
    return Options((predicate,), predicate.has_or)


@rule("options", "predicate pause? 'or|nor' 'be'? options")
@rule("forms", "form ','? 'or' forms")
def or_options(first: Predicate, rest: Options) -> Options:
    need(not (first.listing and rest.predicates[0].bare))
    need(not first.demanding and not rest.predicates[0].demanding)
    return Options((first, *rest.predicates), True, rest.by_commas)


@rule("options", "predicate ',' 'be'? options")
@rule("forms", "form ',' forms")
def listed_options(first: Predicate, rest: Options) -> Options:
    need(rest.closed and not (first.has_or and first.listing))
    return replace(or_options(first, rest), by_commas=True)


@rule("form", "values")
def words_as_form(s: Sentence, values: Values) -> Predicate:
    """Words such as NA among formats. A number there is a specimen, and not a value."""
    need(all(map(is_word, values.members)))
    found = membership(s, values)
    need(found.stands_in)
    return found


def one_of(options: Options) -> Predicate:
    first, *others = every = options.predicates
    if not others:
        return first
    names_words = any(option.names_words for option in every)

    def test(subject: Term) -> Logic:
        subject = replace(subject, takes_words=subject.takes_words or names_words)
        tests = [_strictly(option, subject) for option in every]
        # In "no less than 1 or more than 9", the "no" covers both.
        need(not first.denying or all(one.bare or one.faulty for one in others))
        need(not first.denying or not any(one.measuring for one in others))
        neighbours = pairwise(zip(every, tests, strict=True))
        is_open = any(_may_share_words(*one, *other) for one, other in neighbours)
        return any_of(tests).asking(_OR_WHAT) if is_open else any_of(tests)

    return Predicate(
        test,
        faulty=all(option.faulty for option in every),
        limiting=any(option.limiting or not (option.faulty or option.bare) for option in every),
        bare=first.bare,
        listing=every[-1].listing and names_words,
        names_words=names_words,
    )


def _may_share_words(one: Predicate, test: Logic, other: Predicate, other_test: Logic) -> bool:
    """Whether two options may be one: "other than 1 or blank", "over a or 9", "5 or 9 digits"."""
    is_bound = one.measuring and " BETWEEN " not in test.sql and not test.sql.endswith(" 0")
    is_shape = other_test.sql.startswith(("regexp_full_match(", "length("))
    may_be_bound = other.bare and not other.names_words
    is_denial = one.excluding and re.search(r" <> | NOT IN |^NOT coalesce\(", test.sql) is not None
    is_start = one.listing and not one.stands_in
    return is_denial or (is_bound and may_be_bound) or (is_start and is_shape)


def _strictly(option: Predicate, subject: Term) -> Logic:
    """Tests one option. Where a rule lists the words that it takes, any other fails its bound."""
    found = option.test(subject)
    if not (option.measuring and subject.takes_words and subject.plain):
        return found
    dated = subject.dated or subject.contents.day_format
    value = subject.expect("date", "timestamp") if dated else subject.expect("number")
    return all_of([not_null(value, value.sql), found])


@rule("demand", "'either'? options 'only'?")
def unlinked_demand(options: Options) -> Demand:
    # Without a verb, "whole, positive or empty" may ask for both of the first two.
    need(not options.by_commas or all(option.faulty for option in options.predicates))
    return Demand(one_of(options), choice=len(options.predicates) > 1)


@rule("demand", "link 'either'? 'be'? options 'only'?")
@rule("demand", "'its' 'required'? 'format' link 'either'? forms")
@rule("format_demand", "link 'either'? forms")
def demand(link: Link, options: Options) -> Demand:
    predicate, choice = one_of(options), len(options.predicates) > 1
    if link.negated:
        return Demand(~predicate, link)
    # "may be 1 or 2" allows those values, and forbids no others.
    if link.mood == "may" and (choice or predicate.listing):
        predicate = replace(predicate, limiting=False)
    return Demand(predicate, link, choice, compound=choice and not predicate.faulty)


phrase("also", "pause? (and | 'but') 'it|they'? | ','")
phrase("demands", "demand")


def linked(link: Link, predicate: Predicate) -> Demand:
    return demand(link, only_option(predicate))


@rule("demands", "demand (also demand)+")
@rule("format_demands", "format_demand (also demand)*")
def all_demands(first: Demand, *more: Demand) -> Demand:
    if not more:
        return first
    every = (first, *more)
    for later in more:
        own_verb = later.link.spoken or later.predicate.demanding
        need(later.link.spoken or not (later.predicate.bare or later.predicate.has_or))
        # Nobody can tell how far the "not" of "must not be a and b" reaches, or an "or".
        need(own_verb or not (first.link.negated and first.link.mood != "plain"))
        need(later.link.spoken or not any(one.choice for one in every))
        need(later.link.spoken or first.predicate.faulty or not later.predicate.faulty)
    need(sum(one.predicate.listing and not one.predicate.excluding for one in every) < 2)
    names_words = any(one.predicate.names_words for one in every)

    def test(subject: Term) -> Logic:
        # A word that one part names is a value in the others too, but must be believable by itself.
        wordy = replace(subject, takes_words=subject.takes_words or names_words)
        predicates = [one.predicate for one in every]
        tests = [one.test(subject if one.names_words else wordy) for one in predicates]
        # "two letters and three digits" is one pattern, and so is "starts with M and 5 digits".
        shapes = [logic.sql.startswith("regexp_full_match") for logic in tests]
        runs_on = tests[0].sql.startswith("starts_with") and shapes[1] and not more[0].link.spoken
        need(sum(shapes) < 2 and not runs_on)
        # In "at least 8 characters and at most 10", the 10 is a length too.
        has_length = any(logic.sql.startswith("length(") for logic in tests)
        need(not (has_length and any(one.predicate.measuring for one in every)))
        return all_of(tests)

    predicate = Predicate(
        test,
        faulty=first.predicate.faulty,
        limiting=all(one.predicate.limiting for one in every),
        demanding=any(one.predicate.demanding for one in every),
        names_words=names_words,
    )
    # "must be 1 or 2, but may be blank" loosens the first part, and demands nothing.
    need(not any(one.link.mood == "may" and not one.predicate.limiting for one in more))
    modal = [one.link for one in more if one.link.mood != "plain"]
    link = replace(first.link, mood="must") if modal and first.link.mood == "plain" else first.link
    return Demand(predicate, link, compound=bool(modal))


@rule("demands", "demand (','? 'or' demand)+")
def any_demand(first: Demand, *more: Demand) -> Demand:
    need(not first.link.negated and all(later.link.spoken for later in more))
    need(not any(later.link.mood == "may" for later in more))
    predicates = tuple(replace(one.predicate, bare=False) for one in (first, *more))
    need(not any(predicate.demanding for predicate in predicates))
    restated = any(later.link.mood == "must" or later.link.collective for later in more)
    predicate = one_of(Options(predicates, True))
    return Demand(predicate, first.link, choice=True, compound=True, restated=restated)

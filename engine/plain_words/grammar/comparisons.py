"""Bounds, ranges and lists: "at most 5", "between 1 and 9", "1, 2 or NA"."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from gatepost.engine.plain_words.grammar.conditions import (
    MIRROR,
    OPPOSITE,
    among,
    between,
    compare,
    is_word,
)
from gatepost.engine.plain_words.grammar.logic import Logic, Nonsense, Question, need
from gatepost.engine.plain_words.grammar.nouns import Values
from gatepost.engine.plain_words.grammar.parser import Sentence, means, phrase, rule
from gatepost.engine.plain_words.grammar.predicates import Predicate, together
from gatepost.engine.plain_words.grammar.sums import (
    ago,
    arithmetic,
    distance,
    part_of,
    shift,
    shifted,
)
from gatepost.engine.plain_words.grammar.terms import (
    TODAY,
    ZERO,
    Amount,
    Bound,
    Said,
    Term,
    TimeSpan,
    column_term,
    in_units_of,
)
from gatepost.engine.plain_words.profile import is_placeholder
from gatepost.engine.plain_words.text import Piece
from gatepost.engine.plain_words.units import MONEY, PERCENT, unit_of

_UPWARDS = "more|greater|higher|larger|bigger|longer|older|later"
_DOWNWARDS = "less|fewer|lower|smaller|shorter|earlier"
_PLACES = "above|over|after|below|under|before"
_RISING = f"{_UPWARDS}|above|over|after|exceed|exceeds|exceeding|excess"
_OF_TIME = ("after", "before", "later", "earlier", "since", "precede", "precedes", "prior")
_MOST_CODES = 100
_SYMBOLS = {"==": "=", "!=": "<>"}

phrase("comparative", f"[{_UPWARDS}|{_DOWNWARDS}]")
phrase("direction", f"comparative | [{_PLACES}]")
phrase("relation", f"'strictly'? (comparative 'than' | [{_PLACES}|exceeds?|exceeding|precedes?])")
phrase("relation", "[since] | [prior] 'to' | 'in' [excess] 'of'")
phrase("equal", "'equals?|match|matches' 'to'?")
phrase("sign", "[<|<=|>|>=|=|==|!=|<>]")
phrase("limit", "[max|maximum|min|minimum]")
phrase("is", "':|=|of' | 'is|are' ':'? | 'must|should|can' 'be'")


@dataclass(frozen=True)
class Comparator:
    sign: str
    word: str = ""
    """The word that gave the direction, which says whether it suits dates or numbers."""
    denying: bool = False

    @property
    def of_time(self) -> bool:
        return self.word in _OF_TIME


EQUAL, UNEQUAL = Comparator("="), Comparator("<>")


@rule("comparator", "sign | relation")
def comparator(word: Piece) -> Comparator:
    if word.shape == "sign":
        return Comparator(_SYMBOLS.get(word.text, word.text))
    if word.lower == "since":
        return Comparator(">=", word.lower)
    return Comparator(">" if word.lower in _RISING.split("|") else "<", word.lower)


@rule("comparator", "'no|not' relation")
def opposite(word: Piece) -> Comparator:
    plain = comparator(word)
    need(plain.sign in "<>")
    return replace(plain, sign=OPPOSITE[plain.sign], denying=True)


@rule("comparator", "relation 'or' equal | comparative 'or' equal")
@rule("comparator", "(equal | 'at|on' | 'on'? 'the'? 'same' 'day'? 'as'?) 'or' relation")
def inclusive(word: Piece) -> Comparator:
    plain = comparator(word)
    return replace(plain, sign=plain.sign[0] + "=")


@rule("comparator", "'at' (limit | [least|most]) | 'a'? limit ('.' | is)?")
def limit(word: Piece) -> Comparator:
    return Comparator(">=" if word.lower.startswith(("min", "least")) else "<=", "limit")


means("comparator", "'up' 'to' | 'capped' 'at' | 'limited' 'to'", Comparator("<=", "up to"))
means("comparator", "'by'", Comparator("<=", "before"))
means("comparator", "equal | 'exactly' | 'the'? 'same' 'as' | 'set' 'to'", EQUAL)
means("comparator", "'differs?|different' 'from|to|than' | 'anything' 'but|except'", UNEQUAL)
means("comparator", "('anything' | 'a|any' 'value')? 'other' 'than'", UNEQUAL)
phrase("tolerance", "','? ('to'? 'within' | 'give' 'or' 'take' | 'within'? '±') amount")
phrase("tolerance", "','? ('within|with' | 'subject'? 'to') 'a' 'tolerance' 'of' '±'? amount")


@rule("comparison", "comparator bound")
def comparison(s: Sentence, how: Comparator, bound: Bound) -> Predicate:
    need(how.word != "older" or (how.sign == ">=" and isinstance(bound, Amount)))
    # "up to 30 days before it" may or may not allow a day after it.
    need(not (how.word == "up to" and isinstance(bound, Term) and "INTERVAL" in bound.sql))
    by_size = how.word and not how.of_time
    sign = MIRROR[how.sign] if by_size and getattr(bound, "backwards", False) else how.sign

    def test(subject: Term) -> Logic:
        if how.word in ("longer", "shorter"):
            need(subject.unit and subject.unit.measures not in MONEY)
        if how.of_time:
            subject = subject.expect("date", "timestamp")
        if isinstance(bound, Amount) and bound.value and _may_share_unit(s, subject, bound):
            subject = subject.asking(Question(f'In what unit is "{bound.typed}"? Say so.'))
        return compare(subject, sign, bound, s.data)

    return Predicate(
        test,
        faulty=how.word.startswith("exceed") and how.sign == ">",
        limiting=how.sign in ("<=", ">="),
        listing=how.sign in ("=", "<>") and not isinstance(bound, Term),
        excluding=how.sign == "<>",
        denying=how.denying,
        measuring=how.sign not in ("=", "<>"),
    )


def _may_share_unit(s: Sentence, subject: Term, bound: Amount) -> bool:
    """Whether it may have another number's unit, as in "over 1 and under 2 years"."""
    if bound.unit or not (own := subject.unit):
        return False
    said = (unit_of(word) for word in s.words)
    return any(unit and unit != own and unit.measures == own.measures for unit in said)


@rule("comparison", "term")
def amounting_to(s: Sentence, term: Term) -> Predicate:
    need(term.binding < 3 and not term.questions)
    return replace(comparison(s, EQUAL, term), bare=True, needs_verb=True)


@rule("comparison", "(equal | 'exactly|=|==' | 'the'? 'same' 'as')? bound tolerance")
def near(s: Sentence, bound: Bound, margin: Amount) -> Predicate:
    def test(subject: Term) -> Logic:
        if isinstance(bound, TimeSpan):
            raise Nonsense
        if subject.dated or subject.contents.day_format:
            first, last = (shift(margin, bound, backwards=back) for back in (True, False))
            return between(subject, first, last, s.data)
        other = bound if isinstance(bound, Term) else in_units_of(subject, bound, s.data)
        return _apart(s, subject, other, distance(subject, other), "<=", margin)

    return Predicate(test, measuring=True)


@rule("comparison", "(relation | [differs?] 'from') det? term 'by' comparator amount")
def beyond_by(s: Sentence, word: Piece, other: Term, how: Comparator, margin: Amount) -> Predicate:
    # "must exceed it by at most 5" may or may not demand that it exceeds it.
    need(how.sign in (">", ">=") and word.lower not in ("since", "older"))

    def test(subject: Term) -> Logic:
        high, low = (subject, other) if comparator(word).sign == ">" else (other, subject)
        gap = distance(subject, other) if "differ" in word.lower else arithmetic(high, "-", low)
        return _apart(s, subject, other, gap, how.sign, margin)

    return Predicate(test, faulty=True, measuring=True)


def _apart(s: Sentence, subject: Term, other: Term, gap: Term, sign: str, margin: Amount) -> Logic:
    """Holds the gap between two terms to a margin, which may be a share of the other."""
    # A gap in time is counted in whole days.
    need("timestamp" not in (subject.sort, other.sort))
    gap = replace(gap, is_distance=False)
    if not gap.unit:
        gap = replace(gap, column=subject.column, unit=subject.unit)
    if margin.unit is not PERCENT:
        return compare(gap, sign, margin, s.data)
    # Between two percentages, "within 5%" may mean five points.
    need(not (subject.is_ratio or (subject.column and s.data.hundred_percent(subject.column))))
    need(not other.contents.day_format)
    size = replace(other, sql=f"abs({other.expect('number').sql})", sort="number", binding=3)
    return compare(gap, sign, part_of(margin, size), s.data)


@rule("comparison", "'within' amount side bound")
def within_side(s: Sentence, length: Amount, side: Piece, start: Bound) -> Predicate:
    if not isinstance(start, Term):
        raise Nonsense
    end = shifted(length, side, start)
    return span(s, end, start) if end.backwards else span(s, start, end)


@rule("comparison", "'within|in' 'the'? [last|past|next] amount")
def recent(s: Sentence, side: Piece, length: Amount) -> Predicate:
    word = "after" if side.lower == "next" else "before"
    return within_side(s, length, replace(side, text=word), TODAY)


@rule("comparison", "[older|newer|younger] 'than' amount")
def aged(s: Sentence, word: Piece, age: Amount) -> Predicate:
    older = word.lower == "older"

    def test(subject: Term) -> Logic:
        if subject.sort == "number" and not subject.contents.day_format:
            return compare(subject, ">" if older else "<", age, s.data)
        return compare(subject, "<" if older else ">", ago(age), s.data)

    return Predicate(test, faulty=older)


@rule("comparison", "bound ('or' | and) direction")
def or_beyond(s: Sentence, bound: Bound, word: Piece) -> Predicate:
    return replace(comparison(s, inclusive(word), bound), limiting=False, has_or=True)


@rule("comparison", "constant limit")
def limit_last(s: Sentence, bound: Bound, word: Piece) -> Predicate:
    return comparison(s, limit(word), bound)


@rule("comparison", "('a'? 'multiple' 'of' | 'divisible' 'by') amount")
def multiple(s: Sentence, step: Amount) -> Predicate:
    need(step.value > 0 and step.unit is None)
    return Predicate(lambda subject: compare(arithmetic(subject, "%", step), "=", ZERO, s.data))


@rule("comparison", "contains? comparator amount 'decimals?' 'places?'?")
def decimals(how: Comparator, places: Amount) -> Predicate:
    need(how.sign == "<=" and places.unit is None and places.value in range(10))

    def test(subject: Term) -> Logic:
        number = subject.expect("number")
        rounded = f"round({number.sql}, {places.value:.0f})"
        return number.test(f"{number.sql} = {rounded}", f"{number.sql} <> {rounded}")

    return Predicate(test, limiting=True)


phrase("between", "'between' | 'in|within' ('the'? 'range' 'of|:'?)?")
phrase("to", "'to|through|-'")
phrase("ends", "','? [inclusive|exclusive] | '(' [inclusive|exclusive] ')'")


@rule("range", "between bound (and | 'to') bound ends? | 'from' bound 'to' bound ends?")
@rule("range", "('from' | between)? constant to constant ends?")
def span(s: Sentence, low: Bound, high: Bound, ends: Piece | None = None) -> Predicate:
    def test(subject: Term) -> Logic:
        closed = between(subject, low, high, s.data)
        if ends is None or ends.lower == "inclusive":
            return closed
        above, below = comparison(s, Comparator(">"), low), comparison(s, Comparator("<"), high)
        return together(above, below).test(subject).asking(*closed.questions)

    return Predicate(test, limiting=True, measuring=True)


@rule("range", "'outside' 'of'? bound (to | and) bound")
def outside(s: Sentence, low: Bound, high: Bound) -> Predicate:
    return replace(~span(s, low, high), faulty=True, limiting=False)


@rule("membership", "'in|during|on' period")
def during(s: Sentence, period: TimeSpan) -> Predicate:
    return replace(comparison(s, EQUAL, period), listing=False)


@rule("membership", "values")
def membership(s: Sentence, values: Values, *, plainly: bool = False) -> Predicate:
    def test(subject: Term) -> Logic:
        if subject.sort == "row":
            return rows_with(s, values)
        return among(subject, values.members, s.data, plainly=plainly).asking(*values.questions)

    members = values.members
    lone = len(members) == 1 and not isinstance(members[0], Said)
    return Predicate(
        test,
        faulty=lone and isinstance(members[0], Amount) and members[0].typed.lower() == "zero",
        limiting=not lone,
        stands_in=all(isinstance(one, Said) and is_placeholder(one.text) for one in members),
        listing=True,
        bare=True,
        has_or=values.has_or,
        needs_verb=lone,
        names_words=any(map(is_word, members)),
    )


phrase("listed", "values | '(' values ')' | '[' values ']' | '{' values '}'")
phrase("one_of", "'in' | ('in' | equal)? 'one|any' 'of' ('the' 'following' 'values|codes'?)?")


@rule("membership", "one_of ':'? listed")
def among_listed(s: Sentence, values: Values) -> Predicate:
    several = len(values.members) > 1
    need(several or isinstance(values.members[0], Said))
    found = membership(s, values, plainly=several)
    are_words = all(isinstance(one, Said) and not one.quoted for one in values.members)

    def test(subject: Term) -> Logic:
        # Of a figure, "in GBP" gives the unit.
        is_figure = subject.sort == "number" or subject.contents.numerals
        need(found.stands_in or not (is_figure and are_words))
        return found.test(subject)

    return replace(found, test=test, bare=False)


@rule("membership", "comparator 'either'? values")
def compared_values(s: Sentence, how: Comparator, values: Values) -> Predicate:
    need(how.sign in ("=", "<>") and not s.says("match", "matches"))
    same = replace(membership(s, values, plainly=True), bare=False, needs_verb=False)
    found = same if how.sign == "=" else replace(~same, listing=True, excluding=True)
    return replace(found, limiting=False)


@rule("membership", "(equal | 'one' 'of') NUMERAL to NUMERAL")
def code_range(s: Sentence, first: Piece, last: Piece) -> Predicate:
    """The codes 1, 2, 3, 4 and 5 for "equals 1-5", unless the data has a band of that name."""
    need(all(re.fullmatch(r"0|[1-9]\d{0,8}", end.text) for end in (first, last)))
    codes = range(int(first.text), int(last.text) + 1)
    need(1 < len(codes) <= _MOST_CODES and not s.data.holders(f"{first.text}-{last.text}"))

    def test(subject: Term) -> Logic:
        need(subject.sort == "number" or subject.contents.numerals)
        need(subject.plain and not subject.contents.fractions)
        return among(subject, [Amount(Decimal(n), str(n)) for n in codes], s.data, plainly=True)

    return Predicate(test, limiting=True)


def rows_with(s: Sentence, values: Values) -> Logic:
    """Values without their column, as in "cancelled orders": the data must tell which."""
    texts = [s.data.singular(value.text) for value in values.members if isinstance(value, Said)]
    need(len(texts) == len(values.members) and not any(map(is_placeholder, texts)))
    holders = set.intersection(*(set(s.data.holders(text)) for text in texts))
    need(len(holders) == 1)
    column = holders.pop()
    # The "no" of "no orders" is not Norway.
    keywords = {s.pieces[place].text for place in s.keywords}
    need(keywords.intersection(texts) <= set(s.data.texts[column.name]))
    return among(column_term(column, s.data), [*map(Said, texts)], s.data, plainly=True)


means("comparison", "'within' amount 'of' bound", lambda s, margin, bound: near(s, bound, margin))
means("comparison", "amount '+'", lambda s, least: comparison(s, Comparator(">="), least))

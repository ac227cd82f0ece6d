"""What a value is, without a bound: "blank", "unique", "in the future", "a whole number"."""

from dataclasses import replace

from gatepost.engine.plain_words.grammar.comparisons import Comparator, comparison
from gatepost.engine.plain_words.grammar.conditions import compare, holds, not_null, present, unique
from gatepost.engine.plain_words.grammar.logic import Logic, Question, all_of, need
from gatepost.engine.plain_words.grammar.parser import Sentence, means, phrase, rule
from gatepost.engine.plain_words.grammar.predicates import Predicate
from gatepost.engine.plain_words.grammar.terms import TODAY, ZERO, Term, as_day
from gatepost.engine.plain_words.idioms import NUMBER, WHOLE_NUMBER
from gatepost.engine.plain_words.names import parts
from gatepost.engine.plain_words.text import Piece

_PROVIDED = "provided|given|supplied|reported|entered|completed"
_IN_CELL_OR_ROWS = Question(
    "That column holds lists. Repeats within one cell need a `query` check. For repeats across "
    'rows, say "must be unique".',
    only_author_knows=True,
)

phrase("quality", "adjective 'value'? | 'a|an|strictly' adjective")
phrase("required", "'required|mandatory|compulsory|needed'")
phrase("letter_case", "[upper|lower|capital|uppercase|lowercase]")


@rule("adjective", "[positives?|negatives?|zeros?|zeroes]")
@rule("polarity", "'strictly'? [positive|negative]")
def signed(s: Sentence, word: Piece) -> Predicate:
    sign = {"p": ">", "n": "<", "z": "="}[word.lower[0]]
    return replace(comparison(s, Comparator(sign), ZERO), faulty=sign != ">", listing=False)


def true_or_set(term: Term) -> Question:
    name = term.column.name if term.column else term.sql
    return Question(f'Must "{name}" be true, or only not empty?')


def _has_value(s: Sentence, subject: Term, word: str) -> Logic:
    """Tests for a value, and asks where the word may or may not take NA for one."""
    found, column = present(subject), subject.column
    if subject.guessed and subject.dated and column and not s.says("date", "dates", "time"):
        question = f'Do you mean "{column.name}"? Give its name in full.'
        return found.asking(Question(question))
    is_flag = subject.is_flag or {"flag", "indicator"} & set(parts(subject.sql))
    if word == "set" and is_flag:
        return found.asking(true_or_set(subject))
    is_open = word in _PROVIDED.split("|") or (s.is_prose and subject.has_words)
    if is_open and subject.contents.placeholders and not subject.takes_words:
        question = 'Does NA count as a value there? Say "not blank", or "not blank or NA".'
        return found.asking(Question(question))
    return found


@rule("adjective", "[empty|nulls?|missing|absent]")
def empty(s: Sentence, word: Piece) -> Predicate:
    return Predicate(lambda subject: ~_has_value(s, subject, word.lower), faulty=True)


def _is_blank(subject: Term) -> Logic:
    """Tests for a cell with nothing in it. One that says NA is not blank, even among numbers."""
    found = ~present(replace(subject, takes_words=subject.takes_words or subject.has_words))
    if (column := subject.column) and subject.plain and (column.spelling or column.untyped):
        # An NA that comes later may be a word or a gap, so it meets neither this nor its opposite.
        return replace(found, sql=f"{subject.text} IS NULL")
    return found


means("adjective", "'blanks?' | 'left' 'blank|empty'", Predicate(_is_blank, faulty=True))
phrase("adjective", "filled")


@rule("filled", f"[present|set|filled|populated|exists?|{_PROVIDED}] | [filled] 'in'")
@rule("quality", "'has|have|contains?' 'a' [value]")
def filled(s: Sentence, word: Piece) -> Predicate:
    return Predicate(lambda subject: _has_value(s, subject, word.lower))


@rule("holding", "required")
def required(s: Sentence) -> Predicate:
    return Predicate(lambda subject: _has_value(s, subject, "required"), demanding=True)


def _is_repeated(subject: Term) -> Logic:
    return ~unique([subject.asking(_IN_CELL_OR_ROWS) if subject.contents.separator else subject])


phrase("duplicate", "'dupes?|duplicates?|duplicated'")
means("adjective", "duplicate | 'repeats?|repeated'", Predicate(_is_repeated, faulty=True))
means("adjective", "'unique|distinct'", Predicate(lambda subject: unique([subject])))


@rule("adjective", "[future|past]")
@rule("quality", "'in' 'the'? [future|past] | 'a' [future|past] 'date'")
def in_time(s: Sentence, when: Piece) -> Predicate:
    future = when.lower == "future"

    def test(subject: Term) -> Logic:
        # A rule sees only the run's date, so it cannot tell this morning from this evening.
        need(future or subject.sort != "timestamp")
        day = as_day(subject.expect("date", "timestamp"))
        return compare(replace(day, sort="date"), ">" if future else "<", TODAY, s.data)

    return Predicate(test, faulty=future)


@rule("quality", "'on'? 'a'? [weekends?|weekdays?]")
def week_part(word: Piece) -> Predicate:
    wanted = word.lower.startswith("weekend")

    def test(subject: Term) -> Logic:
        day = subject.expect("date", "timestamp")
        weekend = day.test(f"isodow({day.sql}) > 5", f"isodow({day.sql}) <= 5")
        return weekend if wanted else ~weekend

    return Predicate(test, faulty=wanted)


def unchanged_by(function: str) -> Predicate:
    def test(subject: Term) -> Logic:
        text = subject.expect("text")
        changed = f"{function}({text.sql})"
        return text.test(f"{text.sql} = {changed}", f"{text.sql} <> {changed}")

    return Predicate(test)


@rule("adjective", "[uppercase|lowercase|trimmed]")
@rule("quality", "'in'? letter_case 'case'")
def cased(word: Piece) -> Predicate:
    return unchanged_by({"l": "lower", "t": "trim"}.get(word.lower[0], "upper"))


@rule("holding", "contains 'any'? qualities 'values'?")
def holding(s: Sentence, faults: Predicate) -> Predicate:
    # "contain zeros" may be about the digits of a value.
    need(not s.says("zeros", "zeroes"))
    return replace(faults, faulty=True)


@rule("holding", "contains? 'no' qualities 'values|allowed|permitted|accepted'?")
def holding_no(faults: Predicate) -> Predicate:
    need(faults.faulty)
    return ~faults


phrase("whole", "'whole' 'numbers?' | 'integers?'")
phrase(
    "bounds", "('of' | 'that|which' 'is|are')? (range | comparison (','? 'and|but' comparison)?)"
)


@rule("number", "'a' 'valid'? ('positive' 'or' 'negative')? ('number' | 'numeric' 'value') bounds?")
@rule("number", "'numbers' bounds? | 'a'? polarity 'numbers?' bounds")
def number(*bounds: Predicate) -> Predicate:
    """Tests for a number. A word or a blank fails, even if today's data has only numbers."""
    need(all(bound.measuring for bound in bounds))

    def test(subject: Term) -> Logic:
        figure = _wordy(subject).expect("number")
        return all_of([not_null(figure, figure.sql), *(b.test(_wordy(subject)) for b in bounds)])

    return Predicate(test, needs_verb=not bounds)


@rule("number", "'a'? polarity 'numbers?'")
def signed_number(sign: Predicate) -> Predicate:
    return Predicate(lambda t: (_written_as(NUMBER, sign) if _may_be_word(t) else sign).test(t))


@rule("adjective", "'integers?'")
@rule("number", "'a|an'? ('positive' 'or' 'negative' | polarity)? whole")
def whole_number(s: Sentence, *sign: Predicate) -> Predicate:
    def test(subject: Term) -> Logic:
        if _may_be_word(subject):
            found = bounded_whole_number(*sign).test(subject)
            unsure = subject.contents.negatives and s.says("whole") and not sign
            question = 'May it be negative? Say "an integer", or "a whole number of at least 0".'
            return found.asking(Question(question)) if unsure and not s.says("negative") else found
        figure = subject.expect("number")
        floor = f"floor({figure.sql})"
        whole = figure.test(f"{figure.sql} = {floor}", f"{figure.sql} <> {floor}")
        return all_of([*(one.test(subject) for one in sign), whole])

    return Predicate(test)


@rule("number", "'a|an'? polarity? whole bounds")
def bounded_whole_number(*bounds: Predicate) -> Predicate:
    return _written_as(WHOLE_NUMBER, *bounds)


def _written_as(pattern: str, *bounds: Predicate) -> Predicate:
    """Tests for a number of some form within bounds. A word fails, and a blank is skipped."""
    need(all(bound.measuring for bound in bounds))

    def test(subject: Term) -> Logic:
        subject = _wordy(subject)
        written = holds(subject, f"regexp_full_match({subject.text}, '{pattern}')")
        return all_of([written, *(bound.test(subject) for bound in bounds)])

    return Predicate(test)


def _may_be_word(subject: Term) -> bool:
    return subject.takes_words or subject.has_words or subject.contents.numerals


def _wordy(subject: Term) -> Term:
    need(subject.plain or subject.questions)
    need(subject.sort in ("number", "any") or subject.contents.numerals or not subject.guessed)
    need(subject.sort in ("number", "any", "text"))
    contents = replace(subject.contents, numerals=subject.sort == "text")
    return replace(subject, takes_words=True, contents=contents)


means("polarity", "'non' [negative|zero]", lambda s, w: replace(~signed(s, w), measuring=True))
means("quality", "'non' adjective", lambda quality: ~quality)

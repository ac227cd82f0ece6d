"""Names of columns, values, numbers and dates."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from gatepost.engine.english import listing
from gatepost.engine.plain_words.grammar.logic import Nonsense, Question, need
from gatepost.engine.plain_words.grammar.parser import Sentence, means, phrase, rule
from gatepost.engine.plain_words.grammar.terms import (
    TODAY,
    Amount,
    Said,
    Term,
    TimeSpan,
    Value,
    column_term,
    scale_questions,
)
from gatepost.engine.plain_words.names import Fit
from gatepost.engine.plain_words.profile import is_placeholder
from gatepost.engine.plain_words.text import Piece
from gatepost.engine.plain_words.units import MONTHS, SCALES, SPELT_NUMBERS, UNITS, unit_of
from gatepost.engine.tables.table import Column

_COMMAS = Question(
    "Do those commas part values, or thousands? Put a space after each comma between values, and "
    "write thousands without one.",
    only_author_knows=True,
)

phrase("det", "'the|a|an|each|every|all|any|its|their' | 'all' 'the'")
phrase("pause", "',|;'")
phrase("and", "'and|&'")
phrase("constant", "amount | period | parameter")
phrase("value", "said | quoted | band | amount | code | day | parameter | truth_value")
phrase("quantity", "(NUMERAL | SPELT) SCALE? (UNIT | 'units')? 'old'?")
phrase("period", "day")


@dataclass(frozen=True)
class Values:
    members: tuple[Value, ...]
    has_or: bool = False
    questions: tuple[Question, ...] = ()


@rule("name", "'field|column'? NAME_WORD{1,6} 'field|column'?")
def name(s: Sentence, *words: Piece) -> list[Term]:
    names, said = s.data.names, [word.text for word in words]
    # The 1 of "must equal 1" is not the column "Reason: 1".
    need(any(word.shape in ("word", "name") for word in words))
    need({words[0].lower, words[-1].lower}.isdisjoint(("or", "and", "of", "the")))
    need(not _is_cut_short(s, words))
    fits, typed = _fits(s, words), " ".join(said)
    if set(fits.values()) - {Fit.VAGUE}:
        rivals = tuple(column.name for column in fits)
        s.shared_names[typed] = set(rivals)
        return [
            replace(
                column_term(column, s.data),
                guessed=fit is not Fit.WHOLE,
                also_value=fit is not Fit.WHOLE and bool(s.data.holders(typed)),
                questions=(which_column(typed, rivals),) if fit is Fit.VAGUE else (),
            )
            for column, fit in fits.items()
        ]
    need(s.allows_unknown and not any(word.shape == "name" for word in words))
    need(all(word.place not in s.keywords or names.mentions(word.text) for word in words))
    need(not all(word.place in s.keywords for word in words))
    near = list(fits) or [column for word in said for column in names.mentions(word)]
    return [unknown(s, typed, [column.name for column in near])]


def _fits(s: Sentence, words: Sequence[Piece]) -> dict[Column, Fit]:
    """How well each column fits. Capitals mark a field's full name, so "Pay" is not Pay Date."""
    names = s.data.names
    capitalised = names.fits([word.text for word in words if word.text[0].isupper()])

    def is_other_name(column: Column) -> bool:
        # A sentence's first word has a capital anyway, which tells only among names of that style.
        is_full = any(word.is_titled and (word.place or " " in column.name) for word in words)
        return is_full and capitalised.get(column) is not Fit.WHOLE

    return {
        column: Fit.VAGUE if fit is Fit.PART and is_other_name(column) else fit
        for column, fit in names.fits([word.text for word in words]).items()
    }


def which_column(said: str, names: tuple[str, ...]) -> Question:
    return Question(f'Which column do you mean by "{said}": {listing(names, "or")}?', names, said)


def may_open_name(s: Sentence, word: Piece) -> bool:
    """Whether a keyword may be the first word of a field's name, as in "Average Salary"."""
    return word.is_titled and any(p.text[:1].isupper() for p in s.pieces[word.place + 1 :][:1])


def _is_cut_short(s: Sentence, words: Sequence[Piece]) -> bool:
    """Whether a neighbouring word continues the name, as "order" does before "date"."""

    def continues(word: Piece) -> bool:
        return word.shape == "word" and word.lower not in ("no", "is", "has", "or", "and")

    said, first, last = [word.text for word in words], words[0].place, words[-1].place
    longer = [[word.text, *said] for word in s.pieces[max(first - 1, 0) : first] if continues(word)]
    longer += [[*said, word.text] for word in s.pieces[last + 1 : last + 2] if continues(word)]
    return any(map(s.data.names.spells, longer))


def unknown(s: Sentence, said: str, near: Sequence[str]) -> Term:
    if not near and (holders := s.data.holders(s.data.singular(said))):
        message = f'"{said}" is a value of {holders[0].name}. Which column is the rule about?'
        return Term("unknown", "any", questions=(Question(message),))
    choices = tuple(dict.fromkeys(near or (column.name for column in s.data.names.columns)))
    offer = f" Did you mean {listing(choices, 'or')}?" if near else ""
    question = Question(f'No column is called "{said}".{offer}', choices, said, lacks_column=True)
    return Term("unknown", "any", questions=(question,))


@rule("name", "'field|column'? QUOTED 'field|column'?")
def quoted_name(s: Sentence, text: Piece) -> list[Term]:
    fits = s.data.names.fits([text.text])
    whole = [column_term(column, s.data) for column, fit in fits.items() if fit is Fit.WHOLE]
    need(whole or s.allows_unknown)
    return whole or [unknown(s, text.text, [column.name for column in fits])]


@rule("said", "VALUE_WORD{1,4}")
@rule("truth_value", "[true|false|yes|no|on|off]")
def said(*words: Piece) -> Said:
    # "NA Exempt" and "NA until closed" are not values of several words.
    need(len(words) == 1 or not {"NA", "N/A"} & {word.text for word in words})
    return Said(" ".join(word.text for word in words))


@rule("band", "NUMERAL [/|-] NUMERAL")
def band(s: Sentence, *words: Piece) -> Said:
    """A value such as 2024/25 or 16-24, where the data has it."""
    need(s.data.holders(text := "".join(word.text for word in words)))
    return Said(text)


@rule("values", "value ((','? [or|nor|and|&] | ',' | LIST_MARK) value)* | period")
def values(s: Sentence, *parts: Value | Piece) -> Values:
    marks = [part.lower for part in parts if isinstance(part, Piece)]
    members = tuple(part for part in parts if not isinstance(part, Piece))
    numbers = [one for one in members if isinstance(one, Amount)] if len(members) > 1 else []
    # "must be 16 and 18" has lost its "between".
    need(not (len(numbers) == len(members) == 2 and "and" in marks))
    questions = [question for one in numbers for question in scale_questions(one, numbers[-1])]
    typed = " ".join(one.typed for one in numbers)
    # No code begins with 0 after a comma, so "1,000" shows what the commas are for.
    if re.search(r"(^| )000\b", typed) or ("," in typed and not re.search(",0|[$€£]", typed)):
        questions.append(_COMMAS)
    if len(members) == 1 and isinstance(text := members[0], Said) and _may_be_field(s, text):
        advice = "If that is a text, leave the quotes off the names of columns."
        questions.append(Question(f'No column is called "{text.text}". {advice}'))
    if numbers and (unit := numbers[-1].unit):
        # In "1 or 2 years", the unit covers both.
        members = tuple(
            replace(one, unit=one.unit or unit) if isinstance(one, Amount) else one
            for one in members
        )
    return Values(members, "or" in marks or "nor" in marks, tuple(questions))


def _may_be_field(s: Sentence, value: Said) -> bool:
    """Whether an unknown text in quotes may be a field, in a rule that quotes its fields."""
    quotes = (s.data.names.fits([p.text]).values() for p in s.pieces if p.shape == "quoted")
    is_odd = value.quoted and re.search(r"\w[ _]\w", value.text) and not s.data.holders(value.text)
    return bool(is_odd) and any(Fit.WHOLE in fits for fits in quotes)


phrase("label_word", "LABEL | [not] 'provided'")
phrase("label", "label_word ((',|-|/' | 'and' 'otherwise'? | 'but' [not] | [for])? label_word)*")


@rule("code", "'codes?' NUMERAL | 'codes?'? NUMERAL '(' label ')'")
def code(number: Piece, *label: Piece) -> Amount:
    """A code with a label that only names it: "2 (deferred)"."""
    words = [word.lower for word in label]
    need(number.text.isdigit() and not {"in", "on", "at", "as", "to", "from"} & {*words[:1]})
    need(words[:1] != ["or"] and not (len(words) == 1 and unit_of(words[0])))
    # "0 (nil for interns)" and "1 (active, or NA)" say more than a name does.
    need(not any(map(is_placeholder, words[1:])) and ("for" not in words[:6]))
    return amount(number)


@rule("code", "'codes?'? NUMERAL ','? 'indicating|meaning|denoting' LABEL+")
def explained_code(s: Sentence, number: Piece, *label: Piece) -> Amount:
    need(s.word_after(label[-1]) in ("", ",", ";", ".", "then"))
    return code(number, *label)


@rule("parameter", "PARAMETER")
def parameter(s: Sentence, marker: Piece) -> Term:
    if marker.text == "$date":
        return TODAY
    # The guard says so if there is no such parameter.
    is_date = isinstance(s.parameters.get(marker.text[1:]), date)
    return Term(marker.text, "date" if is_date else "any")


@rule("amount", "quantity")
def amount(number: Piece, *rest: Piece) -> Amount:
    digits = re.sub(r"[$€£,_]", "", number.text)
    need(digits.count("-") < 2)
    value = SPELT_NUMBERS[number.lower] if number.shape == "word" else Decimal(digits)
    sign = re.search(r"[$€£]", number.text)
    unit, scale = UNITS[sign[0]] if sign else None, ""
    for word in rest:
        if word.lower in SCALES and word is rest[0]:
            value, scale = value * SCALES[word.lower], word.text
        else:
            unit = unit_of(word.lower)
    need(abs(value) < 10**30)
    typed = number.text + "".join(f" {w.text}" if w.text[2:] else w.text for w in rest)
    return Amount(
        value, typed, unit, scale == "m" and unit is None, SCALES.get(scale.lower(), Decimal(1))
    )


@rule("amount", "quantity '(' 'entered|reported|written' 'as' NUMERAL ')'")
def amount_as_entered(*words: Piece) -> Amount:
    """An amount with the figure that the column holds for it: "$2 million (entered as 2000)"."""
    return amount(words[-1])


def _day(year: int, month: int, day: int) -> TimeSpan:
    try:
        return TimeSpan(date(year, month, day), date(year, month, day))
    except ValueError:
        raise Nonsense from None


def _months(year: int, first: int, last: int) -> TimeSpan:
    return TimeSpan(date(year, first, 1), date(year, last, calendar.monthrange(year, last)[1]))


@rule("day", "WRITTEN_DATE")
def written_day(text: Piece) -> TimeSpan:
    first, second, third = map(int, re.split(r"\D", text.text))
    if first > 31:
        return _day(first, second, third)
    if first > 12 or first == second:
        return _day(third, second, first)
    message = f"{text.text} could be day first or month first. Write it as year-month-day."
    question = Question(message, only_author_knows=True)
    return replace(_day(third, first, second), questions=(question,) * (second <= 12))


@rule("day", "MONTH DAY 'st|nd|rd|th'? ','? YEAR")
@rule("day", "DAY 'st|nd|rd|th'? 'of'? MONTH ','? YEAR")
def spelt_day(first: Piece, second: Piece, year: Piece) -> TimeSpan:
    month, day = (first, second) if first.lower in MONTHS else (second, first)
    return _day(int(year.text), MONTHS[month.lower], int(day.text))


@rule("period", "DAY_IN_DIGITS")
def day_in_digits(digits: Piece) -> TimeSpan:
    return _day(int(digits.text[:4]), int(digits.text[4:6]), int(digits.text[6:]))


@rule("period", "MONTH YEAR")
def whole_month(month: Piece, year: Piece) -> TimeSpan:
    return _months(int(year.text), MONTHS[month.lower], MONTHS[month.lower])


@rule("period", "[q1|q2|q3|q4] YEAR")
def whole_quarter(quarter: Piece, year: Piece) -> TimeSpan:
    last = 3 * int(quarter.text[1])
    return _months(int(year.text), last - 2, last)


means("quoted", "QUOTED", lambda text: Said(text.text, quoted=True))
means("period", "YEAR", lambda year: _months(int(year.text), 1, 12))

"""How a value is written: "starts with CLM-", "5 digits", "a date in YYYYMMDD form"."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from gatepost.engine.plain_words.grammar.comparisons import EQUAL, Comparator
from gatepost.engine.plain_words.grammar.conditions import between, compare, holds, not_null
from gatepost.engine.plain_words.grammar.logic import Logic, Question, all_of, need
from gatepost.engine.plain_words.grammar.parser import Sentence, means, phrase, rule
from gatepost.engine.plain_words.grammar.predicates import Predicate, either, together
from gatepost.engine.plain_words.grammar.qualities import number, unchanged_by
from gatepost.engine.plain_words.grammar.sums import length
from gatepost.engine.plain_words.grammar.terms import Amount, Said, Term
from gatepost.engine.plain_words.idioms import EMAIL, ITEM
from gatepost.engine.plain_words.profile import ISO_DAY
from gatepost.engine.plain_words.text import Piece
from gatepost.engine.tables.session import literal

_SPELT_SIGNS = {
    "dash": "-",
    "hyphen": "-",
    "underscore": "_",
    "dot": ".",
    "comma": ",",
    "space": " ",
}
_CLASSES = {"digit": "[0-9]", "numeric": "[0-9]", "letter": "[A-Za-z]", "alpha": "[A-Za-z0-9]"}
_DAY_FIELDS = {"YYYY": "%Y", "CCYY": "%Y", "MM": "%m", "DD": "%d"}
_LONGEST_RUN = 10_000
_MOST_REPEATS = 1000
_WORDS_TOO = Question(
    'The commonest value is a word such as NA. Add "or NA" if that may stay, '
    'or else "and cannot be NA".'
)

phrase("characters", "'chars?|characters?'")
phrase("text_unit", "[digits?|letters?|chars?|characters?] | [alphanumeric|numeric] characters")
phrase("long", "'long' | 'in' 'length'")
phrase("fragment_of", "'a|an|any'? fragment 'sign|symbol'?")
phrase("affix", "[starts?|starting|begins?|beginning|ends?|ending] 'with|in'?")


@dataclass(frozen=True)
class CharacterRun:
    pattern: str
    counted: bool


def matches(pattern: str) -> Predicate:
    def test(subject: Term) -> Logic:
        if subject.plain and subject.sort == "number" and "0-9]" in pattern:
            return holds(subject, f"regexp_full_match({subject.text}, {literal(pattern)})")
        text = subject.expect("text")
        spelling = text.text if text.sort == "text" else text.sql
        found = holds(text, f"regexp_full_match({spelling}, {literal(pattern)})")
        unsure = text.contents.mostly_placeholders and not text.takes_words
        return found.asking(_WORDS_TOO) if unsure else found

    return Predicate(test)


def _characters(word: Piece) -> str | None:
    return next((found for start, found in _CLASSES.items() if word.lower.startswith(start)), None)


def _whole(amount: Amount, below: int = _MOST_REPEATS) -> int:
    need(amount.unit is None and amount.value == int(amount.value) and 0 < amount.value < below)
    return int(amount.value)


def _escaped(text: str) -> str:
    return re.sub(r"([.^$*+?()\[\]{}|\\])", r"\\\1", text)


@rule("fragment", "QUOTED | FRAGMENT")
def fragment(piece: Piece) -> Said:
    spelt = piece.shape == "word" and _SPELT_SIGNS.get(piece.lower.removesuffix("s"))
    exact = piece.shape != "word" or not piece.text.isalpha()
    return Said(spelt or piece.text, quoted=bool(spelt) or exact)


@rule("shape", "affix fragment_of ((','? 'or' | ',') fragment_of)*")
def affixed(s: Sentence, affix: Piece, *fragments: Said) -> Predicate:
    ends = affix.lower.startswith("end")
    function, has = ("ends_with", str.endswith) if ends else ("starts_with", str.startswith)
    found = either(*(_finding(s, function, has, said) for said in fragments))
    return replace(found, listing=True, excluding=True)


@rule("shape", "contains fragment_of")
def containing(s: Sentence, said: Said) -> Predicate:
    return _finding(s, "contains", str.__contains__, said)


def _finding(s: Sentence, function: str, has: Callable[[str, str], bool], said: Said) -> Predicate:
    def test(subject: Term) -> Logic:
        subject = subject.expect("text")
        values = s.data.texts.get(subject.column.name, []) if subject.column else []
        spellings = (said.text, said.text.upper(), said.text.lower(), said.text.title())
        uses = {text: sum(has(value, text) for value in values) for text in spellings}
        seen = [text for text in spellings if uses[text]]
        searched, sought = subject.sql, seen[0] if seen else said.text
        if said.text.islower() and not said.quoted:
            # A prefix has a house style, but a word is the same word in any case.
            sought = max(uses, key=uses.__getitem__)
            if function == "contains":
                searched, sought = f"lower({searched})", said.text
        found = holds(subject, f"{function}({searched}, {literal(sought)})")
        is_word = function == "contains" and said.text.isalpha() and said.text.islower()
        if is_word or sought != said.text:
            # A banned word stays banned in any case, unless capitals were typed that the data fits.
            banned = f"{function}(lower({subject.sql}), {literal(said.text.lower())})"
            found = replace(found, opposite=f"NOT {banned}")
        # Of codes, "must contain 1" means "must be 1", and of a list it is about whole items.
        is_coded = subject.contents.numerals or subject.contents.separator
        need(function != "contains" or not (is_coded and re.fullmatch(ITEM, said.text)))
        # "must not contain profanity" is not about that word, and an LEI may be another field.
        if said.quoted or seen or (said.text.isupper() and len(said.text) < 3):
            return found
        question = f'If you mean the exact text "{said.text}", put it in quotes.'
        return found.asking(Question(question, is_far_fetched=True))

    return Predicate(test, listing=True, excluding=True)


_PADDED = replace(~unchanged_by("trim"), faulty=True, limiting=False)
means("shape", "contains 'leading' 'or|and' 'trailing' 'spaces|whitespace'", _PADDED)


@rule("shape", "contains? comparator amount text_unit long?")
def sized(s: Sentence, how: Comparator, size: Amount, unit: Piece) -> Predicate:
    need(not how.of_time and how.sign != "<>")
    if (characters := _characters(unit)) is None:
        return length_limit(s, how, size)
    # "at least 1 digit" asks for a digit somewhere, not for digits alone.
    many = _whole(size)
    need(how.sign in ("=", "<=") or (how.sign == "<" and many > 1))
    need(how.sign == "=" or not s.says("contain", "contains", "include", "includes"))
    times = many if how.sign == "=" else f"1,{many - (how.sign == '<')}"
    return replace(matches(f"{characters}{{{times}}}"), limiting=True)


@rule("shape", "contains? amount text_unit long? | 'a|an' amount text_unit 'number|code|string'")
def exactly_sized(s: Sentence, size: Amount, unit: Piece) -> Predicate:
    return sized(s, EQUAL, size, unit)


@rule("shape", "comparator 'length' is? amount")
@rule("size", "comparator amount characters long?")
def length_limit(s: Sentence, how: Comparator, size: Amount) -> Predicate:
    _whole(size, _LONGEST_RUN)
    return Predicate(
        lambda subject: compare(length(subject), how.sign, size, s.data),
        limiting=how.sign in ("<=", ">="),
    )


@rule("shape", "contains? 'between'? amount (to | and) amount text_unit long?")
@rule("size", "'between'? amount (to | and) amount [chars|characters] long?")
def sized_between(s: Sentence, low: Amount, high: Amount, unit: Piece) -> Predicate:
    need(_whole(low) <= _whole(high))
    if characters := _characters(unit):
        return matches(f"{characters}{{{_whole(low)},{_whole(high)}}}")
    return Predicate(lambda subject: between(length(subject), low, high, s.data))


@rule("shape", "contains? 'only'? [digits|letters|numeric|alphanumeric]")
@rule("shape", "contains 'only'? [numeric|alphanumeric] 'characters'")
def made_of(s: Sentence, word: Piece) -> Predicate:
    if word.lower == "numeric" and s.word_after(word) != "characters":
        return replace(number(), needs_verb=False)
    around, verb = s.words[max(word.place - 2, 0) : word.place + 2], s.words[word.place - 1]
    need(s.pieces[word.place - 1].shape != "number")
    # "letters or digits" may be about each character, or about the whole value.
    need(sum(said in ("digits", "letters") for said in s.words) < 2)
    if "only" not in around and verb.startswith(("contain", "include", "ha")):
        return matches(f".*{_characters(word)}.*")
    return matches(f"{_characters(word)}+")


@rule("shape", "[alphanumeric] ','? 'with' size (','? 'and|but' size)?")
def made_of_and_sized(s: Sentence, word: Piece, *sizes: Predicate) -> Predicate:
    return together(made_of(s, word), *sizes)


@rule("shape", "'match|matches' 'the'? 'regex|regexp|pattern'? quoted")
def matching(pattern: Said) -> Predicate:
    need(re.search(r"[\[\\^$*+{|]", pattern.text))
    return matches(pattern.text)


@rule("shape", "('looks?' 'like')? det? 'valid'? 'emails?|e-mails?' 'address|format'?")
def email() -> Predicate:
    def test(subject: Term) -> Logic:
        need(subject.plain)
        return matches(EMAIL).test(subject)

    return Predicate(test)


@rule("run", "'exactly'? amount (letter_case 'case'?)? text_unit")
def counted_run(size: Amount, *words: Piece) -> CharacterRun:
    characters = _characters(words[-1]) or "."
    if len(words) == 2:
        need(characters == _CLASSES["letter"])
        characters = "[a-z]" if words[0].lower.startswith("lower") else "[A-Z]"
    return CharacterRun(f"{characters}{{{_whole(size)}}}", counted=True)


@rule("run", "('a|an' | 'the' 'letters?')? fragment")
def fixed_run(s: Sentence, said: Said) -> CharacterRun:
    # Longer capitals may be the name of a field, unless some value has them.
    sightings = (said.text in value for values in s.data.texts.values() for value in values)
    need(said.quoted or (said.text.isupper() and (len(said.text) < 3 or any(sightings))))
    return CharacterRun(_escaped(said.text), counted=False)


@rule("shape", "'exactly'? amount letter_case 'case'? text_unit")
def cased_run(size: Amount, case: Piece, unit: Piece) -> Predicate:
    return sequence(counted_run(size, case, unit))


@rule("shape", "run ((','? ('followed' 'by' | 'then' | and) | ',') run)+")
def sequence(*runs: CharacterRun) -> Predicate:
    # In "5 digits, NA or blank", NA is another option and no suffix.
    need(any(run.counted for run in runs) and not {"NA", "N/A"} & {run.pattern for run in runs})
    return matches("".join(run.pattern for run in runs))


@rule("specimen", "(NUMERAL | WRITTEN_DATE) ([-|/] NUMERAL)* | QUOTED")
def specimen(*pieces: Piece) -> CharacterRun:
    """The pattern of a sample such as "123-45-6789". One with letters is too unclear to read."""
    text = "".join(piece.text for piece in pieces)
    need(re.fullmatch(r"[0-9() ./-]{3,40}", text) and not re.fullmatch(r"-?\d*\.\d+|-\d+", text))
    pattern = re.sub(r"[0-9]+", lambda digits: f"[0-9]{{{len(digits[0])}}}", _escaped(text))
    return CharacterRun(pattern, counted=True)


phrase("like", "'formatted' 'like|as' | 'in|of|has|have' 'the' 'format|form' ':'?")


phrase("a_date", "'a'? 'valid|real'? 'calendar'? 'dates?' ','?")
phrase("written_as", "'in|using|with|of'? 'the'? DAY_FORMAT 'format|form'?")
phrase(
    "written_as", "('formatted|written' 'as' | 'in|using|with|of' 'the'? 'format|form') DAY_FORMAT"
)


@rule("day_format", "a_date? written_as | a_date '(' DAY_FORMAT ')'")
def day_format(form: Piece) -> Predicate:
    letters = form.text.upper()
    written = re.sub("|".join(_DAY_FIELDS), lambda field: _DAY_FIELDS[field[0]], letters)
    digits = re.sub("[A-Z]+", lambda run: f"[0-9]{{{len(run[0])}}}", _escaped(letters))

    def test(subject: Term) -> Logic:
        need(subject.plain or subject.questions)
        # A column that was read as dates of another form no longer has that form to check.
        need(
            subject.sort in ("number", "text", "any")
            or (subject.sort, written) == ("date", ISO_DAY)
        )
        text = f"CAST({subject.sql} AS TEXT)"
        # Alone, `try_strptime` would take 2026131 for the last day of January.
        shaped = holds(subject, f"regexp_full_match({text}, {literal(digits)})")
        return all_of([shaped, not_null(subject, f"try_strptime({text}, {literal(written)})")])

    return Predicate(test)


def _is_day(subject: Term) -> Logic:
    need(subject.plain and subject.sort != "any")
    day = replace(subject, takes_words=True).expect("date", "timestamp")
    return not_null(day, day.sql)


means("day_format", "'a' 'valid|real' 'calendar'? 'date' | 'a' 'date'", Predicate(_is_day))
means("shape", "contains? 'no' fragment_of", lambda s, said: ~containing(s, said))
means("size", "amount characters long?", lambda s, size: length_limit(s, EQUAL, size))
means("shape", "like specimen", lambda run: matches(run.pattern))
means("form", "specimen", lambda run: matches(run.pattern))

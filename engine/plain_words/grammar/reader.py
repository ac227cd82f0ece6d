"""Gives each word of a sentence its roles, reads it in every way, and keeps the one that holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile, groupby, pairwise, takewhile

from gatepost.engine.config.fields import Parameters
from gatepost.engine.plain_words.grammar import cell_lists, sentences  # noqa: F401  (for their rules)
from gatepost.engine.plain_words.grammar.logic import Logic, Question
from gatepost.engine.plain_words.grammar.nouns import unknown, which_column
from gatepost.engine.plain_words.grammar.other_checks import OtherCheck
from gatepost.engine.plain_words.grammar.parser import KEYWORDS, Sentence, TooManyReadings, meanings
from gatepost.engine.plain_words.names import Fit, parts
from gatepost.engine.plain_words.profile import ValueProfile, is_placeholder
from gatepost.engine.plain_words.text import Piece, pieces
from gatepost.engine.plain_words.units import MONTHS, SCALES, SPELT_NUMBERS, unit_of
from gatepost.engine.tables.table import Table, loose

MOST_PIECES = 600
_LONG_LIST = 5
_LONGEST_VALUE = 4
_STEPS_TO_READ, _STEPS_TO_ASK = 100_000, 20_000
_NAME_PADDING = "of number numbers date flag address code"
# Any other word with a capital inside a sentence is a name or a value, and never the grammar's own.
_KEYWORDS_IN_ANY_CASE = (
    "if when where unless then and or must should is be blank null code codes field date number "
    "numeric today q1 q2 q3 q4"
)
# With one of these, the label of a code could be saying something that the rule must obey.
_NOT_IN_LABELS = (
    "must should shall can may if when where unless except then only and but equal equals blank "
    "empty more less than over under above below least most inclusive exclusive per each for "
    "before after until since while provided otherwise excluding including excepted excluded "
    "included applies apply rounded approximately about plus minus"
)
_SHAPE_ROLES = {
    "number": "NUMERAL",
    "date": "WRITTEN_DATE",
    "quoted": "QUOTED",
    "parameter": "PARAMETER",
}
_DAY_FORMAT = re.compile(r"(?i)(yy|cc)yy([-/.]?)mm\2dd|(mm([-/.]?)dd\4|dd([-/.]?)mm\5)(yy|cc)yy")
_LIST_MARKS = (",", "/", "|", "or", "(", ")", "[", "]", "in", "of", ":", "be", "and", "")
_NO_VALUES = (
    *("null", "empty", "blank", "missing", "or", "and", "not", "no", "either", "only", "then"),
    *("etc", "similar", "equivalent", "better", "worse", "otherwise", "others"),
)

_VERBS = ("must", "should", "shall", "can", "may", "is", "equals", "does", "contains")
_OPENERS = ("if", "when", "where", "unless", "then", *_VERBS)
_UNREAD = Question("I could not read that.", is_unread=True)

Meaning = Logic | OtherCheck


def understand(
    words: str,
    data: ValueProfile,
    parameters: Parameters,
    tables: Mapping[str, Table] | None = None,
) -> Meaning | Question:
    """The one rule that the words mean, or what to ask."""
    said = pieces(words, data.names.headers)
    if not 0 < len(said) <= MOST_PIECES:
        return _UNREAD
    tables = tables or {}
    keywords = _keywords(said)
    values = _value_places(said, keywords, data)
    roles = [
        frozenset(_roles(p, p.place in keywords, p.place in values, data, tables)) for p in said
    ]
    for piece in _long_lists(said, keywords, data):
        role = "LIST_MARK" if piece.shape == "sign" else _SHAPE_ROLES.get(piece.shape, "VALUE_WORD")
        roles[piece.place] = frozenset({role})
        keywords.pop(piece.place, None)
    is_prose = bool(re.match(r"\W*[A-Z]", words))
    # Names that fit no column multiply the readings, and serve only to word a question.
    for steps, allows_unknown in ((_STEPS_TO_READ, False), (_STEPS_TO_ASK, True)):
        s = Sentence(
            said, keywords, roles, data, parameters, tables, is_prose, steps, allows_unknown
        )
        try:
            if readings := meanings(s, "start"):
                return _choose(readings, s.shared_names)
        except (TooManyReadings, RecursionError):
            break
    return replace(_missing_field(s) or _stopping_place(s), is_unread=True)


def _missing_field(s: Sentence) -> Question | None:
    """Asks about a verb's subject that is written as a field's name is, and fits no column."""
    opening = s.pieces[1:2] if s.pieces[0].shape == "quoted" else ()
    for verb in (*opening, *(piece for piece in s.pieces[1:] if piece.lower in _VERBS)):
        before = s.pieces[verb.place - 1 :: -1]
        run = [*takewhile(lambda p: p.shape == "word" and p.lower not in _OPENERS, before)]
        named = [*dropwhile(lambda piece: piece.place in s.keywords, reversed(run))]
        words = [p.text for p in (before[:1] if before[0].shape == "quoted" else named)]
        fits, said = s.data.names.fits(words), " ".join(words)
        is_known = {*fits.values()} - {Fit.VAGUE} or any(map(s.data.names.is_header, words))
        is_titled = re.search(r".[A-Z_]", said) or (named and named[0].place and said.istitle())
        if (before[0].shape == "quoted" or is_titled) and not is_known:
            return unknown(s, said, [column.name for column in fits]).questions[0]
    return None


def _stopping_place(s: Sentence) -> Question:
    reached = max(at for _, at in s.found)
    near = " ".join(piece.text for piece in s.pieces[max(reached - 2, 0) : reached + 3])
    message = f'{_UNREAD.message} I stopped near "{near}".'
    return Question(message) if reached < len(s.pieces) else _UNREAD


def _keywords(said: Sequence[Piece]) -> dict[int, str]:
    """By their places, the words that may be read as the grammar's own."""
    marks, found = [".", *(piece.lower for piece in said), ""], {}
    for piece in said:
        opens = marks[piece.place] in (".", ":", ";")
        is_name = piece.is_titled and not opens and piece.lower not in _KEYWORDS_IN_ANY_CASE.split()
        # "net" is far more often a column than a verb.
        is_name |= piece.lower == "net" and marks[piece.place + 2] != "to"
        if piece.lower in KEYWORDS and piece.shape != "quoted" and not is_name:
            found[piece.place] = piece.lower
        elif (piece.shape, piece.text) == ("sign", "|"):
            found[piece.place] = "or"
    return found


def _roles(
    piece: Piece, is_keyword: bool, is_value: bool, data: ValueProfile, tables: Mapping[str, Table]
) -> Iterator[str]:
    names, word, is_word = data.names, piece.lower, piece.shape == "word"
    if piece.shape in _SHAPE_ROLES:
        yield _SHAPE_ROLES[piece.shape]
    if piece.shape == "quoted":
        return
    own = parts(word)
    roles = {
        "NAME_WORD": not names.words.isdisjoint(parts(piece.text))
        or piece.shape == "name"
        or (is_word and (not is_keyword or word in _NAME_PADDING.split() or names.mentions(word))),
        "VALUE_WORD": is_value,
        "ROW_NOUN": is_word and len(own) == 1 and own[0] in (*names.row_nouns, "item", "line"),
        "FRAGMENT": not names.is_header(piece.text)
        and piece.shape != "name"
        and (
            not is_keyword or piece.text in ("-", "/", "#", "|", "spaces") or piece.text.isupper()
        ),
        "LABEL": is_word
        and not (word in _NOT_IN_LABELS.split() or word in SCALES or names.is_header(word)),
        "TABLE": any(loose(word.partition(".")[0]) == loose(name) for name in tables),
        "LIST_MARK": word == "|",
        "SPELT": word in SPELT_NUMBERS,
        "SCALE": word in SCALES,
        "UNIT": unit_of(word),
        "MONTH": word in MONTHS,
        "YEAR": re.fullmatch(r"(19|20|21)[0-9]{2}", word),
        "DAY": re.fullmatch(r"[0-3]?[0-9]", word),
        "DAY_IN_DIGITS": re.fullmatch(r"(19|20|21)[0-9]{6}", word),
        "DAY_FORMAT": _DAY_FORMAT.fullmatch(word),
    }
    yield from (role for role, plays in roles.items() if plays)


def _value_places(
    said: Sequence[Piece], keywords: Mapping[int, str], data: ValueProfile
) -> set[int]:
    """Where values may stand. A keyword is one only if the data has it, or a list encloses it."""
    marks, places = ["", *(piece.lower for piece in said), ""], set()
    for piece in said:
        if piece.shape == "word" and not _DAY_FORMAT.fullmatch(piece.text):
            around = marks[piece.place], marks[piece.place + 2]
            enclosed = "," in around and all(mark in _LIST_MARKS for mark in around)
            opens = around[0] == "," and piece.lower in ("in", "on")
            listed = enclosed or (opens and piece.place + 1 not in keywords)
            stands_in = is_placeholder(piece.text) and piece.text[0].isupper()
            free = (piece.place not in keywords or listed) and piece.lower not in _NO_VALUES
            free |= piece.text in ("NO", "No", "Not") and bool(piece.place)
            if stands_in or (free and not data.names.is_header(piece.text)):
                places.add(piece.place)
        for end in range(piece.place + 1, min(piece.place + _LONGEST_VALUE, len(said)) + 1):
            span = said[piece.place : end]
            text = " ".join(word.text for word in span)
            if piece.shape in ("word", "name") and data.holders(data.singular(text)):
                places.update(word.place for word in span)
    return places


def _long_lists(
    said: Sequence[Piece], keywords: Mapping[int, str], data: ValueProfile
) -> list[Piece]:
    """The insides of long lists of values, where trying other readings would take cubic time."""
    commas = [piece.place for piece in said if (piece.shape, piece.text) == ("sign", ",")]

    def is_value(item: Sequence[Piece]) -> bool:
        texts = [piece.text for piece in item]
        if len(item) == 1 and item[0].shape not in ("word", "name"):
            return item[0].shape != "sign" and not data.names.is_header(texts[0])
        if len(item) == 1:
            named = data.names.spells(texts) and not data.holders(texts[0])
            return not named and texts[0] not in _NO_VALUES
        plain = all(piece.shape == "word" and piece.place not in keywords for piece in item)
        return bool(item) and plain and not data.names.spells(texts)

    found: list[Piece] = []
    for are_values, run in groupby(pairwise(commas), lambda c: is_value(said[c[0] + 1 : c[1]])):
        if are_values and len(items := list(run)) >= _LONG_LIST:
            found += said[items[0][0] + 1 : items[-1][1]]
    return found


def _choose(readings: Sequence[Meaning], shared_names: dict[str, set[str]]) -> Meaning | Question:
    """The only reading, if there is one and no rival has a question open."""
    likely = [r for r in readings if not any(one.is_far_fetched for one in r.questions)]
    if doubted := [reading for reading in likely or readings if reading.questions]:
        likeliest = min(doubted, key=_unlikeliness)
        return min(likeliest.questions, key=lambda question: not question.candidates)
    sure: dict[str, Meaning] = {}
    for reading in sorted(likely, key=lambda one: len(getattr(one, "sql", ""))):
        key = _as_list(reading.sql) if isinstance(reading, Logic) else reading.written
        sure.setdefault(key, reading)
    if len(sure) == 1:
        return next(iter(sure.values()))
    used = [reading.columns for reading in sure.values()]
    choices = sorted(frozenset.union(*used) - frozenset.intersection(*used))
    for said, names in shared_names.items():
        if len(fitting := tuple(name for name in choices if name in names)) > 1:
            return which_column(said, fitting)
    message = "That can be read in more than one way. Say it more fully, or type the SQL you mean."
    conditions = [reading.sql for reading in sure.values() if isinstance(reading, Logic)]
    return Question(message, readings=tuple(conditions[:3]))


def _as_list(sql: str) -> str:
    """Writes `a = 'x' OR a = 'y'` as `a IN ('x', 'y')`, so that they count as one reading."""
    for sign, joiner, among in (("=", " OR ", "IN"), ("<>", " AND ", "NOT IN")):
        tests = [re.fullmatch(rf"(.+?) {sign} ('[^']*')", test) for test in sql.split(joiner)]
        found = [test for test in tests if test]
        if len(found) == len(tests) > 1 and len({test[1] for test in found}) == 1:
            return f"{found[0][1]} {among} ({', '.join(test[2] for test in found)})"
    return sql


def _unlikeliness(reading: Meaning) -> tuple[int, int, int]:
    """Readings that know their columns come first."""
    questions = set(reading.questions)
    return sum(bool(one.candidates) for one in questions), len(questions), -len(reading.columns)

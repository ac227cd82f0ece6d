"""The SQL for the simplest tests of a term: present, above, between, one of, unique."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gatepost.engine.english import listing
from gatepost.engine.plain_words.grammar.logic import Logic, Question, any_of, need
from gatepost.engine.plain_words.grammar.terms import (
    Amount,
    Bound,
    Said,
    Term,
    TimeSpan,
    Value,
    as_day,
    day_term,
    in_units_of,
    scale_questions,
)
from gatepost.engine.plain_words.idioms import EXACT, unique_sql
from gatepost.engine.plain_words.names import is_key, name_sql
from gatepost.engine.plain_words.profile import ISO_DAY, ValueProfile, is_placeholder
from gatepost.engine.tables.session import literal
from gatepost.engine.tables.table import NA_LIKE, Column, Kind

OPPOSITE = {"<": ">=", "<=": ">", "=": "<>", "<>": "=", ">": "<=", ">=": "<"}
MIRROR = {"<": ">", "<=": ">=", "=": "=", "<>": "<>", ">": "<", ">=": "<="}
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "on"), "TRUE"),
    **dict.fromkeys(("false", "no", "n", "off"), "FALSE"),
}
_PADDED = re.compile(r"[0-9]+\.[0-9]*[1-9]0+")


def not_null(subject: Term, sql: str) -> Logic:
    return subject.test(f"{sql} IS NOT NULL", f"{sql} IS NULL")


def holds(subject: Term, call: str) -> Logic:
    return subject.test(call, f"NOT {call}")


def present(subject: Term) -> Logic:
    """Tests that it has a value. NA among numbers is none, unless the rule takes it for one."""
    need(subject.plain or subject.questions)
    if subject.has_words and not subject.takes_words:
        filled = f"coalesce({subject.text}, 'NA')"
        return ~_listed(subject, filled, [Term(literal(word), "text") for word in NA_LIKE])
    return not_null(subject, subject.text if subject.takes_words else subject.sql)


def unique(key: Sequence[Term]) -> Logic:
    need(all(term.plain or term.questions for term in key) and len(set(key)) == len(key))
    sql = unique_sql([term.sql for term in key])
    return replace(key[0].test(sql, f"NOT ({sql})", *key[1:]), joiner="OR")


def _minding_codes(subject: Term, values: Sequence[Value]) -> Term:
    """The subject, with a question if 4.10 was typed and its column could also hold 4.1.

    It is also asked if 4.1 was typed and the column holds 4.10.
    """
    column = subject.column
    amounts = [value for value in values if isinstance(value, Amount) and value.unit is None]
    twins = [one.typed for one in amounts if one.value in subject.contents.padded]
    if twins and column and subject.plain:
        message = (
            f'Is {twins[0]} a code, or a number? "{column.name}" may write different codes as 4.1 '
            "and 4.10. Put each code in quotes, or register the column as `number`."
        )
        return subject.asking(Question(message, only_author_knows=True))
    typed = [v.typed for v in values if isinstance(v, Amount) and _PADDED.fullmatch(v.typed)]
    if not (typed and column and subject.plain):
        return subject
    is_guessed = column.kind is Kind.NUMBER and column.may_be_codes and column.spelling != "plain"
    if not (is_guessed or subject.sort == "text"):
        return subject
    question = Question(
        f"Is {typed[0]} a code, or the number {typed[0].rstrip('0')}? Put each code in quotes, "
        "and write a number without its last zeros.",
        only_author_knows=True,
    )
    return subject.asking(question)


def compare(subject: Term, sign: str, bound: Bound, data: ValueProfile) -> Logic:
    if sign in ("=", "<>"):
        subject = _minding_codes(subject, [bound])
    need(subject.sort != "row")
    if sign in ("=", "<>") and isinstance(bound, Amount) and _holds_codes(subject):
        equal = among(subject, [bound], data, plainly=True)
        return equal if sign == "=" else ~equal
    if sign in ("=", "<>") and isinstance(bound, TimeSpan) and bound.first != bound.last:
        inside = between(subject, bound, bound, data)
        return inside if sign == "=" else ~inside
    subject, other = _sides(subject, sign, bound, data)
    yes, no = (
        f"{subject.sql if other.columns else _each(subject, s)} {s} {other.sql}"
        for s in (sign, OPPOSITE[sign])
    )
    return subject.test(yes, no, other)


def _sides(subject: Term, sign: str, bound: Bound, data: ValueProfile) -> tuple[Term, Term]:
    """Both sides of a comparison, as terms of one sort."""
    if subject.is_distance or (isinstance(bound, Term) and bound.is_distance):
        need(sign not in ("=", "<>") and not (isinstance(bound, Amount) and bound.value <= 0))
    if isinstance(bound, TimeSpan):
        day = bound.last if sign in (">", "<=") else bound.first
        return as_day(subject.expect("date", "timestamp")), day_term(day, bound.questions)
    if isinstance(bound, Amount):
        subject = _measurable(subject, sign)
        return subject, in_units_of(subject, bound, data)
    need(subject.sql != bound.sql or bound.questions)
    both, ordered = [subject, bound], sign not in ("=", "<>")
    # Amounts that are kept as text are equal whether they are written 100 or 100.00.
    amounts = all(t.contents.numerals for t in both) and any(t.contents.fractions for t in both)
    if any(t.dated for t in both) or (ordered and all(t.contents.day_format for t in both)):
        need(all(t.dated or t.contents.day_format or t.sort == "any" for t in both))
        both = [term.expect("date", "timestamp") for term in both]
        if any(term.sort == "date" for term in both):
            both = [as_day(term) for term in both]
    elif ordered or amounts or any(term.sort == "number" for term in both):
        need(all(t.sort in ("number", "any") or t.contents.numerals for t in both))
        both = [_measurable(term, sign) for term in both]
        both = [term.exact for term in both] if any(EXACT in t.sql for t in both) else both
    else:
        need(subject.sort == bound.sort or "any" in (subject.sort, bound.sort))
    return both[0], both[1]


def _measurable(term: Term, sign: str) -> Term:
    need(sign in ("=", "<>") or not (term.guessed and term.column and is_key(term.column)))
    return term.expect("number")


def _each(subject: Term, sign: str) -> str:
    """Turns a cap on the highest value into a cap on each value, which can name the rows."""
    for function, signs in (("max", ("<", "<=")), ("min", (">", ">="))):
        if subject.column and subject.sql == f"{function}({name_sql(subject.column.name)})":
            need(sign not in ("=", "<>"))
            return name_sql(subject.column.name) if sign in signs else subject.sql
    return subject.sql


def between(subject: Term, low: Bound, high: Bound, data: ValueProfile) -> Logic:
    need(subject.sort != "row")
    if isinstance(low, Amount) and isinstance(high, Amount):
        subject = subject.asking(*scale_questions(low, high))
        low = replace(low, unit=low.unit or high.unit)
        need(low.value <= high.value or low.unit != high.unit)
    if isinstance(low, Amount) and low.value and isinstance(high, Term) and high.binding == 2:
        question = f'Is "{low.typed}" an amount, or a share like the other end? Say both in full.'
        subject = subject.asking(Question(question))
    if isinstance(low, TimeSpan) and isinstance(high, TimeSpan):
        need(low.first <= high.last)
    (left, start), (right, end) = (
        _sides(subject, ">=", low, data),
        _sides(subject, "<=", high, data),
    )
    need(_each(left, ">=") == _each(right, "<="))
    span = f"BETWEEN {start.sql} AND {end.sql}"
    return left.test(f"{left.sql} {span}", f"{left.sql} NOT {span}", start, end)


def is_word(value: Value) -> bool:
    """Whether it is written as a rule book writes a word that stands for a number: `Waived`."""
    if not isinstance(value, Said) or value.text.lower() in ("true", "false"):
        return False
    return value.quoted or value.text[0].isupper() or value.text in ("na", "n/a")


def _holds_codes(subject: Term) -> bool:
    """Whether its values are compared as written, so that a word differs from every number."""
    return subject.plain and (
        subject.sort == "text" or subject.takes_words or subject.contents.placeholders
    )


def among(subject: Term, values: Sequence[Value], data: ValueProfile, *, plainly: bool) -> Logic:
    """Tests that it is one of the values. `plainly` says that "=" or "one of" announced them."""
    subject = _minding_spellings(_minding_codes(subject, values), values, data)
    if subject.dated or subject.contents.day_format == ISO_DAY:
        # A date in quotes may be in another form than the data's.
        texts = [value.text for value in values if isinstance(value, Said)]
        need(all(re.fullmatch(r"\D.*|\d{4}-\d\d-\d\d", text) for text in texts))
    numeric = subject.sort in ("number", "date", "any") or subject.contents.numerals
    stand_ins = all(isinstance(value, Said) and _is_standard(value.text) for value in values)
    if subject.plain and (stand_ins or (numeric and any(map(is_word, values)))):
        return _among_words(subject, values, data)
    if len(values) == 1 and not isinstance(values[0], Said) and not _holds_codes(subject):
        return compare(subject, "=", values[0], data)
    if numeric and _holds_codes(subject) and all(isinstance(value, Amount) for value in values):
        return _among_words(subject, values, data, takes_words=False)
    values = [part for value in values for part in _split(subject, value, data)]
    found = _listed(subject, as_day(subject).sql, [_member(subject, v, data) for v in values])
    column = subject.column
    if column is None or subject.sort == "boolean":
        return found
    bare = [value.text for value in values if isinstance(value, Said) and not value.quoted]
    absent = [text for text in bare if not data.spelling(column, text) and not _is_standard(text)]
    need(not any(data.names.spells(text.split()) for text in absent) or len(values) > 2)
    if column.name not in data.texts:
        believed = plainly or len(absent) < len(values)
    elif len(absent) < len(values):
        # "Active or equivalent" lists one value.
        is_lower = {text: text[0].islower() for text in bare}
        believed = all(is_lower.values()) or not any(is_lower[text] for text in absent)
    else:
        # By itself, an unknown word may be a field that this table lacks.
        believed = plainly and len(values) > 1 and not any(" " in text for text in absent)
    odd = [text for text in absent if not (believed and data.could_hold(column, text))]
    return found.asking(not_found(odd, column)) if odd else found


def _minding_spellings(subject: Term, values: Sequence[Value], data: ValueProfile) -> Term:
    """The subject, with a question if its column writes 1 as 01, or NA as N/A."""
    if not (column := subject.column):
        return subject
    typed = [value.typed for value in values if isinstance(value, Amount) and value.is_code]
    bare = [value.text for value in values if isinstance(value, Said) and not value.quoted]
    typed += filter(_is_standard, bare)
    odd = [t for t in typed if not data.spelling(column, t) and data.is_near_miss(column, t)]
    return subject.asking(not_found(odd, column)) if odd else subject


def _is_standard(text: str) -> bool:
    return is_placeholder(text) and is_word(Said(text))


def _listed(subject: Term, sql: str, members: Sequence[Term]) -> Logic:
    distinct = list(dict.fromkeys(member.sql for member in members))
    listed = ", ".join(distinct)
    if len(distinct) == 1:
        return subject.test(f"{sql} = {listed}", f"{sql} <> {listed}", *members)
    return subject.test(f"{sql} IN ({listed})", f"{sql} NOT IN ({listed})", *members)


def _among_words(
    subject: Term, values: Sequence[Value], data: ValueProfile, takes_words: bool = True
) -> Logic:
    """Codes and words in a column of numbers: "1, 2, Waived or NA"."""
    column = subject.column
    assert column is not None
    words = [value for value in values if isinstance(value, Said)]
    numbers = [value for value in values if isinstance(value, Amount)]
    need(subject.sort not in ("boolean", "timestamp"))
    need(len(words) + len(numbers) == len(values) and not (numbers and subject.dated))
    need(all(is_word(word) or data.spelling(column, word.text) for word in words))
    unknown = [
        word.text
        for word in words
        if not (word.quoted or _is_standard(word.text) or _stands_among_figures(word.text, data))
    ]
    need(not any(data.names.spells(text.split()) for text in unknown))
    believed = subject.takes_words or len(unknown) < len(values)
    subject = replace(subject, takes_words=subject.takes_words or takes_words)
    texts = [Term(literal(_as_written(column, word, data)), "text") for word in words]
    figures = [in_units_of(subject, number, data) for number in numbers]
    codes = [
        replace(figure, sql=literal(number.typed if number.is_code else figure.sql))
        for number, figure in zip(numbers, figures, strict=True)
    ]
    found = _listed(subject, subject.text, [*codes, *texts])
    if figures and (value := _as_number(subject, numbers, data)):
        # 5 may be written 5.00. A word is still no match, and a blank is still skipped.
        as_number = _listed(subject, value, figures).sql
        equal = f"coalesce({as_number}, {_listed(subject, subject.text, codes).sql})"
        found = replace(found, sql=equal, opposite=f"NOT {equal}")
        found = any_of([found, _listed(subject, subject.text, texts)]) if texts else found
    if subject.sort in ("number", "date") and not column.spelling:
        for lost in sorted({word.text for word in words}.intersection(NA_LIKE)):
            cause = f'"{column.name}" is typed as {column.kind}, so {lost} is read as empty there.'
            found = found.asking(
                Question(f"{cause} Register it as `text`.", only_author_knows=True)
            )
    if numbers and not subject.contents.placeholders and not column.mixed and subject.sort != "any":
        # In "9 or Exempt", on a column of nothing but codes, Exempt may be the name of a code.
        named = [w.text for w in words if not (w.quoted or w.text in NA_LIKE)]
        if absent := [text for text in named if not data.spelling(column, text)]:
            return found.asking(not_found(absent, column))
    odd = [t for t in unknown if not believed or " " in t or data.is_near_miss(column, t)]
    return found.asking(not_found(odd, column)) if odd else found


def _as_number(subject: Term, numbers: Sequence[Amount], data: ValueProfile) -> str | None:
    """SQL for the value that these numbers are held to, or None if they are codes in text."""
    assert subject.column is not None
    figures = [in_units_of(subject, number, data).sql for number in numbers]
    texts = data.texts.get(subject.column.name, ())
    commonest = next((text for text in texts if text[0].isdigit()), ".")
    # A stray 1.5 does not make amounts of a column of codes.
    are_amounts = subject.contents.fractions and (len(numbers) == 1 or "." in commonest)
    if are_amounts or figures == ["0"] or any("." in one for one in figures):
        return subject.expect("number").sql
    written = [*(number.typed for number in numbers), *texts]
    if any(re.match(r"0\d", text) for text in written):
        return None
    if subject.sort == "number" and all(figure.isdigit() for figure in figures):
        # Left unconverted, a later 05 is still another code than 5.
        return subject.sql
    is_amount = subject.sort == "number" or (subject.column.mixed and len(numbers) == 1)
    return subject.expect("number").sql if is_amount else None


def _stands_among_figures(text: str, data: ValueProfile) -> bool:
    """Whether some column has this word in place of a number or a date, as none has GBP."""
    held = (data.contents[column.name] for column in data.holders(text))
    return any(contents.numerals or contents.day_format for contents in held)


def _as_written(column: Column, value: Said, data: ValueProfile) -> str:
    """In the data's letter case, unless the data also has it just as it was typed."""
    if any(value.text in data.texts[holder.name] for holder in data.holders(value.text)) and (
        _is_standard(value.text) or value.text in data.texts.get(column.name, [])
    ):
        return value.text
    fallback = value.text
    if not (value.quoted or _is_standard(value.text) or data.contents[column.name].numerals):
        fallback = data.in_style(column, value.text)
    return data.spelling(column, value.text) or fallback


def not_found(texts: Sequence[str], column: Column) -> Question:
    shown = listing((f'"{text}"' for text in texts), "or")
    return Question(
        f'I did not find {shown} among the values of "{column.name}". '
        "If you mean exactly that text, put it in quotes.",
        is_far_fetched=True,
    )


def _split(subject: Term, value: Value, data: ValueProfile) -> list[Value]:
    """Splits `Y/N` into two values where the data has them. `Europe/Paris` stays one."""
    column, yes = subject.column, subject.contents.yes
    if not (column and isinstance(value, Said)) or value.quoted:
        return [value]
    truth = {"TRUE": True, "FALSE": False}.get(_TRUTHS.get(value.text.lower(), ""))
    if yes and (written := [v for v in data.texts[column.name] if (v == yes) is truth]):
        return [*map(Said, written)]
    texts = value.text.split("/")
    is_one = data.spelling(column, value.text) or _is_standard(value.text)
    is_list = not is_one and any(data.spelling(column, text) for text in texts)
    return [*map(Said, texts)] if is_list else [value]


def _member(subject: Term, value: Value, data: ValueProfile) -> Term:
    if isinstance(value, Term):
        need(not value.columns and not value.questions)
        return value
    if isinstance(value, TimeSpan):
        need(subject.dated and value.first == value.last)
        return day_term(value.first, value.questions)
    if isinstance(value, Amount) and subject.sort in ("number", "any"):
        return in_units_of(subject, value, data)
    text = value.typed if isinstance(value, Amount) else value.text
    if subject.sort == "boolean":
        need(text.lower() in _TRUTHS)
        return Term(_TRUTHS[text.lower()], "boolean")
    need(subject.sort in ("text", "any"))
    if column := subject.column:
        need(not (isinstance(value, Amount) and column.ambiguity))
        if isinstance(value, Amount) and value.unit and not data.spelling(column, text):
            return Term(literal(text), "text", questions=(not_found([text], column),))
        text = _as_written(column, value if isinstance(value, Said) else Said(text, True), data)
    return Term(literal(text), "text")

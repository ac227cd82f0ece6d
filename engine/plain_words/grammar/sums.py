"""Terms that are worked out: arithmetic, shifted dates, totals and counts."""

from dataclasses import replace
from decimal import Decimal
from functools import reduce

from gatepost.engine.plain_words.grammar.logic import Logic, Nonsense, Question, gathered, need
from gatepost.engine.plain_words.grammar.nouns import may_open_name
from gatepost.engine.plain_words.grammar.parser import Sentence, means, phrase, rule
from gatepost.engine.plain_words.grammar.terms import (
    ROW_COUNT,
    TODAY,
    Amount,
    Term,
    as_day,
    interval,
    number_sql,
)
from gatepost.engine.plain_words.names import Fit, is_key, parts
from gatepost.engine.plain_words.text import Piece
from gatepost.engine.plain_words.units import PERCENT, UNITS

_SIGNS = {
    **{"plus": "+", "minus": "-", "less": "-"},
    **{"times": "*", "x": "*", "multiplied": "*", "divided": "/"},
}
FUNCTIONS = {
    word: function
    for function, words in {
        "sum": "sum total",
        "avg": "average avg mean",
        "median": "median",
        "max": "max maximum highest latest",
        "min": "min minimum lowest earliest",
        "length": "length",
        "abs": "abs absolute",
    }.items()
    for word in words.split()
}
_WHICH_FIRST = Question("Which part of that sum is worked out first? Put it in brackets.")

phrase("function_word", f"[{'|'.join(FUNCTIONS)}]")
phrase("side", "[after|before] | [prior] 'to'")
phrase("bound", "det? term | 'the' 'value' 'of' det? name | constant")
phrase("atom", "name | named_day | function | bracketed")
phrase("factor", "'the'? atom | amount | parameter")
phrase("summand", "product | amount | parameter")
phrase("choice", "'the'? summand")
means("term", "'ratio' 'of' det? name 'to' det? name", lambda a, b: arithmetic(a, "/", b))
means("named_day", "'today|current_date' 'date'? | 'the'? 'current' 'date'", TODAY)
phrase("by", "[multiplied|divided] 'by'")
phrase("distinct", "'distinct|different|unique'")


@rule("bracketed", "'(' term ')'")
def bracketed(term: Term) -> Term:
    return replace(term, sql=f"({term.sql})", binding=3) if term.binding == 2 else term


@rule("term", "(product | shifted | amount | column_sum) ([+|-|plus|minus|less] 'the'? summand)*")
def addition(s: Sentence, *words: Piece | Term | Amount) -> Term:
    """Adds and subtracts. Words have no order of operations: "twice a plus b" is asked about."""
    assert not isinstance(words[0], Piece)
    found = calculation(words[0], *words[1:])
    terms = [word for word in words if isinstance(word, Term)] if words[1:] else []
    # A closing "less 10% of b" cannot reach back.
    products = [t for t in terms if t.binding == 2 and not (t is words[-1] and t.sql[0].isdigit())]
    is_spelt = s.says("times", "multiplied", "divided", "of", "twice", "double", "half")
    is_open = (products and is_spelt) or any(term.sql.startswith("abs(") for term in terms)
    return found.asking(*[_WHICH_FIRST] * bool(is_open), *_about_percentages(s, found))


def _about_percentages(s: Sentence, term: Term) -> list[Question]:
    """Asks whether "pay times rate" divides by 100, where the rate may run from 0 to 100."""
    if " * " not in term.sql or len(term.columns) < 2 or s.says("100"):
        return []
    return [
        Question(f'Is "{column.name}" a percentage? Type the SQL, with "/ 100" if it is.')
        for column in s.data.names.columns
        if column.name in term.columns and s.data.hundred_percent(column) == 100
    ]


@rule("product", "(atom | share | amount | parameter) (([*|/|x|times] | by) factor)*")
def calculation(first: Term | Amount, *rest: Piece | Term | Amount) -> Term:
    result = first
    for word, operand in zip(rest[::2], rest[1::2], strict=True):
        assert isinstance(word, Piece) and not isinstance(operand, Piece)
        result = arithmetic(result, _SIGNS.get(word.lower, word.text), operand)
    if not isinstance(result, Term) or (not rest and result.sql.startswith("$")):
        raise Nonsense
    return result


@rule("column_sum", "'sum|total' 'of' det? name (pause det? name)* pause? and det? name")
def sum_of_columns(*terms: Term) -> Term:
    return reduce(lambda total, term: arithmetic(total, "+", term), terms)


@rule("term", "'absolute'? 'difference' 'between' det? name and det? name")
def distance(one: Term, other: Term) -> Term:
    gap = arithmetic(one, "-", other)
    return replace(gap, sql=f"abs({gap.sql})", binding=3, is_distance=True)


@rule("term", "[lesser|lower|smaller|greater|higher|larger] 'of' choice 'and|or' choice")
def extreme(word: Piece, *sides: Term | Amount) -> Term:
    one, other = (_operand(side, 1) for side in sides)
    need(one.columns or other.columns)
    function = "least" if word.lower in ("lesser", "lower", "smaller") else "greatest"
    return number_from(f"{function}({one.sql}, {other.sql})", one, other)


def arithmetic(left: Term | Amount, sign: str, right: Term | Amount) -> Term:
    binding = 1 if sign in "+-" else 2
    need(isinstance(left, Term) or isinstance(right, Term))
    if isinstance(left, Term) and (left.dated or left.contents.day_format):
        need(binding == 1)
        left = left.expect("date", "timestamp")
        if isinstance(right, Amount):
            return replace(left, sql=f"{left.sql} {sign} {interval(right, left)}", binding=1)
        if sign == "+" and right.contents.times and left.sort == "date":
            day = left.sql if left.sql.endswith(" AS DATE)") else f"CAST({left.sql} AS DATE)"
            moment = f"try_cast({day} || ' ' || {right.sql} AS TIMESTAMP)"
            return Term(moment, "timestamp", *gathered(left, right), binding=1)
        need(sign == "-" and (right.dated or right.contents.day_format))
        right = right.expect("date", "timestamp")
        days = f"date_diff('day', {as_day(right).sql}, {as_day(left).sql})"
        return replace(number_from(days, left, right), unit=UNITS["day"])
    one, other = (_operand(side, binding) for side in (left, right))
    # "price less discount_pct" takes a share off, and not that number.
    shares = {"percent" in parts(side.column.name) for side in (one, other) if side.column}
    need(binding == 2 or len(shares) < 2)
    first = one.sql if one.binding >= binding else f"({one.sql})"
    second = other.sql if other.binding > binding else f"({other.sql})"
    is_ratio = sign == "/" and all(side.columns and side.binding != 2 for side in (one, other))
    found = number_from(f"{first} {sign} {second}", one, other)
    return replace(found, binding=binding, is_ratio=is_ratio)


def number_from(sql: str, *parts: Term | Logic) -> Term:
    return Term(sql, "number", *gathered(*parts))


def _operand(side: Term | Amount, binding: int) -> Term:
    if isinstance(side, Term):
        need(not (side.guessed and side.column and is_key(side.column)))
        return side.expect("number").exact
    # "cost plus 10%" is a tenth more, and not 0.1 more.
    need(side.unit is None or (side.unit is PERCENT and binding == 2))
    return Term(number_sql(side.value / 100 if side.unit else side.value), "number")


@rule("share", "amount 'of'? factor")
def part_of(share: Amount, whole: Term | Amount) -> Term:
    need(share.unit is PERCENT and isinstance(whole, Term))
    return arithmetic(share, "*", whole)


@rule("share", "[twice|double|half] 'of'? factor")
def multiplied(word: Piece, term: Term | Amount) -> Term:
    return arithmetic(Amount(Decimal("0.5" if word.lower == "half" else 2), word.text), "*", term)


def shift(span: Amount, start: Term | Amount, *, backwards: bool) -> Term:
    if not isinstance(start, Term):
        raise Nonsense
    start = start.expect("date", "timestamp")
    sql = f"{start.sql} {'-' if backwards else '+'} {interval(span, start)}"
    return replace(start, sql=sql, binding=1, backwards=backwards)


@rule("shifted", "amount side factor")
def shifted(span: Amount, side: Piece, start: Term | Amount) -> Term:
    return shift(span, start, backwards=side.lower != "after")


@rule("shifted", "amount 'ago|old'")
def ago(span: Amount) -> Term:
    return shift(span, TODAY, backwards=True)


def applied(function: str, term: Term) -> Term:
    if function == "length":
        return length(term)
    need(not (term.column and term.guessed and is_key(term.column)))
    term = term.expect("number", *(("date", "timestamp") if function in ("min", "max") else ()))
    return replace(term, sql=f"{function}({term.sql})", guessed=False)


def length(term: Term) -> Term:
    spelt = term.plain and term.sort == "number" and not term.guessed
    term = term if spelt else term.expect("text")
    return number_from(f"length({term.text if spelt else term.sql})", term)


@rule("function", "function_word ('value'? 'of')? det? name ('over|of|across' 'all' ROW_NOUN)?")
def function(s: Sentence, word: Piece, term: Term, *all_rows: Piece) -> Term:
    result = applied(FUNCTIONS[word.lower], term)
    need(result.dated or word.lower not in ("latest", "earliest"))
    is_total = word.lower == "total" and s.word_after(word) != "of"
    # Where a column has "total" in its name, "total price" may well mean that column.
    need(not (is_total and s.data.names.mentions("total")))
    if all_rows or not (is_total or may_open_name(s, word)):
        return result
    advice = f'Leave out "{word.lower}", or say "the {word.lower} of".'
    return result.asking(Question(f"Is that each row's figure, or one for all rows? {advice}"))


@rule("function", "'count|number|#' 'of'? ROW_NOUN | ROW_NOUN 'count' | [rows|rowcount|row_count]")
def row_count(s: Sentence, noun: Piece) -> Term:
    """The number of rows, unless "number of items" may be the name of a field."""
    names = s.data.names
    need(not (noun.is_titled and noun.place and s.pieces[noun.place - 1].lower == "of"))
    need(parts(noun.text)[0] in names.row_nouns or noun.lower == "rowcount")
    fits = {**names.fits([noun.text, "count"]), **names.fits(["number", noun.text])}
    need(Fit.WHOLE not in (fit for column, fit in fits.items() if not is_key(column)))
    return ROW_COUNT


@rule("function", "'count|number|#' 'of'? distinct name | distinct name 'count'")
def distinct_count(term: Term) -> Term:
    return number_from(f"count(DISTINCT {term.sql})", term)

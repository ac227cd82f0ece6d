"""Compares a model's draft with its words, and says what code could not confirm.

A substitution is the ordinary work of a model, and is only stated. A warning is kept for what
contradicts the words or the data, so that warnings stay rare enough to be read.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from sqlglot import exp

from gatepost.engine.checks.base import Subject
from gatepost.engine.english import figure, listing
from gatepost.engine.plain_words.draft import Doubt, RuleDraft, from_sql, tried
from gatepost.engine.plain_words.grammar.conditions import MIRROR, OPPOSITE
from gatepost.engine.plain_words.grammar.parser import KEYWORDS
from gatepost.engine.plain_words.names import Fit, is_dated, parts
from gatepost.engine.plain_words.profile import ValueProfile, is_placeholder
from gatepost.engine.plain_words.text import Piece, pieces
from gatepost.engine.plain_words.units import SCALES, SPELT_NUMBERS, unit_of
from gatepost.engine.tables.sql import parse, to_sql
from gatepost.engine.tables.table import Column

_FILLER = re.compile(
    r"no(body|ne|thing)|we|i|you|our|my|be|being|want|would|like|see|keep|get|so|too|out|tops|\w+ly"
)
_DENIALS = re.compile(
    r"no|not|never|no(body|ne|thing)|flag|reject|catch|block|warn|alert|quarantine"
)
_TOTALS = re.compile(r"sum|total|combined|together|add|overall|altogether|all|net|whole|across")
_SIGNS: dict[type[exp.Expr], str] = {exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="}
# What the words around a number say of the values that they describe. `#` is the number.
_BOUNDS = {
    ">=": r"(at least|min(imum)?|>=) #|# (\+|min|(or|and) (more|high|abo|ov|up|old))",
    "<=": r"(at most|max(imum)?|up to|capped at|within|<=) #"
    r"|# (max|tops|at most|or (less|few|low|bel|und))",
    ">": r"((more|greater|higher|bigger|larger|older|longer) than|above|over|beyond|exceeds?|>) #",
    "<": r"((less|fewer|lower|smaller|younger|shorter) than|below|under|<) #",
}
_INCLUDES = re.compile(r"on or|or equal|at (least|most)|within|give or take|[<>]=")
_EXCLUDES = re.compile(r"\b(than|after|before|exceeds?|above|below|negative|positive|future)\b")
_LOOSENS = re.compile(
    rf"{_DENIALS.pattern}|n?or|either|any|one|if|when\w*|where|unless|except|for|with"
)
_EXEMPTION = re.compile(r"\b(unless|except|other than|excluding|apart from) ([^,;]+)")
_EQUALS, _DIFFERS = (exp.EQ, exp.In, exp.NullSafeEQ), (exp.NEQ, exp.NullSafeNEQ)
# The words that contradict each sum of two columns.
_BACKWARDS = {
    "add": r"{left} (less|minus|-) (the )?{right}|{right} (less|minus|-) (the )?{left}",
    "sub": r"{right} (less|minus|-) (the )?{left}|{right} [\w ]*(exceeds?|above) (the )?{left} by",
    "div": r"{right} (divided by|/) (the )?{left}|ratio of (the )?{right} to (the )?{left}",
}
_CONVERSIONS = (7, 12, 24, 30, 60, 100, 365, 1000, 3600, 10_000)


@dataclass(frozen=True)
class _Case:
    """A draft beside the words that it came from."""

    draft: RuleDraft
    said: Sequence[Piece]
    tree: exp.Expr
    """All of the check's SQL, and its other options as literals."""
    used: Sequence[Column]
    data: ValueProfile

    @property
    def words(self) -> str:
        return " ".join(piece.lower for piece in self.said)

    @property
    def condition(self) -> exp.Expr:
        condition: exp.Expr = self.tree.expressions[0] if self.draft.sql else exp.Null()
        return condition.unnest()

    @property
    def texts(self) -> list[str]:
        return [literal.name for literal in self.tree.find_all(exp.Literal) if literal.is_string]


def doubts_about(draft: RuleDraft, subject: Subject, data: ValueProfile) -> tuple[Doubt, ...]:
    """The doubts about a model's draft, which must have been tried. Warnings come first."""
    [options] = draft.check.values()
    sql = [parse(text) for text in (draft.sql, options.get("where")) if text]
    others = {k: v for k, v in options.items() if k not in ("prompt", "sql", "where", "column")}
    figures = re.findall(r"(?<![\w.])\d+(?:\.\d+)?", json.dumps(others))
    words = [exp.Literal.string(text) for text in re.findall(r'"([^"]*)"', json.dumps(others))]
    tree = exp.Tuple(expressions=[*sql, *map(exp.Literal.number, figures), *words])
    named = {*draft.columns, *(column.name for column in tree.find_all(exp.Column))}
    used = [column for column in data.names.columns if column.name in named]
    case = _Case(draft, pieces(draft.words, data.names.headers), tree, used, data)
    found = [
        *_about_direction(case, subject),
        *_about_columns(case),
        *_about_numbers(case),
        *_about_texts(case),
        *_about_form(case),
        *_about_exemption(case),
        *_about_sums(case),
    ]
    return tuple(sorted(dict.fromkeys(found), key=lambda doubt: not doubt.is_warning))


def _about_columns(case: _Case) -> Iterator[Doubt]:
    names, written = case.data.names, {text.casefold() for text in case.texts}
    fitted = _fitted(case)
    taken = {p for column in case.used for p in fitted.get(column, (Fit.VAGUE, []))[1]}
    loose = [
        piece
        for piece in case.said
        if piece.shape in ("word", "name") and piece not in taken and piece.lower not in written
    ]
    mention = {
        p: names.mentions(p.text) for p in loose if parts(p.text)[:1] and _is_telling(p, case)
    }
    strays = [piece.text for piece, found in mention.items() if not found]
    unnamed = [
        column
        for column in case.used
        if column not in fitted
        and not any(p.lower in written and case.data.spelling(column, p.text) for p in case.said)
    ]
    left_out = [
        column
        for column, (fit, run) in fitted.items()
        if column not in case.used and fit is Fit.WHOLE and any(piece in mention for piece in run)
        if not any(set(mention.get(piece, ())) & set(case.used) for piece in run)
    ]
    for column in left_out:
        instead = f", and uses {listing(one.name for one in unnamed)}" if unnamed else ""
        yield Doubt(f"Your words name {column.name}, but the draft leaves it out{instead}.")
    for column in () if left_out else unnamed:
        hints = [piece.text for piece, found in mention.items() if column in found]
        if words := hints or (strays if len(unnamed) == 1 and len(strays) <= 2 else []):
            yield Doubt(f'I took "{" ".join(words)}" to mean {column.name}.', is_warning=False)
        else:
            yield Doubt(f"I took the rule to be about {column.name}.", is_warning=False)
    for column in (column for column in case.used if column in fitted):
        fit, run = fitted[column]
        rivals = [
            other.name
            for other in names.fits([piece.text for piece in run])
            if other not in case.used
            and (other.numeric, is_dated(other)) == (column.numeric, is_dated(column))
        ]
        unused = any(found and not set(found) & set(case.used) for found in mention.values())
        if fit is not Fit.WHOLE and (rivals or strays or unused or fit is not Fit.PART):
            others = f", and not {listing(rivals, 'or')}" if rivals else ""
            said = " ".join(piece.text for piece in run)
            yield Doubt(f'I took "{said}" to mean {column.name}{others}.', is_warning=False)


def _is_telling(piece: Piece, case: _Case) -> bool:
    """Whether the word could stand for a column, and is not part of the sentence's frame."""
    is_frame = piece.lower in KEYWORDS or _FILLER.fullmatch(piece.lower) or unit_of(piece.lower)
    is_number = piece.lower in SPELT_NUMBERS or piece.lower in SCALES
    is_row = piece.shape == "word" and parts(piece.text)[0] in case.data.names.row_nouns
    return not (is_frame or is_number or is_row or case.data.holders(piece.text))


def _fitted(case: _Case) -> dict[Column, tuple[Fit, list[Piece]]]:
    """For each column that some run of the words fits, the best such run."""
    found: dict[Column, tuple[Fit, list[Piece]]] = {}
    for length in (4, 3, 2, 1):
        for start in range(len(case.said) - length + 1):
            run = list(case.said[start : start + length])
            inside = any(fit is Fit.WHOLE and run[0] in its for fit, its in found.values())
            is_row = length == 1 and case.data.names.row_nouns.intersection(parts(run[0].text))
            if not (inside or is_row) and all(
                piece.shape in ("word", "name", "quoted") for piece in run
            ):
                for column, fit in case.data.names.fits([piece.text for piece in run]).items():
                    if fit > found.get(column, (Fit.VAGUE, []))[0]:
                        found[column] = fit, run
    return found


def _said_numbers(said: Sequence[Piece]) -> dict[Piece, Decimal]:
    numbers = {}
    for piece, following in zip(said, [*(p.lower for p in said[1:]), ""], strict=True):
        if piece.shape == "number":
            numbers[piece] = Decimal(re.sub(r"[$€£,_-]", "", piece.text)) * SCALES.get(following, 1)
        elif piece.lower in SPELT_NUMBERS:
            numbers[piece] = SPELT_NUMBERS[piece.lower] * SCALES.get(following, 1)
    return numbers


def _about_numbers(case: _Case) -> Iterator[Doubt]:
    literals = list(case.tree.find_all(exp.Literal))
    numbers = {
        Decimal(one.name)
        for one in literals
        if not one.is_string or re.fullmatch(r"\d+(\.\d+)?", one.name)
    }
    within_texts = {Decimal(n) for text in case.texts for n in re.findall(r"\d+", text)}
    unsaid = set(numbers)
    for piece, number in _said_numbers(case.said).items():
        following = [p.lower for p in case.said[piece.place + 1 : piece.place + 3]]
        has_unit = any(unit_of(word) or word in ("basis", "bp", "bps") for word in following)
        scaled = {n for by in _CONVERSIONS for n in (number * by, number / by)} if has_unit else ()
        unsaid -= {number, *scaled}
        if following[:1] in (["%"], ["percent"]) and number and _limits_fraction(case, number):
            yield Doubt(
                f"Your words say {piece.text}%, but the draft holds a fraction to {piece.text}."
            )
        if number in numbers | within_texts or piece.shape == "word":
            continue
        if converted := numbers.intersection(scaled):
            said = f"{piece.text} {following[0]}".replace(" %", "%")
            yield Doubt(f"I took {said} to mean {figure(min(converted))}.", is_warning=False)
        else:
            yield Doubt(f"Your words say {figure(number)}, but the draft does not use that number.")
    for piece in case.said:
        if piece.shape == "date" and not any(piece.text in text for text in case.texts):
            yield Doubt(f"Check how the draft reads {piece.text}.", is_warning="-" in piece.text)
    scaffold = {Decimal(1)} if case.tree.find(exp.Window) else {Decimal(0)}
    if case.tree.find(exp.Div, exp.Mul):
        scaffold |= {Decimal(1), Decimal(100)}
    if extra := sorted(unsaid - scaffold):
        chosen = listing(map(figure, extra))
        yield Doubt(f"The model chose {chosen}, which your words do not give.", is_warning=False)


def _limits_fraction(case: _Case, number: Decimal) -> bool:
    """Whether the number is the limit of something in which 1 stands for 100%."""
    fractions = [c.name for c in case.used if case.data.hundred_percent(c) == 1]
    return any(
        number in (limit for _, limit in _limits(test))
        and not test.find(exp.Mul)
        and (test.find(exp.Div) or any(c.name in fractions for c in test.find_all(exp.Column)))
        for test, _ in _tests(case.condition)
    )


def _limits(node: exp.Expr) -> Iterator[tuple[str, Decimal]]:
    """Each number that something is held to, and the sign by which it passes."""
    for test, denied in _tests(node):
        if sign := _SIGNS.get(type(test)):
            for side, facing in ((test.expression, sign), (test.this, MIRROR[sign])):
                if side.is_number:
                    yield OPPOSITE[facing] if denied else facing, abs(Decimal(side.to_py()))


def _tests(node: exp.Expr, denied: bool = False) -> Iterator[tuple[exp.Expr, bool]]:
    """Each single test, and whether it stands under a NOT."""
    if isinstance(node, exp.Not | exp.Paren | exp.Connector | exp.Coalesce):
        for child in node.iter_expressions():
            yield from _tests(child, denied != isinstance(node, exp.Not))
    else:
        yield node, denied != bool(node.args.get("negate"))


def _about_direction(case: _Case, subject: Subject) -> Iterator[Doubt]:
    draft, condition = case.draft, case.condition
    numbers, limits = _said_numbers(case.said), list(_limits(condition))
    # The "no" of "no freebies, price above 0" does not reach past its comma.
    last_comma = max((piece.place for piece in case.said if piece.text == ","), default=0)
    denials = sum(bool(_DENIALS.fullmatch(piece.lower)) for piece in case.said[last_comma:])
    insists = any(piece.lower in ("must", "should") for piece in case.said)
    agrees, is_end_settled = None, False
    for piece, number in numbers.items():
        words = " ".join(
            "#" if p is piece else p.lower
            for p in case.said
            if not (p.place > piece.place and (p.lower in SCALES or unit_of(p.lower)))
        )
        meant = next((sign for sign, said in _BOUNDS.items() if re.search(said, words)), None)
        for sign in (sign for sign, limit in limits if meant and limit == number):
            assert meant is not None
            is_end_settled = True
            if sign not in (meant, OPPOSITE[meant]):
                yield Doubt(
                    f"The draft puts {figure(number)} itself on the other side from your words."
                )
            if (
                len(limits) == 1
                and not condition.find(exp.Or)
                and (denials or insists or "=" in meant)
            ):
                agrees = (sign[0] == meant[0]) == (denials % 2 == 0)
    if not is_end_settled:
        yield from _about_end(case, condition, denials)
    if draft.never_fails:
        yield Doubt("This rule can never fail, whatever the data.")
    elif agrees is False:
        yield Doubt("This may be the wrong way round: it passes what your words rule out.")
    elif agrees is None and _is_mostly_broken(draft, condition, subject):
        yield Doubt("This may be the wrong way round: most of the data that it is about breaks it.")
    elif draft.result and 0 < subject.table.rows - (draft.result.skipped or 0) == (
        draft.result.violations
    ):
        yield Doubt("It fails every row that it can judge. Is its limit in the column's units?")


def _about_end(case: _Case, condition: exp.Expr, denials: int) -> Iterator[Doubt]:
    """Notes whether a value exactly at the limit passes, where no number settles that."""
    tests, words = list(condition.find_all(*_SIGNS)), case.words
    if len(tests) != 1 or tests[0].find_ancestor(exp.Or, exp.Not):
        return
    includes = isinstance(tests[0], exp.GTE | exp.LTE)
    if _INCLUDES.search(words) or _EXCLUDES.search(words):
        meant = bool(_INCLUDES.search(words)) == (denials % 2 == 0)
        if includes != meant:
            verb = "passes" if includes else "fails"
            yield Doubt(f"I took it that a value exactly at the limit {verb}.", is_warning=False)


def _is_mostly_broken(draft: RuleDraft, condition: exp.Expr, subject: Subject) -> bool:
    assert draft.result is not None
    if "custom" not in draft.check:
        return False
    if (broken := draft.result.violations) is None:
        return draft.result.status == "failed"
    concerned = subject.table.rows - (draft.result.skipped or 0)
    if isinstance(condition, exp.Or) and broken > 2 and 2 * broken <= concerned:
        # An if-then is about the rows that its first part does not let through.
        [premise] = tried([from_sql(to_sql(condition.this), None, subject)], subject)
        return premise.result is not None and 4 * broken > 3 * (premise.result.violations or 0)
    return 2 * broken > concerned


def _about_texts(case: _Case) -> Iterator[Doubt]:
    for test in case.tree.find_all(exp.EQ, exp.NEQ, exp.In):
        column = next((c for c in case.used if c.name == test.this.name and not is_dated(c)), None)
        texts = [one.name for one in test.iter_expressions() if one.is_string and one.name]
        for text in texts if column and column.name in case.data.texts else ():
            assert column is not None
            if not (case.data.spelling(column, text) or is_placeholder(text)):
                unlikely = not case.data.could_hold(column, text)
                yield Doubt(f'No row has "{text}" in {column.name} today.', is_warning=unlikely)
            elif text.casefold().replace("_", " ") not in case.words.replace("_", " "):
                yield Doubt(f'I took your words to mean "{text}" in {column.name}.', False)
    written = " ".join(case.texts).casefold()
    for piece in case.said:
        is_value = piece.shape == "word" and piece.lower not in KEYWORDS
        is_value = is_value and bool(case.data.holders(piece.text))
        names_column = set(case.data.names.mentions(piece.text)) & set(case.used)
        if (piece.shape == "quoted" or is_value) and not (names_column or piece.lower in written):
            yield Doubt(f'Your words say "{piece.text}", but the draft leaves it out.')


def _about_form(case: _Case) -> Iterator[Doubt]:
    words = [piece.lower for piece in case.said]
    if case.tree.find(exp.Sum) and not any(map(_TOTALS.match, words)):
        yield Doubt("The draft adds rows up, and your words do not.")
    if {"average", "mean", "median"} & {*words} and "custom" in case.draft.check:
        named = any({"average", "mean", "median"} & {*parts(c.name)} for c in case.used)
        if not (named or case.tree.find(exp.AggFunc)):
            yield Doubt("The draft judges each row, and your words speak of the whole table.")
    tests = [test for test, _ in _tests(case.condition)]
    if isinstance(case.condition, exp.Or) and len(tests) == 2:
        one, other = tests
        alike = one.key == other.key and {*one.iter_expressions()} & {*other.iter_expressions()}
        if "not both" in case.words and not re.search(r"(must|can|may|should) not", case.words):
            if "or" in words:
                yield Doubt('Your words say "not both", but the draft passes a row with both.')
        elif alike and "and" in words and not any(map(_LOOSENS.fullmatch, words)):
            yield Doubt('Your words say "and", but the draft is content with either part.')


def _about_exemption(case: _Case) -> Iterator[Doubt]:
    """Checks that what follows "unless" lets a row pass, or keeps it out of the `where`."""
    if not (said := _EXEMPTION.search(case.words)):
        return
    [options], clause = case.draft.check.values(), f" {said[2]} "
    is_denied = bool(re.search(r" (not|no|neither) ", clause))
    verdicts = []
    tests = [*_tests(case.condition)] if case.condition.find(exp.Or) else []
    for test, denied in (*tests, *_tests(parse(options.get("where") or "NULL"), denied=True)):
        exempts = None
        values = (one.name.casefold() for one in test.iter_expressions() if one.key == "literal")
        if isinstance(test, _EQUALS + _DIFFERS) and any(f" {v} " in clause for v in values):
            exempts = isinstance(test, _EQUALS) != denied
        for sign, limit in _limits(test):
            bound = re.sub(rf" {re.escape(str(limit))} ", " # ", clause.replace(",", ""))
            if meant := next((s for s, words in _BOUNDS.items() if re.search(words, bound)), None):
                exempts = (sign[0] == meant[0]) != denied
        if exempts is not None:
            verdicts.append(exempts != is_denied)
    if verdicts and not any(verdicts):
        yield Doubt(
            f'This may be the wrong way round: it judges the rows that "{said[1]}" exempts.'
        )
    elif verdicts and not case.tree.find(exp.Coalesce, exp.NullSafeEQ, exp.NullSafeNEQ):
        yield Doubt(f'I took it that a blank may also meet "{said[0].strip()}".', is_warning=False)


def _about_sums(case: _Case) -> Iterator[Doubt]:
    words, tree = case.words, case.tree
    for said, meant, other in (
        ("lesser|lower|smaller|least|minimum", exp.Least, exp.Greatest),
        ("greater|higher|larger|greatest|maximum", exp.Greatest, exp.Least),
    ):
        if (
            (word := re.search(rf"the ({said}) of", words))
            and tree.find(other)
            and not tree.find(meant)
        ):
            yield Doubt(f'Your words say "{word[1]}", but the draft takes the other one.')
    is_one_way = len([*tree.find_all(*_SIGNS)]) == 1 and not tree.find(exp.Abs, exp.Greatest)
    if is_one_way and re.search(r"difference between|differs? (from|by)", words):
        yield Doubt("The draft limits the difference in one direction only.")
    for node in tree.find_all(exp.Add, exp.Sub, exp.Div):
        sides = [one.name for one in node.iter_expressions() if isinstance(one, exp.Column)]
        for name in (name for name in sides if name in case.data.contents and node.key != "div"):
            if case.data.contents[name].day_format == "%Y%m%d":
                yield Doubt(f"The draft counts with {name} as a number, which gives no days.")
        names = [
            [c.name.casefold() for c in side.find_all(exp.Column)]
            for side in node.iter_expressions()
        ]
        if [*map(len, names)] == [1, 1] and not node.find_ancestor(exp.Abs):
            left, right = (re.sub(r"[\W_]+", r"[\\W_]+", one) for [one] in names)
            if re.search(_BACKWARDS[node.key].format(left=left, right=right), words):
                yield Doubt(
                    f"Your words put the parts of `{to_sql(node)}` together in another way."
                )

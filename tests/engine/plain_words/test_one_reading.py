"""A draft means what its words do, or there is no draft.

Sentences are generated together with their meaning, and then changed in ways that a careless reader
would miss. Drafts and meanings are compared on rows that hold every boundary, and blanks.
"""

import random
from dataclasses import dataclass

import pytest

from tests.support.rule_registers import FIELDS, Judge, register_rules

NAMES = {short: name for name, short, *_ in FIELDS}
FIGURES = ["salary", "bonus", "loan", "arrears", "gross", "net"]
DAYS = ["joined", "leaving", "admitted", "discharged"]
CODES = {
    "purpose": ["1", "2", "3", "9"],
    "lien": ["1", "2", "3"],
    "status": ["Active", "Deferred", "Retired"],
    "mode": ["01", "02", "31"],
    "result": ["Positive", "Negative", "Void"],
}
BOUNDS = {
    "greater than": ">", "more than": ">", "above": ">", "in excess of": ">", "less than": "<",
    "below": "<", "at least": ">=", "greater than or equal to": ">=", "at most": "<=",
    "equal to or less than": "<=", "equal to": "=",
}  # fmt: skip
DAY_BOUNDS = {
    "after": ">", "later than": ">", "before": "<", "prior to": "<", "on or after": ">=",
    "on or before": "<=", "the same as": "=",
}  # fmt: skip
QUALIFIERS = [
    "approximately", "at year end", "on average", "in most cases", "excluding fees", "per annum",
    "(before tax)", "previous", "Original", "if applicable", "unless agreed", "or equivalent",
    "or thereabouts", "for new business", "in total", "respectively", "almost", "in GBP",
    "since the last return", "Limit", "except as noted", "(where known)", "by 10%", "no longer",
]  # fmt: skip


@dataclass(frozen=True)
class Clause:
    field: str
    said: str
    sql: str
    negated: bool = False

    @property
    def meaning(self):
        return f"{'NOT ' * self.negated}({self.sql})"

    @property
    def fact(self):
        return f"{NAMES[self.field]} is {'not ' * self.negated}{self.said}"

    def demand(self, chance):
        verbs = ["must not", "cannot", "may not"] if self.negated else ["must", "shall"]
        return f"{NAMES[self.field]} {chance.choice(verbs)} be {self.said}"


def sorts_of_test(chance):
    """Yields one test of each sort, as its field, its words and its SQL."""
    figure, other = chance.sample(FIGURES, 2)
    words, sign = chance.choice([*BOUNDS.items()])
    number = chance.choice(["0", "50", "100", "99.5", "1,000"])
    yield figure, f"{words} {number}", f"{figure} {sign} {number.replace(',', '')}"
    yield figure, f"{words} {NAMES[other]}", f"{figure} {sign} {other}"
    yield figure, f"{words} 50% of {NAMES[other]}", f"{figure} {sign} {other} / 2"
    yield figure, "between 50 and 100", f"{figure} BETWEEN 50 AND 100"
    yield figure, "zero or blank", f"{figure} = 0 OR {figure} IS NULL"
    day, other = chance.sample(DAYS, 2)
    words, sign = chance.choice([*DAY_BOUNDS.items()])
    yield day, f"{words} {NAMES[other]}", f"{day} {sign} {other}"
    yield day, f"{words} 31 January 2020", f"{day} {sign} '2020-01-31'"
    yield day, f"more than 30 days after {NAMES[other]}", f"{day} - {other} > 30"
    yield day, "blank", f"{day} IS NULL"
    yield day, "provided", f"{day} IS NOT NULL"
    code = chance.choice([*CODES])
    for size in (1, 2, 3):
        *most, last = values = chance.sample(CODES[code], size)
        listed = f"{', '.join(most)} or {last}" if most else last
        yield code, listed, f"{code}::TEXT IN ({', '.join(map(repr, values))})"
    yield "income", "NA", "income = 'NA'"


def clauses(chance):
    """Four clauses about four fields, each of which may have an added "not"."""
    found = {}
    while len(found) < 4:
        clause = Clause(*chance.choice([*sorts_of_test(chance)]), negated=chance.random() < 0.35)
        found[clause.field] = clause
    return found.values()


def clear_sentence(chance):
    first, second, third, fourth = clauses(chance)
    must, too = first.demand(chance), second.demand(chance)
    a, b, c, d = (clause.meaning for clause in (first, second, third, fourth))
    when, and_when = third.fact, fourth.fact
    return chance.choice(
        [
            (must, a),
            (f"{must} and {too}", f"{a} AND {b}"),
            (f"{must}. {too}", f"{a} AND {b}"),
            (f"{must} if {when}", f"imp({c}, {a})"),
            (f"{must}, except where {when}", f"sure({c}) OR {a}"),
            (f"{must} unless {when} and {and_when}", f"sure({c} AND {d}) OR {a}"),
            (f"Unless {when}, {must}", f"sure({c}) OR {a}"),
            (f"Where {when}, {must}", f"imp({c}, {a})"),
            (f"If {when} and {and_when}, then {must}", f"imp({c} AND {d}, {a})"),
            (f"If {when} or {and_when}, then {must}", f"imp({c} OR {d}, {a})"),
            (f"If {when}, then {must} and {too}", f"imp({c}, {a} AND {b})"),
            (f"If {when}, then {must} or {too}", f"imp({c}, {a} OR {b})"),
            (f"If {when}, then {must}, unless {and_when}", f"imp({c}, sure({d}) OR {a})"),
            (
                f"If {when}, then {must}; otherwise {too}",
                f"imp({c}, {a}) AND (sure({c}) OR {b})",
            ),
            (f"{must} if and only if {when}", f"({a}) = ({c})"),
            (f"Reject if {when} and {and_when}", f"NOT ({c} AND {d})"),
        ]
    )


def unclear_sentence(chance):
    first, second, third, fourth = clauses(chance)
    must, too = first.demand(chance), second.demand(chance)
    when, and_when = third.fact, fourth.fact
    return chance.choice(
        [
            when,
            f"{when} and {and_when}",
            f"{when} where {and_when}",
            f"{when} and {must}",
            f"{must} and {too} if {when}",
            f"{must} and {too}, unless {when}",
            f"If {when}, {and_when}, then {must}",
            f"If {when} and {and_when} or {second.fact}, then {must}",
            f"If {when} or {and_when} and {second.fact}, then {must}",
            f"If {when}, then {must}; {too}",
            f"If {when}, then {must}. {too}",
            f"If {when}, then {must}, and if {and_when}, then {too}",
            f"{NAMES[first.field]} need not be {first.said}",
        ]
    )


def qualified_sentence(chance):
    words = clear_sentence(chance)[0].split()
    words.insert(chance.randint(1, len(words)), chance.choice(QUALIFIERS))
    return " ".join(words)


@pytest.fixture(
    scope="module", params=["as read", pytest.param("registered as text", marks=pytest.mark.slow)]
)
def judge(request, tmp_path_factory):
    return Judge(tmp_path_factory.mktemp("return"), as_text=request.param != "as read")


def right_of(rules, judge):
    """How many are drafted right. None may be drafted wrong."""
    outcomes = judge.outcomes(rules)
    assert [(draft.words, draft.sql) for outcome, draft in outcomes if outcome == "wrong"] == []
    return sum(outcome == "right" for outcome, _ in outcomes)


def generated(seed, count):
    chance = random.Random(seed)
    clear = [clear_sentence(chance) for _ in range(count)]
    unclear = [(make(chance), "?") for make in (unclear_sentence, qualified_sentence) * count]
    return [(f"{words}.", meaning) for words, meaning in (*clear, *unclear)]


def test_a_generated_sentence_is_drafted_as_it_was_meant_or_not_at_all(judge):
    assert right_of(generated(seed=1, count=60), judge) >= 57


@pytest.mark.slow
def test_no_rule_in_the_style_of_a_rule_book_is_drafted_wrong(judge):
    assert right_of(register_rules(), judge) >= 325

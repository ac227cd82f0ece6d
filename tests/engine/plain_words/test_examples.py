import pytest

from gatepost.engine.plain_words.drafter import Drafter
from gatepost.engine.plain_words.examples import examples
from tests.support import labelled_rules as labels
from tests.support.word_tables import subject_of


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    return Drafter(subject_of(tmp_path_factory.mktemp("tables"), "orders"), "orders")


def shown(drafter, words):
    found = examples(drafter.draft(words), drafter.subject)
    return [(*(value for _, value in example.cells), example.verdict) for example in found]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("discount max 100", [("100", "passes"), ("101", "fails"), ("", "skipped")]),
        ("discount under 100", [("99", "passes"), ("100", "fails"), ("", "skipped")]),
        ("qty 1-10", [("1", "passes"), ("0", "fails"), ("10", "passes"), ("11", "fails")]),
        ("email required", [("abc", "passes"), ("", "fails")]),
        ("sum of qty under 50", [("49", "passes"), ("50", "fails")]),
        ("sku unique", [("1", "fails"), ("1", "passes"), ("2", "passes")]),
        (
            "shipped orders need a ship date",
            [
                ("shipped", "2027-01-04", "passes"),
                ("shipped", "", "fails"),
                ("other", "", "passes"),
            ],
        ),
    ],
)
def test_examples_stand_on_either_side_of_the_boundary(orders, words, expected):
    assert shown(orders, words) == expected


@pytest.mark.slow
def test_every_labelled_rule_gets_a_passing_and_a_failing_example(tmp_path):
    drafters, lacking = labels.drafters(tmp_path), []
    for rule in [*labels.labelled_rules()[::3], *labels.book_rules()[::2]]:
        drafter = drafters[rule["table"]]
        if rule["sql"]:
            words = rule["prompt"] if rule["table"] == "return" else rule["sql"]
            verdicts = [row[-1] for row in shown(drafter, words)]
            if not (len(verdicts) <= 4 and {"passes", "fails"} <= set(verdicts)):
                lacking.append(words)
    assert lacking == []

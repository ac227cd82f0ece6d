from pathlib import Path
from string import ascii_uppercase

import pytest

from gatepost.engine.plain_words.draft import tried
from gatepost.engine.plain_words.drafter import Drafter
from tests.support import labelled_rules as labels
from tests.support.word_tables import TABLES, subject_of


def phrasings():
    for line in Path(__file__).with_name("phrasings.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            table = line.strip("[]")
        elif not line.startswith("#"):
            yield table, *line.split(" => ")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    return {name: Drafter(subject_of(folder, name), name) for name in TABLES}


@pytest.fixture(scope="module")
def drafts(tables):
    """Each table's drafts are tried in one scan."""
    found = {}
    for name, drafter in tables.items():
        typed = [words for table, words, _ in phrasings() if table == name]
        read = tried([*map(drafter.read, typed)], drafter.subject)
        found[name] = dict(zip(typed, read, strict=True))
    return found


@pytest.mark.parametrize(
    ("table", "words", "expected"), [pytest.param(*case, id=case[1]) for case in phrasings()]
)
def test_words_give_their_meaning_or_no_draft(drafts, table, words, expected):
    found = drafts[table][words]
    if expected.startswith("?"):
        assert found.sql is None
        assert expected[2:] in f"{found.message} {found.help}"
    elif expected.startswith("unique "):
        key = expected.split()[1:]
        assert (list(found.check), list(found.columns)) == (["unique"], key)
    else:
        assert (found.sql or found.message) == expected


def test_words_that_fit_two_columns_are_reworded_with_the_answer(tables):
    asked = tables["staff"].draft("no missing emails")
    assert asked.candidates == ("Home Email", "Work Email")
    assert tables["staff"].draft(asked.reworded("Work Email")).sql == '"Work Email" IS NOT NULL'


def test_a_long_list_keeps_every_value(tables):
    codes = ["DE", "OR", "IN", "NO", *(f"{a}{b}" for a in "WXYZ" for b in ascii_uppercase[:24])]
    found = tables["orders"].draft(f"country in {', '.join(codes)} and qty > 0")
    assert found.sql == f"country IN ({', '.join(map(repr, codes))}) AND qty > 0"


@pytest.mark.slow
def test_no_labelled_rule_is_drafted_wrong(tmp_path):
    drafters, outcomes = labels.drafters(tmp_path), {}
    for rule in (*labels.labelled_rules(), *labels.terse_rules(drafters)):
        drafter = drafters[rule["table"]]
        found = drafter.draft(rule["prompt"])
        outcomes[rule["prompt"]] = labels.outcome(found, rule, drafter.subject)
    assert [words for words, outcome in outcomes.items() if outcome == "wrong"] == []
    assert list(outcomes.values()).count("right") >= 58


@pytest.mark.parametrize("columns", [{}, {"account": "id"}])
def test_a_code_that_ends_in_zero_is_not_shortened(tmp_path, columns):
    drafter = Drafter(subject_of(tmp_path, "t", "account\n4.10\n4.1\n4.2\n", **columns), "t")
    for words in ("must be 4.10 or 4.2", "must not be 4.10", "equals 4.10"):
        assert "Is 4.10 a code" in drafter.draft(f"account {words}").message
    assert "IN ('4.10', '4.2')" in drafter.draft('account must be "4.10" or "4.2"').sql

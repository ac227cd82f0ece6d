"""A rule book's wording flags the rows that its meaning does, however the columns were typed."""

import random
import re
from pathlib import Path

import duckdb
import pytest

from gatepost.engine.plain_words.draft import as_check
from gatepost.engine.plain_words.drafter import Drafter
from gatepost.engine.plain_words.examples import examples
from gatepost.engine.tables.sql import to_sql
from tests.support.labelled_rules import verdicts
from tests.support.word_tables import subject_of

CODES = ["1", "2", "9", "", ""]
CELLS = {
    "Ref": ["A1B2", "A1B2C3", "A1B2C3D", "A-12", ""],
    "Status": ["1", "2", "3", "1111", ""],
    **dict.fromkeys(("Reason: 1", "Reason: 2", "Reason: 3", "Outcome: 1", "Outcome: 2"), CODES),
    "Reason: Text for Code 9": ["see file", ""],
    "Pay": ["50", "100", "2000", "5000", "NA", ""],
    "Rate": ["0", "0.00", "4.5", "5", "12", "-1", "Waived", "NA", "tbc", ""],
    "Term": ["0", "2.5", "12", "24", "25", "NA", ""],
    "Start Date": ["20241231", "20250101", "20250615"],
    "End Date": ["20250101", "20270101", "20270102", "20251301", "2025011", "NA", ""],
    "Zip": ["01234", "01234", "01234-5678", "1234", "NA", ""],
    "Cover": ["7", "17", "70", "1;7", "7; 2", "1;2;3", "17;70", "1;2;3;7", "2;2", ""],
    "Grade": ["1", "2", "2.5", "x", ""],
    **dict.fromkeys(("In Day", "Out Day"), ("2026-01-01", "2026-01-02", "")),
    **dict.fromkeys(("In Time", "Out Time"), ("9:30", "10:15", "23:59", "")),
}
LINES = Path(__file__).with_name("formal.txt").read_text("utf-8").splitlines()[2:]
CASES = [(words, sql.strip()) for words, sql in zip(LINES[::2], LINES[1::2], strict=True)]


@pytest.fixture(scope="module", params=["as read", "registered as text"])
def returned(request, tmp_path_factory):
    chance, folder = random.Random(1), tmp_path_factory.mktemp("return")
    rows = [",".join(map(chance.choice, CELLS.values())) for _ in range(400)]
    types = {} if request.param == "as read" else dict.fromkeys(CELLS, "text")
    subject = subject_of(folder, "return", "\n".join([",".join(CELLS), *rows]), **types)
    with duckdb.connect() as db:
        db.read_csv(str(folder / "return.csv"), all_varchar=True).to_table("cells")
        yield Drafter(subject), db


@pytest.fixture(scope="module")
def flagged(returned):
    """By its words, whether each row breaks a rule that was drafted. One scan finds all."""
    drafter, _ = returned
    drafts = {words: draft for words, _ in CASES if (draft := drafter.read(words)).sql}
    holds = [to_sql(as_check(draft.check).holds(drafter.subject)) for draft in drafts.values()]
    return dict(zip(drafts, verdicts(holds, drafter.subject), strict=True))


@pytest.mark.parametrize(("words", "sql"), CASES, ids=[words[:60] for words, _ in CASES])
def test_formal_wording_gives_its_meaning_or_no_draft(returned, flagged, words, sql):
    if sql == "?":
        assert words not in flagged
        return
    sql = re.sub(r"\bN\(([^)]+)\)", r"try_cast(\1 AS DOUBLE)", sql)
    sql = re.sub(r"\bD\(([^)]+)\)", r"try_strptime(regexp_extract(\1, '^\\d{8}$'), '%Y%m%d')", sql)
    sql = re.sub(r"\bL\(([^)]+)\)", r"coalesce(string_split(replace(\1, ' ', ''), ';'), [])", sql)
    rows = returned[1].sql(f"SELECT ({sql}) IS FALSE FROM cells ORDER BY rowid").fetchall()
    assert (True,) in rows
    assert flagged[words] == tuple(broken for (broken,) in rows)


def test_a_bound_that_skips_words_says_so(returned):
    [doubt] = returned[0].draft("Rate must be at most 10.").doubts
    assert "Rows where Rate holds a word are skipped" in doubt.text
    assert returned[0].draft("If Rate is a number, then Rate must be at most 10.").doubts == ()


def test_an_if_not_that_skips_blanks_says_so(returned):
    [doubt] = returned[0].draft("When Status does not equal 1, Ref must be blank.").doubts
    assert "Rows where Status is blank are skipped" in doubt.text
    for words in (
        "Unless Status is 1, Ref must be blank.",
        "If Status is 1, Ref must not be blank.",
    ):
        assert returned[0].draft(words).doubts == ()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("* 'Years of service' must equal 1 or 2.", 'called "Years of service"'),
        ("When 'scheme: type' equals 1, Ref must be as agreed.", 'called "scheme: type"'),
        ("The Place of Birth must be as the trustees agreed.", 'called "Place of Birth"'),
        ("If Status equals 1, then tax_band must be sensible enough.", 'called "tax_band"'),
        ("'Ref' must equal 'prior ref'.", 'called "prior ref"'),
        ("Status must equal 1 (2 years) as a rule.", 'I stopped near "'),
        ("Cover must not contain duplicates.", "within one cell"),
        ("When present, Pay must be a number.", "Does NA count"),
    ],
)
def test_a_rule_that_is_not_drafted_is_told_the_cause(returned, words, cause):
    assert cause in returned[0].draft(words).message


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("Cover must contain 7 or 2.", "Cover lists 7 or 2"),
        ("Each value in Cover must be 1 or 2.", "Cover lists only values among 1, 2"),
        ("Cover must contain at most two values.", "Cover has at most 2 in its list"),
        ("In Day + In Time must be before Out Day + Out Time.", "In Day at In Time is before"),
    ],
)
def test_lists_and_times_are_read_back_and_shown(returned, words, said):
    draft = returned[0].draft(words)
    assert said in draft.read_back
    assert {"passes", "fails"} <= {one.verdict for one in examples(draft, returned[0].subject)}


def test_a_rule_keeps_its_meaning_when_the_next_delivery_is_typed_otherwise(tmp_path):
    words = "Rate must be a number greater than 0, Waived, or NA, and cannot be blank."
    deliveries = {"a": "1\n2,0", "b": "1\n2,NA\n3,\n4,0", "c": "Waived\n2,tbc\n3,NA"}
    drafters = [
        Drafter(subject_of(tmp_path, n, f"id,Rate\n1,{rows}\n")) for n, rows in deliveries.items()
    ]
    [sql] = {drafter.draft(words).sql for drafter in drafters}
    assert [drafter.draft(sql).result.violations for drafter in drafters] == [1, 2, 1]


@pytest.mark.parametrize(
    ("words", "broken"),
    [
        ("fee is required", 2),
        ("Fee must not be blank.", 1),
        ("Fee must be less than 5.", 1),
        ("Fee must not equal 7.", 1),
        ("Gross must equal Fee plus Tax.", 1),
    ],
)
def test_another_word_among_the_numbers_changes_no_other_rows_verdict(tmp_path, words, broken):
    rows = "Fee,Tax,Gross\n0.1,0.2,0.3\nNA,1,1\n7,1,9\n,1,1\n"
    deliveries = {"a": rows, "b": rows + "Waived,1,1\n"}
    drafters = [Drafter(subject_of(tmp_path, name, text)) for name, text in deliveries.items()]
    [sql] = {drafter.draft(words).sql for drafter in drafters}
    assert [drafter.draft(sql).result.violations for drafter in drafters] == [broken, broken]


def test_na_is_asked_about_where_a_registered_type_has_made_it_empty(tmp_path):
    subject = subject_of(tmp_path, "t", "id,Rate\n1,5\n2,NA\n", Rate="integer")
    assert "Register it as `text`" in Drafter(subject).draft("Rate must be 5 or NA.").message

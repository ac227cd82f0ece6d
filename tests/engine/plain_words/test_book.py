import threading

import pytest

from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.plain_words import book
from gatepost.engine.plain_words.book import BookRule, pasted, read_book, save_book, with_model
from gatepost.engine.plain_words.drafter import Drafter
from gatepost.engine.tables.reader import SourceFile
from tests.support.model_server import ModelServer, busy, rule_in, says, status
from tests.support.word_tables import subject_of


def read(folder, name, content):
    (path := folder / name).write_bytes(content.encode())
    return [(rule.id, rule.words) for rule in read_book(SourceFile(path, name))]


def test_a_text_file_as_people_save_it(tmp_path):
    text = "\ufeff# Pay\r\n\r\n- qty > 0\r\nV601-2: If a is 1,\r\n then b is 2\r\n3. Q1: max 5\r\n"
    assert read(tmp_path, "book.txt", text) == [
        ("3", "qty > 0"),
        ("V601-2", "If a is 1, then b is 2"),
        ("6", "Q1: max 5"),
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["R1: If a is 1, then:", "b must be 2."],
        ["R1: If a is 1, then:", "", "- b must be 2.", "", "- c must be 3."],
        ["If a is 1:", "b must be 2", "c must be 3"],
        ["If a is 1", "b must be 2"],
        ["b must be 2.", "", "Exception: a is 1."],
        ["b must be 2", "if a is 1"],
        ["b must be 2", "unless a is 1"],
        ["R1: b must be 2.", "Small firms are left out."],
    ],
)
def test_lines_that_may_be_one_rule_are_never_drafted_apart(lines):
    found = book.from_lines("\n".join([*lines, "R2: d must be 4."]))
    assert found[0].words == " ".join(filter(None, lines)).removeprefix("R1: ").replace("- ", "")
    assert [rule.words for rule in found[1:]] == ["d must be 4."]


@pytest.mark.parametrize(
    ("saved", "clean"),
    [
        ("* 'Pay' must **not** \r\nexceed 9.\n", "'Pay' must not exceed 9."),
        ("• *Pay* must _not_ be __blank__", "Pay must not be blank"),
        ("- a must be 1\n- b must be 2", "a must be 1. b must be 2"),
        ("1. a must be 1.\n2. b must be 2.", "a must be 1. b must be 2."),
        ("* a must be 1, or\n* b must be 2", "a must be 1, or b must be 2"),
        ("a must be one of:\n* 1\n* 2", "a must be one of: 1, 2"),
        ("total = a\n* b\n- c", "total = a * b - c"),
        ("a must be 1, 2 or\n3. b must be 2", "a must be 1, 2 or 3. b must be 2"),
        *((same, same) for same in ("count(*) > 1 and count(*) < 9", "a * b * c > a ** 2")),
        *((same, same) for same in ('a must not contain "**x**"', "a > 0 -- why\nAND b > 0")),
    ],
)
def test_markdown_and_wrapped_lines_in_a_cell_give_the_clean_words(tmp_path, saved, clean):
    cell = saved.replace('"', '""')
    assert read(tmp_path, "book.csv", f'id,rule\nA,"{cell}"\n') == [("A", clean)]


def test_a_markdown_list_with_bold_ids_and_wrapped_lines(tmp_path):
    text = "- **R1:** a must **not** be\n  blank.\n- b must be 1\nto 9.\n- c must be 3."
    assert read(tmp_path, "book.md", text) == [
        ("R1", "a must not be blank."),
        ("3", "b must be 1 to 9."),
        ("5", "c must be 3."),
    ]


def test_lines_that_stand_by_themselves_stay_apart():
    lines = ["Our rules:", "b must be 2", "Unless a is 1, c must be 3", "if shipped, d not null"]
    assert [rule.words for rule in book.from_lines("\n".join(lines))] == lines


def test_a_heading_over_rules_with_ids_stays_in_view():
    found = book.from_lines("For trucks:\nA1: b > 0\nA2: c > 0\n\nA3: d > 0")
    assert [rule.unread for rule in found[1:]] == [("For trucks:",), ("For trucks:",), ()]


@pytest.mark.parametrize("id_", ["A1", "b2", "v0123_h", "S.02.01", "EGDQ_0007"])
def test_ids_as_regulators_write_them(id_):
    assert book.from_lines(f"{id_}: qty > 0") == [BookRule(id_, "qty > 0", True)]


@pytest.mark.parametrize(
    ("header", "cell", "words", "unread"),
    [
        ("Severity", "Warning", "qty must be 1 (warning only).", ()),
        ("Edit type", "Non-blocking", "qty must be 1 (warning only).", ()),
        ("Severity", "Error", "qty must be 1.", ()),
        ("Severity", "Medium", "qty must be 1.", ("Severity: Medium",)),
        ("Applies when", "tier is Gold", "qty must be 1.", ("Applies when: tier is Gold",)),
        ("Segment", "Retail", "qty must be 1.", ("Segment: Retail",)),
        ("Notes", "Only for gifts", "qty must be 1.", ("Notes: Only for gifts",)),
        ("Legal reference", "Article 4", "qty must be 1.", ()),
    ],
)
def test_another_column_is_obeyed_or_kept_unless_it_only_describes(
    tmp_path, header, cell, words, unread
):
    (path := tmp_path / "book.csv").write_text(f"id,rule,{header}\nA,qty must be 1.,{cell}\n")
    [rule] = read_book(SourceFile(path, path.name))
    assert rule == BookRule("A", words, True, unread)
    save_book([(rule, "If it is unclear.")], rest := tmp_path / "rest.csv")
    [again] = read_book(SourceFile(rest, rest.name))
    assert all(said in again.words for said in (words, *unread)) and not again.unread


def test_a_table_keeps_its_ids_as_they_are_written(tmp_path):
    text = 'ID;Rule;Owner\n1.10;"qty > 0,\nalways";x\n007;price > 0;y\n'
    assert read(tmp_path, "book.csv", text) == [("1.10", "qty > 0, always"), ("007", "price > 0")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("book.csv", "id,text\n1,qty > 0\n", 'no column "rule"'),
        ("book.csv", "id,rule\nA,qty > 0\nA,qty < 9\n", 'the id "A" 2 times'),
        ("book.txt", "\n# Nothing yet\n", "holds no rules"),
        ("book.txt", "qty > 0\n" * 2001, "more than 2,000"),
    ],
    ids=["no rules column", "repeated id", "empty", "too long"],
)
def test_a_book_that_cannot_be_read_says_why(tmp_path, name, content, message):
    with pytest.raises(Refused, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize("name", ["rest.txt", "rest.csv"])
def test_what_is_saved_is_read_again(tmp_path, name):
    rules = [BookRule("V601", 'a, "b"', True), BookRule("2", "c or d")]
    save_book([(rule, "Why.") for rule in rules], tmp_path / name)
    assert read_book(SourceFile(tmp_path / name, name)) == rules


def test_one_rule_may_span_lines():
    assert pasted("qty\n> 0") is None and pasted("if a is 1\nthen b is 2") is None
    assert len(pasted("qty > 0\nprice > 0")) == len(pasted("- qty > 0\n- price > 0")) == 2


@pytest.fixture(scope="module")
def unread(tmp_path_factory):
    drafter = Drafter(subject_of(tmp_path_factory.mktemp("tables"), "orders"))
    return [(drafter, drafter.read(f"qty tops out at {n}")) for n in range(10, 22)]


def test_the_model_is_asked_a_few_at_a_time_and_again_after_a_rate_limit(unread):
    together, seats = threading.Barrier(4, timeout=20), threading.Semaphore(4)

    def answer(request):
        assert seats.acquire(blocking=False)
        together.wait()
        seats.release()
        return says(f"qty <= {rule_in(request).split()[-1]}")

    seen = []
    with ModelServer(busy(0.05), answer=answer) as server:
        drafts = with_model(unread, server.model(), lambda *step: seen.append(step))
    assert [draft.sql for draft in drafts] == [f"qty <= {n}" for n in range(10, 22)]
    assert len(server.requests) == 13 and seen[-1] == ("Asking the model", 11, 12)


def test_a_server_that_keeps_failing_is_not_asked_for_every_rule(unread):
    with ModelServer(answer=lambda _: status(401)) as server:
        drafts = with_model(unread, server.model(), lambda *_: None)
    assert all("answered 401" in draft.message for draft in drafts)
    assert len(server.requests) < 3 + book.MODEL_CALLS_AT_ONCE


def test_a_rule_of_joined_lines_says_that_they_were_joined():
    joined, alone = book.from_lines("A1: qty > 0\nprice > 0\nsku unique\nA2: cost > 0")
    assert joined.joining.startswith("I took 3 lines as one rule") and not alone.joining
    assert "2 lines" in BookRule("1", "A1: qty > 0\n\nprice > 0").joining


@pytest.mark.parametrize("above", ["R1: Paid must be positive.", "A1: If a is 1,", "qty > 0"])
@pytest.mark.parametrize("gap", [": ", ":", ":\n", "\t"])
@pytest.mark.parametrize("words", ["At most 5 rows per Section.", "At least 1 row.", "If a is 1"])
def test_a_line_with_an_id_starts_a_rule(above, gap, words):
    assert book.from_lines(f"{above}\nR2{gap}{words}")[1:] == [BookRule("R2", words, True)]


def test_a_label_is_a_column_only_outside_the_books_series_of_ids():
    found = book.from_lines("R1: qty > 0\nR2: must be unique\nQ1: max 5")
    assert [(one.id, one.words) for one in found[1:]] == [
        ("R2", "must be unique"),
        ("3", "Q1: max 5"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,rule\r\nR1,a must be 1–4.\r\n".encode("cp1252"), "text. Save it as CSV UTF-8."),
        ("id,rule\nR1,a > 0\n".encode("utf-16-le"), "text. Save it as CSV UTF-8."),
        (b"id,rule\nR1,a > 0\nR2,a must be 1, 2\nR3,a > 0\n", "Put quotes around values"),
        (b"id,rule\nR1,a > 0\nid,rule\nR2,a > 1\n", "the header comes again"),
        (b"id,rule,rule\nR1,a > 0,b > 0\n", "Rename one of them"),
        (b'id,rule\nR1,"a" must be 1\n', "closing quote"),
    ],
)
def test_an_unreadable_book_is_not_told_to_set_an_option(tmp_path, content, cause):
    (path := tmp_path / "book.csv").write_bytes(content)
    with pytest.raises(GatepostError) as refusal:
        read_book(SourceFile(path, path.name))
    assert cause in refusal.value.message
    assert "`" not in refusal.value.message

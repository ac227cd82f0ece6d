import csv
import io

import pytest

from tests.support.labelled_rules import DATA
from tests.support.model_server import ModelServer, says
from tests.support.projects import BAD, gatepost

KEYS = {"status", "sql", "read_back", "rows", "violations", "message"}


def edits(project):
    return project.restart().project().pipeline("sales").edits


def test_a_file_needs_no_project_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "sales.csv").write_text(BAD)
    done = gatepost("rule", "sales.csv", "no negative amounts", "--json")
    assert done.code == 0
    assert {key: done.json[key] for key in KEYS} == {
        "status": "drafted",
        "sql": "amount >= 0",
        "read_back": "A row passes when amount is at least 0.",
        "rows": 3,
        "violations": 1,
        "message": "On sales.csv: broken by 1 of 3 rows (33.33%).",
    }
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]
    assert "-20.00" in gatepost("rule", "sales.csv", "no", "negative", "amounts").out
    assert gatepost("rule", "sales.csv", "amount > 0", "--apply").code == 2


@pytest.mark.parametrize(
    ("words", "status", "code"),
    [("amount max 15", "drafted", 0), ("margin max 5", "question", 0), ("drop it", "refused", 2)],
)
def test_without_apply_nothing_is_saved(project, words, status, code):
    done = project.cli("rule", "sales", words, "--json")
    assert (done.json["status"], done.code) == (status, code)
    assert set(done.json) >= KEYS and edits(project) == ()


def test_apply_needs_a_member_and_a_draft(project):
    assert "--as" in project.cli("rule", "sales", "amount max 15", "--apply").err
    assert project.cli("rule", "sales", "margin max 5", "--apply", "--as", "analyst").code == 2
    assert edits(project) == ()
    done = project.cli("rule", "sales", "amount max 15", "--apply", "--as", "analyst", "--json")
    assert (done.code, done.json["applied"]) == (0, True)
    assert project.run().status == "paused"


def test_the_model_comes_from_the_projects_env_file(project):
    with ModelServer(says("amount <= 100")) as server:
        project.write(".env", "\n".join(f"{name}={value}" for name, value in server.env().items()))
        done = project.cli("rule", "sales", "we would hate to see an amount of more than 100")
    assert "amount is at most 100" in done.out and "by the model" in done.out


@pytest.mark.parametrize(
    ("keys", "saved"),
    [
        pytest.param("\n", [], id="enter discards"),
        pytest.param(" \nd\n", [], id="a space is no choice"),
        pytest.param("e\namount max 25\na\nnobody\na\nanalyst\n", ["amount <= 25"], id="edit"),
        pytest.param("m\ntotals\ne\nrevenue > 1\na\nanalyst\n", [None, "revenue > 1"], id="move"),
    ],
)
def test_at_a_terminal_it_asks_what_to_do(project, monkeypatch, keys, saved):
    monkeypatch.setattr("gatepost.bot.cli.commands.rule.is_interactive", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO(keys))
    assert project.cli("rule", "sales", "amount max 15").code == 0
    assert [edit.options.get("sql") for edit in edits(project)] == saved


@pytest.fixture
def postage_model(project):
    with ModelServer(answer=lambda _: says("amount <= 20")) as server:
        project.write(".env", "\n".join(f"{name}={value}" for name, value in server.env().items()))
        yield


def test_a_draft_with_doubts_is_shown_and_applied_only_when_the_person_says_so(
    project, postage_model
):
    command = ("rule", "sales", "postage tops out at 20", "--apply", "--as", "analyst")
    done = project.cli(*command, "--json")
    assert (done.code, done.json["status"], done.json["applied"]) == (2, "drafted", False)
    assert done.json["doubts"] == ['I took "postage" to mean amount.'] and edits(project) == ()
    assert done.json["examples"][:2] == [
        {"row": {"amount": "20"}, "verdict": "passes"},
        {"row": {"amount": "21"}, "verdict": "fails"},
    ]
    assert project.cli(*command, "--despite-doubts").code == 0
    assert len(edits(project)) == 1


def test_the_sample_rule_book_gives_its_labelled_counts():
    done = gatepost(
        "rule", str(DATA / "return.csv"), "--from", str(DATA / "rule-book.csv"), "--json"
    )
    with (DATA / "rule-book.csv").open(encoding="utf-8") as file:
        labelled = [(row["id"], int(row["violations"])) for row in csv.DictReader(file)]
    assert [(draft["id"], draft["violations"]) for draft in done.json] == labelled


BOOK = "R01: amount max 15\n\n# Optional\nR02: postage tops out at 20\nR03: delete old rows\n"


def test_a_book_applies_the_rules_without_doubts_and_saves_the_rest(
    project, postage_model, tmp_path
):
    (book := tmp_path / "book.txt").write_text(BOOK)
    command = ("rule", "sales", "--from", str(book), "--apply", "--as", "analyst")
    done = project.cli(*command, "--save-rest", str(tmp_path / "rest.csv"))
    assert (
        "Drafted 2 of 3 rules, 1 with doubts" in done.out and "because of doubts: R02" in done.out
    )
    assert [edit.address.id for edit in edits(project)] == ["R01"]
    rest = project.cli("rule", "sales", "--from", str(tmp_path / "rest.csv"), "--json").json
    assert [(draft["id"], draft["words"]) for draft in rest] == [("R03", "delete old rows")]
    assert project.cli(*command).code == 0
    assert project.cli(*command, "--only", "R02").code == 2
    assert project.cli(*command, "--only", "R02", "--despite-doubts").code == 0
    assert [edit.address.id for edit in edits(project)] == ["R01", "R02"]
    assert 'no rule "R9"' in project.cli(*command, "--only", "R9").err
    book.write_text(BOOK.replace("max 15", "max 16"))
    changed = project.cli(*command, "--json")
    assert changed.code == 2 and "gatepost export" in changed.json[0]["message"]


def test_a_book_holds_back_all_that_it_shows_as_a_doubt(project, tmp_path):
    (book := tmp_path / "book.csv").write_text(
        "id,rule,Severity,Applies when,Owner\n"
        "A,amount must be at most 99.,Warning,,Finance\n"
        "B,amount must be at least 999.,Error,,Finance\n"
        "C,amount must be at most 98.,Error,it is a gift,Finance\n"
    )
    command = ("rule", "sales", "--from", str(book), "--apply", "--as", "analyst")
    assert "Drafted 3 of 3 rules, 2 with doubts" in project.cli(*command).out
    assert [(e.address.id, e.options["severity"]) for e in edits(project)] == [("A", "warn")]
    drafts = project.cli(*command, "--json").json
    assert "every row" in drafts[1]["doubts"][0] and "it is a gift" in drafts[2]["doubts"][0]
    assert drafts[0]["examples"][0] == {"row": {"amount": "99"}, "verdict": "passes"}


def test_an_id_that_the_data_also_has_is_a_doubt(tmp_path):
    (data := tmp_path / "pay.csv").write_text("grade,pay\nB2,5\nC1,7\n")
    (book := tmp_path / "book.txt").write_text("A1: pay max 9\nB2: pay max 8\n")
    drafts = gatepost("rule", str(data), "--from", str(book), "--json").json
    assert [len(draft["doubts"]) for draft in drafts] == [0, 1]


@pytest.mark.parametrize(("keys", "saved"), [("\n", []), ("R7\nR02\nanalyst\n", ["R02"])])
def test_at_a_terminal_a_book_asks_which_to_apply(
    project, postage_model, monkeypatch, tmp_path, keys, saved
):
    monkeypatch.setattr("gatepost.bot.cli.commands.rule_book.is_interactive", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO(keys))
    (book := tmp_path / "book.txt").write_text(BOOK)
    assert project.cli("rule", "sales", "--from", str(book)).code == 0
    assert [edit.address.id for edit in edits(project)] == saved

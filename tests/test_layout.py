"""Rules about the source that the import contracts cannot express."""

import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for folder in ("bot", "engine")
    for path in (ROOT / folder).rglob("*.py")
}


def using(*tables):
    names = "|".join(tables)
    in_sql = (
        rf'\b(from|join|into|update) ({names})( [a-z]\b| where| set| order| indexed| join|\n|")'
    )
    sql = rf'{in_sql}|store\.\w+\(\s*"({names})"'
    return {path.rpartition("/")[0] for path, text in SOURCE.items() if re.search(sql, text)}


def test_sql_on_the_tables_of_runs_has_one_home():
    tables = ("runs", "steps", "controls", "holds", "votes", "run_files", "baselines", "ledger")
    assert using(*tables) == {"engine/history", "engine/store/migrations"}


def test_threads_have_one_home():
    assert using("problems", "problem_cases", "alarms") == {
        "engine/notices",
        "engine/store/migrations",
    }


def test_no_two_public_classes_share_a_name():
    names = Counter(
        node.name
        for text in SOURCE.values()
        for node in ast.parse(text).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, times in names.items() if times > 1] == []


def test_tests_import_nothing_from_the_benchmarks():
    tests = [path for path in (ROOT / "tests").rglob("*.py") if "benchmarks" not in path.parts]
    pattern = re.compile(r"^\s*(from|import) tests\.benchmarks", re.MULTILINE)
    assert [path.name for path in tests if pattern.search(path.read_text())] == []

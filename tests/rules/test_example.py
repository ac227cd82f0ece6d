from bot.cli.demo import EXAMPLE
from engine.project.lint import all_mistakes
from engine.workspace import Workspace


def test_the_example_project_has_no_mistakes(tmp_path):
    ws = Workspace(EXAMPLE, tmp_path)
    assert set(ws.project().pipelines) == {"sales", "claims"}
    assert all_mistakes(ws.project(), ws.now().date()) == []

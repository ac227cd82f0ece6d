from gatepost.bot.cli.commands.demo import EXAMPLE
from gatepost.engine.project.lint import all_mistakes
from gatepost.engine.workspace import Workspace


def test_the_example_project_has_no_mistakes(tmp_path):
    ws = Workspace(EXAMPLE, tmp_path)
    assert set(ws.project().pipelines) == {"sales", "claims"}
    assert all_mistakes(ws.project(), ws.now().date()) == []

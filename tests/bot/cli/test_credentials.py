import pytest

from gatepost.engine.history import credentials
from gatepost.engine.workspace import Workspace


def test_a_token_is_shown_once_listed_and_revoked(project):
    made = project.cli("token", "create", "airflow", "--as", "finance-lead", "--pipeline", "sales")
    secret, ws = made.out.strip(), Workspace(project.folder)
    assert credentials.verify(ws, "token", secret).pipelines == ("sales",)
    listed = project.cli("token", "list").out
    assert "airflow" in listed and secret not in listed
    assert "already" in project.cli("token", "create", "airflow", "--as", "finance-lead").err
    assert "only an admin" in project.cli("token", "revoke", "airflow", "--as", "analyst").err
    assert project.cli("token", "revoke", "airflow", "--as", "controller").code == 0
    assert project.cli("token", "list", "--json").json == []
    trail = project.cli("audit", "--json")
    assert [entry["action"] for entry in trail.json] == ["create_token", "revoke_token"]
    assert secret not in trail.out


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("token create airflow --as analyst", "only an admin"),
        ("token create a/b --as controller", "Name a token"),
        ("token create dbt --as controller --pipeline sale", 'Did you mean "sales"?'),
        ("token create dbt --as controller --expires never", "not a duration"),
        ("token revoke dbt --as controller", 'no token "dbt"'),
        ("login", "Say who you are"),
        ("logout", "Say who you are"),
        ("logout analist --as controller", 'Did you mean "analyst"?'),
    ],
)
def test_refusals(project, command, words):
    outcome = project.cli(*command.split())
    assert outcome.code == 2 and words in outcome.err

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from gatepost.bot.cli.remote import run_on_server
from gatepost.engine.history import credentials
from gatepost.engine.runs.decisions import approve, reject
from tests.support.projects import BAD, GOOD, LEAD, gatepost
from tests.support.site import NO_SLACK
from tests.support.smtp import free_port


@pytest.fixture
def remote(site, monkeypatch):
    token = credentials.create_token(site.project.ws, LEAD, "airflow", [], timedelta(days=1))
    monkeypatch.setenv("GATEPOST_TOKEN", token)
    return lambda *more: gatepost("run", "sales", "--server", site.url, "--json", *more)


@pytest.mark.parametrize(
    ("text", "code", "status"),
    [(GOOD, 3, "waiting"), (BAD, 1, "paused"), ("a,b\n1,2,3\n", 2, "failed")],
    ids=["waiting", "paused", "failed"],
)
def test_an_uploaded_file_exits_as_a_local_run_does(remote, tmp_path, text, code, status):
    (file := tmp_path / "my extract #1.csv").write_text(text)
    outcome = remote("--source", file, "--batch", "2027-01-04")
    assert (outcome.code, outcome.json["status"], outcome.json["batch"]) == (
        code,
        status,
        "2027-01-04",
    )


@pytest.mark.parametrize(("decide", "code"), [(approve, 0), (reject, 1)])
def test_wait_ends_with_the_decision(site, remote, decide, code):
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(remote, "--wait", "--timeout", "1m")
        site.mailbox.wait_for("lead@example.com")
        decide(site.project.ws, 1, LEAD, "looked at it")
        site.server.wake()
    assert waiting.result().code == code
    assert (site.project.output() is not None) == (code == 0)


def test_wait_outlasts_a_restart(site, remote):
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(remote, "--wait", "--timeout", "1m")
        site.mailbox.wait_for("lead@example.com")
        port = site.server.config.port
        site.stop()
        approve(site.project.ws, 1, LEAD)
        site.start("http", **NO_SLACK, PORT=str(port))
    assert waiting.result().json["status"] == "succeeded"


def test_a_timeout_leaves_the_run_waiting(site, remote, capsys):
    site.run()
    run = run_on_server(site.url, "sales", wait=True, timeout=timedelta(seconds=0.2))
    assert run["status"] == "waiting" and f"{site.url}/runs/1" in capsys.readouterr().err


def test_each_refusal_says_what_to_mend(site, remote, monkeypatch):
    def refusal(*more):
        outcome = remote(*more)
        assert outcome.code == 2
        return outcome.json["message"]

    assert "absent.csv" in refusal("--source", "absent.csv")
    assert "no business date" in refusal("--batch", "")
    assert "cannot be reached" in refusal("--server", f"http://127.0.0.1:{free_port()}")
    assert "not as this version of Gatepost" in refusal("--server", f"{site.url}/elsewhere")
    with monkeypatch.context() as older:
        older.setattr("gatepost.bot.web.api.served_run_json", lambda *_: {"id": 1, "steps": []})
        assert "not older than this command" in refusal()
    assert "takes an address" in refusal("--server", "127.0.0.1")
    monkeypatch.setattr("gatepost.bot.cli.remote.THIS_MACHINE", ())
    assert "in clear" in refusal()
    monkeypatch.setenv("GATEPOST_ALLOW_HTTP", "1")
    monkeypatch.setenv("GATEPOST_TOKEN", "wrong")
    assert "expired or revoked" in refusal()
    monkeypatch.delenv("GATEPOST_TOKEN")
    assert "Set GATEPOST_TOKEN" in refusal()

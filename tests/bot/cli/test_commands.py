import json
import os
import pty
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import GATEPOST, flights_file
from tests.support.projects import BAD, gatepost

RUN_KEYS = {"id", "pipeline", "batch", "status", "flagged", "message", "steps", "controls"}
CHECK_KEYS = {
    "id",
    "type",
    "column",
    "condition",
    "status",
    "measured",
    "violations",
    "skipped",
    "message",
}


def test_check_on_real_flights(tmp_path):
    (tmp_path / "checks.yml").write_text(
        """
        read: {empty_values: [NA]}
        checks:
          - value_range: {column: dep_delay, at_most: 180, tolerance: 1}
          - value_range: {column: dep_delay, at_most: 180, tolerance: 5}
        """
    )
    outcome = gatepost("check", flights_file(), "checks.yml", "--json")
    report = outcome.json
    assert (outcome.code, report["status"], report["rows"]) == (1, "failed", 336776)
    assert [(c["status"], c["violations"]) for c in report["checks"]] == [
        ("failed", 3893),
        ("passed", 3893),
    ]
    assert report["checks"][0].keys() == CHECK_KEYS | {
        "undecided",
        "accepted",
        "severity",
        "standing",
        "words",
        "rule",
        "low",
        "high",
    }
    assert report["checks"][0]["measured"] == 100 * 3893 / 336776


@pytest.mark.parametrize(
    ("data", "column", "code", "said"),
    [
        ("a\n1\n", "a", 0, "1 of 1 check passed"),
        ("a\n1\n1\n", "a", 1, "1 duplicate in 2 rows"),
        ("amount,b\n1,2\n", "amout", 2, 'Did you mean "amount"?'),
        ("a,b\n1,2\n3,4\n5,6,7\n", "a", 2, "line 4"),
    ],
)
def test_check_exit_codes(data, column, code, said):
    Path("t.csv").write_text(data)
    Path("c.yml").write_text(f"checks: [{{unique: {{column: {column}}}}}]")
    outcome = gatepost("check", "t.csv", "c.yml")
    assert (outcome.code, said in outcome.out + outcome.err) == (code, True)


def test_a_run_from_pause_to_publish(project):
    project.write("sales.csv", BAD)
    paused = project.cli("run", "sales", "--json")
    assert (paused.code, paused.json["status"]) == (1, "paused")
    assert paused.json.keys() >= RUN_KEYS
    assert [step["checks"] is None for step in paused.json["steps"]] == [False, True, True, True]
    assert "-20.00" in project.cli("rows", 1, "quality", "--failing").out
    over_the_source = project.cli(
        "rows", 1, "quality", "--failing", "--output", project.folder / "sales.csv"
    )
    assert (over_the_source.code, (project.folder / "sales.csv").read_text()) == (2, BAD)
    assert project.cli("release", 1, "--as", "analyst", "--reason", "A refund").code == 3
    status = project.cli("status", "--json").json
    assert (status["attention"][0]["kind"], status["pipelines"][0]["run"]["status"]) == (
        "request",
        "waiting",
    )
    assert "Waiting for approval at step 3 of 4" in project.cli("status").out
    assert project.cli("show", 1).code == 0
    assert project.cli("approve", 1, "--as", "finance-lead").code == 0
    assert project.output() == [["DE", "15.50"], ["FR", "-20.00"]]
    assert project.cli("rerun", "sales", "--from", "publish", "--as", "analyst").code == 3
    [entry] = [e for e in project.cli("audit", "--json").json if e["action"] == "approve"]
    assert (entry["member"], entry["via"]) == ("finance-lead", "terminal")
    assert entry["system_user"]


@pytest.mark.parametrize("decision", ["reject", "cancel"])
def test_an_ended_run_exits_1(project, decision):
    project.cli("run", "sales")
    assert project.cli(decision, 1, "--as", "analyst", "--reason", "No").code == 1


def test_a_check_in_error_and_a_failed_run_exit_2(project):
    project.edit("sales.yml", "column: amount", "column: amout")
    outcome = project.cli("run", "sales", "--json")
    assert (outcome.code, outcome.json["status"]) == (2, "paused")
    project.write("sales.csv", "")
    outcome = project.cli("run", "sales", "--json")
    assert (outcome.code, outcome.json["status"]) == (2, "failed")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("run sails", 'Did you mean "sales"?'),
        ("run sales --batch tomorrow", "no business date"),
        ("run sales --env prod", "production"),
        ("run sales --set min_rows", "a name and a value"),
        ("run sales --as nobody", "not a member"),
        ("run sales --source nowhere.csv", "nowhere.csv"),
        ("run sales --wait --timeout soon", "not a duration"),
        ("run sales --nope", "--nope"),
        ("approve 1", "--as"),
        ("approve 99999999999999999999999 --as analyst", "no run"),
        ("approve one --as analyst", "RUN"),
        ("status --at noon", "no time"),
    ],
)
def test_a_refusal_is_one_json_value(project, arguments, said):
    outcome = project.cli(*arguments.split(), "--json")
    assert (outcome.code, outcome.json["status"], outcome.json.keys()) == (
        2,
        "refused",
        {"status", "message"},
    )
    assert said in outcome.json["message"]


def test_validate_leaves_no_state(project):
    assert project.cli("validate").code == 0
    project.edit("sales.yml", "source", "sorce")
    outcome = project.cli("validate")
    assert (outcome.code, "sales.yml:1" in outcome.err) == (2, True)
    assert not project.ws.state.exists()


def test_the_project_and_its_state_come_from_the_environment(project, tmp_path):
    Path(".env").write_text(
        f"GATEPOST_RULES={project.folder}\nGATEPOST_STATE=kept\nGATEPOST_ENV=production\n"
    )
    assert gatepost("run", "sales").code == 1
    assert ((tmp_path / "kept/state.db").exists(), project.ws.state.exists()) == (True, False)


def test_cells_cannot_steer_the_terminal(project):
    project.write("sales.csv", "country,amount\n\x1b[2J[bold]x,1\nDE,2\n")
    project.cli("run", "sales")
    assert "�[2J[bold]x" in project.cli("rows", 1, "source").out


def test_wait_stays_until_somebody_decides(project):
    command = [GATEPOST, "run", "sales", "--wait", "--json", "--rules", project.folder]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as waiting:
        assert "Waiting for approval" in waiting.stderr.readline()
        assert "No server is running" in waiting.stderr.readline()
        project.cli("approve", 1, "--as", "analyst")
        assert (json.load(waiting.stdout)["status"], waiting.wait()) == ("succeeded", 0)


def test_the_demo_stops_at_the_gate_and_its_command_approves(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("GATEPOST_STATE", str(tmp_path / "real-state"))
    demo = gatepost("demo")
    assert (demo.code, "2 rows quarantined" in demo.out, "3 rows against" in demo.out) == (
        0,
        True,
        True,
    )
    assert "1 warning" in demo.out and "SO-1016" in demo.out
    [output] = [folder / "out/revenue.csv" for folder in tmp_path.glob("gatepost-demo-*")]
    assert not output.exists()
    state, _, *arguments = shlex.split(demo.out.splitlines()[-1])
    monkeypatch.setenv(*state.split("="))
    assert gatepost(*arguments).code == 0
    assert output.read_text().startswith("country,revenue\nDE,")
    assert not (tmp_path / "real-state").exists()


@pytest.mark.slow
def test_the_demo_at_a_terminal(tmp_path):
    keyboard, terminal = pty.openpty()
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [GATEPOST, "demo"], stdin=terminal, stdout=terminal, stderr=terminal, env=env
    ) as demo:
        os.write(keyboard, b"a\n")
        screen = b""
        while b"gatepost init FILE" not in screen:
            screen += os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(terminal)
    assert (demo.returncode, b"country,revenue" in screen) == (0, True)


def test_each_batch_of_a_day_gets_its_own_file_and_an_absent_one_is_no_pass(project):
    names = "files: 'c_{date}.csv', date_format: '%Y%m%d_%H%M'"
    feed = f"{{folder: in, {names}, settle_seconds: 0, since: 2026-03-02}}"
    project.write("c.yml", f"feed: {feed}\nsteps: [{{name: out, output: 'out/{{date}}.csv'}}]")
    for time in ("0000", "1200"):
        project.write(f"in/c_20260302_{time}.csv", "a\n1\n")
    assert [project.cli("run", "c", "--json").json["status"] for _ in range(3)] == [
        "succeeded",
        "succeeded",
        "idle",
    ]
    assert sorted(path.name for path in project.folder.glob("out/*")) == [
        "2026-03-02T0000.csv",
        "2026-03-02T1200.csv",
    ]
    assert project.cli("run", "c", "--batch", "2026-03-03").code == 2


def test_a_header_is_not_skipped_as_a_title(project):
    project.write("sales.csv", "place\nParis, France\nRome, Italy\n")
    outcome = project.cli("run", "sales", "--json")
    assert (outcome.json["steps"][0]["status"], "Paris" in outcome.out) == ("not_run", False)

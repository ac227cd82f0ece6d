import asyncio
import os
import shlex
import signal
import socket
import threading
from datetime import timedelta
from pathlib import Path

import pytest

from gatepost.bot.server.scheduler import Scheduler
from gatepost.engine.history.audit import trail
from gatepost.engine.history.records import history, latest_run
from gatepost.engine.runs.schedule import due_slots
from gatepost.engine.runs.start import start_run
from gatepost.engine.workspace import system_clock
from tests.support.flights import BY_ORIGIN, add_flights
from tests.support.processes import run_process, serving
from tests.support.projects import OPERATOR
from tests.support.slack import FakeSlack


@pytest.fixture
def slack():
    with FakeSlack() as slack:
        yield slack


@pytest.mark.slow
def test_real_flights_from_the_schedule_through_a_kill_to_the_output(project, slack):
    ops = slack.add_channel("data-ops")
    lead, outsider = slack.add_person("U01LEAD"), slack.add_person("U09OUTSIDE")
    add_flights(project)
    # The schedule was last looked at over a month ago, so a slot is due.
    project.clock.now = system_clock() - timedelta(days=40)
    due_slots(project.ws, project.ws.project())

    with serving(project.folder, slack.env()):
        request = ops.wait_for("Approval needed")
    run = latest_run(project.ws, "flights")
    assert (run.trigger, run.status, project.output("out/flights.csv")) == (
        "schedule",
        "waiting",
        None,
    )
    assert [(c.violations, c.skipped) for c in run.steps[0].checks] == [
        (None, None),
        (8255, 0),
        (2512, 0),
        (3893, 8255),
        (4, 9430),
    ]
    assert "336,752" in request.text

    project.write("flights.csv.zip", "overwritten")
    with serving(project.folder, slack.env()) as server:
        slack.wait_until_connected(2)
        outsider.click(request, "Approve")
        outsider.wait_for_reply("only members")
        assert latest_run(project.ws, "flights").status == "waiting"
        lead.click(request, "Approve")
        slack.wait(lambda: "Approved by finance-lead" in request and "Published" in request)
        assert server.health()["status"] == "ok"
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait() == 0

    assert project.output("out/flights.csv") == BY_ORIGIN
    assert (len(history(project.ws, "flights")), len(ops.messages)) == (1, 1)
    assert [entry.action for entry in trail(project.ws)] == ["run", "request", "approve", "publish"]


def test_a_broken_edit_is_reported_while_the_server_carries_on(project, slack):
    ops = slack.add_channel("data-ops")
    with serving(project.folder, slack.env()) as server:
        project.edit("sales.yml", "row_count", "row_cuont")
        assert "sales.yml:6" in server.wait_for_log("row_cuont")
        assert "last good definition stays" in ops.wait_for("has a mistake")
        assert server.url in project.cli("login", "--as", "analyst").out
        second = run_process("serve", "--port", "0", "--rules", project.folder)
        assert (second.returncode, "Another `gatepost serve`" in second.stderr) == (2, True)


def test_a_step_at_work_neither_blocks_the_server_nor_survives_its_kill(project, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    project.write(
        "slow.py", f"def slow(frame):\n    open({str(pipe)!r}).read()\n    return frame\n"
    )
    project.write("slow.yml", "source: sales.csv\nsteps: [{name: slow, python: 'slow.py:slow'}]")
    start_run(project.ws, "slow", OPERATOR)
    with serving(project.folder) as server:
        writer = pipe.open("wb", buffering=0)
        assert server.health()["scheduler"]["ok"]
    with pytest.raises(BrokenPipeError), writer:
        while True:
            writer.write(b"the step is still reading")
    assert project.attention() == ["interrupted"]


def refusal(*arguments, env=None):
    outcome = run_process(*arguments, env=env)
    assert (outcome.returncode, len(outcome.stderr.splitlines())) == (2, 1), outcome.stderr
    return outcome.stderr


def test_a_taken_port(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "it is taken" in refusal(
            "serve", "--port", taken.getsockname()[1], "--rules", project.folder
        )


def test_a_wrong_token(project, slack):
    env = slack.env() | {"SLACK_BOT_TOKEN": "xoxb-wrong"}
    message = refusal("serve", "--port", 0, "--rules", project.folder, env=env)
    assert "SLACK_BOT_TOKEN" in message
    assert "xoxb-wrong" not in message


def test_broken_yaml_at_the_first_start(project):
    project.write("other.yml", "steps: [")
    assert "other.yml:1" in refusal("serve", "--port", 0, "--rules", project.folder)


def test_a_buildpack_finds_the_project_and_its_pins():
    root = Path(__file__).parents[3]
    *_, pins, package = (root / "requirements.txt").read_text().splitlines()
    assert package == "." and (root / pins.removeprefix("--constraint ")).is_file()


def test_the_procfile_needs_a_state_folder(project):
    [line] = (Path(__file__).parents[3] / "Procfile").read_text().splitlines()
    _, program, *arguments = shlex.split(line)
    assert program == "gatepost"
    assert "GATEPOST_STATE" in refusal(*arguments, env={"GATEPOST_RULES": str(project.folder)})


async def test_stopping_during_a_tick_logs_no_error(project, caplog):
    loop, ticking, stopped = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def wake():
        loop.call_soon_threadsafe(ticking.set)
        stopped.wait()

    scheduler = Scheduler(project.ws, 1, wake)
    scheduler.start()
    await ticking.wait()
    await scheduler.stop(patience=60)
    stopped.set()
    await loop.shutdown_default_executor()
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []

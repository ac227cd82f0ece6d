"""Whatever one run uses up or breaks, the real server stays up and runs the next."""

import json
import os
import resource
from contextlib import chdir, contextmanager

import pytest

from gatepost.engine.history.records import get_run
from gatepost.engine.runs.start import start_run
from gatepost.engine.workspace import system_clock
from tests.support.processes import serving
from tests.support.projects import OPERATOR, ExampleProject
from tests.support.smtp import eventually

CELL = "s3cret-cell"
ENDLESS = "select sum(hash(a.range * b.range)) from range(1000000) a, range(1000000) b"
PYTHON = """
import ctypes, os, resource, signal, sys, time

def exits(frame):
    sys.exit(frame.note[0])

def exits_at_once(frame):
    os._exit(0)

def crashes(frame):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)

def is_killed(frame):
    os.kill(os.getpid(), signal.SIGKILL)

def allocates(frame):
    return bytearray(2**60)

def hangs(frame):
    print(frame)
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    project = ExampleProject(tmp_path_factory.mktemp("served"))
    project.write("sales.csv", f"country,amount,note\nDE,1,{CELL}\nFR,2,{CELL}\n")
    project.clock.now = system_clock()
    project.write("steps.py", PYTHON)
    project.write("fine.yml", "source: sales.csv\nsteps: [{name: out, output: out/fine.csv}]")
    # A fixture of this scope starts before the one that hides the developer's settings.
    outside = ("GATEPOST_", "SLACK_", "SMTP_")
    settings = {name: "" for name in os.environ if name.startswith(outside)}
    settings["GATEPOST_MEMORY"] = "100MB"
    with chdir(project.folder), serving(project.folder, settings) as server:
        yield project, server
        server.process.terminate()
        log = server.log + server.process.stderr.readlines()
    assert all({"at", "level", "message"} <= json.loads(line).keys() for line in log)
    assert CELL not in "".join(log)


def ended(project, run):
    eventually(lambda: get_run(project.ws, run.id).status != "running", seconds=120)
    return get_run(project.ws, run.id)


def fails_alone(served, step, timeout="2m"):
    project, server = served
    project.write(
        "hard.yml", f"source: sales.csv\ntimeout: {timeout}\nsteps: [{{name: it, {step}}}]"
    )
    hard, fine = (start_run(project.ws, name, OPERATOR) for name in ("hard", "fine"))
    assert (ended(project, hard).status, ended(project, fine).status) == ("failed", "succeeded")
    assert server.health()["status"] == "ok"
    message = ended(project, hard).message
    assert CELL not in message
    return message


@pytest.mark.parametrize(
    ("step", "timeout", "words"),
    [
        ("python: 'steps.py:exits'", "2m", "ended the process"),
        ("python: 'steps.py:exits_at_once'", "2m", "ended the process"),
        ("python: 'steps.py:crashes'", "2m", "was killed"),
        ("python: 'steps.py:is_killed'", "2m", "lack of memory"),
        ("python: 'steps.py:allocates'", "2m", "MemoryError"),
        ("python: 'steps.py:hangs'", "1s", "ran out of time"),
        (f"sql: '{ENDLESS}'", "1s", "ran out of time"),
        ("sql: 'select len(list(range)) from range(200000000)'", "2m", "ran out of memory"),
    ],
)
@pytest.mark.slow
def test_a_step_that_goes_wrong(served, step, timeout, words):
    assert words in fails_alone(served, step, timeout)


@contextmanager
def room_for(server, size):
    """No file of the server's can grow past `size`, which is how a full disk looks to it."""
    pid, limit = server.process.pid, resource.RLIMIT_FSIZE
    before = resource.prlimit(pid, limit)
    resource.prlimit(pid, limit, (size, before[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, limit, before)


needs_linux = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="It needs Linux.")


@needs_linux
def test_a_table_that_does_not_fit_on_the_disk(served):
    with room_for(served[1], 10_000_000):
        message = fails_alone(served, "sql: 'select hash(range) from range(3000000)'")
    assert "disk has room" in message


@needs_linux
def test_a_state_that_cannot_be_written_loses_nothing_and_goes_on_later(served):
    project, server = served
    with room_for(server, 0):
        run = start_run(project.ws, "fine", OPERATOR)
        server.wait_for_log("the state cannot be used")
        assert get_run(project.ws, run.id).status == "running"
    assert ended(project, run).status == "succeeded"
    eventually(lambda: server.health()["status"] == "ok")

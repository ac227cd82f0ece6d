"""Every wait ends, whatever the other side of the socket does."""

import asyncio
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress

import pytest
from s3fs import S3FileSystem
from yarl import URL

from gatepost.bot.server.courier import Courier
from gatepost.engine import waits
from gatepost.engine.errors import GatepostError
from gatepost.engine.feeds.start import start_batch
from gatepost.engine.history.records import get_run, latest_run
from gatepost.engine.notices.post import Audience, Content, post, queue
from gatepost.engine.runs import start
from gatepost.engine.runs.decisions import cancel
from gatepost.engine.runs.executor import runnable
from gatepost.engine.runs.start import start_run
from tests.support.projects import LEAD, OPERATOR
from tests.support.relay import readable
from tests.support.smtp import eventually

SLOW = (
    "import pathlib, time\ndef wait(frame):\n    pathlib.Path({!r}).touch()\n    time.sleep(600)\n"
)


@contextmanager
def going_silent(port, after):
    """Relays to a server on loopback until the client says `after`, and then answers nothing."""
    over = threading.Event()

    def relay(client):
        with (
            client,
            socket.create_connection(("127.0.0.1", port)) if port else nullcontext() as server,
        ):
            while port and not over.is_set():
                for side in readable([client, server], 0.05):
                    data = side.recv(65536)
                    if after in data or not data:
                        over.wait()
                        return
                    (server if side is client else client).sendall(data)
            over.wait()

    def accept(listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            over.set()


@pytest.fixture
def silent_database(postgres, monkeypatch):
    address = URL(os.environ["WAREHOUSE"])
    with going_silent(address.port, b"set_config") as port:
        monkeypatch.setenv("SILENT", str(address.with_port(port)))
        yield "{database: 'env:SILENT', table: given}"


@pytest.mark.slow
def test_a_database_that_goes_silent_fails_the_run_and_is_hung_up_on(words, silent_database):
    before = set(waits.under_way())
    words.define("output: out/latest.csv", source=silent_database, more="timeout: 1s")
    assert "ran out of time" in words.run("A").message
    words.define(f"output: {silent_database.replace('}', ', mode: replace}')}", more="timeout: 1s")
    assert "ran out of time" in words.run("A").message
    eventually(lambda: set(waits.under_way()) <= before)


@pytest.mark.slow
def test_frozen_storage_fails_the_run_and_the_listing(words, monkeypatch):
    with going_silent(None, b"") as port:
        settings = {
            "ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "ACCESS_KEY_ID": "a",
            "SECRET_ACCESS_KEY": "b",
            "EC2_METADATA_DISABLED": "true",
            "MAX_ATTEMPTS": "1",
        }
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        monkeypatch.setattr(S3FileSystem, "retries", 1)
        S3FileSystem.clear_instance_cache()
        words.define("output: out/latest.csv", source="s3://bucket/a.csv", more="timeout: 1s")
        assert "ran out of time" in words.run("A").message
        words.project.write(
            "feed.yml", "feed: {folder: 's3://bucket/in', files: a.csv}\ntimeout: 1s"
        )
        with pytest.raises(GatepostError, match="Listing s3://bucket/in ran out of time"):
            start_batch(words.ws, "feed", OPERATOR)
        assert sum(wait.given_up for wait in waits.under_way()) >= 2
    eventually(lambda: not waits.under_way())
    S3FileSystem.clear_instance_cache()


def test_a_run_that_is_stuck_reading_its_source_can_be_seen_and_cancelled(words, silent_database):
    words.define("output: out/latest.csv", source=silent_database)
    with ThreadPoolExecutor(1) as beside:
        starting = beside.submit(words.run, "A")
        eventually(lambda: latest_run(words.ws, "words"))
        assert (runnable(words.ws), words.attention()) == ([], [])
        cancel(words.ws, 1, LEAD, "It hangs")
        assert starting.result().status == "cancelled"


def test_a_run_whose_process_died_while_reading_its_source_reads_it_again(words, monkeypatch):
    def dying(ws, *_):
        eventually(lambda: latest_run(ws, "words"))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(start, "capture_inputs", dying)
        patch.setattr(start, "_SHOWN_AFTER_SECONDS", 0)
        words.run("A")
    assert [item.kind for item in words.attention()] == ["interrupted"]
    assert (words.project.finish(get_run(words.ws, 1)).status, words.holds()) == ("succeeded", "A")


@pytest.fixture
def slow(words, tmp_path):
    """Returns a file that appears once the endless step has begun."""
    words.project.write("slow.py", SLOW.format(str(tmp_path / "begun")))
    words.project.write("word.csv", "word\nA\n")
    words.define("python: 'slow.py:wait'")
    return tmp_path / "begun"


def test_cancelling_a_stuck_step_frees_its_worker(words, slow, idle_site):
    site = idle_site.start("http", GATEPOST_WORKERS="1")
    start_run(words.ws, "words", OPERATOR), site.server.wake()
    eventually(slow.exists)
    start_run(words.ws, "sales", OPERATOR), site.server.wake()
    eventually(lambda: site.stranger().get("/health").json["steps"]["queued"] == 1)
    for wait in waits.under_way():
        wait.began -= 100
    health = site.stranger().get("/health").json
    assert (health["status"], health["steps"]["stuck"]) == ("degraded", 1)
    cancel(words.ws, 1, LEAD, "It hangs")
    site.wait_for_run("waiting")
    eventually(lambda: site.stranger().get("/health").json["steps"]["ok"])


def test_the_commands_timeout_holds_during_a_step(words, slow):
    outcome = words.project.cli("run", "words", "--wait", "--timeout", "2s", "--json")
    assert (outcome.code, outcome.json["status"]) == (3, "running")
    eventually(lambda: [item.kind for item in words.attention()] == ["interrupted"])


async def test_a_recipient_that_hangs_holds_up_no_other(words):
    class Receivers:
        def __init__(self):
            self.healthy_got = asyncio.Queue()

        async def send(self, delivery, notice):
            if delivery.recipient == "hanging":
                await asyncio.Event().wait()
            await self.healthy_got.put(notice.id)
            return {}

    def tell(recipient):
        notice = post(words.ws, "announcement", Content("News"), Audience())
        queue(words.ws, notice, "webhook", recipient)
        return notice

    receivers, _ = Receivers(), tell("hanging")
    draining = asyncio.create_task(Courier(words.ws, {"webhook": receivers}).drain("webhook"))
    for _ in range(2):
        assert tell("healthy") == await receivers.healthy_got.get()
    draining.cancel()

"""A connection that drops midway loses nothing and publishes no part, on every remote storage."""

import asyncio
import gc
from datetime import timedelta

import pytest

from gatepost.engine.connectors import filesystem
from gatepost.engine.errors import GatepostError
from gatepost.engine.workspace import system_clock
from tests.support.feeds import ExampleFeed

ROWS = b"id,total\n" + b"".join(b"%d,%d\n" % (n, n * 7) for n in range(20_000))
either_way = pytest.mark.parametrize(
    "stay_down", [True, pytest.param(False, marks=pytest.mark.slow)], ids=["outage", "blip"]
)


@pytest.fixture(params=["vendor", "s3", "azure", "gcs"])
def remote(request, loopback_only, monkeypatch):
    """The clouds' libraries try again as they always do, but without waiting in between."""
    sleep = asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds, *result: sleep(0, *result))
    return request.getfixturevalue(request.param)


def visible(remote):
    return {name: remote.get(name) for name in remote.names() if not name.startswith(".")}


@either_way
def test_a_download_that_drops_runs_on_no_part_and_is_tried_again(project, remote, stay_down):
    feed, day = ExampleFeed(project), system_clock().date()
    feed.define(folder=f"{remote.url}/in")
    remote.put(f"in/claims_{day}.csv", ROWS)
    # The cloud stamps its files by the real clock.
    project.clock.now = system_clock() + timedelta(minutes=1)
    remote.relay.drop_after(len(ROWS) // 2, stay_down=stay_down)
    runs = feed.tick()
    assert remote.relay.dropped and not (runs and stay_down)
    if not runs:
        assert "Check the network" in feed.status().attention[0].message
        assert project.output(f"out/{day}.csv") is None
        remote.relay.mend()
        project.clock.forward(minutes=1)
        runs = feed.tick()
    assert [run.status for run in runs] == ["succeeded"]
    assert (project.folder / f"out/{day}.csv").read_bytes() == ROWS
    assert feed.status().attention == ()


@either_way
def test_an_upload_that_drops_keeps_the_old_file_until_a_rerun(project, remote, stay_down):
    project.write("out.yml", f"source: a.csv\nsteps: [{{name: up, output: '{remote.url}/a.csv'}}]")
    project.write("a.csv", ROWS.decode())
    remote.put("a.csv", b"old")
    remote.relay.drop_after(len(ROWS) // 2, stay_down=stay_down)
    run = project.run("out")
    assert remote.relay.dropped
    if stay_down or run.status != "succeeded":
        assert (run.status, project.attention()) == ("failed", ["failed_run"])
        assert "Check the network" in run.message
        assert visible(remote) == {"a.csv": b"old"}
        remote.relay.mend()
        assert project.cli("rerun", run.id, "--from", "up", "--as", "analyst").code == 0
    assert (remote.names(), remote.get("a.csv") == ROWS) == (["a.csv"], True)


@pytest.mark.slow
def test_the_blocks_that_did_arrive_are_never_published(remote, tmp_path):
    (file := tmp_path / "large").write_bytes(b"x" * 10_000_000)
    remote.put("a.csv", b"old")
    remote.relay.drop_after(9_500_000, stay_down=True)
    with pytest.raises(GatepostError), filesystem.staged(file, f"{remote.url}/a.csv") as commit:
        commit()
    assert remote.relay.dropped
    remote.relay.mend()
    gc.collect()
    assert visible(remote) == {"a.csv": b"old"}


def test_an_outage_does_not_pass_for_a_missing_folder(remote):
    """Or a partition of a Delta table could be read as plain Parquet."""
    remote.put("_delta_log/0.json", b"{}")
    assert filesystem.is_folder(f"{remote.url}/_delta_log")
    remote.relay.drop_after(0, stay_down=True)
    with pytest.raises(GatepostError, match="Cannot read"):
        filesystem.is_folder(f"{remote.url}/_delta_log")

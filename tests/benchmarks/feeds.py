"""One tick over 500 feeds with a year of files each, without and with a year of runs behind them.

python -m tests.benchmarks.feeds [FEEDS]
"""

import os
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from gatepost.engine.feeds.tick import tick
from tests.support.projects import ExampleProject

DAYS = 365
START = datetime(2026, 5, 4, 5, 0, tzinfo=UTC)
FEED = """
feed: {{folder: landing/{name}, files: "claims_{{date}}.csv", since: 2026-05-04}}
controls:
  - arrival: {{expected: "06:00", days: mon-fri, holidays: US, grace_minutes: 30}}
  - milestone: {{step: publish, deadline: "23:00"}}
  - ordering: {{}}
steps:
  - {{name: publish, output: "out/{name}/{{date}}.csv"}}
"""


def deliver(project, names, at):
    for name in names:
        path = project.folder / "landing" / name / f"claims_{at:%Y-%m-%d}.csv"
        path.write_text("id\n1\n")
        os.utime(path, (at.timestamp(), at.timestamp()))


def measure(label, work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label:<58}{wall:6.2f} s  ({cpu:.2f} s of CPU)")
    return result


def record_runs(store):
    """Writes the rows that a run of each pending batch would leave, without executing one."""
    with store.transaction():
        newest = store.value("select coalesce(max(id), 0) from runs")
        store.execute(
            "insert into runs (pipeline, batch, status, fingerprint, plan, trigger, involved, "
            "created_at, updated_at) select pipeline, batch, 'succeeded', '', '{}', 'feed', '[]', "
            "ready_at, ready_at from batches where pending"
        )
        store.execute(
            "insert into steps (run, position, name, kind, status, settled, digest, finished_at) "
            "select id, 1, 'publish', 'output', 'done', 1, '', created_at from runs where id > ?",
            [newest],
        )


def main(feeds):
    with tempfile.TemporaryDirectory() as folder:
        project = ExampleProject(Path(folder))
        ws, clock, names = project.ws, project.clock, [f"feed{n}" for n in range(feeds)]
        for name in names:
            project.write(f"{name}.yml", FEED.format(name=name))
            (project.folder / "landing" / name).mkdir(parents=True)
        for day in range(DAYS):
            deliver(project, names, START + timedelta(days=day))
        clock.now = START + timedelta(days=DAYS, hours=-1)
        ws.project()

        def one_tick(label, **later):
            clock.forward(**later)
            return measure(label, lambda: tick(ws, ws.project()))

        print(f"{feeds} feeds, {feeds * DAYS:,} files. Each tick also reloads the project.")
        assert one_tick("The first look ever, which records every file") == []
        assert len(one_tick("Every folder polled, with a year waiting to run", minutes=1)) == feeds
        ws.store.execute("update batches set pending = 0")
        assert one_tick("Every folder polled, with no runs", minutes=1) == []
        ws.store.execute("update batches set pending = 1")
        record_runs(ws.store)
        ws.store.execute("update batches set pending = 0")
        runs = ws.store.value("select count(*) from runs")
        one_tick(f"Every folder polled, with {runs:,} runs", minutes=1)
        one_tick("No poll due", seconds=1)
        assert one_tick("Every feed late at once", hours=2) == []
        assert ws.store.value("select count(*) from notices") == 1
        deliver(project, names, clock.now)
        one_tick("A new file in every folder", minutes=1)
        assert len(one_tick("Those files have settled", minutes=1)) == feeds


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)

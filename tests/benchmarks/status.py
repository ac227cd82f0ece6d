"""Status, Home and the overview page, for 500 feeds with a year of deliveries and runs each.

python -m tests.benchmarks.status [FEEDS]

The year's rows are written directly. Each feed has a cutoff of its own, a milestone and ordering,
one in ten has a delivery that never came, and the process is warm, as a server's is.
"""

import gc
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from gatepost.bot.slack.layout.home import home_blocks
from gatepost.bot.slack.layout.status import project_status
from gatepost.bot.views.results import status_report
from gatepost.engine.feeds.tick import tick
from gatepost.engine.overview import overview
from gatepost.engine.workspace import system_clock
from tests.benchmarks.feeds import DAYS, FEED, record_runs
from tests.support.projects import ExampleProject
from tests.support.site import NO_SLACK, Site
from tests.support.slack import FakeSlack

REPEATS, TARGET_SECONDS = 5, 0.7


def fill(project, feeds):
    ws, now = project.ws, system_clock().replace(hour=23, minute=30)
    days = [now.replace(hour=5) - timedelta(days=back) for back in range(DAYS)]
    project.clock.now = now
    for number in range(feeds):
        text = FEED.format(name=f"feed{number}").replace("2026-05-04", str(days[-1].date()))
        project.write(
            f"feed{number}.yml", text.replace("06:00", f"{6 + number // 60:02}:{number % 60:02}")
        )
        (project.folder / f"landing/feed{number}").mkdir(parents=True)
    tick(ws, ws.project())
    with ws.store.transaction():
        ws.store.execute("create temp table days (back, batch, at)")
        for back, day in enumerate(days):
            ws.store.insert("days", back=back, batch=str(day.date()), at=day)
        ws.store.execute(
            "insert into arrivals select pipeline, batch, at, at from watches, days "
            "where watches.rowid % 10 or back != watches.rowid % 300"
        )
        ws.store.execute(
            "insert into batches select pipeline, batch, 1, '[]', at, 1, null from arrivals"
        )
        record_runs(ws.store)
        ws.store.execute("update batches set pending = 0")


def median_seconds(label, work):
    work()
    walls, cpu = [], time.process_time()
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        walls.append(time.perf_counter() - began)
    cpu = (time.process_time() - cpu) / REPEATS
    print(f"{label:<40}{statistics.median(walls):6.2f} s  ({cpu:.2f} s of CPU)", flush=True)
    return statistics.median(walls)


def main(feeds):
    gc.set_threshold(50_000)  # As the command does.
    with tempfile.TemporaryDirectory() as folder, FakeSlack() as slack:
        fill(project := ExampleProject(Path(folder)), feeds)
        ws = project.ws
        runs = ws.store.value("select count(*) from runs")
        print(f"{feeds} feeds, {runs:,} runs, {len(overview(ws).attention)} attention items")
        times = [
            median_seconds("status, as its report", lambda: status_report(overview(ws))),
            median_seconds("/gatepost status", lambda: project_status(ws, [])),
            median_seconds("Home", lambda: home_blocks(ws, overview(ws), "analyst", {})),
        ]
        site = Site(project, slack).start("http", **NO_SLACK)
        site.server.scheduler.drain()
        member = site.member()
        times.append(
            median_seconds("The overview page, beside the scheduler", lambda: member.get("/"))
        )
        began = time.perf_counter()
        command = [sys.executable, "-m", "gatepost", "status", "--json", "--rules", folder]
        subprocess.run(command, check=True, capture_output=True)
        print(f"{'`gatepost status` in a new process':<40}{time.perf_counter() - began:6.2f} s")
        site.stop()
    return int(max(times) >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 500))

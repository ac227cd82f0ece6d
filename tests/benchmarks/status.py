"""Status, Home and the overview page, for 500 feeds with a year of deliveries and runs each.

python -m tests.benchmarks.status [FEEDS] [daily|hourly|freshness]

The year's rows are written directly. Each feed has a milestone and ordering, and one in ten has a
delivery that never came. A daily feed has a cutoff of its own. The others get a file every hour.
All but the last two figures are of a warm process, as a server's is.
"""

import gc
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from functools import partial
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
HOURLY = {
    "hourly": 'mode: occurrence, every: "0 * * * *", grace_minutes: 10',
    "freshness": "mode: freshness, max_age_minutes: 90",
}


def definition(number, kind, since):
    text = FEED.format(name=f"feed{number}").replace("2026-05-04", since)
    if kind == "daily":
        return text.replace("06:00", f"{6 + number // 60:02}:{number % 60:02}")
    text = text.replace("since:", 'date_format: "%Y-%m-%dT%H%M", since:')
    return re.sub("expected: .*30", HOURLY[kind], text)


def fill(project, feeds, kind="daily"):
    ws, now = project.ws, system_clock()
    project.clock.now, hour = now, now.replace(minute=0, second=0, microsecond=0)
    if kind == "daily":
        times = [hour.replace(hour=5) - timedelta(days=back) for back in range(DAYS)]
    else:
        times = [hour - timedelta(hours=back) for back in range(DAYS * 24)]
    since = f"{times[-1]:%F}"
    for number in range(feeds):
        project.write(f"feed{number}.yml", definition(number, kind, since))
        (project.folder / f"landing/feed{number}").mkdir(parents=True)
    with ws.store.transaction():
        ws.store.execute("create temp table times (back, batch, at)")
        for back, at in enumerate(times):
            batch = f"{at:%F}" if kind == "daily" else f"{at:%FT%H:%M}"
            ws.store.insert("times", back=back, batch=batch, at=at)
        watched = {
            "first_look": times[-1],
            "default_since": since,
            "listed_at": now,
            "judged_at": now,
        }
        for number in range(feeds):
            ws.store.insert("watches", pipeline=f"feed{number}", **watched)
        ws.store.execute(
            "insert into arrivals select pipeline, batch, at, at from watches, times "
            "where watches.rowid % 10 or back != watches.rowid % 300"
        )
        ws.store.execute(
            "insert into batches (pipeline, batch, files, lacks, ready_at, pending) "
            "select pipeline, batch, 1, '[]', at, 1 from arrivals"
        )
        record_runs(ws.store)
        ws.store.execute("update batches set pending = 0")
    tick(ws, ws.project())


def _childrens_time():
    return os.times().children_user + os.times().children_system


def median_seconds(label, work, clock=time.process_time):
    work()
    walls, cpu = [], clock()
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        walls.append(time.perf_counter() - began)
    cpu = (clock() - cpu) / REPEATS
    print(f"{label:<40}{statistics.median(walls):6.2f} s  ({cpu:.2f} s of CPU)", flush=True)
    return statistics.median(walls)


def main(feeds, kind="daily"):
    gc.set_threshold(50_000)  # As the command does.
    with tempfile.TemporaryDirectory() as folder, FakeSlack() as slack:
        fill(project := ExampleProject(Path(folder)), feeds, kind)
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
        for options in ([], ["--json"]):
            command = [sys.executable, "-m", "gatepost", "status", *options, "--rules", folder]
            label = " ".join(["A new process:", *command[2:-2]])
            run = partial(subprocess.run, command, check=True, capture_output=True)
            times.append(median_seconds(label, run, clock=_childrens_time))
        site.stop()
    return int(max(times) >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 500, *sys.argv[2:]))

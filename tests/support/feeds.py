"""The feed `claims` in an example project: deliver files, move the clock, read what was said."""

import os
import textwrap
from datetime import UTC, datetime

from gatepost.engine.feeds.start import start_batch
from gatepost.engine.feeds.status import feed_alerts
from gatepost.engine.feeds.tick import tick
from gatepost.engine.history.records import Run
from gatepost.engine.notices.notice import get_notice
from tests.support.projects import OPERATOR

ROWS = "id,total\n1,10\n2,20\n"
DUE_AT_SIX = 'arrival: {expected: "06:00", grace_minutes: 30, missing_after_minutes: 240}'
PUBLISH = 'steps: [{name: publish, output: "out/{date}.csv"}]'


class ExampleFeed:
    """Times are UTC in May 2027, written `03 06:00`. The 3rd is a Monday."""

    def __init__(self, project):
        self.project = project
        self.landing = project.folder / "landing"
        self.landing.mkdir()
        self._heard = 0
        self.move_to("03 00:00")

    @property
    def ws(self):
        return self.project.ws

    @staticmethod
    def time(text):
        return datetime.fromisoformat(f"2027-05-{text}").replace(tzinfo=UTC)

    def define(self, *controls, name="claims", rest=PUBLISH, **options):
        feed = {"folder": "landing", "files": f"{name}_{{date}}.csv", "settle_seconds": 0} | options
        lines = [f"  {key}: {value!r}" for key, value in feed.items() if value is not None]
        listed = ", ".join(f"{{{control}}}" for control in controls)
        text = "\n".join(["feed:", *lines, f"controls: [{listed}]", textwrap.dedent(rest)])
        self.project.write(f"{name}.yml", text)

    def move_to(self, when):
        if when:
            self.project.clock.now = self.time(when)

    def deliver(self, name, when=None, text=ROWS, stamped=None):
        self.move_to(when)
        path = self.landing / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        modified = (self.time(stamped) if stamped else self.ws.now()).timestamp()
        os.utime(path, (modified, modified))
        return path

    def tick(self, when=None):
        """Does what the scheduler does. Returns the runs that it made."""
        self.move_to(when)
        runs, project = [], self.ws.project()
        assert not project.all_mistakes
        for name in tick(self.ws, project):
            while isinstance(run := start_batch(self.ws, name), Run):
                runs.append(self.project.finish(run))
        return runs

    def run(self, **options):
        """Does what `gatepost run` does. Returns the run, or the words of `idle`."""
        run = start_batch(self.ws, "claims", OPERATOR, **options)
        return self.project.finish(run) if isinstance(run, Run) else run.message

    def status(self, at=None, name="claims"):
        file = self.ws.project().pipeline(name)
        return feed_alerts(self.ws, file, at and self.time(at)).status()

    def notices(self):
        ids = self.ws.store.values("select id from notices order by id")
        return [get_notice(self.ws, notice) for notice in ids]

    def news(self, when=None):
        """Ticks, and returns the headlines since the last call. Replies begin with `> `."""
        self.tick(when)
        notices = self.notices()
        fresh, self._heard = notices[self._heard :], len(notices)
        return [f"{'> ' if notice.parent else ''}{notice.headline}" for notice in fresh]

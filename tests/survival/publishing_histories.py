"""Random histories of runs, resends, withdrawals, renames and restores, held to `ledger_model`."""

import copy
import os
import random
import shutil
from collections import Counter
from datetime import timedelta

from gatepost.engine.errors import Refused
from gatepost.engine.feeds.start import start_batch
from gatepost.engine.history.queries import run_lines
from gatepost.engine.history.records import Run, get_run
from gatepost.engine.maintenance.backup import back_up, restore
from gatepost.engine.overview import catch_up
from gatepost.engine.runs import decisions
from gatepost.engine.runs.attention import attention
from tests.support.projects import ANALYST, CONTROLLER, LEAD, OPERATOR
from tests.survival.ledger_model import Model

MEMBERS = {actor.member: actor for actor in (LEAD, CONTROLLER, ANALYST)}
_OUTPUTS = """
  - {name: latest, output: {path: out/NAME-latest.csv, original: true}}
  - {name: dated, output: {path: "out/NAME-{date}.csv", original: true}}
"""
_FEED = "feed: {folder: landing, files: 'c_{date}*.csv', settle_seconds: 0, since: 2026-01-01}"


class PublishingHistory:
    def __init__(self, project, seed):
        self.project, self.chance = project, random.Random(seed)
        self.model = Model(lambda: project.clock.now.date())
        self.words, self.landed, self.backup = [], {}, None
        self.done = Counter()
        (project.folder / "sales.yml").unlink()
        (project.folder / "landing").mkdir()
        project.write("feed.yml", f"{_FEED}\nsteps:{_OUTPUTS.replace('NAME', 'feed')}")
        self.terms, self.feed = None, "feed"
        self.define(asks=self.chance.random() < 0.5)

    @property
    def ws(self):
        return self.project.ws

    def define(self, asks=None):
        gate = ""
        if asks or self.terms:
            self.done["edit of approvers"] += bool(self.terms)
            approvers = tuple(sorted(self.chance.sample(sorted(MEMBERS), 2)))
            self.terms = approvers, self.chance.choice((1, 1, 1, 2))
            options = (
                f"approvers: [{', '.join(approvers)}], quorum: {self.terms[1]}, expires_after: 3d"
            )
            gate = f"\n  - {{name: sign-off, checkpoint: {{type: approval, {options}}}}}"
        self.project.write(
            "report.yml", f"source: in.csv\nsteps:{gate}{_OUTPUTS.replace('NAME', 'report')}"
        )

    def word(self):
        """Mostly new content, and at times some that has been seen before."""
        if not self.words or self.chance.random() < 0.65:
            self.words.append(f"w{len(self.words)}")
            return self.words[-1]
        return self.chance.choice(self.words[-3:])

    def batch(self):
        offset = self.chance.choices((0, -1, -2, -30, 1, 3650), (8, 4, 1, 1, 1, 1))[0]
        self.done[{-30: "backfill", 3650: "future date"}.get(offset, "batch")] += 1
        return (self.model.today() + timedelta(days=offset)).isoformat()

    def pick(self, *statuses):
        runs = [run for run in self.model.memory.runs.values() if run.status in statuses]
        return self.chance.choice(runs[-4:]) if runs else None

    def run(self):
        word, batch = self.word(), self.batch() if self.chance.random() < 0.7 else None
        self.done["no batch"] += batch is None
        self.project.write("in.csv", f"word,n\n{word},1\n")
        run = self.project.run("report", batch=batch)
        if run.id in self.model.memory.runs:
            latest = self.model.runs_of("report", batch)[-1]
            assert (latest.id, latest.word) == (run.id, word), "An outdated run was the answer"
        else:
            self.model.start(run.id, "report", word, batch, "in.csv", self.terms)

    def deliver(self):
        """A day's file, a correction, or a resend under another name."""
        batch = self.batch()
        name, word = f"c_{batch}{self.chance.choice(('', '', '_v2'))}.csv", self.word()
        if batch in self.landed:
            (self.project.folder / "landing" / self.landed[batch][0]).unlink()
            self.done["correction" if name == self.landed[batch][0] else "resend"] += 1
        self.landed[batch] = name, word, self.model.restores
        self.project.clock.forward(seconds=1)
        stamp = self.project.clock.now.timestamp()
        os.utime(self.project.write(f"landing/{name}", f"word,n\n{word},1\n"), (stamp, stamp))
        self.take_deliveries()

    def take_deliveries(self):
        while isinstance(run := start_batch(self.ws, self.feed, OPERATOR), Run):
            self.project.finish(run)
            name, word, arrived = self.landed[run.batch]
            if run.id not in self.model.memory.runs:
                self.model.start(run.id, self.feed, word, run.batch, name, None, arrived)
        for batch, (_, word, _) in self.landed.items():
            assert self.model.runs_of(self.feed, batch)[-1].word == word, f"{batch} was never run"

    def rename(self):
        """The feed's file gets a new name, under which each batch runs again."""
        self.done["rename"] += 1
        old, self.feed = self.feed, f"feed_{self.done['rename']}"
        (self.project.folder / f"{old}.yml").rename(self.project.folder / f"{self.feed}.yml")
        self.model.pipelines = {"report", self.feed}
        self.take_deliveries()

    def decide(self, act, run, actor=LEAD):
        self.project.finish(getattr(decisions, act)(self.ws, run.id, actor, "A reason"))
        self.done[act] += 1

    def approve(self):
        if not (run := self.pick("waiting")):
            return
        able = {*run.terms[0]} & {*self.terms[0]}
        member = self.chance.choice([*sorted(able) * 4, *MEMBERS])
        quorum = max(run.terms[1], self.terms[1])
        complete = len(able & {*run.voters}) >= quorum
        try:
            self.decide("approve", run, MEMBERS[member])
        except Refused:
            assert member not in able or (member in run.voters and not complete)
            return
        assert member in able, "An approver who had been taken off decided"
        run.voters.append(member)
        run.approved = self.model.restores if len(able & {*run.voters}) >= quorum else None
        self.model.go_on(run)

    def release(self):
        if (run := self.pick("paused")) and run.pipeline in self.model.pipelines:
            self.decide("release", run)
            self.model.release(run)

    def cancel(self):
        if run := self.pick("paused", "waiting"):
            self.decide("cancel", run)
            run.status, run.dismissed = "cancelled", True

    def withdraw(self):
        run = self.pick("succeeded", "cancelled")
        if run and "written" in run.outputs.values():
            self.decide("withdraw", run)
            self.model.withdraw(run)

    def pass_time(self):
        """A day or two, or a year ahead and straight back."""
        days = self.chance.choice((1, 1, 2, 365))
        self.project.clock.forward(days=days)
        self.expire()
        if days == 365:
            self.project.clock.forward(days=-days)
            self.done["clock jump"] += 1

    def expire(self):
        catch_up(self.ws)
        for run in self.model.memory.runs.values():
            asked_at = get_run(self.ws, run.id).created_at
            if run.status == "waiting" and self.ws.now() - asked_at >= timedelta(days=3):
                run.status = "expired"

    def back_up_or_restore(self):
        if not self.ws.has_state:
            return
        if self.backup is None:
            folder = self.project.folder.with_name(f"backup-{self.chance.getrandbits(64)}")
            self.backup = (
                back_up(self.ws, folder, OPERATOR).folder,
                copy.deepcopy(self.model.memory),
            )
            return
        kept = {run.id for run in self.backup[1].runs.values() if run.status == "withdrawn"}
        self.done["restore after a withdrawal"] += any(
            run.status == "withdrawn" and run.id not in kept
            for run in self.model.memory.runs.values()
        )
        self.project.clock.forward(seconds=1)
        shutil.rmtree(self.ws.state)
        restore(self.project.restart(), self.backup[0], OPERATOR)
        self.model.restore(self.backup[1])
        self.backup = None
        self.done["restore"] += 1
        self.expire()
        self.take_deliveries()

    def look(self):
        on_disk = {
            path.stem: path.read_text().split()[1].partition(",")[0]
            for path in self.project.folder.glob("out/*.csv")
        }
        expected = {name: word for name, word in self.model.disk.items() if word}
        assert on_disk == expected, "A destination holds other data"
        runs = self.model.memory.runs
        assert {line.id: line.status for line in run_lines(self.ws, limit=999)} == {
            run.id: run.status for run in runs.values()
        }
        listed = {
            item.run for item in attention(self.ws, self.ws.project()) if item.kind != "undelivered"
        }
        for run in runs.values():
            assert self.is_accounted_for(run, listed), f"Run {run.id} ended in silence"

    def is_accounted_for(self, run, listed):
        """Its data is published, waiting, replaced by newer data, given up on, or in attention."""
        if run.unfinished:
            return run.id in listed
        if run.pipeline not in self.model.pipelines:
            return True
        same_day = [
            other
            for other in self.model.memory.runs.values()
            if (other.pipeline, other.day) == (run.pipeline, run.day)
        ]
        # A day has one item, and its last run answers for it. An earlier success proves nothing.
        is_spoken_for = same_day[-1] is not run or any(other.id in listed for other in same_day)
        return run.status in ("succeeded", "withdrawn") or run.dismissed or is_spoken_for

    def live(self, acts):
        weights = {
            self.run: 8, self.deliver: 5, self.approve: 7, self.release: 4, self.cancel: 1,
            self.withdraw: 3, self.define: 1, self.pass_time: 1.5, self.back_up_or_restore: 2,
            self.rename: 1,
        }  # fmt: skip
        for act in self.chance.choices(list(weights), list(weights.values()), k=acts):
            act()
            self.look()
        self.done.update(run.status for run in self.model.memory.runs.values())
        return self.done

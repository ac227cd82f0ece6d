"""Random deliveries, corrections and withdrawals of one batch, under each `resend`."""

import random

import pytest

from gatepost.engine.history.plan import keep_copy
from gatepost.engine.runs import decisions
from tests.support.feeds import ExampleFeed
from tests.support.projects import LEAD, ExampleProject

DAY = "2027-05-03"


class ResendHistory:
    """Each file holds a word of its own. Nobody releases a pause, so no doubt may go out."""

    def __init__(self, project, resend, seed):
        self.project, self.resend, self.chance = project, resend, random.Random(seed)
        self.feed = ExampleFeed(project)
        self.feed.define(files="claims_{date}*.csv", resend=resend)
        self.words = (f"w{number}" for number in range(999))
        self.standing, self.due, self.names, self.paused = [], set(), {}, None
        self.deliver()

    def published(self):
        return {row[0] for row in self.project.output(f"out/{DAY}.csv") or ()}

    def land(self):
        name, word = self.chance.choice(("", "_2", "_3", "_4")), next(self.words)
        self.project.clock.forward(minutes=1)
        self.feed.deliver(f"claims_{DAY}{name}.csv", text=f"word,n\n{word},1\n")
        self.due.add(word)
        self.names[word] = name
        return word

    def deliver(self):
        word = self.land()
        self.take(*self.feed.tick())
        assert self.paused or word in self.published(), "A delivery ended in silence"

    def deliver_two(self):
        if self.standing:
            self.land()
        self.deliver()

    def hand_over(self):
        self.due = {word := next(self.words)}
        name = self.chance.choice(("fix.csv", f"claims_{DAY}.csv"))
        given = keep_copy(self.feed.ws, str(self.project.write(name, f"word,n\n{word},1\n")))
        self.take(self.project.run("claims", batch=DAY, source=given))

    def take(self, run):
        self.paused = run if run.status == "paused" else None
        if self.paused:
            return
        before, now = self.standing[-1][1] if self.standing else set(), self.published()
        assert now <= before | self.due, "Data that was set aside came back"
        if self.resend != "combine":
            assert len(now) == 1, "Two versions were joined"
        elif not run.plan.other_source:
            rewritten = {self.names[word] for word in now - before}
            lost = {word for word in before - now if self.names.get(word, "") not in rewritten}
            assert not lost, "A part was dropped"
        self.standing.append((run, now))
        self.due = set()

    def decide(self, act, run):
        self.project.finish(act(self.feed.ws, run.id, LEAD, "A reason"))

    def cancel(self):
        if self.paused:
            self.decide(decisions.cancel, self.paused)
            self.paused, self.due = None, set()

    def withdraw(self):
        if self.standing:
            self.decide(decisions.withdraw, self.standing.pop()[0])

    def archive(self):
        for file in self.feed.landing.iterdir():
            file.unlink()
        assert self.feed.tick() == []

    def live(self, acts):
        weights = {
            self.deliver: 6, self.deliver_two: 2, self.hand_over: 2, self.withdraw: 3,
            self.cancel: 2, self.archive: 1,
        }  # fmt: skip
        for act in self.chance.choices(list(weights), list(weights.values()), k=acts):
            act()
            assert self.published() == (self.standing[-1][1] if self.standing else set())


@pytest.mark.parametrize("seeds", [[22], pytest.param([0, 1, 2, 3, 16], marks=pytest.mark.slow)])
@pytest.mark.parametrize("resend", ["ask", "newest", "combine"])
def test_only_what_stands_or_is_new_goes_out(tmp_path, resend, seeds):
    for seed in seeds:
        ResendHistory(ExampleProject(tmp_path / str(seed)), resend, seed).live(12)

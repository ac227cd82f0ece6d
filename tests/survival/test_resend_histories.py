"""Random deliveries, corrections, decisions and archiving of one batch, under each `resend`."""

import random

import pytest

from gatepost.engine.feeds.skip import skip, unskip
from gatepost.engine.history.plan import keep_copy
from gatepost.engine.runs import decisions
from tests.support.feeds import PUBLISH, ExampleFeed
from tests.support.projects import LEAD, ExampleProject

DAY = "2027-05-03"
APPROVED = PUBLISH.replace("[", "[{name: a, checkpoint: {type: approval}}, ", 1)


class ResendHistory:
    """Each file holds a word of its own. Nobody releases a pause, so no doubt may go out.

    The approver approves without reading. The feed comes as one file, or with odd seeds as two.
    """

    def __init__(self, project, resend, seed, approval):
        self.project, self.resend, self.chance = project, resend, random.Random(seed)
        self.feed = ExampleFeed(project)
        self.feed.define(files="claims_{date}*.csv", resend=resend)
        self.parts = 1 + seed % 2
        for part in range(self.parts):
            self.feed.deliver(f"claims_2027-05-02_{part}.csv")
        self.feed.tick()
        if approval:
            self.feed.define(files="claims_{date}*.csv", resend=resend, rest=APPROVED)
        self.words = (f"w{number}" for number in range(999))
        self.standing, self.due, self.names, self.open = [], set(), {}, None
        self.accepted, self.spared, self.overruled = set(), set(), set()
        self.open_at_withdrawal = None
        for name in ("_2", "_3") if self.parts == 2 else [None]:
            self.land(name)
        self.take(*self.feed.tick())

    def published(self):
        return {row[0] for row in self.project.output(f"out/{DAY}.csv") or ()}

    def write(self, word):
        self.project.clock.forward(minutes=1)
        self.feed.deliver(f"claims_{DAY}{self.names[word]}.csv", text=f"word,n\n{word},1\n")

    def land(self, name=None):
        name, word = name or self.chance.choice(("", "_2", "_3", "_4")), next(self.words)
        self.due = {other for other in self.due if self.names.get(other) != name} | {word}
        self.names[word] = name
        self.write(word)
        return word

    def deliver(self):
        word = self.land()
        self.take(*self.feed.tick())
        assert self.open or word in self.published(), "A delivery ended in silence"

    def deliver_two(self):
        if self.standing:
            self.land()
        self.deliver()

    def send_an_old_version(self):
        """It comes beside a new file, so that the whole is like no earlier run."""
        if old := sorted(self.names.keys() - self.due - self.published()):
            self.write(self.chance.choice(old))
        self.deliver()

    def hand_over(self):
        self.due, self.overruled = {word := next(self.words)}, self.published()
        name = self.chance.choice(("fix.csv", f"claims_{DAY}.csv"))
        given = keep_copy(self.feed.ws, str(self.project.write(name, f"word,n\n{word},1\n")))
        self.take(self.project.run("claims", batch=DAY, source=given))

    def take(self, run):
        self.open = run if run.status in ("paused", "waiting") else None
        if run.status == "waiting":
            self.accepted = set(self.due)
        if self.open:
            return
        before, now = self.standing[-1][1] if self.standing else set(), self.published()
        assert now <= before | self.due | self.spared, "Data that was set aside came back"
        if self.resend != "combine":
            assert len(now) <= self.parts, "Two versions were joined"
            had, has = ({self.names.get(word) for word in words} for words in (before, now))
            assert not has < had, "A correction of one part dropped the other"
        elif not run.plan.other_source:
            rewritten = {self.names.get(word, "") for word in now - before}
            lost = {w for w in (before | self.due) - now if self.names.get(w, "") not in rewritten}
            assert lost <= self.overruled, "A part was dropped"
        self.standing.append((run, now))
        self.due, self.accepted, self.spared, self.overruled = set(), set(), set(), set()

    def decide(self, act, run):
        return self.project.finish(act(self.feed.ws, run.id, LEAD, "A reason"))

    def approve(self):
        if self.open and self.open.status == "waiting":
            self.take(self.decide(decisions.approve, self.open))

    def cancel(self):
        if self.open:
            self.decide(decisions.cancel, self.open)
            # What had been accepted before the cancelled run may still go out, but need not.
            if self.open.status == "paused" or not self.standing:
                self.spared |= self.accepted
            self.open, self.due, self.overruled = None, set(), set()

    def skip_by_mistake(self):
        there = {file.name for file in self.feed.landing.glob(f"*{DAY}*")}
        run = None if self.open is self.open_at_withdrawal else self.open
        if run and there and there == {*(run.plan.delivery or ())}:
            skip(self.feed.ws, "claims", DAY, LEAD, "A reason")
            unskip(self.feed.ws, "claims", DAY, LEAD, None)
            self.take(*self.feed.tick())
            assert self.open and self.open.plan.inputs == run.plan.inputs, "Unskipping lost files"

    def withdraw(self):
        if self.standing and not (self.open and self.open.status == "waiting"):
            self.decide(decisions.withdraw, self.standing.pop()[0])
            self.open_at_withdrawal = self.open

    def archive(self):
        for file in self.feed.landing.iterdir():
            file.unlink()
        assert self.feed.tick() == []

    def live(self, acts):
        weights = {
            self.deliver: 6, self.deliver_two: 2, self.send_an_old_version: 2, self.hand_over: 1,
            self.approve: 5, self.withdraw: 2, self.cancel: 2, self.archive: 3,
            self.skip_by_mistake: 2,
        }  # fmt: skip
        for act in self.chance.choices(list(weights), list(weights.values()), k=acts):
            act()
            assert self.published() == (self.standing[-1][1] if self.standing else set())


@pytest.mark.parametrize(
    "seeds", [[22], pytest.param([0, 3, 9, 15, 20, 39, 296, 502], marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("approval", [False, True])
@pytest.mark.parametrize("resend", ["ask", "newest", "combine"])
def test_only_what_stands_or_is_new_goes_out(tmp_path, resend, approval, seeds):
    for seed in seeds:
        ResendHistory(ExampleProject(tmp_path / str(seed)), resend, seed, approval).live(14)

"""Random histories of a team's days, with the five promises asserted after every act."""

import asyncio
import random
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta
from unittest.mock import patch

import pytest

from gatepost.bot.server.courier import Courier
from gatepost.bot.settings import Config
from gatepost.bot.slack.layout.notices import render
from gatepost.bot.views.notices import view_notice
from gatepost.engine.editing.apply import set_parameter
from gatepost.engine.errors import Refused
from gatepost.engine.feeds.start import start_batch
from gatepost.engine.history.records import get_run, hold_by_ticket
from gatepost.engine.maintenance.retention import prune
from gatepost.engine.notices import outbox
from gatepost.engine.notices.notice import get_notice
from gatepost.engine.runs import decisions
from gatepost.engine.runs.executor import advance, runnable
from gatepost.engine.runs.rerun import rerun
from gatepost.engine.runs.start import start_run
from gatepost.engine.runs.steps import output
from gatepost.engine.runs.timers import expire_due, remind_due
from tests.support.projects import ANALYST, CONTROLLER, LEAD, OPERATOR, OUTSIDER
from tests.survival.world import DAYS, QUORUM, SECRET, STEP_NAMES, World

MEMBERS = (LEAD, CONTROLLER, ANALYST)


class Crash(BaseException):
    pass


class Wire:
    """Takes notices as Slack or mail would, when it is up."""

    def __init__(self, world, chance):
        self.world, self.chance = world, chance
        self.failing = 0.3
        self.shown = {}
        self.mailed = set()

    async def send(self, delivery, notice):
        if self.chance.random() < self.failing:
            raise outbox.Undelivered("it is away")
        self.shown[delivery.id] = render(view_notice(self.world.ws, notice), Config()).payload()
        assert SECRET not in repr(self.shown[delivery.id])
        if notice.attachment:
            self.world.require_fit_to_go_out(notice.attachment[1].read_text())
            assert notice.run.id not in self.mailed, f"Run {notice.run.id} was mailed twice"
            self.mailed.add(notice.run.id)
        return {"id": delivery.key}


class History:
    def __init__(self, project, seed):
        self.chance, self.world = random.Random(seed), World(project)
        self.project = project
        self.wire = Wire(self.world, random.Random(seed))
        self.voters = defaultdict(set)
        self.decided = set()
        self.accepted = Counter()

    @property
    def ws(self):
        return self.project.ws

    def pipeline(self):
        return self.chance.choice(list(QUORUM))

    def deliver(self):
        name, [kind] = self.pipeline(), self.chance.choices(("good", "bad", "broken"), (6, 2, 1))
        self.world.deliver(name, kind, self.chance.choice(DAYS) if name == "claims" else "")
        self.trigger(name)

    def trigger(self, name=None):
        start = start_batch if (name or self.pipeline()) == "claims" else start_run
        start(self.ws, "claims" if start is start_batch else "sales", OPERATOR)

    def work(self):
        """A server that may be stopped after any step."""
        steps, most = [], self.chance.choice((1, 2, 9, 9, 9, 9))
        for name in runnable(self.ws):
            advance(
                self.ws,
                name,
                progress=lambda *at: steps.append(at),
                stopping=lambda: len(steps) >= most,
            )

    def crash_while_publishing(self):
        with patch.object(output, "_finish", side_effect=Crash), suppress(Crash):
            self.work()

    def click(self):
        """Mostly on a button that is live, and at times on any that was ever shown."""
        live = self.chance.random() < 0.8
        sql = "select ticket from holds where status = 'open' or not ? order by id"
        if not (tickets := self.ws.store.values(sql, [live])):
            return
        hold = hold_by_ticket(self.ws, self.chance.choice(tickets))
        fitting = "approve" if hold.kind == "approval" else "release"
        act = self.chance.choice([fitting] * 16 + ["approve", "release", "reject", "cancel"])
        actor = self.chance.choice([*MEMBERS * 3, OUTSIDER])
        run = get_run(self.ws, hold.run)
        getattr(decisions, act)(self.ws, hold.ticket, actor, "A reason")

        assert actor is not OUTSIDER and hold.ticket not in self.decided
        assert run.status in ("waiting", "paused")
        assert not hold.expires_at or self.ws.now() < hold.expires_at
        self.accepted[act] += 1
        if act == "approve":
            assert hold.kind == "approval" and actor not in self.voters[hold.ticket]
            self.voters[hold.ticket].add(actor)
            if len(self.voters[hold.ticket]) < QUORUM[run.pipeline]:
                return
            self.world.approved.add(self.world.draw_of(run))
        elif act == "release":
            assert hold.kind in ("check", "order")
            if hold.kind == "check":
                self.world.released.add(self.world.serial_of(run))
        self.decided.add(hold.ticket)

    def rerun(self):
        name, reason = self.pipeline(), self.chance.choice((None, "A reason"))
        batch = self.chance.choice((None, *DAYS)) if name == "claims" else None
        step = self.chance.choice(STEP_NAMES)
        rerun(self.ws, name, step, self.chance.choice(MEMBERS), batch=batch, reason=reason)

    def withdraw(self):
        if run := self.world.intend_to_withdraw(self.chance):
            decisions.withdraw(self.ws, run.id, LEAD, "A reason")

    def edit(self):
        if self.chance.random() < 0.5:
            self.world.edit(self.pipeline())
        else:
            set_parameter(self.ws, "min_rows", self.chance.choice("123"), LEAD)

    def wait(self):
        """Without a tick, so that a click may be the first to meet an expiry."""
        self.project.clock.forward(hours=self.chance.choice((1, 1, 1, 3, 30)))

    def tick(self):
        expire_due(self.ws)
        remind_due(self.ws)
        prune(self.ws, recorded_within=timedelta(0))
        asyncio.run(Courier(self.ws, {"slack": self.wire, "email": self.wire}).deliver())

    def restart(self):
        self.project.restart()

    def live(self, acts):
        weights = {
            self.deliver: 5, self.trigger: 1, self.work: 9, self.crash_while_publishing: 2,
            self.click: 14, self.rerun: 2, self.edit: 1, self.wait: 1, self.tick: 2,
            self.restart: 1, self.withdraw: 1,
        }  # fmt: skip
        for act in self.chance.choices(list(weights), list(weights.values()), k=acts):
            with suppress(Refused):
                act()
            self.world.look_at_outputs()
            self.world.look_at_state()

    def calm_down(self):
        self.wire.failing = 0
        for name in QUORUM:
            advance(self.ws, name)
        for _ in range(3):
            self.project.clock.forward(minutes=6)
            self.tick()
        self.world.look_at_outputs()
        self.world.look_at_state()


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 9))]
)
def test_the_promises_hold_whatever_happens(project, seed, caplog):
    history = History(project, seed)
    history.live(150)
    history.calm_down()

    history.world.require_nothing_withdrawn_is_out()
    store = project.ws.store
    assert runnable(project.ws) == []
    assert store.values("select error from outbox where pending") == []
    assert "unexpected" not in caplog.text and SECRET not in caplog.text
    audited = Counter(store.values("select action from audit"))
    for act in ("approve", "reject", "cancel"):
        assert audited[act] == history.accepted[act]
    for row in store.rows("select id, notice from outbox where transport = 'slack'"):
        if row["id"] in history.wire.shown:
            notice = get_notice(project.ws, row["notice"])
            assert notice.kind != "request" or notice.open == (
                "'Approve'" in repr(history.wire.shown[row["id"]])
            )
    assert audited["publish"], "This history proves nothing"

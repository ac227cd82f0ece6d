"""A team at work while the real process is killed, and Slack and mail fail at random."""

import copy
import multiprocessing
import random
import re
import signal
import socket
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import aiohttp

from gatepost.engine.history.records import get_run, hold_by_ticket
from gatepost.engine.workspace import system_clock
from tests.support.projects import ExampleProject
from tests.support.slack import FakeSlack
from tests.support.slack.state import BOT_TOKEN, SIGNING_SECRET
from tests.support.smtp import Mailbox, eventually, free_port
from tests.survival import doomed
from tests.survival.world import DAYS, QUORUM, RECIPIENT, SECRET, STEP_NAMES, World

PEOPLE = {"finance-lead": "U01LEAD", "controller": "U02CONTROL", "analyst": "U03ANALYST"}
ADDRESSES = (RECIPIENT, "lead@example.com", "controller@example.com")
LONGEST_LIFE_SECONDS = 15
_RECEIPT = re.compile(r", run (\d+): ")
_DECISIONS = ("approve", "release", "reject", "withdraw")


class Ordeal:
    def __init__(self, folder, slack, mailbox, seed):
        self.folder, self.slack, self.mailbox = folder, slack, mailbox
        self.chance = random.Random(seed)
        project = ExampleProject(folder / "project")
        project.clock = system_clock
        self.ws = project.restart()
        self.world = World(project, rows=2000, remind="25s", life="60s")
        self.ops = slack.add_channel("data-ops")
        self.people = {name: slack.add_person(user) for name, user in PEOPLE.items()}
        self.port = free_port()
        slack.request_url, slack.deadline = f"http://127.0.0.1:{self.port}/slack/events", 60
        slack.page_size = 200
        self.env = slack.env("http") | {
            "SMTP_URL": f"smtp://127.0.0.1:{mailbox.port}?tls=off",
            "MAIL_FROM": "gatepost@example.com",
        }
        self.processes = multiprocessing.get_context("forkserver")
        self.processes.set_forkserver_preload([doomed.__name__])
        self.kills = Counter()
        self.clicks = defaultdict(set)
        """By what they saw, the members who have tried to approve it."""
        self.answered = []
        """(run, action, member) for each decision that a command confirmed."""
        self.faults = 0

    def start(self, arguments, spared=None, countdown=0):
        arguments = [*arguments, "--rules", self.ws.folder]
        life = (arguments, self.env, self.folder, spared, countdown)
        process = self.processes.Process(target=doomed.live, args=life, daemon=True)
        process.start()
        return process

    def diary(self, verb):
        lines = (self.folder / "diary").read_text().splitlines()
        return [line.partition(":")[2] for line in lines if line.startswith(verb)]

    def one_life(self):
        arguments, decision = self.choose_command()
        at_random = self.chance.random() < 0.35
        spared = set(self.diary("died")) if (self.folder / "diary").exists() else set()
        process = self.start(arguments, None if at_random else spared, self.chance.randint(5, 120))
        seconds = self.chance.uniform(0.1, 4) if at_random else LONGEST_LIFE_SECONDS
        timer = threading.Timer(seconds, process.kill)
        timer.start()
        while arguments[0] == "serve" and process.is_alive():
            self.spoil_services()
            self.act()
            process.join(self.chance.uniform(0, 0.3))
        process.join()
        timer.cancel()
        if process.exitcode == -signal.SIGKILL:
            self.kills[arguments[0]] += 1
        else:
            assert arguments[0] != "serve", (self.folder / "log").read_text()[-2000:]
            if decision and process.exitcode != 2:
                self.answered.append(decision)
        self.world.look_at_state()

    def choose_command(self):
        if self.chance.random() < 0.7:
            return ["serve", "--port", self.port], None
        member, name = self.chance.choice(list(PEOPLE)), self.chance.choice(list(QUORUM))
        tickets = self.ws.store.values("select ticket from holds where status = 'open'")
        if tickets and self.chance.random() < 0.6:
            hold = hold_by_ticket(self.ws, self.chance.choice(tickets))
            act = self.intend("approve" if hold.kind == "approval" else "release", hold.run, member)
            return [act, hold.run, "--as", member, "--reason", "Why"], (hold.run, act, member)
        if self.chance.random() < 0.3 and (run := self.world.intend_to_withdraw(self.chance)):
            arguments = ["withdraw", run.id, "--as", "controller", "--reason", "Why"]
            return arguments, (run.id, "withdraw", "controller")
        if self.chance.random() < 0.4:
            return ["rerun", name, "--from", self.chance.choice(STEP_NAMES), "--as", member], None
        self.deliver(name)
        return ["run", name], None

    def intend(self, act, run_id, member):
        """Tells the witness beforehand, since the process may die before it can answer."""
        run = get_run(self.ws, run_id)
        if act == "release":
            self.world.released.add(self.world.serial_of(run))
        elif act == "approve":
            self.clicks[draw := self.world.draw_of(run)].add(member)
            if len(self.clicks[draw]) >= QUORUM[run.pipeline]:
                self.world.approved.add(draw)
        return act

    def deliver(self, name):
        [kind] = self.chance.choices(("good", "bad", "broken"), (6, 2, 1))
        # Mostly the newest day, or few deliveries would be new enough to be published.
        day = self.chance.choice((*DAYS, *DAYS[-1:] * 4)) if name == "claims" else ""
        self.world.deliver(name, kind, day)

    def spoil_services(self):
        if self.chance.random() < 0.06:
            method = self.chance.choice(
                ("chat.postMessage", "chat.update", "conversations.history")
            )
            how = self.chance.choice(({"status": 503}, {"retry_after": 1}, {"lose_reply": True}))
            self.slack.fail(method, **how, times=self.chance.choice((1, 1, 3)))
            self.faults += 1
        down = self.chance.random() < 0.15
        self.mailbox.refusing = dict.fromkeys(ADDRESSES, "451 Try later") if down else {}
        if self.chance.random() < 0.02:
            self.mailbox.losing_replies = 1

    def act(self):
        """One thing that a person does. It comes to nothing if the process is dead."""
        member, name = self.chance.choice(list(PEOPLE)), self.chance.choice(list(QUORUM))
        sql = "select count(*) from runs where pipeline = ? and status in ('running', 'waiting')"
        idle = not self.ws.store.value(sql, [name])
        with suppress(aiohttp.ClientError):
            if self.chance.random() < (0.25 if idle else 0.02):
                self.deliver(name)
                if name == "sales":
                    self.people[member].command("run sales")
            elif self.chance.random() < 0.01:
                self.world.edit(name)
            elif self.chance.random() < 0.02 and (
                run := self.world.intend_to_withdraw(self.chance)
            ):
                self.people["controller"].command(f"withdraw {run.id} Why")
            else:
                self.click(member)

    def click(self, member):
        person = self.people[member]
        if person.modal:
            with suppress(aiohttp.ClientError):
                person.submit({"Reason": "Why"})
            person.modals.clear()
            return
        with self.slack.changed:
            live = [m for m in self.ops.everything if {"Approve", "Release"} & {*m.buttons}]
            if not live:
                return
            message = copy.copy(self.chance.choice(live))
        label = "Release" if "Release" in message.buttons else "Approve"
        if label == "Approve" and self.chance.random() < 0.1:
            label = "Reject"
        _, button = message.find(lambda node: node.get("action_id") == label.lower(), label)
        self.intend(label.lower(), hold_by_ticket(self.ws, button["value"].split()[0]).run, member)
        person.click(message, label)

    def watch_outputs(self, over):
        looks = 0
        while not over.wait(0.02):
            self.world.look_at_outputs()
            looks += 1
        return looks

    def calm_down(self):
        """One server, left in peace, must finish everything."""
        self.slack.mend()
        self.mailbox.refusing, self.mailbox.losing_replies = {}, 0
        process = self.start(["serve", "--port", self.port])
        left = (
            "select (select count(*) from runs where status = 'running')"
            " + (select count(*) from outbox where pending)"
            " + (select count(*) from batches where pending)"
            " + (select count(*) from ledger where state = 'withdrawing')"
        )
        try:
            eventually(lambda: self.is_up() and not self.ws.store.value(left), seconds=240)
            process.terminate()
            process.join(60)
            assert process.exitcode == 0
        finally:
            process.kill()

    def is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def require_no_lost_decision(self):
        """Returns how many decisions of each kind people were told of."""
        told = list(self.answered)
        for member, person in self.people.items():
            for whisper in person.whispers:
                if whisper.answers in _DECISIONS and (found := _RECEIPT.search(whisper.text)):
                    told.append((int(found[1]), whisper.answers, member))
        audited = set(self.ws.store.execute("select run, action, member from audit"))
        lost = set(told) - audited
        assert not lost, f"Decisions were lost: {lost}"
        return Counter(act for _, act, _ in told)

    def require_no_lost_notice(self):
        """Returns how many emails came more than once, which SMTP cannot rule out."""
        posts = defaultdict(list)
        direct = [message for person in self.people.values() for message in person.dm.everything]
        for message in (*self.ops.everything, *(m for m in direct if m.metadata)):
            posts[message.metadata["event_payload"]["key"]].append(message)
        mails = Counter(mail.message["Message-ID"][1:33] for mail in self.mailbox.mails)
        copies = self.ws.store.rows(
            "select o.*, n.kind, n.run, h.status from outbox o join notices n on n.id = o.notice "
            "left join holds h on h.id = n.hold where not o.pending"
        )
        stopped = "select run from audit where action in ('recall', 'withdraw', 'take_back')"
        recalled = set(self.ws.store.values(stopped))
        for row in copies:
            arrived = len(posts[row["key"]]) + mails[row["key"]]
            asks = row["kind"] == "reminder" or (row["kind"], row["transport"]) == (
                "request",
                "email",
            )
            outdated = row["kind"] == "reminder" or (asks and row["status"] != "open")
            stopped = row["kind"] == "send" and row["run"] in recalled
            assert arrived or outdated or stopped, f"A notice was lost: {row}"
            assert len(posts[row["key"]]) <= 1, f"A notice was posted twice: {row}"
            if row["kind"] == "request" and posts[row["key"]]:
                offered = "Approve" in posts[row["key"]][0].buttons
                assert offered == (row["status"] == "open"), f"A request is out of date: {row}"
        sent = {mail.message["Message-ID"]: mail for mail in self.mailbox.to(RECIPIENT)}
        files = [file for mail in sent.values() for file in mail.message.iter_attachments()]
        for file in files:
            self.world.require_fit_to_go_out(file.get_payload(decode=True).decode())
        for row in copies:
            if row["kind"] == "send" and mails[row["key"]]:
                state = "select state from ledger where run = ? and destination like 'mail %'"
                told = any(c["kind"] == "withdrawal" and c["run"] == row["run"] for c in copies)
                assert told == (self.ws.store.value(state, [row["run"]]) == "undone"), row
        return sum(times > 1 for times in mails.values())

    def require_privacy(self):
        log = (self.folder / "log").read_text()
        said = [message.text for message in self.ops.everything]
        said += [mail.text for mail in self.mailbox.mails]
        for secret in (SECRET, BOT_TOKEN, SIGNING_SECRET):
            assert secret not in log and secret not in "".join(said)
        surprises = re.findall(r".*(?:unexpected|Traceback).*", log)
        assert not surprises, surprises

    def report(self):
        store, died = self.ws.store, self.diary("died")
        failures = store.values("select message from runs where status = 'failed'")
        interrupted = [message for message in failures if "stopped 3 times" in message]
        unreadable = [m for m in failures if "the source" in m and "line 2,001" in m.lower()]
        # A delivery can land while the one before it is being copied.
        unreadable += [m for m in failures if "changed while it was being copied" in m]
        assert len(interrupted) + len(unreadable) == len(failures), set(failures)
        assert store.value("pragma integrity_check") == "ok"
        self.require_privacy()
        return {
            "kills": self.kills.total(),
            "kills by command": self.kills,
            "kills at a boundary": len(died),
            "boundaries killed at": len(set(died)),
            "boundaries met and never killed at": sorted({*self.diary("crossed")} - {*died}),
            "runs": dict(store.execute("select status, count(*) from runs group by 1")),
            "runs failed by three interruptions": len(interrupted),
            "publications": store.value("select count(*) from audit where action = 'publish'"),
            "withdrawals": store.value("select count(*) from audit where action = 'withdraw'"),
            "decisions confirmed to a person": self.require_no_lost_decision(),
            "emails that came twice": self.require_no_lost_notice(),
            "emails": len(self.mailbox.mails),
            "Slack messages": len(self.ops.everything),
            "Slack faults set": self.faults,
        }


def survive(folder, kills, seed):
    """Raises AssertionError at the first broken promise."""
    over = threading.Event()
    with FakeSlack() as slack, Mailbox("none") as mailbox, ThreadPoolExecutor() as threads:
        ordeal = Ordeal(folder, slack, mailbox, seed)
        watching = threads.submit(ordeal.watch_outputs, over)
        try:
            while ordeal.kills.total() < kills and not watching.done():
                ordeal.one_life()
            ordeal.calm_down()
        finally:
            over.set()
        looks = watching.result()
        ordeal.world.look_at_outputs()
        ordeal.world.look_at_state()
        ordeal.world.require_nothing_withdrawn_is_out()
        return ordeal.report() | {"looks at the outputs": looks}

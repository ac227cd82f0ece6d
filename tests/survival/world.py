"""A project in which every delivery can be recognised, and a witness of the five promises.

The witness knows what was delivered and what people did, and holds outputs and state to that.
"""

import csv
import io
import itertools
from dataclasses import dataclass

import pyarrow.parquet as pq

from gatepost.engine.history.records import get_run
from gatepost.engine.runs.attention import attention
from tests.support.projects import SETTINGS

SECRET = "s3cret-cell"
DAYS = ("2027-01-01", "2027-01-02", "2027-01-03")
QUORUM = {"sales": 2, "claims": 1}
STEP_NAMES = ("source", "quality", "stamp", "sign-off", "publish", "mail")
SIGN_OFF = STEP_NAMES.index("sign-off")
RECIPIENT = "auditor@example.com"
_SOURCES = {
    "sales": "source: sales.csv",
    "claims": "feed: {folder: landing, files: 'claims_{date}.csv', since: 2026-12-01, "
    "settle_seconds: 0, poll_seconds: 1}",
}
# `draw` differs whenever the step is executed, so an approval fits one execution alone.
_PIPELINE = """
{source}
steps:
  - name: quality
    data_check:
      checks:
        - row_count: {{at_least: $min_rows}}
        - value_range: {{column: amount, is: positive}}
  - name: stamp
    sql: select *, {edition} as edition, (select 'd' || uuid()) as draw from input
  - name: sign-off
    checkpoint: {{type: approval, quorum: {quorum}, remind_every: {remind}, expires_after: {life}}}
  - name: publish
    output: out/{name}.csv
  - name: mail
    send: {{to: [{recipient}]}}
"""


@dataclass(frozen=True)
class Delivery:
    serial: int
    kind: str
    """good, bad (it fails a check) or broken (it cannot be read)."""


class World:
    def __init__(self, project, rows=3, remind="1h", life="3h"):
        self.project, self.rows = project, rows
        self.deliveries = {}
        self.released = set()
        """The serials of bad deliveries that a member has let through."""
        self.approved = set()
        """The draws that enough members have approved."""
        self.withdrawn = set()
        """The draws that somebody has tried to withdraw."""
        self.published = {name: [] for name in QUORUM}
        self._timing = {"remind": remind, "life": life}
        self._editions = itertools.count(1)
        self._trail = []
        project.write("gatepost.yml", SETTINGS + "fallback_after: 2s\nretention: 1d\n")
        (project.folder / "landing").mkdir()
        for name in QUORUM:
            self.edit(name)
        self.deliver("sales", "good")

    @property
    def ws(self):
        return self.project.ws

    def _put(self, name, text):
        self.project.write(".draft", text).replace(self.project.folder / name)

    def edit(self, name):
        facts = {"source": _SOURCES[name], "edition": next(self._editions), "quorum": QUORUM[name]}
        text = _PIPELINE.format(name=name, recipient=RECIPIENT, **facts, **self._timing)
        self._put(f"{name}.yml", text)

    def deliver(self, name, kind, day=""):
        serial = len(self.deliveries) + 1
        self.deliveries[serial] = Delivery(serial, kind)
        lines = [f"{serial},on {day},{n},{SECRET}" for n in range(1, self.rows)]
        last = {"good": f"1,{SECRET}", "bad": f"-1,{SECRET}", "broken": f"1,{SECRET},{SECRET}"}
        text = "\n".join(["serial,day,amount,note", *lines, f"{serial},on {day},{last[kind]}\n"])
        self._put(f"landing/claims_{day}.csv" if name == "claims" else "sales.csv", text)

    def serial_of(self, run):
        return self._first(run.tables["source"], "serial")

    def draw_of(self, run):
        """What somebody who is asked to approve the run sees."""
        return self._first(run.steps[SIGN_OFF - 1].table, "draw")

    @staticmethod
    def _first(table, column):
        return pq.ParquetFile(table.path).read([column])[0][0].as_py()

    def require_fit_to_go_out(self, text):
        rows = list(csv.DictReader(io.StringIO(text)))
        assert len(rows) == self.rows and rows[-1]["draw"], "Half an output is visible"
        [(serial, day, draw)] = {(int(row["serial"]), row["day"], row["draw"]) for row in rows}
        kind = self.deliveries[serial].kind
        assert kind == "good" or serial in self.released, f"{kind} delivery {serial} went out"
        assert draw in self.approved, f"Delivery {serial} went out unapproved"
        return day, serial, draw

    def look_at_outputs(self):
        """Nothing older than what was seen before may appear, unless that was withdrawn."""
        for name, seen in self.published.items():
            try:
                text = (self.project.folder / "out" / f"{name}.csv").read_text()
            except FileNotFoundError:
                text = None
            now = text and self.require_fit_to_go_out(text)
            standing = [earlier[:2] for earlier in seen if earlier[2] not in self.withdrawn]
            assert not standing or (now and now[:2] >= max(standing)), (
                f"{now} replaced {standing} in {name}"
            )
            if now and now not in seen:
                seen.append(now)

    def require_nothing_withdrawn_is_out(self):
        """For when no work is left."""
        sql = "select id from runs where status = 'withdrawn' and id in (select run from ledger)"
        for run in (get_run(self.ws, run_id) for run_id in self.ws.store.values(sql)):
            path = self.project.folder / "out" / f"{run.pipeline}.csv"
            twins = self.ws.store.values(
                "select l.id from ledger l join runs r on r.id = l.run "
                "where state = 'written' and captured = ?",
                [run.captured],
            )
            if path.exists() and not (twins or run.pruned):
                assert self.draw_of(run) not in path.read_text(), f"Run {run.id} is still out"
        assert not self.ws.store.values("select id from ledger where state = 'withdrawing'")

    def intend_to_withdraw(self, chance):
        """Picks one of the latest runs that published, and notes it before anybody acts."""
        sql = (
            "select id from runs where status = 'succeeded' and not pruned order by id desc limit 3"
        )
        if not (ids := self.ws.store.values(sql)):
            return None
        run = get_run(self.ws, chance.choice(ids))
        self.withdrawn.add(self.draw_of(run))
        return run

    def look_at_state(self):
        store = self.ws.store
        trail = store.rows("select * from audit order by id")
        assert trail[: len(self._trail)] == self._trail, "The audit trail lost an entry"
        self._trail = trail
        for complaint, sql in _NEVER.items():
            assert not (found := store.values(sql)), f"{complaint}: {found}"
        for digest in store.values("select distinct file from run_files"):
            assert self.ws.files.path(digest).exists(), "A run's file is gone"
        items = attention(self.ws, self.ws.project())
        for run_id in store.values("select id from runs where status in ('waiting', 'paused')"):
            run = get_run(self.ws, run_id)
            assert run_id in [item.run for item in items], f"Run {run_id} waits unlisted"
            assert all(table.path.exists() for table in run.tables_before(6).values())
        for run_id in store.values(_LATEST_FAILED):
            run = get_run(self.ws, run_id)
            listed = [item.pipeline for item in items if item.kind == "failed_run"]
            assert run.pipeline in listed, f"The failure of run {run_id} is forgotten"
        public = "select message from runs union select content from notices"
        assert SECRET not in repr([trail, items, store.values(public)])


_LATEST_FAILED = """
select id from runs where status = 'failed'
and id in (select max(id) from runs group by pipeline, batch)
"""
_NEVER = {
    "A run is stopped with nothing to decide, or the reverse": """
        select id from runs r where (status in ('waiting', 'paused'))
        != (select count(*) from holds where run = r.id and status = 'open')""",
    "Nobody was told of a stop": """
        select id from holds h where status = 'open' and not exists (
            select 1 from notices n join outbox o on o.notice = n.id
            where n.hold = h.id and (o.pending or o.sent_at is not null))""",
    "A run published or mailed twice": """
        select run from audit group by run
        having sum(action = 'publish') > 1 or sum(action = 'send') > 1 + sum(action = 'recall')""",
    "An approval has no trace in the audit trail": """
        select hold from votes v where not exists (
            select 1 from audit where action = 'approve' and member = v.member and at >= v.at)""",
    "An approval came after its request had expired": """
        select id from holds where status = 'approved' and settled_at > expires_at""",
    "A step was done behind a gate that is shut": """
        select s.run from audit a join steps s on s.run = a.run
        where a.action in ('publish', 'send') and s.position <= 3 and not s.settled""",
    "An open run lost its data": """
        select id from runs where pruned and status in ('running', 'waiting', 'paused')""",
}

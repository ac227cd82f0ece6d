"""One problem is one thread: said once, updated as it changes, closed when it recovers."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from gatepost.engine.english import listing
from gatepost.engine.errors import Refused
from gatepost.engine.history import audit
from gatepost.engine.history.permissions import Actor, require_member, seen_by
from gatepost.engine.history.records import is_in_sight, masked_text
from gatepost.engine.notices.post import (
    Audience,
    Content,
    Kind,
    close,
    post,
    refresh,
    reply,
    revise,
)
from gatepost.engine.store.database import moment, stamp
from gatepost.engine.workspace import Workspace

LONGEST_SNOOZE = timedelta(days=30)


@dataclass(frozen=True)
class Problem:
    pipeline: str
    topic: str
    """What is wrong, such as one Data Check. A pipeline has one open thread for each."""
    signature: str
    """How it is wrong. When this changes it is news, and gets a new thread."""
    kind: Kind
    content: Content
    message: str
    listed: bool = True
    """Whether `attention` lists it. A run that is stopped by it is listed anyway."""
    run: int | None = None
    position: int | None = None
    hold: int | None = None
    control: str | None = None
    period: str | None = None
    """The data that it holds up. One thread may have many such cases, and lasts until all end."""
    parent: int | None = None
    """The notice in whose thread it is said."""


def cause_key(error: str) -> str:
    """Returns one key for errors that differ only in their dates and counts, and quotes none."""
    return hashlib.sha256(re.sub(r"\d(,?\d)*", "", error).encode(errors="replace")).hexdigest()[:8]


def report(ws: Workspace, problem: Problem, audience: Audience, *, reply_on_repeat: bool) -> None:
    key = {"pipeline": problem.pipeline, "topic": problem.topic}
    about = {"run": problem.run, "position": problem.position, "hold": problem.hold}
    facts = {"message": problem.message, "run": problem.run, "listed": problem.listed}
    facts |= {"position": problem.position, "control": problem.control}
    if problem.period is not None:
        case = {
            "period": problem.period,
            "message": problem.message,
            "content": asdict(problem.content),
        }
        ws.store.put("problem_cases", run=problem.run, position=problem.position, **key, **case)
    known = ws.store.row(
        "select * from problems where pipeline = :pipeline and topic = :topic", key
    )
    if known and known["signature"] == problem.signature:
        ws.store.update("problems", key, repeats=known["repeats"] + 1, **facts)
        if not reply_on_repeat:
            ws.store.update("notices", {"id": known["notice"]}, **about)
            revise(ws, known["notice"], problem.content)
            return
        refresh(ws, known["notice"])
        if (known["snoozed_until"] or "") <= stamp(ws.now()):
            thread = {"pipeline": problem.pipeline, "parent": known["notice"]}
            post(ws, problem.kind, problem.content, audience, **thread, **about)  # type: ignore[arg-type]
        return
    if known:
        close(ws, known["notice"], "There is a newer notice about this.")
    if problem.parent:
        notice = reply(ws, problem.parent, problem.kind, problem.content, **about)
    else:
        notice = post(
            ws, problem.kind, problem.content, audience, pipeline=problem.pipeline, **about
        )
    ws.store.put(
        "problems",
        kind=problem.kind,
        signature=problem.signature,
        notice=notice,
        since=ws.now(),
        **key,
        **facts,
    )


def resolve(
    ws: Workspace,
    pipeline: str,
    topic: str,
    resolution: str,
    *,
    recovered: bool = True,
    run: int | None = None,
    position: int | None = None,
) -> None:
    """Closes the problem if it is open. A recovery is also said in its thread.

    A run that was approved late says nothing about what went wrong in a newer one.
    """
    sql = (
        "delete from problems where pipeline = ? and topic = ? and (run > ?) is not true "
        "returning notice"
    )
    for notice in ws.store.values(sql, [pipeline, topic, run]):
        ws.store.execute(
            "delete from problem_cases where pipeline = ? and topic = ?", [pipeline, topic]
        )
        if recovered:
            content = Content(resolution.rstrip("."), tone="good")
            reply(ws, notice, "recovery", content, run=run, position=position)
        close(ws, notice, resolution)


class Case(NamedTuple):
    topic: str
    kind: Kind
    signature: str
    run: int | None


def cases_of(ws: Workspace, pipeline: str, period: str) -> list[Case]:
    """Returns the open problems that hold up this data."""
    sql = """
        select topic, kind, signature, c.run
        from problem_cases c join problems using (pipeline, topic)
        where pipeline = ? and period = ?
    """
    return [Case(*row) for row in ws.store.execute(sql, [pipeline, period])]


def end_case(
    ws: Workspace,
    pipeline: str,
    period: str,
    case: Case,
    resolution: str,
    *,
    recovered: bool,
    **about: Any,
) -> None:
    """Takes this data out of its problem, which is resolved if it holds up no other.

    `about` is the run and the position that ended it.
    """
    if about.get("run") and case.run and case.run > about["run"]:
        return
    key, this = (
        {"pipeline": pipeline, "topic": case.topic},
        "pipeline = :pipeline and topic = :topic",
    )
    ws.store.execute(
        f"delete from problem_cases where {this} and period = :period", key | {"period": period}
    )
    left = ws.store.row(
        f"select * from problem_cases where {this} order by rowid desc limit 1", key
    )
    if left is None:
        ws.store.update("problems", key, run=None)
        resolve(ws, pipeline, case.topic, resolution, recovered=recovered, **about)
        return
    notice = ws.store.value(f"select notice from problems where {this}", key)
    place = {"run": left["run"], "position": left["position"]}
    ws.store.update("problems", key, message=left["message"], **place)
    ws.store.update("notices", {"id": notice}, **place)
    revise(ws, notice, Content(**json.loads(left["content"])))


def runs_in(ws: Workspace, pipeline: str, topic: str) -> list[int]:
    """Returns the runs that a problem's thread has told of."""
    sql = """
        select n.run from problems p join notices n on n.id = p.notice or n.parent = p.notice
        where p.pipeline = ? and topic = ? and n.run is not null
    """
    return ws.store.values(sql, [pipeline, topic])


def periods_of(ws: Workspace, pipeline: str, topic: str) -> tuple[str, ...]:
    sql = "select period from problem_cases where pipeline = ? and topic = ? order by period"
    return tuple(ws.store.values(sql, [pipeline, topic]))


@dataclass(frozen=True)
class OpenProblem:
    pipeline: str
    topic: str
    kind: Kind
    message: str
    listed: bool
    notice: int
    run: int | None
    position: int | None
    control: str | None
    periods: tuple[str, ...]
    repeats: int
    since: datetime
    snoozed_until: datetime | None

    @property
    def affected(self) -> str | None:
        """Names all the data that it holds up, if that is more than one batch."""
        named = listing(period or "the run with no batch" for period in self.periods)
        return f"In all, {len(self.periods):,} are affected: {named}." if self.periods[1:] else None

    @property
    def summary(self) -> str:
        return " ".join(filter(None, (self.message, self.affected)))

    @property
    def dismissible(self) -> bool:
        """Whether it is about data that a person may give up on.

        Other problems clear when mended.
        """
        return self.listed and self.kind in ("unpublished", "failed_run", "feed")

    @property
    def repeating(self) -> bool:
        """Whether it is announced again with each run, until it recovers or is snoozed."""
        return self.kind in ("failed_check", "control")


def open_problems(ws: Workspace, **match: object) -> list[OpenProblem]:
    """Returns those whose fields have these values, the oldest first."""
    test = " and ".join(f"{name} = :{name}" for name in match) or "true"
    found = []
    for row in ws.store.rows(f"select * from problems where {test} order by since, notice", match):
        if not is_in_sight(ws, row["pipeline"], row["run"]):
            continue
        del row["signature"]
        until = moment(row["snoozed_until"])
        row |= {
            "message": masked_text(ws, row["run"], row["message"]),
            "listed": bool(row["listed"]),
            "since": moment(row["since"]),
            "snoozed_until": until if until and until > ws.now() else None,
            "periods": periods_of(ws, row["pipeline"], row["topic"]),
        }
        found.append(OpenProblem(**row))
    return found


def problem_of(ws: Workspace, notice: int) -> OpenProblem | None:
    """Returns the open problem that this notice, or its thread, is about."""
    parent = ws.store.value("select parent from notices where id = ?", [notice])
    found = open_problems(ws, notice=notice) or open_problems(ws, notice=parent)
    return found[0] if found else None


def open_with_prefix(ws: Workspace, prefix: str) -> list[tuple[str, str, str, int]]:
    """Returns the pipeline, topic, signature and run of each open problem whose topic starts so."""
    sql = "select pipeline, topic, signature, run from problems where topic like ?"
    return ws.store.execute(sql, [f"{prefix}%"]).fetchall()


def open_topics(ws: Workspace, pipeline: str) -> dict[str, str]:
    """Returns the topics of a pipeline's open problems, each with its signature."""
    rows = ws.store.rows("select topic, signature from problems where pipeline = ?", [pipeline])
    return {row["topic"]: row["signature"] for row in rows}


def snooze(ws: Workspace, notice: int, actor: Actor, length: timedelta) -> None:
    """Silences repeats of the failure in this notice's thread. Runs still stop."""
    require_member(ws.settings(), actor)
    ws = seen_by(ws, actor)
    if not timedelta(0) < length <= LONGEST_SNOOZE:
        raise Refused(f"A snooze can last up to {LONGEST_SNOOZE.days} days.")
    with ws.store.transaction():
        problem = problem_of(ws, notice)
        if problem is None:
            raise Refused("This problem is over, so there is nothing to snooze.")
        until = ws.now() + length
        ws.store.update("problems", {"notice": problem.notice}, snoozed_until=until)
        detail = f"{problem.topic} until {until.isoformat(timespec='minutes')}"
        audit.record(ws, actor, "snooze", problem.pipeline, detail=detail)
        refresh(ws, *{problem.notice, notice})

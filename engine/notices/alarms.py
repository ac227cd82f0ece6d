"""Keeps the threads of late batches and stuck feeds, in which only changes are said."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from gatepost.engine.config.fields import Notifying
from gatepost.engine.english import count
from gatepost.engine.notices.post import (
    Content,
    Tone,
    audience_of,
    close,
    post,
    readers,
    reply,
    revise,
)
from gatepost.engine.store.database import Row, moment
from gatepost.engine.workspace import Workspace

MANY_FEEDS = 3
MANY_ALARMS = 6
MOST_LINES = 20
AT_ONCE = ""
"""A `check_at` that sorts before every time."""
_URGENCY: list[Tone] = ["bad", "warning", "info", "good"]


@dataclass(frozen=True)
class Alarm:
    """How one problem stands now."""

    pipeline: str
    topic: str
    subject: str
    state: str | None
    """A change of this is news. None while there is nothing to say yet."""
    content: Content
    ended: bool = False
    notifying: Notifying | None = None
    check_at: datetime | str | None = None
    """When the clock alone can change it."""
    covers: tuple[str, str] | tuple[None, None] = (None, None)
    """The batches whose files can change it."""
    continues: bool = False
    """It joins the thread of the slot before it, if that is late too. One outage is one thread."""

    @property
    def key(self) -> dict[str, str]:
        return {"pipeline": self.pipeline, "topic": self.topic, "subject": self.subject}


def called_off(row: Row, headline: str) -> Alarm:
    """Returns the end of an alarm whose cause is gone. It is announced only if the alarm was."""
    state = "called off" if row["state"] else None
    content = Content(headline, tone="good")
    return Alarm(row["pipeline"], row["topic"], row["subject"], state, content, ended=True)


def recheck(ws: Workspace, pipeline: str, first: str = "", last: str = "~") -> None:
    """Has the alarms about these batches judged again."""
    ws.store.execute(
        "update alarms set check_at = ? "
        "where pipeline = ? and not ended and covers_until > ? and covers_from <= ?",
        [AT_ONCE, pipeline, first, last],
    )


def reopen(ws: Workspace, pipeline: str, topic: str, subject: str) -> None:
    """Has a deadline that was given up on judged again."""
    announce(ws, [Alarm(pipeline, topic, subject, None, Content(""), check_at=AT_ONCE)])


def own_thread(ws: Workspace, pipeline: str, topic: str, subject: str) -> int | None:
    """Returns the alarm's notice, unless it shares that with other pipelines."""
    sql = (
        "select notice from alarms a join notices n on n.id = notice and n.pipeline = a.pipeline "
        "where a.pipeline = ? and topic = ? and subject = ?"
    )
    return ws.store.number(sql, [pipeline, topic, subject])


def going_on(ws: Workspace, pipeline: str) -> list[Row]:
    return ws.store.rows("select * from alarms where pipeline = ? and not ended", [pipeline])


def to_check(ws: Workspace, pipeline: str) -> list[Row]:
    return ws.store.rows(
        "select * from alarms indexed by alarms_to_check "
        "where pipeline = ? and not ended and check_at <= ?",
        [pipeline, ws.now()],
    )


def next_check(ws: Workspace, pipeline: str) -> datetime | None:
    sql = "select min(check_at) from alarms where pipeline = ? and not ended and check_at > ?"
    return moment(ws.store.value(sql, [pipeline, ws.now()]))


def announce(ws: Workspace, alarms: Sequence[Alarm]) -> None:
    """Stores the alarms, and tells of those that changed. Call it in a transaction."""
    fresh: dict[object, list[Alarm]] = defaultdict(list)
    changed: dict[int, list[Alarm]] = defaultdict(list)
    quiet: dict[int, list[Alarm]] = defaultdict(list)
    this_one = "where pipeline = :pipeline and topic = :topic and subject = :subject"
    for alarm in alarms:
        known = ws.store.row(f"select * from alarms {this_one} and not ended", alarm.key) or {}
        notice = known.get("notice")
        if alarm.continues and alarm.state and not (notice or alarm.ended):
            notice = _thread_before(ws, alarm)
        if alarm.state is None and not notice and alarm.ended:
            ws.store.execute(f"delete from alarms {this_one} and not ended", alarm.key)
        elif alarm.state is None and notice:
            ws.store.update("alarms", alarm.key, check_at=alarm.check_at)
        else:
            said = (
                notice
                and alarm.continues
                and not alarm.ended
                and _follows_another(ws, notice, alarm)
            )
            _save(ws, alarm, notice)
            if notice and (alarm.state != known.get("state") or alarm.ended):
                (quiet if said else changed)[notice].append(alarm)
            elif alarm.state and not notice:
                who = alarm.notifying or Notifying()
                # One notice about many feeds must not name a pipeline that has `access`.
                apart = readers(ws, alarm.pipeline, None) is not None
                fresh[who.notify, who.email, alarm.pipeline if apart else None].append(alarm)
    for notice, news in changed.items():
        over = all(alarm.ended for alarm in news)
        reply(ws, notice, "recovery" if over else "feed", _update(ws, notice, news))
    for notice, news in (quiet | changed).items():
        _rewrite(ws, notice, news[-1])
    for news in fresh.values():
        pipelines = {alarm.pipeline for alarm in news}
        many = len(news) >= MANY_ALARMS or len(pipelines) >= MANY_FEEDS
        many = many or (len(pipelines) == 1 and all(alarm.continues for alarm in news))
        for group in [news] if many else [[alarm] for alarm in news]:
            _open_thread(ws, group)


def _thread_before(ws: Workspace, alarm: Alarm) -> int | None:
    sql = (
        "select notice from alarms where pipeline = ? and topic = ? and covers_until = ? "
        "and not ended"
    )
    return ws.store.number(sql, [alarm.pipeline, alarm.topic, alarm.covers[0]])


def _follows_another(ws: Workspace, notice: int, alarm: Alarm) -> bool:
    """Whether an earlier slot is still late in this thread, and so speaks for the outage."""
    sql = "select 1 from alarms where notice = ? and subject < ? and not ended limit 1"
    return bool(ws.store.value(sql, [notice, alarm.subject]))


def _save(ws: Workspace, alarm: Alarm, notice: int | None) -> None:
    ws.store.put(
        "alarms",
        **alarm.key,
        covers_from=alarm.covers[0],
        covers_until=alarm.covers[1],
        check_at=alarm.check_at,
        state=alarm.state,
        headline=alarm.content.headline,
        tone=alarm.content.tone,
        ended=alarm.ended,
        notice=notice,
    )


def _open_thread(ws: Workspace, group: list[Alarm]) -> None:
    first = group[0]
    pipeline = first.pipeline if all(a.pipeline == first.pipeline for a in group) else None
    notice = post(ws, "feed", first.content, audience_of(ws, first.notifying), pipeline=pipeline)
    for alarm in group:
        ws.store.update("alarms", alarm.key, notice=notice)
    _rewrite(ws, notice, first)


def _members(ws: Workspace, notice: int) -> list[Row]:
    return ws.store.rows("select * from alarms where notice = ? order by 1, 2, 3", [notice])


def _rewrite(ws: Workspace, notice: int, latest: Alarm) -> None:
    """Makes a thread's first message say how things stand, and closes it when all is over."""
    rows = _members(ws, notice)
    shared = _is_shared(ws, notice, rows)
    going_on = sum(not row["ended"] for row in rows)
    if shared:
        feeds = count(len({row["pipeline"] for row in rows}), "pipeline")
        ended = f", {len(rows) - going_on:,} of them over" if going_on < len(rows) else ""
        revise(ws, notice, _summary(f"{count(len(rows), 'problem')} in {feeds}{ended}", rows))
    else:
        revise(ws, notice, latest.content)
    if not going_on:
        close(ws, notice, "All of these are over." if shared else "Nothing more is awaited.")
        ws.store.execute("delete from alarms where notice = ?", [notice])


def _is_shared(ws: Workspace, notice: int, rows: list[Row]) -> bool:
    return len(rows) > 1 or not ws.store.value(
        "select pipeline from notices where id = ?", [notice]
    )


def _update(ws: Workspace, notice: int, news: list[Alarm]) -> Content:
    rows = _members(ws, notice)
    if not _is_shared(ws, notice, rows):
        return news[0].content
    keys = {(alarm.pipeline, alarm.topic, alarm.subject) for alarm in news}
    moved = [row for row in rows if (row["pipeline"], row["topic"], row["subject"]) in keys]
    return _summary(f"News of {len(moved):,} of these {len(rows):,} problems", moved)


def _summary(headline: str, rows: list[Row]) -> Content:
    rows = sorted(rows, key=lambda row: (row["ended"], _URGENCY.index(row["tone"])))
    lines = [f"{row['pipeline']}: {row['headline']}." for row in rows[:MOST_LINES]]
    if len(rows) > MOST_LINES:
        lines.append(f"And {len(rows) - MOST_LINES:,} more. `gatepost status` lists what is open.")
    return Content(headline, lines, rows[0]["tone"])

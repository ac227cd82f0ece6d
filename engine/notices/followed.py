"""Remembers, for an attention item, how far it has been escalated and who has acknowledged it."""

from collections.abc import Collection, Iterable
from datetime import timedelta

from gatepost.engine.notices.post import close, recall, refresh
from gatepost.engine.store.database import Row
from gatepost.engine.workspace import Workspace

_REMEMBERED_FOR = timedelta(days=400)
"""An old deadline can leave the list and come back, and must not page anybody again."""
_THESE = "in (select value from json_each(?))"


def follow(ws: Workspace, key: str, pipeline: str | None, *, recurs: bool, is_stop: bool) -> Row:
    """Returns the item's record, which is made if there is none."""
    [row] = ws.store.rows(
        "insert into followed_items (key, pipeline, recurs, is_stop, first_seen) "
        "values (?, ?, ?, ?, ?) on conflict do update set ended_at = null returning *",
        [key, pipeline, recurs, is_stop, ws.now()],
    )
    return row


def open_items(ws: Workspace) -> dict[str, Row]:
    rows = ws.store.rows("select * from followed_items where ended_at is null")
    return {row["key"]: row for row in rows}


def owners(ws: Workspace, keys: Collection[str]) -> dict[str, str]:
    sql = f"select key, owner from followed_items where owner is not null and key {_THESE}"
    return dict(ws.store.execute(sql, [list(keys)]).fetchall()) if keys else {}


def link(ws: Workspace, key: str, notice: int) -> None:
    ws.store.put("item_notices", item=key, notice=notice)


def linked_to(ws: Workspace, notice: int) -> list[str]:
    return ws.store.values("select item from item_notices where notice = ?", [notice])


def owners_of_notice(ws: Workspace, notice: int) -> tuple[str, ...]:
    """Returns who has acknowledged a notice's items, or nobody while one has no owner."""
    found = ws.store.values(
        "select distinct owner from item_notices join followed_items on key = item "
        "where notice = ? and (owner is not null or ended_at is null) order by owner",
        [notice],
    )
    return () if None in found else tuple(found)


def own(ws: Workspace, key: str, member: str) -> None:
    """Names the owner, and stops what has not yet been sent about the item."""
    ws.store.update("followed_items", {"key": key}, owner=member)
    refresh(ws, *ws.store.values("select notice from item_notices where item = ?", [key]))
    recall(ws, [notice for notice in _escalations(ws, [key]) if owners_of_notice(ws, notice)])


def end(ws: Workspace, keys: Iterable[str]) -> None:
    """Ends items that no longer need attention. A notice is closed with the last of its items."""
    keys, now = list(keys), ws.now()
    ws.store.execute(f"update followed_items set ended_at = ? where key {_THESE}", [now, keys])
    going_on = (
        "select 1 from item_notices join followed_items on key = item "
        "where notice = ? and ended_at is null"
    )
    for notice in _escalations(ws, keys):
        if not ws.store.value(going_on, [notice]):
            recall(ws, [notice])
            close(ws, notice, "This no longer needs attention.")
    ws.store.execute(
        "delete from followed_items where ended_at is not null and (recurs or ended_at < ?)",
        [now - _REMEMBERED_FOR],
    )


def _escalations(ws: Workspace, keys: list[str]) -> list[int]:
    return ws.store.values(
        "select distinct notice from item_notices join notices on id = notice "
        f"where kind = 'escalation' and item {_THESE}",
        [keys],
    )

"""How every surface names, groups and annotates the items that need attention."""

from datetime import tzinfo
from typing import NamedTuple

from gatepost.bot.views.statuses import Shade, label, when
from gatepost.engine.history.records import get_run
from gatepost.engine.project.loader import LoadedProject
from gatepost.engine.runs.acts import Act, may
from gatepost.engine.runs.attention import Attention
from gatepost.engine.workspace import Workspace


class ItemKind(NamedTuple):
    label: str
    """What one such item is called."""
    group: str
    """The heading over several."""
    tone: Shade = "bad"
    is_error: bool = False
    """Something is broken. The other kinds call for a decision about data."""


_AT_RISK, _ERRORS, _SET_UP = (
    "⏰ Feeds and controls at risk",
    "💥 Run errors",
    "🔧 Set-up and delivery",
)
KINDS = {
    "own_request": ItemKind("Waiting for you", "✋ Waiting for you", "warning"),
    "request": ItemKind("Approval", "👥 Waiting for others", "warning"),
    "failed_check": ItemKind("Failed check", "🛑 Failed checks"),
    "control": ItemKind("At risk", _AT_RISK),
    "feed": ItemKind("Feed", _AT_RISK, is_error=True),
    "unpublished": ItemKind("Not published", "📭 Not published", "warning"),
    "quarantine": ItemKind("Quarantine", "🚧 Quarantined rows", "warning"),
    "failed_run": ItemKind("Run failed", _ERRORS, is_error=True),
    "interrupted": ItemKind("Interrupted", _ERRORS, is_error=True),
    "mistake": ItemKind("Definition", _SET_UP, is_error=True),
    "undelivered": ItemKind("Undelivered", _SET_UP, is_error=True),
}
"""In the order in which groups are shown."""


def kind_of(ws: Workspace, member: str | None, item: Attention) -> ItemKind:
    """Returns the item's kind. A request that this member may approve is a kind of its own."""
    run = get_run(ws, item.run) if member and item.kind == "request" and item.run else None
    if run and may(ws, run, Act.APPROVE, member):
        return KINDS["own_request"]
    return KINDS.get(item.kind) or ItemKind(label(item.kind), _SET_UP)


def remarks(item: Attention, zone: tzinfo) -> list[str]:
    owned = [f"Acknowledged by {item.owner}."] if item.owner else []
    until = item.snoozed_until
    return owned + ([f"Repeats are snoozed until {when(until, zone)}."] if until else [])


def may_escalate(project: LoadedProject, item: Attention) -> bool:
    """Returns whether it would be escalated, which is where Acknowledge is offered."""
    return bool(item.key and not item.owner and project.escalation(item.pipeline))

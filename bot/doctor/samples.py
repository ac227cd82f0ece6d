"""One of each kind of message and form, drawn by the real listeners from a made-up project."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slack_bolt.context.ack.async_ack import AsyncAck
from slack_sdk.web.async_client import AsyncWebClient

from gatepost.bot.doctor.sample_project import ADMIN, bad_morning
from gatepost.bot.service import Service
from gatepost.bot.settings import Config
from gatepost.bot.slack.directory import Directory
from gatepost.bot.slack.layout.blocks import Block, Message
from gatepost.bot.slack.layout.buttons import Action
from gatepost.bot.slack.layout.home import home_blocks
from gatepost.bot.slack.layout.notices import render
from gatepost.bot.slack.layout.rule_buttons import Click, Form
from gatepost.bot.slack.listeners.commands import on_command
from gatepost.bot.slack.listeners.registry import CLICKS, FORMS
from gatepost.bot.slack.sample_buttons import elements_in
from gatepost.bot.slack.visit import Listener, Visit
from gatepost.bot.views.notices import view_notice
from gatepost.bot.views.statuses import spoken
from gatepost.engine.editing import apply, drafts
from gatepost.engine.editing.changes import Change
from gatepost.engine.notices.notice import get_notice
from gatepost.engine.overview import overview
from gatepost.engine.project.overlay import Address
from gatepost.engine.workspace import Workspace

_CONFIG = Config(public_url="https://gatepost.example")
_RULE = "rule sales amount is at most 15"
_COMMANDS = (
    "status", "status sales", "status 1", "status refunds", "status totals", "status returns",
    "pending", "history", "set", "login", "help", "rules", "rules sales", "rules claims", "rule",
    _RULE, "rule sales margin must be positive", "rule sales amount ought to be sensible",
    "rule sales R1: country is required\nR2: delete old rows",
)  # fmt: skip
_CLICKS = {
    "Reject": (Action.REJECT, "the request notice"),
    "View changes": (Action.VIEW_ROWS, "the request notice"),
    "Release": (Action.RELEASE, "/gatepost status refunds"),
    "Cancel run": (Action.CANCEL, "/gatepost status refunds"),
    "Rerun": (Action.RERUN, "/gatepost status refunds"),
    "Withdraw": (Action.WITHDRAW, "/gatepost status 1"),
    "Dismiss a run": (Action.DISMISS, "/gatepost status totals"),
    "Dismiss an item": (Action.DISMISS_ITEM, "Home"),
    "Dismiss quarantined rows": (Action.DISMISS_ROWS, "Home"),
    "Skip batch": (Action.SKIP, "Home"),
    "Review": (Action.REVIEW, "Home"),
    "Show error": (Action.DETAIL, "Home"),
    "View rows": (Action.VIEW_ROWS, "the failed check notice"),
    "Accept a row": (Action.ACCEPT, "View rows"),
    "Which check?": (Click.EDIT_CHECK, "the failed check notice"),
    "Edit check": (Click.EDIT_FAILED, "Which check?"),
    "the catalogue": (Click.CATALOGUE, "/gatepost rules sales"),
    "a feed's catalogue": (Click.CATALOGUE, "/gatepost rules claims"),
}
"""By the name of its sample: a button that only opens something, and the sample that has it."""


@dataclass(frozen=True)
class Sample:
    name: str
    blocks: list[Block]
    view: Block | None = None
    """The whole form or Home tab, if it is no message."""


class _Rehearsal(Visit):
    """A visit that keeps its last answer. It sends nothing, and asks no language model."""

    answer: Message | Block
    modal_is_open = True
    model = None

    async def open(self, view: Block) -> None:
        self.answer = view

    async def show(self, view: Block) -> bool:
        self.answer = view
        return self.modal_is_open

    async def whisper(self, message: Message | str) -> None:
        self.answer = Message(message) if isinstance(message, str) else message

    reply = whisper


class _Tour:
    """Goes through the project as its admin would in Slack, and keeps each screen by name."""

    def __init__(self, ws: Workspace) -> None:
        self.ws = ws
        self.samples: dict[str, Sample] = {}

    def keep(self, name: str, screen: Message | Block) -> None:
        if isinstance(screen, Message):
            self.samples[name] = Sample(name, screen.payload()["blocks"])
        else:
            self.samples[name] = Sample(name, screen["blocks"], screen)

    async def visit(
        self, name: str, listener: Listener, body: dict[str, Any], modal_is_open: bool = True
    ) -> None:
        unused, service = AsyncWebClient(), Service(self.ws, _CONFIG, lambda: None)
        ack = AsyncAck()  # type: ignore[no-untyped-call]
        visit = _Rehearsal(service, unused, Directory(unused), body, ack, ADMIN)
        visit.ws, visit.modal_is_open = self.ws, modal_is_open
        await listener(visit)
        self.keep(name, visit.answer)

    async def type(self, text: str, name: str | None = None) -> None:
        body = {"text": text, "response_url": _CONFIG.url}
        await self.visit(name or f"/gatepost {' '.join(text.split())}", on_command, body)

    def clicks(self, action: str, where: str) -> Iterator[dict[str, Any]]:
        """Yields what Slack would send for each such button, or for a menu's first option."""
        sample = self.samples[where]
        for element in elements_in(sample.blocks):
            if element["action_id"].partition(":")[0] == action:
                chosen = {"selected_option": next(iter(element.get("options", ())), None)}
                yield {"actions": [element | chosen], "view": sample.view}

    async def click(self, name: str, action: str, where: str) -> None:
        await self.visit(name, CLICKS[action], next(self.clicks(action, where)))


async def draw_samples(scratch: Path) -> list[Sample]:
    tour = _Tour(ws := bad_morning(scratch))
    _draw_notices(tour)
    tour.keep("Home", {"type": "home", "blocks": home_blocks(ws, overview(ws), ADMIN.name, {})})
    for text in _COMMANDS:
        await tour.type(text)
    for name, (action, where) in _CLICKS.items():
        await tour.click(name, action, where)
    for catalogue in ("the catalogue", "a feed's catalogue"):
        for click in tour.clicks(Click.NEW, catalogue):
            if (name := f"the form for {click['actions'][0]['value']}") not in tour.samples:
                await tour.visit(name, CLICKS[Click.NEW], click)
    await _edit_rules(tour)
    return list(tour.samples.values())


def _draw_notices(tour: _Tour) -> None:
    """Keeps the first notice of each kind that is open, and the first that is settled."""
    for id_ in tour.ws.store.values("select id from notices order by id"):
        notice = get_notice(tour.ws, id_)
        name = f"the {spoken(notice.kind)} notice" + ", settled" * (not notice.open)
        if name not in tour.samples:
            view = view_notice(tour.ws, notice)
            tour.keep(name, render(view, _CONFIG, in_thread=bool(notice.parent)))


async def _edit_rules(tour: _Tour) -> None:
    await tour.visit("a rule that was left", on_command, {"text": _RULE}, modal_is_open=False)
    review = {"view": tour.samples[f"/gatepost {_RULE}"].view}
    await tour.visit("a rule that is live", FORMS[Form.APPLY], review)

    def tolerance(percent: str) -> Change:
        address = Address("check", "value_range:amount", "quality")
        seen = {"column": "amount", "is": "positive"}
        return Change(address, "value_range", seen | {"tolerance": percent}, seen)

    unique = Change(Address("check", "", "quality"), "unique", {"column": "order_id"})
    drafts.amend(tour.ws, "sales", [tolerance("5"), unique], ADMIN)
    await tour.type("rules sales", "the rules, with a draft")
    await tour.click("the review of a draft", Click.REVIEW, "the rules, with a draft")
    apply.publish(tour.ws, "sales", [tolerance("1")], ADMIN)
    await tour.click("a draft that clashes", Click.REVIEW, "the rules, with a draft")

"""One of each kind of message and form, drawn by the real code from a made-up project."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from slack_bolt.context.ack.async_ack import AsyncAck
from slack_sdk.web.async_client import AsyncWebClient

from gatepost.bot.service import Service
from gatepost.bot.settings import Config
from gatepost.bot.slack.directory import Directory
from gatepost.bot.slack.layout.blocks import Block, Message
from gatepost.bot.slack.layout.buttons import Action
from gatepost.bot.slack.layout.home import home_blocks
from gatepost.bot.slack.layout.notices import render
from gatepost.bot.slack.layout.rule_buttons import Click
from gatepost.bot.slack.listeners import registry
from gatepost.bot.slack.listeners.commands import on_command
from gatepost.bot.slack.manage import differences, rule_screens
from gatepost.bot.slack.sample_buttons import elements_in
from gatepost.bot.slack.visit import VIA, Listener, Visit
from gatepost.bot.views.notices import view_notice
from gatepost.engine.editing import drafts
from gatepost.engine.editing.changes import Change
from gatepost.engine.editing.review import review
from gatepost.engine.history.permissions import Actor
from gatepost.engine.notices.notice import get_notice
from gatepost.engine.overview import catch_up, overview
from gatepost.engine.project.overlay import Address
from gatepost.engine.runs.executor import advance
from gatepost.engine.runs.start import start_run
from gatepost.engine.runs.timers import remind_due
from gatepost.engine.workspace import Workspace

_ADMIN = Actor("sample-admin", VIA)
_CONFIG = Config(public_url="https://gatepost.example")
_CHECK = "{name: quality, data_check: {checks: [value_range: {column: amount, is: positive}]}}"
_APPROVAL = "{type: approval, message: Compare with the ledger., remind_every: 1h"
_FILES = {
    "gatepost.yml": "name: Sample\nchannel: '#sample'\nparameters: {min_rows: 2}\n"
    "members: {sample-admin: {role: admin}}",
    "good.csv": "order_id,country,amount\n1,DE,10.50\n2,FR,20.00\n3,DE,5.00\n",
    "bad.csv": "order_id,country,amount\n1,DE,10.50\n2,FR,-20.00\n3,DE,5.00\n",
    "sales.yml": f"source: good.csv\nsteps: [{_CHECK}, {{name: told, checkpoint: {{type: alert}}}},"
    f" {{name: sign-off, checkpoint: {_APPROVAL}}}}}, {{name: publish, output: out/sales.csv}}]",
    "budget.yml": f"source: good.csv\nsteps: [{{name: sign-off, checkpoint: {_APPROVAL}, "
    "expires_after: 30m}}, {name: publish, output: out/budget.csv}]",
    "refunds.yml": f"source: bad.csv\nsteps: [{_CHECK}]",
    "stock.yml": "source: good.csv\ncontrols: [completeness: {step: source, at_least: 100}]",
    "totals.yml": "source: good.csv\nsteps: [{name: add-up, sql: select country::int from input}]",
    "claims.yml": "feed: {folder: landing, files: 'claims_{date}.csv', since: 2027-01-04}\n"
    "controls: [arrival: {expected: '06:00'}]",
}
_COMMANDS = ("status", "status sales", "pending", "history", "set", "help", "rules", "rules sales")
_BUTTONS = {
    Action.REJECT: "Reject",
    Action.RELEASE: "Release",
    Action.CANCEL: "Cancel",
    Action.RERUN: "Rerun",
    Action.SKIP: "Skip batch",
    Action.REVIEW: "Review",
    Action.VIEW_ROWS: "View rows",
    Action.DETAIL: "Show error",
    Click.EDIT_CHECK: "Edit check",
    Click.WORDS: "Add a rule",
    Click.CATALOGUE: "the catalogue",
}
"""Those that only open a form. Each entry of the catalogue is opened too."""


@dataclass(frozen=True)
class Sample:
    name: str
    blocks: list[Block]
    view: Block | None = None
    """The whole form or Home tab, if it is no message."""


class _Rehearsal(Visit):
    """A visit that keeps its answer, and sends nothing."""

    answer: Message | Block

    async def open(self, view: Block) -> None:
        self.answer = view

    async def show(self, view: Block) -> bool:
        self.answer = view
        return True

    async def reply(self, message: Message | str) -> None:
        self.answer = Message(message) if isinstance(message, str) else message


async def draw_samples(scratch: Path) -> list[Sample]:
    ws, samples = _notices_of_a_bad_morning(scratch)
    home = {"type": "home", "blocks": home_blocks(ws, overview(ws), _ADMIN.name, {})}
    samples.append(_sample("Home", home))
    for text in _COMMANDS:
        samples.append(_sample(f"/gatepost {text}", await _answer(ws, on_command, {"text": text})))
    for action, name in _BUTTONS.items():
        click = next(_clicks(samples, action))
        samples.append(_sample(name, await _answer(ws, registry.CLICKS[action], click)))
    for click in list(_clicks(samples, Click.NEW)):
        form = await _answer(ws, registry.CLICKS[Click.NEW], click)
        samples.append(_sample(f"the form for {click['actions'][0]['value']}", form))
    return [*samples, *_reviews(ws)]


def _sample(name: str, screen: Message | Block) -> Sample:
    if isinstance(screen, Message):
        return Sample(name, screen.payload()["blocks"])
    return Sample(name, screen["blocks"], screen)


def _notices_of_a_bad_morning(folder: Path) -> tuple[Workspace, list[Sample]]:
    now = datetime(2027, 1, 4, 5, 30, tzinfo=UTC)
    (folder / "landing").mkdir()
    for name, text in _FILES.items():
        (folder / name).write_text(text)
    ws = Workspace(folder, clock=lambda: now)

    def run(pipeline: str) -> None:
        advance(ws, start_run(ws, pipeline, _ADMIN).pipeline)

    catch_up(ws)
    for pipeline in ("sales", "budget", "refunds", "stock", "totals"):
        run(pipeline)
    (folder / "returns.yml").write_text(_FILES["refunds.yml"])
    run("returns")
    (folder / "returns.yml").write_text(_FILES["refunds.yml"].replace("bad.csv", "good.csv"))
    run("returns")
    now += timedelta(hours=2)
    catch_up(ws)
    remind_due(ws)
    samples = []
    for first in ws.store.values("select min(id) from notices group by kind order by 1"):
        notice = get_notice(ws, first)
        message = render(view_notice(ws, notice), _CONFIG, in_thread=bool(notice.parent))
        samples.append(_sample(f"the {notice.kind.replace('_', ' ')} notice", message))
    return ws, samples


def _clicks(samples: list[Sample], action: str) -> Iterator[dict[str, Any]]:
    """Yields what Slack would send for each such button."""
    for sample in samples:
        for element in elements_in(sample.blocks):
            if element["action_id"].partition(":")[0] == action:
                yield {"actions": [element], "view": sample.view}


async def _answer(ws: Workspace, listener: Listener, body: dict[str, Any]) -> Message | Block:
    unused = AsyncWebClient()
    service = Service(ws, _CONFIG, lambda: None)
    ack = AsyncAck()  # type: ignore[no-untyped-call]
    visit = _Rehearsal(service, unused, Directory(unused), body, ack, _ADMIN)
    visit.ws = ws
    await listener(visit)
    return visit.answer


def _reviews(ws: Workspace) -> Iterator[Sample]:
    """These are drawn directly, since their listeners would ask the language model."""
    found = review(ws, "sales", "amount is at most 15", _ADMIN, model=None)
    pipeline = ws.project().pipeline("sales").definition
    screen = rule_screens.review_screen(found, pipeline, {"pipeline": "sales"})
    yield _sample("the review of a rule", screen)
    change = Change(Address("check", "", "quality"), "unique", {"column": "order_id"})
    drafts.amend(ws, "sales", [change], _ADMIN)
    yield _sample("the review of a draft", differences.review_screen(ws, "sales", _ADMIN))

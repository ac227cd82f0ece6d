"""One click, form or command: who it came from, and the ways to answer them privately."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from slack_bolt.context.ack.async_ack import AsyncAck
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.webhook.async_client import AsyncWebhookClient

from gatepost.bot.service import Service
from gatepost.bot.slack.client import SDK_LOG
from gatepost.bot.slack.directory import Directory
from gatepost.bot.slack.errors import classify
from gatepost.bot.slack.layout.blocks import Block, Message, modal, one_moment
from gatepost.engine.errors import GatepostError, Refused
from gatepost.engine.history.permissions import Actor
from gatepost.engine.plain_words.model import Model
from gatepost.engine.workspace import Workspace

VIA = "slack"
_DRAWN = "#"
"""In an input's id, this parts its name from the mark of one drawing of its form."""
# Slack allows three seconds for an acknowledgement or a trigger id, the journey included.
PROMPT_SECONDS = 2.3
_P = ParamSpec("_P")
_T = TypeVar("_T")


class InvalidAnswers(GatepostError):
    """Keeps a submitted form open, with a message under each of these inputs."""

    def __init__(self, by_input: dict[str, str]) -> None:
        super().__init__("\n".join(by_input.values()))
        self.by_input = by_input


@contextmanager
def refusals_under(input_name: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise InvalidAnswers({input_name: refusal.message}) from None


@dataclass
class Visit:
    """One click, form or command from a member.

    Clicks and commands are acknowledged already. A form is acknowledged by `show`, `close` or
    `InvalidAnswers`, or else closed when its listener returns or its time runs out. To refuse,
    raise GatepostError: the person is told.
    """

    service: Service
    client: AsyncWebClient
    directory: Directory
    body: dict[str, Any]
    ack: AsyncAck
    actor: Actor = field(default_factory=lambda: Actor(None, VIA))
    ws: Workspace = field(init=False)
    """What this member may see of the project. Listeners use no other workspace."""
    _arrived: float = field(default_factory=time.monotonic)
    _trigger_used: bool = False
    _opened: str | None = None

    @property
    def user(self) -> str:
        return str(self.body.get("user_id") or self.body["user"]["id"])

    @property
    def team(self) -> str | None:
        """The person's own workspace, which in a shared channel may not be ours."""
        team = self.body["user"].get("team_id") if "user" in self.body else self.body["team_id"]
        return str(team) if team else None

    @property
    def value(self) -> str:
        """The value of the button that was clicked, or of the option that was chosen."""
        action = self.body["actions"][0]
        return str((action.get("selected_option") or action).get("value", ""))

    @property
    def detail(self) -> str:
        """What follows the colon in the clicked button's action id."""
        return str(self.body["actions"][0]["action_id"].partition(":")[2])

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(json.loads(self._view.get("private_metadata") or "{}"))

    @property
    def answers(self) -> dict[str, Any]:
        """A form's inputs by name: a text, an option's value, a list of those, or None."""
        inputs = self._view["state"]["values"].items()
        return {_name(id_): _answer(state) for id_, element in inputs for state in element.values()}

    @property
    def model(self) -> Model | None:
        return Model.configured()

    @property
    def in_modal(self) -> bool:
        return self._view.get("type") == "modal"

    @property
    def in_home(self) -> bool:
        return self._view.get("type") == "home"

    @property
    def began_in_conversation(self) -> bool:
        return self._response_url is not None

    @property
    def _view(self) -> dict[str, Any]:
        return self.body.get("view") or {}

    @property
    def _response_url(self) -> str | None:
        return self.body.get("response_url") or self.metadata.get("response_url")

    @property
    def _thread(self) -> dict[str, str]:
        """Names the thread that this began in, unless the channel shows that message too."""
        container = self.body.get("container", {})
        thread = container.get("thread_ts") or self.metadata.get("thread_ts")
        broadcast = self.body.get("message", {}).get("subtype") == "thread_broadcast"
        inside = thread and thread != container.get("message_ts") and not broadcast
        return {"thread_ts": str(thread)} if inside else {}

    async def call(
        self, function: Callable[Concatenate[Workspace, _P], _T], *args: _P.args, **keys: _P.kwargs
    ) -> _T:
        """Calls an engine function with the workspace, off the event loop."""
        return await asyncio.to_thread(function, self.ws, *args, **keys)

    async def change(
        self, function: Callable[Concatenate[Workspace, _P], _T], *args: _P.args, **keys: _P.kwargs
    ) -> _T:
        """Calls an engine function that changes something, and then wakes the server."""
        try:
            return await self.call(function, *args, **keys)
        finally:
            self.service.wake()

    async def open(self, view: Block) -> None:
        """Opens a modal, above the one that was clicked in. Do it before any slow work."""
        self._trigger_used = True
        method = self.client.views_push if self.in_modal else self.client.views_open
        opened = await method(trigger_id=self.body["trigger_id"], view=self._prepared(view))
        self._opened = opened["view"]["id"]

    async def open_placeholder(self, title: str) -> None:
        await self.open(one_moment(title))

    async def show(self, view: Block) -> bool:
        """Replaces the modal that this visit opened or came from. False if it has been closed."""
        view = self._prepared(view)
        if self.ack.response is None:
            await self.ack(response_action="update", view=view)
            return True
        try:
            await self.client.views_update(view_id=self._opened or self._view["id"], view=view)
        except SlackApiError as error:
            if classify(error).code != "not_found":
                raise
            return False
        return True

    async def refuse(self, error: GatepostError) -> None:
        """Tells the person: under the form's inputs if it is about them, and else in a reply."""
        if isinstance(error, InvalidAnswers) and self.ack.response is None:
            ids = {_name(id_): id_ for id_ in self._view["state"]["values"]}
            by_id = {ids.get(name, name): message for name, message in error.by_input.items()}
            await self.ack(response_action="errors", errors=by_id)
        else:
            await self.reply(error.message)

    async def close(self) -> None:
        """Closes a submitted form and the modals beneath it."""
        if self.ack.response is None:
            await self.ack(response_action="clear")

    async def reply(self, message: Message | str) -> None:
        """Answers where the person is looking, and to them alone."""
        message = Message(message) if isinstance(message, str) else message
        view = modal("Gatepost", message.payload()["blocks"])
        closed_form = self.body.get("type") == "view_submission" and self.ack.response is not None
        if (self._opened or (self.in_modal and not closed_form)) and await self.show(view):
            return
        prompt = not self._trigger_used and time.monotonic() - self._arrived < PROMPT_SECONDS
        if self.in_home and prompt:
            await self.open(view)
        else:
            await self.whisper(message)

    async def whisper(self, message: Message | str) -> None:
        """Answers in the conversation where this began, or else by direct message."""
        payload = (Message(message) if isinstance(message, str) else message).payload()
        if not await self.respond(payload | {"response_type": "ephemeral"}):
            await self.client.chat_postMessage(channel=self.user, **payload)

    async def respond(self, payload: dict[str, Any]) -> bool:
        """Posts to the response URL. Returns False if there is none, or it is spent."""
        if not self._response_url:
            return False
        webhook = AsyncWebhookClient(
            self._response_url, 10, self.client.ssl, logger=SDK_LOG, retry_handlers=[]
        )
        # Unless told otherwise, Slack overwrites the message that was clicked.
        answer = await webhook.send_dict({"replace_original": False, **self._thread, **payload})
        return answer.status_code == 200

    def _prepared(self, view: Block) -> Block:
        """Gives each input a new id, since Slack would refill it with what an earlier form held."""
        fresh = f"{_DRAWN}{secrets.token_hex(4)}"
        blocks = [
            block | {"block_id": block["block_id"] + fresh} if block["type"] == "input" else block
            for block in view["blocks"]
        ]
        return self._with_way_back(view | {"blocks": blocks})

    def _with_way_back(self, view: Block) -> Block:
        """Lets a form's outcome be told in the conversation that it was opened from."""
        if not self._response_url:
            return view
        way_back = {"response_url": self._response_url, **self._thread}
        kept = json.loads(view.get("private_metadata", "{}")) | way_back
        return view | {"private_metadata": json.dumps(kept, ensure_ascii=False)}


Listener = Callable[[Visit], Awaitable[None]]


def _name(block_id: str) -> str:
    return block_id.partition(_DRAWN)[0]


def _answer(state: dict[str, Any]) -> Any:
    if "selected_options" in state:
        return [option["value"] for option in state["selected_options"]]
    if "selected_option" in state:
        return (state["selected_option"] or {}).get("value")
    return state.get("value") or state.get("selected_date") or state.get("selected_time")

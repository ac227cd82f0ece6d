"""Somebody in Slack, who can do only what a person can: type, click, fill in and read."""

import copy

from gatepost.bot.slack.manifest import COMMAND
from tests.support.slack import api
from tests.support.slack.screens import MENUS, View, answer, options_of, read
from tests.support.slack.state import RESPONSE_LIFE, TEAM, Ticket


class Person:
    def __init__(self, slack, user_id, email, *, team=TEAM, grid=None, guest=False, deleted=False):
        self.slack, self.id, self.email = slack, user_id, email
        self.team, self.guest, self.deleted = team, guest, deleted
        self.grid = grid
        """The Enterprise Grid that their own workspace, `team`, is part of."""
        self.dm = slack.add_channel(user_id, prefix="D", private=True)
        self.whispers = []
        """Messages in any channel that only this person sees."""
        self.modals = []
        self.home = None
        self._heard = (0, 0)

    @property
    def modal(self):
        return self.modals[-1] if self.modals else None

    def whisper(self, channel, content):
        self.whispers.append(self.slack.new_message(channel, content, only_for=self.id))
        self.whispers[-1].thread_ts = content.get("thread_ts")
        return self.whispers[-1]

    def wait_for_reply(self, words=""):
        """A private reply, in a channel or by direct message, since this person last acted."""
        whispers, messages = self._heard
        return self.slack.wait_for(
            words, lambda: self.dm.messages[messages:] + self.whispers[whispers:]
        )

    def wait_for_modal(self, words=""):
        return self.slack.wait_for(words, lambda: self.modals[-1:])

    def wait_for_home(self, words=""):
        return self.slack.wait_for(words, lambda: [self.home] if self.home else [])

    def command(self, text="", channel=None):
        """Types `/gatepost text`, by default in the direct message with the app."""
        channel, act = channel or self.dm, text.partition(" ")[0]
        payload = {
            "command": COMMAND,
            "text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
            # A command names the workspace that it was typed in, and a click the person's own.
            "team_id": TEAM if self.grid and self.grid == self.slack.grid else self.team,
            "user_id": self.id,
            "channel_id": channel.id,
            "channel_name": channel.name,
            **self._tickets(channel, None, act),
        }
        ticket = Ticket(self, channel, None, act=act)
        self.slack.send(
            "slash_commands", payload, lambda ack: ack and api.respond(self.slack, ticket, ack)
        )

    def ask(self, text, words="", channel=None):
        """Types a command and returns the reply."""
        self.command(text, channel)
        return self.wait_for_reply(words)

    def open_home(self):
        version = self.home.version if self.home else 0
        event = {"type": "app_home_opened", "user": self.id, "channel": self.dm.id, "tab": "home"}
        envelope = {"type": "event_callback", "team_id": TEAM, "event_id": self.slack.new_id("Ev")}
        self.slack.send("events_api", {**envelope, "event": event})
        self.slack.wait(lambda: self.home and self.home.version > version)
        return self.home

    def click(self, screen, label, *, near=None):
        """Clicks a button, and says yes to its dialog, whose question it returns.

        To click a button that has since been taken away, keep a `copy.copy` of the message.
        """
        block_id, button = screen.find(
            lambda node: node.get("type") == "button" and read(node["text"]) == label,
            f"button {label!r}",
            near,
        )
        self._act(
            screen, block_id, button, {k: button[k] for k in ("text", "value") if k in button}
        )
        return read(button["confirm"]["text"]) if "confirm" in button else None

    def choose(self, screen, label, *, near=None):
        """Picks from a menu that is not a form's input."""
        block_id, menu = screen.find(
            lambda node: node.get("type") in MENUS and label in options_of(node),
            f"menu with {label!r}",
            near,
        )
        self._act(screen, block_id, menu, answer(menu, options_of(menu)[label]))

    def fill(self, values):
        """Fills in the open modal by label: a text, a menu's label, or a list of labels."""
        view = self.modal
        for label, value in values.items():
            assert label in view.inputs, f"There is no input {label!r} in:\n{view.text}"
            block = view.inputs[label]
            element = block["element"]
            if element["type"] in MENUS and value is not None:
                options = options_of(element)
                value = [options[v] for v in value] if isinstance(value, list) else options[value]
            view.type_in(block, value)
            if block.get("dispatch_action"):
                self._act(view, block["block_id"], element, answer(element, value))

    def submit(self, values=None):
        """Fills in and submits the open modal. Returns the errors that it shows, by label."""
        self.fill(values or {})
        view = self.modal
        assert "submit" in view.body, f"There is nothing to submit in:\n{view.text}"
        required = {label: b for label, b in view.inputs.items() if not b.get("optional")}
        if missing := [label for label, block in required.items() if not view.held(block)]:
            return dict.fromkeys(missing, "Please complete this required field.")
        payload = self._interaction("view_submission", view)
        ack = self.slack.send("interactive", payload, lambda ack: self._after_submit(view, ack))
        if ack.get("response_action") == "errors":
            labels = {block["block_id"]: label for label, block in view.inputs.items()}
            return {labels[block_id]: error for block_id, error in ack["errors"].items()}
        return {}

    def close_modal(self):
        with self.slack.changed:
            self.modals.pop()

    def _after_submit(self, view, ack):
        match ack.get("response_action"):
            case "update":
                view.replace(api.check_view(ack["view"], "modal"))
            case "push":
                api.push(self.slack, self, ack["view"])
            case "clear":
                self.modals.clear()
            case None if view in self.modals:
                self.modals.remove(view)

    def _tickets(self, channel, screen, act=None):
        self._heard = (len(self.whispers), len(self.dm.messages))
        trigger, response = self.slack.new_id("trigger"), self.slack.new_id("response")
        self.slack.tickets[trigger] = Ticket(self, channel, screen)
        if channel is None:
            return {"trigger_id": trigger}
        expires = self.slack.clock() + RESPONSE_LIFE
        self.slack.tickets[response] = Ticket(self, channel, screen, expires=expires, act=act)
        return {"trigger_id": trigger, "response_url": f"{self.slack.url}/respond/{response}"}

    def _interaction(self, kind, screen, act=None):
        payload = {
            "type": kind,
            "team": {"id": TEAM},
            "user": {"id": self.id, "team_id": self.team},
        }
        if self.slack.grid:
            payload["enterprise"] = {"id": self.slack.grid}
        if isinstance(screen, View):
            assert screen.user == self.id, "That is somebody else's view"
            container = {"type": "view", "view_id": screen.id}
            view = copy.deepcopy(screen.payload())
            return payload | {"container": container, "view": view} | self._tickets(None, screen)
        assert screen.only_for in (None, self.id), "That is somebody else's private reply"
        channel = self.slack.channels[screen.channel]
        payload["channel"] = {"id": channel.id, "name": channel.name}
        payload["container"] = {
            "type": "message",
            "message_ts": screen.ts,
            "channel_id": channel.id,
            "is_ephemeral": bool(screen.only_for),
        }
        # The first message of a thread names the thread too.
        if thread := screen.thread_ts or (screen.replies and screen.ts):
            payload["container"]["thread_ts"] = thread
        if screen.broadcast:
            payload["message"] = {"subtype": "thread_broadcast"}
        return payload | self._tickets(channel, screen, act)

    def _act(self, screen, block_id, element, details):
        action = {"type": element["type"], "block_id": block_id, "action_id": element["action_id"]}
        payload = self._interaction("block_actions", screen, element["action_id"])
        self.slack.send("interactive", payload | {"actions": [action | details]})

"""The ids that Slack gives to our channels and members, and who is in our organisation."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from gatepost.engine.project.settings import Member, Settings

_REMEMBER_SECONDS = 300
_SECONDS_BETWEEN_LISTINGS = 15
"""Slack allows 20 listings of channels a minute."""


@dataclass(frozen=True)
class Installation:
    """The workspace that the app is installed in, and its Enterprise Grid if it has one."""

    team: str
    grid: str | None

    @classmethod
    def of(cls, identity: AsyncSlackResponse) -> Self:
        """Reads the answer to `auth.test`."""
        return cls(identity["team_id"], identity.get("enterprise_id"))

    def includes(self, user: Mapping[str, Any]) -> bool:
        """Returns whether an account from `users.info` is ours.

        On a Grid, that answer names any of the person's workspaces, or none.
        """
        grid = (user.get("enterprise_user") or user).get("enterprise_id")
        return user.get("team_id") == self.team or (bool(grid) and grid == self.grid)


class Directory:
    """Looks up and remembers Slack's ids. Its methods raise `SLACK_ERRORS`."""

    def __init__(self, client: AsyncWebClient, clock: Callable[[], float] = time.monotonic) -> None:
        self._client = client
        self._clock = clock
        self._channels: dict[str, str] = {}
        self._listed_at = float("-inf")
        self._listing = asyncio.Lock()
        self._users: dict[str, str] = {}
        self._accounts: dict[str, tuple[dict[str, Any], float]] = {}

    def forget(self, recipient: str) -> None:
        """Drops an id that Slack no longer knows, so that it is looked up afresh."""
        self._channels.pop(recipient.lower(), None)
        if not recipient.startswith("#"):
            self._users.clear()

    async def channel(self, name: str) -> str:
        """The id of a channel that the app is in. Any other name, or an id, comes back as it is."""
        if name.startswith("#") and name.lower() not in self._channels:
            async with self._listing:
                if abs(self._clock() - self._listed_at) >= _SECONDS_BETWEEN_LISTINGS:
                    await self._list_channels()
        return self._channels.get(name.lower(), name)

    async def _list_channels(self) -> None:
        pages = await self._client.users_conversations(
            types="public_channel,private_channel", exclude_archived=True, limit=999
        )
        async for page in pages:
            self._channels |= {f"#{found['name']}": found["id"] for found in page["channels"]}
        self._listed_at = self._clock()

    async def user(self, member: Member) -> str | None:
        email = member.mailbox
        if member.slack or not email:
            return member.slack
        if email not in self._users:
            self._users[email] = (await self._client.users_lookupByEmail(email=email))["user"]["id"]
        return self._users[email]

    async def direct_message(self, user: str) -> str:
        return str((await self._client.conversations_open(users=user))["channel"]["id"])

    async def is_ours(self, installation: Installation, user: str, team: str | None) -> bool:
        """Whether somebody who came from the workspace `team` is in our workspace or Grid."""
        if team == installation.team:
            return True
        # A click's own `enterprise` is the app's, even when an outsider clicks.
        return bool(installation.grid) and installation.includes(await self._account(user))

    async def member(self, settings: Settings, user: str) -> str | None:
        """Returns the member that a user of our workspace is.

        An email never overrides a stated id.
        """
        by_email = {}
        for name, member in settings.members.items():
            if member.slack == user:
                return name
            if member.mailbox and not member.slack:
                by_email[member.mailbox.lower()] = name
        if not by_email:
            return None
        email = (await self._account(user))["profile"].get("email") or ""
        return by_email.get(email.lower())

    async def _account(self, user: str) -> dict[str, Any]:
        if user not in self._accounts or self._accounts[user][1] < self._clock():
            account = (await self._client.users_info(user=user))["user"]
            self._accounts[user] = account, self._clock() + _REMEMBER_SECONDS
        return self._accounts[user][0]

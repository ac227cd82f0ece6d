"""Posts each notice once, and rewrites it as things change."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from slack_sdk.errors import SlackApiError

from gatepost.bot.settings import Config
from gatepost.bot.slack.client import web_client
from gatepost.bot.slack.directory import Directory
from gatepost.bot.slack.errors import SLACK_ERRORS, Cause, Failure, classify
from gatepost.bot.slack.layout.blocks import Message
from gatepost.bot.slack.layout.notices import render
from gatepost.bot.views.notices import view_notice
from gatepost.engine.config.fields import is_channel
from gatepost.engine.notices.notice import Notice
from gatepost.engine.notices.outbox import Delivery, Receipt, Undelivered
from gatepost.engine.workspace import Workspace

_EVENT_TYPE = "gatepost_notice"
_MOST_MENTIONS = 20
_CLOCK_SKEW = timedelta(minutes=10)
_PASSING = (Cause.TRANSIENT, Cause.UNCERTAIN)


class SlackTransport:
    def __init__(self, ws: Workspace, config: Config) -> None:
        self._ws = ws
        self._config = config
        self._client = web_client(config)
        self._directory = Directory(self._client, lambda: ws.now().timestamp())

    async def send(self, delivery: Delivery, notice: Notice) -> Receipt:
        member = delivery.recipient if delivery.member else None
        view = await asyncio.to_thread(view_notice, self._ws, notice, member)
        mentions = [] if member else await self._users(view.asked)
        message = render(view, self._config, in_thread=bool(delivery.thread), mentions=mentions)
        # A reply reaches only the thread's followers, which will not do for these.
        loud = notice.kind == "reminder" or (notice.kind, notice.tone) == ("feed", "bad")
        try:
            return await self._send(delivery, message, loud)
        except SLACK_ERRORS as error:
            raise self._undelivered(classify(error), delivery) from None

    async def _users(self, names: Sequence[str]) -> list[str]:
        """Returns the ids that Slack knows. A failed look-up must not hold the notice up."""
        members, found = (await asyncio.to_thread(self._ws.settings)).members, []
        for name in names[:_MOST_MENTIONS]:
            with suppress(KeyError, *SLACK_ERRORS):
                found.append(await self._directory.user(members[name]))
        return [user for user in found if user]

    def _undelivered(self, failure: Failure, delivery: Delivery) -> Undelivered:
        nowhere = failure.cause is Cause.DESTINATION
        if nowhere:
            self._directory.forget(delivery.recipient)
        return Undelivered(
            failure.message,
            lasting=failure.cause not in _PASSING,
            hopeless=nowhere and delivery.receipt is not None,
            maybe_sent=failure.cause is Cause.UNCERTAIN,
            retry_after=failure.retry_after,
        )

    async def _send(self, delivery: Delivery, message: Message, loud: bool) -> Receipt:
        if delivery.receipt:
            return await self._rewrite(delivery.receipt, message)
        thread = delivery.thread
        channel = thread["channel"] if thread else await self._address(delivery)
        # Threads are one level deep, so an answer to a reply goes under that reply's own parent.
        root = thread.get("thread_ts", thread["ts"]) if thread else None
        place = {"thread_ts": root} if root else {}
        if delivery.uncertain and (earlier := await self._look_for(delivery, channel, root)):
            return await self._rewrite({**earlier, **place}, message)
        posted = await self._client.chat_postMessage(
            channel=channel,
            thread_ts=root,
            reply_broadcast=loud if thread else None,
            metadata={"event_type": _EVENT_TYPE, "event_payload": {"key": delivery.key}},
            **message.payload(),
        )
        return {"channel": posted["channel"], "ts": posted["ts"], **place}

    async def _rewrite(self, receipt: Receipt, message: Message) -> Receipt:
        try:
            await self._client.chat_update(
                channel=receipt["channel"], ts=receipt["ts"], **message.payload()
            )
        except SlackApiError as error:
            if classify(error).cause is not Cause.UNEDITABLE:
                raise
        return receipt

    async def _address(self, delivery: Delivery) -> str:
        if is_channel(delivery.recipient):
            try:
                return await self._directory.channel(delivery.recipient)
            except SlackApiError as error:
                if classify(error).code != "missing_scope":
                    raise
                return delivery.recipient
        if delivery.member is None:
            raise Undelivered(f"{delivery.recipient} is no longer a member", hopeless=True)
        if user := await self._directory.user(delivery.member):
            return user
        raise Undelivered(f"{delivery.recipient} has neither `slack` nor `email`", lasting=True)

    async def _look_for(self, delivery: Delivery, channel: str, root: str | None) -> Receipt | None:
        """The copy that an earlier try posted, if it did."""
        oldest = f"{(delivery.first_try_at - _CLOCK_SKEW).timestamp():.6f}"
        try:
            if root:
                pages = await self._client.conversations_replies(
                    channel=channel,
                    ts=root,
                    oldest=oldest,
                    include_all_metadata=True,
                )
            else:
                if delivery.member:
                    channel = await self._directory.direct_message(channel)
                pages = await self._client.conversations_history(
                    channel=channel, oldest=oldest, include_all_metadata=True, limit=200
                )
            async for page in pages:
                for found in page["messages"]:
                    if found.get("metadata", {}).get("event_payload") == {"key": delivery.key}:
                        return {"channel": channel, "ts": found["ts"]}
        except SlackApiError as error:
            # Where we may not look, a second copy is better than none.
            if classify(error).cause in _PASSING:
                raise
        return None

"""`doctor --send`: posts the samples to one member, and reports what Slack refuses."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from gatepost.bot.doctor.findings import Diagnosis
from gatepost.bot.doctor.samples import Sample, draw_samples
from gatepost.bot.settings import Config
from gatepost.bot.slack.client import web_client
from gatepost.bot.slack.directory import Directory
from gatepost.bot.slack.errors import SLACK_ERRORS, Cause, classify
from gatepost.bot.slack.layout import blocks as b
from gatepost.bot.slack.layout.blocks import Block, Message
from gatepost.bot.slack.sample_buttons import defused
from gatepost.engine.english import as_sentence, count
from gatepost.engine.project.settings import Member
from gatepost.engine.scratch import scratch_folder

_SECONDS_A_POST = 1.0
"""Slack takes about one message a second in a conversation."""
_LONGEST_WAIT_SECONDS = 60
_INTRODUCTION = (
    "gatepost doctor is posting one sample of each message and form in this thread. "
    "The data is made up, and the buttons do nothing."
)
_finding = partial(Diagnosis, "slack samples")


async def send_samples(config: Config, name: str, member: Member) -> list[Diagnosis]:
    client, found = web_client(config, simplifies=False), []
    with scratch_folder() as scratch:
        samples = await draw_samples(scratch)
    try:
        if (user := await Directory(client).user(member)) is None:
            mend = "Set one in gatepost.yml."
            return [_finding("failed", f"{name} has neither `slack` nor `email`.", mend)]
        first = Message(_INTRODUCTION, [b.section(_INTRODUCTION)])
        posted = await _patiently(partial(client.chat_postMessage, channel=user, **first.payload()))
        thread = {"channel": posted["channel"], "thread_ts": posted["ts"]}
        for sample in samples:
            if refusal := await _refusal(client, sample, thread):
                mend = "Upgrade Gatepost, or report this to its maintainers."
                found.append(_finding("failed", f"{sample.name}: {refusal}.", mend))
    except SLACK_ERRORS as error:
        message = f"Not every sample was sent. {as_sentence(classify(error).message)}"
        return [*found, _finding("failed", message)]
    accepted = len(samples) - len(found)
    message = f"Slack took {accepted} of {count(len(samples), 'sample')}, sent to {name}."
    return [_finding("warning" if found else "passed", message), *found]


async def _refusal(client: AsyncWebClient, sample: Sample, thread: dict[str, Any]) -> str | None:
    """Posts a sample, and returns why Slack refused it, if it did.

    Only a click can open a form, so Slack validates it as one, and it is shown as a message.
    """
    try:
        if sample.view:
            view = {"view": json.dumps(sample.view)}
            await _patiently(partial(client.api_call, "blocks.validate", data=view))
        for blocks in _as_messages(sample):
            await asyncio.sleep(_SECONDS_A_POST)
            message = Message(f"Sample: {sample.name}", blocks).payload()
            await _patiently(partial(client.chat_postMessage, **thread, **message))
    except SlackApiError as error:
        if (failure := classify(error)).cause is not Cause.PAYLOAD:
            raise
        return failure.message
    return None


def _as_messages(sample: Sample) -> Iterator[list[Block]]:
    """Splits a sample into messages. The label goes last, so that Slack's pointers stay true."""
    label = b.context(f"Sample, made up: {sample.name}")
    message: list[Block] = []
    for block in defused(sample.blocks):
        if sample.view and message and not b.fits([*message, block, label]):
            yield [*message, label]
            message = []
        message.append(block)
    yield [*message, label]


async def _patiently(call: Callable[[], Awaitable[Any]]) -> Any:
    """Waits out one rate limit."""
    try:
        return await call()
    except SlackApiError as error:
        if (wait := classify(error).retry_after) is None:
            raise
    await asyncio.sleep(min(wait, _LONGEST_WAIT_SECONDS))
    return await call()

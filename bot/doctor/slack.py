"""Slack: the tokens, scopes, channels, members, and whether it accepts Gatepost's screens."""

import asyncio
import json
import sqlite3
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from typing import Any

from slack_sdk.web.async_client import AsyncWebClient

from gatepost.bot.doctor.findings import Diagnosis
from gatepost.bot.settings import Config
from gatepost.bot.slack.client import web_client
from gatepost.bot.slack.connection import TOKEN_SOURCES
from gatepost.bot.slack.directory import Directory, Installation
from gatepost.bot.slack.errors import SLACK_ERRORS, Cause, classify
from gatepost.bot.slack.layout.home import home_blocks
from gatepost.bot.slack.layout.notices import render
from gatepost.bot.slack.layout.status import project_status
from gatepost.bot.slack.manage.cards import list_screen
from gatepost.bot.slack.manifest import SCOPES
from gatepost.bot.views.notices import view_notice
from gatepost.engine.config.fields import Notifying, is_channel
from gatepost.engine.editing.descriptions import definitions
from gatepost.engine.english import as_sentence, count, listing
from gatepost.engine.errors import GatepostError
from gatepost.engine.history.permissions import Actor
from gatepost.engine.notices.notice import get_notice
from gatepost.engine.overview import overview
from gatepost.engine.project.loader import LoadedProject
from gatepost.engine.project.settings import Member
from gatepost.engine.workspace import Workspace

_NETWORK = "Check the network, any proxy, and SLACK_API_URL. Then try again."
_token = partial(Diagnosis, "slack tokens")


async def examine(ws: Workspace, project: LoadedProject, config: Config) -> list[Diagnosis]:
    if not config.slack_bot_token:
        if config.slack_app_token or config.slack_signing_secret:
            return [_token("failed", "SLACK_BOT_TOKEN is missing.", _source("SLACK_BOT_TOKEN"))]
        mend = "Create the app with `gatepost slack-manifest`, then set its two tokens."
        return [Diagnosis("slack", "not_set_up", "Nothing goes to Slack.", mend)]
    client = web_client(config)
    try:
        identity = await client.auth_test()
    except (*SLACK_ERRORS, ValueError) as error:
        return [_refused("SLACK_BOT_TOKEN", error)]
    if not identity.get("bot_id"):
        return [_token("failed", "SLACK_BOT_TOKEN is a person's.", _source("SLACK_BOT_TOKEN"))]
    directory, headers = Directory(client), {k.lower(): v for k, v in identity.headers.items()}
    found = [
        _token("passed", f"SLACK_BOT_TOKEN works, in the workspace {identity['team']}."),
        await _way_in(client, config),
        _scopes(headers.get("x-oauth-scopes", "")),
    ]
    channels = {name: partial(_channel, client, directory, name) for name in _channels(project)}
    members = {
        name: partial(_member, client, directory, name, member, Installation.of(identity))
        for name, member in project.settings.members.items()
    }
    found += await _each("slack channels", channels, "Gatepost is in {}.")
    found += await _each("slack members", members, "Slack knows {}.")
    return [*found, await _blocks(client, ws, project, config)]


def _source(token: str) -> str:
    return f"Set it to {TOKEN_SOURCES[token]}."


def _refused(token: str, error: Exception) -> Diagnosis:
    # An untrusted certificate is a ValueError too.
    if not isinstance(error, SLACK_ERRORS):
        return _token("failed", f"{token} is not a token.", _source(token))
    failure = classify(error)
    if failure.cause in (Cause.TRANSIENT, Cause.UNCERTAIN):
        return _token("failed", as_sentence(failure.message), _NETWORK)
    return _token("failed", f"Slack refused {token} ({failure.code}).", _source(token))


async def _way_in(client: AsyncWebClient, config: Config) -> Diagnosis:
    """Checks how clicks would arrive. No socket is opened, since it would take the server's."""
    if config.slack_app_token:
        try:
            await client.apps_connections_open(app_token=config.slack_app_token)
        except (*SLACK_ERRORS, ValueError) as error:
            return _refused("SLACK_APP_TOKEN", error)
        return _token("passed", "SLACK_APP_TOKEN works, for Socket Mode.")
    if config.slack_signing_secret:
        message = "SLACK_SIGNING_SECRET is set, but only a request from Slack can prove it."
        return _token("warning", message, "Start `gatepost serve`, and type /gatepost help.")
    mend = "Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP."
    return _token("failed", "With SLACK_BOT_TOKEN alone, no button would work.", mend)


def _scopes(granted: str) -> Diagnosis:
    held = {scope.strip() for scope in granted.split(",")}
    if missing := [f"{scope} (to {why})" for scope, why in SCOPES.items() if scope not in held]:
        mend = "Update the app from `gatepost slack-manifest`, and reinstall it."
        return Diagnosis("slack scopes", "failed", f"The app lacks {listing(missing)}.", mend)
    return Diagnosis("slack scopes", "passed", f"The app has all {len(SCOPES)}.")


def _channels(project: LoadedProject) -> list[str]:
    names = [project.settings.channel or ""]
    names += [name for step in project.escalations for name in step.notify or ()]
    for file in project.pipelines.values():
        for item in definitions(file).values():
            names += (item.notify or ()) if isinstance(item, Notifying) and item.enabled else ()
    return [name for name in dict.fromkeys(names) if is_channel(name)]


async def _each(
    topic: str, trials: Mapping[str, Callable[[], Awaitable[Diagnosis | None]]], all_well: str
) -> list[Diagnosis]:
    """Runs the trials one at a time, for the sake of Slack's rate limits."""
    found = {}
    for name, trial in trials.items():
        try:
            found[name] = await trial()
        except SLACK_ERRORS as error:
            found[name] = Diagnosis(topic, "failed", f"{name}: {classify(error).message}.")
    well = [name for name, finding in found.items() if finding is None]
    passed = [Diagnosis(topic, "passed", all_well.format(listing(well)))] if well else []
    return [*passed, *filter(None, found.values())]


async def _channel(client: AsyncWebClient, directory: Directory, name: str) -> Diagnosis | None:
    finding, address = partial(Diagnosis, "slack channels"), await directory.channel(name)
    channel: dict[str, Any] = {}
    if not address.startswith("#"):
        channel = (await client.conversations_info(channel=address))["channel"]
    if channel.get("is_archived"):
        return finding("failed", f"{name} is archived.", "Notify a channel that is still in use.")
    if not channel.get("is_member"):
        mend = "Check the name, and type /invite @Gatepost in the channel."
        return finding("failed", f"Gatepost is in no open channel called {name}.", mend)
    if channel.get("is_ext_shared"):
        message = f"{name} is shared with another organisation, whose people can read its notices."
        return finding("warning", message, "If they should not, notify another channel.")
    return None


async def _member(
    client: AsyncWebClient, directory: Directory, name: str, member: Member, ours: Installation
) -> Diagnosis | None:
    finding, mend = partial(Diagnosis, "slack members"), f"Set {name}'s `slack` id in gatepost.yml."
    if (user_id := await directory.user(member)) is None:
        return finding("warning", f"{name} has neither `slack` nor `email`.", mend)
    user = (await client.users_info(user=user_id))["user"]
    if user.get("deleted"):
        return finding("failed", f"{name}'s account is deactivated.", f"{mend} Or remove them.")
    if not ours.includes(user):
        return finding("failed", f"{name} is in another workspace, and cannot act here.", mend)
    theirs = user["profile"].get("email")
    if theirs and member.mailbox and theirs.lower() != member.mailbox.lower():
        message = f"{name}'s Slack id belongs to an account with another email address."
        return finding("warning", message, f"Check that {user_id} is the right person.")
    return None


def _screens(
    ws: Workspace, project: LoadedProject, config: Config
) -> Iterator[tuple[str, str, Any]]:
    """Yields screens to validate: a name, `blocks` or `view`, and a layout with no cell value."""
    yield "the status", "blocks", project_status(ws, ()).payload()["blocks"]
    if notice := ws.store.value("select max(id) from notices"):
        view = view_notice(ws, get_notice(ws, notice))
        yield "the latest notice", "blocks", render(view, config).blocks
    for member in project.settings.responsible[:1]:
        yield "Home", "view", {"type": "home", "blocks": home_blocks(ws, overview(ws), member, {})}
        for pipeline in list(project.pipelines)[:1]:
            yield "a list of rules", "view", list_screen(ws, pipeline, Actor(member, "slack"))


async def _blocks(
    client: AsyncWebClient, ws: Workspace, project: LoadedProject, config: Config
) -> Diagnosis:
    finding = partial(Diagnosis, "slack blocks")
    try:
        screens = await asyncio.to_thread(lambda: list(_screens(ws, project, config)))
    except (GatepostError, sqlite3.Error, OSError):
        return finding("warning", "No screen could be drawn to try.", "Mend the state first.")
    for name, kind, screen in screens:
        try:
            await client.api_call("blocks.validate", data={kind: json.dumps(screen)})
        except SLACK_ERRORS as error:
            failure = classify(error)
            if failure.cause is not Cause.PAYLOAD:
                return finding("warning", f"They could not be tried: {failure.message}.", _NETWORK)
            mend = "Upgrade Gatepost, or report this to its maintainers."
            return finding("failed", f"Slack refuses {name}. {failure.message}.", mend)
    names = listing(name for name, _, _ in screens)
    return finding("passed", f"Slack accepts {count(len(screens), 'screen')}: {names}.")

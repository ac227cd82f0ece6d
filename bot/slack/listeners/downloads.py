"""Files that a member asks for: rows, and evidence packs. They go by direct message only."""

import asyncio
import json
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from slack_sdk.errors import SlackApiError

from gatepost.bot.slack.arguments import Arguments
from gatepost.bot.slack.client import web_client
from gatepost.bot.slack.errors import classify
from gatepost.bot.slack.visit import PROMPT_SECONDS, Visit
from gatepost.bot.views.pack.archive import pack_name, write_pack
from gatepost.bot.views.row_choices import file_stem
from gatepost.engine.english import count
from gatepost.engine.errors import Refused
from gatepost.engine.history.permissions import Actor
from gatepost.engine.history.records import get_run
from gatepost.engine.runs.review.rows import Selection, download_rows, view_rows
from gatepost.engine.workspace import Workspace

LARGEST_DOWNLOAD_MB = 200
LARGEST_WORKBOOK_CELLS = 500_000


class _File(NamedTuple):
    name: str
    content: bytes
    receipt: str


def _read(path: Path, command: str) -> bytes:
    if path.stat().st_size > LARGEST_DOWNLOAD_MB * 10**6:
        raise Refused(
            f"The file is over {LARGEST_DOWNLOAD_MB} MB, too much to send through Slack. "
            f"Use the pages, or `gatepost {command}` on the server."
        )
    return path.read_bytes()


def _rows(ws: Workspace, selection: Selection, actor: Actor, csv: bool) -> _File:
    """Writes rows as a workbook, in which `007` stays text, or as CSV if there are too many."""
    size = view_rows(ws, selection, actor, limit=0)
    csv = csv or size.total * len(size.columns) > LARGEST_WORKBOOK_CELLS
    name = f"{file_stem(get_run(ws, selection.run), selection)}.{'csv' if csv else 'xlsx'}"
    with ws.files.scratch() as scratch:
        rows = download_rows(ws, selection, actor, scratch / "download", name)
        receipt = f"{name} ({count(rows, 'row')}) is in your direct messages with Gatepost."
        if csv:
            receipt += (
                " Text that starts with = + - or @ has an apostrophe in front, "
                "as does such text right after a semicolon or line break."
            )
        return _File(name, _read(scratch / "download", "rows"), receipt)


def _pack(
    ws: Workspace, pipeline: str, since: str | None, until: str | None, actor: Actor
) -> _File:
    with ws.files.scratch() as scratch:
        made = write_pack(ws, pipeline, since, until, actor, scratch / "pack")
        name = pack_name(made.pipeline, since, until)
        receipt = f"{name} is in your direct messages with Gatepost. {made.summary}"
        return _File(name, _read(scratch / "pack", "evidence"), receipt)


async def _send(visit: Visit, make: Coroutine[Any, Any, _File]) -> None:
    making = asyncio.create_task(make)
    await asyncio.wait([making], timeout=PROMPT_SECONDS)
    if not making.done():
        await visit.reply("The file is being made. It will come as a direct message.")
    file = await making
    try:
        await web_client(visit.service.config, timeout=600).files_upload_v2(
            channel=await visit.directory.direct_message(visit.user),
            filename=file.name,
            content=file.content,
        )
    except SlackApiError as error:
        raise Refused(f"The file was not sent: {classify(error).message}.") from None
    await visit.reply(file.receipt)


async def on_download(visit: Visit) -> None:
    selection = Selection(*json.loads(visit.value))
    if visit.in_modal or visit.in_home:
        await visit.open_placeholder("Download")
    await _send(visit, visit.call(_rows, selection, visit.actor, visit.detail == "csv"))


async def evidence_command(visit: Visit, arguments: Arguments) -> None:
    pipeline = arguments.required("Which pipeline?")
    zone = ZoneInfo((await visit.call(Workspace.settings)).timezone)
    today = visit.ws.today(zone)
    since, until = arguments.batch(today), arguments.batch(today)
    arguments.end()
    await _send(visit, visit.call(_pack, pipeline, since, until, visit.actor))

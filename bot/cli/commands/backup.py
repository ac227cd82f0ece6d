"""`gatepost backup` and `gatepost restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gatepost.bot.cli.common import (
    AsJson,
    Rules,
    actor,
    answer,
    open_workspace,
    working,
)
from gatepost.bot.views import command_json

if TYPE_CHECKING:
    from gatepost.engine.maintenance.backup import Backup


def backup(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder for the copy.")],
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Copy the state: runs, their data, decisions and the audit trail. Safe while serving."""
    from gatepost.engine.maintenance.backup import back_up

    ws = open_workspace(rules)
    with working("Copying the state"):
        copy = back_up(ws, folder, actor(None))
    message = f"Backed up {_contents(copy)} to {copy.folder}."
    answer(as_json, command_json.backup_json(copy, "backed_up", message), message)


def restore(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder made by `backup`.")],
    keep_tokens: Annotated[
        bool,
        typer.Option("--keep-tokens", help="Its API tokens work again, even if revoked since."),
    ] = False,
    rules: Rules = None,
    as_json: AsJson = False,
) -> None:
    """Bring a backup into an empty state folder."""
    from gatepost.engine.english import listing
    from gatepost.engine.maintenance import backup

    ws = open_workspace(rules)
    with working("Checking and copying the backup"):
        copy = backup.restore(ws, folder, actor(None), keep_tokens=keep_tokens)
    lines = [
        f"Restored {_contents(copy)} to {copy.folder}, as of {copy.made_at:%Y-%m-%d %H:%M %Z}."
    ]
    lines.append("Later decisions are not in it, so look at `gatepost status` before you serve.")
    if copy.revoked_tokens:
        lines.append(
            f"Its API tokens no longer work: {listing(copy.revoked_tokens)}. Make new ones, or "
            "restore with --keep-tokens if none was revoked after the backup."
        )
    message = " ".join(lines)
    answer(as_json, command_json.backup_json(copy, "restored", message), message)


def _contents(copy: "Backup") -> str:
    from rich.filesize import decimal

    from gatepost.engine.english import count

    return f"{count(copy.runs, 'run')} and {count(copy.files, 'file')} ({decimal(copy.size)})"

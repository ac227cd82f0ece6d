"""Lists many folders at once, so that a slow one does not hold up the others."""

import threading
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from weakref import WeakKeyDictionary

from gatepost.engine import waits
from gatepost.engine.connectors import filesystem
from gatepost.engine.errors import GatepostError
from gatepost.engine.workspace import Workspace

PATIENCE_SECONDS = 3.0
Folder = tuple[str, int]
"""A folder as it is written in the YAML, and how many levels to list."""


@dataclass(frozen=True)
class FolderListing:
    at: datetime
    """When it began."""
    files: dict[str, filesystem.Stamp]
    names: list[str]
    """Sorted without regard to case."""
    error: str | None = None

    def starting_with(self, prefix: str) -> dict[str, filesystem.Stamp]:
        """Returns the files with this prefix, so feeds that share a folder each see just theirs."""
        first = bisect_left(self.names, prefix.lower(), key=str.lower)
        beyond = bisect_left(self.names, prefix.lower() + "\U0010ffff", key=str.lower)
        return {name: self.files[name] for name in self.names[first:beyond]}


_connections = threading.Semaphore(32)
_under_way: WeakKeyDictionary[Workspace, dict[Folder, Future[FolderListing]]] = WeakKeyDictionary()


def list_folders(
    ws: Workspace, folders: Mapping[Folder, timedelta], *, leave_slow: bool
) -> Iterator[tuple[Folder, FolderListing]]:
    """Lists each folder within its time-out.

    With `leave_slow`, a listing that takes long goes on, for a later call to collect.
    """
    under_way = _under_way.setdefault(ws, {}) if leave_slow else {}
    patience = PATIENCE_SECONDS if leave_slow else None
    new = [folder for folder in folders if folder not in under_way]
    one_by_one = True
    for folder in sorted(new, key=lambda folder: not filesystem.is_remote(folder[0])):
        listing = under_way[folder] = _begin(ws, folder, folders[folder])
        # Local folders are listed quickest in turn, until a network mount hangs.
        if one_by_one and not filesystem.is_remote(folder[0]):
            one_by_one = bool(wait([listing], patience).done)
            if one_by_one:
                yield folder, under_way.pop(folder).result()
    wait([under_way[folder] for folder in new if folder in under_way], patience)
    for folder in folders:
        if folder in under_way and under_way[folder].done():
            yield folder, under_way.pop(folder).result()


def _begin(ws: Workspace, folder: Folder, timeout: timedelta) -> Future[FolderListing]:
    future: Future[FolderListing] = Future()

    def work() -> None:
        with _connections if filesystem.is_remote(folder[0]) else nullcontext():
            at = ws.now()
            try:
                future.set_result(
                    waits.bounded(partial(_list, ws, folder), timeout, f"Listing {folder[0]}")
                )
            except waits.OutOfTime as error:
                future.set_result(FolderListing(at, {}, [], error.message))
            except Exception as error:
                future.set_exception(error)

    # An executor's threads would keep the process from ending while a service hangs.
    threading.Thread(target=work, daemon=True).start()
    return future


def _list(ws: Workspace, folder: Folder) -> FolderListing:
    at = ws.now()
    try:
        files = filesystem.list_folder(filesystem.locate(ws.folder, folder[0]), folder[1])
    except GatepostError as error:
        return FolderListing(at, {}, [], error.message)
    return FolderListing(at, files, sorted(files, key=str.lower))

"""Files on an SFTP server. Each use has a connection of its own, so none is ever stale."""

import os
import posixpath
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from gatepost.engine.connectors.storage.base import (
    FileStorage,
    Reveal,
    Stamp,
    Unusable,
    draft_prefix,
    require_regular,
)
from gatepost.engine.errors import GatepostError
from gatepost.engine.waits import interruptible

if TYPE_CHECKING:
    from gatepost.engine.connectors.storage.sftp_client import SftpClient

_ADDRESS = re.compile(
    r"sftp://(?P<user>[^/:]+)@(?P<host>[\w.-]+|\[[0-9a-f:]+\])(:(?P<port>\d{1,5}))?(?P<path>/.*)?",
    re.IGNORECASE | re.DOTALL,
)
_BLOCK = 4 * 2**20
_REQUEST = 32_768
"""The largest read or write that the protocol asks of a server. sshfs would send 240 KB."""


class Sftp(FileStorage):
    extra = "sftp"

    def __init__(self, location: str) -> None:
        super().__init__(location)
        # The message must not repeat the address, in case it holds a password.
        if not (found := _ADDRESS.fullmatch(location)) or int(found["port"] or 22) > 65535:
            raise GatepostError(
                "Write an SFTP address as sftp://USER@HOST/PATH, with :PORT after the host if it "
                "is not 22. A password belongs in the setting SFTP_PASSWORD_USER_HOST."
            )
        self.user, self.host = found["user"], found["host"].lower().strip("[]")
        self.port = int(found["port"] or 22)
        # A path that begins /~/ is in the user's home folder.
        self.path = re.sub(r"^/~(?=/|$)", ".", found["path"] or "/")

    @property
    def password_setting(self) -> str:
        """The setting with this login's own password, so that no vendor is sent another's."""
        return re.sub(r"[^A-Z0-9]", "_", f"SFTP_PASSWORD_{self.user}_{self.host}".upper())

    @property
    def credentials(self) -> str:
        return f"what the server allows {self.user}"

    @cached_property
    def _client(self) -> "SftpClient":
        from gatepost.engine.connectors.storage.sftp_client import log_in

        client = log_in(self.host, self.port, self.user, self.password_setting)
        self.cleanup.callback(client.hang_up)
        self.cleanup.enter_context(interruptible(client.hang_up))
        return client

    @property
    def identity(self) -> str:
        return f"sftp://{self.user}@{self.host}:{self.port}/{posixpath.normpath(self.path)}"

    def unchanged_for(self, found: Stamp) -> float:
        """Always 0, since a sender can set the only time that the protocol gives."""
        return 0

    def files(self, depth: int) -> dict[str, Stamp]:
        return self._files(self.path, depth)

    def _files(self, folder: str, depth: int) -> dict[str, Stamp]:
        found = {}
        for entry in self._client.ls(folder, detail=True):
            path, name = entry["name"], posixpath.basename(entry["name"])
            # It may have been renamed since it was listed, as uploads are when they finish.
            with suppress(FileNotFoundError):
                facts = self._client.info(path) if entry["type"] == "link" else entry
                if facts["type"] == "file":
                    found[name] = _stamp(facts)
                elif facts["type"] == "directory" and depth > 1 and name != "lost+found":
                    below = self._files(path, depth - 1)
                    found |= {f"{name}/{inner}": below[inner] for inner in below}
        return found

    def stamp(self) -> Stamp:
        facts = self._client.info(self.path)
        require_regular(facts["permissions"])
        return _stamp(facts)

    def download(self, into: Path) -> None:
        with self._client.open(self.path, "rb", _REQUEST) as remote, into.open("wb") as copy:
            shutil.copyfileobj(remote, copy, _BLOCK)
        if into.stat().st_size < self.stamp()[0]:
            raise Unusable("the server sent only a part of it. Try again.")

    def remove(self) -> None:
        self._client.rm_file(self.path)

    @contextmanager
    def stage(self, content: BinaryIO) -> Iterator[Reveal]:
        client, (folder, name) = self._client, posixpath.split(self.path)
        prefix = posixpath.join(folder, draft_prefix(name))
        # A name of its own, since there is no lock to keep a rival writer out of the same draft.
        draft, mode = f"{prefix}-{secrets.token_hex(4)}.part", None
        # A drop folder may allow writing, and neither looking nor listing.
        with suppress(FileNotFoundError, PermissionError):
            require_regular(mode := client.info(self.path)["permissions"])
        with suppress(PermissionError):
            client.makedirs(folder, exist_ok=True)

        def reveal() -> None:
            client.replace(draft, self.path, aside=f"{draft}.old")
            with suppress(Exception):
                for left in client.ls(folder, detail=False):
                    if left.startswith(prefix):
                        client.rm_file(left)

        try:
            with client.open(draft, "wb", _REQUEST) as upload:
                if mode is not None:
                    client.try_chmod(draft, mode)
                shutil.copyfileobj(content, upload, _BLOCK)
            yield reveal
        finally:
            with suppress(Exception):
                client.rm_file(draft)

    def other_cause(self, error: Exception) -> str:
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            return f"{os.strerror(error.errno).lower()}."
        return (
            f"the server broke off or refused ({type(error).__name__}). "
            "Check the network, and that its disk has room."
        )


def _stamp(facts: dict[str, Any]) -> Stamp:
    return facts["size"], facts["mtime"].timestamp() if facts["mtime"] else 0.0, ""

"""Logs in to an SFTP server whose host key is trusted. It needs the extra `sftp`."""

import os
import stat
from contextlib import suppress
from functools import partial
from pathlib import Path

import asyncssh
from fsspec.asyn import sync
from sshfs import SSHFileSystem

from gatepost.engine.connectors.storage.base import Unusable

_CONNECT_SECONDS = 30
_KEEPALIVE_SECONDS = 15


class _NoOverwrite(Exception):
    """The server will not rename onto a file that exists."""


class SftpClient(SSHFileSystem):  # type: ignore[misc]
    cachable = False

    async def _cp_file(self, *_: object) -> None:
        """Stops sshfs from falling back on `cp`, which would let readers see half a file."""
        raise _NoOverwrite

    def replace(self, draft: str, target: str, *, aside: str) -> None:
        """Renames `draft` to `target`. Without POSIX renames, the old file moves `aside` first."""
        rename = partial(sync, self.loop, self._mv)
        try:
            rename(draft, target)
        except _NoOverwrite:
            rename(target, aside)
            try:
                rename(draft, target)
            except Exception:
                with suppress(Exception):
                    rename(aside, target)
                raise
            # A drop folder may not be listed, so no later publish could find it.
            with suppress(Exception):
                self.rm_file(aside)

    def try_chmod(self, path: str, mode: int) -> None:
        """Sets a file's permissions, if the server has any. One on an object store has none."""

        async def chmod() -> None:
            async with self._pool.get() as channel:
                with suppress(asyncssh.SFTPError):
                    await channel.chmod(path, stat.S_IMODE(mode))

        sync(self.loop, chmod)

    def hang_up(self) -> None:
        self.loop.call_soon_threadsafe(self.client.close)


def log_in(host: str, port: int, user: str, password_setting: str) -> SftpClient:
    hosts_file = Path(os.environ.get("SFTP_KNOWN_HOSTS") or "~/.ssh/known_hosts").expanduser()
    offered: list[asyncssh.SSHKey] = []

    class Witness(asyncssh.SSHClient):
        def validate_host_public_key(
            self, host: str, addr: str, port: int, key: asyncssh.SSHKey
        ) -> bool:
            """Only a key that is not in the file gets here."""
            offered.append(key)
            return False

    known, keys = _known_hosts(hosts_file), _client_keys()
    try:
        return SftpClient(
            host,
            port=port,
            username=user,
            password=os.environ.get(password_setting) or None,
            client_keys=keys,
            known_hosts=known,
            client_factory=Witness,
            config=None,
            gss_host=None,
            connect_timeout=_CONNECT_SECONDS,
            keepalive_interval=_KEEPALIVE_SECONDS,
        )
    except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed):
        if not offered:
            raise Unusable(
                f"the server offers no host key or cipher that is accepted. Check {hosts_file}."
            ) from None
        changed = bool(known.match(host, "", None if port == 22 else port)[0])
        raise Unusable(_how_to_trust(host, port, offered[0], hosts_file, changed)) from None
    except PermissionError:
        raise Unusable(
            f"the server refused the login of {user}. Check SFTP_KEY, or {password_setting}."
        ) from None
    except OSError as error:
        raise Unusable(
            f"{host} took no connection on port {port} ({type(error).__name__}). "
            "Check the address and the network."
        ) from None


def _known_hosts(file: Path) -> asyncssh.SSHKnownHosts:
    try:
        return asyncssh.import_known_hosts(file.read_text() if file.exists() else "")
    except (OSError, ValueError):
        raise Unusable(f"{file} cannot be read as a list of host keys. Mend it.") from None


def _client_keys() -> object:
    """With no SFTP_KEY, asyncssh tries the agent and the keys in ~/.ssh."""
    if not (file := os.environ.get("SFTP_KEY")):
        return ()
    passphrase = os.environ.get("SFTP_KEY_PASSPHRASE") or None
    try:
        return [asyncssh.read_private_key(Path(file).expanduser(), passphrase)]
    except (OSError, ValueError):
        raise Unusable(
            "SFTP_KEY is no private key that can be opened. Check its path and SFTP_KEY_PASSPHRASE."
        ) from None


def _how_to_trust(host: str, port: int, key: asyncssh.SSHKey, file: Path, changed: bool) -> str:
    name = host if port == 22 else f"[{host}]:{port}"
    line = " ".join([name, *key.export_public_key().decode().split()[:2]])
    problem = "has changed, so this may be another server" if changed else "is not known"
    return (
        f"its host key {problem}. Ask the server's owner whether {key.get_fingerprint()} is "
        f"theirs. If it is, add this line to {file}: {line}"
    )

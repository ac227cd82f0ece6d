"""An SFTP server on loopback (asyncssh), behind a relay that can drop a connection midway."""

import asyncio
import os
import threading

import asyncssh
import pytest

from tests.support.relay import Relay

USER, PASSWORD = "acme", "s3cret-pass"
PASSWORD_SETTING = "SFTP_PASSWORD_ACME_127_0_0_1"


class Vendor:
    """Serves the folder `root` at `url`."""

    def __init__(self, root):
        self.root, self.logins, self.passwords = root, 0, []
        self.posix_rename = self.lists = self.reads = True
        self.largest_write, self.downloads = 0, []
        self.host_key = asyncssh.generate_private_key("ssh-ed25519")
        self.client_key = asyncssh.generate_private_key("ssh-ed25519")
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        self.url = f"sftp://{USER}@127.0.0.1:{self.relay.port}"
        key = self.host_key.export_public_key().decode().strip()
        self.known_hosts_line = f"[127.0.0.1]:{self.relay.port} {key}"

    async def _start(self):
        vendor = self

        class Login(asyncssh.SSHServer):
            def password_auth_supported(self):
                return True

            def public_key_auth_supported(self):
                return True

            def validate_password(self, username, password):
                vendor.passwords.append(password)
                return (username, password) == (USER, PASSWORD)

            def validate_public_key(self, username, key):
                return key.public_data == vendor.client_key.public_data

            def auth_completed(self):
                vendor.logins += 1

        class Files(asyncssh.SFTPServer):
            def __init__(self, channel):
                super().__init__(channel, chroot=os.fsencode(vendor.root))

            def posix_rename(self, old, new):
                if not vendor.posix_rename:
                    raise asyncssh.SFTPOpUnsupported("no such extension")
                return super().posix_rename(old, new)

            def open(self, path, flags, attributes):
                if not flags & asyncssh.FXF_WRITE:
                    vendor.downloads.append(os.fsdecode(path).rpartition("/")[2])
                    if not vendor.reads:
                        raise asyncssh.SFTPPermissionDenied("collected already")
                return super().open(path, flags, attributes)

            def write(self, file, offset, data):
                vendor.largest_write = max(vendor.largest_write, len(data))
                return super().write(file, offset, data)

            def scandir(self, path):
                if not vendor.lists:
                    raise asyncssh.SFTPPermissionDenied("a drop folder")
                return super().scandir(path)

        self._server = await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Login,
            server_host_keys=[self.host_key],
            sftp_factory=Files,
            gss_host=None,
        )
        self.relay = Relay(self._server.get_port())

    def put(self, name, content, at=None):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if at:
            os.utime(path, (at.timestamp(), at.timestamp()))

    def get(self, name):
        return (self.root / name).read_bytes()

    def names(self):
        return sorted(str(p.relative_to(self.root)) for p in self.root.rglob("*") if p.is_file())

    def stop(self):
        async def close():
            self._server.close()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)


@pytest.fixture
def vendor(tmp_path, monkeypatch):
    """Its host key is trusted and its password is set. No key or agent of the developer is used."""
    for name in ("vendor", "home/.ssh"):
        (tmp_path / name).mkdir(parents=True)
    for name in [name for name in os.environ if name.startswith(("SFTP_", "SSH_"))]:
        monkeypatch.delenv(name)
    server = Vendor(tmp_path / "vendor")
    server.known_hosts = tmp_path / "home/.ssh/known_hosts"
    server.known_hosts.write_text(f"{server.known_hosts_line}\n")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv(PASSWORD_SETTING, PASSWORD)
    with server.relay:
        yield server
    server.stop()

"""Object stores, through fsspec: S3, Azure Blob and Google Cloud Storage."""

import os
import posixpath
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from gatepost.engine.connectors.storage.base import FileStorage, Reveal, Stamp, Unusable, is_denial

_UPLOAD_BLOCK = 8 * 2**20


class Cloud(FileStorage):
    top = "bucket or container"
    time_and_tag: ClassVar[tuple[str, str]]
    """What its library calls a file's modification time, and its version."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.bucket, _, self.key = location.split("://", 1)[1].partition("/")

    def connect(self) -> tuple[Any, str]:
        """Returns fsspec's filesystem, and its name for the bucket."""
        from fsspec.core import url_to_fs

        # The key stays out of this address, since fsspec takes `::` for a chain of addresses.
        bucket = self.location.removesuffix(f"/{self.key}")
        # A cached listing would hide new files.
        return url_to_fs(bucket, use_listings_cache=False, anon=False)  # type: ignore[no-any-return]

    @cached_property
    def _connection(self) -> tuple[Any, str]:
        store, bucket = self.connect()
        return store, f"{bucket.rstrip('/')}/{self.key}".rstrip("/")

    @property
    def bucket_identity(self) -> str:
        return self.bucket.lower()

    @property
    def identity(self) -> str:
        return f"{self.extra}://{self.bucket_identity}/{posixpath.normpath(self.key)}"

    def unchanged_for(self, found: Stamp) -> float:
        """Goes by the modification time, which here only the service can set."""
        return time.time() - found[1]

    def files(self, depth: int) -> dict[str, Stamp]:
        store, root = self._connection
        try:
            entries = store.ls(root, detail=True)
        except FileNotFoundError:
            # Folders exist only through their files, so this asks whether the bucket does. A role
            # that is limited to the folder may not look, and was refused by a bucket that exists.
            try:
                store.ls(root.split("/")[0])
            except Exception as error:
                if not is_denial(error):
                    raise
            return {}
        if depth > 1:
            entries = store.find(root, detail=True).values()
        files = {
            entry["name"].removeprefix(f"{root}/"): entry
            for entry in entries
            if entry["type"] == "file" and entry["name"].startswith(f"{root}/")
        }
        return {
            name: self._stamp(entry)
            for name, entry in files.items()
            if name and not name.endswith("/") and name.count("/") < depth
        }

    def stamp(self) -> Stamp:
        store, path = self._connection
        facts = store.info(path)
        if facts["type"] != "file":
            raise IsADirectoryError
        return self._stamp(facts)

    def _stamp(self, facts: dict[str, Any]) -> Stamp:
        modified, tag = (facts[name] for name in self.time_and_tag)
        # Listings and single look-ups differ in the tag's quotes and the time's precision.
        return facts["size"], float(int(modified.timestamp())), str(tag).strip('"')

    def download(self, into: Path) -> None:
        store, path = self._connection
        store.get_file(path, str(into))

    @contextmanager
    def stage(self, content: BinaryIO) -> Iterator[Reveal]:
        store, path = self._connection
        # Blocks go up as they are written, and nobody sees them until the upload is closed.
        upload = store.open(path, "wb", block_size=_UPLOAD_BLOCK)
        try:
            shutil.copyfileobj(content, upload)
            yield upload.close
        finally:
            if not upload.closed:
                with suppress(Exception):
                    upload.discard()
                upload.closed = True  # Or else collecting the object would publish it.

    def remove(self) -> None:
        store, path = self._connection
        store.rm_file(path)

    def other_cause(self, error: Exception) -> str:
        return (
            f"the storage service could not be used ({type(error).__name__}). "
            f"Check the network and {self.credentials}."
        )


class S3(Cloud):
    extra = "s3"
    credentials = "the AWS_* settings"
    time_and_tag = ("LastModified", "ETag")


class Azure(Cloud):
    extra = "azure"
    credentials = "the AZURE_STORAGE_* settings"
    time_and_tag = ("last_modified", "etag")

    @property
    def _other_account(self) -> str | None:
        """The account in a `container@account…` address, unless it is that of the settings."""
        named = self.bucket.partition("@")[2].partition(".")[0].lower()
        own = os.environ.get("AZURE_STORAGE_ACCOUNT_NAME", "")
        if connection := os.environ.get("AZURE_STORAGE_CONNECTION_STRING"):
            found = re.search(r"(?i)AccountName=(\w+)", connection)
            found = found or re.search(r"(?i)BlobEndpoint=\w+://(\w+)", connection)
            own = found[1] if found else ""
        return named if named and named != own.lower() else None

    @property
    def bucket_identity(self) -> str:
        container = self.bucket.partition("@")[0].lower()
        return f"{container}@{self._other_account}" if self._other_account else container

    def connect(self) -> tuple[Any, str]:
        # In both cases adlfs would quietly use a container of that name in our own account.
        if other := self._other_account:
            if os.environ.get("AZURE_STORAGE_CONNECTION_STRING"):
                raise Unusable(
                    f"AZURE_STORAGE_CONNECTION_STRING is not for the account {other}. To reach "
                    "several accounts, unset it and use an Azure identity."
                )
            if not re.search(r"\.(dfs|blob)\.core\.windows\.net$", self.bucket):
                raise Unusable(f"write the account as {other}.dfs.core.windows.net.")
        return super().connect()


class GoogleCloud(Cloud):
    extra = "gcs"
    credentials = "GOOGLE_APPLICATION_CREDENTIALS"
    time_and_tag = ("mtime", "generation")

    def connect(self) -> tuple[Any, str]:
        # gcsfs has no other switch for its telemetry, which probes the machine's metadata address.
        os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")
        # The class that fsspec would choose also opens a gRPC channel to Google.
        from gcsfs.core import GCSFileSystem

        return GCSFileSystem(token=self._token(), use_listings_cache=False), self.bucket

    def download(self, into: Path) -> None:
        store, path = self._connection
        # A large file would be fetched in ranges, which an object stored with gzip does not have.
        store.get_file(path, str(into), concurrency=1)

    def _token(self) -> str:
        """Returns the key file's path. Without one, gcsfs would ask the metadata address."""
        if os.environ.get("STORAGE_EMULATOR_HOST", "") not in ("", "default"):
            return "anon"
        key = Path(os.environ.get(self.credentials, "")).expanduser()
        if not key.is_file():
            raise Unusable(f"set {self.credentials} to the path of a service account's key file.")
        return str(key.absolute())

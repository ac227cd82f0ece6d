"""S3 (moto), Azure Blob (Azurite) and Cloud Storage (its emulator) on loopback, as fixtures."""

import base64
import os
import re
import shutil
import socket
import subprocess
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest

from tests.support.relay import Relay

ACCOUNT = "gatepost"
KEY = base64.b64encode(b"a key for the emulator alone").decode()


@dataclass(frozen=True)
class Bucket:
    """An empty bucket or container. Gatepost reaches it through `relay`, and tests directly."""

    url: str
    relay: Relay
    put: Callable[[str, bytes], object]
    get: Callable[[str], bytes]
    names: Callable[[], list[str]]


def _point_clients_at(monkeypatch, settings):
    from fsspec import get_filesystem_class

    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_")):
            monkeypatch.delenv(name)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # A client keeps the settings that it was made with.
    get_filesystem_class("s3" if "AWS_ENDPOINT_URL" in settings else "az").clear_instance_cache()


@pytest.fixture
def relay_to():
    """Returns a new relay to the server at a URL, and the URL that leads through it."""
    with ExitStack() as stack:

        def start(url):
            relay = stack.enter_context(Relay(urlsplit(url).port))
            return relay, f"http://127.0.0.1:{relay.port}"

        yield start


@pytest.fixture(scope="session")
def moto_url():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3(moto_url, relay_to, monkeypatch):
    import boto3

    relay, url = relay_to(moto_url)
    _point_clients_at(
        monkeypatch,
        {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        },
    )
    client, name = boto3.Session().client("s3", endpoint_url=moto_url), uuid.uuid4().hex
    client.create_bucket(Bucket=name)
    return Bucket(
        f"s3://{name}",
        relay,
        put=lambda key, content: client.put_object(Bucket=name, Key=key, Body=content),
        get=lambda key: client.get_object(Bucket=name, Key=key)["Body"].read(),
        names=lambda: [o["Key"] for o in client.list_objects_v2(Bucket=name).get("Contents", [])],
    )


@pytest.fixture(scope="session")
def azurite_url(tmp_path_factory):
    if not (program := shutil.which("azurite-blob")):
        pytest.skip("azurite-blob is not on PATH (npm install azurite)")
    options = "--blobHost 127.0.0.1 --blobPort 0 --inMemoryPersistence --silent"
    with subprocess.Popen(
        [program, *options.split(), "--disableTelemetry", "--skipApiVersionCheck"],
        cwd=tmp_path_factory.mktemp("azurite"),
        env={**os.environ, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            listening = (re.search(r"listens on (http://\S+)", line) for line in server.stdout)
            yield next(filter(None, listening))[1]
        finally:
            server.kill()


def connection_string(url):
    return f"AccountName={ACCOUNT};AccountKey={KEY};BlobEndpoint={url}/{ACCOUNT};"


@pytest.fixture
def azure(azurite_url, relay_to, monkeypatch):
    from azure.storage.blob import BlobServiceClient

    relay, url = relay_to(azurite_url)
    _point_clients_at(monkeypatch, {"AZURE_STORAGE_CONNECTION_STRING": connection_string(url)})
    with BlobServiceClient.from_connection_string(connection_string(azurite_url)) as service:
        container = service.create_container(uuid.uuid4().hex)
        yield Bucket(
            f"az://{container.container_name}",
            relay,
            put=lambda key, content: container.upload_blob(key, content, overwrite=True),
            get=lambda key: container.download_blob(key).readall(),
            names=lambda: list(container.list_blob_names()),
        )


@pytest.fixture
def loopback_only(monkeypatch):
    """Stops, and fails the test for, any look-up or connection that would leave 127.0.0.1."""
    strays, connect, look_up = [], socket.socket.connect, socket.getaddrinfo

    def require_loopback(host):
        if host != "127.0.0.1":
            strays.append(host)
            raise ConnectionRefusedError(host)

    def guarded_connect(self, address):
        if self.family != socket.AF_UNIX:
            require_loopback(address[0])
        return connect(self, address)

    def guarded_look_up(host, *arguments, **options):
        require_loopback(host)
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    monkeypatch.setattr(socket, "getaddrinfo", guarded_look_up)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield
    assert strays == []


@pytest.fixture(scope="session")
def gcs_url():
    from gcp_storage_emulator.server import create_server

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with create_server("127.0.0.1", port, in_memory=True):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def gcs(gcs_url, relay_to, loopback_only, monkeypatch):
    """It is reached through plain HTTP, so that no client of Google's goes looking for a login."""
    import requests

    for name in [name for name in os.environ if name.startswith(("GOOGLE_", "GCE_", "GCSFS_"))]:
        monkeypatch.delenv(name)
    relay, url = relay_to(gcs_url)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
    name = uuid.uuid4().hex
    requests.post(f"{gcs_url}/storage/v1/b", json={"name": name}).raise_for_status()
    objects = f"storage/v1/b/{name}/o"
    return Bucket(
        f"gs://{name}",
        relay,
        put=lambda key, content: requests.post(
            f"{gcs_url}/upload/{objects}",
            params={"uploadType": "media", "name": key},
            data=content,
            headers={"Content-Type": "application/octet-stream"},
        ).raise_for_status(),
        get=lambda key: requests.get(f"{gcs_url}/download/{objects}/{key}?alt=media").content,
        names=lambda: [o["name"] for o in requests.get(f"{gcs_url}/{objects}").json()["items"]],
    )


@pytest.fixture(params=["s3", "azure", "gcs"])
def bucket(request):
    return request.getfixturevalue(request.param)

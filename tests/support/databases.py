"""A PostgreSQL server and a Spark Connect server of our own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "not-for-logs"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def postgres_programs():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


@contextmanager
def postgres_running():
    """Yields its address, without a database's name."""
    programs, port = postgres_programs(), free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-U",
            "owner",
            "-A",
            "password",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--locale=C",
            "-N",
        )
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off"
        run("pg_ctl", "-o", options, "-l", f"{folder}/log", "start")
        try:
            yield f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def spark_connect_running(log_file=None):
    """Yields its address."""
    import pyspark

    port = free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.shuffle.partitions": 4,
        "spark.ui.enabled": "false",
    }
    home = Path(pyspark.__file__).parent
    command = [home / "bin/spark-submit", "--master", "local[2]", "--driver-memory", "2g"]
    command += [f"--conf={key}={value}" for key, value in settings.items()]
    command += [
        "--class",
        "org.apache.spark.sql.connect.service.SparkConnectServer",
        "spark-internal",
    ]
    env = os.environ | {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1"}
    with (
        tempfile.TemporaryDirectory() as folder,
        Path(log_file or f"{folder}/log").open("w") as log,
    ):
        server = subprocess.Popen(command, env=env, cwd=folder, stdout=log, stderr=log)
        try:
            while "server started" not in (said := Path(log.name).read_text()):
                assert server.poll() is None, said
                time.sleep(0.2)
            yield f"sc://127.0.0.1:{port}"
        finally:
            server.kill()
            server.wait()


@pytest.fixture(scope="session")
def postgres_server():
    if not postgres_programs():
        pytest.skip("PostgreSQL is not installed")
    with postgres_running() as address:
        yield address


@pytest.fixture
def postgres(postgres_server, monkeypatch):
    """A connection to an empty schema, which is also what `env:WAREHOUSE` names."""
    import psycopg

    schema = f"s{uuid.uuid4().hex}"
    address = f"{postgres_server}/postgres?options=-csearch_path%3D{schema}"
    monkeypatch.setenv("WAREHOUSE", address)
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute(f"create schema {schema}")
        yield connection


@pytest.fixture(scope="session")
def spark_server():
    pytest.importorskip("pyspark", reason="Spark is not installed (add --group spark)")
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    with spark_connect_running() as address:
        yield address


@pytest.fixture
def spark(spark_server, monkeypatch):
    monkeypatch.setenv("SPARK_REMOTE", spark_server)

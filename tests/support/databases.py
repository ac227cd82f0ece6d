"""Databases for tests: SQLite and DuckDB files, and PostgreSQL, MariaDB and Spark on loopback."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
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


def mariadb_program():
    return shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")


@contextmanager
def mariadb_running():
    """Yields its address, without a database's name."""
    port = free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=16M"]
        options += ["--user=root"] * (os.geteuid() == 0)
        subprocess.run(
            ["mariadb-install-db", *options, "--force", "--skip-test-db"],
            check=True,
            capture_output=True,
        )
        Path(folder, "init.sql").write_text(
            f"grant all on *.* to owner@'127.0.0.1' identified by '{PASSWORD}';\n"
        )
        options += [f"--socket={folder}/socket", "--bind-address=127.0.0.1", f"--port={port}"]
        options += [
            f"--init-file={folder}/init.sql",
            "--skip-name-resolve",
            "--default-time-zone=-05:00",
        ]
        options += ["--innodb-flush-log-at-trx-commit=0", "--character-set-server=utf8mb4"]
        with subprocess.Popen(
            [mariadb_program(), *options], stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                assert any("ready for connections" in line for line in server.stderr)
                threading.Thread(target=server.stderr.read, daemon=True).start()
                yield f"mariadb://owner:{PASSWORD}@127.0.0.1:{port}"
            finally:
                server.kill()


def mariadb_connection(address):
    import pymysql

    port, flags = urlsplit(address).port, pymysql.constants.CLIENT.MULTI_STATEMENTS
    return pymysql.connect(
        host="127.0.0.1",
        port=port,
        user="owner",
        password=PASSWORD,
        autocommit=True,
        client_flag=flags,
    )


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
def mariadb_server():
    if not mariadb_program():
        pytest.skip("MariaDB is not installed")
    with mariadb_running() as address:
        yield address


@pytest.fixture
def mariadb(mariadb_server, monkeypatch):
    """Executes statements in an empty database, which is also what `env:WAREHOUSE` names."""
    name = f"d{uuid.uuid4().hex}"
    monkeypatch.setenv("WAREHOUSE", f"{mariadb_server}/{name}")
    with mariadb_connection(mariadb_server) as connection:

        def execute(sql):
            with connection.cursor() as cursor:
                cursor.execute(sql)
                return cursor.fetchall()

        execute(f"create database {name}; use {name}")
        yield execute


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", f"sqlite:///{tmp_path}/my data#1.db")
    with closing(sqlite3.connect(tmp_path / "my data#1.db", check_same_thread=False)) as connection:
        connection.execute("pragma journal_mode = wal")
        yield connection.executescript


@pytest.fixture
def duck(tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", f"duckdb:///{tmp_path}/my data.duckdb")

    def execute(sql):
        with duckdb.connect(tmp_path / "my data.duckdb") as connection:
            connection.execute(sql)

    return execute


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

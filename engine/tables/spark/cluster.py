"""Sessions on Spark Connect at SPARK_REMOTE, or else on a Spark inside this machine."""

import logging
import os
import socket
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import cache
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from gatepost.engine.english import missing_extra
from gatepost.engine.errors import GatepostError
from gatepost.engine.waits import interruptible

_CONNECT_PORT = 15002
_SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.files.maxRecordsPerFile": "0",
    # Or `${name}` in a user's text would be replaced by one of Spark's settings.
    "spark.sql.variable.substitute": "false",
}
_OLD_ESCAPES = "spark.sql.parser.escapedStringLiterals"
"""It is off unless a cluster sets it, and Spark prints a warning whenever it is set."""
_LOCAL_SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.log.level": "OFF",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.catalogImplementation": "in-memory",
}
_UNREACHABLE = "Spark does not answer at SPARK_REMOTE. Check that setting, and the server."
_starting = threading.Lock()


@cache
def _local() -> Any:
    from pyspark.sql import SparkSession

    # Java takes this from the environment that it starts in, and the caller's is then put back.
    is_ours = "SPARK_LOCAL_IP" not in os.environ
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    try:
        builder = SparkSession.builder.master("local[*]").appName("gatepost")
        return builder.config(map=dict(_LOCAL_SETTINGS)).getOrCreate()
    except Exception as error:
        message = "Spark did not start here. Install Java 17, or set SPARK_REMOTE."
        raise GatepostError(message, detail=str(error)) from None
    finally:
        if is_ours:
            del os.environ["SPARK_LOCAL_IP"]


def _remote(address: str) -> Any:
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    try:
        parts = urlsplit(address)
        socket.create_connection((parts.hostname, parts.port or _CONNECT_PORT), 10).close()
        spark = SparkSession(address)
    except Exception:
        raise GatepostError(_UNREACHABLE) from None
    # By default it would try for ten minutes.
    spark.client.set_retry_policies([DefaultPolicy(max_retries=5, max_backoff=5000)])
    return spark


@contextmanager
def spark_session(timeout: timedelta, zone: str) -> Iterator[Any]:
    """Opens a session of its own, whose work is interrupted when time is up."""
    if not find_spec("pyspark"):
        raise GatepostError(missing_extra("Spark", "spark"))
    with ExitStack() as stack:
        stack.enter_context(_errors_unlogged())
        address = os.environ.get("SPARK_REMOTE")
        # PySpark warns about the version of pandas when it starts.
        with _starting, warnings.catch_warnings(action="ignore"):
            spark = _remote(address) if address else _local().newSession()
        if address:
            stack.callback(_stop, spark)
        alarm = threading.Timer(timeout.total_seconds(), spark.interruptAll)
        alarm.daemon = True
        alarm.start()
        stack.callback(alarm.cancel)
        stack.enter_context(interruptible(spark.interruptAll))
        with explained():
            for key, value in (_SETTINGS | {"spark.sql.session.timeZone": zone}).items():
                spark.conf.set(key, value)
            if spark.conf.getAll.get(_OLD_ESCAPES, "").lower() == "true":
                spark.conf.set(_OLD_ESCAPES, "false")
        yield spark


def _stop(spark: Any) -> None:
    with suppress(Exception):
        spark.stop()


@contextmanager
def _errors_unlogged() -> Iterator[None]:
    """Stops PySpark from logging this thread's errors, which quote cells."""
    from pyspark.logger import PySparkLogger

    thread = threading.get_ident()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    with ExitStack() as stack:
        for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            (logger := PySparkLogger.getLogger(name)).addFilter(is_from_elsewhere)
            stack.callback(logger.removeFilter, is_from_elsewhere)
        yield


@contextmanager
def explained() -> Iterator[None]:
    """Rewords Spark's errors. Only those about the SQL itself are free of cells and addresses."""
    from py4j.protocol import Py4JError
    from pyspark.errors import AnalysisException, PySparkException

    try:
        yield
    except (PySparkException, Py4JError) as error:
        text = str(error)
        if any(sign in text for sign in ("UNAVAILABLE", "UNAUTHENTICATED", "RETRIES_EXCEEDED")):
            raise GatepostError(_UNREACHABLE) from None
        if "PATH_NOT_FOUND" in text or "Permission denied" in text or "Mkdirs failed" in text:
            message = "Spark cannot use the snapshots. Set `spark_folder` to one that it shares."
        elif "OPERATION_CANCELED" in text or "SPARK_JOB_CANCELLED" in text:
            message = "The query ran out of time. Simplify it, or raise the pipeline's `timeout`."
        elif isinstance(error, AnalysisException):
            message = (
                f"The SQL cannot run on Spark: {text.split('SQLSTATE')[0].splitlines()[0].strip()}"
            )
        else:
            message = "Spark could not compute a value. Check the SQL against the data."
        raise GatepostError(message, detail=text.split("JVM stacktrace")[0][:4000]) from None


def probe() -> None:
    with spark_session(timedelta(minutes=1), "UTC") as spark, explained():
        spark.sql("select 1").collect()

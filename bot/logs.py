"""The server's log: one JSON object a line, with no secret and no cell value."""

import json
import logging
import sqlite3
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path

from gatepost.engine.errors import GatepostError

_OURS = "gatepost"
_FACTS = ("run", "pipeline", "status", "notice", "transport")
_REPEAT_AFTER_SECONDS = 60


def describe(error: BaseException) -> str:
    """Words an error for a log or a person.

    A library's own words may quote a cell or a token, so only its type and place are given.
    """
    if isinstance(error, GatepostError):
        return error.message
    if isinstance(error, sqlite3.OperationalError):
        return f"the state cannot be used: {error}."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}."
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = ", ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"an unexpected {type(error).__name__} ({places})."


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "source": record.name,
            "message": record.getMessage(),
        }
        if record.name.partition(".")[0] != _OURS:
            # Libraries put addresses with tickets, and whole payloads, into their messages.
            entry["message"] = f"A library logged a problem in {record.funcName}."
        else:
            entry |= {name: getattr(record, name) for name in _FACTS if hasattr(record, name)}
        if record.exc_info and record.exc_info[1]:
            entry["error"] = describe(record.exc_info[1])
        return json.dumps(entry, ensure_ascii=False)


class Readable(JsonLines):
    def format(self, record: logging.LogRecord) -> str:
        entry = json.loads(super().format(record))
        parts = (entry["at"][11:19], entry["level"].ljust(7), entry["message"], entry.get("error"))
        return " ".join(filter(None, parts))


class OnceAMinute(logging.Filter):
    """Drops repeats of a warning within a minute, so that a lasting trouble cannot fill a disk."""

    def __init__(self) -> None:
        super().__init__()
        self._since = 0.0
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if abs(record.created - self._since) >= _REPEAT_AFTER_SECONDS:
            self._since, self._said = record.created, set()
        news = (message := record.getMessage()) not in self._said
        self._said.add(message)
        return news


def start_logging() -> None:
    """Logs to standard error: as JSON, or at a terminal as plain lines."""
    handler = logging.StreamHandler()
    handler.setFormatter(Readable() if sys.stderr.isatty() else JsonLines())
    handler.addFilter(OnceAMinute())
    logging.captureWarnings(True)
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger(_OURS).setLevel(logging.INFO)

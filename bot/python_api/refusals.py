"""Gives callers one exception to catch, for all that makes a command exit as refused."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gatepost.engine.errors import GatepostError, Refused


@contextmanager
def as_refusals() -> Iterator[None]:
    try:
        yield
    except (Refused, BrokenPipeError):
        raise
    except GatepostError as error:
        raise Refused(error.message, detail=error.detail) from None
    except sqlite3.Error as error:
        raise Refused(
            f"The state cannot be used: {error}. Check the disk, and GATEPOST_STATE."
        ) from None
    except OSError as error:
        raise Refused(f"{error.filename or 'A file'} cannot be used: {error.strerror}.") from None


def require_new(output: Path) -> None:
    if output.exists():
        raise Refused(f"{output} exists already. Remove it, or choose another name.")

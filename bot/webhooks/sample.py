"""A body for trying a webhook out. It is never saved, and never changes the real body."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import NoReturn

from gatepost.bot.webhooks.transport import fixed_body, stable_id
from gatepost.engine.errors import Refused

LARGEST = 10 * 1024
DEEPEST = 5
_TOKEN = re.compile(r"\{\{ *(\w+) *\}\}")
_STRING_OR_TOKEN = re.compile(rf'"(?:[^"\\]|\\.)*"|{_TOKEN.pattern}')
PROJECT, PIPELINE, POSITION, STEP, KIND = "Example project", "example", 1, "sign-off", "approval"


def example_body() -> bytes:
    return fixed_body(PROJECT, PIPELINE, POSITION, STEP, KIND)


def example_values(user: str, now: datetime) -> dict[str, str | int]:
    return {
        "pipeline_name": PIPELINE,
        "pipeline_id": stable_id(PROJECT, PIPELINE),
        "checkpoint_type": KIND,
        "step_number": POSITION,
        "step_name": STEP,
        "timestamp": now.isoformat(timespec="seconds"),
        "status": "pending",
        "project_name": PROJECT,
        "triggered_by": user,
    }


def read_draft(path: Path, values: dict[str, str | int]) -> bytes:
    """Reads a draft and fills in its tokens. Numbers and the order of keys stay as written."""
    with path.open("rb") as file:
        written = file.read(LARGEST + 1)
    if len(written) > LARGEST:
        raise Refused(f"{path} is larger than the {LARGEST // 1024} KB that a draft may be.")
    too_deep = Refused(f"{path} is nested deeper than the {DEEPEST} levels that a draft may be.")

    def no_number(word: str) -> NoReturn:
        raise Refused(f"{path} is not JSON: {word} is no value there. Put it in quotes.")

    try:
        text = _filled(written.decode("utf-8-sig"), values)
        depth = _depth(json.loads(text, parse_int=str, parse_constant=no_number))
    except UnicodeDecodeError:
        raise Refused(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        hint = (
            " Put an unknown token in quotes."
            if text[max(error.pos - 1, 0) :].startswith("{{")
            else ""
        )
        raise Refused(f"{path}:{error.lineno}: this is not JSON: {error.msg}.{hint}") from None
    except RecursionError:
        raise too_deep from None
    if depth > DEEPEST:
        raise too_deep
    return text.encode()


def _filled(text: str, values: dict[str, str | int]) -> str:
    """Fills in the tokens: as text inside quotes, and as JSON values outside them."""

    def as_text(token: re.Match[str]) -> str:
        return json.dumps(str(values[token[1]]))[1:-1] if token[1] in values else token[0]

    def fill(found: re.Match[str]) -> str:
        if found[1] is None:
            return _TOKEN.sub(as_text, found[0])
        return json.dumps(values[found[1]]) if found[1] in values else found[0]

    return _STRING_OR_TOKEN.sub(fill, text)


def _depth(value: object) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)

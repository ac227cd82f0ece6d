"""Asks a language model, on any server that speaks OpenAI's API, within that server's limits."""

import asyncio
import os
import re
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from gatepost.engine.errors import GatepostError
from gatepost.engine.plain_words.prompts import ANSWER_SCHEMA, Messages

if TYPE_CHECKING:
    import openai

DEFAULT_MODEL = "gpt-6-luna"
DEFAULT_SECONDS = 45.0
_OPENAI = "https://api.openai.com/v1"
# A model that reasons spends tokens on that first.
_MOST_TOKENS = 4000
_LONGEST_PAUSE = 60.0
_MOST_PAUSES = 5
_STRICT = {
    "type": "json_schema",
    "json_schema": {"name": "rule", "strict": True, "schema": ANSWER_SCHEMA},
}


class ModelFailed(GatepostError):
    """The server gave no answer."""

    def __init__(self, fact: str, advice: str = "") -> None:
        super().__init__(f"{fact} {advice}".strip())
        self.fact = fact
        self.advice = advice
        """What an admin can do about it."""


class _Busy(ModelFailed):
    def __init__(self, retry_after: float | None) -> None:
        super().__init__("The model's server answered 429. It is busy or over its quota.")
        self.retry_after = retry_after


@dataclass
class Model:
    """A language model on a server. Threads that share one also share its pauses and refusals."""

    name: str = DEFAULT_MODEL
    base_url: str = _OPENAI
    api_key: str = field(default="none", repr=False)
    seconds: float = DEFAULT_SECONDS
    """How long one answer may take, from connecting to its last byte."""
    _refused: set[str] = field(default_factory=set, repr=False)
    _paused_until: float = field(default=0, repr=False)

    @classmethod
    def configured(cls, environment: Mapping[str, str] = os.environ) -> Self | None:
        key, url = environment.get("OPENAI_API_KEY"), environment.get("OPENAI_BASE_URL")
        if not (key or url):
            return None
        return cls(
            environment.get("GATEPOST_MODEL") or DEFAULT_MODEL, url or _OPENAI, key or "none"
        )

    def reply(self, messages: Messages, *, patient: bool = False) -> str:
        """Returns the model's answer, after waiting as long as a busy server asks.

        If the server names no time, only a `patient` call waits.
        """
        pauses = 0
        while True:
            time.sleep(max(self._paused_until - time.monotonic(), 0))
            try:
                # The client's time-out starts again with each byte, so only cancelling bounds the
                # wait. A thread gives that its own event loop, whether or not the caller has one.
                with ThreadPoolExecutor(1) as thread:
                    return thread.submit(asyncio.run, self._reply(messages)).result()
            except _Busy as busy:
                pause = 2.0**pauses if busy.retry_after is None and patient else busy.retry_after
                if pause is None or pause > _LONGEST_PAUSE or pauses == _MOST_PAUSES:
                    raise
                self._paused_until = max(self._paused_until, time.monotonic() + pause)
                pauses += 1

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"temperature": 0, "response_format": _STRICT}
        if "gemini" not in self.name:
            options["store"] = False
        # These take a temperature only while they do not reason.
        if reasons := re.match(r"gpt-[5-9]|o[1-9]", self.name):
            options["reasoning_effort"] = "none"
        # Ollama ignores the newer name, and OpenAI's reasoning models refuse the older.
        limits = ["max_tokens", "max_completion_tokens"][:: -1 if reasons else 1]
        options |= dict.fromkeys([n for n in limits if n not in self._refused][:1], _MOST_TOKENS)
        if "json_schema" in self._refused:
            options["response_format"] = {"type": "json_object"}
        return {name: value for name, value in options.items() if name not in self._refused}

    async def _completion(self, client: "openai.AsyncOpenAI", messages: Any) -> Any:
        """Leaves out each option that the server refuses by name, and no other."""
        import openai

        while True:
            options = self._options()
            try:
                return await client.chat.completions.create(
                    model=self.name, messages=messages, **options
                )
            except openai.APIStatusError as error:
                said = re.findall(r"\w+", error.message.replace("json_schema", "response_format"))
                refused = next((word for word in [error.param, *said] if word in options), None)
                # llama-cpp-python answers 500 to a request that it cannot validate.
                if refused is None or error.status_code not in (400, 422, 500):
                    raise
                is_schema = refused == "response_format" and options[refused] is _STRICT
                self._refused.add("json_schema" if is_schema else refused)

    async def _reply(self, messages: Messages) -> str:
        import httpx2
        import openai

        try:
            async with (
                asyncio.timeout(self.seconds),
                openai.AsyncOpenAI(
                    base_url=self.base_url, api_key=self.api_key, timeout=None, max_retries=0
                ) as client,
            ):
                choice = (await self._completion(client, messages)).choices[0]
            if choice.finish_reason == "length":
                raise ModelFailed("The model's answer was cut off.")
            return str(choice.message.content or "")
        except TimeoutError:
            raise ModelFailed(f"The model took longer than {self.seconds:g} seconds.") from None
        except openai.APIStatusError as error:
            raise _failure(error) from None
        except (openai.APIConnectionError, httpx2.InvalidURL):
            raise ModelFailed("The model could not be reached.", "Check OPENAI_BASE_URL.") from None
        except (openai.OpenAIError, ValueError, AttributeError, LookupError, TypeError):
            raise ModelFailed(
                "The server's answer was no chat.", "Check OPENAI_BASE_URL."
            ) from None


def _failure(error: "openai.APIStatusError") -> ModelFailed:
    """Says what an HTTP error means. The server's own text is left out, as it may quote the key."""
    if error.code == "insufficient_quota":
        return ModelFailed("The model's account is over its quota.", "Check its billing.")
    if error.status_code == 429:
        for header, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
            with suppress(KeyError, ValueError):
                return _Busy(float(error.response.headers[header]) / per_second)
        return _Busy(None)
    advice = {
        400: "Check that GATEPOST_MODEL names a chat model, and OPENAI_API_KEY.",
        401: "Check OPENAI_API_KEY.",
        403: "Check OPENAI_API_KEY.",
        404: "Check GATEPOST_MODEL, which may have been retired, and OPENAI_BASE_URL.",
    }
    status = error.status_code
    return ModelFailed(f"The model's server answered {status}.", advice.get(status, ""))

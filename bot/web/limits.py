"""How much, and how often. Whatever is past these is refused before any work is done."""

from collections import Counter
from datetime import datetime

LARGEST_FORM = 64_000
LARGEST_UPLOAD = 2_000_000_000
REQUESTS_A_MINUTE = 600
"""For each session, sign-in link and token."""
STRANGERS_REQUESTS_A_MINUTE = 60
"""For each network address. Members are counted apart, so a flood cannot lock them out."""


class Throttle:
    """Limits requests. It counts within the current minute only, so its memory does not grow."""

    def __init__(self) -> None:
        self._minute = 0
        self._seen = Counter[int | str]()

    def wait(self, credential: int | None, address: str, now: datetime) -> int:
        """The seconds until this caller may ask again. 0 lets the request through."""
        minute, second = divmod(int(now.timestamp()), 60)
        if minute != self._minute:
            self._minute, self._seen = minute, Counter()
        caller = credential or address
        self._seen[caller] += 1
        allowed = REQUESTS_A_MINUTE if credential else STRANGERS_REQUESTS_A_MINUTE
        return 60 - second if self._seen[caller] > allowed else 0

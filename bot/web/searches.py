"""Keeps what members search for, which is often a cell, so that an address need only name it."""

import hmac
import secrets
import threading
from collections import defaultdict

from gatepost.engine.tables.lookup import Lookup

MOST_KEPT = 500
"""For each member."""


class Searches:
    """It is in memory alone, since the state would keep a cell past its retention."""

    def __init__(self) -> None:
        self._key, self._lock = secrets.token_bytes(), threading.Lock()
        self._kept: dict[str | None, dict[str, Lookup]] = defaultdict(dict)

    def keep(self, member: str | None, lookup: Lookup) -> str | None:
        """Returns a name for the search and filters, from which nobody can work them out."""
        if not lookup.narrows:
            return None
        terms = Lookup(lookup.search, lookup.filters)
        name = hmac.new(self._key, repr((member, terms)).encode(), "sha256").hexdigest()[:20]
        with self._lock:
            own = self._kept[member]
            own[name] = own.pop(name, terms)
            if len(own) > MOST_KEPT:
                del own[next(iter(own))]
        return name

    def recall(self, member: str | None, name: str) -> Lookup | None:
        with self._lock:
            return self._kept[member].get(name)

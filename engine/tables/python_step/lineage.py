"""Finds the public columns that a `python` step left as they were, by comparing its two tables."""

from collections.abc import Sequence
from functools import lru_cache

from gatepost.engine.tables.session import quoted, session
from gatepost.engine.tables.table import Table


@lru_cache(maxsize=32)
def passed_on(before: Table, made: Table) -> frozenset[str]:
    """Returns the public columns that code which cannot be read has left as they were.

    Together they must hold nothing but rows of the table before, none more often than it was there.
    """
    names = [c.name for c in before.columns if not c.private and c.name in made.names]
    if not names:
        return frozenset()
    with session({"old": before, "new": made}) as opened:

        def is_kept(chosen: Sequence[str]) -> bool:
            row = f"hash({', '.join(f'{quoted(name)}::VARCHAR' for name in chosen)})"
            extra = f"SELECT {row} FROM new EXCEPT ALL SELECT {row} FROM old"
            return not opened.fetch(f"SELECT 1 FROM ({extra}) LIMIT 1")

        if is_kept(names):
            return frozenset(names)
        counts = ", ".join(f"approx_count_distinct({quoted(name)}::VARCHAR)" for name in names)
        variety = dict(zip(names, opened.fetch(f"SELECT {counts} FROM new")[0], strict=True))
        kept: list[str] = []
        # Those that best tell rows apart come first, and the others are then held to their rows.
        for name in sorted(names, key=lambda name: -variety[name]):
            kept += [name] if is_kept([*kept, name]) else []
    return frozenset(kept)

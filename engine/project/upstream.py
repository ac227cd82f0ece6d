"""Finds the mistakes in `after` that show only when all the pipelines are seen together."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from gatepost.engine.english import suggestion


def after_complaints(
    after: Mapping[str, Sequence[str]], known: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yields each pipeline whose `after` can never be met, and why."""
    for name, upstream in after.items():
        for other in upstream:
            if other not in known:
                # The full list would name pipelines that the reader may have no access to.
                hint = suggestion(other, known, "Give its file's name, without .yml.")
                yield name, f'there is no pipeline "{other}". {hint}'
        if circle := _way_back(after, name):
            yield name, f"it would wait for itself: {' after '.join(circle)}. Break the circle."


def _way_back(after: Mapping[str, Sequence[str]], start: str) -> list[str] | None:
    ways, seen = [[start]], set()
    for way in ways:
        for other in after.get(way[-1], ()):
            if other == start:
                return [*way, start]
            if other not in seen:
                seen.add(other)
                ways.append([*way, other])
    return None

"""What can be reached along the edges of any directed graph, such as that of priors and their parents."""

from collections.abc import Callable, Iterable


def reachable[T](starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """The starts, their neighbours, the neighbours of those, and so on."""
    found: set[T] = set()
    added = set(starts)
    while added:
        found |= added
        added = {neighbour for each in added for neighbour in neighbours(each)} - found
    return found

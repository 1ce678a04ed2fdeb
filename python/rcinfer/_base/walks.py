"""Walks over a graph whose vertices go by position."""

from collections.abc import Iterable, Sequence


def reached(starts: Iterable[int], arcs: Sequence[Iterable[int]]) -> set[int]:
    """`starts`, and all that `arcs` lead to from there."""
    found = set(starts)
    pending = list(found)
    while pending:
        for variable in arcs[pending.pop()]:
            if variable not in found:
                found.add(variable)
                pending.append(variable)
    return found

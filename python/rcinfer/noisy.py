"""CPTs whose size grows with the number of parents, and not exponentially."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rcinfer.errors import ModelError, suggest
from rcinfer.table import Name, flat_table

Axes: TypeAlias = Sequence[Sequence[Name]]
"""The states of each variable in a scope."""

Parameters: TypeAlias = tuple[list[int], list[Any], Any]
"""The levels, causes and leak of a noisy-MAX, as the core takes them."""


def _position(state: Name, states: Sequence[Name], owner: str) -> int:
    if state not in states:
        raise ModelError(f"{owner} names the unknown state {state!r}{suggest(state, states)}")
    return states.index(state)


@dataclass(frozen=True)
class NoisyMax:
    """A child that takes the highest level that its leak or any parent produces.

    `causes[i][s]` is the child's distribution when parent `i`, in state `s`, acts alone. `leak` is
    its distribution with no cause at all: by default, the lowest level. Both are in the order of
    the child's states. `levels` names those from lowest to highest: by default, as declared.
    """

    causes: Sequence[ArrayLike]
    leak: ArrayLike | None = None
    _: KW_ONLY
    levels: Sequence[Name] | None = None

    def _parameters(self, axes: Axes, owner: str) -> Parameters:
        *parents, child = axes
        if len(self.causes) != len(parents):
            raise ModelError(f"{owner} has {len(parents)} parents, but {len(self.causes)} causes")
        named = child if self.levels is None else self.levels
        levels = [_position(level, child, owner) for level in named]
        causes = [
            flat_table(cause, (len(parent), len(child)), f"cause {number} in {owner}").tolist()
            for number, (cause, parent) in enumerate(zip(self.causes, parents, strict=True))
        ]
        leak = np.isin(range(len(child)), levels[:1]) if self.leak is None else self.leak
        return levels, causes, flat_table(leak, (len(child),), f"the leak in {owner}").tolist()


@dataclass(frozen=True)
class NoisyOr:
    """A binary child that each active parent activates independently.

    `probabilities[i]` is the chance that parent `i` does so, and `leak` the chance that something
    else does. `active` names the active state of the child and of every parent: by default, the
    second state of each.
    """

    probabilities: ArrayLike
    leak: float = 0.0
    _: KW_ONLY
    active: Name | None = None

    def _parameters(self, axes: Axes, owner: str) -> Parameters:
        if any(len(states) != 2 for states in axes):
            raise ModelError(f"{owner} is a noisy-OR, so it and its parents need two states each")
        *parents, child = (
            1 if self.active is None else _position(self.active, states, owner) for states in axes
        )
        chances = flat_table(self.probabilities, (len(parents),), owner).tolist()
        (leak,) = flat_table(self.leak, (), f"the leak in {owner}").tolist()
        if not all(0 <= chance <= 1 for chance in [*chances, leak]):
            raise ModelError(f"{owner} is a noisy-OR, whose probabilities must be from 0 to 1")

        def row(chance: float) -> list[float]:
            return [1 - chance, chance] if child else [chance, 1 - chance]

        causes = [
            row(0) + row(chance) if parent else row(chance) + row(0)
            for parent, chance in zip(parents, chances, strict=True)
        ]
        return [1 - child, child], causes, row(leak)

"""Models made from a part of the user's, with some variables added."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rcinfer import _native
from rcinfer._base.progress import Tracker
from rcinfer._base.walks import reached
from rcinfer._results import factor_sizes
from rcinfer._rows.held import HeldRows
from rcinfer._running.runner import Runner
from rcinfer.errors import ModelError
from rcinfer.model import Model

Noise: TypeAlias = tuple[list[int], list[list[float]], list[float]]
"""The levels, causes and leak of a noisy family."""

# The rows that decide how wide families are factored.
_SAMPLED_ROWS = 64


def noise_of(model: Model) -> dict[int, Noise]:
    return {child: noise for child, noise in _native.compact_factors(model._native) if noise}


def table_size(model: Model, position: int) -> int:
    return math.prod(len(model._states[variable]) for variable in model._scopes[position])


def places_of(model: Model, positions: Iterable[int]) -> NDArray[np.intp]:
    """Where the entries of these factors lie in a result for all."""
    ends = list(accumulate(factor_sizes(model, ()), initial=0))
    spans = (np.arange(ends[at], ends[at + 1]) for at in positions)
    return np.concatenate([np.empty(0, np.intp), *spans])


def relevant(model: Model, needed: Iterable[int]) -> list[int]:
    """The variables that bear on the `needed` ones, ascending: with arcs, their ancestors."""
    if not model.is_bayesian:
        return list(range(len(model.variables)))
    return sorted(reached(needed, model._scopes))


def joined_to(model: Model, target: int, children: Iterable[int], cut: Container[int]) -> list[int]:
    """Those `children` whose CPTs are linked to the target by variables that are not `cut`."""
    scopes, families = model._scopes, defaultdict[int, list[int]](list)
    for child in children:
        for variable in scopes[child]:
            if variable not in cut:
                families[variable].append(child)
    found, pending = set[int](), [target]
    while pending:
        for child in families.pop(pending.pop(), ()):
            if child not in found:
                found.add(child)
                pending += scopes[child]
    return sorted(found)


def with_children(model: Model, variables: Iterable[int]) -> set[int]:
    """Those of a Bayesian network's variables that are parents of these."""
    scopes = model._scopes
    return {parent for child in variables for parent in scopes[child][:-1]}


class Derived:
    """Starts as the variables `kept`, with their states and tables, and numbers them from 0.

    Any parent that is not kept must be among the `roots`, which come next and are uniform.
    """

    def __init__(self, model: Model, kept: list[int], roots: Sequence[int] = ()) -> None:
        variables = [*kept, *roots]
        self._model, self._like = model, list[int | None](variables)
        self.numbers = numbers = {variable: number for number, variable in enumerate(variables)}
        """From a position in the user's model to one in this."""
        scopes = model._scopes
        positions = kept if model.is_bayesian else range(len(scopes))
        self.factors: list[tuple[list[int], Any]] = [
            ([numbers[v] for v in scopes[at]], at) for at in positions
        ]
        for root in roots:
            count = len(model._states[root])
            self.factors.append(([numbers[root]], np.full(count, 1 / count)))

    def add(self, parents: list[int], table: ArrayLike, like: int | None = None) -> int:
        """A child of some of the user's variables, with the states of another, or else 0 and 1."""
        number, values = len(self._like), np.asarray(table, np.float64).ravel()
        self._like.append(like)
        self.factors.append(([*(self.numbers[parent] for parent in parents), number], values))
        return number

    def replace(self, child: int, parents: list[int], table: ArrayLike) -> None:
        scope = [self.numbers[variable] for variable in (*parents, child)]
        self.factors[scope[-1]] = scope, np.asarray(table, np.float64)

    def witness(self, parents: list[int], chances: ArrayLike) -> int:
        """A child that is 0 with these chances. To see that is a likelihood on its parents."""
        return self.add(parents, np.column_stack([chances, np.subtract(1, chances)]))

    def witness_lowest(self, child: int, noise: Noise) -> list[int]:
        """A noisy child at its lowest level says so of each cause, and does not join them."""
        (lowest, *_), causes, leak = noise
        pairs = zip(self._model._scopes[child], causes, strict=False)
        return [self.witness([parent], cause[lowest :: len(leak)]) for parent, cause in pairs]

    def build(self) -> Model:
        return Model(_native.derived(self._model._native, self._like, self.factors))


def factored(runner: Runner, tracker: Tracker, rows: HeldRows, tables: list[int]) -> Runner:
    """A runner on dense tables only, with the wide families factored as suits these rows.

    The observed variables stay as they are, and so do the `tables`, since a query for their
    marginals is what gets planned. States are numbered.
    """
    if not _native.compact_factors(runner.model._native):
        return runner
    sample = rows.taken(np.arange(0, rows.count, -(-rows.count // _SAMPLED_ROWS)))
    query = runner.on_rows("predict_proba", sample, tracker, tuple({*tables, *rows.observed}))
    _, _, plan = next(query.slices(tracker))
    if (dense := _native.factored(plan._native)) is None:
        raise ModelError("the model's wide families have no one factoring for these rows")
    return runner.for_structure(Model(dense))

"""The families of a dynamic network, checked, and held as one Bayesian network."""

from __future__ import annotations

import graphlib
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rcinfer import _native
from rcinfer._arrays.gates import Gate
from rcinfer._arrays.lag import Lag
from rcinfer._arrays.scope import Scope
from rcinfer._base.names import Name
from rcinfer._base.walks import reached
from rcinfer._running.engines import Settings
from rcinfer.errors import ModelError
from rcinfer.model import Model, Values, _Builder, _flatten, _items, _names, _pair
from rcinfer.noisy import NoisyOr

Cpt: TypeAlias = tuple[Iterable[Name | Lag], Values]

# Each step looks at so many states of the past.
_LONGEST_LAG = 10_000


class Family(NamedTuple):
    start: int
    """The first step that it holds for."""
    node: int


@dataclass(frozen=True)
class Outline:
    """`model` has the variables with their initial CPTs, a root for each lagged parent, and a node
    for each later family. Each table stands there once, which is what ties it across steps."""

    first: Model
    """Step 0 alone. Evidence and results go by its names."""
    model: Model
    stands_for: list[tuple[int, int]]
    """The variable and the lag of each node."""
    families: list[list[Family]]
    """Those of each variable, by their start."""
    is_static: list[bool]

    def native(self, settings: Settings, model: Model | None = None) -> _native.Dynamic:
        """Another `model` has the same nodes first, and then any that only feed one family."""
        fields = self.stands_for, self.families, self.is_static
        return _native.Dynamic((model or self.model)._native, *fields, settings)

    def with_numbers(self, model: Model) -> Outline:
        """For a `model` with the same structure."""
        first = zip(self.first.variables, self.first._scopes, strict=True)
        copies = [(name, scope, scope[-1]) for name, scope in first]
        return replace(self, model=model, first=Model(_native.unrolled(model._native, copies)))

    def node_at(self, variable: int, step: float) -> int:
        return next(own.node for own in reversed(self.families[variable]) if own.start <= step)

    def parents(self, node: int) -> list[tuple[int, int]]:
        """Each as a variable and a lag."""
        return [self.stands_for[parent] for parent in self.model._scopes[node][:-1]]

    def named_parents(self, node: int) -> tuple[Name | Lag, ...]:
        names = self.first.variables
        return tuple(Lag(names[v], lag) if lag else names[v] for v, lag in self.parents(node))

    def ancestors(self, variables: Iterable[int]) -> set[int]:
        """At any lag, and with the variables themselves."""
        parents = [[v for one in own for v, _ in self.parents(one.node)] for own in self.families]
        return reached(variables, parents)


def outline(
    states: Mapping[Any, Iterable[Name]],
    initial: Mapping[Any, Cpt],
    transition: Mapping[Any, Cpt | Iterable[Cpt]],
    static: Iterable[Name],
) -> Outline:
    draft = _Draft(states, static)
    given = dict(_items(initial, "`initial`", "{child: (parents, array)}"))
    draft.builder.scope(given, "`initial`")
    for child in draft.builder.positions:
        if child not in given:
            raise ModelError(f"variable {child!r} has no CPT in `initial`, which step 0 needs")
        draft.add_initial(child, given[child])
    first = draft.build()
    later = dict(_items(transition, "`transition`", "{child: (parents, array)}"))
    draft.builder.scope(later, "`transition`")
    for child in draft.builder.positions:
        draft.add_transitions(child, _each(later.get(child, [])))
    made = Outline(first, draft.build(), draft.stands_for, draft.families, draft.is_static)
    _refuse_cycles(made)
    return made


def as_axes(variables: Iterable[Name | Lag]) -> tuple[Name, ...]:
    """A table's axis needs a name. A label finds one by its text, so a `Lag` finds its own."""
    return tuple(repr(own) if isinstance(own, Lag) else own for own in variables)


def _each(cpts: Any) -> Any:
    """One family, or each of a list of them. A family's parents are never lists themselves."""
    listed = (tuple, list)
    is_several = isinstance(cpts, listed) and all(
        isinstance(cpt, listed)
        and len(cpt) == 2
        and not isinstance(cpt[0], Name | Lag | np.generic)
        for cpt in cpts[:1]
    )
    return cpts if is_several else [cpts]


def _with_active_lags(values: Any, variables: Iterable[Name | Lag]) -> Any:
    """A variable's active state holds at its lags too, unless `active` names the `Lag` itself."""
    if not isinstance(values, Gate | NoisyOr) or not isinstance(values.active, Mapping):
        return values
    given: Any = values.active
    active = {name: state for name, state in given.items() if not isinstance(name, Lag)}
    for lag in (own for own in variables if isinstance(own, Lag)):
        active[repr(lag)] = given.get(lag, given.get(lag.variable))
    return replace(values, active=active)


class _Draft:
    def __init__(self, states: Mapping[Any, Iterable[Name]], static: Iterable[Name]) -> None:
        self.builder = builder = _Builder(states)
        self.states = dict(zip(builder.positions, builder._axes, strict=True))
        count = len(self.states)
        if not count:
            raise ModelError("a dynamic network needs at least one variable")
        statics = set(builder.scope(_names(static, "`static`"), "`static`"))
        self.is_static = [variable in statics for variable in range(count)]
        self.stands_for = [(variable, 0) for variable in range(count)]
        self.families = [[Family(0, variable)] for variable in range(count)]
        self._names = list(self.states)
        self._nodes = {own: node for node, own in enumerate(self.stands_for)}
        self._factors: list[tuple[list[int], Any]] = []

    def add_initial(self, child: Name, cpt: Cpt) -> None:
        owner = f"the initial CPT of {child!r}"
        variable, parents, flat = self._read(child, cpt, owner)
        for parent, lag in parents:
            name = self._names[parent]
            if lag:
                raise ModelError(
                    f"{owner} has {Lag(name, lag)!r} as a parent, but step 0 has no past: "
                    "put that family in `transition`"
                )
            if self.is_static[variable] and not self.is_static[parent]:
                raise ModelError(f"{child!r} is static, so its parent {name!r} must be static too")
        self._factors.append(([*(parent for parent, _ in parents), variable], flat))

    def add_transitions(self, child: Name, cpts: Iterable[Cpt]) -> None:
        by_start = {}
        for cpt in cpts:
            variable, parents, flat = self._read(child, cpt, f"the transition of {child!r}")
            if self.is_static[variable]:
                raise ModelError(f"{child!r} is static, so it cannot have a transition")
            start = max([1, *(lag for _, lag in parents)])
            if start in by_start:
                raise ModelError(
                    f"two transitions of {child!r} would both hold from step {start}: "
                    "each family in a list needs a longest lag of its own"
                )
            by_start[start] = parents, flat
        for start, (parents, flat) in sorted(by_start.items()):
            scope, when = list(map(self._node, parents)), "t" if start == 1 else f"t>={start}"
            node = self._add(variable, 0, when, scope, flat)
            self.families[variable].append(Family(start, node))

    def _node(self, parent: tuple[int, int]) -> int:
        if parent not in self._nodes:
            card = len(self.builder._axes[parent[0]])
            self._nodes[parent] = self._add(*parent, f"t-{parent[1]}", [], np.full(card, 1 / card))
        return self._nodes[parent]

    def build(self) -> Model:
        return Model(_native.Model.build(list(self.states.items()), self._factors, True))

    def _read(self, child: Name, cpt: Cpt, owner: str) -> tuple[int, list[tuple[int, int]], Any]:
        """The child, the variable and lag of each parent, and the values as the core takes them."""
        listed, values = _pair(cpt, owner, "(parents, array)")
        if isinstance(listed, Lag):
            raise ModelError(f"the parents in {owner} must be a list: write [{listed!r}]")
        named: list[Any] = [*_names(listed, f"the parents in {owner}"), child]
        lags = [own.steps if isinstance(own, Lag) else 0 for own in named[:-1]]
        plain = [own.variable if isinstance(own, Lag) else own for own in named[:-1]]
        *variables, variable = self.builder.scope([*plain, child], owner)
        parents = list(zip(variables, lags, strict=True))
        if len({*parents, (variable, 0)}) <= len(parents):
            hint = f": its earlier value is {Lag(child)!r}" if (variable, 0) in parents else ""
            raise ModelError(f"{owner} has a variable twice{hint}")
        for name, (parent, lag) in zip(plain, parents, strict=True):
            if lag and self.is_static[parent]:
                raise ModelError(f"{name!r} is static, so {owner} names it without a Lag")
            if lag > _LONGEST_LAG:
                raise ModelError(f"{owner} has a lag of {lag}, and the limit is {_LONGEST_LAG}")
        axes = [self.builder._axes[own] for own in (*variables, variable)]
        titles = as_axes(named)
        known = ChainMap(dict.fromkeys(titles, 0), self.builder.positions)
        flat = _flatten(_with_active_lags(values, named), Scope(titles, axes, owner, known))
        return variable, parents, flat

    def _add(self, variable: int, lag: int, when: str, parents: list[int], flat: Any) -> int:
        """A node, whose name shows only in the messages of the core."""
        node, name = len(self.stands_for), f"{self._names[variable]}[{when}]"
        while name in self.states:
            name += "'"
        self.states[name] = self.builder._axes[variable]
        self.stands_for.append((variable, lag))
        self._factors.append(([*parents, node], flat))
        return node


def _refuse_cycles(made: Outline) -> None:
    """The families that hold at one step may close a cycle, though each is sound by itself."""
    for step in sorted({family.start for own in made.families for family in own} - {0}):
        graph = {
            child: [v for v, lag in made.parents(made.node_at(child, step)) if not lag]
            for child in range(len(made.families))
        }
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            cycle = " -> ".join(repr(made.first.variables[v]) for v in error.args[1])
            raise ModelError(f"the arcs within step {step} form a cycle: {cycle}") from None

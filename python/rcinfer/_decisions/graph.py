"""The arcs of an influence diagram, and what each decision knows. Variables go by position."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from rcinfer._base.names import Name
from rcinfer._base.walks import reached
from rcinfer.errors import ArgumentError, EvidenceError, ModelError

_SHOWN_IN_CYCLE = 12


class Sight(NamedTuple):
    """What is known when a decision is made, beside the evidence."""

    sees: Callable[[int], bool]
    learns_of: Callable[[int], bool]
    """Whether it sees the variable, or one of its descendants."""


class Graph:
    """The chance and decision variables. A decision's parents are what it sees."""

    def __init__(
        self, names: Sequence[Name], parents: Sequence[Sequence[int]], decisions: Iterable[int]
    ) -> None:
        self.names, self.parents = names, parents
        self.children: list[list[int]] = [[] for _ in parents]
        for child, own in enumerate(parents):
            for parent in own:
                self.children[parent].append(child)
        try:
            self.order = list(TopologicalSorter(dict(enumerate(parents))).static_order())
        except CycleError as error:
            cycle = [repr(names[variable]) for variable in error.args[1]]
            cycle[_SHOWN_IN_CYCLE:-1] = ["..."] if len(cycle) > _SHOWN_IN_CYCLE + 1 else []
            raise ModelError(f"the diagram has a cycle: {' -> '.join(cycle)}") from None
        self.is_decision = set(decisions)
        self.decisions = [variable for variable in self.order if variable in self.is_decision]
        """In an order that the arcs allow."""

    def with_arc(self, parent: int, child: int) -> Graph:
        parents = list(self.parents)
        parents[child] = list(dict.fromkeys([*parents[child], parent]))
        return Graph(self.names, parents, self.decisions)

    def latest(self, sequence: Sequence[int]) -> list[int]:
        """For each variable, the last place in `sequence` of a decision above it, or else -1."""
        places = {decision: place for place, decision in enumerate(sequence)}
        above, passed_on = [-1] * len(self.order), [-1] * len(self.order)
        for variable in self.order:
            above[variable] = max([passed_on[p] for p in self.parents[variable]], default=-1)
            passed_on[variable] = max(above[variable], places.get(variable, -1))
        return above

    def is_ordered(self) -> bool:
        """Whether the arcs allow only one sequence."""
        latest = self.latest(self.decisions)
        return all(latest[d] == place - 1 for place, d in enumerate(self.decisions))

    def check_sequence(self, sequence: Sequence[int]) -> None:
        if sorted(sequence) != sorted(self.decisions):
            listed = [self.names[decision] for decision in self.decisions]
            raise ArgumentError(f"`sequence` must list each decision once, such as {listed}")
        latest = self.latest(sequence)
        for place, decision in enumerate(sequence):
            if latest[decision] > place:
                first, then = self.names[sequence[latest[decision]]], self.names[decision]
                raise ArgumentError(
                    f"`sequence` has {then!r} before {first!r}, but arcs lead from {first!r} to it"
                )

    def check_evidence(self, observed: Collection[int]) -> None:
        latest = self.latest(self.decisions) if observed else []
        for variable in observed:
            if variable in self.is_decision:
                what = "a decision"
            elif latest[variable] >= 0:
                what = (
                    f"a descendant of the decision {self.names[self.decisions[latest[variable]]]!r}"
                )
            else:
                continue
            raise EvidenceError(
                f"evidence comes before the first decision, and {self.names[variable]!r} is {what}"
            )


def in_sequence(graph: Graph, sequence: Sequence[int]) -> Callable[[int], Sight]:
    """Each decision remembers all that was seen and chosen before it."""
    places = {decision: place for place, decision in enumerate(sequence)}
    seen_from = [len(sequence)] * len(graph.order)
    for decision in reversed(sequence):
        for variable in (*graph.parents[decision], decision):
            seen_from[variable] = places[decision]
    shown_from = _upward(graph, seen_from, min)

    def sight(decision: int) -> Sight:
        now = places[decision]
        return Sight(lambda v: seen_from[v] <= now, lambda v: shown_from[v] <= now)

    return sight


def by_arcs(parents: Sequence[Sequence[int]], decision: int) -> Sight:
    """The decision knows its parents, and nothing else."""
    seen = {*parents[decision], decision}
    ancestors = cache(lambda: reached(seen, parents))
    return Sight(seen.__contains__, lambda variable: variable in ancestors())


class OpenOrder:
    """What decisions may know, and what they must, over all sequences that the arcs allow.

    The sequence cannot matter if each decision has a best policy, given all that it may know, that
    uses only what it must know. That includes any choice which it can work out from the rest.
    Stages are found for one sequence, so what each sums out must stay hidden in all the others.
    """

    def __init__(self, graph: Graph) -> None:
        # Sets of decisions are the bits of an integer.
        self._graph = graph
        self._bits = bits = {decision: 1 << at for at, decision in enumerate(graph.decisions)}
        self._seers = [0] * len(graph.order)
        for decision, bit in bits.items():
            for variable in (*graph.parents[decision], decision):
                self._seers[variable] |= bit
        self._learners = _upward(graph, self._seers, int.__or__)
        self._later = [bits.get(variable, 0) for variable in range(len(graph.order))]
        self._earlier = self._later.copy()
        for variable in reversed(graph.order):
            for parent in graph.parents[variable]:
                self._later[parent] |= self._later[variable]
        for variable in graph.order:
            for parent in graph.parents[variable]:
                self._earlier[variable] |= self._earlier[parent]

    def most(self, decision: int) -> Sight:
        others = ~self._later[decision] | self._bits[decision]
        seers, learners = self._seers, self._learners
        return Sight(lambda v: seers[v] & others != 0, lambda v: learners[v] & others != 0)

    def check(self, uses: Mapping[int, Sequence[int]]) -> None:
        """`uses` has the variables of each decision's policy."""
        for decision, used in uses.items():
            pending, met = list(used), set(used)
            while pending:
                variable = pending.pop()
                if self._seers[variable] & self._earlier[decision]:
                    continue
                if variable not in uses:
                    raise self._question(decision, variable)
                pending += [other for other in uses[variable] if other not in met]
                met.update(uses[variable])

    def check_hidden(self, axes: Sequence[int], inner: Set[int], fixed: Collection[int]) -> None:
        """No decision on a stage's `axes` may learn more of the variables that it sums out."""
        graph, hidden = self._graph, sorted(v for v in inner if v not in axes and v not in fixed)
        outside = [c for variable in hidden for c in graph.children[variable] if c not in inner]
        for decision in filter(graph.is_decision.__contains__, axes):
            sees, learns_of = self.most(decision)
            if telling := [*filter(sees, hidden), *filter(learns_of, outside)]:
                signs = reached(telling, graph.children) - graph.is_decision
                raise self._question(decision, min(filter(sees, signs)))

    def _question(self, decision: int, variable: int) -> ArgumentError:
        graph, names = self._graph, self._graph.names
        seers = self._seers[variable] & ~self._later[decision] or self._seers[variable]
        other = graph.decisions[seers.bit_length() - 1]
        return ArgumentError(
            f"the arcs leave the order of {names[decision]!r} and {names[other]!r} open, and it "
            f"could matter, since only {names[other]!r} sees {names[variable]!r}: give `sequence=` "
            f"(--sequence), such as {[names[d] for d in graph.decisions]}"
        )


def _upward(graph: Graph, marks: list[int], join: Callable[[int, int], int]) -> list[int]:
    """Each variable's mark, joined with those of the chance variables that descend from it."""
    joined = marks.copy()
    for variable in reversed(graph.order):
        if variable not in graph.is_decision:
            for parent in graph.parents[variable]:
                joined[parent] = join(joined[parent], joined[variable])
    return joined

"""Splits a diagram into one small problem for each decision, by its arcs alone.

The last decision bears only on the utilities below it. Their expectation depends only on the known
variables at the rim of the unknown ones around them: the *requisite* observations. Its best value
is a table over those, which takes the place of the decision and of all that is below it. Original
utilities and such value tables are both *terms*, numbered in the order in which they appear.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from rcinfer._base.walks import reached
from rcinfer._decisions.graph import Graph, OpenOrder, Sight, by_arcs, in_sequence
from rcinfer.errors import ArgumentError

_SHOWN_DECISIONS = 8


class Stage(NamedTuple):
    """The expected sum of `terms`, given `axes`, in the network of `roots` and `inner`."""

    axes: list[int]
    """The decision, then its requisite observations. The final stage has none."""
    terms: list[int]
    roots: list[int]
    """Known variables whose own CPTs do not matter."""
    inner: list[int]


def stages(
    graph: Graph,
    scopes: Iterable[Sequence[int]],
    findings: Collection[int],
    fixed: Collection[int],
    sequence: Sequence[int] | None,
    remember: bool,
    pulse: Callable[[], None],
) -> list[Stage]:
    """From the last decision to the first, then one for the terms that are left.

    `findings` are the variables with evidence, and `fixed` those of them whose state is known.
    """
    rest = _Remainder(graph, scopes, findings, fixed, pulse)
    if not remember:
        _without_memory(graph, rest)
    else:
        is_open = sequence is None and not graph.is_ordered()
        sequence = graph.decisions if sequence is None else sequence
        order = OpenOrder(graph) if is_open else None
        sight = order.most if order else in_sequence(graph, sequence)
        for decision in reversed(sequence):
            rest.take(*rest.around(decision, sight(decision)))
        if order:
            order.check({stage.axes[0]: stage.axes[1:] for stage in rest.stages})
            for stage in rest.stages:
                order.check_hidden(stage.axes, set(stage.inner), fixed)
    blind = Sight(lambda _: False, lambda _: False)
    return [*rest.stages, rest.stage(sorted(rest.scopes), blind, (), [])]


def _without_memory(graph: Graph, rest: _Remainder) -> None:
    """A policy is best whatever the others are, if its stage holds no other decision."""
    left = dict.fromkeys(graph.decisions)
    while left:
        has_changed = False
        for decision in reversed(list(left)):
            stage, below = rest.around(decision, by_arcs(rest.parents, decision))
            if (below | {*stage.inner}) & graph.is_decision == {decision}:
                rest.take(stage, below)
                del left[decision]
                has_changed = True
            else:
                # An arc that is of no use may be all that ties the others to this one.
                has_changed |= rest.keep_arcs(decision, {*stage.roots, *stage.inner})
        if not has_changed:
            names = [graph.names[decision] for decision in left]
            more = " and others" if len(names) > _SHOWN_DECISIONS else ""
            raise ArgumentError(
                f"with remember=False, the best policies for {names[:_SHOWN_DECISIONS]}{more} "
                "depend on each other, so they cannot be found exactly one at a time: let the "
                "decisions remember, or add arcs for what they know"
            )


class _Remainder:
    """The diagram, less the decisions that have their stages."""

    def __init__(
        self,
        graph: Graph,
        scopes: Iterable[Sequence[int]],
        findings: Collection[int],
        fixed: Collection[int],
        pulse: Callable[[], None],
    ) -> None:
        self.stages: list[Stage] = []
        self.scopes: dict[int, Sequence[int]] = {}
        self.parents = list(graph.parents)
        self._children = list(map(set, graph.children))
        self._holders: list[set[int]] = [set() for _ in graph.order]
        self._fixed, self._pulse, self._count = fixed, pulse, 0
        self._above_evidence = reached(findings, graph.parents)
        for scope in scopes:
            self._add(scope)

    def _add(self, scope: Sequence[int]) -> None:
        self.scopes[self._count] = scope
        for variable in scope:
            self._holders[variable].add(self._count)
        self._count += 1

    def around(self, decision: int, sight: Sight) -> tuple[Stage, set[int]]:
        """The stage of a decision, and the variables from it downward."""
        self._pulse()
        below = reached([decision], self._children)
        terms = sorted({term for variable in below for term in self._holders[variable]})
        return self.stage(terms, sight, below, [decision]), below

    def stage(
        self, terms: list[int], sight: Sight, below: Collection[int], decided: list[int]
    ) -> Stage:
        """The unknown variables that the terms are tied to, with the CPTs that they appear in."""
        sees, learns_of = sight
        pending = [variable for term in terms for variable in self.scopes[term]]
        met, inner, axes = set(decided), set(), []
        while pending:
            if (variable := pending.pop()) in met:
                continue
            met.add(variable)
            if variable in self._fixed:
                continue
            if sees(variable):
                axes.append(variable)
                continue
            # The CPT of a child about which nothing is known sums to 1.
            children = (
                child
                for child in self._children[variable]
                if child not in below and (child in self._above_evidence or learns_of(child))
            )
            for owner in (variable, *children):
                if owner not in inner:
                    inner.add(owner)
                    pending += [*self.parents[owner], owner]
        return Stage([*decided, *sorted(axes)], terms, sorted(met - inner), sorted(inner))

    def take(self, stage: Stage, below: set[int]) -> None:
        for term in stage.terms:
            for variable in self.scopes.pop(term):
                self._holders[variable].discard(term)
        for variable in below:
            self.keep_arcs(variable, ())
        self._add(stage.axes[1:])
        self.stages.append(stage)

    def keep_arcs(self, child: int, kept: Collection[int]) -> bool:
        """Drops the arcs from other parents, and says if there were any."""
        parents = self.parents[child]
        for parent in parents:
            if parent not in kept:
                self._children[parent].discard(child)
        self.parents[child] = [parent for parent in parents if parent in kept]
        return len(self.parents[child]) < len(parents)

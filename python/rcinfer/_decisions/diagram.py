"""Influence diagrams: a Bayesian network with decisions to make and utilities to add up."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rcinfer import _native
from rcinfer._arrays.scope import Scope
from rcinfer._base.names import Name
from rcinfer._base.walks import reached
from rcinfer._decisions.expectation import Term
from rcinfer._decisions.graph import Graph
from rcinfer._decisions.session import Options, Session
from rcinfer._decisions.solution import Solution
from rcinfer._decisions.solver import best_policies, in_range, pose
from rcinfer._evidence import Evidence
from rcinfer.errors import ArgumentError, ModelError, suggest
from rcinfer.model import Model, PathLike, Values, _items, _names, _pair
from rcinfer.noisy import Array
from rcinfer.table import Table, shaped_table

if TYPE_CHECKING:
    from rcinfer._drawing.subject import Subject


class InfluenceDiagram:
    """An immutable decision problem. `load_diagram` reads one from a file.

    Args:
        states: Of the chance and the decision variables.
        cpts: Of the chance variables, as for `Model.bayesian`. A parent may be a decision.
        decisions: `{decision: [variable, ...]}`, with what is seen just before it.
        utilities: `{name: (parents, array)}`. They are added up, and may have any sign.
    """

    def __init__(
        self,
        states: Mapping[Any, Iterable[Name]],
        cpts: Mapping[Any, tuple[Iterable[Name], Values]],
        decisions: Mapping[Any, Iterable[Name]] | None = None,
        utilities: Mapping[Any, tuple[Iterable[Name], Array]] | None = None,
    ) -> None:
        given = _items(states, "`states`", "{variable: [state, ...]}")
        states = {name: _names(own, f"the states of {name!r}") for name, own in given}
        cpts = dict(_items(cpts, "`cpts`", "{child: (parents, array)}"))
        seen = dict(
            _items({} if decisions is None else decisions, "`decisions`", "{decision: [seen]}")
        )
        worth = dict(
            _items(
                {} if utilities is None else utilities, "`utilities`", "{name: (parents, array)}"
            )
        )
        _variables(seen, states, "`decisions`")
        for name in seen:
            if name in cpts:
                raise ModelError(f"{name!r} is a decision, so it cannot have a CPT")
            seen[name] = _variables(seen[name], states, f"what {name!r} sees")
            count = len(_names(states[name], ""))
            cpts[name] = [], np.ones(count) / max(1, count)
        for name in worth:
            if name in states:
                raise ModelError(f"the utility {name!r} has the name of a variable")
            worth[name] = _utility(name, worth[name], states)
        model = Model.bayesian(
            {**states, **dict.fromkeys(worth, ("0",))},
            {**cpts, **dict.fromkeys(worth, ([], [1.0]))},
        )
        self._set(model, seen, worth)

    def _set(
        self,
        model: Model,
        seen: Mapping[Name, Sequence[Name]],
        utilities: Mapping[Name, tuple[Sequence[Name], Any]],
    ) -> None:
        """In `model`, decisions are uniform roots. Utilities come last, and have one state."""
        native, count = model._native, len(model.variables) - len(utilities)
        parents = [scope[:-1] for scope in model._scopes[:count]]
        for child, own in enumerate(parents):
            if own and max(own) >= count:
                child_name, utility = model.variables[child], model.variables[max(own)]
                raise ModelError(
                    f"the CPT of {child_name!r} has the utility {utility!r} as a parent"
                )
        for decision, names in seen.items():
            parents[native.index(decision)] = native.indices(names)
        self._model, self._graph = model, Graph(model.variables, parents, native.indices(seen))
        self._utilities = {}
        for name, (names, flat) in utilities.items():
            table = shaped_table(tuple(names), tuple(map(model.states, names)), flat).values
            self._utilities[native.index(name)] = Term(native.indices(names), table)

    @property
    def variables(self) -> tuple[Name, ...]:
        """The chance and the decision variables."""
        return self._model.variables[: len(self._graph.order)]

    @property
    def decisions(self) -> Mapping[Name, tuple[Name, ...]]:
        """What is seen just before each decision, in an order that the arcs allow."""
        names = self._model.variables
        return {
            names[decision]: self.parents(names[decision]) for decision in self._graph.decisions
        }

    @property
    def utilities(self) -> Mapping[Name, Table]:
        """A copy of each utility's table."""
        model, tables = self._model, {}
        for utility, term in self._utilities.items():
            names = self.parents(model.variables[utility])
            table = Table(names, tuple(map(model.states, names)), term.table.copy())
            tables[model.variables[utility]] = table
        return tables

    @property
    def titles(self) -> Mapping[Name, str]:
        return self._model.titles

    @property
    def comments(self) -> Mapping[Name, str]:
        return self._model.comments

    @property
    def positions(self) -> Mapping[Name, tuple[float, float]]:
        return self._model.positions

    def states(self, variable: Name) -> tuple[Name, ...]:
        return self._model._states[self._variable(variable)]

    def parents(self, node: Name) -> tuple[Name, ...]:
        """Of a chance variable, a decision or a utility."""
        return tuple(self._model.variables[p] for p in self._arcs(self._model._native.index(node)))

    def cpt(self, variable: Name) -> Table:
        if self._variable(variable) in self._graph.is_decision:
            raise ModelError(f"{variable!r} is a decision, and has no CPT: solve for its policy")
        return self._model.cpt(variable)

    def solve(
        self,
        evidence: Evidence = None,
        *,
        sequence: Iterable[Name] | None = None,
        remember: bool = True,
        **options: Any,
    ) -> Solution:
        """The policies with the highest expected utility. `options` are those of `Engine`.

        Args:
            evidence: Known before the first decision, so not on a decision or its descendants.
            sequence: All decisions in order, where the arcs leave that open and it could matter.
            remember: Whether a decision knows all that was seen and chosen earlier. Otherwise it
                knows only its parents, and the answer is exact or refused.
        """
        checked = Options.of(self._model, options)
        session, graph = Session(checked), self._graph
        with session.tracker, in_range():
            problem = pose(self._model, graph, self._utilities, evidence)
            order = self._sequence(sequence, graph)
            policies, value = best_policies(session, graph, problem, order, remember)
            total = float(np.add(problem.constant, value))
        session.check_budget()
        return Solution(self._model, len(graph.order), problem, policies, total, checked)

    def value_of_information(
        self,
        variable: Name,
        decision: Name,
        evidence: Evidence = None,
        *,
        sequence: Iterable[Name] | None = None,
        remember: bool = True,
        **options: Any,
    ) -> float:
        """The gain in expected utility from seeing `variable` just before `decision`."""
        session, graph = Session(Options.of(self._model, options)), self._graph
        seen, seer = self._variable(variable), self._variable(decision)
        if seer not in graph.is_decision:
            raise ArgumentError(f"{decision!r} is not a decision")
        if seen in reached([seer], graph.children):
            raise ArgumentError(
                f"{variable!r} cannot be seen before the decision {decision!r}, since it is that "
                "decision or one of its descendants"
            )
        informed = graph.with_arc(seen, seer)
        with session.tracker, in_range():
            problem = pose(self._model, graph, self._utilities, evidence)
            order = self._sequence(sequence, informed)
            before, after = (
                best_policies(session, arcs, problem, order, remember)[1]
                for arcs in (graph, informed)
            )
            gain = float(np.subtract(after, before))
        session.check_budget()
        return max(0.0, gain)

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Writes XDSL, NET, DNE or XMLBIF: the whole file or nothing. `.gz` compresses."""
        roles: list[Any] = [("chance", [], None)] * len(self._model.variables)
        for decision in self._graph.decisions:
            roles[decision] = "decision", self._arcs(decision), None
        for utility, (scope, table) in self._utilities.items():
            roles[utility] = "utility", scope, table.ravel()
        self._model._native.save_roles(roles, path, format)

    def _variable(self, name: Name) -> int:
        if (position := self._model._native.index(name)) in self._utilities:
            raise ArgumentError(f"{name!r} is a utility, and not a variable")
        return position

    def _arcs(self, node: int) -> Sequence[int]:
        return self._utilities[node].scope if node in self._utilities else self._graph.parents[node]

    def _sequence(self, sequence: Iterable[Name] | None, graph: Graph) -> list[int] | None:
        if sequence is None:
            return None
        if isinstance(sequence, str | set | frozenset):
            raise ArgumentError(f"`sequence` must be a list of the decisions, not {sequence!r}")
        graph.check_sequence(order := self._model._native.indices(sequence))
        return order

    def _subject(self) -> Subject:
        nodes, decisions = range(len(self._model.variables)), self._graph.is_decision
        return self._model._subject()._replace(
            scopes=[[*self._arcs(node), node] for node in nodes],
            kinds=[
                "utility" if at in self._utilities else "decision" if at in decisions else "chance"
                for at in nodes
            ],
        )

    def _repr_html_(self) -> str:
        return self._subject().html(repr(self)[1:-1])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, InfluenceDiagram):
            return NotImplemented
        own, theirs = ((d._model, d.decisions, d.utilities) for d in (self, other))
        return own == theirs

    def __hash__(self) -> int:
        return hash(self._model)

    def __repr__(self) -> str:
        decisions = len(self._graph.decisions)
        return (
            f"<influence diagram: {len(self._graph.order) - decisions} chance variables, "
            f"{decisions} decisions, {len(self._utilities)} utilities>"
        )


def load_diagram(
    path: PathLike,
    format: str | None = None,
    *,
    normalize: bool = False,
    encoding: str | None = None,
) -> InfluenceDiagram:
    """Reads an influence diagram in XDSL, NET, DNE or XMLBIF. The options are those of `load`."""
    native, roles = _native.Model.load_roles(path, format, normalize, encoding, False)
    if not native.is_bayesian:
        raise ModelError("a Markov network is not an influence diagram: read it with load")
    names, seen, utilities = native.names(), {}, {}
    for name, (kind, parents, table) in zip(names, roles, strict=False):
        if kind == "decision":
            seen[name] = [names[parent] for parent in parents]
        elif kind == "utility":
            utilities[name] = [names[parent] for parent in parents], table
    order = sorted(range(len(names)), key=lambda at: names[at] in utilities)
    diagram = InfluenceDiagram.__new__(InfluenceDiagram)
    diagram._set(Model(native.rewired(order, [])), seen, utilities)
    return diagram


def _variables(names: Iterable[Name], states: Mapping[Name, Any], what: str) -> Sequence[Name]:
    listed, met = _names(names, what), set()
    for name in listed:
        if not isinstance(name, str | int | np.integer) or name not in states:
            hint = suggest(name, states)
            raise ModelError(f"{what} names a variable with no states: {name!r}{hint}")
        if name in met:
            raise ModelError(f"{what} names variable {name!r} twice")
        met.add(name)
    return listed


def _utility(name: Name, pair: object, states: Mapping[Name, Any]) -> tuple[Sequence[Name], Any]:
    owner = f"the utility {name!r}"
    parents, values = _pair(pair, owner, "(parents, array)")
    parents = _variables(parents, states, owner)
    flat = Scope(parents, [states[parent] for parent in parents], owner, states).flatten(values)
    if not np.isfinite(flat).all():
        raise ModelError(f"{owner} has the entry {flat[~np.isfinite(flat)][0]}: it must be finite")
    return parents, flat.copy()

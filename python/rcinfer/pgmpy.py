"""A stand-in for pgmpy's `VariableElimination`: change one import, and keep the script."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

import rcinfer as rc
from rcinfer import _native
from rcinfer._base.checks import require
from rcinfer._base.text import LARGEST_LOG
from rcinfer._running.derived import relevant
from rcinfer.interop.pgmpy import _name, _names

if not TYPE_CHECKING:
    require("pgmpy", "pgmpy")

from pgmpy.factors.discrete import DiscreteFactor

__all__ = ["VariableElimination"]

# `max_marginal` runs two queries for each case.
_MOST_CASES = 1 << 20
# Options that hold for one model only.
_OF_WHOLE_MODEL = ("order", "plans", "checkpoint")


class VariableElimination:
    """Takes a discrete pgmpy network, and any option of `rcinfer.Engine`.

    The tables are copied here, so later changes to the network need a new object.
    `elimination_order` and `show_progress` are accepted and have no effect on the answer or the
    plan: the `order=` and `progress=` options do.

    As in pgmpy, a whole number that names no state is a state's position, except in a `query` with
    the default `elimination_order`.
    """

    def __init__(self, model: Any, **options: Any) -> None:
        self.model = model
        self.variables = model.nodes()
        self._options = {name: v for name, v in options.items() if name not in _OF_WHOLE_MODEL}
        self.engine = rc.Engine(rc.from_pgmpy(model), **options)
        # pgmpy also takes floats, booleans and tuples as names, and results must give them back.
        self._labels = {_name(node): node for node in model.nodes}
        self._state_labels = {
            _name(node): dict(zip(_names(states), states, strict=True))
            for node, states in model.states.items()
        }

    def query(
        self,
        variables: Iterable[Any],
        evidence: Mapping[Any, Any] | None = None,
        virtual_evidence: Iterable[Any] | None = None,
        elimination_order: Any = "greedy",
        joint: bool = True,
        show_progress: bool = True,
    ) -> Any:
        """A `DiscreteFactor`, or without `joint` a dict of them.

        As in pgmpy, the result is not normalised in a Markov network.
        """
        asked = _names(variables)
        if not asked:
            raise rc.ArgumentError("`variables` must contain at least one variable")
        by_number = not (isinstance(elimination_order, str) and elimination_order == "greedy")
        findings = self._findings(asked, evidence, virtual_evidence, by_number=by_number)
        if joint:
            table = self.engine.joint(asked, evidence=findings)
            return self._factor(table, self._total(findings))
        marginals = self.engine.marginals(asked, evidence=findings)
        total = self._total(findings)
        return {self._labels[name]: self._factor(table, total) for name, table in marginals.items()}

    def map_query(
        self,
        variables: Iterable[Any] | None = None,
        evidence: Mapping[Any, Any] | None = None,
        virtual_evidence: Iterable[Any] | None = None,
        elimination_order: Any = "MinFill",
        show_progress: bool = True,
    ) -> dict[Any, Any]:
        """The most probable states of `variables`, by default of all unobserved ones."""
        asked = self._asked(variables, evidence)
        findings = self._findings(asked, evidence, virtual_evidence)
        best = self.engine.marginal_map(asked, evidence=findings).states
        return {self._labels[name]: self._state_labels[name][state] for name, state in best.items()}

    def max_marginal(
        self,
        variables: Iterable[Any] | None = None,
        evidence: Mapping[Any, Any] | None = None,
        elimination_order: Any = "MinFill",
        show_progress: bool = True,
    ) -> float:
        """The largest entry of the max-marginal of `variables`, by default of all unobserved ones.

        As in pgmpy, that of a Bayesian network is normalised, and is taken over the ancestors of
        `variables` and of the evidence only.
        """
        asked = self._asked(variables, evidence)
        findings = self._findings(asked, evidence, None)
        if not self.engine.model.is_bayesian:
            return _weight(self.engine.mpe(evidence=findings).log_weight)
        engine = rc.Engine(_ancestral(self.engine.model, [*asked, *findings]), **self._options)
        best = engine.mpe(evidence=findings).log_weight
        return math.exp(best - _log_sum_of_maxima(engine, set(asked), findings))

    def induced_width(self, elimination_order: Iterable[Any]) -> int:
        """The most neighbours that a variable has when it is eliminated."""
        model = self.engine.model
        order = model._native.indices(_names(elimination_order))
        if sorted(order) != list(range(len(model.variables))):
            raise rc.ArgumentError("`elimination_order` must name every variable once")
        bags, _ = _native.Structure([2] * len(order), model._scopes).decomposition(order)
        return max(map(len, bags), default=1) - 1

    def _asked(self, variables: Iterable[Any] | None, evidence: Any) -> list[Any]:
        observed = {} if evidence is None else evidence
        return _names(variables or (node for node in self.model.nodes if node not in observed))

    def _state(self, name: Any, state: Any, by_number: bool) -> Any:
        model = self.engine.model
        states, own = model.states(name), _name(state)
        is_number = isinstance(state, Integral) and not isinstance(state, bool)
        if by_number and is_number and own not in states and -len(states) <= state < len(states):
            return states[state]
        # The engine would also read other spellings, such as 1 for "1", and pgmpy does not.
        return states[model._native.state_index(model._native.index(name), own)]

    def _findings(
        self,
        asked: list[Any],
        evidence: Mapping[Any, Any] | None,
        virtual_evidence: Iterable[Any] | None,
        *,
        by_number: bool = True,
    ) -> dict[Any, Any]:
        observed = () if evidence is None else evidence.items()
        findings: dict[Any, Any] = {
            _name(node): self._state(_name(node), state, by_number) for node, state in observed
        }
        if both := findings.keys() & asked:
            raise rc.ArgumentError(f"{both} cannot be in both `variables` and `evidence`")
        for factor in virtual_evidence or ():
            if len(factor.variables) != 1:
                raise rc.EvidenceError(
                    f"virtual evidence is on one variable, not {factor.variables}"
                )
            name = _name(factor.variables[0])
            if name in findings:
                raise rc.EvidenceError(f"{name!r} has evidence already")
            given, weights = _names(factor.state_names[factor.variables[0]]), factor.values.ravel()
            # A factor made without state names has their numbers in their place.
            unnamed = given == list(range(len(given)))
            by_position = unnamed and set(given) != set(self.engine.model.states(name))
            labelled = dict(zip(given, weights, strict=True))
            findings[name] = rc.Likelihood(weights if by_position or len(given) == 1 else labelled)
        return findings

    def _total(self, findings: dict[Any, Any]) -> float:
        if self.engine.model.is_bayesian:
            return 1.0
        return _weight(self.engine.log_evidence(evidence=findings))

    def _factor(self, table: rc.Table, total: float) -> Any:
        states = {
            self._labels[name]: [self._state_labels[name][state] for state in names]
            for name, names in zip(table.variables, table.states, strict=True)
        }
        return DiscreteFactor(list(states), table.values.shape, table.values * total, states)


def _weight(log: float) -> float:
    if abs(log) > LARGEST_LOG:
        raise rc.RangeError(
            f"unnormalised weights near exp({log:.0f}) do not fit float64: "
            "use the queries of `engine`, which give logs and normalised tables"
        )
    return math.exp(log)


def _ancestral(model: rc.Model, variables: list[Any]) -> rc.Model:
    """The part of a Bayesian network that holds `variables` and their ancestors."""
    kept = (model.variables[at] for at in relevant(model, model._native.indices(variables)))
    cpts = {variable: (model.parents(variable), model.cpt(variable).values) for variable in kept}
    return rc.Model.bayesian({variable: model.states(variable) for variable in cpts}, cpts)


def _log_sum_of_maxima(engine: rc.Engine, asked: set[Any], findings: dict[Any, Any]) -> float:
    """The log of the sum over `asked` of the maximum over the other variables.

    The others' best states depend only on the asked variables that share a table with them. So
    only those are taken case by case, and the rest are summed by the engine.
    """
    model = engine.model
    others = set(model.variables) - asked - findings.keys()
    families = ({child, *model.parents(child)} for child in model.variables)
    touched = asked & set().union(*(family for family in families if family & others))
    border = [variable for variable in model.variables if variable in touched]
    if math.prod(len(model.states(variable)) for variable in border) > _MOST_CASES:
        raise rc.TooExpensive(
            f"this max-marginal has over {_MOST_CASES} cases: ask for fewer variables, or for all"
        )
    logs = []
    for states in product(*map(model.states, border)):
        case = findings | dict(zip(border, states, strict=True))
        try:
            best = engine.mpe(evidence=case).states
        except rc.ImpossibleEvidence:
            continue
        logs.append(engine.log_evidence(evidence=case | {v: best[v] for v in others}))
    return float(np.logaddexp.reduce(logs))

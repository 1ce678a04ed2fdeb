"""The expected total utility of each choice, with the other decisions at their best."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rcinfer._decisions.expectation import (
    BYTES_PER_CASE,
    Floats,
    Mixture,
    Term,
    expectation,
    working_bytes,
)
from rcinfer._decisions.graph import Graph
from rcinfer._decisions.session import Options, Session
from rcinfer._decisions.solver import Policy, Problem, in_range
from rcinfer._decisions.stages import Stage
from rcinfer._results import Tables
from rcinfer._running.engines import Request
from rcinfer.errors import BudgetError, TooExpensive
from rcinfer.model import Model

# Up to so many decisions, each has a query of its own.
_FEW_DECISIONS = 8
# About what such a query takes at the least, for each variable and term.
_SECONDS_PER_NODE = 1e-5


class Totals:
    """`model` is the network under the `policies`."""

    def __init__(
        self, model: Model, problem: Problem, policies: list[Policy], options: Options
    ) -> None:
        self._model, self._problem = model, problem
        self._policies, self._options = policies, options
        self._network = problem.network._replace(
            model=model._native, first_new=len(model.variables)
        )

    def of_each_choice(self, policy: Policy) -> Floats:
        """Over the policy's axes, with 0 in a case that never arises."""
        with in_range():
            if policy.decision not in self._all_at_once:
                return self._alone(policy, self._problem.terms, self._problem.constant)
            totals, possible = self._all_at_once[policy.decision]
            # A choice changes only the terms that its decision bears on.
            totals = totals + (policy.values - policy.values.max(axis=0)) + self._problem.constant
            return np.ascontiguousarray(np.moveaxis(np.where(possible, totals, 0), 0, -1))

    def arises(self, policy: Policy) -> NDArray[np.bool_]:
        """Which cases of what the decision sees are possible."""
        if policy.decision in self._all_at_once:
            return self._all_at_once[policy.decision][1]
        return self._alone(policy, [], 1.0)[..., 0] > 0

    def _alone(self, policy: Policy, terms: list[Term], constant: float) -> Floats:
        session = Session(self._options)
        others = [v for v in range(len(self._model.variables)) if v != policy.decision]
        stage = Stage(policy.axes, [], [policy.decision], others)
        with session.tracker:
            scopes = (term.scope for term in terms)
            session.reserve(working_bytes(stage.axes, scopes, self._network.cards))
            totals = expectation(session, self._network, stage, terms, constant)
        session.check_budget()
        return totals

    @cached_property
    def _all_at_once(self) -> dict[int, tuple[Floats, NDArray[np.bool_]]]:
        """For each decision: the terms' sum in each case that it sees, and which are possible.

        Three sweeps give them all. They need a mixture of all terms, which keeps a long, thin
        network thin but may widen another. Then this gives up, and is empty.
        """
        policies, terms, settings = self._policies, self._problem.terms, self._options.settings
        if len(policies) <= _FEW_DECISIONS or not terms or self._network.has_many_scales:
            return {}
        worth = _SECONDS_PER_NODE * len(policies) * (len(self._model.variables) + len(terms))
        settings = settings._replace(time_limit=min(worth, settings.time_limit / 20))
        session = Session(self._options._replace(settings=settings))
        with suppress(BudgetError, TooExpensive), session.tracker:
            results = 2 * BYTES_PER_CASE * sum(policy.values.size for policy in policies)
            scopes = (term.scope for term in terms)
            session.reserve(results + working_bytes([], scopes, self._network.cards))
            return self._sweep(session)
        return {}

    def _sweep(self, session: Session) -> dict[int, tuple[Floats, NDArray[np.bool_]]]:
        model, network = self._model, self._network
        order = Graph(model.variables, [scope[:-1] for scope in model._scopes], ()).order
        ranks = np.argsort(order).tolist()
        terms = sorted(
            self._problem.terms, key=lambda term: max((ranks[v] for v in term.scope), default=0)
        )
        mixture = Mixture.of(terms, len(order))
        _, seen = network.enter(session, Stage([], [], [], sorted(order)), mixture.leaves)
        part, last = session.part, len(order) + len(terms) - 1

        def cases(evidence: dict[int, int]) -> list[Floats]:
            answer = session.run(Request("family_marginals", None, seen | evidence))
            if answer is None or {policy.decision for policy in self._policies} & {*answer.omitted}:
                raise BudgetError("the policies' families do not fit", session.memory, 0)
            families = Tables(part, answer.values, math.nan, answer.omitted)
            return [families[policy.decision].values.sum(axis=-1) for policy in self._policies]

        weights, answer = cases({}), session.run(Request("marginals", [last], seen))
        session.check_budget()
        assert answer is not None
        sums = [np.zeros_like(weight) for weight in weights]
        for state, share in enumerate([answer.values[0], -answer.values[1]]):
            for total, given in zip(sums, cases({last: state}) if share else (), strict=False):
                total += share * given
        found = {}
        for policy, total, weight in zip(self._policies, sums, weights, strict=True):
            np.divide(total, weight, out=total, where=weight > 0)
            found[policy.decision] = mixture.scale(total), weight > 0
        return found

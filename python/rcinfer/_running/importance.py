"""How much each root of a Bayesian network bears on an event.

Setting a root is the same as observing it. So the roots' posteriors with the event, and without
it, give the event's chance under every setting. Only a state that the root's own table or finding
rules out is missing from those, and needs other tables.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rcinfer import _native
from rcinfer._arrays.active import Active, active_states
from rcinfer._arrays.scope import Scope
from rcinfer._base.names import Name
from rcinfer._evidence import Evidence, Likelihood, respelled, weights_of
from rcinfer._running.engines import Request
from rcinfer.errors import EvidenceError, ImpossibleEvidence, ModelError
from rcinfer.model import Model

Numbers: TypeAlias = NDArray[np.float64]
Changes: TypeAlias = Mapping[Name, Any]
Run: TypeAlias = Callable[[Request, Changes], _native.Answer]
"""Answers a request, with other values in some tables."""

# Up to this many states that are ruled out get a query each, which the others' zeros keep simple.
_FEW_RULED_OUT = 4
# So do up to this many that a pass has left in doubt.
_FEW_TO_HALVE = 16
# An event is rare up to this chance.
_RARE = 0.5
# Far below any likely P(e), yet a product of five stays within float64 and its fast kernels.
_NUDGE = 1e-60


class Importance(NamedTuple):
    """The measures of one root.

    p is the event's posterior, p1 and p0 are that with the root set to its active or its other
    state, and q is the root's prior of being active.
    """

    birnbaum: float
    """p1 - p0"""
    criticality: float
    """(p1 - p0) q / p"""
    raw: float
    """The risk achievement worth, p1 / p."""
    rrw: float
    """The risk reduction worth, p / p0, which is infinite where p0 is 0."""


def importance(
    model: Model, run: Run, variable: Name, state: Name, evidence: Evidence, active: Active
) -> dict[Name, Importance]:
    if not model.is_bayesian:
        raise ModelError("importance needs a Bayesian network: a Markov network has no roots")
    native, seen = model._native, respelled(model, evidence)
    wanted = model._state(native.index(variable), state)
    if variable in seen:
        raise EvidenceError(f"{variable!r} is in the evidence, so no root can change it")
    event, cards = _Event(model, run, variable, wanted), native.cards
    gates = {at for at, noise in _native.compact_factors(native) if noise is None}
    alone = (v for v, scope in enumerate(model._scopes) if len(scope) == 1)
    places = [v for v in alone if cards[v] == 2 and v not in gates]
    roots, names = [model.variables[v] for v in places], [model._states[v] for v in places]
    on = np.array(active_states(Scope(roots, names, "importance", model._known), active), int)
    priors = np.array([native.table(v) for v in places]).reshape(-1, 2)

    logs, posteriors = event.sides(roots, seen, {}, may_subtract=seen.keys() <= set(roots))
    allowed = priors > 0
    for at, root in enumerate(roots):
        if root in seen:
            allowed[at] &= weights_of(model, root, seen[root]) > 0
    missing, settings = np.nonzero(~allowed)
    ruled_out = {roots[at]: int(s) for at, s in zip(missing, settings, strict=True)}
    forced = event.with_each(ruled_out, seen)

    with np.errstate(all="ignore"):
        shares = _shares(logs)
        joint = shares[:, None, None] * posteriors
        # The lift is p1 / p or p0 / p, which float64 holds even where p underflows.
        chances, lift = joint / joint.sum(axis=0), posteriors[0] / joint.sum(axis=0)
        chances[:, missing, settings], lift[missing, settings] = forced, forced[0] / shares[0]

        rows = np.arange(len(roots))
        (p1, rest1), (p0, rest0) = chances[:, rows, on], chances[:, rows, 1 - on]
        lift1, lift0, q = lift[rows, on], lift[rows, 1 - on], priors[rows, on]
        # This is p1 - p0, but keeps its digits when both are near 1.
        birnbaum = p1 * rest0 - p0 * rest1
        if logs[0] > -math.inf:
            measures = (lift1 * rest0 - lift0 * rest1) * q, lift1, 1 / lift0
        else:
            measures = birnbaum * q / 0, p1 / 0, np.where(p0 == 0, math.inf, 0 / p0)
    by_root = np.transpose([birnbaum, *measures]).tolist()
    return {root: Importance(*own) for root, own in zip(roots, by_root, strict=True)}


@dataclass
class _Event:
    """A variable's being in one state. A result's first axis is the event, then its complement."""

    model: Model
    run: Run
    variable: Name
    state: int

    def sides(
        self, roots: list[Name], seen: Changes, tables: Changes, *, may_subtract: bool = False
    ) -> tuple[Numbers, Numbers]:
        """The log weight of each side with the evidence, and the roots' posteriors there.

        With `may_subtract`, the complement of a rare event is what that leaves of the whole. It is
        then good only to the whole's last digits, which will do for the measures: under one of its
        two settings, each root leaves the event as rare.
        """
        others = list(self.model.states(self.variable))
        own = others.pop(self.state)
        logs, posteriors = np.full(2, -math.inf), np.zeros((2, len(roots), 2))
        with suppress(ImpossibleEvidence):
            logs[0], posteriors[0] = self._posteriors(roots, {**seen, self.variable: own}, tables)
        if may_subtract:
            log_whole, whole = self._posteriors(roots, seen, tables)
            if (share := math.exp(logs[0] - log_whole)) <= _RARE:
                logs[1] = log_whole + math.log1p(-share)
                posteriors[1] = np.maximum(whole - share * posteriors[0], 0) / (1 - share)
                return logs, posteriors
        rest = {**seen, self.variable: others[0] if len(others) == 1 else set(others)}
        try:
            logs[1], posteriors[1] = self._posteriors(roots, rest, tables)
        except ImpossibleEvidence:
            if logs[0] == -math.inf:
                raise
        return logs, posteriors

    def _posteriors(
        self, roots: list[Name], seen: Changes, tables: Changes
    ) -> tuple[float, Numbers]:
        answer = self.run(Request("marginals", tuple(roots), seen), tables)
        return answer.log_evidence.item(), answer.values.reshape(-1, 2)

    def with_each(self, settings: Mapping[Name, int], seen: Changes) -> Numbers:
        """Its chances as each root in turn is set to the state that it cannot have."""
        roots, chances = list(settings), np.zeros((2, len(settings)))
        sure = np.zeros(len(roots), bool)
        groups = [np.arange(len(roots))] if len(roots) > _FEW_RULED_OUT else []
        while groups:
            group = groups.pop()
            chances[:, group], is_large, is_zero = self._nudged(
                [roots[at] for at in group], settings, seen
            )
            sure[group] = (is_large | is_zero).all(axis=0)
            # A side that only several settings make possible is zero again once those are apart.
            doubtful = group[~sure[group] & is_large.any(axis=0)]
            if len(doubtful) > _FEW_TO_HALVE:
                groups += [doubtful[::2], doubtful[1::2]]
        for at in np.flatnonzero(~sure):
            chances[:, at] = self._with_one(roots[at], settings[roots[at]], seen)
        return chances

    def _with_one(self, root: Name, setting: int, seen: Changes) -> Sequence[float]:
        if root in seen:
            seen = {**seen, root: self.model.states(root)[setting]}
        request = Request("marginals", (self.variable,), seen)
        try:
            values = self.run(request, {root: np.eye(2)[setting]}).values
        except ImpossibleEvidence:
            return math.nan, math.nan
        return values[self.state], np.delete(values, self.state).sum()

    def _nudged(
        self, roots: list[Name], settings: Mapping[Name, int], seen: Changes
    ) -> tuple[Numbers, Any, Any]:
        """These roots' settings at once, by a tiny chance each, and which are large or zero.

        The cases in which another root takes its tiny chance too are counted in. Their weight has
        a bound, and a result is large if that bound is below its rounding.
        """
        rest = {name: finding for name, finding in seen.items() if name not in settings}
        tables: dict[Name, list[float]] = {root: [s, 1 - s] for root, s in settings.items()}
        tables |= {root: [1, _NUDGE] if settings[root] else [_NUDGE, 1] for root in roots}
        logs, posteriors = self.sides(roots, rest, tables)
        parts = posteriors[:, range(len(roots)), [settings[root] for root in roots]]
        soft = (finding for finding in rest.values() if isinstance(finding, Likelihood))
        log_bound = math.log(len(roots) * _NUDGE**2) + sum(
            math.log(max(finding.weights)) for finding in soft
        )
        with np.errstate(all="ignore"):
            is_large = logs[:, None] + np.log(parts * math.ulp(1)) > log_bound
            joint = _shares(logs)[:, None] * parts
            return joint / joint.sum(axis=0), is_large, parts == 0


def _shares(logs: Numbers) -> Numbers:
    weights: Numbers = np.exp(logs - logs.max())
    return weights / math.fsum(weights)

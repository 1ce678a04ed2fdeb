"""The best policies: each stage's choices, and the value table that it hands to the next."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from rcinfer._base.text import size
from rcinfer._base.walks import reached
from rcinfer._decisions.expectation import (
    Floats,
    Network,
    Term,
    entries,
    expectation,
    has_many_scales,
    working_bytes,
)
from rcinfer._decisions.graph import Graph
from rcinfer._decisions.session import Session
from rcinfer._decisions.stages import Stage, stages
from rcinfer._evidence import Evidence, Likelihood, respelled, weights_of
from rcinfer._running.engines import Request
from rcinfer.errors import BudgetError, EvidenceError, ImpossibleEvidence, RangeError
from rcinfer.model import Model

# Up to this need, stages that are over budget are gone through, to learn what their queries need.
_MOST_TRIED = 1 << 24
_RESERVE_STEPS = 4


class Problem(NamedTuple):
    """A diagram's numbers, given its evidence."""

    network: Network
    terms: list[Term]
    fixed: Set[int]
    """The variables whose state is known. No term has them."""
    constant: float
    """What the terms leave out of the total."""


class Policy(NamedTuple):
    decision: int
    seen: list[int]
    values: Floats
    """`[choice][seen]...`: the expected sum of the terms that the decision bears on."""

    @property
    def axes(self) -> list[int]:
        return [*self.seen, self.decision]


@contextmanager
def in_range() -> Iterator[None]:
    try:
        with np.errstate(over="raise", invalid="raise", under="ignore"):
            yield
    except (FloatingPointError, OverflowError):
        raise RangeError(
            "the utilities add up to more than float64 holds: scale them down"
        ) from None


def pose(model: Model, graph: Graph, utilities: Mapping[int, Term], evidence: Evidence) -> Problem:
    native = model._native
    findings = {native.index(name): given for name, given in respelled(model, evidence).items()}
    for utility in findings.keys() & utilities.keys():
        raise EvidenceError(f"{model.variables[utility]!r} is a utility, which takes no evidence")
    graph.check_evidence(findings)
    fixed = {}
    for variable, finding in findings.items():
        # Checked here, since the parts that are queried have lost the names.
        if isinstance(finding, Likelihood | Set):
            weights_of(model, model.variables[variable], finding)
        else:
            fixed[variable] = native.state_index(variable, finding)
    terms, bases = [], []
    for scope, table in utilities.values():
        if not fixed.keys().isdisjoint(scope):
            table = np.asarray(table[tuple(fixed.get(v, slice(None)) for v in scope)])
            scope = [variable for variable in scope if variable not in fixed]
        # What all entries have in common is set aside, where it cannot swamp their differences.
        bases.append(base := max(0.0, float(table.min())) or min(0.0, float(table.max())))
        terms.append(Term(scope, np.asarray(table - base) if base else table))
    network = Network(native, native.cards, findings, len(model.variables), has_many_scales(terms))
    return Problem(network, terms, set(fixed), math.fsum(bases))


def _check_possible(session: Session, graph: Graph, network: Network) -> None:
    if network.findings:
        ancestors = sorted(reached(network.findings, graph.parents))
        _, seen = network.enter(session, Stage([], [], [], ancestors))
        answer = session.run(Request("log_evidence", None, seen))
        if answer and answer.log_evidence[0] == -math.inf:
            raise ImpossibleEvidence("the evidence has probability zero")


def best_policies(
    session: Session, graph: Graph, problem: Problem, sequence: Sequence[int] | None, remember: bool
) -> tuple[list[Policy], float]:
    """From the first decision to the last, and the expected sum of the terms under them."""
    network, tracker = problem.network, session.tracker
    scopes = (term.scope for term in problem.terms)
    *decided, final = stages(
        graph,
        scopes,
        network.findings,
        problem.fixed,
        sequence,
        remember,
        lambda: tracker("planning", None),
    )
    reserves = _reserves(session, graph, problem, [*decided, final])
    session.reserve(0)
    _check_possible(session, graph, network)
    terms, policies = dict(enumerate(problem.terms)), []
    for done, stage in enumerate(decided):
        tracker.span = done / len(decided), (done + 1) / len(decided)
        session.reserve(reserves[done])
        values = expectation(session, network, stage, [terms.pop(term) for term in stage.terms])
        policies.append(Policy(stage.axes[0], stage.axes[1:], values))
        terms[len(problem.terms) + done] = Term(stage.axes[1:], np.asarray(values.max(axis=0)))
    session.reserve(reserves[-1])
    return policies[::-1], float(expectation(session, network, final, list(terms.values())))


def _reserves(session: Session, graph: Graph, problem: Problem, found: list[Stage]) -> list[int]:
    """The bytes that each stage's tables take, with those that the stages before it have left."""
    cards, held, needs = problem.network.cards, 0, []
    scopes = [*(term.scope for term in problem.terms), *(stage.axes[1:] for stage in found)]
    for stage in found:
        needs.append(held + working_bytes(stage.axes, (scopes[t] for t in stage.terms), cards))
        held += 8 * (entries(stage.axes, cards) + entries(stage.axes[1:], cards))
    peak = max(needs)
    if peak > max(session.memory, _MOST_TRIED):
        cause = f"this diagram's tables need {size(min(peak, 1e300))}"
        if axes := max((stage.axes for stage in found), key=lambda axes: entries(axes, cards)):
            cause += (
                f", and {len(axes) - 1} observations bear on the decision {graph.names[axes[0]]!r}"
            )
        message = f"the memory budget is {size(session.memory)}, but {cause}"
        raise BudgetError(message, session.memory, peak)
    # Each new amount takes a new engine, without the last one's plans.
    step = math.ceil(peak / _RESERVE_STEPS)
    return [math.ceil(need / step) * step for need in needs]

"""Models from pyAgrum, whose noisy, logit and aggregator nodes hold a rule and no entries."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rcinfer._base.checks import require
from rcinfer._native import MAX_ENTRIES
from rcinfer.errors import ModelError
from rcinfer.model import Model
from rcinfer.noisy import NoisyMax

_ENTRY_BYTES = 8


def from_pyagrum(network: Any) -> Model:
    """A model from a `BayesNet` or a `MarkovRandomField`."""
    gum = require("pyagrum", "pyagrum")
    if not isinstance(network, gum.BayesNet | gum.MarkovRandomField):
        kind = type(network).__name__
        raise ModelError(f"expected a BayesNet or a MarkovRandomField of pyAgrum, not {kind}")
    variables = [network.variable(node) for node in sorted(network.nodes())]
    states = {variable.name(): variable.labels() for variable in variables}
    if isinstance(network, gum.MarkovRandomField):
        scopes = sorted(network.factors(), key=sorted)
        factors: list[Any] = [_read_table(gum, network.factor(scope)) for scope in scopes]
        return Model.markov(states, factors)
    cpts = (_read_table(gum, network.cpt(child)) for child in states)
    return Model.bayesian(states, {scope[-1]: (scope[:-1], values) for scope, values in cpts})


def _read_table(gum: Any, tensor: Any) -> tuple[list[str], NDArray[np.float64] | NoisyMax]:
    """pyAgrum lists first the variable that varies fastest, which in a CPT is the child."""
    names = list(reversed(tensor.names))
    variables = tensor.variablesSequence()
    size = math.prod(variable.domainSize() for variable in variables)
    if tensor.memoryFootprint() >= _ENTRY_BYTES * size:
        return names, tensor.toarray()
    if (noisy := _noisy_or(gum, tensor)) is not None:
        return names, noisy
    if size > MAX_ENTRIES:
        raise ModelError(
            f"writing out the rule of {names[-1]!r} over its {len(names) - 1} parents would pass "
            f"the limit of {MAX_ENTRIES} entries"
        )
    # On a rule, `toarray` gives whatever was in memory.
    written = gum.Tensor()
    for variable in variables:
        written.add(variable)
    return names, written.fillWith(tensor).toarray()


def _noisy_or(gum: Any, tensor: Any) -> NoisyMax | None:
    """The rule as a noisy-OR, if it is one.

    pyAgrum tells neither a rule's kind nor its weights, so they are read from rows: that with no
    parent active, and those with one. Making the parents active one after another, weakest first,
    then tells a noisy-OR from each other kind.
    """
    child, *parents = tensor.variablesSequence()
    if child.domainSize() < 2 or any(parent.domainSize() < 2 for parent in parents):
        return None
    # An aggregator stores nothing. If it sees its parents alike, only their count matters.
    if tensor.memoryFootprint() == 0:
        seen = {
            (p.domainSize(), p.varType() == gum.VarType_LABELIZED or p.labels()) for p in parents
        }
        if len(seen) != 1 or parents[0].domainSize() != 2:
            return None
    cursor = gum.Instantiation()
    for variable in (child, *parents):
        cursor.add(variable)

    def inactive(parent: Any, state: int) -> float:
        """Sets a parent. NaN unless the row is as pyAgrum computes that of a noisy-OR."""
        cursor.chgVal(parent, state)
        off, on = (tensor.get(cursor.chgVal(child, level)) for level in (0, 1))
        return float(off) if on == 1 - off else math.nan

    alone = inactive(child, 0)
    if not 0 < alone <= 1:
        return None
    ratios = []
    for parent in parents:
        ratios.append(inactive(parent, 1) / alone)
        others = [inactive(parent, state) for state in (*range(2, parent.domainSize()), 0)]
        if not 0 <= ratios[-1] <= 1 or any(other != alone for other in others):
            return None
    expected = alone
    for at in np.argsort(ratios)[::-1]:
        expected *= ratios[at]
        if not math.isclose(inactive(parents[at], 1), expected, rel_tol=1e-12, abs_tol=1e-300):
            return None

    def row(off: float) -> list[float]:
        return [off, 1 - off] + [0.0] * (child.domainSize() - 2)

    causes = [
        [row(ratio if state == 1 else 1) for state in range(parent.domainSize())]
        for parent, ratio in zip(parents, ratios, strict=True)
    ]
    return NoisyMax(causes[::-1], row(alone))

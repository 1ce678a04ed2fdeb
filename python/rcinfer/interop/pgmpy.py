"""Models from pgmpy's networks."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rcinfer._base.checks import require
from rcinfer._base.names import Name
from rcinfer.errors import ModelError
from rcinfer.model import Model


def _name(label: Any) -> Name:
    """pgmpy takes anything as a name. A whole number stays one, and the rest become text."""
    if isinstance(label, str):
        return str(label)
    whole = isinstance(label, numbers.Real | np.bool_) and float(label).is_integer()
    return int(label) if whole else str(label)


def _names(labels: Iterable[Any]) -> list[Name]:
    return [_name(label) for label in labels]


def _pgmpy_values(factor: Any, states: dict[Name, list[Name]]) -> NDArray[np.float64]:
    """Each pgmpy factor has its own order of states. This gives its values in the model's."""
    values = np.asarray(factor.values, dtype=np.float64)
    for axis, variable in enumerate(factor.variables):
        own = _names(factor.state_names[variable])
        wanted = states.setdefault(_name(variable), own)
        if own != wanted:
            if len(own) != len(wanted) or set(own) != set(wanted):
                raise ModelError(f"variable {variable!r} has the states {wanted}, but also {own}")
            values = values.take([own.index(state) for state in wanted], axis)
    return values


def from_pgmpy(network: Any) -> Model:
    """A model from a `DiscreteBayesianNetwork` or a `DiscreteMarkovNetwork`."""
    models = require("pgmpy.models", "pgmpy")
    kind = type(network).__name__
    bayesian = hasattr(network, "cpds") and not isinstance(network, models.DynamicBayesianNetwork)
    if not bayesian and not isinstance(network, models.DiscreteMarkovNetwork):
        raise ModelError(f"expected a discrete Bayesian or Markov network of pgmpy, not {kind}")
    factors = network.cpds if bayesian else network.factors
    states: dict[Name, list[Name]] = {}
    for factor in factors:
        if not hasattr(factor, "state_names"):
            raise ModelError(f"variable {factor.variable!r} is not discrete, or has no table")
        if bayesian:
            states[_name(factor.variable)] = _names(factor.state_names[factor.variable])
    tables = [(_names(factor.variables), _pgmpy_values(factor, states)) for factor in factors]
    nodes = _names(network.nodes)
    if len(set(nodes)) != len(nodes):
        raise ModelError("two variables have the same name, once it is turned into text")
    for node in nodes:
        if node not in states:
            raise ModelError(f"variable {node!r} has no table")
    states = {node: states[node] for node in nodes}
    if not bayesian:
        return Model.markov(states, tables)
    for cpd in factors:
        if set(cpd.variables[1:]) != set(network.predecessors(cpd.variable)):
            raise ModelError(f"the CPD of {cpd.variable!r} does not match its parents in the graph")
    cpts = {scope[0]: (scope[1:], np.moveaxis(values, 0, -1)) for scope, values in tables}
    return Model.bayesian(states, cpts)

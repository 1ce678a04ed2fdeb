"""Variables and tables as the networks of pgmpy and pyAgrum. Neither is imported until needed."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from rcinfer._base.checks import require
from rcinfer._base.names import Name
from rcinfer.errors import ModelError
from rcinfer.table import Table

States: TypeAlias = Mapping[Name, tuple[Name, ...]]


def to_pgmpy(states: States, factors: Iterable[Table], *, bayesian: bool) -> Any:
    models = require("pgmpy.models", "pgmpy")
    discrete = require("pgmpy.factors.discrete", "pgmpy")
    network = models.DiscreteBayesianNetwork() if bayesian else models.DiscreteMarkovNetwork()
    network.add_nodes_from(list(states))
    for table in factors if bayesian else _merged(states, factors):
        variables, shape = table.variables, table.values.shape
        named = dict(zip(variables, map(list, table.states), strict=True))
        if bayesian:
            *parents, child = variables
            columns = table.values.reshape(-1, shape[-1]).T
            network.add_edges_from([(parent, child) for parent in parents])
            # `add_cpds` searches all the earlier ones each time.
            network.cpds.append(
                discrete.TabularCPD(child, shape[-1], columns, parents, shape[:-1], named)
            )
        else:
            network.add_edges_from(list(combinations(variables, 2)))
            network.add_factors(discrete.DiscreteFactor(variables, shape, table.values, named))
    return network


def to_pyagrum(
    states: States, factors: Iterable[Table], titles: Mapping[Name, str], *, bayesian: bool
) -> Any:
    gum = require("pyagrum", "pyagrum")
    network = gum.BayesNet() if bayesian else gum.MarkovRandomField()
    try:
        for variable, own in states.items():
            title = titles.get(variable, "")
            network.add(gum.LabelizedVariable(str(variable), title, list(map(str, own))))
    except gum.GumException as error:
        raise ModelError(f"pyAgrum cannot hold variable {variable!r}: {error}") from None
    for table in factors if bayesian else _merged(states, factors):
        names = list(map(str, table.variables))
        if bayesian:
            for parent in reversed(names[:-1]):
                network.addArc(parent, names[-1])
            tensor = network.cpt(names[-1])
        else:
            tensor = network.addFactor(names)
        axes = [names.index(name) for name in reversed(tensor.names)]
        tensor.fillWith(table.values.transpose(axes).ravel().tolist())
    return network


def _merged(states: States, factors: Iterable[Table]) -> list[Table]:
    """The same product, with each variable in a factor, no constant, and one factor a scope.

    Both libraries need the first two. pyAgrum needs the last, and pgmpy drops equal factors.
    """
    by_scope: dict[frozenset[Name], Table] = {}
    for factor in factors:
        first = by_scope.setdefault(frozenset(factor.variables), factor)
        if first is not factor:
            _multiply(first, factor)
    constant, covered = by_scope.pop(frozenset(), None), set().union(*by_scope)
    ones = (Table((v,), (own,), np.ones(len(own))) for v, own in states.items() if v not in covered)
    merged = [*by_scope.values(), *ones]
    if constant is not None:
        if not merged:
            raise ModelError("a model with no variables cannot be converted")
        _multiply(merged[0], constant)
    return merged


def _multiply(table: Table, other: Table) -> None:
    """In place, by a constant or a table over the same variables."""
    axes = [other.variables.index(v) for v in table.variables if v in other.variables]
    try:
        with np.errstate(over="raise", under="raise"):
            table.values *= other.values.transpose(axes)
    except FloatingPointError:
        raise ModelError(f"the factors over {table.variables} multiply beyond float64") from None

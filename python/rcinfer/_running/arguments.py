"""The queries by name, and their arguments as a caller gives them."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, Literal, TypeAlias

from rcinfer._base.checks import as_count
from rcinfer._base.names import Name
from rcinfer._evidence import Likelihood
from rcinfer._running.engines import Request
from rcinfer.errors import ArgumentError

Task: TypeAlias = Literal[
    "log_evidence",
    "marginals",
    "family_marginals",
    "joint",
    "mpe",
    "top_k",
    "marginal_map",
    "sample",
    "gradients",
    "predict_proba",
    "predict",
    "score_samples",
    "expected_counts",
]
Variables: TypeAlias = Iterable[Name] | Name

_FINDINGS = (str, Integral, set, frozenset, Likelihood)


def listed(variables: Variables) -> tuple[Name, ...]:
    """One name stands for a list of it: a string must not fall into its letters."""
    if isinstance(variables, str) or not hasattr(variables, "__iter__"):
        return (variables,)
    if isinstance(variables, dict) and any(isinstance(v, _FINDINGS) for v in variables.values()):
        # Its keys would do as variables, and the findings would silently be lost.
        raise ArgumentError("expected a list of variables, not a dict: findings go in `evidence=`")
    return tuple(variables)


def distinct(variables: Variables) -> tuple[Name, ...]:
    return tuple(dict.fromkeys(listed(variables)))


def request_for(task: str, given: Mapping[str, Any]) -> Request:
    """That of a query without rows, from its arguments by name."""
    argument: object = None
    if (variables := given.get("variables")) is not None:
        argument = distinct(variables) if task == "marginals" else listed(variables)
    elif "k" in given:
        argument = as_count(given["k"], "k", least=1)
    elif "n" in given:
        argument = (as_count(given["n"], "n"), 0)
    return Request(task, argument, given.get("evidence"))

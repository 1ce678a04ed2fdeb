"""Pictures, drawn with matplotlib. Each function takes optional axes, and returns the axes."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from rcinfer._arrays.scope import Scope
from rcinfer._base.checks import as_count
from rcinfer._base.names import Name
from rcinfer._decisions.diagram import InfluenceDiagram
from rcinfer._drawing import charts, layout
from rcinfer._drawing.network import Scene
from rcinfer._engine import Engine
from rcinfer._evidence import Evidence, Finding, Likelihood, respelled, weights_of
from rcinfer._plan import Plan, Tradeoff
from rcinfer._results import Marginals
from rcinfer.errors import (
    ArgumentError,
    BudgetError,
    ImpossibleEvidence,
    OutOfMemory,
    RangeError,
    TooExpensive,
)
from rcinfer.model import Model
from rcinfer.ordering import Ordering

__all__ = ["diagram", "network", "posteriors", "search", "tradeoff"]

# How long a picture waits for posteriors that nobody has asked for.
_SECONDS = 5
_MOST_BARS = 8
# A larger figure would take too much memory as pixels, so it is drawn smaller.
_MOST_INCHES, _MOST_SQUARE_INCHES = 200, 3600


posteriors = Marginals.plot
search = Ordering.plot


def tradeoff(plans: Sequence[Plan], ax: charts.Axes | None = None) -> charts.Axes:
    """Predicted time against memory."""
    return Tradeoff(plans).plot(ax)


def network(
    model: Model,
    evidence: Evidence = None,
    ax: charts.Axes | None = None,
    *,
    posteriors: Mapping[Any, Any] | bool | None = None,
    around: Name | Iterable[Name] | None = None,
    depth: int | None = None,
    positions: Mapping[Any, tuple[float, float]] | bool = True,
    titles: bool = True,
) -> charts.Axes:
    """The model's graph, with posterior bars in the nodes and the evidence in orange.

    `posteriors` is a result of `marginals` or a mapping like it, True to compute them, or False for
    no bars. By default they are computed if that is quick. `around` keeps only what lies within
    `depth` arcs of some variables, by default 1. `positions=False` and `titles=False` ignore those
    of the model's file, and `positions` may also be a mapping to (x, y), with y growing downward.
    """
    if isinstance(model, InfluenceDiagram):
        raise TypeError("plot.network takes a Model: draw an influence diagram with plot.diagram")
    if evidence is None and isinstance(posteriors, Marginals):
        evidence = {v: f for v, f in posteriors.evidence.items() if v in model._known}
    findings = respelled(model, evidence)
    focus, shown, hidden = _choose(model, around, depth)
    names = [model.variables[variable] for variable in shown]
    captions = {name: _describe(model, name, finding) for name, finding in findings.items()}
    tables = _posteriors(model, names, findings, posteriors)

    subject = model._subject()
    nodes = subject.nodes(shown, titles=titles)
    for node, variable, name in zip(nodes, shown, names, strict=True):
        node.is_focus, node.hidden = variable in focus, hidden.get(variable, 0)
        node.finding = captions.get(name)
        if name in tables:
            node.bars = _bars(name, model.states(name), tables[name])
    return _paint(subject.scene(shown, nodes, _positions(model, names, positions)), ax)


def diagram(
    diagram: InfluenceDiagram,
    ax: charts.Axes | None = None,
    *,
    positions: Mapping[Any, tuple[float, float]] | bool = True,
    titles: bool = True,
) -> charts.Axes:
    """Chance variables as ellipses, decisions as rectangles and utilities as diamonds.

    Dashed arcs say what a decision sees. `positions` and `titles` are as in `network`.
    """
    model = diagram._model
    charts.check_fits(len(model.variables), "nodes", "")
    placed = _positions(model, model.variables, positions)
    subject, shown = diagram._subject(), range(len(model.variables))
    return _paint(subject.scene(shown, subject.nodes(shown, titles=titles), placed), ax)


def _positions(
    model: Model, names: Sequence[Name], given: Mapping[Any, tuple[float, float]] | bool
) -> Mapping[Any, tuple[float, float]]:
    if not isinstance(given, Mapping):
        return model.positions if given else {}
    if missing := [name for name in names if not _is_point(given.get(name))]:
        raise ArgumentError(f"`positions` needs two finite numbers for {missing[0]!r}")
    return given


def _paint(scene: Scene, ax: charts.Axes | None) -> charts.Axes:
    size = np.divide(scene.bounds[2:], layout.POINTS_PER_INCH)
    size *= min(1, _MOST_INCHES / size.max(), np.sqrt(_MOST_SQUARE_INCHES / size.prod()))
    ax = charts.axes(ax, *size + 0.1)
    if not layout.has_graphviz():
        advice = "install pygraphviz 2, or rcinfer with its 'plot' extra"
        warnings.warn(f"arcs may pass behind nodes: {advice}", stacklevel=3)
    from rcinfer._drawing.canvas import paint

    paint(scene, ax)
    return ax


def _choose(
    model: Model, around: Name | Iterable[Name] | None, depth: int | None
) -> tuple[set[int], list[int], dict[int, int]]:
    """The variables in focus, those to draw, and how many neighbours of each are left out."""
    if around is None:
        if depth is not None:
            raise ArgumentError("`depth` needs `around`, the variables to count from")
        charts.check_fits(len(model.variables), "variables", ": choose some with `around`")
        return set(), list(range(len(model.variables))), {}
    several = isinstance(around, Iterable) and not isinstance(around, str)
    focus = set(model._native.indices(around if several else [around]))  # type: ignore[arg-type]
    groups = defaultdict(list)
    for group in model._subject().joined():
        for variable in group:
            groups[variable].append(group)

    def neighbours(variable: int) -> set[int]:
        return set().union(*groups[variable])

    shown, rim = set(focus), focus
    for _ in range(1 if depth is None else as_count(depth, "depth")):
        if not rim or len(shown) > charts.MOST_NODES:
            break
        rim = set().union(*map(neighbours, rim)) - shown
        shown |= rim
    charts.check_fits(len(shown), "variables", ": choose a smaller `depth`")
    return focus, sorted(shown), {variable: len(neighbours(variable) - shown) for variable in rim}


def _posteriors(
    model: Model, names: list[Name], evidence: Evidence, given: Mapping[Any, Any] | bool | None
) -> Mapping[Any, Any]:
    if isinstance(given, Mapping):
        model._native.indices(given)
        return given
    if given not in (None, True, False):
        raise TypeError(f"posteriors is a result of `marginals`, True or False, not {given!r}")
    if given is not None:
        return Engine(model).marginals(names, evidence=evidence) if given else {}
    try:
        return Engine(model, time_limit=_SECONDS).marginals(names, evidence=evidence)
    except (BudgetError, ImpossibleEvidence, OutOfMemory, RangeError, TooExpensive) as error:
        warnings.warn(f"the picture has no posteriors: {error}", stacklevel=3)
        return {}


def _bars(name: Name, states: Sequence[Name], posterior: object) -> list[tuple[str, float]]:
    values = Scope([name], [states], f"the posterior of {name!r}").flatten(posterior)
    if not ((values >= 0) & (values <= 1 + 1e-9)).all():
        raise ArgumentError(f"the posterior of {name!r} must have probabilities from 0 to 1")
    return charts.likeliest(states, values, _MOST_BARS - 1 if len(states) > _MOST_BARS else None)


def _describe(model: Model, name: Name, finding: Finding) -> str:
    if isinstance(finding, Likelihood):
        return " : ".join(f"{weight:.3g}" for weight in finding.weights)
    states = compress(model.states(name), weights_of(model, name, finding))
    return "= " + " or ".join(map(str, states))


def _is_point(point: Any) -> bool:
    return np.shape(point) == (2,) and bool(np.isfinite(point).all())

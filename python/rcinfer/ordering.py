"""The search for an elimination order, and its result."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from rcinfer._base.checks import as_amount, as_count, check_client
from rcinfer._base.progress import Progress, ProgressOption, Tracker
from rcinfer._base.text import duration
from rcinfer._drawing import charts
from rcinfer._evidence import Evidence
from rcinfer._running.cluster import with_each_seed
from rcinfer.errors import ArgumentError
from rcinfer.graphs import Graph, as_graph

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_SECONDS = 1.0
IGVO_DEFAULTS = {"heuristic": "min-fill", "pool": 8, "exponent": -1.0, "early_termination": True}
_MOST_EXPONENT = 1000


class Improvement(NamedTuple):
    """An order that was better than all before it."""

    seconds: float
    iteration: int
    width: int
    log2_cost: float


class TreeDecomposition(NamedTuple):
    """Bags of vertices, and the edges of one tree over their positions."""

    bags: list[frozenset[Any]]
    edges: list[tuple[int, int]]

    @property
    def width(self) -> int:
        return max([1, *map(len, self.bags)]) - 1


@dataclass(frozen=True)
class Ordering:
    """The best order that a search found.

    Attributes:
        order: The vertices, first eliminated first. Of a model: the variables that are not
            observed and have more than one state.
        width: The size of the largest cluster, less one.
        log2_cost: Of the state space, which is the sum of the clusters' numbers of states.
        lower_bound: No order has a smaller width.
        iterations: IGVO's orders, or the portfolio's turns.
        history: Each improvement, the first order included.
        interrupted: Whether Ctrl-C ended the search.
    """

    order: list[Any] = field(repr=False)
    width: int
    log2_cost: float
    lower_bound: int
    iterations: int
    history: list[Improvement] = field(repr=False, compare=False)
    interrupted: bool
    _graph: Graph = field(repr=False, compare=False)

    def tree_decomposition(self) -> TreeDecomposition:
        """One bag for each cluster that no other contains."""
        graph = self._graph
        bags, edges = graph._native.decomposition(graph._numbered(self.order))
        return TreeDecomposition([frozenset(graph.vertices[v] for v in bag) for bag in bags], edges)

    def to_pace(self) -> str:
        """The tree decomposition as a `.td` file, whose vertex `i` is `vertices[i - 1]`."""
        return self._graph._native.pace_decomposition(self._graph._numbered(self.order))

    @property
    def vertices(self) -> list[Any]:
        """As the model or the graph lists them."""
        return list(self._graph.vertices)

    def plot(self, ax: charts.Axes | None = None) -> charts.Axes:
        """Draw the cost and width of the best order so far, against time."""
        history = [(step.seconds, step.log2_cost, step.width) for step in self.history]
        return charts.search(history, self.lower_bound, ax)

    def __str__(self) -> str:
        return (
            f"width {self.width} (lower bound {self.lower_bound}), cost 2^{self.log2_cost:.1f}, "
            f"found in {duration(self.history[-1].seconds)}; {self.iterations} iterations"
        )


def find_order(
    model_or_graph: Any,
    evidence: Evidence = None,
    *,
    objective: Literal["cost", "width"] = "cost",
    time: float | None = None,
    iterations: int | None = None,
    threads: int | None = None,
    seed: int | None = 0,
    method: Literal["auto", "igvo"] = "auto",
    heuristic: Literal["min-fill", "min-degree", "min-complexity"] | None = None,
    pool: int | None = None,
    exponent: float | None = None,
    early_termination: bool | None = None,
    members: Iterable[str] | None = None,
    start: Iterable[Any] | None = None,
    target: int | None = None,
    progress: ProgressOption = None,
    client: Client | None = None,
) -> Ordering:
    """Search for an elimination order. Ctrl-C ends the search with the best order so far.

    Args:
        model_or_graph: A `Model`, a networkx graph, a list of edges, or `load_graph(path)`. A
            graph's vertices count as binary, and its edges as undirected.
        evidence: Observed variables are left out.
        objective: The sum of the clusters' numbers of states, or the size of the largest.
        time: Seconds to search. With neither this nor `iterations`, one second.
        iterations: With this and no `time`, the order depends on `seed` and not on `threads`.
        threads: By default, every CPU that the process may use.
        method: The portfolio, or IGVO alone. Giving one of IGVO's four options selects IGVO.
        heuristic: IGVO's ranking function; by default min-fill.
        pool: IGVO draws each vertex from this many with the lowest scores; by default 8.
        exponent: A pool member's weight is `(score + 1)^exponent`; by default -1.
        early_termination: False makes IGVO finish orders that are already worse than its best.
        members: Of the portfolio's "greedy", "annealing", "dissection", "repair" and "exact".
        start: An order to improve on, or with `iterations=0` to measure. Vertices that it leaves
            out follow greedily.
        target: A width that is good enough to stop at.
        progress: True to show progress on standard error, or a function that takes a `Progress`.
        client: A Dask client, each of whose worker threads searches with its own seed.
    """
    graph = as_graph(model_or_graph, evidence)
    igvo = dict(zip(IGVO_DEFAULTS, (heuristic, pool, exponent, early_termination), strict=True))
    igvo = {name: value for name, value in igvo.items() if value is not None}
    if time is None and iterations is None:
        time = DEFAULT_SECONDS
    options: dict[str, Any] = {
        "objective": objective,
        "method": "igvo" if igvo and method == "auto" else method,
        "members": None if members is None else list(members),
        "time": None if time is None else as_amount(time, "time"),
        "iterations": None if iterations is None else as_count(iterations, "iterations"),
        "threads": None if threads is None else as_count(threads, "threads", least=1),
        "seed": as_count(seed, "seed") if seed else 0,
        "start": None if start is None else list(getattr(start, "order", start)),
        "target": 0 if target is None else as_count(target, "target"),
    }
    if options["target"] and objective == "cost":
        raise ArgumentError("target is a width, and needs objective='width'")
    if members is not None and (options["method"] == "igvo" or isinstance(members, str)):
        raise ArgumentError("members is a list of names, and needs method='auto'")
    if pool is not None:
        igvo["pool"] = as_count(pool, "pool", least=1)
    if exponent is not None and not (
        isinstance(exponent, Real) and abs(exponent) <= _MOST_EXPONENT
    ):
        raise ArgumentError(f"exponent is a number within ±{_MOST_EXPONENT}, not {exponent!r}")
    check_client(client)
    if client is not None:
        options.update(igvo, threads=options["threads"] or 1)
        orders = with_each_seed(client, partial(find_order, **options), graph, options["seed"])
        return min(orders, key=lambda o: (o.width if objective == "width" else 0, o.log2_cost))
    if start is not None:
        options["start"] = graph._numbered(options["start"])
    with Tracker(progress, kind=_WidthProgress if objective == "width" else Progress) as tracker:
        found, stop = graph._native.search(IGVO_DEFAULTS | igvo | options, tracker)
    if stop is not None and not isinstance(stop, KeyboardInterrupt):
        raise stop
    found["order"] = [graph.vertices[v] for v in found["order"]]
    found["history"] = [Improvement(*step) for step in found["history"]]
    return Ordering(**found, interrupted=stop is not None, _graph=graph)


class _WidthProgress(Progress):
    """Its `best` is a width."""

    def __str__(self) -> str:
        text = str(Progress(*self)._replace(best=None))
        return text if self.best is None else f"{text}, best width {self.best:.0f}"

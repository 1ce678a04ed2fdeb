"""Models that nothing was tuned to. `--seed` makes new ones."""

import math

import networkx as nx
import numpy as np
import rcinfer as rc
from hard import against_cotengra, cotengra_race, outward_ratios
from harness import Figure, Problem, speedup
from rcinfer import generators
from rcinfer._base.text import duration


def pairwise(name, edges, states, table):
    variables = {v: range(states) for edge in edges for v in edge}
    return Problem(name, rc.Model.markov(variables, [(edge, table()) for edge in edges]), {}, {})


def connected(vertices, edges, seed):
    """The largest component of a random graph: cotengra fails on some networks with several."""
    graph = nx.Graph(generators.random_graph(vertices, edges, seed=seed))
    return list(graph.subgraph(max(nx.connected_components(graph), key=len)).edges)


def pedigree(seed):
    """As a Markov network, like the corpus's, so that P(e) cannot leave out untyped people."""
    model, evidence = generators.pedigree(8, 24, 8, alleles=3, seed=seed)
    factors = [(table.variables, table.values) for table in model.factors.values()]
    states = {variable: model.states(variable) for variable in model.variables}
    return Problem("pedigree", rc.Model.markov(states, factors), evidence, {})


def wide_models(seed):
    rng = np.random.default_rng(seed)
    return [
        pedigree(seed),
        Problem("binary grid", generators.grid(19, 26, seed=seed), {}, {}),
        Problem("grid of 5 states", generators.grid(8, 20, states=5, seed=seed), {}, {}),
        pairwise(
            "sparse graph",
            connected(130, 260, seed),
            2,
            lambda: rng.random((2, 2)),
        ),
        pairwise(
            "graph of 4 states",
            connected(70, 125, seed),
            4,
            lambda: rng.random((4, 4)),
        ),
    ]


def generated(options):
    """P(e) against cotengra, and all marginals against P(e), on generated models."""
    models = wide_models(options.seed)
    races = (cotengra_race(problem, options, options.cap) for problem in models)
    yield from against_cotengra("generated", races)
    yield from outward_ratios(models, options)


def branching(options):
    """Seconds to count the solutions of constraint models, and what one tree would take."""

    def graph(vertices, edges):
        return generators.random_graph(vertices, edges, seed=options.seed)

    for problem in (
        pairwise("3-colourings", graph(170, 345), 3, lambda: 1 - np.eye(3)),
        pairwise("independent sets", graph(100, 750), 2, lambda: [[1, 1], [1, 0]]),
    ):
        # A given order is never simplified, so it shows the cost without branching.
        order = rc.find_order(problem.model, time=1).order
        plain = rc.Engine(problem.model, order=order, memory="1TB", threads=1).plan("log_evidence")
        whole = problem.timed("log_evidence", threads=1)
        note = (
            f"10^{whole.answer / math.log(10):.1f} solutions; one tree: {duration(plain.seconds)}"
        )
        yield Figure(
            f"seconds with planning: {problem.name}", whole.seconds, 60, note, at_most=True
        )
        many = max(2, options.threads)
        # Planning may finish the count, so each figure is for a new engine.
        plan = rc.Engine(problem.model, threads=1).plan("log_evidence")
        yield Figure(f"predicted / real: {problem.name}", plan.seconds / whole.seconds)
        shared = problem.timed("log_evidence", threads=many)
        target = 1.7 if whole.seconds > 1 else None
        yield speedup(f"{many} threads: {problem.name}", shared, whole, target, "one thread")


SECTIONS = (generated, branching)

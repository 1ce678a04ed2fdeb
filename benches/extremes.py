"""Extreme numbers and sizes, each against a mild twin."""

import math
from functools import partial

import numpy as np
import rcinfer as rc
from harness import Figure, Problem, agree, in_turn, league_models, selected, timed
from rcinfer import generators
from rcinfer._base.text import duration

UNDERFLOWING = ["1aie", "1cxy", "rus_20_40_0_3"]
SIDE, SAMPLES = 22, 100_000


def mild(problem, rng):
    """With random numbers near 1. Zeros stay, and equal entries stay equal, as plans use both."""
    tables = {key: table.values for key, table in problem.model.factors.items()}
    distinct = np.unique(np.concatenate([values.ravel() for values in tables.values()]))
    drawn = rng.uniform(0.9, 1.1, len(distinct)) * (distinct > 0)
    tables = {key: drawn[np.searchsorted(distinct, values)] for key, values in tables.items()}
    return Problem(problem.name, problem.model.with_tables(tables), problem.evidence, {})


def grid(name, spread, seed):
    """Its log weights are normal, with this standard deviation."""
    model, rng = generators.grid(SIDE, SIDE), np.random.default_rng(seed)
    tables = {k: np.exp(rng.normal(0, spread, t.values.shape)) for k, t in model.factors.items()}
    return Problem(name, model.with_tables(tables), {}, {})


def slowdown(extreme, twin, task, target, options):
    """With planning. The note has the prediction, which shows whether the twin is itself slow."""
    name, plans = f"extreme / mild: {extreme.name} {task}", {}

    def turn(problem):
        engine, plan, planning = problem.planned(
            task, threads=options.threads, time_limit=options.cap
        )
        plans[problem is twin] = plan
        is_new = task == "marginals" and task not in problem.answers
        running = problem.timed(task, engine)
        if is_new and problem is extreme:
            problem.check_by_observing(running.answer)
        return planning + running.seconds, running.seconds

    try:
        (slow, slow_run), (quick, quick_run) = in_turn(partial(turn, extreme), partial(turn, twin))
    except rc.TooExpensive:
        return Figure(name, math.inf, target, "one of them did not meet the cap", at_most=True)
    shapes = {(p.method, p.width, p.operations, tuple(p.conditioned)) for p in plans.values()}
    note = f"{duration(slow)} and {duration(quick)}; {slow_run / quick_run:.3g} without planning"
    note += f"; {duration(plans[True].seconds)} predicted"
    note += "; the same plan" if len(shapes) == 1 else "; THE PLANS DIFFER"
    return Figure(name, slow / quick, target, note, at_most=True)


def underflowing(task, options):
    for problem in league_models(UNDERFLOWING, options, "PR"):
        twin = mild(problem, np.random.default_rng(options.seed))
        yield slowdown(problem, twin, task, 1.5, options)


def range_evidence(options):
    """P(e) of models that underflow, over the same plan on mild random numbers."""
    return underflowing("log_evidence", options)


def range_marginals(options):
    """The same for all marginals."""
    return underflowing("marginals", options)


def range_grid(options):
    """A 22 by 22 grid with log weights of standard deviation 40, over one with 1."""
    for name in selected([f"grid_{SIDE}"], options):
        strong, weak = (grid(name, spread, options.seed) for spread in (40, 1))
        for task in ("log_evidence", "marginals"):
            yield slowdown(strong, weak, task, 4, options)


def drawing(options):
    """100,000 samples with a variable of 10,000 states, over those with one of 10."""
    rng = np.random.default_rng(options.seed)

    def turn(model, chances):
        timing = timed(lambda: rc.Engine(model, threads=options.threads).sample(SAMPLES, seed=0))
        shares = np.bincount(list(timing.answer["X"]), minlength=len(chances)) / SAMPLES
        # By Kolmogorov's law, right samples stray so far once in 30 million.
        agree(shares.cumsum(), chances.cumsum(), 3 / math.sqrt(SAMPLES), "the samples")
        return timing.seconds

    def job(states):
        prior, middle = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(states), 4)
        sign = rng.dirichlet(np.ones(2), states)
        model = rc.Model.bayesian(
            {"Cause": range(4), "X": range(states), "Sign": range(2)},
            {"Cause": ([], prior), "X": (["Cause"], middle), "Sign": (["X"], sign)},
        )
        return partial(turn, model, prior @ middle)

    many, few = in_turn(job(10_000), job(10))
    note = f"{duration(many)} and {duration(few)}"
    yield Figure("samples with 10,000 states / with 10", many / few, note=note, at_most=True)


SECTIONS = (range_evidence, range_marginals, range_grid, drawing)

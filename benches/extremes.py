"""Extreme numbers and sizes, each against a mild twin."""

import math
from functools import partial

import numpy as np
import rcinfer as rc
from harness import Figure, Problem, agree, in_turn, league_models, selected, share, timed
from rcinfer import generators
from rcinfer._base.text import duration

UNDERFLOWING = ["1aie", "1cxy", "rus_20_40_0_3"]
SIDE, SAMPLES = 22, 100_000


def mild(problem, rng):
    """With random numbers near 1. Zeros stay, and equal entries stay equal, as plans use both."""
    tables = {key: table.values for key, table in problem.model.factors.items()}
    distinct = np.unique(np.concatenate([values.ravel() for values in tables.values()]))
    drawn = rng.uniform(0.5, 1.5, len(distinct)) * (distinct > 0)
    tables = {key: drawn[np.searchsorted(distinct, values)] for key, values in tables.items()}
    return Problem(problem.name, problem.model.with_tables(tables), problem.evidence, {})


def grid(name, spread, seed):
    """Its log weights are normal, with this standard deviation."""
    model, rng = generators.grid(SIDE, SIDE), np.random.default_rng(seed)
    tables = {k: np.exp(rng.normal(0, spread, t.values.shape)) for k, t in model.factors.items()}
    return Problem(name, model.with_tables(tables), {}, {})


def slowdown(extreme, twin, task, target, options):
    """The figure, planning included, and whether both had the same plan."""
    plans = {}

    def turn(problem):
        engine, plan, planning = problem.planned(task, threads=options.threads)
        plans[problem is twin] = plan.method, plan.width, plan.operations, plan.conditioned
        is_new = task == "marginals" and task not in problem.answers
        running = problem.timed(task, engine)
        if is_new and problem is extreme:
            problem.check_by_observing(running.answer)
        return planning + running.seconds, running.seconds

    (slow, slow_run), (quick, quick_run) = in_turn(partial(turn, extreme), partial(turn, twin))
    note = f"{duration(slow)} and {duration(quick)}; {slow_run / quick_run:.3g} without planning"
    if not (is_same := plans[False] == plans[True]):
        note += f"; the plans differ: {plans[False][2]:.3g} and {plans[True][2]:.3g} operations"
    name = f"extreme / mild: {extreme.name} {task}"
    return Figure(name, slow / quick, target, note, at_most=True), is_same


def range_models(options):
    """Models that underflow, over the same plan on mild random numbers."""
    total, unlike = 0, []
    for problem in league_models(UNDERFLOWING, options, "PR"):
        twin = mild(problem, np.random.default_rng(options.seed))
        for task in ("log_evidence", "marginals"):
            figure, is_same = slowdown(problem, twin, task, 1.5, options)
            total, unlike = total + 1, unlike + [f"{problem.name} {task}"] * (not is_same)
            yield figure
    if total:
        yield share("extreme / mild: on the same plan", unlike, total)


def range_grid(options):
    """A 22 by 22 grid with log weights of standard deviation 40, over one with 1."""
    for name in selected([f"grid_{SIDE}"], options):
        strong, weak = (grid(name, spread, options.seed) for spread in (40, 1))
        for task in ("log_evidence", "marginals"):
            yield slowdown(strong, weak, task, 4, options)[0]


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


SECTIONS = (range_models, range_grid, drawing)

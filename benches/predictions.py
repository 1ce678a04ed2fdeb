"""`Plan.seconds` against the clock."""

import statistics

import rcinfer as rc
from harness import (
    KNOWN,
    Figure,
    competition_models,
    everyday_networks,
    league,
    league_models,
    problems,
)
from rcinfer._base.text import duration

SHORTEST = 0.1  # seconds; quicker runs do not count
CLOSE = 2


def whole_corpus(options):
    """Each model, with a name that tells apart those of the same name."""
    for problem in problems([*everyday_networks(), *competition_models()], options):
        yield problem.name, problem
    for folder in KNOWN:
        for problem in league_models(league(folder), options, folder):
            yield f"{folder}/{problem.name}", problem


def tree_plans(problem, options):
    """For each task whose plan is a tree that is predicted within the cap: `Problem.planned`."""
    # A run that this limit stops has surely missed its prediction.
    settings = {"threads": options.threads, "time_limit": CLOSE * options.cap}
    # Marginals cost no less than P(e), and planning what is out of reach is slow.
    for tasks in (("log_evidence", "marginals"), ("mpe",)):
        for task in tasks:
            try:
                engine, plan, planning = problem.planned(task, **settings)
            except (rc.TooExpensive, rc.BudgetError):
                break
            if "search" in plan.method or "branching" in plan.method:
                continue
            if plan.seconds >= options.cap:
                break
            yield task, engine, plan, planning


def predictions(options):
    """`Plan.seconds` over the real time, for each tree plan of the corpus that runs over 0.1 s."""
    close = []
    for name, problem in whole_corpus(options):
        for task, engine, plan, planning in tree_plans(problem, options):
            try:
                real, stopped = problem.timed(task, engine).seconds, False
            except rc.TooExpensive:
                real, stopped = engine.time_limit, True
            if real > SHORTEST:
                close.append(1 / CLOSE <= plan.seconds / real <= CLOSE)
                note = f"{'stopped, ' * stopped}{duration(real)}; planning {duration(planning)}"
                note += f"; {plan.method}{'; OFF' * (not close[-1])}"
                yield Figure(f"predicted / real: {name} {task}", plan.seconds / real, note=note)
    if close:
        name = f"share of predictions within {CLOSE}x"
        yield Figure(name, statistics.fmean(close), 0.9, f"of {len(close)}")


SECTIONS = (predictions,)

"""`Plan.seconds` against the clock."""

import statistics
import time
from collections import Counter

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


def tree_plans(problem, options, left_out):
    """Each task with `Problem.planned`, if its plan is a tree that is predicted within the cap."""
    # A run that this limit stops has surely missed its prediction.
    settings = {"threads": options.threads, "time_limit": CLOSE * options.cap}
    for tasks in (("log_evidence", "marginals"), ("mpe",)):
        for at, task in enumerate(tasks):
            try:
                engine, plan, planning = problem.planned(task, **settings)
            except (rc.TooExpensive, rc.BudgetError):
                plan = None
            if plan and (plan.is_estimate or "search" in plan.method or "branching" in plan.method):
                left_out["that are not trees"] += 1
            elif plan and plan.seconds < options.cap:
                yield task, engine, plan, planning
            else:
                # Marginals cost no less than P(e), and planning what is out of reach is slow.
                left_out[f"refused or predicted over {duration(options.cap)}"] += len(tasks) - at
                break


def clocked(problem, task, engine):
    """The seconds of one run, and whether the time limit stopped it."""
    start = time.perf_counter()
    try:
        answer = getattr(engine, task)(evidence=problem.evidence)
    except rc.TooExpensive:
        return engine.time_limit, True
    seconds = time.perf_counter() - start
    problem.check(answer)
    return seconds, False


def predictions(options):
    """`Plan.seconds` over the real time, for each tree plan of the corpus that runs over 0.1 s."""
    close, left_out = [], Counter()
    for name, problem in whole_corpus(options):
        for task, engine, plan, planning in tree_plans(problem, options, left_out):
            real, stopped = clocked(problem, task, engine)
            if real <= SHORTEST:
                left_out[f"that ran within {duration(SHORTEST)}"] += 1
                continue
            close.append(1 / CLOSE <= plan.seconds / real <= CLOSE)
            note = f"{'stopped, ' * stopped}{duration(real)}; planning {duration(planning)}"
            note += f"; {plan.method}{'; OFF' * (not close[-1])}"
            yield Figure(f"predicted / real: {name} {task}", plan.seconds / real, note=note)
    for reason, count in left_out.items():
        yield Figure(f"queries left out, {reason}", count)
    if close:
        name = f"share of predictions within {CLOSE}x"
        yield Figure(name, statistics.fmean(close), 0.9, f"of {len(close)}")


SECTIONS = (predictions,)

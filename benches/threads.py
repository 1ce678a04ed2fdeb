"""Two threads, or more with --threads, against one."""

from functools import partial

import rcinfer as rc
from everyday import new_values
from harness import (
    Figure,
    Problem,
    Timing,
    in_turn,
    league_models,
    problems,
    selected,
    speedup,
    timed,
)
from rcinfer import generators

#: The gain on a run of over a second, for these numbers of threads.
LONG_TARGETS = {2: 1.8, 16: 12}


def many(options):
    return max(2, options.threads)


def gain(name, one, shared, target):
    return speedup(name, Timing(shared), Timing(one, True), target, "one thread")


def threads_reused(options):
    """All marginals of long models for new evidence values, on reused engines."""

    def turn(engine, cases):
        def ask():
            return [engine.marginals(evidence=case.evidence) for case in cases]

        timing = timed(ask)
        for case, answer in zip(cases, timing.answer, strict=True):
            case.check(answer)  # the first engine's answers stand for a reference
        return timing.seconds / len(cases)

    for problem in problems(["munin", "munin4", "diabetes"], options):
        cases = [Problem(problem.name, problem.model, seen, {}) for seen in new_values(problem)]
        engines = [rc.Engine(problem.model, threads=count) for count in (1, many(options))]
        for engine in engines:
            problem.check(engine.marginals(evidence=problem.evidence))
        seconds = in_turn(*(partial(turn, engine, cases) for engine in engines))
        yield gain(f"{many(options)} threads, reused: {problem.name}", *seconds, 1.5)


def long_queries(options):
    for problem in problems(["linkage_15", "type4_100_15"], options):
        yield problem, "marginals"
    for problem in league_models(["1cxy", "1aie", "rus_20_40_0_3", "BN_77"], options, "PR"):
        yield problem, "log_evidence"
    for name in selected(["grid_23"], options):
        yield Problem(name, generators.grid(23, 23, seed=options.seed), {}, {}), "marginals"


def threads_long(options):
    """New engines, with planning and without. A run of under a second has no target."""

    def turn(problem, task, count):
        engine, _, planning = problem.planned(task, threads=count)
        running = problem.timed(task, engine).seconds
        return planning + running, running

    for problem, task in long_queries(options):
        sides = in_turn(*(partial(turn, problem, task, count) for count in (1, many(options))))
        for kind, (one, shared) in zip(("with", "without"), sides.T, strict=True):
            name = f"{many(options)} threads, {kind} planning: {problem.name} {task}"
            yield gain(name, one, shared, LONG_TARGETS.get(many(options)) if one > 1 else None)


def threads_one_order(options):
    """All marginals on the same order, without planning. Tiny networks must lose nothing."""
    count = many(options)
    for problem in problems(["asia", "alarm", "linkage_15", "type4_100_15"], options):
        small = problem.name in ("asia", "alarm")
        order = (
            None if small else rc.find_order(problem.model, evidence=problem.evidence, time=2).order
        )
        engines = (rc.Engine(problem.model, threads=own, order=order) for own in (1, count))
        seconds = (problem.timed("marginals", engine).seconds for engine in engines)
        yield gain(f"{count} threads: {problem.name}", *seconds, 1 if small else 1.7)
    for problem in problems(["type4_100_15"], options):
        seconds = problem.timed("log_evidence", threads=count).seconds
        name = f"seconds for P(e) on {count} threads: {problem.name}"
        yield Figure(name, seconds, 4, at_most=True)


SECTIONS = (threads_reused, threads_long, threads_one_order)

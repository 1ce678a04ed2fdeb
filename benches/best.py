"""Best assignments beyond the width: MPE against toulbar2, marginal MAP and top k."""

import math

import families
import numpy as np
import rcinfer as rc
from harness import (
    CORPUS,
    LIMIT,
    Figure,
    Problem,
    Race,
    agree,
    league,
    league_models,
    mean_of,
    selected,
    share,
)
from rcinfer._engine import DEFAULT_TIME_LIMIT
from rcinfer._evidence import load_query
from solvers import EXACT, against, check, log_weights, ours, toulbar2

HOME_GROUND = ("pdb", "or_chain")  # toulbar2's
PUBLISHED_ROUNDING = 0.06  # the competition gives log10 to one decimal

#: Generators with their sizes. `--models` names one as, for example, spin_glass_20.
GENERATED = [
    (families.spin_glass, 20),
    (families.spin_glass, 24),
    (families.diagnosis, 200, 10, 20),
    (families.diagnosis, 400, 30, 45),
    (families.code, 128, 0.65),
    (families.code, 128, 0.8),
    (families.protein, 100, 1.25),
    (families.protein, 300, 1.1),
]
#: Meant to take one thread between a second and `--cap`.
LONG = [
    (families.spin_glass, 40, 11),
    (families.spin_glass, 44, 12),
    (families.diagnosis, 600, 60, 60),
    (families.protein, 110, 1.3),
    (families.protein, 120, 1.3),
]
LONG_IN_LEAGUE = ["rus_50_100_9_3", "grid40x40.f2.wrap"]


def generated_models(recipes, options):
    named = {"_".join(map(str, (make.__name__, *sizes))): (make, sizes) for make, *sizes in recipes}
    for name in selected(named, options):
        make, sizes = named[name]
        yield Problem(name, *make(np.random.default_rng(options.seed), *sizes), {})


def checked_mpe(problem, peer=None, **settings):
    outcome = ours(problem, "mpe", **settings)
    if outcome.answer:
        check(problem, [outcome.answer], peer)
    return outcome


def mpe_race(problem, limit):
    theirs = toulbar2(problem, limit)
    return Race(problem.name, checked_mpe(problem, theirs, limit=limit), theirs, "toulbar2")


def mpe_races(options, limit):
    return (mpe_race(problem, limit) for problem in league_models(league("MPE"), options))


def reported(title, races, results):
    """Yields toulbar2's time over ours, and keeps each race in `results`."""
    for race in races:
        results.append(race)
        yield against(title, race, None if race.ours.failure and race.theirs.failure else 0.5)


def summary(title, races, target):
    """The geometric mean, and how many rcinfer answered."""
    failed = [race.name for race in races if race.ours.failure]
    for mean in mean_of(title, (against(title, race) for race in races), target):
        mean.lower_bound &= not failed
        yield mean
        yield share(f"{title}: answered", failed, len(races))


def best_mpe(options):
    """MPE of the league's models against toulbar2. No answer in 10 s counts as 10 s."""
    known, races = league("MPE"), []
    yield from reported("MPE", mpe_races(options, LIMIT), races)
    solved = [race for race in races if known[race.name] is not None]
    yield from summary("MPE, models with a known answer", solved, 5)
    home = [race for race in races if race.name.startswith(HOME_GROUND)]
    yield from summary("MPE, pdb and or_chain", home, 2)


def best_generated(options):
    """The same on spin glasses, diagnoses, codes and proteins that nothing was tuned to."""
    models, races = generated_models(GENERATED, options), []
    yield from reported("generated MPE", (mpe_race(model, LIMIT) for model in models), races)
    solved = [race for race in races if race.ours.answer or race.theirs.answer]
    yield from summary("generated MPE, models that either answers", solved, None)


def asked_of(problem):
    return load_query(CORPUS / "league" / "MMAP" / f"{problem.name}.uai.query", problem.model)


def marginal_map_races(options, limit):
    """With 1 GB. An answer is weighed by a P(e), and must not be below the best known."""
    for problem in league_models(league("MMAP"), options, "MMAP"):
        asked = asked_of(problem)
        outcome = ours(problem, "marginal_map", asked, limit=limit, memory="1GB")
        note = outcome.failure
        if best := outcome.answer:
            assert best.states.keys() == set(asked), problem.name
            engine = rc.Engine(problem.model, threads=options.threads)
            weight = engine.log_evidence(evidence=best.states | problem.evidence)
            agree(best.log_weight, weight, EXACT, problem.name)
            log10, known = weight / math.log(10), problem.answers.get("log10_mmap", -math.inf)
            note = f"log10 {log10:.4f}; best known {known:g}"
            assert log10 >= known - PUBLISHED_ROUNDING, f"{problem.name}: {note}"
        yield Race(problem.name, outcome, note=note)


def best_marginal_map(options):
    """Seconds for the league's marginal MAP problems, with 1 GB and 10 s."""
    failures = {}
    for race in marginal_map_races(options, LIMIT):
        failures[race.name] = race.ours.failure
        yield Figure(f"seconds for marginal MAP: {race.name}", race.ours.seconds, note=race.note)
    if total := len(failures):
        proved = sum(not failure for failure in failures.values())
        yield Figure("marginal MAP: proved", proved, total / 2, f"of {total}")
        short = [name for name, failure in failures.items() if failure == "BudgetError"]
        yield share("marginal MAP: no BudgetError", short, total)


def at_most(name, longer, shorter, target):
    ratio = math.inf if longer.failure or shorter.failure else longer.seconds / shorter.seconds
    return Figure(name, ratio, target, f"{longer} and {shorter}", at_most=True)


def checked_top(problem, k, options):
    outcome = ours(problem, "top_k", k, limit=options.cap)
    if outcome.answer:
        assert len(outcome.answer) == k, problem.name
        check(problem, outcome.answer)
    return outcome


def best_top_k(options):
    """The best 100 over the MPE, and the growth in k with 100,000 states."""
    home = [name for name in league("MPE") if name.startswith(HOME_GROUND)]
    for problem in league_models(home, options):
        top, first = checked_top(problem, 100, options), checked_mpe(problem, limit=LIMIT)
        yield at_most(f"top 100 / MPE: {problem.name}", top, first, 20)
    recipes = [(families.many_states, 100_000, small) for small in (0, 3)]
    for problem in generated_models(recipes, options):
        few, many = (checked_top(problem, k, options) for k in (10_000, 40_000))
        every = np.indices([len(problem.model.states(v)) for v in problem.model.variables])
        ranked = np.sort(log_weights(problem, every.reshape(len(every), -1).T))[::-1]
        for best in filter(None, (few.answer, many.answer)):
            agree([one.log_weight for one in best], ranked[: len(best)], EXACT, problem.name)
        # Linear growth gives 4, and quadratic 16.
        yield at_most(f"top 40,000 / top 10,000: {problem.name}", many, few, 8)


def best_refusal(options):
    """Seconds until an engine with default settings ends on an MPE that nobody has proved."""
    unsolved = [name for name, log10 in league("MPE").items() if log10 is None]
    for problem in league_models(unsolved, options):
        outcome = checked_mpe(problem, limit=60, threads=None, time_limit=DEFAULT_TIME_LIMIT)
        seconds = outcome.seconds if outcome.failure in ("", "TooExpensive") else math.inf
        yield Figure(f"seconds to refuse: {problem.name}", seconds, 60, str(outcome), at_most=True)


def best_threads(options):
    """Two threads, or more with --threads, against one. A search under a second has no target."""
    many = max(2, options.threads)
    for problem in (*generated_models(LONG, options), *league_models(LONG_IN_LEAGUE, options)):
        name = f"MPE on {many} threads: {problem.name}"
        one = checked_mpe(problem, limit=options.cap)
        if one.failure:
            yield Figure(name, math.nan, note=f"one thread {one}")
            continue
        shared = checked_mpe(problem, limit=options.cap, threads=many)
        if shared.answer:
            agree(shared.answer.log_weight, one.answer.log_weight, EXACT, problem.name)
        ratio = one.seconds / shared.counted(options.cap).seconds
        yield Figure(name, ratio, 1.6 if one.seconds > 1 else None, f"{shared}; one thread {one}")


SECTIONS = (best_mpe, best_generated, best_marginal_map, best_top_k, best_refusal, best_threads)

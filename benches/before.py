"""This build against another, which `--before` names. They take turns, in processes of their own.

A timing is the CPU seconds that a new engine takes to plan and answer.
"""

import math
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import builds
import pandas as pd
import rcinfer as rc
from everyday import is_large, marginals_race
from harness import (
    Figure,
    Problem,
    Timing,
    competition_models,
    everyday_networks,
    in_turn,
    league,
    league_models,
    mean_of,
    problems,
    selected,
    speedup,
    with_mean,
)

ALLOWED_RATIO = 1.05
WORST_SHOWN = 5
ROWS, SAMPLES, REPEATS = 2000, 2000, 5000

MARKOV = [
    *("2bitcomp_5.cnf", "Alchemy_11", "CSP_11", "DBN_11", "Grids_11", "Grids_15", "Pedigree_11"),
    *("Promedus_11", "Promedus_14", "Promedus_24", "Segmentation_12", "c432.isc.cnf"),
    *("linkage_16", "log-1.cnf", "relational_3"),
]
TIGHT = {"barley": "4MB", "mildew": "2MB", "munin1": "8MB", "Grids_11": "2MB", "DBN_11": "1MB"}
THREADED = ["munin1", "DBN_14", "Grids_15"]


@cache
def load(name):
    return Problem.from_league("MPE", name) if name in league("MPE") else Problem.from_corpus(name)


def pedigrees():
    families = ("linkage", "pedigree", "type4")
    return [
        name
        for name in (*competition_models(), *league("MPE"))
        if name.lower().startswith(families)
    ]


@dataclass(frozen=True)
class Query:
    model: str
    task: str
    memory: str | None = "4GB"
    threads: int = 1
    repeats: int = 1
    observed: bool = True

    def __str__(self):
        repeated = f", {self.repeats} times" * (self.repeats > 1)
        task = self.task + " without evidence" * (not self.observed)
        return f"{self.model} {task}, {self.memory}, threads={self.threads}{repeated}"

    def call(self, problem):
        arguments, evidence = (), problem.evidence if self.observed else None
        if self.task == "predict_proba":
            arguments, evidence = (frame(problem),), None
        elif self.task == "sample":
            arguments = SAMPLES, 0
        settings = {"memory": self.memory, "threads": self.threads}
        return builds.Call(*problem.source, settings, self.task, arguments, evidence, self.repeats)


def frame(problem):
    """Rows of the observed variables, each at its reference state or missing."""
    cells = {
        variable: [None if at % 2 and (row + at) % 5 == 0 else state for row in range(ROWS)]
        for at, (variable, state) in enumerate(problem.evidence.items())
    }
    return pd.DataFrame(cells)


def queries():
    for name in everyday_networks():
        yield from (Query(name, task) for task in ("log_evidence", "marginals", "mpe"))
        yield Query(name, "mpe", observed=False)
    yield from (Query(name, "mpe") for name in pedigrees())
    for name in ("alarm", "hepar2", "win95pts", "andes"):
        yield from (Query(name, task) for task in ("predict_proba", "sample"))
    for name in MARKOV:
        yield from (Query(name, task) for task in ("log_evidence", "marginals"))
    yield from (Query(name, "marginals", memory) for name, memory in TIGHT.items())
    yield from (Query(name, "marginals", threads=2) for name in THREADED)
    yield from (Query(name, "marginals", repeats=REPEATS) for name in ("asia", "alarm"))


@contextmanager
def both_builds(folder):
    """Gives a function that measures a query by the other build and by this one."""
    if not (folder / "rcinfer" / "__init__.py").exists():
        sys.exit(f"--before names a folder that holds the package rcinfer, and {folder} does not")

    def measure(query, problem):
        call, found = query.call(problem), [{}, {}]

        def turn(build, figures):
            figures.update(build(call))
            if (answer := figures.pop("answer")) and query.observed:
                problem.check(answer)
            return figures["cpu_seconds"]

        seconds = in_turn(partial(turn, old, found[0]), partial(turn, new, found[1]))
        return [own | {"cpu_seconds": time} for own, time in zip(found, seconds, strict=True)]

    with builds.start(folder) as old, builds.start(Path(rc.__file__).parents[1]) as new:
        yield measure


def has_other_build(options):
    if not options.before:
        print("this is left out: --before names the build to compare with")
    return options.before


def gain(measure, problem):
    query = Query(problem.name, "marginals", memory=None)
    old, new = (Timing(own["cpu_seconds"], True) for own in measure(query, problem))
    return speedup(f"before / now: {problem.name}", new, old, peer="before")


def before(options):
    """All marginals on a new engine and one thread: the other build's time over this one's."""
    if not has_other_build(options):
        return
    with both_builds(options.before) as measure:
        large = []
        for problem in problems(everyday_networks(), options):
            figure, race = gain(measure, problem), marginals_race(problem, options, options.cap)
            if is_large(race):
                large.append(figure)
                yield race.figure("pyAgrum / now", 40 if race.theirs else None)
            else:
                figure.target = 1
            yield figure
        yield from mean_of("before / now, where pyAgrum takes over 50 ms", large, 2)
        gains = (gain(measure, p) for p in league_models(league("MAR"), options, "MAR"))
        yield from with_mean("before / now, league/MAR", gains, 2)


def regressions(options):
    """Plan costs and CPU times of many kinds of query: this build's over the other's."""
    if not has_other_build(options) or not everyday_networks():
        return
    found = {}
    with both_builds(options.before) as measure:
        for query in (query for query in queries() if selected([query.model], options)):
            old, new = found[query] = measure(query, load(query.model))
            yield Figure(f"now / before: {query}", new["cpu_seconds"] / old["cpu_seconds"])
    for name in builds.MEASURES:
        figures = []
        for query, (old, new) in found.items():
            # A query that simplification settles costs nothing, and has no ratio.
            if new[name]:
                ratio = new[name] / old[name] if old[name] else math.inf
                note = f"{old[name]:.3g} to {new[name]:.3g}"
                figures.append(Figure(f"{name}: {query}", ratio, note=note, at_most=True))
        worse = sorted((f for f in figures if f.value > 1), key=lambda figure: -figure.value)
        yield from worse[:WORST_SHOWN]
        finite = (figure for figure in figures if math.isfinite(figure.value))
        yield from mean_of(f"now / before, {name}", finite, ALLOWED_RATIO)


SECTIONS = (before, regressions)

"""`anytime`: its bounds, the honesty of its errors, its accuracy, and its punctuality."""

import itertools
import math
import time
from functools import partial

import families
import numpy as np
import rcinfer as rc
from best import PUBLISHED_ROUNDING, asked_of
from harness import CORPUS, Figure, Problem, agree, league, league_models, problems, selected, share
from solvers import EXACT, log_weights, toulbar2

LIMIT = 10
PEER_LIMIT = 60
#: Seconds and budgets at which every model's bounds are checked.
SETTINGS = [(0.01, "1MB"), (0.01, None), (0.1, "1MB"), (0.1, "30MB"), (0.5, None)]
#: The reference answers have about ten digits.
REFERENCE_ROUNDING = 1e-8
LOG_10 = math.log(10)


def estimated(problem, task, *arguments, seconds, **settings):
    """An estimate whose bounds never loosened, and the share that it took of its overtime."""
    engine, start = rc.Engine(problem.model, **{"threads": 1, **settings}), time.perf_counter()
    found = engine.anytime(task, *arguments, evidence=problem.evidence, time=seconds)
    overtime = (time.perf_counter() - start - seconds) / (0.1 * seconds + 0.1)
    for before, after in itertools.pairwise(found.history):
        assert before.lower - EXACT <= after.lower <= after.upper <= before.upper, problem.name
    return found, overtime


def known_answers(options):
    """Each corpus model with each task whose answer is known."""
    names = sorted(
        path.stem for folder in ("bn", "uai") for path in CORPUS.glob(f"{folder}/*.json")
    )
    for problem in problems(names, options):
        for task, key in (("log_evidence",) * 2, ("marginals", "log_evidence"), ("mpe", "log_mpe")):
            if (log10 := problem.answers.get(key.replace("log", "log10"))) is not None:
                yield problem, task, log10
    for folder, task in (
        ("MPE", "mpe"),
        ("logic", "log_evidence"),
        ("PR", "log_evidence"),
        ("MAR", "marginals"),
    ):
        known = {name: log10 for name, log10 in league(folder).items() if log10 is not None}
        for problem in league_models(known, options, folder):
            yield problem, task, known[problem.name]


def anytime_bounds(options):
    """Whether the bounds hold every known answer, at short times and in small budgets."""
    missed, runs, latest = [], 0, (-math.inf, "")
    for (problem, task, log10), (seconds, memory) in itertools.product(
        known_answers(options), SETTINGS
    ):
        found, overtime = estimated(problem, task, seconds=seconds, memory=memory)
        name = f"{problem.name} {task} {seconds} s {memory}"
        # toulbar2's own rounding can leave its assignment a little short of the best.
        slack = LOG_10 * (1e-6 if task == "mpe" else 0) + REFERENCE_ROUNDING * (1 + abs(log10))
        if not found.lower - slack <= LOG_10 * log10 <= found.upper + slack:
            missed.append(name)
        runs, latest = runs + 1, max(latest, (overtime, name))
    if runs:
        yield share("anytime: bounds that hold the answer", missed, runs)
        yield Figure(
            "anytime: share of the allowed overtime", max(latest[0], 0), 1, latest[1], at_most=True
        )


#: Each with its number of instances. The exact answers take a second, and far longer in 2 MB.
GENERATED = [
    (20, families.ising, 25, 0.5),
    (3, families.ising, 25, 0.5, 3.0),
    (3, families.spin_glass, 24),
]


def misses(problem, truth, seeds):
    """Of each run in 0.2 s and 2 MB that is not exact: its distance from the truth, in errors."""
    for seed in range(seeds):
        found, _ = estimated(problem, "log_evidence", seconds=0.2, memory="2MB", seed=seed)
        if found.exact:
            return
        yield abs(found.value - truth) / found.error if found.error < math.inf else math.nan


def honesty(title, distances, targets=(0.75, 0.9, 0.7)):
    if not distances:
        print(f"{title}: no run had to estimate")
        return
    finite = np.array([distance for distance in distances if not math.isnan(distance)])
    note = f"of {len(distances)}"
    yield Figure(
        f"{title}: share with a finite error", len(finite) / len(distances), targets[0], note
    )
    if finite.size:
        note = f"at most {finite.max():.1f}"
        yield Figure(f"{title}: share within two errors", np.mean(finite <= 2), targets[1], note)
        near = np.mean(finite <= 0.5)
        yield Figure(f"{title}: share within half an error", near, targets[2], at_most=True)


def anytime_errors(options):
    """Whether the errors are honest: on the corpus's sums, and on generated families."""
    sums = [(problem, log10) for problem, task, log10 in known_answers(options) if task != "mpe"]
    logic, groups = league("logic"), {"corpus": [], "logical models": []}
    for problem, log10 in {problem.name: (problem, log10) for problem, log10 in sums}.values():
        group = "logical models" if problem.name in logic else "corpus"
        groups[group] += misses(problem, LOG_10 * log10, 12 if group == "corpus" else 2)
    for name, distances in groups.items():
        yield from honesty(f"anytime, {name}", distances)
    for instances, make, *sizes in GENERATED:
        distances = []
        for instance in range(instances):
            rng = np.random.default_rng([options.seed, instance])
            problem = Problem(make.__name__, *make(rng, *sizes), {})
            distances += misses(problem, rc.Engine(problem.model).log_evidence(), 10)
        yield from honesty(f"anytime, {make.__name__} {sizes}", distances)


def kac_ward(model, side):
    """log Z of a square grid of spins with no field, from a determinant over its directed edges."""
    from scipy.sparse import coo_array, identity
    from scipy.sparse.linalg import splu

    couplings = {table.variables: math.log(table.values[0, 0]) for table in model.factors.values()}
    arcs = {**couplings, **{(b, a): coupling for (a, b), coupling in couplings.items()}}
    numbers, onward = {arc: at for at, arc in enumerate(arcs)}, {}
    for a, b in arcs:
        onward.setdefault(a, []).append(b)
    place = [complex(*divmod(v, side)) for v in range(side * side)]
    turns = [
        (
            math.tanh(arcs[a, b]) * np.sqrt((place[c] - place[b]) / (place[b] - place[a])),
            numbers[a, b],
            numbers[b, c],
        )
        for a, b in arcs
        for c in onward[b]
        if c != a
    ]
    entries, *indices = zip(*turns, strict=True)
    pivots = splu((identity(len(arcs)) - coo_array((entries, indices))).tocsc()).U.diagonal()
    own = side * side * math.log(2) + sum(math.log(math.cosh(j)) for j in couplings.values())
    return own + np.log(abs(pivots)).sum() / 2


def grid(options, instance, *sizes):
    rng = np.random.default_rng([options.seed, instance])
    return Problem(f"grid {instance}", *families.ising(rng, *sizes), {})


def anytime_grids(options):
    """log Z of 40 by 40 grids, and marginals of 24 by 24 grids."""
    small = grid(options, 0, 6).model
    agree(kac_ward(small, 6), rc.Engine(small).log_evidence(), EXACT, "Kac and Ward")
    for problem in map(partial(grid, options), range(2), [40] * 2):
        truth = kac_ward(problem.model, 40)
        found, _ = estimated(problem, "log_evidence", seconds=LIMIT, threads=options.threads)
        note = f"standard error {found.error:.2g}"
        yield Figure(
            f"anytime: error of log Z, {problem.name}",
            abs(found.value - truth),
            0.3,
            note,
            at_most=True,
        )
        note = f"lower bound {truth - found.lower:.3g} below"
        yield Figure(
            f"anytime: upper bound's excess, {problem.name}",
            found.upper - truth,
            15,
            note,
            at_most=True,
        )
    for instance, field in enumerate((0.1, 1.0)):
        problem, start = grid(options, instance, 24, field), time.perf_counter()
        exact = rc.Engine(problem.model, threads=options.threads).marginals()
        seconds = time.perf_counter() - start
        found, _ = estimated(
            problem, "marginals", seconds=max(1, seconds / 10), threads=options.threads
        )
        worst = max(abs(found.value[v].values - exact[v].values).max() for v in exact)
        note = f"largest standard error {found.error:.2g}; exact in {seconds:.1f} s"
        yield Figure(f"anytime: error of marginals, field {field}", worst, 0.01, note, at_most=True)


def anytime_marginal_map(options):
    """The league's marginal MAP problems in 10 s, against the best of UAI 2022 in an hour."""
    # The published values have one decimal, and our own have many.
    known = {
        name: log10 for name, log10 in league("MMAP").items() if log10 and round(log10, 1) == log10
    }
    below = []
    for problem in league_models(known, options, "MMAP"):
        found, _ = estimated(
            problem,
            "marginal_map",
            asked_of(problem),
            seconds=LIMIT,
            threads=options.threads,
            seed=options.seed,
        )
        weight = rc.Engine(problem.model).log_evidence(
            evidence=found.value.states | problem.evidence
        )
        agree(found.value.log_weight, weight, 10 * EXACT, problem.name)
        lead = weight / LOG_10 - known[problem.name]
        below += [problem.name] * (lead < -PUBLISHED_ROUNDING)
        when = next(mark.seconds for mark in found.history if mark.lower >= weight - 1e-6)
        note = f"after {when:.2g} s; " + (
            "proved" if found.exact else f"gap {(found.upper - weight) / LOG_10:.3g}"
        )
        yield Figure(f"anytime: log10 above the best known, {problem.name}", lead, note=note)
    if total := len(selected(known, options)):
        figure = share("anytime: marginal MAP at the best known", below, total)
        figure.target = total * 14 / 16
        yield figure


def anytime_mpe(options):
    """The league's open MPE problems in 10 s, against 60 s of toulbar2's search and of its VNS."""
    unsolved = [name for name, log10 in league("MPE").items() if log10 is None]
    for problem in league_models(unsolved, options):
        found, _ = estimated(
            problem, "mpe", seconds=LIMIT, threads=options.threads, seed=options.seed
        )
        theirs = [
            toulbar2(problem, PEER_LIMIT, **settings).found
            for settings in ({"vac": 0}, {"vns": -1})
        ]
        rows = [[found.value.states[v] for v in problem.model.variables], *filter(None, theirs)]
        ours, *weights = log_weights(problem, rows)
        agree(found.value.log_weight, ours, EXACT, problem.name)
        note = f"log weight {ours:.4f}{', proved' * found.exact}; toulbar2 {np.round(weights, 4)}"
        yield Figure(
            f"anytime: weight over toulbar2's, {problem.name}",
            math.exp(ours - max(weights) + EXACT),
            1,
            note,
        )


def anytime_punctuality(options):
    """The share of its allowed overtime, 10% and 0.1 s, that a call on 100,000 variables takes."""
    problem = grid(options, 0, 317, 0.5)
    half = list(problem.model.variables)[::2]
    for task, *arguments in (["log_evidence"], ["marginals"], ["mpe"], ["marginal_map", half]):
        runs = {
            seconds: estimated(problem, task, *arguments, seconds=seconds, threads=options.threads)
            for seconds in (0.01, 0.1, 0.3, 1, 3, LIMIT)
        }
        seconds = max(runs, key=lambda seconds: runs[seconds][1])
        gaps = ", ".join(f"{found.upper - found.lower:.3g}" for found, _ in runs.values())
        note = f"at {seconds} s; gaps {gaps}"
        yield Figure(
            f"anytime: share of the allowed overtime, {task}",
            max(runs[seconds][1], 0),
            1,
            note,
            at_most=True,
        )


SECTIONS = (
    anytime_bounds,
    anytime_errors,
    anytime_grids,
    anytime_marginal_map,
    anytime_mpe,
    anytime_punctuality,
)

"""Models too large to enumerate take code that small ones never reach. Their queries must agree."""

import csv
import itertools

import numpy as np
import pytest
import rcinfer as rc
from agreement import CHECKS, check_agreement
from corpus import CORPUS, load_with_evidence, or_skipped
from rcinfer.generators import grid, pedigree
from small_models import binary

QUICK = ("alarm", "hailfinder", "win95pts", "Promedus_24")


def wide_grid(rng):
    """Its inward results are too many to stay in the processor's cache."""
    return grid(14, 18, coupling=2), {5: 1, 100: 0}


def linkage(rng):
    return pedigree(4, 14, 7, alleles=3, seed=1)


def large_domains(rng):
    """A time series of banded tables, whose messages are large although it is narrow."""
    cards = {(step, k): card for step in range(16) for k, card in enumerate((19, 23, 11))}
    cpts = {}
    for step, k in cards:
        parents = [p for p in ((step - 1, k), (step, k - 1)) if p in cards]
        shape = [cards[v] for v in (*parents, (step, k))]
        table = rng.random(shape) * (np.indices(shape).sum(0) % 5 < 2)
        names = [f"x{at}_{which}" for at, which in parents]
        cpts[f"x{step}_{k}"] = (names, table / table.sum(-1, keepdims=True))
    states = {f"x{step}_{k}": range(card) for (step, k), card in cards.items()}
    return rc.Model.bayesian(states, cpts), {"x15_2": 3, "x7_0": 1}


def noisy_ors(rng):
    """Some symptoms have no leak, which rules out assignments."""
    cpts = {cause: ([], [0.8, 0.2]) for cause in range(16)}
    for symptom in range(16, 40):
        causes = rng.choice(16, rng.integers(2, 8), replace=False).tolist()
        cpts[symptom] = (causes, rc.NoisyOr(rng.random(len(causes)), leak=symptom % 2 / 50))
    evidence = {symptom: int(symptom % 3 > 0) for symptom in range(16, 26)}
    return rc.Model.bayesian(binary(cpts), cpts), evidence


def extreme_weights(rng):
    """Products leave the range of float64."""
    pairs = itertools.combinations(range(15), 2)
    factors = [(pair, np.exp(rng.normal(0, 1, (2, 2)))) for pair in pairs]
    factors += [([v], [1e-200, 1][:: (-1) ** k]) for v in (0, 7) for k in range(4)]
    return rc.Model.markov(binary(range(15)), factors), {}


@pytest.mark.parametrize(
    ("make", "threads"),
    [(wide_grid, 1), (linkage, 2), (large_domains, 1), (noisy_ors, 3), (extreme_weights, 2)],
)
def test_a_generated_model(make, threads):
    assert check_agreement(*make(np.random.default_rng(0)), threads=threads) == []


@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize("coupling", [1, 200])
def test_threads_share_a_long_model_of_small_tables(threads, coupling):
    model, evidence = grid(150, 10, coupling=coupling), {5: 1, 700: 0}
    alone, shared = (rc.Engine(model, threads=count, plan_time=0) for count in (1, threads))
    seconds = [engine.plan("marginals", evidence=evidence).seconds for engine in (alone, shared)]
    assert seconds[1] < 0.8 * seconds[0]

    def marginals(engine):
        return np.concatenate(list(engine.marginals(evidence=evidence).values()))

    first = marginals(shared)
    assert first == pytest.approx(marginals(alone), rel=1e-9)
    assert all(np.array_equal(marginals(shared), first) for _ in range(5))


def corpus_models():
    """Those with a known P(e), and those of the league that were answered within seconds."""
    answered = [*CORPUS.glob("bn/*.json"), *CORPUS.glob("uai/*.json")]
    paths = [path for each in sorted(answered) for path in each.parent.glob(f"{each.stem}.*.gz")]
    for table in CORPUS.glob("league/answers.tsv"):
        for row in csv.DictReader(table.read_text().splitlines(), delimiter="\t"):
            if row["rcinfer_seconds"][:1].isdigit() and float(row["rcinfer_seconds"]) < 5:
                paths.append(table.parent / row["folder"] / f"{row['model']}.uai.gz")
    names = (path.name.rsplit(".", 2)[0] for path in paths)
    return or_skipped(
        pytest.param(path, id=f"{path.parent.name}/{name}", marks=[pytest.mark.slow] * slow)
        for path, name in zip(paths, names, strict=True)
        for slow in [name not in QUICK]
    )


@pytest.mark.parametrize("path", corpus_models())
def test_a_corpus_model(path):
    model, evidence = load_with_evidence(path)
    if path.name.startswith(QUICK):
        assert check_agreement(model, evidence) == []
        return
    # Any plan must give the same answers, so these need not wait for a good one.
    left_out = check_agreement(model, evidence, seconds=1, plan_time=0.1)
    if len(left_out) == 2 * len(CHECKS):
        pytest.skip("no query on it is predicted to take under a second")
    print("left out:", *left_out, sep="\n")

"""Wide families under a memory budget and a time limit."""

import math

import numpy as np
import pytest
import rcinfer as rc
from rcinfer._running.engines import Request


def star(parents, family, states=(0, 1)):
    tables = {parent: ([], [0.9, 0.1]) for parent in range(parents)}
    tables[parents] = (range(parents), family)
    return rc.Model.bayesian({v: states if v == parents else [0, 1] for v in tables}, tables)


def test_the_tables_of_a_long_sum_count_against_the_budget():
    model = star(160, rc.Sum(), range(161))
    with pytest.raises(rc.BudgetError) as refusal:
        rc.Engine(model, memory="2MB").marginals([160])
    needed = refusal.value.needed
    engine = rc.Engine(model, memory=needed)
    assert 8 << 20 < engine.plan("marginals", [160]).peak_bytes <= needed
    binomial = math.comb(160, 16) * 0.1**16 * 0.9**144
    assert engine.marginals([160])[160][16] == pytest.approx(binomial)


@pytest.mark.parametrize(
    ("family", "off"), [(rc.Or(), 0.9), (rc.NoisyOr([0.5] * 2000), 0.95)], ids=["or", "noisy"]
)
def test_ordinary_links_lie_outside_the_budget(family, off):
    engine = rc.Engine(star(2000, family), memory="2MB")
    assert engine.log_evidence(evidence={2000: 0}) == pytest.approx(2000 * math.log(off))


def test_a_family_that_fits_the_budget_is_written_out():
    engine = rc.Engine(star(21, rc.NoisyOr([0.5] * 21)), memory="100MB")
    table = np.asarray(engine.family_marginals()[21])
    assert table.size == 2**22
    assert table.flat[0] == pytest.approx(0.9**21)


@pytest.mark.parametrize("child", [None, 0, 1])
@pytest.mark.parametrize("seed", range(6))
def test_the_best_causes_of_a_noisy_or_may_lie_far_apart(seed, child):
    rng, count = np.random.default_rng(seed), 13
    priors = np.where(rng.random(count) < 0.6, 10 ** -rng.uniform(50, 150, count), 0.7)
    strengths = np.where(rng.random(count) < 0.3, 1e-290, rng.uniform(0.1, 0.9, count))
    tables = {v: ([], [1 - prior, prior]) for v, prior in enumerate(priors)}
    tables[count] = (range(count), rc.NoisyOr(strengths))
    engine = rc.Engine(rc.Model.bayesian(dict.fromkeys(tables, (0, 1)), tables))
    worlds = np.indices([2] * count).reshape(count, -1).T
    own, fails = np.log(np.where(worlds, priors, 1 - priors)).sum(1), worlds @ np.log1p(-strengths)
    with np.errstate(divide="ignore"):
        logs = own + np.array([fails, np.log(-np.expm1(fails))])
    expected = -np.sort(-(logs if child is None else logs[child]), axis=None)[:4]
    ways = engine.top_k(4, evidence={} if child is None else {count: child})
    np.testing.assert_allclose([way.log_weight for way in ways], expected, rtol=1e-12)


def test_many_causes_stay_bundled_though_they_hardly_ever_all_fail():
    rng, count = np.random.default_rng(0), 300
    priors, strengths = rng.uniform(0.6, 0.9, count), rng.uniform(0.9, 0.99, count)
    tables = {v: ([], [1 - prior, prior]) for v, prior in enumerate(priors)}
    tables[count] = (range(count), rc.NoisyOr(strengths))
    engine = rc.Engine(rc.Model.bayesian(dict.fromkeys(tables, (0, 1)), tables))
    assert engine.plan("mpe").width < 3
    assert engine.mpe().log_weight == pytest.approx(np.log(priors).sum())


def grid(side):
    random, tables = np.random.default_rng(0), {}
    for v in range(side * side):
        parents = [v - side] * (v >= side) + [v - 1] * (v % side > 0)
        tables[v] = (parents, random.dirichlet([1, 1], [2] * len(parents)))
    tables[side * side] = (range(70), rc.Or())
    return rc.Model.bayesian({v: [0, 1] for v in tables}, tables)


def test_a_split_of_a_wide_mpe_has_a_factored_program():
    engine = rc.Engine(grid(26), threads=1, time_limit=60)
    split = engine._native.split(Request("mpe", None, {676: 1}), 64, 1.0, False, None)
    assert rc.Plan(split.plan).method.startswith("factored")

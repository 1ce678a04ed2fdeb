"""Models far too wide for any tree, but so constrained that their solutions can be listed."""

import itertools
import math

import numpy as np
import pytest
import rcinfer as rc


def clauses(rng):
    """Random 3-SAT around a planted solution, with weights on the literals."""
    count, factors = 44, []
    planted = rng.integers(2, size=count)
    while len(factors) < 3.6 * count:
        scope, barred = rng.choice(count, 3, replace=False), rng.integers(2, size=3)
        if (barred != planted[scope]).any():
            factors.append((scope.tolist(), np.ones((2, 2, 2))))
            factors[-1][1][tuple(barred)] = 0
    return [2] * count, factors + [([v], rng.uniform(0.1, 1, 2)) for v in range(count)]


def queens(rng):
    """Weights so small that no product of them fits a float."""
    gaps = abs(np.arange(10)[:, None] - np.arange(10))
    return [10] * 10, [
        ([a, b], ~np.isin(gaps, [0, b - a]) * rng.uniform(0.5, 1, gaps.shape) * 1e-40)
        for a, b in itertools.combinations(range(10), 2)
    ]


def mixed(rng):
    """Uneven tables with a few zeros, on so few variables that only drawn thresholds branch."""
    cards, factors = rng.integers(2, 4, size=16).tolist(), []
    planted = rng.integers(cards)
    for _ in range(40):
        scope = rng.choice(len(cards), rng.integers(2, 4), replace=False)
        table = rng.uniform(0.1, 1, [cards[v] for v in scope])
        table[rng.random(table.shape) < 0.15] = 0
        table[tuple(planted[scope])] = 1
        factors.append((scope.tolist(), table))
    return cards, factors


def solutions(cards, factors):
    """Every assignment of positive weight, as rows, and their log weights."""
    rows, logs, order = np.zeros((1, len(cards)), np.int8), np.zeros(1), set()

    def closed_by(v):
        return [factor for factor in factors if v in factor[0] and order | {v} >= {*factor[0]}]

    while len(order) < len(cards):
        v = max(sorted(set(range(len(cards))) - order), key=lambda v: len(closed_by(v)))
        rows, logs = np.repeat(rows, cards[v], 0), np.repeat(logs, cards[v])
        rows[:, v] = np.arange(len(rows)) % cards[v]
        for scope, table in closed_by(v):
            weights = table[tuple(rows[:, scope].T)]
            rows, logs = rows[weights > 0], logs[weights > 0] + np.log(weights[weights > 0])
        order.add(v)
    return rows, logs


def markov(cards, factors):
    return rc.Model.markov(dict(enumerate(map(range, cards))), factors)


@pytest.mark.parametrize(("make", "seed"), [(clauses, 0), (clauses, 1), (clauses, 2), (queens, 3)])
def test_every_simplified_query_matches_the_listed_solutions(make, seed):
    rng = np.random.default_rng(seed)
    cards, factors = make(rng)
    likelihood = rng.uniform(0.1, 1, cards[0])
    rows, logs = solutions(cards, [*factors, ([0], likelihood)])
    total, evidence = np.logaddexp.reduce(logs), {0: rc.Likelihood(likelihood)}
    engine = rc.Engine(
        markov(cards, factors), threads=1 + seed % 2, memory=[None, "48MB"][seed // 2]
    )

    def posterior(*variables):
        table = np.zeros([cards[v] for v in variables])
        np.add.at(table, tuple(rows[:, variables].T), np.exp(logs - total))
        return table

    plan = engine.plan("marginals", evidence=evidence)
    assert plan.conditioned and plan.operations < 1e9
    assert engine.log_evidence(evidence=evidence) == pytest.approx(total, abs=1e-9)
    for variable, table in engine.marginals(evidence=evidence).items():
        np.testing.assert_allclose(table.values, posterior(variable), rtol=1e-9)
    some = [*plan.conditioned[:2], min(set(range(len(cards))) - set(plan.conditioned))]
    joint = posterior(*some)
    np.testing.assert_allclose(engine.joint(some, evidence=evidence).values, joint, rtol=1e-9)

    states, log_weight = engine.mpe(evidence=evidence)
    assert list(states.values()) == rows[logs.argmax()].tolist()
    assert log_weight == pytest.approx(logs.max(), abs=1e-9)
    states, log_weight = engine.marginal_map(some, evidence=evidence)
    assert joint[tuple(states[v] for v in some)] == joint.max()
    assert log_weight == pytest.approx(total + math.log(joint.max()), abs=1e-9)

    drawn = np.array(list(engine.sample(4000, seed, evidence=evidence).values())).T
    assert {*map(tuple, drawn.tolist())} <= {*map(tuple, rows.tolist())}
    for pair in itertools.combinations(range(len(cards)), 2):
        counts = np.zeros([cards[v] for v in pair])
        np.add.at(counts, tuple(drawn[:, pair].T), 1)
        np.testing.assert_allclose(counts / len(drawn), posterior(*pair), atol=0.04)


def test_counts_that_change_their_way_match_the_listed_solutions(request):
    """About one draw in forty has a count start again with advice."""
    request.addfinalizer(lambda: rc._native.draw_thresholds(0))
    for seed in range(1, 400):
        cards, factors = mixed(np.random.default_rng(seed))
        rows, logs = solutions(cards, factors)
        total = np.logaddexp.reduce(logs)
        shares = np.exp(logs - total)
        rc._native.draw_thresholds(seed)
        engine = rc.Engine(markov(cards, factors), threads=1 + seed % 2)
        assert engine.log_evidence() == pytest.approx(total, abs=1e-9)
        for v, table in engine.marginals().items():
            expected = np.bincount(rows[:, v], shares, cards[v])
            np.testing.assert_allclose(table.values, expected, rtol=1e-9)
        expected = np.bincount(rows[:, 0] * cards[1] + rows[:, 1], shares, cards[0] * cards[1])
        np.testing.assert_allclose(engine.joint([0, 1]).values.ravel(), expected, rtol=1e-9)
        drawn = np.array(list(engine.sample(10, seed).values())).T
        assert all((rows == sample).all(axis=1).any() for sample in drawn)


def test_a_conflict_that_only_splitting_reveals_is_impossible():
    pairs = itertools.combinations(range(14), 2)
    # Five colours cannot serve a clique, but no single choice shows it.
    engine = rc.Engine(markov([5] * 14, [(pair, 1 - np.eye(5)) for pair in pairs]))
    assert engine.plan("log_evidence").operations < 1e9
    assert engine.log_evidence() == -math.inf
    with pytest.raises(rc.ImpossibleEvidence):
        engine.marginals()


def test_a_saved_branching_plan_is_reused(tmp_path):
    """An engine with more memory that plans afresh claims more of it."""
    model = markov(*queens(np.random.default_rng(0)))
    engine = rc.Engine(model, threads=1, memory="30MB")
    plan = engine.plan("log_evidence")
    assert plan.method == "reduced(branching)"
    plan.save(tmp_path / "plan")
    assert rc.Engine(model, threads=1).plan("log_evidence").peak_bytes != plan.peak_bytes
    again = rc.Engine(model, threads=1, plans=[rc.load_plan(tmp_path / "plan")])
    assert again.plan("log_evidence").to_dict() == plan.to_dict()
    assert again.log_evidence() == pytest.approx(engine.log_evidence(), rel=1e-13)


def test_a_branching_plan_ends_the_tradeoff():
    engine = rc.Engine(markov(*queens(np.random.default_rng(0))), threads=1)
    plan = engine.plan("log_evidence")
    assert engine.tradeoff("log_evidence", points=3)[-1].to_dict() == plan.to_dict()


@pytest.mark.parametrize("threads", [1, 2])
def test_parts_that_a_few_variables_join_are_counted_apart(threads):
    """At most one of a block, and one hub, may be on. A hub bars half of its block."""
    blocks, size, apart = 6, 40, np.array([[1, 1], [1, 0]])
    factors = []
    for block in range(blocks):
        members = range(blocks + block * size, blocks + (block + 1) * size)
        factors += [(pair, apart) for pair in itertools.combinations(members, 2)]
        factors += [((block, v), apart) for v in members[::2]]
    factors += [(pair, apart) for pair in itertools.combinations(range(blocks), 2)]
    engine = rc.Engine(markov([2] * blocks * (size + 1), factors), threads=threads)
    off, on = size + 1, size // 2 + 1
    total = off**blocks + blocks * on * off ** (blocks - 1)
    assert engine.plan("marginals").method == "reduced(branching)"
    assert engine.log_evidence() == pytest.approx(math.log(total), rel=1e-12)
    assert engine.marginals()[0][1] == pytest.approx(on * off ** (blocks - 1) / total, rel=1e-12)


def test_a_tiny_posterior_is_not_rounded_to_zero():
    cards, factors = queens(np.random.default_rng(0))

    def share(weight):
        corner = ([0], [weight] + [1] * 9)
        return rc.Engine(markov(cards, [*factors, corner])).marginals()[0][0] / weight

    assert share(1e-240) == pytest.approx(share(1e-20), rel=1e-9)

"""Models with many zeros, too large to enumerate.

Family marginals and `top_k` never simplify, so they check the queries that do.
"""

import itertools

import numpy as np
import pytest
import rcinfer as rc
from rcinfer.generators import pedigree
from small_models import binary


def circuit(seed, inputs=30, gates=150):
    """Random gates with noisy readings and a few forced outputs: long chains of implications."""
    rng = np.random.default_rng(seed)
    factors = [([wire], rng.uniform(0.2, 1, 2)) for wire in range(inputs + gates)]
    wires = list(rng.integers(2, size=inputs))
    for gate in range(inputs, inputs + gates):
        first, second = rng.choice(gate, 2, replace=False)
        truth = rng.integers(2, size=(2, 2))
        factors.append(([first, second, gate], np.eye(2)[truth]))
        wires.append(truth[wires[first], wires[second]])
    evidence = {wire: wires[wire] for wire in rng.choice(range(inputs, len(wires)), 4)}
    return rc.Model.markov(binary(range(len(wires))), factors), evidence


def with_evidence_built_in(model, evidence):
    """The engine simplifies sooner when there is no evidence to reuse a plan for."""
    factors = [(table.variables, table.values) for table in model.factors.values()]
    factors += [([v], np.equal(model.states(v), state)) for v, state in evidence.items()]
    return rc.Model.markov({v: model.states(v) for v in model.variables}, factors)


def weight_of(model, states):
    tables = model.factors.values()
    return sum(np.log(table[tuple(states[v] for v in table.variables)]) for table in tables)


@pytest.mark.parametrize("seed", [0, 2, 3])
@pytest.mark.parametrize("make", [circuit, lambda seed: pedigree(8, 40, 6, seed=seed)])
def test_simplified_queries_agree_with_plain_ones(make, seed):
    model = with_evidence_built_in(*make(seed))
    engine = rc.Engine(model)
    assert engine.plan("marginals").operations < engine.plan("family_marginals").operations / 2
    families, marginals = engine.family_marginals(), engine.marginals()
    assert engine.log_evidence() == pytest.approx(families.log_evidence, abs=1e-9)
    for table in families.values():
        last = table.values.reshape(-1, table.values.shape[-1]).sum(0)
        np.testing.assert_allclose(marginals[table.variables[-1]], last, rtol=0, atol=1e-10)
    best = engine.mpe()
    assert best.log_weight == pytest.approx(engine.top_k(1)[0].log_weight)
    assert best.log_weight == pytest.approx(weight_of(model, best.states))


def test_a_clique_tied_by_pairs_of_clauses_is_cheap():
    implies = [[1, 1], [0, 1]]
    factors = [(pair, implies) for pair in itertools.permutations(range(60), 2)]
    engine = rc.Engine(rc.Model.markov(binary(range(60)), [*factors, ([7], [1, 3])]))
    assert engine.plan("marginals").operations < 1e6
    assert engine.log_evidence() == pytest.approx(np.log(4))
    assert engine.marginals()[59][1] == pytest.approx(0.75)
    assert set(engine.mpe().states.values()) == {1}
    samples = np.array(list(engine.sample(2000, seed=0).values()))
    assert (samples == samples[0]).all() and samples.mean() == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize(("states", "method"), [(12, "reduced(direct)"), (64, "direct")])
def test_a_state_that_is_dead_in_every_table_is_dropped_where_that_pays(states, method):
    """Without it, the first clique has 0.59 of its entries, and the second 0.94."""
    size = 6 if states == 12 else 4
    pairs = list(itertools.combinations(range(size), 2))
    tables = np.random.default_rng(0).uniform(0.5, 1, (len(pairs), states, states))
    tables[:, 0] = tables[:, :, 0] = 0
    variables = dict.fromkeys(range(size), range(states))
    model = rc.Model.markov(variables, zip(pairs, tables, strict=True))
    engine = rc.Engine(model)
    assert engine.plan("marginals").method == method
    family = engine.family_marginals()[0].values
    np.testing.assert_allclose(engine.marginals()[0].values, family.sum(1), rtol=1e-10)

"""Grids whose weights are so strong that their runs underflow, against sums of logs."""

import numpy as np
import pandas as pd
import pytest
import rcinfer as rc
from pytest import approx
from small_models import flat, grid, least_memory

ROWS, COLUMNS = 6, 12


def strong_grid(spread, zeros, seed):
    model, rng = grid(ROWS, COLUMNS), np.random.default_rng(seed)
    tables = {}
    for key, table in model.factors.items():
        weights = np.exp(rng.normal(0, spread, table.values.shape).clip(-700, 700))
        # The first entry stays, so that some assignment is possible.
        weights.flat[1:] *= rng.random(weights.size - 1) >= zeros
        tables[key] = weights
    return model.with_tables(tables)


def log_weight(model, evidence, combine=np.logaddexp):
    """Eliminates the variables column by column."""
    with np.errstate(divide="ignore"):
        factors = [(table.variables, np.log(table.values)) for table in model.factors.values()]
    factors += [((v,), np.where(np.arange(2) == s, 0, -np.inf)) for v, s in evidence.items()]
    for variable in np.arange(ROWS * COLUMNS).reshape(ROWS, -1).T.flat:
        bucket = [factor for factor in factors if variable in factor[0]]
        factors = [factor for factor in factors if variable not in factor[0]]
        scope = sorted({v for variables, _ in bucket for v in variables})
        logs = sum(
            table.transpose(np.argsort(own)).reshape([2 if v in own else 1 for v in scope])
            for own, table in bucket
        )
        logs = combine.reduce(logs, axis=scope.index(variable))
        factors.append(([v for v in scope if v != variable], logs))
    return float(sum(table for _, table in factors))


@pytest.fixture(autouse=True)
def usual_thresholds_afterwards():
    yield
    rc._native.draw_thresholds(0)


@pytest.mark.parametrize("zeros", [0, 0.1])
@pytest.mark.parametrize("spread", [30, 50, 80, 150])
def test_strong_grids(spread, zeros, tmp_path):
    model = strong_grid(spread, zeros, seed=spread)
    total, best = log_weight(model, {}), log_weight(model, {}, np.maximum)
    logs = np.array([[log_weight(model, {v: s}) for s in (0, 1)] for v in model.variables])
    frame = pd.DataFrame({0: [0, 1, 0, 1], 40: [0, 0, 1, 1]})
    scores = [log_weight(model, dict(row)) for _, row in frame.iterrows()]
    for seed in range(12):
        rc._native.draw_thresholds(seed)
        options = {"threads": 1 + seed % 3}
        if seed % 2:
            least = least_memory(model, "marginals", **options)
            options |= {"memory": 3 * least, "spill": tmp_path, "disk": "1 MB"}
        engine = rc.Engine(model, **options)
        assert engine.log_evidence() == approx(total, rel=1e-13)
        assert engine.mpe().log_weight == approx(best, rel=1e-13)
        # Relative, so that a tiny marginal must be right, and an impossible state zero.
        marginals = flat(engine.marginals())
        np.testing.assert_allclose(marginals, np.exp(logs - total).ravel(), 1e-9, 1e-320)
        assert not marginals[logs.ravel() == -np.inf].any()
        engine = rc.Engine(model, threads=options["threads"])
        assert engine.score_samples(frame).tolist() == approx(scores, rel=1e-13)
        for variable, states in engine.sample(50, seed).items():
            assert logs[variable, list(states)].min() > total - 25

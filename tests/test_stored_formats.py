"""Plans, checkpoints and pickles that released versions wrote must keep opening.

The files in `stored/` are never rewritten. A new format version adds its own, which
`stored_cases.py` writes.
"""

import gzip
import itertools
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import rcinfer as rc
from stored_cases import CHECKPOINTS, FILTERS, PICKLED, PLANS, STORED, figures, filter_after

EVIDENCE = {0: 1}


def model():
    """A clique too wide for its budget, with a copied variable for simplification to find."""
    pairs = itertools.combinations(range(26), 2)
    factors = [((a, b), np.array([[1, 2 + a % 3], [1 + b % 4, 3]]) / 2) for a, b in pairs]
    factors += [((v, v + 26), np.eye(2)) for v in range(8)]
    factors += [((v + 26, b), np.array([[1, 2], [3, 1]])) for v in range(8) for b in range(8, 26)]
    return rc.Model.markov(dict.fromkeys(range(34), (0, 1)), factors)


def engine(**options):
    return rc.Engine(model(), threads=1, **options)


@pytest.mark.parametrize("path", sorted(STORED.glob("*.plan")), ids=lambda path: path.name)
def test_a_stored_plan_is_reused(path):
    plan = rc.load_plan(path)
    reusing = engine(memory="200KB", plans=[plan], seed=1)
    assert plan.conditioned
    assert reusing.plan("log_evidence", evidence=EVIDENCE).conditioned == plan.conditioned
    expected = engine().log_evidence(evidence=EVIDENCE)
    assert reusing.log_evidence(evidence=EVIDENCE) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("path", sorted(STORED.glob("*.checkpoint")), ids=lambda path: path.name)
def test_a_stored_checkpoint_resumes(path, tmp_path):
    resumed = engine(checkpoint=shutil.copy(path, tmp_path)).marginals(evidence=EVIDENCE)
    for variable, expected in engine().marginals(evidence=EVIDENCE).items():
        np.testing.assert_allclose(resumed[variable].values, expected.values, atol=1e-10)
    assert not list(tmp_path.iterdir())


def stored(kind):
    paths = sorted(STORED.glob(f"version-*/*.{kind}.gz"))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{name_of(p)}")


def name_of(path):
    return path.name.partition(".")[0]


def unpacked(path, folder):
    target = folder / path.stem
    target.write_bytes(gzip.decompress(path.read_bytes()))
    return target


def stored_figures(path):
    return json.loads(path.with_name("figures.json").read_text())[path.stem]


def assert_same(actual, expected):
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-9)
    elif isinstance(expected, rc.Assignment):
        assert actual.states == expected.states
        assert_same(actual.log_weight, expected.log_weight)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, rc.Table):
        assert actual.variables == expected.variables
        assert_same(actual.values, expected.values)
    elif hasattr(expected, "log_evidence"):
        assert list(actual) == list(expected)
        assert_same([*actual.values()], [*expected.values()])
        assert_same(actual.log_evidence, expected.log_evidence)
    else:
        np.testing.assert_allclose(actual, expected, rtol=1e-9)


def assert_right(case, answer):
    fresh = rc.Engine(case.model(), threads=1, memory="64MB")
    if case.task != "sample":
        return assert_same(answer, case.answer(fresh))
    # Another plan draws other samples from the same seed, so only their distribution is known.
    count, marginals = case.arguments[0], fresh.marginals(evidence=case.evidence)
    assert_same(answer.log_evidence, marginals.log_evidence)
    for variable, table in marginals.items():
        assert len(answer[variable]) == count
        chance = table.values[1]
        spread = np.sqrt(chance * (1 - chance) / count)
        assert abs(np.mean(answer[variable]) - chance) <= 5 * spread + (spread > 0) / count


def test_the_first_version_has_a_file_for_every_case():
    kinds = {"plan": PLANS, "checkpoint": CHECKPOINTS, "pickle": ["engine"], "filter": FILTERS}
    for kind, cases in kinds.items():
        assert {*map(name_of, STORED.glob(f"version-1/*.{kind}.gz"))} == {*cases}


@stored("plan")
def test_every_kind_of_plan_opens_and_serves(path, tmp_path):
    case, plan = PLANS[name_of(path)], rc.load_plan(unpacked(path, tmp_path))
    assert figures(plan) == stored_figures(path)
    reusing = case.engine(tmp_path, plans=[plan], seed=7)
    reused = case.plan(reusing)
    assert (reused.width, reused.conditioned) == (plan.width, plan.conditioned)
    assert bool(reused.disk_bytes) == bool(plan.disk_bytes)
    if name_of(path).startswith(("flat", "frame")):
        assert case.plan(case.engine(tmp_path)).width < plan.width
    if name_of(path) == "branching":
        assert reused.operations == plan.operations
    if name_of(path) == "hopeless":
        with pytest.raises(rc.TooExpensive):
            case.answer(reusing)
    else:
        assert_right(case, case.answer(reusing))


@stored("checkpoint")
def test_every_kind_of_checkpoint_resumes(path, tmp_path):
    case, reports = CHECKPOINTS[name_of(path)], []
    resuming = case.engine(tmp_path, checkpoint=unpacked(path, tmp_path), progress=reports.append)
    assert_right(case, case.answer(resuming))
    # A run that started again would report its early part.
    done = [report.fraction for report in reports if report.stage == "running"]
    assert all(fraction >= case.stop_at for fraction in done)
    assert not any(tmp_path.iterdir())


@stored("pickle")
def test_a_pickled_engine_keeps_its_model_options_and_plan(path):
    engine = pickle.loads(gzip.decompress(path.read_bytes()))
    assert (engine.memory, engine.time_limit) == (3_000_000, 500)
    assert engine.model.variables == PICKLED.model().variables
    assert PICKLED.plan(engine).width == stored_figures(path)["width"]
    assert_right(PICKLED, PICKLED.answer(engine))


@stored("filter")
def test_a_pickled_filter_goes_on_from_its_step(path):
    follower, steps = pickle.loads(gzip.decompress(path.read_bytes())), FILTERS[name_of(path)]
    fresh = filter_after(steps)
    assert follower.steps == steps
    # The second finding leaves only the state that had become too unlikely to see.
    for evidence in [{"Y": 0}, {"S": 1}]:
        assert_same(follower.update(evidence), fresh.update(evidence))

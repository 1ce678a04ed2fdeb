"""Options, errors, results and plans, as a user meets them."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import rcinfer as rc
from pytest import approx
from small_models import binary, chain, clique, flat, grid, least_memory, model_t


@pytest.fixture
def engine():
    return rc.Engine(model_t())


@pytest.mark.parametrize(
    ("memory", "expected"),
    [("512MB", 512_000_000), ("1.5 KiB", 1536), ("2gib", 2**31), ("4096", 4096), (1e6, 10**6)],
)
def test_memory_sizes(memory, expected):
    assert rc.Engine(model_t(), memory=memory).memory == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"memory": "plenty"}, "memory"),
        ({"memory": -1}, "memory"),
        ({"memory": float("nan")}, "memory"),
        ({"threads": 0}, "threads"),
        ({"seed": -1}, "seed"),
        ({"plan_time": -1}, "plan.time"),
        ({"time_limit": float("nan")}, "time.limit"),
        ({"disk": "1GB"}, "spill"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(rc.ArgumentError, match=cause):
        rc.Engine(model_t(), **options)


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"c": "c0"}, "did you mean 'C'"),
        ({"C": "c00"}, "did you mean 'c0'"),
        ({"C": {"c0", "c7"}}, "no state 'c7'"),
        ({"C": None}, "'C' is of type NoneType"),
        ({"C": {"c0": 0.8, "c1": 0.2}}, "'C' is of type dict"),
        ({"C": "yes"}, r"it has 'c0', 'c1'\)$"),
        ({"C": [0.5, 0.5]}, "Likelihood"),
        ({"C": rc.Likelihood([1, 2, 3])}, "'C'"),
        ([("C", "c0")], "mapping"),
        (pd.Series(["c0", "c1"], index=["C", "C"]), "'C'"),
    ],
)
def test_bad_evidence(engine, evidence, message):
    with pytest.raises(rc.EvidenceError, match=message):
        engine.marginals(evidence=evidence)


@pytest.mark.parametrize("weights", [[-1, 2], [np.nan, 1], [np.inf, 1], [[1, 2]], {0: 1}, "ab"])
def test_bad_likelihoods(weights):
    with pytest.raises(rc.EvidenceError, match="likelihood"):
        rc.Likelihood(weights)


@pytest.mark.parametrize(
    ("task", "argument"),
    [
        ("joint", ["A", "A"]),
        ("marginal_map", ["A", "A"]),
        ("top_k", 0),
        ("sample", -1),
        ("plan", "x"),
    ],
)
def test_bad_arguments(engine, task, argument):
    with pytest.raises(rc.Error) as refusal:
        getattr(engine, task)(argument)
    assert isinstance(refusal.value, ValueError)


@pytest.mark.parametrize("task", ["marginals", "joint", "marginal_map"])
def test_evidence_in_place_of_variables_is_refused(engine, task):
    with pytest.raises(rc.ArgumentError, match="evidence="):
        getattr(engine, task)({"C": "c0"})


@pytest.mark.parametrize(
    "options", [{"time_limit": "1h"}, {"plan_time": "1"}, {"threads": 1.5}, {"plans": ["a.plan"]}]
)
def test_an_option_of_the_wrong_type_is_named(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        rc.Engine(model_t(), **options)


def test_a_count_beyond_the_budget_is_refused(engine):
    with pytest.raises(rc.BudgetError):
        engine.sample(2**62)


def test_top_k_stops_at_what_is_possible(engine):
    assert len(engine.top_k(1000)) == 12


def test_evidence_may_be_a_series_or_hold_numpy_integers(engine):
    assert engine.log_evidence(evidence=pd.Series({"C": "c0"})) == approx(np.log(0.244))
    assert rc.Engine(chain(3)).marginals(evidence={np.int64(1): np.uint8(0)})[1][0] == 1


def test_every_call_that_takes_evidence_takes_a_series_and_refuses_a_list(engine):
    model, rows = engine.model, pd.DataFrame({"A": ["a0"]})
    for call in (
        lambda seen: engine.score_samples(rows, evidence=seen).tolist(),
        lambda seen: rc.find_order(model, seen, iterations=0).order,
        lambda seen: rc.DTree.search(model, evidence=seen).evidence,
    ):
        assert call(pd.Series({"C": "c0"})) == call({"C": "c0"})
        with pytest.raises(rc.EvidenceError, match="mapping"):
            call(["C"])


def test_results_are_mappings_of_tables_that_the_caller_owns(engine):
    marginals = engine.marginals(["B", "A", "B"])
    assert list(marginals) == ["B", "A"]
    assert "C" not in marginals and marginals.get("C") is None
    marginals["B"].values[:] = 0
    assert marginals.to_dict()["A"] == approx({"a0": 0.3, "a1": 0.7})
    assert engine.marginals(["B", "A"])["B"]["b2"] == approx(0.5)
    assert pickle.loads(pickle.dumps(marginals)) == marginals
    assert list(engine.marginals("A")) == ["A"]


def test_samples_follow_their_seed(engine):
    first, again, other = (pd.DataFrame(engine.sample(50, seed)) for seed in (1, 1, 2))
    assert first.shape == (50, 3) and set(first["B"]) == {"b0", "b1", "b2"}
    assert first.equals(again) and not first.equals(other)
    assert pd.DataFrame(engine.sample(0)).shape == (0, 3)


@pytest.mark.parametrize("task", ["log_evidence", "marginals", "mpe"])
def test_the_budget_error_names_the_least_memory_that_would_do(task):
    model = grid(4)
    needed = least_memory(model, task)
    getattr(rc.Engine(model, memory=needed, threads=1), task)()
    with pytest.raises(rc.BudgetError, match=str(needed)):
        getattr(rc.Engine(model, memory=needed - 1, threads=1), task)()


def test_an_expensive_query_is_refused_with_its_plan():
    engine = rc.Engine(clique(70), plan_time=0)
    with pytest.raises(rc.TooExpensive) as refusal:
        engine.log_evidence()
    assert refusal.value.plan.seconds > engine.time_limit
    assert pickle.loads(pickle.dumps(refusal.value)).plan.width == engine.plan("log_evidence").width


def test_a_plan_takes_the_arguments_of_its_query(engine):
    assert engine.plan("joint", ["A", "B"], evidence={"C": "c0"}).operations > 0
    assert engine.plan("sample", n=10_000).peak_bytes > engine.plan("sample", 1).peak_bytes
    assert "peak memory" in str(engine.plan("top_k", k=2))
    with pytest.raises(TypeError, match="variables"):
        engine.plan("joint")


def planned(method):
    """A plan for a query that suits that method."""
    pairs, options = list(itertools.combinations(range(45), 2)), {"memory": "1GB", "threads": 1}
    match method:
        case "direct":
            return rc.Engine(model_t()).plan("marginals")
        case "top_k(direct)":
            return rc.Engine(model_t()).plan("top_k", 3)
        case "reduced(direct)":
            ties = rc.Model.markov(binary(range(45)), [(pair, np.eye(2)) for pair in pairs])
            return rc.Engine(ties, **options).plan("marginals")
        case "reduced(branching)":
            gaps = abs(np.arange(10)[:, None] - np.arange(10))
            safe = [((a, b), ~np.isin(gaps, [0, b - a])) for a, b in pairs if b < 10]
            queens = rc.Model.markov(dict.fromkeys(range(10), range(10)), safe)
            return rc.Engine(queens, **options).plan("log_evidence")
        case "groups(direct)":
            child = [[[0.9, 0.1], [0.4, 0.6]], [[0.3, 0.7], [0.2, 0.8]]]
            cpts = {v: ([], [0.5, 0.5]) for v in range(45)} | {str(p): (p, child) for p in pairs}
            return rc.Engine(rc.Model.bayesian(binary(cpts), cpts), **options).plan("marginals")
        case "rows":
            cells = np.where(np.random.default_rng(0).random((20, 30)) < 0.2, None, 1)
            return rc.Engine(clique(30), **options).plan("score_samples", pd.DataFrame(cells))


@pytest.mark.parametrize(
    ("method", "is_estimate"),
    [
        ("direct", False),
        ("top_k(direct)", False),
        ("reduced(direct)", False),
        ("groups(direct)", False),
        ("reduced(branching)", True),
        ("rows", True),
    ],
)
def test_a_plan_names_its_method_and_says_if_it_is_an_estimate(method, is_estimate, tmp_path):
    plan = planned(method)
    plan.save(tmp_path / "a.plan")
    for each in (plan, rc.load_plan(tmp_path / "a.plan")):
        assert (each.method, each.is_estimate) == (method, is_estimate)
        assert method in str(each) and ("from a sample" in str(each)) == is_estimate


def test_a_saved_plan_is_reused(tmp_path):
    model, path = grid(10), tmp_path / "grid.plan"
    poor = rc.Engine(model, order=np.random.default_rng(0).permutation(100)[:40])
    poor.plan("marginals", evidence={0: 0}).save(path)
    plan = rc.load_plan(path)
    engine, fresh = rc.Engine(model, plans=[plan]), rc.Engine(model)
    assert engine.plan("marginals", evidence={0: 1}).operations == plan.operations
    assert fresh.plan("marginals", evidence={0: 1}).operations < plan.operations
    assert flat(engine.marginals(evidence={0: 1})) == approx(flat(fresh.marginals(evidence={0: 1})))


def test_a_foreign_or_damaged_plan_is_refused(tmp_path):
    path = tmp_path / "grid.plan"
    rc.Engine(grid(4)).plan("marginals").save(path)
    with pytest.raises(rc.Error, match="other variables"):
        rc.Engine(chain(16), plans=[rc.load_plan(path)])
    stored = path.read_bytes()
    for damaged in (b"", stored[:-9], stored[:40] + bytes([stored[40] ^ 1]) + stored[41:]):
        path.write_bytes(damaged)
        with pytest.raises(rc.FormatError, match=r"grid\.plan"):
            rc.load_plan(path)


def test_new_tables_keep_plans_and_options():
    engine = rc.Engine(model_t(), memory="1MB")
    engine.marginals()
    changed = engine.with_tables({"A": [0.0, 1.0]})
    assert changed.memory == engine.memory
    assert len(changed._native.plans(given=False)) == 1
    assert (changed.marginals()["A"]["a0"], engine.marginals()["A"]["a0"]) == approx((0, 0.3))


def test_marginals_may_be_unpickled_at_any_address():
    buffers, engine = [], rc.Engine(grid(3))
    data = pickle.dumps(engine.marginals(), protocol=5, buffer_callback=buffers.append)
    odd = [memoryview(bytearray(1) + buffer.raw())[1:] for buffer in buffers]
    assert odd and pickle.loads(data, buffers=odd) == engine.marginals()


def test_an_engine_is_pickled_with_its_plans():
    engine = rc.Engine(grid(5), memory="1MB", progress=lambda _: None)
    expected = engine.marginals()
    copy = pickle.loads(pickle.dumps(engine))
    assert (copy.memory, len(copy._native.plans(given=False))) == (10**6, 1)
    assert copy.marginals() == expected


@pytest.mark.parametrize("task", ["log_evidence", "marginals"])
def test_more_memory_never_costs_time(task):
    curve = rc.tradeoff(grid(12), task, evidence={0: 0}, points=6, threads=1)
    memory, seconds = [plan.peak_bytes for plan in curve], [plan.seconds for plan in curve]
    assert len(curve) >= 3
    assert memory == sorted(set(memory))
    assert seconds == sorted(seconds, reverse=True)
    assert len(str(curve).splitlines()) == len(curve) + 1


def test_progress_tells_the_time_remaining_and_can_stop_a_run():
    def watch(progress):
        if progress.stage == "running" and progress.remaining:
            raise InterruptedError(progress)

    with pytest.raises(InterruptedError) as stop:
        rc.Engine(clique(36), memory="1MB", plan_time=0, progress=watch).log_evidence()
    (progress,) = stop.value.args
    assert 0 < progress.fraction < 1
    assert str(progress).endswith("left")

"""On a real cluster of processes, on loopback."""

import itertools
import json
import math
import os

import numpy as np
import pandas as pd
import pytest
import rcinfer as rc
from distributed import Client, LocalCluster
from pytest import approx
from rcinfer.cli import main
from small_models import clique, copy_model, flat, grid

SEEN = {0: 1, 5: rc.Likelihood([1, 3])}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster,
        Client(cluster) as client,
    ):
        client.wait_for_workers(2)
        yield client


def engines(client, model, **options):
    options = {"memory": "256KiB", "threads": 1, "plan_time": 0, **options}
    return rc.Engine(model, **options), rc.Engine(model, client=client, **options)


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_a_conditioned_query_is_shared_among_the_workers(client, monkeypatch):
    # Left to itself, Dask may give every task to the worker that is quicker just now.
    submit, turns = client.submit, itertools.cycle(client.nthreads())
    monkeypatch.setattr(client, "submit", lambda *a, **k: submit(*a, workers=[next(turns)], **k))
    local, remote = engines(client, clique(22))
    before = tasks_done(client)
    marginals, expected = remote.marginals(evidence=SEEN), local.marginals(evidence=SEEN)
    assert flat(marginals) == approx(flat(expected), abs=1e-12)
    assert marginals.log_evidence == approx(expected.log_evidence)
    done = [count - before[worker] for worker, count in tasks_done(client).items()]
    assert min(done) > 0 and sum(done) > 4


def test_the_workers_plan_a_long_query_that_has_been_simplified(client, monkeypatch):
    monkeypatch.setattr(rc._running.cluster, "_LONG_SECONDS", 0.0)
    model = clique(30).with_tables(dict.fromkeys([0, 57, 110, 159], np.eye(2)))
    local, remote = engines(client, model, plan_time=None, memory="1MiB")
    assert local.plan("marginals").method == "reduced(direct)"
    before = sum(tasks_done(client).values())
    assert flat(remote.marginals()) == approx(flat(local.marginals()), abs=1e-12)
    assert sum(tasks_done(client).values()) > before + 8


def test_each_worker_makes_its_own_estimate(client):
    model = clique(24)
    local, remote = rc.Engine(model), rc.Engine(model, client=client, memory=1, threads=1)
    found = remote.anytime("marginals", evidence=SEEN, time=0.6)
    exact = local.marginals(evidence=SEEN)
    assert found.lower <= exact.log_evidence <= found.upper
    assert flat(found.value) == approx(flat(exact), abs=min(1, 7 * found.error))
    best = remote.anytime("mpe", evidence=SEEN, time=0.6)
    assert best.lower - 1e-9 <= local.mpe(evidence=SEEN).log_weight <= best.upper
    assert best.value.log_weight == approx(best.lower)


def test_evidence_may_be_a_series(client):
    local, remote = engines(client, grid(3))
    seen = pd.Series({0: 1, 4: 0})
    assert remote.log_evidence(evidence=seen) == approx(local.log_evidence(evidence=seen))


def test_every_query_gives_the_local_answer(client):
    def answers(engine):
        ranked = [
            engine.mpe(evidence=SEEN),
            engine.marginal_map(range(12), evidence=SEEN),
            *engine.top_k(3, evidence=SEEN),
        ]
        numbers = [
            [engine.log_evidence(evidence=SEEN), *(best.log_weight for best in ranked)],
            engine.joint([9, 1], evidence=SEEN).values.ravel(),
            flat(engine.family_marginals(evidence=SEEN)),
            flat(engine.gradients(evidence=SEEN)),
        ]
        return [best.states for best in ranked], np.concatenate(numbers)

    (states, numbers), remote = map(answers, engines(client, clique(19)))
    assert remote == (states, approx(numbers))


def test_impossible_cases_and_impossible_evidence(client):
    local, remote = engines(client, clique(20).with_tables(dict.fromkeys([0, 40], 1 - np.eye(2))))
    assert flat(remote.marginals()) == approx(flat(local.marginals()))
    assert remote.log_evidence(evidence={0: 0, 1: 0}) == -math.inf
    with pytest.raises(rc.ImpossibleEvidence):
        remote.marginals(evidence={0: 0, 1: 0})


def test_rows_are_shared_and_come_back_in_order(client):
    local, remote = engines(client, grid(4))
    rows = pd.DataFrame(local.sample(500, 0))[[0, 3, 6, 9, 12]]
    pd.testing.assert_frame_equal(remote.predict_proba(rows), local.predict_proba(rows))
    assert flat(remote.expected_counts(rows)) == approx(flat(local.expected_counts(rows)))
    with pytest.raises(rc.ImpossibleEvidence, match="row 70 "):
        rows = pd.DataFrame({"A": 0, "B": np.arange(99) == 70})
        rc.Engine(copy_model(), client=client).expected_counts(rows)


def test_an_ordering_search_keeps_the_best_of_its_seeds(client):
    options = {"method": "igvo", "iterations": 3, "threads": 1}
    costs = [rc.find_order(grid(12), seed=seed, **options).log2_cost for seed in (0, 1)]
    assert rc.find_order(grid(12), client=client, **options).log2_cost == min(costs)


def test_the_scheduler_flag(client, tmp_path, capsys):
    model, path = clique(20), tmp_path / "clique.uai"
    model.save(path)
    flags = ["--memory", "256KiB", "--json", "--scheduler", client.scheduler.address]
    assert main(["query", str(path), "0", *flags]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["log_evidence"] == approx(rc.Engine(model).log_evidence())


def test_the_default_budget_follows_the_workers_limit():
    limit, model = 10**9, grid(3)
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1"}
    with Client(memory_limit=limit, dashboard_address="127.0.0.1:0", **options) as limited:
        limited.wait_for_workers(1)
        remote = rc.Engine(model, client=limited)
        assert 2**24 < remote.memory < limit / 2
        assert remote.log_evidence() == approx(rc.Engine(model).log_evidence())
        assert rc.Engine(model, client=limited, memory=2 * limit).memory == 2 * limit

        def budgets(sent):
            engines = [sent, rc.Engine(sent.model), rc.Engine(sent.model, memory=2 * limit)]
            return [engine.memory for engine in engines]

        sent, made, chosen = limited.submit(budgets, rc.Engine(model)).result()
        assert 2**24 < sent < limit / 4 and 2**24 < made < limit / 4 and chosen == 2 * limit


def test_a_worker_that_dies_changes_nothing(client):
    victims = []

    def kill(progress):
        if progress.stage == "running" and progress.fraction > 0.1 and victims:
            os.kill(victims.pop(), 9)

    _, remote = engines(client, clique(27), progress=kill)
    expected = remote.log_evidence()
    victims.append(min(client.run(os.getpid).values()))
    assert remote.log_evidence() == expected
    assert not victims

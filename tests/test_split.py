"""How a query is split for a cluster. The tasks run in this process, at its drawn thresholds."""

import math
import pickle
from concurrent.futures import Future

import numpy as np
import pytest
import rcinfer as rc
from brute_force import log_sum, networks
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from rcinfer._running import cluster
from rcinfer._running.engines import Request
from small_models import clique, flat, grid, least_memory


class InProcess:
    """Stands in for a Dask client, and notes the function of each task."""

    def __init__(self, threads=2):
        self.threads, self.tasks = threads, []

    def nthreads(self):
        return {"worker": self.threads}

    def run(self, *_, **__):
        return {}

    def cancel(self, _):
        pass

    def submit(self, job, *arguments, pure):
        self.tasks.append(getattr(job, "func", job))
        arguments = [one.result() if isinstance(one, Future) else one for one in arguments]
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(job))(*arguments))))
        return future


@pytest.fixture(autouse=True)
def usual_thresholds_afterwards():
    yield
    rc._native.draw_thresholds(0)


@pytest.fixture
def every_run_is_long(monkeypatch):
    monkeypatch.setattr(cluster, "_LONG_SECONDS", 0.0)


@pytest.mark.parametrize("long_seconds", [0.0, math.inf])
@given(network=networks(), thresholds=st.integers(1, 2**32), data=st.data())
def test_any_split_gives_the_answer_of_brute_force(
    monkeypatch, long_seconds, network, thresholds, data
):
    monkeypatch.setattr(cluster, "_LONG_SECONDS", long_seconds)
    rc._native.draw_thresholds(thresholds)
    model, seen = network.model, {"evidence": network.evidence}
    asked = data.draw(
        st.lists(st.sampled_from(model.variables), min_size=1, max_size=4, unique=True)
    )
    client, extra = (
        InProcess(data.draw(st.integers(1, 3))),
        data.draw(st.sampled_from([0, 512, 10**8])),
    )

    def ask(task, *arguments):
        memory = extra + least_memory(model, task, *arguments, **seen)
        engine = rc.Engine(model, memory=memory, threads=1, time_limit=None, client=client)
        return getattr(engine, task)(*arguments, **seen)

    def close(expected):
        return approx(expected, rel=1e-9, abs=1e-290)

    assert ask("log_evidence") == approx(network.log_evidence, abs=1e-9)
    if network.log_evidence == -math.inf:
        with pytest.raises(rc.ImpossibleEvidence):
            ask("marginals")
        return
    for variables in (model.variables, asked):
        expected = np.concatenate([network.posterior([v]) for v in variables])
        assert flat(ask("marginals", variables)) == close(expected)
    if network.scopes and not network.noisy:  # drawn thresholds may call a family too wide
        expected = np.concatenate([network.posterior(scope).ravel() for scope in network.scopes])
        assert flat(ask("family_marginals")) == close(expected)
    assert ask("joint", asked).values == close(network.posterior(asked))
    for best, logs in (
        (ask("mpe"), network.logs),
        (ask("marginal_map", asked), log_sum(network.logs, asked)),
    ):
        assert [logs.max(), logs[tuple(best.states.values())]] == approx(
            [best.log_weight] * 2, abs=1e-9
        )


@pytest.mark.parametrize("memory", ["1MiB", "1GiB"])
def test_the_cases_of_a_dense_model_repeat_next_to_nothing(memory):
    engine = rc.Engine(clique(30), memory=memory, threads=1, plan_time=0)
    split = engine._native.split(Request("log_evidence", None, None), 2, 1.0, False, None)
    assert split.cases >= 16
    assert split.cases * split.plan.operations < 1.05 * engine.plan("log_evidence").operations


def test_a_long_model_is_not_cut_into_cases_that_each_repeat_it():
    engine = rc.Engine(grid(300, 16), threads=1, order=range(300 * 16))
    split = engine._native.split(Request("log_evidence", None, None), 2, 1.0, False, None)
    assert engine.plan("log_evidence").operations > 3e8 and split.cases == 1


def test_the_workers_search_once_for_a_long_run(every_run_is_long):
    client, model = InProcess(3), clique(20)
    engine = rc.Engine(model, memory="64KiB", threads=1, client=client)
    for state in (0, 1):
        expected = rc.Engine(model).log_evidence(evidence={0: state})
        assert engine.log_evidence(evidence={0: state}) == approx(expected)
    assert client.tasks.count(cluster._rival) == 3 * (cluster._BRIEF_SEARCHES + 1)
    assert client.tasks.count(cluster._run_case) > 2


def test_a_plan_is_refused_only_after_the_workers_have_searched():
    client = InProcess()
    with pytest.raises(rc.TooExpensive) as refusal:
        rc.Engine(clique(48), memory="1GiB", threads=1, time_limit=3, client=client).log_evidence()
    assert refusal.value.plan.seconds > 3
    assert cluster._rival in client.tasks and cluster._run_case not in client.tasks


def test_samples_do_not_depend_on_the_cluster(every_run_is_long):
    options = {"memory": "1GiB", "threads": 1}
    local = rc.Engine(grid(16), **options).sample(5, seed=1)
    remote = rc.Engine(grid(16), client=InProcess(), **options).sample(5, seed=1)
    np.testing.assert_array_equal(list(remote.values()), list(local.values()))

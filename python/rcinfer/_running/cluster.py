"""Queries and ordering searches on a Dask cluster.

The core splits a query into cases and merges their answers. Dask schedules the cases, and redoes
those of a worker that dies.
"""

from __future__ import annotations

import math
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from rcinfer import _native
from rcinfer._base.progress import Tracker
from rcinfer._evidence import respelled
from rcinfer._plan import Plan
from rcinfer._running import engines
from rcinfer._running.engines import Request, Settings
from rcinfer.model import Model

if TYPE_CHECKING:
    from distributed import Client, Future

Result = TypeVar("Result")

_POLL_SECONDS = 0.1


class Cluster:
    """One engine's use of a client. The model and each set of plans reach a worker once."""

    def __init__(
        self, client: Client, model: Model, engine: _native.Engine, settings: Settings
    ) -> None:
        self.client, self._model, self._engine, self._settings = client, model, engine, settings
        self._remote_model: Future | None = None
        self._remote_engine: tuple[bytes, Future] | None = None

    def share_of(self, rows: int) -> int:
        """How many rows make one task."""
        return math.ceil(rows / (slots(self.client) * _native.CASES_PER_SLOT))

    def portable(self, request: Request) -> Request:
        """With its evidence in the model's own names."""
        return request._replace(evidence=respelled(self._model, request.evidence))

    def run(self, request: Request, tracker: Tracker | None) -> _native.Answer:
        """Like a native engine, it holds the query to its own time limit."""
        tracker = tracker or Tracker(None)
        tracker.time_limit = min(tracker.time_limit, self._settings.time_limit)
        request = self.portable(request)
        threads = slots(self.client)
        split = self._engine.split(request, threads, tracker)
        tracker.plan = plan = Plan(split.plan, split.cases)
        plan._refuse_over(tracker.time_limit, min(threads, split.cases))
        jobs = (partial(_run_case, request, split.variables, case) for case in range(split.cases))

        def counted(answers: Iterator[Any]) -> Iterator[_native.Answer | None]:
            for done in range(split.cases):
                tracker.span = (done / split.cases, (done + 1) / split.cases)
                yield next(answers)

        with closing(self._results(jobs, plan, tracker)) as answers:
            return self._engine.merged(request, counted(answers))

    def answers(self, requests: Iterable[Request], plan: Plan, tracker: Tracker) -> Iterator[Any]:
        return self._results((partial(_run, request) for request in requests), plan, tracker)

    def _results(self, jobs: Iterator[Any], plan: Plan, tracker: Tracker) -> Generator[Any]:
        """In the order of `jobs`, whichever finishes first. `plan` spares the workers a search."""
        remote = self.remote(plan)
        # Bound into its job, a request is opaque to Dask, which looks for keys in arguments.
        futures = (self.client.submit(job, remote, pure=False) for job in jobs)
        waiting = deque(islice(futures, slots(self.client) * _native.CASES_PER_SLOT))
        try:
            while waiting:
                _wait(waiting[0], tracker)
                waiting.extend(islice(futures, 1))
                yield waiting.popleft().result()
        finally:
            if waiting:
                self.client.cancel(list(waiting))

    def remote(self, *plans: Plan) -> Future:
        """The workers' engine. As a task, it is rebuilt if every copy is lost."""
        if self._remote_model is None:
            self._remote_model = _sent(self.client, self._model._native)
        known = [*self._engine.plans(given=True), *(plan._native for plan in plans)]
        state = pickle.dumps((self._settings, known))
        if self._remote_engine is None or self._remote_engine[0] != state:
            engine = self.client.submit(WorkerEngine, self._remote_model, state, pure=False)
            self._remote_engine = state, engine
        return self._remote_engine[1]


class WorkerEngine:
    """A native engine that Dask can pickle, to pass it from one worker to another."""

    def __init__(self, model: _native.Model, state: bytes) -> None:
        self._arguments = model, state
        self.native, _ = engines.start(model, *pickle.loads(state))

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerEngine, self._arguments


def with_each_seed(
    client: Client, search: Callable[..., Result], subject: object, first_seed: int
) -> list[Result]:
    """`search(subject, seed=...)` on each worker thread, with seeds that count up."""
    sent, seeds = _sent(client, subject), range(first_seed, first_seed + slots(client))
    searches = [client.submit(partial(search, seed=seed), sent, pure=False) for seed in seeds]
    return list(client.gather(searches))


def slots(client: Client) -> int:
    """The workers' threads."""
    return max(1, int(sum(client.nthreads().values())))


def _sent(client: Client, value: object) -> Future:
    return client.submit(pickle.loads, pickle.dumps(value), pure=False)


def _wait(future: Future, tracker: Tracker) -> None:
    from distributed import wait

    # Report before each task too, or a run of many short tasks would show no progress.
    tracker("running", 0.0)
    while not future.done():
        with suppress(TimeoutError):
            wait(future, timeout=_POLL_SECONDS)
        tracker("running", 0.0)


def _run(request: Request, engine: WorkerEngine) -> _native.Answer:
    # An array that was unpickled in place may lie at any address.
    cells = np.require(request.cells, requirements=["C", "A"])
    return engine.native.run(request._replace(cells=cells), None)


def _run_case(
    request: Request, variables: list[int], case: int, engine: WorkerEngine
) -> _native.Answer | None:
    return engine.native.run_case(request, variables, case)

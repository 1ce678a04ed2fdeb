"""Queries and ordering searches on a Dask cluster.

The core splits a query into cases and merges their answers. The client plans only briefly, which
tells how long a search the run is worth, and the workers make that search side by side. Dask
schedules the tasks, and redoes those of a worker that dies.
"""

from __future__ import annotations

import math
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import count, islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from rcinfer import _native
from rcinfer._base.progress import Tracker
from rcinfer._evidence import respelled
from rcinfer._plan import Plan
from rcinfer._running import engines
from rcinfer._running.engines import Request, Settings
from rcinfer.errors import BudgetError, TooExpensive
from rcinfer.model import Model

if TYPE_CHECKING:
    from distributed import Client, Future

Result = TypeVar("Result")

_POLL_SECONDS = 0.1
# The workers wait while the client plans, so it takes only this share of the longest searches.
_BRIEF_SHARE = 0.02
# Each worker thread makes so many of those too: on a dense model, seeds gain more than length does.
_BRIEF_SEARCHES = 2
# A run that would keep the workers busy for so long is worth a full search, and a shorter one less.
_LONG_SECONDS = 300.0


class _Split(NamedTuple):
    """The `plan` is for one case."""

    variables: list[int]
    cases: int
    plan: _native.Plan

    @staticmethod
    def of(native: _native.Split) -> _Split:
        return _Split(native.variables, native.cases, native.plan)

    def seconds(self, threads: int) -> float:
        """Without this machine's measured pace, so that a seed fixes the plan."""
        return math.ceil(self.cases / threads) * self.plan.assumed_seconds


class Cluster:
    """One engine's use of a client. The model and each set of plans reach a worker once."""

    def __init__(
        self, client: Client, model: Model, engine: _native.Engine, settings: Settings
    ) -> None:
        self.client, self._model, self._engine, self._settings = client, model, engine, settings
        self._remote_model: Future | None = None
        self._remote_engine: tuple[bytes, Future] | None = None
        self._searched: tuple[bytes, _Split] | None = None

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
        request, threads = self.portable(request), slots(self.client)
        first, is_final = self._first_split(request, threads, tracker)
        cluster, split = self, _Split.of(first)
        if smaller := first.smaller():
            model, asked = smaller
            engine = self._engine.with_model(model)
            cluster = Cluster(self.client, Model(model), engine, self._settings)
            request = Request(request.task, asked, None)
        if not is_final:
            split = self._best_split(cluster, request, split, threads, tracker)
        try:
            answer = cluster._in_cases(request, split, threads, tracker)
        except BudgetError:
            if split.cases == 1:
                raise
            # One case may need more than the case that was planned, and than the whole.
            whole = _Split([], 1, cluster._engine.plan(request, tracker))
            answer = cluster._in_cases(request, whole, threads, tracker)
        return first.restored(answer) if smaller else answer

    def answers(self, requests: Iterable[Request], plan: Plan, tracker: Tracker) -> Iterator[Any]:
        jobs = (partial(_run, request) for request in requests)
        return self._results(jobs, self.remote(plan), tracker)

    def _first_split(
        self, request: Request, threads: int, tracker: Tracker
    ) -> tuple[_native.Split, bool]:
        """The client's own, and whether that has had all the search that it will get."""
        engine, settings = self._engine, self._settings
        is_left_to_us = settings.plan_time is None and settings.order is None
        # Samples follow the plan, so theirs may not depend on the workers.
        if is_left_to_us and request.task != "sample" and not engine.plans(given=True):
            # A refusal must rest on a full search, and the workers look only for programs.
            with suppress(BudgetError):
                brief = engine.split(request, threads, _BRIEF_SHARE, False, tracker)
                if not brief.plan.is_estimate:
                    return brief, False
        return engine.split(request, threads, 1.0, False, tracker), True

    def _best_split(
        self, cluster: Cluster, request: Request, first: _Split, threads: int, tracker: Tracker
    ) -> _Split:
        """The workers search with seeds of their own: briefly, and then for as long as pays."""
        key = pickle.dumps((first, threads))
        if self._searched is not None and self._searched[0] == key:
            return self._searched[1]
        # A plan that would be refused gets a full search first.
        long, best = min(_LONG_SECONDS, tracker.time_limit), first
        seeded = (self._settings._replace(seed=seed) for seed in count(self._settings.seed + 1))
        for each, most in ((_BRIEF_SEARCHES, _BRIEF_SHARE), (1, 1.0)):
            share = best.seconds(threads) / long if best.seconds(threads) < long else 1.0
            if share <= 2 * _BRIEF_SHARE:
                break
            tracker.plan = Plan(best.plan, best.cases)
            arguments = request, threads, min(share, most)
            jobs = (partial(_rival, *arguments, own) for own in islice(seeded, each * threads))
            found = filter(None, self._results(jobs, cluster._sent_model(), tracker, False))
            best = min([best, *found], key=lambda split: split.seconds(threads))
        if best.plan.method == "direct":  # any other may hold only for these values
            self._searched = key, best
        return best

    def _in_cases(
        self, request: Request, split: _Split, threads: int, tracker: Tracker
    ) -> _native.Answer:
        tracker.plan = plan = Plan(split.plan, split.cases)
        plan._refuse_over(tracker.time_limit, min(threads, split.cases))
        jobs = (partial(_run_case, request, split.variables, case) for case in range(split.cases))

        def counted(answers: Iterator[Any]) -> Iterator[_native.Answer | None]:
            for done in range(split.cases):
                tracker.span = (done / split.cases, (done + 1) / split.cases)
                yield next(answers)

        with closing(self._results(jobs, self.remote(plan), tracker)) as answers:
            return self._engine.merged(request, counted(answers))

    def _results(
        self, jobs: Iterator[Any], subject: Future, tracker: Tracker, is_run: bool = True
    ) -> Generator[Any]:
        """`job(subject)` in the order of `jobs`, whichever finishes first."""
        report = partial(tracker, "running", 0.0) if is_run else partial(tracker, "planning", None)
        # Bound into its job, a request is opaque to Dask, which looks for keys in arguments.
        futures = (self.client.submit(job, subject, pure=False) for job in jobs)
        waiting = deque(islice(futures, slots(self.client) * _native.CASES_PER_SLOT))
        try:
            while waiting:
                _wait(waiting[0], report)
                waiting.extend(islice(futures, 1))
                yield waiting.popleft().result()
        finally:
            if waiting:
                self.client.cancel(list(waiting))

    def _sent_model(self) -> Future:
        if self._remote_model is None:
            self._remote_model = _sent(self.client, self._model._native)
        return self._remote_model

    def remote(self, *plans: Plan) -> Future:
        """The workers' engine, whose `plans` spare it a search.

        As a task, it is rebuilt if every copy is lost.
        """
        known = [*self._engine.plans(given=True), *(plan._native for plan in plans)]
        state = pickle.dumps((self._settings, known))
        if self._remote_engine is None or self._remote_engine[0] != state:
            engine = self.client.submit(WorkerEngine, self._sent_model(), state, pure=False)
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


def _wait(future: Future, report: Callable[[], None]) -> None:
    from distributed import wait

    # Report before each task too, or a run of many short tasks would show no progress.
    report()
    while not future.done():
        with suppress(TimeoutError):
            wait(future, timeout=_POLL_SECONDS)
        report()


def _rival(
    request: Request, threads: int, share: float, settings: Settings, model: _native.Model
) -> _Split | None:
    engine, _ = engines.start(model, settings, ())
    try:
        return _Split.of(engine.split(request, threads, share, True, None))
    except (BudgetError, TooExpensive):
        return None


def _run(request: Request, engine: WorkerEngine) -> _native.Answer:
    # An array that was unpickled in place may lie at any address.
    cells = np.require(request.cells, requirements=["C", "A"])
    return engine.native.run(request._replace(cells=cells), None)


def _run_case(
    request: Request, variables: list[int], case: int, engine: WorkerEngine
) -> _native.Answer | None:
    return engine.native.run_case(request, variables, case)

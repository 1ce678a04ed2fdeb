"""Queries on a model."""

from __future__ import annotations

import inspect
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_args

from rcinfer import _native, _results
from rcinfer._arrays.active import Active
from rcinfer._base.checks import as_count, as_seconds, check_client
from rcinfer._base.names import Name
from rcinfer._base.progress import ProgressOption, Tracker, reported
from rcinfer._base.text import parse_size
from rcinfer._diagnosis.conflict import explain
from rcinfer._diagnosis.impact import impact
from rcinfer._diagnosis.information import information
from rcinfer._diagnosis.sensitivity import Sensitivity, sensitivity
from rcinfer._estimate import Estimate
from rcinfer._evidence import Evidence, respelled
from rcinfer._plan import DEFAULT_POINTS, Plan, Tradeoff
from rcinfer._results import Assignment, Marginals, Samples, Tables
from rcinfer._rows import frames
from rcinfer._rows.rows import Rows
from rcinfer._running import anytime, engines
from rcinfer._running.arguments import Task, Variables, distinct, listed, request_for
from rcinfer._running.engines import Request, Settings
from rcinfer._running.importance import Importance, importance
from rcinfer._running.row_query import RowQuery
from rcinfer._running.runner import Runner
from rcinfer.errors import ArgumentError, ImpossibleEvidence, suggest
from rcinfer.model import Model, Values
from rcinfer.table import Table, shaped_table

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_TIME_LIMIT = 86_400.0

Frame = TypeVar("Frame")
Result = TypeVar("Result")


class Engine:
    """Answers exact queries on a model, within a memory budget.

    An engine holds no evidence between calls, may be shared by threads, and reuses its plans.
    Every query takes `evidence=`: `{variable: state}`, `{variable: {state, ...}}` for "one of
    these", or `{variable: Likelihood(weights)}`. Every log is natural.

    Args:
        memory: Bytes, or text such as "512MB" or "2GiB". It bounds all that running queries
            allocate, on all threads. By default, half of what the process may still use.
        threads: By default, every CPU that the process may use.
        seed: For the planner's search.
        plan_time: Seconds to search for each new plan. By default, effort follows the cost.
        time_limit: Seconds for each call, planning included. Beyond them it raises `TooExpensive`.
        order: An elimination order to use instead of searching.
        progress: True to show progress on standard error, or a function that takes a `Progress`.
        plans: Plans made earlier for this model.
        spill: A directory for caches on disk.
        disk: How much they may take there.
        checkpoint: A file from which an interrupted run resumes.
        client: A Dask client, on whose workers queries run. `memory` is then per worker.
    """

    __slots__ = ("__weakref__", "_model", "_native", "_progress", "_runner", "_settings")

    def __init__(
        self,
        model: Model,
        *,
        memory: float | str | None = None,
        threads: int | None = None,
        seed: int = 0,
        plan_time: float | None = None,
        time_limit: float | None = DEFAULT_TIME_LIMIT,
        order: Iterable[Name] | None = None,
        progress: ProgressOption = None,
        plans: Iterable[Plan] = (),
        spill: str | os.PathLike[str] | None = None,
        disk: float | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        client: Client | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"Engine takes a Model, such as load(path), not {type(model).__name__}")
        check_client(client)
        if (spill is None) != (disk is None):
            raise ArgumentError("spill (a directory) and disk (its size) must be given together")
        if spill is not None and client is None and not os.path.isdir(spill):
            raise ArgumentError(f"spill must be a directory, and {os.fspath(spill)!r} is none")
        if checkpoint is not None and client is not None:
            raise ArgumentError("a run on a cluster cannot keep a checkpoint")
        settings = Settings(
            None if memory is None else parse_size(memory, "memory"),
            None if threads is None else as_count(threads, "threads", least=1),
            as_count(seed, "seed") if seed else 0,
            None if plan_time is None else as_seconds(plan_time, "plan_time"),
            math.inf if time_limit is None else as_seconds(time_limit, "time_limit"),
            None if order is None else listed(getattr(order, "order", order)),
            None if spill is None or disk is None else (spill, parse_size(disk, "disk")),
            checkpoint,
        )
        given = map(_native_plan, plans)
        native, settings = engines.start(model._native, settings, given, client)
        self._use(Runner(model, native, settings, client), progress)

    @property
    def model(self) -> Model:
        return self._model

    @property
    def memory(self) -> int:
        """The budget in force, in bytes."""
        return self._native.memory

    @property
    def time_limit(self) -> float:
        return float(self._settings.time_limit)

    def log_evidence(self, *, evidence: Evidence = None) -> float:
        """log P(e), or log Z in a Markov network; `-inf` for impossible evidence."""
        return self._run(Request("log_evidence", None, evidence)).log_evidence.item()

    def marginals(
        self, variables: Variables | None = None, *, evidence: Evidence = None
    ) -> Marginals:
        """The posterior of each of `variables`, by default of all. Observed ones are one-hot."""
        asked = None if variables is None else distinct(variables)
        answer = self._run(Request("marginals", asked, evidence))
        return Marginals(self._model, asked, answer.values, answer.log_evidence.item(), evidence)

    def family_marginals(self, *, evidence: Evidence = None) -> Tables:
        """The posterior over each factor's variables, keyed like `model.factors`."""
        return self._by_factor("family_marginals", evidence)

    def gradients(self, *, evidence: Evidence = None) -> Tables:
        """The derivative of log P(e) by every table entry, keyed like `model.factors`."""
        return self._by_factor("gradients", evidence)

    def joint(self, variables: Variables, *, evidence: Evidence = None) -> Table:
        """The joint posterior of `variables`, with its axes in that order."""
        asked = listed(variables)
        values = self._run(Request("joint", asked, evidence)).values
        return shaped_table(asked, tuple(map(self._model.states, asked)), values)

    def mpe(self, *, evidence: Evidence = None) -> Assignment:
        """The most probable states of all variables."""
        return self._best(Request("mpe", None, evidence))[0]

    def top_k(self, k: int, *, evidence: Evidence = None) -> list[Assignment]:
        """The `k` most probable assignments, best first; fewer if no more are possible."""
        return self._best(Request("top_k", as_count(k, "k", least=1), evidence))

    def marginal_map(self, variables: Variables, *, evidence: Evidence = None) -> Assignment:
        """The most probable states of `variables`, with all others summed out."""
        asked = listed(variables)
        return self._best(Request("marginal_map", asked, evidence), asked)[0]

    def sample(self, n: int, seed: int | None = None, *, evidence: Evidence = None) -> Samples:
        """`n` exact, independent samples from the posterior."""
        seed = int.from_bytes(os.urandom(7)) if seed is None else as_count(seed, "seed")
        with Tracker(None, self.time_limit) as tracker:
            answer = self._run(Request("sample", (as_count(n, "n"), seed), evidence))
            return _results.samples(self._model, answer, n, lambda: tracker("running", None))

    def importance(
        self,
        variable: Name,
        state: Name = "failed",
        *,
        evidence: Evidence = None,
        active: Active = None,
    ) -> dict[Name, Importance]:
        """How much each two-state root bears on the posterior of `variable` being in `state`.

        Setting a root replaces any finding on it. A measure is NaN if it is 0 / 0, or if its
        setting makes the evidence impossible. `active` names the roots' active states, as in gates.
        """

        def passes(runner: Runner, tracker: Tracker, seen: Evidence) -> dict[Name, Importance]:
            def run(request: Request, tables: Mapping[Name, Values]) -> _native.Answer:
                own = runner.with_model(runner.model.with_tables(tables)) if tables else runner
                return own.run(request, tracker)

            return importance(runner.model, run, variable, state, seen, active)

        return self._in_passes(passes, evidence)

    def information(
        self, variable: Name, candidates: Variables | None = None, *, evidence: Evidence = None
    ) -> dict[Name, float]:
        """Each candidate's mutual information with `variable`, in nats, largest first.

        That is how much observing it is expected to lower the entropy of `variable`. The candidates
        are by default all variables. Those with a finding, and `variable` itself, are left out.
        """
        asked = self._model.variables if candidates is None else distinct(candidates)
        return self._in_passes(information, evidence, variable, asked)

    def impact(self, variable: Name, *, evidence: Evidence = None) -> dict[Name, Table]:
        """For each observed variable, the posterior of `variable` without that one finding."""
        return self._in_passes(impact, evidence, variable)

    def sensitivity(self, variable: Name, state: Name, *, evidence: Evidence = None) -> Sensitivity:
        """The derivative of the posterior of `state` by each CPT entry, keyed like `model.factors`.

        The rest of the entry's row changes in proportion, or equally where it is all zero.
        """
        return self._in_passes(sensitivity, evidence, variable, state)

    def predict_proba(
        self, frame: Frame, variables: Variables | None = None, *, evidence: Evidence = None
    ) -> Frame:
        """Posteriors for each row, in columns `VARIABLE_STATE`; NaN in an impossible row.

        A pandas or polars frame holds evidence in each row, and an empty cell is unobserved.
        `variables` are by default those without a column. `evidence` applies to every row.
        """
        rows, query = self._on_rows("predict_proba", frame, variables, evidence)
        return cast(Frame, rows.numbers(query.titles(), query.posteriors()))

    def predict(
        self, frame: Frame, variables: Variables | None = None, *, evidence: Evidence = None
    ) -> Frame:
        """Each row's marginal MAP of `variables`; missing values in an impossible row."""
        rows, query = self._on_rows("predict", frame, variables, evidence)
        return cast(Frame, rows.labels(query.variables, query.best_states()))

    def score_samples(self, frame: Any, *, evidence: Evidence = None) -> Any:
        """A series of log P(row)."""
        rows, query = self._on_rows("score_samples", frame, None, evidence)
        return rows.series("log_evidence", query.scores())

    def expected_counts(
        self, frame: Any, weights: Any = None, *, evidence: Evidence = None
    ) -> Tables:
        """Family marginals summed over rows. Its `log_evidence` is the sum of log P(row).

        `weights` say how often each row counts: a number for each, or the title of their column.
        """
        rows, query = self._on_rows("expected_counts", frame, None, evidence, weights)
        try:
            return query.counts()
        except ImpossibleEvidence as error:
            explain(error, self._runner, evidence, rows.findings(error.row or 0))
            raise

    def anytime(self, task: Task, *args: Any, time: float = 10.0, **kwargs: Any) -> Estimate:
        """Within `time` seconds, the exact answer or else an estimate between certain bounds.

        `task` is "log_evidence", "marginals", "mpe" or "marginal_map", and is followed by that
        query's own arguments. Ctrl-C ends the call, which returns what it has.
        """
        if task not in anytime.TASKS:
            raise ArgumentError(f"anytime serves {', '.join(anytime.TASKS)}, and not {task!r}")
        request, _ = self._request(task, args, kwargs)
        seconds = min(as_seconds(time, "time"), self.time_limit)
        return anytime.estimate(self._runner, request, seconds, self._progress)

    def plan(self, task: Task, *args: Any, **kwargs: Any) -> Plan:
        """The cost of the query named `task`, which is followed by that query's own arguments."""
        request, runs = self._request(task, args, kwargs)
        return Plan(reported(self._progress, self._native.plan, request), runs)

    def tradeoff(
        self, task: Task, *args: Any, points: int = DEFAULT_POINTS, **kwargs: Any
    ) -> Tradeoff:
        """Up to `points` plans for a query, from the least budget to an ample one."""
        request, runs = self._request(task, args, kwargs)
        points = as_count(points, "points", least=2)
        plans = reported(self._progress, self._native.tradeoff, request, points)
        return Tradeoff(Plan(plan, runs) for plan in plans)

    def with_tables(self, tables: Mapping[Any, Values]) -> Engine:
        """An engine for `model.with_tables(tables)`, with this one's options and plans."""
        engine = Engine.__new__(Engine)
        engine._use(self._runner.with_model(self._model.with_tables(tables)), self._progress)
        return engine

    def __getstate__(self) -> tuple[Any, ...]:
        # A client or a progress callback belongs to its process, and stays behind.
        given, made = self._native.plans(given=True), self._native.plans(given=False)
        return self._model, tuple(self._settings), self._progress is True, given, *made

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        model, settings, progress, given, *made = state
        native, settings = engines.start(model._native, Settings(*settings), given)
        for plan in made:
            native.add_plan(plan, given=False)
        self._use(Runner(model, native, settings, None), progress)

    def __repr__(self) -> str:
        return f"Engine({self._model!r}, memory={self.memory})"

    def _use(self, runner: Runner, progress: ProgressOption) -> None:
        self._runner, self._progress = runner, progress
        self._model, self._native, self._settings = runner.model, runner.native, runner.settings

    def _run(self, request: Request) -> _native.Answer:
        try:
            # A tiny query would notice one more call.
            if not self._progress:
                return self._runner.answer(request, None)
            return reported(self._progress, self._runner.answer, request)
        except ImpossibleEvidence as error:
            explain(error, self._runner, request.evidence)
            raise

    def _in_passes(
        self, call: Callable[..., Result], evidence: Evidence, *arguments: Any
    ) -> Result:
        """A call of several queries, which share the time limit."""
        try:
            with Tracker(self._progress, self.time_limit) as tracker:
                return call(self._runner, tracker, respelled(self._model, evidence), *arguments)
        except ImpossibleEvidence as error:
            explain(error, self._runner, evidence)
            raise

    def _by_factor(self, task: str, evidence: Evidence) -> Tables:
        answer = self._run(Request(task, None, evidence))
        return Tables(self._model, answer.values, answer.log_evidence.item(), answer.omitted)

    def _best(self, request: Request, variables: Sequence[Name] | None = None) -> list[Assignment]:
        return _results.assignments(self._model, self._run(request), variables)

    def _on_rows(
        self,
        task: str,
        frame: Any,
        variables: Variables | None,
        evidence: Evidence,
        weights: Any = None,
    ) -> tuple[frames.Frame, RowQuery]:
        rows = frames.wrap(frame, self._model, weights)
        return rows, self._row_query(task, rows, variables, evidence)

    def _row_query(
        self, task: str, rows: Rows, variables: Variables | None, evidence: Evidence
    ) -> RowQuery:
        asked = None if variables is None else distinct(variables)
        tracker = Tracker(self._progress, self.time_limit)
        return self._runner.on_rows(task, rows, tracker, asked, evidence)

    def _request(self, task: str, args: Any, kwargs: Any) -> tuple[Request, float]:
        """What the named query would ask of the core, and how many times."""
        if task not in get_args(Task):
            raise ArgumentError(f"there is no query {task!r}{suggest(task, get_args(Task))}")
        given = inspect.signature(getattr(self, task)).bind(*args, **kwargs).arguments
        if "frame" in given:
            names = "variables", "evidence", "weights"
            _, query = self._on_rows(task, given["frame"], *map(given.get, names))
            _, request, plan = next(query.slices())
            return request, plan._runs
        return request_for(task, given), 1.0


def tradeoff(model: Model, task: Task = "marginals", *args: Any, **kwargs: Any) -> Tradeoff:
    """Predicted time against memory for the query named `task`.

    Takes that query's own arguments, `points`, and the `Engine` options that bear on planning:
    `threads`, `seed`, `plan_time`, `order` and `progress`.
    """
    names = {"threads", "plan_time", "order", "progress", *(("seed",) if task != "sample" else ())}
    options = {name: kwargs.pop(name) for name in names & kwargs.keys()}
    return Engine(model, **options).tradeoff(task, *args, **kwargs)


def _native_plan(plan: Plan) -> _native.Plan:
    if not isinstance(plan, Plan):
        raise TypeError(f"plans holds Plans, such as load_plan(path), not {plan!r}")
    return plan._native

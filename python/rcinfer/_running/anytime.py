"""Runs `anytime`, here or on each thread of a cluster, and joins what those have found."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rcinfer import _native, _results
from rcinfer._base.progress import ProgressOption, Stage, Tracker
from rcinfer._estimate import Estimate, Mark
from rcinfer._running.cluster import Cluster, WorkerEngine, slots
from rcinfer._running.engines import Request
from rcinfer._running.runner import Runner

if TYPE_CHECKING:
    from distributed import Event

TASKS = ("log_evidence", "marginals", "mpe", "marginal_map")

# A cluster's workers stop so many seconds early, or this share of the time, for their results to
# come back.
_RETURN_SECONDS, _RETURN_SHARE = 0.05, 0.03
# A worker asks the scheduler this often whether it should stop.
_ASK_SECONDS = 0.2
# With less time than this, reaching the workers would take most of it.
_LEAST_SHARED = 0.5
# The mean is trusted if shares with this much of the weight are, and none is so many errors away.
_LEAST_TRUSTED, _DISAGREEMENT = 0.75, 5

Report = Callable[[Stage, float | None, float | None, float | None], None]


class Outcome(NamedTuple):
    """The core's estimate."""

    answer: _native.Answer
    lower: float
    upper: float
    error: float
    exact: bool
    interrupted: bool
    history: Sequence[tuple[float, float, float, float]]
    is_founded: bool


def estimate(
    runner: Runner, request: Request, seconds: float, progress: ProgressOption
) -> Estimate:
    model, engine, cluster = runner.model, runner.native, runner.cluster
    start = time.monotonic()
    with Tracker(progress) as tracker:

        def report(_: Stage, __: float | None, ___: float | None, gap: float | None) -> None:
            done = (time.monotonic() - start) / seconds if seconds else 1.0
            tracker("running", min(done, 1.0), None, gap)

        if cluster is None or seconds < _LEAST_SHARED:
            found = Outcome(*engine.anytime(request, seconds, 0, report if progress else None))
        else:
            found = _on_cluster(engine, cluster, cluster.portable(request), seconds, report)
    answer, asked = found.answer, request.argument
    value: object
    if request.task == "log_evidence":
        value = answer.log_evidence.item()
    elif request.task == "marginals":
        log = answer.log_evidence.item()
        value = _results.Marginals(model, asked, answer.values, log, request.evidence)
    else:
        (value,) = _results.assignments(model, answer, asked)
    history = tuple(map(Mark._make, found.history))
    return Estimate(request.task, value, *found[1:6], history, found.is_founded)


def _on_cluster(
    engine: _native.Engine, cluster: Cluster, request: Request, seconds: float, report: Report
) -> Outcome:
    """Each thread of each worker makes an estimate of its own. So does the client, which alone
    tries for the exact answer, and still has a result if the workers are busy or lost."""
    from distributed import Event, wait

    start, client = time.monotonic(), cluster.client
    margin = max(_RETURN_SECONDS, _RETURN_SHARE * seconds)
    # This finds any fault in the request before it is sent, and spares an easy one the journey.
    first = Outcome(*engine.anytime(request, margin, 0, None))
    if first.exact or first.interrupted:
        return first
    stop, remote, since = Event(client=client), cluster.remote(), time.monotonic() - start
    job = partial(_share, request, seconds - since - margin, time.time() + seconds - since - margin)
    shares = range(1, slots(client) + 1)
    futures = [client.submit(partial(job, share), remote, stop, pure=False) for share in shares]

    def finished() -> list[Outcome]:
        return [future.result() for future in futures if future.status == "finished"]

    def watch(*progress: Any) -> None:
        report(*progress)
        if any(one.exact for one in finished()):
            raise KeyboardInterrupt

    try:
        left = max(0.0, start + seconds - margin - time.monotonic())
        own = Outcome(*engine.anytime(request, left, 0, watch))
    finally:
        stop.set()
    if not own.exact and not any(one.exact for one in finished()):
        try:
            with suppress(TimeoutError):
                wait(futures, timeout=3 * _ASK_SECONDS if own.interrupted else margin)
        except KeyboardInterrupt:
            own = own._replace(interrupted=True)
    found = [own, *finished()]
    client.cancel(futures)
    for at, one in enumerate(found):
        marks = map(Mark._make, one.history)
        found[at] = one._replace(history=[m._replace(seconds=since + m.seconds) for m in marks])
    joined = _joined(first, found)
    return joined._replace(interrupted=own.interrupted and not joined.exact)


def _share(
    request: Request, seconds: float, end: float, share: int, engine: WorkerEngine, stop: Event
) -> Outcome:
    """`end` is by the client's clock. It tells how late the task starts, if the clocks agree."""
    asked = time.monotonic()

    def report(*_: Any) -> None:
        nonlocal asked
        if time.monotonic() > asked + _ASK_SECONDS:
            asked = time.monotonic()
            if stop.is_set():
                raise KeyboardInterrupt

    left = end - time.time()
    seconds = left if 0 <= left <= seconds else seconds
    return Outcome(*engine.native.anytime(request, seconds, share, report))


def _joined(first: Outcome, shares: Sequence[Outcome]) -> Outcome:
    """The tightest bounds of them all, with the best assignment or the mean of the `shares`."""
    found, history = [first, *shares], []
    lower, upper = -math.inf, math.inf
    for seconds, low, high, value in sorted(mark for one in found for mark in one.history):
        lower, upper = max(lower, min(low, upper)), min(upper, max(high, lower))
        history.append((seconds, lower, upper, min(max(value, lower), upper)))
    best = max(found, key=lambda one: (one.exact, one.lower))
    if best.exact:
        lower = upper = value = best.lower
    elif best.answer.log_weights.size:
        value = lower
    else:
        answer, error = _mean([one for one in shares if one.is_founded] or [first], lower, upper)
        best, value = best._replace(answer=answer, error=error), answer.log_evidence.item()
        best = best._replace(is_founded=any(one.is_founded for one in found))
    history.append((history[-1][0], lower, upper, value))
    return best._replace(lower=lower, upper=upper, history=history)


def _mean(shares: Sequence[Outcome], lower: float, upper: float) -> tuple[_native.Answer, float]:
    """Each share's estimate of P(e) is unbiased, so they count alike."""
    logs = np.concatenate([one.answer.log_evidence for one in shares])
    weights = np.exp(logs - logs.max())
    log = np.clip(logs.max() + np.log(weights.mean()), lower, upper)
    weights /= weights.sum()
    each = np.stack([one.answer.values for one in shares])
    values = weights @ each
    errors = np.array([one.error for one in shares])
    trusted = np.isfinite(errors)
    error = math.inf
    # A share that has met a rare heavy sample distrusts itself, and leaving it out would hide that.
    if weights[trusted].sum() >= _LEAST_TRUSTED:
        errors = np.where(trusted, errors, 2 * errors[trusted].max())
        apart = abs(each - values).max(axis=1) if values.size else abs(logs - log)
        if (apart <= _DISAGREEMENT * errors.max()).all():
            error = float(np.linalg.norm(weights * errors))
    answer = shares[0].answer
    return _native.Answer(np.array([log]), values, answer.states, answer.log_weights, []), error

"""What native engines take, and how they start within the `memory_limit` of Dask workers."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rcinfer import _native

if TYPE_CHECKING:
    from distributed import Client

# The core's floor for any default budget.
_LEAST_BYTES = 16 << 20


class Settings(NamedTuple):
    """An engine's options. Pickles hold them in this order."""

    memory: int | None
    threads: int | None
    seed: int
    plan_time: float | None
    time_limit: float
    order: Any
    spill: tuple[Any, int] | None
    checkpoint: Any


class Request(NamedTuple):
    """A query. On rows, `cells` has the states of the variables in `columns`, `[column][row]`.

    In a sum over the rows, each counts as often as its weight says.
    """

    task: str
    argument: Any
    evidence: Any
    columns: list[int] | None = None
    cells: NDArray[np.uint32] | None = None
    weights: NDArray[np.float64] | None = None


def start(
    model: _native.Model,
    settings: Settings,
    plans: Iterable[_native.Plan],
    client: Client | None = None,
) -> tuple[_native.Engine, Settings]:
    """An engine, and its settings as they came out. A default budget gives way to the limits of
    the client's workers or, with no client, of a worker in this process."""
    engine = _native.Engine(model, settings)
    if settings.memory is None and (shares := _remote_shares(client) if client else _own_shares()):
        settings = settings._replace(memory=max(_LEAST_BYTES, min(engine.memory, *shares)))
        engine = _native.Engine(model, settings)
    for plan in plans:
        engine.add_plan(plan, given=True)
    return engine, settings


def _own_shares() -> list[int]:
    """Each of a worker's threads may run a task with an engine of its own."""
    # `get_worker` would miss an engine that is unpickled as a task's argument, before the task.
    module = sys.modules.get("distributed.worker")
    if module is None or not hasattr(module, "Worker"):
        return []
    return [
        share // worker.state.nthreads
        for worker in list(module.Worker._instances)
        if worker.status.name in ("running", "paused") and (share := _share(worker)) is not None
    ]


def _remote_shares(client: Client) -> list[int]:
    """The tasks of one engine share its budget on a worker, so threads do not divide it."""
    # A worker that is lost meanwhile runs no task.
    shares = client.run(_share, on_error="ignore").values()
    return [share for share in shares if share is not None]


def _share(dask_worker: Any) -> int | None:
    """Half of what a worker may still use. Dask fills in an argument of this name."""
    limit = dask_worker.memory_manager.memory_limit
    return int(limit - dask_worker.monitor.get_process_memory()) // 2 if limit else None

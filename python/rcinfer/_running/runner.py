"""An engine as the calls that take several queries use it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from rcinfer import _native
from rcinfer._base.names import Name
from rcinfer._base.progress import Tracker
from rcinfer._evidence import Evidence
from rcinfer._rows.rows import StateRows
from rcinfer._running import engines
from rcinfer._running.cluster import Cluster
from rcinfer._running.engines import Request, Settings
from rcinfer._running.row_query import RowQuery
from rcinfer.errors import ArgumentError
from rcinfer.model import Model

if TYPE_CHECKING:
    from distributed import Client

Made = TypeVar("Made")


class Runner:
    """Runs queries here or on the cluster. The caller's tracker holds them to one time limit."""

    __slots__ = ("_latest", "answer", "client", "cluster", "model", "native", "settings")

    def __init__(
        self, model: Model, native: _native.Engine, settings: Settings, client: Client | None
    ) -> None:
        self.model, self.native, self.settings, self.client = model, native, settings, client
        self.cluster = client and Cluster(client, model, native, settings)
        self.answer = (self.cluster or native).run
        """Takes a request, and a tracker or None."""
        self._latest: dict[object, tuple[Hashable, Any]] = {}

    @staticmethod
    def local(model: Model, settings: Settings) -> Runner:
        return Runner(model, *engines.start(model._native, settings, ()), None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner.local, (self.model, self.settings)

    def run(self, request: Request, tracker: Tracker) -> _native.Answer:
        tracker("running", None)
        return self.answer(request, tracker)

    def on_rows(
        self,
        task: str,
        rows: StateRows,
        tracker: Tracker,
        variables: tuple[Name, ...] | None = None,
        evidence: Evidence = None,
    ) -> RowQuery:
        return RowQuery(self.native, self.cluster, tracker, task, rows, variables, evidence)

    def with_model(self, model: Model) -> Runner:
        """One for other numbers, with the same budget, threads and plans."""
        return Runner(model, self.native.with_model(model._native), self.settings, self.client)

    def for_structure(self, model: Model) -> Runner:
        """One for other variables, to which the user's order does not apply."""
        if self.settings.order is None:
            return self.with_model(model)
        settings = self.settings._replace(order=None, memory=self.native.memory)
        return Runner(model, *engines.start(model._native, settings, ()), self.client)

    def latest(self, purpose: object, key: Hashable, make: Callable[[], Made]) -> Made:
        """`make()`, or the purpose's last result if that had this key, with its plans."""
        held = self._latest.get(purpose)
        if held is None or held[0] != key:
            held = self._latest[purpose] = key, make()
        return cast(Made, held[1])

    def refuse_checkpoint(self, call: str) -> None:
        if self.settings.checkpoint is not None:
            raise ArgumentError(
                f"a checkpoint resumes a single run, and {call} takes several: leave it out"
            )

"""The queries of one call, each on a part of the network, under one budget and one time limit."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rcinfer import _native
from rcinfer._base.progress import ProgressOption, Tracker
from rcinfer._base.text import size
from rcinfer._engine import Engine
from rcinfer._running.engines import Request, Settings
from rcinfer._running.runner import Runner
from rcinfer.errors import ArgumentError, BudgetError
from rcinfer.model import Model


class Options(NamedTuple):
    """An `Engine`'s, once they are checked. The budget is known, and the order is by position."""

    settings: Settings
    progress: ProgressOption = None
    client: Any = None

    @staticmethod
    def of(model: Model, given: Mapping[str, Any]) -> Options:
        if list(given.get("plans", ())):
            raise ArgumentError(
                "a diagram is solved in parts, which no plan fits: leave `plans` out"
            )
        engine = Engine(model, **given)
        order = engine._settings.order
        order = None if order is None else model._native.indices(order)
        settings = engine._settings._replace(memory=engine.memory, order=order)
        return Options(settings, given.get("progress"), given.get("client"))

    def __reduce__(self) -> tuple[Any, ...]:
        # A client or a progress callback belongs to its process, and stays behind.
        return Options, (self.settings, self.progress is True)


class Session:
    """Once a query is over budget the rest are only planned, so that the refusal has all needs."""

    def __init__(self, options: Options) -> None:
        self._client, self._given = options.client, options.settings
        self.takes_rows = options.client is None and options.settings.checkpoint is None
        self.tracker = Tracker(options.progress, options.settings.time_limit)
        self.memory = int(options.settings.memory or 0)
        self._reserved = self._needed = self._runs = 0
        self._runner: Runner | None = None
        self._places = {variable: place for place, variable in enumerate(self._given.order or ())}

    def reserve(self, own: int) -> None:
        """Keeps so many bytes of the budget from the queries that follow."""
        if own != self._reserved:
            self._reserved, self._runner = own, None
        if own > self.memory:
            self._needed = max(self._needed, own)

    def check_budget(self) -> None:
        if self._needed:
            given, needed = size(self.memory), size(self._needed)
            message = f"the memory budget is {given}, but this diagram needs at least {needed}"
            raise BudgetError(message, self.memory, self._needed)

    def enter(
        self,
        network: _native.Model,
        kept: Sequence[int],
        roots: int,
        leaves: Sequence[tuple[Sequence[int], NDArray[np.float64]]],
    ) -> None:
        """Turns to a part of `network`, whose variables are named by their places."""
        self.part = part = Model(network.part(kept, roots, leaves))
        if self._runner is not None and not self._places:
            # The engine keeps its plans, which serve the next link of a chain.
            self._runner = self._runner.with_model(part)
            return
        order = None
        if self._given.order is not None:
            listed = [at for at, variable in enumerate(kept) if variable in self._places]
            order = sorted(listed, key=lambda at: self._places[kept[at]])
        memory = max(0, self.memory - self._reserved)
        settings = self._given._replace(memory=memory, order=order, checkpoint=None)
        self._runner = Runner(part, _native.Engine(part._native, settings), settings, self._client)

    def fits(self, request: Request) -> bool:
        assert self._runner is not None
        try:
            self._runner.native.plan(request, self.tracker)
        except BudgetError:
            return False
        return True

    def run(self, request: Request) -> _native.Answer | None:
        """None if the call is to be refused for its budget."""
        runner, tracker = self._runner, self.tracker
        assert runner is not None
        tracker("running", 0.0)
        self._runs += 1
        try:
            if self._needed:
                runner.native.plan(request, tracker)
                return None
            if self._given.checkpoint is not None:
                # A file resumes one query, and those that came before it are done again.
                own = f"{os.fspath(self._given.checkpoint)}.{self._runs}"
                runner = Runner.local(self.part, runner.settings._replace(checkpoint=own))
            return runner.answer(request, tracker)
        except BudgetError as error:
            self._needed = max(self._needed, error.needed + self._reserved)
            return None

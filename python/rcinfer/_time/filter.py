"""Posteriors of the latest step, as evidence arrives."""

from __future__ import annotations

from typing import Any

from rcinfer._base.checks import as_count
from rcinfer._base.progress import ProgressOption, reported
from rcinfer._evidence import Evidence
from rcinfer._results import Marginals
from rcinfer._running.engines import Settings
from rcinfer._time.outline import Outline
from rcinfer.errors import ImpossibleEvidence


class Filter:
    """Follows a dynamic network a step at a time. Make one with `DynamicModel.filter`.

    The time and memory for a step do not grow, and a call that fails leaves the filter as it was.
    It can be pickled and copied, but serves one thread at a time.
    """

    __slots__ = ("_native", "_outline", "_progress", "_settings")

    def __init__(self, outline: Outline, settings: Settings, progress: ProgressOption) -> None:
        self._outline, self._settings, self._progress = outline, settings, progress
        self._native = outline.native(settings).filter(outline.first._native)

    @property
    def steps(self) -> int:
        """How many it has taken."""
        return self._native.steps

    @property
    def log_evidence(self) -> float:
        """log P(e) for the evidence of all steps so far."""
        return self._native.log_evidence

    def update(self, evidence: Evidence = None) -> Marginals:
        """Takes the next step, and gives its posteriors. The first call takes step 0.

        `evidence` is that step's, of any kind that an `Engine` takes.
        """
        try:
            values, log_evidence = reported(self._progress, self._native.update, evidence)
        except ImpossibleEvidence:
            step = self.steps
            message = f"the evidence at step {step} has probability zero after the steps before it"
            raise ImpossibleEvidence(message, step) from None
        return Marginals(self._outline.first, None, values, log_evidence, evidence)

    def forecast(self, steps: int = 1) -> Marginals:
        """The posteriors so many steps after the latest, with no more evidence."""
        values = reported(self._progress, self._native.forecast, as_count(steps, "steps", least=1))
        return Marginals(self._outline.first, None, values, self.log_evidence)

    def __getstate__(self) -> tuple[Any, ...]:
        # A progress callback belongs to its process, and stays behind.
        return self._outline, tuple(self._settings), self._progress is True, self._native.save()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        outline, settings, progress, saved = state
        Filter.__init__(self, outline, Settings(*settings), progress)
        self._native.restore(saved)

    def __repr__(self) -> str:
        return f"<filter after {self.steps} steps, log_evidence={self.log_evidence}>"

"""`fit`, and what it returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from rcinfer._base.checks import as_count
from rcinfer._base.names import Name
from rcinfer._base.progress import Tracker
from rcinfer._drawing import analysis, charts
from rcinfer._engine import Engine
from rcinfer._learning.em import Climber, Expect
from rcinfer._learning.expectation import Expectation
from rcinfer._learning.parameters import Parameters, Prior
from rcinfer._learning.sequences import FEW_CASES, Sequences
from rcinfer._learning.starts import starts
from rcinfer._rows import frames
from rcinfer._rows.held import HeldRows
from rcinfer._running.arguments import Variables, listed
from rcinfer._running.derived import relevant
from rcinfer._time.dynamic import DynamicModel
from rcinfer._time.limits import engine_for
from rcinfer._time.outline import Outline
from rcinfer.errors import ArgumentError, ModelError
from rcinfer.model import Model
from rcinfer.noisy import NoisyMax

PRIOR, MAX_ITER, TOL = 1.0, 500, 1e-6


Network = TypeVar("Network", Model, DynamicModel)


@dataclass(frozen=True, eq=False)
class Fit(Generic[Network]):
    """A learned model, and how learning went."""

    model: Network
    history: list[float]
    """The log-likelihood at the start that was kept, and after each of its steps."""
    converged: bool
    """False if it stopped at `max_iter`, or at the time limit."""
    noisy: dict[Name, NoisyMax]
    """The learned parameters of each noisy family."""
    _others: list[list[float]] = field(default_factory=list)

    @property
    def log_likelihood(self) -> float:
        """The weighted sum of log P(row) under `model`."""
        return self.history[-1]

    def plot(self, ax: charts.Axes | None = None) -> charts.Axes:
        """Draw the log-likelihood against the steps, for every start."""
        return analysis.learning(self.history, self._others, ax)

    def __repr__(self) -> str:
        steps = len(self.history) - 1
        ending = f"{'converged in' if self.converged else 'not converged after'} {steps} step"
        return f"<fit: log-likelihood {self.log_likelihood:.8g}, {ending}{'s' * (steps != 1)}>"


def fit(
    model: Network,
    frame: Any,
    *,
    weights: Any = None,
    prior: Prior = PRIOR,
    fixed: Variables = (),
    restarts: int = 0,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    seed: int = 0,
    **options: Any,
) -> Fit[Network]:
    """Learns a Bayesian network's numbers from a frame: by counting, or by EM if cells are empty.

    Zeros stay zero, a row of a table that no case reaches keeps its numbers, noisy families learn
    their own parameters, and gates stay as they are. A dynamic network learns from a frame or
    a list of them, each a sequence with one weight, and its tables are tied across the steps.

    Args:
        model: The structure, and the numbers to start from.
        frame: A pandas or polars frame with one case a row. A variable with no column is hidden.
        weights: How often each row counts: a number for each, or the title of their column.
        prior: Pseudo-counts to add to each entry; 0 is maximum likelihood. A mapping by child
            gives a number or a table for some children, and 0 for the rest.
        fixed: The children whose tables stay.
        restarts: Random starts to try besides the model's own numbers. The best is kept.
        max_iter: The most steps from each start.
        tol: EM stops when a step gains less than this for each case.
        seed: For the starts, and for the planner.
        options: As for `Engine`. `time_limit` bounds the whole fit.
    """
    if isinstance(model, DynamicModel):
        engine = engine_for(model._outline, {"seed": seed, **options})
        settings = prior, fixed, restarts, max_iter, tol
        return _fit_sequences(model._outline, engine, frame, weights, *settings)
    engine = Engine(model, seed=seed, **options)
    rows = HeldRows.read(frames.wrap(frame, model, weights, stacklevel=4))
    return fit_rows(engine, rows, prior, fixed, restarts, max_iter, tol)


def fit_rows(
    engine: Engine,
    rows: HeldRows,
    prior: Prior,
    fixed: Variables,
    restarts: int,
    max_iter: int,
    tol: float,
) -> Fit[Model]:
    model, runner = engine.model, engine._runner
    if not model.is_bayesian:
        raise ModelError("fit needs a Bayesian network: a Markov network has no CPTs to count for")
    runner.refuse_checkpoint("fit")
    stay = set(model._native.indices(listed(fixed)))
    rows = rows.merged().without_empty_columns()
    if not rows.observed:
        raise ArgumentError(
            "there is nothing to learn from: every row is empty, or has the weight zero"
        )
    # The cases say nothing of a variable that nothing observed descends from.
    kept = relevant(model, rows.observed)
    parameters = Parameters(model, (v for v in kept if v not in stay), prior)
    # A variable that few cases show starts on a saddle just as one that none does.
    is_shown = np.average(rows.cells >= 0, axis=1, weights=rows.weights) >= FEW_CASES
    hidden = set(kept).difference(np.compress(is_shown, rows.observed).tolist())
    has_gaps = np.compress(rows.cells.min(axis=1) < 0, rows.observed).tolist()
    climber = Climber(parameters, rows.weights, max_iter, tol)
    with Tracker(engine._progress, engine.time_limit, climber.progress) as tracker:
        expect = Expectation(runner, tracker, rows, kept, parameters)
        return _best(model, climber, expect, hidden, has_gaps, restarts, runner.settings.seed)


def _fit_sequences(
    outline: Outline,
    engine: Engine,
    given: Any,
    weights: Any,
    prior: Prior,
    fixed: Variables,
    restarts: int,
    max_iter: int,
    tol: float,
) -> Fit[DynamicModel]:
    stay, settings = set(engine.model._native.indices(listed(fixed))), engine._settings
    with Tracker(engine._progress, engine.time_limit) as tracker:
        sequences = Sequences(outline, given, weights, tracker)
        parameters = sequences.parameters(stay, prior)
        climber = Climber(parameters, sequences.step_weights, max_iter, tol)
        tracker._kind = climber.progress
        expect = sequences.expectation(parameters, settings, tracker)
        unseen = sequences.hidden, sequences.gapped
        found = _best(outline.model, climber, expect, *unseen, restarts, settings.seed)
    learned = DynamicModel._of(outline.with_numbers(found.model))
    return Fit(learned, found.history, found.converged, found.noisy, found._others)


def _best(
    model: Model,
    climber: Climber,
    expect: Expect,
    hidden: set[int],
    has_gaps: Iterable[int],
    restarts: int,
    seed: int,
) -> Fit[Model]:
    parameters = climber.parameters
    # No case says which cause of a noisy child acted.
    incomplete = hidden.union(has_gaps, parameters.levels)
    is_counting = not incomplete or not parameters.blocks
    tried = starts(parameters, hidden, incomplete, as_count(restarts, "restarts"), seed)
    tried = islice(tried, 1 if is_counting or not climber.max_iter else None)
    best, others = climber.best(expect, tried, is_counting=is_counting)
    tables = parameters.tables(best.numbers)
    noisy = {child: own for child, own in tables.items() if isinstance(own, NoisyMax)}
    return Fit(model.with_tables(tables), best.history, best.converged, noisy, others)

"""A Bayesian network as a scikit-learn classifier."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from rcinfer import _native
from rcinfer._base.checks import require
from rcinfer._base.names import Name
from rcinfer._diagnosis.conflict import explain
from rcinfer._engine import DEFAULT_TIME_LIMIT, Engine
from rcinfer._learning.fit import MAX_ITER, PRIOR, TOL, fit_rows
from rcinfer._learning.parameters import Prior
from rcinfer._rows import frames
from rcinfer._rows.held import HeldRows
from rcinfer._rows.rows import MISSING, Coded, Columns, Rows
from rcinfer._running.arguments import Variables
from rcinfer.errors import ArgumentError, EvidenceError, ImpossibleEvidence
from rcinfer.model import Model

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)


class NetworkClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns the numbers of `model` with `rcinfer.fit`, and predicts its variable `target`.

    Cells and labels are states by name, never by position, and an empty cell is unobserved. A
    frame's columns go by their titles. Those of an array are `features`: by default, every
    variable but the target, in the model's order.

    `prior`, `fixed`, `restarts`, `max_iter`, `tol` and `seed` are those of `rcinfer.fit`, and
    `memory`, `threads` and `time_limit` those of `Engine`.

    Attributes:
        classes_: The labels in `y`, sorted. The columns of `predict_proba` are in this order.
        model_: The learned model.
        n_iter_: The steps that learning took.
    """

    def __init__(
        self,
        model: Model,
        target: Name,
        *,
        features: Sequence[Name] | None = None,
        prior: Prior = PRIOR,
        fixed: Variables = (),
        restarts: int = 0,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        seed: int = 0,
        memory: float | str | None = None,
        threads: int | None = None,
        time_limit: float | None = DEFAULT_TIME_LIMIT,
    ) -> None:
        self.model, self.target, self.features = model, target, features
        self.prior, self.fixed, self.restarts = prior, fixed, restarts
        self.max_iter, self.tol, self.seed = max_iter, tol, seed
        self.memory, self.threads, self.time_limit = memory, threads, time_limit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        engine = self._engine_for(self.model)
        self.model.states(self.target)  # refuses an unknown one
        rows = self._rows(X, reset=True)
        if y is None:
            raise ArgumentError("fit requires y to be passed, but the target y is None")
        y = column_or_1d(y, warn=True)
        if y.dtype != object:  # these checks fail obscurely on an empty cell among text
            check_classification_targets(
                check_array(y, ensure_2d=False, dtype=None, input_name="y")
            )
        check_consistent_length(range(rows.count), y)
        labels = _ArrayRows(self.model, [self.target], y[:, None])
        states = labels.states(0, len(y))[0]
        if MISSING in states:
            raise EvidenceError("y has empty cells: `rcinfer.fit` learns from such rows")
        check_classification_targets(y)
        classes, firsts = np.unique(y, return_index=True)
        if len(set(states[firsts])) < len(classes):
            raise EvidenceError(f"y spells a state of {self.target!r} in several ways: {classes}")
        if sample_weight is not None:
            rows.weigh(np.asarray(sample_weight))
        settings = self.prior, self.fixed, self.restarts, self.max_iter, self.tol
        found = fit_rows(engine, HeldRows.read(rows, labels), *settings)
        if self.max_iter and not found.converged:
            steps = len(found.history) - 1
            message = f"EM has not converged in {steps} steps: raise max_iter or time_limit"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.classes_, self.model_, self.n_iter_ = classes, found.model, len(found.history) - 1
        self._states, self._engine = states[firsts].tolist(), self._engine_for(found.model)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The posterior of each of `classes_`, given that the target is one of them."""
        check_is_fitted(self, "model_")
        rows, states = self._rows(X, reset=False), self.model_.states(self.target)
        among = {self.target: {states[state] for state in self._states}}
        evidence = among if len(self._states) < len(states) else None
        query = self._engine._row_query("predict_proba", rows, [self.target], evidence)
        posteriors: NDArray[np.float64] = query.posteriors()[self._states].T
        for row in np.flatnonzero(np.isnan(posteriors[:, 0]))[:1].tolist():
            cause = "has probability zero in every class, which a prior above 0 may prevent"
            error = ImpossibleEvidence(f"{rows.describe(row)} {cause}", row)
            explain(error, self._engine._runner, evidence, rows.findings(row))
            raise error
        return posteriors

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[best]
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _engine_for(self, model: Model) -> Engine:
        limits = {name: getattr(self, name) for name in ("memory", "threads", "time_limit")}
        return Engine(model, seed=self.seed, **limits)

    def _rows(self, X: Any, *, reset: bool) -> Rows:
        rows: Rows
        if frames.is_frame(X) and self._has_titles(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            rows = frames.wrap(X, self.model)
        else:
            X = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")
            header = self._features(X.shape[1]) if reset else self._header
            rows = _ArrayRows(self.model, header, X)
        if self.model._native.index(self.target) in rows.observed:
            raise EvidenceError(f"X holds the target {self.target!r}, which belongs in y")
        if not rows.observed:
            raise EvidenceError("no column of X names a variable of the model")
        if reset:
            self._header: Sequence[Hashable] = rows.columns.header[: self.n_features_in_]
        return rows

    def _has_titles(self, frame: Any) -> bool:
        """pandas numbers the columns of a frame that was given no titles."""
        titles = list(frame.columns)
        return titles != list(range(len(titles))) or set(titles) <= set(self.model.variables)

    def _features(self, count: int) -> list[Name]:
        others = [variable for variable in self.model.variables if variable != self.target]
        features = others if self.features is None else list(self.features)
        self.model._native.indices(features)  # refuses an unknown one
        if len(features) != count:
            raise ArgumentError(
                f"X has {count} feature(s) without titles, for {len(features)} variables: "
                "pass a frame, or name its columns in `features`"
            )
        return features


class _ArrayRows(Rows):
    def __init__(self, model: Model, header: Sequence[Hashable], array: NDArray[Any]) -> None:
        super().__init__(Columns(model, header), len(array))
        self._array = array

    def factorize(self, place: int, start: int, stop: int) -> Coded:
        column = self._array[start:stop, place]
        if column.dtype != object:
            distinct, codes = np.unique(column, return_inverse=True)
            return codes, distinct.tolist()
        codes, labels = _native.factorize(column.tolist())
        missing = getattr(sys.modules.get("pandas"), "NA", None)
        return codes, [None if label is missing else label for label in labels]

"""Frames with a row for each step, read as the core takes them."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rcinfer import _native
from rcinfer._base.progress import Tracker
from rcinfer._evidence import Likelihood, respell, weights_of
from rcinfer._rows.frames import Frame
from rcinfer._rows.rows import MISSING, Coded, Rows
from rcinfer.errors import EvidenceError, ImpossibleEvidence

# Bounds the memory of reading, and the time between two looks at the clock.
_ROWS_AT_ONCE = 1 << 16


class Series(NamedTuple):
    """Sequences, end to end."""

    columns: list[tuple[int, NDArray[np.uint32], NDArray[np.float64]]]
    """A variable, its cells, and the likelihoods that the cells past its states stand for."""
    ends: list[int]

    @staticmethod
    def read(frames: Sequence[Frame], tracker: Tracker) -> Series:
        """Leaves out the columns that are empty throughout."""
        ends = list(accumulate(frame.count for frame in frames))
        observed = sorted({variable for frame in frames for variable in frame.observed})
        places = {variable: place for place, variable in enumerate(observed)}
        cells = np.full((len(observed), ends[-1] if ends else 0), MISSING, np.uint32)
        likelihoods = defaultdict[int, list[Sequence[float]]](list)
        for frame, end in zip(frames, ends, strict=True):
            steps, own = _Steps(frame, likelihoods), cells[:, end - frame.count : end]
            lines = [places[variable] for variable in frame.observed]
            for start in range(0, frame.count, _ROWS_AT_ONCE):
                stop = min(frame.count, start + _ROWS_AT_ONCE)
                own[lines, start:stop] = steps.states(start, stop)
                tracker("planning", None)
        columns = [
            (variable, column, np.array(likelihoods[variable], np.float64).ravel())
            for variable, column in zip(observed, cells, strict=True)
            if column.min(initial=MISSING) < MISSING
        ]
        return Series(columns, ends)

    @contextmanager
    def naming_rows(self, frames: Sequence[Frame], remark: str = "") -> Iterator[None]:
        """Has impossible evidence name its row as the frame does."""
        try:
            yield
        except ImpossibleEvidence as error:
            number = bisect_right(self.ends, error.row or 0)
            frame = frames[number]
            row = (error.row or 0) - self.ends[number] + frame.count
            place = frame.describe(row) + (f" of frame {number}" if len(frames) > 1 else "")
            message = f"the evidence in {place} has probability zero after the rows before it"
            raise ImpossibleEvidence(message + remark, row) from None


class _Steps(Rows):
    """A frame whose cells may also hold sets and likelihoods."""

    def __init__(self, frame: Frame, likelihoods: dict[int, list[Sequence[float]]]) -> None:
        super().__init__(frame.columns, frame.count)
        self._frame, self._likelihoods = frame, likelihoods

    def describe(self, row: int) -> str:
        return self._frame.describe(row)

    def factorize(self, place: int, start: int, stop: int) -> Coded:
        with suppress(TypeError):
            return self._frame.factorize(place, start, stop)
        title = self.columns.header[place]
        column = self._frame.frame[title]
        if hasattr(column, "iloc"):
            column = column.astype(object).where(column.notna(), None).iloc
        cells = column[start:stop].to_list()
        try:
            return _native.factorize([frozenset(c) if isinstance(c, Set) else c for c in cells])
        except TypeError as error:
            raise EvidenceError(
                f"a cell of column {title!r} must be a state, a set of states or a Likelihood "
                f"({error})"
            ) from None

    def _state(self, variable: int, label: Hashable) -> int:
        if isinstance(label, Likelihood | Set):
            # One that does not fit is an unknown label, which `_refuse` explains with its row.
            with suppress(EvidenceError):
                own = self._likelihoods[variable]
                own.append(self._weights(variable, label))
                return len(own[-1]) + len(own) - 1
        return super()._state(variable, label)

    def _refuse(self, variable: int, row: int, label: Hashable) -> None:
        if isinstance(label, Likelihood | Set):
            try:
                self._weights(variable, label)
            except EvidenceError as error:
                raise EvidenceError(f"{self.describe(row)}: {error}") from None
        super()._refuse(variable, row, label)

    def _weights(self, variable: int, finding: object) -> Sequence[float]:
        name, states = self.model.variables[variable], self.model._states[variable]
        return tuple(weights_of(self.model, name, respell(name, states, finding)).tolist())

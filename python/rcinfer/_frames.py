"""pandas and polars frames, read as evidence cases and written as results.

Neither library is imported here: whoever holds a frame has imported it already.
"""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rcinfer import _native
from rcinfer._cases import Cases, Coded, Columns

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from rcinfer.model import Model
    from rcinfer.table import Name

# Up to this many cells, a list of them is quicker than the library's own fixed costs.
_SHORT_COLUMN = 1000
# Whole numbers below this serve as their own codes.
_OWN_CODES = 256


class Frame(Cases):
    """Cases whose results go back in a frame of the same kind."""

    def __init__(self, frame: Any, model: Model, library: Any) -> None:
        super().__init__(Columns(model, list(frame.columns)), len(frame))
        self.frame = frame
        self.library = library

    @abstractmethod
    def numbers(self, titles: list[str], values: NDArray[np.float64]) -> Any:
        """A frame of a `[column][row]` array."""

    @abstractmethod
    def labels(self, variables: Sequence[Name], states: Sequence[Coded]) -> Any:
        """A frame of these variables' states."""

    @abstractmethod
    def series(self, title: str, values: NDArray[np.float64]) -> Any: ...


class PandasFrame(Frame):
    def factorize(self, place: int, start: int, stop: int) -> Coded:
        pandas = self.library
        column = self.frame[self.columns.header[place]].array[start:stop]
        if isinstance(column, pandas.Categorical):
            return column.codes, list(column.categories.array)
        holds_objects = isinstance(column, pandas.arrays.NumpyExtensionArray) and (
            column.dtype.kind == "O"
        )
        if holds_objects or len(column) <= _SHORT_COLUMN:
            codes, labels = _native.factorize(np.asarray(column, dtype=object).tolist())
            return codes, [None if pandas.isna(label) else label for label in labels]
        codes, distinct = column.factorize()
        return codes, distinct.tolist()

    def describe(self, row: int) -> str:
        return f"row {self.frame.index[row : row + 1].tolist()[0]!r}"

    def numbers(self, titles: list[str], values: NDArray[np.float64]) -> Any:
        return self.library.DataFrame(values.T, self.frame.index, titles, copy=False)

    def labels(self, variables: Sequence[Name], states: Sequence[Coded]) -> Any:
        categorical = self.library.Categorical.from_codes
        columns = {
            variable: categorical(codes, list(names))
            for variable, (codes, names) in zip(variables, states, strict=True)
        }
        return self.library.DataFrame(columns, self.frame.index)

    def series(self, title: str, values: NDArray[np.float64]) -> Any:
        return self.library.Series(values, self.frame.index, name=title, copy=False)


class PolarsFrame(Frame):
    def factorize(self, place: int, start: int, stop: int) -> Coded:
        polars = self.library
        column = self.frame.to_series(place).slice(start, stop - start)
        if len(column) <= _SHORT_COLUMN or column.dtype.is_nested() or column.dtype.is_object():
            return _native.factorize(column.to_list())
        if column.null_count() == len(column):
            return np.full(len(column), -1), []
        if column.dtype in (polars.String, polars.Categorical):
            # The first rows mostly show every label, which spares a pass over the rest.
            coded = column.cast(self._enum(column.head(_SHORT_COLUMN)), strict=False)
            if coded.null_count() > column.null_count():
                coded = column.cast(self._enum(column))
            column = coded
        if column.dtype == polars.Enum:
            labels = column.dtype.categories
            codes = column.to_physical()
        elif column.dtype.is_integer() and column.min() >= 0 and column.max() < _OWN_CODES:
            labels, codes = polars.Series(range(column.max() + 1)), column
        else:
            labels = column.unique().drop_nulls()
            codes = column.to_physical().replace_strict(
                labels.to_physical(), polars.Series(np.arange(len(labels))), default=None
            )
        return codes.cast(polars.Int64).fill_null(-1).to_numpy(), labels.to_list()

    def _enum(self, column: Any) -> Any:
        return self.library.Enum(column.unique().drop_nulls().cast(self.library.String))

    def numbers(self, titles: list[str], values: NDArray[np.float64]) -> Any:
        return self.library.DataFrame(dict(zip(titles, values, strict=True)))

    def labels(self, variables: Sequence[Name], states: Sequence[Coded]) -> Any:
        series = self.library.Series
        columns = {
            # The code -1 takes the last item.
            str(variable): series([*names, None], strict=False).gather(codes)
            for variable, (codes, names) in zip(variables, states, strict=True)
        }
        return self.library.DataFrame(columns)

    def series(self, title: str, values: NDArray[np.float64]) -> Any:
        return self.library.Series(title, values)


def wrap(frame: Any, model: Model) -> Frame:
    for name, kind in (("pandas", PandasFrame), ("polars", PolarsFrame)):
        library = sys.modules.get(name)
        if library and isinstance(frame, library.DataFrame):
            cases = kind(frame, model, library)
            cases.columns.warn_of_unused()
            return cases
    raise TypeError(f"expected a pandas or polars DataFrame, not {type(frame).__name__}")

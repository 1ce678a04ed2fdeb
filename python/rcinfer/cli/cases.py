"""A CSV file of evidence cases, read a chunk at a time."""

from __future__ import annotations

import csv
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, BinaryIO

from rcinfer import _native
from rcinfer._cases import Cases, Coded, Columns
from rcinfer._names import Matcher
from rcinfer.cli.lines import text_lines
from rcinfer.errors import FormatError, suggest

if TYPE_CHECKING:
    from rcinfer.model import Model

_SEPARATORS = ",;\t|"
_FIRST_CELL = re.compile(rf"[^{_SEPARATORS}\s][^{_SEPARATORS}\r\n]{{,40}}")
# Titles and notes may stand above the header.
_LINES_ABOVE_HEADER = 50
_MOST_CHUNK_CELLS = 1 << 21


class Chunk(Cases):
    """Consecutive rows of the file."""

    blanks = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null"})

    def __init__(self, file: CaseFile, coded: Mapping[int, Coded], lines: list[int]) -> None:
        super().__init__(file.columns, len(lines))
        self.coded = coded
        self._name = file.name
        self._lines = lines

    def factorize(self, place: int, start: int, stop: int) -> Coded:
        codes, labels = self.coded[place]
        return codes[start:stop], labels

    def describe(self, row: int) -> str:
        return f"{self._name}, line {self._lines[row]}"


class CaseFile:
    """The header is the first line that names a variable, and settles the separator."""

    def __init__(self, raw: BinaryIO, name: str, encoding: str, model: Model) -> None:
        self.name = name
        lines = text_lines(raw, name, encoding)
        self._header_line, separator, header = self._find_header(lines, model)
        while not header[-1]:
            header.pop()
        self.header = header
        self.columns = Columns(model, header, any_case=True)
        self._reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)

    def chunks(self, length: int, kept: Sequence[int], results: int) -> Iterator[Chunk]:
        """At least one, of up to `length` rows, with the variables' columns and the `kept` ones.

        Each row will give up to `results` more cells.
        """
        width = len(self.header)
        length = max(1, min(length, _MOST_CHUNK_CELLS // (width + results)))
        coder = _native.RowCoder(list({*self.columns.places.values(), *kept}))
        lines: list[int] = []
        warned = False
        try:
            for row in self._reader:
                if len(row) != width:
                    # Among several columns, a case with nothing observed has its separators.
                    if width > 1 and len(row) <= 1 and not "".join(row).strip():
                        continue
                    row = self._fit(row or [""], width)
                if not warned and not any(row):
                    # Spreadsheets also write such rows where there is no case at all.
                    place, warned = f"{self.name}, line {self._line()}", True
                    warnings.warn(
                        f"{place}: a row of empty cells is a case with nothing observed",
                        stacklevel=1,
                    )
                if len(lines) == length:
                    yield Chunk(self, coder.take(), lines)
                    lines = []
                coder.push(row)
                lines.append(self._line())
        except csv.Error as error:
            raise FormatError(self.name, self._line(), f"not valid CSV: {error}") from None
        yield Chunk(self, coder.take(), lines)

    def _line(self) -> int:
        return self._header_line + self._reader.line_num

    def _fit(self, row: list[str], width: int) -> list[str]:
        if len(row) < width or "".join(row[width:]).strip():
            cause = f"the header has {width} cells, but this row has {len(row)}"
            raise FormatError(self.name, self._line(), cause)
        return row[:width]

    def _find_header(self, lines: Iterator[str], model: Model) -> tuple[int, str, list[str]]:
        matcher = Matcher(model.variables, any_case=True)
        first = None
        for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER), start=1):
            try:
                named = {
                    mark: sum(matcher.find(cell) is not None for cell in _row([line], mark)[0])
                    for mark in _SEPARATORS
                }
                separator = max(named, key=named.__getitem__)
                if named[separator]:
                    # A quoted title may go on over more lines, but not to the end of the file.
                    header, count = _row(
                        chain([line], lines), separator, strict=line.count('"') % 2 == 1
                    )
                    return number + count - 1, separator, header
            except csv.Error as error:
                raise FormatError(self.name, number, f"not valid CSV: {error}") from None
            first = first or _FIRST_CELL.search(line)
        if first is None:
            raise FormatError(self.name, None, "the file is empty")
        cause = (
            "found no header that names the model's variables, between commas, semicolons, tabs "
            f"or bars; the file starts with {first[0]!r}{suggest(first[0], model.variables)}"
        )
        raise FormatError(self.name, None, cause)


def _row(lines: Iterable[str], separator: str, *, strict: bool = False) -> tuple[list[str], int]:
    """The first row, and how many lines it takes."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return [cell.strip() for cell in next(reader, [])], reader.line_num

"""The CSV file of cases that a command reads."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any, NamedTuple

from rcinfer._rows.csv_file import CsvFile
from rcinfer.model import Model


class Cases(NamedTuple):
    file: CsvFile
    raw: Any
    size: int
    """In bytes, or 0 if that is unknown."""
    is_live: bool
    """Whether each row is read as soon as it comes."""

    def fraction_read(self) -> float | None:
        return self.raw.tell() / self.size if self.size else None


def add_file(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", metavar="CASES.csv", help="which may be gzipped, or - for standard input")
    add("--encoding", default="utf-8", metavar="NAME", help="of CASES.csv, if it is not UTF-8")


def add_keep(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="copy a column to the output"
    )


@contextmanager
def opened(args: argparse.Namespace, model: Model, *, live: bool = False) -> Iterator[Cases]:
    """`live` is for rows that may come through a pipe minutes apart."""
    is_piped = args.cases == "-"
    raw: Any
    with nullcontext(sys.stdin.buffer) if is_piped else open(args.cases, "rb") as raw:
        size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
        is_live = live and not raw.seekable() and not args.cases.lower().endswith(".gz")
        source: Any = SimpleNamespace(read=raw.read1) if is_live else raw
        file = CsvFile(source, "standard input" if is_piped else args.cases, args.encoding, model)
        yield Cases(file, raw, size, is_live)

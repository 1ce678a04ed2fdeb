"""Learn a model's numbers from a CSV of cases, and write the model.

Each row is one case. An empty cell is unobserved, and a variable with no column is hidden.
"""

import argparse
import errno
import os
import warnings
from tempfile import TemporaryDirectory

import numpy as np

import rcinfer as rc
from rcinfer._learning.fit import MAX_ITER, PRIOR, TOL, fit_rows
from rcinfer._rows.csv_file import Chunk
from rcinfer._rows.held import HeldRows
from rcinfer.cli import cases, options

_ROWS = 1 << 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_engine(parser)
    cases.add_file(parser)
    add = parser.add_argument
    add("output", metavar="OUT", help="the model file to write; .gz compresses it")
    add("--to", metavar="FORMAT", help="the format of OUT, if its extension does not say")
    add = parser.add_argument_group("learning").add_argument
    add("--weights", metavar="COLUMN", help="the column that says how often each row counts")
    usual = "(default: %(default)s)"
    add(
        "--prior",
        type=float,
        default=PRIOR,
        metavar="COUNT",
        help=f"pseudo-count of each entry {usual}",
    )
    add("--fixed", action="append", default=[], metavar="VARIABLE", help="keep its table")
    add("--restarts", type=int, default=0, metavar="N", help=f"random starts to add {usual}")
    add(
        "--max-iter", type=int, default=MAX_ITER, metavar="N", help=f"most steps of a start {usual}"
    )
    add(
        "--tol",
        type=float,
        default=TOL,
        metavar="GAIN",
        help=f"stop below this gain a case {usual}",
    )


def run(args: argparse.Namespace) -> None:
    options.check_output(args.output, args)
    with options.open_engine(args) as engine:
        model = engine.model
        _try_saving(model, args)
        fixed = options.find_variables(model, args.fixed)
        settings = args.prior, fixed, args.restarts, args.max_iter, args.tol
        found = fit_rows(engine, _read(args, model), *settings)
    found.model.save(args.output, format=args.to)
    steps = len(found.history) - 1
    if not found.converged:
        warnings.warn(
            f"EM has not converged in {steps} steps: raise --max-iter or --time-limit", stacklevel=1
        )
    data = {name: getattr(found, name) for name in ("log_likelihood", "converged", "history")}
    text = f"log-likelihood {found.log_likelihood:.6f} after {steps} step{'s' * (steps != 1)}"
    options.show(args, data, text)


def _try_saving(model: rc.Model, args: argparse.Namespace) -> None:
    """A folder or a format that will not do must show before the work, and not after it."""
    folder, name = os.path.split(args.output)
    if os.path.isdir(args.output):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), args.output)
    try:
        with TemporaryDirectory(dir=folder or ".") as scratch:
            model.save(os.path.join(scratch, name), format=args.to)
    except OSError as error:
        raise OSError(error.errno, error.strerror, args.output) from None
    except rc.FormatError as error:
        raise rc.FormatError(args.output, error.line, error.cause) from None


def _read(args: argparse.Namespace, model: rc.Model) -> HeldRows:
    """Equal rows are merged as they come, so a long file of few distinct cases takes little."""
    parts = []
    with cases.opened(args, model) as (file, *_):
        kept = file.keep([] if args.weights is None else [args.weights])
        for chunk in file.chunks(_ROWS, kept, 0):
            for place in kept:
                chunk.weigh(_numbers(chunk, place))
            held = HeldRows.read(chunk)
            held.origins, held.describe_origin = np.array(chunk.lines, np.intp), file.describe
            parts.append(held.merged())
    return HeldRows.joined(parts)


def _numbers(chunk: Chunk, place: int) -> object:
    codes, labels = chunk.coded[place]
    numbers = []
    for code, label in enumerate(labels):
        try:
            numbers.append(float(label))
        except ValueError:
            where = chunk.describe(int(np.argmax(codes == code)))
            raise rc.ArgumentError(f"{where}: the weight {label!r} is not a number") from None
    return np.take(numbers, codes)

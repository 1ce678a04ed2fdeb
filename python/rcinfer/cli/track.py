"""Write a CSV of posteriors for the steps of a dynamic network.

Each row is one step, and an empty cell is unobserved. A row's posteriors rest on it and on the rows
before it. The file is streamed, so it may be of any length.
"""

import argparse
import sys

import numpy as np
from numpy.typing import NDArray

import rcinfer as rc
from rcinfer._base.progress import Tracker
from rcinfer._rows.csv_file import Chunk
from rcinfer._rows.rows import MISSING
from rcinfer.cli import cases, options
from rcinfer.cli.records import Records

_ROWS = 4096
_PASSED_ON = ("memory", "threads", "seed", "time_limit")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="an XDSL or Netica file of a dynamic network")
    cases.add_file(parser)
    options.add_variables(parser, "those without a column")
    add("--format", help="of MODEL, if its extension does not say")
    add("--normalize", action="store_true", help="divide each CPT row by its sum")
    add("--model-encoding", metavar="NAME", help="of MODEL (default: UTF-8, or as it says)")
    cases.add_keep(parser)
    add("--ahead", type=int, default=0, metavar="STEPS", help="write each row's forecast instead")
    options.add_limits(add, "for each step")
    options.add_search(parser)


def run(args: argparse.Namespace) -> None:
    if args.ahead < 0:
        raise rc.ArgumentError(f"--ahead is a number of steps, 0 or more, not {args.ahead}")
    dynamic = rc.load_dynamic(
        args.model, args.format, normalize=args.normalize, encoding=args.model_encoding
    )
    model = dynamic._outline.first
    follower = dynamic.filter(**{name: getattr(args, name) for name in _PASSED_ON})
    with Tracker(args.progress) as tracker, cases.opened(args, model, live=True) as source:
        file = source.file
        kept, records = file.keep(args.keep), None
        asked = options.asked(args, model) or (model.variables if args.ahead else None)
        starts = np.cumsum([0, *map(len, model._states)])
        for chunk in file.chunks(1 if source.is_live else _ROWS, kept, starts[-1]):
            if records is None:
                query = rc.Engine(model)._row_query("predict_proba", chunk, asked, None)
                titles = [*(file.header[at] for at in kept), *query.titles()]
                records = Records(titles, as_json=args.json)
                positions = model._native.indices(query.variables)
                entries = np.concatenate([np.arange(*starts[v : v + 2]) for v in positions])
            results: list[NDArray[np.float64]] = []
            try:
                _follow(follower, chunk, args.ahead, results)
            finally:
                # The rows before an impossible one are answered all the same.
                names = [chunk.factorize(place, 0, len(results)) for place in kept]
                numbers = np.reshape(results, (len(results), starts[-1]))
                records.write(names, np.ascontiguousarray(numbers.T[entries]))
                sys.stdout.flush()
            tracker("running", source.fraction_read())


def _follow(
    follower: rc.Filter, chunk: Chunk, ahead: int, results: list[NDArray[np.float64]]
) -> None:
    """Adds the posteriors of all variables to `results`, for one row after another."""
    columns = [(chunk.model.variables[v], chunk.model._states[v]) for v in chunk.observed]
    for row, cells in enumerate(chunk.states(0, chunk.count).T.tolist()):
        pairs = zip(columns, cells, strict=True)
        findings = {name: states[cell] for (name, states), cell in pairs if cell != MISSING}
        try:
            posteriors = follower.update(findings)
        except rc.ImpossibleEvidence as error:
            raise rc.ImpossibleEvidence(f"{chunk.describe(row)}: {error}", error.row) from None
        results.append((follower.forecast(ahead) if ahead else posteriors)._values)

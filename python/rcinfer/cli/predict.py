"""Write a CSV of posteriors for a CSV of cases.

Each row is one case, and an empty cell is unobserved. The file is streamed, so it may be of any
length.
"""

import argparse
from contextlib import ExitStack

from rcinfer._base.progress import Tracker
from rcinfer.cli import cases, options
from rcinfer.cli.records import Records

# Enough to hide the costs of a chunk. A cluster needs more to share out.
_ROWS, _CLUSTER_ROWS = 4096, 65_536


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_engine(parser)
    cases.add_file(parser)
    options.add_variables(parser, "those without a column")
    options.add_evidence(parser)
    parser.add_argument("--mmap", action="store_true", help="write the most probable states")
    cases.add_keep(parser)


def run(args: argparse.Namespace) -> None:
    with ExitStack() as stack:
        engine = stack.enter_context(options.open_engine(args, progress=False))
        tracker = stack.enter_context(Tracker(args.progress))
        source = stack.enter_context(cases.opened(args, engine.model))
        model, file = engine.model, source.file
        kept = file.keep(args.keep)
        evidence = options.evidence(args, model)
        variables = tuple(options.asked(args, model)) or None

        task, records = "predict" if args.mmap else "predict_proba", None
        results = sum(len(model.states(variable)) for variable in variables or model.variables)
        for chunk in file.chunks(_CLUSTER_ROWS if args.scheduler else _ROWS, kept, results):
            query = engine._row_query(task, chunk, variables, evidence)
            names, numbers = [chunk.coded[place] for place in kept], None
            if args.mmap:
                names += query.best_states()
            else:
                numbers = query.posteriors()
            if records is None:
                titles = map(str, query.variables) if args.mmap else query.titles()
                records = Records([*(file.header[at] for at in kept), *titles], as_json=args.json)
            records.write(names, numbers)
            tracker("running", source.fraction_read())

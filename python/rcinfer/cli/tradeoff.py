"""Show predicted time against memory."""

import argparse

from rcinfer._optional import require
from rcinfer._plan import DEFAULT_POINTS
from rcinfer.cli import options


def register(subparsers: options.Subparsers) -> None:
    parser = options.add_command(subparsers, "tradeoff", __doc__)
    options.add_task(parser)
    parser.add_argument(
        "--points", type=int, default=DEFAULT_POINTS, metavar="N", help="how many budgets to try"
    )
    parser.add_argument("--plot", metavar="FILE", help="draw the curve into a PNG, SVG or PDF")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    options.check_output(args.plot, args)
    # Before the search, so that a missing matplotlib wastes no time.
    figure = args.plot and require("matplotlib.figure", "plot").Figure(layout="constrained")
    with options.open_engine(args) as engine:
        arguments = options.task_arguments(args, engine.model)
        curve = engine.tradeoff(args.task, points=args.points, **arguments)
    if args.json:
        options.print_json([plan.to_dict() for plan in curve])
    else:
        print(curve)
    if figure:
        curve.plot(figure.subplots())
        figure.savefig(args.plot, dpi=150)

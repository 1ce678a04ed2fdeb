"""Show what a query would cost, without running it."""

import argparse

from rcinfer.cli import options


def register(subparsers: options.Subparsers) -> None:
    parser = options.add_command(subparsers, "plan", __doc__)
    options.add_task(parser)
    parser.add_argument("--save", metavar="FILE", help="keep the plan, for --plans")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    options.check_output(args.save, args)
    with options.open_engine(args) as engine:
        plan = engine.plan(args.task, **options.task_arguments(args, engine.model))
    if args.save:
        plan.save(args.save)
    if args.json:
        options.print_json(plan.to_dict())
    else:
        print(plan)

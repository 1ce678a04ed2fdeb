"""Write a model in another format."""

import argparse

from rcinfer.cli import options


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "convert",
        help="write a model in another format",
        description="Convert between BIF, XMLBIF, Hugin NET, XDSL, DSC, Netica DNE and UAI.",
    )
    options.add_model(parser, "IN")
    parser.add_argument("output", metavar="OUT", help="the file to write; .gz compresses it")
    parser.add_argument(
        "--to", metavar="FORMAT", help="the format of OUT, if its extension does not say"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    options.check_output(args.output, args)
    options.load_model(args).save(args.output, format=args.to)

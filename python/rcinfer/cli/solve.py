"""Answer a task in the UAI competition's result format."""

import argparse
import math
import sys
import time
from itertools import chain
from typing import Any

import rcinfer as rc
from rcinfer._base.names import Name
from rcinfer._evidence import load_evidence_samples, load_query
from rcinfer._running.arguments import Task
from rcinfer.cli import anytime, options

_TASKS: dict[str, Task] = {
    "PR": "log_evidence",
    "MAR": "marginals",
    "MPE": "mpe",
    "MAP": "mpe",
    "MMAP": "marginal_map",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_engine(parser)
    parser.add_argument("evidence", nargs="?", metavar="EVIDENCE", help="a UAI evidence file")
    parser.add_argument("query", nargs="?", metavar="QUERY", help="the variables of MMAP")
    parser.add_argument(
        "--task",
        required=True,
        type=str.upper,
        choices=_TASKS,
        help="PR is log10 of P(e); MAP is another name for MPE",
    )
    anytime.add_flag(parser)


def run(args: argparse.Namespace) -> None:
    if args.task == "MMAP" and args.query is None:
        args.evidence, args.query = None, args.evidence
        if args.query is None:
            raise rc.ArgumentError("--task MMAP needs a QUERY file")
    elif args.task != "MMAP" and args.query is not None:
        raise rc.ArgumentError("only --task MMAP takes a QUERY file")

    with options.open_engine(args) as engine:
        model = engine.model
        samples = load_evidence_samples(args.evidence, model) if args.evidence else [{}]
        asked = load_query(args.query, model) if args.query else []
        arguments = [asked] if args.task == "MMAP" else []
        answers, estimates, start, left = [], [], time.monotonic(), args.anytime
        for number, evidence in enumerate(samples, start=1):
            place = f"{args.evidence}, sample {number} of {len(samples)}: " * (len(samples) > 1)
            seconds = left and left / (len(samples) + 1 - number)
            try:
                found, estimate = anytime.ask(
                    engine, seconds, _TASKS[args.task], *arguments, evidence=evidence
                )
            except rc.ImpossibleEvidence as error:
                raise rc.ImpossibleEvidence(place + str(error)) from None
            answers.append(_numbers(model, args.task, found, asked))
            if estimate is not None:
                estimates.append(anytime.facts(estimate, 10))
                is_over = estimate.interrupted or not left
                left = 0 if is_over else max(0, args.anytime - (time.monotonic() - start))
                # The result format has no place for it.
                if not estimate.exact:
                    print(f"rcinfer: warning: {place}{estimate.verdict(10)}", file=sys.stderr)

    data: dict[str, object] = {"task": args.task}
    data["answers"] = [list(map(anytime.finite, numbers)) for numbers in answers]
    if estimates:
        data["estimates"] = estimates
    count = [str(len(answers))] if len(answers) > 1 else []
    lines = [args.task, *count, *(" ".join(map(str, numbers)) for numbers in answers)]
    options.show(args, data, "\n".join(lines))


def _numbers(model: rc.Model, task: str, found: Any, asked: list[Name]) -> list[float]:
    """Of one result line."""
    if task == "PR":
        return [found / math.log(10)]
    if task == "MAR":
        numbers: list[float] = [len(model.variables)]
        for table in found.values():
            numbers += [table.values.size, *table.values.tolist()]
        return numbers
    states = [model.states(v).index(state) for v, state in found.states.items()]
    if task == "MMAP":
        return [len(asked), *chain(*zip(model._native.indices(asked), states, strict=True))]
    return [len(states), *states]

"""Flags that several commands share, and what they turn into."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import rcinfer as rc
from rcinfer._base.checks import require
from rcinfer._base.lines import text_lines
from rcinfer._base.names import Matcher, Name
from rcinfer._engine import DEFAULT_TIME_LIMIT
from rcinfer._evidence import load_evidence_samples, respell

_PASSED_ON = ("memory", "threads", "seed", "plan_time", "time_limit", "spill", "disk", "checkpoint")
_TASK_ALIASES = {"pr": "log_evidence", "mar": "marginals", "map": "mpe", "mmap": "marginal_map"}
_TASKS = ("log_evidence", "marginals", "family_marginals", "joint", "mpe", "marginal_map")


def add_engine(parser: argparse.ArgumentParser, **how: Any) -> None:
    """The model of a command that queries one, and a flag for every `Engine` option."""
    add_model(parser, **how)
    add_search(parser)
    add = parser.add_argument_group("engine options").add_argument
    add_limits(add, "refuse a query that takes longer, planning included")
    add("--plan-time", type=float, metavar="SECONDS", help="(default: follows the cost)")
    add("--order", metavar="FILE", help="an elimination order, one variable a line")
    add("--plans", action="append", default=[], metavar="FILE", help="reuse a saved plan")
    add("--spill", metavar="DIRECTORY", help="keep caches on disk there")
    add("--disk", metavar="SIZE", help="how much of that disk to use")
    add("--checkpoint", metavar="FILE", help="save progress there, and resume from it")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_limits(add: Callable[..., object], of_time: str) -> None:
    add("--memory", metavar="SIZE", help="such as 512MB or 2GiB (default: half of what is free)")
    add(
        "--time-limit",
        type=float,
        default=DEFAULT_TIME_LIMIT,
        metavar="SECONDS",
        help=f"{of_time} (default: one day)",
    )


def add_search(parser: argparse.ArgumentParser) -> None:
    """The flags of every command that searches for a plan or an order."""
    add = parser.add_argument
    add("--json", action="store_true", help="write JSON")
    add("--threads", type=int, metavar="N", help="(default: every CPU)")
    add("--seed", type=int, default=0, metavar="N", help="seed of the search")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        default=sys.stderr.isatty(),
        help="show progress on standard error (default: on a terminal)",
    )


def add_model(parser: argparse.ArgumentParser, *, plain: bool = True, **how: Any) -> None:
    """The file and the flags that its loader needs. `how` changes the file's argument."""
    how = {"metavar": "MODEL", "help": "a model file, which may be gzipped", **how}
    parser.add_argument("model", **how)
    parser.add_argument("--format", help="the file's format, if its extension does not say")
    tables = parser.add_mutually_exclusive_group()
    tables.add_argument("--normalize", action="store_true", help="divide each CPT row by its sum")
    if plain:
        tables.add_argument(
            "--as-factors",
            action="store_true",
            help="use the tables as written, even where rows do not sum to 1",
        )
        parser.add_argument(
            "--mission-time", type=float, metavar="HOURS", help="of a fault tree (default: 8760)"
        )
    parser.add_argument(
        "--encoding",
        "--model-encoding",
        dest="model_encoding",
        metavar="NAME",
        help="of the model file, such as windows-1252 (default: UTF-8, or as the file says)",
    )


def add_variables(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "variables", nargs="*", default=[], metavar="VARIABLE", help=f"(default: {default})"
    )


def add_evidence(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-e",
        "--evidence",
        action="append",
        default=[],
        metavar="VARIABLE=STATE",
        help="an observation; repeat for more",
    )
    parser.add_argument("--evidence-file", metavar="FILE", help="a UAI evidence file")


def add_task(parser: argparse.ArgumentParser) -> None:
    """Add the flags that describe a query which is planned but not run."""
    add_variables(parser, "all; for marginals, joint and marginal_map")
    add_evidence(parser)
    parser.add_argument(
        "--task",
        type=lambda text: _TASK_ALIASES.get(text.lower(), text.lower()),
        choices=_TASKS,
        default="marginals",
        metavar="TASK",
        help=f"{', '.join(_TASKS)}, or PR, MAR, MPE, MMAP (default: marginals)",
    )


def load_model(args: argparse.Namespace) -> rc.Model:
    try:
        return rc.load(
            args.model,
            format=args.format,
            as_factors=args.as_factors,
            normalize=args.normalize,
            encoding=args.model_encoding,
            mission_time=args.mission_time,
        )
    except rc.FormatError as error:
        if "encoding" not in args:
            raise
        # Here --encoding is the CSV file's, so that advice would not help.
        cause = error.cause.replace("--encoding", "--model-encoding")
        raise rc.FormatError(error.file, error.line, cause) from None


def check_output(path: str | None, args: argparse.Namespace) -> None:
    """Refuses, before any work, to write over a file that the command reads."""
    if path == "-":
        raise rc.ArgumentError("this output needs a file's name, and cannot go to -")
    given = vars(args)
    inputs = [given.get(name) for name in ("model", "cases", "evidence_file", "order")]
    if path and os.path.isfile(path):
        for other in filter(os.path.isfile, filter(None, inputs)):
            if os.path.samefile(path, other):
                raise rc.ArgumentError(f"{path} is also an input: give another file to write")


@contextmanager
def open_engine(args: argparse.Namespace, *, progress: bool = True) -> Iterator[rc.Engine]:
    model = load_model(args)
    with engine_options(args, model, progress=progress) as given:
        yield rc.Engine(model, **given)


@contextmanager
def engine_options(
    args: argparse.Namespace, model: rc.Model, *, progress: bool = True
) -> Iterator[dict[str, Any]]:
    order = None
    if args.order:
        with open(args.order, "rb") as raw:
            lines = (line.rstrip("\r\n") for line in text_lines(raw, args.order, "utf-8"))
            order = find_variables(model, filter(str.strip, lines))
    cluster = args.scheduler and require("distributed", "dask").Client(args.scheduler)
    with cluster or nullcontext() as client:
        yield {
            "order": order,
            "progress": progress and args.progress,
            "plans": [rc.load_plan(path) for path in args.plans],
            "client": client,
            **{name: getattr(args, name) for name in _PASSED_ON},
        }


def find_variables(model: rc.Model, texts: Iterable[str]) -> list[Name]:
    """Raises `EvidenceError`, with the nearest name, for a text that names no variable."""
    names = map(Matcher(model.variables).own, texts)
    return [model.variables[index] for index in model._native.indices(names)]


def asked(args: argparse.Namespace, model: rc.Model) -> list[Name]:
    """The distinct variables of `add_variables`."""
    try:
        return list(dict.fromkeys(find_variables(model, args.variables)))
    except rc.EvidenceError as error:
        hint = " (each observation needs its own -e)" if "=" in "".join(args.variables) else ""
        raise rc.EvidenceError(f"{error}{hint}") from None


def evidence(args: argparse.Namespace, model: rc.Model) -> dict[Name, Name]:
    seen, *others = load_evidence_samples(args.evidence_file, model) if args.evidence_file else [{}]
    if others:
        raise rc.ArgumentError(
            f"{args.evidence_file} holds {len(others) + 1} samples: only `solve` answers several"
        )
    pairs = [text.partition("=") for text in args.evidence]
    for text, equals, _ in pairs:
        if not equals:
            raise rc.EvidenceError(f"evidence is written VARIABLE=STATE, not {text!r}")
    variables = find_variables(model, (name for name, _, _ in pairs))
    for variable, (_, _, label) in zip(variables, pairs, strict=True):
        state = respell(variable, model.states(variable), label)
        if state is None:
            continue
        model._native.state_index(model._native.index(variable), state)  # refuses an unknown one
        if seen.setdefault(variable, state) != state:
            raise rc.EvidenceError(f"{variable!r} is given as {seen[variable]!r} and as {state!r}")
    return seen


def task_arguments(args: argparse.Namespace, model: rc.Model) -> dict[str, Any]:
    """The keywords for `Engine.plan` that the flags of `add_task` stand for."""
    arguments: dict[str, Any] = {"evidence": evidence(args, model)}
    if args.variables:
        if args.task not in ("marginals", "joint", "marginal_map"):
            raise rc.ArgumentError(f"the task {args.task} takes no variables")
        arguments["variables"] = asked(args, model)
    elif args.task in ("joint", "marginal_map"):
        raise rc.ArgumentError(f"the task {args.task} needs at least one VARIABLE")
    return arguments


def plan_data(plan: rc.Plan) -> dict[str, object]:
    return {**plan.to_dict(), "method": plan.method, "is_estimate": plan.is_estimate}


def show(args: argparse.Namespace, data: object, text: object) -> None:
    """Prints `data` as JSON if that was asked for, and otherwise `text`."""
    print(json.dumps(data, allow_nan=False) if args.json else text)

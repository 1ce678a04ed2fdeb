"""The --anytime flag, and how a command says that its answer is not proved."""

import argparse
import math
from typing import Any

import rcinfer as rc
from rcinfer._running.arguments import Task


def add_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--anytime",
        type=float,
        metavar="SECONDS",
        help="answer within this time or on Ctrl-C: exactly if possible, and else with an estimate",
    )


def ask(
    engine: rc.Engine, seconds: float | None, task: Task, *arguments: object, evidence: object
) -> tuple[Any, rc.Estimate | None]:
    """The query's result, and with `seconds` the estimate that it comes from."""
    if seconds is None:
        return getattr(engine, task)(*arguments, evidence=evidence), None
    estimate = engine.anytime(task, *arguments, evidence=evidence, time=seconds)
    return estimate.value, estimate


def facts(estimate: rc.Estimate, base: float = math.e) -> dict[str, object]:
    """For JSON, with logs to this `base`."""
    unit = math.log(base)
    return {
        "exact": estimate.exact,
        "lower": finite(estimate.lower / unit),
        "upper": finite(estimate.upper / unit),
        "error": finite(estimate.error / (unit if estimate.task == "log_evidence" else 1)),
    }


def finite(number: float) -> float | None:
    """JSON has no infinity."""
    return number if math.isfinite(number) else None

"""One build of rcinfer in a process of its own.

That process imports this file, so it names nothing that an old build lacks, and imports rcinfer
only once the build is chosen.
"""

import math
import multiprocessing
import statistics
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

MEASURES = ("operations", "peak_bytes", "cpu_seconds")
#: In each turn, a quick call is made until it has taken so long.
LEAST_SECONDS = 0.05


class Call(NamedTuple):
    path: str
    as_factors: bool
    settings: dict
    task: str
    arguments: tuple
    evidence: dict | None
    repeats: int


def plain(answer):
    """A log P(e), an MPE or marginals, in the form of the corpus's answers."""
    if isinstance(answer, dict):
        return answer
    if isinstance(answer, float):
        return {"log10_evidence": answer / math.log(10)}
    if isinstance(answer, Mapping) and hasattr(answer, "log_evidence"):
        tables = {variable: table.values for variable, table in answer.items()}
        return plain(answer.log_evidence) | {"marginals": tables}
    return {"log10_mpe": answer.log_weight / math.log(10)}


@contextmanager
def start(folder):
    """Gives a function that has the build in `folder` measure a `Call`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(_choose, folder.resolve()).result()
        yield lambda call: process.submit(_measure, call).result()


def _choose(folder):
    sys.path.insert(0, str(folder))
    import rcinfer

    assert Path(rcinfer.__file__).is_relative_to(folder), f"{rcinfer.__file__} was loaded instead"


@lru_cache(1)
def _load(path, as_factors):
    import rcinfer

    return rcinfer.load(path, as_factors=as_factors)


def _measure(call):
    import rcinfer

    model, times = _load(call.path, call.as_factors), []
    while sum(times) < LEAST_SECONDS:
        start = time.process_time()
        engine = rcinfer.Engine(model, **call.settings)
        for _ in range(call.repeats):
            answer = getattr(engine, call.task)(*call.arguments, evidence=call.evidence)
        if call.task == "marginals":
            list(answer.values())  # every posterior is handed over, as it is against pyAgrum
        times.append(time.process_time() - start)
    plan = engine.plan(call.task, *call.arguments, evidence=call.evidence)
    figures = plan.operations, plan.peak_bytes, statistics.median(times)
    found = None if call.arguments else plain(answer)
    return dict(zip(MEASURES, figures, strict=True), answer=found)

"""Two Dask workers against the best single process, on a run of about `--long` seconds."""

import itertools
import math
import time

import rcinfer as rc
from harness import Timing, agree, speedup
from rcinfer._base.text import duration
from systems import clique

# The planner finds other programs when memory is short, and those may be faster.
BUDGETS = ("16MiB", "1GiB")
# The workers try several seeds, so the single process gets the best of several too.
SEEDS = range(3)
PROBE_SECONDS = 2


def once(job, *arguments):
    start = time.perf_counter()
    answer = job(*arguments)
    return Timing(time.perf_counter() - start, answer)


def probe():
    """The size of a clique that runs for a moment, its seconds, and their ratio to its plan's."""
    for count in itertools.count(28):
        engine = rc.Engine(clique(count), memory=BUDGETS[-1], threads=1)
        predicted = engine.plan("log_evidence").seconds
        if (seconds := once(engine.log_evidence).seconds) >= PROBE_SECONDS:
            return count, seconds, seconds / predicted


def long_job(seconds):
    """The fastest of several engines on a clique that takes about so long, and its time to plan."""
    count, probed, pace = probe()
    # Each further variable doubles the work.
    for size in itertools.count(count + round(math.log2(seconds / probed))):
        offers = []
        for memory, seed in itertools.product(BUDGETS, SEEDS):
            engine = rc.Engine(clique(size), memory=memory, threads=1, seed=seed)
            planning = once(engine.plan, "log_evidence")
            offers.append((planning.seconds + pace * planning.answer.seconds, planning, engine))
        expected, planning, engine = min(offers, key=lambda offer: offer[0])
        if expected >= seconds / math.sqrt(2):
            return engine, planning.seconds


def cluster(options):
    """Two Dask workers against one process, with one thread each and planning included."""
    from distributed import Client

    engine, planning = long_job(options.long)
    run = once(engine.log_evidence)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **local) as client:
        settings = {"client": client, "memory": engine.memory, "threads": 1}
        ours = once(lambda: rc.Engine(engine.model, **settings).log_evidence())
    agree(ours.answer, run.answer, 1e-9, "cluster")
    name = f"two workers: a clique of {len(engine.model.variables)}"
    figure = speedup(name, ours, Timing(planning + run.seconds, run.answer), 1.7, "one process")
    figure.note += f", of which it plans for {duration(planning)}"
    yield figure


SECTIONS = (cluster,)

"""The product as a whole: call overhead, start-up, growth, interruption and resuming."""

import ctypes
import itertools
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import rcinfer as rc
from everyday import distinct_rows
from harness import Figure, agree, problems, timed
from rcinfer._base.text import duration, size

COMMAND = (sys.executable, "-m", "rcinfer")
# Ten times the size should cost ten times as much; caches favour the smaller run.
LINEAR = 15


def run(*command):
    """The seconds and peak resident bytes of a process."""
    # A child starts from its parent's peak, so a small process stands between.
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, peak = subprocess.check_output([sys.executable, "-c", launcher, *command]).split()
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024)


def clique(count):
    rng = np.random.default_rng(0)
    pairs = itertools.combinations(range(count), 2)
    factors = [(pair, rng.uniform(0.2, 2, (2, 2))) for pair in pairs]
    return rc.Model.markov(dict.fromkeys(range(count), (0, 1)), factors)


def long_run(seconds, **options):
    """A model whose conditioned P(e) is predicted to take at least this long."""
    for count in itertools.count(26):
        model = clique(count)
        if rc.Engine(model, **options).plan("log_evidence").seconds >= seconds:
            return model


def overhead(options):
    """Microseconds for all marginals of asia, and the command's start-up against numpy's."""
    for problem in problems(["asia"], options):
        new = problem.timed("marginals")
        again = problem.timed("marginals", rc.Engine(problem.model))
        yield Figure("microseconds on a new engine: asia", new.seconds * 1e6, 20, at_most=True)
        yield Figure("microseconds when repeated: asia", again.seconds * 1e6, 5, at_most=True)
    for problem in problems(["alarm"], options):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "alarm.bif")
            problem.model.save(path)
            commands = ((*COMMAND, "query", path), (sys.executable, "-c", "import numpy"))
            ours, numpy = np.median(
                [[run(*each)[0] for each in commands] for _ in range(7)], axis=0
            )
        note = f"{duration(ours)} and {duration(numpy)}"
        yield Figure("rcinfer query / import numpy: alarm", ours / numpy, 2, note, at_most=True)


def growth(name, small, large, memory_target=LINEAR):
    for what, show, target, before, after in zip(
        ("time", "memory"), (duration, size), (LINEAR, memory_target), small, large, strict=False
    ):
        note = f"{show(after)} and {show(before)}"
        yield Figure(f"{what} at 10x: {name}", after / before, target, note, at_most=True)


def scaling(options):
    """Time and memory at ten times the size."""
    threads = f"--threads={options.threads}"
    with tempfile.TemporaryDirectory() as folder:
        path, cases = Path(folder, "model.uai"), Path(folder, "cases.csv")

        def solve(shape, count):
            scopes = ((v - 1 if shape == "chain" else 0, v) for v in range(1, count))
            factors = zip(scopes, itertools.repeat(np.array([[0.9, 0.1], [0.3, 0.7]])))
            rc.Model.markov(dict.fromkeys(range(count), (0, 1)), factors).save(path)
            return run(*COMMAND, "solve", path, "--task=MAR", threads)

        for shape, count in (("chain", 1_000_000), ("star", 100_000)):
            if not options.models or shape in options.models:
                small, large = solve(shape, count // 10), solve(shape, count)
                yield from growth(f"solve on a {shape} of {count:,}", small, large)

        for problem in problems(["alarm"], options):
            model, target = problem.model, problem.model.variables[0]
            rows = distinct_rows(model, 100_000, target).astype("category")
            model.save(path := path.with_suffix(".bif"))
            engine = rc.Engine(model, threads=options.threads)
            in_memory, streamed = [], []
            for copies in (1, 10):
                frame = rows.take(np.tile(np.arange(len(rows)), copies))
                in_memory.append([timed(lambda f=frame, e=engine: e.predict_proba(f)).seconds])
                header, _, body = rows.to_csv(index=False).partition("\n")
                cases.write_text(f"{header}\n{body * copies}")
                streamed.append(run(*COMMAND, "predict", path, cases, threads))
            yield from growth("predict_proba on 1,000,000 rows", *in_memory)
            yield from growth("rcinfer predict on 1,000,000 rows", *streamed, memory_target=1.1)


def resident(options):
    """The growth of resident memory during a run, over `Plan.peak_bytes` (Linux only)."""
    libc = ctypes.CDLL(None)

    def status(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    for name, memory in (("linkage_15", "64MiB"), ("type4_100_15", "512MiB")):
        for problem in problems([name] * (sys.platform == "linux"), options):
            engine = rc.Engine(problem.model, memory=memory, threads=options.threads)
            planned = engine.plan("marginals", evidence=problem.evidence).peak_bytes
            libc.malloc_trim(0)  # or the run would reuse what the planner freed
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak
            before = status("VmRSS")
            answer = engine.marginals(evidence=problem.evidence)
            grown = status("VmHWM") - before
            problem.check(answer)
            note = f"{size(grown)} and {size(planned)}"
            # The kernels' code and stack are paged in too.
            yield Figure(f"resident / planned: {name}", grown / planned, 1.05, note, at_most=True)


def interruption(options):
    """Milliseconds from Ctrl-C to the return of the call."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    for stage, plan_time in (("planning", 3600), ("running", 0.01)):
        engine = rc.Engine(clique(44), memory="64MB", plan_time=plan_time, time_limit=None)
        start = time.perf_counter()
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            engine.log_evidence()
        except KeyboardInterrupt:
            delay = (time.perf_counter() - start - 1) * 1e3
            yield Figure(f"milliseconds after Ctrl-C: {stage}", delay, 200, at_most=True)


def checkpoints(options):
    """The share of a long run that each SIGKILL at a random moment makes it repeat."""
    settings = {"memory": "16MiB", "threads": 1, "plan_time": 0.1}
    model, kills = long_run(options.long, **settings), 3
    whole = timed(rc.Engine(model, **settings).log_evidence)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.uai"))
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        command = [*COMMAND, "solve", path, "--task=PR", *flags, f"--checkpoint={folder}/saved"]
        start = time.perf_counter()
        for share in np.random.default_rng(0).uniform(0.1, 0.3, kills):
            with subprocess.Popen(command) as process:
                time.sleep(share * whole.seconds)
                process.kill()
        answer = float(subprocess.check_output(command).split()[1])
        extra = (time.perf_counter() - start) / whole.seconds - 1
    agree(answer * math.log(10), whole.answer, 1e-9, "resumed")
    note = f"{kills} kills in a run of {duration(whole.seconds)}"
    yield Figure("share of the work repeated for each kill", extra / kills, 0.1, note, at_most=True)


SECTIONS = (overhead, scaling, resident, interruption, checkpoints)

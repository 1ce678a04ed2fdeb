"""rcinfer and toulbar2 timed in one way, and their assignments weighed by numpy alone."""

import math
import statistics
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rcinfer as rc
from harness import LIMIT, Timing, agree, child, speedup
from rcinfer._base.text import duration

#: A call that takes less than QUICK seconds is made REPEATS times, and the median counts.
QUICK, REPEATS = 1, 5
#: Seconds for loading, and seconds past the limit for stopping, before a solver is killed.
GRACE = 10
#: rcinfer's promise for a log weight.
EXACT = 1e-9
#: toulbar2 rounds each entry's log to 1e-7, and a model has up to 10,000 tables.
PEER_ROUNDING = 1e-3
CRASHED = "crashed"


@dataclass
class Outcome(Timing):
    """`failure` says why there is no proved `answer`. `found` is the best assignment, even so."""

    failure: str = ""
    found: object = None

    def __str__(self):
        return f"{self.failure} after " * bool(self.failure) + duration(self.seconds)

    def counted(self, limit):
        """No answer counts as the whole limit, however soon the solver gave up."""
        return Timing(limit) if self.failure else self


def against(title, race, target=None):
    """The peer's time over ours, in a race of outcomes within `LIMIT`."""
    sides = race.ours.counted(LIMIT), race.theirs.counted(LIMIT)
    figure = speedup(f"{title}: {race.name}", *sides, target)
    figure.note = f"{race.ours}; {race.peer} {race.theirs}"
    figure.lower_bound &= not race.ours.failure
    return figure


def _solve(load, limit, stopping=GRACE):
    """Time calls in a process of their own. `load`, which is off the clock, gives each call."""

    def once(call):
        start = time.perf_counter()
        found, failure = call()
        seconds = time.perf_counter() - start
        failure = failure or "too late" * (seconds > limit)
        return Outcome(seconds, None if failure else found, failure, found)

    def steps():
        call = load()
        yield "loaded"
        first = once(call)
        del call  # a process holds one problem of toulbar2's
        again = not first.failure and first.seconds < QUICK
        yield again
        times = [first.seconds, *(once(load()).seconds for _ in range(again * (REPEATS - 1)))]
        yield replace(first, seconds=statistics.median(times))

    with child(steps()) as receive:
        is_loaded, start = receive(GRACE), time.perf_counter()
        if is_loaded and receive(limit + stopping) is not None:
            return receive(REPEATS * GRACE, Outcome(limit, failure=CRASHED))
        seconds = time.perf_counter() - start
        return Outcome(seconds, failure=CRASHED if seconds < limit else "killed")


def ours(problem, task, *arguments, limit, threads=1, **settings):
    """A query by a new engine each time, as an engine remembers its answers."""
    settings = {"time_limit": limit, **settings, "threads": threads}

    def call():
        try:
            engine = rc.Engine(problem.model, **settings)
            return getattr(engine, task)(*arguments, evidence=problem.evidence), ""
        except (rc.TooExpensive, rc.BudgetError) as error:
            return None, type(error).__name__

    return _solve(lambda: call, limit)


def toulbar2(problem, limit, **settings):
    """The MPE of a Markov network. A BAYES file would have its tables renormalised."""
    import pytoulbar2

    def load():
        solver = pytoulbar2.CFN(resolution=7, **settings or {"vac": 1})
        solver.Read(str(path))

        def call():
            found = solver.Solve(timeLimit=math.ceil(limit))
            # Solve returns its best so far when time is up, and only SolveNext sets `Limit`.
            return found and found[0], "no proof" * (solver.Option.limited or not found)

        return call

    assert not problem.model.is_bayesian
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.uai")
        problem.model.save(path)
        if seen := problem.evidence:  # it looks for this file by itself
            pairs = " ".join(f"{variable} {state}" for variable, state in seen.items())
            Path(f"{path}.evid").write_text(f"{len(seen)} {pairs}\n")
        return _solve(load, limit)


def log_weights(problem, rows):
    """Of rows with a state for each variable, which must agree with the evidence."""
    states = np.array(rows).T
    for variable, state in problem.evidence.items():
        agree(states[variable], state, 0, f"{problem.name}: evidence")
    tables = problem.model.factors.values()
    return sum(np.log(table.values[tuple(states[list(table.variables)])]) for table in tables)


def check(problem, best, peer=None):
    """Raise unless assignments are distinct, in order, weighed right, and none is known better."""
    rows = [tuple(map(one.states.get, problem.model.variables)) for one in best]
    weights = log_weights(problem, rows)
    agree([one.log_weight for one in best], weights, EXACT, problem.name)
    assert len(set(rows)) == len(rows), f"{problem.name}: an assignment is repeated"
    assert all(np.diff(weights) <= EXACT), f"{problem.name}: out of order"
    known = problem.answers.get("log10_mpe", -math.inf)
    assert weights[0] / math.log(10) >= known - 1e-6, f"{problem.name}: below the known answer"
    if peer and peer.found:
        lead = weights[0] - log_weights(problem, [peer.found])[0]
        most = math.inf if peer.failure else PEER_ROUNDING
        assert -EXACT <= lead <= most, f"{problem.name}: {lead} above toulbar2"

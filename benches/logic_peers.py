"""SCRAM and Ganak, timed as `solvers.py` times rcinfer. A peer that is absent gives None."""

import math
import re
import statistics
import subprocess
import time

import numpy as np
from harness import is_installed
from solvers import QUICK, REPEATS, Outcome, _solve

#: Seconds. What is left of less, after starting the process, is noise.
RESOLUTION = 1e-3
SMALLEST_TREE = """<opsa-mef><define-fault-tree name="t">
<define-gate name="g"><or><basic-event name="a"/><basic-event name="b"/></or></define-gate>
<define-basic-event name="a"><float value="0.5"/></define-basic-event>
<define-basic-event name="b"><float value="0.5"/></define-basic-event>
</define-fault-tree></opsa-mef>"""


def scram(scratch, limit):
    """A function that times a tree's file, less the time that the smallest tree takes."""
    if not is_installed("scram"):
        return None

    def once(path):
        # The probability comes from the whole BDD, so listing longer cut sets would only cost time.
        command = ["scram", "--bdd", "--probability", "true", "-l", "1", path]
        start = time.perf_counter()
        try:
            report = subprocess.run(command, capture_output=True, text=True, timeout=limit).stdout
        except subprocess.TimeoutExpired:
            return Outcome(limit, failure="no answer")
        seconds = time.perf_counter() - start
        found = re.search(r'<sum-of-products[^>]* probability="([^"]+)"', report)
        return Outcome(seconds, float(found[1])) if found else Outcome(seconds, failure="refused")

    def run(path, start_up):
        first = once(path)
        if not first.failure:
            again = (once(path).seconds for _ in range((first.seconds < QUICK) * (REPEATS - 1)))
            first.seconds = max(RESOLUTION, statistics.median([first.seconds, *again]) - start_up)
        return first

    (scratch / "smallest.xml").write_text(SMALLEST_TREE)
    start_up = run(scratch / "smallest.xml", 0).seconds
    return lambda path: run(path, start_up)


def as_clauses(problem):
    """A model of two-state variables as clauses, weights of variables, and the log of a factor.

    A zero is a clause. Each table is divided by its commonest other entry, and an entry that then
    differs from 1 is the weight of a new variable, which is true just where the entry applies.
    """
    model, log_scale, weights = problem.model, 0.0, {}
    assert all(model.states(variable) == (0, 1) for variable in model.variables)
    clauses = [[(v + 1) * (2 * state - 1)] for v, state in problem.evidence.items()]
    for table in model.factors.values():
        entries, counts = np.unique(table.values[table.values > 0], return_counts=True)
        usual = entries[counts.argmax()]
        log_scale += math.log(usual)
        for states in np.argwhere(table.values != usual).tolist():
            others = [(v + 1) * (1 - 2 * s) for v, s in zip(table.variables, states, strict=True)]
            if entry := table.values[tuple(states)]:
                new = len(model.variables) + len(weights) + 1
                weights[new] = float(entry / usual)
                clauses += [[*others, new], *([-other, -new] for other in others)]
            else:
                clauses.append(others)
    return clauses, weights, log_scale


def ganak(problem, limit):
    """The natural log of P(e)."""
    if not is_installed("pyganak"):
        return None
    import pyganak

    clauses, weights, log_scale = as_clauses(problem)

    def load():
        counter = pyganak.WeightedCounter()
        counter.new_vars(len(problem.model.variables) + len(weights))
        counter.add_clauses(clauses)
        for variable, weight in weights.items():
            counter.set_lit_weight(variable, weight)
            counter.set_lit_weight(-variable, 1.0)

        def call():
            count = counter.count()
            if not 0 < count < math.inf:
                return None, "a count beyond float64"
            return math.log(count) + log_scale, ""

        return call

    return _solve(load, limit, stopping=0)  # it has no limit of its own

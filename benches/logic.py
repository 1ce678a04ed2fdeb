"""Fault trees against SCRAM, model counting against Ganak, and wide families."""

import csv
import gzip
import math
import tempfile
from pathlib import Path

import logic_peers
import numpy as np
import rcinfer as rc
import wide
from harness import (
    CORPUS,
    LIMIT,
    Figure,
    Race,
    advice,
    agree,
    league,
    league_models,
    mean_of,
    selected,
    share,
)
from solvers import EXACT, _solve, against, ours

SLOW_FOR_SCRAM = 0.1  # seconds; quicker trees stay out of the mean
SIX_DIGITS = 1e-5  # the relative error of a published top event
PARENTS = 10_000


def seconds(name, outcome, target):
    value = math.inf if outcome.failure else outcome.seconds
    return Figure(f"seconds for {name}", value, target, str(outcome), at_most=True)


def top_event(path, limit):
    """The probability of the one gate that no other uses, with loading on the clock."""
    model = rc.load(path)
    used = {parent for child in model.variables for parent in model.parents(child)}
    (top,) = (event for event in model.variables if event not in used and model.parents(event))

    def call():
        try:
            engine = rc.Engine(rc.load(path), threads=1, time_limit=limit)
            return engine.marginals([top])[top]["failed"], ""
        except (rc.TooExpensive, rc.BudgetError) as error:
            return None, type(error).__name__

    return _solve(lambda: call, limit)


def top_events():
    """The published answer of each tree, as text, which is empty if there is none."""
    path = CORPUS / "fault-trees" / "answers.tsv"
    rows = csv.DictReader(path.read_text().splitlines() if path.exists() else [], delimiter="\t")
    return {row["tree"]: row["top_event"] for row in rows}


def fault_tree_races(options, limit):
    known = top_events()
    with tempfile.TemporaryDirectory() as scratch:
        scram = logic_peers.scram(Path(scratch), limit)
        for name in selected(known, options):
            path = Path(scratch, f"{name}.xml")
            packed = CORPUS / "fault-trees" / f"{name}.xml.gz"
            path.write_bytes(gzip.decompress(packed.read_bytes()))
            mine, theirs = top_event(path, limit), scram and scram(path)
            for other in filter(None, (known[name], theirs and theirs.answer)):
                if not mine.failure:
                    agree(mine.answer / float(other), 1, SIX_DIGITS, name)
            yield Race(name, mine, theirs, "SCRAM")


def logic_fault_trees(options):
    """Top events against SCRAM: loading is on the clock, and starting the process is not."""
    known, slow = top_events(), []
    for race in fault_tree_races(options, LIMIT):
        is_answered = race.theirs and not race.theirs.failure
        target = 1 if is_answered else LIMIT if known[race.name] else None
        figure = seconds(f"the top event: {race.name}", race.ours, target)
        theirs = f"SCRAM {race.theirs}" if race.theirs else advice("scram")
        figure.note += f"; P = {race.ours.answer}; {theirs}"
        yield figure
        if is_answered and race.theirs.seconds > SLOW_FOR_SCRAM:
            slow.append(against("against SCRAM", race))
            yield slow[-1]
    yield from mean_of("against SCRAM, where it takes over 0.1 s", slow, 5)


def counting_races(options, limit):
    known = league("logic")
    for problem in league_models(known, options, "logic"):
        name = problem.name
        mine = ours(problem, "log_evidence", limit=limit)
        theirs = logic_peers.ganak(problem, limit)
        logs = [side.answer / math.log(10) for side in (mine, theirs) if side and not side.failure]
        logs += [known[name]] * (known[name] is not None)
        agree(logs, logs[:1] * len(logs), 1e-8, name)
        yield Race(name, mine, theirs, "Ganak")


def logic_counting(options):
    """P(e) of the league's logical models against Ganak. Loading is off the clock."""
    known, answered, failed, total = league("logic"), [], [], 0
    for race in counting_races(options, LIMIT):
        if known[race.name] is not None:
            total, failed = total + 1, failed + [race.name] * bool(race.ours.failure)
        if race.theirs and not race.theirs.failure:
            answered.append(against("against Ganak", race, 0.5))
            yield answered[-1]
        else:
            figure = seconds(f"P(e): {race.name}", race.ours, None)
            figure.note += f"; Ganak {race.theirs}" if race.theirs else f"; {advice('pyganak')}"
            yield figure
    yield from mean_of("against Ganak, where it answers", answered, 3)
    if total:
        yield share("logical models with a known answer: answered", failed, total)


def logic_diagnosis(options):
    """500 causes and 2,000 noisy-OR findings of 70 parents, with 100 of them seen negative."""
    network = wide.Diagnosis(np.random.default_rng(options.seed), 500, 2000, 70)
    problem, exact = network.seen(positive=20, negative=100)
    outcome = ours(problem, "log_evidence", limit=options.cap)
    if not outcome.failure:
        agree(outcome.answer, exact.log_evidence, EXACT, "P(e)")
    yield seconds("P(e) with 20 positive findings", outcome, 0.5)

    outcome = ours(problem, "marginals", network.causes, limit=options.cap)
    if not outcome.failure:
        for cause in network.causes[::100]:
            agree(outcome.answer[cause][1], exact.cause(cause), EXACT, f"cause {cause}")
    yield seconds("all causes with 20 positive findings", outcome, 2)

    problem, exact = network.seen(positive=10, negative=100)
    outcome = ours(problem, "marginals", network.findings, limit=options.cap)
    if not outcome.failure:
        for finding in network.findings[-1:110:-100]:
            agree(outcome.answer[finding][0], exact.negative(finding), EXACT, f"finding {finding}")
    yield seconds("all findings with 10 positive", outcome, 10)


def gate_queries(gate, options, tasks):
    for task, *arguments in tasks:
        outcome = ours(gate.problem, task, *arguments, limit=options.cap)
        if not outcome.failure:
            gate.check(task, outcome.answer)
        yield task, outcome


def logic_gates(options):
    """One active gate of 10,000 parents, and its time over that of a quarter as many."""
    sums, best = [("marginals",), ("sample", 100, 0)], [("mpe",), ("top_k", 10)]
    rng = np.random.default_rng(options.seed)
    for kind in selected(wide.GATES, options):
        tasks = sums if kind == "NoisyOr" else sums + best
        few, many = (wide.OneGate(rng, kind, count) for count in (PARENTS // 4, PARENTS))
        quicker = dict(gate_queries(few, options, tasks))
        for task, outcome in gate_queries(many, options, tasks):
            yield seconds(f"{task}: {kind}", outcome, None if kind == "AtLeast" else 1)
            failed = outcome.failure or quicker[task].failure
            growth = math.inf if failed else outcome.seconds / quicker[task].seconds
            # Linear growth gives 4, and quadratic 16.
            yield Figure(f"growth of {task}: {kind}", growth, 8, at_most=True)
    if selected(["NoisyOr"], options):
        for equal in (True, False):
            gate = wide.OneGate(rng, "NoisyOr", 100, equal=equal)
            ((_, outcome),) = gate_queries(gate, options, best[:1])
            yield seconds(f"mpe: NoisyOr of 100 {'' if equal else 'un'}equal causes", outcome, 1)
    if selected(["Or"], options):
        gate = wide.OneGate(rng, "Or", PARENTS, scale=1e-15)
        found = rc.Engine(gate.problem.model).marginals([PARENTS])[PARENTS][1]
        error = abs(found / math.exp(gate.log_evidence) - 1)
        yield Figure(f"relative error of a top event of {found:.0e}", error, 1e-10, at_most=True)


SECTIONS = (logic_fault_trees, logic_counting, logic_diagnosis, logic_gates)

"""Everyday Bayesian networks, against pyAgrum and pgmpy.

Peers get their models as objects, made before the clock starts. Both sides hand over every
posterior that was asked for.
"""

import itertools
import math

import numpy as np
import pandas as pd
import rcinfer as rc
from harness import (
    Race,
    Timing,
    agree,
    everyday_networks,
    fastest,
    league,
    league_models,
    problems,
    speedup,
    timed,
    timed_peer,
    with_mean,
)

PEER_TOLERANCE = 1e-6
SLOW_FOR_PYAGRUM = 0.05  # seconds; such a network counts as large
ROWS, PEER_ROWS = 100_000, 300


def lazy_propagation(network, evidence, options, target=None):
    import pyagrum

    inference = pyagrum.LazyPropagation(network)
    inference.setNumberOfThreads(options.threads)
    inference.setEvidence(evidence)
    if target is not None:
        inference.setTargets({target})
    return inference


def shafer_shenoy(network, evidence, options):
    """pyAgrum's one exact method for Markov networks."""
    import pyagrum

    inference = pyagrum.ShaferShenoyMRFInference(network)
    inference.setNumberOfThreads(options.threads)
    inference.setEvidence({str(variable): state for variable, state in evidence.items()})
    return inference


def posteriors(inference, variables):
    inference.makeInference()
    return [inference.posterior(str(variable)) for variable in variables]


def as_array(tensors):
    return np.concatenate([tensor.toarray() for tensor in tensors])


def checked(race):
    if race.theirs and race.theirs.answer is not None:
        values = np.concatenate([table.values for table in race.ours.answer])
        agree(values, race.theirs.answer, PEER_TOLERANCE, race.name)
    return race


def over_networks(name, measure, target, options):
    figures = (measure(problem, options) for problem in problems(everyday_networks(), options))
    return with_mean(name, figures, target)


def marginals_race(problem, options, cap):
    model, seen, network = problem.model, problem.evidence, problem.model.to_pyagrum()

    def ask():
        return rc.Engine(model, threads=options.threads).marginals(evidence=seen)

    def ask_peer():
        method = lazy_propagation if model.is_bayesian else shafer_shenoy
        inference = method(network, seen, options)
        return inference, posteriors(inference, model.variables)  # they live as long as it does

    answer = ask()
    if "marginals" not in problem.answers:
        problem.check_by_observing(answer)
    problem.check(answer)
    ours = timed(lambda: list(ask().values()))
    theirs = timed_peer(ask_peer, cap, lambda answer: as_array(answer[1]))
    return checked(Race(problem.name, ours, theirs))


def is_large(race):
    return race.theirs is None or race.theirs.seconds > SLOW_FOR_PYAGRUM


def marginals_races(options, cap):
    """The large everyday networks, and the league's models for marginals."""
    networks = problems(everyday_networks(), options)
    yield from filter(is_large, (marginals_race(problem, options, cap) for problem in networks))
    for problem in league_models(league("MAR"), options, "MAR"):
        yield marginals_race(problem, options, cap)


def _marginals(problem, options):
    return marginals_race(problem, options, options.cap).figure("marginals", 3)


def marginals(options):
    """All marginals on a new engine, planning included."""
    return over_networks("marginals", _marginals, 10, options)


def new_values(problem, count=16):
    """Cases that observe the problem's variables, in states drawn from its model."""
    samples = rc.Engine(problem.model, threads=1).sample(count, seed=0)
    return [{name: samples[name][case] for name in problem.evidence} for case in range(count)]


def _reused(problem, options):
    import pyagrum

    model, cases = problem.model, new_values(problem)
    engine = rc.Engine(model, threads=options.threads)
    our_cases, their_cases = itertools.cycle(cases), itertools.cycle(cases)
    network = model.to_pyagrum()
    inference = lazy_propagation(network, problem.evidence, options)

    def ask_peer():
        inference.updateEvidence(next(their_cases))
        return [pyagrum.Tensor(table) for table in posteriors(inference, model.variables)]

    problem.check(engine.marginals(evidence=problem.evidence))
    ours = timed(lambda: list(engine.marginals(evidence=next(our_cases)).values()))
    theirs = timed_peer(
        ask_peer, options.cap, as_array, lambda: posteriors(inference, model.variables)
    )
    return checked(Race(problem.name, ours, theirs)).figure("reused")


def reused(options):
    """All marginals for new evidence values, on engines that both sides reuse."""
    return over_networks("reused", _reused, 30, options)


def _one_marginal(problem, options):
    from pgmpy.inference import VariableElimination

    model, seen = problem.model, problem.evidence
    free = [variable for variable in model.variables if variable not in seen]
    asked = np.random.default_rng(0).permutation(free)[:10].tolist()
    network, elimination = model.to_pyagrum(), VariableElimination(model.to_pgmpy())

    def ask(variable):
        return rc.Engine(model, threads=options.threads).marginals([variable], evidence=seen)

    def ask_pyagrum(variable):
        inference = lazy_propagation(network, seen, options, variable)
        return as_array(posteriors(inference, [variable]))

    def ask_pgmpy(variable):
        return elimination.query([variable], seen, show_progress=False).values

    for variable in asked:
        problem.check(ask(variable))
    ours = timed(lambda: [ask(variable)[variable] for variable in asked])
    peer, theirs = fastest(
        {
            "pgmpy": lambda: np.concatenate(list(map(ask_pgmpy, asked))),
            "pyAgrum": lambda: np.concatenate(list(map(ask_pyagrum, asked))),
        },
        options.cap,
    )
    return checked(Race(problem.name, ours, theirs, peer)).figure("one marginal")


def one_marginal(options):
    """Ten single marginals, each on a new engine, against the better of pgmpy and pyAgrum."""
    return over_networks("one marginal", _one_marginal, 10, options)


def _mpe(problem, options):
    import pyagrum

    network = problem.model.to_pyagrum()
    ours = problem.timed("mpe", threads=options.threads)

    def ask_peer():
        try:
            return lazy_propagation(network, problem.evidence, options).mpeLog2Posterior()[1]
        except pyagrum.FatalError:  # 3.3.1 does so on most networks; an answer would take longer
            return math.nan

    theirs = timed_peer(ask_peer, options.cap)
    figure = speedup(f"mpe: {problem.name}", ours, theirs)
    if theirs and theirs.answer is not None:
        if math.isnan(theirs.answer):
            figure.lower_bound, figure.note = True, f"{figure.note} until it raised an error"
        else:
            log10 = problem.answers["log10_mpe"] - problem.answers["log10_evidence"]
            agree(theirs.answer * math.log10(2), log10, PEER_TOLERANCE, problem.name)
    return figure


def mpe(options):
    """The most probable explanation on a new engine."""
    return over_networks("mpe", _mpe, 10, options)


def distinct_rows(model, count, target):
    """Forward samples of every variable but `target`, with 30% of the cells emptied."""
    rows = pd.DataFrame(rc.Engine(model).sample(count * 11 // 10, seed=0)).drop(columns=target)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.3)
    rows = rows.drop_duplicates().head(count)
    assert len(rows) == count
    return rows


def _frames(problem, options):
    model = problem.model
    target = next(variable for variable in model.variables if variable not in problem.evidence)
    rows = distinct_rows(model, ROWS, target)
    cases = [row.dropna().to_dict() for _, row in rows.head(PEER_ROWS).iterrows()]
    network = model.to_pyagrum()
    inference = lazy_propagation(network, {}, options, target)

    def ask_peer(case):
        inference.setEvidence(case)
        return as_array(posteriors(inference, [target]))

    loop = timed_peer(lambda: list(map(ask_peer, cases)), options.cap)
    theirs = Timing(loop.seconds * ROWS / PEER_ROWS, loop.answer)
    for kind, goal in (("category", 100), ("string", 30), ("object", 30)):
        frame = rows.astype(kind)
        ours = timed(
            lambda frame=frame: rc.Engine(model, threads=options.threads).predict_proba(
                frame, [target]
            )
        )
        if theirs.answer is not None:
            agree(ours.answer.head(PEER_ROWS), theirs.answer, PEER_TOLERANCE, problem.name)
        peer = f"pyAgrum, at its rate on {PEER_ROWS} rows,"
        yield speedup(f"frames: {problem.name}, {kind} columns", ours, theirs, goal, peer)


def frames(options):
    """One marginal for each of 100,000 distinct rows, against a loop that reuses its engine."""
    for problem in problems(["alarm", "hepar2"], options):
        yield from _frames(problem, options)


SECTIONS = (marginals, reused, one_marginal, mpe, frames)

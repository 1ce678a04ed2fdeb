"""Dynamic networks against hmmlearn, which sees each as one chain of flattened states."""

import resource
import time
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pandas as pd
import rcinfer as rc
from harness import Figure, Race, agree, child, selected, timed, with_mean

STEPS, SYMBOLS = 100_000, 16
CHAINS, COUPLED_STEPS = 10, 10_000
LONG_STEPS, FILTER_STEPS = 1_000_000, 50_000
# hmmlearn's slower implementation is told from its faster one on so many steps.
TRIAL_STEPS = 200


def _rows(rng, *shape):
    return rng.dirichlet(np.ones(shape[-1]), shape[:-1])


def _chain(states, steps, seed):
    """A hidden Markov model, its tables, and a frame of its symbols."""
    rng = np.random.default_rng(seed)
    tables = _rows(rng, states), _rows(rng, states, states), _rows(rng, states, SYMBOLS)
    dynamic = rc.DynamicModel(
        {"X": range(states), "Y": range(SYMBOLS)},
        {"X": ([], tables[0]), "Y": (["X"], tables[2])},
        {"X": ([rc.Lag("X")], tables[1])},
    )
    return dynamic, tables, pd.DataFrame({"Y": rng.integers(SYMBOLS, size=steps)})


def _coupled(seed):
    """Binary chains, each of which also follows the one before it and has a sensor of its own."""
    rng = np.random.default_rng(seed)
    starts, sensors = _rows(rng, CHAINS, 2), _rows(rng, CHAINS, 2, 2)
    moves = _rows(rng, CHAINS, 2, 2, 2)
    hidden, seen = [f"X{at}" for at in range(CHAINS)], [f"Y{at}" for at in range(CHAINS)]
    dynamic = rc.DynamicModel(
        dict.fromkeys(hidden + seen, (0, 1)),
        {x: ([], start) for x, start in zip(hidden, starts, strict=True)}
        | {y: ([x], own) for x, y, own in zip(hidden, seen, sensors, strict=True)},
        {x: ([rc.Lag(hidden[at - 1]), rc.Lag(x)], moves[at]) for at, x in enumerate(hidden)},
    )
    bits = np.indices([2] * CHAINS).reshape(CHAINS, -1)
    flat = np.prod([moves[at][bits[at - 1], bits[at]][:, bits[at]] for at in range(CHAINS)], 0)
    frame = pd.DataFrame(rng.integers(2, size=(COUPLED_STEPS, CHAINS)), columns=seen)
    return dynamic, (reduce(np.kron, starts), flat, reduce(np.kron, sensors)), frame, bits


def _peer(tables, symbols, method):
    """The time and answer of hmmlearn's faster implementation."""
    from hmmlearn.hmm import CategoricalHMM

    calls = []
    for implementation in ("log", "scaling"):
        model = CategoricalHMM(len(tables[0]), implementation=implementation)
        model.startprob_, model.transmat_, model.emissionprob_ = tables
        model.n_features = tables[2].shape[1]
        calls.append(getattr(model, method))
    column = np.asarray(symbols)[:, None]
    faster = min(calls, key=lambda call: timed(partial(call, column[:TRIAL_STEPS])).seconds)
    return timed(partial(faster, column))


def _log_weight(tables, path, symbols):
    start, moves, emissions = map(np.log, tables)
    return start[path[0]] + moves[path[:-1], path[1:]].sum() + emissions[path, symbols].sum()


def _races(name, case, symbols, bits, options):
    """`bits` has, for each hidden variable, its state in each flattened one."""
    dynamic, tables, frame = case
    ours = timed(partial(dynamic.smooth, frame, threads=options.threads), least=3)
    theirs = _peer(tables, symbols, "predict_proba")
    summing = np.hstack([np.eye(own.max() + 1)[own] for own in bits])
    agree(ours.answer.to_numpy(), theirs.answer @ summing, 1e-7, f"the posteriors of {name}")
    yield Race(f"smooth {name}", ours, theirs, "hmmlearn")

    ours = timed(partial(dynamic.viterbi, frame, threads=options.threads), least=3)
    theirs = _peer(tables, symbols, "predict")
    hidden = ours.answer.drop(columns=frame.columns).to_numpy(int).T
    paths = np.ravel_multi_index(hidden, bits.max(axis=1) + 1), theirs.answer
    weights = [_log_weight(tables, path, symbols) for path in paths]
    agree(weights[0] / weights[1], 1, 1e-10, f"the best sequences of {name}")
    yield Race(f"viterbi {name}", ours, theirs, "hmmlearn")


def _chain_races(options):
    sizes = {f"chain_{states}": states for states in (24, 200)}
    for name in selected(sizes, options):
        case, bits = _chain(sizes[name], STEPS, options.seed), np.arange(sizes[name])[None]
        yield from _races(name, case, case[2]["Y"].to_numpy(), bits, options)


def _coupled_races(options):
    for name in selected([f"coupled_{CHAINS}"], options):
        *case, bits = _coupled(options.seed)
        symbols = np.ravel_multi_index(case[2].to_numpy().T, [2] * CHAINS)
        yield from _races(name, case, symbols, bits, options)


def sequence_races(options, _cap):
    """hmmlearn runs on past the cap, since its answers are the only check of ours."""
    yield from _chain_races(options)
    yield from _coupled_races(options)


def sequences_chain(options):
    """Smoothing and Viterbi over 100,000 steps of a hidden Markov model."""
    figures = (race.figure("one chain", 1) for race in _chain_races(options))
    return with_mean("one chain", figures, 2)


def sequences_coupled(options):
    """The same over 10,000 steps of ten coupled binary chains."""
    return (race.figure("coupled chains", 20) for race in _coupled_races(options))


def sequences_filter(options):
    """Microseconds for a filter's step on a small network, with one posterior looked up."""
    dynamic, _, frame = _chain(4, FILTER_STEPS, options.seed)
    follower, steps = dynamic.filter(), [{"Y": symbol} for symbol in frame["Y"].tolist()]
    start = time.perf_counter()
    for evidence in steps:
        follower.update(evidence)["X"]
    each = (time.perf_counter() - start) / len(steps)
    agree(follower.log_evidence / dynamic.log_evidence(frame), 1, 1e-12, "the log-likelihoods")
    yield Figure("filter step, us", 1e6 * each, 20, at_most=True)


def sequences_long(options):
    """The growth of a process, beside the result, as it smooths a million steps of 200 states."""

    def measure():
        dynamic, _, frame = _chain(200, LONG_STEPS, options.seed)
        dynamic.smooth(frame[:10])
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        before, start = pages * resource.getpagesize(), time.perf_counter()
        result = dynamic.smooth(frame, memory="64MiB", threads=options.threads).to_numpy()
        seconds = time.perf_counter() - start
        grown = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        yield (grown - result.nbytes) / 2**20, seconds, np.abs(result.sum(axis=1) - 1).max()

    with child(measure()) as receive:
        mebibytes, seconds, error = receive(600)
    agree(error, 0, 1e-12, "the sums of the posteriors")
    yield Figure("a million steps, MiB", mebibytes, 64, f"in {seconds:.1f} s", at_most=True)


SECTIONS = [sequences_chain, sequences_coupled, sequences_filter, sequences_long]

"""Learning against pyAgrum, and diagnosis against a query for all marginals."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import rcinfer as rc
from harness import Figure, Timing, agree, problems, speedup, timed, timed_peer
from rcinfer._native import duration

ROWS, PEER_ROWS, MISSING = 20_000, 200, 0.2
STEPS, PEER_STEPS = 20, 2
FINDINGS, DRAWS = 20, 5


def _cases(model, count, seed):
    frame = pd.DataFrame(rc.Engine(model).sample(count, seed=seed))
    frame = frame.mask(np.random.default_rng(seed).random(frame.shape) < MISSING)
    return frame.astype({v: pd.CategoricalDtype(model.states(v)) for v in model.variables})


def _peer_step(model, frame, options):
    """Seconds for one step and one row. Reading the file is left out."""
    import pyagrum

    network = model.to_pyagrum()
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "cases.csv")
        frame.to_csv(path, index=False, na_rep="?")

        def learn():
            learner = pyagrum.BNLearner(path, network, ["?"])
            learner.setNumberOfThreads(options.threads)
            learner.useEMWithDiffCriterion(1e-300, 0)
            learner.EMsetMaxIter(PEER_STEPS)
            learner.useSmoothingPrior(1e-6)
            start = time.perf_counter()
            learned = learner.learnParameters(network, False)
            seconds, steps = time.perf_counter() - start, learner.EMnbrIterations()
            return seconds / steps / len(frame), steps, learned

        def read(answer):
            return *answer[:2], rc.from_pyagrum(answer[2])

        timing = timed_peer(learn, options.cap, read)
    if timing is None or timing.answer is None:
        return None
    seconds, steps, learned = timing.answer
    ours = rc.fit(model, frame, prior=1e-6, max_iter=steps, tol=0).log_likelihood
    theirs = rc.Engine(learned).score_samples(frame).sum()
    agree(ours / theirs, 1, 1e-2, "the log-likelihoods after the same steps")
    return Timing(seconds, learned)


def analyst_em(options):
    """An EM step for each row, with 20% of the cells empty. Ours counts reading and planning."""
    for problem in problems(["alarm", "hepar2"], options):
        model = problem.model
        frame = _cases(model, ROWS, options.seed)
        theirs = _peer_step(model, frame[:PEER_ROWS], options)
        for rows, target in [(ROWS, 1000), (PEER_ROWS, None)]:
            settings = {"max_iter": STEPS, "tol": 0, "threads": options.threads}
            whole = timed(partial(rc.fit, model, frame[:rows], **settings), least=3)
            ours = Timing(whole.seconds / STEPS / rows)
            yield speedup(f"EM step: {problem.name}, {rows} rows", ours, theirs, target)


def _check(engine, variable, state, evidence, answers):
    """One item of each answer, by queries of its own."""
    slopes, nats, impact = answers
    name = next(iter(evidence))
    fewer = {other: finding for other, finding in evidence.items() if other != name}
    agree(impact[name].values, engine.joint([variable], evidence=fewer).values, 1e-9, "impact")
    best, most = next(iter(nats.items()))
    joint = engine.joint([variable, best], evidence=evidence).values
    apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))[joint > 0]
    agree(most, joint[joint > 0] @ np.log(joint[joint > 0] / apart), 1e-9, "information")
    for change in slopes.changes(0.4, limit=1):
        table = engine.model.cpt(change.variable)
        *row, own = (
            s.index(c)
            for s, c in zip(table.states, [*change.parents.values(), change.state], strict=True)
        )
        row = table.values[tuple(row)]
        row[own] = 0
        row += (np.arange(len(row)) != own) * (not row.any())
        row *= (1 - change.new) / row.sum()
        row[own] = change.new
        after = engine.with_tables({change.variable: table}).joint([variable], evidence=evidence)
        agree(after[state], 0.4, 1e-6, "changes")


def _timings(model, variable, case, evidence, is_new, options):
    """The seconds of all marginals, sensitivity, information and impact."""
    shared = rc.Engine(model, threads=options.threads)

    def timing(call, *arguments):
        def job():
            engine = rc.Engine(model, threads=options.threads) if is_new else shared
            return getattr(engine, call)(*arguments, evidence=evidence)

        job()
        return timed(job, least=3)

    state = case[variable]
    calls = [("sensitivity", variable, state), ("information", variable), ("impact", variable)]
    base, *others = [timing(*call) for call in [("marginals",), *calls]]
    _check(shared, variable, state, evidence, [own.answer for own in others])
    return [own.seconds for own in (base, *others)]


def analyst_diagnosis(options):
    """Each call over a query for all marginals: the worst of five draws of 20 findings."""
    for problem in problems(["pathfinder", "munin"], options):
        model, rng = problem.model, np.random.default_rng(options.seed)
        samples = rc.Engine(model).sample(DRAWS, seed=options.seed)
        roots = [v for v in model.variables if not model.parents(v)]
        draws = []
        for draw in range(DRAWS):
            case = {v: samples[v][draw] for v in model.variables}
            variable = roots[rng.integers(len(roots))] if draw % 2 == 0 else None
            *seen, other = rng.permutation([v for v in case if v != variable])[
                : FINDINGS + 1
            ].tolist()
            draws.append((variable or other, case, {v: case[v] for v in seen}))
        for is_new, kind in [(False, "reused"), (True, "new")]:
            times = np.array([_timings(model, *draw, is_new, options) for draw in draws])
            ratios = times[:, 1:] / times[:, :1]
            ratios[:, 1] /= [len(model.states(draw[0])) for draw in draws]
            calls = [("sensitivity", 4), ("information for each state", 4), ("impact", 10)]
            for at, (call, target) in enumerate(calls):
                worst = ratios[:, at].argmax()
                own, base = map(duration, times[worst, [at + 1, 0]])
                name = f"{call}: {problem.name}, {kind} engine"
                note = f"{own}; marginals {base}; median {np.median(ratios[:, at]):.2g}"
                yield Figure(name, ratios[worst, at], target, note, at_most=True)


SECTIONS = [analyst_em, analyst_diagnosis]

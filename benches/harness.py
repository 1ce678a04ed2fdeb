"""What the benchmark's sections share: the corpus, timing, and figures beside their targets."""

import csv
import importlib.util
import json
import math
import multiprocessing
import os
import resource
import shutil
import statistics
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import rcinfer as rc
from builds import plain
from rcinfer._native import duration

ROOT = Path(__file__).resolve().parent.parent
CORPUS = Path(os.environ.get("RCINFER_CORPUS", ROOT.parent / "shared" / "corpus"))
RESULTS = ROOT / "target" / "benches"
PEER_MEMORY = 11 * 10**9
REPEAT_SECONDS = 0.15
LIMIT = 10  # seconds for both sides, where answers are counted
#: Sides that take turns get so many each, or fewer once they have taken the seconds.
TURNS, TURN_SECONDS = 5, 10
PEERS = ("cotengra", "hmmlearn", "pgmpy", "pyagrum", "pyganak", "pytoulbar2", "scram")
#: The key of the known answer, for each folder of the league.
KNOWN = {"MPE": "log10_mpe", "MMAP": "log10_mmap"} | dict.fromkeys(
    ("PR", "MAR", "logic"), "log10_evidence"
)


@dataclass
class Figure:
    """`value` should be at least `target`, or with `at_most` no more than it."""

    name: str
    value: float
    target: float | None = None
    note: str = ""
    at_most: bool = False
    lower_bound: bool = False

    @property
    def margin(self):
        if self.target is None:
            return math.inf
        return self.target / max(self.value, 1e-300) if self.at_most else self.value / self.target

    def cells(self):
        value = f"{'>' * self.lower_bound}{self.value:.3g}"
        if self.target is None:
            return [self.name, value, "", "", self.note]
        target = f"{'<=' if self.at_most else '>='} {self.target:g}"
        return [self.name, value, target, "ok" if self.margin >= 1 else "MISSED", self.note]


@dataclass
class Timing:
    """No `answer` means that `seconds` is the cap which a peer did not meet."""

    seconds: float
    answer: object = None


@dataclass
class Race:
    """Both sides on one instance. A peer that is absent, or raises an error, has no timing."""

    name: str
    ours: Timing
    theirs: Timing | None = None
    peer: str = "pyAgrum"
    note: str = ""

    def figure(self, title, target=None):
        return speedup(f"{title}: {self.name}", self.ours, self.theirs, target, self.peer)


def is_installed(peer):
    return bool(shutil.which(peer) if peer == "scram" else importlib.util.find_spec(peer))


def advice(peer):
    command = "apt install scram" if peer == "scram" else f"pip install {peer}"
    return f"{peer} is not installed, so this is left out: `{command}` brings it"


def speedup(name, ours, theirs, target=None, peer="pyAgrum"):
    if theirs is None:
        return Figure(name, math.nan, note=f"{duration(ours.seconds)}; {peer} gave no timing")
    gave_up = theirs.answer is None
    note = f"{duration(ours.seconds)}; {peer} {'no answer in ' * gave_up}{duration(theirs.seconds)}"
    return Figure(name, theirs.seconds / ours.seconds, target, note, lower_bound=gave_up)


def with_mean(name, figures, target):
    """The figures, and then their geometric mean."""
    seen = []
    for figure in figures:
        if not math.isnan(figure.value):
            seen.append(figure)
        yield figure
    if seen:
        mean = statistics.geometric_mean(figure.value for figure in seen)
        bound = any(figure.lower_bound for figure in seen)
        yield Figure(
            f"{name}: geometric mean", mean, target, f"of {len(seen)}", seen[0].at_most, bound
        )


def share(name, failed, total):
    """A count that should be all of `total`."""
    return Figure(name, total - len(failed), total, f"not {', '.join(failed)}" * bool(failed))


def mean_of(name, figures, target):
    """The geometric mean alone, if there is one."""
    figures = list(figures)
    return list(with_mean(name, figures, target))[len(figures) :]


def save_picture(picture, name, folder=RESULTS):
    folder.mkdir(parents=True, exist_ok=True)
    picture.savefig(path := folder / f"{name}.png", dpi=80)
    return path


def timed(job, least=1):
    """The first answer, and the median time of `least` calls, or as many as fit in a moment."""
    times, answers = [], []
    while len(times) < least or (sum(times) < REPEAT_SECONDS and len(times) < 1000):
        start = time.perf_counter()
        answer = job()
        times.append(time.perf_counter() - start)
        answers = answers or [answer]
    return Timing(statistics.median(times), answers[0])


def in_turn(*jobs):
    """For each job, the median of the seconds that it returns. Turns even out a changing load."""
    turns, start = [], time.perf_counter()
    while not turns or (len(turns) < TURNS and time.perf_counter() - start < TURN_SECONDS):
        turns.append([job() for job in jobs])
    return np.median(turns, axis=0)


@contextmanager
def child(steps):
    """Run the generator `steps` in a process of its own, with limited memory.

    Gives a function that waits some seconds for the next value, or else returns its `default`.
    """

    def send():
        resource.setrlimit(resource.RLIMIT_AS, (PEER_MEMORY, PEER_MEMORY))
        for value in steps:
            sender.send(value)

    def receive(seconds, default=None):
        try:
            return receiver.recv() if receiver.poll(seconds) else default
        except EOFError:  # it has ended, or run out of memory
            return default

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=send)
    process.start()
    sender.close()
    try:
        yield receive
    finally:
        process.kill()
        process.join()


def timed_peer(job, cap, read=lambda answer: answer, warm_up=None):
    """Time `job` in a child that has `cap` seconds and limited memory, and `read` its answer.

    Gives None, for a case to leave out, if the peer raises an error or if `warm_up`, which has a
    cap of its own, does not finish.
    """

    def steps():
        try:
            if warm_up:
                warm_up()
            yield "ready"
            timing = timed(job)
            yield Timing(timing.seconds, read(timing.answer))
        except MemoryError:
            pass
        except Exception as error:
            print(f"a peer failed: {error!r:.200}", flush=True)
            yield None

    with child(steps()) as receive:
        return receive(cap + 1) and receive(cap + 2 * REPEAT_SECONDS, Timing(cap))


@dataclass
class Problem:
    """A model with its evidence, and any reference answers."""

    name: str
    model: rc.Model
    evidence: dict
    answers: dict
    source: tuple | None = None  # the file, and whether its tables are taken as factors

    @classmethod
    def from_corpus(cls, name):
        bayesian = (CORPUS / "bn" / f"{name}.json").exists()
        stem = CORPUS / ("bn" if bayesian else "uai") / name
        model = rc.load(path := f"{stem}.bif.gz" if bayesian else f"{stem}.uai.gz")
        answers = Path(f"{stem}.json")
        answers = json.loads(answers.read_text()) if answers.exists() else {}
        evidence = answers.get("evidence", _evidence(stem, model))
        return cls(name, model, evidence, answers, (path, False))

    @classmethod
    def from_league(cls, folder, name):
        """An MPE model has its tables as written, which is how toulbar2 is given them."""
        stem, as_factors = CORPUS / "league" / folder / name, folder == "MPE"
        model = rc.load(path := f"{stem}.uai.gz", as_factors=as_factors)
        log10 = league(folder)[name]
        answers = {} if log10 is None else {KNOWN[folder]: log10}
        return cls(name, model, _evidence(stem, model), answers, (path, as_factors))

    def check(self, answer):
        """Raise unless a log P(e), an MPE or some marginals agree with the reference.

        Where there is no reference, the first answer stands for it.
        """
        for key, found in plain(answer).items():
            expected = self.answers.setdefault(key, found)
            if key != "marginals":
                agree(found, expected, 1e-8, self.name)
                continue
            expected = expected if isinstance(expected, dict) else dict(enumerate(expected))
            if both := list(expected.keys() & found.keys()):
                sides = (np.concatenate([side[v] for v in both]) for side in (found, expected))
                agree(*sides, 1e-9, self.name)

    def check_by_observing(self, marginals):
        """For marginals without a reference: the least certain variable, by a P(e) of its own."""
        variable = min(marginals, key=lambda variable: marginals[variable].values.max())
        chances = marginals[variable].values
        seen = self.evidence | {variable: self.model.states(variable)[chances.argmax()]}
        log_joint = rc.Engine(self.model, threads=1).log_evidence(evidence=seen)
        agree(chances.max(), math.exp(log_joint - marginals.log_evidence), 1e-8, self.name)

    def planned(self, task, **options):
        """A new engine, its plan for a query, and the seconds that these took."""
        start = time.perf_counter()
        engine = rc.Engine(self.model, **options)
        plan = engine.plan(task, evidence=self.evidence)
        return engine, plan, time.perf_counter() - start

    def timed(self, task, engine=None, least=1, **options):
        """Time and check a query: planning included, unless an `engine` is given."""
        if engine:
            engine.plan(task, evidence=self.evidence)
        timing = timed(
            lambda: getattr(engine or rc.Engine(self.model, **options), task)(
                evidence=self.evidence
            ),
            least,
        )
        self.check(timing.answer)
        return timing


def _evidence(stem, model):
    path = Path(f"{stem}.uai.evid")
    return rc.load_evidence(path, model) if path.exists() else {}


def league(folder):
    """The log10 of the best known answer, or None, for each model of a task beyond the width."""
    path = CORPUS / "league" / "answers.tsv"
    rows = csv.DictReader(path.read_text().splitlines() if path.exists() else [], delimiter="\t")
    return {
        row["model"]: float(row["log10"]) if row["log10"] else None
        for row in rows
        if row["folder"] == folder
    }


def agree(actual, expected, tolerance, name):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=name)


def problems(names, options, load=Problem.from_corpus):
    """Those of `names` that `--models` selects, if the corpus is there."""
    if CORPUS.exists():
        yield from map(load, selected(names, options))


def league_models(names, options, folder="MPE"):
    return problems(names, options, partial(Problem.from_league, folder))


def selected(names, options):
    return [name for name in names if not options.models or name in options.models]


def everyday_networks():
    return sorted(path.stem for path in CORPUS.glob("bn/*.json"))


def competition_models():
    return sorted(path.name.removesuffix(".uai.gz") for path in CORPUS.glob("uai/*.uai.gz"))


def fastest(jobs, cap):
    """The name and timing of the best of several peers. None runs on once it has lost.

    There is no timing if they all raise an error.
    """
    winner, best = "every peer", None
    for name, job in jobs.items():
        timing = timed_peer(job, best.seconds if best else cap)
        if timing and timing.answer is not None and (not best or timing.seconds < best.seconds):
            winner, best = name, timing
        best = best or timing
    return winner, best

"""The queries behind the files in `stored/version-N/`, one for each kind of stored file.

`python tests/stored_cases.py VERSION`, run on a release, writes the files that its folder lacks.
A checkpoint holds a digest of its model and evidence, so a case never changes once it is stored.
Numbers come from `random.Random.random`, whose stream Python promises to keep.
"""

import contextlib
import gzip
import itertools
import json
import pickle
import random
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import rcinfer as rc

STORED = Path(__file__).parent / "stored"
# A little over the time between two reports of progress, and between two saves.
REPORT_SECONDS, SAVE_SECONDS = 0.041, 1.1


def numbers(rng, *shape):
    return np.reshape([0.25 + rng.random() / 2 for _ in range(np.prod(shape, dtype=int))], shape)


def binary_cpt(rng, *parent_cards):
    chances = numbers(rng, *parent_cards)
    return np.stack([chances, 1 - chances], axis=-1)


def markov(factors, card=2):
    count = 1 + max(max(scope) for scope, _ in factors)
    return rc.Model.markov(dict.fromkeys(range(count), range(card)), factors)


def pairwise(edges):
    rng = random.Random(1)
    return [(edge, numbers(rng, 2, 2)) for edge in edges]


def pairs(count):
    return list(itertools.combinations(range(count), 2))


def clique(count=25):
    return markov(pairwise(pairs(count)))


def grid(rows=6, columns=6):
    nodes = np.arange(rows * columns).reshape(rows, columns)
    lines = [*nodes.tolist(), *nodes.T.tolist()]
    return markov(pairwise(edge for line in lines for edge in itertools.pairwise(line)))


def ribbon():
    """Long enough for its caches to go to disk."""
    return grid(60, 10)


def many_states():
    """Nearly all of its work is one loop, with enough cases for a save to fall among them."""
    rng = random.Random(4)
    return markov([(edge, numbers(rng, 200, 200)) for edge in pairs(4)], card=200)


def extreme():
    """Entries of one table lie too far apart for float64, so runs use the wide number type."""
    steep = [((v,), [1, 1e-200] if v % 2 else [1e-200, 1]) for v in range(23)]
    back = [(scope, table[::-1]) for scope, table in steep]
    lifted = [((v, (v + 1) % 23), np.outer(table, [1, 1])) for (v,), table in back]
    return markov(pairwise(pairs(23)) + steep + lifted)


def copies(count=25, more=8):
    """Simplification merges `more` variables into the first `count`, and fixes the last one."""
    factors = pairwise(pairs(count + more))
    factors += [((v, v + count), np.eye(2)[:: 1 if v % 2 else -1]) for v in range(more)]
    return markov([*factors, ((count + more, 9), [[0, 0], [1, 2]])])


def queens():
    """Too wide for any tree, and so constrained that branching pays."""
    rng, gaps = random.Random(2), abs(np.arange(10)[:, None] - np.arange(10))
    factors = [((a, b), ~np.isin(gaps, [0, b - a]) * numbers(rng, 10, 10)) for a, b in pairs(10)]
    return markov(factors, card=10)


def clinic(count=5):
    """A sign for each pair of causes, and two noisy families. All names are text."""
    rng, causes = random.Random(3), [f"cause {number}" for number in range(count)]
    cpts = {cause: ([], binary_cpt(rng)) for cause in causes}
    for a, b in pairs(count):
        cpts[f"sign {a}-{b}"] = ([causes[a], causes[b]], binary_cpt(rng, 2, 2))
    cpts["fièvre"] = (causes[:4], rc.NoisyOr(numbers(rng, 4), leak=0.125))
    effects = [[[1, 0, 0], [0.25, 0.25, 0.5]], [[1, 0, 0], [0.5, 0.375, 0.125]]]
    cpts["pain"] = (causes[3:5], rc.NoisyMax(effects, leak=[0.75, 0.125, 0.125]))
    states = dict.fromkeys(cpts, ("no", "yes")) | {"pain": ("none", "mild", "severe")}
    return rc.Model.bayesian(states, cpts)


def signs(count):
    return [f"sign {a}-{b}" for a, b in pairs(count)]


def findings(count):
    seen = {sign: ("no", "yes")[at % 3 == 0] for at, sign in enumerate(signs(count))}
    return seen | {"fièvre": rc.Likelihood([0.25, 0.875]), "pain": {"mild", "severe"}}


def sparse_rows(count):
    """Each row has only a few of the signs."""
    rows = range(24)
    cells = {
        sign: ["yes" if at % len(rows) == row else None for row in rows]
        for at, sign in enumerate(signs(count))
    }
    return pd.DataFrame(cells, dtype=object)


@dataclass
class Case:
    """`options` are those of the engine that writes the file."""

    model: Callable
    task: str
    arguments: tuple = ()
    evidence: dict | None = None
    options: dict = field(default_factory=dict)
    stop_at: float = 0.7
    """The share of the run that is done before its checkpoint is taken."""

    def engine(self, folder, **options):
        """An engine with the case's budget, which spills to `folder` if the case has a disk."""
        budget = {key: self.options[key] for key in self.options.keys() & {"memory", "disk"}}
        spill = folder if "disk" in budget else None
        threads = self.options.get("threads", 1)
        return rc.Engine(self.model(), **{**budget, "threads": threads, "spill": spill, **options})

    def plan(self, engine):
        return engine.plan(self.task, *self.arguments, evidence=self.evidence)

    def answer(self, engine):
        return getattr(engine, self.task)(*self.arguments, evidence=self.evidence)


def tasks(some, samples):
    """The arguments of each task that takes a single run."""
    plain = dict.fromkeys(["log_evidence", "marginals", "family_marginals", "gradients", "mpe"], ())
    return plain | {"joint": (some,), "marginal_map": (some,), "sample": (samples, 5)}


SEEN = {0: 1, 20: rc.Likelihood([0.25, 0.75]), 7: {0, 1}}
SOME = [12, 3, 26]
# No planner would choose this order, so its width shows that a stored tree is in use.
POOR = {"order": sorted(range(36), key=lambda v: (v % 2, v))}
ROWS = pd.DataFrame({0: [0, 1, 1, 0, 1], 35: [1, None, 0, None, 0]}, dtype=object)
TIGHT = {"memory": "200KB"}
SPILLING = {"memory": "150KB", "disk": "1GB", "order": range(60 * 10)}
CAUSES = ["cause 4", "pain", "cause 1"]

PLANS = {
    **{
        f"flat-{task}": Case(grid, task, arguments, SEEN, POOR)
        for task, arguments in (tasks(SOME, 2000) | {"top_k": (4,)}).items()
    },
    "flat-some-marginals": Case(grid, "marginals", (SOME,), None, POOR),
    **{
        f"frame-{task}": Case(grid, task, (ROWS, *arguments), {20: SEEN[20], 9: 0}, POOR)
        for task, arguments in {
            "predict_proba": (SOME,),
            "predict": (SOME,),
            "score_samples": (),
            "expected_counts": (),
        }.items()
    },
    **{
        f"conditioned-{task}": Case(lambda: clique(20), task, arguments, {0: 1}, TIGHT)
        for task, arguments in {"marginals": (), "mpe": (), "top_k": (2,)}.items()
    },
    "conditioned-two-threads": Case(clique, "log_evidence", options={**TIGHT, "threads": 2}),
    "noisy-marginals": Case(clinic, "marginals", (), findings(5)),
    "noisy-gradients": Case(clinic, "gradients", (), findings(5)),
    "disk": Case(ribbon, "marginals", options=SPILLING),
    "simplified": Case(copies, "marginals", (), {1: 1}),
    "simplified-conditioned": Case(copies, "log_evidence", (), {1: 1}, TIGHT),
    "simplified-impossible": Case(copies, "log_evidence", (), {33: 0}),
    "branching": Case(queens, "log_evidence", options={"seed": 1}),
    "groups": Case(lambda: clinic(38), "marginals", (), {"sign 0-1": "yes"}),
    "row-by-row": Case(lambda: clinic(24), "score_samples", (sparse_rows(24),)),
    "hopeless": Case(lambda: clique(70), "log_evidence", options={"plan_time": 0}),
}

SMALL = {"memory": "150KB"}
WEIGHTS = {20: SEEN[20]}
# Searching takes up the time before the first report, so that even a short run can be stopped.
SHORT = {"plan_time": 0.1}
CHECKPOINTS = {
    **{
        f"plain-{task}": Case(clique, task, arguments, WEIGHTS, SMALL)
        for task, arguments in {
            "log_evidence": (),
            "marginals": (),
            "mpe": (),
            "joint": ([12, 3, 21],),
        }.items()
    },
    **{
        f"plain-{task}": Case(lambda: clique(22), task, (), WEIGHTS, TIGHT | SHORT)
        for task in ["family_marginals", "gradients"]
    },
    **{
        f"simplified-{task}": Case(copies, task, (), WEIGHTS, TIGHT)
        for task in ["log_evidence", "marginals", "mpe"]
    },
    "simplified-joint": Case(copies, "joint", (SOME,), WEIGHTS, TIGHT | SHORT),
    "plain-marginal_map": Case(clique, "marginal_map", (range(8, 20),), WEIGHTS, TIGHT | SHORT),
    "simplified-marginal_map": Case(
        copies, "marginal_map", (range(14, 27),), WEIGHTS, TIGHT | SHORT
    ),
    # Several samples take a single run only where nothing is conditioned.
    "plain-sample": Case(lambda: grid(30, 4), "sample", (4000, 5), WEIGHTS, SHORT, stop_at=0.4),
    "simplified-sample": Case(
        lambda: copies(12, 16), "sample", (30000, 5), None, SHORT, stop_at=0.3
    ),
    "conditioned-sample": Case(clique, "sample", (1, 5), WEIGHTS, {"memory": "250KB"} | SHORT),
    "named-marginals": Case(
        lambda: clinic(25), "marginals", (CAUSES,), findings(25), {"memory": "400KB"}
    ),
    "named-gradients": Case(
        lambda: clinic(22), "gradients", (), findings(22), {"memory": "250KB"} | SHORT
    ),
    # The first stops inside a parallel loop, and the second between two.
    "parallel": Case(many_states, "log_evidence", (), None, {"memory": "400KB", "threads": 2}, 0.2),
    "two-threads": Case(lambda: clique(27), "marginals", (), None, TIGHT | {"threads": 2}, 0.3),
    # A checkpoint's buffers take their share of the budget.
    "disk": Case(ribbon, "marginals", options=SPILLING | {"memory": "280KB"}, stop_at=0.2),
    "wide": Case(extreme, "marginals", options=SMALL),
}

PICKLED = Case(clinic, "marginals", (), findings(5), {"memory": "3MB", "time_limit": 500.0})


def tracked():
    """A hidden chain with two lags, whose findings speak ever more against one static state."""
    rng, bits = random.Random(3), dict.fromkeys(["S", "X", "Y"], (0, 1))
    seen = [[[0.5, 0.5], [0.25, 0.75]], [[1, 1e-100], [1, 2e-100]]]
    initial = {"S": ([], [0.5, 0.5]), "X": ([], [0.5, 0.5]), "Y": (["S", "X"], seen)}
    later = {"X": ([rc.Lag("X", 1), rc.Lag("X", 2), rc.Lag("Y", 1)], binary_cpt(rng, 2, 2, 2))}
    return rc.DynamicModel(bits, initial, later, static=["S"])


# The steps that each has taken. After six, the message lies beyond the range of float64.
FILTERS = {"plain": 2, "wide": 6}


def filter_after(steps):
    follower = tracked().filter(threads=1, memory="3MB")
    for _ in range(steps):
        follower.update({"Y": 1})
    return follower


def figures(plan):
    more = {"scratch_bytes": plan.scratch_bytes, "conditioned": list(plan.conditioned)}
    # `Plan.seconds` follows the machine, and the file does not.
    return plan.to_dict() | more | {"seconds": plan._native.assumed_seconds}


def write_plan(case, path):
    case.plan(case.engine(path.parent, **case.options)).save(path)
    return figures(rc.load_plan(path))


def write_checkpoint(case, path):
    """A run that ends before its file is seen is tried again, slowed to one step a report."""
    for pause in (0, 0, REPORT_SECONDS):
        if not path.exists():
            interrupt(case, path, pause)
    return {}


def interrupt(case, path, pause):
    passed = []

    def watch(progress):
        if passed and path.exists():
            raise KeyboardInterrupt
        if not passed and progress.stage == "running" and progress.fraction >= case.stop_at:
            passed.append(progress.fraction)
            path.unlink(missing_ok=True)
            time.sleep(SAVE_SECONDS)
        time.sleep(pause)

    with contextlib.suppress(KeyboardInterrupt):
        case.answer(case.engine(path.parent, checkpoint=path, progress=watch, **case.options))


def write_pickle(case, path):
    engine = case.engine(None, **case.options)
    plan = case.plan(engine)
    path.write_bytes(pickle.dumps(engine, protocol=4))
    return figures(plan)


def write_filter(steps, path):
    path.write_bytes(pickle.dumps(filter_after(steps), protocol=4))
    return {}


def write_missing(folder):
    folder.mkdir(exist_ok=True)
    index = folder / "figures.json"
    known = json.loads(index.read_text()) if index.exists() else {}
    for kind, cases, write in [
        ("plan", PLANS, write_plan),
        ("checkpoint", CHECKPOINTS, write_checkpoint),
        ("pickle", {"engine": PICKLED}, write_pickle),
        ("filter", FILTERS, write_filter),
    ]:
        for name, case in cases.items():
            target = folder / f"{name}.{kind}.gz"
            if target.exists():
                continue
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, target.stem)
                if found := write(case, path):
                    known[path.name] = found
                target.write_bytes(gzip.compress(path.read_bytes(), mtime=0))
            lines = (f"{json.dumps(key)}: {json.dumps(known[key])}" for key in sorted(known))
            index.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_missing(STORED / f"version-{sys.argv[1]}")

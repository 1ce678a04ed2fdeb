"""Hard models: against cotengra and within budgets."""

import math
import tempfile
import time

import rcinfer as rc
from harness import (
    Figure,
    Race,
    agree,
    fastest,
    problems,
    speedup,
    timed,
    timed_peer,
    with_mean,
)
from rcinfer._base.text import duration, size

HARD = [
    "Pedigree_11",
    "Segmentation_12",
    "Promedus_14",
    "ObjectDetection_35",
    "DBN_11",
    "CSP_11",
    "Grids_15",
    "linkage_21",
    "linkage_24",
    "linkage_16",
    "linkage_18",
    "linkage_11",
    "linkage_15",
    "type4_100_15",
]
COSTLY = [
    "DBN_11",
    "CSP_11",
    "ObjectDetection_35",
    "Grids_15",
    "linkage_11",
    "linkage_15",
    "type4_100_15",
]
DETERMINISTIC = [
    "linkage_23",
    "relational_2",
    "relational_3",
    "relational_5",
    "2bitcomp_5.cnf",
    "c432.isc.cnf",
    "log-1.cnf",
]
LARGEST_TENSOR = 2**31  # entries: more would not fit a peer's memory


class Tensors:
    """A problem as a tensor network, without its observed and one-state variables."""

    def __init__(self, problem):
        import cotengra

        self.scopes, self.arrays, self.log_constant = [], [], 0.0
        for table in problem.model.factors.values():
            fixed = {
                variable: problem.evidence.get(variable, states[0])
                for variable, states in zip(table.variables, table.states, strict=True)
                if variable in problem.evidence or len(states) == 1
            }
            rest = table[fixed]
            if isinstance(rest, float):
                self.log_constant += math.log(rest)
            else:
                self.scopes.append(rest.variables)
                self.arrays.append(rest.values)
        self.sizes = {v: len(problem.model.states(v)) for scope in self.scopes for v in scope}
        symbol = {v: cotengra.get_symbol(at) for at, v in enumerate(problem.model.variables)}
        self.symbols = [tuple(map(symbol.get, scope)) for scope in self.scopes]
        self.symbol_sizes = {symbol[v]: card for v, card in self.sizes.items()}

    def tree(self, optimize):
        import cotengra

        return cotengra.array_contract_tree(
            self.symbols, (), self.symbol_sizes, optimize=optimize, canonicalize=False
        )

    def contract(self, tree):
        """log P(e)."""
        if tree.max_size() > LARGEST_TENSOR:
            raise MemoryError
        mantissa, exponent = tree.contract(self.arrays, strip_exponent=True)
        return math.log(mantissa) + exponent * math.log(10) + self.log_constant


def cotengra_race(problem, options, cap):
    import cotengra

    ours = problem.timed("log_evidence", threads=options.threads)
    tensors = Tensors(problem)

    def trials():
        return tensors.tree(cotengra.RandomGreedyOptimizer(64, seed=0, parallel=False))

    settings = {
        "greedy": lambda: tensors.tree("greedy"),
        "64 trials": trials,
        "short annealing": lambda: trials().simulated_anneal(tsteps=10, numiter=15, seed=0),
        "annealing": lambda: trials().simulated_anneal(seed=0),
    }
    jobs = {
        f"cotengra ({name})": lambda plan=plan: tensors.contract(plan())
        for name, plan in settings.items()
    }
    peer, theirs = fastest(jobs, cap)
    if theirs and theirs.answer is not None:
        agree(theirs.answer, ours.answer, 1e-6, problem.name)
    return Race(problem.name, ours, theirs, peer)


def hard_races(options, cap):
    return (cotengra_race(problem, options, cap) for problem in problems(HARD, options))


def against_cotengra(name, races):
    return with_mean(name, (race.figure(name, 2) for race in races), 10)


def hard(options):
    """P(e), planning included, against the best of cotengra's four settings."""
    return against_cotengra("hard", hard_races(options, options.cap))


def _same_tree(problem, options):
    import cotengra

    tensors = Tensors(problem)
    states = {variable: range(card) for variable, card in tensors.sizes.items()}
    model = rc.Model.markov(states, zip(tensors.scopes, tensors.arrays, strict=True))
    order = rc.find_order(model, time=1, threads=options.threads).order
    engine = rc.Engine(model, order=order, threads=options.threads)
    plan = engine.plan("log_evidence")
    ours = timed(engine.log_evidence)
    problem.check(ours.answer + tensors.log_constant)

    inner = (node for node in rc.DTree.from_order(model, order).nodes if not node.is_leaf)
    path = [tuple(child.index for child in node.children) for node in inner]
    tree = cotengra.ContractionTree.from_path(
        tensors.symbols, (), tensors.symbol_sizes, ssa_path=path
    )
    tree.get_contractor(strip_exponent=True)  # compiled off the clock, as our plan is
    theirs = timed_peer(lambda: tensors.contract(tree), options.cap)
    if theirs and theirs.answer is not None:
        problem.check(float(theirs.answer))
    figure = speedup(f"same tree: {problem.name}", ours, theirs, peer="cotengra")
    figure.note += (
        f"; costs {math.log2(plan.operations):.1f} and {tree.contraction_cost(log=2):.1f}"
    )
    return figure


def same_tree(options):
    """Evaluation alone, against cotengra's numpy contraction of the dtree of the same order."""
    figures = (_same_tree(problem, options) for problem in problems(COSTLY, options))
    return with_mean("same tree", figures, 5)


def outward_ratios(problems, options):
    """All marginals over P(e): on one tree without planning, and as new engines answer them."""

    def ratio(name, problem, engine):
        # A first call also pays for pages that the system had given away, so both get several.
        inward, both = (
            problem.timed(task, engine, least=3, threads=options.threads).seconds
            for task in ("log_evidence", "marginals")
        )
        note = f"{duration(both)} and {duration(inward)}"
        return Figure(f"{name}: {problem.name}", both / inward, note=note, at_most=True)

    def on_one_tree(problem):
        order = rc.find_order(problem.model, evidence=problem.evidence, time=1).order
        return rc.Engine(problem.model, threads=options.threads, order=order)

    # Left to itself, the planner simplifies P(e) further than it can all marginals.
    for name, engine in (
        ("marginals / P(e), same tree", on_one_tree),
        ("marginals / P(e), with planning", lambda problem: None),
        ("marginals / P(e), own plans", lambda p: rc.Engine(p.model, threads=options.threads)),
    ):
        yield from with_mean(name, (ratio(name, p, engine(p)) for p in problems), 3.5)


def outward_pass(options):
    """How much longer all marginals take than P(e)."""
    return outward_ratios(list(problems(COSTLY, options)), options)


def budgets(options):
    """Operations within a budget, as a multiple of those without one."""
    for name, task, memory, target in (
        ("linkage_11", "log_evidence", "2MiB", None),
        ("munin1", "marginals", "64MiB", None),
        ("linkage_15", "marginals", "64MiB", None),
        ("linkage_15", "mpe", "64MiB", None),
        ("type4_100_15", "log_evidence", "64MiB", None),
        ("type4_100_15", "marginals", "512MiB", 2),
    ):
        for problem in problems([name], options):
            free = rc.Engine(problem.model, memory="1TB", threads=options.threads)
            engine = rc.Engine(problem.model, memory=memory, threads=options.threads)
            seconds = problem.timed(task, engine).seconds
            plan, best = (each.plan(task, evidence=problem.evidence) for each in (engine, free))
            note = f"{duration(seconds)} in {size(plan.peak_bytes)}, not {size(best.peak_bytes)}"
            ratio = plan.operations / best.operations
            yield Figure(f"{task} in {memory}: {name}", ratio, target, note, at_most=True)


def spill(options):
    """All marginals in little memory: 12 GB of disk against recomputation alone."""
    for problem in problems(["type4_100_15"], options):
        ample = rc.Engine(problem.model, threads=options.threads)
        plans = [ample.plan("marginals", evidence=problem.evidence)]  # one tree for all
        for memory in ("128MiB", "40MiB"):
            settings = {"memory": memory, "threads": options.threads, "plans": plans}
            with tempfile.TemporaryDirectory(dir=".") as folder:  # the default may be in memory
                engine = rc.Engine(problem.model, spill=folder, disk="12GB", **settings)
                with_disk = problem.timed("marginals", engine)
            without = problem.timed("marginals", rc.Engine(problem.model, **settings))
            figure = speedup(f"spill in {memory}", with_disk, without, peer="recomputation")
            used = engine.plan("marginals", evidence=problem.evidence).disk_bytes
            figure.note += f"; {size(used)} of disk"
            yield figure


def determinism(options):
    """Seconds for models that are full of zeros, and to refuse those that are out of reach."""
    for problem in problems([*DETERMINISTIC, "relational_1", "relational_4"], options):
        engine = rc.Engine(problem.model, threads=options.threads, time_limit=600)
        start, outcome = time.perf_counter(), "answered"
        try:
            answer = engine.log_evidence(evidence=problem.evidence)
        except rc.TooExpensive:
            outcome = "refused"
        seconds, target = time.perf_counter() - start, 60 if outcome == "answered" else 10
        if problem.answers and outcome == "answered":
            problem.check(answer)
        elif problem.answers:
            seconds, target = math.inf, 60
        yield Figure(f"seconds for P(e): {problem.name}", seconds, target, outcome, at_most=True)


SECTIONS = (hard, same_tree, outward_pass, budgets, spill, determinism)

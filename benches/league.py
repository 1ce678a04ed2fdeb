"""Each job against its strongest peer, and one table and one picture of them all.

The races are those of the other sections. Each job saves its timings as it goes, and the table is
made from those files, so a job can be run again alone.
"""

import json
import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

from best import marginal_map_races, mpe_races
from everyday import marginals_races
from hard import hard_races
from harness import RESULTS, ROOT, Figure, advice, is_installed, save_picture
from logic import counting_races, fault_tree_races
from rcinfer._base.text import duration
from sequences import sequence_races
from solvers import CRASHED

PANELS_ACROSS = 4


class Job(NamedTuple):
    name: str
    title: str
    races: Callable
    peer: str | None = None
    package: str | None = None

    @property
    def path(self):
        return RESULTS / "league" / f"{self.name}.json"

    def saved(self):
        """For each instance, the cap and each side's seconds, which are None without an answer."""
        return json.loads(self.path.read_text()) if self.path.exists() else {}


JOBS = (
    Job("mpe", "MPE", mpe_races, "toulbar2", "pytoulbar2"),
    Job("logic", "P(e) of logical models", counting_races, "Ganak", "pyganak"),
    Job("fault_trees", "top events of fault trees", fault_tree_races, "SCRAM", "scram"),
    Job("marginal_map", "marginal MAP", marginal_map_races),
    Job("marginals", "all marginals", marginals_races, "pyAgrum", "pyagrum"),
    Job("hard", "P(e) of hard models", hard_races, "cotengra", "cotengra"),
    Job("sequences", "smoothing and Viterbi", sequence_races, "hmmlearn", "hmmlearn"),
)


def within(timing, cap):
    is_answered = timing and timing.answer is not None and timing.seconds <= cap
    return timing.seconds if is_answered else None


def has_broken(timing):
    """Whether a peer raised an error or crashed, which says nothing about its speed."""
    return timing is None or getattr(timing, "failure", "") in (CRASHED, "refused")


def ratio(instance):
    """The peer's time over ours, where no answer counts as the cap. NaN if that tells nothing."""
    if instance["peer_broke"] or not (instance["ours"] or instance["theirs"]):
        return math.nan
    return (instance["theirs"] or instance["cap"]) / (instance["ours"] or instance["cap"])


def shown(seconds):
    return duration(seconds) if seconds else "no answer"


def section(job):
    def run(options):
        if job.package and not is_installed(job.package):
            print(advice(job.package))
            return
        instances, cap = job.saved() if options.models else {}, options.cap
        for race in job.races(options, cap):
            ours, theirs = within(race.ours, cap), within(race.theirs, cap)
            broke = bool(job.peer) and has_broken(race.theirs)
            instance = {"cap": cap, "ours": ours, "theirs": theirs, "peer_broke": broke}
            instances[race.name] = instance
            job.path.parent.mkdir(parents=True, exist_ok=True)
            job.path.write_text(json.dumps(instances, indent=1) + "\n")
            if job.peer:
                note = f"{shown(ours)}; {race.peer} {'broke' if broke else shown(theirs)}"
                is_bound = bool(ours and not theirs and not broke)
                yield Figure(race.name, ratio(instance), note=note, lower_bound=is_bound)
            else:
                yield Figure(f"seconds: {race.name}", race.ours.seconds, note=race.note)

    run.__name__ = f"league_{job.name}"
    run.__doc__ = f"The league: {job.title}{f', against {job.peer}' * bool(job.peer)}."
    return run


def times(ratios, summary=statistics.geometric_mean):
    return f"{float(f'{summary(ratios):.2g}'):,g}x" if ratios else ""


def row(job, instances):
    ours, theirs = ({n for n, own in instances.items() if own[side]} for side in ("ours", "theirs"))
    counts = [job.title, job.peer or "none runs", len(instances), len(ours)]
    if not job.peer:
        return [*counts, *[""] * 5]
    ratios = {name: ratio(own) for name, own in instances.items() if not math.isnan(ratio(own))}
    losses = [
        f"`{name}` ({shown(instances[name]['ours'])} against {shown(instances[name]['theirs'])})"
        for name in sorted(sorted(theirs), key=ratios.get)
        if name not in ours or ratios[name] < 1
    ]
    both, either = [ratios[name] for name in ours & theirs], list(ratios.values())
    means = times(both), times(either), times(either, min)
    return [*counts, len(theirs), *means, ", ".join(losses) or "none"]


def table(results):
    header = ["job", "peer", "instances", "answered by rcinfer", "by the peer"]
    header += ["ratio where both answer", "where either does", "least", "losses"]
    rows = [header, ["---"] * len(header), *(row(*pair) for pair in results.items())]
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in rows]
    if broken := [
        f"{job.peer} on `{name}`"
        for job, instances in results.items()
        for name, own in instances.items()
        if own["peer_broke"]
    ]:
        lines += ["", f"Left out of the ratios, for an error of the peer: {', '.join(broken)}."]
    return "\n".join(lines)


def draw_panel(ax, job, instances):
    cap = max(own["cap"] for own in instances.values())
    sides = {"rcinfer": "ours", job.peer: "theirs"} if job.peer else {"rcinfer": "ours"}
    answered = {
        solver: sorted(own[side] for own in instances.values() if own[side])
        for solver, side in sides.items()
    }
    start = min(cap / 10, *(min(own, default=cap) for own in answered.values())) / 2
    for (solver, own), style in zip(answered.items(), ("-", "--"), strict=False):
        counts = [*range(len(own) + 1), len(own)]
        ax.step([start, *own, cap], counts, style, where="post", label=f"{solver}: {len(own)}")
    total = len(instances)
    ax.axhline(total, color="0.8", linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlim=(start, cap), ylim=(-0.02 * total, 1.3 * total))
    ax.set(title=f"{job.title} ({total})", yticks=sorted({0, total // 2, total}))
    ax.tick_params(which="minor", labelbottom=False)
    ax.legend(loc="upper center", ncols=2, frameon=False, columnspacing=1)


def draw(results):
    from matplotlib.figure import Figure as Picture

    across = min(len(results), PANELS_ACROSS)
    down = math.ceil(len(results) / across)
    picture = Picture(figsize=(3.5 * across, 3.2 * down), layout="constrained")
    for at, pair in enumerate(results.items(), start=1):
        draw_panel(picture.add_subplot(down, across, at), *pair)
    picture.supxlabel("seconds for each instance")
    picture.supylabel("instances answered")
    return picture


def league_table(options):
    """The league's table and picture, from the timings that its jobs have saved."""
    results = {job: instances for job in JOBS if (instances := job.saved())}
    if absent := [f"league_{job.name}" for job in JOBS if job not in results]:
        print(f"No timings yet from {', '.join(absent)}.")
    if results:
        caps = sorted({own["cap"] for instances in results.values() for own in instances.values()})
        # A trial on a few models leaves the manual's picture alone.
        folder = RESULTS if options.models else ROOT / "docs" / "images"
        print(f"The picture is {save_picture(draw(results), 'league', folder)}.")
        print(f"Each side had {' or '.join(map(duration, caps))}.\n\n{table(results)}")
    return ()


SECTIONS = (*map(section, JOBS), league_table)

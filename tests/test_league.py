"""The league's table counts fairly, and a missing peer stops nothing."""

import importlib
import subprocess
import sys
from pathlib import Path

BENCHES = Path(__file__).parents[1] / "benches"


def test_the_table_names_every_loss_and_gains_nothing_from_a_broken_peer(monkeypatch):
    monkeypatch.syspath_prepend(BENCHES)
    league = importlib.import_module("league")
    seconds = {
        "won": (1, 8),
        "slower": (2, 1),
        "alone": (1, None),
        "unanswered": (None, 1),
        "open": (None, None),
        "broken": (0.001, None),
    }
    instances = {
        name: {"cap": 10, "ours": ours, "theirs": theirs, "peer_broke": name == "broken"}
        for name, (ours, theirs) in seconds.items()
    }
    _, _, row, _, footnote = league.table({league.JOBS[0]: instances}).splitlines()
    assert row == (
        "| MPE | toulbar2 | 6 | 4 | 3 | 2x | 1.4x | 0.1x | "
        "`unanswered` (no answer against 1 s), `slower` (2 s against 1 s) |"
    )
    assert footnote.endswith("toulbar2 on `broken`.")


def bench(preparation, *arguments):
    script = f"import sys; sys.path.insert(0, {str(BENCHES)!r}); import run; {preparation}"
    command = [sys.executable, "-c", f"{script}; run.main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_missing_peer_is_named_with_its_command():
    hide = "sys.modules.update(cotengra=None, hmmlearn=None, pyagrum=None)"
    done = bench(hide, "league_marginals", "sequences_chain", "--models", "chain_24")
    assert done.returncode == 0
    assert "`pip install pyagrum`" in done.stdout
    assert "`pip install hmmlearn`" in done.stdout


def test_a_wrong_answer_fails_the_run_but_not_the_later_sections():
    spoil = "import rcinfer as rc; rc.DynamicModel.log_evidence = lambda *_: -1.0"
    done = bench(spoil, "sequences_filter", "before")
    assert done.returncode == 1
    assert "the log-likelihoods" in done.stderr
    assert done.stderr.endswith("These sections failed: sequences_filter\n")
    assert "--before names the build" in done.stdout

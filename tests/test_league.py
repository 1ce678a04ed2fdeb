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


def test_a_missing_peer_is_named_with_its_command():
    script = f"""
import sys
sys.path.insert(0, {str(BENCHES)!r})
sys.modules.update(dict.fromkeys(["cotengra", "hmmlearn", "pyagrum"]))
import run
run.main()
"""
    arguments = ["league_marginals", "sequences_chain", "--models", "chain_24"]
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    assert "`pip install pyagrum`" in output
    assert "`pip install hmmlearn`" in output

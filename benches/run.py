"""Run rcinfer and its peers, check every answer, and print each figure beside its target.

The sections are the `SECTIONS` of the modules in this folder. The first word of several
names, such as `best`, stands for them all. The league repeats other sections, so it runs only
when it is named.
"""

import argparse
import importlib
import os
import sys
import traceback
from pathlib import Path

HERE = Path(__file__).parent
CAP = 60


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="(default: all; see --list)")
    parser.add_argument("--list", action="store_true", help="describe the sections")
    parser.add_argument("--models", type=lambda text: text.split(","), metavar="NAME,...")
    parser.add_argument("--threads", type=int, default=1, help="for both sides (default: 1)")
    parser.add_argument("--seed", type=int, default=0, help="for generated models (default: 0)")
    parser.add_argument(
        "--cap", type=float, help=f"seconds for a solver (default: {CAP}, and 10 in the league)"
    )
    parser.add_argument(
        "--before", type=Path, metavar="PATH", help="a folder with another build's rcinfer package"
    )
    parser.add_argument(
        "--long", type=float, default=60, help="seconds of a run to resume or share (default: 60)"
    )
    return parser, parser.parse_args()


def main():
    parser, options = parse()
    # numpy's BLAS reads these as it is imported.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(options.threads)
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    from harness import CORPUS, LIMIT, PEERS, advice
    from rcinfer._base.text import columns

    names = sorted(path.stem for path in HERE.glob("*.py") if path.stem != "run")
    modules = map(importlib.import_module, names)
    sections = {s.__name__: s for module in modules for s in getattr(module, "SECTIONS", ())}
    if options.list:
        print(columns([(name, section.__doc__) for name, section in sections.items()]))
        return
    chosen = []
    for name in options.sections or [s for s in sections if not s.startswith("league_")]:
        parts = [name] if name in sections else [s for s in sections if s.startswith(f"{name}_")]
        chosen += parts or parser.error(f"there is no section {name}: see --list")
    if not CORPUS.exists():
        print(f"No corpus at {CORPUS}, so its models are skipped: set RCINFER_CORPUS.")

    figures, failed, cap = [], [], options.cap
    for name in chosen:
        print(f"\n== {name}", flush=True)
        options.cap = cap or (LIMIT if name.startswith("league_") else CAP)
        try:
            for figure in sections[name](options):
                figures.append(figure)
                print("  ".join(filter(None, figure.cells())), flush=True)
        except Exception as error:  # a wrong answer too; it must not cost the later sections
            missing = isinstance(error, ModuleNotFoundError) and str(error.name).partition(".")[0]
            if missing in PEERS:
                print(advice(missing))
            else:
                traceback.print_exc()
                failed.append(name)
    if targeted := [figure for figure in figures if figure.target is not None]:
        print("\n== targets, worst first")
        print(columns([figure.cells() for figure in sorted(targeted, key=lambda f: f.margin)]))
    if failed:
        sys.exit(f"These sections failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()

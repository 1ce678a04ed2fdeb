"""Reading model files, against pyAgrum. Both sides read the same uncompressed file."""

import gzip
import tempfile
from pathlib import Path

import rcinfer as rc
from harness import CORPUS, agree, everyday_networks, speedup, timed, timed_peer, with_mean


def load_times(options):
    import pyagrum

    for name in everyday_networks():
        if options.models and name not in options.models:
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{name}.bif")
            path.write_bytes(gzip.decompress((CORPUS / "bn" / f"{name}.bif.gz").read_bytes()))
            ours = timed(lambda path=path: rc.load(path))
            theirs = timed_peer(
                lambda path=path: pyagrum.loadBN(str(path)), options.cap, rc.from_pyagrum
            )
        if theirs is None or theirs.answer is None:
            print(f"pyAgrum did not read {name}, so it is left out")
            continue
        for table in ours.answer.factors.values():
            peer = theirs.answer.cpt(table.variables[-1])
            axes = [peer.variables.index(variable) for variable in table.variables]
            agree(table.values, peer.values.transpose(axes), 1e-6, name)
        yield speedup(f"load {name}", ours, theirs)


def loading(options):
    """Loading each everyday network from BIF, against pyAgrum."""
    return with_mean("load", load_times(options), 10)


SECTIONS = (loading,)

"""Fill the corpora of the fuzz targets from the examples, `seeds/` and the stored files."""

import gzip
import pickletools
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
STORED = FUZZ.parent / "tests" / "stored"
SAMPLES = [
    ("bif", "tests/model_t/*.bif"),
    ("openpsa", "examples/*.xml"),
    ("dimacs", "examples/*.cnf"),
    ("pace", "fuzz/seeds/*.gr"),
    *((target, f"fuzz/seeds/*.{target}") for target in ("xdsl", "net", "dne", "xmlbif")),
]
# After the magic line, the version and the header's length.
HEADER_START = len("rcinfer checkpoint\n") + 4 + 8


def add(target: str, name: str, contents: bytes) -> None:
    corpus = FUZZ / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    (corpus / name).write_bytes(contents)


for target, pattern in SAMPLES:
    for path in FUZZ.parent.glob(pattern):
        add(target, path.name, path.read_bytes())

for path in STORED.glob("*/*.gz"):
    name, contents = f"{path.parent.name}-{path.stem}", gzip.decompress(path.read_bytes())
    kind = name.rpartition(".")[2]
    if kind in ("pickle", "filter"):
        # A model is the first bytes object in its pickle.
        values = (value for _, value, _ in pickletools.genops(contents))
        add("model", name, next(value for value in values if isinstance(value, bytes)))
    elif kind == "checkpoint":
        # These do not run, so their memory would only slow the search. A checksum's room follows.
        length = int.from_bytes(contents[HEADER_START - 8 : HEADER_START], "little")
        add(kind, name, contents[: HEADER_START + length + 8])
    else:
        add(kind, name, contents)
